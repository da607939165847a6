"""The command line's tables for logistic and count models."""

import json

import pytest
from click.testing import CliRunner

import lmpick as lp
from lmpick.cli import app

TESTS = ["--anova", "--drop1", "--add1", "z", "--blocks", "--compare", ". ~ . + z", "--test", "a"]
OTHERS = ["--vif", "--standardised", "--means", "a", "--pairs", "a", "--slopes", "x"]


def run(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert not done.exit_code, done.output
    return done.output


@pytest.fixture
def file(data, tmp_path):
    data.write_csv(tmp_path / "study.csv")
    return tmp_path / "study.csv"


@pytest.mark.parametrize(
    ("response", "family"),
    [("status", "binomial"), ("count", "poisson"), ("spread", "negative_binomial")],
)
def test_every_table_prints_and_is_the_librarys(response, family, file, data):
    formula = f"{response} ~ x + a + b"
    asked = ["fit", file, formula, "--family", family, *TESTS, *OTHERS, "--scale", "response"]
    assert run(*asked).count("chi_sq") == 6
    found = json.loads(run(*asked, "--mean-weights", "proportional", "--json"))
    fit = lp.fit(formula, data, family=family)
    means = fit.means("a", scale="response", weights="proportional")
    assert found["means"][0]["estimate"] == pytest.approx(means["estimate"][0])
    assert found["compare"][1]["chi_sq"] == pytest.approx(
        lp.compare(fit, fit.update(". ~ . + z"))["chi_sq"][1]
    )
    table = run(*asked[:5], "--exponentiate", "--profile", "--table", "text")
    assert table.strip() == str(lp.table(fit, exponentiate=True, intervals="profile")).strip()


def test_json_tells_an_infinite_value_from_an_undefined_one(file, tmp_path):
    formula, saved = "I(event * (a != 'top')) ~ x + z + total + a", tmp_path / "model.json"
    asked = ["fit", file, formula, "--family", "binomial", "--save", saved, "--profile", "--json"]
    found = json.loads(run(*asked))
    assert (found["aliased"], found["separated"]) == (["total"], ["atop"])
    rows = {row["term"]: row for row in found["coefficients"]}
    assert (rows["total"]["estimate"], rows["atop"]["estimate"]) == (None, "-Infinity")
    assert rows["atop"]["conf_high"] < 0
    links = json.loads(run("predict", saved, file, "--scale", "link", "--json"))["predictions"]
    assert "-Infinity" in [row["fit"] for row in links]
    run("predict", saved, file, "--scale", "link", "-o", lines := tmp_path / "links.jsonl")
    assert list(map(json.loads, lines.read_text().splitlines())) == links


def test_a_selection_is_tabled_as_odds_ratios(file, data):
    shown = run("select", file, "status ~ x", "--table", "text", "--exponentiate")
    ratio = lp.fit("status ~ x", data).coefficients(exponentiate=True)["estimate"][1]
    assert f"{ratio:.2f}"[:3] in shown
    assert shown != run("select", file, "status ~ x", "--table", "text")
