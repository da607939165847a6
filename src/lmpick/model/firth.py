"""Firth's correction for logistic regression, which reduces bias and keeps estimates finite.

It adds to each row its leverage in trials, half of them successes. The leverages depend on the
estimates, so each round finds them anew and takes one step.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.design.block import Block
from lmpick.linalg.solve import Solution, solve_among
from lmpick.model.families.generalised import Generalised
from lmpick.model.loop import Job, Optimum, Total, linearise, with_response
from lmpick.model.row_summary import leverages

MOST_ROUNDS = 1000
SETTLED = 1e-10  # the last step in the linear predictor; convergence is only linear


def firth(total: Total, family: Generalised, job: Job, intercept: bool, kept: Ints) -> Optimum:
    """The triangle is that of the plain information, with the estimates as its solution.

    `kept` are those of the job's columns that are not aliased.
    """
    here = accepted = job.start
    least = np.inf
    for _ in range(MOST_ROUNDS):
        plain = linearise(total, family, {0: (job, here)})[0]
        triangle = plain.root.triangle
        solution = solve_among(triangle, intercept, kept)
        value = plain.deviance - 2 * np.log(np.abs(solution.triangle.diagonal())).sum()
        if not value <= least + 1e-11 * (1 + abs(least)):
            here = (here + accepted) / 2
            continue
        added = replace(job, rows=partial(_with_added_trials, family, job, solution, here))
        step = linearise(total, family, {0: (added, here)})[0].root.triangle
        accepted, least, here = here, value, job.solver(with_response(step, job.origin, here), here)
        r = triangle.about(np.append(job.origin, 0.0))
        if settled := np.linalg.norm(r[:, :-1] @ (here - accepted)) < SETTLED * abs(r[0, 0]):
            break
    r, origin = triangle.r.copy(), triangle.origin.copy()
    residual = np.linalg.norm(triangle.system(False)[:, -1])
    r[:, -1] = origin[-1] = 0.0
    r[-1, -1] = residual if len(r) == r.shape[1] else 0.0
    exact = with_response(replace(triangle, r=r, origin=origin), job.origin, accepted)
    return Optimum(accepted, plain.deviance, exact, bool(settled), finite=True)


def _with_added_trials(
    family: Generalised, job: Job, solution: Solution, coefficients: Floats, block: Block
) -> Block:
    trials = np.ones(len(block)) if block.weights is None else block.weights
    weights = trials * family.derivatives(block.y, job.linear_predictor(coefficients, block)).weight
    added = weights * leverages(solution.condensed(block.x))
    return replace(
        block, y=(trials * block.y + added / 2) / (trials + added), weights=trials + added
    )
