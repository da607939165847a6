"""`stability`, `average`, `infer` and a selection's other models, against plain loops of fits."""

import pickle
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import lmpick as lp
from lmpick.resampling.stability import drawn_rows

TERMS = ["x", "z", "u"]
KINDS = [
    ("event", {"family": "binomial"}),
    ("cbind(won, lost)", {"family": "binomial", "firth": True}),
    ("count", {"family": "poisson", "weights": "w"}),
    ("spread", {"family": "negative_binomial"}),
]
each_kind = pytest.mark.parametrize(("y", "options"), KINDS, ids=[y for y, _ in KINDS])


def formula(y, terms=TERMS):
    return f"{y} ~ {' + '.join(['1', *terms])}"


def padded(fit, column="estimate"):
    own = dict(fit.coefficients()["term", column].rows())
    return np.array([own.get(name, 0.0) for name in ["(Intercept)", *TERMS]])


@pytest.fixture(scope="module")
def zero_cell(data):
    return data.with_columns(pl.col("event") * (pl.col("a") != "top"))


@each_kind
def test_the_bootstrap_is_a_loop_of_searches(data, y, options):
    options = options | {"method": "forward", "criterion": "aic"}
    chosen = lp.select(formula(y), data, **options)
    found = chosen.stability(4).coefficients
    draws = (data[drawn_rows(len(data), 200, 0, number)[1]] for number in range(4))
    values = [padded(lp.select(formula(y), rows, **options).fit) for rows in draws]
    assert_allclose(found["median"], np.median(values, axis=0), rtol=1e-6)
    assert_allclose(found["full"], padded(chosen.full), rtol=1e-6)
    assert_allclose(found["std_error"], padded(chosen.full, "std_error"), rtol=1e-6)


def test_every_subsample_has_its_share_of_rare_events():
    events = np.arange(101) % 20 == 3
    draws = [drawn_rows(101, 50, 0, number, events)[0] for number in range(400)]
    assert {(len(set(rows)), events[rows].sum()) for rows in draws} == {(50, 2), (50, 3)}
    assert_allclose(np.bincount(np.concatenate(draws)) / 400, 50 / 101, atol=0.1)


def test_infinite_estimates_stay_infinite_and_spare_the_rest(zero_cell):
    chosen = lp.select("event ~ x + a + z * u", zero_cell, family="binomial", method="forward")
    stable, valid, average = chosen.stability(5), chosen.infer(), chosen.average()
    for result, table, column in [
        (stable, stable.coefficients, "upper"),
        (valid, valid.coefficients(), "estimate"),
        (average, average.coefficients(), "estimate"),
    ]:
        values = dict(table["term", column].rows())
        assert values.pop("atop") == -np.inf and np.isfinite(list(values.values())).all()
        assert "firth=True" in str(result)
    assert abs(stable.optimism) < 0.2 and "-inf" in str(chosen).lower()
    rest = lp.fit(
        "event ~ x + a + z * u", zero_cell.filter(pl.col("a") != "top"), family="binomial"
    )
    z = rest.coefficients().filter(term="amid")["z"].item()
    assert valid.coefficients().filter(term="amid")["z"].item() == pytest.approx(z)
    assert valid.tests().filter(term="a")["df", "chi_sq"].row(0) == (2, None)
    assert average.predict(zero_cell.filter(a="top"))["fit"].max() < 1e-6


@each_kind
def test_an_average_is_of_every_fit(data, y, options):
    average = lp.select(formula(y), data, method="forward", **options).average()
    subsets = [list(own) for size in range(4) for own in combinations(TERMS, size)]
    assert sorted(average.models["terms"].to_list()) == sorted(subsets)
    fits = [lp.fit(formula(y, terms), data, **options) for terms in average.models["terms"]]
    weights = average.models["weight"].to_numpy()
    assert_allclose(average.coefficients()["estimate"], weights @ [*map(padded, fits)], atol=1e-9)
    means = [fit.predict(data[:5])["fit"] for fit in fits]
    assert_allclose(average.predict(data[:5])["fit"], weights @ np.array(means))
    if y in ("event", "count"):  # with no θ to hold and no correction, the weights are the fits'
        own = np.exp(-(np.array([fit.stats.aic for fit in fits]) - fits[0].stats.aic) / 2)
        assert_allclose(weights, own / own.sum(), rtol=1e-5)
        assert_allclose(*(a.coefficients()[:, 1:] for a in (average, lp.average(fits))), atol=1e-6)


