"""A model inside a problem, changed one unit at a time by rotating the triangle."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.linalg import blas

from lmpick.arrays import Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import invert, lengths
from lmpick.search.problem import Problem

# Below this share of the RSS, a difference of sums of squares has lost too many digits.
CANCELLATION = 1e-3
# A model this large keeps its inverse from step to step, unless a row of that is so long that
# its rounding would stay behind in the others.
FEWEST_UPDATED, LONGEST_UPDATED = 64, 1e3


class Workspace:
    """All columns, rotated so that the model's `kept` ones are triangular in the top rows.

    The rows below then hold what the model leaves of every other column and of the response.
    """

    def __init__(self, problem: Problem, members: Sequence[int]) -> None:
        self.problem = problem
        self.members = list(members)  # in the order of entry
        inside = problem.columns(members)
        order = np.r_[inside, np.setdiff1d(np.arange(problem.matrix.shape[1]), inside)].astype(int)
        start = echelon(problem.matrix[:, order], problem.tolerances[inside])
        self.work = np.ascontiguousarray(start.rotated[:, np.argsort(order)])
        self.kept: list[int] = order[start.kept].tolist()
        # The column of each unit that has just one; such units are scored all at once.
        self.only_column = np.array([u[0] if len(u) == 1 else -1 for u in problem.units], dtype=int)
        # The kept columns' inverse, transposed and laid out as `work` is, and rotated with it
        self._dual: Floats | None = None

    @property
    def size(self) -> int:
        return len(self.kept)

    @property
    def rss(self) -> float:
        left = self.work[self.size :, -1]
        return max(float(left @ left), self.problem.exact_rss)

    def add(self, unit: int) -> None:
        self.members.append(unit)
        self._admit(self.problem.units[unit])

    def drop(self, unit: int) -> None:
        self.members.remove(unit)
        aliased, before, leaving = self._aliased(), self.kept, set(self.problem.units[unit])
        places = [row for row, column in enumerate(before) if column in leaving]
        if self._dual is not None and len(places) == 1:
            self.kept = before[: places[0]] + before[places[0] + 1 :]
            _turn(self.work, self._dual, places[0], self.kept[places[0] :])
            self._dual[self.size] = self._dual[:, before[places[0]]] = 0.0
        else:
            self.kept, self._dual = [], None
            for row, column in enumerate(before):
                if column not in leaving:
                    if row > self.size:
                        _reflect(self.work[self.size : row + 1], column)
                    self.kept.append(column)
        self._admit(aliased)

    def after_adding(self, units: Ints) -> tuple[Floats, Ints]:
        """The RSS and size that each of these units would bring."""
        left, tolerances = self.work[self.size :], self.problem.tolerances
        columns, residual = self.only_column[units], left[:, -1]
        squares = np.einsum("ij,ij->j", left, left)
        counts = (columns >= 0) & (squares[columns] > np.append(tolerances, 0)[columns] ** 2)
        gain = (residual @ left)[columns] ** 2 / np.where(counts, squares[columns], np.inf)
        rss, size = squares[-1] - gain, self.size + counts.astype(np.int64)
        for index in np.flatnonzero((columns < 0) | (rss < CANCELLATION * squares[-1])):
            own = list(self.problem.units[units[index]])
            rss[index], gained = _remainder(left[:, [*own, -1]], tolerances[own])
            size[index] = self.size + gained
        return np.maximum(rss, self.problem.exact_rss), size

    def after_dropping(self, units: Ints) -> tuple[Floats, Ints]:
        """The RSS and size left without each of these members."""
        rss, size = np.full(len(units), self.rss), np.full(len(units), self.size)
        if not (len(units) and self.kept):
            return rss, size
        top, tolerances = self.work[: self.size], self.problem.tolerances
        directions, reach = self._directions()
        aliased = self._aliased()
        others = top[:, [*aliased, -1]]
        columns = self.only_column[units]
        is_kept = reach[columns] > 0
        along = (others.T @ directions).T[columns] / np.where(is_kept, reach[columns], 1.0)[:, None]
        # An aliased column that reaches into the lost direction takes the dropped one's place.
        lost = is_kept & ~(np.abs(along[:, :-1]) > tolerances[aliased]).any(axis=1)
        rss, size = rss + lost * along[:, -1] ** 2, size - lost
        for index in np.flatnonzero(columns < 0):
            own = self.problem.units[units[index]]
            if own_kept := [column for column in own if reach[column]]:
                standby = sorted({*aliased} - {*own})
                parts = top[:, [*standby, -1]]
                if len(own_kept) > max(self.size / 2, FEWEST_UPDATED):  # the others are fewer
                    staying = sorted({*self.kept} - {*own})
                    stack = np.hstack([top[:, staying], parts])
                    parts = echelon(stack, -tolerances[staying]).rotated[
                        len(staying) :, len(staying) :
                    ]
                else:
                    parts = np.linalg.qr(directions[:, own_kept] / reach[own_kept])[0].T @ parts
                cost, regained = _remainder(parts, tolerances[standby])
                rss[index] += cost
                size[index] -= len(own_kept) - regained
        exact = self.problem.exact_rss
        return np.where(rss - self.rss <= exact, self.rss, rss), size

    def _directions(self) -> tuple[Floats, Floats]:
        """For each kept column, the direction that it alone reaches, and its length; else zero."""
        dual = self._dual
        if dual is None or not (reach := lengths(dual[: self.size])).max() <= LONGEST_UPDATED:
            dual = np.zeros_like(self.work)
            dual[: self.size, self.kept] = invert(self.work[: self.size, self.kept]).T
            reach = lengths(dual[: self.size])
        lasting = self.size >= FEWEST_UPDATED and reach.max() <= LONGEST_UPDATED
        self._dual = dual if lasting else None
        return dual[: self.size], reach

    def _aliased(self) -> list[int]:
        return sorted(set(self.problem.columns(self.members)) - set(self.kept))

    def _admit(self, columns: Sequence[int]) -> None:
        for column in columns:
            left = self.work[self.size :]
            if np.linalg.norm(left[:, column]) > self.problem.tolerances[column]:
                _reflect(left, column)
                if (dual := self._dual) is not None:
                    dual[self.size] = -self.work[: self.size, column] @ dual[: self.size]
                    dual[self.size, column] = 1.0
                    dual[self.size] /= left[0, column]
                self.kept.append(column)


class DevianceWorkspace(Workspace):
    """The triangle gives the ranks, and the problem's likelihood gives deviances for the RSS."""

    @property
    def rss(self) -> float:
        return float(self._deviances([self.members])[0])

    def after_adding(self, units: Ints) -> tuple[Floats, Ints]:
        larger = ([*self.members, unit] for unit in units.tolist())
        return self._deviances(larger), super().after_adding(units)[1]

    def after_dropping(self, units: Ints) -> tuple[Floats, Ints]:
        smaller = ([own for own in self.members if own != unit] for unit in units.tolist())
        return self._deviances(smaller), super().after_dropping(units)[1]

    def _deviances(self, models: Iterable[Sequence[int]]) -> Floats:
        assert self.problem.likelihood is not None
        return self.problem.likelihood(models, near=self.members)


