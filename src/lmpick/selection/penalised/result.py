"""What a penalty or the blend leaves behind, and the model that it leads to."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.errors import OptionError, listing
from lmpick.linalg.rank import scaled
from lmpick.model.families import Family, Totals
from lmpick.model.fitted import Fitted, linear_predictors
from lmpick.model.fitting import estimate
from lmpick.model.penalised import PenalisedModel, PenalisedSolution, Penalty, no_errors, outline
from lmpick.model.record import Model, TrainingData
from lmpick.model.response import response_notes
from lmpick.selection.penalised.net import ElasticNet, Tuning
from lmpick.selection.penalised.problem import Problem
from lmpick.selection.result import SearchResult
from lmpick.tables import table
from lmpick.validation.procedure import Procedure


@dataclass(frozen=True, eq=False)
class PenalisedResult(SearchResult):
    penalty: Penalty
    family: Family  # with its own parameters estimated
    tuned: Tuning | None  # unless the penalty was given
    folds: int | None  # how many there were, if any

    @property
    def forced(self) -> list[int]:
        return list(self.procedure.forced)  # type: ignore[attr-defined]

    @property
    def resampled(self) -> Procedure:
        """Copies of a row in a bootstrap sample would fool the folds, so the penalty is held."""
        if not isinstance(self.procedure, ElasticNet) or self.tuned is None:
            return self.procedure
        return replace(self.procedure, penalty=self.penalty.value, rows=self.sample.n)

    @cached_property
    def model(self) -> PenalisedModel:
        sample, design, fit = self.sample, self.design, self.chosen.fit
        columns, intercept = design.columns_in(sample.design), design.formula.intercept
        triangle = outline(sample.triangle, columns)
        slopes = fit.slopes[columns]
        totals = self._totals
        origin = np.append(triangle.centre(intercept)[:-1], fit.base)
        level = fit.level + (origin[:-1] - fit.origin[columns]) @ slopes
        first = 1 - intercept
        solution = PenalisedSolution(
            intercept=intercept,
            kept=np.arange(len(columns)),
            origin=origin,
            triangle=np.zeros((0, 0)),
            qty=np.zeros(len(columns) + intercept),
            shifted=np.append(level, slopes)[first:],
            estimates=np.append(fit.coefficients[0], slopes)[first:],
            rss=totals.deviance,
            exact_rss=scaled(sample.triangle.take([]), intercept).exact_rss,
        )
        return PenalisedModel(
            design,
            triangle,
            solution,
            no_errors(solution),
            sample.row_counts,
            (
                *response_notes(sample),
                *self._aliased_notes,
                *sample.source.notes,
                *self.dataset.notes,
            ),
            TrainingData(self.dataset, sample.source),
            family=self.family,
            likelihood=totals,
            penalty=self.penalty,
        )

    @cached_property
    def full(self) -> Model:
        design = replace(self.sample.design, penalised=False)
        return estimate(self.dataset, self.sample.over(self.sample.parts, design))

    @cached_property
    def tuning(self) -> Tuning:
        """For a penalty that was given, the folds are made when they are first asked for."""
        if self.tuned is not None:
            return self.tuned
        net = replace(self._net, penalty=None)
        found = net.shrunk(self._problem, net.inner_folds(self.sample), by_fold=False).tuning
        assert found is not None
        return found

    @property
    def curve(self) -> pl.DataFrame:
        return self.tuning.table.with_columns(chosen=pl.col("penalty") == self.penalty.value)

    @cached_property
    def path(self) -> pl.DataFrame:
        """`penalty, term, estimate`, for every coefficient at every penalty of the curve."""
        penalties, design = self.tuning.table["penalty"].to_numpy(), self.sample.design
        lines = self._net.lines(self._problem, penalties)
        origin = self._problem.standard.layout.origin
        lines[:, 0] += origin[-1] - lines[:, 1:] @ origin[:-1]
        names = pl.Series(design.names, dtype=pl.String)
        return table(
            {
                "penalty": np.repeat(penalties, len(names)),
                "term": pl.concat([names] * len(penalties)),
                "estimate": lines[:, 1 - design.formula.intercept :].ravel() + 0.0,
            }
        )

    @property
    def standardised_path(self) -> Floats:
        """Each slope times its column's standard deviation, with a line for each penalty."""
        spreads = outline(self.sample.triangle, [*range(self.sample.design.width)]).r
        return np.asarray(self.tuning.lines[:, 1:] * spreads[1, 1:-1] / abs(spreads[0, 0]))

    @property
    def _aliased_notes(self) -> list[str]:
        if (design := self.sample.design).absorption is None:
            return []
        live = self._problem.standard.scales[1:] > 0
        pairs = zip(design.formula.labels, design.spans, strict=True)
        if not (aliased := [label for label, span in pairs if not live[span].any()]):
            return []
        return [f"Aliased, as the absorbed factors determine them: {listing(aliased, 20)}."]

    @property
    def _net(self) -> ElasticNet:
        if not isinstance(self.procedure, ElasticNet):
            raise OptionError("The blend has no path of penalties. The method 'lasso' has one.")
        return self.procedure

    @cached_property
    def _problem(self) -> Problem:
        return replace(Problem.of(self.sample, self.forced), family=self.family)

    @property
    def _totals(self) -> Totals:
        sample, fit, intercept = self.sample, self.chosen.fit, self.sample.design.formula.intercept
        if self.family.is_linear:
            r = sample.triangle.about(np.append(fit.origin, fit.base))
            deviance = float(np.sum((r @ np.r_[fit.level, fit.slopes, -1.0]) ** 2))
            null = float(np.sum(sample.triangle.system(intercept)[:, -1] ** 2))
        else:
            deviance = float(sample.total(partial(_deviance, self.family, fit), "Scoring"))
            null = self._problem.likelihood.null.deviance
        n, before = sample.n, sample.triangle.total_unabsorbed
        totals = Totals(n, fit.size, intercept, n - intercept, deviance, null - deviance, 0.0, 0.0)
        return replace(totals, unabsorbed=before)


def _deviance(family: Family, fit: Fitted, block: Block) -> float:
    each = family.deviances(block.y, linear_predictors([fit], block)[0])
    return float(each.sum() if block.weights is None else each @ block.weights)
