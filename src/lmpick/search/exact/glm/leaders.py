"""The best models by deviance."""

from dataclasses import replace

import numpy as np

from lmpick.arrays import Floats
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import invert
from lmpick.search.criteria import Score
from lmpick.search.exact.glm.workspace import Measurer, combine
from lmpick.search.exact.leaders import OFFER_WORK, Leaders
from lmpick.search.loss import Loss
from lmpick.search.problem import TIE, Problem

SEPARATED = 1e-10  # a deviance that falls below this is taken to have the infimum 0


class DevianceLeaders(Leaders):
    """Each model is fitted on an orthonormal basis of its columns.

    The problem gives only the ranks and that basis, and `columns` holds its columns as rows.
    Its `exact_rss` becomes the largest model's deviance, which all the best fits then share.
    """

    def __init__(
        self,
        problem: Problem,
        columns: Floats,
        loss: Loss,
        criterion: Score,
        top: int,
        each_size: bool,
    ) -> None:
        super().__init__(problem, criterion, top, each_size)
        self.columns, self.loss = columns, loss
        self.intercept = loss.rough_intercept() if problem.intercept else None
        widest = min(len(columns), len(problem.matrix)) + problem.intercept
        self._measurer = Measurer(loss, widest, self.intercept)
        self.cold_deviance = self._measurer.cold_deviance
        self.measured: dict[tuple[int, ...], tuple[float, int]] = {}
        self._last = np.zeros(1 + len(columns))  # each fit starts from the last one's coefficients
        self._last[0] = self._measurer.fit["intercept"]
        self.costs = np.zeros(len(problem.units))  # of dropping each unit from a good model
        full = self.fit(tuple(range(len(problem.units))))[0]
        self.problem = replace(problem, exact_rss=full if full > SEPARATED else 1e-300)

    @property
    def eta(self) -> Floats:
        """Of the model that was fitted last."""
        return self._measurer.eta

    def fit(self, model: tuple[int, ...]) -> tuple[float, int]:
        problem, measurer = self.problem, self._measurer
        columns = np.array(problem.columns(model), dtype=np.int64)
        reduced = echelon(problem.matrix[:, columns], problem.tolerances[columns])
        first, kept, before = int(problem.intercept), columns[reduced.kept], measurer.work
        count, inverse = first + reduced.rank, invert(reduced.triangle)
        combine(inverse.T, self.columns, kept, measurer.columns[first:count])
        start = np.append(self._last[:first], reduced.triangle @ self._last[1 + kept])
        deviance, reached = measurer.deviance(start)
        self._last[:] = 0.0
        self._last[:first], self._last[1 + kept] = reached[:first], inverse @ reached[first:]
        self.work += 3 * OFFER_WORK + measurer.work - before + problem.n * (20 + count**2 // 10)
        return deviance, reduced.rank

    def measure(self, model: tuple[int, ...]) -> tuple[float, int]:
        if model not in self.measured:
            deviance, size = self.fit(model)
            least = self.problem.exact_rss
            perfect = deviance <= least * (1 + TIE) + SEPARATED
            self.measured[model] = least if perfect else deviance, size
        return self.measured[model]
