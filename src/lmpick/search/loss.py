"""The deviances for which the exact search has bounds, on plain arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, xlog1py, xlogy

from lmpick.arrays import Floats, Ints


@dataclass(frozen=True)
class Loss:
    """Half the deviance is `trials * b(eta) - successes * eta`, less its least value.

    b is `exp(eta)` if `poisson`, and else `log(1 + exp(eta))`. Eta includes the offset. A prior
    weight multiplies both the trials and the successes.
    """

    successes: Floats
    trials: Floats
    offset: Floats
    poisson: bool

    @cached_property
    def saturated(self) -> Floats:
        """Minus that least value, by row."""
        y, share = self.successes, self.successes / self.trials
        rest = -y if self.poisson else xlog1py(self.trials - y, -share)
        return np.asarray(xlogy(y, share) + rest)

    def deviance(self, eta: Floats) -> float:
        """Each row's part comes from its distance to a perfect fit, so nothing large cancels."""
        sign, y, inside, perfect = self._from_nearer_end
        eta = sign * eta
        distance, trials = np.minimum(eta[inside] - perfect, 700.0), self.trials[inside]
        if self.poisson:
            parts, growth = self.trials * np.exp(np.minimum(eta, 700.0)), y * np.expm1(distance)
        else:
            parts = self.trials * (np.maximum(eta, 0) + np.log1p(np.exp(-np.abs(eta))))
            growth = trials * np.log1p(y / trials * np.expm1(distance))
        parts[inside] = growth - y * distance
        return 2 * float(parts.sum())

    @cached_property
    def _from_nearer_end(self) -> tuple[Floats, Floats, Ints, Floats]:
        """Signs that make failures of a majority of successes; the rows with some; their eta."""
        flipped = (2 * self.successes > self.trials) & (not self.poisson)
        y = np.where(flipped, self.trials - self.successes, self.successes)
        inside = np.flatnonzero(y > 0)
        y, trials = y[inside], self.trials[inside]
        perfect = np.log(y / (trials if self.poisson else trials - y))
        return np.where(flipped, -1.0, 1.0), y, inside, perfect

    def working(self, eta: Floats) -> tuple[Floats, Floats]:
        """Newton's weights, and the residuals."""
        if self.poisson:
            mean = self.trials * np.exp(eta)
            return mean, self.successes - mean
        p = expit(eta)
        return self.trials * p * expit(-eta), self.successes - self.trials * p

    def rough_intercept(self) -> float:
        y, trials = float(self.successes.sum()), float(self.trials.sum())
        odds = (y + 1e-9 * trials) / (trials if self.poisson else trials * (1 + 1e-9) - y)
        highest = float(self.offset.max())
        typical = highest + np.log(self.trials @ np.exp(self.offset - highest) / trials)
        return float(np.log(odds) - typical)
