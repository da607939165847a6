"""A sample's columns as a penalty sees them, and the exact fit at one penalty.

A line of coefficients is a level and then the slopes of `x - origin`, as in the fitting loop.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Design
from lmpick.errors import DataError
from lmpick.linalg.rank import ABSORBING, STORAGE
from lmpick.linalg.triangle import Triangle, lengths
from lmpick.model.families import Family
from lmpick.model.families.generalised import Generalised
from lmpick.model.fitted import Fitted
from lmpick.model.likelihood import Likelihood
from lmpick.model.sample import Sample
from lmpick.search.penalised.quadratic import Quadratic
from lmpick.search.penalised.squares import Squares
from lmpick.selection.curves import straight_terms

BEND_COSTS = (1.5, 1.5, 2.0)  # the penalty on each column of a curve, over that on a number
ON_THE_WAY = 5  # penalties for each factor of ten, where only the last is wanted


@dataclass(frozen=True)
class Layout:
    """What all the folds of a sample share."""

    origin: Floats  # of the columns and the response; zero without a constant
    costs: Floats  # of each coefficient; infinite for an intercept that the model lacks
    free: Bools

    @staticmethod
    def of(sample: Sample, forced: Sequence[int]) -> "Layout":
        design, intercept = sample.design, sample.design.formula.intercept
        costs, free = np.ones(design.width + 1), np.zeros(design.width + 1, dtype=np.bool_)
        for position in straight_terms(design.formula):
            span = design.spans[position]
            costs[span.start + 1 : span.stop + 1] = BEND_COSTS[: len(span)]
        costs[0], free[0] = 1.0 if intercept else np.inf, True
        free[1:][sample.columns(forced)] = True
        origin = sample.triangle.means * design.formula.has_constant
        origin[-1] *= sample.family.is_linear
        return Layout(origin, costs, free)

    def fitted(self, sample: Sample, line: Floats) -> Fitted:
        """A term is in if any of its columns is, and a curve brings its straight term."""
        design, slopes = sample.design, line[1:]
        owners = np.repeat(np.arange(len(design.spans)), [*map(len, design.spans)])
        terms = set(owners[(slopes != 0) | self.free[1:]].tolist())
        terms |= {own for bent, own in straight_terms(design.formula).items() if bent in terms}
        origin = sample.triangle.centre(design.formula.intercept)[:-1]
        level = float(line[0] + (origin - self.origin[:-1]) @ slopes)
        size, base = int(np.count_nonzero(slopes)), float(self.origin[-1])
        return Fitted(tuple(sorted(terms - {-1})), size, origin, slopes, level, base)


@dataclass(frozen=True)
class Moments:
    """What a penalty needs of a triangle's rows. Unlike triangles, they merge by adding."""

    squares: Squares  # of the ones and the columns
    cross: Floats  # of those with the response
    total: float  # of the response

    @staticmethod
    def of(triangle: Triangle, layout: Layout) -> "Moments":
        rows = triangle.about(layout.origin)
        x, y = rows[:, :-1], rows[:, -1]
        return Moments(Squares.of(x), y @ x, float(y @ y))

    @staticmethod
    def sums(parts: "Sequence[Moments]", which: Bools) -> "Iterator[Moments]":
        """Of the parts that each line marks."""
        crosses = which @ np.array([part.cross for part in parts])
        totals = which @ np.array([part.total for part in parts])
        return map(
            Moments, Squares.totals([part.squares for part in parts], which), crosses, totals
        )


@dataclass(frozen=True)
class Spread:
    """The weighted means and standard deviations of the columns, in some rows."""

    n: int
    weight: float
    means: Floats
    deviations: Floats

    @staticmethod
    def of(triangle: Triangle) -> "Spread":
        """As they were before any factors were absorbed; 0 for a column that those determine."""
        root, sizes = abs(float(triangle.r[0, 0])), lengths(triangle.r[1:, 1:-1])
        if (before := triangle.unabsorbed) is not None:
            sizes = before[:-1] * (sizes > ABSORBING * before[:-1])
        return Spread(triangle.n, root**2, triangle.means[:-1], sizes / root)

    @staticmethod
    def pooled(parts: "Sequence[Spread]") -> "Spread":
        weights, means = np.array([p.weight for p in parts]), np.array([p.means for p in parts])
        shares, within = weights / weights.sum(), np.array([p.deviations for p in parts])
        moves = means - means[0]
        deviations = np.sqrt(shares @ (within**2 + (moves - shares @ moves) ** 2))
        n = sum(part.n for part in parts)
        return Spread(n, float(weights.sum()), means[0] + shares @ moves, deviations)


