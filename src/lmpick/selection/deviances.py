"""The likelihood of a sample, as a search sees it: by units, and with any θ held still."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.linalg.solve import solve
from lmpick.model.likelihood import Likelihood
from lmpick.model.sample import Sample
from lmpick.search.loss import Loss
from lmpick.search.problem import Problem
from lmpick.search.setup import problem_of

PROOF_CELLS = 2**26  # rows times columns


@dataclass(frozen=True, eq=False)
class UnitDeviances:
    sample: Sample
    problem: Problem  # by least squares on the response itself, which gives the ranks

    def __call__(
        self, models: Iterable[Iterable[int]], near: Sequence[int] | None = None
    ) -> Floats:
        columns = [self.problem.columns(units) for units in models]
        return self._likelihood.deviances(
            columns, None if near is None else self.problem.columns(near)
        )

    @property
    def known_dispersion(self) -> bool:
        return self._likelihood.family.known_dispersion

    @property
    def parameters(self) -> int:
        return self._likelihood.family.parameters

    @cached_property
    def dispersion(self) -> float:
        if self.known_dispersion:
            return 1.0
        largest = self._likelihood.maximum(self.sample.largest_columns, hold=True).triangle
        solution = solve(largest, self.problem.intercept)
        return solution.rss / largest.df_residual(solution.rank)

    @property
    def constant(self) -> float:
        return self._likelihood.constant

    def working(self, units: Sequence[int]) -> Problem:
        likelihood, problem, columns = self._likelihood, self.problem, self.problem.columns(units)
        own = problem_of(likelihood.around(columns), problem.intercept, ())
        return replace(
            problem, matrix=own.matrix, tolerances=own.tolerances, exact_rss=own.exact_rss
        )

    @property
    def obstacle(self) -> str:
        sample, none = self.sample, np.ones(0)
        if self._likelihood.family.loss(none, none, none) is None:
            return f"lmpick has no bounds for the {sample.family.name} family"
        if sample.block is None and not sample.source.source.in_memory:
            return "a proof needs the rows in memory, and these are streamed"
        if sample.n * sample.design.width > PROOF_CELLS:
            return "a proof needs several copies of the design in memory, and this one is too large"
        return ""

    def rows(self) -> tuple[Floats, Loss]:
        block = Block.stacked(self.sample.total(_listed, "Reading rows"))
        weights = np.ones(len(block)) if block.weights is None else block.weights
        loss = self._likelihood.family.loss(block.y, weights, np.asarray(block.offset))
        assert loss is not None
        return block.matrix[:, :-1], loss

    @property
    def _likelihood(self) -> Likelihood:
        return self.sample.held_likelihood


def _listed(block: Block) -> list[Block]:
    return [block]
