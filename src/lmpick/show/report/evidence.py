"""The computations behind a report. One that the data rule out leaves its reason instead."""

import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from lmpick.arguments import check_whole
from lmpick.design.response import BackTransform, known_back_transform
from lmpick.diagnostics.checks import Checks, check
from lmpick.errors import LmpickError, LmpickWarning
from lmpick.model.record import Model
from lmpick.resampling.inference import ValidIntervals, infer
from lmpick.resampling.stability import Resamples, stability
from lmpick.selection.subsets import SubsetResult
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.report.importance import Importance, importances
from lmpick.show.report.page import Content, Omitted, pictured
from lmpick.show.report.reproduction import keywords
from lmpick.validation.held_out import HeldOut, ValidationOptions, validate_terms
from lmpick.validation.schedule import seconds_for

Result = TypeVar("Result")

# Shares of the time limit. The error by size takes as much again as the validation.
VALIDATION, STABILITY, PICTURES = 0.15, 0.6, 0.1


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
    """A search, and what repeating it shows."""

    choice: SubsetResult
    validation: HeldOut | Omitted
    stability: Resamples | Omitted
    inference: ValidIntervals | Omitted
    picture_seconds: float | None

    @property
    def regained(self) -> bool:
        """Whether the chosen model has rows that its validation and its intervals lack."""
        return self.choice.model.stats.n != self.choice.sample.n


@dataclass(frozen=True)
class Evidence:
    model: Model
    sample: DrawnRows
    predictors: list[Importance]
    checks: Checks | Omitted
    errors: HeldOut | Omitted  # on the model's own rows
    search: Repeats | None
    calls: tuple[str, ...] = ()  # the code that repeats the search

    @property
    def fixed_terms(self) -> bool:
        """Whether `errors` are of the terms as they stand, and not of a search."""
        return self.search is None or self.search.regained

    def found(self, *kinds: str) -> bool:
        return isinstance(self.checks, Checks) and any(
            finding.kind in kinds for finding in self.checks.findings
        )


def gather(
    result: Model | SubsetResult,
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
    model = (result.model if isinstance(result, SubsetResult) else result).anonymous
    splits: dict[str, Any] = {"seed": seed} | ({} if folds is None else {"folds": folds})
    if known_back_transform(model.design) not in (None, BackTransform()):
        splits["scale"] = "response"

    def share(part: float) -> float | None:
        return None if seconds is None else round(part * seconds, 6)

    options: dict[str, dict[str, Any]] = {
        "validate": splits | {"time_limit": share(VALIDATION)},
        "stability": {"resamples": resamples, "seed": seed, "time_limit": share(STABILITY)},
        "infer": {"seed": seed},
    }
    search, calls, folding = None, [], ValidationOptions(**splits)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", LmpickWarning)  # the report itself says what was cut short
        if isinstance(result, SubsetResult):
            search = Repeats(
                result,
                tried("validation", lambda: result.validate(folding, share(VALIDATION))),
                tried("stability", lambda: stability(result, **options["stability"])),
                tried("valid intervals", lambda: infer(result, **options["infer"])),
                share(PICTURES),
            )
            calls = [f"sel.{v}({', '.join(keywords(o))})" for v, o in options.items()]
        if search is None or search.regained:
            errors = tried("validation", lambda: validate_terms(model, folding))
        else:
            errors = search.validation
    sample, checks = DrawnRows(model), tried("checks", lambda: check(model))
    return Evidence(model, sample, importances(sample), checks, errors, search, tuple(calls))
