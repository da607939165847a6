"""Pictures of a penalised model: its path, and its coefficients."""

from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from lmpick.errors import DataError
from lmpick.model.penalised import TITLES, PenalisedModel
from lmpick.selection.penalised.result import PenalisedResult
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart, list_size
from lmpick.show.plots.coefficients import effect_axis
from lmpick.show.plots.names import shortened
from lmpick.show.plots.resampling import error_by_size, penalty_axis
from lmpick.show.plots.style import BLUE, COLOURS, GREY
from lmpick.show.views.model_penalised import SHRUNK, penalty_phrase

MOST_PATHS = 300


def _per_deviation(model: PenalisedModel) -> str:
    return (
        effect_axis(model, True) if model.family.is_linear else f"Log {model.family.ratio} per SD"
    )


def path(result: PenalisedResult) -> Chart:
    curve, lines, model = result.curve, result.standardised_path, result.model
    penalties, chosen = curve["penalty"].to_numpy(), result.penalty.value or 0.0
    # Those that are strongest at the choice get a name.
    near = int(np.argmin(np.abs(penalties - chosen)))
    strengths = np.abs(lines[near]) + 1e-9 * np.abs(lines).max(axis=0)
    moving = marks.largest(np.where(strengths > 0, strengths, np.nan), MOST_PATHS)
    named, names = moving[: len(COLOURS)], result.sample.design.names[model.intercept :]

    def draw(axes: Axes) -> None:
        axes.plot(penalties, lines[:, moving[len(named) :]], color=GREY, linewidth=0.7, alpha=0.6)
        drawn = [
            axes.plot(penalties, lines[:, column], color=colour, linewidth=1.6)[0]
            for column, colour in zip(named, COLOURS, strict=False)
        ]
        marks.rule(axes, x=chosen or None)
        axes.set_title("Coefficients")
        scales.name_axis(axes.yaxis, _per_deviation(model))
        penalty_axis(axes)
        marks.legend(axes, list(zip(drawn, shortened(names[c] for c in named), strict=True)))

    notes = [
        f"{penalty_phrase(model)}, at the dashed line. Band: one standard error.",
        marks.cut_note(
            len(moving), int(np.sum(strengths > 0)), "coefficients", "that are strongest"
        ),
    ]
    error = partial(error_by_size, curve, result.family.measures[0], chosen)
    return Chart([draw, error], f"{TITLES[result.penalty.method]} path", notes)


def coefficients(model: PenalisedModel) -> Chart:
    strengths = np.where(model.strengths > 0, model.strengths, np.nan)
    if np.isnan(strengths).all():
        raise DataError("The penalty leaves no predictor, so there is no coefficient to draw.")
    columns, names = marks.largest(strengths, marks.MOST_LINES), model.design.names
    values = (model.fitted.slopes * model.spreads)[columns]

    def draw(axes: Axes) -> None:
        heights = marks.name_lines(axes, [names[column + model.intercept] for column in columns])
        axes.barh(heights, values, color=BLUE)
        marks.rule(axes, x=0)
        axes.grid(False, axis="y")
        axes.set_title("Shrunk estimates")
        scales.name_axis(axes.xaxis, _per_deviation(model), 0.6)

    cut = marks.cut_note(len(columns), model.totals.size, "coefficients", "that are strongest")
    notes = ["Every column is in standard deviations (SD), a level's too.", cut, SHRUNK]
    return replace(Chart([draw], penalty_phrase(model), notes), size=list_size(len(columns)))


PICTURES = {(PenalisedResult, "path"): path, (PenalisedModel, "coefficients"): coefficients}
