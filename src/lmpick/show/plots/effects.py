"""Marginal means and their bands, over the data."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lmpick.arguments import Names
from lmpick.arrays import Bools, Floats
from lmpick.distributions import t_critical
from lmpick.errors import DataError, OptionError
from lmpick.passes.sampling import uniform
from lmpick.show.plots import marks, scales
from lmpick.show.plots.chart import Chart, grid
from lmpick.show.plots.coefficients import MOST_PANELS, STRONGEST, searched_note
from lmpick.show.plots.names import shortened
from lmpick.show.plots.predictors import Predictors, shown
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.plots.style import BLUE, COLOURS, INK, MARKERS, MUTED, RED

STEPS = 80
MOST_LEVELS = 60  # along one axis, if it is long enough
SLICES = (0.1, 0.5, 0.9)  # the quantiles at which a numeric partner is held


@dataclass(frozen=True)
class _Group:
    """The rows that belong to one line, and the value that defines it."""

    name: str
    rows: Bools
    held: dict[str, float]
    colour: str = BLUE
    marker: str = "o"

    @property
    def line_colour(self) -> str:
        return self.colour if self.held else RED


@dataclass(frozen=True)
class _EffectLine:
    group: _Group
    x: Floats
    fit: Floats
    low: Floats
    high: Floats
    unidentified: Bools


@dataclass(frozen=True)
class _Effect:
    """What one panel draws."""

    predictors: Predictors
    name: str
    by: str | None
    critical: float

    @property
    def varied(self) -> list[str]:
        return [self.name] if self.by is None else [self.name, self.by]

    @cached_property
    def x(self) -> Floats:
        return self.predictors.at_rows(self.name)

    @cached_property
    def groups(self) -> tuple[list[_Group], str]:
        return _groups(self.predictors, self.by)

    @cached_property
    def curves(self) -> list[_EffectLine]:
        """A line stops where its level's data do, and an empty cell gets no estimate."""
        predictors, averaging, found = self.predictors, self.predictors.averaging, []
        for group in self.groups[0]:
            if len(x := predictors.steps(self.name, self.x[group.rows], STEPS)):
                rows = predictors.rows({self.name: x, **group.held})
                reach = self.critical * averaging.std_errors(rows)
                fit, low, high = (predictors.at(rows, shift) for shift in (0.0, -reach, reach))
                found.append(_EffectLine(group, x, fit, low, high, averaging.unidentified(rows)))
        return found


def effects(
    sample: DrawnRows,
    *,
    terms: Names | None = None,
    by: str | bool | None = None,
    level: float = 0.95,
    adjusted: bool = False,
    points: bool = True,
    average: str | None = None,
) -> Chart:
    model, predictors = sample.model, Predictors(sample, average)
    critical = t_critical(level, model.qty.df)
    if not predictors.strength:
        raise DataError("The model has no predictors, so there is no effect to draw.")
    if not isinstance(by, bool | None):
        by, *others = predictors.named(by, "by")
        if others:
            raise OptionError("by takes one column, which gets a line for each level.")
    names = list(predictors.strength) if terms is None else predictors.named(terms, "terms")
    splits = {name: _split(predictors, name, by) for name in names}
    cut = ""
    if terms is None:
        # A factor whose levels have their own lines needs no panel as well.
        lined = {split for name, split in splits.items() if predictors.is_measured(name)}
        names = [name for name in names if name not in lined or predictors.is_measured(name)]
        kept = marks.largest(np.array([predictors.strength[name] for name in names]), MOST_PANELS)
        rule = "that are strongest" if model.design.penalised else STRONGEST
        cut = marks.cut_note(len(kept), len(names), "predictors", rule)
        names = [names[index] for index in sorted(kept)]
    drawn = [_Effect(predictors, name, splits[name], critical) for name in names]
    held = predictors.held_note([effect.varied for effect in drawn])
    how = "adjusted likewise (partial residuals)" if adjusted else "as observed"
    errors = f", from {model.covariance} standard errors" if model.covariance else ""
    notes = [
        f"The fitted {model.family.mean_name}. A penalised model has no interval for it."
        if model.design.penalised
        else f"The fitted {model.family.mean_name} with its {100 * level:g}% interval{errors}.",
        searched_note(model, "intervals"),
        held,
        f"Points are {how}." if held and points else "",
        *_cautions(predictors, [curve for effect in drawn for curve in effect.curves]),
        *([predictors.filled_note(names), sample.note] if points else []),
        cut,
    ]
    panels = [
        partial(_panel, effect, label, points, adjusted)
        for effect, label in zip(drawn, shortened(names, scales.LONGEST_LABEL), strict=True)
    ]
    tall = any(effect.by or not predictors.is_measured(effect.name) for effect in drawn)
    return grid(panels, model.design.formula.text, notes, tall)


def _cautions(predictors: Predictors, curves: list[_EffectLine]) -> list[str]:
    notes = []
    if any(curve.unidentified.any() for curve in curves):
        notes.append(
            "Dashed or hollow, with no interval: the data do not identify these means. They are "
            f"what the model gives when its {predictors.aliased_note()}, and may change with the "
            "order of the terms."
        )
    if any(np.isnan(curve.fit).any() for curve in curves):
        notes.append("Nothing is drawn where a term is undefined at these values.")
    bare = any((np.isnan(c.low) & ~np.isnan(c.fit) & ~c.unidentified).any() for c in curves)
    if bare and not predictors.sample.model.design.penalised:
        notes.append("A mean has no interval where the rows cannot show its error.")
    return notes