def workspace(problem: Problem, members: Sequence[int]) -> Workspace:
    return (DevianceWorkspace if problem.likelihood else Workspace)(problem, members)


def _remainder(matrix: Floats, tolerances: Floats) -> tuple[float, int]:
    reduced = echelon(matrix, tolerances)
    return float(np.sum(reduced.rotated[reduced.rank :, -1] ** 2)), reduced.rank


def _turn(work: Floats, dual: Floats, first: int, columns: Sequence[int]) -> None:
    """Clear each column one row below its new place by a Givens rotation, which the dual shares."""
    width, rotate, flat, dual = work.shape[1], blas.drot, work.ravel(), dual.ravel()
    for start, column in zip(range(first * width, work.size, width), columns, strict=False):
        upper, lower = flat.item(start + column), flat.item(start + width + column)
        length = math.hypot(upper, lower)
        turn = upper / length, lower / length, width, start, 1, start + width, 1, True, True
        rotate(flat, flat, *turn)
        rotate(dual, dual, *turn)
        flat[start + width + column] = 0.0


def _reflect(rows: Floats, column: int) -> None:
    """Clear `column` below the first of these contiguous rows, in place."""
    normal = rows[:, column].copy()
    pivot = -np.copysign(np.sqrt(normal @ normal), normal[0])
    normal[0] -= pivot
    blas.dger(1 / (pivot * normal[0]), normal @ rows, normal, a=rows.T, overwrite_a=True)
    rows[:, column] = 0.0
    rows[0, column] = pivot
