"""One subtree in the hands of a compiled kernel: its stack of open nodes, and its finds."""

from abc import ABC, abstractmethod

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.search.exact.branches import Branch, Subtree
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.compiled import aligned, padded
from lmpick.search.exact.kernel import layout
from lmpick.search.exact.kernel.layout import FOUND_COLUMNS, FOUND_RSS, FOUND_SIZE, Record
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.screen import Screen

LONGEST_TALLY = 2**16  # the most rivals whose scores the kernel keeps for itself


class Descent(ABC):
    """What the kernels have in common. Only `advance` may run outside the calling thread."""

    stack_bytes: int
    unbounded = False  # whether the kernel has no bound, and tries every model

    def __init__(
        self,
        tree: Subtree,
        catalogue: Catalogue,
        leaders: Leaders,
        ceiling: Floats,
        independent: bool,
        eager: bool,
    ) -> None:
        self._tree, self._catalogue, self._leaders = tree, catalogue, leaders
        self._ceiling, count = ceiling, len(tree.unit_of)
        widths = np.bincount(tree.unit_of, minlength=len(catalogue.needs))
        # Among dependent columns a unit may add less than its width.
        self._attainable = _sums_of(widths) if independent else np.ones(count + 1, np.bool_)
        # By the free columns added: what the score counts beyond the RSS, at least.
        self._surcharges = np.zeros(count + 1)
        cut = self._cut()
        largest = int(np.flatnonzero(cut > -np.inf).max(initial=0))

        self._tasks, self._levels = np.zeros(1, layout.TASK), np.zeros(largest + 3, layout.LEVEL)
        self._task: Record = self._tasks[0]
        self._notes = aligned(len(self._levels), layout.NOTES, padded(count + 1))
        longest = max(len(tree.fixed_columns) + count + 8, len(widths))
        self._shared = aligned(layout.SHARED, padded(longest))
        self._shared[layout.CUT, : count + 1] = cut
        self._links = _links(catalogue.needs, widths)
        self._levels["wide"] = widths.max() > 1
        self._describe_task(largest, independent, eager)
        self._describe_root()

        self._screen: Screen | None = None
        # Unless the kernel lowers its own cut, its finds have to be measured promptly.
        tally = bool(self._task["tally"])
        finds = min(512 + 16 * leaders.top, 2**20 // (largest + 1)) if tally else 32
        self._found = np.empty((finds, FOUND_COLUMNS + largest))
        self._unscreened, self._reported = self._found[:0], 0
        self._unmeasured: list[list[float]] = []  # the best last
        contests = largest + 1 if leaders.each_size else 1
        self._records = np.full((contests, leaders.top) if tally else (1, 1), np.inf)

    @abstractmethod
    def _explore(self) -> None:
        """Run the kernel until it pauses."""

    def _describe_task(self, largest: int, independent: bool, eager: bool) -> None:
        task, tree, leaders = self._task, self._tree, self._leaders
        criterion, count = leaders.criterion, len(tree.unit_of)
        task["eager"], task["each_size"] = eager, leaders.each_size
        task["top"], task["largest"], task["columns"] = leaders.top, largest, count
        # A find may count as a rival only if it is surely distinct and as large as it seems.
        plain = independent and not (tree.shortfall or criterion.from_rows)
        records = leaders.top * (largest + 1 if leaders.each_size else 1)
        if plain and records <= LONGEST_TALLY:
            sizes = slice(tree.base, tree.base + count + 1)
            task["tally"], task["logarithmic"] = True, criterion.logarithmic
            self._shared[layout.SLOPE, : count + 1] = criterion.slope[sizes]
            self._shared[layout.PENALTY, : count + 1] = criterion.penalty[sizes]

    def _describe_root(self) -> None:
        tree, notes, count = self._tree, self._notes[0], len(self._tree.unit_of)
        root: Record = self._levels[0]
        root["links"], root["branch"], root["drift"] = self._links.shape[1], -1, np.inf
        root["free"], root["smallest"], root["largest"] = count, 1, self._task["largest"]
        notes[layout.UNIT, :count], notes[layout.COLUMN, :count] = tree.unit_of, np.arange(count)
        notes[layout.NOISE, :count] = self._catalogue.noise[tree.free_columns]
        notes[layout.TOLERANCE, :count] = self._catalogue.tolerances[tree.free_columns]
        notes[layout.SHARE] = 1.0

    @property
    def waiting(self) -> bool:
        """Whether some finds have yet to be screened or measured."""
        return bool(len(self._unscreened) or self._unmeasured)

    @property
    def finished(self) -> bool:
        return bool(self._task["depth"] < 0) and not self.waiting

    @property
    def stuck(self) -> bool:
        return bool(self._task["stuck"]) and not self.waiting

    @property
    def exhausted(self) -> bool:
        """Whether the stack has no level left."""
        return bool(self._task["stuck"] == layout.FULL)

    def advance(self, work: int) -> None:
        task = self._task
        if not self.waiting:
            task["pause"], task["found"] = task["work"] + work, 0
            self._explore()
            self._unscreened = self._found[: task["found"]]
        done = len(self._unscreened)
        if self._screen and done:
            done = self._screen.apply(self._unscreened, work)
            task["work"] += min(work, (done + 1) * self._screen.work_per_model)
        ready, self._unscreened = self._unscreened[:done], self._unscreened[done:]
        ready = ready[ready[:, FOUND_RSS] <= self._shared[layout.CUT, _sizes(ready)]]
        self._unmeasured += ready[self._worst_first(ready)].tolist()

    def _worst_first(self, found: Floats) -> Ints:
        """Each good model measured may spare measuring others."""
        sizes = (self._tree.base + _sizes(found)).clip(0, len(self._leaders.cut) - 1)
        rss = found[:, FOUND_RSS] + self._surcharges[_sizes(found)]
        rss = np.maximum(rss, self._leaders.problem.exact_rss)
        return np.argsort(-self._leaders.criterion.score(rss, sizes), kind="stable")

    def hurry(self) -> None:
        """Ask a slice that is running on another thread to end at its next node."""
        self._task["pause"] = 0

    def collect(self, work: int) -> tuple[int, int]:
        """Pass finds to the leaders, for about this much work, and their cut to the kernel.

        Return the nodes and the work that are new since the last call.
        """
        task, leaders = self._task, self._leaders
        cut, until = self._shared[layout.CUT, : len(self._attainable)], leaders.work + work
        np.minimum(cut, self._cut(), out=cut)
        while self._unmeasured and leaders.work < until:
            row = self._unmeasured.pop()
            if row[FOUND_RSS] <= cut[int(row[FOUND_SIZE])]:
                leaders.offer(np.flatnonzero(self._model_of(row)).tolist())
                if not task["tally"]:
                    np.minimum(cut, self._cut(), out=cut)
        nodes, new_work = int(task["nodes"]), int(task["work"]) - self._reported
        task["nodes"], self._reported = 0, int(task["work"])
        return nodes, new_work

    def open_branches(self) -> list[Branch]:
        """What is still to be searched, from the root down."""
        levels = (self._branch_at(depth) for depth in range(self._task["depth"] + 1))
        return [branch for branch in levels if branch is not None]

    def lower(self) -> Floats:
        """By size, a bound on the RSS of the models that are still to be searched or measured."""
        bounds = np.full(len(self._attainable), np.inf)
        for depth in range(self._task["depth"] + 1):
            np.minimum(bounds, self._bounds_at(depth), out=bounds)
        for found in (self._unscreened, np.array(self._unmeasured)):
            if len(found):
                np.minimum.at(bounds, _sizes(found), found[:, FOUND_RSS])
        return self._by_size(bounds)

    def give_back(self) -> list[Branch]:
        """Remove the node that the kernel is stuck on."""
        branch = self._branch_at(self._task["depth"])
        self._task["depth"] -= 1
        self._task["stuck"] = False
        return [] if branch is None else [branch]

    def give_away(self) -> Branch | None:
        """Remove the open node nearest the root, for another thread to search."""
        for depth in range(self._task["depth"]):
            branch = self._branch_at(depth)
            self._levels["largest"][depth] = -1
            if branch is not None:
                return branch
        return None

    def _model_of(self, row: list[float]) -> Bools:
        return self._units_of(np.array(row[FOUND_COLUMNS : FOUND_COLUMNS + int(row[FOUND_SIZE])]))

    def _units_of(self, columns: Floats) -> Bools:
        tree = self._tree
        return tree.branch.fixed | self._catalogue.closure(tree.unit_of[columns.astype(np.int64)])

    def _cut(self) -> Floats:
        """The leaders' cut, by the number of free columns added."""
        tree, cut = self._tree, np.minimum(self._leaders.cut, self._ceiling)
        live = np.where(tree.branch.lower < cut, cut, -np.inf)
        result = np.full(len(self._attainable), -np.inf)
        for first in range(tree.base, tree.base + tree.shortfall + 1):
            target = result[max(-first, 0) :]
            source = live[max(first, 0) :][: len(target)]
            np.maximum(target[: len(source)], source, out=target[: len(source)])
        return np.where(self._attainable, result - self._surcharges, -np.inf)

    def _by_size(self, bounds: Floats) -> Floats:
        """From bounds by the number of free columns added, bounds by the size of the model."""
        tree, lower = self._tree, np.full_like(self._leaders.cut, np.inf)
        live = bounds <= self._shared[layout.CUT, : len(bounds)]
        added, bounds = np.flatnonzero(live & (bounds < np.inf)), bounds + self._surcharges
        for first in range(tree.base, tree.base + tree.shortfall + 1):
            inside = added[(first + added >= 0) & (first + added < len(lower))]
            lower[first + inside] = np.minimum(lower[first + inside], bounds[inside])
        return np.maximum(lower, tree.branch.lower)

    def _bounds_at(self, depth: int) -> Floats:
        level, bounds = self._levels[depth], np.full(len(self._attainable), np.inf)
        added = slice(level["smallest"], level["largest"] + 1)
        bounds[added] = np.maximum(self._notes[depth, layout.LOWER, added], level["full_rss"])
        return bounds

    def _branch_at(self, depth: int) -> Branch | None:
        level, notes, catalogue = self._levels[depth], self._notes[depth], self._catalogue
        lower = self._by_size(self._bounds_at(depth))
        if not (lower < np.inf).any():
            return None
        if level["form"] == layout.GRAM_ONLY:  # the kernel may have miscounted a dependent set
            lower = self._tree.branch.lower
        fixed = self._units_of(self._shared[layout.TRAIL, : level["fixed"]])
        units = notes[layout.UNIT, : level["free"]].astype(np.int64)
        if level["branch"] >= 0:
            units = units[~catalogue.needs[units, level["branch"]]]
        return Branch(fixed, catalogue.closure(units) & ~fixed, lower)


def _sizes(found: Floats) -> Ints:
    return found[:, FOUND_SIZE].astype(np.int64)


def _links(needs: Bools, widths: Ints) -> Floats:
    """The pairs of free units in which one needs the other."""
    needing, needed = np.nonzero(needs)
    kept = (needing != needed) & (widths[needing] > 0) & (widths[needed] > 0)
    needing, needed = needing[kept], needed[kept]
    parts = widths[needed] / (1 + np.bincount(needed)[needed])
    return np.array([needing, needed, parts], dtype=np.float64)


def _sums_of(widths: Ints) -> Bools:
    """Which numbers of columns some choice of whole units adds up to."""
    count = int(widths.sum())
    if widths.max() == 1:
        return np.ones(count + 1, np.bool_)
    sums = 1
    for width in widths.tolist():
        sums |= sums << width
    return np.array([sums >> total & 1 for total in range(count + 1)], np.bool_)
