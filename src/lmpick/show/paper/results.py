"""Any result's table, as a paper prints it."""

from functools import singledispatch

import polars as pl

from lmpick.explore.correlation import PairCorrelations
from lmpick.resampling.averaging import AveragedModels
from lmpick.resampling.stability import Resamples
from lmpick.show.document import Element, Paragraph, TableView
from lmpick.show.paper.cells import PaperCell, PaperLayout, figure, tabulated
from lmpick.show.paper.models import BLANK, STARS
from lmpick.show.printed import PrintedTable
from lmpick.show.views import view
from lmpick.show.views.resampling import averaged_models, draws, percent
from lmpick.show.views.validation import validation_view
from lmpick.validation.held_out import HeldOut


@singledispatch
def result_layout(record: object) -> PaperLayout:
    """By default, the first table that the record prints, with all its sentences."""
    tables, lines = _printed(view(record))
    return tabulated(tables[0], lines)


def _printed(elements: list[Element]) -> tuple[list[TableView], list[str]]:
    lines = [line for one in elements if isinstance(one, Paragraph) for line in one.lines]
    return [one for one in elements if isinstance(one, TableView)], lines


@result_layout.register
def _(table: PrintedTable) -> PaperLayout:
    return tabulated(TableView(table.shown, table.caption, table.null), table.notes)


@result_layout.register
def _(found: HeldOut) -> PaperLayout:
    tables, lines = _printed(validation_view(found, advising=False))
    return tabulated(tables[0], lines)


@result_layout.register
def _(found: AveragedModels) -> PaperLayout:
    tables, lines = _printed(view(found))
    return tabulated(tables[1], [f"{averaged_models(found)}.", *lines])


@result_layout.register
def _(found: Resamples) -> PaperLayout:
    """As Heinze, Wallisch and Dunkler (2018) recommend."""
    frame = found.coefficients.sort("frequency", descending=True, maintain_order=True)
    frame = frame.select("term", *percent("frequency"), pl.exclude("term", "frequency"))
    frame = frame[[column.name for column in frame if column.count()]]
    caption = "Coefficients over the bootstrap, as 0 where their term is not chosen"
    return tabulated(TableView(frame, caption, "NA", ("frequency",)), draws(found))


@result_layout.register
def _(found: PairCorrelations) -> PaperLayout:
    """With no target, the lower triangle of the matrix."""
    if found.target is not None:
        frame = found.table["predictor", "r", "conf_low", "conf_high", "p", "n"]
        caption = f"Correlations with {found.target}, with {100 * found.level:g}% intervals"
        return tabulated(TableView(frame, caption, "NA"), found.notes)
    pairs = {row[:2]: row[2:] for row in found.table["predictor", "against", "r", "p"].rows()}

    def cell(name: str, other: str) -> PaperCell:
        if (name, other) not in pairs:
            return BLANK
        r, p = pairs[name, other]
        stars = next((mark for cut, mark in STARS.items() if p is not None and p < cut), "")
        return figure("NA" if r is None else f"{r:z.2f}", stars)

    names, n = found.names, found.table["n"].to_list()
    rows = tuple(
        (PaperCell(f"{place}. {name}"), *(cell(name, other) for other in names[:-1]))
        for place, name in enumerate(names, 1)
    )
    header = (BLANK, *(PaperCell(str(place)) for place in range(1, len(names))))
    weights = found.dataset.options.weights
    kind = f"Pearson correlations{f', weighted by {weights}' if weights else ''}"
    counts = f"{min(n):,}" + (f" to {max(n):,}" if max(n) > min(n) else "")
    legend = ", ".join(f"{mark} p < {cut}" for cut, mark in reversed(STARS.items()))
    return PaperLayout(header, (rows,), (f"{kind}; n = {counts}.", f"{legend}.", *found.notes))
