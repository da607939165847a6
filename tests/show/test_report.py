"""The report: what it says, and how it is written."""

import json
import sys
from inspect import signature
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from reports import says, sections

import lmpick as lp
from lmpick.cli import main
from lmpick.show.document import TableView, table_cells
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.report.importance import importances

SECTIONS = (
    "answer predictors equation data validation search rivals stability intervals effects "
    "diagnostics reproduce"
)
DECILES = "as x goes from 1 to 9"
FORMULA = "`a'b` ~ `$x$` + `<b>` + `_g`"


def rerun(text, **names):
    code = text[text.index("import lmpick") : text.rindex(".report(")]
    exec(code, names)
    return names


@pytest.fixture(scope="module")
def written(marked_up, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    chosen = lp.select(FORMULA, marked_up, criterion="aic", label="id")
    return chosen, chosen.report(folder / "report.html", resamples=20, seed=3)


def test_the_answer_comes_first_and_is_honest(written):
    chosen, path = written
    found, held_out = sections(path), chosen.validate(seed=3)
    assert list(found) == SECTIONS.split()
    assert chosen.fit.equation() in found["answer"]
    assert says(found["answer"], "off by # on average", held_out["mae"][0])
    assert says(found["answer"], "misses, is #, against #", *held_out["rmse"][[0, 2]])
    assert "proven optimal" in found["search"]
    assert all(finding.message in found["diagnostics"] for finding in chosen.fit.check())
    valid, naive = chosen.infer(seed=3).coefficients()["p"], chosen.fit.coefficients()["p"]
    assert f"{valid[1]:.1e}" in found["intervals"]
    assert f"{naive[1]:.1e}" not in "".join(found.values())


def test_hitters_is_unsteady_and_worse_than_the_full_model(shared, report):
    chosen = lp.select("Salary ~ .", shared / "data/hitters.csv")
    found, (own, full, _) = report(chosen), chosen.validate()["rmse"]
    assert f"which keeps every term, by {own / full - 1:.0%} in" in found["answer"]
    assert "The choice is unsteady" in found["answer"]
    assert "time" not in found["answer"]
    assert chosen.fit.equation() in found["equation"]


def ranked(formula, data, **options):
    return {
        one.name: one for one in importances(DrawnRows(lp.fit(formula, data, **options).record))
    }


@pytest.fixture(scope="module")
def cells():
    """Every x from 0 to 10 in each of three groups, so its deciles are 1 and 9."""
    x, g = np.tile(np.arange(11.0), 30), np.repeat(["p", "q", "r"], 110)
    noise = np.random.default_rng(2).normal(scale=1e-7, size=330)
    return pl.DataFrame({"x": x, "g": g, "on": g == "q", "e": noise})


@pytest.mark.parametrize(
    ("response", "formula", "name", "words"),
    [
        ("3 - 2 * x", "y ~ x", "x", f"▼ falls by 16 {DECILES}"),
        ("exp(x / 8)", "log(y) ~ x", "x", f"▲ rises by 170% {DECILES}"),
        ("exp(x / 8)", "I(-log10(y)) ~ x", "x", f"▲ rises by 170% {DECILES}"),
        ("(x + 1) * (x + 1)", "sqrt(y) ~ x", "x", f"▲ rises by 96 {DECILES}"),
        ("1 / (x + 1)", "I(1/y) ~ x", "x", f"▲ rises by 8.0 {DECILES}"),
        ("x * (8 - x)", "y ~ poly(x, 2)", "x", "◆ rises, then falls: highest when x is near 4"),
        ("x * (x - 12)", "y ~ bs(x, 4)", "x", "◆ falls, then rises: lowest when x is near 6"),
        ("x * (x - 40)", "y ~ x + I(x^2)", "x", f"▼ falls by 240 {DECILES}"),
        ("if(x > 9, 5, 0)", "y ~ I(x > 9)", "x", "▲ rises by 5.0 as x goes from 0 to 10"),
        (
            "x + if(g = 'q', 4, 0)",
            "y ~ x + on",
            "on",
            "▲ 4.0 higher when on is TRUE than when it is FALSE",
        ),
        (
            "if(g = 'q', 4, if(g = 'r', -1, 0))",
            "y ~ g",
            "g",
            "◆ 5.0 higher when g is q than when it is r",
        ),
        ("if(g = 'q', x, -x)", "y ~ x * g", "x", "◆ higher or lower, depending on g"),
        ("if(g = 'q', 4 * x, x)", "y ~ x * g", "x", f"▲ rises by 16 {DECILES}; varies with g"),
        ("x", "y ~ x + g + on", "on", "◆ cannot be told apart from the other predictors"),
    ],
)
def test_a_direction_is_that_of_the_true_curve(cells, response, formula, name, words):
    data = cells.with_columns(y=pl.sql_expr(response) + pl.col("e"))
    one = ranked(formula, data)[name]
    assert f"{one.arrow} {one.direction}" == words


def test_a_share_is_what_the_model_loses_without_that_column(data):
    found = ranked("y ~ c + poly(a, 2) + b * g", data, weights="w", robust="HC3")
    whole = lp.fit("y ~ c + poly(a, 2) + b * g", data, weights="w").stats.r_squared
    rest = {"a": "c + b * g", "b": "c + poly(a, 2) + g", "c": "poly(a, 2) + b * g"}
    rest["g"] = "c + poly(a, 2) + b"
    lost = {
        k: whole - lp.fit(f"y ~ {v}", data, weights="w").stats.r_squared for k, v in rest.items()
    }
    assert list(found) == sorted(lost, key=lambda name: -lost[name])
    assert {name: one.share for name, one in found.items()} == pytest.approx(lost)


def test_a_search_that_chose_nothing_is_not_all_clear(data, report):
    words = report(lp.select("y ~ c + w", data))["answer"]
    assert "No predictor helps to predict y" in words
    assert "found nothing" not in words
    assert (
        "no predictor helps beyond" in report(lp.select("y ~ a + c", data, include="a"))["answer"]
    )


def test_errors_are_in_the_units_of_the_response_and_for_new_clusters(report):
    file, options = "examples/mpg.csv", {"cluster": "manufacturer"}
    file = Path(__file__).parents[2] / file
    chosen = lp.select("log(hwy) ~ displ * drv + year", file, include="displ:drv", **options)
    found, error = report(chosen), chosen.validate(scale="response")["mae"][0]
    assert says(found["answer"], "a new manufacturer, predictions of hwy are off by #", error)
    assert "The fitted log(hwy) at each level of drv" in found["effects"]
    assert "std_error" not in found["effects"]
    assert "Estimated slope of log(hwy) on displ" in found["effects"]


def test_regained_rows_are_not_mixed_with_the_complete_ones(data, report):
    gappy = data.with_columns(c=pl.when(pl.int_range(60) >= 17).then("c"))
    chosen = lp.select("y ~ a + b + c", gappy, method="backward", criterion="p", missing="regain")
    found = report(chosen)
    assert (chosen.terms, chosen.fit.stats.n) == (["a", "b"], 60)
    own = lp.select("y ~ a + b", gappy, include=["a", "b"]).validate()["mae"][0]
    assert says(found["answer"], "off by # on average", own)
    assert not says(found["answer"], "off by # on average", chosen.validate()["mae"][0])
    assert "the error shown is too small" in found["answer"]
    assert "are of a fit to the 43 rows" in found["intervals"]


def test_the_influential_rows_have_the_label_given_and_the_largest_distances(data, report):
    lone = pl.when(pl.int_range(60) < 7).then("id").otherwise(pl.lit("rest"))
    fit = lp.fit("y ~ log(a) + b + g + h", data.with_columns(h=lone), label="id")
    found = report(fit)
    listed = found["diagnostics"].partition("The most influential rows")[2]
    assert listed.partition("cooks_distance ")[2].startswith("row-11 ")
    assert "rests on rows row-0 and row-1, among others" in found["answer"]


def test_the_call_carries_every_option(data, report, tmp_path):
    options = {
        **{"method": "stepwise", "criterion": "p", "p_enter": 0.2, "p_remove": 0.3, "top": 3},
        **{"include": ["c"], "groups": {"two": ["a", "b"]}, "needs": {"g": ["c"]}, "start": "~ c"},
        **{"max_size": 5, "time_limit": 30, "missing": "fill", "weights": "1/w", "rare": 2},
        **{"subset": "a > 2", "robust": "HAC", "lags": 2, "order": "w", "label": "id"},
        "factors": {"g": ["q"]},
    }
    others = {"criterion": "cv", "folds": 3, "seed": 4, "each_size": True, "cluster": "k"}
    unneeded = {"formula", "data", "executor", "threads"}
    shrunk = {
        "method": "elastic_net",
        "penalty": 0.1,
        "mixture": 0.3,
        "curves": True,
        "clamp": False,
    }
    events = {"family": "binomial", "firth": True, "method": "forward"}
    assert {*options, *others, *shrunk, *events, *unneeded} == set(signature(lp.select).parameters)
    data = data.with_columns(k=pl.int_range(60) // 5)
    for given in (shrunk, events, options, others):
        response = "I(y > 3)" if given is events else "log(y + 9)"
        chosen = lp.select(f"{response} ~ a + b + c + g", data, **given)
        text = report(chosen, resamples=2, seed=3, folds=3, title="T")["reproduce"]
        assert [name for name, value in given.items() if f"{name}={value!r}," not in text] == []
        assert str(rerun(text, data=data)["sel"]) == str(chosen)
    assert "sel.validate(seed=3, folds=3, scale='response', time_limit=3.0)" in text
    assert "sel.report('report.html', title='T', seed=3, folds=3, resamples=2)" in text
    assert f"numpy {np.__version__}" in text


def test_a_fit_reports_its_errors_and_its_call(data, tmp_path, report):
    file = tmp_path / "it's.csv"
    gappy = data.with_columns(c=pl.when(pl.col("a") > 2).then("c"))
    gappy.write_csv(file, null_value="?")
    fit = lp.fit("y ~ a + g + c", lp.scan(file, na="?"), weights="w", factors={"g": ["q"]})
    found, used = report(fit, folds=fit.stats.n), gappy.drop_nulls()
    # With a fold for each row, both figures are the leave-one-out error.
    error = np.sqrt(fit.press() / used["w"].sum())
    assert says(found["answer"], "misses, is #", error)
    assert f"in place of folds, the rmse is {error:.3f}" in found["validation"]
    assert f"Missing values cost {60 - len(used)} rows" in found["answer"]
    assert rerun(found["reproduce"])["fit"].coefficients().equals(fit.coefficients())
    with pytest.raises(lp.OptionError, match="is an input"):
        fit.report(file)


def test_the_fit_of_a_selection_gets_no_tests(written, report):
    found = report(written[0].fit)
    assert "A search chose these terms" in found["answer"]
    assert "term estimate (Intercept)" in found["estimates"]
    assert "conf_low" not in "".join(found.values())


def test_a_response_that_is_a_comparison(data, report):
    words = report(lp.fit('I(g == "q") ~ y + b + I(2 * b)', data))["answer"]
    assert 'g == "q" has only two values' in words
    assert "the directions are unreliable for b." in words


def test_paired_limits_have_the_same_decimals():
    limits = {"conf_low": [-0.00123456, 1.3e-9, None], "conf_high": [456.789, 2.5e-9, None]}
    assert table_cells(TableView(pl.DataFrame(limits)), paired=True) == [
        ["-0.0", "1.300e-09", ""],
        ["456.8", "2.500e-09", ""],
    ]


def test_what_cannot_be_computed_says_why(tmp_path, undrawn):
    values = np.random.default_rng(5).normal(size=(25, 20))
    values[0] += 3 * values[1]
    pl.DataFrame(values.T).write_parquet(tmp_path / "wide.parquet")
    wide = lp.scan(tmp_path / "wide.parquet")
    chosen = lp.select("column_0 ~ .", wide, method="forward", max_size=2)
    found = sections(chosen.report(tmp_path / "report.html", folds=3, plane=False))
    assert list(found) == SECTIONS.split()
    assert "No valid intervals. They need the full model." in found["intervals"]
    assert "is streamed" in found["stability"]
    assert "give the same choice is unknown" in found["answer"]


def test_a_loaded_model_reports_what_it_knows(data, tmp_path, undrawn):
    fit = lp.fit("y ~ a + b", data)
    fit.save(tmp_path / "model.json")
    found = sections(lp.load(tmp_path / "model.json").report(tmp_path / "report.html"))
    assert fit.equation() in found["answer"]
    assert "a saved model has none" in found["diagnostics"]


@pytest.mark.parametrize("options", [{"seed": -1}, {"resamples": 1}, {"folds": 1}, {"colour": 1}])
def test_a_wrong_option_is_refused_and_the_old_file_stays(written, tmp_path, options):
    (tmp_path / "report.html").write_text("<html>old")
    with pytest.raises(lp.OptionError, match=next(iter(options))):
        written[0].report(tmp_path / "report.html", **options)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["<html>old"]


@pytest.fixture
def command(data, tmp_path, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["lmpick", "report", "data.csv", *arguments])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    data.write_csv("data.csv")
    return run


def test_the_command(command, data, tmp_path, undrawn):
    options = ["--method", "forward", "--include", "c", "--resamples", "4", "-o", "out.html"]
    status, out, _ = command("y ~ a + b + c", *options, "--json")
    chosen, printed = (
        lp.select("y ~ a + b + c", data, method="forward", include="c"),
        json.loads(out),
    )
    assert (status, printed["equation"], printed["omitted"]) == (0, chosen.fit.equation(), [])
    line = f"lmpick report data.csv 'y ~ a + b + c' {' '.join(options)}"
    assert line in sections(tmp_path / "out.html")["reproduce"]


def test_the_command_prints_the_knots_on_their_own_line(command, undrawn):
    status, out, _ = command("y ~ a + curve(a)", "--no-search")
    assert status == 0
    assert "\ncurve(a) has knots at" in out


def test_the_command_without_a_search_and_for_one_picture(command, tmp_path, undrawn):
    assert command("y ~ c", "--no-search")[0] == 0
    assert "* c" in sections(tmp_path / "report.html")["answer"]
    assert command("y ~ c", "--no-search", "--plot", "cooks", "-o", "cooks.svg")[0] == 0
    assert "Cook's distance" in (tmp_path / "cooks.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--no-search", "--max-size", "1"], "nothing for --max-size"),
        (["--plot", "path"], ".png, .svg or .pdf"),
        (["-o", "out.pdf"], "add --plot KIND"),
        (["-o", "data.csv"], "is an input"),
        (["--method", "all"], "one search"),
    ],
)
def test_the_command_refuses(command, arguments, message):
    status, _, complaint = command("y ~ a", *arguments)
    assert status == 2
    assert message in complaint
