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
    count: int = 0
    total: float = 0.0
    largest: float = 0.0

    def including(self, numbers: Floats) -> "_Tally":
        found = numbers[abs(numbers) < 1e300]
        largest = float(abs(found).max(initial=self.largest))
        return _Tally(self.count + len(found), self.total + float(found.sum()), largest)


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
        if end and self._ends_in_sums(watched):
            what = "a totals row (the sums of the rows above)"
            raise self._refusal(what, rows[end - 1], last_row)
        for at in range(end, len(filled)):
            for name, text in filled[at].items():
                numeric = self._tallies[name].count * 2 > self._rows + end
                if not looks_numeric(text) and (_NOTE.search(text) or (numeric and len(text) > 4)):
                    raise self._refusal(f"a footer ({text[:40]!r})", rows[at], last_row)

    def _start_of_totals(self, cells: pl.Series) -> int | None:
        """Where the closing run of rows that are labelled as totals starts."""
        labels = {at: cell for at, cell in enumerate(cells.to_list()) if _TOTAL.match(cell or "")}
        is_level = cells.name in self._total_is_a_level or len(set(labels.values())) < len(labels)
        closing = labels and len(cells) - min(labels) <= len(labels) + _UNLABELLED_TOTALS
        return min(labels) if closing and not is_level else None

    def _ends_in_sums(self, columns: list[pl.Series]) -> bool:
        compared, outsized = 0, []
        for cells in columns:
            numbers = _numbers(cells)
            above = self._tallies[cells.name] = self._tallies[cells.name].including(numbers[:-1])
            if np.isfinite(value := numbers[-1]) and above.count >= 4:
                compared += 1
                if abs(value - above.total) <= _ROUNDING * abs(value):
                    outsized.append(abs(value) > 1.5 * above.largest)
        # Columns of zeros and ones add up to their last value by chance.
        return any(outsized) and len(outsized) * 2 > compared

    def _refusal(self, what: str, row: int, last_row: int) -> DataError:
        return DataError(
            f"{self.source} ends in {what}, from row {row}. Leave it out with "
            f"{option('skip_footer', last_row - row + 1)}, or keep it as data with "
            f"{option('skip_footer', 0)}."
        )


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
