"""Influence against R, and the findings of `check`, for the families that iterate."""

import numpy as np
import polars as pl
import pytest
from families.cases import random_cases
from numpy.testing import assert_allclose
from scipy.special import expit

import lmpick as lp

CASES = list(random_cases(12, seed=1))
EACH = """
m <- {fit}
out[[{number}]] <- list(fitted = fitted(m), residual = residuals(m), leverage = hatvalues(m),
  std_residual = rstandard(m), student_residual = rstudent(m), cooks_distance = cooks.distance(m),
  dffits = dffits(m))
"""


def findings(formula, data, family, **options):
    return {f.kind: f for f in lp.fit(formula, data, family=family, **options).check()}


def test_influence_is_that_of_glm(data, ask_r):
    answers = ask_r("".join(EACH.format(fit=c.in_r, number=k) for k, c in enumerate(CASES, 1)))
    for case, expected in zip(CASES, answers, strict=True):
        found = case.fit(data).influence()
        assert found.columns == ["label", *expected]
        for name, values in expected.items():
            assert_allclose(found[name], values, rtol=2e-6, atol=1e-7, err_msg=f"{case} {name}")


def test_separated_rows_have_no_influence_and_change_no_other(data):
    cell = data.with_columns(event=pl.col("event") * (pl.col("a") != "top"))
    rest = (cell["a"] != "top").to_numpy()
    found = lp.fit("event ~ x + a", cell, family="binomial").influence()
    alone = lp.fit("event ~ x + a", cell.filter(rest), family="binomial").influence()
    for name in ("fitted", "leverage", "std_residual", "student_residual"):
        assert_allclose(found[name].filter(rest), alone[name], rtol=1e-6)
        assert_allclose(found[name].filter(~rest), 0, atol=1e-12)


@pytest.mark.parametrize("call", ["press", "box_cox", "breusch_pagan", "durbin_watson"])
def test_the_tests_of_least_squares_are_refused(data, call):
    with pytest.raises(lp.OptionError, match="is for least squares, not the poisson family"):
        getattr(lp.fit("count ~ x", data, family="poisson"), call)()


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("event ~ x + a + b * z", "binomial"),
        ("cbind(won, lost) ~ x + a + b * z", "binomial"),
        ("count ~ x + a + b * z + offset(log(years))", "poisson"),
        ("spread ~ x + a + b * z + offset(log(years))", "negative_binomial"),
    ],
)
def test_a_true_model_has_no_finding(data, formula, family):
    assert not findings(formula, data, family)


def test_curvature_is_the_score_test(data, ask_r):
    rao = ask_r(
        """m <- glm(pmax(event, abs(u) > 1.2) ~ x + u, binomial, d, control = tight)
        out <- c(anova(m, update(m, . ~ . + I(u^2)), test = "Rao")$Rao[2],
          sum(residuals(m, "pearson")^2) / df.residual(m))"""
    )
    bent = data.with_columns(y=pl.max_horizontal("event", pl.col("u").abs() > 1.2))
    found = findings("y ~ x + u", bent, "binomial")["curvature"]
    assert found.terms == ("u",)
    assert found.statistic == pytest.approx(rao[0] / max(rao[1], 1), rel=1e-6)


def test_overdispersion_and_excess_zeros(data):
    found = findings("spread ~ x + offset(log(years))", data, "poisson")
    assert 'family="negative_binomial"' in found["overdispersion"].message
    inflated = data.with_columns(y=(pl.col("count") + 4) * (pl.col("u") > -0.5))
    for family in ("poisson", "negative_binomial"):
        fit = lp.fit("y ~ x", inflated, family=family)
        mean, theta = fit.predict()["fit"].to_numpy(), fit.stats.theta
        expected = ((1 + mean / theta) ** -theta if theta else np.exp(-mean)).sum()
        (zeros,) = (f for f in fit.check() if f.kind == "excess_zeros")
        assert zeros.statistic == pytest.approx((inflated["y"] == 0).sum() / expected)
    assert "excess_zeros" not in findings("I(y / 3) ~ x", inflated, "poisson")  # no counts


def test_events_are_counted_against_the_candidates_of_a_search():
    rng = np.random.default_rng(3)
    rows = pl.DataFrame(rng.normal(size=(200, 8)), [f"x{j}" for j in range(8)])
    rows = rows.with_columns(y=rng.random(200) < expit(2 + rows["x0"].to_numpy()))
    chosen = lp.select("y ~ .", rows, family="binomial", method="forward")
    assert chosen.terms == ["x0"] and not findings("y ~ x0", rows, "binomial")
    (found,) = chosen.fit.check()
    assert (found.kind, found.statistic) == ("too_few_events", (~rows["y"]).sum() / 8)


def test_separation_is_named_and_is_no_exact_fit(data):
    cell = data.with_columns(count=pl.col("count") * (pl.col("a") != "top"), y=pl.col("x") > 3)
    assert findings("count ~ x + z + a", cell, "poisson")["separation"].terms == ("atop",)
    whole = findings("y ~ x + z", cell, "binomial")
    assert "firth=True" in whole["separation"].message and "exact_fit" not in whole
    assert "separation" not in findings("y ~ x + z", cell, "binomial", firth=True)


def test_dependent_rows_are_found_in_pearson_residuals(data):
    rng = np.random.default_rng(4)
    by_firm = rng.normal(0, 1.5, 40)[data["firm"]]
    drift = np.convolve(rng.normal(size=len(data) + 19), np.ones(20) / 2, "valid")
    for kind, eta in [("clustered", by_firm), ("serial_correlation", drift)]:
        rows = data.select("x", "firm", y=rng.random(len(data)) < expit(eta))
        assert kind in findings("y ~ x", rows, "binomial")
    assert not findings("event ~ x + z", data.sort("event"), "binomial")  # cases after controls


def test_one_surprising_row_is_no_overdispersion_and_no_cluster():
    rng = np.random.default_rng(5)
    x = np.sort(rng.normal(size=400))
    y = rng.poisson(np.exp(-3 + 2 * x))
    y[0] = 1
    rows = {"x": x, "y": y, "group_id": rng.integers(80, size=400)}
    fit = lp.fit("y ~ x", rows, family="poisson")
    assert fit.stats.dispersion > 2 and "overdispersed" not in str(fit)
    assert not {"overdispersion", "clustered"} & {found.kind for found in fit.check()}


def test_a_row_that_a_separated_fold_rules_out_leaves_the_calibration_slope_alone(data):
    rare = data.with_row_index().with_columns(
        g=pl.col("index") < 4,
        event=pl.when(pl.col("index") < 4).then(pl.col("index") == 0).otherwise("event"),
    )
    with_level, without = (
        lp.fit(f"event ~ x + z{term}", rare, family="binomial").validate()["calibration_slope"][0]
        for term in (" + g", "")
    )
    assert with_level == pytest.approx(without, abs=0.1)


def test_a_clean_check_names_only_what_it_could_test():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    won = random.binomial(5, expit(x))
    data = {"x": x, "y": random.binomial(1, expit(x)), "won": won, "g": np.arange(400) % 40}
    single = str(lp.fit("y ~ x", data, family="binomial", cluster="g").check())
    assert single.startswith("Nothing stands out")
    assert "clusters" not in single
    assert "overdispersion" not in str(lp.fit("y ~ x", data, family="binomial").check())
    shares = str(lp.fit("cbind(won, 5 - won) ~ x", data).check())
    assert "no overdispersion" in shares
    assert "clusters" in shares
