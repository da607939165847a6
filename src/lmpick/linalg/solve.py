"""Least squares on a triangle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from lmpick.arrays import Floats, Ints
from lmpick.linalg.columns import NOWHERE, Coded, Columns
from lmpick.linalg.echelon import echelon
from lmpick.linalg.lapack import divide
from lmpick.linalg.rank import scaled
from lmpick.linalg.triangle import Triangle, invert, lengths

FULL_LEVERAGE = 1 - 1e-10  # above this, a row is fitted by its own value alone
FEWEST_CONDENSED = 100  # levels
FEWEST_NESTED = 3  # models


@dataclass(frozen=True)
class Solution:
    """A fit in shifted coordinates: `y - origin` on the ones, if any, and `kept - origin`."""

    intercept: bool
    kept: Ints  # the columns that are not aliased
    origin: Floats  # of the kept columns and the response; zero if nothing centres them
    triangle: Floats
    qty: Floats  # Q'y: each column's sequential sum of squares is its entry squared
    shifted: Floats  # the coefficients in these coordinates
    estimates: Floats  # the coefficients of the columns as given
    rss: float
    exact_rss: float

    @property
    def rank(self) -> int:
        return len(self.triangle)

    @property
    def explained(self) -> float:
        return float(np.sum(self.qty[self.intercept :] ** 2))

    @cached_property
    def inverse(self) -> Floats:
        return invert(self.triangle)

    @property
    def condition(self) -> float:
        """The root of the largest variance inflation."""
        return float(lengths((self.inverse * lengths(self.triangle)[:, None]).T).max(initial=0.0))

    @cached_property
    def root(self) -> Floats:
        """A square root of the inverse of X'WX, for the columns as given."""
        root = self.inverse.copy("K")
        if self.intercept:
            root[0] -= self.origin[:-1] @ root[1:]
        return root

    @property
    def places(self) -> Ints:
        """Where the estimates stand among all coefficients, the intercept and aliased included."""
        return np.concatenate([np.arange(self.intercept), self.kept + self.intercept])

    def regressors(self, matrix: Floats | Columns) -> Floats:
        """Rows of the design, in the shifted coordinates."""
        columns, count = np.empty((len(matrix), self.rank), order="F"), len(self.kept)
        columns[:, : self.intercept] = 1.0
        if isinstance(matrix, Columns):
            kept = matrix.select(self.kept)
        else:
            leading = count and self.kept[-1] == count - 1  # a slice saves a copy
            kept = Columns.of(matrix[:, :count] if leading else matrix[:, self.kept])
        kept.write(columns[:, self.intercept :], self.origin[:-1])
        return columns

    def times(self, matrix: Floats | Columns, right: Floats) -> Floats:
        """`regressors(matrix) @ right`, for a vector or a matrix."""
        if not isinstance(matrix, Columns):
            return self.regressors(matrix) @ right
        product = matrix.select(self.kept).times(right[self.intercept :], self.origin[:-1])
        if self.intercept:
            product += right[0]
        return product

    def fitted(self, matrix: Floats | Columns) -> Floats:
        fitted: Floats = self.times(matrix, self.shifted) + self.origin[-1]
        return fitted

    def whitened(self, matrix: Floats | Columns) -> Floats:
        """Rows times the inverse triangle: a row's squared length is its unweighted leverage."""
        if isinstance(matrix, Columns) and matrix.mostly_coded:
            return self.times(matrix, self.inverse)
        return divide(self.regressors(matrix), self.triangle)

    def condensed(self, x: Floats | Columns) -> Floats:
        """Rows as long as the whitened ones, in few columns if one factor has most of them.

        The inverse's rows for the other columns span a small space. A row has one level of the
        factor, so of that level's part outside the space only the length matters.
        """
        if len(self.triangle) < FEWEST_CONDENSED or not isinstance(x, Columns):
            return self.whitened(x)
        factor = max(x.select(self.kept).coded, key=lambda term: len(term.live), default=None)
        if factor is None or 4 * len(factor.live) < 3 * self.rank:
            return self.whitened(x)
        if (key := factor.columns.tobytes()) not in self._condensers:
            self._condensers[key] = self._condenser(factor)
        inside, outside = self._condensers[key]
        return np.column_stack([self.times(x, inside), factor.scaled(outside[factor.codes])])

    @cached_property
    def _condensers(self) -> dict[bytes, tuple[Floats, Floats]]:
        return {}

    def _condenser(self, factor: Coded) -> tuple[Floats, Floats]:
        """The inverse within that space, and by code the length of what lies outside it."""
        inverse, own = self.inverse, factor.columns[factor.live] + self.intercept
        origin = np.zeros(self.rank)
        origin[own] = self.origin[own - self.intercept]
        spanning = np.vstack([np.delete(inverse, own, axis=0), origin @ inverse])
        axes = np.linalg.qr(spanning.T)[0]
        inside = inverse @ axes
        left = lengths(axes @ inside.T - inverse.T)
        return inside, np.where(
            factor.columns == NOWHERE, 0.0, left[factor.columns + self.intercept]
        )

    def padded(self, values: Floats, width: int) -> Floats:
        """One value per coefficient of a design this wide, with NaN for the aliased."""
        if len(self.kept) == width:
            return values.astype(np.float64)
        full = np.full((width + self.intercept, *values.shape[1:]), np.nan)
        full[self.places] = values
        return full


