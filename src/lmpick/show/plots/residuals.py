"""Pictures of residuals and influence."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from lmpick.arguments import check_whole
from lmpick.arrays import Floats, Ints
from lmpick.diagnostics.events import separation_note
from lmpick.errors import DataError, counted
from lmpick.show.plots import marks, scales
from lmpick.show.plots.bins import Bins, Z
from lmpick.show.plots.chart import WIDE, Chart
from lmpick.show.plots.names import residual_label, short
from lmpick.show.plots.rows import LEADING, TAIL, DrawnRows
from lmpick.show.plots.smooth import FEWEST_POINTS
from lmpick.show.plots.style import BLUE, GREY, MUTED, RED

CONTOURS = (0.5, 1.0)  # of Cook's distance
MOST_STEMS = 600
MOST_BINS = 40
QUANTILE = "Quantile residual"


def diagnostics(sample: DrawnRows, *, labels: int = 3) -> Chart:
    _check(sample, labels)
    calm = (sample["cooks_distance"] < CONTOURS[0]).all()
    panels, notes = [_against_fitted, _normal_quantiles, _scale_location, _against_leverage], []
    if not sample.model.family.is_linear:
        panels = [_binned, _normal_quantiles, _normal_against_fitted, _against_leverage]
        notes = ["Grey bars: where 95% of the groups' means lie if the model is right."]
        if _normal(sample)[1] == QUANTILE:
            notes.append("Quantile residuals are randomised, so as to be standard normal then.")
    notes += [
        "Solid orange: a smooth, level if the model is right."
        * (len(sample.rows) >= FEWEST_POINTS),
        "Labelled: the most extreme rows" + (", counted from 1." if sample.numbered else "."),
        f"Every Cook's distance is below {CONTOURS[0]:g}." if calm else "",
        sample.note,
        _leverage_note(sample),
    ]
    title = sample.model.design.formula.text
    return Chart([partial(panel, sample, labels) for panel in panels], title, notes)


def cooks(sample: DrawnRows, *, labels: int = 3) -> Chart:
    _check(sample, labels)
    if len(sample.model.aliased) == len(sample.model.design.names):
        raise DataError("The model has no coefficients, so no row can influence it.")
    distances, numbers = sample["cooks_distance"], sample.rows + 1

    def draw(axes: Axes) -> None:
        # Stems are for the rows that stand out; thousands would merge into a block.
        tall = marks.largest(distances, len(distances) if len(distances) <= MOST_STEMS else LEADING)
        axes.vlines(numbers[tall], 0, distances[tall], color=BLUE, linewidth=0.8, alpha=0.7)
        marks.cloud(axes, numbers, distances, sample.random)
        top = np.nanmax(distances, initial=0)
        for height in (height for height in CONTOURS if height < 1.5 * top):
            marks.rule(axes, y=height)
        axes.set(title="Cook's distance", xlabel="Row number", ylabel="Cook's distance")
        axes.margins(y=0.08)
        axes.set_ylim(bottom=0)
        scales.whole_ticks(axes.xaxis)
        _label(axes, sample, numbers, distances, marks.largest(distances, labels))

    notes = ["How far the fit moves without each row. Above 0.5 is worth a look."]
    notes += [sample.note, _leverage_note(sample)]
    return Chart([draw], sample.model.design.formula.text, notes, (WIDE, 3.4))


def _check(sample: DrawnRows, labels: int) -> None:
    checked_labels(labels)
    if sample.model.exact and sample.model.separation is not None:
        raise DataError(separation_note(sample.model))
    if sample.model.exact:
        raise DataError("The fit is exact, so its residuals are rounding error and show nothing.")


def checked_labels(labels: int) -> int:
    return check_whole("labels", labels, 0, LEADING)


def _leverage_note(sample: DrawnRows) -> str:
    count = int(np.sum(sample["leverage"] == 1))
    return (
        (
            f"Leverage is one for {'' if sample.whole else 'at least '}{counted(count, 'row')}; "
            f"such "
            "a row has no standardised residual or Cook's distance."
        )
        if count
        else ""
    )


def _label(axes: Axes, sample: DrawnRows, x: Floats | Ints, y: Floats, positions: Ints) -> None:
    if len(positions):
        marks.label_points(axes, x[positions], y[positions], sample.labels(positions))


def _over_fitted(sample: DrawnRows, labels: int, axes: Axes, heights: Floats) -> None:
    fitted = sample["fitted"]
    marks.cloud(axes, fitted, heights, sample.random)
    marks.smooth_line(axes, fitted[sample.random], heights[sample.random])
    _fitted_axis(sample, axes)
    _label(axes, sample, fitted, heights, marks.largest(np.abs(heights), labels))


def _fitted_axis(sample: DrawnRows, axes: Axes) -> None:
    family = sample.model.family
    axes.set_xlabel(f"Fitted {'value' if family.is_linear else family.mean_name}")
    scales.value_axis(axes.xaxis, ticks=6)


def _binned(sample: DrawnRows, labels: int, axes: Axes) -> None:
    """Gelman and Hill's binned residuals, with the spread that the model itself expects."""
    own, model = sample.random, sample.model
    fitted, weights = sample["fitted"][own], sample["prior_weight"][own]
    bins = Bins.by(fitted, weights, int(np.clip(np.sqrt(len(fitted)), 2, MOST_BINS)))
    x, y = bins.means(fitted), bins.means(sample["miss"][own])
    dispersion = 1.0 if model.family.known_dispersion else model.stats.dispersion
    reach = Z * np.sqrt(dispersion * bins.means(sample["variance"][own]) / bins.sums())
    axes.vlines(x, -reach, reach, color=GREY, alpha=0.5, linewidth=3, gid="expected")
    axes.plot(x, y, "o", color=BLUE, markersize=4, gid="binned")
    marks.rule(axes, y=0)
    axes.set(title="Binned residuals", ylabel="Mean of observed − fitted")
    _fitted_axis(sample, axes)


