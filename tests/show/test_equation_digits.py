import re

import numpy as np
import pytest

import lmpick as lp

YEAR = np.arange(1990.0, 2025)
SALES = 100 + 0.04 * (YEAR - 1990) ** 2 + np.random.default_rng(0).normal(size=35)


def evaluated(equation, **columns):
    return eval(equation.partition(" = ")[2].replace("^", "**"), columns)


def worst_miss(fit, data):
    printed = evaluated(fit.equation(), **data)
    return np.abs(printed - fit.predict(data)["fit"].to_numpy()).max() / fit.stats.sigma


@pytest.mark.parametrize("weights", [None, 1e-8, 1e8, np.logspace(-4, 4, 35)], ids=range(4))
@pytest.mark.parametrize("terms", ["", " + I(year^3)", " - 1"])
def test_the_equation_gives_the_fitted_values(terms, weights):
    data = {"sales": SALES, "year": YEAR, "w": np.ones(35) * (1 if weights is None else weights)}
    fit = lp.fit(f"sales ~ year + I(year^2){terms}", data, weights=None if weights is None else "w")
    assert worst_miss(fit, data) < 0.01


def test_one_far_row_among_many_is_matched_too():
    rng = np.random.default_rng(1)
    x = np.r_[2000, rng.normal(size=40_000)]
    data = {"x": x, "y": 1.23454 * x + rng.normal(size=len(x))}
    assert worst_miss(lp.fit("y ~ x", data), data) < 0.01


def test_latex_a_loaded_model_and_the_report_have_the_same_digits(tmp_path):
    fit = lp.fit("sales ~ year + I(year^2)", {"sales": SALES, "year": YEAR})
    fit.save(tmp_path / "m.json")
    loaded, numbers = lp.load(tmp_path / "m.json"), re.findall(r"\d+\.\d+", fit.equation())
    assert worst_miss(loaded, {"year": YEAR}) < 0.01
    page = loaded.report(tmp_path / "r.html").read_text(encoding="utf-8")
    assert len(numbers) == 3
    assert all(number in page and number in fit.equation("latex") for number in numbers)


def test_an_exact_fit_is_given_to_rounding_error_and_no_further():
    x = np.arange(10.0)
    assert lp.fit("y ~ x", {"x": x, "y": 1 + 2 * x}).equation() == "y = 1.000 + 2.000 * x"
    thirds = lp.fit("y ~ x", {"x": x, "y": 1 + x / 3}).equation()
    assert evaluated(thirds, x=x) == pytest.approx(1 + x / 3, rel=1e-10)


@pytest.mark.parametrize("style", ["text", "latex"])
def test_no_control_character_passes(style):
    data = {"y\a": SALES, "x\x1b[2J": YEAR, "g": ["a", "b\r\n\u202e"] * 17 + ["a"]}
    assert lp.fit("`y\a` ~ .", data).equation(style).isprintable()
