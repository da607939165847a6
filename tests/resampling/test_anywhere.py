"""The same numbers in memory, streamed in any batches, and on any number of workers."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import polars as pl
import pytest
from numpy.testing import assert_allclose
from resampling.plain import numbers, simulated

import lmpick as lp
from lmpick.validation import splits

FORMULA = "y ~ a + b + c + f"


@pytest.fixture(scope="module")
def data():
    frame = simulated(n=400, gaps=True).sort("f", "site")
    weights = pl.when(pl.int_range(pl.len()).is_between(60, 150)).then(0.0).otherwise("w")
    return frame.with_columns(w=weights, c=pl.col("c") + 1.7e9)


@pytest.fixture(scope="module")
def folder(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for number, part in enumerate(data.iter_slices(170)):
        part.write_parquet(folder / f"{number}.parquet")
    return folder


def assert_same(one, other):
    assert_allclose(numbers(one), numbers(other), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize(
    ("formula", "search", "scheme"),
    [
        (FORMULA, {}, {"repeats": 2, "folds": 3}),
        (FORMULA, {}, {"by": "site", "folds": 3}),
        (FORMULA, {}, {"test": 0.3}),
        (FORMULA, {}, {"test": [True, False, False, False] * 100}),
        (FORMULA, {"criterion": "cv", "folds": 2}, {"folds": 2}),
        (FORMULA, {"method": "backward", "criterion": "p", "missing": "regain"}, {"folds": 2}),
        ("y ~ a + I(scale(b)^2)", {}, {"folds": 2}),
    ],
)
def test_streamed_validation_equals_that_in_memory(
    data, folder, monkeypatch, formula, search, scheme
):
    monkeypatch.setattr(splits, "RUN", 64)  # so that batches straddle the shuffled runs
    held, streamed = (
        lp.select(formula, source, weights="w", **search).validate(**scheme)
        for source in (data, lp.scan(folder, batch_rows=45))
    )
    assert_same(streamed, held)
    assert streamed.by_fold["n", "terms"].equals(held.by_fold["n", "terms"])
    if not search:
        assert_same(streamed.by_size, held.by_size)


@pytest.mark.parametrize("method", ["simultaneous", "randomise"])
def test_streamed_inference_equals_that_in_memory(data, folder, method):
    held, streamed = (
        lp.select(FORMULA, source, weights="w").infer(method).coefficients()
        for source in (data, lp.scan(folder, batch_rows=23))
    )
    assert_same(streamed["estimate", "std_error"], held["estimate", "std_error"])


def test_stability_says_that_it_needs_the_rows(folder):
    with pytest.raises(lp.DataError, match="stability needs all rows in memory"):
        lp.select(FORMULA, lp.scan(folder)).stability()


def test_other_processes_change_nothing(data, folder):
    def results(**where):
        selection = lp.select(FORMULA, data, method="forward", **where)
        by_press = lp.select(FORMULA, data, method="forward", criterion="press", **where)
        streamed = lp.select(FORMULA, lp.scan(folder), method="forward", criterion="cv", **where)
        return [
            selection.validate(),
            selection.stability(45).coefficients,
            by_press.stability(3).coefficients,
            streamed.validate(2, by="site"),
            streamed.infer("randomise").coefficients(),
        ]

    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        for spread, alone in zip(results(executor=pool), results(threads=1), strict=True):
            assert_same(spread, alone)
