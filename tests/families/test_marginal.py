"""Means, pairs and slopes on the response's scale: against emmeans, and against `predict`."""

import numpy as np
import polars as pl
import pytest
from families.cases import Case, close, random_cases

import lmpick as lp


class Linear(Case):
    @property
    def in_r(self):
        weights = f", weights = {self.weights}" if self.weights else ""
        return f"lm({self.formula}, d{weights})"


# Older emmeans counts no trials of cbind, and no weights unless a term is a call, as factor(w) is.
CASES = [
    Case(f"{case.formula} + x + a * b + factor(w)", case.family, case.weights)
    for case in random_cases(12, seed=5)
    if "cbind" not in case.formula
] + [
    Linear("log(years) ~ x * a + b * factor(w)", "gaussian", None),
    Linear("log10(years) ~ x + a * b + factor(w)", "gaussian", "trials"),
    Linear("sqrt(years) ~ x + a + b", "gaussian", None),
]
EACH = """
m <- {fit}
for (w in c("equal", "proportional")) {{
  e <- emmeans(m, "a", weights = w, type = "response", nesting = NULL); p <- pairs(e)
  s <- emmeans(m, ~ x | b, at = list(x = mean(d$x) + 0:1 / 100), weights = w, nesting = NULL)
  s <- contrast(s, list(slope = c(-100, 100)))
  out[["{number}"]][[w]] <- list(means = ends(summary(e)), link = ends(summary(e, type = "link")),
    pairs = ends(confint(p, adjust = "sidak")), p = summary(p)$p.value, names = summary(p)$contrast,
    slopes = ends(confint(s)[-1]), slope_p = test(s)$p.value)
}}
"""
ENDS = ["estimate", "std_error", "conf_low", "conf_high"]


@pytest.fixture(scope="module")
def answers(ask_r):
    start = "library(emmeans); ends <- function(t) as.matrix(t[c(2, 3, 5, 6)])"
    return ask_r(start + "".join(EACH.format(fit=c.in_r, number=k) for k, c in enumerate(CASES)))


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case.formula for case in CASES])
def test_means_pairs_and_slopes_are_those_of_emmeans(number, answers, data):
    fit = CASES[number].fit(data)
    for weights, r in answers[str(number)].items():
        close(fit.means("a", weights=weights)[ENDS], r["link"])
        close(fit.means("a", scale="response", weights=weights)[ENDS], r["means"])
        close(fit.pairs("a", scale="response", weights=weights, adjust="sidak")[ENDS], r["pairs"])
        pairs = fit.pairs("a", scale="response", weights=weights)
        close(pairs["p"], r["p"])
        assert pairs["contrast"].to_list() == r["names"]
        slopes = fit.slopes("x", by="b", weights=weights, step=0.01)
        close(slopes[ENDS], r["slopes"])
        close(slopes["p"], r["slope_p"])


def test_proportional_weights_count_trials(data):
    one, other = (
        case.fit(data).means("a", weights="proportional")[ENDS]
        for case in (
            Case("cbind(won, lost) ~ a * b", "binomial", None),
            Case("share ~ a * b", "binomial", "trials"),
        )
    )
    close(one, other)


AVERAGED = [
    Case("event ~ x * b + I(x^2) + ns(years, 3) + a", "binomial", None),
    Case("cbind(won, lost) ~ log(x + 2) * z + b + a", "binomial", None),
    Case("spread ~ poly(x, 2):b + a + offset(log(x + 2))", "negative_binomial", "w"),
    Case("count ~ 0 + a + b + x", "poisson", None),
]
EFFECT = """
m <- {fit}; terms <- delete.response(terms(m)); w <- weights(m, "prior")
mean_at <- function(b, rows) {{
  f <- model.frame(terms, rows, xlev = m$xlevels); offset <- model.offset(f)
  family(m)$linkinv(drop(model.matrix(terms, f) %*% b) + if (is.null(offset)) 0 else offset) }}
effect <- function(b, rows, own, up, down) weighted.mean((mean_at(b, transform(rows, x = x + up)) -
  mean_at(b, transform(rows, x = x - down)))[own], w[own]) / (up + down)
both <- function(...) {{ b <- coef(m); s <- 3e-4 * sqrt(diag(vcov(m)))
  g <- apply(diag(s), 1, function(e) effect(b + e, ...) - effect(b - e, ...)) / (2 * s)
  c(effect(b, ...), sqrt(g %*% vcov(m) %*% g)) }}
out[[{number}]] <- list(both(d, TRUE, 1e-4, 1e-4), both(d, d$b == "v", 1e-4, 1e-4),
  both(transform(d, a = "top"), TRUE, 1e-4, 1e-4), both(d, TRUE, 1, 0))
"""


