"""A start near the optimum for a tall fit, so that it needs one or two exact Hessians, not five.

A Hessian costs a product of two matrices and a gradient only products with vectors. The design's
own cross-products, times the mean weight, stand in for the Hessian, and BFGS updates correct them.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.linalg.columns import Columns
from lmpick.linalg.solve import Solution
from lmpick.model.families.generalised import Generalised
from lmpick.model.loop import Job, Total, coded_only, iterate, least_squares

MOST_STEPS = 25
NEAR = 2e-7  # as the loop's PRECISE; over so many rows, the errors of the weights mostly cancel
THINNING = 8
SLOW = 0.7  # a step this long beside the one before is no cheaper than Newton's

History = list[tuple[Floats, Floats]]  # steps, and the change in the score over each


def head_start(total: Total, family: Generalised, job: Job, prior: Solution) -> Floats:
    """`prior` solves the job's columns under the prior weights. The loop checks the result."""
    axes = orthonormal_axes(prior, job.origin)
    here, history = _along_least_squares(total, family, job, prior)
    before, step, least, length = None, np.zeros(prior.rank), np.inf, np.inf
    for count in range(MOST_STEPS):
        sums = total(partial(_gradient, family, job.light, here), "Fitting")
        (deviance, weight, prior_weight), score = sums[:3], sums[3:] @ axes
        if not deviance <= least * (1 + 1e-11):
            return np.asarray(here - axes @ step)
        if before is not None and step @ (before - score) > 0:
            history.append((step, before - score))
        step = _quasi_newton(score, history, weight / prior_weight)
        here, before, least = here + axes @ step, score, deviance
        length, last = float(np.linalg.norm(step)) / prior_weight**0.5, length
        # The next step would be shorter by as much again, and Newton's own takes its place.
        if length * length / last < NEAR / 2 * bool(count) or (count > 4 and length > SLOW * last):
            break
    return here


def orthonormal_axes(prior: Solution, origin: Floats) -> Floats:
    """Changes of the level and the slopes that move the linear predictor orthonormally."""
    axes = np.zeros((len(origin) + 1, prior.rank))
    axes[np.r_[: prior.intercept, prior.kept + 1]] = prior.inverse
    axes[0] += (origin[prior.kept] - prior.origin[:-1]) @ axes[prior.kept + 1]
    return axes


def _along_least_squares(
    total: Total, family: Generalised, job: Job, prior: Solution
) -> tuple[Floats, History]:
    """The best multiple of the least-squares slopes on some of the rows, and the curvature there.

    For normal predictors the optimum is nearly such a multiple (Brillinger, 1982).
    """
    length, slopes = float(np.linalg.norm(prior.qty[1:])), np.zeros(len(job.start))
    if not (prior.intercept and length):
        return job.start, []
    slopes[prior.kept + 1] = prior.shifted[1:] / length
    rows = Block.stacked(total(partial(_thinned, job.light, slopes), "Fitting"))
    zero, start = np.zeros(1), np.append(job.start[0], 0.0)
    line = Job(np.arange(1), zero, start, partial(least_squares, zero, True))
    (found,) = iterate(lambda work, _: work(rows), family, [line], 1e-2)
    if found is None or not found.finite:
        return job.start, []
    plane = np.zeros((prior.rank, 2))
    plane[0, 0], plane[1:, 1] = np.sign(prior.triangle[0, 0]), prior.qty[1:] / length
    root = found.triangle.about(np.zeros(2))[:, :2] / [abs(prior.triangle[0, 0]), 1]
    curvatures, turn = np.linalg.eigh(THINNING * root.T @ root)
    level, multiple = found.coefficients
    here = np.append(level, multiple * slopes[1:])
    return here, [
        (step, own * step) for step, own in zip((plane @ turn).T, curvatures, strict=True)
    ]


def _thinned(job: Job, coefficients: Floats, whole: Block) -> list[Block]:
    """With one column, the linear predictor."""
    block = job.own(whole.subset(slice(len(whole) // THINNING + 1)))
    eta = job.linear_predictor(coefficients, block, rough=True) - block.offset
    return [replace(block, x=Columns.of(eta[:, None]))]


def _quasi_newton(score: Floats, history: History, weight: float) -> Floats:
    """The two-loop recursion of limited-memory BFGS."""
    shares = []
    for step, change in reversed(history):
        shares.append(step @ score / (step @ change))
        score = score - shares[-1] * change
    found = score / weight
    for (step, change), share in zip(history, reversed(shares), strict=True):
        found += (share - change @ found / (step @ change)) * step
    return found


def _gradient(family: Generalised, job: Job, coefficients: Floats, whole: Block) -> Floats:
    """The deviance, the sums of the two kinds of weight, and the score. No column is copied."""
    block = job.own(whole)
    x, prior = block.x, np.ones(len(whole)) if block.weights is None else block.weights
    with np.errstate(all="ignore"):
        own = family.derivatives(block.y, job.linear_predictor(coefficients, block, rough=True))
        scores = prior * own.score
        cross = coded_only(x).cross(scores)
        cross[x.places] = [vector @ scores for vector in x.vectors]
        sums = [prior @ own.deviance, prior @ own.weight, prior.sum(), scores.sum()]
        return np.append(sums, cross - job.origin * scores.sum())
