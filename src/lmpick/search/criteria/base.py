"""Criteria as scores to minimise. Each grows with the RSS and never falls with the size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.search.problem import Problem


@dataclass(frozen=True)
class Score:
    """`slope[size] * g(rss) + penalty[size]`, where g is the logarithm or the identity.

    The arrays cover every size up to the number of columns. An infinite penalty rules a size out.
    `from_rows` scores a model from its units when the RSS is not enough (PRESS); the formula
    above is then a lower bound.
    """

    name: str
    slope: Floats
    penalty: Floats
    logarithmic: bool = False
    maximised: bool = False  # users see 1 - score; a constant in the score would cost digits
    from_rows: Callable[[Sequence[int]], float] | None = None

    def score(self, rss: Floats | float, size: Ints | int) -> Floats:
        scores: Floats = self.slope[size] * (np.log(rss) if self.logarithmic else rss)
        return scores + self.penalty[size]

    def shown(self, score: float) -> float:
        return 1 - score if self.maximised else score


@dataclass(frozen=True)
class ScoreInputs:
    """What a criterion's scores are made from."""

    problem: Problem
    variance: float = math.nan  # of the full model's errors
    press: Callable[[Sequence[int]], float] | None = None
    candidates: int | None = None  # the largest model's columns, if not those of the problem

    @property
    def ranks(self) -> Floats:
        """The coefficients of a model of each size."""
        sizes = np.arange(self.problem.matrix.shape[1])
        return (self.problem.n - self.problem.df_residual(sizes)).astype(np.float64)

    @property
    def ones(self) -> Floats:
        return np.ones(self.problem.matrix.shape[1])


@dataclass(frozen=True)
class Criterion:
    """A criterion as the user names it: all that code elsewhere may know about it."""

    label: str
    scores: Callable[[ScoreInputs], Score] | None  # None judges each move by its test
    column: str = "score"  # of `.models`, where its value is on the scale that is printed
    decimals: int | None = 2  # None for significant digits
    higher_is_better: bool = False
    like_deviance: bool = False  # a difference of about 2 hardly tells two models apart
    gives_weights: bool = False  # exp(-difference / 2) weighs a model in an average
    suits_wide_data: bool = False  # its penalty grows with the candidates
    needs_rows: bool = False
    needs_variance: bool = False
    never_stops: bool = False  # it has no penalty, so a greedy search goes all the way
    cross_validated: bool = False  # its scores rank the models of one size; folds choose the size
    needs: str | None = None  # something that the family must offer
    undefined_with: str = "too few rows"

    @property
    def by_tests(self) -> bool:
        return self.scores is None
