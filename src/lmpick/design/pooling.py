"""Rare levels: which level takes their rows, and how their names are kept out of a model."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from lmpick.arrays import Bools
from lmpick.design.coding import Coding
from lmpick.design.evaluate import Evaluator, Schema
from lmpick.design.values import (
    MISSING,
    OTHER,
    Labels,
    Numbers,
    Value,
    as_labels,
    level_label,
    number_of,
)
from lmpick.errors import LmpickError
from lmpick.formula.syntax import Call, Name, Node, Place, names_in, spell, walk

NEVER_SEEN = "\0"


def pooled_coding(levels: Sequence[str], counts: Counter[str], rare: int) -> Coding:
    """No level has fewer than `rare` rows, unless all the rows together are fewer.

    If "(other)" would, its rows join the commonest level, whose estimate they move least.
    """
    few = [level for level in levels if counts[level] < rare]
    if not few:
        return Coding(tuple(levels))
    kept = [level for level in levels if counts[level] >= rare and level != OTHER]
    pooled = tuple(level if level == "NA" else "" for level in few)
    if kept and sum(counts[level] for level in {*few, OTHER}) < rare:
        pool = max(kept, key=counts.__getitem__)
        # A factor needs two levels. One with no rows gives a column that is aliased.
        return Coding(tuple(kept) if kept[1:] else (pool, OTHER), pooled=pooled, pool=pool)
    return Coding((*kept, OTHER), pooled=pooled)


def with_empty_pools(
    codings: Mapping[str, Coding], whole: Mapping[str, Coding]
) -> dict[str, Coding]:
    """For a fold that lacks every rare level: they share one empty column, and stay unnamed."""
    return {
        label: replace(own, levels=(*own.levels, OTHER), pooled=whole[label].pooled)
        if own.levels and whole[label].pooled and not own.pooled and OTHER not in own.levels
        else own
        for label, own in codings.items()
    }


def without_unused_levels(
    schema: Schema, codings: Mapping[str, Coding], nodes: Mapping[str, Node]
) -> Schema:
    """Less the categories, declared levels and combinations that have no column in the design."""
    calls = [part for node in nodes.values() for part in walk(node) if isinstance(part, Call)]
    # There a level's place among all the others is its value.
    placed = [call for call in calls if call.function in ("as.numeric", "as.integer")]
    whole = {name for call in placed for name in names_in(call)}
    learned = dict(schema.learned)
    for call in calls:
        users = [codings.get(label) for label, node in nodes.items() if call in walk(node)]
        if call.function == "interaction" and whole.isdisjoint(names_in(call)) and all(users):
            known = {level for coding in users if coding for level in coding.levels or ()}
            combinations = learned[spell(call)]["levels"]
            learned[spell(call)] = {"levels": [one for one in combinations if one in known]}
    users_of: dict[str, list[Coding]] = {}
    for label, coding in codings.items():
        for name in names_in(nodes[label]):
            users_of.setdefault(name, []).append(coding)

    def used(name: str, levels: tuple[str, ...]) -> tuple[str, ...]:
        if name in whole:
            return levels
        known = {level for coding in users_of.get(name, ()) for level in coding.levels or ()}
        numeric = schema.columns[name].kind == "number"
        return tuple(level for level in levels if level_label(level, numeric) in known)

    columns = {
        name: column if column.levels is None else replace(column, levels=used(name, column.levels))
        for name, column in schema.columns.items()
    }
    factors = {name: used(name, levels) for name, levels in schema.factors.items()}
    return replace(schema, columns=columns, factors=factors, learned=learned)


def pooled_rows(
    evaluate: Evaluator, codings: Mapping[str, Coding], nodes: Mapping[str, Node], name: str
) -> Bools:
    """The rows whose value in a column these expressions cannot tell from one never seen."""
    users = {label: node for label, node in nodes.items() if name in names_in(node)}
    factors = {label: codings[label] for label in users if label in codings}
    if not any(coding.pooled for coding in factors.values()):
        return np.zeros(len(evaluate.batch), np.bool_)
    kind, column = evaluate.schema.columns[name].kind, Name(Place("", 0, 0), name)
    novel: Value = Labels(pl.repeat(NEVER_SEEN, len(evaluate.batch), eager=True))
    if kind != "text":
        novel = Numbers(evaluate.constant(unused_number(codings.values(), kind)).values, kind)
    changed, same = replace(evaluate, ready={name: novel}), np.ones(len(evaluate.batch), np.bool_)
    try:
        for label, node in users.items():
            if isinstance(before := evaluate(node), Numbers) and kind != "text":
                return ~same  # the column is a measurement as well
            coding = factors.get(label, Coding())
            one, other = (_comparable(value, coding) for value in (before, changed(node)))
            same &= one.eq_missing(other).to_numpy()
            if isinstance(before, Labels) and coding.pooled:  # the commonest level may be the pool
                same &= ~before.values.is_in(coding.levels or ()).fill_null(False).to_numpy()
            if len(names_in(node)) > 1 and coding.levels:  # the value may be in another combination
                own = as_labels(evaluate(column), name).values
                parts = [v for v in own.drop_nulls().unique() if v in "\n".join(coding.levels)]
                same &= ~own.is_in(parts).fill_null(False).to_numpy()
    except LmpickError:  # as from as.Date(), to which every value matters
        return np.zeros(len(evaluate.batch), np.bool_)
    return same


def pool_of(codings: Mapping[str, Coding], nodes: Mapping[str, Node], name: str) -> str | None:
    """What to call a column's pooled values, if it has any."""
    users = [(codings[label], {*names_in(node)}) for label, node in nodes.items()]
    pools = [
        c.pool if names == {name} else OTHER for c, names in users if c.pooled and name in names
    ]
    return pools[0] if pools else None


def stood_in(
    evaluate: Evaluator, codings: Mapping[str, Coding], nodes: Mapping[str, Node], column: Name
) -> Value:
    """A column, with one value for all the pooled ones: their pool's, or else an unused number."""
    value, rows = evaluate(column), pooled_rows(evaluate, codings, nodes, column.name)
    if not rows.any():
        return value
    pool = pool_of(codings, nodes, column.name) or OTHER
    if isinstance(value, Labels):
        return replace(value, values=value.values.set(pl.Series(rows), pool))
    number = np.nan if pool == MISSING else number_of(pool, value.kind)
    if number is None:
        number = unused_number(codings.values(), value.kind)
    return replace(value, values=np.where(rows, number, value.values))


def unused_number(codings: Iterable[Coding], kind: str) -> float:
    """A whole number above every level."""
    numbers = (number_of(level, kind) for coding in codings for level in coding.levels or ())
    return math.floor(max((n for n in numbers if n is not None), default=0.0)) + 1.0


def _comparable(value: Value, coding: Coding) -> pl.Series:
    return coding.pooling(value).values if isinstance(value, Labels) else pl.Series(value.values)
