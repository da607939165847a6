"""The CPU time of a lasso with ten folds, beside scikit-learn's and glmnet's, on one thread.

    python benchmarks/penalties.py [--alone] [PROBLEM ...]

Each starts from its own matrix or frame in memory. `--alone` leaves out the peers.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.linear_model import LassoCV
from threadpoolctl import threadpool_limits

import lmpick as lp

PROBLEMS = {
    "tall": (300_000, 100, "gaussian"),
    "wide": (200, 5_000, "gaussian"),
    "logistic": (10_000, 100, "binomial"),
    "small logistic": (1_000, 50, "binomial"),
    "wide logistic": (200, 5_000, "binomial"),
}
GLMNET = """
suppressMessages(library(glmnet)); given <- commandArgs(TRUE); n <- as.integer(given[2])
both <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), n)
x <- both[, -1]; y <- both[, 1]; invisible(cv.glmnet(x[1:100, 1:5], y[1:100], family = given[3]))
cat(min(replicate(2, sum(system.time(cv.glmnet(x, y, family = given[3]))[1:2]))))
"""


def problem(rows, columns, family):
    """Ten columns matter, and neighbours have a correlation of 0.5."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(columns, rows))
    for place in range(1, columns):
        x[place] = 0.5 * x[place - 1] + 0.75**0.5 * x[place]
    eta = np.linspace(1, 0.2, 10) @ x[:: columns // 10]
    y = (
        eta + rng.normal(size=rows)
        if family == "gaussian"
        else 1.0 * (eta > rng.logistic(size=rows))
    )
    return x, y


def seconds(call, times):
    found = []
    for _ in range(times):
        start = time.process_time()
        call()
        found.append(time.process_time() - start)
    return min(found)


def glmnet(x, y, family):
    with tempfile.TemporaryDirectory() as folder:
        np.vstack([y, x]).tofile(path := Path(folder) / "data")
        command = ["Rscript", "-e", GLMNET.replace("\n", ";")[1:], path, str(len(y)), family]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def compare(name, alone):
    family = PROBLEMS[name][2]
    x, y = problem(*PROBLEMS[name])
    data = pl.DataFrame({"y": y} | {f"x{place}": own for place, own in enumerate(x)})
    options = {"method": "lasso", "family": family, "threads": 1}
    times = {"lmpick": seconds(lambda: lp.select("y ~ .", data, **options).fit, 3)}
    if not alone:
        times["cv.glmnet"] = glmnet(x, y, family)
        if name == "tall":
            times["LassoCV"] = seconds(lambda: LassoCV(cv=10).fit(x.T, y), 2)
    figures = ", ".join(f"{who} {own:.2f} s" for who, own in times.items())
    print(f"{name}, {len(y):,} x {len(x):,}: {figures}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        for name in [word for word in sys.argv[1:] if word != "--alone"] or PROBLEMS:
            compare(name, "--alone" in sys.argv)
