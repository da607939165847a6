"""The one record of what was fitted, found and assumed. Every sentence follows from it.

A computation that the data rule out leaves its reason instead.
"""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from lmpick.arguments import check_whole
from lmpick.design.response import BackTransform, known_back_transform
from lmpick.diagnostics.checks import Checks, check
from lmpick.diagnostics.serial import SerialCorrelation, serial_correlation
from lmpick.errors import LmpickError, LmpickWarning
from lmpick.model.covariance import with_own_covariance
from lmpick.model.record import Model
from lmpick.resampling.inference import ValidIntervals, infer
from lmpick.resampling.stability import Resamples, stability
from lmpick.selection.penalised.result import PenalisedResult
from lmpick.selection.result import SearchResult
from lmpick.selection.subsets import SubsetResult
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.report.importance import Importance, importances
from lmpick.show.report.outcome import Outcome
from lmpick.show.report.page import Content, Omitted, pictured
from lmpick.show.report.reproduction import keywords
from lmpick.validation.held_out import HeldOut, ValidationOptions, validate_terms
from lmpick.validation.schedule import seconds_for

Result = TypeVar("Result")

# Shares of the time limit. The error by size takes as much again as the validation.
VALIDATION, STABILITY, PICTURES = 0.15, 0.6, 0.1
REFITTED = "The penalty is set by a search, and only the selection's report can repeat that."


def tried(what: str, work: Callable[[], Result]) -> Result | Omitted:
    try:
        return work()
    except LmpickError as error:
        return Omitted(what, str(error))


def part(what: str, make: Callable[[], Iterable[Content]]) -> list[Content]:
    blocks = tried(what, lambda: list(make()))
    return [blocks] if isinstance(blocks, Omitted) else blocks


def picture(what: str, chart: Callable[[], Chart]) -> list[Content]:
    return part(what, lambda: [pictured(chart(), what)])


@dataclass(frozen=True)
class Repeats:
    """A search, and what repeating it shows. None is for what this kind of search never has."""

    asked: SearchResult
    choice: SearchResult  # the same, with the standard errors that the report uses
    validation: HeldOut | Omitted
    stability: Resamples | Omitted | None
    inference: ValidIntervals | Omitted | None
    picture_seconds: float | None
    calls: tuple[str, ...]  # the code that repeats it

    @property
    def regained(self) -> bool:
        """Whether the chosen model has rows that its validation and its intervals lack."""
        return self.choice.model.stats.n != self.choice.sample.n


@dataclass(frozen=True)
class Evidence:
    model: Model  # with the standard errors that the report uses
    checks: Checks | Omitted
    held_out: HeldOut | Omitted  # on the model's own rows
    search: Repeats | None = None
    series: SerialCorrelation | None = None  # what made the report allow for time, unasked

    @cached_property
    def outcome(self) -> Outcome:
        return Outcome.of(self.model)

    @cached_property
    def sample(self) -> DrawnRows:
        return DrawnRows(self.model)

    @cached_property
    def predictors(self) -> list[Importance]:
        return [] if self.model.saturated else importances(self.sample)

    @property
    def shrunk(self) -> bool:
        return self.model.design.penalised

    @property
    def tests_hold(self) -> bool:
        """Whether the model's own standard errors may be shown."""
        return not (self.shrunk or self.model.searched)

    @property
    def fixed_terms(self) -> bool:
        """Whether the held-out errors are of the terms as they stand, and not of a search."""
        return self.search is None or self.search.regained

    @property
    def order(self) -> str | None:
        """The column of times, whether it was named or found."""
        if isinstance(self.held_out, HeldOut) and self.held_out.order is not None:
            return self.held_out.order
        return self.model.training.dataset.options.order if self.model.training else None

    @property
    def independent(self) -> bool:
        """Whether a figure that takes the rows as independent may be shown."""
        options = self.model.training.dataset.options if self.model.training else None
        named = options is not None and (options.cluster is not None or options.robust == "HAC")
        return not (named or self.order or self.found("serial_correlation", "clustered"))

    def found(self, *kinds: str) -> bool:
        return isinstance(self.checks, Checks) and any(
            finding.kind in kinds for finding in self.checks.findings
        )


