"""The five-number summary of the residuals."""

from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.linalg.solve import Solution
from lmpick.model.families import Family
from lmpick.model.record import Model
from lmpick.model.working import RowFit
from lmpick.passes.sampling import sampled

EXACT_UP_TO = 1_000_000  # rows; beyond, the quartiles come from a sample of this size


def residual_quantiles(model: Model) -> Floats:
    """Of the deviance residuals, as R prints them. The extremes are always exact."""
    if model.saved_quantiles is not None:
        return model.saved_quantiles
    work = partial(_sample, model.family, model.solution, model.triangle.n)
    pieces = model.total(work, "A summary of residuals")
    lows, samples, highs = zip(*pieces, strict=True)
    return np.array(
        [min(lows), *np.quantile(np.concatenate(samples), [0.25, 0.5, 0.75]), max(highs)]
    )


def _sample(
    family: Family, solution: Solution, n: int, block: Block
) -> list[tuple[float, Floats, float]]:
    residuals = RowFit.of(family, solution, block).deviance
    return [(residuals.min(), residuals[sampled(block.rows, EXACT_UP_TO, n)], residuals.max())]
