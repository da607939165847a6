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
from scipy.linalg import blas, lapack

from lmpick.arrays import Floats, Ints
from lmpick.design.block import Block
from lmpick.linalg.cholesky import cholesky_root
from lmpick.linalg.columns import Columns
from lmpick.linalg.root import Root
from lmpick.linalg.solve import solve
from lmpick.linalg.triangle import FEWEST_PRODUCT_CELLS, Triangle, triangulate
from lmpick.merging import ByKey
from lmpick.model.families.generalised import Generalised

Total = Callable[[Callable[[Block], Any], str], Any]  # makes one pass, as `Sample.total` does
# From the working triangle and the present coefficients, the next ones.
Solver = Callable[[Triangle, Floats], Floats]

MOST_ITERATIONS = 500
LARGEST_DEVIANCE = 1e100
# Of a weight beside the mean. Rounding would rule the steps of lighter rows; a floor only shortens
# them, and changes neither the score nor the optimum.
LEAST_WEIGHT = 1e-13
UNBOUNDED = 1e-10  # a gain this small ends a climb that may have no top
ROUNDING = 1e-15  # of each term of the linear predictor, and of each mean
PLAINLY_INDEPENDENT = 1e-6  # the share of a column that the earlier ones leave
LEAP = 8  # steps at once, where each gains 1/e of the last, as they do under separation
PRECISE = 1e-8  # the last step in the linear predictor, at which standard errors have converged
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
    finite: bool = False  # it is known that no estimate is infinite

    def linear_predictor(
        self, coefficients: Floats, block: Block, *, rough: bool = False
    ) -> Floats:
        """For a block that has only the job's columns.

        A `rough` one copies no column, and so loses digits to a column that is far from zero.
        """
        x, slopes, level = block.x, coefficients[1:], coefficients[0] + block.offset
        if not rough:
            return np.asarray(x.times(slopes, self.origin) + level)
        eta: Floats = coded_only(x).times(slopes) + (level - self.origin @ slopes)
        for vector, slope in zip(x.vectors, slopes[x.places], strict=True):
            blas.daxpy(vector, eta, a=slope)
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
    least_square: float  # of the Pearson residuals whose response is at an end of its range
    prior_weight: float

    def __add__(self, later: "Linearisation") -> "Linearisation":
        with np.errstate(all="ignore"):  # a step that overflows is halved
            root = self.root + later.root
        return Linearisation(
            root,
            self.deviance + later.deviance,
            min(self.least_square, later.least_square),
            self.prior_weight + later.prior_weight,
        )


def coded_only(x: Columns) -> Columns:
    """With zeros in place of the columns that are not coded."""
    return replace(x, places=x.places[:0], vectors=())


def _unmoved(triangle: Triangle, present: Floats) -> Floats:
    return present


def least_squares(origin: Floats, intercept: bool, triangle: Triangle, present: Floats) -> Floats:
    """The solver without a penalty. An aliased column keeps its coefficient."""
    r, width = triangle.r, len(origin)
    if intercept and 0 < width < len(r):  # columns that are plainly independent need no more
        upper = r[1 : width + 1, 1:-1]
        raw = np.hypot(np.linalg.norm(r[:, 1:-1], axis=0), r[0, 0] * origin)
        if (np.abs(upper.diagonal()) > PLAINLY_INDEPENDENT * raw).all():
            slopes = lapack.dtrtrs(upper, r[1 : width + 1, -1])[0]
            return with_level(origin, intercept, triangle, slopes)
    step, slopes = solve(with_response(triangle, origin, -present), intercept), present[1:].copy()
    slopes[step.kept] += step.shifted[intercept:]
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
            found[key] = _linearised(family, expected, job, coefficients, block)
    return ByKey(found)


def _linearised(
    family: Generalised, expected: bool, job: Job, coefficients: Floats, block: Block
) -> Linearisation:
    if block.x.mostly_coded or job.rows is not None:  # thinned rows need an origin of their own
        dense, eta = None, job.linear_predictor(coefficients, block)
    else:  # one copy of the columns serves the linear predictor and the triangle
        dense = np.empty((len(block), block.x.width + 2), order="F")
        dense[:, 0] = 1.0
        block.x.write(dense[:, 1:-1], job.origin)
        eta = dense[:, :-1] @ coefficients + block.offset
    own, prior = family.derivatives(block.y, eta), block.weights
    weights = own.weight if expected or own.curvature is None else own.curvature
    weights = floored(weights)
    residuals, weights = own.score / weights, weights if prior is None else weights * prior
    if dense is None:
        root = block.root(weights, residuals)
    else:
        dense[:, -1] = residuals
        dense *= np.sqrt(weights)[:, None]
        root = Root(Triangle(root_of(dense), np.append(job.origin, 0.0), len(block)))
    least = np.where(family.ends(block.y), weights * residuals**2, np.inf).min()
    if prior is None:
        return Linearisation(root, float(own.deviance.sum()), least, len(block))
    return Linearisation(root, float(prior @ own.deviance), least, float(prior.sum()))


