"""Robust and clustered errors, hypotheses, ANOVA and Box-Cox, against a real R."""

from itertools import product

import numpy as np
import pytest

import lmpick as lp

KINDS = {"classical": {}, "HC3": {"robust": "HC3"}, "cluster": {"cluster": "firm"}}
SETTINGS = list(product(KINDS, [None, "w"]))
FULL_RANK = [
    "y ~ a * b + x",
    "y ~ a * b * x",
    "y ~ poly(x, 2) * b + factor(k) + I(z > 0)",
    "y ~ a / x + b",
    "y ~ a + a:b + offset(z)",
    "y ~ 0 + a * b + x",
]
ALIASED = ["y ~ a * e + x", "y ~ x + z + total + a", "y ~ a * e * b", "y ~ size + firm + x"]
HYPOTHESES = [
    ["amid = atop"],
    ["x + 2*z = 1", "atop:bu = 0"],
    ["(Intercept) - 3 = 8 - x", "0.5 * factor(k)6 = factor(k)8 - 0.25"],
]
QUESTIONED = "y ~ x + z + a * b + factor(k)"
CHAIN = [
    "y ~ 0 + k + offset(z)",
    "y ~ k + x + offset(z)",
    "y ~ factor(k) + x + z",
    "y ~ factor(k) + x * a + z",
]

SCRIPT = """
d$b <- factor(d$b, c("v", "u"))
ordinary <- options("contrasts")
sums <- list(contrasts = c("contr.sum", "contr.poly"))
wald <- function(m, kind, hypotheses) {
  found <- linearHypothesis(m, hypotheses, vcov. = covariance(kind)(m), singular.ok = TRUE)
  c(found$Df[2], found$F[2], pf(found$F[2], found$Df[2], freedom(m, kind), lower.tail = FALSE))
}
for (kind in kinds) for (weighted in c(FALSE, TRUE)) {
  d$used <- if (weighted) d$w else 1
  fitted <- function(f) lm(as.formula(f), d, weights = used)
  step <- function(small, large) {
    m <- fitted(large)
    own <- names(which(!is.na(coef(m))))
    added <- diag(length(own))[!own %in% names(coef(fitted(small))), , drop = FALSE]
    wald(m, kind, added)[2:3]
  }
  own <- list()
  for (f in c(full_rank, aliased[1:3])) {
    m <- fitted(f)
    if (kind == "HC3" && max(hatvalues(m)) > 0.999) next
    own$coefficients[[f]] <- unclass(coeftest(m, covariance(kind)(m), freedom(m, kind)))[, ]
  }
  options(sums)
  for (f in c(full_rank, if (kind == "classical") aliased)) for (type in 2:3) {
    m <- fitted(f)
    found <- if (kind == "classical") Anova(m, type = type, singular.ok = TRUE)
      else Anova(m, type = type, vcov. = covariance(kind)(m))
    own$anova[[paste(type, f)]] <- list(term = rownames(found), df = found$Df,
      sum_sq = found[["Sum Sq"]], f = found[[grep("^F", names(found))]])
  }
  options(ordinary)
  m <- fitted(questioned)
  own$tests <- lapply(hypotheses, function(h) wald(m, kind, h))
  own$overall <- wald(m, kind, diag(length(coef(m)))[-1, ])
  weights <- setNames(0 * coef(m), names(coef(m)))
  weights[c("(Intercept)", "x", "atop:bu")] <- c(1, 2.5, -1)
  own$estimate <- c(sum(weights * coef(m)) + 3, sqrt(weights %*% covariance(kind)(m) %*% weights))
  own$drop1 <- rbind(step("y ~ a * e", "y ~ a * e + x"), step("y ~ a + e + x", "y ~ a * e + x"))
  own$add1 <- rbind(step("y ~ x + a", "y ~ x + a + e"), step("y ~ x + a", "y ~ x * a"))
  own$blocks <- rbind(step("y ~ 1", "y ~ a + b"), step("y ~ a + b", "y ~ a + b + x"))
  own$chain <- rbind(
    wald(fitted(chain[2]), kind, c("(Intercept) = 0", "x = 0"))[2:3],
    wald(fitted(chain[3]), kind, c("2 * factor(k)6 = factor(k)8", "z = 1"))[2:3],
    step(chain[3], chain[4]))
  m <- fitted("y ~ a + x + b")
  rows <- qr.R(m$qr)
  own$sequential <- t(sapply(1:3, function(i) wald(m, kind, rows[m$assign == i, , drop = FALSE])))
  spread <- function(v) sqrt(cov.wt(cbind(v), d$used, method = "ML")$cov[1] / (1 - 1 / nrow(d)))
  scaled <- function(v) (v - weighted.mean(v, d$used)) / spread(v)
  s <- transform(d, y = scaled(y), x = scaled(x), z = scaled(z), raw = x / spread(x))
  own$standardised <- lapply(
    c("y ~ x + a + z", "y ~ x * z + x * a", "y ~ a + a:x", "y ~ x + I(x^2)", "y ~ raw + raw:z"),
    function(f) {
      m <- lm(as.formula(f), s, weights = used)
      unclass(coeftest(m, covariance(kind)(m), freedom(m, kind)))[, ]
    })
  out[[paste(kind, weighted)]] <- own
}
"""


