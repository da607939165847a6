"""Iterative refinement of a solution against the rows, in about twice the working precision.

Both the residuals and their products with the columns need the extra digits: with large
residuals, it is the second that limits the plain solution.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.linalg.columns import Columns, sums_by
from lmpick.linalg.solve import Solution, back_substitute
from lmpick.linalg.triangle import lengths

EPSILON = float(np.finfo(np.float64).eps)
MAX_PASSES = 4
CHEAP_CELLS = 100_000  # a pass this small takes milliseconds, so it is always made
# On more rows it takes collinear columns, and an estimate that they may have harmed.
ILL_CONDITIONED = 100  # the root of the largest variance inflation
TOLERATED_ERROR = 1e-11
CHUNK_CELLS = 30_000  # keeps the many temporaries in cache


@dataclass(frozen=True)
class Gradient:
    """`[1, X]' W r`, held exactly so that the order of merging is immaterial, and `r' W r`."""

    sums: tuple[Fraction, ...]
    rss: float

    def __add__(self, other: "Gradient") -> "Gradient":
        sums = tuple(one + two for one, two in zip(self.sums, other.sums, strict=True))
        return Gradient(sums, self.rss + other.rss)


@dataclass(frozen=True)
class Guess:
    """Coefficients to try on the rows; the constant is the sum of two floats."""

    kept: Ints
    slopes: Floats
    constant: tuple[float, float]

    def gradient(self, x: Columns, response: Floats, weights: Floats | None) -> Gradient:
        x = x.select(self.kept)
        high, low, rss = np.zeros(x.width + 1), np.zeros(x.width + 1), 0.0
        step = max(256, CHUNK_CELLS // (len(x.places) + len(x.coded) + 1))
        for start in range(0, x.height, step):
            rows = slice(start, start + step)
            sums, lost, squares = self._chunk(
                x.take(rows), response[rows], None if weights is None else weights[rows]
            )
            high, carried = _two_sum(high, sums)
            low, rss = low + (carried + lost), rss + squares
        return Gradient(
            tuple(Fraction(a) + Fraction(b) for a, b in zip(high, low, strict=True)), rss
        )

    def _chunk(
        self, x: Columns, response: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats, float]:
        ones, slopes = np.ones(x.height), np.append(self.slopes, 0.0)  # 0 for a code with no column
        columns = np.vstack([ones, x.numbers, *(term.scaled(ones) for term in x.coded), response]).T
        plain = 1 + len(x.places)
        factors = np.r_[-self.constant[0], -slopes[x.places], np.ones(len(x.coded) + 1)]
        if x.coded:
            factors = np.tile(factors, (x.height, 1))
            for place, term in enumerate(x.coded, plain):
                factors[:, place] = -slopes[term.columns][term.codes]
        high, low = _dot(columns, factors, 1, partial(np.sum, axis=1))
        residual, error = _two_sum(high, low - self.constant[1])
        weighted = residual
        if weights is not None:
            weighted, lost = _two_product(residual, weights)
            error = error * weights + lost
        sums = np.zeros((2, x.width + 2))  # the ones come last but one, and then NOWHERE
        own = np.r_[x.width, x.places]
        sums[:, own] = _dot(columns[:, :plain], weighted[:, None], 0, partial(np.sum, axis=0))
        for place, term in enumerate(x.coded, plain):
            by_code = partial(sums_by, term.codes, len(term.columns))
            sums[:, term.columns] = _dot(columns[:, place], weighted, 0, by_code)
        high, low = np.roll(sums[:, :-1], 1, axis=1)
        return high, low + np.r_[error.sum(), x.cross(error)], float(weighted @ residual)


def refine(solution: Solution, n: int, measure: Callable[[Guess], Gradient]) -> Solution:
    """The solution improved as far as its conditioning calls for. `measure` is one pass."""
    if not solution.rank:
        return solution
    scales, condition = lengths(solution.triangle), solution.condition
    reach = lengths(solution.root.T)  # how far each estimate moves with the response
    rounding = EPSILON * (np.abs(solution.shifted) @ scales + condition * solution.rss**0.5)
    accurate = np.all(rounding * reach <= TOLERATED_ERROR * np.abs(solution.estimates))
    if n * solution.rank > CHEAP_CELLS and (condition < ILL_CONDITIONED or accurate):
        return solution
    contraction = min(1.0, 100 * EPSILON * condition)
    for _ in range(MAX_PASSES):
        solution, moved = _improve(solution, measure)
        if np.all(contraction * moved * reach <= EPSILON * np.abs(solution.estimates)):
            break
    return solution


def _improve(solution: Solution, measure: Callable[[Guess], Gradient]) -> tuple[Solution, float]:
    first = int(solution.intercept)
    origin = [Fraction(value) for value in solution.origin]

    def constant(shifted: list[Fraction]) -> Fraction:
        slopes = zip(origin, shifted[first:], strict=False)
        return sum(shifted[:first], origin[-1]) - sum(o * b for o, b in slopes)

    before = [Fraction(value) for value in solution.shifted]
    exact = constant(before)
    pair = float(exact), float(exact - Fraction(float(exact)))
    gradient = measure(Guess(solution.kept, solution.shifted[first:], pair))
    total, *sums = gradient.sums
    centred = ([total] if first else []) + [
        g - o * total for g, o in zip(sums, origin, strict=False)
    ]
    rotated = back_substitute(solution.triangle, np.array(centred, dtype=float), transposed=True)
    step = back_substitute(solution.triangle, rotated)
    after = [value + Fraction(change) for value, change in zip(before, step, strict=True)]
    moved = float(np.linalg.norm(rotated))
    improved = replace(
        solution,
        shifted=np.array(after, dtype=float),
        estimates=np.array(([constant(after)] if first else []) + after[first:], dtype=float),
        rss=max(gradient.rss - moved**2, 0.0),
    )
    return improved, moved


def _two_sum(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Floats) -> tuple[Floats, Floats]:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def _two_product(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Dekker's product: the rounded result, and exactly what rounding lost."""
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _dot(
    a: Floats, b: Floats, axis: int, total: Callable[[Floats], Floats]
) -> tuple[Floats, Floats]:
    """Sums of products as pairs of floats. `total` adds up some or all along the axis."""
    terms, lost = _two_product(a, b)
    sums = []
    for _ in range(2):
        # Rounded to a grid this coarse, the terms add up without error.
        reach = np.abs(terms).max(axis=axis, keepdims=True) * (terms.shape[axis] + 2)
        grid = np.ldexp(1.0, np.frexp(reach)[1])
        leading = (terms + grid) - grid
        terms = terms - leading
        sums.append(total(leading))
    high, low = _two_sum(*sums)
    return high, low + total(terms + lost)
