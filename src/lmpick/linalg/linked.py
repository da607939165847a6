"""Which effects of two factors the rows can tell apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.linalg.columns import sums_by

MOST_SWEEPS, SETTLED = 500, 1e-12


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

    @property
    def reversed(self) -> "Linked":
        return Linked(self.later, self.earlier, self.of_later, self.of_earlier)

    def move(self, effects: list[Floats], amounts: Floats) -> None:
        """From the later factor to the earlier. There is an amount for each group."""
        effects[self.later] = effects[self.later] - amounts[self.of_later]
        effects[self.earlier] = effects[self.earlier] + amounts[self.of_earlier]


@dataclass(frozen=True, eq=False)
class StandIn:
    """What a new level of one factor gets, for each level of a guide and last for a new one."""

    factor: int
    guide: int
    values: Floats


def stand_ins(links: Sequence[Linked], effects: Floats, weights: Floats) -> list[StandIn]:
    """For the factor that is `earlier` in all these links, which has these effects and weights.

    Its effects are identified only up to a constant in each linked group. So a new level gets
    their additive fit on those groups, by backfitting. With one link, that is its group's mean.
    """
    rest, fits = effects.copy(), [np.zeros(link.count) for link in links]
    totals = [sums_by(link.of_earlier, link.count, weights) for link in links]
    for _ in range(MOST_SWEEPS):
        before = rest.copy()
        for link, fit, total in zip(links, fits, totals, strict=True):
            sums = sums_by(link.of_earlier, link.count, weights * rest)
            fit += (means := sums / np.where(total > 0, total, 1.0))
            rest -= means[link.of_earlier]
        if np.abs(rest - before).max() <= SETTLED * np.abs(effects).max():
            break
    pairs = zip(links, fits, strict=True)
    return [StandIn(k.earlier, k.later, np.append(fit[k.of_later], 0.0)) for k, fit in pairs]


def borrowed(every: Sequence[StandIn], new: Sequence[Bools], codes: Sequence[Ints]) -> Floats:
    """For each row, the stand-ins of its `new` levels. A code of -1 is a level that is unknown."""
    each = (new[own.factor] * own.values[codes[own.guide]] for own in every)
    return sum(each, np.zeros(len(codes[0])))
