"""What every kind of input looks like to the rest of lmpick."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

import polars as pl

Kind = Literal["number", "logical", "text", "date", "datetime"]

# Columns to take as written, alone or each with the levels that a model knows it to have.
TextColumns = Collection[str] | Mapping[str, Collection[str]]

STANDARD_INPUT = Path("/dev/stdin")  # stands in `files` for a file that is redirected to us


@dataclass(frozen=True)
class Column:
    kind: Kind
    levels: tuple[str, ...] | None = None  # the declared order of a categorical text column
    zoned: bool | None = False  # the times had a zone and are now in UTC; None if unknown
    units: tuple[str, ...] = ()  # the signs that were taken off its numbers
    date_order: str = ""  # if its levels are dates: the order, as "mdy", that they were written in


@runtime_checkable
class Part(Protocol):
    """A run of consecutive rows. It pickles; for a streamed file, as a path and a range."""

    def batches(self) -> Iterator[pl.DataFrame]:
        """Typed rows, a bounded number at a time.

        By kind the types are Float64, Boolean, String, Date and Datetime("us") in UTC without
        a zone. A missing value is null, or NaN among numbers.
        """


@dataclass(frozen=True)
class Table:
    """Chosen columns of a source. How it is cut into parts depends on the data alone."""

    columns: dict[str, Column]
    parts: tuple[Part, ...]
    notes: tuple[str, ...] = ()  # a sentence for each thing that reading left out or decided


class Source(Protocol):
    """Rows whose column names are known, and whose types are decided on demand."""

    @property
    def name(self) -> str:
        """The path as given, or a phrase such as "the data frame", for messages."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def row_names(self) -> str | None:
        """The column in `names` that stands for R's unnamed row-name column."""

    @property
    def index_names(self) -> tuple[str, ...]:
        """The columns in `names` that are levels of a pandas index, and so no part of a dot."""

    @property
    def files(self) -> tuple[Path, ...]:
        """The files behind the rows, so that no output overwrites one."""

    @property
    def in_memory(self) -> bool: ...

    @property
    def pandas_index(self) -> Any:
        """The index of the pandas frame that came in, or None for any other input."""

    def select(
        self, names: Sequence[str], *, factors: Collection[str] = (), text: TextColumns = ()
    ) -> Table:
        """Type these columns, or raise a DataError that names the trouble in one of them.

        A column in `factors` is known to hold levels: it is numbers if every value is one, and
        otherwise text, without complaint. A column in `text` is text as written; `NA` in a
        text file is missing there, unless it is among the column's known levels. A name may
        differ from its column's in letter case, and the table uses the name that was asked for.
        """
