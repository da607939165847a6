"""A fit over two predictors, as a surface that can be turned, or a still one for print."""

from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any

import numpy as np

from lmpick.arguments import Names
from lmpick.arrays import Floats
from lmpick.errors import DataError, OptionError, listing
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart
from lmpick.show.plots.names import short
from lmpick.show.plots.predictors import Predictors
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.plots.style import BLUE, GREY, INK, MUTED, PALE, RED

STEPS = 25
MOST_STEMS = 300
LABEL_ROOM = 145  # points


@dataclass(frozen=True)
class _Scene:
    predictors: Predictors
    names: tuple[str, str, str]  # of the three axes
    across: Floats
    along: Floats
    surface: Floats  # a row for each value of `along`
    x: Floats
    y: Floats
    z: Floats
    below: Floats  # the surface at each point
    notes: list[str]


def _scene(predictors: Predictors, terms: Names | None, adjusted: bool, points: bool) -> _Scene:
    first, second = pair = _two(predictors, terms)
    seen = {name: predictors.at_rows(name) for name in pair}
    steps = [predictors.steps(name, seen[name], STEPS) for name in pair]
    rows = predictors.rows(dict(zip(pair, map(np.ravel, np.meshgrid(*steps)), strict=True)))
    surface = predictors.at(rows).reshape(len(steps[1]), -1)
    held = predictors.held_note([pair])
    notes = [held]
    if predictors.averaging.unidentified(rows).any():
        notes.append(f"The data do not identify this surface: {predictors.aliased_note()}.")
    if points:
        notes += ["Points are adjusted likewise." if held and adjusted else ""]
        notes += [predictors.filled_note(pair), predictors.sample.note]
    across, along = map(predictors.numbers, pair, steps)
    x, y = map(predictors.numbers, pair, seen.values())
    z, below = predictors.heights(pair, adjusted), predictors.means(seen)
    names = first, second, predictors.response
    return _Scene(predictors, names, across, along, surface, x, y, z, below, notes)


def still_plane(
    sample: DrawnRows,
    *,
    terms: Names | None = None,
    adjusted: bool = False,
    points: bool = True,
    average: str | None = None,
) -> Chart:
    scene = _scene(Predictors(sample, average), terms, adjusted, points)
    panel, notes = partial(_still, scene, points), ["The fitted surface.", *scene.notes]
    return Chart([panel], sample.model.design.formula.text, notes, (5.4, 4.4), projection="3d")


def _still_points(axes: Any, scene: _Scene, x: Floats, y: Floats) -> None:
    random, under = scene.predictors.sample.random, scene.z < scene.below
    if len(x) <= MOST_STEMS:
        gap = np.full(len(x), np.nan)
        ends = [(x, x), (y, y), (scene.z, scene.below)]
        axes.plot(*(np.column_stack([*both, gap]).ravel() for both in ends), color=GREY, lw=0.6)
    for layer, side in [(1, under), (3, ~under)]:
        for colour, own in [(BLUE, side & random), (MUTED, side & ~random)]:
            options = {"zs": scene.z[own], "zorder": layer, "depthshade": False}
            marks.dots(axes, x[own], y[own], len(x), colour, **options)


def _still(scene: _Scene, points: bool, axes: Any) -> None:
    predictors, pair = scene.predictors, scene.names[:2]
    mesh = np.meshgrid(*map(predictors.on_axis, pair, [scene.across, scene.along]))
    axes.computed_zorder = False  # or the surface would be drawn over every point, or under it
    look = {"color": RED, "alpha": 0.25, "shade": False, "edgecolor": RED, "linewidth": 0.2}
    axes.plot_surface(*mesh, scene.surface, rcount=12, ccount=12, zorder=2, **look)
    if points:
        _still_points(axes, scene, *map(predictors.on_axis, pair, [scene.x, scene.y]))
    temporal = [*map(predictors.is_temporal, pair), False]
    for direction, name, dated in zip("xyz", scene.names, temporal, strict=True):
        axis = getattr(axes, f"{direction}axis")
        axis.set_label_text(scales.fitted(name, LABEL_ROOM, 9))
        axis.labelpad = 4 + 6 * axis.get_label_text().count("\n")
        axis.set_pane_color((1, 1, 1, 0))
        scales.value_axis(axis, dated, 4)
    for name, axis in zip(pair, [axes.xaxis, axes.yaxis], strict=True):
        if not predictors.is_measured(name):
            own = predictors.dimension(name)
            axis.set_ticks(predictors.on_axis(name, np.array(own.values)), own.texts)
    # Upright ticks are centred on their place, so long ones must stand further off.
    widest = max(len(f"{end:.0f}") for end in axes.get_zlim())
    axes.zaxis.set_tick_params(pad=1.5 * min(widest, 8))
    axes.zaxis.labelpad += 2.5 * min(widest, 8) - 4
    axes.view_init(elev=18, azim=_revealing_azimuth(scene.surface))
    axes.set_box_aspect((1, 1, 0.85), zoom=0.9)  # matplotlib lays out no label of a 3-D axis


