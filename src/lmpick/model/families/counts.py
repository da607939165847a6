"""Counts under the log link: Poisson, and the negative binomial with variance μ + μ²/θ."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np
from scipy import special

from lmpick.arrays import Bools, Floats
from lmpick.design.block import Block
from lmpick.model.families.base import Totals
from lmpick.model.families.binomial import overdispersed, whole_or_nan
from lmpick.model.families.generalised import LARGEST, Derivatives, Generalised, RowSums
from lmpick.search.loss import Loss

LARGEST_THETA = 1e7  # past it the likelihood is Poisson's, but for rounding
MOST_STEPS = 60


@dataclass(frozen=True)
class Poisson(Generalised):
    name = "poisson"
    title = "Poisson regression"
    mean_name = "mean count"
    allowed = "0 or more"
    offers = frozenset({"counts", "overdispersion"})

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        mean, beyond = _mean(y, eta)
        return Derivatives(2 * (special.kl_div(y, mean) + beyond), y - mean, mean)

    def outside(self, y: Floats) -> Bools:
        return y < 0

    def constant(self, block: Block) -> float:
        each = self._saturated(block.y)
        return float(each.sum() if block.weights is None else block.weights @ each)

    def cumulative(self, y: Floats, eta: Floats, trials: Floats | float) -> Floats:
        counts = whole_or_nan(y) + np.array([[-1.0], [0.0]])
        return np.where(counts < 0, 0.0, self._up_to(counts, np.exp(np.minimum(eta, LARGEST))))

    def overdispersion(self, totals: Totals, robust: bool) -> str:
        if overdispersed(totals):
            stats = self.statistics(totals)
            harm = (
                "AIC and BIC favour large models" if robust else "the standard errors are too small"
            )
            return (
                f"The counts are overdispersed: they vary {stats.dispersion:.3g} times as much as "
                f'Poisson counts, so {harm}. Use family="negative_binomial" '
                "(--family negative_binomial)."
            )
        return ""

    def _up_to(self, counts: Floats, mean: Floats) -> Floats:
        return np.asarray(special.pdtr(counts, mean))

    def loss(self, y: Floats, weights: Floats, offset: Floats) -> Loss:
        return Loss(weights * y, weights, offset, poisson=True)

    def _saturated(self, y: Floats) -> Floats:
        return np.asarray(special.xlogy(y, y) - y - special.gammaln(y + 1))


@dataclass(frozen=True)
class NegativeBinomial(Poisson):
    alpha: float = 0.0  # 1/θ, so that zero is the Poisson limit

    name = "negative_binomial"
    title = "Negative binomial regression"
    offers = frozenset({"counts"})
    summary = (*Poisson.summary, "θ {theta}, where the variance is μ + μ²/θ")
    for_papers: ClassVar = Poisson.for_papers | {"θ": "{theta:.3g}"}

    @property
    def parameters(self) -> int:
        return 1

    @property
    def theta(self) -> float:
        return 1 / self.alpha if self.alpha else math.inf

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        if not self.alpha:
            return super().derivatives(y, eta)
        (mean, beyond), theta = _mean(y, eta), self.theta
        share, change = theta / (mean + theta), (y - mean) / (mean + theta)
        # Arranged so that nothing as large as the counts has to cancel.
        first = _times_log(
            y, y / (y + theta) * (mean + theta) / mean, theta / (y + theta) * (y - mean) / mean
        )
        deviance = 2 * (first - _times_log(theta, (y + theta) / (mean + theta), change) + beyond)
        weight = mean * share
        return Derivatives(deviance, theta * change, weight, weight * (y + theta) / (mean + theta))

    def loss(self, y: Floats, weights: Floats, offset: Floats) -> Loss:
        """With θ known, y is as the successes in y + θ trials at odds of μ / θ."""
        if not self.alpha:
            return super().loss(y, weights, offset)
        trials = weights * (y + self.theta)
        return Loss(weights * y, trials, offset - math.log(self.theta), poisson=False)

    def with_parameters_from(self, sums: RowSums) -> Self:
        """Newton's method on log θ, within a bracket."""
        theta = self.theta
        if not self.alpha:
            excess, squares = sums(_moments)
            if excess <= squares / LARGEST_THETA:  # the likelihood rises all the way to Poisson's
                return self
            theta = squares / excess
        low, high = 0.0, math.inf
        for _ in range(MOST_STEPS):
            score, information = sums(partial(_theta_derivatives, theta))
            low, high = (theta, high) if score > 0 else (low, theta)
            curvature = theta * information - score
            step = score / curvature if curvature > 0 else math.copysign(math.inf, score)
            theta *= math.exp(np.clip(step, -2, 2))
            if theta > LARGEST_THETA:
                return replace(self, alpha=0.0)
            if abs(step) < 1e-5 or high < low * (1 + 1e-10):
                break
            theta = theta if low < theta < high else math.sqrt(low * high)
        return replace(self, alpha=1 / theta)

    def remarks(self, totals: Totals, robust: bool) -> Iterator[str]:
        if not self.alpha:
            yield "The counts are not overdispersed, so θ is infinite and the fit is Poisson's."

    def _up_to(self, counts: Floats, mean: Floats) -> Floats:
        if not self.alpha:
            return super()._up_to(counts, mean)
        return np.asarray(special.betainc(self.theta, counts + 1, 1 / (1 + self.alpha * mean)))

    def _saturated(self, y: Floats) -> Floats:
        if not self.alpha:
            return super()._saturated(y)
        theta = self.theta
        ways = -np.log(y + theta) - special.betaln(theta, y + 1)
        return np.asarray(ways + special.xlogy(y, y / (y + theta)) - theta * np.log1p(y / theta))


def _mean(y: Floats, eta: Floats) -> tuple[Floats, Floats | float]:
    """Held above underflow, and what that takes off half the deviance."""
    if not eta.min(initial=0.0) < -LARGEST:
        return np.exp(eta), 0.0
    held = np.maximum(eta, -LARGEST)
    return np.exp(held), y * np.where(y > 0, held - eta, 0.0)


def _times_log(factor: Floats | float, ratio: Floats, less_one: Floats) -> Floats:
    """`factor * log(ratio)`, which is 0 where the factor is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.where(less_one > -0.5, np.log1p(less_one), np.log(ratio))
        return np.where(factor > 0, factor * logs, 0.0)


def _moments(y: Floats, eta: Floats, weights: Floats) -> Floats:
    mean = np.exp(eta)
    return np.array([weights @ ((y - mean) ** 2 - y), weights @ mean**2])


def _theta_derivatives(theta: float, y: Floats, eta: Floats, weights: Floats) -> Floats:
    """The score and the observed information. Gamma functions are slow, and counts repeat."""
    mean, (counts, which) = np.exp(eta), np.unique(y, return_inverse=True)
    totals, excess = np.bincount(which, weights), (y - mean) / (mean + theta)
    score = totals @ (special.digamma(theta + counts) - special.digamma(theta))
    information = totals @ (special.zeta(2, theta) - special.zeta(2, theta + counts))
    score -= weights @ (np.log1p(mean / theta) + excess)
    information -= weights @ ((mean / theta + excess) / (mean + theta))
    return np.array([score, information])


FAMILIES = {family.name: family for family in (Poisson(), NegativeBinomial())}
