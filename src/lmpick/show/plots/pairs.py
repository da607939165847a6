"""Every column against every other."""

from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes

from lmpick.arguments import Names
from lmpick.errors import DataError, OptionError
from lmpick.explore.correlation import PairCorrelations, correlate
from lmpick.explore.description import ColumnSummaries
from lmpick.passes.dataset import Dataset
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.columns import described, first_columns, histogram, plotted
from lmpick.show.plots.excerpt import Excerpt, excerpt
from lmpick.show.plots.names import picked, shortened
from lmpick.show.plots.style import BLUE, INK, MUTED, PALE, RED, SMALL

USUAL_COLUMNS, MOST_COLUMNS, MOST_LEVELS = 6, 12, 8
SAMPLE = 2_000

Strengths = dict[frozenset[str], float | None]


def described_pairs(description: ColumnSummaries, *, columns: Names | None = None) -> Chart:
    many = {row[0] for row in description.categorical.rows() if row[1] > MOST_LEVELS}
    # Factors with many levels say least in a small panel, so they are the first to be left out.
    known = sorted(described(description), key=lambda name: name in many)
    names, cut = first_columns(known, columns, USUAL_COLUMNS)
    return _pairs(description.dataset, names, cut)


def correlated_pairs(correlations: PairCorrelations, *, columns: Names | None = None) -> Chart:
    dataset, strongest = correlations.dataset, correlations.strongest.head(USUAL_COLUMNS**2)
    if columns is not None:
        return _pairs(dataset, picked(columns, dataset.source.names, "columns"), "")
    ranked = [name for pair in strongest["against", "predictor"].rows() for name in pair]
    kept = list(dict.fromkeys(ranked))[:USUAL_COLUMNS]
    cut = marks.cut_note(len(kept), len(correlations.names), "columns", "most correlated")
    return _pairs(dataset, [name for name in correlations.names if name in kept], cut)


def _pairs(dataset: Dataset, names: list[str], cut: str) -> Chart:
    if len(names) < 2:
        raise DataError("A pairs plot needs two columns or more.")
    if len(names) > MOST_COLUMNS:
        raise OptionError(
            f"A pairs plot is legible up to {MOST_COLUMNS} columns, not {len(names)}."
        )
    rows = excerpt(dataset, names, SAMPLE)
    numeric = [name for name in names if not rows.is_factor(name)]
    strengths: Strengths = {}
    if len(numeric) > 1:
        table = correlate(dataset, None, 0.95, numeric).table
        strengths = {frozenset(pair): r for *pair, r in table["predictor", "against", "r"].rows()}
    cells = [(down, across) for down in range(len(names)) for across in range(len(names))]
    panels = [partial(_cell, rows, names, strengths, *cell) for cell in cells]
    cropped = any(rows.frame[n].n_unique() > MOST_LEVELS for n in names if rows.is_factor(n))
    notes = [
        (
            "Orange: a smooth. Above the diagonal: Pearson's r, of all rows that have both."
            if strengths
            else ""
        ),
        f"A factor shows its {MOST_LEVELS} commonest levels." if cropped else "",
        rows.note,
        cut,
    ]
    side = float(np.clip(9.6 / len(names), 1.3, 2.6))
    return Chart(panels, "", notes, (side, 0.92 * side), len(names))


def _cell(
    rows: Excerpt, names: list[str], strengths: Strengths, down: int, across: int, axes: Axes
) -> None:
    x, y = names[across], names[down]
    axes.grid(False)
    if across > down:
        _strength(axes, strengths, frozenset((x, y)))
        return
    if across == down:
        _diagonal(axes, rows, x)
        axes.set_title(_named(axes, names, down), fontsize=9, loc="center", pad=3)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    else:
        _joint(axes, rows, x, y)
        _scale(axes, rows, y, "y")
    _scale(axes, rows, x, "x")
    bottom = down == len(names) - 1
    axes.tick_params(labelsize=SMALL - 1, labelbottom=bottom, labelleft=not across, length=2)
    if bottom:
        axes.set_xlabel(_named(axes, names, across))
    if down and not across:
        axes.set_ylabel(_named(axes, names, down))


def _named(axes: Axes, names: list[str], place: int) -> str:
    room = 1.1 * scales.length(axes.yaxis)
    return scales.fitted(shortened(names, 2 * scales.letters(room, 9))[place], room, 9)


