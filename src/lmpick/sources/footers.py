"""Totals and notes below a table, which would otherwise be fitted as data."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.errors import DataError
from lmpick.sources.numbers import looks_numeric
from lmpick.sources.options import option

FOOTER_ROWS = 12
_COLUMNS_WATCHED = 12  # a totals row shows in the first columns, and a wide file stays quick
_TOTAL = re.compile(
    r"(?i)^\s*(?:(?:grand|sub|column)[ -]?)?(?:totals?|totale|totaal|sums?|summe|gesamt|insgesamt"
    r"|somme|suma|mean|average|avg|median|mittelwert|moyenne)\s*(?::|\(.*\))?\s*$"
)
_NOTE = re.compile(r"(?i)^(?:[*#©`(]|(?:source|notes?|end)\b)|:|(?:\S+\s+){3}\S")
_ROUNDING = 1e-4
_UNLABELLED_TOTALS = 2  # rows such as SD or Max, which may follow a mean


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
    _rows: int = 0
    _tallies: defaultdict[str, _Tally] = field(default_factory=lambda: defaultdict(_Tally))
    _total_is_a_level: set[str] = field(default_factory=set)

    def note(self, table: pl.DataFrame) -> None:
        self._rows += table.height
        for cells in table.get_columns()[:_COLUMNS_WATCHED]:
            numbers = _numbers(cells)
            self._tallies[cells.name] = self._tallies[cells.name].including(numbers)
            if np.isnan(numbers).any() and cells.str.contains(_TOTAL.pattern).any():
                self._total_is_a_level.add(cells.name)

    def check(self, last: pl.DataFrame, rows: list[int], last_row: int) -> None:
        """Refuse a footer among the last rows, whose numbers are `rows`."""
        filled = [
            {name: cell.strip() for name, cell in row.items() if cell and cell.strip()}
            for row in last.iter_rows(named=True)
        ]
        end = len(filled)
        while end and last.width > 1 and len(filled[end - 1]) <= 1:
            end -= 1
        watched = last[:end].get_columns()[:_COLUMNS_WATCHED]
        for cells in watched:
            if (at := self._start_of_totals(cells)) is not None:
                what = f"a totals row ({cells[at].strip()!r} in column '{cells.name}')"
                raise self._refusal(what, rows[at], last_row)
        if end:
            self._check_sums(watched, rows[end - 1], last_row)
        for at in range(end, len(filled)):
            for name, text in filled[at].items():
                numeric = self._tallies[name].with_first().count * 2 > self._rows + end
                if not looks_numeric(text) and (_NOTE.search(text) or (numeric and len(text) > 4)):
                    raise self._refusal(f"a footer ({text[:40]!r})", rows[at], last_row)

    def _start_of_totals(self, cells: pl.Series) -> int | None:
        """Where the closing run of rows that are labelled as totals starts."""
        labels = {at: cell for at, cell in enumerate(cells.to_list()) if _TOTAL.match(cell or "")}
        is_level = cells.name in self._total_is_a_level or len(set(labels.values())) < len(labels)
        closing = labels and len(cells) - min(labels) <= len(labels) + _UNLABELLED_TOTALS
        return min(labels) if closing and not is_level else None

    def _check_sums(self, columns: list[pl.Series], row: int, last_row: int) -> None:
        lasts = []
        for cells in columns:
            numbers = _numbers(cells)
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


def _numbers(cells: pl.Series) -> Floats:
    """The values, roughly read, and NaN for the rest."""
    numbers = cells.cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        numbers = (
            cells.str.strip_chars()
            .str.replace(",", ".", literal=True)
            .cast(pl.Float64, strict=False)
        )
    return numbers.to_numpy()
