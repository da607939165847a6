"""A subtree of a least-squares problem, loaded for its kernel."""

import functools
import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats
from lmpick.search.exact.branches import (
    EXACT_ENOUGH,
    Branch,
    FactorStart,
    GramStart,
    Start,
    Subtree,
    TwoSidedStart,
    examine,
    safe_rounding,
)
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.compiled import aligned, entry_point, padded
from lmpick.search.exact.descent import Descent
from lmpick.search.exact.kernel import layout
from lmpick.search.exact.kernel.explore import explorer
from lmpick.search.exact.kernel.gram import MOST_CREDIT
from lmpick.search.exact.kernel.layout import FOUND_COLUMNS, MATRIX, Record
from lmpick.search.exact.kernel.stack import extent
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.local import LocalSearch
from lmpick.search.exact.screen import Screen, surcharge_work, surcharges
from lmpick.search.exact.tree import FEWEST_LEVELS, Engine, Proposer
from lmpick.search.press import Press

PATIENCE = 15  # by PRESS, the work that a subtree gets, in multiples of what its bound took
FORMS = {TwoSidedStart: layout.TWO_SIDED, GramStart: layout.GRAM_ONLY, FactorStart: layout.FACTOR}


@functools.cache
def kernel(with_factors: bool) -> Callable[..., None]:
    records = np.empty(1, layout.TASK), np.empty(1, layout.LEVEL)
    arguments = (*records, *[np.empty((1, 1))] * 7, np.empty((1, 1), np.bool_))
    name = "the exact search" + (" for dependent columns" if with_factors else "")
    return entry_point(explorer(with_factors), arguments, name)


class Squares(Engine):
    """The search by the RSS, or by PRESS."""

    @property
    def work_per_model(self) -> int:
        """Pairs of single, unlinked columns are tried in bulk."""
        needs, unit_of = self.catalogue.needs, self.catalogue.unit_of
        return 1 if len(needs) == needs.sum() and np.bincount(unit_of).max() == 1 else 20

    def level_bytes(self, columns: int) -> int:
        return 8 * extent(layout.TWO_SIDED, padded(columns + 1), 0)

    def opening_work(self, columns: int) -> int:
        return 400_000 + columns**2 * min(columns, self.leaders.problem.n) // 5

    def proposer(self) -> Proposer:
        return LocalSearch(self.catalogue, self.leaders)

    def open(self, branch: Branch, ceiling: Floats, stack_bytes: int) -> Descent | list[Branch]:
        catalogue, leaders = self.catalogue, self.leaders
        outcome = examine(branch, catalogue, leaders, ceiling)
        if isinstance(outcome, list):
            return outcome
        return SquaresDescent(*outcome, catalogue, leaders, ceiling, stack_bytes, self.eager)