def _strength(axes: Axes, strengths: Strengths, pair: frozenset[str]) -> None:
    axes.set_axis_off()
    if (r := strengths.get(pair)) is not None:
        text = f"{r:z.2f}".replace("-", "−")
        axes.text(0.5, 0.5, text, ha="center", va="center", size=9 + 9 * abs(r), color=INK)
        axes.axhspan(0, 1, color=BLUE if r > 0 else RED, alpha=0.04 + 0.3 * abs(r), linewidth=0)
        axes.set(xlim=(0, 1), ylim=(0, 1))


def _diagonal(axes: Axes, rows: Excerpt, name: str) -> None:
    if rows.is_factor(name):
        counts = [(own & rows.random).sum() for own in rows.levels(name, MOST_LEVELS).values()]
        axes.bar(range(len(counts)), counts, color=BLUE)
    else:
        histogram(axes, rows, name)


def _joint(axes: Axes, rows: Excerpt, x: str, y: str) -> None:
    if rows.is_factor(x) and rows.is_factor(y):
        across, up = (list(rows.levels(name, MOST_LEVELS).values()) for name in (x, y))
        counts = np.array([[(one & other & rows.random).sum() for one in across] for other in up])
        if counts.any():
            heights, places = np.indices(counts.shape).reshape(2, -1)
            areas = counts.ravel() / counts.max() * (70 / max(3, *counts.shape)) ** 2
            axes.scatter(places, heights, s=areas, color=BLUE, linewidths=0)
    elif rows.is_factor(x) or rows.is_factor(y):
        _boxes(axes, rows, *((x, y) if rows.is_factor(x) else (y, x)), upright=rows.is_factor(x))
    else:
        one, other = plotted(rows, x), plotted(rows, y)
        marks.cloud(axes, one, other, rows.random, crowd=6 * len(one))
        marks.smooth_line(axes, one[rows.random], other[rows.random])


def _boxes(axes: Axes, rows: Excerpt, factor: str, numeric: str, upright: bool) -> None:
    values = plotted(rows, numeric)
    turned: dict[str, Any] = {"orientation": "vertical" if upright else "horizontal"}
    if matplotlib.__version_info__ < (3, 10):
        turned = {"vert": upright}
    for place, own in enumerate(rows.levels(factor, MOST_LEVELS).values()):
        known = own & ~np.isnan(values)
        axes.boxplot(
            values[known & rows.random],
            positions=[place],
            widths=0.6,
            manage_ticks=False,
            showcaps=False,
            patch_artist=True,
            boxprops={"facecolor": PALE, "edgecolor": BLUE},
            whiskerprops={"color": BLUE},
            medianprops={"color": RED, "linewidth": 1.6},
            flierprops={"marker": ".", "markersize": 3, "mec": "none", "mfc": BLUE},
            **turned,
        )
        extreme = values[known & ~rows.random]
        points = (place + 0 * extreme, extreme)
        axes.plot(*(points if upright else points[::-1]), ".", color=MUTED, markersize=2)


def _scale(axes: Axes, rows: Excerpt, name: str, direction: str) -> None:
    """The same limits wherever a column appears, so that one set of tick labels serves."""
    axis = axes.xaxis if direction == "x" else axes.yaxis
    if rows.is_factor(name):
        levels = shortened(rows.levels(name, MOST_LEVELS), 14)
        slot = scales.length(axis) / (len(levels) + 0.2)
        level = direction == "y" or scales.fit_across(levels, slot, SMALL - 1)
        axis.set_ticks(range(len(levels)), levels, rotation=0 if level else 90)
        limits = -0.6, len(levels) - 0.4
    else:
        values = plotted(rows, name)
        known = values[~np.isnan(values)] if not np.isnan(values).all() else np.zeros(1)
        margin = 0.07 * np.ptp(known) or max(1, abs(known[0]) / 2)
        limits = known.min() - margin, known.max() + margin
        scales.value_axis(axis, rows.frame[name].dtype.is_temporal(), 3)
    axes.set(**{f"{direction}lim": limits})


PICTURES = {
    (ColumnSummaries, "pairs"): described_pairs,
    (PairCorrelations, "pairs"): correlated_pairs,
}
