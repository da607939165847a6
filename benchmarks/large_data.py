"""Time and memory on large data, with peers in the same run. Needs Linux, for peak memory.

    python benchmarks/large_data.py                      every case
    python benchmarks/large_data.py frame peers          these cases
    python benchmarks/large_data.py stream --keep DIR    write the Parquet once (8.5 GB), keep it
    python benchmarks/large_data.py --scale 0.1          a tenth of the rows

Each measurement runs in a fresh process, and a short one is the best of several runs.
"""

import argparse
import multiprocessing
import os
import re
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import polars as pl

import lmpick as lp

FILES, FILE_ROWS = 10, 5_000_000
R_FIT = """
shape <- as.integer(commandArgs(TRUE)[2:3])
d <- as.data.frame(matrix(readBin(commandArgs(TRUE)[1], "double", prod(shape)), shape[1]))
names(d) <- c(paste0("x", seq_len(shape[2] - 1)), "y")
took <- system.time(table <- coef(summary(lm(y ~ ., d))))
cat(took[["elapsed"]], sum(took[1:2]), format(table["x1", 1], digits = 17))
"""


def simulated(rows, predictors, seed=0):
    """The columns by name, as views of one matrix. Five predictors matter."""
    matrix = np.random.default_rng(seed).standard_normal((predictors + 1, rows))
    for column in matrix[:5]:
        matrix[-1] += column
    return dict(zip([*(f"x{j + 1}" for j in range(predictors)), "y"], matrix, strict=True)), matrix


def as_frame(library, rows, predictors):
    columns, matrix = simulated(rows, predictors)
    if library == "polars":
        return pl.DataFrame(columns)
    import pandas as pd

    return pd.DataFrame(matrix.T, columns=list(columns), copy=False)


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def measured(work, runs=1):
    before, times = megabytes("VmRSS"), []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), time.process_time()
        answer = work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    (wall, cpu), peak = min(times), megabytes("VmHWM")
    return {"wall": wall, "cpu": cpu, "peak": peak, "extra": peak - before, "answer": answer}


