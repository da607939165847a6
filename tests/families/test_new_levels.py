"""A level that a fit did not see is predicted by a real fit of the model without its factor."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lmpick as lp
from lmpick.sklearn import SubsetClassifier

pytestmark = pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")
NEW = pl.DataFrame({"x": [0.5, -1.0, 2.0], "g": ["new", "a", "new"], "h": ["p", "new", "new"]})


@pytest.fixture(scope="module")
def data():
    """The levels differ so much that one step of Newton's method would be far off."""
    rng, g = np.random.default_rng(0), np.arange(600) % 4
    x, h = rng.normal(size=600), rng.integers(2, size=600)
    eta = 0.5 * x + np.array([0.5, 0, -3, -30])[g] + h
    columns = {"x": x, "g": np.array([*"abcd"])[g], "h": np.array([*"pq"])[h]}
    won, count = rng.logistic(size=600) < eta, rng.poisson(np.exp(eta) * rng.gamma(2, 1, 600))
    return pl.DataFrame(columns | {"won": 1 * won, "count": count})


@pytest.mark.parametrize(
    ("y", "options"),
    [
        ("won", {"family": "binomial"}),
        ("won", {"family": "binomial", "firth": True}),
        ("count", {"family": "poisson"}),
        ("count", {"family": "negative_binomial"}),
    ],
)
def test_before_and_after_saving(data, y, options, tmp_path):
    smaller = [lp.fit(f"{y} ~ {terms}", data, **options) for terms in ("x + h", "x * g", "x")]
    expected = [fit.predict(NEW[row])["fit"][0] for row, fit in enumerate(smaller)]
    (fit := lp.fit(f"{y} ~ x * g + h", data, **options)).save(tmp_path / "model.json")
    for model in (fit, lp.load(tmp_path / "model.json")):
        assert_allclose(model.predict(NEW, unseen="average")["fit"], expected, rtol=1e-6)


def test_the_constant_stays_where_the_lost_factor_held_it(data):
    found = lp.fit("count ~ 0 + g + h + x", data, family="poisson").predict(
        NEW[0], unseen="average"
    )
    expected = lp.fit("count ~ h + x", data, family="poisson").predict(NEW[0])
    assert_allclose(found["fit"], expected["fit"], rtol=1e-6)


def test_held_out_levels_are_scored_alike(data):
    both = (lp.fit(f"won ~ {terms}", data, family="binomial") for terms in ("x + g", "x"))
    assert_allclose(*(fit.validate(by="g")["log_loss"][0] for fit in both), rtol=1e-6)


def test_a_classifier_does_the_same(data):
    model = SubsetClassifier(include=["x", "g"], unseen="average").fit(data["x", "g"], data["won"])
    expected = lp.fit("won ~ x", data, family="binomial").predict(NEW[0])["fit"]
    assert_allclose(model.predict_proba(NEW[0]["x", "g"])[:, 1], expected, rtol=1e-6)


def test_regained_rows_are_scored_as_they_are_predicted(data):
    gappy = data.with_columns(z=pl.when(pl.int_range(600) % 7 > 0).then(pl.col("x").sin()))
    options = {"method": "backward", "criterion": "p", "missing": "regain", "family": "binomial"}
    chosen, test = lp.select("won ~ x + g + z", gappy, **options), gappy.drop_nulls()
    test = test.with_columns(g=pl.lit("new"))
    chance, won = chosen.predict(test, unseen="average")["fit"].to_numpy(), test["won"].to_numpy()
    expected = -np.log(np.where(won, chance, 1 - chance)).mean()
    assert chosen.validate(test=test)["log_loss"][0] == pytest.approx(expected)
