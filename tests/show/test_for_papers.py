"""Options for papers, legible labels, fonts and the LaTeX equation."""

import shutil
import subprocess
import sys
import warnings
from dataclasses import replace
from io import BytesIO

import numpy as np
import polars as pl
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.testing import assert_allclose
from show.drawn import collisions, lines, listed, note, texts

import lmpick as lp
from lmpick.selection.search import Search
from lmpick.show.plots.chart import PANEL, figure
from lmpick.show.plots.kinds import kinds_of

RARE = "\U00013000\U00013001"  # hieroglyphs


@pytest.fixture(scope="module")
def fit(data):
    return lp.fit("I(y + 9) ~ a * g + b", data)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("effects", {"terms": "a", "points": False, "by": False}),
        ("means", {"terms": "g", "by": False}),
        ("pairs", {"terms": "g"}),
        ("slopes", {"terms": "a", "by": "g"}),
        ("box_cox", {}),
        ("serial", {"panel": 1, "points": False}),
    ],
)
def test_a_panel_goes_into_the_users_axes(fit, kind, options):
    own = Figure()
    left, right = own.subplots(1, 2)
    assert fit.plot(kind, ax=right, title=r"$\frac$", **options) is own
    assert (right.get_title(), right.get_title("left"), left.has_data()) == (r"$\frac$", "", False)
    own.draw_without_rendering()  # as mathtext, the title would raise
    alone = fit.plot(kind, title="Mine", **options)
    assert alone.get_suptitle() == "Mine"
    assert_allclose(right.lines[0].get_xydata(), alone.axes[0].lines[0].get_xydata())
    assert not [c for c in right.collections if type(c).__name__ == "PathCollection"]


def test_the_options_are_flags(data, tmp_path):
    data.write_csv(tmp_path / "rows.csv")
    flags = ["--plot", "effects", "--terms", "a", "--no-by", "--no-points", "--title", "Mine"]
    given = ["report", tmp_path / "rows.csv", "y ~ a * g", "--no-search", "-o", tmp_path / "a.png"]
    subprocess.run([sys.executable, "-m", "lmpick", *given, *flags], check=True)
    fit = lp.fit("y ~ a * g", tmp_path / "rows.csv")
    picture = fit.plot("effects", terms="a", by=False, points=False, title="Mine")
    picture.savefig(tmp_path / "b.png")
    assert_allclose(imread(tmp_path / "a.png"), imread(tmp_path / "b.png"), atol=0.02)


def test_the_plane_takes_a_title_and_drops_its_points(fit):
    plane = fit.plot("plane", title="<Mine>", points=False)
    assert (plane.layout.title.text, len(plane.data)) == ("&lt;Mine&gt;", 1)


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("diagnostics", {}, "has 4 panels, and ax holds one"),
        ("diagnostics", {"panel": 5}, "panel is a whole number"),
        ("plane", {}, "draw 'still_plane'"),
        ("still_plane", {}, "projection='3d'"),
        ("cooks", {"ax": [1]}, "one matplotlib Axes, not list"),
    ],
)
def test_axes_that_cannot_hold_the_picture(fit, kind, options, message):
    axes = Figure().subplots()
    with pytest.raises(lp.OptionError, match=message):
        fit.plot(kind, **{"ax": axes} | options)
    assert not axes.has_data()


@pytest.mark.parametrize("count", [6, 16, 90])
def test_labels_stay_apart_in_a_small_panel(count):
    random = np.random.default_rng(count)
    rows = {"k": 10 * (np.arange(900) % count) + 120, "area": random.uniform(1e6, 9e6, 900)}
    model = lp.fit("y ~ factor(k) + area", rows | {"y": random.normal(size=900)}).record
    draw, subject = kinds_of(type(model))["effects"]
    chart = draw(subject(model))
    assert collisions(figure(replace(chart, size=(0.6 * PANEL[0], PANEL[1])))) == []


def test_long_names_are_whole_and_without_back_ticks(data):
    name = "living area above ground in square feet"
    fit = lp.fit(f"y ~ log(`{name}`) + `the g`", data.rename({"a": name, "g": "the g"}))
    estimates, effects = fit.plot("coefficients"), fit.plot("effects")
    assert listed(estimates.axes[0])[0] == f"log({name})"
    assert effects.axes[0].get_xlabel() == name
    assert not any("`" in text.get_text() for text in [*texts(estimates), *texts(effects)])


def test_paired_limits_have_the_same_decimals(data):
    (axes,) = lp.fit("y ~ a + b + c + w", data).plot("coefficients").axes
    for label in axes.child_axes[0].get_yticklabels():
        figures = label.get_text().replace(" to", "").replace(")", "").split()
        assert len({len(text.partition(".")[2]) for text in figures}) == 1