def test_average_marginal_effects_are_averaged_differences_of_rs_predictions(ask_r, data):
    code = "".join(EFFECT.format(fit=c.in_r, number=k) for k, c in enumerate(AVERAGED, 1))
    for case, r in zip(AVERAGED, ask_r(code), strict=True):
        fit = case.fit(data)
        for options, expected in zip(
            [{}, {"by": "b"}, {"at": {"a": "top"}}, {"step": 1}], r, strict=True
        ):
            found = fit.slopes("x", scale="response", **options)
            close(found["estimate", "std_error"].row(-1), expected)
        one, other = fit.slopes("x", by="b", scale="response")["estimate"]
        close(fit.pairs("b", slope="x", scale="response")["estimate"], [one - other])


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("log(years) ~ x * a", None),
        ("years ~ x * z", None),
        ("log(years) ~ x * z | firm", None),
        ("I(event * (a != 'lo')) ~ x * b + a", "binomial"),
        ("I(count * (a != 'lo')) ~ x * a", "poisson"),
    ],
)
def test_an_average_marginal_effect_is_the_slope_of_predict(formula, family, data):
    fit = lp.fit(formula, data, family=family)
    up, down = (
        fit.predict(data.with_columns(x=pl.col("x") + step), scale="response")["fit"].mean()
        for step in (1e-4, -1e-4)
    )
    close(fit.slopes("x", scale="response")["estimate"], [(up - down) / 2e-4])


def test_aliased_columns_leave_an_effect_in_each_level_identified(data):
    nested = data.with_columns(cell=pl.col("a") + pl.col("b"))
    one, other = (
        lp.fit(f"count ~ x + {terms}", nested, family="poisson").slopes(
            "x", by="a", scale="response"
        )
        for terms in ("a / cell", "a * b")
    )
    close(one[ENDS], other[ENDS])


def test_a_factors_effect_is_the_average_change_from_its_first_level(ask_r, data):
    case = Case("event ~ x * a + a * b", "binomial", None)
    r = ask_r(f"""m <- {case.in_r}; rows <- subset(d, b == "v")
    at <- function(level) {{ rows$a[] <- level; x <- model.matrix(~ x * a + a * b, rows)
      p <- plogis(drop(x %*% coef(m))); c(mean(p), colMeans(x * p * (1 - p))) }}
    g <- unname(at("top") - at("lo")); out <- c(g[1], sqrt(g[-1] %*% vcov(m) %*% g[-1]))""")
    found = case.fit(data).slopes("a", by="b", scale="response")
    assert found["contrast", "b"].row(-1) == ("top - lo", "v")
    close(found["estimate", "std_error"].row(-1), r)


def test_under_separation_a_mean_is_at_its_limit_and_a_ratio_of_two_such_is_unknown(data):
    zeros = data.with_columns(count=pl.col("count") * (pl.col("a") == "mid"))
    fit = lp.fit("count ~ a + x", zeros, family="poisson")
    rest = lp.fit("count ~ x", zeros.filter(a="mid"), family="poisson")
    middle = rest.predict({"x": [data["x"].mean()]})
    means = fit.means("a", scale="response")
    close(means["estimate", "std_error"], [[0, None], middle.row(0)[:2], [0, None]])
    close(fit.pairs("a", scale="response")["estimate"], [0, None, np.inf])
    close(fit.estimate("amid - atop", "atop", "x")["estimate"][:2], [np.inf, None])
    close(fit.test("a")["chi_sq"], fit.drop1()["chi_sq"][1:2])
    close(fit.test("x")["chi_sq"], rest.test("x")["chi_sq"])
    assert "separation" in str(means)


def test_where_every_row_is_separated_no_mean_has_an_error(data):
    fit = lp.fit("I(x > 3) ~ x", data, family="binomial")
    means = fit.means("x", at={"x": [2, 3, 4]}, scale="response")
    assert means["estimate", "std_error"].rows() == [(0, None), (None, None), (1, None)]
    assert fit.slopes("x", scale="response")["estimate"][0] is None


def test_tests_estimates_and_inflation_are_cars(ask_r, data):
    case = Case("cbind(won, lost) ~ x + z + a", "binomial", None)
    r = ask_r(f"""m <- {case.in_r}; s <- function(v) (v - mean(rep(v, d$trials))) /
      sqrt(cov.wt(cbind(v), d$trials, method = "ML")$cov[1] * 400 / 399)
    out <- list(car::linearHypothesis(m, c("amid = atop", "x = 0.5"))$Chisq[2], car::vif(m)[, 1],
      unlist(car::deltaMethod(m, "x + 2 * z")[1:2]),
      coef(summary(update(m, . ~ s(x) + s(z) + a)))[, 1:2])""")
    fit = case.fit(data)
    close(fit.test("amid = atop", "x = 0.5")["chi_sq"], r[:1])
    close(fit.vif()["gvif"], r[1])
    close(fit.estimate("x + 2*z")["estimate", "std_error"].row(0), r[2])
    close(fit.coefficients(standardised=True)["estimate", "std_error"], r[3])


def test_a_step_of_the_derivative_may_land_on_the_pole_of_a_logarithm():
    x = np.r_[2.0 ** np.arange(-3, 10), 3.0]
    fit = lp.fit("y ~ log(x)", {"x": x, "y": np.log(x) + np.cos(x)})
    exact = fit.coefficients()["estimate"][1] * np.mean(1 / x)
    assert fit.slopes("x", scale="response")["estimate"][0] == pytest.approx(exact)
