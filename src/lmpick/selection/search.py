"""A search among subsets on one sample: from its triangle and options to a task, and the run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from lmpick.design.design import Design
from lmpick.errors import OptionError, counted
from lmpick.model.response import check_response
from lmpick.model.sample import RegainingSample, Sample
from lmpick.passes.workers import one_blas_thread
from lmpick.search.criteria import FOR_WIDE_DATA, USUAL, ScoreInputs, criterion_of
from lmpick.search.methods import METHODS, Method, Outcome, Task
from lmpick.search.options import SearchOptions
from lmpick.search.problem import Problem
from lmpick.search.setup import press_of, problem_of
from lmpick.selection.deviances import UnitDeviances
from lmpick.selection.units import Units

WIDE_REMEDY = "Choose the criterion ebic, the default on such data, or set max_size (--max-size)."


@dataclass(frozen=True)
class Search:
    options: SearchOptions
    units: Units
    sample: Sample  # its design is that of the largest model, coded for search

    @property
    def method(self) -> Method:
        return METHODS[self.options.method]

    @property
    def candidates(self) -> int:
        """The largest model's columns."""
        return self.sample.design.ordinary.width

    @property
    def is_wide(self) -> bool:
        triangle = self.sample.triangle
        return 2 * self.candidates > triangle.distinct - triangle.absorbed

    @property
    def criterion(self) -> str | float:
        if self.options.criterion is None:
            return FOR_WIDE_DATA if self.is_wide else USUAL
        return self.options.criterion

    def check_rows(self) -> None:
        """Refuse data that cannot support the search, counting copied rows once."""
        if offer := (criterion := self.options.asked_criterion).needs:
            self.sample.family.require(offer, f"The criterion {criterion.label}")
        triangle, design, row_counts = (
            self.sample.triangle,
            self.sample.design,
            self.sample.row_counts,
        )
        n, width = triangle.n, design.width
        if n < 2 or (n <= width + design.formula.intercept and row_counts.costliest):
            raise row_counts.shortage(
                f"The search has {counted(n, 'row')} for {counted(width, 'column')}.", ""
            )
        check_response(self.sample)
        if triangle.distinct < n:
            self.inputs(triangle.distinct)

    def inputs(self, rows: int) -> ScoreInputs:
        """What the criterion needs, or an error if so many rows cannot support the search."""
        options, problem, n = self.options, self.problem(), self.sample.triangle.n
        rss, size = problem.measure(range(len(problem.units)))
        df_residual = problem.df_residual(size)
        saturates = df_residual <= n - rows
        capped = criterion_of(self.criterion).suits_wide_data and (
            options.criterion is None or saturates
        )
        if capped and options.max_size is None:
            problem = replace(problem, max_size=_safe_size(problem))
        self._check(problem, rows if saturates else None, capped)
        # Copies of rows leave degrees of freedom, and no residual to go with them.
        copies = df_residual <= n - self.sample.triangle.distinct
        unknown = df_residual <= 0 or (copies and not options.asked_criterion.needs_variance)
        variance = math.nan if unknown or problem.likelihood else rss / df_residual
        return ScoreInputs(problem, variance, candidates=self.candidates)

    def run(self, seconds: float | None, stop_at: float = math.inf) -> Outcome:
        """Only an exact search is held to `seconds`. No step is taken past `stop_at`."""
        options = replace(self.options, criterion=self.criterion)
        criterion = criterion_of(self.criterion)
        # The copies in a bootstrap sample are meant, so here every row counts.
        sample, inputs = self.sample, self.inputs(self.sample.triangle.n)
        if criterion.needs_rows:
            sample.design.require_leverage(criterion.label)
            block = sample.source.whole(self.sample.design, criterion.label)
            press = press_of(
                inputs.problem,
                self.sample.triangle,
                block.matrix,
                block.weights,
                block.absorbed_leverage(),
            )
            inputs = replace(inputs, press=press)
        # With regained rows each size has its own, so the elimination must go to its end.
        if to_the_end := options.each_size and sample.options.regains:
            options = replace(options, each_size=False, p_enter=0.0, p_remove=0.0)
        refresh = self._regained if sample.regains else None
        task = Task(options, inputs, self.units.start, seconds, stop_at, sample.threads, refresh)
        with one_blas_thread():  # the calls are many and small, and BLAS threads wait on each other
            outcome = self.method.search(task)
        if not to_the_end:
            return outcome
        by_size = {step.model.size: step.model for step in outcome.path}
        sizes = [size for size in sorted(by_size) if size <= inputs.problem.max_size]
        return replace(outcome, models=tuple(by_size[size] for size in sizes))

    def by_size(self, outcome: Outcome, up_to: int | None = None) -> Outcome:
        """The same search with one model of every size that it can reach, smallest first."""
        largest = outcome.task.problem.max_size
        outcome = replace(outcome, task=replace(outcome.task, stop_at=math.inf))
        with one_blas_thread():
            return self.method.by_size(outcome, largest if up_to is None else min(up_to, largest))

    def design_of(self, units: Iterable[int]) -> Design:
        """The terms keep the order of the formula, however they entered."""
        return self.sample.design.with_terms(sorted(self.units.positions(units)))

    def problem(self) -> Problem:
        return self._problem(self.sample, map(self.sample.columns, self.units.terms))

    def _problem(self, sample: Sample, columns: Iterable[Iterable[int]]) -> Problem:
        units, intercept = self.units, sample.design.formula.intercept
        problem = problem_of(
            sample.triangle, intercept, columns, units.needs, units.forced, self.options.max_size
        )
        if sample.family.is_linear:
            return problem
        return replace(problem, likelihood=UnitDeviances(sample, problem))

    def _regained(self, members: Sequence[int]) -> Problem:
        """The problem on every row that is complete for these units; the others are empty."""
        assert isinstance(self.sample, RegainingSample)
        positions = sorted(self.units.positions(members))
        place = {column: index for index, column in enumerate(self.sample.columns(positions))}
        columns = (
            [place[c] for c in self.sample.columns(own) if c in place] for own in self.units.terms
        )
        return self._problem(self.sample.of_terms(positions), columns)

    def saturated(self, size: int) -> bool:
        """Whether a model has nearly a coefficient for each distinct row, and so fits anything."""
        rows, intercept = self.sample.triangle.distinct, self.sample.design.formula.intercept
        rows -= self.sample.triangle.absorbed
        return self.candidates + intercept >= rows and size + intercept >= rows - max(1, rows // 10)

    def check_not_saturated(self, outcome: Outcome) -> None:
        """Unless the user set the size, or chose a criterion that goes all the way."""
        chosen, criterion = outcome.chosen, outcome.task.criterion
        asked = self.options.max_size is not None or (
            criterion.never_stops and not criterion.cross_validated
        )
        if not asked and set(chosen.units) != self.units.forced and self.saturated(chosen.size):
            raise self.sample.row_counts.shortage(
                f"The search by {criterion.label} went on to size {chosen.size:,} on "
                f"{self._rows()}. "
                "So large a model fits any response, and is no finding.",
                WIDE_REMEDY if self.options.criterion is not None else "Set max_size (--max-size).",
            )

    def _rows(self) -> str:
        n, distinct = self.sample.triangle.n, self.sample.triangle.distinct
        return (
            counted(n, "row") if distinct == n else f"{counted(distinct, 'distinct row')} of {n:,}"
        )

    def _check(self, problem: Problem, too_few: int | None, capped: bool) -> None:
        """`too_few` is the number of rows, if the largest model uses them up."""
        options, shortage = self.options, self.sample.row_counts.shortage
        if too_few is not None:
            rows = self._rows()
            width = len(self.sample.design.ordinary.names)
            largest = f"The largest model has {counted(width, 'coefficient')} for {rows}"
            if options.asked_criterion.needs_variance:
                raise shortage(
                    f"{largest}, so it gives {options.asked_criterion.label} no estimate of the "
                    "error variance.",
                    "Choose another criterion, such as bic or aicc.",
                )
            if self.method.exact and options.max_size is None and not capped:
                raise shortage(
                    f"{largest}, so some subset fits perfectly and no criterion has a meaningful "
                    "optimum.",
                    WIDE_REMEDY,
                )
            if problem.df_residual(problem.measure(self.units.start)[1]) <= problem.n - too_few:
                width = len(self.design_of(self.units.start).names)
                raise shortage(
                    f"The starting model has {counted(width, 'coefficient')} for {rows}, which "
                    f"leaves no residual degrees of freedom, so {options.method} selection cannot "
                    "start.",
                    "Start from fewer terms, or leave the method and the criterion to lmpick.",
                )
        if problem.forced and (size := problem.measure(problem.forced)[1]) > problem.max_size:
            raise OptionError(
                f"The included terms already have size {size}, and max_size is {problem.max_size}."
            )


def _safe_size(problem: Problem) -> int:
    """n / log n, on top of the forced terms if they alone reach that."""
    rows = problem.n - problem.absorbed
    size, forced = int(rows / math.log(max(rows, 3))), problem.measure(problem.forced)[1]
    return min(problem.max_size, size if forced < size else forced + size)
