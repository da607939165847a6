"""Information criteria, with scores on the scale of R's `step`: for least squares that lacks a
constant, and for the other families it is that of `AIC` and `BIC`.
"""

import math
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.search.criteria.base import Criterion, Score, ScoreInputs


def deviance_plus(name: str, inputs: ScoreInputs, penalty: Floats) -> Score:
    n = inputs.problem.n
    if own := inputs.problem.likelihood:
        return Score(name, inputs.ones / own.dispersion, penalty - 2 * own.constant)
    return Score(name, n * inputs.ones, penalty - n * math.log(n), logarithmic=True)


def _per_coefficient(name: str, penalty: float, inputs: ScoreInputs) -> Score:
    return deviance_plus(name, inputs, penalty * _parameters(inputs))


def _parameters(inputs: ScoreInputs) -> Floats:
    return inputs.ranks + (own.parameters if (own := inputs.problem.likelihood) else 0)


def _bic(inputs: ScoreInputs) -> Score:
    return _per_coefficient("bic", math.log(inputs.problem.n), inputs)


def _extended(inputs: ScoreInputs) -> Score:
    """Chen and Chen's (2008), with p^k for the number of models of a size."""
    candidates = max(inputs.candidates or len(inputs.ones) - 1, 1)
    return _per_coefficient("ebic", math.log(inputs.problem.n) + 2 * math.log(candidates), inputs)


def _aicc(inputs: ScoreInputs) -> Score:
    counted = _parameters(inputs)
    every = counted + (inputs.problem.likelihood is None)  # the error variance is one too
    room = inputs.problem.n - every - 1
    correction = 2 * every * (every + 1) / np.maximum(room, 1)
    return deviance_plus("aicc", inputs, np.where(room > 0, 2 * counted + correction, np.inf))


def with_penalty(penalty: float) -> Criterion:
    return Criterion(f"AIC with penalty {penalty:g}", partial(_per_coefficient, "penalty", penalty))


_information = partial(Criterion, like_deviance=True, gives_weights=True)
CRITERIA = {
    "bic": _information("BIC", _bic, "bic"),
    "aic": _information("AIC", partial(_per_coefficient, "aic", 2.0), "aic"),
    "aicc": _information("AICc", _aicc, "aicc"),
    "ebic": _information("EBIC", _extended, "ebic", suits_wide_data=True),
}