@dataclass(frozen=True)
class Standard:
    """The objective of some rows: deviance / (2 weight), plus the penalty."""

    layout: Layout
    n: int
    weight: float
    scales: Floats  # a coefficient over the one that is penalised; zero for a constant column

    @staticmethod
    def of(layout: Layout, spread: Spread) -> "Standard":
        sizes = np.abs(spread.means) + np.abs(layout.origin[:-1])
        varies = spread.deviations > np.maximum(16 * STORAGE * sizes, 1e-150)
        deviations = np.append(1.0, np.where(varies, spread.deviations, np.inf))
        return Standard(layout, spread.n, spread.weight, 1 / (deviations * layout.costs))

    def quadratic(self, squares: Squares, columns: Ints | slice = slice(None)) -> Quadratic:
        return Quadratic.of(squares, self.weight, self.scales[columns], self.layout.free[columns])

    def penalty(self, penalty: float, mixture: float, line: Floats) -> float:
        """In units of the deviance."""
        (own,) = ((line != 0) & ~self.layout.free).nonzero()
        b = line[own] / self.scales[own]
        return float(
            self.weight * penalty * (2 * mixture * np.abs(b).sum() + (1 - mixture) * b @ b)
        )

    def solve(self, penalty: float, mixture: float, triangle: Triangle, start: Floats) -> Floats:
        """The inner solver of the fitting loop."""
        moments = Moments.of(triangle, self.layout)
        quadratic, cross = self.quadratic(moments.squares), moments.cross / self.weight
        cold = not start[~self.layout.free].any()
        penalties = way_to(penalty, mixture, pull(quadratic, cross) if cold else 0.0)
        return np.asarray(quadratic.minima(cross, penalties, mixture, start)[-1])


def pull(quadratic: Quadratic, cross: Floats) -> float:
    """The least lasso penalty at which every penalised coefficient is zero."""
    return float(np.abs(quadratic.reduced(cross)).max(initial=0.0))


def way_to(penalty: float, mixture: float, strongest: float) -> Floats:
    """Penalties that fall to this one. It repeats, so that the solver's tether goes slack."""
    if not penalty * mixture:
        return np.array([penalty])
    top = max(strongest / mixture, penalty)
    count = 2 + int(ON_THE_WAY * min(np.log10(top / penalty), 10))
    return np.append(np.geomspace(top, penalty, count)[1:], [penalty, penalty])


@dataclass(frozen=True)
class Problem:
    """All the rows of a sample, under a family whose own parameters are held."""

    sample: Sample
    standard: Standard
    family: Family

    @staticmethod
    def of(sample: Sample, forced: Sequence[int]) -> "Problem":
        standard = Standard.of(Layout.of(sample, forced), Spread.of(sample.triangle))
        return Problem(sample, standard, sample.family)

    @property
    def design(self) -> Design:
        return self.sample.design

    @property
    def likelihood(self) -> Likelihood:
        assert isinstance(self.family, Generalised)
        return self.sample.likelihood.under(self.family)

    def moments(self, line: Floats) -> Moments:
        """Of the working rows at these coefficients."""
        triangle = self.sample.triangle
        if not self.family.is_linear:
            triangle = self.likelihood.linearised(range(self.design.width), line)
        return Moments.of(triangle, self.standard.layout)

    def unpenalised(self) -> Floats:
        """For a family that iterates, the fit of the free columns alone."""
        line, free = np.zeros(self.design.width + 1), self.standard.layout.free
        if not self.family.is_linear:
            job = self.likelihood.job(np.flatnonzero(free[1:]))
            (found,) = self.likelihood.optima([job])
            if not found.finite and self.likelihood.maximum(job.columns.tolist()).separation:
                raise DataError(
                    "The terms that are not penalised separate the response, so their "
                    "coefficients are infinite. Name fewer in include= (--include), or use "
                    "data with more of the rarer outcome."
                )
            line[free] = found.coefficients
        return line

    def fit(self, penalty: float, mixture: float, near: Floats) -> tuple[Floats, "Problem"]:
        """The minimum, and the problem with the family's parameters that go with it."""
        solver, problem = partial(self.standard.solve, penalty, mixture), self
        if self.family.is_linear:
            return solver(self.sample.triangle, near), self
        cost = partial(self.standard.penalty, penalty, mixture)
        job = replace(
            self.likelihood.job(range(self.design.width), near), solver=solver, penalty=cost
        )
        found, family = self.likelihood.with_parameters(job)
        return found.coefficients, replace(problem, family=family)
