"""Sums of products of pairs of columns, each over the rows that have both."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.explore.columns import numbers, weights_in
from lmpick.explore.moments import Moments, ratio
from lmpick.limits import MAX_MAGNITUDE

CANCELLED = 1e-3  # a sum of squares that keeps less than this share when centred is made again


@dataclass(frozen=True)
class Pairs:
    """A row for each of the leading columns, and a column for every column."""

    n: Floats
    left: Moments
    right: Moments
    products: Floats  # about both means
    infinite: Bools  # by column

    def __add__(self, other: "Pairs") -> "Pairs":
        steps = self.left.step_to(other.left) * self.right.step_to(other.right)
        return Pairs(
            self.n + other.n,
            self.left + other.left,
            self.right + other.right,
            self.products + other.products + self.left.joint_weight(other.left) * steps,
            self.infinite | other.infinite,
        )

    @property
    def r(self) -> Floats:
        """NaN where either column is constant on the shared rows, or has an infinite value."""
        scale = np.sqrt(self.left.squares) * np.sqrt(self.right.squares)
        undefined = (scale == 0) | self.infinite | self.infinite[: len(self.products), None]
        return np.clip(self.products / np.where(undefined, np.nan, scale), -1, 1)


def pairs_of(
    names: tuple[str, ...], leading: int, weights: str | None, batch: pl.DataFrame
) -> Pairs:
    values = np.array([numbers(batch[name]) for name in names]).T
    weight = weights_in(batch, weights)
    if weight is not None and not weight.all():
        values, weight = np.asfortranarray(values[weight > 0]), weight[weight > 0]
    weight = (np.ones(len(values)) if weight is None else weight)[:, None]
    huge = np.abs(values) > MAX_MAGNITUDE
    values[huge] = 0.0
    present, infinite = ~np.isnan(values), huge.any(axis=0)
    if not present.all():
        return _with_missing(values, present, weight, leading, infinite)
    right, deviations = Moments.of(values, weight)
    left = Moments(right.weight, *(field[:leading, None] for field in _by_column(right)))
    products = (deviations[:, :leading] * weight).T @ deviations
    return Pairs(np.array(float(len(values))), left, right, products, infinite)


def _by_column(moments: Moments) -> tuple[Floats, Floats, Floats]:
    return moments.origin, moments.offset, moments.squares


def _with_missing(
    values: Floats, present: Bools, weight: Floats, leading: int, infinite: Bools
) -> Pairs:
    """Matrix products about each column's own mean, then mended where those lose digits."""
    counted, weights = present.astype(np.float64), present * weight
    origin = Moments.of(values, weights)[0].origin
    shifted = np.where(present, values - origin, 0.0)
    squared, lead = shifted**2, slice(leading)
    total = weights[:, lead].T @ counted
    sides, doubtful = [], np.zeros(total.shape, dtype=np.bool_)
    for start, sums, raw in [
        (origin[lead, None], shifted[:, lead].T @ weights, squared[:, lead].T @ weights),
        (origin, weights[:, lead].T @ shifted, weights[:, lead].T @ squared),
    ]:
        offset = ratio(sums, total)
        squares = raw - offset * sums
        doubtful |= squares < CANCELLED * raw
        sides.append(Moments(total, np.broadcast_to(start, total.shape).copy(), offset, squares))
    left, right = sides
    products = (shifted[:, lead] * weight).T @ shifted - left.offset * right.offset * total
    for row in np.flatnonzero(doubtful.any(axis=1)):
        others, rows = np.flatnonzero(doubtful[row]), np.flatnonzero(present[:, row])
        shared, deviations = weights[np.ix_(rows, others)], []
        for side, columns in [
            (left, values[rows, row, None]),
            (right, values[np.ix_(rows, others)]),
        ]:
            exact, centred = Moments.of(columns, shared)
            for field, mended in zip(_by_column(side), _by_column(exact), strict=True):
                field[row, others] = mended
            deviations.append(centred)
        products[row, others] = (shared * deviations[0] * deviations[1]).sum(axis=0)
    return Pairs(counted[:, lead].T @ counted, left, right, products, infinite)
