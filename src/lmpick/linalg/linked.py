"""Which effects of two factors the rows can tell apart."""

from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Linked:
    """The groups into which rows connect the levels of two factors.

    Within a group, a constant can move from one factor's effects to the other's.
    """

    earlier: int
    later: int
    of_earlier: Ints
    of_later: Ints

    @property
    def count(self) -> int:
        return int(max(self.of_earlier.max(), self.of_later.max())) + 1

    @property
    def shared(self) -> int:
        """The groups that have rows."""
        return len(np.intersect1d(self.of_earlier, self.of_later))

    def move(self, effects: list[Floats], amounts: Floats) -> None:
        """From the later factor to the earlier. There is an amount for each group."""
        effects[self.later] = effects[self.later] - amounts[self.of_later]
        effects[self.earlier] = effects[self.earlier] + amounts[self.of_earlier]
