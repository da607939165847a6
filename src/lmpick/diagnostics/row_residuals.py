"""The kinds of residual that pictures draw, for any family."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from scipy import special

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.linalg.solve import Solution
from lmpick.model.families import Family
from lmpick.model.families.generalised import Generalised
from lmpick.model.record import Model
from lmpick.model.separation import FAR
from lmpick.model.working import RowFit
from lmpick.passes.sampling import uniform
from lmpick.tables import table

OWN_LOTS = 2**40  # apart from those that choose a sample of rows
SMALLEST_CHANCE = 1e-15  # which is about 8 standard deviations out


def residual_measurer(model: Model) -> Callable[[Block], pl.DataFrame]:
    """For a pass over the model's working rows."""
    # Weights are trials where there are shares, and else they count rows.
    return partial(_measured, model.family, model.solution, bool(model.totals.constant))


def _measured(family: Family, solution: Solution, shares: bool, block: Block) -> pl.DataFrame:
    own, ones = RowFit.of(family, solution, block), np.ones(len(block))
    weights = ones if block.weights is None else block.weights
    prior = weights if block.eta is None else block.prior_weights
    prior = ones if prior is None else prior
    trials = block.trials if block.trials is not None else prior if shares else ones
    return table(
        {
            "response": block.y,
            "miss": own.response,
            "pearson": own.pearson,
            "quantile": _quantile_residuals(family, block, trials),
            "weight": weights,  # the working one
            "prior_weight": prior,
            "variance": ones
            if block.eta is None
            else _variance(family, block.eta, weights / prior),
            "separated": ones == 0 if block.eta is None else np.abs(block.eta) > FAR / 4,
        }
    )


def _variance(family: Family, eta: Floats, information: Floats) -> Floats:
    """Of a response of weight 1, at dispersion 1."""
    return np.asarray(family.inverse_link.stretch(eta) ** 2 / information)


def _quantile_residuals(family: Family, block: Block, trials: Floats) -> Floats:
    """Dunn and Smyth's (1996), which are standard normal if the model is right."""
    if not isinstance(family, Generalised) or block.eta is None:
        return np.full(len(block), np.nan)
    below, up_to = family.cumulative(block.y, block.eta, trials)
    chance = below + uniform(block.rows, OWN_LOTS) * (up_to - below)
    return np.asarray(special.ndtri(chance.clip(SMALLEST_CHANCE, 1 - SMALLEST_CHANCE)))
