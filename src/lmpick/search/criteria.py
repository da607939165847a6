"""Criteria as scores to minimise. Each grows with the RSS and never falls with the size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.search.problem import Problem


@dataclass(frozen=True)
class Criterion:
    """`slope[size] * g(rss) + penalty[size]`, where g is the logarithm or the identity.

    The arrays cover every size up to the number of columns. An infinite penalty rules a size out.
    `from_rows` scores a model from its units when the RSS is not enough (PRESS); the formula
    above is then a lower bound.
    """

    name: str
    slope: Floats
    penalty: Floats
    logarithmic: bool = False
    maximised: bool = False  # users see the score with its sign turned
    from_rows: Callable[[Sequence[int]], float] | None = None

    def score(self, rss: Floats | float, size: Ints | int) -> Floats:
        scores: Floats = self.slope[size] * (np.log(rss) if self.logarithmic else rss)
        return scores + self.penalty[size]

    def shown(self, score: float) -> float:
        return -score if self.maximised else score


def criterion_for(
    name: str | float,
    problem: Problem,
    *,
    variance: float = math.nan,
    press: Callable[[Sequence[int]], float] | None = None,
) -> Criterion:
    """The named criterion, or for a number, AIC with that penalty per coefficient.

    Information criteria are on the scale of R's `step`. Cp needs the full model's `variance`,
    and PRESS the function that computes it.
    """
    n = problem.n
    rank = np.arange(problem.matrix.shape[1], dtype=np.float64) + problem.intercept
    ones = np.ones_like(rank)
    total = max(float(np.sum(problem.matrix[:, -1] ** 2)), problem.exact_rss)

    def information(label: str, penalty: Floats) -> Criterion:
        return Criterion(label, n * ones, penalty - n * math.log(n), logarithmic=True)

    match name:
        case "aic":
            return information("aic", 2 * rank)
        case "bic":
            return information("bic", math.log(n) * rank)
        case "aicc":
            spare = n - rank - 2  # the error variance counts as a parameter
            correction = 2 * (rank + 1) * (rank + 2) / np.maximum(spare, 1)
            return information("aicc", np.where(spare > 0, 2 * rank + correction, np.inf))
        case "cp":
            return Criterion("cp", ones / variance, 2 * rank - n)
        case "adj_r2":
            slope = (n - problem.intercept) / (total * np.maximum(n - rank, 1))
            return Criterion("adj_r2", slope, np.where(rank < n, -1.0, np.inf), maximised=True)
        case "r2":
            return Criterion("r2", ones / total, -ones, maximised=True)
        case "press":
            return Criterion("press", ones, 0 * ones, from_rows=press)
        case _:
            return information("penalty", float(name) * rank)
