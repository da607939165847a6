"""Where the table lies, judged on the first rows of a text or a sheet."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from lmpick.errors import DataError, counted, listing
from lmpick.sources.layout.headers import Row, header_rows, question_rows, values_above
from lmpick.sources.names import distinct_names
from lmpick.sources.numbers import is_amount, looks_numeric, marks_shown
from lmpick.sources.options import ReadOptions, advised, option

HEAD_ROWS = 200
_SETTINGS_ROWS = 4  # more rows of numbers in succession are a table
_PACKED_DATE = re.compile(r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d")


@dataclass(frozen=True)
class TableLayout:
    above: int  # rows above the data, empty ones too
    places: dict[str, int]  # each column's place in a row
    fields: int  # cells in a row of data
    header: tuple[str, ...]  # the name that is written over each cell, if any
    named_fields: int  # cells that the header covers
    amounts: tuple[str, ...]  # columns that begin mostly with numbers, in whatever dress
    with_commas: tuple[str, ...]  # those of them that show a decimal comma
    has_rows: bool
    lone: bool  # one column from the first line on, where an empty line is a missing value
    marks: str  # the decimal marks that the first rows show
    row_bytes: float  # the memory that a row will take
    notes: tuple[str, ...]
    column_notes: dict[str, str]
    passed_over: int  # rows of a survey's questions
    has_word_rows: bool  # some of the first rows could be the true names


def find_layout(
    head: Sequence[Sequence[str]],
    skips: Sequence[int],
    source: str,
    options: ReadOptions,
    *,
    lacks_corner: bool = False,
) -> TableLayout:
    """`skips` holds, for each row of the `head`, the value of `skip` that makes it the header.

    `lacks_corner` allows for R's write.table, whose header has no cell above the row names.
    """
    filled = [line for line, cells in enumerate(head) if any(map(str.strip, cells))][:HEAD_ROWS]
    if not filled:
        raise DataError(f"{source} is empty{' below the skipped lines' if options.skip else ''}.")
    width = max(len(head[line]) for line in filled)
    rows = [[*map(str.strip, head[at]), *[None] * (width - len(head[at]))] for at in filled]
    after_empty = [at for at, (one, later) in enumerate(pairwise(filled), 1) if later > one + 1]
    named = header_rows(rows, after_empty, options)
    if named and len(values := values_above(rows, named)) > 1:
        if not any(at + _SETTINGS_ROWS in values for at in values if at + 1 in values):
            raise DataError(
                f"{source} has rows of numbers above the names that begin with "
                f"{next(filter(None, rows[named.start]))!r}, as if it held two tables. "
                + advised(f"To read the lower, pass {option('skip', skips[filled[named.start]])}.")
            )
        # The check of all rows will meet the lower table, and can offer either.
        return find_layout(head[: filled[values[-1]] + 1], skips, source, options)
    # Whoever drops the first row has seen what it holds, and counts from there.
    asked = question_rows(rows[named.stop :]) if named and 1 not in options.drop_rows else 0
    data = rows[named.stop + asked :]
    lengths = Counter(len(row) - row.count(None) for row in data)
    header = (
        _names(rows[named.start : named.stop])
        if named
        else [""] * max(lengths, key=lengths.__getitem__)
    )
    fields = max([len(header), *lengths], key=lambda length: lengths[length])
    if any(header[fields:]):
        fields = len(header)
    elif lacks_corner and fields == len(header) + 1 and _has_row_names(data, fields):
        header = ["", *header]
    columns = [[cell for row in data if (cell := row[place])] for place in range(fields)]
    used = [place for place, name in enumerate(header[:fields]) if name or columns[place]]
    beside = _beside(header, used, columns, len(data)) if named else []
    used = [place for place in used if place not in beside]
    written = [header[place] if named else f"V{place - used[0] + 1}" for place in used]
    names = distinct_names(written, rename_repeats=options.rename_repeats)
    places = dict(zip(names, used, strict=True))
    amounts = [n for n, at in places.items() if _mostly_amounts(columns[at][:20])]
    notes = []
    if named.start:
        notes.append(f"Reading passed over {counted(named.start, 'line')} above the table.")
    if not named:
        called = f"columns are called V1 to {names[-1]}" if names[1:] else "column is called V1"
        notes.append(f"There is no header, so the {called}.")
    elif options.header is None and any(map(looks_numeric, header)):
        notes.append(
            f"The numbers in the header are names; if not, pass {option('header', False)}."
        )
    if asked:
        notes.append(
            f"Reading passed over {counted(asked, 'row')} of question text below the names."
        )
    if beside:
        shown = listing((repr(columns[place][0][:30]) for place in beside), 2)
        notes.append(f"Cells beside the table that have no header, such as {shown}, are left out.")
    above = filled[named.stop + asked - 1] + 1 if named else filled[named.start]
    texts = [columns[at] for name, at in places.items() if name not in amounts]
    row_bytes = 8 * len(amounts) + sum(16 + sum(map(len, c)) / (len(c) or 1) for c in texts)
    marks = marks_shown([cell for at in used for cell in columns[at]])
    commas = [n for n in amounts if marks == "," and marks_shown(columns[places[n]])]
    lone = fields == 1 and above <= 1
    dated = [n for n in amounts if _are_packed_dates(columns[places[n]])]
    column_notes = dict.fromkeys(
        dated, "looks like dates such as 20240131, but is read as numbers."
    )
    shape = above, places, fields, (*header, *[""] * fields)[:fields], len(header)
    return TableLayout(
        *shape,
        tuple(amounts),
        tuple(commas),
        bool(data),
        lone,
        marks,
        row_bytes,
        tuple(notes),
        column_notes,
        asked,
        any(_are_words([row[places[name]] for name in amounts]) for row in data[1:]),
    )


def _names(rows: Sequence[Row]) -> list[str]:
    """The lowest name over each column. Those that repeat take their group's, as in `Before x`."""
    stacks = [
        list(filter(None, cells)) or [""]
        for cells in zip(*rows, strict=True)
        if cells[-1] is not None
    ]
    times = Counter(stack[-1] for stack in stacks)
    names = [" ".join(dict.fromkeys(s[-2:] if times[s[-1]] > 1 else s[-1:])) for s in stacks]
    return [unicodedata.normalize("NFC", name) for name in names]


def _beside(header: list[str], used: list[int], columns: list[list[str]], height: int) -> list[int]:
    """Unnamed places outside the names that lie past an empty column, or are mostly empty."""
    named, filled = [place for place in used if header[place]] or used, set(used)
    outside = [(at, range(named[-1], at)) for at in used if at > named[-1]]
    outside += [(at, range(at, named[0])) for at in used if at < named[0]]
    return [
        at
        for at, between in outside
        if not filled.issuperset(between) or (at > named[-1] and len(columns[at]) * 2 < height)
    ]


def _are_words(cells: Row) -> bool:
    filled = set(filter(None, cells))
    return len(filled) > 1 and not any(map(is_amount, filled))


def _are_packed_dates(cells: list[str]) -> bool:
    return bool(values := set(cells) - {"NA"}) and all(map(_PACKED_DATE.fullmatch, values))


def _mostly_amounts(cells: list[str]) -> bool:
    cells = [cell for cell in cells if cell != "NA"]
    return sum(map(is_amount, cells)) * 2 >= len(cells)


def _has_row_names(data: Sequence[Row], fields: int) -> bool:
    firsts = [row[0] for row in data]
    return any(row[fields - 1] for row in data) and len(set(firsts)) == len(firsts)
