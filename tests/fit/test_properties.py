"""What must not change a fit, and what must equal a plain computation."""

from fractions import Fraction

import numpy as np
import polars as pl
import pytest

import lmpick as lp

FORMULA = "y ~ a * f + b + c + g + poly(d, 2)"
METHODS = ["best", "forward", "backward", "stepwise", "ranked"]


def simulate(seed, n=70):
    rng = np.random.default_rng(seed)
    a, b, c, d = rng.normal(size=(4, n))
    f, g = rng.choice(["p", "q", "r"], n), rng.choice(["u", "v"], n)
    y = a * (f == "q") + 0.3 * b + 0.3 * d**2 + rng.normal(size=n)
    columns = {"y": y, "a": a, "b": b + c, "c": c, "d": d, "f": f, "g": g}
    return pl.DataFrame(columns | {"w": rng.integers(0, 4, n)})


CHANGES = {
    "reorder": lambda data: (data.sample(fraction=1, shuffle=True, seed=1), {}),
    "rescale": lambda data: (data.with_columns(pl.col("a") * 1e9, pl.col("b") * -1e-12), {}),
    "shift": lambda data: (data.with_columns(pl.col("a", "b", "d") + 1e4), {}),
    "baseline": lambda data: (data, {"factors": {"f": ["r"], "g": ["v", "u"]}}),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("seed", range(8))
def test_a_change_of_coding_changes_no_fitted_value_and_no_choice(seed, change):
    data = simulate(seed).with_row_index("row")
    changed, options = CHANGES[change](data)
    before = lp.fit(FORMULA, data).predict(data)
    after = lp.fit(FORMULA, changed, **options).predict(changed.sort("row"))
    np.testing.assert_allclose(after, before, rtol=1e-9, atol=1e-9)
    for method in METHODS:
        chosen = lp.select(FORMULA, data, method=method, criterion="aic").terms
        assert (
            lp.select(FORMULA, changed, method=method, criterion="aic", **options).terms == chosen
        )


@pytest.mark.parametrize("seed", range(8))
def test_integer_weights_give_the_coefficients_of_repeated_rows(seed):
    data, formula = simulate(seed), "y ~ a * f + b + g"
    repeated = data[np.repeat(np.arange(len(data)), data["w"])]
    weighted, plain = lp.fit(formula, data, weights="w"), lp.fit(formula, repeated)
    np.testing.assert_allclose(
        weighted.coefficients()["estimate"], plain.coefficients()["estimate"], 1e-11
    )
    assert weighted.stats.r_squared == pytest.approx(plain.stats.r_squared, rel=1e-12)
    assert weighted.stats.n == (data["w"] > 0).sum()


def test_influence_equals_refitting_without_each_row():
    data = simulate(0, 30).filter(pl.col("w") > 0)
    fit = lp.fit("y ~ a + f + offset(c)", data, weights="w")
    x, w = fit.model_matrix().to_numpy(), data["w"].to_numpy()
    y, (n, rank) = (data["y"] - data["c"]).to_numpy(), x.shape
    x, y = x * np.sqrt(w)[:, None], y * np.sqrt(w)
    whole, press = np.linalg.lstsq(x, y)[0], 0
    for i, row in enumerate(fit.influence().to_dicts()):
        beta, (rss,), *_ = np.linalg.lstsq(np.delete(x, i, 0), np.delete(y, i))
        sigma, leverage = np.sqrt(rss / (n - 1 - rank)), x[i] @ np.linalg.solve(x.T @ x, x[i])
        press += (y[i] - x[i] @ beta) ** 2
        assert row["fitted"] + row["residual"] == pytest.approx(data["y"][i])
        assert row["leverage"] == pytest.approx(leverage)
        assert row["student_residual"] == pytest.approx(
            (y[i] - x[i] @ beta) * np.sqrt(1 - leverage) / sigma
        )
        assert row["dffits"] == pytest.approx(x[i] @ (whole - beta) / (sigma * np.sqrt(leverage)))
        moved = np.sum((x @ (whole - beta)) ** 2)
        assert row["cooks_distance"] == pytest.approx(moved / (rank * fit.stats.sigma**2))
    assert fit.press() == pytest.approx(press)
    assert fit.influence(top=3).equals(fit.influence().sort("cooks_distance", descending=True)[:3])


def test_an_offset_is_the_same_as_subtracting_it():
    data = simulate(1)
    offset, moved = lp.fit("y ~ a + offset(2 * c)", data), lp.fit("I(y - 2 * c) ~ a", data)
    assert vars(offset.stats) == pytest.approx(vars(moved.stats))
    np.testing.assert_allclose(
        offset.predict(data)["fit"], moved.predict(data)["fit"] + 2 * data["c"]
    )


def stored(values):
    return np.array([float(f"{value:.15g}") for value in values])


@pytest.mark.parametrize("offset", [0, 1e3, 1.7e9])
@pytest.mark.parametrize(
    "order", ["start + end + span", "span + start + end", "end + span + start"]
)
def test_a_dependency_is_found_among_columns_stored_with_15_digits(order, offset):
    rng = np.random.default_rng(2)
    start, span, z, y = offset + rng.uniform(0, 100, 50), *rng.uniform(0, 20, (3, 50))
    data = {
        "y": y + span,
        "start": stored(start),
        "end": stored(start + span),
        "span": stored(span),
        "z": z,
    }
    assert lp.fit(f"y ~ {order} + z", data).aliased == [order.split()[-1]]
    for method in ("best", "backward"):
        models = lp.select(f"y ~ {order} + z", data, method=method, each_size=True).models
        assert models["size"].max() == 3


def test_a_constant_is_aliased_whatever_its_value():
    data = simulate(0).with_columns(tenth=0.1, zero=0.0, huge=1e30 / 3)
    assert lp.fit("y ~ tenth + a + zero + huge", data, weights="w").aliased == [
        "tenth",
        "zero",
        "huge",
    ]


def test_weighted_coefficients_are_correctly_rounded_on_an_ill_conditioned_problem():
    rng = np.random.default_rng(5)
    x, y, w = rng.uniform(50, 51, 25), rng.normal(size=25), rng.uniform(0.1, 9, 25)
    fit = lp.fit("y ~ x + I(x^2) + I(x^3)", {"x": x, "y": y, "w": w}, weights="w")
    exact = np.vectorize(Fraction, otypes=[object])
    design = exact(fit.model_matrix().to_numpy())
    system = (design.T * exact(w)) @ np.column_stack([design, exact(y)])
    for pivot in range(4):
        system[pivot] /= system[pivot, pivot]
        for row in {0, 1, 2, 3} - {pivot}:
            system[row] -= system[row, pivot] * system[pivot]
    np.testing.assert_allclose(fit.coefficients()["estimate"], system[:, -1].astype(float), 1e-15)
