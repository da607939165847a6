"""Good models found cheaply, before the tree and beside it.

A depth-first tree stays near its first models for a long time, and until better ones come its cut
is needlessly loose. The runs are seeded, so the same work always finds the same models.
"""

import functools
import math
from collections.abc import Callable

import numpy as np

from lmpick.arrays import Floats
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.compiled import aligned, entry_point, padded
from lmpick.search.exact.kernel import anneal as rows
from lmpick.search.exact.kernel.anneal import FIND_RSS, FIND_SCORE, FIND_SIZE, FIND_UNITS
from lmpick.search.exact.kernel.layout import Record
from lmpick.search.exact.leaders import Leaders

MOST_FINDS = 24  # offered after each run
RUN_WORK = 60_000  # what starting and ending a run takes
STEPS_PER_UNIT = 30  # in the shortest run
# A run starts at a temperature in this range, in multiples of a column's price, and ends cold.
WARMEST, COOLEST, COLD = 0.7, 0.2, 0.08
FRESH = 0.5  # the share of the runs that start from nothing, not from the best model


@functools.cache
def annealer() -> Callable[..., None]:
    arguments = (np.empty(1, rows.WALK), *[np.empty((1, 1))] * 6)
    return entry_point(rows.anneal, arguments, "the local search")


class LocalSearch:
    """Runs of simulated annealing, of ever more varied lengths, that feed the leaders."""

    def __init__(self, catalogue: Catalogue, leaders: Leaders, seed: int = 0) -> None:
        self._catalogue, self._leaders = catalogue, leaders
        self._random = np.random.default_rng(seed)
        self.runs = 0
        self.work = self.work_at_best = 0
        self._best = math.inf
        problem, units = leaders.problem, len(catalogue.needs)
        count = len(catalogue.unit_of)
        self._largest = int(np.flatnonzero(leaders.cut > -np.inf)[-1])
        self._forced = np.zeros(units, np.bool_)
        self._forced[list(problem.forced)] = True
        walks = np.zeros(1, rows.WALK)
        self._walk: Record = walks[0]
        self._walk["columns"], self._walk["units"] = count, units
        self._walk["slots"] = 0 if leaders.each_size else min(leaders.top + 1, MOST_FINDS)
        self._total = max(float(np.sum(catalogue.matrix[:, -1] ** 2)), problem.exact_rss)
        self._walk["least_rss"] = max(problem.exact_rss, 1e-14 * self._total)

        gram = aligned(count + 1, padded(count + 1))
        np.matmul(catalogue.matrix.T, catalogue.matrix, out=gram[:, : count + 1])
        self._state = aligned(rows.STATE, padded(2 * max(count, units, self._largest) + 2))
        relatives = self._describe_units()
        self._finds = np.zeros((self._walk["slots"] or self._largest + 1, FIND_UNITS + units))
        self._offered, self._last_offer = self._finds[:, FIND_SCORE].copy(), 0
        self._unmeasured: list[Floats] = []
        swept = aligned(min(self._largest, count) + 1, gram.shape[1])
        block = np.empty((min(2 * count, rows.WIDEST_MOVE) + 1,) * 2)
        self._arguments = walks, gram, swept, self._state, relatives, block, self._finds

    def _describe_units(self) -> Floats:
        """Fill in the state by unit. Return the lists of what each needs, and what needs each."""
        catalogue, state, unit_of = self._catalogue, self._state, self._catalogue.unit_of
        units, present = len(catalogue.needs), catalogue.needs & catalogue.searched[:, None]
        state[rows.OWNER, : len(unit_of)], state[rows.FORCED, :units] = unit_of, self._forced
        state[rows.KEY, :units] = self._random.integers(2**36, size=units)
        owners, firsts, widths = np.unique(unit_of, return_index=True, return_counts=True)
        state[rows.FIRST, owners], state[rows.END, owners] = firsts, firsts + widths
        candidates = np.flatnonzero(catalogue.searched & ~self._forced)
        state[rows.CANDIDATES, : len(candidates)] = candidates
        self._walk["candidates"] = len(candidates)
        starts = np.cumsum([0, *present.sum(axis=1), *present.sum(axis=0)])
        state[rows.NEEDS, : units + 1] = starts[: units + 1]
        state[rows.NEEDED_BY, : units + 1] = starts[units:]
        return np.concatenate([np.nonzero(present)[1], np.nonzero(present.T)[1]])[None] * 1.0

    @property
    def resting(self) -> bool:
        """Whether it is between two runs."""
        return not (self._walk["steps"] or self._unmeasured)

    def step(self, work: int) -> None:
        """Go on for about this much work, or to the end of a run."""
        walk, leaders = self._walk, self._leaders
        before = walk["work"] + leaders.work
        if not self._unmeasured:
            if not walk["steps"]:
                self._start_run()
            walk["pause"] = walk["work"] + work
            annealer()(*self._arguments)
            scores = self._finds[:, FIND_SCORE]
            new = np.flatnonzero(scores < self._offered)
            if not walk["steps"] or walk["work"] - self._last_offer > 10 * work:
                self._unmeasured = list(self._finds[new[np.argsort(-scores[new])]])
                self._offered, self._last_offer = scores.copy(), walk["work"]
        until = leaders.work + work
        while self._unmeasured and leaders.work < until:
            find = self._unmeasured.pop()
            if find[FIND_RSS] < leaders.cut[int(find[FIND_SIZE])]:
                leaders.offer(np.flatnonzero(find[FIND_UNITS:]).tolist())
        self.work += int(walk["work"] + leaders.work - before) + RUN_WORK
        best = sum(model.score for model in leaders.models(first=1))
        if best != self._best:
            self._best, self.work_at_best = best, self.work if self.runs > 1 else 0

    def _start_run(self) -> None:
        walk, state, random, leaders = self._walk, self._state, self._random, self._leaders
        self.runs += 1
        largest = self._largest
        if leaders.each_size and self.runs > 1:
            largest = int(random.integers(largest + 1))
        leader = leaders.first(largest)
        held = self._forced.copy()
        if leader is not None and (leaders.each_size or random.random() > FRESH):
            held[list(leader.units)] = True
        state[rows.HELD, : len(held)] = held
        walk["key"], walk["largest"] = state[rows.KEY, : len(held)] @ held, largest
        price = self._set_objective(largest)
        # Each length has about as much work in all: 1, 2, 1, 4, 1, 2, 1, 8, ...
        steps = max(STEPS_PER_UNIT * int(walk["candidates"]), 100) * (self.runs & -self.runs)
        warmth = COOLEST * (WARMEST / COOLEST) ** random.random() if self.runs > 1 else COLD
        walk["temperature"], walk["cooling"] = price * warmth, (COLD / warmth) ** (1 / steps)
        walk["steps"], walk["loaded"], walk["random"] = steps, 0, random.integers(2**62)
        self._finds[:, FIND_SCORE], self._finds[:, rows.FIND_KEY] = np.inf, -1.0
        self._offered, self._last_offer = self._finds[:, FIND_SCORE].copy(), walk["work"]

    def _set_objective(self, largest: int) -> float:
        """Make the score one on which a column of noise gains about 1. Return a column's price."""
        leaders, sizes = self._leaders, np.arange(largest + 1)
        criterion, n = leaders.criterion, leaders.problem.n
        slope, penalty, price = np.full(len(sizes), float(n)), 0.0 * sizes, 2.0
        self._walk["logarithmic"] = True
        if criterion.from_rows:  # PRESS is near the RSS over (1 - size / n)²
            penalty = -2 * n * np.log1p(-sizes / n)
        elif not leaders.each_size:
            self._walk["logarithmic"] = criterion.logarithmic
            leader = leaders.first(0)
            rss = leader.rss if leader else self._total
            scale = n / (criterion.slope[0] * (1.0 if criterion.logarithmic else rss))
            slope, penalty = scale * criterion.slope[sizes], scale * criterion.penalty[sizes]
            if largest and math.isfinite(penalty[0]):
                price = max(float(penalty[1] - penalty[0]), price)
        self._state[rows.SLOPE, sizes], self._state[rows.PENALTY, sizes] = slope, penalty
        return price
