"""Functions that make factors, and the positions of a factor's levels."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from lmpick.design.functions.base import Function, Use, switch
from lmpick.design.functions.levels import SeenLevels
from lmpick.design.values import GAP_LEVEL, Labels, Numbers, as_labels, level_label
from lmpick.formula.syntax import Call, Node, Number, Text, Word, spell

CONTRAST_NAMES = ("treatment", "sum", "helmert", "poly")
OPEN_FACTORS = ("factor", "as.factor", "ordered", "as.ordered", "relevel", "C", "addNA")


def _labels(use: Use, parameter: str = "x") -> Labels:
    node = use.given[parameter]
    return as_labels(use.evaluate.single(node), spell(node))


def _named(use: Use, parameter: str, labels: Labels) -> tuple[str, ...]:
    return tuple(level_label(item, labels.numeric) for item in use.literals(parameter))


def _own_levels(use: Use) -> SeenLevels:
    return SeenLevels.of(use, [_labels(use)])


def _factor(use: Use) -> Labels:
    labels = _labels(use)
    by_name = use.call.function.endswith("ordered")
    is_ordered = switch(use.given.get("ordered"), by_name or labels.contrast == "poly")
    labels = replace(labels, contrast="poly" if is_ordered else "treatment")
    if "levels" in use.given:
        named = _named(use, "levels", labels)
        inside = labels.values
        if len(inside) != 1 or inside[0] not in named:  # a lone row is spared these slow calls
            inside = inside.set(~inside.is_in(named).fill_null(False), None)
        labels = replace(labels, values=inside, first=named, complete=True)
    elif use.learned:
        labels = replace(labels, first=tuple(use.learned["levels"]))
    elif use.call.function in ("factor", "ordered"):
        return replace(labels, complete=False)  # as in R, levels that never occur are dropped
    return _relabelled(use, labels) if "labels" in use.given else labels


def _relabelled(use: Use, labels: Labels) -> Labels:
    names, count = [level_label(name, False) for name in use.literals("labels")], len(labels.first)
    if len(names) == 1 < count:
        names = [f"{names[0]}{number + 1}" for number in range(count)]
    if len(names) != count:
        raise use.given["labels"].place.error(
            f"Give one label for each level: {count}, not {len(names)}. "
            "To say which is which, add levels = c(...)."
        )
    renamed = labels.values.replace_strict(
        dict(zip(labels.first, names, strict=True)), default=None, return_dtype=pl.String
    )
    # A new value must not pass for the level whose label it resembles.
    renamed = renamed.zip_with(renamed.is_not_null(), labels.values + " (no label)")
    return Labels(renamed, tuple(dict.fromkeys(names)), contrast=labels.contrast, complete=True)


def _needs_levels(given: Mapping[str, Node]) -> bool:
    return "labels" in given and "levels" not in given


def _with_contrast(use: Use) -> Labels:
    labels, node = _labels(use), use.given.get("contr")
    if node is None:
        return labels
    word = node.word if isinstance(node, Word) else node.value if isinstance(node, Text) else ""
    if (contrast := word.removeprefix("contr.")) not in CONTRAST_NAMES:
        raise node.place.error(
            f"A contrast is one of {', '.join(CONTRAST_NAMES)}. "
            'For another baseline, write relevel(x, ref = "level").'
        )
    # Given the function itself, R numbers the columns instead of naming them.
    return replace(labels, contrast="numbered" if spell(node) == "contr.treatment" else contrast)


def _relevel(use: Use) -> Labels:
    labels, ref = _labels(use), use.given["ref"]
    named = _named(use, "ref", labels)
    if len(named) > 1:
        raise ref.place.error("relevel() takes one level, the new baseline.")
    if labels.contrast != "treatment":
        raise use.call.place.error(
            f"{spell(use.given['x'])} is coded by contrasts, and has no baseline to change. "
            "Put relevel() inside it."
        )
    # R reads a number as a position. Which level that is shows once the levels are known.
    position = (int(ref.value), labels.first) if isinstance(ref, Number) else None
    return replace(labels, first=named + labels.first, insisted=named, position=position)


def _add_na(use: Use) -> Labels:
    labels = _labels(use)
    return replace(labels, values=labels.values.fill_null(GAP_LEVEL), complete=False)


def _crossed(use: Use) -> tuple[list[Labels], str]:
    switch(use.given.get("drop"), True)
    separator = use.given.get("sep", Text(use.call.place, "."))
    if not isinstance(separator, Text):
        raise separator.place.error('sep is quoted text, such as "_".')
    return [_labels(use, name) for name in use.given if name.startswith("..")], separator.value


def _interaction(use: Use) -> Labels:
    factors, separator = _crossed(use)
    joined = pl.select(pl.concat_str([one.values for one in factors], separator=separator))
    return Labels(joined.to_series(), tuple(use.learned["levels"]) if use.learned else ())


def _of_open_factor(given: Mapping[str, Node]) -> bool:
    return isinstance(node := given["x"], Call) and node.function in OPEN_FACTORS


def _as_number(use: Use) -> Numbers:
    """Of a factor, as in R, the position of each level."""
    value, node = use.value(), use.given["x"]
    if isinstance(value, Numbers):
        values = use.numbers()
        return Numbers(np.trunc(values) if use.call.function == "as.integer" else values)
    if value.complete:
        levels = list(dict.fromkeys(value.first))
    elif use.learned:
        levels = use.learned["levels"]
    elif _of_open_factor(use.given):
        return Numbers(np.where(value.is_missing(), np.nan, 1.0))
    else:
        raise node.place.error(
            f"Numbers are needed here, but {spell(node)} holds levels. For their positions, write "
            f"{use.call.function}(ordered({spell(node)})), with levels = c(...) to set the order."
        )
    numbers = pl.Series(levels, dtype=pl.String).cast(pl.Float64, strict=False)
    positions = {level: float(place) for place, level in enumerate(levels, 1)}
    misleading = not numbers.has_nulls() and numbers.to_list() != list(positions.values())
    if misleading and value.contrast != "poly":
        raise use.call.place.error(
            f"In R this gives the positions 1, 2, ... of the levels, not their values {levels[0]}, "
            f"... For the positions, write {use.call.function}(ordered({spell(node)})); "
            "for the values, use the column as numbers, without making it a factor."
        )
    found = value.values.replace_strict(positions, default=None, return_dtype=pl.Float64)
    return Numbers(found.cast(pl.Float64).to_numpy())


_FACTOR = Function(
    ("x", "levels?", "labels?", "ordered?"),
    _factor,
    _own_levels,
    _needs_levels,
    learns_levels=True,
    makes_factor=True,
)
_NUMBER = Function(("x",), _as_number, _own_levels, _of_open_factor, learns_levels=True)
FUNCTIONS = {
    "factor": _FACTOR,
    "ordered": replace(_FACTOR, parameters=("x", "levels?", "labels?")),
    "as.ordered": Function(("x",), _factor, makes_factor=True),
    "as.factor": Function(("x",), _labels, makes_factor=True),
    "C": Function(("x", "contr?"), _with_contrast, makes_factor=True),
    "relevel": Function(("x", "ref"), _relevel, makes_factor=True),
    "addNA": Function(("x",), _add_na, makes_factor=True),
    "interaction": Function(
        ("...", "drop?", "sep?"),
        _interaction,
        lambda use: SeenLevels.of(use, *_crossed(use)),
        learns_levels=True,
    ),
    "as.numeric": _NUMBER,
    "as.integer": _NUMBER,
}
