"""What the families that are fitted by iteration share."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from lmpick.arrays import Bools, Floats
from lmpick.design.block import Block
from lmpick.design.response import BackTransform
from lmpick.model.families.base import Family, Statistics, Totals
from lmpick.model.families.gaussian import MAE, RMSE
from lmpick.model.measures import Linearised, Measure, Tally, mean_of, share_explained
from lmpick.search.loss import Loss
from lmpick.tables import defined

# A held-out row is scored as if its mean were at least 1e-15, or one miss would make all infinite.
SUREST = 34.5
LARGEST = 300.0  # of a logarithm of a mean, so that the mean's square is finite
MOST_STEPS = 30  # for the calibration slope

# The sum over all rows of a function of the response, the linear predictor and the weights.
RowSums = Callable[[Callable[[Floats, Floats, Floats], Floats]], Floats]


class Derivatives(NamedTuple):
    """For rows of weight 1."""

    deviance: Floats
    score: Floats  # of the log-likelihood, by the linear predictor
    weight: Floats  # the expected information
    curvature: Floats | None = None  # the observed information, where that differs


def _r_squared(tally: Tally) -> Linearised:
    return share_explained(tally["deviance"], tally["null deviance"])


DEVIANCE = Measure("deviance", "mean deviance", partial(mean_of, "deviance"))
R_SQUARED = Measure("r_squared", "R²", _r_squared)


@dataclass(frozen=True)
class Generalised(Family):
    """The defaults are those of a positive mean under the log link."""

    is_linear = False
    known_dispersion = True
    inverse_link = BackTransform(curve="exp")
    ratio = "rate ratio"
    mean_name = "mean"
    offers = frozenset[str]()
    measures = (DEVIANCE, RMSE, MAE, R_SQUARED)
    summary: ClassVar[tuple[str, ...]] = (
        "Deviance {deviance} on {df_residual} degrees of freedom; null deviance {null_deviance}",
        "R² {r_squared} (of the deviance), dispersion {dispersion}",
    )
    in_brief = "R² {r_squared} (of the deviance)"
    deviance_name = "deviance"
    compared = ranked = ("r_squared",)
    for_papers: ClassVar = {"Log-likelihood": "{log_lik:z.1f}", "AIC": "{aic:z.1f}"}
    allowed: ClassVar[str]  # the responses that it takes, as "0 or more"

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats) -> Derivatives: ...

    @abstractmethod
    def outside(self, y: Floats) -> Bools:
        """The responses that are not `allowed`."""

    @abstractmethod
    def constant(self, block: Block) -> float:
        """The log-likelihood of these rows under the model that fits each exactly."""

    def link(self, mean: float) -> float:
        return math.log(max(mean, math.exp(-SUREST)))

    def ends(self, y: Floats) -> Floats:
        """-1 where only a linear predictor of -∞ fits the response exactly, 1 for +∞, else 0."""
        return np.asarray(-(y == 0).astype(np.float64))

    def cumulative(self, y: Floats, eta: Floats, trials: Floats | float) -> Floats:
        """The chances of a response below y, and of one up to y; NaN if the family gives none."""
        return np.full((2, len(y)), np.nan)

    def tests_dispersion(self, totals: Totals, robust: bool) -> bool:
        """Whether `overdispersion` could have anything to say of such a model."""
        return True

    def overdispersion(self, totals: Totals, robust: bool) -> str:
        """What to say if the response varies more than the family allows."""
        return ""

    def remarks(self, totals: Totals, robust: bool) -> Iterator[str]:
        return filter(None, [self.overdispersion(totals, robust)])

    def loss(self, y: Floats, weights: Floats, offset: Floats) -> Loss | None:
        """The deviance in a form that the exact search can bound, if it has one."""
        return None

    def with_parameters_from(self, sums: RowSums) -> Self:
        """With the best values of its own parameters, such as θ, for these means."""
        return self

    @property
    def calibration(self) -> Measure:
        return Measure("calibration_slope", "calibration slope", self._slope, needs_points=True)

    @property
    def parameters(self) -> int:
        """Those that it estimates besides the coefficients."""
        return int(not self.known_dispersion)

    @property
    def theta(self) -> float | None:
        return None

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        return self.derivatives(y, self.scored(eta)).deviance

    def scored(self, eta: Floats) -> Floats:
        return np.asarray(np.clip(eta, -SUREST, LARGEST))

    def rules_out(self, y: Floats, eta: Floats) -> Bools:
        return np.asarray((np.abs(eta - self.scored(eta)) > 0) & (np.sign(eta) != self.ends(y)))

    def losses(self, y: Floats, eta: Floats, null: Floats) -> dict[str, Floats]:
        misses = y - self.inverse_link(self.scored(eta))
        deviances = {"deviance": self.deviances(y, eta), "null deviance": self.deviances(y, null)}
        return deviances | {"squared": misses**2, "absolute": np.abs(misses)}

    def log_likelihood(self, totals: Totals) -> float:
        return totals.constant - totals.deviance / 2

    def statistics(self, totals: Totals) -> Statistics:
        n, log_lik, null = totals.n, self.log_likelihood(totals), totals.deviance + totals.explained
        parameters = n - totals.df_residual + self.parameters
        corrected = n / (n - parameters - 1) if n > parameters + 1 else math.nan
        return Statistics(
            n=n,
            rank=totals.size + totals.intercept,
            df_residual=totals.df_residual,
            deviance=totals.deviance,
            null_deviance=null,
            r_squared=max(totals.explained, 0.0) / null if totals.size and null else 0.0,
            dispersion=defined(totals.pearson / (totals.df_pearson or math.nan)),
            theta=self.theta,
            log_lik=defined(log_lik),
            aic=defined(2 * parameters - 2 * log_lik),
            aicc=defined(2 * parameters * corrected - 2 * log_lik),
            bic=defined(math.log(n) * parameters - 2 * log_lik),
        )

    def _slope(self, tally: Tally) -> Linearised:
        """Of this family's regression of the response on the held-out linear predictor."""
        found = [self._slope_among(*points) for points in tally.points_by_model()]
        return np.array([slope for slope, _ in found]), np.array([own for _, own in found])

    def _slope_among(self, eta: Floats, y: Floats, w: Floats, groups: Floats) -> tuple[float, Any]:
        eta, count = self.scored(eta), groups.astype(np.int64)
        # A separated fit's infinite predictor lies on no line, and one miss would make the slope 0.
        finite = np.abs(eta) < SUREST
        if not finite.any():
            return np.nan, np.bincount(count) * np.nan
        eta, w = np.where(finite, eta, eta[finite][0]), w * finite
        x = np.column_stack([np.ones(len(eta)), eta - np.average(eta, weights=w)])
        fit, least = np.array([self.link(float(np.average(y, weights=w))), 0.0]), np.inf
        step = np.zeros(2)
        for _ in range(MOST_STEPS if np.ptp(eta) > 0 else 0):
            found = self.derivatives(y, np.minimum(x @ fit, LARGEST))
            if not (deviance := float(w @ found.deviance)) <= least * (1 + 1e-12):
                step /= 2
                fit -= step
                continue
            weights = w * (found.weight if found.curvature is None else found.curvature)
            inverse, least = np.linalg.pinv((x.T * weights) @ x), deviance
            step = inverse @ ((w * found.score) @ x)
            fit += step
            if abs(step[1]) < 1e-9 * (1 + abs(fit[1])):
                return fit[1], np.bincount(count, x @ inverse[1] * w * found.score)
        return np.nan, np.bincount(count) * np.nan
