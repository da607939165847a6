"""Totals and notes below a table, which would otherwise be fitted as data."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.errors import DataError
from lmpick.sources.names import ROW_NAMES
from lmpick.sources.numbers import looks_numeric, to_number
from lmpick.sources.options import ReadOptions, option

FOOTER_ROWS = 100
_SUMMARY_ROWS = 12
_COLUMNS_WATCHED = 12  # a totals row shows in the first columns, and a wide file stays quick
_TOTAL_WORDS = (
    r"(?:(?:grand|sub|column)[ -]?)?(?:totals?|totale|totaal|sums?|summe|gesamt|insgesamt"
    r"|somme|suma|mean|average|avg|median|mittelwert|durchschnitt|moyenne)"
)
_LABEL = r"(?i)^\s*(?:{})\s*(?:[:.]|\(.*\)|\s[0-9]{{4}})?\s*$"
_TOTAL = re.compile(_LABEL.format(_TOTAL_WORDS))
# The further words are also ordinary values, so one of them alone proves nothing.
_SUMMARY = re.compile(_LABEL.format(_TOTAL_WORDS + "|overall|all|count|std|sd|min|max"))
_NOTE = re.compile(r"(?i)^(?:[*#©`(]|(?:source|notes?|end)\b)|\D:|(?:\S+\s+){7}\S")
_ROUNDING = 1e-4
_CHANCE = 1e-4
_UNLABELLED_TOTALS = 2  # rows with other labels or none, which may follow a mean


@dataclass(frozen=True)
class _Tally:
    """A column's first value, and a summary of the numbers after it."""

    first: float | None = None
    count: int = 0
    total: float = 0.0
    largest: float = 0.0

    def including(self, numbers: Floats) -> "_Tally":
        if self.first is None:
            return _Tally(float(numbers[0])).including(numbers[1:]) if len(numbers) else self
        found = numbers[abs(numbers) < 1e300]
        largest = float(abs(found).max(initial=self.largest))
        return _Tally(self.first, self.count + len(found), self.total + float(found.sum()), largest)

    def with_first(self) -> "_Tally":
        return self if self.first is None else self.including(np.array([self.first]))


