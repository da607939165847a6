"""Posterior means of the coefficients, under priors whose sizes the data choose.

Variances are in units of the error variance. Every iteration has a fixed count or a smooth
stopping rule, and draws nothing, so the answer depends on the data alone.
"""

from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.search.penalised.squares import Squares

# The heavy-tailed prior is a mixture of normals, with these multiples of a column's variance.
MULTIPLES = np.array([1e-3, 0.1, 1.0, 10.0, 100.0])
SHARES = np.array([0.4, 0.2, 0.25, 0.13, 0.02])  # at the start
SHARES_WORTH = 5.0  # columns: how firmly they hold against the data
SWEEPS = 15
PRECISIONS = 0.02, 1e4  # the range of the normal that stands for that prior, over the column's
SIGNAL = 1e-9, 1e10  # the range of a variance, over that of a lone column's estimate


@dataclass(frozen=True)
class Evidence:
    """Standardised columns and a response. Their cross-products are means over the rows."""

    squares: Squares
    cross: Floats
    total: float  # the response's own
    rows: int  # less the coefficients that were projected out
    dispersion: float | None = None  # the error variance, if it is known

    def ridge(
        self, variances: Floats, groups: Ints, firmness: float, steps: int
    ) -> tuple[Floats, Floats]:
        """The means and the variances, once each group's are rescaled by marginal likelihood.

        The steps are MacKay's (1992). The given variances count as `firmness` columns would.
        """
        count, factors = int(groups.max()) + 1, np.ones(int(groups.max()) + 1)
        for _ in range(steps):
            own = np.clip(variances * factors[groups] * self.rows, *SIGNAL)
            means, df = self.squares.posterior(own, self.cross)
            noise = self._noise(float(self.total - means @ self.cross), 0.0)
            sizes = np.bincount(groups, means**2 / own, count) / noise
            factors = (sizes * factors + firmness) / (np.bincount(groups, df, count) + firmness)
        return means, own / self.rows

    def heavy_tailed(self, variances: Floats) -> Floats:
        """The means where most effects are far below their variance, and a few far above it.

        This is expectation propagation (Minka 2001), in parallel and damped by a half. A normal
        stands for each prior, so chosen that the posterior keeps its mean and variance.
        """
        spreads = np.sqrt(variances * self.rows)
        precision, pull, shares = np.ones(len(spreads)), np.zeros(len(spreads)), SHARES
        for _ in range(SWEEPS + 1):
            means, df = self.squares.posterior(spreads**2 / precision, self.cross + pull / spreads)
            left = self.total - means @ (2 * self.cross - self.squares.times(means))
            noise, rest = self._noise(float(left), float(df.sum())), np.maximum(1 - df, 1e-15)
            # What the rows and the other priors say of each coefficient.
            told = precision * np.maximum(df, 1e-12) / rest
            aim = precision * means / spreads / rest - pull
            widths = MULTIPLES / (1 + told[:, None] * MULTIPLES)
            centres = aim[:, None] * widths
            odds = (np.log(widths / MULTIPLES) + aim[:, None] * centres / noise) / 2
            odds = shares * np.exp(odds - odds.max(axis=1, keepdims=True))
            odds /= odds.sum(axis=1, keepdims=True)
            shares = (odds.sum(axis=0) + SHARES_WORTH * SHARES) / (len(odds) + SHARES_WORTH)
            centre = (odds * centres).sum(axis=1)
            width = (odds * (widths + (centres - centre[:, None]) ** 2 / noise)).sum(axis=1)
            matched = np.clip(1 / width - told, *PRECISIONS)
            precision = (precision + matched) / 2
            pull = (pull + centre * (told + matched) - aim) / 2
        return means

    def _noise(self, left: float, df: float) -> float:
        """The error variance over the rows, from the mean square that a fit leaves."""
        if self.dispersion is not None:
            return self.dispersion / self.rows
        return max(left, 1e-14 * self.total, 1e-300) / max(self.rows - df, 1.0)
