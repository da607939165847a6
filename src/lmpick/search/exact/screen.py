"""A compiled estimate of PRESS, which spares most candidates the exact computation.

The kernel bounds PRESS by the RSS, so it proposes very many models. They come in the order of the
tree, and each shares most of its columns with the one before. Keeping the orthogonal basis of that
shared part makes an estimate cost about one column's projection.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.linalg.solve import FULL_LEVERAGE
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.jit import compiled, entry_point, source_fingerprint
from lmpick.search.exact.lanes import WIDTH, larger, load, peak, spread, store, total
from lmpick.search.exact.layout import FOUND_RSS, FOUND_SIZE, FOUND_UNITS
from lmpick.search.exact.nodes import Subtree
from lmpick.search.exact.tables import Table, layer
from lmpick.search.press import Press

# Layers of the work space. Row k + 1 belongs to the model's first k + 1 columns.
BASIS, RESIDUALS, LEVERAGES = range(3)
WEAK_PIVOT = 1e-5  # past a column that keeps less of its length, the estimate is not trusted
SURELY_FULL = (1 + FULL_LEVERAGE) / 2


class Screen:
    """Raises the RSS of the kernel's finds in one subtree to a lower estimate of their PRESS."""

    def __init__(self, press: Press, tree: Subtree, catalogue: Catalogue, largest: int) -> None:
        count = len(press.rows)
        columns = catalogue.columns[np.concatenate([tree.fixed_columns, tree.free_columns])]
        length = -(-count // WIDTH) * WIDTH
        self._fixed, self._margin = len(tree.fixed_columns), tree.margin
        self._columns = np.zeros((1, len(columns), length))
        self._columns[0, :, :count] = press.rows[:, columns].T
        self._work = np.zeros((3, self._fixed + largest + 1, length))
        self._work[RESIDUALS, 0, :count] = press.rows[:, -1]
        self._work[LEVERAGES, 0, :count] = press.base_leverage
        self._first = self._fixed + np.searchsorted(tree.unit_of, np.arange(len(catalogue.needs)))
        self._path = np.full(self._fixed + largest + 1, -1, dtype=np.int64)
        # As many models as take about 10 ms.
        self.batch = int(np.clip(2e7 // (count * (self._fixed + largest + 4)), 1, 2048))

    def apply(self, found: Floats) -> None:
        screener()(
            found, self._columns, self._work, self._first, self._path, self._fixed, self._margin
        )


@functools.cache
def screener() -> Callable[..., None]:
    stack, integers = np.empty((1, 1, 1)), np.empty(1, np.int64)
    arguments = (np.empty((1, 1)), stack, stack, integers, integers, 0, 0.0)
    return entry_point(_screener(source_fingerprint()), arguments, "the search by PRESS")


def _screener(fingerprint: str) -> Callable[..., None]:
    def screen(
        found: Floats,
        columns: Floats,
        work: Floats,
        first: Ints,
        path: Ints,
        fixed: int,
        margin: float,
    ) -> None:
        """`path` lists the columns that `work` holds, up to a -1."""
        fingerprint  # noqa: B018
        basis, residuals = layer(work, BASIS), layer(work, RESIDUALS)
        leverages, length = layer(work, LEVERAGES), work.shape[2]
        for model in range(found.shape[0]):
            size = fixed + int(found[model, FOUND_SIZE])
            for depth in range(size):
                column = depth
                if depth >= fixed:
                    # A unit is listed once for each of its columns.
                    place = FOUND_UNITS + depth - fixed
                    column = first[int(found[model, place])]
                    for earlier in range(FOUND_UNITS, place):
                        column += found[model, earlier] == found[model, place]
                if path[depth] != column:
                    path[depth] = path[depth + 1] = -1
                    if not _extend(
                        layer(columns, 0), column, basis, residuals, leverages, depth, length
                    ):
                        break
                    path[depth] = column
            else:
                estimate = _press(residuals, leverages, size, length) * (1 - 1e-5) - margin
                found[model, FOUND_RSS] = larger(estimate, found[model, FOUND_RSS])

    return screen


@compiled
def _dot(one: Table, row: int, other: Table, other_row: int, length: int) -> float:
    sums = spread(0.0)
    for start in range(0, length, WIDTH):
        sums = sums + load(one, row, start) * load(other, other_row, start)
    return float(total(sums))


@compiled
def _extend(
    columns: Table,
    column: int,
    basis: Table,
    residuals: Table,
    leverages: Table,
    depth: int,
    length: int,
) -> bool:
    """Add a column by Gram-Schmidt, twice over if the first pass takes most of it."""
    new = depth + 1
    for start in range(0, length, WIDTH):
        store(basis, new, start, load(columns, column, start))
    square = 1.0
    for _ in range(2):
        for earlier in range(1, new):
            part = spread(_dot(basis, earlier, basis, new, length))
            for start in range(0, length, WIDTH):
                store(
                    basis, new, start, load(basis, new, start) - part * load(basis, earlier, start)
                )
        square = _dot(basis, new, basis, new, length)
        if square > 1e-2:
            break
    if not square > WEAK_PIVOT**2:
        return False
    scale = 1 / math.sqrt(square)
    part = spread(scale * _dot(basis, new, residuals, depth, length))
    for start in range(0, length, WIDTH):
        direction = load(basis, new, start) * spread(scale)
        store(basis, new, start, direction)
        store(residuals, new, start, load(residuals, depth, start) - part * direction)
        store(leverages, new, start, load(leverages, depth, start) + direction * direction)
    return True


@compiled
def _press(residuals: Table, leverages: Table, size: int, length: int) -> float:
    sums = highest = spread(0.0)
    for start in range(0, length, WIDTH):
        leverage = load(leverages, size, start)
        error = load(residuals, size, start) / (spread(1 + 1e-9) - leverage)
        sums, highest = sums + error * error, larger(leverage, highest)
    return math.inf if peak(highest) > SURELY_FULL else float(total(sums))
