"""The open nodes of one branch and bound, and the threads that work on them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Protocol

import numpy as np

from lmpick.arrays import Floats
from lmpick.search.exact.branches import Branch
from lmpick.search.exact.catalogue import catalogue_of
from lmpick.search.exact.descent import Descent
from lmpick.search.exact.leaders import Leaders

SLICE = 10_000_000  # the kernel's work between two looks at the clock: about 10 ms
PARKED_BYTES = 2**25  # the stacks that may wait while nodes that they handed back are searched
SPLITTING = 1 / 16  # the share of the work that may go to rebuilding nodes for idle threads
FEWEST_LEVELS = 3  # in a thread's stack


class Proposer(Protocol):
    """A search for good models, which it offers to the leaders."""

    runs: int
    work: int
    work_at_best: int  # when it last found a better model

    @property
    def resting(self) -> bool:
        """Whether it has offered all that it has found."""

    def step(self, work: int) -> None:
        """Go on for about this much work, or until it rests."""


class Engine(ABC):
    """All that the search needs to know about a loss."""

    fewest_columns, fewest_units = 20, 14  # free ones, for which a proposer pays
    local_share = 1 / 16  # of the first work, for the proposer

    def __init__(self, leaders: Leaders, eager: bool) -> None:
        self.leaders, self.eager = leaders, eager
        self.catalogue = catalogue_of(leaders.problem)

    @property
    def short_work(self) -> int:
        """A search that ends within this is not worth a second subtree."""
        return 0

    @property
    @abstractmethod
    def work_per_model(self) -> int:
        """Where nothing bounds the search, and every model is tried."""

    @abstractmethod
    def open(self, branch: Branch, ceiling: Floats, stack_bytes: int) -> Descent | list[Branch]:
        """Offer the node's fixed model. Return the rest for a kernel, or as nodes (best last)."""

    @abstractmethod
    def opening_work(self, columns: int) -> int:
        """What opening a node with so many columns takes."""

    @abstractmethod
    def level_bytes(self, columns: int) -> int:
        """A thread needs FEWEST_LEVELS times this much memory."""

    @abstractmethod
    def proposer(self) -> Proposer: ...


class Tree:
    """Finds every model that can join the leaders and whose RSS is under the `ceiling`.

    Everything here happens on the calling thread; only the kernel's slices go to others.
    """

    def __init__(self, engine: Engine, ceiling: Floats, stack_bytes: int) -> None:
        self._engine, self._leaders, self.ceiling = engine, engine.leaders, ceiling
        self._stack_bytes = stack_bytes
        problem, catalogue = engine.leaders.problem, engine.catalogue
        fixed = np.zeros(len(problem.units), np.bool_)
        fixed[list(problem.forced)] = True
        root = Branch(fixed, catalogue.searched & ~fixed, np.full(len(ceiling), problem.exact_rss))
        self._waiting: list[Branch | Descent] = [root]  # the last is taken first
        self._paused: list[Descent] = []
        self._running: dict[Future[None], Descent] = {}
        self.nodes = self.work = 0
        self._openings, self._opening_work = 0, 0
        self.threads = 1
        self.unbounded = False  # whether nothing at the root bounds the RSS

    @property
    def finished(self) -> bool:
        return not (self._waiting or self._paused or self._running)

    def step(self) -> None:
        """A slice of work on this thread."""
        if self._paused:
            descent = self._paused.pop()
            descent.advance(SLICE)
            self._settle(descent)
        elif self._waiting:
            self._resume()

    def launch(self, pool: Executor, spared: int) -> None:
        """Keep all but `spared` of the threads busy, splitting nodes off for those that idle."""
        threads = self.threads
        idle = threads - len(self._running) - len(self._paused)
        # In a wide, flat tree a thread is done with its part sooner than the rest is rebuilt.
        may_split = self._openings <= 4 * threads or self._opening_work < SPLITTING * self.work
        if may_split and idle > len(self._waiting) and self._running:
            self.land_all()
            idle = threads - len(self._paused)
        while self._paused and len(self._running) < threads - spared:
            descent = self._paused.pop(0)
            # One node more than is needed, so that the next idle thread need not wait.
            while may_split and idle >= len(self._waiting) and (branch := descent.give_away()):
                self._waiting.append(branch)
            work = SLICE // 10 + 1 if may_split and idle > len(self._waiting) else 3 * SLICE
            self._running[pool.submit(descent.advance, work)] = descent
        opening = idle > 0 and bool(self._waiting)
        if opening:
            self._resume()
        patience = 0 if opening or spared else None
        self._land(wait(self._running, patience, FIRST_COMPLETED).done)

    def land_all(self) -> None:
        for descent in self._running.values():
            descent.hurry()
        self._land(self._running)

    def lower(self) -> Floats:
        """By size, a bound on the RSS of the models that are still open."""
        self.land_all()
        lower = np.full(len(self.ceiling), np.inf)
        for item in (*self._waiting, *self._paused):
            np.minimum(lower, item.lower() if isinstance(item, Descent) else item.lower, out=lower)
        return lower

    def _resume(self) -> None:
        item, leaders = self._waiting.pop(), self._leaders
        if isinstance(item, Descent):
            self._paused += [] if item.finished else [item]
            return
        if not len(item.live(np.minimum(leaders.cut, self.ceiling))):
            return
        engine = self._engine
        columns = int((item.fixed | item.free)[engine.catalogue.unit_of].sum())
        # A thread's equal share, or more if that is only a few levels and the others leave more.
        level = engine.level_bytes(columns)
        taken = max(self._bytes_in_use(), (self.threads - 1) * FEWEST_LEVELS * level)
        unused = min(self._stack_bytes - taken, 12 * level)
        outcome = engine.open(item, self.ceiling, max(self._stack_bytes // self.threads, unused))
        self.work += (work := engine.opening_work(columns))
        self._openings, self._opening_work = self._openings + 1, self._opening_work + work
        self.nodes += 1
        if isinstance(outcome, list):
            self._waiting += outcome
        else:
            self.unbounded |= self.nodes == 1 and outcome.unbounded
            self._paused.append(outcome)

    def _land(self, futures: Iterable[Future[None]]) -> None:
        for future in list(futures):
            future.result()
            self._settle(self._running.pop(future))

    def _settle(self, descent: Descent) -> None:
        before = self._leaders.work
        nodes, work = descent.collect(SLICE)
        self.nodes += nodes
        self.work += work + self._leaders.work - before
        if descent.stuck and (descent.exhausted or self._too_much_parked(descent)):
            self._waiting += descent.open_branches()
        elif descent.stuck:
            self._waiting += [descent, *descent.give_back()]
        elif not descent.finished:
            self._paused.append(descent)

    def _bytes_in_use(self) -> int:
        return sum(descent.stack_bytes for descent in (*self._paused, *self._running.values()))

    def _too_much_parked(self, descent: Descent) -> bool:
        parked = sum(item.stack_bytes for item in self._waiting if isinstance(item, Descent))
        return parked + descent.stack_bytes > PARKED_BYTES
