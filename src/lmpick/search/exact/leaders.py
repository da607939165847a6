"""The best models found so far, and the RSS that another must reach to join them."""

import bisect
import math
from collections.abc import Iterable

import numpy as np

from lmpick.arrays import Floats
from lmpick.search.criteria import Criterion
from lmpick.search.problem import TIE, Problem, Subset, best_first

EPSILON = float(np.finfo(np.float64).eps)


class Leaders:
    """The `top` best models of each contest: one contest in all, or one for each size.

    Whatever the search proposes is measured by QR here, so its own rounding reaches no result.
    """

    def __init__(self, problem: Problem, criterion: Criterion, top: int, each_size: bool) -> None:
        self.problem, self.criterion = problem, criterion
        self.top, self.each_size = top, each_size
        sizes = np.arange(min(problem.max_size, problem.matrix.shape[1] - 1) + 1)
        self._contests: dict[int, list[Subset]] = {}
        self._held: set[tuple[int, ...]] = set()
        self._slope = criterion.slope[sizes]
        self._allowed = np.isfinite(criterion.penalty[sizes])
        penalty = np.where(self._allowed, criterion.penalty[sizes], 0.0)
        self._penalty = penalty - 4 * EPSILON * np.abs(penalty)
        self.cut: Floats = np.where(self._allowed, np.inf, -np.inf)

    def offer(self, units: Iterable[int]) -> None:
        """Measure a model that holds all that its units need, and keep it if it is good enough."""
        model = tuple(sorted(units))
        if model in self._held:
            return
        rss, size = self.problem.measure(model)
        if size >= len(self.cut) or rss > self.cut[size]:
            return
        from_rows = self.criterion.from_rows
        score = from_rows(model) if from_rows else float(self.criterion.score(rss, size))
        if not math.isfinite(score):
            return
        self._held.add(model)
        ranked = self._contests.setdefault(size if self.each_size else 0, [])
        self._insert(ranked, Subset(model, size, rss, score))
        if len(ranked) > self.top:
            self._held.remove(ranked.pop().units)
        if len(ranked) == self.top:
            sizes = slice(size, size + 1) if self.each_size else slice(None)
            self.cut[sizes] = self._reach(ranked[-1].score, sizes)

    def models(self, first: int | None = None) -> tuple[Subset, ...]:
        """Contest by contest, all the leaders or only the `first` few."""
        contests = sorted(self._contests.items())
        return tuple(model for _, ranked in contests for model in ranked[:first])

    def last(self, size: int) -> Subset | None:
        """The model that one of this size has to displace; None while there is room."""
        ranked = self._contests.get(size if self.each_size else 0, [])
        return ranked[-1] if len(ranked) == self.top else None

    def best_score(self, size: int | None = None) -> float:
        """The best score in the contest that this size belongs to, or in any."""
        rivals = self._contests.get(size, ()) if self.each_size and size is not None else None
        return min(
            (m.score for m in (self.models() if rivals is None else rivals)), default=math.inf
        )

    def _insert(self, ranked: list[Subset], new: Subset) -> None:
        """Only models near enough to tie need sorting again, however long the list."""
        fit = self._slope[new.size] * (1.0 if self.criterion.logarithmic else new.rss)
        near = 100 * TIE * (abs(new.score) + fit)
        first = bisect.bisect_left(ranked, new.score - near, key=_score)
        last = bisect.bisect_right(ranked, new.score + near, key=_score)
        ranked[first:last] = best_first([*ranked[first:last], new]) if last > first else [new]

    def _reach(self, score: float, sizes: slice) -> Floats:
        """By size, an RSS just above any that could tie with this score."""
        level = (score + 4 * EPSILON * abs(score) - self._penalty[sizes]) / self._slope[sizes]
        rss = np.exp(np.minimum(level, 700.0)) if self.criterion.logarithmic else level
        return np.where(self._allowed[sizes], rss * (1 + 4 * TIE), -np.inf)


def _score(model: Subset) -> float:
    return model.score
