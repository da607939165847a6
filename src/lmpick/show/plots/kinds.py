"""Which pictures each result has. A module here adds its own in a dict, `PICTURES`, by the type
that they draw and their name.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lmpick.arguments import check_whole
from lmpick.diagnostics.box_cox import PowerProfile, box_cox
from lmpick.errors import OptionError, listing
from lmpick.explore.correlation import PairCorrelations
from lmpick.model.penalised import PenalisedModel
from lmpick.model.record import Model
from lmpick.registry import collected
from lmpick.resampling.inference import ValidIntervals, infer
from lmpick.resampling.stability import Resamples, stability
from lmpick.selection.penalised.blend import Blend
from lmpick.selection.penalised.result import PenalisedResult
from lmpick.selection.subsets import SubsetResult
from lmpick.show.plots.chart import Chart, draw_into, figure
from lmpick.show.plots.plane import retitled
from lmpick.show.plots.rows import DrawnRows
from lmpick.validation.held_out import HeldOut, ValidationOptions, validate_terms
from lmpick.validation.procedure import FixedTerms

Step = Callable[[Any], Any]

# A result also has the pictures of what follows from it.
DERIVED: dict[type, dict[type, Step]] = {
    Model: {
        DrawnRows: DrawnRows,
        PowerProfile: partial(box_cox, level=0.95),
        HeldOut: partial(validate_terms, options=ValidationOptions()),
    },
    SubsetResult: {
        HeldOut: lambda choice: choice.validate(ValidationOptions()),
        Resamples: stability,
        ValidIntervals: infer,
        DrawnRows: lambda choice: DrawnRows(choice.model),
        PowerProfile: lambda choice: box_cox(choice.model, 0.95),
    },
    PenalisedModel: {DrawnRows: DrawnRows},
    PenalisedResult: {
        HeldOut: lambda result: result.validate(ValidationOptions()),
        Resamples: stability,
        DrawnRows: lambda result: DrawnRows(result.model),
        PenalisedModel: lambda result: result.model,
    },
}
# Of the pictures of a fit's rows, those that need no standard errors or leverages.
UNDER_A_PENALTY = ("effects", "plane", "still_plane")
# These are listed first, and a result's first kind is its usual one.
LEADING = (
    "path",
    "distributions",
    "diagnostics",
    "cooks",
    "coefficients",
    "effects",
    "heatmap",
    "inclusion",
    "validation",
)


def kinds_of(result: type) -> dict[str, tuple[Callable[..., Any], Step]]:
    """By name, what draws each picture, and what gives it its subject."""
    pictures = collected("lmpick.show.plots", "PICTURES")
    steps = {**DERIVED.get(result, {}), result: lambda record: record}
    kinds = {
        name: (draw, step)
        for subject, step in steps.items()
        for (drawn, name), draw in pictures.items()
        if drawn is subject
        and not (subject is DrawnRows and PenalisedModel in steps and name not in UNDER_A_PENALTY)
    }
    return {name: kinds[name] for name in LEADING if name in kinds} | kinds


def plot(
    record: Any,
    kind: str | None = None,
    *,
    title: str | None = None,
    ax: object = None,
    panel: int | None = None,
    **options: Any,
) -> Any:
    """A matplotlib figure of a result; for the kind "plane", a plotly figure."""
    kinds = kinds_of(type(record))
    if kind is None:
        kind = _preferred(record) or next(iter(kinds))
    if not isinstance(kind, str) or kind not in kinds:
        raise OptionError(f"kind cannot be {kind!r} here. The kinds are {listing(kinds, 20)}.")
    draw, subject = kinds[kind]
    known = list(inspect.signature(draw).parameters)[1:]
    known += ["title", "ax", "panel"]
    for name in options.keys() - known:
        raise OptionError(
            f"The picture '{kind}' has no option '{name}'. Its options are {listing(known, 12)}."
        )
    if not isinstance(title, str | None):
        raise OptionError(f'title is a text, or "" for none, not {title!r}.')
    drawn = draw(subject(record), **options)
    if not isinstance(drawn, Chart):
        if ax is not None or panel is not None:
            raise OptionError(f"'{kind}' is a plotly figure. For matplotlib, draw 'still_plane'.")
        return drawn if title is None else retitled(drawn, title)
    if panel is not None:
        place = check_whole("panel", panel, 1, len(drawn.panels)) - 1
        drawn = replace(drawn, panels=[drawn.panels[place]])
    return figure(drawn, title) if ax is None else draw_into(ax, drawn, title)


def _preferred(record: object) -> str | None:
    if isinstance(record, PairCorrelations) and record.target is not None:
        return "target"
    if isinstance(record, HeldOut) and isinstance(record.procedure, FixedTerms | Blend):
        return "calibration"
    if isinstance(record, PenalisedResult) and record.penalty.value is None:
        return "effects"
    if isinstance(record, Model) and record.training is None:
        return "coefficients"  # the one picture that needs no rows
    return None
