"""The PoSI constant of Berk and others: the largest t statistic in any admissible model.

In an orthonormal basis of the full model's d columns, a t statistic is `l'z / s` for a unit
vector l. With `z = |z| u`, the length is `d F(d, df)` exactly, so only directions u are simulated.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.distributions import f_critical, f_p, t_critical, t_p
from lmpick.linalg.solve import solve
from lmpick.linalg.triangle import lengths
from lmpick.model.estimates import Estimates
from lmpick.passes.workers import one_blas_thread
from lmpick.progress import tracked
from lmpick.search.admissible import CELLS, admissible, independent
from lmpick.search.problem import Problem
from lmpick.selection.search import Search
from lmpick.validation.splits import generator

DRAWS, MAX_T_DRAWS = 4000, 20_000
USUAL_WORK = 600  # columns times dimensions, past which a model counts as several


@dataclass(frozen=True)
class Adjustment:
    """The null distribution of the most significant test in a family.

    `reach[q]` holds, for each direction drawn, the largest share of it that a test on q degrees
    of freedom captures. With no `reach`, the family is every contrast: Scheffé's bound.
    """

    dimension: int
    df: float
    reach: dict[int, Floats] | None = None
    models: int | None = None
    coefficients: float = np.inf  # how many t tests there are, for Bonferroni's bound

    def critical(self, level: float) -> float:
        low = t_critical(level, self.df)
        if not self.dimension:
            return low
        high = float(np.sqrt(self.dimension * f_critical(1 - level, self.dimension, self.df)))
        if self.reach is None:
            return high
        if np.isfinite(self.coefficients):
            high = min(high, t_critical(1 - (1 - level) / self.coefficients, self.df))
        from scipy.optimize import brentq  # slow to load

        def excess(constant: float) -> float:
            return self._tail({1: constant**2}) - (1 - level)

        # The constant lies between the plain t's and the bound's, whatever the simulation says.
        if excess(low) <= 0:
            return low
        return high if excess(high) >= 0 else float(brentq(excess, low, high, xtol=1e-10))

    def p(self, t: Floats) -> Floats:
        plain, simulated = t_p(t, self.df), np.array([self._tail({1: value**2}) for value in t])
        bonferroni = self.coefficients * np.maximum(plain, np.finfo(np.float64).tiny)
        return np.asarray(np.clip(simulated, plain, bonferroni))

    def term_p(self, f: float, df: int) -> float:
        """The chance that some test of a term or a coefficient has a smaller plain p-value."""
        plain = float(f_p(f, df, self.df))
        if self.reach is None or not plain > 0:
            return self._tail({1: df * f})
        others = {q: q * f_critical(plain, q, self.df) for q in self.reach if q != df}
        return max(self._tail(others | {df: df * f}), plain)

    def _tail(self, squares: dict[int, float]) -> float:
        """The chance that some test on q degrees of freedom has q F above `squares[q]`."""
        reach = self.reach or {1: np.ones(1)}
        length = np.min([squares[q] / reach[q] for q in squares], axis=0)
        return float(np.mean(f_p(length / self.dimension, self.dimension, self.df)))


def family_of(search: Search, max_models: int) -> list[tuple[int, ...]] | None:
    """The admissible models, or None if they are too many to simulate over."""
    problem = search.problem()
    dimension = problem.measure(range(len(problem.units)))[1] + problem.intercept
    return admissible(
        problem, max_models, lambda columns: max(1.0, columns * dimension / USUAL_WORK)
    )


@one_blas_thread()  # the matrices are many and small
def over_models(search: Search, models: Sequence[tuple[int, ...]] | None, seed: int) -> Adjustment:
    """For every test in these models; with none listed, for every contrast."""
    triangle, intercept = search.sample.triangle, search.sample.design.formula.intercept
    full = solve(triangle, intercept)
    bound = Adjustment(full.rank, triangle.df_residual(full.rank))
    if models is None or not full.rank:
        return bound

    origin = triangle.centre(intercept)
    columns = triangle.about(origin)[:, :-1]  # the ones, then the design's
    basis, upper = np.linalg.qr(columns[:, np.r_[: int(intercept), full.kept + 1]])
    # Fixed signs give the draws the same meaning, however the rows were batched.
    coordinates = (basis * np.sign(upper.diagonal())).T @ columns
    draws = _directions(seed, full.rank, DRAWS)
    dependent = len(full.kept) < search.sample.design.width

    batches = list(_batches(search, search.problem(), dependent, models, full.rank))
    reach: dict[int, Floats] = defaultdict(lambda: np.zeros(DRAWS))
    for batch in tracked(batches, len(batches), "Simulating the constant, batches"):
        for df, tests in _tests(coordinates, origin[:-1], intercept, batch):
            reach[df] = np.maximum(reach[df], _largest_share(tests, draws))
    return replace(bound, reach=dict(reach), models=len(models)) if reach else bound


def over_estimates(estimates: Estimates, terms: Sequence[Ints], seed: int) -> Adjustment:
    """For the t test of each of these estimates, and the joint test of each term's: max-t."""
    assert estimates.root is not None
    unit = estimates.root / lengths(estimates.root.T)[:, None]
    # Coordinates in the span of the estimates, with signs that no batching of the rows changes.
    upper = np.asarray(np.linalg.qr(unit.T, mode="r"))
    unit = (upper * np.where(upper.diagonal() < 0, -1, 1)[:, None]).T
    draws = _directions(seed, len(upper), MAX_T_DRAWS)
    reach = {1: _largest_share(unit[:, None], draws)}
    for own in (own for own in terms if 1 < len(own) <= len(upper)):
        share = _largest_share(np.linalg.qr(unit[own].T)[0].T[None], draws)
        reach[len(own)] = np.maximum(reach.get(len(own), 0), share)
    return Adjustment(len(upper), estimates.df, reach, coefficients=len(unit))