def _split(predictors: Predictors, name: str, by: str | bool | None) -> str | None:
    """The column that gets a line for each level: unless one is named, an interacting one."""
    if by is False:
        return None
    if isinstance(by, str) and by != name:
        return by
    partners = {partner: predictors.levels(partner) for partner in predictors.grid.partners(name)}
    few = [partner for partner, own in partners.items() if own and len(own) <= len(COLOURS)]
    if few or not predictors.is_measured(name):
        return next(iter(few), None)
    return min(partners, key=lambda partner: partners[partner] is None, default=None)


def _commonest(members: dict[str, Bools], name: str, most: int) -> tuple[list[str], str]:
    """Levels in their order, and a title that owns up to those left out."""
    levels, counts = list(members), np.array([float(rows.sum()) for rows in members.values()])
    kept = [levels[place] for place in np.sort(marks.largest(counts, most))]
    which = f"{most} commonest" if np.ptp(counts) else f"first {most}"
    return kept, name if kept == levels else f"{name} ({which} of {len(levels):,})"


def _groups(predictors: Predictors, by: str | None) -> tuple[list[_Group], str]:
    if by is None:
        return [_Group("", np.ones(len(predictors.sample.rows), dtype=np.bool_), {})], ""
    if levels := predictors.levels(by):
        members = predictors.members(by, levels)
        kept, title = _commonest(members, by, len(COLOURS))
        lines = [(level, members[level], levels[level]) for level in kept]
    else:
        values, title = predictors.at_rows(by), by
        cuts = np.unique(values[np.isfinite(values)])
        if len(cuts) > len(SLICES):
            cuts = np.unique(np.nanquantile(values[predictors.sample.random], SLICES))
        nearest = np.abs(values[:, None] - cuts).argmin(axis=1)
        texts = [shown(predictors.dimension(by, cut)) for cut in cuts[:, None]]
        lines = [(texts[place], nearest == place, cut) for place, cut in enumerate(cuts)]
    styles = zip(lines, COLOURS, MARKERS, strict=False)
    return [_Group(text, rows, {by: at}, *look) for (text, rows, at), *look in styles], title


def _panel(effect: _Effect, label: str, points: bool, adjusted: bool, axes: Axes) -> None:
    predictors, (groups, title) = effect.predictors, effect.groups
    heights = predictors.heights(effect.varied, adjusted) if points else None
    draw = _along if predictors.is_measured(effect.name) else _by_level
    draw(axes, effect, label, heights)
    scales.name_axis(axes.yaxis, predictors.response)
    if effect.by is not None:
        entries = [(Line2D([], [], color=g.colour, marker=g.marker), g.name) for g in groups]
        marks.legend(axes, entries, title)


def _points(axes: Axes, sample: DrawnRows, group: _Group, x: Floats, y: Floats | None) -> None:
    if y is None:
        return
    random, extreme = group.rows & sample.random, group.rows & ~sample.random
    marks.dots(axes, x[random], y[random], len(x), group.colour, marker=group.marker)
    if extreme.any():
        marks.dots(axes, x[extreme], y[extreme], len(x), MUTED, alpha=0.55)


def _along(axes: Axes, effect: _Effect, label: str, y: Floats | None) -> None:
    predictors, name = effect.predictors, effect.name
    for curve in effect.curves:
        _points(axes, predictors.sample, curve.group, predictors.on_axis(name, effect.x), y)
        x, fit, colour = predictors.on_axis(name, curve.x), curve.fit, curve.group.line_colour
        axes.fill_between(x, curve.low, curve.high, color=colour, alpha=0.18, lw=0)
        dashes = "--" if curve.unidentified.any() else "-"
        axes.plot(x, fit, dashes, color=colour, linewidth=1.9, marker="_" if len(x) == 1 else "")
    scales.value_axis(axes.xaxis, predictors.is_temporal(name))
    scales.name_axis(axes.xaxis, label)


def _by_level(axes: Axes, effect: _Effect, label: str, y: Floats | None) -> None:
    predictors, sample = effect.predictors, effect.predictors.sample
    levels = predictors.levels(effect.name) or {}
    most = min(MOST_LEVELS, scales.upright_labels(axes))
    kept, title = _commonest(predictors.members(effect.name, levels), label, most)
    places = {levels[level]: float(place) for place, level in enumerate(kept)}

    def placed(values: Floats) -> Floats:
        return np.array([places.get(value, np.nan) for value in values.tolist()])

    width = 0.8 / len(effect.curves)
    # Not by the rows' own numbers, whose lots chose the sample and so are all small.
    jittered = placed(effect.x) + (uniform(np.arange(len(effect.x))) - 0.5) * width * 0.6
    for index, curve in enumerate(effect.curves):
        group, shift = curve.group, width * (index + 0.5) - 0.4
        _points(axes, sample, group, jittered + shift, y)
        x, fit, colour = placed(curve.x) + shift, curve.fit, group.line_colour
        axes.vlines(x, curve.low, curve.high, colour, linewidth=2)
        for own, face in [(~curve.unidentified, colour), (curve.unidentified, "white")]:
            if (own := own & ~np.isnan(x)).any():
                size = 6 if len(kept) <= 15 else 4
                axes.plot(x[own], fit[own], group.marker, color=face, mec=INK, markersize=size)
    scales.level_axis(axes, kept)
    scales.name_axis(axes.xaxis, title)


PICTURES = {(DrawnRows, "effects"): effects}
