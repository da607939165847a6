"""Pictures of single coefficients: their intervals, and the rows behind each."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lmpick.arguments import Names
from lmpick.arrays import Ints
from lmpick.diagnostics.events import separation_note
from lmpick.errors import DataError, listing
from lmpick.inference.standardised import spreads
from lmpick.model.covariance import with_covariance
from lmpick.model.families import Family
from lmpick.model.record import Model
from lmpick.selection.subsets import SubsetResult
from lmpick.show.document import number
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart, grid, list_size
from lmpick.show.plots.names import picked, shortened, spoken, whole
from lmpick.show.plots.residuals import checked_labels
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.plots.style import GREY, RED
from lmpick.show.views.selection import estimates

MOST_PANELS = 12
STRONGEST = "with the largest |t|"
WIDEST_RATIO = 1e100  # beyond it, and its reciprocal, no axis can be laid out


def searched_note(model: Model, what: str) -> str:
    return f"A search chose these terms, so the {what} are too narrow." if model.searched else ""


def effect_axis(model: Model, scaled: bool) -> str:
    change = f"Change in {spoken(model.design.formula.response)}"
    what = change if model.family.is_linear else model.family.ratio.capitalize()
    return f"{what} per {'SD' if scaled else 'unit'}"


def as_drawn(lines: pl.DataFrame, family: Family) -> pl.DataFrame:
    """Under a link the coefficients become ratios. An infinite one has no place on an axis."""
    if family.is_linear:
        return lines
    own = pl.col(pl.Float64)
    return lines.with_columns(
        pl.when(own.is_finite()).then(own.exp().clip(1 / WIDEST_RATIO, WIDEST_RATIO)).name.keep()
    )


def no_effect(axes: Axes, family: Family) -> None:
    """The line that stands for it, on a scale that suits `as_drawn`. Call it after drawing."""
    marks.rule(axes, x=0 if family.is_linear else 1)
    if not family.is_linear:
        scales.ratio_axis(axes)


def scale_note(scaled: bool) -> str:
    return (
        "Numeric columns are in standard deviations (SD); levels are as they are." if scaled else ""
    )


def _columns(model: Model, terms: Names | None, most: int) -> tuple[Ints, str]:
    """The design columns to draw, in the model's order, and a note on any left out."""
    design, strength = model.design, model.strengths
    if np.isnan(strength).all():
        raise DataError("The model has no predictors, so there is no coefficient to draw.")
    if terms is not None:
        owned = {name: [i] for i, name in enumerate(design.names[design.formula.intercept :])}
        owned |= zip(design.formula.labels, map(list, design.spans), strict=True)
        wanted = [column for name in picked(terms, list(owned), "terms") for column in owned[name]]
        strength = np.where(np.isin(np.arange(design.width), wanted), strength, np.nan)
        if np.isnan(strength).all():
            raise DataError("Those terms are aliased, so they have no coefficient to draw.")
    infinite = [
        design.names[column + model.intercept] for column in np.flatnonzero(strength == np.inf)
    ]
    strength = np.where(np.isinf(strength), np.nan, strength)
    if np.isnan(strength).all():
        raise DataError(separation_note(model))
    columns, total = np.sort(marks.largest(strength, most)), int(np.sum(~np.isnan(strength)))
    notes = [marks.cut_note(len(columns), total, "coefficients", STRONGEST)]
    notes += (
        [f"Aliased, with no estimate: {listing(map(whole, model.aliased))}."]
        if model.aliased
        else []
    )
    if infinite:
        notes.append(f"Separated, with no finite estimate: {listing(map(whole, infinite))}.")
    return columns, " ".join(filter(None, notes))


def _lines(model: Model, table: pl.DataFrame, columns: Ints, scaled: bool) -> pl.DataFrame:
    scale = pl.Series(spreads(model)[columns]) if scaled else 1.0
    lines = table[columns + model.intercept].with_columns(pl.col(pl.Float64) * scale)
    return as_drawn(lines, model.family)


