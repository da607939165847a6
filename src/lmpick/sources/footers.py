"""Totals and notes below a table, which would otherwise be fitted as data."""

import re
from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from lmpick.errors import DataError
from lmpick.sources.numbers import looks_numeric
from lmpick.sources.options import option

FOOTER_ROWS = 12
_COLUMNS_WATCHED = 12  # a totals row shows in the first columns, and a wide file stays quick
_TOTAL = (
    r"(?i)^\s*(?:(?:grand|sub|column)[ -]?)?(?:totals?|totale|totaal|sums?|summe|gesamt|insgesamt"
    r"|somme|suma|mean|average|avg|median|mittelwert|moyenne)\s*(?::|\(.*\))?\s*$"
)
_NOTE = re.compile(r"(?i)^(?:[*#©`(]|(?:source|notes?|end)\b)|:|(?:\S+\s+){3}\S")
_ROUNDING = 1e-4


@dataclass
class Footer:
    """Follows the rows as they pass, so that the last ones can be compared with the rest."""

    source: str
    _rows: int = 0
    _sums: dict[str, float] = field(default_factory=dict)
    _largest: dict[str, float] = field(default_factory=dict)
    _numbers: Counter[str] = field(default_factory=Counter)
    _total_is_a_level: set[str] = field(default_factory=set)

    def note(self, table: pl.DataFrame) -> None:
        self._rows += table.height
        for cells in table.get_columns()[:_COLUMNS_WATCHED]:
            name, numbers = cells.name, _numbers(cells)
            if numbers.has_nulls() and cells.str.contains(_TOTAL).any():
                self._total_is_a_level.add(name)
            found = numbers.drop_nulls().to_numpy()
            found = found[abs(found) < 1e300]
            self._numbers[name] += len(found)
            self._sums[name] = self._sums.get(name, 0) + float(found.sum())
            self._largest[name] = float(abs(found).max(initial=self._largest.get(name, 0)))

    def check(self, last: pl.DataFrame, rows: list[int], last_row: int) -> None:
        """Refuse a footer among the last rows, whose numbers are `rows`."""
        cells = [[(cell or "").strip() for cell in row] for row in last.iter_rows()]
        end = len(cells)
        while end and last.width > 1 and sum(map(bool, cells[end - 1])) == 1:
            end -= 1
        start, what = self._labelled_total(last[:end])
        if start is None and end:
            self.note(last[: end - 1])
            if self._is_sum(last[end - 1 : end]):
                start, what = end - 1, "the sums of the rows above"
        if start is not None:
            raise self._refusal(f"a totals row ({what})", rows[start], last_row)
        for at in range(end, len(cells)):
            name, text = next((n, c) for n, c in zip(last.columns, cells[at], strict=True) if c)
            numeric = self._numbers[name] * 2 > self._rows
            if not looks_numeric(text) and (_NOTE.search(text) or (numeric and len(text) > 4)):
                raise self._refusal(f"a footer ({text[:40]!r})", rows[at], last_row)

    def _labelled_total(self, last: pl.DataFrame) -> tuple[int | None, str]:
        """Where the closing run of rows that are labelled as totals starts, and its label."""
        for cells in last.get_columns()[:_COLUMNS_WATCHED]:
            places = cells.str.contains(_TOTAL).arg_true().to_list()
            labels = cells.gather(places).to_list()
            closing = places and len(cells) - places[0] <= len(places) + 2
            is_level = cells.name in self._total_is_a_level or len(set(labels)) < len(labels)
            if closing and not is_level:
                return places[0], f"{labels[0].strip()!r} in column '{cells.name}'"
        return None, ""

    def _is_sum(self, row: pl.DataFrame) -> bool:
        matches = []
        for cells in row.get_columns()[:_COLUMNS_WATCHED]:
            name, value = cells.name, _numbers(cells).item()
            if value is not None and self._numbers[name] >= 4:
                close = abs(value - self._sums[name]) <= _ROUNDING * abs(value)
                matches.append((close, abs(value) > 1.5 * self._largest[name]))
        sums = [outsized for close, outsized in matches if close]
        return any(sums) and len(sums) * 2 > len(matches)

    def _refusal(self, what: str, row: int, last_row: int) -> DataError:
        return DataError(
            f"{self.source} ends in {what}, from row {row}. Leave it out with "
            f"{option('skip_footer', last_row - row + 1)}, or keep it as data with "
            f"{option('skip_footer', 0)}."
        )


def _numbers(cells: pl.Series) -> pl.Series:
    numbers = cells.cast(pl.Float64, strict=False)
    if not numbers.has_nulls():
        return numbers
    return cells.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
