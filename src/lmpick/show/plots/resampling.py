"""Pictures of what repeating a search shows."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from lmpick.design.design import INTERCEPT
from lmpick.errors import DataError, counted
from lmpick.model.families import USUAL
from lmpick.model.measures import Measure
from lmpick.resampling.inference import ValidIntervals
from lmpick.resampling.stability import Resamples
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import WIDE, Chart, list_size
from lmpick.show.plots.coefficients import STRONGEST, as_drawn, estimate_lines
from lmpick.show.plots.style import BLUE, GREY, INK, MUTED
from lmpick.validation.held_out import HeldOut

MOST_TERMS = 40  # beside those chosen
BEYOND = 1.5  # where an infinite value is drawn, if the farthest finite one is at 1


def penalty_axis(axes: Axes) -> None:
    """It falls, so that models grow to the right, as they do by size."""
    axes.set(xscale="log", xlabel="Penalty")
    axes.xaxis.set_inverted(True)
    axes.xaxis.set_major_locator(LogLocator(numticks=6))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_locator(NullLocator())


def error_by_size(curve: pl.DataFrame, loss: Measure, size: float | None, axes: Axes) -> None:
    """The curve's first column is the size or the penalty, and `size` is that of the choice."""
    along = curve.columns[0]
    sizes, losses, error = curve[along, loss.name, f"{loss.name}_se"].to_numpy().T
    axes.fill_between(sizes, losses - error, losses + error, color=BLUE, alpha=0.15, linewidth=0)
    (held,) = axes.plot(sizes, losses, "o-", color=BLUE, markersize=4, gid="validated")
    entries = [(held, "held-out rows")]
    if (apparent := f"apparent_{loss.name}") in curve.columns:
        (own,) = axes.plot(sizes, curve[apparent], "s--", color=MUTED, markersize=3, linewidth=1)
        entries.append((own, "own rows"))
    marks.ring(axes, sizes[sizes == size], losses[sizes == size])
    axes.set(title=f"Error by {along}", ylabel=loss.label[0].upper() + loss.label[1:])
    (penalty_axis if along == "penalty" else scales.size_axis)(axes)
    marks.legend(axes, entries)


def validation(found: HeldOut) -> Chart:
    size = found.size
    notes = [
        "Each fold searches afresh, with the size fixed.",
        f"Band: one standard error. Ringed: the size chosen, {size}.",
        "The time limit cut some of its searches short." * bool(found.curve.unproven),
    ]
    if not found.procedure.searches:
        notes[0] = "The terms enter in the order of the formula."
    if found.curve.table.columns[0] == "penalty":
        notes = ["Each fold is fitted afresh at each penalty. Band: one standard error."]
    loss = found.scheme.sample.family.measures[0]
    return Chart([partial(error_by_size, found.curve.table, loss, size)], "", notes, (WIDE, 3.8))


def inclusion(found: Resamples) -> Chart:
    every = found.inclusion
    if every.is_empty():
        raise DataError("The formula has no terms, so there are no frequencies to draw.")
    lines = every.filter(pl.col("chosen") | (pl.int_range(pl.len()) < MOST_TERMS))

    def draw(axes: Axes) -> None:
        names = [
            f"{term} (forced)" if forced else term
            for term, forced in lines["term", "forced"].rows()
        ]
        heights, shares = marks.name_lines(axes, names), lines["frequency"].to_numpy()
        chosen = lines["chosen"].to_numpy()
        entries = [
            (axes.barh(heights[own], shares[own], color=colour), name)
            for own, colour, name in [(chosen, BLUE, "chosen"), (~chosen, "#BDBDBD", "left out")]
            if own.any()
        ]
        marks.write_beside(axes, [f"{share:.0%}" for share in shares])
        axes.set(title="How often a term is chosen", xlabel="Share of subsamples", xlim=(0, 1))
        axes.set_xticks(np.linspace(0, 1, 3), ["0%", "50%", "100%"])
        axes.grid(False, axis="y")
        marks.legend(axes, entries)

    notes = [
        f"The search repeated on {counted(found.count, 'subsample')} of "
        f"{counted(found.subsample_rows, 'row')}.",
        marks.cut_note(len(lines), len(every), "terms", "chosen or most frequent"),
    ]
    return Chart([draw], "", notes, list_size(len(lines) + 1))


