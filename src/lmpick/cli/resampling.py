"""The flags of `lmpick select` that repeat the search."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import lmpick as lp
from lmpick.cli.options import Reading
from lmpick.cli.output import Output
from lmpick.cli.parameters import OTHER, Section, flag, text
from lmpick.cli.searching import uses_folds
from lmpick.errors import OptionError
from lmpick.show.views.validation import by_size_view


@dataclass(frozen=True)
class Resampling:
    """An option of one of the four verbs asks for that verb too."""

    validate: Annotated[
        bool, flag("validate", "Cross-validate the whole search."), Section("Validation")
    ] = False
    folds: Annotated[
        int | None, text("N", "The number of folds, also for --criterion cv; by default 10.")
    ] = None
    repeats: Annotated[int | None, text("N", "How many times to draw the folds.")] = None
    test: Annotated[str | None, text("SHARE|FILE", "Validate on a test set instead.")] = None
    by: Annotated[str | None, text("COLUMN", "Hold out its groups whole.")] = None
    by_row: Annotated[
        bool, flag("by-row", "Hold out and resample single rows, despite --cluster.")
    ] = False
    random_folds: Annotated[bool, flag("random-folds", "Do not hold out the future.")] = False
    scale: Annotated[
        str | None, text("NAME", "The scale of the errors and of the SQL: model or response.")
    ] = None
    unseen: Annotated[
        str | None, text("RULE", "For new levels in a fold: average, null, error.")
    ] = None
    by_size: Annotated[bool, flag("by-size", "The held-out error of each model size.")] = False
    stability: Annotated[
        bool,
        flag("stability", "How the choice varies over resamples."),
        Section("Stability and averaging"),
    ] = False
    resamples: Annotated[int | None, text("N", "How many to draw; by default 1000.")] = None
    share: Annotated[float | None, text("SHARE", "The rows in a subsample; by default 0.5.")] = None
    draw_by: Annotated[str | None, text("COLUMN", "Resample its groups whole.")] = None
    infer: Annotated[
        bool,
        flag("infer", "Intervals and tests that allow for the search."),
        Section("Intervals after the search"),
    ] = False
    infer_method: Annotated[str | None, text("NAME", "simultaneous, full or randomise.")] = None
    level: Annotated[float | None, text("SHARE", "The confidence level; by default 0.95.")] = None
    gamma: Annotated[float | None, text("N", "The noise of randomise; by default 1.")] = None
    max_models: Annotated[int | None, text("N", "Past N models, use Scheffé's bound.")] = None
    average: Annotated[
        bool,
        flag("average", "Average the models by Akaike weights."),
        Section("Stability and averaging"),
    ] = False
    seed: Annotated[int | None, text("N", "The random seed; by default 0."), Section(OTHER)] = None

    @property
    def files(self) -> list[Path]:
        return [] if self.test is None else [Path(os.path.expanduser(self.test))]

    def for_search(self, search: Mapping[str, Any]) -> dict[str, Any]:
        if uses_folds(search):
            return self._given("folds", "seed")
        if self.seed is not None and not {*self.verbs(search)} - {"average"}:
            raise OptionError("--seed applies to --validate, --stability, --infer, --criterion cv.")
        return {}

    def verbs(self, search: Mapping[str, Any]) -> list[str]:
        folds = self.folds is not None and not uses_folds(search)
        asked = {
            "validate": any(
                [self.by_size, folds, self.random_folds, self.by_row and not self.stability]
            )
            or self._given("repeats", "test", "by", "scale", "unseen"),
            "stability": self._given("resamples", "share", "draw_by"),
            "infer": self._given("infer_method", "level", "gamma", "max_models"),
            "average": False,
        }
        return [verb for verb, implied in asked.items() if implied or getattr(self, verb)]

    def sections(self, selection: lp.Selection, reading: Reading) -> Iterator[Output]:
        verbs = self.verbs(_search_of(selection))
        if "validate" in verbs:
            yield self._validation(selection, reading)
        if "stability" in verbs:
            options = self._given("resamples", "share", "seed") | self._clusters(self.draw_by)
            stability = selection.stability(**options)
            yield Output.of_wrapper("stability", stability)
        if "infer" in verbs:
            options = self._given("level", "gamma", "max_models", "seed")
            inference = selection.infer(self.infer_method, **options)
            yield Output.of_wrapper("inference", inference, called=("coefficients", "tests"))
        if "average" in verbs:
            yield Output.of_wrapper("average", selection.average(), called=["coefficients"])

    def _validation(self, selection: lp.Selection, reading: Reading) -> Output:
        options = self._given("folds", "repeats", "seed", "scale", "unseen") | self._clusters(
            self.by
        )
        if self.random_folds:
            options["order"] = False
        if self.test is not None:
            try:
                options["test"] = float(self.test)
            except ValueError:
                options["test"] = reading.open(self.test)
            if uses_folds(_search_of(selection)):  # the folds were the search's own
                options.pop("folds", None)
        validation = selection.validate(**options)
        if not self.by_size:
            return Output.of_wrapper(
                "validation", validation, skipped=("by_size", "unproven_by_size")
            )
        section = Output.of_wrapper("validation", validation)
        return Output(section.data, [*section.elements, *by_size_view(validation.record)])

    def _clusters(self, column: str | None) -> dict[str, Any]:
        return {"by": False if column is None and self.by_row else column}

    def _given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}


def _search_of(selection: lp.Selection) -> dict[str, Any]:
    return {"method": selection.method, "criterion": selection.criterion}
