"""Tail probabilities and quantiles. `scipy.stats` would add half a second to every start.

Infinite residual degrees of freedom are allowed throughout: t is then z, and F is χ² over its df.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lmpick.arrays import Floats
from lmpick.errors import OptionError

NEARLY_INFINITE = 1e17  # degrees of freedom at which t and z agree to the last digit


def t_p(t: ArrayLike, df: ArrayLike) -> Floats:
    """Two-sided."""
    return np.asarray(2 * special.stdtr(df, -np.abs(t)))


def t_critical(level: float, df: float) -> float:
    tail = (1 - checked_level(level)) / 2
    return float(-(special.stdtrit(df, tail) if np.isfinite(df) else special.ndtri(tail)))


def checked_level(level: Any) -> float:
    if not (isinstance(level, int | float) and 0 < level < 1):
        raise OptionError(f"level is a share between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def chi_squared_p(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, statistic))


def f_p(f: ArrayLike, df: ArrayLike, df_residual: ArrayLike) -> Floats:
    if np.isinf(df_residual).all():
        return np.asarray(special.chdtrc(df, np.multiply(f, df)))
    return np.asarray(special.fdtrc(df, df_residual, f))


def f_critical(p: float, df: float, df_residual: float) -> float:
    """The F that has this p-value."""
    if np.isinf(df_residual):
        return float(special.chdtri(df, p) / df)
    share = float(special.betaincinv(df_residual / 2, df / 2, p))
    return (1 - share) / share * df_residual / df if share else np.inf


def f_test(
    sum_sq: ArrayLike, df: ArrayLike, rss: ArrayLike, df_residual: ArrayLike
) -> tuple[Floats, Floats]:
    """F and p for an extra sum of squares; NaN where either side has no degrees of freedom.

    With infinite residual degrees of freedom the variance is known to be 1.
    """
    top, bottom = np.asarray(df, dtype=np.float64), np.asarray(df_residual, dtype=np.float64)
    with np.errstate(all="ignore"):
        f = np.maximum(sum_sq, 0) / top / np.where(np.isinf(bottom), 1.0, np.divide(rss, bottom))
    f = np.where((top > 0) & (bottom > 0), f, np.nan)
    return f, f_p(f, top, bottom)


def f_log_p(f: Floats, p: Floats, df: ArrayLike, df_residual: ArrayLike) -> Floats:
    """log p, continued by the tail's leading term where p underflows, as it does on many rows."""
    a, b = np.minimum(df_residual, NEARLY_INFINITE) / 2, np.asarray(df) / 2
    with np.errstate(all="ignore"):
        odds = b * f / a
        tail = (
            (b - 1) * np.log(odds) - (a + b - 1) * np.log1p(odds) - np.log(a) - special.betaln(a, b)
        )
        return np.where(p < 1e-300, tail, np.log(p))
