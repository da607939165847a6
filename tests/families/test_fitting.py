"""Responses, refusals, and the same answer wherever the rows are."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn import metrics

import lmpick as lp
from lmpick.validation import schemes


def words(result):
    return " ".join(str(result).split())


def test_two_levels_are_binomial_and_the_second_is_the_event(data):
    coded, named = lp.fit("event ~ x", data, family="binomial"), lp.fit("status ~ x", data)
    assert named.family == "binomial"
    assert_allclose(named.coefficients()["estimate"], coded.coefficients()["estimate"])
    assert "status is yes, and not no" in words(named)
    turned = lp.fit("status ~ x", data, factors={"status": ["yes", "no"]})
    assert_allclose(turned.coefficients()["estimate"], -coded.coefficients()["estimate"])


def test_zeros_and_ones_stay_least_squares_and_the_summary_names_the_family(data):
    for formula in ("event ~ x", "I(x > 3) ~ z", "event ~ x + offset(z)"):
        assert 'family="binomial"' in words(lp.fit(formula, data))
    assert "binomial" not in str(lp.fit("event ~ x", data, family="gaussian"))
    assert "binomial" not in str(lp.fit("count ~ x", data))


def test_rows_without_trials_count_for_nothing(data):
    some = data.with_columns(pl.col("won", "lost") * (pl.col("x") > 2))
    fit = lp.fit("cbind(won, lost) ~ x", some)
    assert vars(fit.stats) == pytest.approx(vars(lp.fit(fit.formula, data, subset="x > 2").stats))


@pytest.mark.parametrize(
    ("formula", "options", "cause"),
    [
        (
            "count ~ x",
            {"family": "binomial"},
            r"and 1, but count lies outside that in data rows \d",
        ),
        ("z ~ x", {"family": "poisson"}, "0 or more, but z lies outside that in data rows"),
        ("share ~ x", {"family": "binomial"}, "numbers of trials"),
        ("cbind(won, z) ~ x", {}, "is negative in data rows"),
        ("a ~ x", {}, "two levels, but a has 3"),
        ("status ~ x", {"family": "poisson"}, "is for the binomial family"),
        ("cbind(won, lost) ~ x", {"family": "gaussian"}, "is for the binomial family"),
        ("count ~ x", {"family": "poisson", "firth": True}, "firth is for the binomial family"),
        ("count ~ x", {"family": "logit"}, "The choices are binomial, gaussian"),
        ("I(0 * event) ~ x", {"family": "binomial"}, "the same in every row"),
    ],
)
def test_a_refusal_names_its_cause(formula, options, cause, data):
    with pytest.raises(lp.LmpickError, match=cause):
        lp.fit(formula, data, **options)


@pytest.mark.parametrize("criterion", ["cp", "adj_r2", "press"])
def test_a_criterion_of_least_squares_says_so(criterion, data):
    with pytest.raises(lp.OptionError, match="is for least squares"):
        lp.select("status ~ x + z", data, criterion=criterion)


def test_a_step_that_overshoots_is_halved():
    x = np.r_[np.zeros(200), 1, 1]
    y = np.r_[np.arange(200) % 2, 1e6, 3e6]
    found = lp.fit("y ~ x", {"x": x, "y": y}, family="poisson").coefficients()["estimate"]
    assert_allclose(found, np.log([0.5, 4e6]), rtol=1e-10)


def test_overdispersion_is_named_and_its_absence_gives_poisson(data):
    assert "overdispersed" in words(lp.fit("spread ~ x + log(years)", data, family="poisson"))
    assert "overdispersed" not in words(
        lp.fit("count ~ x + z + log(years)", data, family="poisson")
    )
    tight, plain = (
        lp.fit("trials ~ 1", data, family=f, subset="trials < 5")
        for f in ("negative_binomial", "poisson")
    )
    assert tight.stats.theta == np.inf
    assert tight.stats.log_lik == pytest.approx(plain.stats.log_lik)


def test_a_negative_binomial_search_holds_theta(data):
    options = {"family": "negative_binomial", "method": "backward"}
    chosen = lp.select("spread ~ x + u + b + log(years)", data, **options)
    assert chosen.path["bic"][0] == pytest.approx(chosen.full.stats.bic)
    assert chosen.fit.stats.theta == pytest.approx(
        lp.fit(chosen.formula, data, family=options["family"]).stats.theta
    )
    assert f"held θ at the largest model's, {chosen.full.stats.theta:.3f}" in words(chosen)


def test_tests_of_moves_are_likelihood_ratios(data):
    chosen = lp.select("status ~ x + u + a + b", data, method="backward", criterion="p")
    first = chosen.candidates(1).sort("term")
    expected = chosen.full.drop1()[1:].sort("term")
    assert_allclose(first["chi_sq", "p"], expected["chi_sq", "p"], rtol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])
def test_a_tall_fit_solves_its_equations_in_memory_streamed_and_spread(family, tmp_path):
    rng, n = np.random.default_rng(1), 30_000
    x, g = rng.normal(size=(n, 16)) + 5, rng.integers(0, 30, n)
    eta = (x - 5) @ rng.normal(size=16) / 6 + rng.normal(size=30)[g] / 3
    y = (
        rng.random(n) < expit(eta)
        if family == "binomial"
        else rng.poisson(rng.gamma(3, np.exp(eta)))
    )
    data = pl.DataFrame(x).with_columns(y=y * 1, g=pl.Series([f"g{level}" for level in g]))
    data.write_parquet(path := tmp_path / "rows.parquet", row_group_size=7000)
    held = lp.fit("y ~ .", data, family=family)
    design, mean = held.model_matrix().to_numpy(), held.fitted().to_numpy()
    share = 1 / (1 + mean / (held.stats.theta or np.inf))
    assert_allclose((share * (y - mean)) @ design, 0, atol=1e-5)
    weights = mean * (1 - mean) if family == "binomial" else mean * share
    expected = np.sqrt(np.diag(np.linalg.inv((design.T * weights) @ design)))
    assert_allclose(held.coefficients()["std_error"], expected, rtol=1e-7)
    with ThreadPoolExecutor(2) as executor:
        spread = lp.fit("y ~ .", lp.scan(path), family=family, executor=executor)
    assert_allclose(spread.coefficients()[:, 1:3], held.coefficients()[:, 1:3], rtol=1e-7)


def test_the_measures_of_a_risk_model_are_those_of_its_predictions(data, monkeypatch):
    fit = lp.fit("status ~ x + z + a", data, weights="w")
    result = fit.validate()
    y, p = result.predictions()["observed", "predicted"].to_numpy().T
    scores = [metrics.log_loss, metrics.brier_score_loss, metrics.roc_auc_score]
    expected = [score(y, p, sample_weight=data["w"]) for score in scores]
    assert_allclose(result["log_loss", "brier", "auc"].row(0), expected, rtol=1e-10)
    rows = {"y": y, "p": p, "w": data["w"]}
    slope = lp.fit("y ~ qlogis(p)", rows, family="binomial", weights="w").coefficients()
    assert result["calibration_slope"][0] == pytest.approx(slope["estimate"][1], rel=1e-7)
    assert result["auc", "calibration_slope"].row(1) == (0.5, None)
    assert result["apparent_r_squared"][0] == pytest.approx(fit.stats.r_squared)
    monkeypatch.setattr(schemes, "MOST_POINTS", 0)  # as on millions of rows
    for name in ("auc", "calibration_slope"):
        assert fit.validate()[name][0] == pytest.approx(result[name][0], abs=1e-4)


def test_the_measures_of_a_count_model_are_those_of_its_predictions(data):
    result = lp.fit("count ~ x + offset(log(years))", data, family="poisson").validate()
    y, mean = result.predictions()["observed", "predicted"].to_numpy().T
    scores = [metrics.mean_poisson_deviance, metrics.root_mean_squared_error]
    expected = [score(y, mean) for score in [*scores, metrics.mean_absolute_error]]
    assert_allclose(result["deviance", "rmse", "mae"].row(0), expected, rtol=1e-10)


@pytest.mark.parametrize("n", [300, 40_000])
def test_rare_events_reach_every_fold(n):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=n), "y": rng.permutation(n) < 10}
    found = lp.fit("y ~ x", data, family="binomial").validate().predictions()
    by_fold = found.group_by("fold").agg(pl.col("observed").sum(), pl.len())
    assert by_fold["observed", "len"].unique().rows() == [(1, n // 10)]


def test_an_offset_that_is_not_a_logarithm_is_named_as_a_cause(data):
    with pytest.raises(lp.LmpickError, match="offset goes on the scale of the link"):
        lp.fit("count ~ x + offset(1000 * years)", data, family="poisson")


def test_a_comparison_of_families_names_them():
    names = ["poisson", "negative_binomial"]
    data = {"y": [0, 1, 9, 0, 2, 14, 1, 0], "x": range(8)}
    found = lp.compare(*(lp.fit("y ~ x", data, family=name) for name in names))
    assert found["family"].to_list() == names
    assert "negative_binomial" in str(found)


def test_test_data_outside_the_familys_range_are_refused():
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    data = {"x": x, "y": 1 * (x > noise), "unit": np.arange(100) // 5}
    fit = lp.fit("y ~ x", data, family="binomial", cluster="unit")
    with pytest.raises(lp.DataError, match=r"test data cannot be scored.*y lies outside"):
        fit.validate(test=data | {"y": data["y"] + 1})
    found = fit.validate(test=data)
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_weights_that_count_as_few_rows_are_remarked_on():
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    data = {"x": x, "y": 1 * (x > noise), "w": np.full(100, 0.01)}
    assert "count as 1 in" in str(lp.select("y ~ x", data, family="binomial", weights="w"))
    assert "count as" not in str(lp.fit("y ~ x", data, family="binomial", weights="100 * w"))
