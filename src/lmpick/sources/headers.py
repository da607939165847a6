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
    for at in range(wide + 1, min(_MOST_CAPTIONS, len(rows) - 1) + 1):
        full = widths[at] >= min(widths[wide], ranked[len(rows) // 2])
        if full and _starts_table(rows[at : at + 2]) and rows[at] not in rows[:at]:
            # Titles and their values are as wide as a narrow table, and an empty row parts them.
            if at in after_gap and widths[at] == widths[wide] <= 2:
                return at
            is_title = at in after_gap or _is_unlike_names(rows[wide], rows[at])
            if is_title and _numbers_begin_below(rows, at):
                return at
    if not _numbers_in(rows[wide]):
        return wide + _heads_groups(rows[wide : wide + 3])
    if _are_headings(rows[wide], rows[wide + 1 :]):
        return wide
    above = [at for at in range(wide) if not (_numbers_in(rows[at]) or _is_caption(rows[at]))]
    best = max(above, key=lambda at: widths[at], default=None)
    if best is not None and widths[best] * 2 > ranked[len(rows) // 2]:
        return best
    return wide if _names_with_numbers(rows[wide], rows[wide + 1 :]) else None


def _starts_table(rows: Sequence[Row]) -> bool:
    words = all(cell[0].isalpha() and cell.lower() not in GAP_WORDS for cell in rows[0] if cell)
    return words and len(rows) > 1 and bool(_numbers_in(rows[1]))


def _is_unlike_names(row: Row, names: Row) -> bool:
    """A comment, or a row with numbers or with more fields than the likelier `names`."""
    comment = (row[0] or "").startswith("#")
    return comment or bool(_numbers_in(row)) or row.count(None) < names.count(None)


def _numbers_begin_below(rows: Sequence[Row], at: int) -> bool:
    """Whether some column has its first number just below this row, so that no data lie above."""
    columns = zip(*rows[: at + 2], strict=True)
    return any(_numbers_in(cells[-1:]) and not _numbers_in(cells[:-1]) for cells in columns)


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


def _are_headings(row: Row, below: Sequence[Row]) -> bool:
    """Years over other numbers, or a name and rising whole numbers over decimals."""
    places = [place for place, cell in enumerate(row) if cell and looks_numeric(cell)]
    numbers = _numbers_in(row)
    under = _numbers_in([other[place] for other in below[:20] for place in places])
    if not under or not all(number.isdecimal() for number in numbers):
        return False
    if all(map(_is_year, numbers)):
        return sum(map(_is_year, under)) * 4 < len(under) and (len(numbers) > 1 or places != [0])
    rising = len(numbers) > 2 and all(int(one) < int(later) for one, later in pairwise(numbers))
    return rising and places[0] > 0 and sum(map(str.isdecimal, under)) * 4 < len(under)


def _is_year(number: str) -> bool:
    return number.isdecimal() and 1800 < int(number[:5]) < 2200


def _names_with_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Numbers such as years are names if they rise, or if a word heads a numeric column."""
    for place, cell in enumerate(row):
        numeric = len(_numbers_in([other[place] for other in below[:20]])) * 2 > len(below[:20])
        if numeric and cell and cell != "NA" and not looks_numeric(cell):
            return True
    numbers = _numbers_in(row)
    if len(numbers) < 2 or not all(number.isdecimal() for number in numbers):
        return False
    years = all(map(_is_year, numbers))
    return years or all(int(later) == int(number) + 1 for number, later in pairwise(numbers))
