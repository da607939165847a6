"""Good models from the least-squares search, on a quadratic that stands in for the deviance."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from lmpick.arrays import Floats
from lmpick.search.exact.catalogue import Catalogue
from lmpick.search.exact.glm.leaders import SEPARATED, DevianceLeaders
from lmpick.search.exact.glm.workspace import CHUNK
from lmpick.search.exact.leaders import OFFER_WORK, Leaders
from lmpick.search.exact.local import LocalSearch
from lmpick.search.problem import Problem

RUNS = 3  # of annealing, on each quadratic
EXTRA = 2  # the models that each proposes, beyond those that the leaders keep
# In multiples of a column's price: a neighbour is fitted unless it seems worse by the first, and a
# unit is left in once dropping it has cost the second.
NEAR, DEAR = 0.75, 2.5


class Proposals:
    """Anneals on the working response at a good model, and fits what that finds.

    The first such centre is the largest model, and each later one is the best that has not had its
    turn. The quadratic undervalues a term that nearly separates the rows, so a centre's neighbours
    are fitted too, and what dropping a unit really cost is remembered. A long search also gets
    the path of backward elimination, which owes nothing to the quadratic.
    """

    def __init__(self, catalogue: Catalogue, leaders: DevianceLeaders, columns: Floats) -> None:
        self._catalogue, self._leaders, self._columns = catalogue, leaders, columns
        self.runs = self.work = self.work_at_best = 0
        self._best, self._improving = math.inf, True
        self._centres: set[tuple[int, ...]] = set()
        self._centre: tuple[int, ...] = ()
        self._waiting: list[tuple[tuple[int, ...], int | None]] = []  # each with the unit dropped
        steps = np.diff(leaders.criterion.penalty[np.flatnonzero(leaders.cut > -np.inf)])
        self._price = max(float(steps[0]) if len(steps) else 0.0, 2.0)
        owners = catalogue.unit_of
        self._units = tuple(
            tuple(np.flatnonzero(owners == unit).tolist()) for unit in range(len(catalogue.needs))
        )
        self._linearise()  # the leaders have just fitted the largest model
        self._backward = self._eliminate(self._found.problem)

    @property
    def resting(self) -> bool:
        return not (self._improving or self._waiting) and self._annealed

    @property
    def _annealed(self) -> bool:
        return self._local.resting and self._local.runs >= RUNS

    def step(self, work: int) -> None:
        leaders, before = self._leaders, self._leaders.work
        if self.resting and self.runs > 3:  # the search is a long one
            for model in self._backward:
                leaders.offer(model)
                if leaders.work - before > work:
                    self.work += leaders.work - before
                    return
        if self._annealed and not self._waiting:
            self._move_on()
        if not self._annealed:
            local, spent = self._local, self._local.work
            while local.work - spent < work and not self._annealed:
                local.step(work)
            self.work += local.work - spent
            if self._annealed:
                self._waiting += [(model.units, None) for model in self._found.models()[::-1]]
        while self._annealed and self._waiting and leaders.work - before < work:
            self._offer(*self._waiting.pop())
        self.work += leaders.work - before
        if self._annealed and not self._waiting:
            self.runs += 1
            best = sum(model.score for model in leaders.models(first=1))
            self._best, self._improving = best, best != self._best
            if self._improving and self.runs > 2:
                self.work_at_best = self.work

    def _eliminate(self, working: Problem) -> Iterator[tuple[int, ...]]:
        """Backward elimination. A drop is fitted only when it seems the cheapest."""
        leaders, needs = self._leaders, self._catalogue.needs
        held = tuple(np.flatnonzero(self._catalogue.searched).tolist())

        def without(unit: int) -> tuple[int, ...]:
            return tuple(other for other in held if not needs[other, unit])

        def change_in(measure: Callable[[tuple[int, ...]], tuple[float, int]], unit: int) -> float:
            (after, smaller), (now, size) = measure(without(unit)), measure(held)
            return after - now - self._price * (size - smaller)

        queue: list[tuple[float, int, int]] = []  # with the number of units when each was priced
        for unit in set(held) - leaders.problem.forced:
            leaders.work += 2 * OFFER_WORK + len(working.matrix) ** 3 // 2
            heapq.heappush(queue, (change_in(working.measure, unit), unit, 0))
            yield held
        while queue and leaders.measure(held)[0] > SEPARATED:
            change, unit, priced_at = heapq.heappop(queue)
            if priced_at == len(held):
                if change > 0 and leaders.measure(held)[1] < len(leaders.cut):
                    return
                held = without(unit)
            elif unit in held:
                yield without(unit)
                heapq.heappush(queue, (change_in(leaders.measure, unit), unit, len(held)))

    def _offer(self, model: tuple[int, ...], dropped: int | None) -> None:
        leaders = self._leaders
        leaders.offer(model)
        if dropped is not None:
            leaders.costs[dropped] = leaders.measure(model)[0] - leaders.measure(self._centre)[0]

    def _move_on(self) -> None:
        leaders = self._leaders
        standings = {
            model: (deviance > leaders.cut[size], float(leaders.criterion.score(deviance, size)))
            for model, (deviance, size) in leaders.measured.items()
            if model not in self._centres and size < len(leaders.cut)
        }
        if standings:
            self._centre = min(standings, key=standings.__getitem__)
            self._centres.add(self._centre)
            leaders.fit(self._centre)
        self._linearise()
        if standings and not leaders.each_size:
            self._list_neighbours()

    def _list_neighbours(self) -> None:
        """The models one unit from the centre that the quadratic does not rule out."""
        leaders, needs, working = self._leaders, self._catalogue.needs, self._found.problem
        held = np.isin(np.arange(len(needs)), self._centre)

        def score(model: tuple[int, ...]) -> float:
            self.work += OFFER_WORK + len(working.matrix) * len(model) ** 2 // 4
            return float(leaders.criterion.score(*working.measure(model)))

        limit = score(self._centre) + NEAR * self._price
        for unit in np.flatnonzero(self._catalogue.searched).tolist():
            if unit in leaders.problem.forced or (held[unit] and self._is_dear(unit)):
                continue
            moved = held & ~needs[:, unit] if held[unit] else held | needs[unit]
            if score(model := tuple(np.flatnonzero(moved).tolist())) < limit:
                self._waiting.append((model, unit if held[unit] else None))

    def _is_dear(self, unit: int) -> bool:
        return bool(self._leaders.costs[unit] > DEAR * self._price * len(self._units[unit]))

    def _linearise(self) -> None:
        leaders, catalogue = self._leaders, self._catalogue
        problem, count = leaders.problem, len(catalogue.unit_of)
        kept = problem.forced.union(
            *({unit} | problem.needs[unit] for unit in self._centre if self._is_dear(unit))
        )
        working = replace(
            problem,
            matrix=self._working_root(),
            tolerances=np.full(count, 1e-5),
            units=self._units,
            exact_rss=1e-12,
            forced=kept,
        )
        top = leaders.top if leaders.each_size else leaders.top + EXTRA
        self._found = Leaders(working, leaders.criterion, top, leaders.each_size)
        self._local = LocalSearch(replace(catalogue, matrix=working.matrix), self._found, self.runs)
        self.work += 500_000 + problem.n * count * (count + 60) // 20 + count**3

    def _working_root(self) -> Floats:
        """A root of the weighted cross-products, at the model that was fitted last."""
        loss, eta = self._leaders.loss, self._leaders.eta
        weights, residuals = loss.working(eta)
        # Separated rows would have no weight, and the terms that separate them no worth.
        weights = weights + 1e-3 * np.abs(residuals) + 1e-4 * weights.mean() + 1e-12
        response = np.clip(eta, -30, 30) - loss.offset + residuals / weights
        roots, gram = np.sqrt(weights), np.zeros((len(self._columns) + 2,) * 2)
        for start in range(0, len(eta), CHUNK):
            rows = slice(start, start + CHUNK)
            table = np.vstack([np.ones(len(eta[rows])), self._columns[:, rows], response[rows]])
            table *= roots[rows]
            gram += table @ table.T
        means = gram[0, 1:] / gram[0, 0] * self._leaders.problem.intercept
        gram = gram[1:, 1:] - np.outer(means, gram[0, 1:])
        lengths = np.append(np.sqrt(np.maximum(gram.diagonal()[:-1], 1e-300)), 1.0)
        values, vectors = np.linalg.eigh(gram / lengths / lengths[:, None])
        return np.asfortranarray(np.sqrt(np.maximum(values, 0.0))[:, None] * vectors.T)
