"""Pictures of single columns: their distributions and their missing values."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from lmpick.arguments import Names
from lmpick.arrays import Floats
from lmpick.errors import counted
from lmpick.explore.description import ColumnSummaries
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart, list_size
from lmpick.show.plots.excerpt import Excerpt, excerpt
from lmpick.show.plots.names import picked, shortened
from lmpick.show.plots.style import BLUE, MUTED, RED, SMALL

MOST_COLUMNS, MOST_BARS, MOST_BINS = 24, 10, 40
SAMPLE = 100_000
PER_DAY = {"date": 1, "datetime": 86_400}  # matplotlib counts days


def described(description: ColumnSummaries) -> list[str]:
    tables = (description.numeric, description.dates, description.categorical)
    known = {name for table in tables for name in table["name"]}
    return [name for name in description.dataset.source.names if name in known]


def first_columns(known: list[str], columns: Names | None, most: int) -> tuple[list[str], str]:
    if columns is not None:
        return picked(columns, known, "columns"), ""
    cut = f"Of {len(known):,} columns, {most} are shown; choose others with columns=."
    return known[:most], cut if len(known) > most else ""


def plotted(rows: Excerpt, name: str) -> Floats:
    """A numeric column in the units of its axis."""
    return rows.numbers(name) / PER_DAY.get(rows.schema.columns[name].kind, 1)


def distributions(description: ColumnSummaries, *, columns: Names | None = None) -> Chart:
    names, cut = first_columns(described(description), columns, MOST_COLUMNS)
    factors = {row["name"]: row for row in description.categorical.iter_rows(named=True)}
    measured = [name for name in names if name not in factors]
    rows = excerpt(description.dataset, measured, SAMPLE) if measured else None

    def draw(name: str, title: str, axes: Axes) -> None:
        axes.set_title(scales.fitted(title, scales.length(axes.xaxis), 10), fontsize=10)
        if rows is None or name in factors:
            _bars(axes, factors[name])
        else:
            histogram(axes, rows, name)
            scales.value_axis(axes.xaxis, rows.frame[name].dtype.is_temporal(), 4)
            scales.whole_ticks(axes.yaxis)

    panels = [partial(draw, *pair) for pair in zip(names, shortened(names, 44), strict=True)]
    across = 2 if len(names) == 4 else 3 if len(names) <= 9 else 4
    sampled = "" if rows is None else rows.note.replace("Drawn", "Histograms are drawn")
    notes = [f"Counts of rows, of {description.n_rows:,}.", sampled, cut]
    return Chart(panels, "", notes, (2.7, 2.0) if len(names) > 2 else (4.2, 3.0), across)


def histogram(axes: Axes, rows: Excerpt, name: str) -> None:
    values = plotted(rows, name)
    known, random = values[~np.isnan(values)], values[rows.random & ~np.isnan(values)]
    if not len(known):
        marks.say(axes, "no values")
        return
    edges = _edges(known)
    counts = np.histogram(random, edges)[0]
    axes.bar(edges[:-1], counts, np.diff(edges), align="edge", color=BLUE, ec="white", lw=0.4)
    extreme = known[(known < random.min(initial=np.inf)) | (known > random.max(initial=-np.inf))]
    axes.plot(extreme, 0 * extreme, "|", color=MUTED, clip_on=False, in_layout=False)
    axes.grid(False, axis="x")


def _edges(values: Floats) -> Floats:
    """Whole numbers get whole-number bins, or some bins would hold more of them than others."""
    low, high = values.min(), values.max()
    bins = int(np.clip(2 * len(values) ** (1 / 3), 5, MOST_BINS))
    if high - low < 1e12 and abs(low) < 1e15 and (values == np.round(values)).all():
        width = 1 if high - low <= 2 * bins else np.ceil((high - low + 1) / bins)
        return np.asarray(low - 0.5 + width * np.arange((high - low) // width + 2))
    margin = 0.0 if high > low else abs(low) / 2
    return np.linspace(low - margin, high + margin, bins + 1)


def _bars(axes: Axes, summary: dict[str, Any]) -> None:
    counts: dict[str, int] = dict(summary["counts"] or {})
    if not counts or (len(counts) > MOST_BARS and max(counts.values()) == 1):
        marks.say(axes, counted(summary["levels"], "different value"))
        return
    if len(counts) > MOST_BARS:
        ordered = sorted(counts.items(), key=lambda item: -item[1])
        counts = dict(ordered[: MOST_BARS - 1])
        rest = ordered[MOST_BARS - 1 :]
        axes.set_xlabel(
            f"and {len(rest):,} more levels, in {sum(n for _, n in rest):,} rows",
            size=SMALL - 1,
            color=MUTED,
            loc="right",
        )
    axes.barh(marks.name_lines(axes, list(counts), 0.6), list(counts.values()), color=BLUE)
    axes.tick_params(axis="y", labelsize=SMALL - (len(counts) > 7))
    axes.grid(False, axis="y")
    scales.whole_ticks(axes.xaxis, 4)


def gaps(description: ColumnSummaries) -> Chart:
    every, total = description.gaps, description.n_rows
    lines = every.head(marks.MOST_LINES)

    def draw(axes: Axes) -> None:
        axes.set_title("Missing values by column")
        if lines.is_empty():
            marks.say(axes, "No value is missing.")
            return
        heights = marks.name_lines(axes, lines["column"].to_list())
        missing = axes.barh(heights, lines["missing"], color=BLUE)
        regained = axes.barh(heights, lines["regained"], color=RED)
        marks.write_beside(axes, [f"{n:,} ({_share(n / total)})" for n in lines["missing"]])
        axes.set_xlabel("Rows that lack the column")
        axes.grid(False, axis="y")
        scales.whole_ticks(axes.xaxis, 5)
        marks.legend(axes, [(regained, "this column alone"), (missing, "others too")])

    notes = [
        f"{description.n_complete:,} of {counted(total, 'row')} are complete.",
        "Leaving a column out wins back its orange rows." if lines["regained"].sum() else "",
        marks.cut_note(len(lines), len(every), "incomplete columns", "worst"),
    ]
    return Chart([draw], "", notes, list_size(len(lines) + 1))


def _share(share: float) -> str:
    return "<1%" if share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


PICTURES = {(ColumnSummaries, "distributions"): distributions, (ColumnSummaries, "gaps"): gaps}
