"""Which pictures each result has. The first kind of each is its default."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from lmpick.errors import OptionError, listing
from lmpick.explore import Correlations, Description
from lmpick.fitted import Fit
from lmpick.resampling import Inference, Stability, Validation
from lmpick.selection.result import Selection
from lmpick.show.plots import (
    coefficients,
    columns,
    correlations,
    pairs,
    resampling,
    residuals,
    search,
)
from lmpick.show.plots.chart import Chart, figure
from lmpick.show.plots.effects import effects
from lmpick.show.plots.models import models
from lmpick.show.plots.plane import plane
from lmpick.show.plots.sample import Sample


@dataclass(frozen=True)
class _Kind:
    draw: Callable[..., Any]
    subject: Callable[[Any], object] = lambda result: result  # what `draw` takes


_OF_ROWS: dict[str, Callable[..., Any]] = {
    "diagnostics": residuals.diagnostics,
    "cooks": residuals.cooks,
    "coefficients": coefficients.coefficients,
    "effects": effects,
    "added_variable": coefficients.added_variable,
    "plane": plane,
}
KINDS: dict[type, dict[str, _Kind]] = {
    Description: {
        "distributions": _Kind(columns.distributions),
        "gaps": _Kind(columns.gaps),
        "pairs": _Kind(pairs.described_pairs),
        "heatmap": _Kind(correlations.described_heatmap),
        "target": _Kind(correlations.described_target),
    },
    Correlations: {
        "heatmap": _Kind(correlations.heatmap),
        "target": _Kind(correlations.with_target),
        "pairs": _Kind(pairs.correlated_pairs),
    },
    Fit: {name: _Kind(draw, lambda fit: Sample(fit._model)) for name, draw in _OF_ROWS.items()},
    Selection: {
        "path": _Kind(search.path),
        "candidates": _Kind(search.candidates),
        "models": _Kind(models),
        "validation": _Kind(resampling.validation, lambda s: _details(s.validate())),
        "inclusion": _Kind(resampling.inclusion, Selection.stability),
        "bootstrap": _Kind(resampling.bootstrap, Selection.stability),
        "inference": _Kind(resampling.inference, Selection.infer),
        **{name: _Kind(draw, lambda s: Sample(s.fit._model)) for name, draw in _OF_ROWS.items()},
        "coefficients": _Kind(coefficients.chosen_coefficients),
    },
    Validation: {"validation": _Kind(resampling.validation)},
    Stability: {"inclusion": _Kind(resampling.inclusion), "bootstrap": _Kind(resampling.bootstrap)},
    Inference: {"inference": _Kind(resampling.inference)},
}


def plot(result: Any, kind: str | None = None, **options: Any) -> Any:
    """A matplotlib figure of a result; for the kind "plane", a plotly figure."""
    result = _details(result)
    kinds = KINDS.get(type(result))
    if kinds is None:
        raise OptionError(f"There is no picture of a {type(result).__name__}.")
    if kind is None:
        kind = _default(result, kinds)
    if not isinstance(kind, str) or kind not in kinds:
        raise OptionError(f"kind cannot be {kind!r} here. The kinds are {listing(kinds, 20)}.")
    draw = kinds[kind].draw
    known = list(inspect.signature(draw).parameters)[1:]
    for name in options.keys() - known:
        takes = f"Its options are {listing(known, 10)}." if known else "It takes none."
        raise OptionError(f"The picture '{kind}' has no option '{name}'. {takes}")
    drawn = draw(kinds[kind].subject(result), **options)
    return figure(drawn) if isinstance(drawn, Chart) else drawn


def _details(result: Any) -> Any:
    """A table that carries details is drawn from those."""
    return getattr(result, "__dict__", {}).get("_details", result)


def _default(result: object, kinds: Mapping[str, _Kind]) -> str:
    if isinstance(result, Correlations) and result.target is not None:
        return "target"
    if isinstance(result, Fit) and result._model.origin is None:
        return "coefficients"  # the one picture that needs no rows
    return next(iter(kinds))
