"""Ratios, profile intervals and tables of logistic and count models."""

import numpy as np
import polars as pl
import pytest
from families.cases import Case, close, random_cases

import lmpick as lp

LIMITS = ["conf_low", "conf_high"]
CASES = [*random_cases(6, seed=3), Case("count ~ 0 + a + x", "poisson", None)]
# MASS interpolates its profile, so the limits are found here as roots.
PROFILE = """
limit <- function(m, j, range, level = 0.95) {
  x <- model.matrix(m); offset <- if (is.null(m$offset)) 0 else m$offset
  rise <- function(b) suppressWarnings(glm.fit(x[, -j, drop = FALSE], m$y, m$prior.weights,
    offset = offset + b * x[, j], family = family(m), control = tight))$deviance - deviance(m)
  uniroot(function(b) rise(b) - qchisq(level, 1), range, tol = 1e-11)$root }
limits <- function(m, ...) { b <- coef(m); s <- 3 * sqrt(diag(vcov(m)))
  t(sapply(seq_along(b), function(j)
    c(limit(m, j, b[j] - c(s[j], 0), ...), limit(m, j, b[j] + c(0, s[j]), ...)))) }
"""


def test_profile_limits_are_the_roots_that_r_finds(ask_r, data):
    each = (f"out[[{k}]] <- limits({c.in_r}, level = 0.9)\n" for k, c in enumerate(CASES, 1))
    for case, expected in zip(CASES, ask_r(PROFILE + "".join(each)), strict=True):
        found = case.fit(data).coefficients(0.9, intervals="profile", exponentiate=True)
        close(found[LIMITS], np.exp(expected))


def test_under_separation_one_limit_is_finite(ask_r, data):
    zeros, whole = Case("I(event * (a != 'top')) ~ x + a", "binomial", None), "I(x > 3) ~ x"
    r = ask_r(f"""{PROFILE} tight$epsilon <- 1e-12; m <- suppressWarnings({zeros.in_r})
    x <- d$x[1:30] - 3; loss <- function(a, b) 2 * sum(log1p(exp(-sign(x) * (a + b * x))))
    rise <- function(b) optimize(loss, c(-9, 9), b, tol = 1e-10)$objective - qchisq(0.95, 1)
    both <- c(limit(m, 2, c(-1, coef(m)[2])), limit(m, 2, c(coef(m)[2], 2)))
    out <- list(limit(m, 4, c(-4.5, -1)), both, uniroot(rise, c(1, 30), tol = 1e-11)$root)""")
    found = zeros.fit(data).coefficients(intervals="profile")[LIMITS]
    close(found.row(3), [-np.inf, r[0]])
    close(found.row(1), r[1])
    found = lp.fit(whole, data[:30], family="binomial").coefficients(intervals="profile")
    close(found[LIMITS].row(1), [r[2], np.inf])
    needless = lp.fit(f"{whole} + z", data[:30], family="binomial")
    assert needless.coefficients(intervals="profile")["conf_low"][2] == -np.inf


def test_firths_limits_are_those_of_the_penalised_likelihood(ask_r, data):
    r = ask_r("""d <- d[1:40, ]; x <- model.matrix(~ b, d); y <- d$event * (d$b == "u")
    loss <- function(b) { p <- plogis(drop(x %*% b))
      -2 * sum(dbinom(y, 1, p, log = TRUE)) - log(det(crossprod(x, x * p * (1 - p)))) }
    profile <- function(b) optimize(function(a) loss(c(a, b)), c(-9, 9), tol = 1e-10)$objective
    best <- optimize(profile, c(-9, 0), tol = 1e-10)
    rise <- function(b) profile(b) - best$objective - qchisq(0.95, 1)
    out <- sapply(c(-12, 2), function(b) uniroot(rise, c(best$minimum, b), tol = 1e-11)$root)""")
    fit = lp.fit("I(event * (b == 'u')) ~ b", data[:40], family="binomial", firth=True)
    close(fit.coefficients(intervals="profile")[LIMITS].row(1), r)


