"""A model's working rows: those on which its solution is a weighted least-squares fit."""

from dataclasses import dataclass, replace

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.linalg.solve import Solution
from lmpick.model.families import Family
from lmpick.model.families.generalised import Generalised
from lmpick.model.loop import floored
from lmpick.model.separation import FAR, Separation

NO_WEIGHT = 1e-100  # of a separated row, which stays among the others and counts for nothing


def working_rows(
    family: Family, solution: Solution, separation: Separation | None, block: Block
) -> Block:
    if not isinstance(family, Generalised):
        return block
    finite = solution.fitted(block.x)
    moves = np.zeros(len(block)) if separation is None else separation.along(block.x)
    eta = finite + block.offset + FAR * moves
    found, prior = family.derivatives(block.y, eta), block.weights
    weights = np.where(moves == 0, floored(found.weight), NO_WEIGHT)
    response = finite + np.where(moves == 0, found.score / weights, 0.0)
    working = block.working(response, weights if prior is None else weights * prior)
    return replace(working, eta=eta, prior_weights=prior)


@dataclass(frozen=True)
class RowFit:
    """How a model fits some of its working rows, under the names of R's kinds of residual."""

    mean: Floats
    response: Floats  # y less the mean
    pearson: Floats
    deviance: Floats

    @staticmethod
    def of(family: Family, solution: Solution, block: Block) -> "RowFit":
        working = block.residuals(solution)
        pearson = working if block.weights is None else working * np.sqrt(block.weights)
        if block.eta is None:
            return RowFit(solution.fitted(block.x) + block.offset, working, pearson, pearson)
        assert isinstance(family, Generalised)
        mean, each = family.inverse_link(block.eta), family.derivatives(block.y, block.eta).deviance
        each = np.maximum(each, 0) * (1.0 if block.prior_weights is None else block.prior_weights)
        return RowFit(mean, block.y - mean, pearson, np.sign(working) * np.sqrt(each))
