"""Plain text, with no markup for a user's names to trip over."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest

import wcwidth

from lmpick.errors import printable
from lmpick.show.document import Code, Element, Heading, Paragraph, TableView, table_cells, title

NARROWEST, WIDEST = 60, 110
GUTTER = 2
SQUEEZED = 24  # text columns wrap down to this width before a table is split


def render_text(elements: Iterable[Element]) -> str:
    width = min(max(shutil.get_terminal_size().columns, NARROWEST), WIDEST)
    pieces = ("\n".join(_lines(element, width)) for element in elements)
    return "\n\n".join(piece for piece in pieces if piece)


def _lines(element: Element, width: int) -> Iterator[str]:
    match element:
        case Heading():
            yield from _wrapped(element.text, width)
            yield "-" * min(width, _width(_showable(element.text)))
        case Code(wraps=False):
            yield _showable(element.text)
        case Code():
            yield from _wrapped(element.text, width, "    ")
        case Paragraph():
            for line in element.lines:
                yield from _wrapped(line, width, "  " if line.startswith("- ") else "")
        case TableView():
            if element.caption:
                yield from _wrapped(element.caption, width)
            yield from _table(element, width)


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    """Lines of at most `width` cells. They break at spaces, so that no name or number is split."""
    return wcwidth.wrap(
        text, width, subsequent_indent=indent, break_on_hyphens=False, line_break="ascii"
    )


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return wrapped(_showable(text), width, indent) or [""]


def _showable(text: str) -> str:
    """Escaped where stdout's encoding lacks a character. It comes first, so that columns hold."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not "²".encode(encoding, "ignore").decode(encoding):
        text = text.replace("²", "^2")
    return printable(text).encode(encoding, "backslashreplace").decode(encoding)


@dataclass
class _TextColumn:
    texts: list[str]  # the title, then the cells
    numeric: bool
    width: int


def _table(table: TableView, width: int) -> Iterator[str]:
    columns = []
    for series, cells in zip(table.frame, table_cells(table), strict=True):
        texts = [_showable(text) for text in [title(series.name), *cells]]
        columns.append(_TextColumn(texts, table.is_numeric(series), max(1, *map(_width, texts))))
    if not columns:
        return
    # As R does, continue a table that is too wide underneath, repeating its first column.
    panels = [[columns[0]]]
    for column in columns[1:]:
        if len(panels[-1]) > 1 and _span([*panels[-1], column], SQUEEZED, 1) > width:
            carried: list[_TextColumn] = []  # an interval stays whole, and with its ratio
            for ending in ("_low", "ratio"):
                if len(panels[-1]) > 2 and panels[-1][-1].texts[0].endswith(ending):
                    carried.insert(0, panels[-1].pop())
            panels.append([columns[0], *carried])
        panels[-1].append(column)
    for number, panel in enumerate(panels):
        gutter = GUTTER if _span(panel, SQUEEZED, GUTTER) <= width else 1
        caps = (cap for cap in range(width, SQUEEZED, -1) if _span(panel, cap, gutter) <= width)
        cap = next(caps, SQUEEZED)
        if number:
            yield ""
        for row in range(len(table.frame) + 1):
            stacks = [_cell(column, row, min(column.width, cap)) for column in panel]
            for parts in zip_longest(*stacks, fillvalue=""):
                pairs = zip(parts, panel, strict=True)
                yield (
                    (" " * gutter).join(_padded(p, c, min(c.width, cap)) for p, c in pairs).rstrip()
                )


def _span(panel: list[_TextColumn], cap: int, gutter: int) -> int:
    return sum(min(column.width, cap) for column in panel) + gutter * (len(panel) - 1)


def _cell(column: _TextColumn, row: int, width: int) -> list[str]:
    text = column.texts[row]
    return [text] if _width(text) <= width else _wrapped(text, width, "  ")


def _padded(text: str, column: _TextColumn, width: int) -> str:
    space = " " * (width - _width(text))
    return space + text if column.numeric else text + space


def _width(text: str) -> int:
    """In terminal cells: an ideograph takes two, and a combining accent none."""
    return wcwidth.width(text)
