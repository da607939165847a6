"""Absorbed factors and clustered errors: time beside pyfixest, and memory when streamed.

    python benchmarks/panels.py --peers PYTHON      every case, with pyfixest from that Python
    python benchmarks/panels.py dummies             these cases
    python benchmarks/panels.py --memory            peak memory as the rows grow; needs Linux

Each library runs in a fresh process on one thread, from a pandas frame to the standard errors.
A time is the least CPU time of `--repeats`, after a small run that warms the library up.
"""

import argparse
import importlib.util
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS", "RAYON_NUM_THREADS"], "1")


def with_values(rng, predictors, **levels):
    """Every factor moves the predictors and the response."""
    columns = rng.standard_normal((predictors + 1, len(next(iter(levels.values())))))
    for codes in levels.values():
        columns += rng.standard_normal((predictors + 1, codes.max() + 1))[:, codes]
    columns[-1] += columns[:-1].sum(axis=0)
    names = [*(f"x{j}" for j in range(predictors)), "y"]
    return pd.DataFrame(dict(zip(names, columns, strict=True)) | levels)


def firms(rng, rows=200_000, count=3_000, predictors=10):
    firm, year = rng.integers(count, size=rows), rng.integers(20, size=rows)
    return with_values(rng, predictors, firm=firm, year=year)


def balanced(rng, count=2_000):
    firm, year = np.divmod(np.arange(20 * count), 20)
    return with_values(rng, 10, firm=firm, year=year)


def workers(rng, count=40_000, plants=4_000, years=5):
    """Each year one worker in twenty moves to a plant nearby, so the links form a long chain."""
    moves = rng.integers(-5, 6, size=(count, years)) * (rng.random((count, years)) < 0.05)
    plant = (rng.integers(plants, size=(count, 1)) + moves.cumsum(axis=1)) % plants
    return with_values(rng, 3, worker=np.repeat(np.arange(count), years), plant=plant.ravel())


# The data, what follows the predictors in the formula, and the clusters.
CASES = {
    "clustered": (lambda rng: firms(rng, 1_000_000, 10_000, 20), "", ["firm"]),
    "one factor": (firms, "| firm", ["firm"]),
    "two factors": (firms, "| firm + year", ["firm"]),
    "two-way clusters": (firms, "| firm + year", ["firm", "year"]),
    "named firms": (
        lambda rng: firms(rng).assign(firm=lambda d: "F" + d["firm"].astype(str)),
        "| firm + year",
        ["firm"],
    ),
    "many firms": (lambda rng: balanced(rng, 50_000), "| firm + year", ["firm"]),
    "workers and plants": (workers, "| worker + plant", ["worker"]),
    "dummies": (balanced, "+ factor(firm) + factor(year)", ["firm"]),
}


def formula_of(data, rest):
    return f"y ~ {' + '.join(name for name in data if name.startswith('x'))} {rest}"


def lmpick(case, data):
    import lmpick as lp

    _, rest, clusters = CASES[case]
    fit = lp.fit(formula_of(data, rest), data, cluster=",".join(clusters), threads=1)
    if case == "dummies":
        str(fit)
    return fit.coefficients().set_index("term")["std_error"]


def pyfixest(case, data):
    """Its default solver does not converge on the workers and plants."""
    import pyfixest as pf

    _, rest, clusters = CASES[case]
    solver = {"demeaner": pf.LsmrDemeaner()} if case == "workers and plants" else {}
    return pf.feols(formula_of(data, rest), data, vcov={"CRV1": "+".join(clusters)}, **solver).se()


def timed(library, case, repeats):
    if importlib.util.find_spec(library) is None or (library, case) == ("pyfixest", "dummies"):
        return None
    run, data, times = globals()[library], CASES[case][0](np.random.default_rng(0)), []
    run(case, data[data.iloc[:, -2] <= data.iloc[:, -2].sort_values().iloc[len(data) // 50]])
    for _ in range(repeats):
        start = time.process_time()
        std_errors = run(case, data)
        times.append(time.process_time() - start)
    return min(times), std_errors.filter(regex="^x").tolist()


def peak_megabytes(pattern, clusters):
    import lmpick as lp

    lp.fit("y ~ . | firm + year", lp.scan(pattern), cluster=clusters, threads=1)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def written(path, seed):
    firms(np.random.default_rng(seed), 250_000).to_parquet(path)


def apart(python, function, *arguments):
    command = [python, __file__, "--call", json.dumps([function.__name__, *arguments])]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=os.environ | ONE_THREAD)
    return json.loads(done.stdout)


def memory():
    with tempfile.TemporaryDirectory() as folder:
        for number in range(32):
            written(Path(folder, f"{number:02}.parquet"), number)
            for clusters in ["firm", "firm,year"] * (number + 1 in (4, 32)):
                peak = apart(sys.executable, peak_megabytes, f"{folder}/*.parquet", clusters)
                print(f"{250_000 * (number + 1):>10,} rows, by {clusters:10} peak {peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peers", default=sys.executable)
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.call:
        name, *arguments = json.loads(options.call)
        print(json.dumps(globals()[name](*arguments)))
    elif options.memory:
        memory()
    else:
        print(f"{'':20}{'lmpick':>8}{'pyfixest':>10}{'ratio':>7}  errors differ by")
        for case in options.cases or CASES:
            seconds, own = apart(sys.executable, timed, "lmpick", case, options.repeats)
            line = f"{case:20}{seconds:8.3f}"
            if peer := apart(options.peers, timed, "pyfixest", case, options.repeats):
                apart_by = np.abs(np.divide(own, peer[1]) - 1).max()
                line += f"{peer[0]:10.3f}{peer[0] / seconds:7.1f}  {apart_by:.0e}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