@each_kind
def test_valid_intervals_are_the_full_models_with_a_wider_z(data, y, options):
    chosen = lp.select(formula(y), data, method="forward", **options)
    valid = chosen.infer()
    found = valid.coefficients()
    full = chosen.full.coefficients().filter(pl.col("term").is_in(found["term"].implode()))
    assert (valid.method, valid.df, valid.sigma) == ("full", np.inf, None)
    assert_allclose(found["estimate", "std_error", "z"], full["estimate", "std_error", "z"])
    # The three candidates are nearly independent, so Šidák's constant is nearly exact.
    assert valid.constant == pytest.approx(stats.norm.isf((1 - 0.95 ** (1 / 3)) / 2), abs=0.02)
    assert_allclose(valid.tests()["chi_sq"], found["z"][1:] ** 2)
    assert "degrees of freedom" not in str(valid)


def test_what_infer_refuses_and_warns_of(data):
    chosen = lp.select("spread ~ x + z", data, family="poisson", method="forward")
    for method in ("simultaneous", "randomise"):
        with pytest.raises(lp.OptionError, match="is for least squares"):
            chosen.infer(method)
    assert "overdispersed" in str(chosen.infer())
    with pytest.raises(lp.DataError, match="firth=True"):
        lp.select("I(x > 3) ~ x + z", data, family="binomial", method="forward").infer()


@each_kind
def test_other_models_of_a_search_are_fits_of_its_family(data, y, options):
    rows = data.with_columns(u=pl.when(pl.col("firm") > 5).then("u"))
    chosen = lp.select(formula(y), rows, method="forward", **options)
    for found, on in [
        (chosen.at(1), rows.drop_nulls()),
        (chosen.smallest(0.1), rows.drop_nulls()),
        (chosen.refit(), rows),
    ]:
        assert_allclose(padded(found), padded(lp.fit(formula(y, found.terms), on, **options)))
    assert chosen.smallest(0).terms == TERMS


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "stepwise"},
        {"method": "forward", "criterion": "cv", "folds": 3},
        {"method": "backward", "criterion": "p", "missing": "regain"},
    ],
)
def test_a_pickled_search_answers_as_before(options, data):
    data = data.with_columns(z=pl.when(pl.int_range(pl.len()) % 7 > 0).then("z"))
    selection = lp.select("status ~ x + z + a", data, **options)
    again = pickle.loads(pickle.dumps(selection))
    assert str(again) == str(selection)
    assert again.models["deviance"].to_list() == pytest.approx(selection.models["deviance"])
    assert again.at(1).terms == selection.at(1).terms


def test_valid_intervals_come_as_odds_ratios():
    x, z, noise = np.random.default_rng(0).normal(size=(3, 300))
    data = {"x": x, "z": z, "y": 1.0 * (x > noise)}
    valid = lp.select("y ~ x + z", data, family="binomial").infer()
    logs, ratios = valid.coefficients(), valid.coefficients(exponentiate=True)
    scaled = ["estimate", "conf_low", "conf_high"]
    assert_allclose(ratios[scaled].to_numpy(), np.exp(logs[scaled].to_numpy()))
    assert ratios["p"].equals(logs["p"])
    assert f"{ratios['estimate'][1]:.3f}" in str(valid)
    with pytest.raises(lp.OptionError, match="logarithms of ratios"):
        lp.select("x ~ z", data).infer().coefficients(exponentiate=True)


def test_a_streamed_search_by_cross_validation_claims_no_proof(tmp_path):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 200))
    pl.DataFrame({"x": x, "z": z, "y": 1 * (x > noise)}).write_parquet(
        path := tmp_path / "a.parquet"
    )
    options = {"family": "binomial", "criterion": "cv", "folds": 3}
    assert lp.select("y ~ x + z", path, **options).optimal
    streamed = lp.select("y ~ x + z", lp.scan(path), **options)
    assert not streamed.optimal
    assert "Not proven: a proof needs the rows in memory" in str(streamed)
