"""The distinct values that name very many groups, such as absorbed levels and clusters.

Numbers stay numbers, since making labels of them would take longer than a fit.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from lmpick.arrays import Floats, Ints
from lmpick.design.values import Labels, Value, number_labels
from lmpick.sources.base import Kind

UNKNOWN = -1
JOINT = "\x1f"  # between the parts of a combination; unlike "_", no level holds it
SPARSEST = 8  # whole numbers are looked up in a table, if it needs no more places for each
SMALL_TABLE = 2**18


@dataclass(frozen=True, eq=False)
class Keys:
    """They merge by `+`, and then `in_order` numbers them. A missing value is none of them."""

    values: pl.Series
    kind: Kind
    first: tuple[str, ...] = ()  # a declared order

    @staticmethod
    def of(value: Value) -> "Keys":
        if isinstance(value, Labels):
            return Keys(value.values.unique().drop_nulls().alias(""), "text", value.first)
        return Keys(pl.Series(distinct(value.values)), value.kind)

    def __len__(self) -> int:
        return len(self.values)

    def __add__(self, later: "Keys") -> "Keys":
        both = pl.concat([self.values, later.values])
        numbers = self.kind != "text"
        return replace(
            self, values=pl.Series(distinct(both.to_numpy())) if numbers else both.unique()
        )

    def in_order(self) -> "Keys":
        if self.kind != "text":
            return self
        own = pl.first()
        place = own.cast(pl.Enum(list(dict.fromkeys(self.first))), strict=False).to_physical()
        order = [place, own.str.to_lowercase(), own]
        return Keys(self.values.to_frame().sort(order, nulls_last=True).to_series(), "text")

    def only(self, kept: Ints) -> "Keys":
        return self if len(kept) == len(self) else Keys(self.values.gather(kept), self.kind)

    @cached_property
    def labels(self) -> pl.Series:
        text = self.kind == "text"
        return self.values if text else number_labels(self.values.to_numpy(), self.kind)

    def codes(self, value: Value) -> Ints:
        """Each row's key by number, or UNKNOWN. Values of another kind match by their labels."""
        if isinstance(value, Labels) or value.kind != self.kind:
            found = text_of(value).cast(self._enum, strict=False).to_physical()
            return found.cast(pl.Int64).fill_null(UNKNOWN).to_numpy()
        numbers, known = value.values, self.values.to_numpy()
        if (
            self._table is not None
            and (places := _places(numbers, known[0], known[-1])) is not None
        ):
            return self._table.take(places)
        if not len(known):
            return np.full(len(numbers), UNKNOWN)
        places = np.searchsorted(known[:-1], numbers)
        return np.where(known[places] == numbers, places, UNKNOWN)

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.labels)

    @cached_property
    def _table(self) -> Ints | None:
        known = self.values.to_numpy()
        if (places := _dense_places(known)) is None:
            return None
        table = np.full(places[-1] + 1, UNKNOWN)
        table[places] = np.arange(len(known))
        return table

    def __getstate__(self) -> dict[str, object]:
        """polars keeps long texts in buffers that outlive the levels which were left out."""
        if self.kind != "text":
            return vars(replace(self))
        return vars(replace(self, values=pl.Series(self.values.to_list(), dtype=pl.String)))


def combined(values: Sequence[Value]) -> Value:
    """One value that differs wherever any of these does."""
    if len(values) == 1:
        return values[0]
    return Labels(pl.select(pl.concat_str(map(text_of, values), separator=JOINT)).to_series())


def text_of(value: Value) -> pl.Series:
    if isinstance(value, Labels):
        return value.values
    keys = Keys.of(value)
    return keys.labels.extend_constant(None, 1).gather(keys.codes(value))


def distinct(numbers: Floats) -> Floats:
    """In rising order, and without NaN."""
    if (places := _dense_places(numbers)) is not None:
        present = np.zeros(places.max() + 1, dtype=np.bool_)
        present[places] = True
        return np.asarray(np.flatnonzero(present) + numbers.min())
    found = np.unique(numbers)
    return found[~np.isnan(found)] + 0.0  # no negative zero


def _dense_places(numbers: Floats) -> Ints | None:
    if not len(numbers):
        return None
    low, high = float(numbers.min()), float(numbers.max())
    dense = high - low <= max(SPARSEST * len(numbers), SMALL_TABLE) and low.is_integer()
    return _places(numbers, low, high) if dense else None


def _places(numbers: Floats, low: float, high: float) -> Ints | None:
    """How far each is from the lowest, if all are whole and within the range."""
    if not (len(numbers) and low <= numbers.min() and numbers.max() <= high < 2**62 > -low):
        return None
    whole = numbers.astype(np.int64)
    if not np.array_equal(whole, numbers):
        return None
    whole -= int(low)
    return whole
