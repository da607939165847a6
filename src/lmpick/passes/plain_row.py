"""One new row whose values already have the kinds that a design knows, and need no typing."""

import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from lmpick.design.design import Design
from lmpick.design.values import DTYPES, Numbers, Value, from_series
from lmpick.passes.binding import needed_columns
from lmpick.sources.base import Column

ISO_DATE = re.compile(r"(?:19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}")
ONE_ROW = pl.DataFrame({"": [0]})  # says how many rows the values have
LARGEST_WHOLE = 1e15
NUMBERS = {float, int, np.float64, np.int64}


def _number(value: Any) -> float | None:
    return float(value) if type(value) in NUMBERS and abs(value) < LARGEST_WHOLE else None


def _text(value: Any) -> str | None:
    if type(value) is not str or value in ("", "NA") or value != value.strip():
        return None
    return value if value.isprintable() and unicodedata.is_normalized("NFC", value) else None


def _date(value: Any) -> date | None:
    if type(value) is str and ISO_DATE.fullmatch(value):
        with suppress(ValueError):
            return date.fromisoformat(value)
    return value if type(value) is date else None


# Each gives the value as reading would, or None if reading has anything to decide.
PLAIN: dict[str, Callable[[Any], Any]] = {
    "number": _number,
    "text": _text,
    "logical": lambda value: value if type(value) is bool else None,
    "date": _date,
    "datetime": lambda value: value if type(value) is datetime and not value.tzinfo else None,
}


@dataclass(frozen=True)
class PlainRow:
    """Typing the columns of a table takes ten times as long as predicting one row."""

    columns: dict[str, Column]

    @staticmethod
    def of(design: Design) -> "PlainRow":
        names = needed_columns(design, with_response=False)
        return PlainRow({name: design.schema.columns[name] for name in names})

    def __call__(self, data: Any) -> dict[str, Value] | None:
        """What its columns would hold after `bind`; None unless the data are one such row."""
        row = data[0] if type(data) is list and len(data) == 1 else data
        if type(row) is not dict or not self.columns:
            return None
        # Among other columns, a list would ask for several rows.
        if any(hasattr(kind, "__len__") for kind in set(map(type, row.values())) - {str}):
            if not all(type(v) is list and len(v) == 1 for v in row.values()) or row is not data:
                return None
            row = {name: values[0] for name, values in row.items()}
        ready: dict[str, Value] = {}
        for name, column in self.columns.items():
            if name not in row or column.zoned:
                return None
            if (value := PLAIN[column.kind](given := row[name])) is None and given is not None:
                return None
            if column.date_order and value is not None and not ISO_DATE.fullmatch(value):
                return None
            if column.kind == "number":
                ready[name] = Numbers(np.array([np.nan if value is None else value]))
            else:
                ready[name] = from_series(_series(value, column.kind), column.levels)
        return ready


@lru_cache(maxsize=4096)
def _series(value: Any, kind: str) -> pl.Series:
    return pl.Series([value], dtype=DTYPES[kind])
