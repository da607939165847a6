"""Fonts for the letters that matplotlib's own lacks, and the width of a text."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import wcwidth
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from lmpick.errors import warn

OWN_FONT = "DejaVu Sans"
# Tried first, in this order. Any other installed font will do.
PREFERRED = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
)
PLACEHOLDERS = "Last Resort"  # a font with a box for every letter


def text_width(text: str, size: float) -> float:
    """In points, like `size`."""
    return size * sum(map(advance, text))


@cache
def advance(letter: str) -> float:
    """In font sizes. DejaVu Sans is wider than what browsers use, so its room is enough."""
    if (cells := wcwidth.wcwidth(letter)) in (0, 2):
        return cells / 2
    if not (font := _own_font()).get_char_index(ord(letter)):
        return 1.0
    return font.load_char(ord(letter)).linearHoriAdvance / 2**16 / 100


@cache
def _own_font() -> FT2Font:
    font = FT2Font(font_manager.findfont(OWN_FONT))
    font.set_size(100, 72)
    return font


def supply_fonts(texts: Iterable[Text]) -> str:
    """Give the texts the installed fonts that they need. Returns the letters that none has."""
    texts, own = list(texts), _own_font()
    used = dict.fromkeys("".join(text.get_text() for text in texts))
    lacking = [c for c in used if c.isprintable() and not own.get_char_index(ord(c))]
    if not lacking:
        return ""
    families = [OWN_FONT]
    for name, path in _installed():
        if not lacking:
            break
        if len(left := [c for c in lacking if ord(c) not in _letters(path)]) < len(lacking):
            families.append(name)
            lacking = left
    for text in texts:
        text.set_fontfamily(list(dict.fromkeys([*text.get_fontfamily(), *families])))
    return "".join(lacking)


def _installed() -> list[tuple[str, str]]:
    """Names and files. matplotlib lists fonts once and keeps the list, so newer ones are added."""
    manager = font_manager.fontManager
    for path in set(font_manager.findSystemFonts()) - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            manager.addfont(path)
    ranks = {name: rank for rank, name in enumerate(PREFERRED)}
    fonts = sorted(
        (f for f in manager.ttflist if f.style == "normal" and not f.name.startswith(PLACEHOLDERS)),
        key=lambda f: (
            ranks.get(f.name, len(ranks)),
            "Sans" not in f.name,
            f.weight != 400,
            f.name,
        ),
    )
    return [(font.name, font.fname) for font in fonts]


@cache
def _letters(path: str) -> frozenset[int]:
    try:
        return frozenset(FT2Font(path).get_charmap())
    except (OSError, RuntimeError):  # removed since it was listed
        return frozenset()


def warn_of(lacking: str) -> None:
    warn(
        f"No installed font has the letters {lacking[:5]}{'…' if lacking[5:] else ''}, so they are "
        "drawn as boxes. Install one that has, such as Noto Sans CJK for Chinese, Japanese and "
        "Korean (apt-get install fonts-noto-cjk), or save the picture as SVG."
    )
