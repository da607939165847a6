"""What any procedure of `select` leaves behind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from lmpick.design.design import Design
from lmpick.design.learning import Summariser
from lmpick.formula.syntax import names_in
from lmpick.model.fitting import estimate
from lmpick.model.record import Model
from lmpick.model.sample import Sample
from lmpick.model.saturation import supports_all_columns
from lmpick.passes.dataset import Dataset, statistics_of
from lmpick.passes.discreet import dataset_on
from lmpick.search.options import SearchOptions
from lmpick.validation.held_out import HeldOut, ValidationOptions, validate
from lmpick.validation.procedure import Chosen, Procedure
from lmpick.validation.schedule import TimeLimit, seconds_for


@dataclass(frozen=True, eq=False)
class SearchResult(ABC):
    """Each kind of procedure has a subclass, for which `show` has a view and pictures."""

    dataset: Dataset
    sample: Sample
    options: SearchOptions
    procedure: Procedure  # as it is to be repeated on other rows
    chosen: Chosen  # from `sample.with_every_level()`

    @property
    @abstractmethod
    def model(self) -> Model:
        """The chosen model."""

    @property
    def criterion_name(self) -> str | float | None:
        """The one named, or the default for these data."""
        return self.options.criterion

    @property
    def forced(self) -> list[int]:
        """The positions of the terms that are in every model."""
        return []

    @property
    def resampled(self) -> Procedure:
        """The procedure as `stability` repeats it."""
        return self.procedure

    @cached_property
    def design(self) -> Design:
        return self.sample.design.with_terms(self.chosen.fit.terms)

    @property
    def terms(self) -> list[str]:
        return self.design.formula.labels

    @cached_property
    def full(self) -> Model:
        """An error if it has as many coefficients as rows."""
        return estimate(self.dataset, self.sample.restricted(self.sample.design.ordinary))

    @cached_property
    def has_full(self) -> bool:
        return supports_all_columns(self.sample.triangle, self.sample.design.formula.intercept)

    @cached_property
    def regainable(self) -> int:
        """How many more rows `refitted` has. It takes a pass if columns not chosen lack values."""
        own, sample = self.design.trimmed(), self.sample
        unchosen = sample.design.formula.variables.keys() - own.formula.variables.keys()
        others = {n for k in unchosen for n in [k, *names_in(sample.design.nodes[k])]}
        if sample.regains or others.isdisjoint(sample.row_counts.missing):
            return 0
        found = statistics_of(sample.parts, sample.source.workers, Summariser(own))
        return found.row_counts.used - sample.row_counts.used

    def validate(self, options: ValidationOptions, time_limit: TimeLimit = ...) -> HeldOut:
        seconds = seconds_for(self.options.time_limit, time_limit)
        sample = self.sample.with_every_level()
        return validate(sample, self.procedure, self.chosen, lambda: self.model, options, seconds)

    def __getstate__(self) -> dict[str, Any]:
        sample = self.sample.for_pickle(regainable=True)
        dataset = dataset_on(self.dataset, sample.source, sample.design)
        return vars(replace(self, dataset=dataset, sample=sample))
