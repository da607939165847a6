"""One subtree in the hands of the compiled kernel."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from lmpick.arrays import Bools, Floats
from lmpick.search.exact import layout
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.jit import entry_point, source_fingerprint
from lmpick.search.exact.kernel import MOST_CREDIT, explorer
from lmpick.search.exact.lanes import WIDTH
from lmpick.search.exact.layout import FOUND_RSS, FOUND_SIZE, FOUND_UNITS, LOWER, MATRIX, UNIT
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.nodes import Node, Subtree
from lmpick.search.exact.ridge import first_ridge

STACK_BYTES = 2**28  # a deeper subtree is handed back and started afresh
FINDS = 64  # models that the kernel may set aside before they are measured


@functools.cache
def kernel() -> Callable[..., None]:
    table, stack = np.empty((1, 1)), np.empty((1, 1, 1))
    records = np.empty(1, layout.TASK), np.empty(1, layout.LEVEL)
    arguments = (*records, stack, stack, stack, stack, np.empty((1, 1), np.bool_), table, table)
    return entry_point(explorer(source_fingerprint()), arguments)


class Descent:
    """The kernel's stack for one subtree. Only `advance` may run outside the calling thread."""

    def __init__(self, tree: Subtree, catalogue: Catalogue, leaders: Leaders, eager: bool) -> None:
        self._tree, self._needs, self._leaders = tree, catalogue.needs, leaders
        count = len(tree.unit_of)
        widths = np.bincount(tree.unit_of, minlength=len(self._needs))
        self._open = (
            _attainable(widths) if tree.inverse is not None else np.ones(count + 1, np.bool_)
        )
        cut = self._cut()
        largest = int(np.flatnonzero(cut > -np.inf).max(initial=0))

        stride = _padded(count + 1)
        depth = min(largest + 2, max(3, STACK_BYTES // (16 * stride * stride)))
        self._tasks, self._levels = np.zeros(1, layout.TASK), np.zeros(depth, layout.LEVEL)
        self._task: Any = self._tasks[0]
        grams, inverses = _aligned((2, depth, MATRIX + count, stride))
        self._notes = _aligned((depth, layout.NOTES, stride))
        self._shared = np.zeros((layout.SHARED, _padded(max(count + 1, len(widths)))))
        self._found = np.empty((FINDS, FOUND_UNITS + largest))
        records = np.full((count + 1, min(leaders.top, FINDS)), np.inf)
        self._arguments = (
            *(self._tasks, self._levels, grams, inverses, self._notes),
            *(self._shared[None], self._needs, self._found, records),
        )

        _fill_side(grams[0], tree.gram[:-1, :-1], tree.gram[-1, :-1])
        if tree.inverse is not None and tree.coefficients is not None:
            _fill_side(inverses[0], tree.inverse, tree.coefficients)
        self._notes[0] = 0.0
        self._notes[0, UNIT, :count] = tree.unit_of
        self._notes[0, layout.SHARE] = 1.0
        if tree.inverse is not None:
            self._notes[0, layout.RIDGE, :count] = first_ridge(tree.inverse)
        self._shared[layout.CUT, : count + 1] = cut
        self._shared[layout.WIDTHS, : len(widths)] = widths
        fixed_rss = float(tree.gram[-1, -1])
        self._levels[0] = (count, 0, 1, largest, -1, -(10**15), fixed_rss, tree.full_rss, 0.0)

        criterion, problem = leaders.criterion, leaders.problem
        task = self._task
        task["invertible"] = tree.inverse is not None
        task["linked"] = np.count_nonzero(self._needs[np.ix_(tree.unit_of, tree.unit_of)]) > count
        task["resting"] = -MOST_CREDIT
        task["eager"], task["each_size"] = eager, leaders.each_size
        task["margin"] = tree.margin
        too_fine = min(100 * problem.n * tree.margin, 1e-3 * fixed_rss)
        task["resolution"] = max(too_fine, 4 * problem.exact_rss)
        if task["invertible"] and not (tree.doubt or criterion.from_rows or leaders.top > FINDS):
            sizes = slice(tree.base, tree.base + count + 1)
            task["tally"], task["each_size"] = True, leaders.each_size
            task["logarithmic"] = criterion.logarithmic
            self._shared[layout.SLOPE, : count + 1] = criterion.slope[sizes]
            self._shared[layout.PENALTY, : count + 1] = criterion.penalty[sizes]

    @property
    def finished(self) -> bool:
        return bool(self._task["depth"] < 0)

    @property
    def stuck(self) -> bool:
        return bool(self._task["stuck"])

    def advance(self, budget: int) -> None:
        self._task["pause"] = self._task["work"] + budget
        kernel()(*self._arguments)

    def collect(self) -> int:
        """Pass the kernel's finds to the leaders and their cut to the kernel. Count the nodes."""
        cut = self._shared[layout.CUT, : len(self._open)]
        found = self._found[: self._task["found"]]
        self._task["found"] = 0
        fixed = np.flatnonzero(self._tree.node.fixed).tolist()
        # Later finds tend to be better, and each one measured may spare measuring others.
        for row in found[::-1]:
            size = int(row[FOUND_SIZE])
            if row[FOUND_RSS] <= cut[size]:
                added = row[FOUND_UNITS : FOUND_UNITS + size].astype(np.int64)
                self._leaders.offer({*fixed, *added.tolist()})
                if not self._task["tally"]:
                    np.minimum(cut, self._cut(), out=cut)
        np.minimum(cut, self._cut(), out=cut)
        return int(self._task["nodes"])

    def open_nodes(self) -> list[Node]:
        """What is still to be searched, from the root down."""
        nodes = (self._node_at(depth) for depth in range(self._task["depth"] + 1))
        return [node for node in nodes if node is not None]

    def give_away(self) -> Node | None:
        """Remove the open node nearest the root, for another thread to search."""
        for depth in range(self._task["depth"]):
            node = self._node_at(depth)
            self._levels["largest"][depth] = -1
            if node is not None:
                return node
        return None

    def _cut(self) -> Floats:
        """The leaders' cut, by the number of free columns added."""
        tree, cut = self._tree, self._leaders.cut
        live = np.where((tree.node.lower <= cut) & (tree.node.lower < np.inf), cut, -np.inf)
        result = np.full(len(self._open), -np.inf)
        for first in range(tree.base, tree.base + tree.doubt + 1):
            target = result[max(-first, 0) :]
            source = live[max(first, 0) :][: len(target)]
            np.maximum(target[: len(source)], source, out=target[: len(source)])
        return np.where(self._open, result + tree.margin, -np.inf)

    def _node_at(self, depth: int) -> Node | None:
        tree, level, notes = self._tree, self._levels[depth], self._notes[depth]
        added = np.arange(level["smallest"], level["largest"] + 1)
        bounds = np.maximum(notes[LOWER, added], level["full_rss"])
        live = bounds <= self._shared[layout.CUT, added]
        if not live.any():
            return None
        fixed, free = tree.node.fixed.copy(), np.zeros_like(tree.node.free)
        fixed[self._shared[layout.TRAIL, : level["fixed"]].astype(np.int64)] = True
        free[notes[UNIT, : level["free"]].astype(np.int64)] = True
        if level["branch"] >= 0:
            free &= ~self._needs[:, level["branch"]]
        if tree.inverse is None:
            return Node(fixed, free, tree.node.lower)
        lower = np.full_like(tree.node.lower, np.inf)
        for first in range(tree.base, tree.base + tree.doubt + 1):
            sizes = first + added
            inside = live & (sizes >= 0) & (sizes < len(lower))
            lower[sizes[inside]] = np.minimum(lower[sizes[inside]], bounds[inside] - tree.margin)
        return Node(fixed, free, np.maximum(lower, tree.node.lower))


def _attainable(widths: Any) -> Bools:
    """Which numbers of columns some choice of whole units adds up to."""
    count = int(widths.sum())
    if widths.max() == 1:
        return np.ones(count + 1, np.bool_)
    sums = 1
    for width in widths.tolist():
        sums |= sums << width
    return np.array([sums >> total & 1 for total in range(count + 1)], np.bool_)


def _padded(length: int) -> int:
    """An odd number of whole vectors, so that successive rows fall in different cache sets."""
    return WIDTH * (-(-length // WIDTH) | 1)


def _aligned(shape: tuple[int, ...]) -> Floats:
    size = int(np.prod(shape))
    raw = np.empty(size + 8)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + size].reshape(shape)


def _fill_side(side: Floats, matrix: Floats, right: Floats) -> None:
    count = len(right)
    side[:, count:] = 0.0
    side[layout.RIGHT, :count], side[layout.DIAGONAL, :count] = right, matrix.diagonal()
    side[MATRIX:, :count] = matrix
