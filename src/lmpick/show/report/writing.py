"""Putting a report together, and writing it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from lmpick.errors import OptionError, counted, suggestion
from lmpick.files import HTML, PathLike, replacing
from lmpick.model.record import Model
from lmpick.selection.subsets import SubsetResult
from lmpick.show.document import Element, paragraph
from lmpick.show.equation import equation
from lmpick.show.report import sections
from lmpick.show.report.answer import answer
from lmpick.show.report.evidence import Evidence, gather
from lmpick.show.report.opening import opening
from lmpick.show.report.page import Content, Omitted, Section, listing_box, page
from lmpick.show.report.reproduction import call, changed, keywords, versions
from lmpick.show.report.search_sections import of_search
from lmpick.sources.base import STANDARD_INPUT

RESAMPLES, SECONDS = 250, 20.0
OPTIONS = {
    "title": None,
    "plane": None,
    "seed": 0,
    "folds": None,
    "resamples": RESAMPLES,
    "time_limit": SECONDS,
}


@dataclass(frozen=True)
class Report:
    path: Path
    equation: str
    answer: Sequence[Element]
    omitted: Sequence[Omitted]


def write(
    result: Model | SubsetResult,
    path: PathLike,
    *,
    title: str | None = None,
    plane: bool | None = None,
    seed: int = 0,
    folds: int | None = None,
    resamples: int = RESAMPLES,
    time_limit: float | None = SECONDS,
    command: str | None = None,
    **unknown: object,
) -> Report:
    """`command` is the command line that asked for the report, if one did."""
    for name in unknown:
        raise OptionError(f"A report has no option '{name}'. {suggestion(name, OPTIONS)}")
    model = result.model if isinstance(result, SubsetResult) else result
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"A report needs the path of a file, not a {type(path).__name__}.")
    given = dict(zip(OPTIONS, (title, plane, seed, folds, resamples, time_limit), strict=True))
    given = {name: value for name, value in given.items() if value != OPTIONS[name]}
    # Opened first, so that a path that cannot be written costs no waiting.
    with replacing(path, model.inputs, HTML) as stream:
        evidence = gather(result, seed, folds, resamples, time_limit)
        words, fitted = answer(evidence), equation(model)
        search = evidence.search
        again = ", ".join([repr(Path(path).name), *keywords(given)])
        parts = [
            Section("answer", "The answer", opening(words, fitted)),
            sections.predictors(words),
            sections.equation(fitted),
            sections.data(evidence),
            sections.validation(evidence),
            *(of_search(search) if search else [sections.estimates(evidence)]),
            sections.fitted(evidence, plane),
            sections.diagnostics(evidence),
            _reproduction(evidence, command, again),
        ]
        if title is None:
            title = f"A linear model of {words.outcome}"
        html = page(str(title), _byline(model), parts)
        stream.write(html.encode(errors="backslashreplace"))
    omitted = [block for part in parts for block in part.blocks if isinstance(block, Omitted)]
    return Report(Path(os.path.expanduser(path)), fitted, words.elements(), omitted)


def _byline(model: Model) -> str:
    origin = model.training
    source = "a saved model" if origin is None else origin.dataset.source.name
    if len(model.inputs) == 1 and model.inputs[0] != STANDARD_INPUT:
        source = model.inputs[0].name
    rows = counted(model.stats.n, "row")
    return f"Fitted to {rows} of {source}. Written on {date.today().isoformat()}."


def _reproduction(evidence: Evidence, command: str | None, arguments: str) -> Section:
    model, code = evidence.model, list[Content]()
    if command is not None:
        code += [listing_box(command), paragraph("Or, in Python:")]
    if model.training is None:
        code.append(Omitted("call", "A saved model does not record where its rows came from."))
    elif evidence.search is not None:
        search = evidence.search.choice.search
        made = call(
            "select", search.sample.design.formula, model.training.dataset, changed(search.options)
        )
        code.append(listing_box("\n".join([*made, *evidence.calls, f"sel.report({arguments})"])))
    elif model.searched:
        why = "A search made this model; the selection's report has its call."
        code.append(Omitted("call", why))
    else:
        made = call("fit", model.design.formula, model.training.dataset, {})
        code.append(listing_box("\n".join([*made, f"fit.report({arguments})"])))
    return Section("reproduce", "To reproduce it", [*code, paragraph(versions())])
