"""Rows that are no data: ragged ones, totals in or around the table, and notes below it."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.errors import DataError, counted, listing, rows_named
from lmpick.sources.layout.stacked import possible_headers
from lmpick.sources.layout.sums import (
    SUBTOTAL,
    SUMMARY,
    TOTAL,
    are_sums,
    chance_of_mean,
    subtotal_rows,
    sums_of,
)
from lmpick.sources.layout.table import TableLayout
from lmpick.sources.names import ROW_NAMES
from lmpick.sources.numbers import looks_numeric, rough_numbers
from lmpick.sources.options import ReadOptions, advised, dropping, option
from lmpick.sources.values import as_text

FOOTER_ROWS = 100
_MOST_NAMED = 500
_RAGGED_NAMED = 20
_SUMMARY_ROWS = 12
_UNLABELLED_TOTALS = 2  # rows with other labels or none, which may follow a mean
_CHANCE = 1e-4
_NOTE = re.compile(r"(?i)^(?:[*#©`(]|(?:source|notes?|end)\b)|\D:|(?:\S+\s+){7}\S")


@dataclass(frozen=True, eq=False)
class RowReport:
    """What a run of rows shows. The reports of consecutive runs merge."""

    height: int
    sums: Floats
    first: Floats  # the amounts in the first row
    tail: pl.DataFrame
    labels: Counter[tuple[int, str]]  # words such as Total, by their column's place
    subtotals: list[tuple[int, str]]  # a row, and its label
    ragged: list[tuple[int, int]]  # a row, and its number of fields
    headers: list[int]  # rows that may be another header

    @staticmethod
    def of(
        table: pl.DataFrame,
        columns: Mapping[int, pl.Series],
        layout: TableLayout,
        options: ReadOptions,
    ) -> "RowReport":
        """`columns` are those of the `table`, with its plain numbers as doubles."""
        labels: Counter[tuple[int, str]] = Counter()
        marked: dict[int, str] = {}
        for place, cells in columns.items():
            if cells.dtype == pl.String:
                hits = cells.str.contains(f"{SUMMARY.pattern}|{SUBTOTAL.pattern}").arg_true()
                found = list(zip(hits, cells.gather(hits), strict=True))
                labels.update((place, cell) for _, cell in found if SUMMARY.match(cell))
                marked |= {at: cell.strip() for at, cell in found if SUBTOTAL.search(cell)}
        numbers = _amounts(columns, len(table), layout, options)
        odd = table["fields"] != layout.fields
        for unnamed in range(layout.named_fields, layout.fields):
            odd |= table[str(unnamed)].str.strip_chars() != ""
        ragged = (
            table.select("row", "fields").filter(odd).head(_RAGGED_NAMED).rows()
            if odd.any()
            else []
        )
        subtotals = [
            (table["row"][at], marked.get(at, "")) for at in subtotal_rows(numbers, sorted(marked))
        ]
        first, tail = numbers[:1].copy(), table[np.arange(len(table))[-FOOTER_ROWS:]]
        suspects = possible_headers(columns, layout, options)
        headers = [] if suspects is None else table["row"].filter(suspects)[:_MOST_NAMED].to_list()
        return RowReport(
            len(table), sums_of(numbers), first, tail, labels, subtotals, ragged, headers
        )

    def followed_by(self, later: "RowReport", rows_before: int) -> "RowReport":
        tails = [self.tail, later.tail.with_columns(later.tail["row"] + rows_before)]
        return RowReport(
            self.height + later.height,
            self.sums + later.sums,
            self.first if self.height else later.first,
            pl.concat(tails, how="vertical_relaxed")[-FOOTER_ROWS:],
            self.labels + later.labels,
            [*self.subtotals, *((row + rows_before, x) for row, x in later.subtotals)][
                :_MOST_NAMED
            ],
            [*self.ragged, *((row + rows_before, fields) for row, fields in later.ragged)][
                :_RAGGED_NAMED
            ],
            [*self.headers, *(row + rows_before for row in later.headers)][:_MOST_NAMED],
        )


def check_report(
    report: RowReport, rows: int, layout: TableLayout, source: str, options: ReadOptions
) -> None:
    """Refuse a table of this many `rows`, counting those that the options leave out."""
    if (beyond := max(options.drop_rows, default=0)) > rows:
        raise DataError(
            f"{source} has {counted(rows, 'row')} of data, so {option('drop_rows', beyond)} "
            "names none of them."
        )
    totals = [row for row, _ in report.subtotals] if options.skip_footer != 0 else []
    if options.skip_footer is None and (not totals or totals[-1] - totals[0] < len(totals)):
        _check_ends(report, rows, layout, source, options)
    if totals:
        labels = dict.fromkeys(repr(label) for _, label in report.subtotals if label)
        raise _refusal(
            f"{source} has totals of other rows among its data, in row{'s' if totals[1:] else ''} "
            f"{listing(totals, _MOST_NAMED)}{f' ({listing(labels)})' if labels else ''}. Leave "
            f"them out with {dropping(totals, options, layout.passed_over)}, or "
            f"keep them as data with {option('skip_footer', 0)}."
        )
    if report.ragged:
        (row, length), *others = report.ragged
        expected = layout.named_fields if length == layout.fields else layout.fields
        more = f" Also ragged: {rows_named([at for at, _ in others])}." if others else ""
        if length == layout.fields == layout.named_fields + 1:
            more += " If each row begins with its name, begin the header with a separator."
        if length == 1:
            footer = option("skip_footer", rows - row + 1)
            more += f" If it is the title of a second table, cut that off with {footer}."
        ragged = dropping([at for at, _ in report.ragged], options, layout.passed_over)
        # Where many rows differ from the header, it is not they that are wrong.
        few = len(report.ragged) < _RAGGED_NAMED
        remedy = (
            f"leave it out with {ragged}"
            if few
            else "count the lines above the header with skip= (--skip)"
        )
        raise _refusal(
            f"{source} is ragged: row {row} has {counted(length, 'field')} where {expected} "
            f"{'is' if expected == 1 else 'are'} expected.{more} Correct it, {remedy}, or give the "
            "separator with sep= (--sep)."
        )


def _check_ends(
    report: RowReport, rows: int, layout: TableLayout, source: str, options: ReadOptions
) -> None:
    tail, places = report.tail, layout.places
    numbers = _amounts({at: tail[str(at)] for at in places.values()}, len(tail), layout, options)
    text = {name: as_text(tail[str(at)]).to_list() for name, at in places.items()}

    def filled(at: int) -> dict[str, str]:
        return {name: cell for name, cells in text.items() if (cell := (cells[at] or "").strip())}

    def above(at: int) -> Floats:
        return report.sums - sums_of(numbers[at:])

    def refusal(what: str, at: int) -> DataError:
        return _refusal(
            f"{source} ends in {what}, from row {tail['row'][at]}. Leave it out with "
            f"{option('skip_footer', rows - tail['row'][at] + 1)}, or keep it as data with "
            f"{option('skip_footer', 0)}."
        )

    end = len(tail)  # where the notes begin, each alone in its row
    while end and len(text) > 1 and len(filled(end - 1)) <= 1:
        end -= 1
    last, labelled = range(end)[-_SUMMARY_ROWS:], set()
    for name, cells in text.items():
        once = [at for at in last if report.labels[places[name], cells[at]] == 1]
        labelled.update(once)
        if once and end - 1 - once[-1] <= _UNLABELLED_TOTALS:
            label = cells[once[0]].strip()
            # Among levels such as good and poor, an average is known only by its numbers.
            grade = label.lower() == "average" and len({cells[at] for at in last}) < len(last)
            if once[1:] or (
                TOTAL.match(label) and not (grade and len(filled(once[0])) == len(text))
            ):
                raise refusal(f"a totals row ({label!r} in column '{name}')", once[0])
    for at in last[-2 - _UNLABELLED_TOTALS :]:
        chances = [
            chance_of_mean(text[name][at], numbers[last.start : at + 1, place], sums)
            for place, (name, sums) in enumerate(zip(layout.amounts, above(at).T, strict=True))
            if name != ROW_NAMES and np.isfinite(numbers[at, place])
        ]
        if chances and math.prod(chances) <= (1 if at in labelled else _CHANCE):
            raise refusal("a totals row (the means of the rows above)", at)
    if end and are_sums(numbers[end - 1], above(end - 1)):
        raise refusal("a totals row (the sums of the rows above)", end - 1)
    if end and are_sums(report.first[0], above(end) - sums_of(report.first)):
        kept = (row for row in range(1, rows + 1) if row not in options.drop_rows)
        first = dropping([next(kept)], options, layout.passed_over)
        raise _refusal(
            f"{source} begins with a totals row (the sums of the rows below). Leave it "
            f"out with {first}, or keep it with {option('skip_footer', 0)}."
        )
    counts = dict(zip(layout.amounts, report.sums[0], strict=True))
    for at in range(end, len(tail)):
        short = tail["fields"][at] < layout.fields
        for name, cell in filled(at).items():
            among_numbers = counts.get(name, 0) * 2 > report.height - len(tail) + end
            prose = _NOTE.search(cell) or (short and " " in cell)
            if not looks_numeric(cell) and (prose or (among_numbers and len(cell) > 4)):
                raise refusal(f"a footer ({cell[:40]!r}){' or was cut short' if short else ''}", at)


def _refusal(message: str) -> DataError:
    return DataError(advised(message))


def _amounts(
    columns: Mapping[int, pl.Series], height: int, layout: TableLayout, options: ReadOptions
) -> Floats:
    decimal = options.decimal_mark or ("," if layout.marks == "," else ".")
    found = [rough_numbers(columns[layout.places[n]], decimal).to_numpy() for n in layout.amounts]
    return np.array(found).reshape(len(found), height).T