def report(title, measure, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        found = fresh.submit(measure, *arguments).result()
    memory = f"peak {found['peak']:6.0f} MB, extra {found['extra']:5.0f}" if "peak" in found else ""
    print(f"  {title:44}{found['wall']:8.3f} s, CPU {found['cpu']:8.3f} s  {memory}", flush=True)
    return found


def fit_frame(library, rows, predictors, threads=None):
    frame = as_frame(library, rows, predictors)
    return measured(
        lambda: lp.fit("y ~ .", frame, threads=threads).coefficients()["estimate"][1], 3
    )


def beside_products(rows, predictors):
    """The least CPU time of each on one thread. They take turns, so they share any slow spell."""
    import pandas as pd
    from threadpoolctl import threadpool_limits

    columns, matrix = simulated(rows, predictors)
    frame, x = pd.DataFrame(columns), np.ascontiguousarray(matrix[:-1].T)
    runs = {
        "X.T @ X": lambda: x.T @ x,
        "fit": lambda: lp.fit("y ~ .", frame, threads=1).coefficients(),
        "select and validate": lambda: lp.select("y ~ .", frame, threads=1).validate(),
    }
    with threadpool_limits(1):
        rounds = [[measured(run)["cpu"] for run in runs.values()] for _ in range(6)]
    return dict(zip(runs, np.min(rounds, axis=0), strict=True))


def fit_statsmodels(rows, predictors):
    from statsmodels.formula.api import ols

    frame = as_frame("pandas", rows, predictors)

    def fit():
        fitted = ols("y ~ " + " + ".join(frame.columns[:-1]), frame).fit()
        return fitted.tvalues["x1"] * fitted.bse["x1"]

    return measured(fit)


def fit_r(rows, predictors):
    with tempfile.NamedTemporaryFile() as file:
        simulated(rows, predictors)[1].tofile(file.name)
        command = ["Rscript", "-e", R_FIT.strip().replace("\n", ";"), file.name]
        printed = subprocess.check_output([*command, str(rows), str(predictors + 1)], text=True)
    return dict(zip(["wall", "cpu", "answer"], map(float, printed.split()), strict=True))


def select_and_validate(path):
    def work():
        selection = lp.select("y ~ .", lp.scan(path))
        assert selection.optimal
        selection.validate(folds=10)
        return selection.formula

    # Loading the compiled search takes a fixed time, which would flatter the scaling.
    lp.select("y ~ .", as_frame("polars", 1_000, 20))
    return measured(work)


def on_file(verb, path):
    fit = lp.fit("y ~ .", lp.scan(path))
    verbs = {
        "fit": lambda: lp.fit("y ~ .", lp.scan(path)).coefficients(),
        "print(fit)": lambda: repr(fit),
        "HC3 errors": lambda: fit.coefficients(robust="HC3"),
        "influence(top=10)": lambda: fit.influence(top=10),
        "predict_batches": lambda: sum(map(len, fit.predict_batches(lp.scan(path)))),
        "describe": lambda: lp.describe(lp.scan(path)).numeric,
        "correlations": lambda: lp.correlations(lp.scan(path)),
    }
    return measured(verbs[verb]) | {"answer": None}


def fit_on_dask(path):
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        return measured(lambda: lp.fit("y ~ .", path, executor=client).stats.n, 2)


def fit_levels(rows):
    columns, _ = simulated(rows, 10)
    levels = np.random.default_rng(1).integers(500, size=rows)
    group = pl.Series([f"level {level}" for level in range(500)]).gather(levels)
    frame = pl.DataFrame(columns).with_columns(pl.col("y") + pl.Series(levels % 7), group=group)
    return measured(lambda: len(lp.fit("y ~ .", frame).coefficients()))


def parquet_files(options, count):
    rows = int(FILE_ROWS * options.scale)
    paths = [options.folder / f"{rows}" / f"{number}.parquet" for number in range(count)]
    for number, path in enumerate(paths):
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            frame = pl.DataFrame(simulated(rows, 20, number)[0])
            frame.write_parquet(path.with_suffix(".unfinished"), compression="snappy")
            path.with_suffix(".unfinished").rename(path)
    return paths, rows


def tall(options):
    rows = int(300_000 * options.scale)
    print(f"A pandas frame of {rows:,} x 100, on one thread")
    seconds = beside_products(rows, 100)
    for title, own in seconds.items():
        print(f"  {title:44}CPU {own:8.3f} s, {own / seconds['X.T @ X']:.1f} times the products")


def frame(options):
    rows = int(1_000_000 * options.scale)
    size = rows * 101 * 8e-6
    print(f"A fit with standard errors to a frame of {rows:,} x 100, {size:.0f} MB")
    for library, threads in [("polars", None), ("pandas", None), ("pandas", 1)]:
        title = f"lmpick, {library}, {'one thread' if threads else 'all cores'}"
        ours = report(title, fit_frame, library, rows, 100, threads)
        print(f"    {ours['extra'] / size:.0%} of the frame in extra memory")


def peers(options):
    rows = int(1_000_000 * options.scale)
    print(f"The same fit by others, {rows:,} x 100")
    ours = report("lmpick, pandas, all cores", fit_frame, "pandas", rows, 100)
    others = [("statsmodels' formula interface", fit_statsmodels, 15), ("R's lm", fit_r, 6)]
    for title, measure, bar in others if shutil.which("Rscript") else others[:1]:
        theirs = report(title, measure, rows, 100)
        np.testing.assert_allclose(ours["answer"], theirs["answer"], rtol=1e-9)
        print(f"    lmpick is {theirs['wall'] / ours['wall']:.1f}x as fast (bar {bar})")


def stream(options):
    paths, rows = parquet_files(options, FILES)
    print("Exact selection and 10-fold validation, 20 predictors from Parquet (bar 700 MB)")
    small = report(f"{rows:,} rows", select_and_validate, paths[0])
    large = report(f"{FILES * rows:,} rows", select_and_validate, paths[0].parent)
    slower, larger = large["wall"] / small["wall"], large["peak"] / small["peak"]
    print(f"    {slower:.1f}x the time (bar 11), {larger:.2f}x the memory (bar 1.3)")
    print(f"    chosen: {large['answer']}")


def fit_logistic(path):
    def fit():
        found = lp.fit("I(y > 0) ~ .", lp.scan(path), family="binomial")
        return found.coefficients()["estimate"][1]

    return measured(fit)


def logistic(options):
    paths, rows = parquet_files(options, FILES)
    print("A logistic fit, 20 predictors from Parquet")
    report(f"{rows:,} rows", fit_logistic, paths[0])
    report(f"{FILES * rows:,} rows", fit_logistic, paths[0].parent)


def scaling(options):
    paths, rows = parquet_files(options, FILES)
    print("A fit alone, 20 predictors from Parquet")
    small = report(f"{rows:,} rows", fit_path, paths[0])
    large = report(f"{FILES * rows:,} rows", fit_path, paths[0].parent)
    slower, larger = large["wall"] / small["wall"], large["peak"] / small["peak"]
    print(f"    {slower:.1f}x the time (bar 11), {larger:.2f}x the memory (bar 1.3)")


def fit_path(path):
    return measured(lambda: lp.fit("y ~ .", lp.scan(path)).stats.n, 2)


def verbs(options):
    (path,), rows = parquet_files(options, 1)
    print(f"Each verb on {rows:,} x 20 from Parquet")
    names = ["print(fit)", "HC3 errors", "influence(top=10)", "predict_batches", "describe"]
    for verb in ["fit", *names, "correlations"]:
        report(verb, on_file, verb, path)
    report("fit on two Dask workers (the client's share)", fit_on_dask, path)


def factor(options):
    rows = int(1_000_000 * options.scale)
    print(f"A fit to {rows:,} rows, 10 numbers and a factor (bar 1,000 MB)")
    report("500 levels", fit_levels, rows)


def shapes(options):
    print("Other shapes")
    report("fit, 5,000 x 2,000, all cores", fit_frame, "polars", 5_000, 2_000)
    report("fit, 5,000 x 2,000, one thread", fit_frame, "polars", 5_000, 2_000, 1)


CASES = {
    f.__name__: f for f in (tall, frame, peers, stream, logistic, scaling, factor, verbs, shapes)
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1.0, help="a multiplier of the rows")
    parser.add_argument("--keep", metavar="DIR", help="where to keep the files between runs")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(sorted(unknown))}")
    print(f"{len(os.sched_getaffinity(0))} cores, load average {os.getloadavg()[0]:.1f}")
    with nullcontext(options.keep) if options.keep else tempfile.TemporaryDirectory() as folder:
        options.folder = Path(folder)
        for name in options.cases or CASES:
            CASES[name](options)


if __name__ == "__main__":
    main()
