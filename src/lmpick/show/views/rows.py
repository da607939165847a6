"""Sentences on the rows that a model used, its missing values and its rare levels."""

from lmpick.design.design import MASK, WEIGHT_ARRAY, Design
from lmpick.design.row_counts import FILL_THEM, RowCounts
from lmpick.design.values import OTHER
from lmpick.errors import counted, listing
from lmpick.formula.syntax import quote_name
from lmpick.model.record import Model
from lmpick.selection.curves import curved

_SUPPLIED = {quote_name(WEIGHT_ARRAY): "the array given", quote_name(MASK): "mask"}


def rows_used(model: Model) -> list[str]:
    own = model.design.trimmed() if model.design.schema.fills or model.design.rare else model.design
    return [
        " ".join(_rows(model.row_counts, own)),
        *_fills(model.row_counts, own),
        *_pools(own),
        *_absorbed(model),
    ]


def _absorbed(model: Model) -> list[str]:
    if (effects := model.fixed_effects) is None:
        return []
    labels = model.design.formula.absorbed_labels
    sizes = (counted(len(keys), "level") for keys in effects.levels)
    named = (f"{label} ({size})" for label, size in zip(labels, sizes, strict=True))
    lines = [f"Absorbed fixed effects: {listing(named, 8)}."]
    for link in (link for link in effects.groups if link.count > 1):
        lines.append(
            f"The levels of {labels[link.earlier]} and {labels[link.later]} fall into "
            f"{link.count:,} groups that no row connects, so effects compare only within a group."
        )
    return lines


def shapes(design: Design) -> list[str]:
    """Sentences on the numbers that bend, and on those that are clamped."""
    bent, clamped = curved(design), design.schema.ranges and design.trimmed().schema.ranges
    return [
        f"The effect is curved in {listing(bent, 20)}." * bool(bent),
        "Predictions clamp each number to the range that it has in these rows." * bool(clamped),
    ]


def _rows(row_counts: RowCounts, design: Design) -> list[str]:
    weights, subset = design.weights, design.subset
    weighted = f", weighted by {_SUPPLIED.get(weights, weights)}" if weights else ""
    if row_counts.used == row_counts.read:
        return [f"Rows: all {row_counts.read:,} used{weighted}."]
    lines = [f"Rows: {row_counts.used:,} of {row_counts.read:,} used{weighted}."]
    if subset is not None and row_counts.outside:
        which = _SUPPLIED.get(subset, subset)
        lines.append(f"The subset {which} leaves out {counted(row_counts.outside, 'row')}.")
    if row_counts.incomplete:
        lost = counted(row_counts.incomplete, "row")
        lines.append(f"Missing values cost {lost}: {row_counts.costs(10)}.")
    if row_counts.costliest and not design.schema.fills:
        lines.append(f"{FILL_THEM} to keep the rows that lack only predictors.")
    optional = [
        pair for pair in row_counts.only.most_common() if pair[0] not in row_counts.essential
    ]
    if len(row_counts.missing) > 1 and optional:
        name, count = optional[0]
        lines.append(f"Leaving out {name} would win back {count:,} of them.")
    if row_counts.singletons:
        lines.append(row_counts.on_singletons)
    if row_counts.zero_weight:
        lines.append(f"A weight of 0 leaves out {counted(row_counts.zero_weight, 'row')}.")
    return lines


def _fills(row_counts: RowCounts, design: Design) -> list[str]:
    fills = design.schema.fills
    counts = sorted(row_counts.filled.items(), key=lambda pair: (-pair[1], pair[0]))
    own = [(name, f"{name} ({count:,})") for name, count in counts if name in fills]
    medians = [text for name, text in own if not isinstance(fills[name], str)]
    levels = [text for name, text in own if isinstance(fills[name], str)]
    lines = []
    if medians:
        lines.append(f"Missing values are filled with the median in {listing(medians, 8)}.")
    if levels:
        lines.append(f"Missing values become the level (missing) in {listing(levels, 8)}.")
    caveat = [] if design.penalised else ["Standard errors treat the filled values as known."]
    return [" ".join([*lines, *caveat])] if lines else []


def _pools(design: Design) -> list[str]:
    own = {label: coding for label, coding in design.codings.items() if coding.pooled}
    counts = {label: counted(len(coding.pooled), "level") for label, coding in own.items()}
    others = [f"{k} ({counts[k]})" for k, coding in own.items() if coding.pool == OTHER]
    joined = [f"{k} ({counts[k]}, as {c.pool})" for k, c in own.items() if c.pool != OTHER]
    lines = []
    if others:
        lines.append(
            f"Levels with under {design.rare:,} rows are pooled as (other) in {listing(others, 8)}."
        )
    if joined:
        lines.append(
            f"Rare levels that have under {design.rare:,} rows in all get no coefficient. "
            f"They and new levels count as the commonest level in {listing(joined, 8)}."
        )
    return lines
