"""A chart's panels as SVG for the page: the browser draws the text, in the page's colours."""

import math
import re
from dataclasses import replace
from html import escape
from io import StringIO
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_mixed import MixedModeRenderer
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.text import Annotation, Text
from matplotlib.transforms import Affine2D, Bbox

from lmpick.show.plots import style
from lmpick.show.plots.chart import PANEL, Chart, figure
from lmpick.show.plots.fonts import text_width

POINTS = 72  # to the inch
MARGIN = 6  # points
IMAGE_DPI = 190
MOST_MARKS = 600  # in a panel; more are drawn as one image
ASCENT, DESCENT = 0.76, 0.24  # of the font size
ANCHORS = {"left": 0.0, "center": 0.5, "right": 1.0}
# The style sheet gives each of these a value for the dark scheme too.
THEMED = {
    "#000000": "ink",
    "#ffffff": "paper",
    style.INK.lower(): "ink",
    style.MUTED.lower(): "muted",
    style.PALE.lower(): "pale",
    style.BLUE.lower(): "blue",
    style.RED.lower(): "red",
    # In the dark scheme these two would pass for the two above.
    style.COLOURS[4].lower(): "amber",
    style.COLOURS[5].lower(): "sky",
}
# Dense points are images of one colour each, which these filters repaint in the dark scheme.
TINTS = '<svg class="tints" aria-hidden="true">{}</svg>'.format(
    "".join(
        f'<filter id="tint-{name}"><feFlood style="flood-color: var(--{name})"/>'
        '<feComposite in2="SourceAlpha" operator="in"/></filter>'
        for name in dict.fromkeys(THEMED.values())
    )
)


def panels(chart: Chart, name: str) -> list[str]:
    """Each panel is a picture of its own, so that a phone stacks them at a legible size.

    One whose names are cut comes again, twice as wide, for a desktop and for paper.
    `name` is unique in the page, and so makes the ids unique.
    """
    width, height = chart.size
    size = PANEL if len(chart.panels) > 4 or width < PANEL[0] else (PANEL[0], height)
    drawn = []
    for index, panel in enumerate(chart.panels):
        alone = replace(chart, panels=[panel], title="", notes=(), size=size)
        picture, own = figure(alone), f"{name} {index}"
        if any("…" in label.get_text() for label in picture.axes[0].get_yticklabels()):
            roomy = figure(replace(alone, size=(2 * PANEL[0], size[1])))
            drawn += [_svg(picture, own, "narrow"), _svg(roomy, f"{own} wide", "wide")]
        else:
            drawn.append(_svg(picture, own))
    return drawn


def _svg(picture: Figure, name: str, kind: str = "") -> str:
    axes, stream = picture.axes[0], StringIO()
    counts = {marks: np.shape(marks.get_offsets())[0] for marks in axes.collections}
    if sum(counts.values()) > MOST_MARKS and axes.name != "3d":
        for marks, count in counts.items():
            marks.set_rasterized(count > 1)
    picture.suppressComposite = True  # each set of marks stays an image of its own
    for label in axes.texts:
        label.set_path_effects([])  # they would turn it into outlines; the style sheet has a halo
    width, height = picture.get_size_inches()
    with style.styled(), rc_context({"svg.hashsalt": name}):
        pen = _Pen(width * POINTS, height * POINTS, stream)
        picture.set_dpi(POINTS)
        _lay_out(picture, pen.width)
        mixed: Any = MixedModeRenderer(picture, width, height, IMAGE_DPI, pen)  # type: ignore[no-untyped-call]
        Figure.draw(picture, mixed)  # its own method is for fonts that matplotlib draws
        mixed.finalize()
    text = stream.getvalue()
    body = text[text.index("</defs>") + len("</defs>") :]  # past a style that would leak out
    body = re.sub(r"<[^>]*>", lambda tag: _compact(tag[0]), re.sub(r">\s+<", "><", body))
    scales = " against ".join(filter(None, [axes.get_ylabel(), axes.get_xlabel()]))
    words = ": ".join(filter(None, [axes.get_title("left"), scales])) or name
    frame = axes.bbox.transformed(Affine2D().scale(1, -1).translate(0, height * POINTS))
    drawn = Bbox.union([frame.padded(4), *pen.boxes])
    view = f"{drawn.x0:.1f} {drawn.y0:.1f} {max(drawn.width, pen.width):.1f} {drawn.height:.1f}"
    return f'<svg class="{kind}" role="img" aria-label="{escape(words)}" viewBox="{view}">{body}'


