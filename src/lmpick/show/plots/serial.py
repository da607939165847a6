"""The residuals in time order, with their autocorrelation."""

import math
from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lmpick.arguments import check_whole
from lmpick.arrays import Floats, Ints
from lmpick.design.design import Block
from lmpick.diagnostics.serial import autocorrelations, telling_order
from lmpick.errors import DataError
from lmpick.passes.ordering import OrderedRows
from lmpick.passes.times import Timeline
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.names import residual_label
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.plots.style import BLUE, GREY

MOST_JOINED = 1000  # rows; a line through more is a blot
MOST_LAGS = 500


def serial(
    sample: DrawnRows, *, order: str | None = None, lags: int | None = None, points: bool = True
) -> Chart:
    model, n = sample.model, sample.model.stats.n
    if model.exact:
        raise DataError("The fit is exact, so its residuals are rounding error and show nothing.")
    lags = int(10 * math.log10(n)) if lags is None else check_whole("lags", lags, 1, MOST_LAGS)
    source = model.data("This picture").rows
    rows = OrderedRows.by(source, model.design, order or telling_order(model)).fully_timed()
    times, correlations = _times(rows, sample.rows), autocorrelations(model, rows, min(lags, n - 1))
    tied = times.n_unique() < len(times)
    notes = [
        "Long runs on one side of zero mean that errors are correlated.",
        "Band: where 95% of the bars would lie for independent errors.",
        "Rows of one time are taken in a random order." if tied else "",
        sample.note,
    ]
    panels = [
        partial(_in_order, sample, times, not tied, points),
        partial(_by_lag, correlations, n),
    ]
    return Chart(panels, model.design.formula.text, notes)


def _times(rows: OrderedRows, drawn: Ints) -> pl.Series:
    if rows.timeline is None:
        return pl.Series("Row number", drawn + 1)
    work = partial(_picked, rows.timeline, drawn)
    times = rows.rows.total(rows.design.with_terms([]), work, "Reading times")
    return pl.concat(times).alias(rows.timeline.name)


def _picked(timeline: Timeline, drawn: Ints, block: Block) -> list[pl.Series]:
    own = block.rows[np.isin(block.rows, drawn)]
    return [timeline.as_read(block).gather(own - block.read_before)]


def _in_order(
    sample: DrawnRows, times: pl.Series, distinct: bool, points: bool, axes: Axes
) -> None:
    x, residuals = times.to_numpy(), sample["pearson"]
    if points:
        marks.cloud(axes, x, residuals, sample.random)
    if not points or (distinct and sample.whole and len(x) <= MOST_JOINED):
        turn = np.argsort(x)
        axes.plot(x[turn], residuals[turn], color=BLUE, linewidth=0.6, alpha=0.6)
    marks.rule(axes, y=0)
    scales.value_axis(axes.xaxis, times.dtype.is_temporal())
    axes.set(title="Residuals in order", ylabel=residual_label(sample.model))
    scales.name_axis(axes.xaxis, times.name)


def _by_lag(correlations: Floats, n: int, axes: Axes) -> None:
    band = 1.96 / math.sqrt(n)
    axes.axhspan(-band, band, color=GREY, alpha=0.25, linewidth=0)
    axes.bar(np.arange(1, len(correlations) + 1), correlations, 0.5, color=BLUE, gid="correlation")
    axes.set(title="Autocorrelation", xlabel="Lag, in rows", ylabel="Correlation")
    axes.set_ylim(max(min(correlations.min(), -band) - 0.1, -1), 1)
    scales.whole_ticks(axes.xaxis)


PICTURES = {(DrawnRows, "serial"): serial}
