"""New data, read as a design's own data were: for predictions, and as a test set."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lmpick.design.design import MASK, WEIGHT_ARRAY, Design
from lmpick.design.values import DTYPES
from lmpick.errors import DataError, listing, suggestion
from lmpick.formula.syntax import names_in, quote_name
from lmpick.sources import matching_name, open_source
from lmpick.sources.base import Column, Part, Source, Table
from lmpick.sources.census import traits
from lmpick.sources.options import ReadOptions
from lmpick.sources.values import respelt_dates

KIND_WORDS = {
    "number": "numbers",
    "logical": "TRUE and FALSE",
    "text": "text",
    "date": "dates",
    "datetime": "dates with times",
}


def open_new(data: Any) -> Source:
    """New rows may also be a list of dicts, or a dict in which single values fill their column."""
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return open_source({name: [row.get(name) for row in data] for name in names})
    if isinstance(data, Mapping):
        single = {name for name, v in data.items() if not hasattr(v, "__len__") or np.isscalar(v)}
        count = next((len(v) for name, v in data.items() if name not in single), 1)
        data = {name: [v] * count if name in single else v for name, v in data.items()}
    return open_source(data)


def needed_columns(design: Design, *, with_response: bool) -> list[str]:
    formula, trained = design.formula, design.schema.columns
    nodes = design.nodes.values() if with_response else formula.nodes[1:]
    return list(dict.fromkeys(n for node in nodes for n in names_in(node) if n in trained))


def bind(
    design: Design, source: Source, *, with_response: bool, extra: Sequence[str] = ()
) -> tuple[Design, Table]:
    """The design as it applies to this source, and its columns there, of the kinds it knows."""
    if design.subset == quote_name(MASK):  # it was for the design's own rows
        design = replace(design, subset=None)
    if with_response and design.weights == quote_name(WEIGHT_ARRAY):
        raise DataError("They have no weights. Give the weights as a column, not as an array.")
    names, trained = needed_columns(design, with_response=with_response), design.schema.columns
    wanted = list(dict.fromkeys([*names, *extra]))
    if absent := [name for name in wanted if not matching_name(name, source.names)]:
        unused = [name for name in source.names if name not in {*trained, *wanted}]
        noun, verb = ("column", "is") if len(absent) == 1 else ("columns", "are")
        which = f"{noun} {listing(map(repr, absent), len(absent))}"
        need = f"They need the {which}" if with_response else f"The {which} {verb} needed"
        offer = suggestion(absent[0], unused) if unused else ""
        lacks = "it" if len(absent) == 1 else "them"
        raise DataError(f"{need}, and {source.name} lacks {lacks}. {offer}".strip())
    factors = design.factor_columns & set(names)
    found = source.select(wanted, factors=factors, text=design.text_levels)
    # Levels are matched by their labels, whatever the new column's type.
    dated = [name for name in names if trained[name].date_order]
    columns = {**trained, **{name: found.columns[name] for name in factors - {*dated}}}
    then = "holds {} in the search's data" if with_response else "held {} when the model was fitted"
    changed = {
        name: (found.columns[name], trained[name])
        for name in names
        if name in dated or (name not in factors and found.columns[name] != trained[name])
    }
    for name, (now, before) in changed.items():
        if before.units and not set(now.units) <= set(before.units):
            raise _other_unit(name, before, now.units, then)
    parts = (
        tuple(_AsTrained(part, changed, then) for part in found.parts) if changed else found.parts
    )
    return replace(design, schema=replace(design.schema, columns=columns)), replace(
        found, parts=parts
    )


@dataclass(frozen=True)
class _AsTrained:
    part: Part
    changed: dict[str, tuple[Column, Column]]  # what each is now, and what it was
    then: str  # words for what a column was

    def batches(self) -> Iterator[pl.DataFrame]:
        for batch in self.part.batches():
            yield batch.with_columns(
                _cast(batch[n], *pair, self.then) for n, pair in self.changed.items()
            )


def _cast(column: pl.Series, now: Column, before: Column, then: str) -> pl.Series:
    kinds = now.kind, before.kind
    if before.date_order:
        return respelt_dates(column, before.date_order)
    if column.drop_nulls().drop_nans().is_empty():
        return pl.repeat(None, len(column), dtype=DTYPES[before.kind], eager=True).alias(
            column.name
        )
    if (
        before.kind == "datetime"
        and now.kind in ("date", "datetime")
        and before.zoned not in (None, now.zoned)
    ):
        had, advice = ("a", "Add their zone or offset") if before.zoned else ("no", "Drop the zone")
        raise DataError(
            f"The times in {column.name} had {had} time zone when the model was fitted, and the "
            f"new ones differ in that, so the two cannot be compared. {advice}."
        )
    if kinds == ("text", "number") and before.units:  # a few cells do not show that it is a unit
        return _without_units(column, before, then)
    if now.kind == before.kind or kinds == ("date", "datetime"):
        return column.cast(DTYPES[before.kind])
    if kinds == ("datetime", "date") and (column.dt.truncate("1d") == column).all():
        return column.dt.date()
    raise DataError(
        f"The column {column.name} {then.format(KIND_WORDS[before.kind])}, "
        f"and in the new data it holds {KIND_WORDS[now.kind]}."
    )


def _without_units(column: pl.Series, before: Column, then: str) -> pl.Series:
    cells = column.drop_nulls().unique(maintain_order=True)
    found = traits(cells, ReadOptions(units=before.units))
    if len(others := cells.filter(found["filled"] & ~found["number"])):
        raise _other_unit(column.name, before, others[:1].to_list(), then)
    table = open_source(column.to_frame(), units=before.units).select([column.name])
    return pl.concat(batch.to_series() for part in table.parts for batch in part.batches())


def _other_unit(name: str, before: Column, now: Sequence[str], then: str) -> DataError:
    own = listing(map(repr, before.units))
    return DataError(
        f"The column {name} {then.format(f'numbers in {own}')}, and in the new data it has "
        f"{listing(map(repr, now))}. Convert them to {own}."
    )
