import numpy as np
import polars as pl
import pytest

import lmpick as lp


def found(kind, formula, data):
    return [finding for finding in lp.fit(formula, data).check() if finding.kind == kind]


def test_collinearity_makes_no_promise_about_predictions(rows):
    (finding,) = found(
        "collinearity", "y ~ a + I(1 * c)", rows.with_columns(c=rows["a"] + rows["c"] / 50)
    )
    assert "so are predictions for new rows" in finding.message


@pytest.mark.parametrize("response", ["won", "I(won + 1)", "I(won > 0)"])
def test_a_two_valued_response_is_called_binary(response):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    findings = lp.fit(f"{response} ~ x", {"x": x, "won": 1.0 * (x + noise > 1.5)}).check()
    assert [finding.kind for finding in findings] == ["binary_response", "curvature"]
    assert "transform" not in str(findings)


def column(low, high, *codes):
    rng = np.random.default_rng(0)
    q = np.r_[codes, rng.integers(low, high + 1, 200)].astype(float)
    return pl.DataFrame({"q": q, "y": rng.normal(size=len(q))})


@pytest.mark.parametrize(
    ("formula", "data", "words"),
    [
        ("y ~ q", column(1, 5, *[-99] * 20), "q is -99 in 20 rows"),
        (
            "y ~ log(q)",
            column(18, 99, 999),
            "q is 999 in 1 row, while its other values lie between 18 and 99",
        ),
        ("q ~ y", column(0, 200_000, -999, -999), "q is -999 in 2 rows"),
        ("y ~ poly(q, 2)", column(0, 10, 98, 98, 98, 99), "98 in 3 rows and 99 in 1 row"),
        ("y ~ q", column(1, 5, 9, 9, 9), "q is 9 in 3 rows"),
    ],
    ids=range(5),
)
def test_a_code_is_named_in_memory_and_streamed(tmp_path, formula, data, words):
    data.sample(fraction=1, shuffle=True, seed=0).write_parquet(tmp_path / "d.parquet")
    for source in (data, lp.scan(tmp_path / "d.parquet", batch_rows=16)):
        (finding,) = found("missing_code", formula, source)
        assert words in finding.message


@pytest.mark.parametrize(
    ("formula", "data"),
    [
        ("y ~ q", column(0, 99, 99, 99, 99)),
        ("y ~ q", column(0, 1, *[-1] * 9)),
        ("y ~ q", column(92, 95, *[99] * 50)),
        ("y ~ q", column(-150, 150, -99)),
        ("y ~ q", column(0, 10, 4000)),
        ("y ~ factor(q)", column(1, 5, 99, 99)),
        ("y ~ q + I(q == -99)", column(1, 5, -99, -99)),
        ("y ~ q", column(1, 5, -99).with_columns(y=pl.when(pl.col("q") > 0).then("y"))),
    ],
    ids=range(8),
)
def test_real_values_and_codes_that_do_no_harm_pass(formula, data):
    assert not found("missing_code", formula, data)


def test_the_advice_removes_every_code(command):
    column(0, 10, 98, 98, 98, 99).write_csv("q.csv")
    assert "(--na=98 --na=99)" in " ".join(command("fit", "q.csv", "y ~ q", "--check").split())
    assert "a code" not in command("fit", "q.csv", "y ~ q", "--check", "--na=98", "--na=99")


def test_rows_of_leverage_one_hide_no_influential_row(rows):
    data = rows.with_columns(
        g=pl.Series([f"lone {i}" for i in range(12)] + ["many"] * 48),
        a=rows["a"].clone().scatter(40, 15),
    )
    strong, alone = found("influential_rows", "y ~ a + b + g", data)
    assert "at least 10 rows" in alone.message
    assert strong.rows == ("41",)
    assert lp.fit("y ~ a + b + g", data).influence(top=1)["label"].to_list() == ["41"]


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_missing_values_that_matter_are_found_and_the_remedy_works(family):
    x, z, noise, lots = np.random.default_rng(0).normal(size=(4, 600))
    y = x + z + 2 * (lots > 1) + noise
    data = {"y": y if family == "gaussian" else 1.0 * (y > 0)}
    data |= {"x": np.where(lots > 1, np.nan, x), "z": np.where(np.arange(600) % 7, z, np.nan)}
    fit = lp.fit("y ~ x + z", data, missing="fill", family=family)
    (finding,) = [one for one in fit.check() if one.kind == "informative_missing"]
    assert finding.terms == ("x",)
    assert "Add is.na(x)" in finding.message
    better = fit.update(". ~ . + is.na(x)")
    assert "informative_missing" not in [one.kind for one in better.check()]
    if family == "gaussian":
        assert finding.statistic == pytest.approx(better.coefficients()["t"][-1] ** 2)


@pytest.mark.parametrize(("treated", "shares"), [(1, [19 / 20]), (10, [])])
def test_one_treated_cluster_has_nearly_all_the_information(treated, shares):
    """In a balanced panel of G units, a lone treated one has (G - 1) / G of it."""
    unit, year = np.divmod(np.arange(120), 6)
    data = {"unit": unit, "year": year, "law": 1.0 * (unit < treated) * (year > 2)}
    data["y"] = np.random.default_rng(0).normal(size=120)
    for formula in ("y ~ law | unit + year", "y ~ factor(unit) + factor(year) + law"):
        findings = lp.fit(formula, data, cluster="unit").check()
        own = [one.statistic for one in findings if one.kind == "dominant_cluster"]
        assert own == pytest.approx(shares)


def test_no_error_is_advised_that_a_lone_level_leaves_undefined():
    x, noise = np.random.default_rng(0).normal(size=(2, 300))
    data = {"x": x, "y": x + noise * np.exp(x), "g": ["once", *["a", "b"] * 149, "a"]}
    assert "(HC3)" in found("unequal_variance", "y ~ x", data)[0].message
    assert "(HC1)" in found("unequal_variance", "y ~ x + g", data)[0].message
    with pytest.raises(lp.DataError, match="leverage one in the full model"):
        lp.select("y ~ x + g", data, robust="HC3").infer()
    assert lp.select("y ~ x + g", data, robust="HC1").infer().coefficients()["p"].count() > 0