def solve(triangle: Triangle, intercept: bool) -> Solution:
    system = scaled(triangle, intercept)
    reduced = system.independent or echelon(system.matrix, system.tolerances[:-1])
    columns = np.append(reduced.kept, len(triangle.origin) - 1)
    first = int(intercept)
    top = np.zeros((first + reduced.rank, first + len(columns)), order="F")
    if intercept and reduced.is_leading:  # nothing was rotated, so nothing need be rounded
        top[1:, 1:-1] = triangle.r[1 : len(top), 1 : len(top)]
    else:
        np.multiply(reduced.triangle, system.scales[reduced.kept], out=top[first:, first:-1])
    top[first:, -1] = reduced.rotated[: reduced.rank, -1] * system.scales[-1]
    rss = float(np.sum((reduced.rotated[reduced.rank :, -1] * system.scales[-1]) ** 2))
    if intercept:
        top[0] = triangle.r[0, np.append(0, columns + 1)]
    origin = triangle.centre(intercept)[columns]
    return _solution(
        intercept, reduced.kept, origin, top[:, :-1], top[:, -1], rss, system.exact_rss
    )


def solve_among(triangle: Triangle, intercept: bool, columns: Ints) -> Solution:
    """With all other columns taken to be aliased."""
    if len(columns) == len(triangle.origin) - 1:
        return solve(triangle, intercept)
    found = solve(triangle.take(columns.tolist()), intercept)
    return replace(found, kept=columns[found.kept])


def solve_nested(
    triangle: Triangle, intercept: bool, models: Sequence[Sequence[int]]
) -> tuple[list[int], list[Solution]] | None:
    """For many models that each hold the columns of the last, one factoring serves all.

    The solutions are of the columns in their order of entry, which comes first. It is None for
    other models, and where that order would change which columns are aliased.
    """
    if len(models) < FEWEST_NESTED:
        return None
    entered: dict[int, None] = {}
    for columns in models:
        entered.update(dict.fromkeys(columns))
        if len(entered) != len(columns):
            return None
    order = list(entered)
    whole = solve(triangle.take(order), intercept)
    if len(whole.kept) < len(order) and order != list(models[-1]):
        return None
    left = np.append(np.cumsum(whole.qty[::-1] ** 2)[::-1], 0.0) + whole.rss
    solutions = []
    for size in np.searchsorted(whole.kept, [len(columns) for columns in models]):
        rank, origin = size + intercept, np.append(whole.origin[:size], whole.origin[-1])
        own = whole.triangle[:rank, :rank], whole.qty[:rank], float(left[rank])
        solutions.append(_solution(intercept, whole.kept[:size], origin, *own, whole.exact_rss))
    return order, solutions


def _solution(
    intercept: bool,
    kept: Ints,
    origin: Floats,
    upper: Floats,
    qty: Floats,
    rss: float,
    exact_rss: float,
) -> Solution:
    shifted = back_substitute(upper, qty)
    estimates = shifted.copy()
    if intercept:
        estimates[0] += origin[-1] - origin[:-1] @ shifted[1:]
    return Solution(intercept, kept, origin, upper, qty, shifted, estimates, rss, exact_rss)


def back_substitute(triangle: Floats, right: Floats, *, transposed: bool = False) -> Floats:
    result: Floats = solve_triangular(triangle, right, trans=int(transposed), check_finite=False)
    return result
