"""A fitted model as plain data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.design.design import Block, Design
from lmpick.design.row_counts import RowCounts
from lmpick.errors import DataError
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import Triangle, lengths
from lmpick.model.estimates import Estimates
from lmpick.model.families import USUAL, Family, Statistics, Totals
from lmpick.model.fitted import Fitted
from lmpick.model.fixed_effects import FixedEffects
from lmpick.model.row_summary import RowSummary, leverages, row_summariser
from lmpick.model.sample import Sample
from lmpick.model.saturation import leaves_residuals
from lmpick.model.separation import Separation
from lmpick.model.smaller import smaller_models
from lmpick.model.typical import TypicalValues, typical_values
from lmpick.model.unseen import Smaller, Term, Unseen
from lmpick.model.working import working_rows
from lmpick.passes.dataset import Dataset
from lmpick.passes.discreet import dataset_on, for_pickle
from lmpick.passes.ordering import OrderedRows
from lmpick.passes.rows import Rows
from lmpick.tables import defined

Result = TypeVar("Result")


@dataclass(frozen=True)
class TrainingData:
    """The data that a model was fitted to. A loaded model has none."""

    dataset: Dataset
    rows: Rows


@dataclass(frozen=True)
class Model:
    design: Design
    triangle: Triangle
    solution: Solution
    qty: Estimates  # the solution's Q'y; every other estimate is a combination of these
    row_counts: RowCounts
    notes: tuple[str, ...] = ()
    training: TrainingData | None = None
    searched: bool = False  # a search chose the terms, so the usual tests do not hold
    cut_short: bool = False  # by its time limit, so a better model may exist
    candidates: int = 0  # the columns that a search had to choose among; not saved
    family: Family = USUAL
    likelihood: Totals | None = None  # of a family that iterates, whose triangle is the working one
    separation: Separation | None = None  # the solution is then of the rows that stay finite
    bias_reduced: bool = False
    covariance: str = ""  # its kind, unless it is the classical one
    saved_quantiles: Floats | None = None  # of the residuals, where there are no rows
    saved_summary: RowSummary | None = None  # likewise; format version 1 has none
    covariance_note: str = ""  # a line that says which errors, with their clusters or lags
    saved_typical: TypicalValues | None = None
    saved_effects: FixedEffects | None = None
    saved_smaller: Smaller = field(default_factory=dict)

    @property
    def intercept(self) -> bool:
        return self.design.formula.intercept

    @property
    def total_weight(self) -> float:
        return float(self.triangle.r[0, 0] ** 2)

    @property
    def typical_weight(self) -> float:
        """The geometric mean."""
        return float(np.exp(self.triangle.log_weight / self.triangle.n))

    @property
    def rounding(self) -> float:
        """How long a vector of residuals could be by rounding alone."""
        return float(self.solution.exact_rss**0.5)

    @property
    def total_sum_of_squares(self) -> float | None:
        """Of the response, before any factors were absorbed; None if there are none."""
        return self.triangle.total_unabsorbed

    @cached_property
    def fixed_effects(self) -> FixedEffects | None:
        if self.design.absorption is None:
            return self.saved_effects
        return FixedEffects.of(self.design, self.solution)

    @property
    def totals(self) -> Totals:
        if self.likelihood is not None:
            return self.likelihood
        solution, triangle = self.solution, self.triangle
        return Totals(
            n=triangle.n,
            size=len(solution.kept),
            intercept=self.intercept,
            df_residual=triangle.df_residual(solution.rank),
            deviance=solution.rss,
            explained=solution.explained,
            constant=triangle.log_weight,
            unabsorbed=self.total_sum_of_squares,
        )

    @cached_property
    def stats(self) -> Statistics:
        stats = self.family.statistics(self.totals)
        if self.covariance and hasattr(stats, "f"):
            slopes = slice(self.intercept, None)
            test = self.qty.joint(np.eye(self.solution.rank)[slopes], self.qty.values[slopes])
            stats.f, stats.f_p = defined(test.f), defined(test.p)
        return stats

    @cached_property
    def row_summary(self) -> RowSummary | None:
        """One pass, on first use."""
        if self.training is None:
            return self.saved_summary
        return self.total(row_summariser(self.design, self.solution), "Residuals and leverage")

    @property
    def exact(self) -> bool:
        """Whether the residuals are rounding error alone."""
        return self.solution.rss <= self.solution.exact_rss or not self.totals.deviance

    @property
    def saturated(self) -> bool:
        """Whether it has so many columns that it would fit any response, but for copied rows."""
        triangle, rank = self.triangle, self.solution.rank
        large = self.family.is_linear and not self.design.penalised and 2 * rank > triangle.n
        return large and not leaves_residuals(triangle, rank)

    @cached_property
    def estimates(self) -> Estimates:
        """Of the coefficients; NaN for the aliased, and ±∞ with no error for the separated."""
        found = coefficients_of(self.solution, self.qty, self.design.width)
        if self.separation is None or found.root is None:
            return found
        limits = self.separation.limits[1 - self.intercept :]
        root = np.where(limits[:, None] == 0, found.root, np.nan)
        return replace(found, values=np.where(limits == 0, found.values, limits), root=root)

    @property
    def aliased(self) -> list[str]:
        return self._named(np.isnan(self.fitted_or_not))

    @property
    def separated(self) -> list[str]:
        return self._named(np.isinf(self.fitted_or_not))

    @property
    def fitted_or_not(self) -> Floats:
        """For each coefficient 0 if it is finite, ±∞ if it is separated, and NaN if aliased."""
        marks = self.solution.padded(np.zeros(self.solution.rank), self.design.width)
        limits = marks if self.separation is None else self.separation.limits[1 - self.intercept :]
        return np.where(np.isinf(limits), limits, marks)

    def _named(self, marked: Bools) -> list[str]:
        return [self.design.names[place] for place in np.flatnonzero(marked)]

    @cached_property
    def typical(self) -> TypicalValues:
        """Where marginal means hold the columns."""
        return self.saved_typical or typical_values(
            self.design, self.data("Averaging over the columns").rows, bool(self.aliased)
        )

    @property
    def pandas(self) -> bool:
        return self.training is not None and self.training.dataset.pandas

    @property
    def inputs(self) -> tuple[Path, ...]:
        return () if self.training is None else self.training.dataset.source.files

    def data(self, purpose: str) -> TrainingData:
        if self.training is None:
            raise DataError(f"{purpose} needs the rows, and a saved model has none. Fit it again.")
        return self.training

    def require_unpenalised(self, what: str) -> None:
        """For whatever rests on standard errors or a likelihood."""

    def total(self, work: Callable[[Block], Result], doing: str, *, dense: bool = True) -> Result:
        """One pass over the working rows, on which the solution is a weighted least-squares fit.

        With `blocks`, `whole` and `on_working_rows`, it is the only way from a model to its rows.
        """
        return self.data(doing).rows.total(
            self.design, self.on_working_rows(work), doing, dense=dense
        )

    def blocks(self, purpose: str) -> Iterator[Block]:
        return map(self._working, self.data(purpose).rows.blocks(self.design))

    def whole(self, purpose: str) -> Block:
        return self._working(self.data(purpose).rows.whole(self.design, purpose))

    def on_working_rows(self, work: Callable[[Block], Result]) -> Callable[[Block], Result]:
        """For a pass that is made elsewhere, as one in time order is."""
        return partial(_after, self._working, work)

    @property
    def _working(self) -> Callable[[Block], Block]:
        return partial(working_rows, self.family, self.solution, self.separation)

    def sample(self, purpose: str) -> Sample:
        """The model's rows, for fitting it or its submodels anew."""
        self.data(purpose)
        return self._sample

    @cached_property
    def _sample(self) -> Sample:
        data = self.data("Fitting")
        options, threads = data.dataset.options, data.dataset.workers.threads
        own = Sample(
            self.design, self.triangle, self.family, options, self.row_counts, threads, data.rows
        )
        return own if self.family.is_linear else own.over(own.parts)  # under the prior weights

    @cached_property
    def smaller(self) -> Smaller:
        """The fits that predict a new level of each factor, or a new combination of levels."""
        design = self.design
        if self.training is None or self.family.is_linear or design.penalised:
            return self.saved_smaller
        closed = {k for k, c in design.codings.items() if c.pooled or c.levels == ("FALSE", "TRUE")}
        losable: list[Term] = [(label,) for label in sorted(design.factors - closed)]
        losable += [t for t in Unseen(design, self.triangle).incomplete_terms if len(t) > 1]
        if not any({*lost} <= {*term} for lost in losable for term in design.formula.terms):
            return {}
        likelihood, terms = self._sample.likelihood, range(len(design.spans))
        return smaller_models(likelihood, design, terms, losable, self.bias_reduced)

    def in_order(self, purpose: str) -> OrderedRows:
        """The rows by the option `order`, or else as they come."""
        data = self.data(purpose)
        return OrderedRows.by(data.rows, self.design, data.dataset.options.order).fully_timed()

    def coefficients(self, level: float) -> pl.DataFrame:
        return self.estimates.table(self.design.names, level)

    @cached_property
    def fitted(self) -> Fitted:
        """The coefficients alone. An aliased one is zero."""
        terms, columns = tuple(range(len(self.design.spans))), range(self.design.width)
        origin = self.triangle.centre(self.intercept)[:-1]
        return Fitted.of(terms, columns, self.solution, origin).separated(self.separation, columns)

    @property
    def spreads(self) -> Floats:
        """The weighted standard deviation of each design column."""
        return np.asarray(lengths(self.triangle.system(True))[:-1] / self.total_weight**0.5)

    @property
    def strengths(self) -> Floats:
        """|t| of each design column, up to a common factor; NaN if aliased, ∞ if separated."""
        usual = replace(self.classical_estimates, scale=1.0)
        with np.errstate(all="ignore"):
            ratios = np.abs(usual.values) / usual.std_errors
        return np.where(np.isinf(self.fitted_or_not), np.inf, ratios)[self.intercept :]

    def leverage_at(self, matrix: Floats) -> Floats:
        """Of rows of the design, each at weight 1."""
        return leverages(self.solution.whitened(matrix))

    def movement(self, change: Floats) -> float:
        """The length of what a change of the coefficients does to the weighted fitted values."""
        solution, shifted = self.solution, change[self.solution.places]
        if self.intercept:  # the triangle is of the columns less their origin
            shifted[0] += solution.origin[:-1] @ shifted[1:]
        return float(lengths(solution.triangle @ shifted))

    def unexplained(self, matrix: Floats, column: int) -> Floats:
        """What the other columns leave of one that is not aliased, in these rows of the design."""
        # A column of X(X'WX)⁻¹ is proportional to that predictor's residual on the others.
        solution = self.solution
        root = solution.root[int(np.searchsorted(solution.kept, column)) + self.intercept]
        return np.asarray(solution.times(matrix, solution.inverse @ root) / (root @ root))

    @property
    def classical_estimates(self) -> Estimates:
        """Whatever the model's own covariance."""
        qty = classical(self.solution, self.triangle, self.family)
        return coefficients_of(self.solution, qty, self.design.width)

    def mean_at(self, matrix: Floats, offset: Floats | float = 0.0) -> Estimates:
        """The mean response at rows of the design. An aliased column counts for nothing."""
        solution = self.solution
        mean = self.qty.linear(solution.whitened(matrix), solution.fitted(matrix) + offset)
        if not self.triangle.absorbed or mean.root is None:
            return mean
        # The absorbed effects are at their average, whose error no slope shares.
        error = classical(solution, self.triangle).scale / (mean.scale * self.total_weight**0.5)
        return replace(mean, root=np.pad(mean.root, ((0, 0), (0, 1)), constant_values=error))

    @property
    def anonymous(self) -> "Model":
        """With its rows named by number, unless the user gave a label."""
        if self.training is None:
            return self
        return replace(self, training=replace(self.training, rows=self.training.rows.anonymous))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle may go to others, so it takes only the model's own columns and rows."""
        if self.training is None:
            return vars(replace(self))
        dataset, rows = self.training.dataset, self.training.rows
        own = self.design.trimmed() if rows.source.in_memory else self.design
        names = [*own.schema.columns, *dataset.carried]
        rows = for_pickle(rows, self.design, names, {dataset.options.order})
        training = TrainingData(dataset_on(dataset, rows, own), rows)
        return vars(replace(self, design=own, training=training))


def _after(
    first: Callable[[Block], Block], work: Callable[[Block], Result], block: Block
) -> Result:
    return work(first(block))


def classical(solution: Solution, triangle: Triangle, family: Family = USUAL) -> Estimates:
    """Q'y, for independent rows whose variance is as the family says."""
    df = triangle.df_residual(solution.rank)
    scale = 1.0 if family.known_dispersion else (solution.rss / df) ** 0.5 if df else np.nan
    return Estimates(solution.qty, None, family.test_df(df), scale)


def coefficients_of(solution: Solution, qty: Estimates, width: int) -> Estimates:
    """For a design this wide, with NaN for the aliased."""
    root, values = (solution.padded(own, width) for own in (solution.root, solution.estimates))
    return qty.linear(root, values)
