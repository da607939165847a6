"""A model inside a problem, changed one unit at a time by rotating the triangle."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.linalg import blas

from lmpick.arrays import Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import invert
from lmpick.search.problem import Problem

# Below this share of the RSS, a difference of sums of squares has lost too many digits.
CANCELLATION = 1e-3


class Workspace:
    """All columns, rotated so that the model's `kept` ones are triangular in the top rows.

    The rows below then hold what the model leaves of every other column and of the response.
    """

    def __init__(self, problem: Problem, members: Sequence[int]) -> None:
        self.problem = problem
        self.members = list(members)  # in the order of entry
        inside = problem.columns(members)
        order = np.r_[inside, np.setdiff1d(np.arange(problem.matrix.shape[1]), inside)].astype(int)
        start = echelon(problem.matrix[:, order], problem.floors[inside])
        self.work = np.ascontiguousarray(start.rotated[:, np.argsort(order)])
        self.kept: list[int] = order[start.kept].tolist()
        # The column of each unit that has just one; such units are scored all at once.
        self.only_column = np.array([u[0] if len(u) == 1 else -1 for u in problem.units], dtype=int)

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
        self.kept = []
        for row, column in enumerate(before):
            if column not in leaving:
                if row > self.size:
                    _reflect(self.work[self.size : row + 1], column)
                self.kept.append(column)
        self._admit(aliased)

    def after_adding(self, units: Ints) -> tuple[Floats, Ints]:
        """The RSS and size that each of these units would bring."""
        left, floors = self.work[self.size :], self.problem.floors
        columns, residual = self.only_column[units], left[:, -1]
        squares = np.einsum("ij,ij->j", left, left)
        counts = (columns >= 0) & (squares[columns] > np.append(floors, 0)[columns] ** 2)
        gain = (residual @ left)[columns] ** 2 / np.where(counts, squares[columns], np.inf)
        rss, size = squares[-1] - gain, self.size + counts.astype(np.int64)
        for index in np.flatnonzero((columns < 0) | (rss < CANCELLATION * squares[-1])):
            own = list(self.problem.units[units[index]])
            rss[index], gained = _remainder(left[:, [*own, -1]], floors[own])
            size[index] = self.size + gained
        return np.maximum(rss, self.problem.exact_rss), size

    def after_dropping(self, units: Ints) -> tuple[Floats, Ints]:
        """The RSS and size left without each of these members."""
        rss, size = np.full(len(units), self.rss), np.full(len(units), self.size)
        if not (len(units) and self.kept):
            return rss, size
        top, floors = self.work[: self.size], self.problem.floors
        # Row i of the inverse is the direction that only the i-th kept column reaches.
        directions = invert(top[:, self.kept])
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        aliased = self._aliased()
        others = top[:, [*aliased, -1]]
        row_of = np.full(self.work.shape[1], -1)
        row_of[self.kept] = np.arange(self.size)

        rows = row_of[self.only_column[units]]
        along = directions[rows] @ others
        # An aliased column that reaches into the lost direction takes the dropped one's place.
        lost = (rows >= 0) & ~(np.abs(along[:, :-1]) > floors[aliased]).any(axis=1)
        rss, size = rss + lost * along[:, -1] ** 2, size - lost
        for index in np.flatnonzero(self.only_column[units] < 0):
            own = self.problem.units[units[index]]
            if own_rows := [row_of[column] for column in own if row_of[column] >= 0]:
                basis = np.linalg.qr(directions[own_rows].T)[0]
                standby = [column for column in aliased if column not in own]
                cost, regained = _remainder(basis.T @ top[:, [*standby, -1]], floors[standby])
                rss[index] += cost
                size[index] -= len(own_rows) - regained
        exact = self.problem.exact_rss
        return np.where(rss - self.rss <= exact, self.rss, rss), size

    def _aliased(self) -> list[int]:
        return sorted(set(self.problem.columns(self.members)) - set(self.kept))

    def _admit(self, columns: Sequence[int]) -> None:
        for column in columns:
            left = self.work[self.size :]
            if np.linalg.norm(left[:, column]) > self.problem.floors[column]:
                _reflect(left, column)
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


def _remainder(matrix: Floats, floors: Floats) -> tuple[float, int]:
    reduced = echelon(matrix, floors)
    return float(np.sum(reduced.rotated[reduced.rank :, -1] ** 2)), reduced.rank


def _reflect(rows: Floats, column: int) -> None:
    """Clear `column` below the first of these contiguous rows, in place."""
    normal = rows[:, column].copy()
    pivot = -np.copysign(np.sqrt(normal @ normal), normal[0])
    normal[0] -= pivot
    blas.dger(1 / (pivot * normal[0]), normal @ rows, normal, a=rows.T, overwrite_a=True)
    rows[:, column] = 0.0
    rows[0, column] = pivot
