"""One pass that gathers what the checks need to know about the residuals."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.design.values import from_series
from lmpick.linalg.root import Root
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import Triangle
from lmpick.model.record import Model

MAX_SQUARED = 100  # predictors tested one by one for curvature
FEWEST_FILLED = 5  # rows; fewer are outliers, if anything
ROWS_NAMED = 10
FEWEST_FOR_MOMENTS = 8  # rows; the normal approximations fail below


@dataclass(frozen=True)
class ResidualShape:
    # The model's columns, the squared fit, the `squared` predictors, an indicator of the missing
    # values of each that is `filled`, and the residuals.
    curved: Root
    spread: Root  # the fit, the model's columns, the squared residuals
    powers: Floats  # sums of the 0th to 4th powers of the residuals, in the `unit`
    wildest: list[tuple[float, int]]  # the largest of those residuals in size, and their rows
    responses: tuple[float, ...]  # the lowest three distinct values, to tell if there are but two
    squared: tuple[str, ...] = ()
    filled: tuple[str, ...] = ()
    unit: float = 1.0  # of all those residuals

    def __add__(self, other: "ResidualShape") -> "ResidualShape":
        return ResidualShape(
            self.curved + other.curved,
            self.spread + other.spread,
            self.powers + other.powers,
            sorted(self.wildest + other.wildest, reverse=True)[:ROWS_NAMED],
            tuple(sorted({*self.responses, *other.responses})[:3]),
        )

    @property
    def extended(self) -> Triangle:
        return self.curved.triangle

    @property
    def variance(self) -> Triangle:
        return self.spread.triangle

    def moment(self, order: int) -> float:
        raw = self.powers / self.powers[0]
        return float(
            sum(math.comb(order, k) * raw[k] * (-raw[1]) ** (order - k) for k in range(order + 1))
        )

    @property
    def skewness(self) -> float:
        return float(self.moment(3) / max(self.moment(2), 1e-12) ** 1.5)

    @property
    def excess_kurtosis(self) -> float:
        return self.moment(4) / max(self.moment(2), 1e-12) ** 2 - 3


def residual_shape(model: Model) -> ResidualShape:
    design = model.design
    numeric = {
        term[0]: span.start
        for term, span in zip(design.formula.terms, design.spans, strict=True)
        if len(term) == len(span) == 1 and design.codings[term[0]].levels is None
    }
    names = tuple(numeric)[:MAX_SQUARED]
    centres = model.triangle.means * model.design.formula.has_constant
    unit = residual_scale(model)
    fills, counts = design.trimmed().schema.fills, model.row_counts.filled.most_common()
    filled = [k for k, n in counts if n >= FEWEST_FILLED and isinstance(fills.get(k), float)]
    filled = sorted(filled[:MAX_SQUARED])
    work = partial(_shape, model.solution, unit, [numeric[n] for n in names], filled, centres)
    return replace(model.total(work, "check"), squared=names, filled=tuple(filled), unit=unit)


def residual_scale(model: Model) -> float:
    """Of the Pearson residuals. For least squares it is the residual standard error."""
    return math.sqrt(model.solution.rss / model.totals.df_residual)


def _shape(
    solution: Solution,
    sigma: float,
    numeric: list[int],
    filled: list[str],
    centres: Floats,
    block: Block,
) -> ResidualShape:
    own, fit = block.x.select(solution.kept), solution.fitted(block.x) - centres[-1]
    # A fit with no slopes is constant but for rounding, which must not pass for a predictor.
    fit *= bool(len(solution.kept))
    residuals = block.residuals(solution) / sigma
    scaled = residuals if block.weights is None else residuals * np.sqrt(block.weights)
    squares = (block.x.select(numeric).dense() - centres[numeric]) ** 2
    lacking = [from_series(block.column(k), None).is_missing().astype(float) for k in filled]
    sizes = np.abs(scaled)
    wildest = np.argpartition(-sizes, min(ROWS_NAMED, len(sizes) - 1))[:ROWS_NAMED]
    return ResidualShape(
        Root.of(own.between([], [fit**2, *squares.T, *lacking]), residuals, block.weights),
        Root.of(own.between([fit + block.offset], []), scaled**2),
        np.vander(scaled, 5, increasing=True).sum(axis=0),
        sorted(((float(sizes[i]), int(block.rows[i])) for i in wildest), reverse=True),
        tuple(np.unique(block.y)[:3].tolist()),
    )


def skewness_p(skewness: float, n: int) -> float:
    """D'Agostino's (1970) two-sided test."""
    if n < FEWEST_FOR_MOMENTS:
        return 1.0
    standard = skewness * math.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
    tails = 3 * (n * n + 27 * n - 70) * (n + 1) * (n + 3) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
    w_squared = math.sqrt(2 * (tails - 1)) - 1
    z = math.asinh(standard * math.sqrt((w_squared - 1) / 2)) / math.sqrt(math.log(w_squared) / 2)
    return float(2 * special.ndtr(-abs(z)))


def kurtosis_p(excess: float, n: int) -> float:
    """Anscombe and Glynn's (1983) test, one-sided for heavy tails."""
    if n < FEWEST_FOR_MOMENTS or excess <= 0:
        return 1.0
    variance = 24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))
    standard = (excess + 6 / (n + 1)) / math.sqrt(variance)
    skew = 6 * (n * n - 5 * n + 2) / ((n + 7) * (n + 9))
    skew *= math.sqrt(6 * (n + 3) * (n + 5) / (n * (n - 2) * (n - 3)))
    df = 6 + 8 / skew * (2 / skew + math.sqrt(1 + 4 / skew**2))
    cube_root = ((1 - 2 / df) / (1 + standard * math.sqrt(2 / (df - 4)))) ** (1 / 3)
    return float(special.ndtr(-(1 - 2 / (9 * df) - cube_root) / math.sqrt(2 / (9 * df))))
