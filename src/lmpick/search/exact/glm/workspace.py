"""The kernel's tables for fitting models on some columns."""

import functools
import math
from collections.abc import Callable

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.search.exact.compiled import aligned, entry_point, padded
from lmpick.search.exact.kernel import layout as tree_layout
from lmpick.search.exact.kernel.glm import layout
from lmpick.search.exact.kernel.glm.explore import explore
from lmpick.search.exact.kernel.layout import MATRIX, Record
from lmpick.search.exact.leaders import EPSILON
from lmpick.search.loss import Loss

CHUNK = 4096
_TABLE, _NEEDS = np.empty((1, 1)), np.empty((1, 1), np.bool_)


@functools.cache
def kernel() -> Callable[..., None]:
    kinds = tree_layout.TASK, tree_layout.LEVEL, layout.FIT, layout.SYSTEM
    arguments = (*(np.empty(1, kind) for kind in kinds), *[_TABLE] * 11, _NEEDS)
    return entry_point(explore, arguments, "the exact search for logistic and count models")


def workspace_bytes(rows: int, columns: int) -> int:
    return 8 * (rows * (columns + 2 * layout.ROWS) + layout.SQUARES * (columns + 16) ** 2)


class Workspace:
    """Room for this many columns, of which the first is the intercept if there is one."""

    def __init__(self, loss: Loss, columns: int, intercept: float | None, squares: int) -> None:
        n = self._n = len(loss.trials)
        length = -(-n // layout.STRIP) * layout.STRIP
        self.stride = stride = padded(max(columns + 4, layout.SERIES_TERMS))
        self._fits, self._systems = np.zeros(1, layout.FIT), np.zeros(2, layout.SYSTEM)
        self.fit: Record = self._fits[0]
        self.fit["poisson"], self.fit["length"], self.fit["columns"] = loss.poisson, length, columns
        self.fit["epsilon"] = EPSILON * (8 + math.sqrt(n) / 4)
        self.fit["retention"] = 0.8
        self._design = aligned(columns + 3, padded(length))
        self._rows = aligned(2 * layout.ROWS, padded(length))
        self._rows[: layout.OFFSET + 1, :n] = (
            loss.successes,
            loss.trials,
            loss.saturated,
            loss.offset,
        )
        self._rows[layout.ROWS + layout.DAMPING] = 0.7
        self._squares = aligned(squares * (MATRIX + stride), stride)
        self.places = aligned(layout.PLACES, stride)
        self.places[layout.COLUMN_AT] = np.arange(stride)
        terms = np.arange(layout.SERIES_TERMS)[::-1]
        self.places[layout.SERIES, : len(terms)] = 2 / (2 * terms + 1)
        self.columns = self._design[:columns, :n]  # to be filled, each as a row of length 1
        if intercept is not None:
            self.columns[0], self.fit["intercept"] = 1 / math.sqrt(n), intercept * math.sqrt(n)
        self.tables = (
            self._fits,
            self._systems,
            self._design,
            self._rows,
            self._squares,
            self.places,
        )

    @property
    def eta(self) -> Floats:
        return self._rows[layout.ETA, : self._n]


class Measurer(Workspace):
    """Fits one model at a time, to full precision."""

    def __init__(self, loss: Loss, columns: int, intercept: float | None) -> None:
        super().__init__(loss, columns, intercept, squares=1)
        self._loss = loss
        self._tasks, levels = np.zeros(1, tree_layout.TASK), np.zeros(1, tree_layout.LEVEL)
        shared = aligned(tree_layout.SHARED, self.stride)
        self._arguments = self._tasks, levels, *self.tables, shared, *[_TABLE] * 6, _NEEDS
        self.cold_deviance = loss.deviance(loss.offset + (intercept or 0.0))
        self.fit["measuring"], self.fit["cold_deviance"] = True, self.cold_deviance
        self.fit["negligible"] = 1e-16 * self.cold_deviance / len(loss.trials)

    @property
    def work(self) -> int:
        return int(self._tasks["work"][0])

    def deviance(self, start: Floats) -> tuple[float, Floats]:
        """With as many of the first columns as there are coefficients to start from, and those
        reached. It is the infimum, if they separate some rows.
        """
        coefficients = self.places[layout.BETA, : len(start)]
        coefficients[:], self.fit["count"] = start, len(start)
        kernel()(*self._arguments)
        return self._loss.deviance(self.eta), coefficients


def combine(weights: Floats, columns: Floats, chosen: Ints, out: Floats) -> None:
    """Set `out` to `weights @ columns[chosen]`, in chunks of rows that stay in the cache."""
    for start in range(0, columns.shape[1], CHUNK):
        rows = slice(start, start + CHUNK)
        np.matmul(weights, columns[chosen, rows], out=out[:, rows])
