"""The short cuts for designs of hundreds of columns, against plain algebra on dense matrices."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from threadpoolctl import threadpool_limits

import lmpick as lp
from lmpick.linalg.echelon import staircase_root
from lmpick.linalg.triangle import Triangle
from lmpick.search.setup import problem_of
from lmpick.search.workspace import Workspace

LEVELS = 300
FORMULAS = ["y ~ a + b + kind + site", "y ~ site + a + kind + b", "y ~ 0 + site + a + b"]


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    site = np.r_[np.arange(LEVELS).repeat(2), rng.integers(LEVELS, size=600)]
    a, b, noise = rng.normal(size=(3, len(site))) + rng.normal(size=(3, LEVELS))[:, site]
    return pl.DataFrame(
        {
            "y": a + noise,
            "a": a + 100,
            "b": b,
            "kind": rng.choice(list("pqr"), len(site)),
            "site": [f"s{level}" for level in site],
            "w": rng.uniform(0.5, 2, len(site)),
        }
    )


def dense(fit, data):
    """The weighted design and response, and which columns are the large factor's."""
    names, root = fit.coefficients()["term"], np.sqrt(data["w"].to_numpy())
    x = fit.model_matrix().select(names.to_list()).to_numpy()
    return x * root[:, None], data["y"].to_numpy() * root, names.str.starts_with("site").to_numpy()


def rss(x, y):
    return np.sum((y - x @ np.linalg.lstsq(x, y)[0]) ** 2)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_factor_of_many_levels(formula, data):
    fit = lp.fit(formula, data, weights="w")
    x, y, own = dense(fit, data)
    q, r = np.linalg.qr(x)
    assert fit.coefficients()["estimate"].to_numpy() == pytest.approx(np.linalg.solve(r, q.T @ y))
    leverage, variance = (q**2).sum(axis=1), rss(x, y) / (len(y) - len(r))
    np.testing.assert_allclose(fit.influence()["leverage"], leverage, 1e-10)
    expected = np.sqrt(variance * leverage / data["w"].to_numpy())
    np.testing.assert_allclose(fit.predict(data)["se_fit"], expected, 1e-10)
    f = (rss(x[:, ~own], y) - rss(x, y)) / own.sum() / variance
    assert fit.test("site")["f"][0] == pytest.approx(f, 1e-10)


@pytest.mark.parametrize("formula", FORMULAS[:2])
def test_its_variance_inflation(formula, data):
    fit = lp.fit(formula, data, weights="w")
    x, _, own = dense(fit, data)
    centred, own = np.linalg.qr(x)[1][1:, 1:], own[1:]
    parts = [np.linalg.slogdet(part.T @ part)[1] for part in (centred[:, own], centred[:, ~own])]
    expected = np.exp(sum(parts) - np.linalg.slogdet(centred.T @ centred)[1])
    assert fit.vif().filter(term="site")["gvif"][0] == pytest.approx(expected, 1e-8)


def test_a_slope_for_each_level(data):
    fit = lp.fit("y ~ a + b:site", data, weights="w")
    q = np.linalg.qr(dense(fit, data)[0])[0]
    np.testing.assert_allclose(fit.influence()["leverage"], (q**2).sum(axis=1), 1e-10)


@pytest.mark.parametrize("formula", [FORMULAS[0], "y ~ a + I(2 * a) + site"])
def test_a_large_model_is_saved_compactly_and_whole(formula, data, tmp_path):
    with threadpool_limits(1):  # BLAS rounds by how it splits its work
        fit, path = lp.fit(formula, data, robust="HC1"), tmp_path / "model.json"
        fit.save(path)
        assert lp.load(path).predict(data).equals(fit.predict(data))
    matrices = 2 if fit.aliased else 1.5  # whole squares
    assert path.stat().st_size < 13 * matrices * LEVELS**2


def test_a_triangle_without_some_columns():
    rng = np.random.default_rng(1)
    matrix = np.delete(np.triu(rng.normal(size=(400, 400))), [0, 7, 150, 151], axis=1)
    root = staircase_root(matrix)
    assert not np.tril(root, -1).any()
    np.testing.assert_allclose(root.T @ root, matrix.T @ matrix, atol=1e-10)


@pytest.mark.parametrize("closeness", [1.0, 1e-7])
def test_a_large_model_moves_as_if_fitted_afresh(closeness):
    rng = np.random.default_rng(2)
    rows = rng.normal(size=(300, 161))
    rows[:, 1] = rows[:, 0] + closeness * rows[:, 1]
    units = [*([j] for j in range(78)), [78, 79], range(80, 160)]
    problem = problem_of(Triangle.empty(161).extended(rows), True, units)
    space = Workspace(problem, range(80))
    for unit in [5, 1, 40, 5, 77, 78, 2, 79, 40, 9]:
        space.after_dropping(np.array(space.members))
        (space.drop if unit in space.members else space.add)(unit)
        some = [space.members[place] for place in (0, 20, -2, -1)]
        expected = [problem.measure(set(space.members) - {gone}) for gone in some]
        found = np.transpose(space.after_dropping(np.array(some)))
        np.testing.assert_allclose(found, expected, 1e-8)


@pytest.mark.parametrize("rest", ["", "+ I(x1 - x2)", "+ kind - 1", "| kind"])
@pytest.mark.parametrize("step", [1, -1])
def test_many_nested_models_are_as_if_fitted_one_by_one(rest, step, monkeypatch):
    rng = np.random.default_rng(3)
    names = [f"x{j}" for j in range(14)]
    data = pl.DataFrame(rng.normal(size=(60, 15)) + 5, [*names, "y"], orient="row")
    data = data.with_columns(kind=rng.choice(list("pqr"), 60))
    formula = f"y ~ {' + '.join(names)} {rest}"
    fit = lp.fit(formula, data)

    def tables():
        forward = lp.select(formula, data, method="forward")
        return [
            fit.blocks(fit.terms[::step]),
            *(of.validate(folds=3).by_size for of in (fit, forward)),
        ]

    together = tables()
    monkeypatch.setattr("lmpick.linalg.solve.FEWEST_NESTED", 1000)
    for one, other in zip(together, tables(), strict=True):
        assert_frame_equal(one, other, rel_tol=1e-9, abs_tol=1e-11)


def test_its_comparison_and_its_checks(data):
    data = data.with_columns(y=pl.col("y") + 20, w=1.0)
    large, small = (lp.fit(f"y ~ a + {rest}", data) for rest in ["b + site", "site"])
    x, y, _ = dense(large, data)
    squares = large.residuals().to_numpy() ** 2
    expected = len(y) * (1 - rss(x, squares) / rss(x[:, :1], squares))
    assert large.breusch_pagan().studentized.statistic == pytest.approx(expected, 1e-9)
    f = (small.stats.rss - large.stats.rss) / large.stats.sigma**2
    assert lp.compare(small, large)["f"][1] == pytest.approx(f, 1e-8)
    # The same names with other values do not nest.
    other = lp.fit("y ~ a + site", data.with_columns(pl.col("a") ** 2))
    assert lp.compare(other, large)["f"][1] is None
    power = large.box_cox().power
    relative = y / np.exp(np.log(y).mean())
    near = [rss(x, relative**at / at) for at in power + np.array([-0.01, 0, 0.01])]
    assert np.argmin(near) == 1
