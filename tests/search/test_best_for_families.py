"""`select` with a logistic or count response, against fitting every model."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import lmpick as lp
from lmpick.selection import deviances

TERMS = ["a", "b", "c", "g", "a:b"]
RESPONSES = {
    "event": ("event", "binomial", "", {}),
    "trials": ("cbind(won, lost)", "binomial", "", {}),
    "counts": ("count", "poisson", " + offset(log(w))", {}),
    "weighted counts": ("count", "poisson", "", {"weights": "w"}),
}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(3)
    a, b, c = rng.normal(size=(3, 200))
    level, w = rng.integers(4, size=200), rng.integers(1, 4, 200)
    eta = 0.8 * a + 0.4 * a * b + 0.2 * c + 0.3 * (level == 1)
    won = rng.binomial(6, expit(eta))
    event = (rng.random(200) < expit(eta)) & (level != 3)  # one level is separated
    count = rng.negative_binomial(3, 3 / (3 + w * np.exp(eta / 2)))
    columns = {"a": a, "b": b, "c": c, "g": [f"g{one}" for one in level], "w": w}
    return pl.DataFrame(columns | {"won": won, "lost": 6 - won, "event": event * 1, "count": count})


def admissible():
    for count in range(len(TERMS) + 1):
        for terms in itertools.combinations(TERMS, count):
            if "a:b" not in terms or {"a", "b"} <= set(terms):
                yield terms


@pytest.mark.parametrize("name", RESPONSES)
def test_every_model_is_ranked_as_its_own_fit_has_it(frame, name):
    response, family, offset, options = RESPONSES[name]

    def formula(terms):
        return f"{response} ~ {' + '.join(terms) or 1}{offset}"

    fits = [lp.fit(formula(terms), frame, family=family, **options) for terms in admissible()]
    found = lp.select(formula(TERMS), frame, family=family, criterion="aic", top=99, **options)
    assert found.optimal
    np.testing.assert_allclose(found.models["aic"], sorted(fit.stats.aic for fit in fits), 1e-9)


def test_the_negative_binomial_is_searched_at_the_largest_models_theta(frame):
    options = {"family": "negative_binomial", "criterion": "aic", "top": 3}
    formula = "count ~ " + " + ".join(TERMS)
    found = lp.select(formula, frame, **options)
    assert found.optimal
    # Stepwise fits its models by other code, with the same θ.
    steps = lp.select(formula, frame, method="stepwise", **options)
    assert found.terms == steps.terms
    assert found.models["score"][0] == pytest.approx(steps.models["score"][0], rel=1e-10)


@pytest.mark.parametrize("each_size", [False, True])
def test_without_the_rows_at_hand_the_same_model_is_found_and_not_called_proven(
    frame, each_size, tmp_path, monkeypatch
):
    formula, options = "event ~ (a + b + c)^2 + g", {"family": "binomial", "each_size": each_size}
    proven = lp.select(formula, frame, **options)
    frame.write_parquet(tmp_path / "rows.parquet")
    streamed = lp.select(formula, lp.scan(tmp_path / "rows.parquet", batch_rows=70), **options)
    monkeypatch.setattr(deviances, "PROOF_CELLS", 100)
    too_many = lp.select(formula, frame, **options)
    assert proven.optimal
    for found, reason in [(streamed, "these are streamed"), (too_many, "too large")]:
        assert (found.terms, found.optimal) == (proven.terms, False)
        text = " ".join(str(found).split())
        assert reason in text
        assert "proven optimal" not in text
        assert "time limit" not in text
