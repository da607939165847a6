"""The search as a whole: the open nodes, the threads, the clock and the gap."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from lmpick.limits import usable_cores
from lmpick.search.criteria import Criterion
from lmpick.search.exact.catalogue import catalogue_of, restore_redundant
from lmpick.search.exact.descent import Descent, kernel
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.nodes import Node, Subtree, examine
from lmpick.search.exact.screen import screener
from lmpick.search.exact.starts import Polisher, offer_nested
from lmpick.search.press import Press
from lmpick.search.problem import Problem, Subset

SLICE = 10_000_000  # the kernel's work between two looks at the clock: about 10 ms
SHORT_SECONDS = 0.03  # a search this short is worth neither threads nor a local search
REPORT_SECONDS = 0.25
# From these numbers of columns on, a start is quicker than the kernel's own first dive.
NESTED_START, POLISHED_START = 64, 300

Progress = Callable[[float, float, int], None]


@dataclass(frozen=True)
class Proof:
    """The best models, and how much better any other could be."""

    models: tuple[Subset, ...]  # best first; with `each_size`, by size and best first within one
    optimal: bool
    bound: float  # no admissible model scores below this
    gap: float  # in units of the score; with `each_size`, the largest over the sizes
    nodes: int


def best_subsets(
    problem: Problem,
    criterion: Criterion,
    *,
    top: int = 1,
    each_size: bool = False,
    starts: Sequence[Sequence[int]] = (),
    time_limit: float | None = 60,
    threads: int | None = None,
    progress: Progress | None = None,
    eager: bool = False,
) -> Proof:
    """The `top` best admissible models, or that many of each size.

    The answer is never worse than the admissible models in `starts`. `progress` hears the best
    score, the bound and the node count a few times a second. `eager` tries every bound at every
    node, not only where it pays; that changes the time and never the answer.
    """
    kernel()
    if isinstance(criterion.from_rows, Press):
        screener()
    leaders = Leaders(problem, criterion, top, each_size)
    for start in starts:
        leaders.offer(start)
    search = _Search(leaders, math.inf if time_limit is None else time_limit, progress, eager)
    search.run_alone(SHORT_SECONDS)
    if not search.finished:
        threads = threads or usable_cores()
        if threads == 1:
            search.run_alone(math.inf)
        else:
            search.run_on_threads(threads)
    if top > 1 and not search.independent:
        restore_redundant(problem, search.catalogue, leaders)
    return search.proof()


class _Search:
    """Everything here happens on the calling thread; only the kernel's slices go to others."""

    def __init__(
        self, leaders: Leaders, limit: float, progress: Progress | None, eager: bool
    ) -> None:
        self._start, self._limit = time.monotonic(), limit
        self._progress, self._next_report = progress, REPORT_SECONDS
        problem = leaders.problem
        self.leaders, self.catalogue, self._eager = leaders, catalogue_of(problem), eager
        self._waiting: list[Node | Descent] = []  # the last is taken first
        self._paused: list[Descent] = []
        self._running: dict[Future[None], Descent] = {}
        self._polisher = Polisher(self.catalogue, leaders)
        self._polishing = 0.0  # seconds
        self.nodes = 0
        fixed = np.zeros(len(problem.units), np.bool_)
        fixed[list(problem.forced)] = True
        lower = np.full(len(leaders.cut), problem.exact_rss)
        root = examine(
            Node(fixed, self.catalogue.searched & ~fixed, lower), self.catalogue, leaders
        )
        if isinstance(root, Subtree) and len(root.unit_of) > NESTED_START:
            offer_nested(root, self.catalogue, leaders)
        if len(self.catalogue.unit_of) > POLISHED_START:
            while time.monotonic() - self._start < limit / 2 and self._polisher.step():
                pass
        self._take(root)
        # Whether every unit adds to the rank of every model, so that none can be redundant.
        self.independent = (
            isinstance(root, Subtree)
            and root.inverse is not None
            and not root.doubt
            and bool((root.node.fixed | root.node.free).all())
        )

    @property
    def finished(self) -> bool:
        return not (self._waiting or self._paused or self._running)

    def run_alone(self, until: float) -> None:
        while not self.finished and self._may_go_on(until):
            if self._paused:
                descent = self._paused.pop()
                descent.advance(SLICE)
                self._settle(descent)
            else:
                self._resume()
            self._polish()

    def run_on_threads(self, threads: int) -> None:
        with ThreadPoolExecutor(threads, thread_name_prefix="lmpick-search") as pool:
            while not self.finished and self._may_go_on(math.inf):
                idle = threads - len(self._running) - len(self._paused)
                if idle > len(self._waiting):
                    self._land_all()
                    idle = threads - len(self._paused)
                while self._paused:
                    descent = self._paused.pop()
                    # One node more than is needed, so that the next idle thread need not wait.
                    while idle >= len(self._waiting) and (node := descent.give_away()):
                        self._waiting.append(node)
                    work = SLICE // 10 + 1 if idle > len(self._waiting) else 3 * SLICE
                    self._running[pool.submit(descent.advance, work)] = descent
                opening = idle > 0 and bool(self._waiting)
                if opening:
                    self._resume()
                else:
                    self._polish()
                self._land(wait(self._running, 0 if opening else None, FIRST_COMPLETED).done)
            self._land_all()

    def proof(self) -> Proof:
        optimal = not any(len(node.live(self.leaders.cut)) for node in self._open_nodes())
        return Proof(self.leaders.models(), optimal, *self.bound_and_gap(), self.nodes)

    def bound_and_gap(self) -> tuple[float, float]:
        open_nodes, leaders = self._open_nodes(), self.leaders
        bound, gap = leaders.best_score(), 0.0
        if open_nodes:
            lower = np.min([node.lower for node in open_nodes], axis=0)
            for size in np.flatnonzero(lower < leaders.cut).tolist():
                score = float(leaders.criterion.score(float(lower[size]), size))
                bound, gap = min(bound, score), max(gap, leaders.best_score(size) - score)
        return bound, gap

    def _may_go_on(self, until: float) -> bool:
        """Look at the clock, and report progress if that is due."""
        elapsed = time.monotonic() - self._start
        if elapsed >= min(self._limit, until):
            return False
        if self._progress and elapsed >= self._next_report:
            self._next_report = elapsed + REPORT_SECONDS
            bound = self.bound_and_gap()[0]
            self._progress(self.leaders.best_score(), bound, self.nodes)
        return not self.finished

    def _polish(self) -> None:
        """Search around the leaders, briefly, and for no more than half the time in all."""
        begun = now = time.monotonic()
        allowed = min((now - self._start - SHORT_SECONDS) / 2 - self._polishing, SHORT_SECONDS)
        while now - begun < allowed and self._polisher.step():
            now = time.monotonic()
        self._polishing += now - begun

    def _open_nodes(self) -> list[Node]:
        self._land_all()
        return [
            node
            for item in (*self._waiting, *self._paused)
            for node in (item.open_nodes() if isinstance(item, Descent) else [item])
        ]

    def _resume(self) -> None:
        item = self._waiting.pop()
        if isinstance(item, Node):
            self._take(examine(item, self.catalogue, self.leaders))
        elif not item.finished:
            self._paused.append(item)

    def _take(self, outcome: Subtree | list[Node]) -> None:
        self.nodes += 1
        if isinstance(outcome, Subtree):
            self._paused.append(Descent(outcome, self.catalogue, self.leaders, self._eager))
        else:
            self._waiting += outcome

    def _land_all(self) -> None:
        for descent in self._running.values():
            descent.hurry()
        self._land(self._running)

    def _land(self, futures: Iterable[Future[None]]) -> None:
        for future in list(futures):
            future.result()
            self._settle(self._running.pop(future))

    def _settle(self, descent: Descent) -> None:
        self.nodes += descent.collect()
        if descent.stuck and descent.exhausted:
            self._waiting += descent.open_nodes()
        elif descent.stuck:
            self._waiting += [descent, *descent.give_back()]
        elif not descent.finished:
            self._paused.append(descent)
