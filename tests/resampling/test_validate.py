import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference_cases import cases, inputs
from resampling.plain import held_out_errors, numbers, pooled, simulated

import lmpick as lp

FORMULA = "y ~ a * f + b + c + d"
SEARCHES = {
    "bic": (FORMULA, {}),
    "aicc": (FORMULA, {"criterion": "aicc", "top": 3, "each_size": True}),
    "cp, weights": (FORMULA, {"criterion": "cp", "weights": "w"}),
    "press": (FORMULA, {"criterion": "press", "weights": "w"}),
    "cv": ("y ~ a + b + c + f", {"criterion": "cv", "folds": 3, "seed": 5}),
    "constraints": (FORMULA, {"include": "d", "groups": {"g": ["b", "c"]}, "max_size": 4}),
    "forward": (FORMULA, {"method": "forward", "criterion": "adj_r2"}),
    "backward": (FORMULA, {"method": "backward", "criterion": "p", "p_remove": 0.2}),
    "stepwise": (FORMULA, {"method": "stepwise", "criterion": 1.0, "start": "c + d"}),
    "ranked": (FORMULA, {"method": "ranked", "criterion": "aic"}),
    "regain": (FORMULA, {"method": "backward", "criterion": "p", "missing": "regain"}),
    "offset": ("y ~ a + b + d + offset(c / 2)", {"criterion": "aic"}),
    "no intercept": ("y ~ 0 + a + f + factor(site %% 2)", {"include": "f"}),
    "poly": ("y ~ poly(a, 2) * f + scale(c)", {"criterion": "aic"}),
    "poly, no intercept": ("y ~ 0 + poly(a, 2) + c + scale(b)", {}),
    "scale inside": ("y ~ a + I(scale(c)^2) + I(scale(b) > 0)", {"criterion": "r2"}),
    "scale, no margin": ("y ~ a + scale(c):d", {"criterion": "r2"}),
}


def selected_and_full(selection, _):
    return selection.fit, selection.full


@pytest.mark.parametrize(("formula", "options"), SEARCHES.values(), ids=SEARCHES)
def test_it_equals_a_loop_that_refits_each_fold(formula, options):
    data = simulated(gaps=True)
    result = lp.select(formula, data, **options).validate(4)
    found = held_out_errors(formula, data, result.held_out(), selected_and_full, **options)
    rmse, mae = pooled(found, data["w"] if "weights" in options else None)
    assert_allclose(result["rmse"][:2], rmse, rtol=1e-10)
    assert_allclose(result["mae"][:2], mae, rtol=1e-10)


@pytest.mark.parametrize("name", ["bic", "press", "regain", "scale inside"])
@pytest.mark.parametrize("scheme", [{"by": "site", "folds": 3}, {"test": 0.3, "repeats": 2}])
def test_clusters_and_test_shares_equal_the_loop(name, scheme):
    data, (formula, options) = simulated(gaps=True), SEARCHES[name]
    result = lp.select(formula, data, **options).validate(**scheme)
    held = result.held_out()
    if "by" in scheme:
        sites = held.with_columns(site=data["site"].gather(held["row"])).unique(["site", "fold"])
        assert len(sites) == 12
        # The incomplete rows of a held-out cluster may not train either.
        away = data.with_row_index("row").join(sites.drop("row"), on="site")
    found = held_out_errors(
        formula, data, away if "by" in scheme else held, selected_and_full, **options
    )
    scored = [(r[keep], e[:, keep]) for r, e in found for keep in [np.isin(r, held["row"])]]
    weights = data["w"] if "weights" in options else None
    repeats = [scored] if "by" in scheme else [[one] for one in scored]
    mse = np.mean([pooled(repeat, weights)[0] ** 2 for repeat in repeats], axis=0)
    assert_allclose(result["rmse"][:2], np.sqrt(mse), rtol=1e-10)


def test_a_scaled_response_is_scaled_by_the_training_rows():
    data, formula = simulated(), "scale(y) ~ a + b + d"
    result = lp.select(formula, data).validate(3)

    def scaled(data, training):
        return (data["y"].to_numpy() - training["y"].mean()) / training["y"].std()

    found = held_out_errors(formula, data, result.held_out(), selected_and_full, scaled)
    assert_allclose(result["rmse"][:2], pooled(found)[0], rtol=1e-10)


