import numpy as np
import polars as pl
import pytest
from textbook import textbook

import lmpick as lp


@pytest.fixture(scope="module")
def cars():
    return textbook("mtcars")


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (". ~ . - hp", "mpg ~ wt + offset(am)"),
        ("~ . + qsec - 1", "mpg ~ 0 + wt + hp + qsec + offset(am)"),
        ("log(.) ~ .", "log(mpg) ~ wt + hp + offset(am)"),
        ("qsec ~ drat", "qsec ~ drat"),
    ],
)
def test_update(cars, change, expected):
    assert lp.fit("mpg ~ wt + hp + offset(am)", cars).update(change).formula == expected


def test_a_number_nests_in_its_factor_however_that_is_declared(cars):
    line = lp.fit("mpg ~ cyl", cars)
    levels = [lp.fit("mpg ~ factor(cyl)", cars), lp.fit("mpg ~ cyl", cars, factors=["cyl"])]
    lack_of_fit = lp.fit("mpg ~ cyl + factor(cyl)", cars).anova()["f"][1]
    assert [lp.compare(line, fit)["f"][1] for fit in levels] == pytest.approx([lack_of_fit] * 2)


def test_fits_that_do_not_nest_and_selections_get_no_test(cars):
    assert (
        lp.compare(lp.fit("mpg ~ wt", cars), lp.fit("mpg ~ hp + am", cars))["p"].null_count() == 2
    )
    chosen = [lp.select("mpg ~ wt + hp + am", cars, max_size=size) for size in (1, 2)]
    table = lp.compare(*chosen)
    assert table["terms"].to_list() == [["wt"], ["wt", "hp"]]
    assert table["p"].null_count() == 2


def test_an_offset_nests_in_its_free_slope(cars):
    free = lp.fit("mpg ~ wt + hp", cars)
    slope = free.coefficients().row(1, named=True)
    test = lp.compare(lp.fit("mpg ~ offset(-5 * wt) + hp", cars), free)
    assert test["f"][1] == pytest.approx(((slope["estimate"] + 5) / slope["std_error"]) ** 2)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (lambda cars: lp.fit("log(mpg) ~ wt", cars), "different responses"),
        (lambda cars: lp.fit("mpg ~ wt", cars[2:]), "31 and 30 rows"),
        (lambda cars: lp.fit("mpg ~ wt", cars[:-1]), "differ in their rows"),
        (lambda cars: lp.fit("mpg ~ wt", cars[1:], weights="cyl"), "weights"),
    ],
)
def test_compare_refuses_other_rows_or_responses(cars, other, words):
    with pytest.raises(lp.DataError, match=words):
        lp.compare(lp.fit("mpg ~ 1", cars[1:]), other(cars))


def test_add1_tests_every_term_on_the_same_rows(cars):
    gappy = cars.with_columns(hp=pl.when(pl.col("hp") < 200).then("hp"))
    table = lp.fit("mpg ~ wt", gappy).add1(["hp", "am", "hp:am", "wt:am"])
    assert table["term"].to_list() == ["<none>", "hp", "am"]
    assert table["n"].unique().to_list() == [25]
    assert table["f"][2] == pytest.approx(
        lp.fit("mpg ~ wt + am", gappy.drop_nulls()).drop1()["f"][2]
    )
    assert len(lp.fit("mpg ~ wt", cars).add1()) == 10


def test_blocks_keep_margins_first_and_take_names(cars):
    fit = lp.fit("mpg ~ wt * hp + am", cars)
    table = fit.blocks({"size": ["wt", "hp"], "rest": "am + hp:wt"})
    assert table["block"].to_list() == ["<none>", "size", "rest"]
    assert table["delta_r_squared"].sum() == pytest.approx(fit.stats.r_squared)
    with pytest.raises(lp.LmpickError, match="before its margin"):
        fit.blocks(["wt", "wt:hp"])


def test_the_equation():
    data = {"y": [1, 3, 5, 8, 5, 3], "a_b%": [0, 1, 2, 3, 1, 0], "g": list("uuuv$$")}
    data["y"] = -1.5 + 2e-5 * np.array(data["a_b%"]) - 3 * (np.array(data["g"]) == "u")
    fit = lp.fit("y ~ .", data, factors={"g": ["v", "u"]}).update(". ~ . - g + I(g == 'u')")
    assert fit.equation(digits=2) == 'y = -1.5 + 2.0e-05 * a_b% - 3.0 * [g == "u"]'
    assert fit.equation("latex", 2).startswith(
        r"\widehat{\text{y}} = -1.5 + 2.0 \times 10^{-5} \cdot \text{a\_b\%} - 3.0"
    )


def test_names_are_printed_literally_and_within_80_columns(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    rng = np.random.default_rng(0)
    columns = ["<b>", "[red]", "$x$", "=1+1", "a'b", "\x1b[31m", "a_very_long_name" * 6, "价格"]
    data = {name: rng.normal(size=30) for name in ["y", *columns]}
    for result in (lp.fit("y ~ .", data), lp.select("y ~ .", data, include=columns)):
        assert all(f"`{name}`" in str(result) for name in columns[:5])
        assert "\x1b" not in str(result)
        assert max(map(len, str(result).splitlines())) <= 80
        assert "<b>" not in result._repr_html_()
        assert "&lt;b&gt;" in result._repr_html_()


def test_add1_codes_each_model_as_its_own_formula_would():
    nested = lp.fit("hwy ~ drv / displ", textbook("mpg"))
    table = nested.add1(["displ", "year"])
    assert table["rss"][0] == pytest.approx(nested.stats.rss)
    assert table["df"].to_list() == [None, 0, 1]
    assert table["f"][2] == pytest.approx(nested.update(". ~ . + year").drop1()["f"][1])


@pytest.mark.parametrize("within", ["0 + {}", "wt:{}"])
def test_each_block_is_fitted_as_its_own_formula_would_be(cars, within):
    terms = [within.format(f"factor({name})") for name in ("cyl", "am")]
    blocks = lp.fit(f"mpg ~ {' + '.join(terms)}", cars).blocks(terms[::-1])
    refits = [lp.fit(formula, cars).stats for formula in blocks["formula"]]
    assert blocks["rank"].to_list() == [refit.rank for refit in refits]
    assert blocks["rss"].to_list() == pytest.approx([refit.rss for refit in refits])


@pytest.mark.parametrize("scale", [1e90, 1e-90])
def test_extreme_scales_change_no_test(cars, scale):
    usual = lp.fit("mpg ~ wt", cars)
    fit = lp.fit("mpg ~ wt", cars.with_columns(pl.col("mpg") * scale, pl.col("wt") * 1e-160))
    assert fit.coefficients()["t"].to_list() == pytest.approx(usual.coefficients()["t"].to_list())
    assert vars(fit.breusch_pagan().original) == pytest.approx(vars(usual.breusch_pagan().original))


def test_an_offset_is_no_dependency_without_an_intercept_either(cars):
    shifted = cars.with_columns(pl.col("hp") + 1.7e12)
    slopes = [
        lp.fit("mpg ~ 0 + factor(cyl) + hp", d).coefficients()["estimate"][-1]
        for d in (cars, shifted)
    ]
    assert slopes[1] == pytest.approx(slopes[0], rel=1e-8)
