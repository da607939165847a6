"""A test for overdispersion that holds where Pearson's does not: with means near zero."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import special

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.linalg.solve import Solution
from lmpick.model.families.generalised import Generalised
from lmpick.model.record import Model
from lmpick.model.residuals import Residuals

STEP = 1e-5  # in the linear predictor, for a derivative


def with_dispersion_tested(model: Model) -> Model:
    """It takes a pass, but only if Pearson's statistic is too large."""
    family, totals = model.family, model.totals
    if not (isinstance(family, Generalised) and family.overdispersion(totals, robust=False)):
        return model
    excess, variance = model.total(partial(_sums, family, model.solution), "Testing the dispersion")
    p = float(special.ndtr(-excess / variance**0.5))
    return replace(model, likelihood=replace(totals, dispersion_p=p))


def _sums(family: Generalised, solution: Solution, block: Block) -> Floats:
    """Dean's (1992) score and its variance, weighted so that large means count as in Pearson's."""
    assert block.eta is not None and block.weights is not None
    rows, information = Residuals.of(solution, block), block.weights
    score, eta = rows.raw * information, family.scored(block.eta)
    above, below = (family.derivatives(block.y, eta + step).weight for step in (STEP, -STEP))
    skew = (above - below) / (above + below) / STEP
    excess = score**2 - skew * score - (1 - rows.leverage) * information
    return np.array([excess @ (1 / (1 + information)), 2 * np.sum((1 + 1 / information) ** -2)])
