"""Least squares on a triangle."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from lmpick.arrays import Floats, Ints
from lmpick.linalg.columns import Columns
from lmpick.linalg.echelon import echelon
from lmpick.linalg.lapack import divide
from lmpick.linalg.rank import scaled
from lmpick.linalg.triangle import Triangle, invert

FULL_LEVERAGE = 1 - 1e-10  # above this, a row is fitted by its own value alone


@dataclass(frozen=True)
class Solution:
    """A fit in shifted coordinates: `y - origin` on the ones, if any, and `kept - origin`."""

    intercept: bool
    kept: Ints  # the columns that are not aliased
    origin: Floats  # of the kept columns and the response; zero if nothing centres them
    triangle: Floats
    effects: Floats  # Q'y: each column's sequential sum of squares is its effect squared
    shifted: Floats  # the coefficients in these coordinates
    estimates: Floats  # the coefficients of the columns as given
    rss: float
    exact_rss: float

    @property
    def rank(self) -> int:
        return len(self.triangle)

    @property
    def explained(self) -> float:
        return float(np.sum(self.effects[self.intercept :] ** 2))

    @cached_property
    def inverse(self) -> Floats:
        return invert(self.triangle)

    @cached_property
    def root(self) -> Floats:
        """A square root of the inverse of X'WX, for the columns as given."""
        root = self.inverse.copy()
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

    def padded(self, values: Floats, width: int) -> Floats:
        """One value per coefficient of a design this wide, with NaN for the aliased."""
        full = np.full((width + self.intercept, *values.shape[1:]), np.nan)
        full[self.places] = values
        return full


def solve(triangle: Triangle, intercept: bool) -> Solution:
    system = scaled(triangle, intercept)
    reduced = echelon(system.matrix, system.floors[:-1])
    columns = np.append(reduced.kept, len(triangle.origin) - 1)
    top = reduced.rotated[: reduced.rank, columns] * system.scales[columns]
    rss = float(np.sum((reduced.rotated[reduced.rank :, -1] * system.scales[-1]) ** 2))
    if intercept:
        top = np.vstack([triangle.r[0, np.r_[0, columns + 1]], np.pad(top, ((0, 0), (1, 0)))])
    origin = triangle.centre(intercept)[columns]
    upper, effects = np.ascontiguousarray(top[:, :-1]), top[:, -1]
    shifted = back_substitute(upper, effects)
    estimates = shifted.copy()
    if intercept:
        estimates[0] += origin[-1] - origin[:-1] @ shifted[1:]
    return Solution(
        intercept,
        reduced.kept,
        origin,
        upper,
        effects,
        shifted,
        estimates,
        rss,
        system.exact_rss,
    )


def back_substitute(triangle: Floats, right: Floats, *, transposed: bool = False) -> Floats:
    result: Floats = solve_triangular(triangle, right, trans=int(transposed), check_finite=False)
    return result
