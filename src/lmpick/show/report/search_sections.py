"""The sections about a search: its proof, its rivals, its stability and its intervals."""

from collections.abc import Iterator
from dataclasses import replace

from lmpick.errors import counted
from lmpick.resampling.stability import Resamples
from lmpick.search.methods.base import DEFAULT_TOP
from lmpick.selection.remarks import remarks
from lmpick.selection.subsets import SubsetResult
from lmpick.show.document import Code, TableView, paragraph
from lmpick.show.plots import resampling, search
from lmpick.show.plots.models import models
from lmpick.show.report.evidence import Repeats, picture
from lmpick.show.report.page import Content, Omitted, Section
from lmpick.show.views import view
from lmpick.show.views.selection import (
    constraints,
    estimates_view,
    ignored_errors,
    moves,
    rivals,
    verdict,
)

MOST_RIVALS = 40


def of_search(found: Repeats) -> list[Section]:
    choice = found.choice
    # A picture looks for the best model of each size for as long as the time limit allows.
    brief = replace(choice, options=replace(choice.options, time_limit=found.picture_seconds))
    return [
        Section("search", "The search", list(_search(choice, brief))),
        Section("rivals", "Rivals", list(_rivals(choice, brief))),
        Section("stability", "Stability", _stability(found.stability)),
        Section("intervals", "Valid intervals", list(_intervals(found))),
    ]


def _search(choice: SubsetResult, brief: SubsetResult) -> Iterator[Content]:
    yield paragraph("The largest model considered:")
    yield Code(choice.sample.design.formula.text)
    if not choice.search.method.exact:
        proof = "A greedy search proves nothing: a model off its path may score better."
    elif choice.outcome.optimal and not choice.criterion.cross_validated:
        proof = (
            "The proof is by branch and bound: every admissible model was either scored or ruled "
            "out by a bound. It says that no other model scores better on these rows, and not "
            "that this one is true."
        )
    else:
        proof = ""
    yield paragraph(*verdict(choice), constraints(choice), *remarks(choice), ignored_errors(choice))
    yield paragraph(proof)
    yield from picture("picture of the search", lambda: search.path(brief))
    if not choice.search.method.exact:
        yield moves(choice)


def _rivals(choice: SubsetResult, brief: SubsetResult) -> Iterator[Content]:
    table, options = rivals(choice), choice.options
    # A greedy search keeps its whole path, which its own section has already listed.
    most = MOST_RIVALS if options.top or options.each_size else DEFAULT_TOP
    yield TableView(table.frame.head(most), table.caption)
    if len(table.frame) > most:
        yield paragraph(f"These are the first of {counted(len(table.frame), 'model')}.")
    if choice.criterion.like_deviance:
        yield paragraph("The data hardly tell apart models whose scores are within about 2.")
    yield from picture("picture of the rivals", lambda: models(brief))


def _stability(found: Resamples | Omitted) -> list[Content]:
    if isinstance(found, Omitted):
        return [found]
    # The picture carries every figure of the table of frequencies.
    opening, _, *rest = view(found)
    return [opening, *picture("frequencies", lambda: resampling.inclusion(found)), *rest]


def _intervals(found: Repeats) -> Iterator[Content]:
    choice, valid = found.choice, found.inference
    if found.regained:
        complete, own = choice.sample.n, choice.model.stats.n
        yield paragraph(
            f"These intervals are not those of the equation, which is fitted to {own:,} rows. "
            f"They need the full model, and so are of a fit to the {complete:,} rows that are "
            "complete for every candidate."
        )
    if isinstance(valid, Omitted):
        yield valid
    else:
        errors = "the errors are normal with equal variance"
        if valid.covariance:
            errors = f"there are enough data for {valid.covariance} errors"
        yield paragraph(
            "The usual intervals and p-values assume that the terms were fixed in advance, and "
            f"after a search they are too good. These are wider, and hold if {errors}."
        )
        yield from view(valid)
        if choice.terms:
            yield from picture(
                "picture of intervals", lambda: resampling.inference(valid, standardised=True)
            )
    if not found.regained:  # the two columns would be of different rows
        yield from estimates_view(choice)