def r_vector(texts):
    return "c(" + ", ".join(f'"{text}"' for text in texts) + ")"


@pytest.fixture(scope="module")
def answers(ask_r):
    vectors = {"kinds": KINDS, "full_rank": FULL_RANK, "aliased": ALIASED, "chain": CHAIN}
    lines = [f"{name} <- {r_vector(texts)}" for name, texts in vectors.items()]
    lines += [f"hypotheses <- list({', '.join(map(r_vector, HYPOTHESES))})"]
    return ask_r("\n".join([*lines, f'questioned <- "{QUESTIONED}"', SCRIPT]))


@pytest.fixture(params=SETTINGS, ids=lambda pair: f"{pair[0]}-{pair[1]}")
def case(request, answers, study):
    """A way to fit a formula, and R's answers under the same weights and errors."""
    kind, weights = request.param

    def fitted(formula):
        return lp.fit(formula, study, weights=weights, factors={"b": "v"}, **KINDS[kind])

    return fitted, answers[f"{kind} {'TRUE' if weights else 'FALSE'}"]


def agree(ours, theirs, atol=0.0):
    ours = ours.to_numpy() if hasattr(ours, "to_numpy") else ours
    np.testing.assert_allclose(np.array(ours, float), np.array(theirs, float), 1e-8, atol)


def test_coefficients(case):
    fitted, r = case
    for formula, expected in r["coefficients"].items():
        table = fitted(formula).coefficients().drop_nulls("estimate")
        agree(table["estimate", "std_error", "t", "p"], expected)


def test_types_two_and_three(case):
    fitted, r = case
    for key, expected in r["anova"].items():
        fit = fitted(key[2:])
        table = fit.anova(type=int(key[0]))
        if fit.aliased:  # car then leaves the intercept out
            table = table.filter(table["term"] != "(Intercept)")
        assert table["term"].to_list() == expected["term"], key
        assert table["df"].to_list()[:-1] == expected["df"][:-1], key
        tested = table["df"].to_numpy() > 0
        agree(table["f"].filter(tested), np.array(expected["f"], float)[tested])
        assert table["f"].filter(~tested).is_null().all()
        if expected["sum_sq"]:
            sums = np.array(expected["sum_sq"], float)[tested]
            agree(table["sum_sq"].filter(tested), sums)
            agree(table["partial_eta_squared"].filter(tested)[:-1], (sums / (sums + sums[-1]))[:-1])


def test_hypotheses_and_combinations(case):
    fitted, r = case
    fit = fitted(QUESTIONED)
    for texts, expected in zip(HYPOTHESES, r["tests"], strict=True):
        agree(fit.test(*texts)["df", "f", "p"], [expected])
    agree([fit.stats.df_model, fit.stats.f, fit.stats.f_p], r["overall"])
    found = fit.estimate("(Intercept) + 5 * x / 2 - `atop:bu` + 3")
    agree(found["estimate", "std_error"], [r["estimate"]])


