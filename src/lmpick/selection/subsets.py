"""A finished search among subsets, and the models that it leads to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

from lmpick.arguments import check_whole
from lmpick.errors import OptionError
from lmpick.model.fitting import estimate, estimate_terms
from lmpick.model.record import Model
from lmpick.model.sample import Sample
from lmpick.search.criteria import Criterion
from lmpick.search.methods import Outcome
from lmpick.search.problem import Problem
from lmpick.selection.deviances import UnitDeviances
from lmpick.selection.result import SearchResult
from lmpick.selection.search import Search
from lmpick.selection.units import Units


@dataclass(frozen=True, eq=False)
class SubsetResult(SearchResult):
    units: Units
    outcome: Outcome

    def __getstate__(self) -> dict[str, Any]:
        """A likelihood reads rows, so it too must have those that a pickle may hold."""
        state, outcome = super().__getstate__(), self.outcome
        samples = {self.sample: state["sample"]}

        def kept(problem: Problem) -> Problem:
            if not isinstance(own := problem.likelihood, UnitDeviances):
                return problem
            if own.sample not in samples:
                samples[own.sample] = own.sample.for_pickle(regainable=False)
            return replace(problem, likelihood=replace(own, sample=samples[own.sample]))

        inputs = replace(outcome.task.inputs, problem=kept(outcome.task.problem))
        path = tuple(replace(step, problem=kept(step.problem)) for step in outcome.path)
        task = replace(outcome.task, inputs=inputs)
        return state | {"outcome": replace(outcome, task=task, path=path)}

    @cached_property
    def search(self) -> Search:
        return Search(self.options, self.units, self.sample)

    @property
    def criterion(self) -> Criterion:
        return self.outcome.task.criterion

    @property
    def criterion_name(self) -> str | float:
        return self.search.criterion

    @property
    def forced(self) -> list[int]:
        return self.units.positions(self.units.forced)

    @cached_property
    def model(self) -> Model:
        return self.model_of(self.outcome.chosen.units, self.outcome)

    @cached_property
    def refitted(self) -> Model:
        """The chosen terms, on every row that is complete for them."""
        dataset = replace(self.dataset, notes=())  # those are about the rows of the search
        model = estimate_terms(dataset, self.design.trimmed().formula)
        return self._searched(model, self.model.cut_short)

    def model_of(self, units: Sequence[int], found_by: Outcome | None = None) -> Model:
        design = self.search.design_of(units)
        if self.sample.regains:
            sample = Sample.of(self.dataset, design.trimmed().formula)
        else:
            sample = self.sample.restricted(design)
        # With no optimality gap left, only the rivals are in doubt.
        cut_short = found_by is not None and found_by.cut_short and found_by.gap != 0
        return self._searched(estimate(self.dataset, sample), cut_short)

    def _searched(self, model: Model, cut_short: bool) -> Model:
        return replace(model, searched=True, cut_short=cut_short, candidates=self.search.candidates)

    def at(self, size: int) -> Model:
        check_whole("size", size, 0)
        outcome = self.outcome
        known = [outcome.chosen, *(step.model for step in reversed(outcome.path))]
        if self.options.each_size or outcome.optimal:
            known[1:1] = outcome.models
        if all(model.size != size for model in known):
            smallest = outcome.task.problem.measure(outcome.task.problem.forced)[1]
            outcome = self.search.by_size(outcome, max(size, smallest))
            known = list(outcome.models)
        for model in known:
            if model.size == size:
                return self.model_of(model.units, outcome)
        nearest = max((model.size for model in known if model.size < size), default=None)
        reason = (
            "Size counts coefficients without the intercept, so a factor or group takes several."
        )
        if size > self.outcome.task.problem.max_size:
            reason = f"The largest size allowed is {self.outcome.task.problem.max_size}."
        below = "" if nearest is None else f"; the next below is {nearest}"
        raise OptionError(f"This search has no model of size {size}{below}. {reason}")

    def smallest(self, within: float) -> Model:
        if not isinstance(within, Real) or not 0 <= within <= 1:
            raise OptionError(f"within is a share from 0 to 1, not {within!r}.")
        if self.outcome.task.problem.n != self.sample.triangle.n:
            raise OptionError("Rows were regained, so R² cannot be compared with the full model's.")
        problem, stats = self.outcome.task.problem, self.full.stats
        total, full = problem.deviance([])[0], getattr(stats, "within_r_squared", stats.r_squared)
        if problem.likelihood:  # as the search sees it, without Firth's correction
            full = 1 - problem.deviance(range(len(problem.units)))[0] / total
        wanted = (1 - within) * full - 1e-12
        # No model larger than a known good one need be searched for.
        enough = [m.size for m in self.outcome.models if 1 - m.rss / total >= wanted]
        by_size = self.search.by_size(self.outcome, min(enough, default=None))
        for model in by_size.models:
            if 1 - model.rss / total >= wanted:
                return self.model_of(model.units, by_size)
        raise OptionError(f"No model that max_size allows is within {within:.3g} of the full R².")
