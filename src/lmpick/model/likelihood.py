"""Maximum likelihood on one sample, for any of its columns."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.design.block import Block
from lmpick.errors import DataError
from lmpick.linalg.solve import Solution, solve, solve_among
from lmpick.linalg.triangle import Triangle
from lmpick.model.families.generalised import SUREST, Generalised
from lmpick.model.firth import firth
from lmpick.model.head_start import NEAR, head_start, orthonormal_axes
from lmpick.model.loop import (
    PRECISE,
    ROUGH,
    Job,
    Optimum,
    Total,
    iterate,
    least_squares,
    linearise,
    with_response,
)
from lmpick.model.response_sums import ResponseSums
from lmpick.model.separation import Separation, separation_of

MOST_ROUNDS = 100  # between the coefficients and the family's own parameters
HELD_CELLS = 2**24  # in the triangles of the jobs that share a pass


class NullFit(NamedTuple):
    level: float
    deviance: float


@dataclass(frozen=True)
class Maximum:
    """Under separation, the triangle and its solution are those of the rows that stay finite."""

    triangle: Triangle  # of the working rows
    solution: Solution
    size: int  # the rank without the intercept, infinite estimates included
    deviance: float
    family: Generalised  # with its own parameters estimated
    separation: Separation | None = None


@dataclass(frozen=True, eq=False)
class Likelihood:
    total: Total
    triangle: Triangle  # of the design under the prior weights, which fixes every rank
    intercept: bool
    family: Generalised
    tall: bool = False  # a pass for a gradient costs far less than one for a Hessian
    # The deviance of each model so far, and its columns and coefficients.
    _known: dict[frozenset[int], tuple[float, Ints, Floats]] = field(default_factory=dict)

    @cached_property
    def origin(self) -> Floats:
        return np.asarray(self.triangle.means[:-1] * self.intercept)

    @cached_property
    def response(self) -> ResponseSums:
        found: ResponseSums = self.total(partial(ResponseSums.of, self.family), "Fitting")
        return found

    @cached_property
    def null(self) -> NullFit:
        """The fit of the intercept and any offset."""
        sums = self.response
        level = self.intercept * (self.family.link(sums.mean) - sums.offset / sums.weight)
        if self._null_is_the_mean:
            return NullFit(level, sums.deviance)
        none = np.zeros(0, np.int64)
        solver = partial(least_squares, self.origin[none], self.intercept)
        job = Job(none, self.origin[none], np.array([level]), solver)
        found = _converged(iterate(self.total, self.family, [job])[0])
        return NullFit(float(found.coefficients[0]), found.deviance)

    @property
    def _null_is_the_mean(self) -> bool:
        sums = self.response
        return self.intercept and not sums.has_offset and abs(self.family.link(sums.mean)) < SUREST

    @property
    def constant(self) -> float:
        return self.response.constant

    def under(self, family: Generalised) -> "Likelihood":
        """With other values of the family's own parameters."""
        same = family == self.family
        return self if same else replace(self, family=family, _known={})

    def job(self, columns: Sequence[int] | Ints, guess: Floats | None = None) -> Job:
        """For the unpenalised fit of these columns. Replace its solver for any other."""
        own = np.array(columns, dtype=np.int64)
        start, origin = np.append(self.null.level, np.zeros(len(own))), self.origin[own]
        solver = _LeastSquares(self, own)
        return Job(own, origin, start, solver, guess=guess, start_value=self.null.deviance)

    @cached_property
    def has_aliases(self) -> bool:
        return len(solve(self.triangle, self.intercept).kept) < len(self.origin)

    def linearised(self, columns: Sequence[int], coefficients: Floats) -> Triangle:
        """The working triangle of all columns, at coefficients for some of them."""
        every = np.zeros(len(self.origin) + 1)
        every[[0, *(column + 1 for column in columns)]] = coefficients
        job = self.job(range(len(self.origin)))
        found = linearise(self.total, self.family, {0: (job, every)})[0]
        return with_response(found.root.triangle, job.origin, every)

    def optima(self, jobs: Sequence[Job]) -> list[Optimum]:
        """Precise in their deviances, which under separation are the infima."""
        widest = max((len(job.columns) + 2 for job in jobs), default=1)
        step = max(1, HELD_CELLS // widest**2)
        shares = (jobs[start : start + step] for start in range(0, len(jobs), step))
        return [
            _converged(one)
            for own in shares
            for one in iterate(self.total, self.family, own, ROUGH)
        ]

    def deviances(
        self, models: Sequence[Sequence[int]], near: Sequence[int] | None = None
    ) -> Floats:
        """Of models given by their columns. One that is `near` them all gives a start to each."""
        known = self._known
        if fresh := list({frozenset(m): m for m in models if frozenset(m) not in known}.values()):
            jobs = [self.job(columns) for columns in fresh]
            if near is not None and len(jobs) > 1:
                around = self.around(near)
                jobs = [
                    replace(job, guess=job.solver(around.take(job.columns.tolist()), job.start))
                    for job in jobs
                ]
            for columns, job, found in zip(fresh, jobs, self.optima(jobs), strict=True):
                known[frozenset(columns)] = found.deviance, job.columns, found.coefficients
        return np.array([known[frozenset(columns)][0] for columns in models])

    def around(self, columns: Sequence[int]) -> Triangle:
        """The working triangle of all columns, at the fit of these."""
        self.deviances([columns])
        coefficients = self._reached(columns)
        assert coefficients is not None
        return self.linearised(columns, coefficients)

    def constrained(
        self, constraints: Sequence[tuple[Floats, Floats]], near: Floats | None = None
    ) -> Floats:
        """The least deviance of all columns, for each pair of independent, estimable combinations
        of the coefficients and the values that they must have. The fits start `near` any given.
        """
        return np.array(
            [one.deviance for one in self.optima(self.constrained_jobs(constraints, near))]
        )

    def constrained_jobs(
        self, constraints: Sequence[tuple[Floats, Floats]], near: Floats | None
    ) -> list[Job]:
        """Each is of the columns that are not aliased."""
        prior = solve(self.triangle, self.intercept)
        base, first = self.job(prior.kept), 1 - self.intercept
        # In these coordinates the columns are orthonormal, whatever their units and origins.
        axes = orthonormal_axes(prior, self.origin)[np.r_[0, prior.kept + 1]]
        start = base.start if near is None else near[np.r_[0, prior.kept + 1]]
        begun, jobs = np.linalg.solve(axes[first:], start[first:]), []
        for rows, values in constraints:
            turn, upper = np.linalg.qr((rows[:, prior.places] @ prior.root).T, mode="complete")
            fixed = turn[:, : len(rows)] @ np.linalg.solve(upper[: len(rows)].T, values)
            free = turn[:, len(rows) :]
            solver = partial(_within, base.origin, axes @ free)
            own = axes @ (fixed + free @ (begun @ free))
            jobs.append(replace(base, start=own, solver=solver, start_value=np.inf))
        return jobs

    def maximum(
        self, columns: Sequence[int], *, reduce_bias: bool = False, hold: bool = False
    ) -> Maximum:
        """With `hold`, the family's own parameters stay as they are."""
        job, family, separation = self.job(columns), self.family, None
        prior = solve(self.triangle.take(columns), self.intercept)
        kept = prior.kept
        if reduce_bias:
            best = _converged(firth(self.total, family, job, self.intercept, kept))
            return self._maximum(best.triangle, kept, best.deviance, family)
        guess = self._reached(columns)
        if guess is None and self.tall:
            guess = head_start(self.total, family, job, prior)
        elif guess is None and self._null_is_the_mean:
            guess = self._first_step(prior, job.start)
        tolerance = NEAR if self.tall else PRECISE
        best = _converged(iterate(self.total, family, [replace(job, guess=guess)], tolerance)[0])
        job = replace(job, finite=True, start_value=np.inf)
        if not best.finite:
            if (separation := self._separation(job, kept, best)) is None:
                job = replace(job, start=best.coefficients)
            elif separation.rows == self.triangle.n:
                return self._maximum(_nothing(job.origin), kept, 0.0, family, separation)
            else:
                job = replace(job, rows=separation.rest)
            best = _converged(iterate(self.total, family, [job])[0])
        if not hold:
            best, family = self.with_parameters(job, best)
        triangle = best.triangle
        if family.derivatives(np.ones(1), np.zeros(1)).curvature is not None:
            at = {0: (job, best.coefficients)}  # R's standard errors are from the expected one
            found = linearise(self.total, family, at, expected=True)[0].root.triangle
            triangle = with_response(found, job.origin, best.coefficients)
        return self._maximum(triangle, kept, best.deviance, family, separation)

    def with_parameters(self, job: Job, best: Optimum | None = None) -> tuple[Optimum, Generalised]:
        """The job's optimum, in turn with the family's own parameters. `best` is with them held."""
        family = self.family
        best = best or _converged(iterate(self.total, family, [job])[0])
        for _ in range(MOST_ROUNDS):
            job = replace(job, start=best.coefficients, guess=None, start_value=np.inf)
            before, family = family, family.with_parameters_from(partial(self._row_sums, job))
            if family == before:
                break
            best = _converged(iterate(self.total, family, [job])[0])
            if np.allclose(astuple(family), astuple(before), rtol=1e-8, atol=0):
                break
        return best, family

    def _first_step(self, prior: Solution, start: Floats) -> Floats:
        """From a constant mean all rows weigh alike, so least squares has made that step."""
        step, stretch = np.zeros(len(start)), self.family.inverse_link.stretch(start[:1])
        step[prior.kept + 1] = prior.shifted[1:] / stretch
        return start + step

    def _reached(self, columns: Sequence[int]) -> Floats | None:
        """The coefficients of these columns, if they have been fitted."""
        if (known := self._known.get(frozenset(columns))) is None:
            return None
        every = np.zeros(len(self.origin))
        every[known[1]] = known[2][1:]
        return np.append(known[2][0], every[list(columns)])

    def _maximum(self, triangle: Triangle, kept: Ints, *rest: Any) -> Maximum:
        solution = solve_among(triangle, self.intercept, kept)
        return Maximum(replace(triangle, n=self.triangle.n), solution, len(kept), *rest)

    def _separation(self, job: Job, kept: Ints, reached: Optimum) -> Separation | None:
        places = np.r_[0, kept + 1]
        own = self.job(job.columns[kept])
        found = separation_of(
            self.total, self.family, own, self.intercept, reached.coefficients[places]
        )
        if found is None:
            return None
        direction, infinite = np.zeros(len(job.start)), np.zeros(len(job.start), dtype=np.bool_)
        direction[places], infinite[places] = found.direction, found.infinite
        return Separation(job.origin, direction, infinite, found.rows)

    def _row_sums(self, job: Job, work: Callable[[Floats, Floats, Floats], Floats]) -> Floats:
        return np.asarray(self.total(partial(_on_rows, job.light, work), "Fitting"))


def _on_rows(job: Job, work: Callable[[Floats, Floats, Floats], Floats], whole: Block) -> Floats:
    block = job.own(whole)
    weights = np.ones(len(block)) if block.weights is None else block.weights
    return work(block.y, job.linear_predictor(job.start, block), weights)


@dataclass(frozen=True, eq=False)
class _LeastSquares:
    """The solver for some columns. Vanishing weights would pass an aliased one off as new."""

    likelihood: Likelihood
    columns: Ints

    @cached_property
    def _kept(self) -> Ints:
        of = self.likelihood
        if not of.has_aliases:
            return np.arange(len(self.columns))
        return solve(of.triangle.take(self.columns.tolist()), of.intercept).kept

    def __call__(self, triangle: Triangle, present: Floats) -> Floats:
        kept, found = self._kept, np.zeros(len(present))
        if len(kept) < len(self.columns):
            triangle = triangle.take(kept.tolist())
        places, origin = np.append(0, kept + 1), self.likelihood.origin[self.columns[kept]]
        found[places] = least_squares(origin, self.likelihood.intercept, triangle, present[places])
        return found


def _within(origin: Floats, free: Floats, triangle: Triangle, present: Floats) -> Floats:
    """Least squares, moving only along the `free` columns."""
    r = triangle.about(np.append(origin, 0.0))
    step = np.linalg.lstsq(r[:, :-1] @ free, r[:, -1] - r[:, :-1] @ present, rcond=1e-12)[0]
    return np.asarray(present + free @ step)


def _nothing(origin: Floats) -> Triangle:
    """Stands for no rows, which is what complete separation leaves."""
    return Triangle(np.eye(1, len(origin) + 2), np.append(origin, 0.0), 1)


def _converged(found: Optimum | None) -> Optimum:
    if found is None or not found.converged:
        raise DataError(
            "The fit did not converge. That happens when a few rows have extreme values of a "
            "predictor, the offset or the weights. An offset goes on the scale of the link, as in "
            "offset(log(exposure))."
        )
    return found
