"""The HTML of a report. It loads nothing, and its policy forbids the browser to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape
from importlib.resources import files
from typing import Any

from lmpick.show.document import Code, Element, TableView
from lmpick.show.html import render_html
from lmpick.show.plots.chart import Chart
from lmpick.show.report import svg
from lmpick.show.report.wording import readable

POLICY = (
    "default-src 'none'; img-src data: blob:; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline' 'unsafe-eval'"  # plotly compiles its 3-D drawing code
)
MOST_UNFOLDED = 20  # rows of a table
MOST_TERMS = 60  # of an equation that is not folded


@dataclass(frozen=True)
class Markup:
    html: str


@dataclass(frozen=True)
class Omitted:
    """A part that could not be computed."""

    what: str
    why: str


Content = Element | Markup | Omitted


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Content]


def prose(text: str) -> str:
    return escape(readable(text))


def pictured(chart: Chart, name: str) -> Markup:
    """No two pictures of a page have one name."""
    many = ' class="many"' if len(chart.panels) > 2 else ""
    return Markup(
        f'<figure{many}><div class="panels">{"".join(svg.panels(chart, name))}</div>'
        f"<figcaption>{prose(chart.note)}</figcaption></figure>"
    )


def turnable(plane: Any, still: Markup) -> Markup:
    """A 3-D canvas prints blank, so on paper the still picture takes its place."""
    # The subtitle is escaped already. As a caption it wraps, which it cannot inside the plot.
    notes = plane.layout.title.subtitle.text.replace("<br>", " ")
    plane.update_layout(margin_t=0).layout.title = None
    plane.layout.height = None  # the page sets it, in proportion to the width
    settings = {"displayModeBar": False, "responsive": True, "scrollZoom": False}
    body = plane.to_html(full_html=False, include_plotlyjs=True, config=settings, div_id="plane")
    return Markup(
        f'<figure class="on-screen"><div class="plane">{body}</div>'
        f"<figcaption>The fitted surface; drag to turn it. {notes}</figcaption></figure>"
        f'<div class="on-paper">{still.html}</div>'
    )


def equation_box(text: str) -> Markup:
    """Lines break between terms, never inside one. A long equation is folded."""
    lines = [re.split(r" (?=[-+] \d)", line) for line in text.splitlines()]
    terms = "\n".join(" ".join(f"<span>{escape(term)}</span>" for term in own) for own in lines)
    box = f'<p class="equation"><code>{terms}</code></p>'
    if len(lines[0]) > MOST_TERMS:
        box = f"<details><summary>All {len(lines[0]):,} parts</summary>{box}</details>"
    return Markup(box)


def listing_box(text: str) -> Markup:
    return Markup(f"<pre>{escape(text)}</pre>")


def page(title: str, byline: str, sections: Sequence[Section]) -> str:
    links = "".join(f'<a href="#{s.anchor}">{escape(s.title)}</a>' for s in sections)
    style, script = (
        files(__package__).joinpath(name).read_text(encoding="utf-8")
        for name in ("page.css", "page.js")
    )
    return "\n".join(
        [
            '<!doctype html><html lang="en"><head><meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<title>{escape(title)}</title><link rel="icon" href="data:,">',
            f"<style>{style}</style></head><body>",
            # The focus holds a phone's list open, so it works where scripts do not run.
            f'<nav><span tabindex="0" role="button">Contents</span><div>{links}</div></nav>',
            svg.TINTS,
            f"<main><header><h1>{escape(title)}</h1><p>{escape(byline)}</p></header>",
            *map(_section, sections),
            f"</main><script>{script}</script></body></html>\n",
        ]
    )


def _section(section: Section) -> str:
    body = "\n".join(map(_block, section.blocks))
    return f'<section id="{section.anchor}"><h2>{escape(section.title)}</h2>{body}</section>'


def _block(block: Content) -> str:
    match block:
        case Markup():
            return block.html
        case Omitted():
            return f'<p class="omitted">No {prose(block.what)}. {prose(block.why)}</p>'
        case Code():
            return render_html([block])
        case TableView() if len(block.frame) > MOST_UNFOLDED:
            summary = block.caption.removesuffix(":") or "The table"
            table = render_html([replace(block, caption="")], readable)
            return f"<details><summary>{prose(summary)}</summary>{table}</details>"
        case _:
            return render_html([block], readable)
