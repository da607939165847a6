"""Putting a report together, and writing it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from lmpick.errors import OptionError, counted, suggestion
from lmpick.files import HTML, PathLike, replacing
from lmpick.model.record import Model
from lmpick.selection.procedures import IMPLIED
from lmpick.selection.result import SearchResult
from lmpick.show.document import Element, paragraph
from lmpick.show.report import sections
from lmpick.show.report.answer import Answer, answer
from lmpick.show.report.effects import effects
from lmpick.show.report.evidence import Evidence, gather
from lmpick.show.report.opening import opening
from lmpick.show.report.page import Content, Omitted, Section, equation_box, listing_box, page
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
    result: Model | SearchResult,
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
    model = result.model if isinstance(result, SearchResult) else result
    if not isinstance(path, str | os.PathLike):
        raise OptionError(f"A report needs the path of a file, not a {type(path).__name__}.")
    given = dict(zip(OPTIONS, (title, plane, seed, folds, resamples, time_limit), strict=True))
    given = {name: value for name, value in given.items() if value != OPTIONS[name]}
    # Opened first, so that a path that cannot be written costs no waiting.
    with replacing(path, model.inputs, HTML) as stream:
        evidence = gather(result, seed, folds, resamples, time_limit)
        words, fitted = answer(evidence), sections.fitted_equation(evidence)
        again = ", ".join([repr(Path(path).name), *keywords(given)])
        parts = [
            Section("answer", "The answer", opening(words, fitted)),
            *_evidence(evidence, words, fitted, plane),
            _reproduction(evidence, command, again),
        ]
        html = page(str(evidence.outcome.title if title is None else title), _byline(model), parts)
        stream.write(html.encode(errors="backslashreplace"))
    omitted = [block for part in parts for block in part.blocks if isinstance(block, Omitted)]
    return Report(Path(os.path.expanduser(path)), fitted, words.elements(), omitted)


def _evidence(evidence: Evidence, words: Answer, fitted: str, plane: bool | None) -> list[Section]:
    if evidence.model.saturated:  # every figure would be rounding error
        return [sections.data(evidence)]
    drawable = evidence.predictors and not (evidence.model.exact and evidence.model.separation)
    return [
        sections.predictors(evidence, words),
        Section("equation", "The equation", [equation_box(fitted)]),
        sections.data(evidence),
        sections.validation(evidence),
        *(of_search(evidence, evidence.search) if evidence.search else []),
        *sections.estimates(evidence),
        *([effects(evidence, plane)] if drawable else []),
        sections.diagnostics(evidence),
    ]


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
        asked = evidence.search.asked
        options, own = changed(asked.options), asked.dataset.options
        if asked.options.curves or asked.options.method in IMPLIED:  # their defaults differ
            options |= {"missing": own.missing, "clamp": own.clamp}
        made = call("select", asked.sample.design.formula, asked.dataset, options)
        lines = [*made, *evidence.search.calls, f"sel.report({arguments})"]
        code.append(listing_box("\n".join(lines)))
    elif model.searched or evidence.shrunk:
        why = "A search made this model; the selection's report has its call."
        code.append(Omitted("call", why))
    else:
        made = call("fit", model.design.formula, model.training.dataset, {})
        code.append(listing_box("\n".join([*made, f"fit.report({arguments})"])))
    return Section("reproduce", "To reproduce it", [*code, paragraph(versions())])
