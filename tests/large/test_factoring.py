"""The routes to the triangular factor that only tall, wide or many-levelled data take."""

import numpy as np
import polars as pl
import pytest

import lmpick as lp
from lmpick.linalg.columns import Coded, Columns
from lmpick.linalg.root import Root
from lmpick.linalg.triangle import Triangle
from lmpick.model.sample import Sample
from lmpick.passes.dataset import Dataset


@pytest.mark.parametrize("heights", [(3, 2), (3, 90), (90, 3), (5_000, 41, 1, 4_200)])
def test_factors_of_any_height_extend_and_merge(heights):
    rng = np.random.default_rng(0)
    blocks = [rng.normal(place, size=(height, 40)) for place, height in enumerate(heights)]
    separate = [Triangle.empty(40).extended(block) for block in blocks]
    before = [factor.r.copy() for factor in separate]
    merged, extended = sum(separate, Triangle.empty(40)), separate[0]
    for block in blocks[1:]:
        extended = extended.extended(block)
    whole = np.vstack(blocks)
    for factor in (merged, extended):
        system = factor.system(intercept=False)
        assert len(system) == min(len(whole), 41)
        np.testing.assert_allclose(system.T @ system, whole.T @ whole, atol=1e-13 * whole.size)
    assert all(map(np.array_equal, before, (factor.r for factor in separate)))


def test_a_wide_fit():
    matrix = np.random.default_rng(1).normal(size=(2_700, 531))
    fit = lp.fit("column_0 ~ .", pl.DataFrame(matrix), threads=2)
    design = np.c_[np.ones(2_700), matrix[:, 1:]]
    expected = np.linalg.solve(design.T @ design, design.T @ matrix[:, 0])  # well conditioned
    np.testing.assert_allclose(fit.coefficients()["estimate"], expected, atol=1e-12)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [None, "w"])
def test_many_levels_are_reduced_level_by_level(tmp_path, intercept, weights):
    rng, n = np.random.default_rng(2), 8_200
    shop, day, x = rng.integers(60, size=n), rng.integers(3, size=n), rng.normal(size=n)
    shop[:4_000].sort()
    clock = 1.7e9 + np.arange(n) + rng.integers(5_000, size=n)
    y, w = x + shop % 7 + day + rng.normal(size=n), rng.exponential(size=n)
    x[::50] = np.nan
    columns = {"y": y, "x": x, "clock": clock, "shop": shop, "day": day, "w": w}
    pl.DataFrame(columns | {"area": shop / 7 + 0.1}).write_parquet(tmp_path / "d.parquet")

    formula = f"y ~ {int(intercept)} + x + factor(shop) + clock + area + factor(day)"
    fit = lp.fit(formula, lp.scan(tmp_path / "d.parquet", batch_rows=4_000), weights=weights)
    assert fit.aliased == ["area"]

    used, root = ~np.isnan(x), np.sqrt(w) if weights else np.ones(n)
    design = np.c_[x, (clock - 1.7e9) / 1e3, day == 1, day == 2, np.eye(60)[shop]]
    design, response = (design * root[:, None])[used], (y * root)[used]
    expected, (rss,) = np.linalg.lstsq(design, response)[:2]
    errors = np.sqrt(np.linalg.inv(design.T @ design).diagonal() * rss / (used.sum() - 64))
    terms = ["x", "clock", "factor(day)1", "factor(day)2"]
    found = fit.coefficients().filter(pl.col("term").is_in(terms))
    # Without an intercept the columns are not centred, and the clock's offset costs six digits.
    tolerance, units = 1e-10 if intercept else 1e-7, np.array([1, 1e3, 1, 1])
    np.testing.assert_allclose(found["estimate"].to_numpy() * units, expected[:4], rtol=1e-10)
    np.testing.assert_allclose(found["std_error"].to_numpy() * units, errors[:4], rtol=tolerance)
    likelihood = np.log(root[used]).sum() - used.sum() / 2 * np.log(
        2 * np.pi * np.e * rss / used.sum()
    )
    assert fit.stats.log_lik == pytest.approx(likelihood, rel=1e-10)


@pytest.mark.parametrize(
    "terms", ["x + f + g", "0 + f:g + x", "x:f + z", "f * poly(x, 2) + g", "C(g, sum):f + f:x:g"]
)
def test_codes_act_as_their_dummies_do(terms):
    rng, n = np.random.default_rng(3), 900
    columns = dict(zip("xyz", rng.normal(3, size=(3, n)), strict=True))
    levels = {"f": rng.integers(20, size=n).astype(str), "g": rng.integers(3, size=n).astype(str)}
    dataset = Dataset.of(
        columns | levels | {"w": rng.exponential(size=n)}, weights="w", factors=levels.keys()
    )
    sample = Sample.of(dataset, dataset.expand(f"y ~ {terms}")[1])
    design, source = sample.design, sample.source
    whole = source.whole(design, "a test")
    chosen, rows = rng.permutation(whole.x.width)[3:], rng.integers(n, size=500)
    block = whole.select(chosen).subset(rows)
    np.testing.assert_array_equal(block.matrix, whole.matrix[rows][:, [*chosen, -1]])

    origin, right = rng.normal(size=len(chosen)), rng.normal(size=(len(chosen), 2))
    shifted = block.matrix[:, :-1] - origin
    np.testing.assert_allclose(block.x.times(right, origin), shifted @ right, atol=1e-11)
    np.testing.assert_allclose(block.x.cross(block.y, origin), block.y @ shifted, atol=1e-10)
    merged = (block.subset(slice(40)).root() + block.subset(slice(40, None)).root()).triangle
    system, weighted = merged.system(False), block.matrix * np.sqrt(block.weights)[:, None]
    np.testing.assert_allclose(system.T @ system, weighted.T @ weighted, atol=1e-10)
    few = whole.subset(np.arange(300) % 7)
    assert (
        few.root() + Root(Triangle.empty(whole.x.width + 1).extended(few.matrix))
    ).triangle.distinct == 7


@pytest.mark.parametrize("seed", range(8))
def test_coded_columns_that_outnumber_the_rows_keep_their_cross_products(seed):
    rng = np.random.default_rng(seed)
    n, levels, numbers = (int(rng.integers(*ends)) for ends in [(1, 50), (40, 60), (1, 30)])
    coded = Coded(np.arange(levels), rng.integers(levels, size=n))
    second = Coded(levels + np.arange(3), rng.integers(3, size=n))
    vectors = rng.normal(size=(numbers, n)) * 10.0 ** rng.integers(-6, 6, size=(numbers, 1))
    x = Columns(n, levels + 3 + numbers, levels + 3 + np.arange(numbers), vectors, (coded, second))
    y = rng.random(n)
    triangle = Root.of(x, y).triangle
    assert len(triangle.r) <= n
    rows, r = np.c_[np.ones(n), x.dense(), y], triangle.about(0 * triangle.origin)
    scales = np.linalg.norm(rows, axis=0).clip(1e-300)
    rows, r = rows / scales, r / scales
    np.testing.assert_allclose(r.T @ r, rows.T @ rows, atol=1e-13)
