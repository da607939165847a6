"""The models that a search kept: their terms, and how they score by size."""

from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lmpick.errors import counted
from lmpick.selection import tables
from lmpick.selection.subsets import SubsetResult
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart, list_size
from lmpick.show.plots.fonts import text_width
from lmpick.show.plots.search import best_by_size, choice, heading, score_of
from lmpick.show.plots.style import BLUE, GREY, INK, RED, SMALL

MOST_SCORED, MOST_BY_SIZE = 12, 24  # models
FOLDED_PAST = 30  # terms; those that every model has then share one line
NEAR = 8  # sizes on each side of the leading models, where there are many
LEAST_RISE = 8  # of Cp, above the leading models


@dataclass(frozen=True)
class _Zoom:
    """The sizes and the values of Cp that are in sight."""

    left: float
    right: float
    bottom: float
    top: float
    fixed: int  # coefficients that Cp counts and a size does not: the intercept, or absorbed ones

    def of(self, table: pl.DataFrame) -> pl.DataFrame:
        size, cp = pl.col("size"), pl.col("cp")
        return table.filter(size.is_between(self.left, self.right), cp <= self.top)


def _window(each_best: pl.DataFrame, leading: pl.DataFrame, fixed: int) -> _Zoom:
    """Cp of the smallest models is so large that it would flatten all the rest."""
    sizes, cp = leading["size", "cp"].to_numpy().T
    reach = NEAR if len(each_best) > MOST_BY_SIZE else np.inf
    near = _Zoom(sizes.min() - reach, sizes.max() + reach, -np.inf, np.inf, fixed)
    around = np.vstack([near.of(each_best)["size", "cp"].to_numpy(), np.column_stack([sizes, cp])])
    right, least = around[:, 0].max(), around[:, 1].min()
    top = cp.max() + max(0.5 * (cp.max() - least), LEAST_RISE)
    left = around[around[:, 1] <= top, 0].min()
    # The line of no bias is kept in sight unless that would squeeze the models together.
    bottom = min(least, left + fixed) if least - (right + fixed - 1) < top - least else least
    return _Zoom(left, right, bottom, top, fixed)


def models(selection: SubsetResult) -> Chart:
    every = tables.models(selection)
    each_size = selection.options.each_size
    kept = every.head(MOST_BY_SIZE if each_size else MOST_SCORED)
    column, name = score_of(selection) if not selection.criterion.by_tests else ("r_squared", "R²")
    lines = _membership(selection, kept)
    each_best, about = best_by_size(selection)
    if "cp" in each_best.columns and each_best["cp"].is_not_null().any():
        fixed = selection.model.stats.rank - selection.outcome.chosen.size
        window = _window(each_best, choice(selection) if each_size else kept.head(5), fixed)
        by_size = partial(_by_size, selection, kept, each_best, "cp", "Cp", window)
        on_cp = "A model with little bias has Cp on or below the dashed line."
        if window.bottom > window.right + fixed:
            on_cp = "A model with little bias has Cp near its coefficient count, far below these."
        if hidden := len(each_best) - len(window.of(each_best)):
            on_cp += f" Off the scale: {counted(hidden, 'size')}."
    else:
        by_size = partial(_by_size, selection, kept, each_best, column, name, None)
        on_cp = "Cp needs the full model's error variance, which these rows do not give."
        on_cp *= "cp" in each_best.columns
    notes = [
        "Orange: the choice.",
        f"Above each model: its {name}." if len(kept) <= MOST_SCORED else "",
        f"Grey: {about}",
        on_cp,
        marks.cut_note(len(kept), len(every), "models", "leading"),
        marks.cut_note(marks.MOST_LINES, len(lines), "terms", "earliest"),
    ]
    lines = dict(list(lines.items())[: marks.MOST_LINES])
    panels = [partial(_terms, selection, kept, lines, column), by_size]
    return Chart(panels, heading(selection), notes, (4.8, max(3.7, list_size(len(lines) + 2)[1])))


def _membership(selection: SubsetResult, kept: pl.DataFrame) -> dict[str, list[bool]]:
    """For each line of the picture, which models have it."""
    members = [set(terms) for terms in kept["terms"].to_list()]
    found = {t: [t in own for own in members] for t in selection.sample.design.formula.labels}
    lines = {term: inside for term, inside in found.items() if any(inside)}
    varying = {term: inside for term, inside in lines.items() if not all(inside)}
    if len(lines) > FOLDED_PAST and (shared := len(lines) - len(varying)) > 1:
        return {f"({shared:,} shared terms)": [True] * len(members), **varying}
    return lines or {"(no terms)": [False] * len(members)}


def _terms(
    selection: SubsetResult,
    kept: pl.DataFrame,
    lines: dict[str, list[bool]],
    column: str,
    axes: Axes,
) -> None:
    marks.name_lines(axes, list(lines), 0.55)
    heights, places = np.nonzero(list(lines.values()))
    chosen = np.array([set(terms) == set(selection.terms) for terms in kept["terms"].to_list()])
    colours, side = np.where(chosen[places], RED, BLUE), min(9, 130 / len(kept))
    axes.scatter(places + 1, heights, s=side**2, c=colours, marker="s", linewidths=0)
    each_size, ticks = selection.options.each_size, list(range(1, len(kept) + 1))
    names = max(text_width(name.get_text(), scales.TICK) for name in axes.get_yticklabels())
    slot = (1.05 * scales.length(axes.xaxis) - names) / len(kept)
    texts = list(map(str, kept["size"] if each_size else ticks))
    every = next(step for step in count(1) if scales.fit_across(texts, step * slot))
    axes.set_xticks(ticks[::every], texts[::every])
    order = "Size" if each_size else "Model, the choice first"
    axes.set(title="Terms in the models kept", xlabel=order, xlim=(0.4, len(kept) + 0.6))
    axes.tick_params(axis="x", length=0)
    if len(kept) <= MOST_SCORED:
        digits = 3 if column in ("r_squared", "adj_r_squared") else 1
        texts = ["" if v is None else f"{v:.{digits}f}".replace("-", "−") for v in kept[column]]
        marks.write_above(axes, ticks, texts, 0 if scales.fit_across(texts, slot, SMALL) else 90)


def _by_size(
    selection: SubsetResult,
    kept: pl.DataFrame,
    each_best: pl.DataFrame,
    column: str,
    name: str,
    window: _Zoom | None,
    axes: Axes,
) -> None:
    axes.plot(each_best["size"], each_best[column], "o-", color=GREY, markersize=3.5, linewidth=1)
    axes.plot(kept["size"], kept[column], "o", color=BLUE, gid="kept")
    marks.ring(axes, *choice(selection)["size", column])
    axes.set(title=f"{name} by size", ylabel=name)
    scales.size_axis(axes)
    named = kept.with_row_index(offset=1)
    if window is not None:
        sizes = np.array([window.left - 0.7, window.right + 0.7])
        axes.plot(sizes, sizes + window.fixed, "--", color=INK, lw=1)
        margin = 0.08 * (window.top - window.bottom)
        axes.set(xlim=sizes, ylim=(window.bottom - margin, window.top + margin / 4))
        named = window.of(named)
    if not selection.options.each_size:
        numbers = list(map(str, named["index"]))
        marks.label_points(axes, named["size"], named[column], numbers, nearest=9)


PICTURES = {(SubsetResult, "models"): models}
