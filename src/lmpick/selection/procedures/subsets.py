"""The searches among subsets of the terms, exact or greedy, as a procedure."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from lmpick.errors import OptionError
from lmpick.formula.terms import Terms
from lmpick.model.fitted import Fitted
from lmpick.model.sample import Sample
from lmpick.passes.dataset import Dataset
from lmpick.passes.options import ModelOptions
from lmpick.passes.rows import require_memory
from lmpick.search.methods import METHODS, Outcome
from lmpick.search.methods.base import DEFAULT_TOP
from lmpick.search.options import SearchOptions
from lmpick.search.problem import Subset
from lmpick.selection.curves import numbers_of, with_curves, without_empty_curves
from lmpick.selection.search import Search
from lmpick.selection.subsets import SubsetResult
from lmpick.selection.units import Units, units_of
from lmpick.validation.curve import CrossValidated, Curve
from lmpick.validation.procedure import Chosen, Path, Procedure

GRACE = 0.4  # seconds past the time limit, for the steps that finish a search
BATCH = 16  # sizes fitted between two looks at the clock
SEARCHING = 0.7  # of a path's time; the rest is for fitting what it finds
SLACK = 0.02  # seconds


@dataclass(frozen=True)
class SubsetSearch(Procedure):
    """Its details are an `Outcome`."""

    options: SearchOptions
    units: Units
    punctual: bool = False  # a greedy search too must stop at the time limit

    @property
    def needs_rows(self) -> bool:
        return self.options.asked_criterion.needs_rows

    def choose(self, sample: Sample, seconds: float | None) -> Chosen:
        outcome = Search(self.options, self.units, sample).run(seconds, self._stop(seconds, GRACE))
        (fit,) = sample.fit([self.units.positions(outcome.chosen.units)])
        return Chosen(fit, outcome.cut_short, outcome)

    def path(self, sample: Sample, seconds: float | None) -> Path:
        """One that must stop on time fits as many of the sizes as it can, from the smallest."""
        stop_at = self._stop(seconds, SLACK)
        seconds = seconds and (SEARCHING if self.punctual else 1) * seconds
        search = Search(replace(self.options, top=1, each_size=True), self.units, sample)
        outcome = search.run(seconds, self._stop(seconds, SLACK))
        sizes, fits = [model.size for model in outcome.models], list[Fitted]()
        step = max(1, BATCH // (1 + (sizes[0] // 100) ** 2))  # all may be large, going backward
        while len(fits) < len(sizes) and not (fits and time.time() >= stop_at):
            models = (self.of_size(outcome.models, size) for size in sizes[len(fits) :][:step])
            fits += sample.fit(self.units.positions(model.units) for model in models)
        complete, sizes = len(fits) == len(sizes), sizes[: len(fits)]
        cut_short = outcome.cut_short or not complete
        return Path([*sizes], fits, pl.Series("size", sizes), cut_short, complete, outcome)

    def recoded(self, chosen: Chosen, sample: Sample) -> Fitted:
        return sample.fit([chosen.fit.terms])[0]

    def of_size(self, models: Sequence[Subset], size: int) -> Subset:
        """With factors a size may have only a poor model, and a smaller one then stands for it."""
        within = [model for model in models if model.size <= size]
        exact = METHODS[self.options.method].exact
        return min(within, key=lambda model: model.rss) if exact else within[-1]

    def _stop(self, seconds: float | None, grace: float) -> float:
        return time.time() + seconds + grace if self.punctual and seconds is not None else math.inf


def _prepare(
    options: SearchOptions, model: ModelOptions
) -> Callable[[Dataset, Terms], SubsetResult]:
    method, criterion = METHODS[options.method], options.asked_criterion
    for name in ("folds", "seed"):
        if getattr(options, name) is not None and not criterion.cross_validated:
            raise OptionError(f"In a search, {name} applies only to the criterion 'cv'.")
    for name in ("penalty", "mixture"):
        if getattr(options, name) is not None:
            raise OptionError(f"{name} is for the methods lasso, ridge and elastic_net.")
    if criterion.by_tests and method.exact:
        raise OptionError(
            "The criterion 'p' tests single moves, so it cannot rank all subsets. "
            "Choose the method forward, backward, stepwise or ranked."
        )
    if options.start is not None and not method.takes_start:
        raise OptionError(f"start applies to stepwise, forward and backward, not {options.method}.")
    if model.regains and not (method.regains and criterion.by_tests):
        raise OptionError(
            "Rows can be regained only by the method 'backward' with the criterion 'p': "
            "other criteria would compare models fitted to different rows."
        )
    if model.regains and options.each_size:
        raise OptionError("each_size compares models, so it cannot go with regained rows.")
    return partial(_select, options)


def _select(options: SearchOptions, dataset: Dataset, terms: Terms) -> SubsetResult:
    given, units, criterion = terms, units_of(terms, options), options.asked_criterion
    if criterion.needs_rows:
        require_memory(dataset.source, criterion.label)
    if options.curves:
        terms = with_curves(terms, numbers_of(dataset, terms))
    sample = Sample.of(dataset, terms, for_search=True)
    sample = replace(sample, design=without_empty_curves(sample.design))
    if sample.design.formula != given:
        units = units_of(sample.design.formula, options)
    search = Search(options, units, sample)
    search.check_rows()

    def wrapped(inner: SubsetSearch) -> Procedure:
        if not criterion.cross_validated:
            return inner
        return CrossValidated(inner, options.folds, options.seed or 0)

    first = SubsetSearch(options, units, punctual=True)
    chosen = wrapped(first).choose(sample.with_every_level(), options.time_limit)
    outcome = _by_loss(first, chosen.details) if criterion.cross_validated else chosen.details
    search.check_not_saturated(outcome)
    again = wrapped(SubsetSearch(replace(options, top=1, each_size=False), units))
    chosen = replace(chosen, details=None)
    return SubsetResult(dataset, sample, options, again, chosen, units, outcome)


def _by_loss(search: SubsetSearch, curve: Curve) -> Outcome:
    """The models of each size, with their held-out loss as their score."""
    assert curve.chosen is not None
    outcome, options = curve.path.details, search.options
    loss_at = dict(curve.table[:, :2].rows())
    models = [
        replace(model, score=loss_at[model.size] if _stands(search, model, outcome) else np.nan)
        for model in outcome.models
        if model.size in loss_at
    ]
    chosen, path = search.of_size(models, curve.table["size"][curve.chosen]), []
    for step in outcome.path:
        model = replace(step.model, score=loss_at.get(step.model.size, np.nan))
        path.append(replace(step, model=chosen if model.units == chosen.units else model))
    if not options.each_size:
        models.sort(key=lambda model: (model is not chosen, np.nan_to_num(model.score, nan=np.inf)))
        del models[options.top or DEFAULT_TOP :]
    done = METHODS[options.method].exact and not (curve.unproven or outcome.obstacle)
    found: Outcome = replace(
        outcome,
        chosen=chosen,
        models=tuple(models),
        path=tuple(path),
        optimal=done,
        gap=0.0 if done else math.inf if outcome.obstacle else None,
        cut_short=curve.unproven > 0,
        curve=curve.table.with_columns(chosen=pl.col("size") == chosen.size),
    )
    return found


def _stands(search: SubsetSearch, model: Subset, outcome: Outcome) -> bool:
    """Whether the loss at its size is its own, and not that of a smaller and better model."""
    return search.of_size(outcome.models, model.size).size == model.size


PROCEDURES = dict.fromkeys(METHODS, _prepare)
