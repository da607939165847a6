"""Which of a grid's first rows holds the column names."""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from lmpick.sources.numbers import MISSING_WORDS, is_amount, looks_numeric
from lmpick.sources.options import ReadOptions

Row = Sequence[str | None]
_MOST_CAPTIONS = 20
_LABEL_ROWS = 3  # of units and notes, between the names and the numbers
_QUESTION = re.compile(r"\w\w\?|(?:\w+\W+){4}\w|^(?:Open-Ended )?Response$")


def header_rows(rows: Sequence[Row], after_empty: Collection[int], options: ReadOptions) -> range:
    """The rows of names; without any, an empty range at the first row of data.

    `rows` all have content, and `after_empty` are those that follow an empty row.
    """
    if options.skip is not None:
        return range(0 if options.header is False else 1)
    at, is_names = _likeliest(rows, after_empty)
    if options.header is False or not (
        options.header or (is_names and not (at == 0 and _recurs(rows)))
    ):
        at = next((above for above in range(at) if len(_numbers_in(rows[above])) > 1), at)
        return range(at, at)
    below_groups = at > 0 and at not in after_empty and _interlock(rows[at - 1], rows[at])
    return range(at - below_groups, at + 1 + _subheadings(rows[at : at + 4]))


def values_above(rows: Sequence[Row], named: range) -> list[int]:
    """The rows above the names that look like another table's, and not like titles."""
    names = set(filter(None, rows[named.start]))
    above = [set(filter(None, row)) for row in rows[: named.start]]
    # One number beside a word is a setting, unless it stands under some of the same names.
    least = 1 if any(len(cells) > 1 and cells <= names for cells in above) else 2
    return [at for at in range(named.start) if len(_numbers_in(rows[at])) >= least]


def question_rows(rows: Sequence[Row]) -> int:
    """How many of these first rows of a survey's export hold its questions and import ids."""
    for at, row in enumerate(rows[:2]):
        if all(cell[2:].startswith("ImportId") for cell in row if cell):
            return at + 1
    if len(rows) < 3 or _numbers_in(rows[0]):
        return 0
    columns = [
        cells for cells in zip(*rows[:20], strict=True) if len(_numbers_in(cells)) * 2 > len(cells)
    ]
    asks = [cells[0] for cells in columns if _QUESTION.search(cells[0] or "")]
    return int(bool(asks) and all(cells[0] for cells in columns))


