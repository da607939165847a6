"""Which effects of two factors the rows can tell apart."""

from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.linalg.columns import sums_by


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

    def stand_ins(self, effects: Floats, weights: Floats) -> Floats:
        """For each level of the later factor, the mean of the earlier one's effects in its group.

        A new level of the earlier factor gets that, since only within a group is it identified.
        """
        totals, sums = (
            sums_by(self.of_earlier, self.count, v) for v in (weights, weights * effects)
        )
        return np.asarray((sums / np.where(totals > 0, totals, 1.0))[self.of_later])

    def move(self, effects: list[Floats], amounts: Floats) -> None:
        """From the later factor to the earlier. There is an amount for each group."""
        effects[self.later] = effects[self.later] - amounts[self.of_later]
        effects[self.earlier] = effects[self.earlier] + amounts[self.of_earlier]