def test_tests_of_terms_follow_the_errors(case):
    fitted, r = case
    agree(fitted("y ~ a * e + x").drop1()["f", "p"][1:], r["drop1"])
    agree(fitted("y ~ x + a").add1("e + x:a")["f", "p"][1:], r["add1"])
    agree(fitted("y ~ x + a + b").blocks([["a", "b"], "x"])["f", "p"][1:], r["blocks"])
    agree(fitted("y ~ a + x + b").anova()["df", "f", "p"][:-1], r["sequential"])
    fits = [fitted(formula) for formula in CHAIN]
    for place, expected in enumerate(r["chain"]):
        agree(lp.compare(*fits[place : place + 2])["f", "p"][1:], [expected])
        agree(lp.compare(fits[place + 1], fits[place])["f", "p"][1:], [expected])


def test_standardised_coefficients(case):
    fitted, r = case
    # In the last, centring x would change the model, so it is only scaled.
    formulas = ["x + a + z", "x * z + x * a", "a + a:x", "x + I(x^2)", "x + x:z"]
    for terms, expected in zip(formulas, r["standardised"], strict=True):
        table = fitted(f"y ~ {terms}").coefficients(standardised=True)
        agree(table["estimate", "std_error", "t", "p"], expected)


BOX_COX = """
for (f in c("y ~ x + a * e", "I(y^3) ~ x + z + total", "exp(y) ~ x + z", "y ~ 0 + x + k")) {
  m <- lm(as.formula(f), d, y = TRUE)
  y <- m$y / exp(mean(log(m$y)))
  x <- model.matrix(m)
  profiles <- list(
    plain = function(power) boxcox(m, power, plotit = FALSE, eps = 1e-9)$y,
    # MASS does not weight the response, so the weighted profile is written out.
    w = function(power) c(logLik(lm(I((y^power - 1) / power) ~ 0 + x, weights = d$w))))
  for (name in names(profiles)) {
    height <- profiles[[name]]
    best <- optimize(height, c(-3, 4), maximum = TRUE, tol = 1e-10)
    excess <- function(power) height(power) - best$objective + qchisq(0.9, 1) / 2
    ends <- sapply(c(-6, 6), function(end) uniroot(excess, c(best$maximum, end), tol = 1e-12)$root)
    out[[name]][[f]] <- c(best$maximum, ends)
  }
}
"""


def test_box_cox(ask_r, study):
    for name, formulas in ask_r(BOX_COX).items():
        for formula, (power, *limits) in formulas.items():
            found = lp.fit(formula, study, weights={"w": "w"}.get(name)).box_cox(level=0.9)
            assert found.power == pytest.approx(power, abs=1e-6)  # the top of a curve is flat
            agree([found.conf_low, found.conf_high], limits)


def test_two_way_clusters(study, ask_r):
    """With a coefficient for each cluster of one kind, some variances come out negative."""
    expected = ask_r("""
      for (f in c("y ~ x + z + a", "y ~ x + z + factor(size)")) {
        m <- lm(as.formula(f), d, weights = w)
        out[[f]] <- vcovCL(m, d[c("firm", "k")])
        out[[paste(f, "+ 1")]] <- vcovCL(m, d[c("e", "size")])
      }""")
    negative = 0
    for formula, covariance in expected.items():
        cluster = ["e", "size"] if formula.endswith("+ 1") else "firm, k"
        fit = lp.fit(formula, study, weights="w", cluster=cluster)
        np.testing.assert_allclose(fit.vcov(), covariance, rtol=1e-8, atol=1e-12)
        variances = np.diagonal(covariance)
        std_errors = np.sqrt(np.where(variances > 0, variances, np.nan))
        np.testing.assert_allclose(fit.coefficients()["std_error"], std_errors, rtol=1e-8)
        if variances[1] > 0:
            t = fit.coefficients()["t"][1]
            assert fit.test("x = 0")["f"].item() == pytest.approx(t**2)
        negative += (variances < 0).any()
        assert ("two-way variance is not" in " ".join(str(fit).split())) == (variances < 0).any()
    assert negative
