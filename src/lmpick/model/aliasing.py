"""What dependent columns leave the data unable to identify."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Design
from lmpick.errors import listing
from lmpick.linalg.rank import ARITHMETIC
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import Triangle, lengths

BROKEN = 1e-6  # relative to the terms of a dependency


class Solved(Protocol):
    """A fitted model, as far as this file needs one."""

    @property
    def design(self) -> Design: ...
    @property
    def triangle(self) -> Triangle: ...
    @property
    def solution(self) -> Solution: ...


@dataclass(frozen=True)
class Dependencies:
    """Each aliased column as a combination of the solution's regressors."""

    triangle: Triangle
    solution: Solution
    aliased: Ints
    origin: Floats  # of the aliased columns
    combinations: Floats
    typical: Floats  # the size of a value in each, with what its storage may have lost

    @staticmethod
    def of(model: Solved) -> "Dependencies":
        return Dependencies.among(model.triangle, model.solution)

    @staticmethod
    def among(triangle: Triangle, solution: Solution) -> "Dependencies":
        aliased = np.setdiff1d(np.arange(len(triangle.origin) - 1), solution.kept)
        origin = triangle.centre(solution.intercept)
        if not len(aliased):
            none = np.zeros(0)
            return Dependencies(
                triangle, solution, aliased, none, np.zeros((solution.rank, 0)), none
            )
        r = triangle.about(origin)
        own, regressors = r[:, aliased + 1], r[:, solution.places + 1 - solution.intercept]
        combinations = solution.inverse @ ((regressors @ solution.inverse).T @ own)
        typical = lengths(own) / abs(r[0, 0]) + 1e-6 * np.abs(origin[aliased])
        if triangle.unabsorbed is not None:
            typical += triangle.unabsorbed[aliased] / abs(r[0, 0])
        return Dependencies(triangle, solution, aliased, origin[aliased], combinations, typical)

    def broken_by(self, matrix: Floats) -> Bools:
        """The rows of the design in which an aliased column is not the combination that it was."""
        return np.asarray(self.departures(matrix).any(axis=1))

    def departures(self, matrix: Floats) -> Floats:
        """How far each aliased column is from that combination; zero if it could be rounding."""
        if not len(self.aliased):
            return np.zeros((len(matrix), 0))
        regressors = self.solution.regressors(matrix)
        size = np.abs(regressors) @ np.abs(self.combinations) + self.typical
        left = matrix[:, self.aliased] - self.origin - regressors @ self.combinations
        return np.where(np.abs(left) > BROKEN * size, left, 0.0)

    @cached_property
    def null_vectors(self) -> Floats:
        """For each aliased column, a change of all coefficients that changes no fitted value.

        An entry that could be rounding is exactly zero.
        """
        solution, first = self.solution, int(self.solution.intercept)
        spreads = lengths(solution.triangle)[:, None] / abs(self.triangle.r[0, 0])
        involved = np.abs(self.combinations) * spreads > BROKEN * self.typical
        # Between two columns that nearly coincide, rounding gives large entries that cancel.
        unique = 1 / lengths(solution.inverse.T)[:, None] / abs(self.triangle.r[0, 0])
        involved &= np.abs(self.combinations) * unique > ARITHMETIC * self.typical
        own = self.combinations * involved
        if first:
            parts = solution.origin[:-1, None] * own[1:]
            constant = self.origin + self.combinations[0] - parts.sum(axis=0)
            rounding = BROKEN * (self.typical + 1e-6 * np.abs(parts).sum(axis=0))
            own[0] = np.where(np.abs(constant) > rounding, constant, 0.0)
        vectors = np.zeros((solution.rank + len(self.aliased), len(self.aliased)))
        vectors[solution.places] = -own
        vectors[self.aliased + first, np.arange(len(self.aliased))] = 1.0
        return vectors

    def unidentified(self) -> Bools:
        """The coefficients that have an estimate only because an aliased one is taken as zero."""
        found = np.asarray(self.null_vectors.any(axis=1))
        found[self.aliased + self.solution.intercept] = False
        return found

    def estimable(self, rows: Floats) -> Bools:
        """Which combinations of the coefficients the data identify."""
        return np.asarray(~self._changes(rows).any(axis=1))

    def estimable_part(self, rows: Floats) -> Floats:
        """A basis of what the data identify within the span of independent combinations."""
        changes = self._changes(rows)
        if not (touched := changes.any(axis=1)).any():
            return rows
        changes = changes[touched][:, changes.any(axis=0)]
        sizes = np.abs(changes).max(axis=1, keepdims=True)
        changes /= sizes
        axes, values, _ = np.linalg.svd(changes / lengths(changes))
        mixtures = axes.T[np.sum(values > BROKEN) :]
        return np.vstack([rows[~touched], mixtures @ (rows[touched] / sizes)])

    def _changes(self, rows: Floats) -> Floats:
        if not len(self.aliased):
            return rows[:, :0]
        changes, reach = rows @ self.null_vectors, np.abs(rows) @ np.abs(self.null_vectors)
        return np.where(np.abs(changes) > BROKEN * reach, changes, 0.0)


def unidentified_names(model: Solved) -> list[str]:
    """Those of narrow terms first, since they are the ones that get read."""
    design = model.design
    widths = [len(span) for span in design.spans for _ in span]
    widths = [design.width + 1, *widths] if design.formula.intercept else widths
    places = np.flatnonzero(Dependencies.of(model).unidentified())
    return [design.names[place] for place in sorted(places, key=widths.__getitem__)]


def unidentified_note(model: Solved) -> str:
    if not (names := unidentified_names(model)):
        return ""
    return (
        f"The data cannot identify {listing(names, 6)}: such estimates and their p-values "
        "change with the coding and the order of the terms."
    )
