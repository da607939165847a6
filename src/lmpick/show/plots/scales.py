"""The ticks and names of axes, fitted to the room that a panel has."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import LogLocator, MaxNLocator

from lmpick.show.plots.fonts import text_width
from lmpick.show.plots.names import short, shortened, whole
from lmpick.show.text import wrapped

TICK = 8.5  # the size of a tick's label; all lengths here are in points
GAP = 5  # between labels that stand side by side
UPRIGHT = 7.5  # the size of labels on end, and the room that each needs
LETTER = 0.58  # the usual width of one, in font sizes
LONGEST_LABEL = 80  # letters


def length(axis: Axis) -> float:
    """Before the layout, this is somewhat less than a panel with short labels will get."""
    box = axis.axes.bbox
    return float((box.width if isinstance(axis, XAxis) else box.height) / axis.axes.figure.dpi * 72)


def letters(points: float, size: float = TICK) -> int:
    return max(8, int(points / (LETTER * size)))


def name_axis(axis: Axis, text: str, share: float = 1.1) -> None:
    """`share` is of the axis's length before the layout, which a list's names will shorten."""
    axis.set_label_text(fitted(text, share * length(axis), 9))


def fitted(text: str, room: float, size: float) -> str:
    """A text too long for one line takes two, and only then is cut."""
    text, most = whole(text), letters(room, size)
    if text_width(text, size) <= room:
        return text
    lines = wrapped(text, most)
    if len(lines) > 2 or max(text_width(line, size) for line in lines) > room:
        text = short(text, 2 * most)
        lines = [text[: len(text) // 2], text[len(text) // 2 :]]
    return "\n".join(lines)


def fit_across(texts: Sequence[str], slot: float, size: float = TICK) -> bool:
    """Whether labels this far apart stay clear of each other."""
    widths = np.array([text_width(text, size) for text in texts])
    return bool((widths[1:] + widths[:-1]).max(initial=0) / 2 + GAP <= slot)


def upright_labels(axes: Axes) -> int:
    """How many fit along the bottom."""
    return max(2, int(length(axes.xaxis) / (UPRIGHT + 0.5)))


def level_axis(axes: Axes, levels: Sequence[str]) -> None:
    axes.set_xlim(-0.6, len(levels) - 0.4)
    axes.grid(False, axis="x")
    label_levels(axes.xaxis, range(len(levels)), levels, length(axes.xaxis) / (len(levels) + 0.2))


def label_levels(axis: Axis, places: Sequence[int], levels: Sequence[str], slot: float) -> None:
    """Level if they fit, else slanted, else on end; and if they are still too many, only some."""
    texts = shortened(levels, LONGEST_LABEL)
    if fit_across(texts, slot) and text_width(max(texts, key=len), TICK) <= 1.5 * slot:
        axis.set_ticks(places, texts, fontsize=TICK)
        return
    texts = shortened(levels, max(14, letters(0.42 * length(axis.axes.yaxis))))
    if slot >= 2 * TICK:
        axis.set_ticks(
            places, texts, rotation=45, ha="right", rotation_mode="anchor", fontsize=TICK
        )
    else:
        every = math.ceil(UPRIGHT / slot)
        axis.set_ticks(places[::every], texts[::every], rotation=90, fontsize=UPRIGHT)


class _RoomyLocator(MaxNLocator):
    """Along the bottom, it leaves out ticks until their labels are clear of each other."""

    def __call__(self) -> Any:
        ticks, axis = np.asarray(super().__call__()), self.axis
        if not isinstance(axis, XAxis) or len(ticks) < 3:
            return ticks
        low, high = sorted(axis.get_view_interval())
        slot = length(axis) * (ticks[1] - ticks[0]) / (high - low)
        widest = max(map(len, axis.get_major_formatter().format_ticks(list(ticks))))
        every = math.ceil((text_width("0" * widest, TICK) + GAP) / max(slot, 1))
        kept = ticks[np.round(ticks / (ticks[1] - ticks[0])) % every == 0]
        seen = (low <= kept) & (kept <= high)
        return kept if seen.any() else ticks[ticks >= low][:1]


def whole_ticks(axis: Axis, most: int | None = None) -> None:
    steps = [1, 2, 5, 10]
    axis.set_major_locator(_RoomyLocator(most or "auto", integer=True, steps=steps, min_n_ticks=1))


def value_axis(axis: Axis, temporal: bool = False, ticks: int = 6) -> None:
    if temporal:
        locator = AutoDateLocator(minticks=2, maxticks=ticks + 1)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axis.set_major_locator(_RoomyLocator(ticks, steps=[1, 2, 2.5, 5, 10]))


def ratio_axis(axes: Axes) -> None:
    """A logarithmic one along the bottom. Call it once the ratios are drawn."""
    axes.set_xscale("log")
    axes.autoscale(axis="x")
    decades = np.ptp(np.log10(axes.get_xlim()))
    steps = (1.0, 2.0, 5.0) if decades < 2 else (1.0,)
    narrow = MaxNLocator(4, steps=[1, 2, 5, 10])
    axes.xaxis.set_major_locator(narrow if decades < 0.8 else LogLocator(subs=steps, numticks=6))
    axes.xaxis.set_major_formatter("{x:.10g}")  # the usual labels are mathtext, which is off
    axes.minorticks_off()


def size_axis(axes: Axes) -> None:
    axes.set_xlabel("Size (coefficients, without the intercept)")
    axes.margins(0.06, 0.1)
    whole_ticks(axes.xaxis)
