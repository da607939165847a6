"""Pictures of marginal means, slopes and pairs."""

from functools import partial
from typing import Literal

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lmpick.arguments import Names, names
from lmpick.errors import DataError, OptionError, listing
from lmpick.inference.dimensions import At
from lmpick.inference.means import MarginalMeans, marginal_means, marginal_slopes
from lmpick.inference.pairs import PairedMeans, paired_means
from lmpick.model.record import Model
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import WIDE, Chart, list_size
from lmpick.show.plots.coefficients import searched_note
from lmpick.show.plots.style import COLOURS, MARKERS
from lmpick.show.views.inference import conditions, subject

INTERVAL = ["estimate", "conf_low", "conf_high"]
MOST_ACROSS = 12  # levels along the bottom; more are listed down the side
BAND_FROM = 8  # values of a number, from which they are drawn as a curve


def _chart(found: MarginalMeans | PairedMeans, panel: partial[None], lines: int = 0) -> Chart:
    table, model = found.table, found.grid.model
    if (unknown := len(table) - len(table.filter(pl.col("estimate").is_finite()))) == len(table):
        raise DataError("The data identify none of these estimates, so there is nothing to draw.")
    errors = f", from {model.covariance} standard errors" if model.covariance else ""
    notes = [
        f"With {100 * found.level:g}% intervals{errors}.",
        *conditions(found),
        f"The data cannot identify {unknown:,} of the {len(table):,}." if unknown else "",
        searched_note(model, "intervals"),
        marks.cut_note(lines or len(table), len(table), "estimates", "first"),
    ]
    size = list_size(lines) if lines else (WIDE, 4.0)
    return Chart([panel], model.design.formula.text, notes, size)


def _texts(found: MarginalMeans, place: int) -> list[str]:
    grid = found.grid
    label = [*grid.along, *grid.by][place]
    return pl.Series(grid.dimensions[label].texts).gather(grid.cells[label]).to_list()


def _finite(table: pl.DataFrame) -> pl.DataFrame:
    return table.select(pl.when(pl.col(name).is_finite()).then(name) for name in INTERVAL)


def _list(found: MarginalMeans | PairedMeans, names: list[str], axes: Axes) -> None:
    table = _finite(found.table.head(len(names)))
    marks.intervals(axes, marks.name_lines(axes, names, 0.55), table)
    marks.write_intervals(axes, table)
    if found.slope or isinstance(found, PairedMeans):
        marks.rule(axes, x=int(isinstance(found, PairedMeans) and found.are_ratios))
    scales.name_axis(axes.xaxis, subject(found))


def _profiles(found: MarginalMeans, lines: list[str], axes: Axes) -> None:
    """The first column along the bottom, and a line for each combination of the others."""
    grid, table = found.grid, found.table
    label = [*grid.along, *grid.by][0]
    first, groups, entries = grid.dimensions[label], list(dict.fromkeys(lines)), []
    curve = not first.levelled and len(first.values) >= BAND_FROM
    for index, (group, colour, marker) in enumerate(zip(groups, COLOURS, MARKERS, strict=False)):
        own = np.flatnonzero(np.array(lines) == group)
        if curve:
            own = own[table.to_series(0).gather(own).arg_sort()]
        middle, low, high = _finite(table[own]).to_numpy().T
        if curve:
            x, marker = table.to_series(0).gather(own).to_numpy(), ""
            axes.fill_between(x, low, high, color=colour, alpha=0.18, linewidth=0)
            axes.plot(x, middle, color=colour)
        else:
            shift = (index - (len(groups) - 1) / 2) * min(0.12, 0.6 / len(groups))
            x = grid.cells[label].to_numpy()[own] + shift
            axes.vlines(x, low, high, colour, linewidth=1.6)
            if len(groups) > 1:
                axes.plot(x, middle, color=colour, linewidth=0.8, alpha=0.6)
            axes.plot(x, middle, marker, color=colour, markersize=6)
        entries.append((Line2D([], [], color=colour, marker=marker), group))
    if curve:
        scales.value_axis(axes.xaxis, first.shown.dtype.is_temporal(), 8)
    else:
        scales.level_axis(axes, first.texts)
    if found.slope:
        marks.rule(axes, y=0)
    scales.name_axis(axes.xaxis, first.name)
    scales.name_axis(axes.yaxis, subject(found))
    if len(groups) > 1:
        marks.legend(axes, entries, listing(label.name for label in grid.labels[1:]))


def drawn_means(found: MarginalMeans) -> Chart:
    grid = found.grid
    varied = [grid.dimensions[label] for label in [*grid.along, *grid.by]]
    texts = [_texts(found, place) for place in range(len(varied))]
    cells = list(zip(*texts, strict=True)) or [("overall",)]
    lines = [", ".join(cell[1:]) for cell in cells]
    fits_across = varied and (not varied[0].levelled or len(varied[0].values) <= MOST_ACROSS)
    if fits_across and len(set(lines)) <= len(COLOURS):
        return _chart(found, partial(_profiles, found, lines))
    names = [", ".join(cell) for cell in cells[: marks.MOST_LINES]]
    return _chart(found, partial(_list, found, names), len(names))


def drawn_pairs(found: PairedMeans) -> Chart:
    table = found.table.head(marks.MOST_LINES)
    names = table["contrast"].to_list()
    for place, label in enumerate(found.grid.by, 1):
        dimension = found.grid.dimensions[label]
        texts = dict(zip(dimension.shown, dimension.texts, strict=True))
        names = [f"{n} | {texts[v]}" for n, v in zip(names, table.to_series(place), strict=True)]
    return _chart(found, partial(_list, found, names), len(names))


def _required(terms: Names | None, kind: str) -> Names:
    if terms is None:
        raise OptionError(f'Name the predictor, as in plot("{kind}", terms="x").')
    return terms


def means(
    model: Model,
    *,
    terms: Names | None = None,
    by: Names | Literal[False] | None = None,
    at: At = None,
    level: float = 0.95,
    scale: str = "model",
    weights: str = "equal",
) -> Chart:
    along = _required(terms, "means")
    return drawn_means(marginal_means(model, along, by or None, at, level, scale, weights))


def pairs(
    model: Model,
    *,
    terms: Names | None = None,
    by: Names | Literal[False] | None = None,
    at: At = None,
    against: object = None,
    adjust: str = "tukey",
    level: float = 0.95,
    scale: str = "model",
    weights: str = "equal",
) -> Chart:
    along = _required(terms, "pairs")
    options = against, adjust, level, None, scale, weights
    return drawn_pairs(paired_means(model, along, by or None, at, *options))


def slopes(
    model: Model,
    *,
    terms: Names | None = None,
    by: Names | Literal[False] | None = None,
    at: At = None,
    level: float = 0.95,
    scale: str = "model",
    weights: str = "equal",
) -> Chart:
    asked = names(_required(terms, "slopes"), "terms")
    if len(asked) != 1:
        raise OptionError("The picture of slopes takes one predictor as terms.")
    return drawn_means(
        marginal_slopes(model, asked[0], by or None, at, level, None, scale, weights)
    )


PICTURES = {
    (MarginalMeans, "means"): drawn_means,
    (PairedMeans, "pairs"): drawn_pairs,
    (Model, "means"): means,
    (Model, "pairs"): pairs,
    (Model, "slopes"): slopes,
}