class SquaresDescent(Descent):
    def __init__(
        self,
        tree: Subtree,
        start: Start,
        catalogue: Catalogue,
        leaders: Leaders,
        ceiling: Floats,
        stack_bytes: int,
        eager: bool,
    ) -> None:
        self.form = FORMS[type(start)]
        super().__init__(tree, catalogue, leaders, ceiling, self.form == layout.TWO_SIDED, eager)
        self.unbounded = self.form == layout.GRAM_ONLY
        self._kernel = kernel(self.form == layout.FACTOR)
        task, problem, stride = self._task, leaders.problem, self._notes.shape[2]
        task["n"], task["exact_rss"] = problem.n, EXACT_ENOUGH * problem.exact_rss
        task["resting"], task["length_error"] = -MOST_CREDIT // 10, tree.length_error
        task["safe_rounding"] = safe_rounding(problem.n)
        stack, vectors = self._load_root(start, stride, stack_bytes)
        self.stack_bytes = stack.nbytes

        self._patience = math.inf
        from_rows, largest = leaders.criterion.from_rows, int(task["largest"])
        if isinstance(from_rows, Press) and not tree.shortfall:
            fixed = catalogue.columns[tree.fixed_columns]
            free = catalogue.columns[tree.free_columns]
            self._surcharges = surcharges(from_rows, fixed, free, self._cut())
            self._shared[layout.CUT, : len(free) + 1] = self._cut()
            self._screen = Screen(from_rows, fixed, free, largest, self._surcharges)
            opening = surcharge_work(problem.n, len(fixed) + len(free))
            task["work"] = opening
            self._patience = PATIENCE * opening if self._surcharges.any() else math.inf
            self._found = np.empty((1024, FOUND_COLUMNS + largest))
        tables = stack, self._notes.reshape(-1, stride), self._shared, self._links, vectors
        self._arguments = (self._tasks, self._levels, *tables, self._found, self._records)

    def _explore(self) -> None:
        self._kernel(*self._arguments, self._catalogue.needs)

    def collect(self, work: int) -> tuple[int, int]:
        done = super().collect(work)
        if self._task["work"] > self._patience and self._task["depth"] > 0:
            self._task["stuck"] = layout.FULL  # each open node gets a closer bound of its own
        return done

    def _load_root(self, start: Start, stride: int, stack_bytes: int) -> tuple[Floats, Floats]:
        """Fill the first level. Return the stack, and the columns that settle dependences."""
        tree, task, notes, count = self._tree, self._task, self._notes[0], len(self._tree.unit_of)
        root: Record = self._levels[0]
        root["form"], root["stride"] = self.form, stride
        root["margin"] = margin = tree.margin(
            0 if isinstance(start, FactorStart) else start.rounding
        )
        root["fixed_rss"] = tree.fixed_rss - margin
        # A column of noise changes the RSS by its n-th part, which the margin must not hide.
        too_fine = min(100 * task["n"] * margin, 1e-3 * tree.fixed_rss)
        root["resolution"] = max(too_fine, task["exact_rss"])

        if isinstance(start, FactorStart):
            task["rows"] = len(start.slopes) + len(start.steps)
        level = extent(self.form, stride, int(task["rows"]))
        deepest = min(len(self._levels), max(FEWEST_LEVELS, stack_bytes / (8 * level)))
        stack, vectors = aligned(1, int(deepest * level)), np.empty((1, 1))
        tables, side = stack[0, :level].reshape(-1, stride), MATRIX + stride
        if isinstance(start, FactorStart):
            top, factor = len(start.slopes), tables[3 * side :]
            factor[:top, :count], factor[top:, : count + 1] = start.slopes, start.steps
            root["top"], root["rank"], root["condition"] = top, len(start.steps), start.condition
            root["resolution"] = task["exact_rss"]
            root["beyond"], notes[layout.HEIGHT, :count] = start.full_rss, start.heights
            return stack, vectors
        _fill_side(tables, start.gram[:-1, :-1], start.gram[-1, :-1])
        if isinstance(start, TwoSidedStart):
            _fill_side(tables[side:], start.inverse, start.coefficients)
            notes[layout.RIDGE, :count] = _first_ridge(start.inverse)
            root["full_rss"] = start.full_rss - margin
        else:
            task["rows"], root["full_rss"] = len(start.columns), -margin
            vectors = aligned(count + len(self._levels), padded(len(start.columns)))
            vectors[:count, : len(start.columns)] = start.columns.T
        return stack, vectors


def _first_ridge(inverse: Floats) -> Floats:
    """A multiple of what is each column's own, nearly the largest that leaves `G - D` definite."""
    count, scale = len(inverse), np.sqrt(inverse.diagonal())
    unit_diagonal = inverse / scale / scale[:, None]
    largest = float(np.linalg.norm(unit_diagonal, np.inf))
    if 1 < count <= 2 * layout.WIDEST:
        values, *_, failed = lapack.dsyevr(unit_diagonal, False, "I", il=count, iu=count)
        largest = largest if failed else values[0]
    ridge: Floats = (0.9 if count <= layout.WIDEST else 0.99) / (largest * scale**2)
    return ridge


def _fill_side(side: Floats, matrix: Floats, right: Floats) -> None:
    count = len(right)
    side[layout.RIGHT, :count], side[layout.DIAGONAL, :count] = right, matrix.diagonal()
    side[MATRIX : MATRIX + count, :count] = matrix
