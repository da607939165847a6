"""The best models found so far, and the RSS that another must reach to join them."""

import bisect
import math
from collections.abc import Iterable
from itertools import takewhile

import numpy as np

from lmpick.arrays import Floats
from lmpick.search.criteria import Score
from lmpick.search.problem import TIE, Problem, Subset, best_first, tie_width

EPSILON = float(np.finfo(np.float64).eps)
OFFER_WORK = 40_000  # the least that measuring a model takes, in the kernel's units


class Leaders:
    """The `top` best models of each contest: one contest in all, or one for each size.

    Whatever the search proposes is measured by QR here, so its own rounding reaches no result.
    """

    def __init__(self, problem: Problem, criterion: Score, top: int, each_size: bool) -> None:
        self.problem, self.criterion = problem, criterion
        self.top, self.each_size = top, each_size
        sizes = np.arange(min(problem.max_size, problem.matrix.shape[1] - 1) + 1)
        self._contests: dict[int, list[Subset]] = {}
        self.work = 0
        self._held: set[tuple[int, ...]] = set()
        self._slope = criterion.slope[sizes]
        self._allowed = np.isfinite(criterion.penalty[sizes])
        penalty = np.where(self._allowed, criterion.penalty[sizes], 0.0)
        self._penalty = penalty - 4 * EPSILON * np.abs(penalty)
        self.cut: Floats = np.where(self._allowed, np.inf, -np.inf)

    def offer(self, units: Iterable[int]) -> None:
        """Measure a model that holds all that its units need, and keep it if it is good enough.

        Units that add nothing are dropped from it first.
        """
        problem, model = self.problem, tuple(sorted(units))
        while model not in self._held:
            rss, size = self.measure(model)
            if size >= len(self.cut) or rss > self.cut[size]:
                return
            if (idle := problem.idle_unit(model, size)) is None:
                self._rank(model, rss, size)
                return
            model = tuple(unit for unit in model if unit != idle)

    def measure(self, model: tuple[int, ...]) -> tuple[float, int]:
        rss, size = self.problem.measure(model)
        self.work += OFFER_WORK + len(self.problem.matrix) * size * size // 4
        return rss, size

    def _rank(self, model: tuple[int, ...], rss: float, size: int) -> None:
        problem, criterion, fit = self.problem, self.criterion, rss
        if criterion.from_rows:
            self.work += 4 * OFFER_WORK + problem.n * size * (size + 20) // 4
            score = fit = criterion.from_rows(model)
        else:
            score = float(criterion.score(rss, size))
        if math.isfinite(score):
            width = tie_width(self._slope[size], fit, criterion.logarithmic)
            self._admit(Subset(model, size, rss, score, width))

    def _admit(self, new: Subset) -> None:
        self._held.add(new.units)
        ranked = self._contests.setdefault(new.size if self.each_size else 0, [])
        # Only models near enough to tie need sorting again, however long the list.
        first = bisect.bisect_left(ranked, new.score - 100 * new.tie_width, key=_score)
        last = bisect.bisect_right(ranked, new.score + 100 * new.tie_width, key=_score)
        ranked[first:last] = best_first([*ranked[first:last], new]) if last > first else [new]
        self.work += 1000 * (last - first)
        if len(ranked) > self.top:
            self._held.remove(ranked.pop().units)
        if len(ranked) == self.top:
            sizes = slice(new.size, new.size + 1) if self.each_size else slice(None)
            self.cut[sizes] = self.reach(ranked[-1].score + ranked[-1].tie_width, sizes)

    def models(self, first: int | None = None) -> tuple[Subset, ...]:
        """Contest by contest, all the leaders or only the `first` few."""
        contests = sorted(self._contests.items())
        return tuple(model for _, ranked in contests for model in ranked[:first])

    def holds(self, model: Subset) -> bool:
        return model.units in self._held

    def last(self, size: int) -> Subset | None:
        """The model that one of this size has to displace; None while there is room."""
        ranked = self._contests.get(size if self.each_size else 0, [])
        return ranked[-1] if len(ranked) == self.top else None

    def first(self, size: int) -> Subset | None:
        """The best model in the contest that this size belongs to."""
        ranked = self._contests.get(size if self.each_size else 0)
        return ranked[0] if ranked else None

    def best_score(self, size: int | None = None) -> float:
        """The best score in the contest that this size belongs to, or in any."""
        if size is None:
            return min(map(self.best_score, self._contests), default=math.inf)
        ranked = self._contests.get(size if self.each_size else 0, [])
        # Among ties the lowest score need not be the first.
        near = takewhile(lambda model: model.score <= ranked[0].score + model.tie_width, ranked)
        return min(map(_score, near), default=math.inf)

    def reach(self, score: float | Floats, sizes: slice = slice(None)) -> Floats:
        """By size, an RSS just above any that could tie with this score."""
        level = (score + 4 * EPSILON * np.abs(score) - self._penalty[sizes]) / self._slope[sizes]
        rss = np.exp(np.minimum(level, 700.0)) if self.criterion.logarithmic else level
        return np.where(self._allowed[sizes], rss * (1 + 4 * TIE), -np.inf)


def _score(model: Subset) -> float:
    return model.score
