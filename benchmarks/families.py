"""Logistic fits with standard errors, beside glum and scikit-learn, in CPU seconds on one thread.

Run with OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=1. glum must be installed by hand.
"""

import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from glum import GeneralizedLinearRegressor
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import lmpick as lp


def table(rows, numbers, levels=(), seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, numbers)) + 0.5 * rng.normal(size=(rows, 1))
    frame = pd.DataFrame(x, columns=[f"x{j}" for j in range(numbers)])
    eta = x @ rng.normal(size=numbers) / numbers**0.5 - 0.5
    for j, count in enumerate(levels):
        codes = rng.integers(count, size=rows)
        frame[f"g{j}"] = pd.Categorical.from_codes(codes, [f"l{k}" for k in range(count)])
        eta += 0.3 * rng.normal(size=count)[codes]
    return frame, (rng.random(rows) < 1 / (1 + np.exp(-eta))).astype(float)


def least(work, repeats):
    times = []
    for _ in range(repeats):
        begun = time.process_time()
        result = work()
        times.append(time.process_time() - begun)
    return min(times), result


def race(name, x, y, repeats):
    data = x.assign(y=y)

    def ours():
        return lp.fit("y ~ .", data, family="binomial", threads=1).coefficients()

    def glum():
        model = GeneralizedLinearRegressor(family="binomial", alpha=0, drop_first=True).fit(x, y)
        return model.std_errors(x, y, robust=False, expected_information=True, dispersion=1)

    def scikit():  # it gives no standard errors
        dense = pd.get_dummies(x, drop_first=True, dtype=float)
        return LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8).fit(dense, y)

    (own, found), (one, errors), (two, _) = (least(f, repeats) for f in (ours, glum, scikit))
    errors = errors * (1 - len(errors) / len(y)) ** 0.5  # glum corrects for small samples
    apart = np.abs(found["std_error"].to_numpy() / errors - 1).max()
    print(
        f"{name:<34} lmpick {own:7.4f}  glum {one:7.4f}  scikit-learn {two:7.4f}  "
        f"ratio {min(one, two) / own:4.1f}  errors differ by {apart:.0e}"
    )


def streamed(x, y):
    with tempfile.TemporaryDirectory() as folder:
        x.assign(y=y).to_parquet(path := Path(folder) / "rows.parquet", row_group_size=50_000)
        own, _ = least(lambda: lp.fit("y ~ .", lp.scan(path), family="binomial", threads=1), 1)
        plain, _ = least(lambda: lp.fit("y ~ .", lp.scan(path), threads=1), 1)
    print(f"{'the first, streamed from Parquet':<34} lmpick {own:7.4f}  least squares {plain:7.4f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        race("300,000 x 100", *table(300_000, 100), 3)
        race("300,000 x 5, and 3 factors of 30", *table(300_000, 5, (30, 30, 30)), 3)
        race("200 x 5", *table(200, 5), 30)
        streamed(*table(300_000, 100))
