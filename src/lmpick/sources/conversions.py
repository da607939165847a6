"""What is known about a column before its kind is decided, and the two outcomes of deciding."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from lmpick.sources.base import Kind
from lmpick.sources.options import ReadOptions


@dataclass(frozen=True)
class Provenance:
    """What the table around a column says about it."""

    typed: bool = False  # the format has number types, so text was somebody's choice
    marks: str = ""  # the decimal marks that the table's first rows show
    sep: str = ""
    index: str | None = None  # the column that pandas wrote its index to
    index_names: tuple[str, ...] = ()  # the columns that stand for a frame's own index
    guessed_encoding: bool = False
    notes: tuple[str, ...] = ()
    column_notes: Mapping[str, str] = field(default_factory=dict)
    passed_over: int = 0  # rows of a survey's questions, which count once drop_rows names row 1
    # What a frame that `read` made remembers of its file.
    read_with: ReadOptions | None = None  # if that was text or a workbook
    units: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def decimal_commas(self) -> bool:
        return self.marks == "," and self.sep != ","

    @property
    def points_may_group(self) -> bool:
        """Among semicolons, 1.250 is how much of Europe writes thousands."""
        return self.decimal_commas or (self.sep == ";" and self.marks != ".")


@dataclass(frozen=True)
class Conversion:
    """A column's kind, and how to get its values."""

    kind: Kind
    levels: tuple[str, ...] | None = None
    decimal: str = "."
    units: tuple[str, ...] = ()
    order: str = "ymd"
    zoned: bool = False
    date_order: str = ""  # as in `Column`
    tidy: bool = False  # no cell needs trimming, and every missing value is already null
    keeps_na: bool = False  # the format has nulls, so the text NA is a level
    like_numbers: bool = False  # levels that would pass for numbers outside their file
    spelling_of: "Conversion | None" = None  # the text is the standard spelling of these values
    exact: bool = False  # whole numbers are levels, so rounding would merge them
    note: str = ""  # what was decided for the user, to follow the column's name


@dataclass(frozen=True, eq=False)
class Trouble:
    """Why a column has no safe reading. `where` picks the rows to show, from `cell` and traits."""

    cause: str
    where: pl.Expr
    remedy: str
    units: tuple[str, ...] = ()  # those that were taken off before the trouble showed
    is_quantity: bool = False  # so that making it a factor is no remedy


TEXT = Conversion("text")
