"""The options that several commands share."""

import atexit
import re
from dataclasses import asdict, dataclass
from functools import cache
from typing import Annotated, Any

from lmpick.cli.parameters import Argument, Option, Section, text
from lmpick.model.covariance import REGISTRY
from lmpick.model.families import FAMILIES
from lmpick.passes.cluster import connect
from lmpick.sources import Source, open_source

File = Annotated[
    str, Argument(help="A data file, a quoted glob, a folder of Parquet, or - for standard input.")
]
Formula = Annotated[str, Argument(help='An R formula, such as "y ~ x + factor(g)" or "y ~ .".')]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Level = Annotated[float, Option(help="The confidence level of intervals.")]
Save = Annotated[str | None, Option(metavar="PATH", help="Save the model, for lmpick predict.")]


@dataclass(frozen=True)
class Reading:
    """How to read the file. Each is decided from the file unless it is given."""

    sep: Annotated[
        str | None,
        text("CHAR", "The separator of fields, or tab or space."),
        Section("Reading the file"),
    ] = None
    decimal: Annotated[str | None, text("CHAR", "The decimal mark: . or ,")] = None
    thousands: Annotated[str | None, text("CHAR", "The mark between thousands.")] = None
    skip: Annotated[int | None, text("N", "Lines above the header.")] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether a row holds names; else they are V1, V2, ..."),
    ] = None
    skip_footer: Annotated[int | None, text("N", "Rows below the data.")] = None
    drop_rows: Annotated[list[int] | None, text("N", "A data row to leave out; repeatable.")] = None
    encoding: Annotated[str | None, text("NAME", "The text encoding.")] = None
    na: Annotated[list[str] | None, text("TEXT", "Marks a missing value; repeatable.")] = None
    keep_na: Annotated[
        list[str] | None, text("COLUMN", "A column in which NA is a level; repeatable.")
    ] = None
    units: Annotated[list[str] | None, text("TEXT", "A sign to take off numbers, such as $.")] = (
        None
    )
    dates: Annotated[str | None, text("ORDER", "The order in dates: dmy, mdy or ymd.")] = None
    sheet: Annotated[str | None, text("NAME", "A workbook's sheet, by name or number.")] = None
    rename_repeats: Annotated[
        bool, Option("--rename-repeats", help="Number the columns that share a name.")
    ] = False

    def open(self, file: str) -> Source:
        return open_source(file, **asdict(self))


@dataclass(frozen=True)
class Columns:
    """The roles of columns, and where the work runs."""

    weights: Annotated[
        str | None,
        text("COLUMN", "A column of weights. For a model, also such as 1/x."),
        Section("Rows and columns"),
    ] = None
    factor: Annotated[
        list[str] | None,
        text(
            "COLUMN[=LEVELS]",
            "Treat a column as a factor, with these levels first; repeatable.",
            "--factor",
            "--factors",
        ),
    ] = None
    label: Annotated[str | None, text("COLUMN", "The column that names the rows.")] = None
    threads: Annotated[
        int | None, text("N", "The cores to use; by default all."), Section("Large data")
    ] = None
    scheduler: Annotated[
        str | None, text("ADDRESS", "A running Dask scheduler, such as tcp://host:8786.")
    ] = None

    def keywords(self, source: Source) -> dict[str, Any]:
        factors: dict[str, list[str]] = {}
        for given in self.factor or []:
            name, equals, levels = given.partition("=")
            if given in source.names:
                factors.setdefault(given, [])
            elif equals:
                factors.setdefault(name, []).extend(level.strip() for level in levels.split(","))
            else:
                factors = {column: [] for column in split_terms(given)} | factors
        return {
            "weights": self.weights,
            "factors": factors,
            "label": self.label,
            "threads": self.threads,
            "executor": None if self.scheduler is None else _client(self.scheduler),
        }


@dataclass(frozen=True)
class FamilyFlags:
    """The kind of response."""

    family: Annotated[
        str | None, text("NAME", f"{', '.join(sorted(FAMILIES))}."), Section("The kind of response")
    ] = None
    firth: Annotated[bool, Option("--firth", help="Firth's correction, for binomial.")] = False

    def keywords(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class RowFlags:
    """Which rows a model uses, and what becomes of missing values and rare levels."""

    subset: Annotated[
        str | None,
        text("TEST", 'The rows to use, such as "age > 30".'),
        Section("Rows and columns"),
    ] = None
    missing: Annotated[
        str | None, text("RULE", "For missing values: complete (rows only), fill or regain.")
    ] = None
    rare: Annotated[int | None, text("N", "Pool the levels that have under N rows.")] = None
    clamp: Annotated[
        bool | None, Option("--clamp/--no-clamp", help="Hold new numbers within these rows' range.")
    ] = None

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class ErrorFlags:
    """The kind of standard error, for every test and interval."""

    robust: Annotated[
        str | None,
        text("KIND", f"Robust standard errors: {', '.join(REGISTRY)}."),
        Section("Standard errors and time order"),
    ] = None
    lags: Annotated[int | None, text("N", "The lags of --robust HAC.")] = None
    cluster: Annotated[
        list[str] | None,
        text("COLUMN", "Cluster the standard errors by it. Repeat it for two ways."),
    ] = None
    order: Annotated[str | None, text("COLUMN", "The column that gives the time order.")] = None

    def keywords(self) -> dict[str, Any]:
        return asdict(self)


@cache
def _client(address: str) -> Any:
    client = connect(address)
    atexit.register(client.close)
    return client


def split_terms(given: str, mark: str = ",") -> list[str]:
    """Split at the marks that are outside brackets and back-ticks."""
    terms, depth = [""], 0
    for piece in re.findall(r"`[^`]*`|.", given, flags=re.DOTALL):
        depth += (piece == "(") - (piece == ")")
        if piece == mark and not depth:
            terms.append("")
        else:
            terms[-1] += piece
    return [term.strip() for term in terms if term.strip()]
