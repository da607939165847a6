"""`missing="fill"`, `rare=` and `refit`, against the same done by hand."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lmpick as lp

RAW = {"missing": "fill", "rare": 6}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(7)
    n = 130
    g = rng.permutation(np.repeat(list("abcdefg"), [50, 45, 14, 7, 6, 5, 3]))
    h = rng.permutation(np.repeat(list("pqr"), [70, 54, 6]))
    x, z, cyl = rng.lognormal(size=n), rng.normal(size=n), rng.choice([4.0, 6, 8], n)
    y = np.log(x) + z + 2 * (g > "c") + 2 * (h == "q") + cyl / 2 + rng.normal(size=n)
    frame = pl.DataFrame({"y": y, "x": x, "z": z, "g": g, "h": h, "cyl": cyl})
    holes = {name: pl.Series(rng.random(n) < 0.08) for name in ("y", "x", "g", "cyl")}
    return frame.with_columns(pl.when(~hole).then(name) for name, hole in holes.items())


def by_hand(training, rows):
    used = training.drop_nulls("y")
    rows = rows.with_columns(pl.col(n).fill_null(used[n].median()) for n in ("x", "z"))
    for name in ("g", "h", "cyl"):
        text = pl.col(name).cast(pl.String).fill_null("(missing)")
        counts = used.select(text).to_series().value_counts()
        common = counts.filter(pl.col("count") >= 6)[name].to_list()
        rows = rows.with_columns(
            pl.when(text.is_in(common)).then(text).otherwise(pl.lit("(other)"))
        )
    return rows


def test_a_filled_fit_is_that_of_data_filled_by_hand(data, tmp_path):
    formula = "y ~ log(x) + poly(z, 2) + g + h + factor(cyl)"
    fit, plain = lp.fit(formula, data, **RAW), lp.fit(formula, by_hand(data, data))
    assert fit.stats.n == data["y"].count()
    assert_allclose(fit.stats.rss, plain.stats.rss)
    assert [t for t in fit.coefficients()["term"] if t[0] == "g"][-2:] == ["g(missing)", "g(other)"]
    assert "treat the filled values as known" in " ".join(str(fit).split())
    new = (
        data.drop_nulls()
        .head(3)
        .with_columns(
            x=pl.Series([None, 1.0, 2.0]),
            z=pl.Series([0.0, None, 1.0]),
            g=pl.Series([None, "new", "g"]),
        )
        .with_columns(h=pl.lit("p"))
    )
    fit.save(tmp_path / "model.json")
    loaded = lp.load(tmp_path / "model.json")
    assert str(loaded) == str(fit)
    expected = plain.predict(by_hand(data, new))["fit"]
    for model in (fit, loaded):
        assert_allclose(model.predict(new)["fit"], expected)
        assert_allclose([model.predict(row)["fit"][0] for row in new.to_dicts()], expected)


def test_is_na_and_add_na_see_the_gap_and_weights_are_not_filled(data):
    matrix = lp.fit(
        "z ~ x + is.na(x) + addNA(g) + I(g == 'a')", data, missing="fill"
    ).model_matrix()
    assert matrix["is.na(x)TRUE"].sum() == data["x"].null_count()
    assert matrix["addNA(g)NA"].sum() == data["g"].null_count()
    assert_allclose(matrix["x"], data["x"].fill_null(data["x"].median()))
    assert lp.fit("z ~ x", data, weights="x", missing="fill").stats.n == data["x"].count()
    assert lp.fit("z ~ x", data, subset="x > 0", missing="fill").stats.n == data["x"].count()


def test_listed_levels_and_logicals_gain_the_missing_level(data):
    data = data.with_columns(big=pl.col("x") > 1)
    fit = lp.fit("z ~ factor(cyl, labels = c('s', 'm', 'l')) + big", data, missing="fill")
    sums = [column.sum() for column in fit.model_matrix() if column.name.endswith("(missing)")]
    assert sums == [data["cyl"].null_count(), data["x"].null_count()]


@pytest.mark.parametrize("term", ["g", "factor(k)", "C(g, sum)"])
def test_rare_levels_that_are_rare_together_join_the_commonest(term, tmp_path):
    def rows(g):
        x = np.cos(np.arange(len(g)))
        return {"g": g, "k": [float(ord(level)) for level in g], "x": x, "y": np.exp(x) + x[::-1]}

    formula, common = f"y ~ {term} + x", ["a"] * 12 + ["b"] * 20 + ["c"] * 10
    fit = lp.fit(formula, rows([*common, "d", "d", "e"]), rare=10)
    plain = lp.fit(formula, rows([*common, "b", "b", "b"]))
    assert "(2 levels, as " in " ".join(str(fit).split())
    fit.save(tmp_path / "model.json")
    for model in (fit, lp.load(tmp_path / "model.json")):
        assert_allclose(model.coefficients()["estimate"], plain.coefficients()["estimate"])
        assert_allclose(
            *(m.predict(rows(g))["fit"] for m, g in [(model, [*"dz"]), (plain, [*"bb"])])
        )
        name = "k" if "k" in term else "g"
        assert_allclose(model.means(name)["estimate"], plain.means(name)["estimate"])
    assert lp.fit(formula, rows(["a"] * 30 + ["d"]), rare=10).stats.rank == 2


def test_with_no_rare_level_an_unseen_one_is_left_to_the_option(data):
    fit = lp.fit("z ~ h", data, rare=2)
    with pytest.raises(lp.DataError, match="unseen"):
        fit.predict({"h": "new"})
    with pytest.raises(lp.DataError, match="Every level of h has fewer than 99 rows"):
        lp.fit("z ~ h", data, rare=99)


@pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", RAW),
        ("y ~ log(x) + z + g + h + factor(cyl)", {"missing": "fill", "rare": 7}),
        ("y ~ .", {"missing": "fill", "rare": 55}),  # in the folds, h is all "(other)"
        ("y ~ z + g + h", {"rare": 5, "method": "forward"}),
        ("y ~ x + z + h", RAW | {"criterion": "cv", "folds": 2}),
    ],
)
def test_validation_equals_a_plain_loop(data, formula, options):
    found, errors = lp.select(formula, data, **options).validate(4), []
    for _, fold in found.held_out().group_by("fold"):
        held = np.isin(np.arange(len(data)), fold["row"])
        selection, rows = lp.select(formula, data.filter(~held), **options), data.filter(held)
        fits = (selection.fit, selection.full)
        errors.append([rows["y"] - fit.predict(rows, unseen="average")["fit"] for fit in fits])
    assert_allclose(found["rmse"][:2], np.sqrt(np.mean(np.hstack(errors) ** 2, axis=1)), rtol=1e-9)


def test_streamed_rows_and_other_processes_give_the_same(data, tmp_path):
    def answer(source, **where):
        mask = np.arange(len(data)) % 9 > 0
        selection = lp.select("y ~ .", source, subset=mask, weights="1 + z^2", **RAW, **where)
        return [*selection.full.coefficients()["estimate"], *selection.validate(2)["rmse"]]

    data.write_parquet(path := tmp_path / "rows.parquet")
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        assert_allclose(answer(lp.scan(path, batch_rows=25), executor=executor), answer(data))


def test_refit_wins_back_the_rows_that_the_summary_counts(data):
    noise = np.where(np.arange(len(data)) % 5, np.cos(np.arange(len(data))), np.nan)
    selection = lp.select("y ~ z + h + noise", data.with_columns(noise=noise))
    refitted, plain = selection.refit(), lp.fit("y ~ z + h", data)
    assert_allclose(refitted.coefficients()["estimate"], plain.coefficients()["estimate"])
    assert f"cost {plain.stats.n - selection.fit.stats.n} rows, which refit()" in str(selection)
    assert "A search chose" in str(refitted)


def test_marginal_means_count_the_pooled_levels_once(data):
    data = data.with_columns(data["cyl"].clone().scatter(range(1, 9), [3.0, 5.0] * 4))
    formula = "y ~ x + g + h + factor(cyl)"
    fit, plain = lp.fit(formula, data, **RAW), lp.fit(formula, by_hand(data, data))
    assert fit.means("g")["g"].to_list() == [*fit.record.design.codings["g"].levels]
    assert_allclose(fit.means("h")["estimate"].sort(), plain.means("h")["estimate"].sort())
