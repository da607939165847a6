"""The search as a whole: the tree, the local search and the bound take turns until time is up.

Turns are given by work, never by the clock, which only ends the search. So on one thread a longer
search begins with all that a shorter one does, and cannot end with a worse model.
"""

import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats
from lmpick.limits import usable_cores
from lmpick.search.criteria import Score
from lmpick.search.exact import tree
from lmpick.search.exact.catalogue import twin_models
from lmpick.search.exact.compiled import seconds_compiling
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.outlook import Ratchet, models_to_list
from lmpick.search.exact.squares import Squares
from lmpick.search.exact.tree import Engine, Proposer, Tree
from lmpick.search.problem import Problem, Subset

SECOND = 10**9  # of work, roughly
SHORT_WORK = SECOND // 50  # a search this short is not worth threads
RATCHET_AFTER = SECOND // 4
HOPELESS_WORK = 300 * SECOND  # for trying every model
SETTLING_WORK, SETTLING_RUNS = SECOND, 32  # the least local search before it may be called settled
STACK_BYTES = 200 * 2**20  # for all threads together; the ratchet has a quarter as much again
REPORT_SECONDS = 0.25
GRACE = 0.4  # seconds past the limit, for rebuilding a node and again for listing ties


@dataclass(frozen=True)
class Proof:
    """The best models, and how much better any other could be."""

    models: tuple[Subset, ...]  # best first; with `each_size`, by size and best first within one
    optimal: bool
    bound: float  # no admissible model scores below this
    gap: float  # in units of the score; with `each_size`, the largest over the sizes
    nodes: int
    seconds_to_proof: float | None = None  # a rough estimate of the whole time, if it ran out
    settled: bool = False  # it stopped early: no proof was in reach, and nothing better came up


Progress = Callable[[Proof], None]


def best_subsets(
    problem: Problem,
    criterion: Score,
    *,
    top: int = 1,
    each_size: bool = False,
    time_limit: float | None = 60,
    threads: int | None = None,
    progress: Progress | None = None,
    eager: bool = False,
    work_limit: float = math.inf,
) -> Proof:
    """The `top` best admissible models, or that many of each size.

    A model is left out if it could drop a unit and keep its size. `progress` hears how the proof
    stands a few times a second. `eager` tries every bound at every node, not only where it pays;
    that changes the time and never the answer. `work_limit` is a limit in seconds of counted work,
    which on one thread ends the search at the same place on any machine.
    """
    engine = Squares(Leaders(problem, criterion, top, each_size), eager)
    return prove(engine, time_limit, threads, progress, work_limit)


def prove(
    engine: Engine,
    time_limit: float | None,
    threads: int | None,
    progress: Progress | None,
    work_limit: float = math.inf,
) -> Proof:
    search = _Search(engine, time_limit, progress, work_limit)
    search.run(threads or usable_cores())
    return search.proof()


