"""A model whose coefficients were shrunk. It predicts, and has nothing that a test would need."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import polars as pl
from scipy import special

from lmpick.arrays import Floats
from lmpick.errors import OptionError
from lmpick.linalg.columns import Columns
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import Triangle, lengths
from lmpick.model.estimates import Estimates
from lmpick.model.families import Statistics
from lmpick.model.record import Model
from lmpick.tables import table

TITLES = {"lasso": "Lasso", "ridge": "Ridge", "elastic_net": "Elastic net", "blend": "Blend"}
# The shares at which the sizes of held-out residuals are kept.
SHARES = np.r_[np.arange(0, 80, 5), 80:100, 99.5, 99.8, 99.9] / 100
DEFINED = {
    "n",
    "rss",
    "deviance",
    "null_deviance",
    "r_squared",
    "within_r_squared",
    "theta",
}  # of a family's statistics


def refuse(what: str) -> NoReturn:
    raise OptionError(
        f"{what} is not for a penalised model. A penalty biases the coefficients on purpose, so "
        "standard errors, tests and likelihoods do not hold. Use the selection's validate() and "
        'stability(); or for valid p-values, select with method="best" and call infer().'
    )


@dataclass(frozen=True)
class Penalty:
    method: str
    value: float | None  # the blend has no single one
    mixture: float | None
    reaches: tuple[float, ...] = ()  # of prediction intervals at weight 1, for each of SHARES

    def reach(self, level: float) -> float:
        return _quantile(SHARES, np.array(self.reaches), level) if self.reaches else np.nan


def reaches_of(misses: Floats) -> tuple[float, ...]:
    """As in conformal prediction, the k-th smallest of n covers a new one k times in n + 1."""
    shares, sizes = np.arange(len(misses) + 1) / (len(misses) + 1), np.append(0.0, np.sort(misses))
    return tuple(_quantile(shares, sizes, share) for share in SHARES)


def _quantile(shares: Floats, sizes: Floats, share: float) -> float:
    """Past the last share, the sizes grow as a normal's do."""
    last, own = special.ndtri((1 + np.array([shares[-1], share])) / 2)
    return float(np.interp(share, shares, sizes) * max(own / last, 1.0))


class PenalisedSolution(Solution):
    """It keeps every column and has no triangle, so leverages and standard errors are NaN."""

    @property
    def rank(self) -> int:
        return len(self.shifted)

    @property
    def inverse(self) -> Floats:
        refuse("This")

    def whitened(self, matrix: Floats | Columns) -> Floats:
        return np.full((len(matrix), 1), np.nan)


def no_errors(solution: Solution) -> Estimates:
    """What stands for Q'y."""
    return Estimates(solution.qty, None, np.inf, np.nan)


def outline(triangle: Triangle, columns: list[int]) -> Triangle:
    """The means and spreads alone. The whole triangle of wide data would give away their rows."""
    own = np.array([*columns, -1])
    r = np.zeros((2, len(own) + 1))
    r[0, 0], r[1, 1:] = triangle.r[0, 0], lengths(triangle.r[1:, 1:][:, own])
    before = None if triangle.unabsorbed is None else triangle.unabsorbed[own]
    return replace(triangle, r=r, origin=triangle.means[own], seen=frozenset(), unabsorbed=before)


@dataclass(frozen=True)
class PenalisedModel(Model):
    """Its triangle is an `outline`, and its totals are those of the rows that it was fitted to."""

    penalty: Penalty = Penalty("lasso", 0.0, 1.0)

    def require_unpenalised(self, what: str) -> None:
        refuse(what)

    @cached_property
    def stats(self) -> Statistics:
        usual = vars(self.family.statistics(self.totals))
        own = {name: value for name, value in usual.items() if name in DEFINED}
        own |= {name: None for name in Statistics.__annotations__ if name not in own}
        penalty = {"penalty": self.penalty.value, "mixture": self.penalty.mixture}
        return Statistics(**own, size=self.totals.size, **penalty)

    @cached_property
    def estimates(self) -> Estimates:
        values = self.solution.estimates
        return Estimates(values, np.full((len(values), 1), np.nan), np.inf)

    @property
    def classical_estimates(self) -> Estimates:
        """Only their scale means anything: it is that of a residual."""
        scale = (self.solution.rss / self.triangle.n) ** 0.5 if self.family.is_linear else 1.0
        return replace(self.estimates, scale=scale)

    @property
    def strengths(self) -> Floats:
        return np.abs(self.fitted.slopes) * self.spreads

    def coefficients(self, level: float) -> pl.DataFrame:
        names = pl.Series(self.design.names, dtype=pl.String)
        return table({"term": names, "estimate": self.estimates.values + 0.0})

    def movement(self, change: Floats) -> float:
        """At most so much, since the columns' correlations are not kept."""
        sizes = lengths(self.triangle.about(0 * self.triangle.origin))
        return float(np.abs(change) @ sizes[1 - self.intercept : -1])

    def sample(self, purpose: str) -> Any:
        refuse(purpose)
