"""The HTML of the first screen. What would not fit is folded, or left to its section."""

from collections.abc import Sequence
from html import escape
from itertools import accumulate

import wcwidth

from lmpick.show.report.answer import HEADINGS, Answer
from lmpick.show.report.importance import Importance
from lmpick.show.report.page import Markup, equation_box, prose
from lmpick.show.report.wording import Claim

# What a window of 1280 by 720 holds in a wide font: characters to a line, and lines.
NAME_WIDTH, PREDICTOR_WIDTH, PREDICTOR_LINES = 16, 54, 14
WORRY_WIDTH, WORRY_LINES = 44, 26
SHORT_EQUATION = 110
SPACING = 0.27  # between items, in lines


def opening(answer: Answer, equation: str) -> list[Markup]:
    predictors, accuracy, worries = (f"<h3>{heading}</h3>" for heading in HEADINGS)
    first, *rest = answer.accuracy
    columns = (
        f'<div class="columns"><div>{predictors}{_predictors(answer)}{accuracy}'
        f'<p class="headline">{_linked(first)}</p><p>{" ".join(map(_linked, rest))}</p></div>'
        f'<div class="worries">{worries}{_worries(answer.worries)}</div></div>'
    )
    short = 0 < wcwidth.width(equation) <= SHORT_EQUATION and "\n" not in equation
    box = f'<a class="claim" href="#equation">{equation_box(equation).html}</a>' if short else ""
    return [Markup(columns + box)]


def _linked(claim: Claim) -> str:
    return f'<a class="claim" href="#{claim.section}">{prose(claim.text)}</a>'


def _lines(text: str, width: int) -> int:
    return max(1, -(-wcwidth.width(text) // width))


def _fitting(heights: Sequence[int], room: int) -> int:
    return max(1, sum(total <= room for total in accumulate(h + SPACING for h in heights)))


def _predictors(answer: Answer) -> str:
    every = answer.predictors
    if not every:
        return f'<p class="headline">{_linked(answer.choice)}</p>'
    # Long names get the room that short directions leave.
    longest = max(wcwidth.width(one.direction) for one in every[:PREDICTOR_LINES])
    names = max(NAME_WIDTH, PREDICTOR_WIDTH - max(longest, NAME_WIDTH))
    heights = [
        max(_lines(one.name, names), _lines(one.direction, PREDICTOR_WIDTH - names))
        for one in every
    ]
    shown = every[: _fitting(heights, PREDICTOR_LINES)]
    which = "These are some" if every[0].slight else "These matter most"
    more = f' {which}; <a href="#predictors">see all</a>.' if shown != every else ""
    largest = 1.0 if every[0].slight else every[0].share
    items = "".join(_predictor(one, one.share / largest) for one in shown)
    predicted = f"predicted {prose(answer.outcome.predicted)}" if every[0].direction else ""
    return (
        f"<p>{_linked(answer.choice)}{more}</p>"
        f'<div class="ranked" data-section="predictors" style="--letters:{names}">'
        f"<div class='head'><span></span><span>share</span><span>{predicted}</span></div>"
        f"<ol>{items}</ol></div>"
        f'<p class="key">{prose(answer.key)}</p>'
    )


def _predictor(one: Importance, length: float) -> str:
    return (
        f'<li><strong>{escape(one.name)}</strong> <span class="bar" style="--length:{length:.0%}">'
        f'{escape(one.percent)}</span> <span class="direction">'
        f'<span aria-hidden="true">{one.arrow}</span> '
        f"<span>{escape(one.direction)}</span></span></li>"
    )


def _worries(claims: Sequence[Claim]) -> str:
    items = [f"<li>{_linked(claim)}</li>" for claim in claims]
    count = _fitting([_lines(claim.text, WORRY_WIDTH) for claim in claims], WORRY_LINES)
    shown, rest = "".join(items[:count]), "".join(items[count:])
    folded = f"<details><summary>Lesser worries</summary><ul>{rest}</ul></details>" if rest else ""
    return f"<ul>{shown}</ul>{folded}"
