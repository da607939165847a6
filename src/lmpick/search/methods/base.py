"""What a method is, what it is given, and what it finds."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

import polars as pl

from lmpick.errors import DataError
from lmpick.search.criteria import Criterion, Score, ScoreInputs
from lmpick.search.greedy import Step
from lmpick.search.options import SearchOptions
from lmpick.search.problem import Problem, Subset, best_first

DEFAULT_TOP = 5


@dataclass(frozen=True)
class Task:
    options: SearchOptions  # with the criterion settled
    inputs: ScoreInputs
    start: tuple[int, ...]
    seconds: float | None
    stop_at: float  # by the wall clock; steps are not taken past it
    threads: int | None
    refresh: Callable[[Sequence[int]], Problem] | None  # the problem on these units' own rows

    @property
    def problem(self) -> Problem:
        return self.inputs.problem

    @property
    def criterion(self) -> Criterion:
        return self.options.asked_criterion

    @cached_property
    def score(self) -> Score | None:
        """None for a criterion that tests each move."""
        return self.criterion.scores(self.inputs) if self.criterion.scores else None

    @property
    def kept(self) -> int:
        """How many models a search that ranks them all keeps, in all or of each size."""
        return self.options.top or (1 if self.options.each_size else DEFAULT_TOP)

    def on(self, problem: Problem, **options: Any) -> "Task":
        """The same for another problem, or with other options."""
        inputs = replace(self.inputs, problem=problem)
        return replace(self, inputs=inputs, options=replace(self.options, **options))

    def undefined(self) -> DataError:
        return DataError(
            f"{self.criterion.label} is undefined for every model that the search reached: each "
            f"has {self.criterion.undefined_with}. Choose another criterion, or force in "
            "fewer terms."
        )


@dataclass(frozen=True)
class Outcome:
    task: Task  # with regained rows, its problem is that of the last step
    chosen: Subset
    models: tuple[Subset, ...]
    path: tuple[Step, ...] = ()
    optimal: bool = False
    gap: float | None = None
    cut_short: bool = False  # by the time limit
    curve: pl.DataFrame | None = None  # the losses by size that cross-validation chose from
    settled: bool = False  # an exact search stopped early, with no proof in reach
    obstacle: str = ""  # why it did not try for a proof, as a clause
    seconds_to_proof: float | None = None  # a rough estimate, where there was none


@dataclass(frozen=True)
class Method:
    label: str
    search: Callable[[Task], Outcome]
    by_size: Callable[[Outcome, int], Outcome]  # one model of each size up to this, smallest first
    exact: bool = False  # it ranks all models, and has no path
    adds: bool = False
    drops: bool = False
    takes_start: bool = False
    regains: bool = False  # it can take rows back as their columns leave

    @property
    def starts_full(self) -> bool:
        return self.drops and not self.adds


def ranked(models: Iterable[Subset], first: Subset | None = None) -> list[Subset]:
    """Distinct models, best first. Without scores, the nearer to the `first` in size the better."""
    distinct = list({frozenset(model.units): model for model in models}.values())
    if first is None:
        return best_first(distinct)
    others = [model for model in distinct if set(model.units) != set(first.units)]
    if math.isnan(first.score):
        return [first, *sorted(others, key=lambda m: (abs(m.size - first.size), m.size, m.rss))]
    return [first, *best_first(others)]


def per_size(models: Iterable[Subset], count: int) -> tuple[Subset, ...]:
    runs = (list(run) for _, run in groupby(sorted(models, key=_size), key=_size))
    scored = ([replace(m, score=m.rss) if math.isnan(m.score) else m for m in run] for run in runs)
    return tuple(model for run in scored for model in best_first(run)[:count])


def _size(model: Subset) -> int:
    return model.size
