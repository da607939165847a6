import html
import json
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lmpick as lp
from lmpick import ranks
from lmpick.cli import main

MPG = Path(__file__).parents[2] / "examples" / "mpg.csv"
AWKWARD = ["[1] 50% & $x_y$", "*a|b\\c{d}~^#", "<b>x</b> -- é β ≥ 2"]


def cells(table):
    return {row[0]: row[1:] for row in table.to_frame().rows()}


def words(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def awkward(trial):
    data = trial.with_columns(pl.col("g").replace(["a", "b-c", "d e"], AWKWARD))
    fit = lp.fit("y ~ x + z + o", data)
    models = lp.table(fit, fit, fit, names=AWKWARD, keep=dict(zip("xzo", AWKWARD, strict=True)))
    return models, lp.describe(data, by="h", columns=["g", "z"]).table()


def test_the_cells_are_the_fits(trial):
    one, other = lp.fit("y ~ x * h", trial), lp.fit("y ~ h * x + z", trial, cluster="team")
    table = lp.table(one, other, digits=5, names=["A", "B"])
    rows = table.to_frame().rows()
    place = [row[0] for row in rows].index("x:hv")  # one line, though the other calls it hv:x
    for column, fit in enumerate([one, other], 1):
        estimate, error, _, p = fit.coefficients().row(-1)[1:5]
        stars = "*" * sum(p < cut for cut in (0.05, 0.01, 0.001))
        assert rows[place][column] == f"{estimate:.5f}{stars}"
        assert rows[place + 1][column] == f"({error:.5f})"
    assert cells(table)["z"][0] == ""
    assert cells(table)["Standard errors"] == ("classical", "clustered")
    assert "In B: Standard errors are clustered by team (12 clusters)" in words(table)
    low, high = one.coefficients(0.9).row(1)[-2:]
    limits = lp.table(one, keep="x", intervals=True, level=0.9).to_frame().row(1)[1]
    assert limits == f"[{low:.3f}, {high:.3f}]"


def test_a_small_coefficient_is_not_rounded_to_nothing(trial):
    fit = lp.fit("y ~ I(x * 1e4)", trial)
    shown = float(cells(lp.table(fit))["I(x * 10000)"][0].rstrip("*"))
    assert shown == pytest.approx(fit.coefficients()["estimate"][1], rel=0.05)


def test_a_chosen_model_is_marked_and_has_no_stars():
    chosen = lp.select("hwy ~ displ + drv", MPG, method="forward")
    for model in chosen, chosen.fit:
        table = lp.table(lp.fit(chosen.formula, MPG), model)
        assert cells(table)["displ"] == ("-2.914***", "-2.914")
        assert table.to_frame().columns[2] == "(2)†"
        for text in words(table), table.to_markdown(), table.to_latex(), table.to_html():
            assert "A search chose" in text


def test_many_levels_are_one_line_in_a_table_and_in_the_summary():
    small, large = lp.fit("hwy ~ displ", MPG), lp.fit("hwy ~ displ + model", MPG)
    assert cells(lp.table(small, large))["model"] == ("No", "Yes")
    assert "modelcivic" in cells(lp.table(large, keep="model"))
    assert "also has displ" in words(lp.table(large, keep="model"))
    f = lp.compare(small, large)["f"][1]
    assert f"model: 37 coefficients, not shown; jointly F {f:.4g} on 37 and 195" in words(large)
    assert "modelcivic" not in words(large)
    assert len(large.coefficients()) == 39


def test_an_unidentified_coefficient_is_not_shown(trial):
    found = cells(lp.table(lp.fit("y ~ x + z + both + o", trial)))
    assert [found[name] == ("NA",) for name in ("x", "z", "both", "o")] == [True] * 3 + [False]


def test_users_text_stays_text_in_html_and_markdown(awkward):
    for table in awkward:
        page = table.to_html()
        assert page.isascii()
        assert set(AWKWARD) <= set(map(html.unescape, re.findall(r">([^<>]*)</td>", page)))
        lines = [line for line in table.to_markdown().splitlines() if line.startswith("|")]
        rows = [re.findall(r"(?:\\.|[^\\|])+", line) for line in lines]
        assert len(set(map(len, rows))) == 1
        firsts = [row[0].strip().removeprefix("&emsp;") for row in rows]
        assert set(AWKWARD) <= {re.sub(r"\\(.)", r"\1", text) for text in firsts}
        assert not re.search(r"[<*$_\[]", re.sub(r"\\.", "", "".join(firsts)))


def test_latex_escapes_what_it_would_run(awkward):
    for table in awkward:
        text = table.to_latex()
        assert r"{}[1] 50\% \& \$x\_y\$" in text
        assert r"{}*a\textbar{}b\textbackslash{}c\{d\}\textasciitilde{}\textasciicircum{}\#" in text
        assert r"-{}- é \(\beta\) \(\ge\) 2" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [({"keep": "dspl"}, "Did you mean 'displ'"), ({"names": ["a", "b"]}, "one name for each")],
)
def test_a_mistake_is_named(options, message):
    with pytest.raises(lp.OptionError, match=message):
        lp.table(lp.fit("hwy ~ displ", MPG), **options)


