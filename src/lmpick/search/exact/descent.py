"""One subtree in the hands of the compiled kernel."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.search.exact import layout
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.jit import entry_point, source_fingerprint
from lmpick.search.exact.kernel import MOST_CREDIT, explorer
from lmpick.search.exact.lanes import WIDTH
from lmpick.search.exact.layout import FOUND_RSS, FOUND_SIZE, FOUND_UNITS, LOWER, MATRIX, UNIT
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.nodes import EXACT_ENOUGH, Node, Subtree
from lmpick.search.exact.ridge import first_ridge
from lmpick.search.exact.screen import Screen
from lmpick.search.press import Press

STACK_BYTES = 2**30  # a deeper subtree is handed back and started afresh
LONGEST_TALLY = 4096  # the most rivals whose scores the kernel keeps for itself


@functools.cache
def kernel() -> Callable[..., None]:
    table, stack = np.empty((1, 1)), np.empty((1, 1, 1))
    records = np.empty(1, layout.TASK), np.empty(1, layout.LEVEL)
    arguments = (*records, stack, stack, stack, stack, np.empty((1, 1), np.bool_), table, table)
    return entry_point(explorer(source_fingerprint()), arguments, "the exact search")


class Descent:
    """The kernel's stack for one subtree. Only `advance` may run outside the calling thread."""

    def __init__(self, tree: Subtree, catalogue: Catalogue, leaders: Leaders, eager: bool) -> None:
        self._tree, self._needs, self._leaders = tree, catalogue.needs, leaders
        count, from_rows = len(tree.unit_of), leaders.criterion.from_rows
        widths = np.bincount(tree.unit_of, minlength=len(self._needs))
        # Among dependent columns a unit may add less than its width.
        self._attainable = _sums_of(
            widths if tree.inverse is not None else np.ones(count, np.int64)
        )
        cut = self._cut()
        largest = int(np.flatnonzero(cut > -np.inf).max(initial=0))

        stride = _padded(count + 1)
        depth = min(largest + 2, max(3, STACK_BYTES // (16 * stride * stride)))
        tasks, self._levels = np.zeros(1, layout.TASK), np.zeros(depth, layout.LEVEL)
        self._task: Any = tasks[0]
        grams, inverses = _aligned((2, depth, MATRIX + count, stride))
        self._notes = np.zeros((depth, layout.NOTES, stride))
        self._shared = np.zeros((layout.SHARED, _padded(max(count + 1, len(widths)))))
        self._shared[layout.CUT, : count + 1] = cut
        self._shared[layout.WIDTHS, : len(widths)] = widths
        self._load_root(grams[0], inverses[0], largest)
        self._describe_task(widths, eager)

        self._screen = None
        if isinstance(from_rows, Press) and not tree.doubt:
            self._screen = Screen(from_rows, tree, catalogue, largest)
        # Unless the kernel lowers its own cut, its finds have to be measured promptly.
        finds = (
            self._screen.batch
            if self._screen
            else 512 + 16 * leaders.top
            if self._task["tally"]
            else 32
        )
        self._found = np.empty((finds, FOUND_UNITS + largest))
        contests = largest + 1 if leaders.each_size else 1
        records = np.full((contests, min(leaders.top, LONGEST_TALLY)), np.inf)
        self._arguments = (
            *(tasks, self._levels, grams, inverses, self._notes),
            *(self._shared[None], self._needs, self._found, records),
        )

    def _load_root(self, gram: Floats, inverse: Floats, largest: int) -> None:
        tree, notes = self._tree, self._notes[0]
        count = len(tree.unit_of)
        _fill_side(gram, tree.gram[:-1, :-1], tree.gram[-1, :-1])
        if tree.inverse is not None and tree.coefficients is not None:
            _fill_side(inverse, tree.inverse, tree.coefficients)
            notes[layout.RIDGE, :count] = first_ridge(tree.inverse)
        notes[UNIT, :count], notes[layout.SHARE] = tree.unit_of, 1.0
        root: Any = self._levels[0]
        root["free"], root["smallest"], root["largest"] = count, 1, largest
        root["fixed_rss"], root["full_rss"] = tree.gram[-1, -1], tree.full_rss
        root["branch"], root["refreshed"] = -1, -(2**60)

    def _describe_task(self, widths: Ints, eager: bool) -> None:
        task, tree, leaders = self._task, self._tree, self._leaders
        criterion, problem, count = leaders.criterion, leaders.problem, len(tree.unit_of)
        present = widths > 0
        task["invertible"] = invertible = tree.inverse is not None
        task["linked"] = widths @ self._needs[:, present].sum(axis=1) > count or widths.max() > 1
        task["eager"], task["each_size"] = eager, leaders.each_size
        task["resting"], task["margin"] = -MOST_CREDIT, tree.margin
        # A column of noise changes the RSS by its n-th part, which the margin must not hide.
        too_fine = min(100 * problem.n * tree.margin, 1e-3 * tree.gram[-1, -1])
        task["resolution"] = max(too_fine, EXACT_ENOUGH * problem.exact_rss)
        if invertible and not (tree.doubt or criterion.from_rows or leaders.top > LONGEST_TALLY):
            sizes = slice(tree.base, tree.base + count + 1)
            task["tally"], task["logarithmic"] = True, criterion.logarithmic
            self._shared[layout.SLOPE, : count + 1] = criterion.slope[sizes]
            self._shared[layout.PENALTY, : count + 1] = criterion.penalty[sizes]

    @property
    def finished(self) -> bool:
        return bool(self._task["depth"] < 0)

    @property
    def stuck(self) -> bool:
        return bool(self._task["stuck"])

    def advance(self, work: int) -> None:
        self._task["pause"] = self._task["work"] + work
        kernel()(*self._arguments)
        if self._screen:
            self._screen.apply(self._found[: self._task["found"]])

    def hurry(self) -> None:
        """Ask a slice that is running on another thread to end at its next node."""
        self._task["pause"] = 0

    def collect(self) -> int:
        """Pass the kernel's finds to the leaders and their cut to the kernel. Count new nodes."""
        cut = self._shared[layout.CUT, : len(self._attainable)]
        found, nodes = self._found[: self._task["found"]], int(self._task["nodes"])
        self._task["found"] = self._task["nodes"] = 0
        np.minimum(cut, self._cut(), out=cut)
        found = found[found[:, FOUND_RSS] < cut[found[:, FOUND_SIZE].astype(np.int64)]]
        fixed = np.flatnonzero(self._tree.node.fixed).tolist()
        # Each good model measured may spare measuring others.
        for row in found[np.argsort(found[:, FOUND_RSS])].tolist():
            size = int(row[FOUND_SIZE])
            if row[FOUND_RSS] < cut[size]:
                self._leaders.offer({*fixed, *map(int, row[FOUND_UNITS : FOUND_UNITS + size])})
                if not self._task["tally"]:
                    np.minimum(cut, self._cut(), out=cut)
        return nodes

    def open_nodes(self) -> list[Node]:
        """What is still to be searched, from the root down."""
        nodes = (self._node_at(depth) for depth in range(self._task["depth"] + 1))
        return [node for node in nodes if node is not None]

    @property
    def exhausted(self) -> bool:
        """Whether the stack has no level left."""
        return bool(self._task["depth"] + 1 == len(self._levels))

    def give_back(self) -> list[Node]:
        """Remove the node that the kernel is stuck on."""
        node = self._node_at(self._task["depth"])
        self._task["depth"] -= 1
        self._task["stuck"] = False
        return [] if node is None else [node]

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
        live = np.where(tree.node.lower < cut, cut, -np.inf)
        result = np.full(len(self._attainable), -np.inf)
        for first in range(tree.base, tree.base + tree.doubt + 1):
            target = result[max(-first, 0) :]
            source = live[max(first, 0) :][: len(target)]
            np.maximum(target[: len(source)], source, out=target[: len(source)])
        return np.where(self._attainable, result + tree.margin, -np.inf)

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


def _sums_of(widths: Ints) -> Bools:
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
    size = math.prod(shape)
    raw = np.empty(size + 8)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + size].reshape(shape)


def _fill_side(side: Floats, matrix: Floats, right: Floats) -> None:
    count = len(right)
    side[:, count:] = 0.0
    side[layout.RIGHT, :count], side[layout.DIAGONAL, :count] = right, matrix.diagonal()
    side[MATRIX:, :count] = matrix
