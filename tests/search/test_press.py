"""PRESS where rounding or its bounds could mislead the search."""

from fractions import Fraction

import numpy as np
import pytest
from subset_cases import Case, correlated, enumerate_all, leading

import lmpick as lp
from lmpick.search.exact import best_subsets, screen, squares, tree


def exact_press(x, y, weights):
    """By Gram-Schmidt on fractions."""
    fractions = np.vectorize(Fraction, otypes=[object])
    left, w = fractions(np.column_stack([np.ones(len(y)), x, y])), fractions(weights)
    leverage = 0
    while left.shape[1] > 1:
        column, square = left[:, 0], (w * left[:, 0] ** 2).sum()
        leverage += w * column**2 / square
        left = left[:, 1:] - np.outer(column, (w * column) @ left[:, 1:] / square)
    return float((w * (left[:, 0] / (1 - leverage)) ** 2).sum())


@pytest.mark.parametrize("seed", range(20, 28))
def test_nearly_dependent_columns_with_a_far_row_or_uneven_weights(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(25, 6))
    weights = 10 ** rng.uniform(-2, 2, 25) if seed % 2 else np.ones(25)
    z[0, :3] *= 1 if seed % 2 else 50
    b = z[:, 0] + 1e-4 * z[:, 1]
    data = {"a": z[:, 0], "b": b, "c": b + 1e-6 * z[:, 2], "d": z[:, 3], "e": z[:, 4]}
    y = z[:, :3].sum(axis=1) + 1e-5 * z[:, 5]
    exact = {
        terms: exact_press(np.column_stack([data[term] for term in terms]), y, weights)
        for terms in ("abc", "abcd", "abce", "abcde")
    }
    data |= {"y": y, "w": weights}
    for top in (1, 4):
        found = lp.select("y ~ a + b + c + d + e", data, weights="w", criterion="press", top=top)
        assert "".join(found.terms) == min(exact, key=exact.get)
        np.testing.assert_allclose(found.models["score"], sorted(exact.values())[:top], rtol=1e-8)


def uneven_case(seed, columns):
    rng = np.random.default_rng(seed)
    x, y = correlated(seed, [40, 400][seed % 2], columns, 0.5, 3, 0)
    x *= np.exp(seed % 3 / 3 * rng.normal(size=(len(x), 1)))
    return Case(x, y + 3 * rng.normal(size=len(x)) * np.exp(seed % 3 / 4 * np.tanh(x[:, 0])))


@pytest.mark.parametrize("seed", range(6))
def test_press_exceeds_the_rss_by_the_surcharge_in_every_model_under_the_cut(seed):
    case = uneven_case(seed, 9)
    press = case.criterion("press")
    models = [model for model in enumerate_all(case, press) if {0, 1} <= set(model.units)]
    for cut in (np.inf, np.quantile([model.score for model in models], 0.2)):
        least = screen.surcharges(press.from_rows, np.arange(2), np.arange(2, 9), np.full(8, cut))
        excess = [m.score - m.rss - least[m.size - 2] for m in models if m.score <= cut]
        assert min(excess) >= 0
    assert least[0] > 0
    assert least[-1] > least[0] or len(case.y) < 100


@pytest.mark.parametrize("seed", range(6))
def test_a_closer_bound_at_every_chance_misses_nothing(seed, monkeypatch):
    monkeypatch.setattr(squares, "PATIENCE", seed // 3 * 100)
    monkeypatch.setattr(tree, "SLICE", 5000)
    case = uneven_case(seed, 10)
    press, each_size = case.criterion("press"), seed % 3 == 0
    expected = leading(enumerate_all(case, press), 3, each_size)
    proof = best_subsets(case.problem, press, top=3, each_size=each_size)
    assert proof.optimal
    assert [model.units for model in proof.models] == [model.units for model in expected]


@pytest.mark.parametrize("weights", [None, "w"])
def test_a_fit_near_a_dependence_has_the_press_of_exact_arithmetic(weights):
    z = np.random.default_rng(22).normal(size=(40, 4))
    z[0, :3] *= 50
    b = z[:, 0] + 1e-4 * z[:, 1]
    data = {"a": z[:, 0], "b": b, "c": b + 1e-6 * z[:, 2], "y": z[:, :3].sum(1) + 1e-5 * z[:, 3]}
    w = 1 + np.arange(40) % 3 * bool(weights)
    rows = np.array(
        [[Fraction(1), *map(Fraction, row)] for row in zip(*data.values(), strict=True)]
    )
    expected = 0
    for row, weight in zip(rows, w.tolist(), strict=True):
        sums = ((rows.T * w.astype(object)) @ rows - weight * np.outer(row, row))[:-1]
        for pivot in range(4):
            sums[pivot] /= sums[pivot, pivot]
            sums -= np.outer(sums[:, pivot] * (np.arange(4) != pivot), sums[pivot])
        expected += weight * (row[-1] - row[:-1] @ sums[:, -1]) ** 2
    found = lp.fit("y ~ a + b + c", data | {"w": w}, weights=weights).press()
    assert found == pytest.approx(float(expected), rel=1e-6)
