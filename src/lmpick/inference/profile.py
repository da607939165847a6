"""Profile-likelihood intervals: the values of a coefficient that a likelihood-ratio test allows.

Each limit is found by a root search of its own, and all searches share their passes over the rows.
"""

import math
from collections.abc import Generator, Sequence

import numpy as np

from lmpick.arrays import Floats
from lmpick.distributions import t_critical
from lmpick.errors import DataError, OptionError
from lmpick.linalg.solve import Solution, solve
from lmpick.linalg.triangle import lengths
from lmpick.model.firth import firth
from lmpick.model.likelihood import Likelihood
from lmpick.model.loop import Job
from lmpick.model.record import Model

MOST_STEPS = 100
SETTLED = 1e-9  # the error in the root of the deviance, which counts standard errors
FLAT = 64  # a profile that has not risen when the linear predictor has moved so far never will

# Yields a value to hold and coefficients to start from. It is sent the root of the rise in the
# deviance and the coefficients reached, and returns the limit.
Search = Generator[tuple[float, Floats], tuple[float, Floats], float]


def profile_limits(model: Model, level: float) -> tuple[Floats, Floats]:
    """The family's own parameters, such as θ, are held. Under Firth's correction the likelihood is
    the penalised one.
    """
    if model.covariance:
        raise OptionError(
            f"Profile intervals trust the family's variance, and {model.covariance} errors do not. "
            'Use intervals="wald", or a fit with classical errors.'
        )
    estimates, critical = model.estimates, t_critical(level, model.qty.df)
    if model.family.is_linear:  # the likelihood is quadratic
        return estimates.limits(level)
    likelihood, width = model.sample("A profile interval").likelihood, model.design.width
    prior = solve(likelihood.triangle, model.intercept)
    # A coefficient's change by its unit moves the linear predictor by about 1.
    units = prior.padded(lengths(prior.root.T) * abs(likelihood.triangle.r[0, 0]), width)

    def shifted(coefficients: Floats) -> Floats:
        """As the fitting loop has them."""
        own = np.append(np.zeros(1 - model.intercept), np.nan_to_num(coefficients))
        own[0] += likelihood.origin @ own[1:]
        return own

    values, covariance, searches = estimates.values, estimates.covariance, {}
    null = likelihood.job(range(width)).start
    limits = {side: np.where(np.isinf(values), side * np.inf, np.nan) for side in (-1, 1)}
    for place, side in ((place, side) for place in prior.places.tolist() for side in (-1, 1)):
        if np.isfinite(value := values[place]):
            step = side * min(critical * estimates.std_errors[place], 4 * units[place])
            change = covariance[place] / covariance[place, place] * step
            near = shifted(values + change) if model.separation is None else null
            searches[place, side] = _search(value, step, critical, near)
        elif side * value < 0:
            searches[place, side] = _search(None, side * units[place], critical, null)

    asked = {key: next(search) for key, search in searches.items()}
    least = model.totals.deviance + _penalty(model, model.solution)
    while asked:
        jobs = [
            likelihood.constrained_jobs([(np.eye(1, len(values), place), np.array([held]))], near)[
                0
            ]
            for (place, _), (held, near) in asked.items()
        ]
        for key, (deviance, own) in zip([*asked], _maxima(model, likelihood, jobs), strict=True):
            reached, root = np.zeros(width + 1), math.sqrt(max(deviance - least, 0.0))
            reached[np.r_[0, prior.kept + 1]] = own
            try:
                asked[key] = searches[key].send((root / model.qty.scale, reached))
            except StopIteration as done:
                limits[key[1]][key[0]] = done.value
                del asked[key]
    return limits[-1], limits[1]


def _search(estimate: float | None, step: float, critical: float, near: Floats) -> Search:
    """The secant method, within a bracket, over the number t of steps outward.

    They count from the estimate, or from zero if that is infinite. The root never falls with t.
    """
    infinite, start = estimate is None, estimate or 0.0
    inside, outside, t = (-math.inf, math.inf, 0.0) if infinite else (0.0, math.inf, 1.0)
    before, missed, earlier = (math.nan, math.nan, None) if infinite else (0.0, -critical, None)
    least = math.inf
    for _ in range(MOST_STEPS):
        root, reached = yield start + t * step, near
        miss = root - critical
        inside, outside = (t, outside) if miss < 0 else (inside, t)
        following = t - miss * (t - before) / (miss - missed) if miss != missed else math.nan
        if abs(miss) < SETTLED or outside - inside < SETTLED * abs(t):
            return start + t * step
        reach = 2 * max(abs(t), 0.5)
        bracketed = math.isfinite(outside - inside)
        slow, least = bracketed and abs(miss) > least / 2, min(least, abs(miss))  # as at a kink
        if slow or not max(inside, -reach) < following < min(outside, reach):
            following = (inside + outside) / 2 if bracketed else math.copysign(reach, -miss)
        elif abs(miss) * max(abs(miss), abs(missed)) < SETTLED:
            return start + following * step
        if infinite and inside >= FLAT and math.isinf(outside):
            return step * math.inf
        trend = 0.0 if earlier is None else (reached - earlier) / (t - before)
        near, earlier = reached + trend * (following - t), reached
        before, missed, t = t, miss, following
    raise DataError('A profile interval did not converge. Use intervals="wald".')


def _maxima(
    model: Model, likelihood: Likelihood, jobs: Sequence[Job]
) -> list[tuple[float, Floats]]:
    """The least deviance of each, with any penalty, and the coefficients that reach it."""
    if not model.bias_reduced:
        return [(found.deviance, found.coefficients) for found in likelihood.optima(jobs)]
    optima = (
        firth(
            likelihood.total, likelihood.family, job, model.intercept, np.arange(len(job.columns))
        )
        for job in jobs
    )
    return [
        (one.deviance + _penalty(model, solve(one.triangle, model.intercept)), one.coefficients)
        for one in optima
    ]


def _penalty(model: Model, solution: Solution) -> float:
    """Firth's, in units of the deviance: less the logarithm of the information's determinant."""
    if not model.bias_reduced:
        return 0.0
    return float(-2 * np.log(np.abs(solution.triangle.diagonal())).sum())