@dataclass
class Footer:
    """Follows the rows as they pass, so that the last ones can be compared with the rest."""

    source: str
    decimal: str
    options: ReadOptions
    _rows: int = 0
    _tallies: defaultdict[str, _Tally] = field(default_factory=lambda: defaultdict(_Tally))
    _levels: set[tuple[str, str]] = field(default_factory=set)  # labels met among the data

    def note(self, table: pl.DataFrame) -> None:
        self._rows += table.height
        for cells in table.get_columns()[:_COLUMNS_WATCHED]:
            numbers = self._numbers(cells)
            self._tallies[cells.name] = self._tallies[cells.name].including(numbers)
            if np.isnan(numbers).any():
                labels = cells.filter(cells.str.contains(_SUMMARY.pattern)).unique()
                self._levels.update((cells.name, label) for label in labels)

    def check(self, last: pl.DataFrame, rows: list[int], last_row: int) -> None:
        """Refuse a footer among the last rows, whose numbers are `rows`."""
        end = last.height
        while end and last.width > 1 and len(_filled(last, end - 1)) <= 1:
            end -= 1
        if start := max(end - _SUMMARY_ROWS, 0):
            self.note(last[:start])
        watched = last[start:end].get_columns()[:_COLUMNS_WATCHED]
        for cells in watched:
            if (at := self._start_of_totals(cells, last[start:end])) is not None:
                what = f"a totals row ({cells[at].strip()!r} in column '{cells.name}')"
                raise self._refusal(what, rows[start + at], last_row)
        if end:
            self._check_means(watched, rows[start:end], last_row)
            self._check_sums(watched, rows[end - 1], last_row)
        for at in range(end, last.height):
            for name, text in _filled(last, at).items():
                numeric = self._tallies[name].with_first().count * 2 > self._rows + end - start
                prose = _NOTE.search(text) or (" " in text and None in last.row(at))
                if not looks_numeric(text) and (prose or (numeric and len(text) > 4)):
                    unsure = " or was cut short" * (None in last.row(at))
                    raise self._refusal(f"a footer ({text[:40]!r}){unsure}", rows[at], last_row)

    def _start_of_totals(self, cells: pl.Series, table: pl.DataFrame) -> int | None:
        """Where the closing run of rows that are labelled as totals starts."""
        written = cells.to_list()
        labels = {
            at: cell
            for at, cell in enumerate(written)
            if _SUMMARY.match(cell or "")
            and written.count(cell) == 1
            and (cells.name, cell) not in self._levels
        }
        if not labels or len(written) - 1 - max(labels) > _UNLABELLED_TOTALS:
            return None
        at, label = min(labels.items())
        # Among levels such as good and poor, an average is known only by its numbers.
        grade = label.strip().lower() == "average" and len(set(written)) < len(written)
        is_total = _TOTAL.match(label) and not (grade and len(_filled(table, at)) == table.width)
        return at if is_total or len(labels) > 1 else None

    def _check_means(self, columns: list[pl.Series], rows: list[int], last_row: int) -> None:
        read = [(cells, self._numbers(cells)) for cells in columns if cells.name != ROW_NAMES]
        for at in range(len(rows))[-2 - _UNLABELLED_TOTALS :]:
            chances = [
                _chance_of_mean(cells[at], numbers[: at + 1], self._tallies[cells.name])
                for cells, numbers in read
                if np.isfinite(numbers[at])
            ]
            labelled = any(
                _SUMMARY.match(cells[at] or "")
                and (cells.name, cells[at]) not in self._levels
                and cells[at] not in cells[:at].to_list()
                for cells in columns
            )
            if chances and math.prod(chances) <= (1 if labelled else _CHANCE):
                what = "a totals row (the means of the rows above)"
                raise self._refusal(what, rows[at], last_row)

    def _check_sums(self, columns: list[pl.Series], row: int, last_row: int) -> None:
        lasts = []
        for cells in columns:
            numbers = self._numbers(cells)
            above = self._tallies[cells.name].including(numbers[:-1])
            self._tallies[cells.name] = above.including(numbers[-1:])
            lasts.append((float(numbers[-1]), above.with_first()))
        if _are_sums(lasts):
            raise self._refusal("a totals row (the sums of the rows above)", row, last_row)
        if _are_sums([(tally.first or 0.0, tally) for tally in self._tallies.values()]):
            raise DataError(
                f"{self.source} begins with a totals row (the sums of the rows below). Leave it "
                f"out with {option('drop_rows', 1)}, or keep it with {option('skip_footer', 0)}."
            )

    def _numbers(self, cells: pl.Series) -> Floats:
        """The values, roughly read, and NaN for the rest."""
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.has_nulls() or self.decimal == ",":
            read = to_number(pl.first().str.strip_chars(), self.decimal, self.options)
            numbers = cells.to_frame().select(read).to_series()
        return numbers.to_numpy()

    def _refusal(self, what: str, row: int, last_row: int) -> DataError:
        return DataError(
            f"{self.source} ends in {what}, from row {row}. Leave it out with "
            f"{option('skip_footer', last_row - row + 1)}, or keep it as data with "
            f"{option('skip_footer', 0)}."
        )


def _are_sums(row: list[tuple[float, _Tally]]) -> bool:
    """Whether a row's values are the sums of the other rows, and not by chance."""
    compared = [(value, rest) for value, rest in row if np.isfinite(value) and rest.count >= 4]
    # Small counts add up by chance, so a sum must stand well above what it is the sum of.
    heights = [
        abs(value) / (rest.largest or 1)
        for value, rest in compared
        if abs(value - rest.total) <= _ROUNDING * abs(value)
    ]
    return max(heights, default=0) > (1.5 if len(heights) * 2 > max(len(compared), 2) else 3)


def _chance_of_mean(written: str, numbers: Floats, earlier: _Tally) -> float:
    """How often a value would be the mean of those above, as the last of `numbers` is.

    Infinite if it is not their mean, to the digits written.
    """
    value, near = float(numbers[-1]), numbers[:-1][np.isfinite(numbers[:-1])]
    above = earlier.including(numbers[:-1]).with_first()
    decimals = re.search(r"[.,]([0-9]+)\D*$", written)
    rounding = max(0.5 * 10.0 ** -len(decimals[1] if decimals else ""), 1e-9 * abs(value))
    if above.count < 4 or abs(value - above.total / above.count) > rounding * 1.001:
        return math.inf
    if len(set(near)) * 2 <= len(near) or not len(near):
        return 1  # a design has few settings, and its centre is their mean on purpose
    return rounding / max(2 * float(np.median(abs(near - value))), rounding)


def _filled(table: pl.DataFrame, at: int) -> dict[str, str]:
    row = table.row(at, named=True)
    return {name: cell.strip() for name, cell in row.items() if cell and cell.strip()}
