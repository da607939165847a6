"""The exact search for logistic and count models against plain enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from deviance_cases import (
    KINDS,
    LOSSES,
    DevianceCase,
    assert_finds,
    check_random_deviance_case,
    deep_case,
    leading_by_monotonicity,
    random_deviance_case,
)
from subset_cases import leading

from lmpick.search.exact import driver, tree
from lmpick.search.exact.glm import engine
from lmpick.search.loss import Loss


@pytest.mark.parametrize("kind", KINDS)
def test_the_leaders_are_those_of_plain_enumeration(kind):
    for seed in range(20):
        check_random_deviance_case(kind, seed)


@pytest.mark.parametrize("kind", ["plain", "separated and dependent"])
def test_threads_that_trade_nodes_all_the_time_miss_nothing(kind, monkeypatch):
    monkeypatch.setattr(tree, "SLICE", 1)
    monkeypatch.setattr(tree, "SPLITTING", 2)
    monkeypatch.setattr(driver, "SHORT_WORK", 0)
    monkeypatch.setattr(driver, "usable_cores", lambda: 3)
    for seed in range(100, 106):
        check_random_deviance_case(kind, seed, units=(6, 9))


def test_a_new_basis_after_every_fixed_column_misses_nothing(monkeypatch):
    monkeypatch.setattr(engine, "COLLINEAR", 2.0)
    for seed in range(200, 212):
        check_random_deviance_case("separated and dependent", seed)


@pytest.mark.parametrize("seed", range(4))
def test_trees_deep_enough_for_the_cut_to_prune(seed, monkeypatch):
    # The proposals would find these optima themselves, and hide a bound that cut them off.
    monkeypatch.setattr(engine.Deviance, "fewest_columns", np.inf)
    case = deep_case(seed, 18)
    expected = leading_by_monotonicity(case, 4)
    for eager in (False, True):
        assert_finds(case.search(top=4, eager=eager), expected)


@pytest.mark.parametrize("seed", range(12))
def test_no_model_of_an_open_node_is_below_its_bound(seed, monkeypatch):
    """Most bounds decide nothing, so a false one would seldom change the leaders."""
    monkeypatch.setattr(tree, "SLICE", 1)
    monkeypatch.setattr(engine.Deviance, "fewest_columns", np.inf)
    case = deep_case(seed, 10)
    models = case.enumerate_all()
    held = np.array([np.isin(np.arange(10), model.units) for model in models])
    deviances, sizes = np.array([m.rss for m in models]), np.array([m.size for m in models])
    collect, beyond_the_fit = engine.DevianceDescent.collect, []

    def checking(descent, work):
        for branch in descent.open_branches():
            inside = ((held >= branch.fixed) & (held <= (branch.fixed | branch.free))).all(axis=1)
            bounds = branch.lower[sizes[inside]]
            live = np.isfinite(bounds)
            assert (bounds[live] <= deviances[inside][live] + 1e-7).all()
            beyond_the_fit.append((bounds[live] > deviances[inside].min(initial=np.inf)).any())
        return collect(descent, work)

    monkeypatch.setattr(engine.DevianceDescent, "collect", checking)
    assert_finds(case.search(top=20, threads=1, eager=True), leading(models, 20, each_size=False))
    assert any(beyond_the_fit)


def test_a_best_model_that_needs_a_huge_linear_predictor_is_found():
    # The difference of two columns separates the rows, some of them by only 1e-6.
    rng = np.random.default_rng(0)
    case = random_deviance_case(rng, "binary", units=(6, 7))
    n, p = 60, len(case.x.T)
    x, y = rng.normal(size=(n, p)), (rng.random(n) < 0.5) * 1.0
    first, second = case.problem.units[0][0], case.problem.units[1][0]
    x[:, second] = x[:, first] + (2 * y - 1) * np.geomspace(1e-6, 1, n)
    none = (frozenset(),) * 6
    problem = replace(case.problem, n=n, needs=none, forced=frozenset(), max_size=p, intercept=True)
    case = DevianceCase(problem, x, Loss(y, np.ones(n), np.zeros(n), False), 2.0 * np.arange(p + 1))
    (best,) = case.search().models
    assert best.units == (0, 1)
    assert best.rss < 1e-9


@pytest.mark.parametrize("name", LOSSES)
def test_after_a_time_out_the_enumerated_optimum_lies_within_the_gap(name, ticking, monkeypatch):
    ticking(1)
    monkeypatch.setattr(engine.Deviance, "fewest_columns", np.inf)
    unproven = 0
    for seed in range(3):
        case = random_deviance_case(np.random.default_rng(seed), name, separated=True, units=(8, 9))
        (best,) = leading(case.enumerate_all(), 1, each_size=False)
        for limit in (2, 6, 12, 24):
            proof = case.search(time_limit=limit, threads=1, eager=True)
            assert proof.bound <= best.score + 1e-7
            assert not proof.optimal or proof.models[0].units == best.units
            unproven += not proof.optimal
    assert unproven >= 4


def test_separating_models_tie_and_the_earliest_win_without_listing_them_all():
    rng = np.random.default_rng(1)
    case = deep_case(0, 30)
    x = rng.normal(size=(400, 30))
    y = (x[:, 20] > x[:, 25]) * 1.0
    units, none = tuple((column,) for column in range(30)), (frozenset(),) * 30
    problem = replace(case.problem, n=400, units=units, needs=none, max_size=30)
    loss = Loss(y, np.ones(400), np.zeros(400), poisson=False)
    proof = DevianceCase(problem, x, loss, 2.0 * np.arange(31)).search(each_size=True)
    others = [unit for unit in range(30) if unit not in (20, 25)]
    assert proof.optimal
    assert [model.units for model in proof.models[2:]] == [
        tuple(sorted([20, 25, *others[:extra]])) for extra in range(29)
    ]