class _Search:
    def __init__(
        self, engine: Engine, limit: float | None, progress: Progress | None, work_limit: float
    ) -> None:
        self._work_limit = work_limit * SECOND
        self._start = time.monotonic() - seconds_compiling()
        self._limit = math.inf if limit is None else limit
        self._progress, self._next_report = progress, REPORT_SECONDS
        self._engine, self._short_work = engine, max(SHORT_WORK, engine.short_work)
        self._leaders = leaders = engine.leaders
        self._catalogue = catalogue = engine.catalogue
        self._tree = self._tree_under(np.full(len(leaders.cut), np.inf), STACK_BYTES)
        self._ratchet: Ratchet | None = None
        self._local: Proposer | None = None
        self._listing: float | None = None  # the work of trying every model, where nothing bounds
        self._settled = False
        # Among a few thousand models the tree does better alone, however wide their units.
        choices = catalogue.searched.sum() - len(leaders.problem.forced)
        many = len(catalogue.unit_of) >= engine.fewest_columns and choices >= engine.fewest_units
        if many and (leaders.cut > -np.inf).any():
            self._local = engine.proposer()

    def _tree_under(self, ceiling: Floats, stack_bytes: int = STACK_BYTES // 4) -> Tree:
        return Tree(self._engine, ceiling, stack_bytes)

    def _elapsed(self) -> float:
        """The time so far, without that spent compiling."""
        return time.monotonic() - seconds_compiling() - self._start

    def run(self, threads: int) -> None:
        main, columns = self._tree, len(self._catalogue.unit_of)
        least = tree.FEWEST_LEVELS * self._engine.level_bytes(columns)
        main.threads = max(1, min(threads, STACK_BYTES // least))
        # Rebuilding a node cannot be interrupted, so the last one has to start in good time.
        overrun = max(self._engine.opening_work(columns) / SECOND - GRACE, 0.0)
        self._search_locally(2 * overrun * SECOND)
        self._limit -= overrun
        if not overrun or self._may_go_on():
            main.step()
        while (main.threads == 1 or main.work < self._short_work) and self._may_go_on():
            (self._side_job() or main.step)()
        if main.threads == 1 or not self._may_go_on():
            return
        with ThreadPoolExecutor(main.threads, thread_name_prefix="lmpick-search") as pool:
            while self._may_go_on():
                job = self._side_job()
                main.launch(pool, spared=job is not None)
                if job:
                    job()
            main.land_all()

    def _search_locally(self, least_work: float) -> None:
        """The first branches matter most, and are chosen better with a good model in hand."""
        local = self._local
        if local is None or (self._leaders.each_size and not least_work):
            return
        while self._elapsed() < self._limit:
            local.step(tree.SLICE)
            settled = local.runs > SETTLING_RUNS and local.work > 4 * local.work_at_best
            # One that was still finding better models late on is likely to find more.
            if local.resting and (local.work >= max(least_work, 2 * local.work_at_best) or settled):
                return

    def _side_job(self) -> Callable[[], None] | None:
        """The local search or the ratchet, if either has had less than its share."""
        work, local = self._tree.work, self._local
        if work <= self._short_work:
            return None
        if self._tree.unbounded and self._listing is None:
            self._listing = self._engine.work_per_model * models_to_list(
                self._catalogue, self._leaders
            )
        if local and local.work < self._local_share(local):
            return lambda: local.step(tree.SLICE)
        if work < max(RATCHET_AFTER, 5 * self._short_work) or self._tree.unbounded:
            return None
        if self._ratchet is None and 0 < (gap := self._bound_and_gap()[1]) < math.inf:
            self._ratchet = Ratchet(self._leaders, gap, self._tree_under)
        if self._ratchet and not self._ratchet.finished:
            # While the proof is far off, a narrower gap is all that the search can hope for.
            far = (self._ratchet.proof_work() or 0) > 15 * work
            # The first half second of it is what tells whether the proof is far off.
            near = work / 20 + min(max(work - SECOND, 0), SECOND) / 2
            if self._ratchet.work < (2 * work if far else near):
                return self._ratchet.step
        return None

    def _local_share(self, local: Proposer) -> float:
        """A fair part at first, then a little, and more for as long as it finds better models."""
        work = self._tree.work
        if (self._listing or 0) > HOPELESS_WORK:
            return 4 * work
        if self._leaders.each_size:  # some size is always improving, mostly through the tree
            return work / 12
        return (
            min(work * self._engine.local_share, SECOND / 3)
            + work / 50
            + min(2 * local.work_at_best, work / 2)
        )

    def _may_go_on(self) -> bool:
        """Look at the clock, and report progress if that is due."""
        elapsed, local = self._elapsed(), self._local
        if self._tree.finished or elapsed >= self._limit or self._tree.work > self._work_limit:
            return False
        if local and (self._listing or 0) > 5 * SECOND * self._limit:
            patience = max(4 * local.work_at_best, SETTLING_WORK)
            self._settled = local.work > patience and local.runs > SETTLING_RUNS
        if self._progress and elapsed >= self._next_report:
            self._next_report = elapsed + REPORT_SECONDS
            self._progress(self._standing(optimal=False))
        return not (self._settled or self._tree.finished)

    def _lower(self) -> Floats:
        lower = self._tree.lower()
        return np.maximum(lower, self._ratchet.lower) if self._ratchet else lower

    def _bound_and_gap(self) -> tuple[float, float]:
        leaders, lower = self._leaders, self._lower()
        bound, gap = leaders.best_score(), 0.0
        for size in np.flatnonzero(lower < leaders.cut).tolist():
            score = float(leaders.criterion.score(float(lower[size]), size))
            bound, gap = min(bound, score), max(gap, leaders.best_score(size) - score)
        return bound, gap

    def _seconds_to_proof(self) -> float | None:
        work = self._listing or (self._ratchet.proof_work() if self._ratchet else None)
        if work is None:
            return None
        done = sum(part.work for part in (self._tree, self._local, self._ratchet) if part)
        return self._elapsed() * max(work / done, 2)

    def _add_twins(self) -> bool:
        """Offer the models that tie with a leader by a later twin. Return whether time allowed."""
        leaders, expanded = self._leaders, set[tuple[int, ...]]()
        limit = max(self._elapsed(), self._limit) + GRACE
        while waiting := [model for model in leaders.models() if model.units not in expanded]:
            for model in waiting:
                expanded.add(model.units)
                for twin in twin_models(self._catalogue, model.units):
                    if self._elapsed() > limit:
                        return False
                    if leaders.holds(model):
                        leaders.offer(twin)
        return True

    def proof(self) -> Proof:
        leaders = self._leaders
        optimal = not (self._lower() < leaders.cut).any()
        if leaders.top > 1 and self._catalogue.twins:
            optimal &= self._add_twins()
        return self._standing(optimal)

    def _standing(self, optimal: bool) -> Proof:
        bound, gap = self._bound_and_gap()
        nodes = self._tree.nodes + (self._ratchet.nodes if self._ratchet else 0)
        seconds, settled = (None, False) if optimal else (self._seconds_to_proof(), self._settled)
        return Proof(self._leaders.models(), optimal, bound, gap, nodes, seconds, settled)