def _slopes(table: pl.DataFrame, strength: pl.Expr) -> tuple[pl.DataFrame, int]:
    every = table.filter(pl.col("term") != INTERCEPT, strength.is_not_null())
    if every.is_empty():
        raise DataError("No predictor has an estimate here, so there is nothing to draw.")
    order = marks.largest(every.select(strength.abs()).to_series().to_numpy(), marks.MOST_LINES)
    return every[np.sort(order)], len(every)


def bootstrap(found: Resamples) -> Chart:
    frequent = found.coefficients.filter((pl.col("chosen") != 0) | (pl.col("frequency") >= 0.5))
    lines, total = _slopes(frequent, pl.col("frequency"))
    # Each line has its own unit, so each is drawn as a share of its own farthest value.
    values = lines["median", "lower", "upper", "chosen"].to_numpy()
    reach = np.max(np.abs(values), axis=1, where=np.isfinite(values), initial=0, keepdims=True)
    shares = np.clip(values / np.where(reach > 0, reach, 1), -BEYOND, BEYOND)
    scaled = pl.DataFrame(shares, ["median", "lower", "upper", "chosen"], orient="row")

    def draw(axes: Axes) -> None:
        heights = marks.name_lines(axes, lines["term"].to_list())
        marks.rule(axes, x=0)
        spread = marks.intervals(axes, heights, scaled["median", "lower", "upper"], GREY)
        (own,) = axes.plot(scaled["chosen"], heights, "D", color=BLUE)
        marks.write_intervals(axes, lines["median", "lower", "upper"])
        axes.set(title="Bootstrap coefficients", xlabel="Each line on its own scale")
        axes.set_xticks([0], ["0"], color=INK)
        marks.legend(axes, [(own, "chosen"), (spread, "median, 95%")])

    notes = [
        f"Over {counted(found.count, 'bootstrap sample')}, as 0 when a term is left out.",
        "The figures are the median and the middle 95%.",
        "" if found.family.is_linear else f"They are logarithms of {found.family.ratio}s.",
        "An infinite value is drawn at the edge." if np.isinf(values).any() else "",
        marks.cut_note(len(lines), total, "coefficients", "most frequent"),
    ]
    return Chart([draw], "", notes, list_size(len(lines) + 1, 7.4))


def inference(found: ValidIntervals, *, standardised: bool = False) -> Chart:
    lines, total = _slopes(found.coefficients(found.level), pl.col(found.statistic))
    if standardised:
        lines = lines.with_columns(
            pl.col("estimate", "conf_low", "conf_high") / pl.col("std_error")
        )
    family = USUAL if standardised else found.family
    lines, unit = as_drawn(lines, family), "Estimate" if family.is_linear else family.ratio

    def draw(axes: Axes) -> None:
        heights = marks.name_lines(axes, lines["term"].to_list())
        estimate_lines(axes, heights, lines, family, written=not standardised)
        axes.set_title(f"Valid {100 * found.level:g}% intervals")
        axes.set_xlabel("Estimate, in standard errors" if standardised else unit.capitalize())

    notes = [
        "These intervals allow for the search.",
        "Infinite estimates are left out." if np.isinf(found.estimates.values).any() else "",
        marks.cut_note(len(lines), total, "coefficients", STRONGEST),
    ]
    return Chart([draw], found.design.formula.text, notes, list_size(len(lines), 7.4))


PICTURES = {
    (HeldOut, "validation"): validation,
    (Resamples, "inclusion"): inclusion,
    (Resamples, "bootstrap"): bootstrap,
    (ValidIntervals, "inference"): inference,
}