def _directions(seed: int, dimension: int, count: int) -> Floats:
    draws = generator(seed, "sphere").standard_normal((dimension, count))
    directions: Floats = (draws / np.linalg.norm(draws, axis=0)).astype(np.float32)
    return directions


@dataclass(frozen=True)
class _Submodel:
    columns: list[int]  # those that are not aliased
    tested: list[list[int]]  # for each term of several columns that can be dropped, its places


def _batches(
    search: Search,
    problem: Problem,
    dependent: bool,
    models: Sequence[tuple[int, ...]],
    dimension: int,
) -> Iterator[list[_Submodel]]:
    """Models of equal width, as `Fit` would code them."""
    design, units = search.sample.design, search.units
    recoded = design.ordinary.width != design.width
    terms = [set(term) for term in design.formula.terms]
    containing = {
        position: {other for other, larger in enumerate(terms) if terms[position] < larger}
        for position, span in enumerate(design.spans)
        if len(span) > 1
    }
    by_width: dict[int, list[_Submodel]] = defaultdict(list)
    for members in models:
        positions = sorted(units.positions(members))
        columns = search.sample.columns(positions)
        if recoded:
            columns = design.with_terms(positions).columns_in(design)
        if dependent:
            columns = independent(problem, columns)
        places = (
            [index for index, column in enumerate(columns) if column in design.spans[position]]
            for position in containing.keys() & positions
            if containing[position].isdisjoint(positions)
        )
        by_width[len(columns)].append(_Submodel(columns, [own for own in places if len(own) > 1]))
    for width, alike in by_width.items():
        if width or design.formula.intercept:
            step = max(1, CELLS // ((width + 1) * max(dimension, 64)))
            yield from (alike[start : start + step] for start in range(0, len(alike), step))


def _tests(
    coordinates: Floats, origin: Floats, intercept: bool, models: list[_Submodel]
) -> Iterator[tuple[int, Floats]]:
    """By degrees of freedom, an orthonormal basis of what each test looks at."""
    columns = np.array([model.columns for model in models], dtype=np.int64)
    chosen = np.pad(columns + 1, ((0, 0), (int(intercept), 0)))
    orthogonal, triangles = np.linalg.qr(np.swapaxes(coordinates.T[chosen], 1, 2))
    # An estimate is its row of these times the response.
    estimators = np.linalg.inv(triangles) @ np.swapaxes(orthogonal, 1, 2)
    if intercept:
        estimators[:, 0] -= np.einsum("mj,mjd->md", origin[columns], estimators[:, 1:])
    estimators /= np.abs(estimators).max(axis=2, keepdims=True)  # or its square may overflow
    estimators /= np.linalg.norm(estimators, axis=2, keepdims=True)
    yield 1, estimators.reshape(-1, 1, len(coordinates))
    joint: dict[int, list[Floats]] = defaultdict(list)
    for model, own in zip(models, estimators[:, int(intercept) :], strict=True):
        for places in model.tested:
            joint[len(places)].append(own[places].T)
    for df, spans in joint.items():
        yield df, np.swapaxes(np.linalg.qr(np.array(spans))[0], 1, 2)


def _largest_share(tests: Floats, draws: Floats) -> Floats:
    """Single precision is twice as fast, and its error is far below that of the simulation."""
    largest, (_, df, dimension) = np.zeros(draws.shape[1]), tests.shape
    step = max(1, CELLS // (df * len(largest)))
    for start in range(0, len(tests), step):
        along = tests[start : start + step].astype(np.float32).reshape(-1, dimension) @ draws
        along *= along
        shares = along if df == 1 else along.reshape(-1, df, len(largest)).sum(axis=1)
        largest = np.maximum(largest, shares.max(axis=0))
    return np.minimum(largest, 1.0)
