"""The derivative of an array of smooth or piecewise smooth functions, to about eleven digits."""

from collections.abc import Callable

import numpy as np

from lmpick.arrays import Floats

HALVINGS = 44
SETTLED = 1e-11


def derivative(function: Callable[[float], Floats], scale: float) -> Floats:
    """At zero, where the function changes over distances of about `scale` or less.

    Central differences are extrapolated to fourth order while the step halves. Each element keeps
    the step at which its truncation and rounding errors are least, so a logarithm near zero and a
    spline near a knot get small steps, and a polynomial a large one.
    """

    def central(step: float) -> tuple[Floats, Floats]:
        above, below = function(step), function(-step)
        rounding = np.finfo(np.float64).eps * (np.abs(above) + np.abs(below)) / step
        return (above - below) / (2 * step), rounding

    step = 2.0 ** (np.floor(np.log2(scale)) - 7)  # a power of two is added without rounding
    wide, _ = central(step)
    best, before, least = np.full((3, *wide.shape), np.nan)
    least[...] = np.inf
    defined = ~np.isnan(function(0.0))
    for _ in range(HALVINGS):
        step /= 2
        narrow, rounding = central(step)
        estimate = narrow + (narrow - wide) / 3
        error = np.abs(estimate - before) + rounding
        better = error < least
        best[better], least[better] = estimate[better], error[better]
        # Smaller steps can only do worse once rounding alone is as large as the least error.
        settled = (least <= SETTLED * np.abs(best)) | (least <= rounding)
        least[settled & np.isfinite(least + rounding)] = 0.0  # a step may land on a pole
        if not least[defined].any():
            break
        wide, before = narrow, estimate
    return np.where(defined, best, np.nan)
