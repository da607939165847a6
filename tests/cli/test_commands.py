import io
import json
import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import polars as pl
import pytest

import lmpick as lp
from lmpick.cli import COMMANDS, app, main

MPG = Path(__file__).parents[2] / "examples" / "mpg.csv"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["lmpick", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        assert not (status and out)
        return err if status else out

    return run


def test_the_main_job(shared):
    search = ["--criterion", "cp", "--include", "len", "--group", "road=fai,pa,ma"]
    command = [sys.executable, "-m", "lmpick", "select", shared / "data/highway.csv", "rate ~ ."]
    out = subprocess.run([*command, *search], capture_output=True, check=True, text=True).stdout
    assert out.startswith("rate ~ len + slim + acpt\n")
    assert "Cp 0.236, proven optimal" in out
    assert "len + slim + sigs + acpt" in out


def test_a_fit_loads_no_slow_library():
    slow = {"numba", "pandas", "python_calamine", "matplotlib", "scipy.stats", "distributed"}
    code = (
        f"import sys, lmpick.cli.fit as c; c.lp.fit('hwy ~ .', {str(MPG)!r}); print(*sys.modules)"
    )
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True, text=True)
    assert slow & set(out.stdout.split()) == set()


def test_fit_prints_the_summary_from_csv_and_parquet(run, tmp_path):
    lp.read(MPG).write_parquet(tmp_path / "mpg.parquet")
    expected = str(lp.fit("hwy ~ displ + cyl", MPG, factors={"cyl": [8]}, weights="cty")) + "\n"
    for file in (MPG, tmp_path / "mpg.parquet"):
        assert (
            run("fit", file, "hwy ~ displ + cyl", "--factor", "cyl=8", "--weights", "cty")
            == expected
        )


def test_fit_json_holds_every_table_asked_for(run):
    flags = ["anova", "drop1", "blocks", "vif", "breusch-pagan", "press", "vcov", "check"]
    arguments = ["fit", MPG, "hwy ~ displ + drv", *(f"--{flag}" for flag in flags)]
    arguments += ["--influence", 2, "--add1", "cyl", "--compare", ". ~ . + cyl", "--robust", "HC3"]
    result = json.loads(run(*arguments, "--json"))
    fit = lp.fit("hwy ~ displ + drv", MPG, robust="HC3")
    assert result["stats"] == vars(fit.stats)
    assert result["coefficients"] == fit.coefficients().to_dicts()
    for table in ("anova", "drop1", "blocks", "vif"):
        assert result[table] == getattr(fit, table)().to_dicts()
    assert result["influence"] == fit.influence(2).to_dicts()
    assert result["compare"][1]["f"] == pytest.approx(result["add1"][1]["f"])
    assert result["breusch_pagan"]["original"]["df"] == 3
    assert [found["message"] for found in result["check"]] == [f.message for f in fit.check()]
    assert "Variance inflation" in run(*arguments)


def test_select_json(run):
    formula, include = "hwy ~ poly(displ, 2) + drv + year + cyl", "poly(displ, 2),year"
    options = ["--include", include, "--criterion", "3.5", "--time-limit", "none", "--top", 3]
    result = json.loads(run("select", MPG, formula, *options, "--json"))
    selection = lp.select(formula, MPG, include=["poly(displ, 2)", "year"], criterion=3.5, top=3)
    assert result["models"] == selection.models.to_dicts()
    assert (result["formula"], result["optimal"]) == (selection.formula, True)


def test_every_method_is_compared(run):
    result = json.loads(run("select", MPG, "hwy ~ . - cty", "--method", "all", "--json"))
    assert list(result["selections"]) == ["best", "forward", "backward", "stepwise", "ranked"]
    scores = [row["bic"] for row in result["compare"]]
    assert scores[0] == pytest.approx(min(scores))
    assert [row["method"] for row in result["validated"]] == ["best", "lasso", "blend"]
    lasso = lp.select("hwy ~ . - cty", MPG, method="lasso").validate()
    assert result["validated"][1]["rmse"] == pytest.approx(lasso["rmse"][0])
    regain = ["--criterion", "p", "--missing", "regain", "--method", "all", "--json"]
    assert list(json.loads(run("select", MPG, "hwy ~ cyl", *regain))["selections"]) == ["backward"]
    assert "Not run, best" in run(
        "select", MPG, "hwy ~ displ + cyl", "--method", "all", "--criterion", "p"
    )


