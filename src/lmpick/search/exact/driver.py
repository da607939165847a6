"""The search as a whole: the open nodes, the threads, the clock and the gap."""

import math
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

import numpy as np

from lmpick.search.criteria import Criterion
from lmpick.search.exact.catalogue import catalogue_of, restore_redundant
from lmpick.search.exact.descent import Descent, kernel
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.nodes import Node, Subtree, examine
from lmpick.search.problem import Problem, Subset

SLICE = 10_000_000  # the kernel's work between two looks at the clock: about 10 ms
ALONE_SECONDS = 0.02  # a search this short is not worth starting threads for
REPORT_SECONDS = 0.25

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
    search = _Search(Leaders(problem, criterion, top, each_size), eager)
    clock = _Clock(time_limit, progress)
    for start in starts:
        search.leaders.offer(start)
    search.run_alone(clock, ALONE_SECONDS)
    if not search.finished:
        threads = threads or _usable_cores()
        if threads == 1:
            search.run_alone(clock, math.inf)
        else:
            search.run_on_threads(clock, threads)
    if top > 1 and search.met_dependence:
        restore_redundant(problem, search.catalogue, search.leaders)
    return search.proof()


class _Clock:
    def __init__(self, time_limit: float | None, progress: Progress | None) -> None:
        self._start = time.monotonic()
        self._limit = math.inf if time_limit is None else time_limit
        self._progress, self._next_report = progress, REPORT_SECONDS

    def allows(self, search: "_Search", until: float = math.inf) -> bool:
        """Whether the search may go on. Reports progress when that is due."""
        elapsed = time.monotonic() - self._start
        if self._progress and elapsed >= self._next_report:
            self._next_report = elapsed + REPORT_SECONDS
            self._progress(search.leaders.best_score(), search.bound_and_gap()[0], search.nodes)
        return elapsed < min(self._limit, until)


class _Search:
    """Everything here happens on the calling thread; only the kernel's slices go to others."""

    def __init__(self, leaders: Leaders, eager: bool) -> None:
        problem = leaders.problem
        self.leaders, self.catalogue, self._eager = leaders, catalogue_of(problem), eager
        fixed = np.zeros(len(problem.units), np.bool_)
        fixed[list(problem.forced)] = True
        lower = np.full(len(leaders.cut), problem.exact_rss)
        self._waiting = [Node(fixed, self.catalogue.searched & ~fixed, lower)]
        self._descents: dict[Descent, int] = {}  # and the nodes that each has reported
        self._paused: list[Descent] = []
        self._running: dict[Future[None], tuple[Descent, list[Node]]] = {}
        self.nodes = 0
        self.met_dependence = True
        self._open_next()

    @property
    def finished(self) -> bool:
        return not (self._waiting or self._paused or self._running)

    def run_alone(self, clock: _Clock, until: float) -> None:
        while not self.finished and clock.allows(self, until):
            if self._paused:
                descent = self._paused.pop()
                descent.advance(SLICE)
                self._settle(descent)
            else:
                self._open_next()

    def run_on_threads(self, clock: _Clock, threads: int) -> None:
        with ThreadPoolExecutor(threads, thread_name_prefix="lmpick-search") as pool:
            while not self.finished and clock.allows(self):
                idle = threads - len(self._running) - len(self._paused)
                for descent in self._paused:
                    if idle > len(self._waiting) and (node := descent.give_away()):
                        self._waiting.append(node)
                    self._running[pool.submit(descent.advance, SLICE)] = descent, []
                self._paused = []
                opening = idle > 0 and bool(self._waiting)
                if opening:
                    self._open_next()
                pause = 0 if opening else None
                for future in wait(self._running, pause, FIRST_COMPLETED).done:
                    self._land(future)
            for future in list(self._running):
                self._land(future)

    def proof(self) -> Proof:
        open_nodes = self._open_nodes()
        optimal = not any((node.lower <= self.leaders.cut).any() for node in open_nodes)
        return Proof(self.leaders.models(), optimal, *self.bound_and_gap(), self.nodes)

    def bound_and_gap(self) -> tuple[float, float]:
        leaders = self.leaders
        bound, gap = leaders.best_score(), 0.0
        if open_nodes := self._open_nodes():
            lower = np.min([node.lower for node in open_nodes], axis=0)
            for size in np.flatnonzero((lower <= leaders.cut) & (lower < np.inf)).tolist():
                score = float(leaders.criterion.score(float(lower[size]), size))
                bound, gap = min(bound, score), max(gap, leaders.best_score(size) - score)
        return bound, gap

    def _open_nodes(self) -> list[Node]:
        for future in list(self._running):
            self._land(future)
        return self._waiting + [node for descent in self._paused for node in descent.open_nodes()]

    def _open_next(self) -> None:
        self.nodes += 1
        outcome = examine(self._waiting.pop(), self.catalogue, self.leaders)
        if isinstance(outcome, Subtree):
            descent = Descent(outcome, self.catalogue, self.leaders, self._eager)
            self._descents[descent] = 0
            self._paused.append(descent)
        else:
            self._waiting += outcome

    def _land(self, future: Future[None]) -> None:
        future.result()
        self._settle(self._running.pop(future)[0])

    def _settle(self, descent: Descent) -> None:
        visited = descent.collect()
        self.nodes += visited - self._descents.pop(descent)
        if descent.stuck:
            self._waiting += descent.open_nodes()
        elif not descent.finished:
            self._descents[descent] = visited
            self._paused.append(descent)


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