def _revealing_azimuth(surface: Floats) -> float:
    """From the lowest corner, so that the surface rises away from the eye and is not edge on."""
    corners = np.nan_to_num(surface[[0, 0, -1, -1], [0, -1, -1, 0]], nan=np.inf)
    return (-125.0, -55.0, 55.0, 125.0)[int(corners.argmin())]


def plane(
    sample: DrawnRows,
    *,
    terms: Names | None = None,
    adjusted: bool = False,
    points: bool = True,
    average: str | None = None,
) -> Any:
    from plotly import graph_objects as go

    predictors = Predictors(sample, average)
    drawn = _scene(predictors, terms, adjusted, points)
    (first, second, response), z, below = drawn.names, drawn.z, drawn.below
    across, x = (_as_read(predictors, first, values) for values in (drawn.across, drawn.x))
    along, y = (_as_read(predictors, second, values) for values in (drawn.along, drawn.y))
    hovers = [
        f"{_literal(label)}<br>{_literal(first)}: {a}<br>{_literal(second)}: {b}"
        f"<br>{_literal(response)}: {c:.6g}"
        for label, a, b, c in zip(sample.labels(np.arange(len(z))), x, y, z, strict=True)
    ]
    traces = [
        go.Surface(
            x=across,
            y=along,
            z=drawn.surface,
            colorscale=[[0, RED], [1, RED]],
            opacity=0.4,
            showscale=False,
            hoverinfo="skip",
            lighting={"ambient": 1, "diffuse": 0.2, "specular": 0},
        ),
        go.Scatter3d(
            x=x,
            y=y,
            z=z,
            mode="markers",
            marker={
                "size": 3.5 if len(z) <= MOST_STEMS else 1.8,
                "color": np.where(sample.random, BLUE, MUTED).tolist(),
            },
            hovertext=hovers,
            hoverinfo="text",
        ),
    ]
    if len(z) <= MOST_STEMS:
        ends = {"x": (x, x), "y": (y, y), "z": (z.tolist(), below.tolist())}
        stems = {
            axis: [value for pair in zip(*both, strict=True) for value in (*pair, None)]
            for axis, both in ends.items()
        }
        line = {"color": GREY, "width": 2}
        traces.append(go.Scatter3d(**stems, mode="lines", line=line, hoverinfo="skip"))
    scene: dict[str, dict[str, Any]] = {
        f"{axis}axis": {
            "title": {"text": _scene_literal(short(name, 50))},
            "backgroundcolor": "white",
            "gridcolor": PALE,
            "linecolor": GREY,
            "showline": True,
        }
        for axis, name in zip("xyz", [first, second, response], strict=True)
    }
    for axis, name, values in [("xaxis", first, across), ("yaxis", second, along)]:
        if not predictors.is_measured(name):
            scene[axis]["tickvals"] = values
    title = {
        "text": _literal(short(sample.model.design.formula.text, 80)),
        "subtitle": {"text": "<br>".join(_literal(note) for note in drawn.notes if note)},
        "font": {"size": 14},
        "x": 0.01,
    }
    camera = {"eye": {"x": 1.6, "y": -1.6, "z": 0.6}, "center": {"z": -0.12}}
    return go.Figure(
        traces if points else traces[:1],
        go.Layout(
            template="none",
            title=title,
            scene={**scene, "aspectmode": "cube", "camera": camera},
            font={"color": INK},
            showlegend=False,
            margin={"l": 0, "r": 0, "b": 0, "t": 70},
            height=560,
        ),
    )


def _as_read(predictors: Predictors, name: str, values: Floats) -> list[Any]:
    """Numbers, or else times."""
    known = iter(predictors.dimension(name, values[~np.isnan(values)]).shown)
    return [None if np.isnan(value) else next(known) for value in values]


def retitled(figure: Any, title: str) -> Any:
    return figure.update_layout(title_text=_literal(title))


def numeric_predictors(predictors: Predictors) -> list[str]:
    return [name for name in predictors.strength if name not in predictors.grid.factors]


def _two(predictors: Predictors, terms: Names | None) -> list[str]:
    numeric = numeric_predictors(predictors)
    if len(numeric) < 2:
        has = f"only {numeric[0]}" if numeric else "none"
        raise DataError(f"The plane needs two numeric predictors, and the model has {has}.")
    if terms is None:
        strongest = sorted(
            numeric, key=lambda n: (not predictors.is_measured(n), -predictors.strength[n])
        )[:2]
        return [name for name in numeric if name in strongest]
    asked = predictors.named(terms, "terms")
    if len(asked) != 2 or not set(asked) <= set(numeric):
        raise OptionError(
            f"The plane takes two numeric columns as terms, of {listing(numeric, 8)}."
        )
    return asked


def _literal(text: str) -> str:
    """plotly reads tags and entities, and hands `$x$` to MathJax."""
    return escape(text, quote=False).replace("$", "&#36;")


def _scene_literal(text: str) -> str:
    """Titles inside the scene know tags but no entities; a zero-width space breaks a tag."""
    return text.replace("<", "<\u200b")


PICTURES = {(DrawnRows, "plane"): plane, (DrawnRows, "still_plane"): still_plane}
