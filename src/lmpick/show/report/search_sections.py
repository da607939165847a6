"""The sections about a search: its proof, its rivals, its stability and its intervals."""

from collections.abc import Iterator
from dataclasses import replace

from lmpick.errors import counted
from lmpick.resampling.inference import ValidIntervals
from lmpick.resampling.stability import Resamples
from lmpick.search.methods.base import DEFAULT_TOP
from lmpick.selection.penalised.result import PenalisedResult
from lmpick.selection.remarks import remarks
from lmpick.selection.result import SearchResult
from lmpick.selection.subsets import SubsetResult
from lmpick.show.document import Code, TableView, paragraph
from lmpick.show.plots import penalised, resampling, search
from lmpick.show.plots.models import models
from lmpick.show.report.evidence import Evidence, Repeats, picture
from lmpick.show.report.page import Content, Omitted, Section
from lmpick.show.views import selection_penalised, view
from lmpick.show.views.resampling import bootstrap_view, draws, rival_choices
from lmpick.show.views.selection import (
    constraints,
    estimates,
    estimates_view,
    held_note,
    ignored_errors,
    moves,
    rivals,
    verdict,
)
from lmpick.validation.held_out import HeldOut

MOST_RIVALS = 40
AGAINST_INTERVALS = ("unequal_variance", "non_normal", "clustered", "overdispersion")


def of_search(evidence: Evidence, found: Repeats) -> list[Section]:
    choice, steady = found.choice, list[Section]()
    if found.stability is not None:
        steady = [Section("stability", "Stability", _stability(evidence, found.stability))]
    if isinstance(choice, PenalisedResult):
        return [Section("search", "The penalty", list(_penalty(choice))), *steady]
    assert isinstance(choice, SubsetResult)
    # A picture looks for the best model of each size for as long as the time limit allows.
    brief = replace(choice, options=replace(choice.options, time_limit=found.picture_seconds))
    return [
        Section("search", "The search", list(_search(choice, brief))),
        Section("rivals", "Rivals", list(_rivals(choice, brief))),
        *steady,
        Section("intervals", "Valid intervals", list(_intervals(evidence, choice, found))),
    ]


def _largest(choice: SearchResult) -> Iterator[Content]:
    yield paragraph("The largest model considered, which this report calls the full model:")
    yield Code(choice.sample.design.formula.text)
    if not choice.has_full:
        yield paragraph("It has too many columns for these rows, so it cannot be fitted.")


def _penalty(choice: PenalisedResult) -> Iterator[Content]:
    yield from _largest(choice)
    yield paragraph(*selection_penalised.verdict(choice))
    if choice.tuned is not None:
        yield paragraph(
            "That error chose the penalty, so it tends to be too small. The section on validation "
            "repeats the choice in each fold."
        )
        yield from picture("picture of the path", lambda: penalised.path(choice))


def _search(choice: SubsetResult, brief: SubsetResult) -> Iterator[Content]:
    yield from _largest(choice)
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
    yield paragraph(
        *verdict(choice),
        held_note(choice),
        constraints(choice),
        *remarks(choice),
        ignored_errors(choice),
    )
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


def _stability(evidence: Evidence, found: Resamples | Omitted) -> list[Content]:
    if isinstance(found, Omitted):
        return [found]
    found = replace(found, order=None if found.by else evidence.order)
    # Only clusters are drawn whole, so other rows that are alike make the spread too small.
    spread = not evidence.shrunk and (evidence.independent or found.by is not None)
    # The picture carries every figure of the table of frequencies.
    blocks = [
        paragraph(*draws(found, bootstrap=spread)),
        *picture("frequencies", lambda: resampling.inclusion(found)),
    ]
    blocks += [] if evidence.shrunk else rival_choices(found)
    # The optimism would give a second corrected R², beside that of the validation.
    optimism = not isinstance(evidence.held_out, HeldOut)
    return [*blocks, *(bootstrap_view(found, optimism) if spread else [])]


def _intervals(evidence: Evidence, choice: SubsetResult, found: Repeats) -> Iterator[Content]:
    valid = found.inference
    if found.regained:
        complete, own = choice.sample.n, choice.model.stats.n
        yield paragraph(
            f"These intervals are not those of the equation, which is fitted to {own:,} rows. "
            f"They need the full model, and so are of a fit to the {complete:,} rows that are "
            "complete for every candidate."
        )
    if isinstance(valid, Omitted):
        yield valid
    elif valid is not None:
        errors = "the rows are independent and many enough"
        if "normal_errors" in choice.sample.family.offers:
            errors = "the errors are independent and normal, with equal variance"
        if valid.covariance:
            errors = f"there are enough data for {valid.covariance} errors"
        yield paragraph(
            "The usual intervals and p-values assume that the terms were fixed in advance, and "
            f"after a search they are too good. These are wider, and hold if {errors}."
        )
        if not valid.covariance and evidence.found(*AGAINST_INTERVALS):
            yield paragraph("The diagnostics cast doubt on that, so take them as rough.")
        yield from view(valid)
        if choice.terms:
            yield from picture(
                "picture of intervals", lambda: resampling.inference(valid, standardised=True)
            )
    if not isinstance(valid, ValidIntervals):
        yield from estimates_view(choice)
    # With regained rows the two columns would be of different rows.
    elif not found.regained and len(choice.terms) < len(choice.sample.design.spans):
        # A second set of intervals, which ignore the number of candidates, would only confuse.
        frame = estimates(choice).frame["term", "chosen", "full"]
        yield TableView(frame, "The equation's estimates, beside the full model's:", "NA")
