"""The way in to the exact search on a deviance."""

import time
from dataclasses import replace

import numpy as np

from lmpick.arrays import Floats
from lmpick.linalg.columns import sums_by
from lmpick.linalg.rank import scaled
from lmpick.linalg.triangle import Triangle
from lmpick.search.criteria import Score
from lmpick.search.exact.compiled import seconds_compiling
from lmpick.search.exact.driver import Progress, Proof, prove
from lmpick.search.exact.glm.engine import Deviance
from lmpick.search.exact.glm.leaders import DevianceLeaders
from lmpick.search.loss import Loss
from lmpick.search.problem import Problem

MOST_DISTINCT = 0.97  # the share of the rows, if pooling the others is to pay


def best_by_deviance(
    problem: Problem,
    design: Floats,
    loss: Loss,
    criterion: Score,
    *,
    top: int = 1,
    each_size: bool = False,
    time_limit: float | None = 60,
    threads: int | None = None,
    progress: Progress | None = None,
    eager: bool = False,
) -> Proof:
    """As `best_subsets`, with the deviance in place of the RSS.

    `design` has the problem's columns, without the intercept, on rows of positive weight. Of the
    problem only the constraints count. The bounds on rounding need columns of length 1 without
    weights, so the ranks are taken from the design itself.
    """
    start = time.monotonic() - seconds_compiling()
    design, loss, within = _pooled(design, loss)
    criterion = replace(criterion, penalty=criterion.penalty + criterion.slope * within)
    problem, columns = _unweighted(problem, design)
    engine = Deviance(DevianceLeaders(problem, columns, loss, criterion, top, each_size), eager)
    if time_limit is not None:
        time_limit -= time.monotonic() - seconds_compiling() - start
    proof = prove(engine, time_limit, threads, progress)
    return replace(proof, models=tuple(replace(m, rss=m.rss + within) for m in proof.models))


def _pooled(design: Floats, loss: Loss) -> tuple[Floats, Loss, float]:
    """With one row for all that have the same predictors and offset, and the deviance within them.

    That is the same for every model. A table of factors may shrink a thousandfold.
    """
    keys = design @ np.random.default_rng(0).normal(size=design.shape[1]) + loss.offset
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) > MOST_DISTINCT * len(keys):
        return design, loss, 0.0
    like = first[group]
    same = loss.offset == loss.offset[like]
    for column in design.T:
        same &= column == column[like]
    first, group = np.unique(np.where(same, like, np.arange(len(keys))), return_inverse=True)
    successes, trials = (sums_by(group, len(first), v) for v in (loss.successes, loss.trials))
    pooled = Loss(successes, trials, loss.offset[first], loss.poisson)
    return design[first], pooled, 2 * float(loss.saturated.sum() - pooled.saturated.sum())


def _unweighted(problem: Problem, design: Floats) -> tuple[Problem, Floats]:
    """The problem of the design with no response, and its columns as the rows of a table."""
    n, width = design.shape
    table = np.zeros((width + 1, n))
    table[:-1] = design.T
    triangle = Triangle.empty(width + 1).extended(table.T)
    system, columns = scaled(triangle, problem.intercept), table[:-1]
    if problem.intercept:
        columns -= triangle.origin[:-1, None]
        columns -= triangle.r[0, 1:-1, None] / triangle.r[0, 0]
    columns /= system.scales[:-1, None]
    return replace(problem, matrix=system.matrix, tolerances=system.tolerances[:-1], n=n), columns