def gather(
    result: Model | SearchResult,
    seed: int,
    folds: int | None,
    resamples: int,
    time_limit: float | None,
) -> Evidence:
    # A wrong option is the caller's mistake, and must not pass for a limit of the data.
    check_whole("seed", seed, 0)
    check_whole("resamples", resamples, 2)
    if folds is not None:
        check_whole("folds", folds, 2)
    seconds = seconds_for(None, time_limit)
    given = (result.model if isinstance(result, SearchResult) else result).anonymous
    splits: dict[str, Any] = {"seed": seed} | ({} if folds is None else {"folds": folds})
    transformed = known_back_transform(given.design) not in (None, BackTransform())
    if transformed and given.family.is_linear:
        splits["scale"] = "response"
    model, series = _in_time(given)
    search = None
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LmpickWarning)  # the report itself says what was cut short
        if isinstance(result, SearchResult):
            same = result if series is None else replace(result, dataset=model.data("").dataset)
            search = _repeats(result, same, splits, resamples, seconds)
        found: HeldOut | Omitted = Omitted("validation", REFITTED)
        if search is not None and not search.regained:
            found = search.validation
        elif not (given.design.penalised or given.saturated):
            found = tried("validation", lambda: validate_terms(given, ValidationOptions(**splits)))
    return Evidence(model, tried("checks", lambda: check(model)), found, search, series)


def _in_time(model: Model) -> tuple[Model, SerialCorrelation | None]:
    """Where validation would hold out the future, the standard errors allow for time as well."""
    data = model.training
    if data is None or model.covariance or model.design.penalised or model.saturated:
        return model, None
    found = serial_correlation(model)
    if found is None or found.test.order is None or found.untimed:
        return model, None
    dataset = data.dataset.with_options(robust="HAC", order=found.test.order)
    dated = replace(model, training=replace(data, dataset=dataset))
    allowing = tried("errors", lambda: with_own_covariance(dated, dataset.options))
    return (allowing, found) if isinstance(allowing, Model) else (model, None)


def _repeats(
    asked: SearchResult,
    choice: SearchResult,
    splits: dict[str, Any],
    resamples: int,
    seconds: float | None,
) -> Repeats:
    def share(part: float) -> float | None:
        return None if seconds is None else round(part * seconds, 6)

    folding, seed = ValidationOptions(**splits), splits["seed"]
    options: dict[str, dict[str, Any]] = {"validate": splits | {"time_limit": share(VALIDATION)}}
    held_out = tried("validation", lambda: asked.validate(folding, share(VALIDATION)))
    steady: Resamples | Omitted | None = None
    valid: ValidIntervals | Omitted | None = None
    # Ridge regression and the blend keep every term, so they make no choice that could waver.
    if not isinstance(asked, PenalisedResult) or asked.penalty.mixture:
        options["stability"] = {
            "resamples": resamples,
            "seed": seed,
            "time_limit": share(STABILITY),
        }
        steady = tried("stability", lambda: stability(asked, **options["stability"]))
    if isinstance(asked, SubsetResult):
        options["infer"] = {"seed": seed}
        valid = Omitted("valid intervals", "They need the full model.")
        if asked.has_full:
            valid = tried("valid intervals", lambda: infer(asked, **options["infer"]))
    outcomes = {"validate": held_out, "stability": steady, "infer": valid}
    calls = tuple(
        f"sel.{verb}({', '.join(keywords(own))})"
        for verb, own in options.items()
        if not isinstance(outcomes[verb], Omitted)
    )
    return Repeats(asked, choice, held_out, steady, valid, share(PICTURES), calls)