def test_r_squared_never_falls_and_sizes_are_searched_once(data, monkeypatch):
    searches, by_size = [], Search.by_size
    monkeypatch.setattr(Search, "by_size", lambda *given: searches.append(1) or by_size(*given))
    # Only the useless factor has three columns.
    found = lp.select("y ~ a + b + noise", data.with_columns(noise=pl.Series(list("stuv" * 15))))
    path = found.plot("path")
    sizes, r_squared = lines(path.axes[1], "path")[0].T
    assert (np.diff(r_squared) >= 0).all()
    assert 3 not in sizes
    assert "A size that fits worse than a smaller one is left out" in note(path)
    found.plot("models")
    assert len(searches) == 1


def test_cp_of_large_models_fills_its_panel():
    values = np.random.default_rng(5).normal(size=(300, 60))
    rows = {f"x{number}": column for number, column in enumerate(values[:, 1:].T)}
    found = lp.select("y ~ .", rows | {"y": values[:, :50].sum(axis=1)}, method="forward")
    low, high = found.plot("models").axes[1].get_xlim()
    assert low < len(found.terms) < high < low + 20


@pytest.fixture
def fonts(monkeypatch):
    """The files of the system's fonts, of which matplotlib's list knows none."""
    files, manager = [], font_manager.fontManager
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: files)
    monkeypatch.setattr(manager, "ttflist", [f for f in manager.ttflist if "DejaVu" in f.name])
    return files


def saved(picture, ending, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        picture.savefig(stream := BytesIO(), format=ending, dpi=30, **options)
    return stream.getvalue(), [str(warning.message) for warning in caught]


def write_font(path):
    names, font = [".notdef", "one", "two"], FontBuilder(1000)
    font.setupGlyphOrder(names)
    font.setupCharacterMap(dict(zip(map(ord, RARE), names[1:], strict=True)))
    font.setupGlyf({name: TTGlyphPen(None).glyph() for name in names})
    font.setupHorizontalMetrics(dict.fromkeys(names, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Late", "styleName": "Regular", "psName": "Late"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


def test_a_missing_font_gives_one_message_and_a_new_one_is_found(data, fonts, tmp_path):
    fit = lp.fit(f"y ~ `{RARE}`", data.rename({"a": RARE}))
    drawing, messages = saved(fit.plot("effects"), "svg")
    assert (f">{RARE}</text>" in drawing.decode(), messages) == (True, [])
    (message,) = saved(fit.plot("effects"), "png", bbox_inches="tight")[1]
    assert "fonts-noto-cjk" in message
    fonts.append(write_font(tmp_path / "late.ttf"))
    picture = fit.plot("effects")
    assert saved(picture, "png")[1] == []
    assert "Late" in picture.axes[0].xaxis.label.get_fontfamily()


TERMS = {
    "I(a^2)": r"A^{2}",
    "log(a):b": r"\log(A) \cdot B",
    "log(a, 2)": r"\log_{2}(A)",
    "sqrt(a + 1)": r"\sqrt{A + 1}",
    "I(b / (a + 1))": r"\frac{B}{A + 1}",
    "I((b / a)^2)": r"\left(\frac{B}{A}\right)^{2}",
    "I(a - (b - 1))": r"(A - (B - 1))",
    "I(-b^2)": r"(-B^{2})",
    "I(a^-(1 + b))": r"A^{-(1 + B)}",
    "I(log(a)^2)": r"(\log(A))^{2}",
    "I((a >= 5) * abs(b))": r"[A \ge 5] \cdot \left|B\right|",
    "I(a > 2 & b != 0)": r"[A > 2 \land B \ne 0]",
    "I(g %in% c('p', 'q'))": r"[\text{g} \in \{\text{p}, \text{q}\}]",
    "poly(a, 3, raw = TRUE)": r"A^{3}",
    "ns(a, 2)": r"{\operatorname{ns}(A, 2)}_{2}",
    "b:factor(g)": r"B \cdot [\text{g} = \text{r}]",
    "ordered(g)": r"{\operatorname{ordered}(\text{g})}_{\text{Q}}",
}


@pytest.mark.parametrize(("term", "expected"), TERMS.items())
def test_latex_is_mathematics(data, term, expected):
    expected = expected.replace("A", r"\text{a}").replace("B", r"\text{b}")
    equation = lp.fit(f"log(w) ~ {term}", data).equation("latex")
    assert equation.startswith(r"\widehat{\log(\text{w})} = ")
    assert equation.endswith(rf" \cdot {expected}")


def test_latex_compiles(need, data, marked_up, tmp_path):
    need(shutil.which("pdflatex"), "pdflatex")
    fits = [lp.fit(f"y ~ {term}", data) for term in TERMS]
    fits.append(lp.fit("`a'b` ~ sqrt(`$x$`) * `_g` + offset(`<b>` / 1e5)", marked_up))
    body = "\n\n".join(f"${fit.equation('latex')}$" for fit in fits)
    tables = lp.table(*fits[-3:]), fits[-1].means("_g").table()
    body += "".join(f"\n\n{table.to_latex()}" for table in tables)
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + body + r"\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
