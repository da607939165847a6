"""Tail probabilities and quantiles. `scipy.stats` would add half a second to every start."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from lmpick.arrays import Floats
from lmpick.errors import OptionError


def t_p(t: ArrayLike, df: ArrayLike) -> Floats:
    """Two-sided."""
    return np.asarray(2 * special.stdtr(df, -np.abs(t)))


def t_critical(level: float, df: float) -> float:
    return float(-special.stdtrit(df, (1 - checked_level(level)) / 2))


def checked_level(level: Any) -> float:
    if not (isinstance(level, int | float) and 0 < level < 1):
        raise OptionError(f"level is a share between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def chi_squared_p(statistic: float, df: float) -> float:
    return float(special.chdtrc(df, statistic))


def f_test(
    sum_sq: ArrayLike, df: ArrayLike, rss: ArrayLike, df_residual: ArrayLike
) -> tuple[Floats, Floats]:
    """F and p for an extra sum of squares; NaN where either side has no degrees of freedom."""
    top, bottom = np.asarray(df, dtype=np.float64), np.asarray(df_residual, dtype=np.float64)
    with np.errstate(all="ignore"):
        f = np.maximum(sum_sq, 0) / top / (np.asarray(rss) / bottom)
    f = np.where((top > 0) & (bottom > 0), f, np.nan)
    return f, np.asarray(special.fdtrc(top, bottom, f))


def f_log_p(f: Floats, p: Floats, df: ArrayLike, df_residual: ArrayLike) -> Floats:
    """log p, continued by the tail's leading term where p underflows, as it does on many rows."""
    a, b = np.asarray(df_residual) / 2, np.asarray(df) / 2
    with np.errstate(all="ignore"):
        odds = b * f / a
        tail = (
            (b - 1) * np.log(odds) - (a + b - 1) * np.log1p(odds) - np.log(a) - special.betaln(a, b)
        )
        return np.where(p < 1e-300, tail, np.log(p))
