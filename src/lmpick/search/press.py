"""PRESS of any model in a problem. Alone among the criteria, it needs the rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.linalg.solve import FULL_LEVERAGE
from lmpick.linalg.triangle import invert
from lmpick.search.problem import Problem

SAFE = 1e-3  # less than this left of a column, a row or the response calls for a fresh fit
EPSILON = float(np.finfo(np.float64).eps)
ACCURATE = 1e-9  # a PRESS that rounding could move by more than this share is computed with care


@dataclass(frozen=True)
class RawRows:
    """The rows before centring, weighting and scaling rounded them. The response is last."""

    matrix: Floats
    root_weights: Floats
    centre: Floats | None
    scales: Floats

    def combined(self, columns: Ints, weights: Floats) -> Floats:
        """These columns of the problem times `weights`, with no digits lost to cancellation.

        Each result may be off by a constant, if the columns are centred.
        """
        table, weights = self.matrix[:, columns], weights / self.scales[columns, None]
        if self.centre is not None:
            table = np.column_stack([table, np.ones(len(table))])
            weights = np.vstack([weights, -self.centre[columns] @ weights])
        powers = 2.0 ** np.frexp(np.abs(table).max(axis=0))[1]
        a1, a2, a3 = _slices(table / powers, axis=1)
        b1, b2, b3 = _slices(weights * powers[:, None], axis=0)
        # The first three products and their sum are exact, and that is where the terms cancel.
        product = (a1 @ b1 + a1 @ b2 + a2 @ b1) + (a1 @ b3 + a2 @ (b2 + b3) + a3 @ (b1 + b2 + b3))
        return np.asarray(product * self.root_weights[:, None])


def _slices(matrix: Floats, axis: int) -> tuple[Floats, Floats, Floats]:
    """Three parts that add up to it. The first two have so few bits that sums of products along
    the axis do not round.
    """
    bits = (51 - matrix.shape[axis].bit_length()) // 2
    grid = 2.0 ** (np.frexp(np.abs(matrix).max(axis=axis, keepdims=True))[1] - bits)
    first = np.round(matrix / grid) * grid
    grid = grid / 2.0**bits
    second = np.round((matrix - first) / grid) * grid
    return first, second, matrix - first - second


@dataclass(frozen=True)
class Press:
    problem: Problem
    rows: Floats  # weighted, centred and scaled as the problem's columns are; the response last
    base_leverage: Floats  # each row's leverage from the intercept alone
    raw: RawRows

    def __call__(self, units: Sequence[int]) -> float:
        """Infinite if a row has leverage one, since no other row then predicts it."""
        residuals, leverage = self._fit(units)
        if leverage.max() > FULL_LEVERAGE:
            return np.inf
        if residuals @ residuals <= self.problem.exact_rss:
            return self.problem.exact_rss
        return float(np.sum((residuals / (1 - leverage)) ** 2))

    def after_moving(self, kept: Sequence[int], columns: Ints) -> Floats:
        """For each column that adds to the rank, or alone takes from it: PRESS once it has moved.

        Either way the fit changes along one direction. NaN where that would lose digits.
        """
        inside = np.isin(columns, kept)
        upper = np.asarray(np.linalg.qr(self.problem.matrix[:, kept], mode="r"))
        inverse, response = invert(upper), self.rows[:, -1]
        basis = self.rows[:, kept] @ inverse
        directions = np.empty((len(response), len(columns)))
        place = {column: index for index, column in enumerate(kept)}
        directions[:, inside] = basis @ inverse[[place[c] for c in columns[inside].tolist()]].T
        entering = self.rows[:, columns[~inside]]
        directions[:, ~inside] = entering - basis @ (basis.T @ entering)
        sizes = np.linalg.norm(directions, axis=0)
        directions /= sizes
        sign, before = np.where(inside, -1.0, 1.0), response - basis @ (response @ basis)
        along = np.where(inside, response @ directions, before @ directions)
        residuals = before[:, None] - directions * (sign * along)
        leverage = self.base_leverage + np.einsum("ij,ij->i", basis, basis)
        one_less_leverage = 1 - leverage[:, None] - sign * directions**2
        least, rss = one_less_leverage.min(axis=0, initial=1.0), np.sum(residuals**2, axis=0)
        collinear = np.abs(inverse).max(initial=0) > 1 / SAFE
        unsafe = (
            collinear | (sizes < SAFE) | (least < SAFE) | (rss < SAFE**2 * (response @ response))
        )
        scores = np.sum((residuals / np.maximum(one_less_leverage, SAFE)) ** 2, axis=0)
        return np.where(unsafe, np.nan, scores)

    def unpredictable(self, units: Sequence[int]) -> int:
        """How many rows have leverage one."""
        return int(np.sum(self._fit(units)[1] > FULL_LEVERAGE))

    def _fit(self, units: Sequence[int]) -> tuple[Floats, Floats]:
        problem = self.problem
        columns = np.array(problem.columns(units), dtype=np.int64)
        reduced = echelon(problem.matrix[:, [*columns, -1]], problem.tolerances[columns])
        kept, inverse = columns[reduced.kept], invert(reduced.triangle)
        qty, response = reduced.rotated[: reduced.rank, -1], self.rows[:, -1]
        basis = self.rows[:, kept] @ inverse
        residuals = response - basis @ qty
        leverage = self.base_leverage + np.einsum("ij,ij->i", basis, basis)
        # Large coefficients magnify the rounding of the rows, and so does a leverage near one.
        size = float(np.linalg.norm(residuals))
        error = np.linalg.norm(inverse @ qty) + np.linalg.norm(inverse) * size
        if 8 * EPSILON * error <= ACCURATE * size * max(1 - leverage.max(), 1 - FULL_LEVERAGE):
            return residuals, leverage
        weights = np.eye(len(kept) + 1)
        weights[:-1] = np.column_stack([inverse, -inverse @ qty])
        nearly = self.raw.combined(np.append(kept, -1), weights)
        if self.raw.centre is not None:
            ones = self.raw.root_weights / np.linalg.norm(self.raw.root_weights)
            nearly -= np.outer(ones, ones @ nearly)
        basis = np.linalg.qr(nearly[:, :-1])[0]
        residuals = nearly[:, -1] - basis @ (nearly[:, -1] @ basis)
        return residuals, self.base_leverage + np.einsum("ij,ij->i", basis, basis)
