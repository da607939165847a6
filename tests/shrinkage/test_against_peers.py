"""The coefficients and the choice of penalty, against glmnet, scikit-learn and the definition."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.stats import nbinom
from sklearn.linear_model import ElasticNet, Ridge

import lmpick as lp

TERMS = "x + z + u + a + I(x * z)"
MATRIX = "with(d, cbind(x, z, u, a == 'lo', a == 'mid', a == 'top', x * z))"
# The response, lmpick's options, and glmnet's response and arguments.
CASES = [
    ("years", {}, "d$years"),
    ("count", {"weights": "w"}, "d$count, weights = d$w"),
    ("count", {"include": "u"}, "d$count, penalty.factor = c(1, 1, 0, 1, 1, 1, 1)"),
    ("status", {}, "d$status, 'binomial'"),
    ("cbind(won, lost)", {"family": "binomial"}, "cbind(d$lost, d$won), 'binomial'"),
    ("event", {"family": "binomial", "mixture": 0.3}, "d$event, 'binomial', alpha = 0.3"),
    ("count", {"family": "poisson", "weights": "w"}, "d$count, 'poisson', d$w, log(d$years)"),
    ("count", {"family": "poisson", "mixture": 0}, "d$count, 'poisson', alpha = 0"),
]
PENALTIES = [0.08, 0.01, 0.0005]


@pytest.fixture(scope="module")
def glmnet(ask_r):
    """glmnet scales its penalty factors to a mean of 1, which the penalties here undo."""
    code = "suppressMessages(library(glmnet))\n"
    for number, (_, options, given) in enumerate(CASES, 1):
        penalties = f"c{tuple(PENALTIES)} * {6 / 7 if 'include' in options else 1}"
        fit = f"glmnet({MATRIX}, {given}, lambda = {penalties}, thresh = 1e-22, maxit = 1e7)"
        code += f"out[[{number}]] <- t(as.matrix(coef({fit})))\n"
    return ask_r(code)


def estimates(selection, names):
    found = dict(selection.fit.coefficients().rows())
    return np.array([found.get(name, 0.0) for name in names])


@pytest.mark.parametrize("number", range(len(CASES)))
def test_the_coefficients_are_glmnets(data, glmnet, number):
    response, options, given = CASES[number]
    formula = f"{response} ~ {TERMS}" + " + offset(log(years))" * ("log(d$years)" in given)
    names = ["(Intercept)", "x", "z", "u", "alo", "amid", "atop", "I(x * z)"]
    method = "elastic_net" if "mixture" in options else "lasso"
    for penalty, expected in zip(PENALTIES, glmnet[number], strict=True):
        chosen = lp.select(formula, data, method=method, penalty=penalty, **options)
        assert_allclose(estimates(chosen, names), expected, atol=1e-7)


def matrix(rows, columns, seed=0, link=0.7):
    rng = np.random.default_rng(seed)
    x = link * rng.normal(size=(rows, 1)) + (1 - link) * rng.normal(size=(rows, columns))
    y = x[:, :4] @ [3, -2, 1, 1] + rng.normal(size=rows)
    x = x * rng.uniform(0.1, 30, columns) + 5
    return x, y, pl.DataFrame(x, [f"x{i}" for i in range(columns)]).with_columns(y=y)


@pytest.mark.parametrize("shape", [(80, 12), (40, 400)])
@pytest.mark.parametrize("mixture", [1, 0.5, 0.1, 0])
def test_the_elastic_net_is_scikit_learns(shape, mixture):
    x, y, frame = matrix(*shape, link=0.3)
    peer = ElasticNet(0.05, l1_ratio=mixture, tol=1e-11, max_iter=10**5)
    peer = (peer if mixture else Ridge(0.05 * len(y))).fit((x - x.mean(0)) / x.std(0), y)
    chosen = lp.select("y ~ .", frame, method="elastic_net", mixture=mixture, penalty=0.05)
    assert_allclose(estimates(chosen, frame.columns[:-1]) * x.std(0), peer.coef_, atol=1e-7)


@pytest.mark.parametrize(("shape", "link"), [((60, 50), 0.999), ((30, 700), 0.5), ((50, 9), 0.9)])
def test_the_whole_path_meets_the_conditions_for_a_minimum(shape, link):
    x, y, frame = matrix(*shape, link=link)
    x[:, 5] = 2 * x[:, 0]
    chosen = lp.select("y ~ .", frame.with_columns(x5=x[:, 5]), method="lasso")
    penalties = chosen.curve["penalty"].to_numpy()
    lines = chosen.path["estimate"].to_numpy().reshape(len(penalties), -1)
    residuals = y - lines[:, :1] - lines[:, 1:] @ x.T
    pulls = residuals @ ((x - x.mean(0)) / x.std(0)) / len(y) / penalties[:, None]
    inside = lines[:, 1:] != 0
    assert not inside[0].any()
    assert inside[1].any()
    assert_allclose(pulls[inside], np.sign(lines[:, 1:][inside]), atol=1e-4)
    assert np.abs(pulls).max() < 1 + 1e-4
    assert_allclose(lines[:, 1], 2 * lines[:, 6], rtol=1e-4)  # copies share their effect


def test_the_negative_binomial_maximises_its_penalised_likelihood(data):
    chosen = lp.select("spread ~ x + z + u", data, method="lasso", family="negative_binomial")
    x, y, theta = data["x", "z", "u"].to_numpy(), data["spread"].to_numpy(), chosen.fit.stats.theta
    mean, slopes = chosen.predict()["fit"].to_numpy(), estimates(chosen, "xzu")
    pulls = ((y - mean) * theta / (mean + theta)) @ (x / x.std(0)) / len(y) / chosen.penalty
    assert_allclose(pulls[slopes != 0], np.sign(slopes[slopes != 0]), atol=1e-5)
    best = minimize_scalar(lambda t: -nbinom.logpmf(y, t, t / (t + mean)).sum(), bounds=(0.1, 50))
    assert theta == pytest.approx(best.x, rel=1e-4)


@pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")
@pytest.mark.parametrize(
    ("formula", "options"),
    [
        (f"count ~ {TERMS}", {"weights": "w"}),
        (f"count ~ {TERMS}", {"cluster": "firm", "method": "ridge"}),
        (f"count ~ 0 + {TERMS}", {"order": "u", "method": "elastic_net"}),
        (f"status ~ {TERMS}", {"include": "a"}),
        (f"count ~ {TERMS} + offset(log(years))", {"family": "poisson", "method": "ridge"}),
        ("y ~ .", {}),
        ("I(y > 0) ~ .", {"family": "binomial"}),
    ],
)
def test_the_curve_is_that_of_a_plain_loop(data, formula, options):
    data = matrix(45, 300, link=0.2)[2] if "." in formula else data
    options = {"method": "lasso", "folds": 3} | options
    chosen = lp.select(formula, data, **options)
    curve, linear = chosen.curve, "rmse" in chosen.curve.columns
    place = curve["chosen"].arg_max()
    assert curve[place, 2] == pytest.approx(curve[:, 2].min(), rel=1e-8)
    for penalty, size, loss, std_error, _ in curve[[place, 5, len(curve) - 1]].rows():
        fixed = lp.select(formula, data, penalty=penalty, **options)
        found = fixed.validate(3, order=options.get("order", False))
        expected = found[curve.columns[2:4]].row(0)
        assert_allclose([loss, std_error], expected, rtol=1e-6 if linear else 1e-2)
        assert fixed.fit.stats.size == size or not linear


def test_the_one_standard_error_rule(data):
    chosen = lp.select(f"count ~ {TERMS}", data, method="lasso", criterion="cv")
    _, _, loss, std_error, _ = chosen.curve.sort("rmse").row(0)
    near = chosen.curve.filter(pl.col("rmse") ** 2 <= loss**2 + 2 * loss * std_error)
    assert chosen.penalty == near["penalty"].max() > near["penalty"].min()