def _lay_out(picture: Figure, width: float) -> None:
    """Only names down the side need room made: the view then grows around whatever is drawn.

    A layout engine would take a third of the time, and move points away from their labels.
    """
    picture.set_layout_engine("none")
    axes = picture.axes[0]
    lengths = (text_width(t.get_text(), float(t.get_fontsize())) for t in axes.get_yticklabels())
    needed, box = (max(lengths, default=0) + MARGIN) / width, axes.get_position()
    if not axes.get_ylabel() and needed > box.x0:
        axes.set_position(Bbox.from_extents(min(needed, 0.6), box.y0, box.x1, box.y1))


def _compact(tag: str) -> str:
    if tag.startswith("<image"):
        return tag
    tag = re.sub(r"(\.\d\d)\d+", r"\1", re.sub(r"\s+", " ", tag))
    return re.sub(r"(?<=: )#[0-9a-f]{6}", lambda colour: _themed(colour[0]), tag)


def _themed(colour: str) -> str:
    return f"var(--{THEMED[colour]})" if colour in THEMED else colour


class _Pen(RendererSVG):
    """Measures text without its glyphs, so that no font need be installed here."""

    def __init__(self, width: float, height: float, stream: StringIO) -> None:
        super().__init__(width, height, stream, image_dpi=IMAGE_DPI)  # type: ignore[no-untyped-call]
        self.boxes: list[Bbox] = []  # of each text

    def open_group(self, s: str, gid: str | None = None) -> None:
        """Groups only carry ids, which would be the same in every picture."""

    def close_group(self, s: str) -> None:
        pass

    def draw_image(self, gc: Any, x: float, y: float, im: Any, transform: Any = None) -> None:
        pixels = np.reshape(im, (-1, 4))
        colour = pixels[pixels[:, 3].argmax(), :3] / 255
        name = next((v for k, v in THEMED.items() if np.abs(to_rgb(k) - colour).max() < 0.06), "")
        tint = {"style": f"--tint-filter: url(#tint-{name})"} if name else {}
        self.writer.start("g", tint)  # type: ignore[no-untyped-call]
        super().draw_image(gc, x, y, im, transform)  # type: ignore[no-untyped-call]
        self.writer.end("g")  # type: ignore[no-untyped-call]

    def get_text_width_height_descent(
        self, s: str, prop: Any, ismath: Any
    ) -> tuple[float, float, float]:
        size = prop.get_size_in_points()
        return text_width(s, size), size * (ASCENT + DESCENT), size * DESCENT

    def draw_text(
        self,
        gc: Any,
        x: float,
        y: float,
        s: str,
        prop: Any,
        angle: float,
        ismath: Any = False,
        mtext: Text | None = None,
    ) -> None:
        length, height, descent = self.get_text_width_height_descent(s, prop, ismath)
        place = Affine2D().rotate_deg(-angle).translate(x, y)
        corners = place.transform(Bbox([[0, descent - height], [length, descent]]).corners())
        self.boxes.append(Bbox([corners.min(axis=0), corners.max(axis=0)]).padded(2 + length / 50))
        anchor = _anchor(mtext, angle)
        x += anchor * length * math.cos(math.radians(angle))
        y -= anchor * length * math.sin(math.radians(angle))
        attributes = {
            "transform": f"translate({x:.2f} {y:.2f}) rotate({-angle:zg})",
            "font-size": f"{prop.get_size_in_points():g}",
            "text-anchor": ("start", "middle", "end")[int(2 * anchor)],
            "style": f"fill: {to_hex(gc.get_rgb())}",
            "class": "halo" if isinstance(mtext, Annotation) else "",
        }
        self.writer.element("text", s, attrib=attributes)  # type: ignore[no-untyped-call]


def _anchor(text: Text | None, angle: float) -> float:
    """The place along a text that must stay where it is, if the browser's font is narrower."""
    if text is None:
        return 0.5
    if angle == 0 or text.get_rotation_mode() == "anchor":
        return ANCHORS[text.get_horizontalalignment()]
    return float((text.get_verticalalignment() == "top") == (angle < 180))
