"""The flags that print a table for a paper, in place of the usual output."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any

import lmpick as lp
from lmpick.cli.options import split_terms
from lmpick.cli.output import Output, standard_output
from lmpick.cli.parameters import Section, flag, text
from lmpick.errors import OptionError, suggestion
from lmpick.show import as_text
from lmpick.show.paper.formats import FORMATS

ALONE = "--table prints the table alone. Ask for other output separately."
STYLES = {"text": as_text, **FORMATS}
Style = Annotated[
    str | None, text("FORMAT", "Print only a paper's table: text, markdown, latex or html.")
]


def check_style(style: str | None, others_asked: bool) -> None:
    if style is not None and style not in STYLES:
        raise OptionError(f"--table cannot be '{style}'. {suggestion(style, STYLES)}")
    if style is not None and others_asked:
        raise OptionError(ALONE)


def tables_of(sections: Iterable[Output]) -> list[lp.PaperTable]:
    makers = [section.table for section in sections]
    if None in makers:
        raise OptionError(ALONE)
    return [make() for make in makers if make]


def print_tables(tables: list[lp.PaperTable], style: str) -> None:
    written = "\n\n".join(STYLES[style](table.record).rstrip("\n") for table in tables)
    with standard_output() as out:
        print(written, file=out)


@dataclass(frozen=True)
class TableFlags:
    table: Annotated[Style, Section("A table for a paper")] = None
    keep: Annotated[list[str] | None, text("TERMS", "The terms to show; repeatable.")] = None
    names: Annotated[str | None, text("A,B", "A heading for each model.")] = None
    intervals: Annotated[bool, flag("intervals", "Show intervals, not standard errors.")] = False
    r_squared_change: Annotated[
        bool, flag("r-squared-change", "Show the change in R² from the model before.")
    ] = False

    def check(self, others_asked: bool) -> None:
        check_style(self.table, others_asked)
        if self.table is None and self != TableFlags():
            raise OptionError(
                "--keep, --names, --intervals and --r-squared-change go with --table."
            )

    def of(
        self, models: list[lp.Fit], level: float = 0.95, digits: int | None = None, **options: Any
    ) -> lp.PaperTable:
        options.setdefault("intervals", self.intervals)
        if self.names:
            options["names"] = split_terms(self.names)
        return lp.table(
            *models,
            keep=self.keep and [term for given in self.keep for term in split_terms(given)],
            digits=digits,
            level=level,
            r_squared_change=self.r_squared_change,
            **options,
        )
