"""Seeded random formulas against glm, MASS::glm.nb, car, sandwich and brglm2."""

import numpy as np
import pytest
from families.cases import Case, random_cases
from numpy.testing import assert_allclose

import lmpick as lp

CASES = [*random_cases(24), Case("count ~ 0 + a + x", "poisson", None)]
ALIASED = Case("event ~ x + z + total + a", "binomial", None)
EACH = """
m <- {fit}; p <- predict(m, d[1:5, ], type = "response", se.fit = TRUE)
se <- function(v) sqrt(diag(v))
out[[{number}]] <- list(
  estimate = coef(m), std_error = se(vcov(m)), fit = p$fit, se_fit = p$se.fit,
  stats = list(deviance = deviance(m), null_deviance = m$null.deviance, aic = AIC(m), bic = BIC(m),
    log_lik = c(logLik(m)), df_residual = df.residual(m),
    dispersion = sum(residuals(m, "pearson")^2) / df.residual(m)),
  theta = m$theta, deviance = residuals(m), pearson = residuals(m, "pearson"),
  HC0 = se(vcovHC(m, "HC0")), HC1 = se(vcovHC(m, "HC1")), HC3 = se(vcovHC(m, "HC3")),
  cluster = se(vcovCL(m, d$firm)),
  HAC = se(NeweyWest(m, lag = 3, prewhite = FALSE, adjust = TRUE)),
  one = suppressWarnings(anova(m))$Deviance[-1],
  two = car::Anova(m)[[1]], drop = drop1(m, test = "Chisq")$LRT[-1],
  drop_aic = drop1(m)$AIC - extractAIC(m)[2] + AIC(m),
  wald = car::Anova(m, test.statistic = "Wald", vcov. = vcovHC(m, "HC0"))$Chisq)
"""


def close(found, expected):
    assert_allclose(np.array(found, float), np.array(expected, float), rtol=1e-6, atol=1e-9)


@pytest.fixture(scope="module")
def answers(ask_r):
    return ask_r("".join(EACH.format(fit=c.in_r, number=k) for k, c in enumerate(CASES, 1)))


@pytest.mark.parametrize("number", range(len(CASES)), ids=[case.formula for case in CASES])
def test_a_fit_and_its_tests_agree(number, answers, data):
    case, r = CASES[number], answers[number]
    fit = case.fit(data)
    found, predicted = fit.coefficients(), fit.predict(data[:5])
    for name in ("estimate", "std_error"):
        close(found[name], r[name])
    for name in ("fit", "se_fit"):
        close(predicted[name], r[name])
    close([getattr(fit.stats, name) for name in r["stats"]], [*r["stats"].values()])
    if r["theta"]:
        close(fit.stats.theta, r["theta"])
    for kind in ("deviance", "pearson"):
        close(fit.residuals(kind), r[kind])
    for kind in ("HC0", "HC1", "HC3"):
        close(fit.coefficients(robust=kind)["std_error"], r[kind])
    close(case.fit(data, cluster="firm").coefficients()["std_error"], r["cluster"])
    close(case.fit(data, robust="HAC", lags=3).coefficients()["std_error"], r["HAC"])
    close(fit.anova()["chi_sq"], r["one"])
    close(fit.anova(2)["chi_sq"], r["two"])
    close(fit.drop1()["chi_sq"][1:], r["drop"])
    close(fit.drop1()["aic"], r["drop_aic"])
    close(case.fit(data, robust="HC0").anova(2)["chi_sq"], r["wald"])


def test_an_aliased_column_has_no_estimate(ask_r, data):
    r = ask_r(f"m <- {ALIASED.in_r.replace('tight', 'list(epsilon = 1e-10)')}; out <- coef(m)")
    fit = ALIASED.fit(data)
    assert (fit.aliased, fit.separated) == (["total"], [])
    close(fit.coefficients()["estimate"], r)


def test_type_three_additions_blocks_and_comparisons(ask_r, data):
    r = ask_r("""
    f <- function(formula, ...) glm(formula, poisson, d, control = tight, ...)
    small <- f(count ~ x + a); large <- f(count ~ x + a * b)
    summed <- f(count ~ x + a * b, contrasts = list(a = contr.sum, b = contr.sum))
    out$three <- car::Anova(summed, type = 3)[[1]]
    out$add <- add1(small, ~ . + z + b, test = "Chisq")[c("Deviance", "AIC", "LRT")]
    out$pair <- anova(small, large, test = "Chisq")[2, c("Deviance", "Pr(>Chi)")]
    out$wald <- lmtest::waldtest(small, large, vcov = sandwich, test = "Chisq")$Chisq[2]
    g <- function(formula) glm.nb(formula, d, control = tight)
    out$theta <- anova(g(spread ~ x), g(spread ~ x + a))[2, "LR stat."]
    """)
    formulas = ("count ~ x + a", "count ~ x + a * b")
    small, large = (lp.fit(formula, data, family="poisson") for formula in formulas)
    close(large.anova(3)["chi_sq"][1:], r["three"])
    added = small.add1(["z", "b"])
    close(added["deviance", "aic"], [[row["Deviance"], row["AIC"]] for row in r["add"]])
    close(added["chi_sq"][1:], [row["LRT"] for row in r["add"][1:]])
    close(lp.compare(small, large)["chi_sq", "p"].row(1), [*r["pair"][0].values()][:2])
    blocks = [["x", "a"], ["b", "a:b"]]
    close(large.blocks(blocks)["chi_sq"][2], r["pair"][0]["Deviance"])
    robust = [lp.fit(formula, data, family="poisson", robust="HC0") for formula in formulas]
    close(lp.compare(*robust)["chi_sq"][1], r["wald"])
    close(robust[1].blocks(blocks)["chi_sq"][2], r["wald"])
    counts = [lp.fit(f"spread ~ {x}", data, family="negative_binomial") for x in ("x", "x + a")]
    close(lp.compare(*counts)["chi_sq"][1], r["theta"])


@pytest.mark.parametrize(
    ("formula", "rows"),
    [("event ~ x + z + a * b", 400), ("cbind(won, lost) ~ x + a", 30), ("I(x > 3) ~ x + a", 40)],
)
def test_firth_is_brglm2s_mean_bias_reduction(formula, rows, ask_r, data):
    r = ask_r(f"""
    m <- glm({formula}, binomial, d[1:{rows}, ], method = brglm2::brglmFit, type = "AS_mean",
      epsilon = 1e-12, maxit = 5000, slowit = 0.5)
    out <- list(coef(m), sqrt(diag(vcov(m))), deviance(m))""")
    fit = lp.fit(formula, data[:rows], family="binomial", firth=True)
    close(fit.coefficients()["estimate"], r[0])
    close(fit.coefficients()["std_error"], r[1])
    close(fit.stats.deviance, r[2])
    assert not fit.separated


@pytest.mark.parametrize("method", ["forward", "backward", "stepwise"])
@pytest.mark.parametrize(("response", "family"), [("event", "binomial"), ("count", "poisson")])
def test_greedy_searches_follow_step(method, response, family, ask_r, data):
    terms = "x + u + years + a * b + b:z + z"
    direction = {"stepwise": "both"}.get(method, method)
    r = ask_r(f"""
    begun <- glm({response} ~ {terms if method == "backward" else 1}, {family}, d, control = tight)
    out <- step(begun, ~ {terms}, direction = "{direction}", trace = 0)$anova$AIC""")
    chosen = lp.select(f"{response} ~ {terms}", data, family=family, method=method, criterion="aic")
    close(chosen.path["aic"], r)
    close(chosen.path["score"], r)
