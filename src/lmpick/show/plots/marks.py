"""What several pictures draw alike: points, smooths, labels, lists and legends."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox

from lmpick.arrays import Bools, Floats, Ints
from lmpick.show.document import number
from lmpick.show.plots import scales
from lmpick.show.plots.fonts import text_width
from lmpick.show.plots.names import short, shortened
from lmpick.show.plots.smooth import smooth
from lmpick.show.plots.style import BLUE, GREY, INK, MUTED, RED, SMALL

MOST_LINES = 100  # of a list of names
RASTER_FROM = 2000  # points; more would bloat an SVG or a PDF
DIRECTIONS = [(1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1), (0, 1), (0, -1)]


def dots(axes: Axes, x: Any, y: Any, crowd: int, colour: str = BLUE, **options: Any) -> None:
    """Points that get smaller and fainter as their `crowd` grows."""
    size, alpha = (np.interp(np.log10(crowd), [1.5, 4], ends) for ends in ([22, 3], [0.75, 0.25]))
    crowded = len(x) > RASTER_FROM and axes.name != "3d"  # whose points cannot become an image
    options = {"s": size, "alpha": alpha, "rasterized": crowded} | options
    axes.scatter(x, y, color=colour, linewidths=0, **options)


def cloud(axes: Axes, x: Any, y: Any, random: Bools, crowd: int = 0) -> None:
    """Rows kept only for being extreme are grey, so that they do not pass for typical ones."""
    dots(axes, x[random], y[random], crowd or len(x))
    if not random.all():
        dots(axes, x[~random], y[~random], crowd or len(x), MUTED, alpha=0.55)


def smooth_line(axes: Axes, x: Floats, y: Floats) -> None:
    axes.plot(*smooth(x, y), color=RED, gid="smooth")


def rule(axes: Axes, *, x: float | None = None, y: float | None = None) -> None:
    """A reference line, behind the data."""
    look: dict[str, Any] = {"color": GREY, "linewidth": 1, "linestyle": (0, (4, 3)), "zorder": 0.8}
    if x is not None:
        axes.axvline(x, **look)
    if y is not None:
        axes.axhline(y, **look)


def ring(axes: Axes, x: Any, y: Any) -> None:
    look: dict[str, Any] = {"markersize": 12, "markerfacecolor": "none", "markeredgewidth": 1.8}
    axes.plot(x, y, "o", color=RED, gid="chosen", zorder=4, **look)


def name_lines(axes: Axes, names: Sequence[str], share: float = 0.68) -> Ints:
    """List the names down the side, in this share of the width, and give the height of each."""
    heights = np.arange(len(names))
    axes.set_yticks(heights, shortened(names, scales.letters(share * scales.length(axes.xaxis))))
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    scales.value_axis(axes.xaxis, ticks=5)
    return heights


def write_beside(axes: Axes, texts: Sequence[str]) -> None:
    """A column of figures to the right of a list."""
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(range(len(texts)), list(map(_with_minus, texts)))
    beside.tick_params(length=0, labelcolor=MUTED)
    beside.spines["right"].set_visible(False)


def _with_minus(figures: str) -> str:
    return re.sub("(?<!e)-", "−", figures)


def write_intervals(axes: Axes, table: pl.DataFrame, *, ratios: bool = False) -> None:
    """The ends of a wide interval of ratios differ in size, so each gets its own decimals."""

    def figures(line: tuple[Any, ...]) -> list[str]:
        wide = ratios and None not in line and max(line) > 3 * min(line)
        return [number(value, 3) for value in line] if wide else _alike(*line)

    write_beside(axes, ["{} ({} to {})".format(*figures(line)) for line in table.rows()])


def _alike(*values: float | None) -> list[str]:
    """With the same decimals: three digits of the largest, and two of the range."""
    known = [value for value in values if value is not None and math.isfinite(value)]
    if not (size := max(map(abs, known), default=0)):
        return [number(value) for value in values]
    first = math.floor(math.log10(size))
    last = min(first - 2, math.floor(math.log10(max(np.ptp(known) or size, 1e-9 * size))) - 1)

    def written(value: float) -> str:
        if -4 <= first < 10:
            return f"{value:z.{max(0, -last)}f}"
        return f"{value / 10.0**first:z.{first - last}f}e{first}"

    return [written(v) if v is not None and v in known else number(v) for v in values]


def write_above(axes: Axes, places: Sequence[int], texts: Sequence[str], rotation: int) -> None:
    above = axes.secondary_xaxis("top")
    above.set_xticks(places, texts, rotation=rotation, fontsize=SMALL)
    above.tick_params(length=0, labelcolor=MUTED)
    above.spines["top"].set_visible(False)


def intervals(axes: Axes, heights: Ints, table: pl.DataFrame, colour: str = BLUE) -> Line2D:
    """From a table of three columns: the middle, and the two ends."""
    middle, low, high = table.to_numpy().T
    axes.hlines(heights, low, high, color=colour, linewidth=1.6)
    return axes.plot(middle, heights, "o", color=colour)[0]


def legend(axes: Axes, entries: Sequence[tuple[Any, str]], title: str = "") -> None:
    """Above the panel, where it hides nothing. Given outright, a name such as `_x` still shows."""
    if not entries:
        return
    handles, names = zip(*entries, strict=True)
    room = 0.95 * scales.length(axes.xaxis)
    texts = shortened(names, scales.letters(room - 30))
    columns = max(1, int(room / (28 + max(text_width(text, scales.TICK) for text in texts))))
    columns = min(columns, len(texts))
    axes.legend(
        handles,
        texts,
        title=short(title, scales.letters(room)) or None,
        ncols=columns,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        alignment="left",
        borderaxespad=0.1,
        borderpad=0.1,
        handlelength=1.6,
        labelspacing=0.25,
    )
    lines = -(-len(texts) // columns) + bool(title)
    axes.set_title(axes.get_title("left"), loc="left", pad=8 + 12.5 * lines)


def largest(values: Floats, count: int) -> Ints:
    """The positions of the largest known values, largest first."""
    known = np.flatnonzero(~np.isnan(values))
    if len(known) > count > 0:
        known = np.sort(known[np.argpartition(-values[known], count - 1)[:count]])
    order: Ints = known[np.argsort(-values[known], kind="stable")][:count]
    return order


def cut_note(shown: int, total: int, what: str, rule: str) -> str:
    return f"Of {total:,} {what}, the {shown:,} {rule} are shown." if shown < total else ""


def label_points(axes: Axes, x: Any, y: Any, texts: Sequence[str], nearest: int = 4) -> None:
    """Put each text by its point, where it covers the least. Call it once the limits are set."""
    axes.autoscale_view()
    to_points = 72 / axes.figure.dpi
    frame = Bbox(axes.bbox.get_points() * to_points)
    spots = axes.transData.transform(np.column_stack([x, y])) * to_points
    drawn = [np.asarray(c.get_offsets()) for c in axes.collections]
    # A label may cross a contour: beside its own point, it is at least not mistaken for another's.
    curves = [
        n for n in axes.lines if n.get_transform() == axes.transData and n.get_gid() != "cook"
    ]
    drawn += [np.asarray(curve.get_xydata()) for curve in curves]
    others = axes.transData.transform(np.vstack([np.empty((0, 2)), *drawn])) * to_points
    taken = [Bbox([spot - 2, spot + 2]) for spot in spots]

    def cost(box: Bbox, near: Floats) -> float:
        outside = not (frame.x0 <= box.x0 and box.x1 <= frame.x1)
        outside |= not (frame.y0 <= box.y0 and box.y1 <= frame.y1 + 4)
        covered = min(int(box.padded(1.5).count_contains(near)), 8)
        return 100 * outside + 30 * int(box.count_overlaps(taken)) + covered

    # Among thousands, a point is too faint to tell which one a label means.
    axes.plot(x, y, "o", color=INK, markersize=2, scalex=False, scaley=False, gid="labelled")
    for spot, *point, text in zip(spots, x, y, shortened(texts, 26), strict=True):
        size = np.array([text_width(text, SMALL), SMALL + 2])
        shifts = [
            np.array(way) * gap
            for gap in (nearest, nearest + 10, nearest + 21)
            for way in DIRECTIONS
        ]
        centres = [spot + shift + np.sign(shift) * size / 2 for shift in shifts]
        boxes = [Bbox([centre - size / 2, centre + size / 2]) for centre in centres]
        near = others[(np.abs(others - spot) < size + nearest + 25).all(axis=1)]
        best = int(np.argmin([cost(box, near) + index / 4 for index, box in enumerate(boxes)]))
        taken.append(boxes[best].padded(4, 0))  # so that two labels do not read as one
        across, up = np.sign(shifts[best])
        leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "shrinkA": 0, "shrinkB": 2}
        axes.annotate(
            text,
            (point[0], point[1]),
            xytext=tuple(shifts[best]),
            textcoords="offset points",
            ha=("center", "left", "right")[across],
            va=("center", "bottom", "top")[up],
            fontsize=SMALL,
            color=INK,
            path_effects=[withStroke(linewidth=2, foreground="white")],
            arrowprops=leader if np.abs(shifts[best]).max() > 4 else None,
            in_layout=False,
        )


def say(axes: Axes, words: str) -> None:
    """Words in place of a drawing."""
    axes.text(0.5, 0.5, words, ha="center", va="center", color=MUTED, transform=axes.transAxes)
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set_visible(False)