def test_every_column_has_its_textbook_value():
    data = simulated(n=80)
    selection = lp.select(FORMULA, data)
    result, y = selection.validate(8), data["y"].to_numpy()

    def three(selection, training):
        return selection.fit, selection.full, lp.fit("y ~ 1", training)

    found = held_out_errors(FORMULA, data, result.held_out(), three)
    mse = np.array([np.mean(errors**2, axis=1) for _, errors in found])
    mae = np.array([np.mean(np.abs(errors), axis=1) for _, errors in found])
    spread = np.array([np.mean((y[rows] - y.mean()) ** 2) for rows, _ in found])
    lost = mse.mean(axis=0) / y.var()
    own = np.array([fit.influence()["residual"] for fit in three(selection, data)])
    expected = {
        "rmse": np.sqrt(mse.mean(axis=0)),
        "mae": mae.mean(axis=0),
        "r_squared": 1 - lost,
        "rmse_se": mse.std(axis=0, ddof=1) / 8**0.5 / (2 * np.sqrt(mse.mean(axis=0))),
        "mae_se": mae.std(axis=0, ddof=1) / 8**0.5,
        "r_squared_se": (mse - np.outer(spread, lost)).std(axis=0, ddof=1) / 8**0.5 / y.var(),
        "apparent_rmse": np.sqrt(np.mean(own**2, axis=1)),
        "apparent_mae": np.abs(own).mean(axis=1),
        "apparent_r_squared": [fit.stats.r_squared for fit in three(selection, data)],
    }
    rows, errors = (np.concatenate(part, axis=-1) for part in zip(*found, strict=True))
    slopes = [np.polyfit(y[rows] - own, y[rows], 1)[0] for own in errors[:2]]
    assert_allclose(result["calibration_slope"][:2], slopes, rtol=1e-9)
    assert result["calibration_slope"][2] is None
    assert result.columns == ["model", *expected, "calibration_slope", "calibration_slope_se"]
    assert result["model"].to_list() == ["selected", "full", "null"]
    assert_allclose(numbers(result).T[:-2], list(expected.values()), rtol=1e-9, atol=1e-12)
    assert_allclose(result.by_fold["rmse"], np.sqrt(mse[:, 0]), rtol=1e-10)


def test_leaving_one_out_gives_press():
    selection = lp.select(FORMULA, simulated(n=40), method="forward", weights="w")
    total = simulated(n=40)["w"].sum()
    assert selection.validate(40)["rmse"][1] ** 2 * total == pytest.approx(selection.full.press())


@pytest.mark.parametrize("method", ["best", "forward", "backward"])
def test_the_curve_is_each_folds_model_of_each_size(method):
    data, formula = simulated(), "y ~ a + b + c + d"
    result = lp.select(formula, data, method=method).validate(4)

    def ladder(selection, _):
        return [selection.at(size) for size in range(5)]

    found = held_out_errors(formula, data, result.held_out(), ladder, method=method)
    assert result.by_size["size"].to_list() == [0, 1, 2, 3, 4]
    assert_allclose(result.by_size["rmse"], pooled(found)[0], rtol=1e-10)


def test_with_regained_rows_each_size_is_fitted_to_its_own():
    data, formula = simulated(gaps=True), "y ~ a + c + d"
    options = {"method": "backward", "criterion": "p", "missing": "regain"}
    result = lp.select(formula, data, **options).validate(3)

    def ladder(selection, training):
        path = selection.path["terms"].to_list()[::-1]
        return [lp.fit(" + ".join(["y ~ 1", *terms]), training) for terms in path]

    found = held_out_errors(formula, data, result.held_out(), ladder, p_remove=0, **options)
    assert_allclose(result.by_size["rmse"], pooled(found)[0], rtol=1e-10)


@pytest.mark.parametrize(("method", "seed"), [("best", 0), ("forward", 1), ("ranked", 2)])
def test_cv_takes_the_smallest_size_within_one_standard_error(method, seed):
    data, formula = simulated(seed=seed), "y ~ a + b + c + d"
    selection = lp.select(formula, data, method=method, criterion="cv", folds=5, seed=seed)
    ranking = {"method": method, "criterion": "r2"}
    plain = lp.select(formula, data, **ranking)
    held = plain.validate(5, seed=seed).held_out()
    found = held_out_errors(formula, data, held, lambda s, _: map(s.at, range(5)), **ranking)
    mse = np.array([np.mean(errors**2, axis=1) for _, errors in found])
    least = mse.mean(axis=0).argmin()
    within = mse.mean(axis=0) <= mse[:, least].mean() + mse[:, least].std(ddof=1) / 5**0.5
    assert within.argmax() < least
    assert selection.terms == plain.at(int(within.argmax())).terms
    assert_allclose(selection.curve["rmse"], np.sqrt(mse.mean(axis=0)), rtol=1e-10)
    assert selection.models["terms"][0].to_list() == selection.terms
    assert selection.at(4).terms == ["a", "b", "c", "d"]
    assert "one standard error" in " ".join(str(selection).split())


