"""Sandwich covariances for independent errors of unequal variance."""

from functools import partial

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import RowRoot
from lmpick.model.covariance.base import Covariance
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model
from lmpick.model.residuals import Residuals


def _sandwich(power: int, inflated: bool, model: Model) -> Estimates:
    """With a `power` of the leverage, the errors are NaN if a row has leverage one."""
    if power:
        model.design.require_leverage(f"HC{power + 1}")
    stats, work = model.stats, partial(_scores, model.solution, power)
    meat = model.total(work, "A robust error")
    scale = (stats.n / stats.df_residual) ** 0.5 if inflated else 1.0
    return Estimates(model.solution.qty, meat.r.T, model.family.test_df(stats.df_residual), scale)


def _scores(solution: Solution, power: int, block: Block) -> RowRoot:
    rows = Residuals.of(solution, block)
    residuals = rows.scaled / rows.one_minus_leverage ** (power / 2) if power else rows.scaled
    scores: Floats = rows.basis * residuals[:, None]
    return RowRoot.of_scores(scores)


COVARIANCES = {
    name: Covariance(name, partial(_sandwich, power, name == "HC1"))
    for name, power in {"HC0": 0, "HC1": 0, "HC2": 1, "HC3": 2}.items()
}
