"""The two kinds of value that an expression has on a batch: numbers, or labels of levels."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.errors import DataError
from lmpick.formula.syntax import Node, names_in, spell, spell_number
from lmpick.limits import MAX_COLUMNS
from lmpick.sources.base import Kind

EPOCH = datetime(1970, 1, 1)
TIME_UNITS = {"date": timedelta(days=1), "datetime": timedelta(seconds=1)}
DTYPES: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "logical": pl.Boolean(),
    "text": pl.String(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
}
GAP_LEVEL = "<NA>"  # the level that addNA() makes
MISSING, OTHER = "(missing)", "(other)"  # the levels that missing="fill" and rare= make
MADE_LEVELS = {GAP_LEVEL: 1, MISSING: 2, OTHER: 3}  # they come last, in this order


@dataclass(frozen=True)
class Numbers:
    """One value a row, or for poly() and splines several. NaN is missing; a logical is 0 or 1."""

    values: Floats
    kind: Kind = "number"

    def is_missing(self) -> Bools:
        absent = np.isnan(self.values)
        return absent if absent.ndim == 1 else np.logical_or.reduce(absent, axis=1)


@dataclass(frozen=True)
class Labels:
    """One level a row, and how levels are ordered: `first` as given, then the rest sorted."""

    values: pl.Series
    first: tuple[str, ...] = ()
    numeric: bool = False
    insisted: tuple[str, ...] = ()  # levels that the user named, and that should occur
    position: tuple[int, tuple[str, ...]] | None = None  # relevel's number, and `first` before it
    contrast: str = "treatment"  # an ordered factor's is "poly"
    complete: bool = False  # `first` is every level, even any that no row has

    def is_missing(self) -> Bools:
        if not self.values.has_nulls():
            return np.zeros(len(self.values), dtype=np.bool_)
        return self.values.is_null().to_numpy()

    def in_order(self, levels: Collection[str]) -> tuple[str, ...]:
        place = {level: index for index, level in reversed(list(enumerate(self.first)))}

        def key(level: str) -> tuple[int, int, float, str, str]:
            made = MADE_LEVELS.get(level, 0)
            number = float(level) if self.numeric and not made else 0.0
            return (
                place.get(level, len(self.first)),
                made,
                number,
                level.casefold(),
                level.swapcase(),
            )

        return tuple(sorted(levels, key=key))


Value = Numbers | Labels


def from_series(series: pl.Series, declared: tuple[str, ...] | None) -> Value:
    dtype = series.dtype
    if isinstance(dtype, pl.Float64):
        return Numbers(series.to_numpy())
    if dtype == pl.String:
        return Labels(series, declared or (), complete=declared is not None)
    numbers = series.to_physical().cast(pl.Float64).to_numpy()
    if dtype == pl.Datetime:
        return Numbers(numbers / 1e6, "datetime")
    return Numbers(numbers, "date" if dtype == pl.Date else "logical")


def logical(holds: Bools, unknown: Bools | bool) -> Numbers:
    return Numbers(np.where(unknown, np.nan, holds), "logical")


def as_numbers(value: Value, node: Node) -> Floats:
    """One number a row, or an error that points at the expression."""
    if isinstance(value, Labels):
        what = "holds levels" if names_in(node) else "is text"
        raise node.place.error(f"Numbers are needed here, but {spell(node)} {what}.")
    if value.values.ndim > 1:
        raise node.place.error(f"{spell(node)} gives several columns, so it cannot stand here.")
    return value.values


def as_labels(value: Value, name: str) -> Labels:
    if isinstance(value, Labels):
        return value
    if value.values.shape == (1,):  # a gather would take longer than the rest of a prediction
        alone = pl.Series([_label(float(value.values[0]), value.kind)], dtype=pl.String)
        return Labels(alone, numeric=value.kind == "number")
    distinct, which = np.unique(value.values, return_inverse=True)
    check_level_count(len(distinct), name)
    return Labels(number_labels(distinct, value.kind).gather(which), numeric=value.kind == "number")


def number_labels(numbers: Floats, kind: Kind) -> pl.Series:
    if kind == "number" and ((numbers == np.trunc(numbers)) & (np.abs(numbers) < 1e15)).all():
        return pl.Series(numbers.astype(np.int64)).cast(pl.String)
    return pl.Series([_label(number, kind) for number in numbers.tolist()], dtype=pl.String)


def check_level_count(count: int, name: str) -> None:
    if count > MAX_COLUMNS:
        raise DataError(
            f"{name} has more than {MAX_COLUMNS:,} levels, the limit on design columns. "
            "If it identifies rows, leave it out of the formula or make it the label."
        )


def level_label(level: object, numeric: bool) -> str:
    """A level that the user gave, spelt as the data's levels are."""
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    if numeric or isinstance(level, float):
        try:
            return _number_label(float(str(level)))
        except ValueError:
            pass
    return str(level)


def number_of(level: str, kind: str) -> float | None:
    """The value that has this label, if there is one."""
    if kind == "logical":
        return {"FALSE": 0.0, "TRUE": 1.0}.get(level)
    with suppress(ValueError):
        if kind in TIME_UNITS:
            return (datetime.fromisoformat(level) - EPOCH) / TIME_UNITS[kind]
        if level_label(float(level), True) == level:
            return float(level)
    return None


def _label(number: float, kind: Kind) -> str | None:
    if np.isnan(number):
        return None
    if kind == "logical":
        return "TRUE" if number else "FALSE"
    if kind in TIME_UNITS:
        moment = EPOCH + number * TIME_UNITS[kind]
        return str(moment.date() if kind == "date" else moment)
    return _number_label(number)


def _number_label(number: float) -> str:
    """Whole numbers in full, as R spells an integer column's levels."""
    return str(int(number)) if number.is_integer() and abs(number) < 1e15 else spell_number(number)