def floored(weights: Floats) -> Floats:
    return np.asarray(np.maximum(weights, LEAST_WEIGHT * weights.sum() / len(weights) + 1e-100))


def root_of(rows: Floats) -> Floats:
    """R of rows that may be overwritten, by cross-products where their guard allows."""

    def remeasure(combination: Floats) -> tuple[Floats, float]:
        combined = rows @ combination
        return combined @ rows, float(combined @ combined)

    if rows.size < FEWEST_PRODUCT_CELLS or len(rows) < 2 * rows.shape[1]:
        return triangulate(rows)
    products = rows.T @ rows
    root = cholesky_root(products, products.diagonal(), lambda at: not rows[:, at].any(), remeasure)
    return triangulate(rows) if root is None else root


@dataclass
class _Progress:
    job: Job
    trial: Floats
    accepted: Floats
    value: float  # the deviance and penalty of the accepted coefficients
    gain: float = np.inf  # that the quadratic promised for their step
    noise: float = 0.0  # in their deviance. Nearly aliased columns can make it exceed a last gain
    share: float = 1.0  # of that step, which is being tried
    stride: float = 1.0  # steps at once, while each gains about as much as the last
    best: Optimum | None = None

    def _halve(self) -> bool:
        """Whether the job is done, since no shorter step can help."""
        self.trial, self.share = (self.trial + self.accepted) / 2, self.share / 2
        return np.array_equal(self.trial, self.accepted)

    def advance(self, found: Linearisation, tolerance: float) -> bool:
        """Whether the job is done."""
        job, here = self.job, self.trial
        value = found.deviance + (job.penalty(here) if job.penalty else 0.0)
        allowed = self.value + 1e-11 * abs(self.value) + 1e-13 * found.prior_weight + self.noise
        if not (value <= allowed and value < LARGEST_DEVIANCE):
            return self._halve()
        residuals = found.root.triangle
        triangle = with_response(residuals, job.origin, here)
        self.accepted, self.value, self.trial = here, value, job.solver(triangle, here)
        r = residuals.about(np.append(job.origin, 0.0))
        moved, sizes = r[:, :-1] @ (self.trial - here), np.linalg.norm(r, axis=0)
        self.noise = ROUNDING * float(sizes[:-1] @ np.abs(here) * sizes[-1] + sizes[0] ** 2)
        gain, unit = float(moved @ moved), found.prior_weight / triangle.n
        # A step that is short beside every such residual leaves means that are inside their range,
        # and that solve the score equations. Under separation there are none.
        finite = job.finite or job.penalty is not None or gain < found.least_square / 4
        stalled = 0.9 * self.gain <= gain < 1e-8 * (unit + value / triangle.n) + self.noise
        enough = (tolerance * r[0, 0]) ** 2 if finite else max(UNBOUNDED, 2e-14 * triangle.n) * unit
        done = gain <= enough or stalled
        deviance = max(found.deviance - float(moved @ (2 * r[:, -1] - moved)), 0.0)
        self.best = Optimum(self.trial, deviance, triangle, done, finite)
        if not (finite or done) and abs(gain / self.gain - 1 / np.e) < 0.02:
            self.trial = here + min(LEAP, np.log(gain / enough) + 1) * (self.trial - here)
        # Rows on their way to separation weigh less than the floor, which then brakes every step.
        crawls = not (finite or done) and self.share == 1 and abs(gain / self.gain - 1) < 0.1
        self.stride = self.stride * LEAP if crawls else 1.0
        if crawls:
            self.trial = here + self.stride * (self.trial - here)
        # Far from the optimum, steps that had to be cut very short tend to follow one another.
        self.gain, self.share = gain, min(1.0, 8 * self.share)
        if self.share < 1:
            self.trial = here + self.share * (self.trial - here)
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
