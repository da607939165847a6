"""HTML fragments, for notebooks and the report. All text is escaped."""

from collections.abc import Iterable
from html import escape

from lmpick.show.document import Code, Element, Heading, Paragraph, Table, cells, title


def render_html(elements: Iterable[Element]) -> str:
    # These classes stop a notebook's MathJax from reading `$x$` as mathematics.
    body = "".join(map(_element, elements))
    return f'<div class="lmpick tex2jax_ignore mathjax_ignore">{body}</div>'


def _element(element: Element) -> str:
    match element:
        case Heading():
            return f"<h3>{escape(element.text)}</h3>"
        case Code():
            return f"<p><code>{escape(element.text)}</code></p>"
        case Paragraph():
            return f"<p>{'<br>'.join(map(escape, element.lines))}</p>" if element.lines else ""
        case Table():
            return _table(element)


def _table(table: Table) -> str:
    sides = ["right" if table.is_numeric(series) else "left" for series in table.frame]

    def row(tag: str, texts: Iterable[str]) -> str:
        pairs = zip(texts, sides, strict=True)
        joined = "".join(f'<{tag} style="text-align:{s}">{escape(t)}</{tag}>' for t, s in pairs)
        return f"<tr>{joined}</tr>"

    lines = zip(*(cells(series, table.null) for series in table.frame), strict=True)
    caption = f'<p class="caption">{escape(table.caption)}</p>' if table.caption else ""
    return (
        f'{caption}<div class="table" style="overflow-x:auto"><table>'
        f"<thead>{row('th', map(title, table.frame.columns))}</thead>"
        f"<tbody>{''.join(row('td', line) for line in lines)}</tbody></table></div>"
    )
