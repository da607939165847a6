"""Runs the code blocks of a page of the manual, and compares or rewrites the outputs that it shows.

    python tests/manual.py                       rewrite the outputs of every page
    python tests/manual.py docs/tutorial.md      of these pages
    python tests/manual.py --pictures [PAGE...]  and draw their pictures in docs/images anew

`tests/show/test_manual.py` says how a page is written.
"""

import contextlib
import difflib
import io
import math
import re
import shlex
import sys
import tempfile
import warnings
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from matplotlib.figure import Figure
from PIL import Image

from lmpick.cli import main
from lmpick.show.plots.style import Picture

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

FENCE = re.compile(
    r"(^<!-- not run: [^\n]+ -->\n+)?^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE
)
OUTSIDE = re.compile(r"\w://|--scheduler|\bClient\(")
# Installing and testing are CI's own steps, and benchmarks take minutes.
SETUP = re.compile(
    r"(\w+=\S+ )*(\S*/)?(pip|pytest|mkdocs|env|python3? (-m venv|benchmarks/|tests/))"
)
NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")
CUT = "..."


@dataclass
class Shown:
    """An output block, and what the code before it printed."""

    span: tuple[int, int]
    text: str
    printed: str

    @property
    def holds(self):
        return _matches(_pieces(self.text), _lines(self.printed))


def run(page, redraw=False):
    """The page's output blocks, and the names that its Python defines."""
    text, names, shown, printed = page.read_text(encoding="utf-8"), {}, [], None
    with _scratch(), mock.patch.object(Picture, "savefig", _saver(text, redraw)):
        for block in FENCE.finditer(text):
            marked, language, code = block.groups()
            where = f"{page.name}, line {text.count(chr(10), 0, block.start(3))}"
            if language == "output":
                assert printed is not None, f"{where}: no code that is run comes before it"
                shown.append(Shown(block.span(3), code, printed))
            elif marked or language == "text":
                printed = None if marked else printed
            else:
                assert language in ("python", "sh", ""), f"{where}: use python, sh, output or text"
                assert not OUTSIDE.search(code), f"{where}: it names a service, so mark it"
                printed = _capture(language, code, where, names)
    return shown, names


def rewrite(page, redraw):
    before = text = page.read_text(encoding="utf-8")
    for block in reversed(run(page, redraw)[0]):
        if not block.holds:
            text = text[: block.span[0]] + excerpt(block) + text[block.span[1] :]
    if text != before:
        page.write_text(text, encoding="utf-8")
        print(f"rewrote {page}: read its prose again")


def excerpt(block):
    """The printed lines, cut where the page cuts them."""
    lines, pieces, kept, at = _lines(block.printed), _pieces(block.text), [], 0
    for number, piece in enumerate(pieces):
        start, stop = at, len(lines)
        if piece and number > 0:
            start = _nearest(piece[0], lines, at, at)
        if piece and number < len(pieces) - 1:
            stop = _nearest(piece[-1], lines, start, start + len(piece) - 1) + 1
        if piece or len(pieces) == 1:
            kept, at = [*kept, *lines[start:stop]], stop
        kept.append(CUT)
    return "\n".join(kept[:-1]) + "\n"


def _nearest(line, lines, start, expected):
    """Where the line is now, going by its words, since its numbers may have changed."""

    def likeness(at):
        words = (" ".join(re.sub(r"[-\d.]+", " ", one).split()) for one in (line, lines[at]))
        return difflib.SequenceMatcher(None, *words).ratio(), -abs(at - expected)

    return max(range(start, len(lines)), key=likeness, default=start)


def _lines(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


def _pieces(text):
    return [_lines(piece) for piece in re.split(r"(?m)^\.\.\.$", text)]


def _matches(pieces, lines):
    first, *rest = pieces
    if len(first) > len(lines) or not all(map(_same, first, lines)):
        return False
    if not rest:
        return len(first) == len(lines)
    return any(_matches(rest, lines[at:]) for at in range(len(first), len(lines) + 1))


def _same(shown, printed):
    """Another processor may round the last printed decimal the other way."""
    ours, theirs = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    return ours[::2] == theirs[::2] and all(
        math.isclose(float(a), float(b), rel_tol=1e-10, abs_tol=1.01 * _last_place(a))
        for a, b in zip(ours[1::2], theirs[1::2], strict=True)
    )


def _last_place(number):
    digits, _, exponent = number.partition("e")
    return 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))


@contextlib.contextmanager
def _scratch():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("examples").symlink_to(ROOT / "examples")
        yield


def _saver(text, redraw):
    pictures, save = set(re.findall(r"images/([\w-]+\.png)", text)), Picture.savefig
    assert all((IMAGES / name).exists() for name in pictures) or redraw

    def saver(picture, name, **options):
        if name not in pictures:
            save(picture, name, **options)
        elif redraw:
            Figure.savefig(picture, IMAGES / name, dpi=110)
            image = Image.open(IMAGES / name).convert("RGB")
            image.quantize(method=Image.Quantize.MAXCOVERAGE).save(IMAGES / name, optimize=True)

    return saver


def _capture(language, code, where, names):
    out = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True)
    with contextlib.redirect_stdout(out), warnings.catch_warnings():
        warnings.showwarning = lambda message, kind, *_: print(f"{kind.__name__}: {message}")
        if language == "python":
            exec(compile(code, where, "exec"), names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                for command in line.split(" && "):
                    _shell(command, where)
    return out.buffer.getvalue().decode()


def _shell(command, where):
    """Runs lmpick in this process, since starting Python would take most of the time."""
    words = shlex.split(command, comments=True)
    if not words or SETUP.match(command):
        return
    assert Path(words[0]).name == "lmpick", f"{where}: cannot run {words[0]}"
    with contextlib.ExitStack() as stack:
        if words[-2:-1] == [">"]:
            *words, _, name = words
            file = stack.enter_context(Path(name).open("w", encoding="utf-8"))
            stack.enter_context(contextlib.redirect_stdout(file))
        stack.enter_context(mock.patch.object(sys, "argv", words))
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, f"{where}: {command} failed"


if __name__ == "__main__":
    given = [Path(word).resolve() for word in sys.argv[1:] if word != "--pictures"]
    for page in given or PAGES:
        rewrite(page, "--pictures" in sys.argv)