@cases("holdout")
def test_r_agrees_on_a_holdout(case, shared):
    keywords, results = inputs(case), case["results"]
    data = lp.read(keywords.pop("data"))
    mask = np.isin(np.arange(len(data)) + 1, case["options"]["test_rows"])
    keywords |= {"method": "stepwise", "criterion": "aic"}
    masked = lp.select(case["formula"], data, **keywords).validate(test=mask)
    trained = lp.select(case["formula"], data.filter(~mask), **keywords)
    for result in (masked, trained.validate(test=data.filter(mask))):
        for row, name in enumerate(["step_intended", "full", "step_as_printed"]):
            assert result["rmse"][row] == pytest.approx(results[name]["rmse"], rel=1e-10)
            assert result["mae"][row] == pytest.approx(results[name]["mae"], rel=1e-10)
            apparent = results[name]["stats"]["r_squared"]
            assert result["apparent_r_squared"][row] == pytest.approx(apparent, abs=1e-10)


def test_a_test_sets_standard_error_comes_from_its_rows():
    data = simulated()
    selection = lp.select(FORMULA, data[:60])
    errors = (data[60:]["y"] - selection.fit.predict(data[60:])["fit"]).abs()
    assert selection.validate(test=data[60:])["mae_se"][0] == pytest.approx(errors.std() / 30**0.5)


def test_folds_are_balanced_and_follow_the_seed():
    selection = lp.select("y ~ a", simulated(n=40_003), method="forward")
    result = selection.validate(7, repeats=2)
    assert set(result.by_fold["n"]) == {5714, 5715}
    first, second = result.held_out().partition_by("repeat")
    assert first["row"].to_list() == list(range(40_003))
    assert (first["fold"] == second["fold"]).mean() == pytest.approx(1 / 7, abs=0.01)
    assert selection.validate(7).held_out().equals(first)
    assert not selection.validate(7, seed=1).held_out().equals(first)
    assert selection.validate(test=0.1).tested_rows == 4000


def rare(data, level):
    return data.with_columns(
        f=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit(level)).otherwise("f")
    )


def test_an_unseen_level_is_predicted_from_the_other_terms():
    data, formula = rare(simulated(), "alone"), "y ~ f + a + b"
    selection = lp.select(formula, data, criterion="r2")
    result = selection.validate(test=np.arange(90) == 0)
    expected = data["y"][0] - lp.fit("y ~ a + b", data[1:]).predict(data[:1])["fit"][0]
    assert_allclose(result["mae"][:2], abs(expected), rtol=1e-10)
    assert (result.unseen_rows, result.unseen_terms) == (1, ["f"])
    assert "1 held-out row had a level of f" in str(result)
    separate = lp.select(formula, data[1:], criterion="r2").validate(test=data[:1])
    assert separate.unseen_rows == 1
    assert_allclose(separate["mae"], result["mae"], rtol=1e-10)


@pytest.mark.parametrize("formula", ["y ~ a * f + b", "y ~ f * g + a", "y ~ 0 + g + f + a"])
def test_no_baseline_changes_the_prediction_of_an_unseen_level(formula):
    data = rare(simulated(), "alone").with_columns(g=(pl.col("site") % 3).cast(pl.String))
    codings = [{"f": "alone", "g": "0"}, {"f": "p", "g": "1"}, {"f": ["r", "q"], "g": "2"}]
    results = [lp.select(formula, data, criterion="r2", factors=c).validate(5) for c in codings]
    assert [result.tested_rows for result in results] == [90] * 3
    assert len({result.unseen_rows for result in results}) == 1
    for result in results[1:]:
        assert_allclose(numbers(result), numbers(results[0]), rtol=1e-9, atol=1e-12)


@pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ f + g + a",
        "y ~ a * f + g + offset(b)",
        "y ~ f * g + a",
        "y ~ 0 + f + g + a",
        "y ~ b + a:f",
        "y ~ C(f, sum) + ordered(g) + a",
    ],
)
def test_many_rows_with_unseen_levels_are_scored_as_predict_would(formula):
    row = pl.int_range(pl.len())
    data = simulated().with_columns(
        f=pl.when(row < 5).then(pl.lit("new")).when(row < 8).then(pl.lit("a")).otherwise("f"),
        g=pl.when(row.is_between(3, 11)).then(9).otherwise(pl.col("site") % 3).cast(pl.String),
    )
    held = np.arange(90) < 20
    training = lp.select(formula, data[20:], criterion="r2", weights="w")
    predicted = training.predict(data[:20], unseen="average")["fit"]
    expected = np.average((data["y"][:20] - predicted).abs(), weights=data["w"][:20])
    whole = lp.select(formula, data, criterion="r2", weights="w").validate(test=held)
    for result in (whole, training.validate(test=data[:20])):
        assert_allclose(result["mae"][:2], expected, rtol=1e-9)
        assert_allclose(result.by_size["mae"][-1], expected, rtol=1e-9)