@pytest.mark.parametrize("streamed", [False, True])
def test_each_group_is_described_as_it_would_be_alone(trial, tmp_path, monkeypatch, streamed):
    data = trial.with_columns(k=pl.when(pl.col("z") < 1.5).then("k")).sort("k")
    options = {"columns": ["y", "gappy", "g", "day"], "weights": "w"}
    alone = {
        k: lp.describe(data.filter(pl.col("k").eq_missing(k)), **options) for k in (4, 6, 10, None)
    }
    whole = lp.describe(data, **options).table().to_frame()
    if streamed:
        for name, size in {"SKETCH_POINTS": 8, "FEWEST_POINTS": 8, "KEPT_VALUES": 8}.items():
            monkeypatch.setattr(ranks, name, size)  # so that quartiles take further passes
        for number, part in enumerate(data.iter_slices(40)):
            part.write_parquet(tmp_path / f"{number}.parquet")
    found = lp.describe(lp.scan(tmp_path / "*.parquet") if streamed else data, by="k", **options)
    assert found.sizes["k"].to_list() == ["4", "6", "10", None]
    for level, expected in alone.items():
        own = pl.col("k").eq_missing(level and str(level))
        for name in ("numeric", "gaps", "sizes"):
            assert_frame_equal(getattr(found, name).filter(own).drop("k"), getattr(expected, name))
        assert found.categorical.filter(own).drop("k").rows() == expected.categorical.rows()
        assert found.dates.filter(own)["median"][0] == expected.dates["median"][0]
    assert found.table().to_frame()["Overall"].to_list() == whole["Overall"].to_list()


def test_the_first_table_sets_groups_side_by_side():
    cars = pl.read_csv(MPG)
    found = lp.describe(cars, by="drv", columns=["hwy", "year"], factors="year")
    rear = cars.filter(drv="r")
    assert found.table().to_frame().columns == ["drv", "4", "f", "r", "Overall"]
    summary = f"{rear['hwy'].mean():.2f} ({rear['hwy'].std():.2f})"
    assert cells(found.table())["hwy, mean (SD)"][2] == summary
    assert cells(found.table())["2008"][2] == "14 (56.0)"
    assert summary in words(found)
    with pytest.raises(lp.DataError, match="more than 200 values"):
        lp.describe({"id": np.arange(300), "x": np.ones(300)}, by="id")


def test_the_flags(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lmpick", arguments[0], str(MPG), *arguments[1:]])
        with pytest.raises(SystemExit):
            main()
        return "".join(capsys.readouterr())

    formula = "hwy ~ displ * drv"
    fit, shared = lp.fit(formula, MPG), {"by": "displ", "at": {"displ": [2, 4]}}
    flags = "--means drv --pairs drv --slopes displ --by displ --at displ=2,4 --against 4 --json"
    found = json.loads(run("fit", formula, *flags.split()))
    assert_frame_equal(pl.DataFrame(found["means"]), fit.means("drv", **shared))
    assert_frame_equal(pl.DataFrame(found["pairs"]), fit.pairs("drv", against=4, **shared))
    assert_frame_equal(pl.DataFrame(found["slopes"]), fit.slopes("displ", **shared))
    assert "goes with --pairs" in run("fit", formula, "--against", "f")
    latex = lp.table(fit, fit.update(". ~ displ"), keep="displ").to_latex()
    flags = ["--compare", ". ~ displ", "--keep", "displ", "--table", "latex"]
    assert run("fit", formula, *flags) == latex
    page = run("fit", formula, "--pairs", "drv", "--table", "html")
    assert page == fit.pairs("drv").table().to_html()
    assert "Tukey" in page
    assert run("fit", formula, "--table", "latex", "--anova") == fit.anova().table().to_latex()
    assert "table alone" in run("fit", formula, "--table", "text", "--check")
    assert "Chosen†" in run("select", formula, "--method", "forward", "--table", "markdown")
    valid = lp.select(formula, MPG).infer().table().to_latex()
    assert run("select", formula, "--infer", "--table", "latex") == valid
    markdown = lp.describe(MPG, by="drv").table().to_markdown()
    assert run("describe", "--by", "drv", "--table", "markdown") == markdown
    assert json.loads(run("describe", "--by", "drv", "--json"))["sizes"][2]["n_rows"] == 25
