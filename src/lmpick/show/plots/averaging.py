"""The picture of an average of models."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lmpick.design.design import INTERCEPT
from lmpick.errors import DataError
from lmpick.resampling.averaging import AveragedModels
from lmpick.show.plots import marks
from lmpick.show.plots.chart import Chart, list_size
from lmpick.show.plots.style import BLUE
from lmpick.show.views.resampling import averaged_models

LIMITS = ("estimate", "conf_low", "conf_high")


def average(found: AveragedModels, *, level: float = 0.95) -> Chart:
    every = found.coefficients(level).filter(
        pl.col("term") != INTERCEPT, pl.col("std_error") > 0, pl.col("estimate").is_finite()
    )
    if every.is_empty():
        raise DataError("No predictor has an estimate here, so there is nothing to draw.")
    lines = every.sort("weight", descending=True, maintain_order=True).head(marks.MOST_LINES)

    def weights(axes: Axes) -> None:
        axes.barh(marks.name_lines(axes, lines["term"].to_list()), lines["weight"], color=BLUE)
        marks.write_beside(axes, [f"{share:.0%}" for share in lines["weight"]])
        axes.set(title="Weight of the models that hold it", xlim=(0, 1))
        axes.set_xticks(np.linspace(0, 1, 3), ["0%", "50%", "100%"])
        axes.grid(False, axis="y")

    def estimates(axes: Axes) -> None:
        heights = marks.name_lines(axes, lines["term"].to_list())
        marks.rule(axes, x=0)
        marks.intervals(axes, heights, lines.select(pl.col(LIMITS) / pl.col("std_error")), BLUE)
        marks.write_intervals(axes, lines[LIMITS])
        axes.set(title=f"Averaged, with {100 * level:g}% intervals", xlabel="Standard errors")

    notes = [
        f"{averaged_models(found)}. A coefficient counts as 0 in a model that lacks it.",
        "The figures are in the coefficients' own units.",
        marks.cut_note(len(lines), len(every), "coefficients", "with the most weight"),
    ]
    return Chart([weights, estimates], "", notes, list_size(len(lines), 5.4))


PICTURES = {(AveragedModels, "average"): average}