def test_clusters_that_are_a_factor_are_all_unseen():
    result = lp.select("y ~ a + factor(site)", simulated()).validate(4, by="site")
    assert result.unseen_rows == 90
    assert np.isfinite(numbers(result)[:, :-2]).all()


def test_a_level_that_only_regained_rows_have():
    data = rare(simulated(), "alone").with_columns(d=pl.when(pl.col("f") != "alone").then("d"))
    options = {"method": "backward", "criterion": "p", "missing": "regain", "include": "f"}
    result = lp.select("y ~ a + d + f", data, **options).validate(4)
    found = held_out_errors("y ~ a + d + f", data, result.held_out(), selected_and_full, **options)
    assert_allclose(result["rmse"][:2], pooled(found)[0], rtol=1e-10)


def test_more_columns_than_rows_leave_no_full_model():
    rng = np.random.default_rng(0)
    data = pl.DataFrame(rng.standard_normal((20, 31)), [*(f"x{j}" for j in range(30)), "y"])
    result = lp.select("y ~ .", data, max_size=2).validate(4)
    found = held_out_errors("y ~ .", data, result.held_out(), lambda s, _: [s.fit], max_size=2)
    assert result["rmse"][0] == pytest.approx(pooled(found)[0][0], rel=1e-10)
    assert set(result.row(1)[1:]) == {None}
    assert "too few training rows" in str(result)


def test_a_large_offset_costs_no_digits():
    data = simulated().with_columns(pl.col("a", "y").mul(1024).round())
    shifted = data.with_columns(pl.col("a", "y") + 1e12)
    near, far = (lp.select("y ~ a + b + f", own).validate() for own in (data, shifted))
    assert_allclose(numbers(far), numbers(near), rtol=1e-9, atol=1e-12)


def test_searches_cut_short_are_counted():
    rng = np.random.default_rng(0)
    data = pl.DataFrame(rng.standard_normal((80, 31)), [*(f"x{j}" for j in range(30)), "y"])
    selection = lp.select("y ~ .", data, criterion="aic", time_limit=0)
    assert selection.validate(3).unproven == 3
    assert "Not proven" in str(selection.validate(3))
    assert selection.validate(3, time_limit=None).unproven == 0
    assert not lp.select("y ~ .", data, criterion="cv", folds=2, time_limit=0).optimal


def test_pandas_in_gives_pandas_out():
    data = simulated().to_pandas().set_axis(range(100, 190))
    selection = lp.select(FORMULA, data)
    result = selection.validate(test=data["site"] < 3)
    assert result.set_index("model").loc["full", "rmse"] > 0
    assert type(result.by_size) is type(data)
    with pytest.raises(lp.OptionError, match="another index"):
        selection.validate(test=(data["site"] < 3)[::-1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 1}, "folds is a whole number from 2"),
        ({"folds": 91}, "only 90 rows"),
        ({"folds": 13, "by": "site"}, "only 12 clusters"),
        ({"repeats": 0}, "repeats is a whole number"),
        ({"seed": -1}, "seed is a whole number"),
        ({"time_limit": "soon"}, "number of seconds"),
        ({"by": "sight"}, "Did you mean 'site'"),
        ({"by": "holes"}, "in no cluster"),
        ({"folds": 5, "test": 0.2}, "not both"),
        ({"test": 20}, "share between 0 and 1"),
        ({"test": True}, "share between 0 and 1"),
        ({"test": 0.001}, "none to test on"),
        ({"test": 0.95}, "cannot be repeated on 4 training rows"),
        ({"test": "site"}, "test is a share, a boolean mask, or other data"),
        ({"test": [1, 2, 3]}, "True or False for every row"),
        ({"test": [True, False]}, "has 2 values"),
        ({"test": [True] * 90}, "no usable row to train on"),
        ({"test": [True, False] * 45, "repeats": 2}, "test fixes the rows"),
        ({"test": simulated().drop("y")}, "need the column 'y'"),
        ({"test": simulated().with_columns(a=pl.lit("text"))}, "column a holds numbers"),
        ({"test": simulated()[:0]}, "no rows"),
    ],
)
def test_bad_options_are_named(options, message):
    data = simulated().with_columns(holes=pl.when(pl.col("site") > 0).then("site"))
    with pytest.raises(lp.LmpickError, match=message):
        lp.select(FORMULA, data, criterion="bic").validate(**options)


def test_folds_belong_to_the_criterion_cv():
    with pytest.raises(lp.OptionError, match="only to the criterion 'cv'"):
        lp.select(FORMULA, simulated(), folds=5)
