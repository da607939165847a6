"""p-values and intervals that hold for a whole family of comparisons at once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from lmpick.arrays import Floats
from lmpick.distributions import checked_level, t_critical, t_p
from lmpick.model.estimates import NullDistribution


@dataclass(frozen=True)
class Bonferroni:
    count: int
    df: float

    def critical(self, level: float) -> float:
        return t_critical(1 - (1 - checked_level(level)) / self.count, self.df)

    def p(self, t: Floats) -> Floats:
        return np.minimum(self.count * t_p(t, self.df), 1.0)


class Holm(Bonferroni):
    """It has no intervals of its own, so they are Bonferroni's."""

    def p(self, t: Floats) -> Floats:
        plain = t_p(t, self.df)
        order, adjusted = np.argsort(plain), np.empty_like(plain)  # NaN sorts last
        adjusted[order] = np.maximum.accumulate((self.count - np.arange(len(t))) * plain[order])
        return np.minimum(adjusted, 1.0)


@dataclass(frozen=True)
class Sidak:
    count: int
    df: float

    def critical(self, level: float) -> float:
        return t_critical(checked_level(level) ** (1 / self.count), self.df)

    def p(self, t: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(-np.expm1(self.count * np.log1p(-t_p(t, self.df))))


@dataclass(frozen=True)
class Tukey:
    count: int  # of the pairs
    df: float

    def critical(self, level: float) -> float:
        """It lies between the unadjusted value and Bonferroni's, and that span is narrowed."""
        low, high = t_critical(level, self.df), Bonferroni(self.count, self.df).critical(level)
        for _ in range(8):
            t = np.geomspace(low, high, 9)
            inside = 1 - self.p(t)
            above = int(np.clip(np.searchsorted(inside, level), 1, len(t) - 1))
            low, high = t[above - 1], t[above]
        return float(np.interp(level, inside, t))

    def p(self, t: Floats) -> Floats:
        if self.count == 1:
            return t_p(t, self.df)
        means = (1 + (1 + 8 * self.count) ** 0.5) / 2
        return studentized_range_p(np.abs(t) * 2**0.5, means, self.df)


ADJUSTMENTS: dict[str, Callable[[int, float], NullDistribution | None]] = {
    "tukey": Tukey,
    "holm": Holm,
    "bonferroni": Bonferroni,
    "sidak": Sidak,
    "none": lambda count, df: None,
}


def studentized_range_p(q: Floats, means: float, df: float) -> Floats:
    """The chance that the range of so many standard normals, over an estimated sd, exceeds q.

    Both integrals are of smooth functions that die out at each end, for which the trapezoid rule
    converges geometrically. The outer one is over the log of the range, on a lattice that every q
    shares. No tail is found by subtraction, so a tiny p keeps its digits.
    """
    p, live = np.where(np.isnan(q), np.nan, 1.0), q > 0
    if not live.any():
        return p
    q = np.minimum(q[live], 1e150)
    if np.isinf(df):
        p[live] = np.minimum(_range_p(q, means), 1.0)
        return p
    spread = (2 * df) ** -0.5  # of the log of the estimated sd
    step = min(spread / 1.5, 0.04)
    offsets = np.arange(-np.ceil((10 * spread + 36 / df) / step), np.ceil(10 * spread / step) + 1)

    def density(log_sd: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(df * (log_sd - np.expm1(2 * log_sd) / 2))

    peak = np.log(q) - np.log1p(q * q / (2 * df)) / 2
    nodes = np.round(peak / step)[:, None] + offsets
    distinct, which = np.unique(nodes, return_inverse=True)
    pieces = np.array_split(np.exp(distinct * step), len(distinct) // 4096 + 1)
    tails = np.concatenate([_range_p(piece, means) for piece in pieces])[which.reshape(nodes.shape)]
    weights = density(nodes * step - np.log(q)[:, None]) / density(offsets * step).sum()
    p[live] = np.minimum((weights * tails).sum(axis=1), 1.0)
    return p


def _range_p(ranges: Floats, means: float) -> Floats:
    """With the sd known: over the largest value z, the chance that another is below z - range."""
    step = 0.1
    z = ranges[:, None] / 2 + np.arange(-9, 9, step)
    below = special.ndtr(z)
    share = np.minimum(special.ndtr(z - ranges[:, None]) / below, 1.0)
    with np.errstate(divide="ignore"):
        outside = -np.expm1((means - 1) * np.log1p(-share))
    largest = means * np.exp(-z * z / 2) / (2 * np.pi) ** 0.5 * below ** (means - 1)
    tails: Floats = step * (largest * outside).sum(axis=1)
    return tails
