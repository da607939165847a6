"""How figures behave: in a notebook, beside the user's settings, and with any name."""

import subprocess
import sys
from html.parser import HTMLParser
from io import BytesIO

import matplotlib
import pytest
from show.drawn import texts

import lmpick as lp

MARKED_UP = "`a'b` ~ `$x$` + `<b>` + `_g`"
FRESH_PROCESS = """
import gc, sys, weakref
import lmpick as lp
fit = lp.fit("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 5, 4]})
repr(fit), fit._repr_html_()
assert not {"matplotlib", "plotly"} & set(sys.modules)
figure = fit.plot("coefficients")
assert figure._repr_png_()[0].startswith(b"\\x89PNG") and figure._repr_html_() is None
assert not {"matplotlib.pyplot", "plotly"} & set(sys.modules)
alive = weakref.ref(figure)
del figure
gc.collect()
assert alive() is None
"""


def test_a_figure_shows_itself_without_pyplot_and_is_freed():
    subprocess.run([sys.executable, "-c", FRESH_PROCESS], check=True)


def test_the_users_settings_neither_change_nor_show(data):
    def drawn():
        return lp.fit("y ~ a", data).plot("coefficients")._repr_png_()[0]

    usual = drawn()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "axes.facecolor": "k"}):
        before = dict(matplotlib.rcParams.copy())
        assert drawn() == usual
        assert dict(matplotlib.rcParams.copy()) == before


@pytest.mark.parametrize(("ending", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_vector_formats(data, tmp_path, ending, start):
    lp.fit("y ~ a", data).plot("coefficients").savefig(tmp_path / f"picture.{ending}")
    assert (tmp_path / f"picture.{ending}").read_bytes().startswith(start)


def test_names_come_out_as_written(marked_up):
    fit = lp.fit(MARKED_UP, marked_up)
    for figure in [fit.plot("effects"), lp.describe(marked_up.drop("id")).plot()]:
        figure.savefig(BytesIO(), format="raw", dpi=30)  # as mathtext, `$\\frac$` would raise
        found = texts(figure)
        assert {"a'b", "$x$", "<b>", "_g", "_x", r"$\frac$", "[red]"} <= {
            t.get_text() for t in found
        }
        assert not any(text.get_parse_math() for text in found if "$" in text.get_text())


def test_plotly_gets_no_markup_from_names(marked_up):
    figure = lp.fit(MARKED_UP, marked_up, label="id").plot("plane")
    assert figure.data[1].hovertext[0].startswith("&lt;/script&gt;row-0<br>&#36;x&#36;: ")
    assert figure.layout.scene.yaxis.title.text == "<\u200bb>"


def test_notebook_views_hold_names_as_text(marked_up):
    class Reader(HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)

        def handle_data(self, data):
            words.append(data)

    chosen = lp.select(MARKED_UP, marked_up, method="forward", label="id")
    for result in [chosen, chosen.fit, chosen.infer(), lp.describe(marked_up)]:
        tags, words = set(), []
        Reader().feed(result._repr_html_())
        assert "table" in tags
        assert not tags & {"b", "script"}
        assert all(name in "".join(words) for name in ["<b>", "$x$", "a'b"])
