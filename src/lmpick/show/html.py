"""HTML fragments, for notebooks and the report. All text is escaped."""

from collections.abc import Callable, Iterable
from html import escape
from itertools import groupby

import polars as pl

from lmpick.show.document import (
    Code,
    Element,
    Heading,
    Paragraph,
    TableView,
    cells,
    table_cells,
    title,
)

LONGEST_UNWRAPPED = 32  # characters


Spelling = Callable[[str], str]


def render_html(elements: Iterable[Element], spelt: Spelling = str) -> str:
    """`spelt` is applied to every text but code."""
    body = "".join(_element(element, lambda text: escape(spelt(text))) for element in elements)
    # These classes stop a notebook's MathJax from reading `$x$` as mathematics.
    return f'<div class="lmpick tex2jax_ignore mathjax_ignore">{body}</div>'


def _element(element: Element, safe: Spelling) -> str:
    match element:
        case Heading():
            return f"<h3>{safe(element.text)}</h3>"
        case Code():
            return f"<p><code>{escape(element.text)}</code></p>"
        case Paragraph():
            runs = groupby(map(safe, element.lines), _is_item)
            return "".join(_lines(listed, run) for listed, run in runs)
        case TableView():
            return _table(element, safe)


def _is_item(line: str) -> bool:
    return line.startswith("- ")


def _lines(listed: bool, lines: Iterable[str]) -> str:
    if listed:
        return f"<ul>{''.join(f'<li>{line[2:]}</li>' for line in lines)}</ul>"
    return f"<p>{'<br>'.join(lines)}</p>"


def _style(table: TableView, column: pl.Series) -> str:
    """Inline, since a notebook may drop a style sheet."""
    if table.is_numeric(column):
        return "text-align:right;white-space:nowrap"
    long = any(len(text) > LONGEST_UNWRAPPED for text in cells(column, table.null))
    return "text-align:left;" + ("min-width:16em" if long else "white-space:nowrap")


def _table(table: TableView, safe: Spelling) -> str:
    sides = [_style(table, series) for series in table.frame]

    def row(tag: str, texts: Iterable[str]) -> str:
        name, *rest = map(safe, texts)
        # A table's cell ignores a greatest width, which the report sets for a phone.
        pairs = zip([f"<span>{name}</span>", *rest], sides, strict=True)
        joined = "".join(f'<{tag} style="{s}">{t}</{tag}>' for t, s in pairs)
        return f"<tr>{joined}</tr>"

    lines = zip(*table_cells(table, paired=True), strict=True)
    caption = f'<p class="caption">{safe(table.caption)}</p>' if table.caption else ""
    return (
        f'{caption}<div class="table" style="overflow-x:auto"><table>'
        f"<thead>{row('th', map(title, table.frame.columns))}</thead>"
        f"<tbody>{''.join(row('td', line) for line in lines)}</tbody></table></div>"
    )