def test_a_blend_is_validated_saved_and_applied(run, tmp_path):
    model, formula = tmp_path / "model.json", "log(hwy) ~ displ + drv + class"
    blend = ["--method", "blend", "--folds", 3, "--seed", 2, "--validate", "--save", model]
    result = json.loads(run("select", MPG, formula, *blend, "--json"))
    expected = lp.select(formula, MPG, method="blend", folds=3, seed=2)
    assert result["terms"] == expected.terms
    found = pl.read_csv(io.StringIO(run("predict", model, MPG)))
    assert found["pred_low"].to_list() == pytest.approx(expected.predict()["pred_low"].to_list())
    net = ["--method", "elastic_net", "--penalty", 0.01, "--mixture", 0.2, "--curves", "--no-clamp"]
    printed = run("select", MPG, formula, *net)
    assert "mixture 0.2" in printed
    assert "curved in displ" in printed
    assert "clamp" not in printed


def test_save_then_predict(run, tmp_path):
    model, new = tmp_path / "model.json", tmp_path / "new.csv"
    run("fit", MPG, "hwy ~ displ + drv", "--save", model)
    new.write_text("id,displ,drv\n=1+1,2,4\nplain,,4\n@x,3,4\n")
    expected = lp.fit("hwy ~ displ + drv", MPG).predict({"displ": [2, None, 3], "drv": ["4"] * 3})
    written = pl.read_csv(io.StringIO(run("predict", model, new, "--label", "id")))
    assert written["label"].to_list() == ["'=1+1", "plain", "'@x"]
    assert written.drop("label").equals(expected)
    assert json.loads(run("predict", model, new, "--json"))["predictions"] == expected.to_dicts()
    run("predict", model, new, "-o", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv").equals(expected)
    for source in (model, new):
        assert "is an input" in run("predict", model, new, "-o", source, status=2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["fit", MPG, "hwy ~ displacement"], "Did you mean 'displ'?"),
        (["fit", "absent.csv", "y ~ x"], "absent.csv"),
        (["fit", MPG, "hwy ~ displ", "--level", 95], "between 0 and 1"),
        (["fit", MPG, "hwy ~ displ", "--robust", "HC9"], "HC3"),
        (["fit", MPG, "hwy ~ displ", "--save", "no/such/folder/m.json"], "Cannot write"),
        (["fit", MPG], "Missing argument"),
        (["select", MPG, "hwy ~ .", "--group", "cyl,displ"], "road=fai,pa,ma"),
        (["select", MPG, "hwy ~ .", "--criterion", "nan"], "criterion"),
        (["predict", MPG, MPG], "not a saved model"),
    ],
)
def test_a_mistake_is_one_message_and_status_2(run, arguments, words):
    message = run(*arguments, status=2)
    assert words in message
    assert len(message.splitlines()) <= 4


