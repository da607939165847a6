"""The exact search against plain enumeration."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import hadamard
from subset_cases import Case, correlated, enumerate_all, leading, random_case

from lmpick.search.criteria import ScoreInputs, criterion_of
from lmpick.search.exact import best_subsets, branches, driver, tree

CRITERIA = ["bic", "aic", "aicc", "cp", "adj_r2", "r2", "press", 0.7, 9.0]
KINDS = {
    "plain": {},
    "dependent": {"dependent": True},
    "wide": {"wide": True},
    "wide and dependent": {"wide": True, "dependent": True},
    "exact fit": {"exact": True},
    "exact fit and dependent": {"exact": True, "dependent": True},
    "condition 1e3": {"condition": 1e3},
    "condition 1e5": {"condition": 1e5},
    "condition 1e7": {"condition": 1e7},
    "condition 1e8": {"condition": 1e8},
}


def assert_proves(proof, expected):
    assert [(m.units, m.size) for m in proof.models] == [(m.units, m.size) for m in expected]
    assert (proof.optimal, proof.gap) == (True, 0)
    assert proof.bound == min((model.score for model in proof.models), default=np.inf)


def check_random_case(kind, seed, **shape):
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    case = random_case(rng, **KINDS[kind], **shape)
    options = {"top": int(rng.choice([1, 1, 2, 5, 12])), "each_size": bool(rng.random() < 0.4)}
    criterion = case.criterion(CRITERIA[seed % len(CRITERIA)])
    expected = leading(enumerate_all(case, criterion), **options)
    # QR and the SVD each err by the condition number times the rounding of the response.
    blur = 1e-14 * KINDS[kind].get("condition", 1e3) * np.linalg.norm(case.y)
    for eager in (False, True):
        proof = best_subsets(case.problem, criterion, eager=eager, **options)
        assert_proves(proof, expected)
        lengths = [np.sqrt([model.rss for model in found]) for found in (proof.models, expected)]
        np.testing.assert_allclose(*lengths, rtol=0, atol=blur)


@pytest.mark.parametrize("kind", KINDS)
def test_the_leaders_are_those_of_plain_enumeration(kind):
    for seed in range(45):
        check_random_case(kind, seed)


@pytest.mark.parametrize("kind", ["plain", "dependent", "wide", "condition 1e5"])
def test_threads_that_trade_nodes_all_the_time_miss_nothing(kind, monkeypatch):
    monkeypatch.setattr(tree, "SLICE", 1)
    monkeypatch.setattr(tree, "SPLITTING", 2)
    monkeypatch.setattr(driver, "SHORT_WORK", 0)
    monkeypatch.setattr(driver, "usable_cores", lambda: 3)
    for seed in range(100, 109):
        check_random_case(kind, seed, units=(7, 10))


FORCED_ON = {
    "factors all the way down": (branches, "SAFE_ROUNDING", (0.0, 0.0)),
    "factors that soon turn to cross-products": (branches, "_two_sided", lambda *_: None),
    "no inverse": (branches, "_worth_enumerating", lambda *_: True),
    "nothing but splitting": (branches, "WIDEST", 0),
}


@pytest.mark.parametrize("way", FORCED_ON)
@pytest.mark.parametrize("kind", ["plain", "dependent", "wide and dependent", "condition 1e7"])
def test_each_kind_of_node_misses_nothing_when_it_is_forced_on(way, kind, monkeypatch):
    monkeypatch.setattr(branches, "_worth_enumerating", lambda *_: False)
    monkeypatch.setattr(*FORCED_ON[way])
    for seed in range(400, 409):
        check_random_case(kind, seed, units=(5, 9))


def test_a_stack_too_short_for_the_tree_misses_nothing(monkeypatch):
    monkeypatch.setattr(driver, "STACK_BYTES", 0)
    for seed in range(200, 218):
        check_random_case("plain", seed, units=(6, 10))


def test_the_local_search_offers_only_admissible_models(monkeypatch):
    monkeypatch.setattr(tree.Engine, "fewest_columns", 1)
    monkeypatch.setattr(tree.Engine, "fewest_units", 1)
    for seed in range(300, 318):
        check_random_case("plain", seed)
        check_random_case("dependent", seed)


def check_near_the_floors(seed):
    rng = np.random.default_rng(seed)
    case = random_case(rng, condition=1e6, dependent=seed % 3 == 0)
    tolerances = 10 ** rng.uniform(-7, -4.5, len(case.problem.tolerances))
    case.problem = replace(case.problem, tolerances=tolerances)
    criterion, each_size = case.criterion(CRITERIA[seed % 2]), seed % 4 < 2
    expected = leading(enumerate_all(case, criterion, by_measure=True), 3, each_size)
    assert_proves(best_subsets(case.problem, criterion, top=3, each_size=each_size), expected)


def test_columns_so_near_their_floors_that_the_rank_depends_on_the_model():
    for seed in range(40):
        check_near_the_floors(seed)


def rss_of_every_model(x, y, width):
    """By Gram-Schmidt down the full binary tree. Bit u of a position says that unit u is in."""
    left = np.linalg.qr(np.column_stack([x, y]), mode="r").T[None]
    for _ in range(x.shape[1] // width):
        with_it = left
        for _ in range(width):
            basis = with_it[:, :1] / np.linalg.norm(with_it[:, :1], axis=2, keepdims=True)
            with_it = with_it[:, 1:] - (with_it[:, 1:] * basis).sum(axis=2, keepdims=True) * basis
        left = np.concatenate([left[:, width:], with_it])
    return (left[:, 0] ** 2).sum(axis=1)


@pytest.mark.parametrize(("width", "rho"), [(1, 0.0), (1, 0.5), (1, 0.9), (2, 0.5), (3, 0.8)])
@pytest.mark.parametrize("seed", range(3))
def test_trees_deep_enough_for_the_perspective_cut_to_prune(width, rho, seed, monkeypatch):
    # The local search would find these optima itself, and hide a bound that cut them off.
    monkeypatch.setattr(tree.Engine, "fewest_columns", np.inf)
    units = (20 if (seed, rho) == (0, 0.5) else 18) if width == 1 else 17 - width
    case = Case(*correlated(seed, 120, units * width, rho, 6, 3.5), [width] * units)
    rss = rss_of_every_model(case.x, case.y, width)
    sizes = width * np.bitwise_count(np.arange(len(rss))).astype(int)
    for name, top, each_size in [("aic", 1, False), ("bic", 8, False), ("cp", 2, True)]:
        criterion = case.criterion(name)
        order = np.argsort(criterion.score(rss, sizes))
        contests = [order[sizes[order] == s] for s in np.unique(sizes)] if each_size else [order]
        expected = [int(bits) for ranked in contests for bits in ranked[:top]]
        for eager in (False, True):
            proof = best_subsets(case.problem, criterion, top=top, each_size=each_size, eager=eager)
            assert [sum(1 << unit for unit in model.units) for model in proof.models] == expected


def linked_case(seed, units):
    """Columns that are much alike, under random needs, and which models those admit."""
    rng = np.random.default_rng(seed)
    needs = {unit: set() for unit in range(units)}
    order = rng.permutation(units).tolist()
    for place, unit in enumerate(order[4:], 4):
        for margin in rng.choice(order[: 4 if seed % 2 else place], 1 + seed % 2).tolist():
            needs[unit] |= {margin} | needs[margin]
    bits = np.arange(2**units)
    admitted = np.ones(len(bits), bool)
    for unit, needed in needs.items():
        mask = sum(1 << margin for margin in needed)
        admitted &= (bits >> unit & 1 == 0) | (bits & mask == mask)
    return needs, admitted


@pytest.mark.parametrize(("width", "rho"), [(1, 0.3), (1, 0.99), (2, 0.7)])
@pytest.mark.parametrize("seed", range(4))
def test_prices_shared_along_the_needs_cut_nothing_off(width, rho, seed, monkeypatch):
    monkeypatch.setattr(tree.Engine, "fewest_columns", np.inf)
    units = 18 if width == 1 else 17 - width
    needs, admitted = linked_case(seed, units)
    case = Case(*correlated(seed, 120, units * width, rho, 6, 3.5), [width] * units, needs)
    rss = rss_of_every_model(case.x, case.y, width)
    sizes = width * np.bitwise_count(np.arange(len(rss))).astype(int)
    for name, top in [("aic", 1), ("bic", 8), (0.7, 3)]:
        criterion = case.criterion(name)
        expected = np.argsort(np.where(admitted, criterion.score(rss, sizes), np.inf))[:top]
        for eager in (False, True):
            proof = best_subsets(case.problem, criterion, top=top, eager=eager)
            assert [sum(1 << u for u in model.units) for model in proof.models] == list(expected)


def test_every_level_of_three_factors_as_a_column_of_its_own():
    rng = np.random.default_rng(0)
    x = np.hstack([np.eye(levels)[rng.integers(levels, size=40)] for levels in (3, 4, 5)])
    case = Case(x, x @ rng.standard_normal(12) + rng.standard_normal(40))
    criterion = case.criterion("aic")
    models = enumerate_all(case, criterion, by_measure=True)
    for top, each_size in [(1, False), (70, False), (3, True)]:
        proof = best_subsets(case.problem, criterion, top=top, each_size=each_size)
        assert_proves(proof, leading(models, top, each_size))


def test_terms_that_add_nothing_do_not_pad_a_long_list_of_rivals():
    x, y = correlated(4, 50, 8, 0.3, 3, 1)
    plain, padded = Case(x, y), Case(np.hstack([x, np.ones((50, 60))]), y)
    expected = leading(enumerate_all(plain, plain.criterion("bic")), 1000, each_size=False)
    assert len(expected) == 2**8
    assert_proves(best_subsets(padded.problem, padded.criterion("bic"), top=1000), expected)


def test_a_tie_in_cp_across_sizes_goes_to_the_smaller_model_at_any_scale():
    a, b, c, d = hadamard(8).T[1:5] * 1.0
    # Adding b gains 8, and the full model's variance is 20 / 5: exactly twice that.
    for scale in np.geomspace(1e-7, 1e9, 40):
        case = Case(np.column_stack([a, b]), scale * (3 * a + b + 1.5 * c + 0.5 * d))
        criterion = criterion_of("cp").scores(ScoreInputs(case.problem, case.fit([0, 1])[0] / 5))
        for top in (1, 2):
            found = best_subsets(case.problem, criterion, top=top).models
            assert [model.units for model in found] == [(0,), (0, 1)][:top]


@pytest.mark.parametrize("name", ["adj_r2", "r2"])
def test_r_squared_ranks_models_that_all_but_fit_exactly(name):
    for seed in range(5):
        x, _ = correlated(seed, 40, 8, 0.3, 1, 1)
        noise = 1e-8 * np.random.default_rng([seed, 1]).standard_normal(40)
        case = Case(x, x[:, 0] + x[:, 1] + noise)
        # With the signal taken out, what the other columns gain is plain to see.
        clear = Case(x, noise, forced=[0, 1])
        expected = leading(enumerate_all(clear, clear.criterion(name)), 3, each_size=False)
        assert_proves(best_subsets(case.problem, case.criterion(name), top=3), expected)


def test_an_exact_fit_among_many_columns_keeps_the_earliest_supersets():
    x, _ = correlated(0, 100, 40, 0.3, 1, 1)
    case = Case(x, x[:, 20] - x[:, 30] + x[:, 35])
    core = (20, 30, 35)
    proof = best_subsets(case.problem, case.criterion("r2"), top=3)
    assert [model.units for model in proof.models] == [core, (0, *core), (1, *core)]
    proof = best_subsets(case.problem, case.criterion("bic"), each_size=True)
    others = [unit for unit in range(40) if unit not in core]
    assert [m.units for m in proof.models[3:]] == [
        tuple(sorted([*core, *others[:extra]])) for extra in range(38)
    ]
    assert proof.optimal


def test_duplicate_and_constant_columns_add_ties_but_no_nodes():
    x, y = correlated(1, 150, 25, 0.3, 8, 1)
    plain, padded = Case(x, y), Case(np.hstack([x, -2 * x, np.ones((150, 25))]), y)
    alone = best_subsets(plain.problem, plain.criterion("bic"), top=2, threads=1)
    proof = best_subsets(padded.problem, padded.criterion("bic"), top=2, threads=1)
    *kept, last = alone.models[0].units
    assert [model.units for model in proof.models] == [(*kept, last), (*kept, last + 25)]
    assert proof.nodes <= 2 * alone.nodes


def test_more_columns_than_rows():
    x, y = correlated(2, 20, 60, 0.5, 3, 2)
    case = Case(x, y, max_size=3)
    triples = np.argwhere(np.triu(np.ones((60, 60)), 1)[:, :, None] * np.triu(np.ones((60, 60)), 1))
    bases = np.linalg.qr(case.x.T[triples].transpose(0, 2, 1))[0]
    best = triples[np.argsort(-((case.y @ bases) ** 2).sum(axis=1))[:4]]
    proof = best_subsets(case.problem, case.criterion("r2"), top=4)
    assert [list(model.units) for model in proof.models] == best.tolist()


def test_press_by_a_plain_function_gives_the_same_models():
    case = Case(*correlated(3, 30, 9, 0.5, 3, 2))
    criterion = replace(case.criterion("press"), from_rows=lambda units: case.fit(units)[2])
    expected = leading(enumerate_all(case, criterion), 4, each_size=False)
    assert_proves(best_subsets(case.problem, criterion, top=4), expected)