def test_an_odds_ratio_is_that_of_the_table_of_counts(data):
    odds = data.group_by("b").agg(odds=pl.sum("event") / (1 - pl.col("event")).sum()).sort("b")
    ratio, fit = odds["odds"][1] / odds["odds"][0], lp.fit("status ~ b", data)
    close(fit.coefficients(exponentiate=True)["estimate"], [odds["odds"][0], ratio])
    assert "odds_ratio" in str(fit)
    assert f"{ratio:.3f}"[:-1] in str(fit)
    assert lp.table(fit, exponentiate=True, digits=3).to_frame()[2, 1].startswith(f"{ratio:.3f}")


@pytest.mark.parametrize(
    ("formula", "options", "asked", "message"),
    [
        ("years ~ x", {}, {"exponentiate": True}, "logarithms of ratios"),
        ("status ~ x", {"robust": "HC0"}, {"intervals": "profile"}, 'intervals="wald"'),
        ("status ~ x", {}, {"intervals": "exact"}, "'wald' or 'profile'"),
        ("status ~ x", {}, {"intervals": "profile", "standardised": True}, r"scale\(x\)"),
    ],
)
def test_what_makes_no_sense_is_refused(formula, options, asked, message, data):
    with pytest.raises(lp.OptionError, match=message):
        lp.fit(formula, data, **options).coefficients(**asked)


def rows_of(table):
    return {name: cells for name, *cells in table.to_frame().rows()}


def test_families_stand_side_by_side(data):
    fits = [
        lp.fit("years ~ x + a", data),
        lp.fit("status ~ x + a", data),
        lp.fit("I(count * (a != 'top')) ~ x + a", data, family="poisson"),
    ]
    table = lp.table(*fits, exponentiate=True, intervals="profile")
    rows = rows_of(table)
    assert rows["Estimates"] == ["coefficient", "odds ratio", "rate ratio"]
    assert rows["Model"][1:] == ["Logistic", "Poisson"]
    slopes = [fit.coefficients()["estimate"][1] for fit in fits]
    shown = [float(cell.rstrip("*")) for cell in rows["x"]]
    assert shown == pytest.approx([slopes[0], *np.exp(slopes[1:])], abs=5e-4)
    assert rows["atop"][2] == "0.000"
    assert r"\infty" in lp.table(*fits).to_latex()


def test_standardised_coefficients_and_the_change_in_r_squared(data):
    small, large = lp.fit("total ~ x", data), lp.fit("total ~ x + count", data)
    other = lp.fit("years ~ x", data)
    rows = rows_of(lp.table(small, large, other, standardised=True, r_squared_change=True))
    assert rows["x"][0] == f"{np.corrcoef(data['x'], data['total'])[0, 1]:.3f}***"
    change = large.stats.r_squared - small.stats.r_squared
    assert rows["Change in R²"] == ["", f"{change:.3f}*", ""]
    assert 0.01 < large.test("count")["p"][0] < 0.05
    with pytest.raises(lp.OptionError, match="same response"):
        lp.table(small, other, r_squared_change=True)


def test_profile_limits_with_one_wild_value_are_where_the_test_rejects():
    rng = np.random.default_rng(1)
    x, z = rng.normal(size=(2, 60))
    y = rng.random(60) < 1 / (1 + np.exp(-0.3 * x - z))
    x[np.argmax(y)] = 1e5  # its deviance has a kink where the slope changes sign
    data = {"y": y, "x": x, "z": z}
    fit = lp.fit("y ~ x + z", data, family="binomial")
    line = fit.coefficients(intervals="profile").row(1, named=True)
    for limit in (line["conf_low"], line["conf_high"]):
        held = lp.fit("y ~ z + offset(o)", data | {"o": limit * x}, family="binomial")
        assert held.stats.deviance - fit.stats.deviance == pytest.approx(3.841458820694124)
