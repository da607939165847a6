"""Cross-products on one side of their guard, and Householder QR on the other, in exact terms."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import lmpick as lp
from lmpick.linalg import root, triangle
from lmpick.linalg.cholesky import cholesky_root
from lmpick.linalg.solve import solve

ROWS = 30_000  # too many to be refined as a matter of course


@pytest.fixture
def allowed(monkeypatch):
    """For each try, whether the guard allowed cross-products."""
    verdicts = []

    def watched(*arguments):
        found = cholesky_root(*arguments)
        verdicts.append(found is not None)
        return found

    for module in (root, triangle):
        monkeypatch.setattr(module, "cholesky_root", watched)
    return verdicts


def whole_numbers(seed, apart, noise):
    """Five columns that differ by `apart` of their spread, one of them far from zero."""
    rng = np.random.default_rng(seed)
    x = np.rint(1e7 * (rng.normal(size=(ROWS, 1)) + apart * rng.normal(size=(ROWS, 5))))
    y = x @ [3, -2, 1, 4, -1] + np.rint(1e7 * noise * rng.normal(size=ROWS))
    x[:, 0] += 1.7e12
    return x, y, rng.integers(1, 5, size=ROWS)


def exact_products(columns, weights, groups=None):
    """Of the columns less their means, or less the means of their groups."""
    whole = columns.astype(np.int64).astype(object)
    weighted = whole * weights.astype(object)[:, None]
    products = weighted.T @ whole * Fraction(1)
    groups = np.zeros(len(whole)) if groups is None else groups
    for group in np.unique(groups):
        sums = weighted[groups == group].sum(axis=0)
        products -= np.outer(sums, sums) * Fraction(1, int(weights[groups == group].sum()))
    return products


def exact_fit(products, chosen):
    """The slopes, the diagonal of the inverse and the residual sum of squares, by sweeping."""
    swept = products[np.ix_([*chosen, -1], [*chosen, -1])].copy()
    for k in range(len(chosen)):
        pivot, column = swept[k, k], swept[:, k].copy()
        swept -= np.outer(column, column) / pivot
        swept[k] = swept[:, k] = column / pivot
        swept[k, k] = -1 / pivot
    return swept[:-1, -1].astype(float), -swept.diagonal()[:-1].astype(float), float(swept[-1, -1])


def frame_of(x, y, **others):
    return pl.DataFrame({f"x{place}": column for place, column in enumerate(x.T)} | others).hstack(
        [pl.Series("y", y)]
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("noise", [3, 1e-3])
@pytest.mark.parametrize(
    ("apart", "quick"), [(1, True), (0.023, True), (0.017, False), (1e-4, False)]
)
def test_every_submodel_agrees_with_exact_arithmetic(allowed, apart, quick, noise, weighted):
    x, y, w = whole_numbers(1, apart, noise)
    w = w if weighted else np.ones_like(w)
    products = exact_products(np.c_[x, y], w)
    fit = lp.fit("y ~ x0 + x1 + x2 + x3 + x4", frame_of(x, y), weights=w if weighted else None)
    assert allowed == [quick]
    slopes, inverse, rss = exact_fit(products, range(5))
    found = fit.coefficients()[1:]
    np.testing.assert_allclose(found["estimate"], slopes, rtol=1e-10)
    np.testing.assert_allclose(found["std_error"], np.sqrt(inverse * rss / (ROWS - 6)), rtol=1e-10)

    whole = triangle.Triangle.empty(6).extended(np.c_[x, y], w.astype(float))
    for chosen in (c for size in range(1, 6) for c in combinations(range(5), size)):
        assert solve(whole.take(chosen), True).rss == pytest.approx(
            exact_fit(products, chosen)[2], rel=1e-10
        )


@pytest.mark.parametrize("noise", [3, 1e-3])
@pytest.mark.parametrize(("apart", "quick"), [(0.025, True), (0.015, False)])
def test_two_factors_agree_with_exact_arithmetic(allowed, apart, quick, noise):
    x, y, w = whole_numbers(2, apart, noise)
    firm, year = np.random.default_rng(3).integers([50, 4], size=(ROWS, 2)).T
    y += 1e7 * (firm % 7 + 3 * year)
    data = frame_of(x, y, firm=firm, year=year, w=w)
    fit = lp.fit("y ~ . + factor(year) + factor(firm) - year - firm", data, weights="w")
    assert allowed == [quick]
    products = exact_products(np.c_[x, np.eye(4)[year][:, 1:], y], w, firm)
    slopes, inverse, rss = exact_fit(products, range(8))
    found = fit.coefficients()[1:9]
    np.testing.assert_allclose(found["estimate"], slopes, rtol=1e-10)
    np.testing.assert_allclose(found["std_error"], np.sqrt(inverse * rss / (ROWS - 58)), rtol=1e-10)


def test_dependences_and_exact_fits_are_seen(allowed):
    x, y, _ = whole_numbers(4, 1, 0)
    data = frame_of(x / 3, y / 7 + 0.1, constant=np.full(ROWS, 0.1))
    chosen = lp.select("y ~ x0 + x1 + x2 + x3 + x4 + I(x1^2) + I(x2^2)", data)
    assert allowed == [True]
    assert chosen.terms == ["x0", "x1", "x2", "x3", "x4"]
    assert lp.fit("y ~ x1 + constant + x2", data).aliased == ["constant"]
    assert lp.fit("y ~ x1 + x2 + I(x1 - 0.3 * x2) + x3", data).aliased == ["I(x1 - 0.3 * x2)"]
    assert allowed == [True, True, False]


@pytest.mark.parametrize("unit", [1e-170, 1e-135, 1e85])
def test_products_that_leave_the_range_of_doubles_are_not_trusted(unit):
    x, y, _ = whole_numbers(5, 1, 3)
    slopes = exact_fit(exact_products(np.c_[x, y], np.ones(ROWS, dtype=int)), range(5))[0]
    x[:, 1] *= unit
    found = lp.fit("y ~ .", frame_of(x, y)).coefficients()["estimate"].to_numpy()[1:]
    np.testing.assert_allclose(found * [1, unit, 1, 1, 1], slopes, rtol=1e-10)
