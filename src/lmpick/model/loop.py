"""The fitting loop: Newton's method as iteratively reweighted least squares.

An iteration is one pass over the rows for all the jobs that have not converged. Least squares is
the case of one iteration, and the pass that made the sample's triangle was that one.

A job's coefficients are a level and then the slopes of `x - origin`. Without an intercept the level
and the origin are zero.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.design.block import Block
from lmpick.linalg.root import Root
from lmpick.linalg.solve import solve
from lmpick.linalg.triangle import Triangle
from lmpick.merging import ByKey
from lmpick.model.families.generalised import Generalised

Total = Callable[[Callable[[Block], Any], str], Any]  # makes one pass, as `Sample.total` does
# From the working triangle and the present coefficients, the next ones.
Solver = Callable[[Triangle, Floats], Floats]

MOST_ITERATIONS = 200
LEAST_WEIGHT = 1e-16  # a floor shortens a step, and changes neither the score nor the optimum
PRECISE = 1e-7  # the last step in the linear predictor, at which standard errors have converged
ROUGH = 3e-5  # the same for a deviance, whose error is of the third order in it


@dataclass(frozen=True)
class Job:
    columns: Ints  # of the design
    origin: Floats  # of those
    start: Floats  # coefficients that the solver allows, and whose deviance is moderate
    solver: Solver
    penalty: Callable[[Floats], float] | None = None  # of coefficients, in units of the deviance
    rows: Callable[[Block], Block] | None = None  # changes a block of those columns, or thins it
    guess: Floats | None = None  # to try first; if it is worse than `start`, it is halved toward it
    start_value: float = np.inf  # the deviance and penalty at `start`, which a guess needs

    def linear_predictor(self, coefficients: Floats, block: Block) -> Floats:
        """For a block that has only the job's columns."""
        eta: Floats = block.x.times(coefficients[1:], self.origin) + (
            coefficients[0] + block.offset
        )
        return eta

    @property
    def light(self) -> "Job":
        """With no more than a pass needs, since it may be sent to other processes."""
        return replace(self, solver=_unmoved, penalty=None)

    def own(self, block: Block) -> Block:
        block = block.select(self.columns)
        return block if self.rows is None else self.rows(block)


@dataclass(frozen=True)
class Optimum:
    coefficients: Floats
    deviance: float
    triangle: Triangle  # of the working rows, just before the last step
    converged: bool
    finite: bool  # it is proven that no estimate is infinite


@dataclass(frozen=True)
class Linearisation:
    """The quadratic that stands for the deviance near some coefficients."""

    root: Root  # its response is the working residual
    deviance: float
    least_weight: float  # among the rows whose response is at an end of its range
    prior_weight: float

    def __add__(self, later: "Linearisation") -> "Linearisation":
        return Linearisation(
            self.root + later.root,
            self.deviance + later.deviance,
            min(self.least_weight, later.least_weight),
            self.prior_weight + later.prior_weight,
        )


def _unmoved(triangle: Triangle, present: Floats) -> Floats:
    return present


def least_squares(origin: Floats, intercept: bool, triangle: Triangle, present: Floats) -> Floats:
    """The solver without a penalty. An aliased column gets zero."""
    solution, slopes = solve(triangle, intercept), np.zeros(len(origin))
    slopes[solution.kept] = solution.shifted[intercept:]
    return with_level(origin, intercept, triangle, slopes)


def with_level(origin: Floats, intercept: bool, triangle: Triangle, slopes: Floats) -> Floats:
    """Slopes, after the level that is best for them on the triangle's rows."""
    means = triangle.means
    return np.append(intercept * (means[-1] - (means[:-1] - origin) @ slopes), slopes)


def with_response(triangle: Triangle, origin: Floats, coefficients: Floats) -> Triangle:
    """With a linear predictor added to the response."""
    r, moved, slopes = triangle.r.copy(), triangle.origin.copy(), coefficients[1:]
    r[:, -1] += r[:, 1:-1] @ slopes
    moved[-1] += coefficients[0] + (moved[:-1] - origin) @ slopes
    return replace(triangle, r=r, origin=moved)


def linearise(
    total: Total, family: Generalised, at: dict[int, tuple[Job, Floats]], *, expected: bool = False
) -> dict[int, Linearisation]:
    """One pass. The weights are the observed information, unless the `expected` is asked for."""
    light = {key: (job.light, b) for key, (job, b) in at.items()}
    found: ByKey[int, Linearisation] = total(partial(_block, family, expected, light), "Fitting")
    return found.items


def _block(
    family: Generalised, expected: bool, at: dict[int, tuple[Job, Floats]], whole: Block
) -> ByKey[int, Linearisation]:
    found = {}
    for key, (job, coefficients) in at.items():
        if not len(block := job.own(whole)):
            continue
        with np.errstate(all="ignore"):  # a step that overflows is halved
            own = family.derivatives(block.y, job.linear_predictor(coefficients, block))
            weights = own.weight if expected or own.curvature is None else own.curvature
            weights = np.maximum(weights, LEAST_WEIGHT)
            prior = np.ones(len(block)) if block.weights is None else block.weights
            root = block.root(weights * prior, own.score / weights)
        least = np.min(weights * prior, where=family.ends(block.y) != 0, initial=np.inf)
        found[key] = Linearisation(root, float(prior @ own.deviance), least, float(prior.sum()))
    return ByKey(found)


@dataclass
class _Progress:
    job: Job
    trial: Floats
    accepted: Floats
    value: float  # the deviance and penalty of the accepted coefficients
    gain: float = np.inf  # that the quadratic promised for their step
    best: Optimum | None = None

    def advance(self, found: Linearisation, tolerance: float) -> bool:
        """Whether the job is done."""
        job, here = self.job, self.trial
        value = found.deviance + (job.penalty(here) if job.penalty else 0.0)
        if not value <= self.value + 1e-11 * abs(self.value) + 1e-13 * found.prior_weight:
            self.trial = (here + self.accepted) / 2
            return False
        residuals = found.root.triangle
        triangle = with_response(residuals, job.origin, here)
        self.accepted, self.value, self.trial = here, value, job.solver(triangle, here)
        r = residuals.about(np.append(job.origin, 0.0))
        moved = r[:, :-1] @ (self.trial - here)
        gain, unit = float(moved @ moved), found.prior_weight / triangle.n
        # A step that moves no row by more than a half leaves means that are inside their range,
        # and that solve the score equations. Under separation there are none.
        finite = job.penalty is not None or gain < found.least_weight / 4
        stalled = 0.9 * self.gain <= gain < 1e-8 * (unit + value / triangle.n)
        done = (
            (finite and gain <= (tolerance * r[0, 0]) ** 2)
            or stalled
            or gain <= 1e-6 * tolerance * unit
        )
        deviance = max(found.deviance - float(moved @ (2 * r[:, -1] - moved)), 0.0)
        self.gain, self.best = gain, Optimum(self.trial, deviance, triangle, done, finite)
        return done


def iterate(
    total: Total, family: Generalised, jobs: Sequence[Job], tolerance: float = PRECISE
) -> list[Optimum | None]:
    """None for a job that has no rows."""
    every = [
        _Progress(job, job.start if job.guess is None else job.guess, job.start, job.start_value)
        for job in jobs
    ]
    pending = dict(enumerate(every))
    for _ in range(MOST_ITERATIONS):
        if not pending:
            break
        found = linearise(total, family, {key: (p.job, p.trial) for key, p in pending.items()})
        pending = {
            key: own
            for key, own in pending.items()
            if key in found and not own.advance(found[key], tolerance)
        }
    return [own.best for own in every]
