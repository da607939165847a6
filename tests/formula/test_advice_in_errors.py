import polars as pl
import pytest
from textbook import three_predictors

import lmpick as lp


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ . - c(a, b)", "- a - b"),
        ("y ~ . - c('a', 'b')", "- a - b"),
        ("y ~ c(a, b)", "+ a + b"),
        ("d$y ~ d$a", "names a data frame"),
        ("y ~ d[, 1]", "picks from a data frame"),
        ("y ~ d[['a']]", "picks from a data frame"),
        ("y ~ a + (1|b)", "random effects"),
        ("y ~ a | b + c", "write factor(b) there"),
        ("y ~ a + a^2", "Write I(a^2)"),
        ("y ~ b:log(a)**3", "Write I(log(a)^3)"),
        ("y ~ (a - 1)^2", "Write I((a - 1)^2)"),
        ("y ~ (a - b)^2", "Write I((a - b)^2)"),
        ("y ~ a−b", "Write a - b, or `a−b`"),
        ("y ~ a × b", "a:b for an interaction"),
        ("y ~ I(a == “u)", "never closed"),
        ("y ~ dplyr::lag(a)", "R package dplyr"),
    ],
)
def test_the_true_cause_is_named(rows, formula, words):
    with pytest.raises(lp.FormulaError) as error:
        lp.fit(formula, rows)
    assert words in str(error.value)


@pytest.mark.parametrize(
    ("pasted", "typed"),
    [
        ("y∼a\u00a0+\u200bb − 1", "y ~ a + b - 1"),
        ("y ~ . – c", "y ~ a + b"),
        ("y ～ a ∗ I(b ≥ −1)", "y ~ a * I(b >= -1)"),
        ("y ~ relevel(factor(a > 0), ref = “TRUE”)", "y ~ relevel(factor(a > 0), ref = 'TRUE')"),
    ],
)
def test_pasted_characters_work(rows, pasted, typed):
    assert lp.fit(pasted, rows).formula == lp.fit(typed, rows).formula


def test_names_keep_such_characters(rows):
    named = rows.rename({"a": "men’s", "b": "1990–2000", "c": "价格（元）"})
    assert len(lp.fit("y ~ men’s + `1990–2000` + 价格（元）", named).terms) == 3


def test_crossing_stays(rows):
    assert lp.fit("y ~ (a + b)^2", rows).terms == ["a", "b", "a:b"]
    assert lp.fit("y ~ .^2", rows["y", "a"]).terms == ["a"]
    assert lp.fit("y ~ a", rows).update(". ~ .^2").terms == ["a"]


def test_a_prefix_stays_in_the_name_as_in_r(rows, tmp_path):
    lp.fit("y ~ stats::poly(a, 2) + base::abs(b)", rows).save(tmp_path / "m.json")
    fit, plain = lp.load(tmp_path / "m.json"), lp.fit("y ~ poly(a, 2) + abs(b)", rows)
    assert fit.coefficients()["term"][1] == "stats::poly(a, 2)1"
    assert fit.predict(rows[:3]).to_numpy() == pytest.approx(plain.predict(rows[:3]).to_numpy())


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        ("lag(a)", "other rows"),
        ("cumsum(a)", "other rows"),
        ("sinh(a)", "Make that column"),
        ("LOG(a)", "mean 'log'"),
        ("sqtr(a)", "mean 'sqrt'"),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ {}", "y ~ . - {}"])
def test_no_function_of_another_meaning_is_suggested(formula, call, wanted):
    with pytest.raises(lp.FormulaError, match=wanted) as error:
        lp.fit(formula.format(call), three_predictors())
    assert "mean '" in wanted or "Did you mean" not in str(error.value)


def test_a_number_in_relevel_is_refused_where_r_reads_it_otherwise():
    data = three_predictors().with_columns(k=pl.int_range(60) % 3)
    with pytest.raises(lp.FormulaError, match=r'level 1\. Write ref = "1" .* ref = "2"'):
        lp.fit("y ~ relevel(factor(k), ref = 2)", data)
    agreed = lp.fit("y ~ relevel(factor(k + 1), ref = 2)", data)
    assert [name[-1] for name in agreed.coefficients()["term"][1:]] == ["1", "3"]
