"""A mergeable form of the triangle in which a factor costs as its levels do, not their square.

Within a level, the factor's columns are constant. An orthogonal transformation turns the level's
rows into one row of means, and deviations that are zero in all those columns. So the other
columns' triangle of deviations and their means by level say all, and only the last step is wide.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr

from lmpick.arrays import Floats, Ints
from lmpick.linalg.cholesky import cholesky_root
from lmpick.linalg.columns import NOWHERE, Coded, Columns, sums_by
from lmpick.linalg.echelon import PANEL, echelon, staircase_root
from lmpick.linalg.triangle import CHUNK, Tally, Triangle, lengths, stacked


@dataclass(frozen=True)
class Levels:
    """Rows reduced by the levels of one factor."""

    width: int  # of the design
    columns: Ints  # each level's own column, or NOWHERE
    others: Ints  # the places of the other columns, and of the response
    origin: Floats  # of those
    weights: Floats  # of each level
    means: Floats  # less the origin, with a row for each level
    within: Floats  # R of the deviations from them
    tally: Tally

    def __add__(self, later: "Levels") -> "Levels":
        weights = self.weights + later.weights
        share = later.weights / np.where(weights > 0, weights, 1.0)
        step = later.means + (later.origin - self.origin) - self.means
        both = np.flatnonzero(self.weights * share)
        between = step[both] * np.sqrt(self.weights * share)[both, None]
        within = stacked(self.within.copy("F"), np.vstack([later.within, between]))
        means, tally = self.means + step * share[:, None], self.tally + later.tally
        return replace(self, weights=weights, means=means, within=within, tally=tally)

    def triangle(self) -> Triangle:
        (present,) = self.weights.nonzero()
        weights, columns = self.weights[present], self.columns[present]
        (own,) = (columns != NOWHERE).nonzero()
        origin = np.zeros(self.width + 1)
        origin[columns[own]] = weights[own] / weights.sum()
        origin[self.others] = self.origin + weights @ self.means[present] / weights.sum()
        # With many levels and none dominant, the dummies can be centred afterwards at no loss.
        # They then stay diagonal, and only the columns before them have to be rotated away.
        before = 1 + int(columns[own].min(initial=self.width))
        diagonal = len(own) >= max(4 * PANEL, 8 * before) and 2 * weights.max() < weights.sum()
        start = origin.copy()
        start[columns[own]] *= not diagonal
        stack = np.zeros((len(present) + len(self.within), self.width + 2), order="F")
        top = stack[: len(present)]
        top[:, 0], top[:, 1 + start.nonzero()[0]] = 1.0, -start[start != 0]
        top[own, 1 + columns[own]] += 1.0
        top[:, 1 + self.others] = self.means[present] - (origin[self.others] - self.origin)
        top *= np.sqrt(weights)[:, None]
        stack[len(present) :, 1 + self.others] = self.within
        if diagonal:
            r = staircase_root(_gathered(stack, before), overwrite=True)
        else:
            r = stacked(stack[:0], stack)
        r[0, 1:] += r[0, 0] * (start - origin)
        return self.tally.triangle(_shortened(r, self.tally.n), origin)


def _shortened(r: Floats, rank: int) -> Floats:
    """With no more rows than its rank can be. A dependent column takes up a row of plain QR."""
    if len(r) <= rank:
        return r
    scales = lengths(r[1:]).clip(np.finfo(np.float64).tiny)
    pivoted, order = qr(r[1:] / scales, mode="r", pivoting=True, check_finite=False)
    return stacked(r[:1], pivoted[: rank - 1, np.argsort(order)] * scales)


def _gathered(stack: Floats, count: int) -> Floats:
    """Rotate in place until the first columns fill the top rows alone.

    From the bottom up, each step mixes only neighbouring rows, so a diagonal becomes a staircase.
    """
    for start in reversed(range(0, len(stack), PANEL)):
        rows = stack[start : start + PANEL + count]
        rows[:] = echelon(rows, np.full(count, -1.0)).rotated
    return stack


@dataclass(frozen=True)
class Root:
    """The summary of some rows of a design. It merges by `+`, and ends as a triangle."""

    form: Triangle | Levels

    @staticmethod
    def of(x: Columns, response: Floats, weights: Floats | None = None) -> "Root":
        """Weights are positive."""
        if x.height and x.mostly_coded:
            return Root(_by_level(x, response, weights))
        return Root(Triangle.empty(x.width + 1).with_rows(x, response, weights))

    def __add__(self, later: "Root") -> "Root":
        one, other = self.form, later.form
        if not (one.tally.n and other.tally.n):
            return self if one.tally.n else later
        if isinstance(one, Levels) and isinstance(other, Levels):
            return Root(one + other)
        return Root(self.triangle + later.triangle)

    @cached_property
    def triangle(self) -> Triangle:
        return self.form.triangle() if isinstance(self.form, Levels) else self.form


def _by_level(x: Columns, response: Floats, weights: Floats | None) -> Levels:
    one_level = Coded(np.array([NOWHERE]), np.zeros(x.height, dtype=np.int64))
    factors = (term for term in x.coded if term.heights is None)
    factor = max(factors, key=lambda term: len(term.live), default=one_level)
    codes, count = factor.codes, len(factor.columns)
    rest = np.setdiff1d(np.arange(x.width), np.r_[factor.columns, x.places])
    dummies, totals = x.select(rest), sums_by(codes, count, weights)
    divisors = np.where(totals > 0, totals, 1.0)
    each = np.ones(x.height) if weights is None else weights

    vectors = [*x.vectors, response]
    origin = np.array([vector[0] for vector in vectors])
    example = np.zeros(count, dtype=np.int64)
    example[codes] = np.arange(x.height)
    deviations, means = np.empty((len(vectors), x.height)), np.empty((len(vectors), count))
    for vector, start, deviation, mean in zip(vectors, origin, deviations, means, strict=True):
        # From a row of the level, so that a column that is constant in it stays exactly so.
        np.subtract(vector, vector[example].take(codes), out=deviation)
        step = sums_by(codes, count, deviation if weights is None else deviation * each) / divisors
        deviation -= step.take(codes)
        mean[:] = (vector[example] - start) + step
    shares = dummies.cross_within(codes, count, each, np.zeros(len(rest))) / divisors[:, None]
    if weights is not None:
        deviations *= np.sqrt(weights)
    return Levels(
        x.width,
        factor.columns,
        np.r_[rest, x.places, x.width],
        np.r_[np.zeros(len(rest)), origin],
        totals,
        np.hstack([shares, means.T]),
        _Deviations(dummies, shares, codes, totals, np.sqrt(each), deviations.T).root(),
        Tally.of(x, response, weights),
    )


@dataclass(frozen=True)
class _Deviations:
    """The weighted matrix `[dummies - shares[codes], numbers]`, whose first part is never made."""

    dummies: Columns
    shares: Floats
    codes: Ints
    totals: Floats
    roots: Floats  # of the weights
    numbers: Floats

    def root(self) -> Floats:
        count, weights = self.dummies.width, self.roots**2
        products = np.zeros((count + self.numbers.shape[1],) * 2)
        products[count:, count:] = self.numbers.T @ self.numbers
        for place, column in enumerate(self.numbers.T if count else (), count):
            products[place, :count] = self.dummies.cross(column * self.roots)
        products[:count, count:] = products[count:, :count].T
        for term in self.dummies.coded:
            rows = self.dummies.cross_within(
                term.codes, len(term.columns), term.scaled(weights), np.zeros(count)
            )
            products[term.columns[term.live], :count] = rows[term.live]
        squares, between = products.diagonal().copy(), self.shares * np.sqrt(self.totals)[:, None]
        products[:count, :count] -= between.T @ between
        found = cholesky_root(products, squares, self._are_zero, self._remeasure)
        return self._householder() if found is None else found

    def _are_zero(self, places: Ints) -> bool:
        count = self.dummies.width
        for term in self.dummies.select(places[places < count]).coded:
            if term.scaled((term.columns[term.codes] != NOWHERE).astype(np.float64)).any():
                return False
        return not self.numbers[:, places[places >= count] - count].any()

    def _remeasure(self, combination: Floats) -> tuple[Floats, float]:
        first, last = np.split(combination, [self.dummies.width])
        coded = self.dummies.times(first) - (self.shares @ first).take(self.codes)
        rows = self.numbers @ last + coded * self.roots
        weighted = rows * self.roots
        by_level = sums_by(self.codes, len(self.totals), weighted)
        cross = np.r_[self.dummies.cross(weighted) - by_level @ self.shares, rows @ self.numbers]
        return cross, float(rows @ rows)

    def _householder(self) -> Floats:
        upper = np.zeros((0, self.dummies.width + self.numbers.shape[1]))
        for start in range(0, len(self.codes), CHUNK):
            rows = slice(start, start + CHUNK)
            coded = self.dummies.take(rows).dense() - self.shares[self.codes[rows]]
            upper = stacked(upper, np.hstack([coded * self.roots[rows, None], self.numbers[rows]]))
        return upper
