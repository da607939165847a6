"""Measures of how well predictions fit, from sums over groups of rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.merging import by_key

# For each model a value, and each group's first-order influence on it.
Linearised = tuple[Floats, Floats]

BINS = 512  # of pooled points, in each unit of the linear predictor
FEWEST_GROUPS = 32  # that pooled points keep apart


@dataclass(frozen=True)
class Tally:
    """Weighted sums by name. Each has a line for each model, or one for all, and a column for
    each group of rows. Groups are independent, which gives the standard errors.
    """

    sums: dict[str, Floats]
    centred: bool = True  # R² is against the mean, and not against zero
    # For measures that are no sums: each model's arrays of linear predictor, y, weight and group.
    points: tuple[tuple[Floats, ...], ...] = ()
    coarse: bool = False  # there are so many rows that those with nearly one predictor are pooled

    def __add__(self, later: "Tally") -> "Tally":
        points = (one + other for one, other in zip(self.points, later.points, strict=True))
        return replace(self, sums=by_key(self.sums, later.sums)).with_points(points)

    def with_points(self, points: Iterable[tuple[Floats, ...]]) -> "Tally":
        pieces = tuple((_pooled(np.hstack(own)),) if self.coarse else own for own in points)
        return replace(self, points=pieces)

    def points_by_model(self) -> Iterator[Floats]:
        """With the groups numbered from 0."""
        for points in map(np.hstack, self.points):
            points[3] = np.unique(points[3], return_inverse=True)[1]
            yield points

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
    needs_points: bool = False
    of_a_constant: float = np.nan  # if it needs points, its value for a model without predictors


def _pooled(points: Floats) -> Floats:
    eta, y, weights, groups = points
    keys = np.rint(eta.clip(-1000, 1000) * BINS) * FEWEST_GROUPS + groups % FEWEST_GROUPS
    distinct, which = np.unique(keys, return_inverse=True)
    totals = np.bincount(which, weights)
    means = (np.bincount(which, weights * values) / totals for values in (eta, y))
    return np.array([*means, totals, distinct % FEWEST_GROUPS])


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
