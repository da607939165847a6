"""The dot stands for the usable columns."""

import numpy as np
import polars as pl
import pytest

import lmpick as lp


def table(n=60, **columns):
    rng = np.random.default_rng(1)
    x = rng.normal(size=n)
    return pl.DataFrame({"y": x + rng.normal(size=n), "x": x, **columns}, strict=False)


def test_constant_and_empty_columns_are_left_out_and_named():
    data = table(one=[1.0] * 60, word=["a"] * 60, flag=[True] * 60, blank=[None] * 60)
    fit = lp.fit("y ~ .", data.with_columns(gappy=pl.Series([2.0, None] * 30)))
    assert (fit.terms, fit.stats.n) == (["x"], 60)
    assert "blank (empty); one, word, flag and gappy (constant" in " ".join(str(fit).split())


@pytest.mark.parametrize("name", ["id", "PID", "rownames", "customer_id", "userId", "Row Number"])
def test_whole_numbers_under_an_identifiers_name_are_left_out(name):
    data = table(**{name: np.random.default_rng(0).permutation(600)[:60]})
    assert lp.fit("y ~ .", data).terms == ["x"]
    assert len(lp.fit(f"y ~ . + `{name}`", data).terms) == 2
    assert len(lp.select("y ~ .", data, include=name).terms) == 2


def test_what_only_resembles_an_identifier_stays():
    count = np.arange(60)
    data = table(height=count, paid=count**2, year=count[::-1] ** 3, id=count // 2, uid=count**0.5)
    data = data.with_columns(subject=pl.Series([f"s{n % 30}" for n in count]))
    assert lp.fit("y ~ .", data).terms == data.columns[1:]


def test_text_with_hundreds_of_levels_and_few_rows_each_is_left_out(tmp_path):
    rng = np.random.default_rng(2)
    planes, towns = ([f"n{k}" for k in rng.integers(most, size=3000)] for most in (1500, 210))
    data = table(3000, plane=planes, town=towns)
    data.write_csv(tmp_path / "flights.csv")
    for source in (data, lp.scan(tmp_path / "flights.csv", batch_rows=700)):
        fit = lp.fit("y ~ .", source)
        assert fit.terms == ["x", "town"]
        assert "plane (too many levels" in str(fit)


def test_a_column_is_judged_on_the_rows_used():
    first = np.arange(60) < 5
    data = table(g=np.where(first, "a", "b"), z=np.where(first, np.nan, np.arange(60.0)))
    assert lp.fit("y ~ .", data).terms == ["x", "z"]
    assert lp.fit("y ~ .", data, missing="fill").terms == ["x", "g", "z"]
    assert lp.fit("y ~ . - z", data, subset="g == 'b'").terms == ["x"]
    assert lp.fit("y ~ . - z", data, rare=56).terms == ["x"]


def test_a_constant_number_with_few_gaps_decides_the_rows_as_in_r():
    data = table(zero=[None] + [0.0] * 59)
    assert (lp.fit("y ~ .", data).aliased, lp.fit("y ~ .", data).stats.n) == (["zero"], 59)
    assert lp.fit("y ~ .", data, missing="fill").terms == ["x"]


def test_a_column_that_varies_only_after_the_first_rows_stays():
    assert lp.fit("y ~ .", table(5000, late=np.arange(5000) // 4990)).terms == ["x", "late"]


def test_a_column_of_ones_stays_where_it_is_the_intercept():
    data = table(const=[1] * 60, two=[2] * 60)
    assert lp.fit("y ~ 0 + .", data).terms == ["x", "const"]


def test_when_gaps_cost_most_rows_the_message_offers_to_fill_them():
    holes = {
        name: np.where(np.arange(60) % 2 == k, np.nan, np.arange(60)) for k, name in enumerate("ab")
    }
    with pytest.raises(lp.DataError, match=r'\. Fill the missing values with missing="fill"'):
        lp.select("y ~ .", table(**holes))


def test_check_says_when_a_predictor_merely_numbers_the_rows():
    data = table().sort("y").with_columns(n=np.arange(60) + 1, year=np.arange(60) + 1960)

    def numbering(fit):
        return [found.terms for found in fit.check() if found.kind == "row_number"]

    assert numbering(lp.select("y ~ . - year", data).fit) == [("n",)]
    assert numbering(lp.fit("y ~ x + log(n)", data, subset="x > 0")) == [("n",)]
    assert numbering(lp.fit("y ~ x + year", data)) == []
    assert numbering(lp.fit("y ~ x + n", data, order="n")) == []


def test_with_rare_no_column_rests_on_a_few_rows():
    few, enough = np.arange(60) < 4, np.arange(60) >= 55
    data = table(pool=np.where(few, "yes", "no"), area=few * np.arange(1.0, 61), porch=enough * 1.0)
    fit = lp.fit("y ~ .", data, rare=5)
    assert fit.terms == ["x", "porch"] and "pool and area (constant but" in " ".join(
        str(fit).split()
    )
    assert (
        len(lp.fit("y ~ .", data).terms)
        == len(lp.fit("y ~ . + pool + area", data, rare=5).terms)
        == 4
    )


@pytest.mark.parametrize("form", [int, "C{}".format, lambda n: f"PC {n}" if n % 4 else str(n)])
def test_a_few_duplicates_leave_an_identifier_what_it_is(form):
    numbers = [*range(10_000, 10_057), 10_003, 10_003, 10_020]
    fit = lp.fit("y ~ .", table(customer_id=list(map(form, numbers))))
    assert fit.terms == ["x"] and "leaves out customer_id" in str(fit)


def test_the_cluster_and_a_named_index_get_their_line(tmp_path):
    frame = table(firm=np.arange(60) // 3, week=np.arange(60) ** 2).to_pandas().set_index("week")
    frame.to_parquet(path := tmp_path / "data.parquet")
    for data in (frame, path):
        fit = lp.fit("y ~ .", data, cluster="firm")
        assert fit.terms == ["x"]
        assert "leaves out firm (the cluster); week (the index)" in " ".join(str(fit).split())
        assert "leaves out" not in str(lp.fit("y ~ . + firm + week", data, cluster="firm"))
        assert "leaves out" not in str(lp.fit("y ~ x", data, cluster="firm"))