def coefficients(
    sample: DrawnRows,
    *,
    terms: Names | None = None,
    level: float = 0.95,
    robust: str | None = None,
    scaled: bool = False,
) -> Chart:
    model = with_covariance(sample.model, robust)
    columns, left_out = _columns(model, terms, marks.MOST_LINES)
    table = model.coefficients(level)
    lines = _lines(model, table, columns, scaled)

    def draw(axes: Axes) -> None:
        heights = marks.name_lines(axes, lines["term"].to_list(), 0.68 if scaled else 0.55)
        estimate_lines(axes, heights, lines, model.family, written=not scaled)
        kind = f"{model.covariance} " if model.covariance else ""
        axes.set_title(f"Estimates, {100 * level:g}% {kind}intervals")
        scales.name_axis(axes.xaxis, effect_axis(model, scaled), 0.6)

    notes = [scale_note(scaled), left_out, searched_note(model, "intervals")]
    return Chart([draw], model.design.formula.text, notes, list_size(len(lines), 7.4))


def estimate_lines(
    axes: Axes, heights: Ints, lines: pl.DataFrame, family: Family, written: bool
) -> None:
    """In their own units, some intervals are too small to see, so they are also written out."""
    values = lines["estimate", "conf_low", "conf_high"]
    marks.intervals(axes, heights, values)
    no_effect(axes, family)
    if written:
        marks.write_intervals(axes, values, ratios=not family.is_linear)


def chosen_coefficients(
    selection: SubsetResult, *, terms: Names | None = None, scaled: bool = False
) -> Chart:
    """The chosen model's own intervals are spoilt by the search; the full model's are not."""
    model = selection.model
    columns, left_out = _columns(model, terms, marks.MOST_LINES)
    lines = _lines(model, estimates(selection).frame, columns, scaled)

    def draw(axes: Axes) -> None:
        heights = marks.name_lines(axes, lines["term"].to_list())
        entries = [(axes.plot(lines["chosen"], heights, "D", color=RED, zorder=3)[0], "chosen")]
        if "full" in lines.columns:
            handle = marks.intervals(axes, heights, lines["full", "conf_low", "conf_high"], GREY)
            entries.append((handle, "full model, 95%"))
        marks.write_beside(axes, [number(value, 3) for value in lines["chosen"]])
        no_effect(axes, model.family)
        axes.set_title("Estimates")
        scales.name_axis(axes.xaxis, effect_axis(model, scaled), 0.6)
        marks.legend(axes, entries)

    notes = ["For intervals of the chosen model that allow for the search, use infer()."]
    size = list_size(len(lines) + 1)
    return Chart(
        [draw], selection.design.formula.text, [*notes, scale_note(scaled), left_out], size
    )


def added_variable(sample: DrawnRows, *, terms: Names | None = None, labels: int = 2) -> Chart:
    model = sample.model
    columns, left_out = _columns(model, terms, MOST_PANELS if terms is None else 4 * MOST_PANELS)
    names = shortened((model.design.names[c + model.intercept] for c in columns), 60)
    panels = [
        partial(_added, sample, column, name, checked_labels(labels))
        for column, name in zip(columns.tolist(), names, strict=True)
    ]
    notes = [
        "Each axis is what the other columns leave unexplained, so the slope is the coefficient.",
        "Both are multiplied by √weight." if (sample["weight"] != 1).any() else "",
        "" if model.family.is_linear else "The response and the weights are the working ones.",
        sample.note,
        left_out,
    ]
    return grid(panels, model.design.formula.text, notes)


def _added(sample: DrawnRows, column: int, name: str, labels: int, axes: Axes) -> None:
    model = sample.model
    slope = model.estimates.values[column + model.intercept]
    x = model.unexplained(sample.matrix, column) * np.sqrt(sample["weight"])
    residuals = sample["pearson"]
    y = slope * x + residuals
    marks.cloud(axes, x, y, sample.random)
    ends = np.array([x.min(), x.max()])
    axes.plot(ends, slope * ends, color=RED)
    axes.set_title(f"Slope {number(slope, 3)}".replace(" -", " −"))
    scales.name_axis(axes.xaxis, f"{name} | others")
    scales.name_axis(axes.yaxis, f"{spoken(model.design.formula.response)} | others")
    scales.value_axis(axes.xaxis)
    # The rows that pull hardest on this one slope.
    named = marks.largest(np.abs(x * residuals) / np.maximum(1 - sample["leverage"], 1e-6), labels)
    marks.label_points(axes, x[named], y[named], sample.labels(named))


PICTURES = {
    (DrawnRows, "coefficients"): coefficients,
    (DrawnRows, "added_variable"): added_variable,
    (SubsetResult, "coefficients"): chosen_coefficients,
}
