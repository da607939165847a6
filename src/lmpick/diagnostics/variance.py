"""The Breusch-Pagan test for unequal variance."""

from dataclasses import dataclass
from functools import partial

from lmpick.design.design import Block
from lmpick.distributions import chi_squared_p
from lmpick.errors import DataError
from lmpick.linalg.root import Root
from lmpick.linalg.solve import Solution, solve
from lmpick.model.record import Model


@dataclass(frozen=True)
class ChiSquaredTest:
    """A `statistic` on `df` degrees of freedom, and its `p`."""

    statistic: float
    df: int
    p: float


@dataclass(frozen=True)
class VarianceTests:
    """Koenker's `studentized` form, and the `original`, which assumes normal errors."""

    studentized: ChiSquaredTest
    original: ChiSquaredTest


def breusch_pagan(model: Model) -> VarianceTests:
    """Regresses the squared weighted residuals on an intercept and the model's columns."""
    model.family.require("breusch_pagan", "The Breusch-Pagan test")
    if model.exact:
        raise DataError("The fit is exact, so its residuals have no variance to test.")
    work = partial(_squares, model.solution, (model.stats.rss / model.stats.n) ** 0.5)
    triangle = model.total(work, "The Breusch-Pagan test").triangle
    auxiliary, n = solve(triangle, intercept=True), model.stats.n
    df, explained = len(auxiliary.kept), auxiliary.explained
    if not df:
        raise DataError("The Breusch-Pagan test needs a model with at least one predictor.")
    total = explained + auxiliary.rss
    studentized = n * explained / total if total > auxiliary.exact_rss else 0.0
    original = explained / 2
    return VarianceTests(
        *(ChiSquaredTest(s, df, chi_squared_p(s, df)) for s in (studentized, original))
    )


def _squares(solution: Solution, unit: float, block: Block) -> Root:
    squares = (block.residuals(solution) / unit) ** 2
    if block.weights is not None:
        squares *= block.weights
    return Root.of(block.x.select(solution.kept), squares)
