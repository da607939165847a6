"""The exact search's clock and threads."""

import functools
import itertools
import threading

import numpy as np
import pytest
from subset_cases import Case, correlated, enumerate_all, leading, random_case

from lmpick.search.exact import best_subsets, driver, outlook, tree
from lmpick.search.exact.catalogue import catalogue_of
from lmpick.search.exact.leaders import Leaders
from lmpick.search.exact.outlook import Ratchet, models_to_list
from lmpick.search.exact.squares import Squares


def assert_within_gap(proof, truth, each_size):
    """`truth` is the best model of each contest."""
    found = {model.size if each_size else 0: model.score for model in reversed(proof.models)}
    assert proof.bound <= min(model.score for model in truth)
    for model in truth:
        score = found.get(model.size if each_size else 0, np.inf)
        assert score - model.score <= proof.gap


@pytest.mark.parametrize("kind", [{}, {"dependent": True}, {"wide": True}, {"condition": 1e7}])
def test_after_a_time_out_the_enumerated_optimum_lies_within_the_gap(kind, ticking, monkeypatch):
    ticking(1)
    monkeypatch.setattr(tree.Engine, "fewest_columns", np.inf)
    beaten = 0
    for seed in range(8):
        case = random_case(np.random.default_rng(seed), units=(8, 10), **kind)
        criterion, each_size = case.criterion("aic"), seed % 2 == 1
        truth = leading(enumerate_all(case, criterion, by_measure=True), 1, each_size)
        for limit in (0, 3, 6, 12, 24):
            options = {"each_size": each_size, "time_limit": limit, "threads": 1 + seed // 4}
            proof = best_subsets(case.problem, criterion, eager=True, **options)
            assert_within_gap(proof, truth, each_size)
            right = [model.units for model in proof.models] == [model.units for model in truth]
            assert right or not proof.optimal
            beaten += not right
    assert beaten >= 8


@pytest.mark.parametrize("each_size", [False, True])
def test_a_large_search_cut_short_has_a_true_and_finite_gap(each_size, ticking, monkeypatch):
    case = Case(*correlated(80, 500, 80, 0.8, 10, 3))
    criterion = case.criterion("aic")
    truth = best_subsets(case.problem, criterion, each_size=each_size).models
    ticking(200_000)
    monkeypatch.setattr(driver, "RATCHET_AFTER", 0)
    for limit in (120, 200) if each_size else (30, 50):
        options = {"each_size": each_size, "time_limit": limit, "threads": 1}
        proof = best_subsets(case.problem, criterion, **options)
        assert not proof.optimal
        assert 0 < proof.gap < np.inf
        assert_within_gap(proof, truth, each_size)


@pytest.mark.parametrize("each_size", [False, True])
def test_the_number_of_threads_changes_nothing(each_size, ticking):
    ticking(300_000)
    case = Case(*correlated(50, 500, 50, 0.8, 10, 3))
    options = {"top": 3, "each_size": each_size, "time_limit": None}
    one, four = (
        best_subsets(case.problem, case.criterion("aic"), threads=threads, **options)
        for threads in (1, 4)
    )
    assert one.optimal
    assert four.optimal
    assert one.models == four.models


def test_progress_comes_from_the_calling_thread_and_an_interrupt_leaves_no_thread(ticking):
    ticking(300_000)
    case = Case(*correlated(0, 500, 120, 0.9, 10, 3))
    before, reports = set(threading.enumerate()), []

    def progress(now):
        reports.append((threading.current_thread(), now.models[0].score, now.bound, now.nodes))
        if len(reports) == 12:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        best_subsets(case.problem, case.criterion("aic"), threads=2, progress=progress)
    threads, bests, bounds, nodes = zip(*reports, strict=True)
    assert set(threads) == {threading.current_thread()}
    assert max(bounds) < min(bests)
    assert nodes[-1] > nodes[0]
    assert set(threading.enumerate()) == before


@pytest.mark.parametrize("kind", [{}, {"dependent": True}])
def test_the_bound_that_the_ratchet_proves_is_true(kind, ticking, monkeypatch):
    ticking(1)
    monkeypatch.setattr(tree.Engine, "fewest_columns", np.inf)
    raised = 0
    for seed in range(10):
        case = random_case(np.random.default_rng(seed), units=(8, 10), **kind)
        criterion, each_size = case.criterion("aic"), seed % 2 == 1
        truth = leading(enumerate_all(case, criterion, by_measure=True), 1, each_size)
        # From poor leaders, so that the rounds have better models to find.
        leaders = Leaders(case.problem, criterion, 1, each_size)
        leaders.offer(case.problem.forced)
        under = functools.partial(tree.Tree, Squares(leaders, eager=True), stack_bytes=2**20)
        ratchet = Ratchet(leaders, 40.0, under)
        for _ in range(200):
            ratchet.step()
            for model in truth:
                assert model.rss >= ratchet.lower[model.size] or leaders.holds(model)
        raised += ratchet.lower.max() > 0
    assert raised >= 8


def test_a_round_that_was_given_up_still_counts_in_the_estimate():
    case = Case(*correlated(0, 40, 8, 0.3, 3, 1))
    leaders = Leaders(case.problem, case.criterion("aic"), 1, False)
    leaders.offer([0])
    needs = iter([outlook.QUICK_ROUND, np.inf])

    class Round:
        def __init__(self, ceiling):
            self.ceiling, self.need, self.work, self.nodes = ceiling, next(needs), 0, 0

        def step(self):
            self.work += outlook.QUICK_ROUND
            self.finished = self.work >= self.need

    ratchet = Ratchet(leaders, 100.0, Round)
    for _ in range(outlook.PATIENCE + 2):
        ratchet.step()
    assert ratchet.proof_work() > ratchet.work


def test_a_longer_search_has_no_worse_a_model_and_a_narrower_gap(ticking, monkeypatch):
    ticking(2_000_000)
    monkeypatch.setattr(driver, "RATCHET_AFTER", 0)
    monkeypatch.setattr(outlook, "QUICK_ROUND", 10**6)
    case = Case(*correlated(0, 250, 110, 0.9, 10, 3))
    criterion = case.criterion("aic")
    proofs = [best_subsets(case.problem, criterion, time_limit=t, threads=1) for t in (5, 40, 240)]
    scores, gaps = [p.models[0].score for p in proofs], [p.gap for p in proofs]
    assert scores == sorted(scores, reverse=True)
    assert gaps[2] < 0.75 * gaps[0]
    assert proofs[2].seconds_to_proof > 240
    assert not proofs[2].settled


def test_with_no_proof_in_reach_the_search_stops_once_the_local_search_has_settled(monkeypatch):
    monkeypatch.setattr(driver, "SETTLING_WORK", 10**8)
    x, _ = correlated(0, 60, 300, 0.3, 1, 1)
    noise = np.random.default_rng(1).standard_normal(60) / 10
    case = Case(x, x[:, 10::40].sum(axis=1) + noise, max_size=8)
    proof = best_subsets(case.problem, case.criterion("bic"), time_limit=600, threads=1)
    assert proof.models[0].units == tuple(range(10, 300, 40))
    assert (proof.optimal, proof.settled) == (False, True)
    assert proof.seconds_to_proof > 600


def test_the_models_are_counted_exactly_without_needs_and_roughly_with_them():
    x, y = correlated(0, 30, 15, 0.3, 1, 1)
    pairs = dict(enumerate(map(set, itertools.combinations(range(5), 2)), 5))
    for needs, error in [({}, 1e-9), (pairs, 0.5)]:
        problem = (case := Case(x, y, needs=needs, max_size=6)).problem
        models = (set(m) for size in range(7) for m in itertools.combinations(range(15), size))
        count = sum(all(problem.needs[unit] <= model for unit in model) for model in models)
        leaders = Leaders(problem, case.criterion("bic"), 1, False)
        assert models_to_list(catalogue_of(problem), leaders) == pytest.approx(count, rel=error)