@pytest.mark.parametrize("command", ["describe", "fit", "select", "predict", "report"])
def test_help_has_examples(run, command):
    assert f"lmpick {command} " in run(command, "--help").split("Examples:")[1]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_lists_each_flag_once_under_a_heading_with_the_everyday_ones_first(run, command):
    _, *parts = re.split(r"(?m)^(\w.*):$", run(command, "--help").split("Examples:")[0])
    listed = [re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", part) for part in parts[1::2]]
    options = [p for p in app.get_command(None, command).params if p.opts[0].startswith("-")]
    assert parts[0] == "Everyday options"
    assert sorted(chain(*listed)) == sorted(["--help", *(option.opts[0] for option in options)])
    assert max(map(len, listed)) <= 20


def test_robust_errors_reach_the_tests_of_terms(run):
    arguments = ["fit", MPG, "hwy ~ displ + drv", "--robust", "HC1", "--drop1"]
    result = json.loads(run(*arguments, "--json"))
    assert result["drop1"][1]["f"] == pytest.approx(result["coefficients"][1]["t"] ** 2)
    assert result["drop1"][1]["f"] != pytest.approx(lp.fit(arguments[2], MPG).drop1()["f"][1])
    assert "Dropping one term, with HC1 errors:" in run(*arguments)


def test_questions_about_coefficients(run):
    arguments = ["fit", MPG, "hwy ~ displ * drv", "--cluster", "model", "--type", 3, "--box-cox"]
    arguments += [
        "--test",
        "drvf = drvr",
        "--test",
        "displ:drv",
        "--estimate",
        "displ + displ:drvf",
    ]
    arguments += ["--standardised", "--level", 0.9]
    result, fit = json.loads(run(*arguments, "--json")), lp.fit(arguments[2], MPG, cluster="model")
    assert result["anova"] == fit.anova(3).to_dicts()
    assert result["test"] == fit.test("drvf = drvr", "displ:drv").to_dicts()
    assert result["estimate"] == fit.estimate("displ + displ:drvf", level=0.9).to_dicts()
    assert result["standardised"] == fit.coefficients(0.9, standardised=True).to_dicts()
    assert result["box_cox"]["conf_low"] == fit.box_cox(0.9).conf_low
    assert "Type III analysis of variance, with clustered errors:" in run(*arguments)


@pytest.mark.parametrize(
    "twice",
    [
        ["--subset", "year > 2000", "--subset", "cyl > 4"],
        ["--weights", "cty", "--weights=cyl"],
        ["--header", "--no-header"],
    ],
)
def test_an_option_of_one_value_is_refused_twice(run, twice):
    assert f"{twice[0]} takes one value" in run("fit", MPG, "hwy ~ displ", *twice, status=2)


def test_a_factor_named_twice_keeps_its_levels(run):
    flags = ["--factor", "drv=r", "--factor", "drv=f", "--factor", "drv", "--json"]
    terms = [
        row["term"] for row in json.loads(run("fit", MPG, "hwy ~ drv", *flags))["coefficients"]
    ]
    assert terms == ["(Intercept)", "drvf", "drv4"]


@pytest.mark.parametrize(
    ("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet), ("ipc", pl.read_ipc)]
)
def test_only_a_label_that_a_spreadsheet_would_run_is_marked(run, tmp_path, suffix, read):
    keys, out = ["-5", "+1.5e3", "-5+A1", "=A1"], tmp_path / f"out.{suffix}"
    lp.fit("hwy ~ displ", MPG).save(model := tmp_path / "model.json")
    pl.DataFrame({"key": keys, "displ": 2.0}).write_parquet(new := tmp_path / "new.parquet")
    run("predict", model, new, "--label", "key", "-o", out)
    assert list(read(out)["label"]) == (
        ["-5", "+1.5e3", "'-5+A1", "'=A1"] if suffix == "csv" else keys
    )


@pytest.mark.parametrize("command", ["fit", "select", "report", "predict"])
def test_a_path_that_cannot_be_written_is_refused_before_the_work(run, tmp_path, command):
    lp.fit("y ~ x", {"y": [1, 2, 4], "x": [1, 2, 3]}).save(model := tmp_path / "model.json")
    doomed = [model, MPG] if command == "predict" else [MPG, "y ~ x"]
    flag = "--save" if command in ("fit", "select") else "-o"
    assert "no folder" in run(command, *doomed, flag, tmp_path / "typo" / "out", status=2)
    assert "Cannot write" in run(command, *doomed, flag, tmp_path, status=2)


def test_a_saved_model_gives_its_sql_alone(run, tmp_path):
    (fit := lp.fit("log(hwy) ~ displ + drv", MPG)).save(path := tmp_path / "model.json")
    sql = fit.equation("sql", scale="response")
    assert run("equation", path, "--style", "sql", "--scale", "response") == sql + "\n"
    assert run("equation", path) == fit.equation() + "\n"


def test_every_method_says_which_rows_it_used(run, tmp_path):
    sparse = pl.when(pl.int_range(pl.len()) % 4 == 0).then("cyl")
    pl.read_csv(MPG).select("hwy", "displ", sparse).write_csv(path := tmp_path / "rows.csv")
    assert "Rows: 59 of 234 used" in run("select", path, "hwy ~ .", "--method", "all")


@pytest.mark.parametrize(("y", "family"), [("I(hwy > 25)", "binomial"), ("hwy", "poisson")])
def test_every_method_takes_every_family(run, y, family):
    printed = run("select", MPG, f"{y} ~ displ + year", "--family", family, "--method", "all")
    assert re.search(r"^stepwise +[12] ", printed, re.MULTILINE)
    assert re.search(r"^blend +\d", printed, re.MULTILINE)


def test_negative_binomial_methods_are_compared_by_a_loss_without_theta(run):
    flags = ["--family", "negative_binomial", "--method", "all", "--json"]
    assert "rmse" in json.loads(run("select", MPG, "hwy ~ displ", *flags))["validated"][0]


def test_a_penalised_model_has_its_table(run):
    printed = run("select", MPG, "hwy ~ displ + drv", "--method", "lasso", "--table", "latex")
    assert printed == lp.select("hwy ~ displ + drv", MPG, method="lasso").table().to_latex()