def _normal(sample: DrawnRows) -> tuple[Floats, str]:
    """The residuals that are nearest to normal if the model is right, and their name."""
    if not np.isnan(quantile := sample["quantile"]).any():
        return quantile, QUANTILE
    kind = "" if sample.model.family.is_linear else " deviance"
    return sample["std_residual"], f"Standardised{kind} residual"


def _normal_against_fitted(sample: DrawnRows, labels: int, axes: Axes) -> None:
    residuals, name = _normal(sample)
    axes.set(title="Residuals against fitted", ylabel=name)
    marks.rule(axes, y=0)
    _over_fitted(sample, labels, axes, residuals)


def _against_fitted(sample: DrawnRows, labels: int, axes: Axes) -> None:
    axes.set(title="Residuals against fitted", ylabel=residual_label(sample.model))
    marks.rule(axes, y=0)
    _over_fitted(sample, labels, axes, sample["pearson"])


def _scale_location(sample: DrawnRows, labels: int, axes: Axes) -> None:
    axes.set(title="Scale and location", ylabel="√|standardised residual|")
    axes.update_datalim([(0, 0)], updatex=False)
    _over_fitted(sample, labels, axes, np.sqrt(np.abs(sample["std_residual"])))


def _ranks(sample: DrawnRows, residuals: Floats) -> tuple[Ints, Floats, int]:
    """Rows in the order of their residuals, and their ranks among all rows of the data.

    Both tails were kept whole. Between them, the random rows stand for equal shares of the rest.
    """
    order = marks.largest(-residuals, len(sample.rows))
    n = sample.model.stats.n - (len(sample.rows) - len(order))
    if len(order) == n:
        return order, np.arange(1.0, n + 1), n
    inner = order[TAIL:-TAIL][sample.random[order[TAIL:-TAIL]]]
    spaced = np.linspace(TAIL, n - TAIL + 1, len(inner) + 2)[1:-1]
    ranks = np.r_[1 : TAIL + 1, spaced, n - TAIL + 1 : n + 1]
    return np.r_[order[:TAIL], inner, order[-TAIL:]], ranks, n


def _normal_quantiles(sample: DrawnRows, labels: int, axes: Axes) -> None:
    residuals, name = _normal(sample)
    order, ranks, n = _ranks(sample, residuals)
    shift = 3 / 8 if n <= 10 else 1 / 2  # as in R's ppoints
    expected = np.full(len(residuals), np.nan)
    expected[order] = special.ndtri((ranks - shift) / (n + 1 - 2 * shift))
    marks.cloud(axes, expected[order], residuals[order], sample.random[order])
    low, high = np.nanquantile(residuals[sample.random], [0.25, 0.75])
    ends = expected[order[[0, -1]]]
    line = (low + high) / 2 + ends * (high - low) / (2 * special.ndtri(0.75))
    line = ends if name == QUANTILE else line  # whose scale is known
    axes.plot(ends, line, color=MUTED, linewidth=1, linestyle=(0, (4, 3)), zorder=0.8)
    axes.set(title="Normal Q-Q", xlabel="Normal quantile", ylabel=name)
    _label(axes, sample, expected, residuals, marks.largest(np.abs(residuals), labels))


def _against_leverage(sample: DrawnRows, labels: int, axes: Axes) -> None:
    leverage, residuals = sample["leverage"], sample["std_pearson"]
    alone = leverage == 1
    marks.cloud(axes, leverage, residuals, sample.random)
    marks.rule(axes, y=0)
    right = 1.08 * leverage[~alone].max() or 1.0
    # A row of leverage one sits at the edge, or it would squeeze all the others to the left.
    edge = np.full(alone.sum(), 0.985 * right)
    axes.plot(edge, 0 * edge, ">", color=RED)
    reach = 1.12 * np.nanmax(np.abs(residuals))
    axes.set(xlim=(0, right), ylim=(-reach, reach), xlabel="Leverage")
    kind = "" if sample.model.family.is_linear else " Pearson"
    axes.set(title="Residuals against leverage", ylabel=f"Standardised{kind} residual")
    scales.value_axis(axes.xaxis)
    if rank := sample.model.stats.rank:
        _cook_contours(axes, rank, min(right, 0.999), reach)
    named = marks.largest(sample["cooks_distance"], labels)
    x, y, texts = leverage[named], residuals[named], sample.labels(named)
    if labels and alone.any():
        first = sample.labels(np.flatnonzero(alone)[:1])[0]
        who = short(first, 13) if len(edge) == 1 else counted(len(edge), "row")
        texts.append(f"{who} (leverage 1)")
        x, y = np.append(x, edge[0]), np.append(y, 0)
    marks.label_points(axes, x, y, texts)


def _cook_contours(axes: Axes, rank: int, right: float, reach: float) -> None:
    leverage = np.linspace(right / 200, right, 200)
    entries = []
    for distance, dashes in zip(CONTOURS, [(0, (1, 1.5)), (0, (5, 2))], strict=True):
        height = np.sqrt(distance * rank * (1 - leverage) / leverage)
        if height[-1] < 0.95 * reach:
            both = np.column_stack([height, -height])
            lines = axes.plot(leverage, both, color=RED, linewidth=1, linestyle=dashes, gid="cook")
            entries.append((lines[0], f"Cook's distance {distance:g}"))
    if entries:
        marks.legend(axes, entries)


PICTURES = {(DrawnRows, "diagnostics"): diagnostics, (DrawnRows, "cooks"): cooks}
