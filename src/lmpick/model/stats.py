"""Weights of models, from an information criterion."""

import numpy as np

from lmpick.arrays import Floats


def akaike_weights(scores: Floats) -> tuple[Floats, Floats]:
    """Each score's distance from the best, and its weight; NaN for an undefined score."""
    deltas = scores - np.nanmin(scores, initial=np.inf)
    return deltas, np.exp(-deltas / 2) / (np.nansum(np.exp(-deltas / 2)) or np.nan)
