"""`curve()`, `curves=True` and `clamp=`."""

import datetime as dt
import itertools

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lmpick as lp


@pytest.fixture(scope="module")
def bent():
    rng, n = np.random.default_rng(5), 200
    x, z, u = rng.uniform(0, 4, (3, n))
    columns = {"x": x, "z": z, "u": u, "two": rng.integers(0, 2, n), "three": rng.integers(0, 3, n)}
    day = [dt.date(2020, 1, 1) + dt.timedelta(days) for days in range(n)]
    return pl.DataFrame(columns | {"y": (x - 2) ** 2 + z + rng.normal(size=n) / 2, "day": day})


def test_a_curve_completes_the_natural_spline_with_its_knots(bent):
    low, *inner, high = np.quantile(bent["x"], [0.05, 0.35, 0.65, 0.95]).tolist()
    spline = f"y ~ ns(x, knots = c{tuple(inner)}, Boundary.knots = c({low}, {high}))"
    fit, new = lp.fit("y ~ x + curve(x)", bent), {"x": [-0.5, 0.1, 2, 3.9, 4.5]}
    assert_allclose(fit.predict(new), lp.fit(spline, bent).predict(new), rtol=1e-9)
    assert_allclose(np.corrcoef(fit.model_matrix().to_numpy()[:, 1:].T), np.eye(3), atol=1e-12)
    assert f"has knots at {low:.12g}, {inner[0]:.12g}" in fit.equation()


def test_the_exact_search_bends_what_is_bent(bent):
    chosen = lp.select("y ~ x + z + two + three", bent, curves=True)
    ways = [["", name, f"{name} + curve({name})"] for name in ("x", "z", "three")] + [["", "two"]]
    models = (" + ".join(filter(None, ["y ~ 1", *own])) for own in itertools.product(*ways))
    best = min((lp.fit(model, bent) for model in models), key=lambda fit: fit.stats.bic)
    assert chosen.optimal
    assert chosen.terms == best.terms == ["x", "curve(x)", "z"]
    assert "curved in x." in str(chosen)
    assert "curve(two)" not in chosen.full.terms


def test_a_curve_needs_its_straight_term(bent):
    """The U shape has next to no straight part."""
    for method, criterion in [
        ("best", None),
        ("forward", None),
        ("stepwise", "p"),
        ("lasso", None),
    ]:
        terms = lp.select(
            "I(y - z) ~ x + u", bent, method=method, criterion=criterion, curves=True
        ).terms
        assert terms[0] == "x"
        assert terms[1].startswith("curve(x")


@pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")
def test_each_fold_learns_its_own_knots_and_ranges(bent):
    found = lp.select("y ~ x + z + u", bent, curves=True).validate(3).predictions()
    held = (found["fold"] == 1).to_numpy()
    own = lp.select("y ~ x + z + u", bent.filter(~held), curves=True).predict(bent.filter(held))
    assert_allclose(found["predicted"].filter(held), own["fit"], rtol=1e-9)


def test_clamping_holds_each_number_within_the_rows_used(bent, tmp_path):
    formula, rows = "y ~ x + I(x^2) + z + offset(u)", {"subset": "x < 3"}
    clamped, plain = lp.fit(formula, bent, clamp=True, **rows), lp.fit(formula, bent, **rows)
    clamped.save(tmp_path / "model.json")
    used = bent.filter(pl.col("x") < 3)
    held = {"x": [used["x"].max(), 1, 1], "z": [2, 2, used["z"].min()], "u": 99}
    for fit in (clamped, lp.load(tmp_path / "model.json")):
        with pytest.warns(lp.LmpickWarning, match=r"rows 1 and 3 \(2 of 3\) are clamped.* x and z"):
            found = fit.predict({"x": [3.5, 1, 1], "z": [2, 2, -9], "u": 99})
        assert_allclose(found, plain.predict(held), rtol=1e-12)
    with pytest.warns(lp.LmpickWarning, match="no prediction"):
        assert clamped.predict({"x": np.inf, "z": 1, "u": 0})["fit"][0] is None


def test_time_is_never_clamped(bent):
    def ranges(formula, **options):
        return set(lp.select(formula, bent, **options).full.record.design.schema.ranges)

    assert ranges("y ~ x + day", curves=True) == {"x", "day"}
    assert ranges("y ~ x + day", curves=True, order="day") == {"x"}
    assert ranges("y ~ x + day + weekdays(day) + factor(three)", clamp=True) == {"x"}
    assert ranges("y ~ x", curves=True, clamp=False) == ranges("y ~ x") == set()


def test_a_choice_with_few_rows_for_each_coefficient_says_so(bent):
    formula = "y ~ x + z + u + two + three"
    assert "under 3 rows for each" in str(lp.select(formula, bent[:14], criterion=0))
    assert "under 3 rows for each" not in str(lp.select(formula, bent[:15], criterion=0))
