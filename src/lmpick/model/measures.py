"""Measures of how well predictions fit, from sums over groups of rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.merging import by_key

# For each model a value, and each group's first-order influence on it.
Linearised = tuple[Floats, Floats]


@dataclass(frozen=True)
class Tally:
    """Weighted sums by name. Each has a line for each model, or one for all, and a column for
    each group of rows. Groups are independent, which gives the standard errors.
    """

    sums: dict[str, Floats]
    centred: bool = True  # R² is against the mean, and not against zero

    def __add__(self, later: "Tally") -> "Tally":
        return replace(self, sums=by_key(self.sums, later.sums))

    def __getitem__(self, name: str) -> Floats:
        return self.sums[name]

    def of_groups(self, groups: Ints | Bools) -> "Tally":
        return replace(self, sums={name: sums[:, groups] for name, sums in self.sums.items()})

    def products(self, both: str, one: str, other: str, *, centred: bool = True) -> Floats:
        """Each group's sum of products about the means of all rows; NaN if it is all rounding."""
        weight = self["weight"]
        means = [
            centred * self[name].sum(axis=1, keepdims=True) / weight.sum() for name in (one, other)
        ]
        found = self[both] - means[0] * self[other] - means[1] * (self[one] - means[0] * weight)
        flat = (one == other) & (found.sum(axis=1) <= 1e-13 * self[both].sum(axis=1))
        return np.where(flat[:, None], np.nan, found)


@dataclass(frozen=True)
class Measure:
    name: str  # of its column
    label: str  # in a sentence
    of: Callable[[Tally], Linearised]
    root: bool = False  # it is the square root of what `of` gives


def ratio(top: Floats, bottom: Floats) -> Linearised:
    """The ratio of two totals, by the delta method."""
    total = bottom.sum(axis=1, keepdims=True)
    value = top.sum(axis=1, keepdims=True) / total
    return value[:, 0], (top - value * bottom) / total


def mean_of(name: str, tally: Tally) -> Linearised:
    return ratio(tally[name], tally["weight"])


def share_explained(left: Floats, total: Floats) -> Linearised:
    lost, influence = ratio(left, total)
    return 1 - lost, influence
