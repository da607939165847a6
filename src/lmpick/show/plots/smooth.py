"""The smooth curve that guides the eye through a scatter."""

import numpy as np

from lmpick.arrays import Floats

SPAN = 0.75  # the share of the points that each local line is fitted to
KNOTS = 50
FEWEST_POINTS, FEWEST_VALUES = 8, 6


def smooth(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Cleveland's local linear regression with tricube weights; for few distinct x, their means."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) < FEWEST_POINTS or not np.ptp(x):
        return x[:0], y[:0]
    # Fitted values of one level can differ in their last digits.
    values, which = np.unique(np.round((x - x.min()) / np.ptp(x), 9), return_inverse=True)
    if len(values) < FEWEST_VALUES:
        return x.min() + values * np.ptp(x), np.bincount(which, y) / np.bincount(which)
    # Knots follow the data, so that the curve invents no shape across an empty stretch.
    knots = np.unique(np.quantile(x, np.linspace(0, 1, KNOTS), method="nearest"))
    offsets = (x - knots[:, None]) / np.ptp(x)
    reach = np.maximum(np.quantile(np.abs(offsets), SPAN, axis=1, keepdims=True), 1e-12)
    weights = np.maximum(1 - np.abs(offsets / reach) ** 3, 0) ** 3
    weights /= weights.sum(axis=1, keepdims=True)
    centres = (weights * offsets).sum(axis=1)
    centred = offsets - centres[:, None]
    spread = (weights * centred**2).sum(axis=1)
    slopes = (weights * centred) @ y / np.where(spread > 1e-18, spread, np.inf)
    return knots, weights @ y - slopes * centres
