"""The usual first table of a paper: each column's summary, with the groups side by side."""

import math
from typing import Any

from lmpick.explore.description import ColumnSummaries
from lmpick.show.document import number
from lmpick.show.paper.cells import PaperCell, PaperLayout, PaperRow, figure

MOST_LEVELS = 15
Line = dict[str, Any]


def description_layout(description: ColumnSummaries) -> PaperLayout:
    groups = [*description.groups.values(), description]
    titles = ["(missing)" if level is None else level for level in description.groups]
    lines = [
        {
            line["name"]: line
            for table in (g.numeric, g.dates, g.categorical)
            for line in table.to_dicts()
        }
        for g in groups
    ]
    rows: list[PaperRow] = []
    for name in description.names:
        own = [group[name] for group in lines]
        summarise = _levels if "counts" in own[-1] else _numbers if "sd" in own[-1] else _dates
        (what, first), *rest = summarise(own)
        rows.append((PaperCell(f"{name}, {what}"), *first))
        if own[-1]["missing"]:
            rest.append(("missing", [figure(f"{line['missing']:,}") for line in own]))
        rows += [(PaperCell(text, indented=True), *cells) for text, cells in rest]
    notes = []
    if len(description.categorical):
        notes.append("Percentages are of the rows that have a value.")
    if weights := description.dataset.options.weights:
        notes.append(f"Means and standard deviations are weighted by {weights}.")
    header = tuple(map(PaperCell, [description.by or "", *titles, "Overall"]))
    sizes = (PaperCell("Rows"), *(figure(f"{group.n_rows:,}") for group in groups))
    return PaperLayout(header, ((sizes, *rows),), tuple(notes))


def _numbers(lines: list[Line]) -> list[tuple[str, list[PaperCell]]]:
    """All groups share the decimals that give the overall sd three digits."""
    size = lines[-1]["sd"] or abs(lines[-1]["mean"] or 1.0)
    decimals = max(0, 2 - math.floor(math.log10(size))) if math.isfinite(size) else 0

    def cells(form: str, *names: str) -> list[PaperCell]:
        def written(value: float | None) -> str:
            extreme = value is None or decimals > 8 or abs(value) >= 1e12
            return number(value) if extreme else f"{value:z.{decimals}f}"

        return [figure(form.format(*(written(line[name]) for name in names))) for line in lines]

    return [
        ("mean (SD)", cells("{} ({})", "mean", "sd")),
        ("median [Q1, Q3]", cells("{} [{}, {}]", "median", "q1", "q3")),
    ]


def _dates(lines: list[Line]) -> list[tuple[str, list[PaperCell]]]:
    return [
        (text, [PaperCell(f"{line[name]:%Y-%m-%d}" if line[name] else "NA") for line in lines])
        for name, text in {"median": "median", "min": "first", "max": "last"}.items()
    ]


def _levels(lines: list[Line]) -> list[tuple[str, list[PaperCell]]]:
    levels = lines[-1]["counts"]
    if levels is None or len(levels) > MOST_LEVELS:
        return [("levels", [figure(f"{line['levels']:,}") for line in lines])]

    def share(line: Line, level: str) -> PaperCell:
        count = line["counts"].get(level, 0)
        return figure(f"{count:,} ({100 * count / line['n']:.1f})" if line["n"] else "0")

    shares = [(level, [share(line, level) for line in lines]) for level in levels]
    return [("n (%)", [PaperCell("")] * len(lines)), *shares]