def _likeliest(rows: Sequence[Row], after_empty: Collection[int]) -> tuple[int, bool]:
    """The first row as wide as the table; if it holds values, the fullest row of words above.

    With it comes whether that row holds names.
    """
    first = min(next(place for place, cell in enumerate(row) if cell) for row in rows)
    # R leaves the first name empty, so that cell always counts.
    widths = [1 + sum(map(bool, row[first + 1 :])) for row in rows]
    ranked = sorted(widths)
    wide = next(at for at, width in enumerate(widths) if width >= ranked[len(rows) * 3 // 4])
    while _is_caption(rows[wide]) and wide + 1 < len(rows):
        wide += 1
    for at in range(wide + 1, min(_MOST_CAPTIONS, len(rows) - 1) + 1):
        full = widths[at] >= min(widths[wide], ranked[len(rows) // 2])
        # Without such a sign, a row of words above another is likelier a title than the names.
        set_off = widths[wide] > widths[at] or (at in after_empty and widths[at] > 2)
        if (
            full
            and _starts_table(rows[at : at + 2 + _LABEL_ROWS * set_off])
            and rows[at] not in rows[:at]
        ):
            # Titles and their values are as wide as a narrow table, and an empty row parts them.
            if at in after_empty and widths[at] == widths[wide] <= 2:
                return at, True
            is_title = at in after_empty or _is_unlike_names(rows[wide], rows[at])
            if is_title and _numbers_begin_below(rows, at):
                return at, True
    if not _numbers_in(rows[wide]) or _are_headings(rows[wide], rows[wide + 1 :]):
        return wide, True
    above = [at for at in range(wide) if not (_numbers_in(rows[at]) or _is_caption(rows[at]))]
    best = max(above, key=lambda at: widths[at], default=None)
    if best is not None and widths[best] * 2 > ranked[len(rows) // 2]:
        return best, True
    return wide, _names_with_numbers(rows[wide], rows[wide + 1 :])


def _starts_table(rows: Sequence[Row]) -> bool:
    words = all(cell[0].isalpha() and cell.lower() not in MISSING_WORDS for cell in rows[0] if cell)
    return words and any(map(_numbers_in, rows[1:]))


def _is_unlike_names(row: Row, names: Row) -> bool:
    """A comment, or a row with numbers or with more fields than the likelier `names`."""
    comment = (row[0] or "").startswith("#")
    return comment or bool(_numbers_in(row)) or row.count(None) < names.count(None)


def _numbers_begin_below(rows: Sequence[Row], at: int) -> bool:
    """Whether some column has its first number below this row, so that no data lie above."""
    first = next(below for below in range(at + 1, len(rows)) if _numbers_in(rows[below]))
    columns = zip(*rows[: first + 1], strict=True)
    return any(_numbers_in(cells[-1:]) and not _numbers_in(cells[:-1]) for cells in columns)


def _numbers_in(row: Row) -> list[str]:
    return [cell for cell in row if cell and looks_numeric(cell)]


def _is_caption(row: Row) -> bool:
    """`Source:` and a value, which in a narrow table is as wide as the header."""
    cells = [cell for cell in row if cell]
    return len(cells) <= 2 and cells[0].endswith(":") and not cells[-1].endswith(":")


def _subheadings(rows: Sequence[Row]) -> int:
    """How many more rows of names lie between the first row and the numbers.

    Each repeats the row above, as merged cells do, or parts a group that the row above names.
    """
    for at, (upper, lower) in enumerate(pairwise(rows)):
        if _numbers_in(lower):
            return at
        pairs = [(group, name) for group, name in zip(upper, lower, strict=True) if group]
        parted = len({group for group, _ in pairs}) < len(set(pairs)) == len(pairs)
        if not (
            upper == lower or _interlock(upper, lower) or (parted and all(n for _, n in pairs))
        ):
            break
    return 0


def _interlock(upper: Row, lower: Row) -> bool:
    """Whether two rows of words each fill holes in the other, as merged names saved as text do."""
    holes = [(bool(group), bool(name)) for group, name in zip(upper, lower, strict=True)]
    alike = upper.count(None) == lower.count(None) and not (
        _numbers_in(upper) or _is_caption(upper)
    )
    return (
        alike
        and sum(map(bool, upper)) > 1
        and (False, True) in holes[1:]
        and (True, False) in holes
    )


def _recurs(rows: Sequence[Row]) -> bool:
    """Whether most of the first row's cells come again in their columns, as levels do."""
    others = [row for row in rows[1:] if row != rows[0]]
    again = [
        any(row[place] == cell for row in others) for place, cell in enumerate(rows[0]) if cell
    ]
    return len(others) > 9 and sum(again) > max(len(again) * 2 / 3, 2)


def _are_headings(row: Row, below: Sequence[Row]) -> bool:
    """Years over other numbers, or a name and rising whole numbers over decimals."""
    places = [place for place, cell in enumerate(row) if cell and looks_numeric(cell)]
    numbers = _numbers_in(row)
    under = _numbers_in([other[place] for other in below[:20] for place in places])
    if not under or not all(number.isdecimal() for number in numbers):
        return False
    if all(map(is_year, numbers)):
        return sum(map(is_year, under)) * 4 < len(under) and (len(numbers) > 1 or places != [0])
    rising = len(numbers) > 2 and all(int(one) < int(later) for one, later in pairwise(numbers))
    return rising and places[0] > 0 and sum(map(str.isdecimal, under)) * 4 < len(under)


def is_year(number: str) -> bool:
    return number.isdecimal() and 1800 < int(number[:5]) < 2200


def _names_with_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Numbers such as years are names if they rise, or if a word heads a numeric column."""
    for place, cell in enumerate(row):
        under = [other[place] or "" for other in below[:20]]
        if is_year(cell or "") and all(under) and not any(map(is_amount, under)):
            return True
        numeric = len(_numbers_in(under)) * 2 > len(under)
        if (
            numeric
            and cell
            and cell.lower() not in MISSING_WORDS
            and not is_amount(cell)
            and re.search(r"\w", cell)
        ):
            return True
    numbers = _numbers_in(row)
    if len(numbers) < 2 or not all(number.isdecimal() for number in numbers):
        return False
    years = all(map(is_year, numbers))
    return years or all(int(later) == int(number) + 1 for number, later in pairwise(numbers))
