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
