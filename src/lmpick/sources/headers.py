"""Which of a grid's first rows holds the column names."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from lmpick.errors import DataError
from lmpick.sources.numbers import GAP_WORDS, looks_numeric
from lmpick.sources.options import option

Row = Sequence[str | None]
_MOST_CAPTIONS = 20


def header_row(rows: Sequence[Row], after_gap: Collection[int], source: str) -> int:
    """`rows` all have content, and `after_gap` are those that follow an empty row."""
    at = _likeliest(rows, after_gap)
    settle = f"give the number of lines above the names, such as {option('skip', 0)}."
    if at is None:
        raise DataError(
            f"{source} has no row of column names above its values. Add one, or {settle}"
        )
    if sum(len(_numbers_in(row)) > 1 for row in rows[:at]) > 1:
        raise DataError(
            f"{source} has rows of numbers above the names that begin with "
            f"{next(filter(None, rows[at]))!r}, as if it held two tables. Keep one, or {settle}"
        )
    return at


def _likeliest(rows: Sequence[Row], after_gap: Collection[int]) -> int | None:
    """The first row as wide as the table; if it holds values, the fullest row of words above."""
    first = min(next(place for place, cell in enumerate(row) if cell) for row in rows)
    # R leaves the first name empty, so that cell always counts.
    widths = [1 + sum(map(bool, row[first + 1 :])) for row in rows]
    ranked = sorted(widths)
    wide = next(at for at, width in enumerate(widths) if width >= ranked[len(rows) * 3 // 4])
    while _is_caption(rows[wide]) and wide + 1 < len(rows):
        wide += 1
    if widths[wide] <= 2:
        # Titles and their values are as wide as such a table, and only an empty row parts them.
        for at in sorted(after_gap):
            parted = wide < at <= _MOST_CAPTIONS and widths[at] == widths[wide]
            if parted and _starts_table(rows[at : at + 2]) and rows[at] not in rows[:at]:
                return at
    if not _numbers_in(rows[wide]):
        return wide + _heads_groups(rows[wide : wide + 3])
    above = [at for at in range(wide) if not (_numbers_in(rows[at]) or _is_caption(rows[at]))]
    best = max(above, key=lambda at: widths[at], default=None)
    if best is not None and widths[best] * 2 > ranked[len(rows) // 2]:
        return best
    return wide if _names_with_numbers(rows[wide], rows[wide + 1 :]) else None


def _starts_table(rows: Sequence[Row]) -> bool:
    words = all(cell[0].isalpha() and cell.lower() not in GAP_WORDS for cell in rows[0] if cell)
    return words and len(rows) > 1 and bool(_numbers_in(rows[1]))


def _numbers_in(row: Row) -> list[str]:
    return [cell for cell in row if cell and looks_numeric(cell)]


def _is_caption(row: Row) -> bool:
    """`Source:` and a value, which in a narrow table is as wide as the header."""
    cells = [cell for cell in row if cell]
    return len(cells) <= 2 and cells[0].endswith(":") and not cells[-1].endswith(":")


def _heads_groups(rows: Sequence[Row]) -> bool:
    """Whether the first row repeats group names over a second row of distinct names."""
    if len(rows) < 3 or _numbers_in(rows[1]) or not _numbers_in(rows[2]):
        return False
    groups, names = ([cell for cell in row if cell] for row in rows[:2])
    return len(set(groups)) < len(groups) <= len(names) == len(set(names))


def _names_with_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Numbers such as years are names if they rise, or if a word heads a numeric column."""
    for place, cell in enumerate(row):
        numeric = len(_numbers_in([other[place] for other in below[:20]])) * 2 > len(below[:20])
        if numeric and cell and cell != "NA" and not looks_numeric(cell):
            return True
    numbers = _numbers_in(row)
    if len(numbers) < 2 or not all(number.isdecimal() for number in numbers):
        return False
    years = all(1800 < int(number) < 2200 for number in numbers)
    return years or all(int(later) == int(number) + 1 for number, later in pairwise(numbers))
