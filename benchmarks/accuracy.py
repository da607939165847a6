"""Correct digits on NIST's data sets, and how often `check` is silent on clean data.

python benchmarks/accuracy.py
"""

import json
import math
from fractions import Fraction
from pathlib import Path

import numpy as np

import lmpick as lp

SHARED = Path(__file__).resolve().parents[2] / "shared"
CERTIFIED_DIGITS = 15
DATA_SETS = 1000


def cases(name: str) -> list[dict]:
    return json.loads((SHARED / "reference" / f"{name}.json").read_text())["cases"]


def digits(actual: float, certified: str) -> float:
    error = abs(Fraction(actual) / Fraction(certified) - 1)
    return min(-math.log10(error), CERTIFIED_DIGITS) if error else CERTIFIED_DIGITS


def nist() -> None:
    print("| data set | lmpick | R's `lm` |\n|---|---|---|")
    for case, in_r in zip(cases("nist"), cases("nist_in_r"), strict=True):
        estimates = lp.fit(case["formula"], SHARED / "data" / case["data"]).coefficients()
        certified = [row["estimate"] for row in case["results"]["coefficients"]]
        ours, r = min(map(digits, estimates["estimate"], certified)), in_r["results"]["default"]
        theirs = f"{r['digits_estimate']:.1f}" if r["rank"] == len(certified) else "drops a column"
        print(f"| {Path(case['data']).stem} | {ours:.1f} | {theirs} |")


def silent(n: int, predictors: int) -> float:
    rng, count = np.random.default_rng(n + predictors), 0
    for _ in range(DATA_SETS):
        columns = rng.normal(size=(predictors, n))
        data = {f"x{index}": column for index, column in enumerate(columns)}
        data["y"] = columns.sum(axis=0) + rng.normal(size=n)
        count += not lp.fit("y ~ .", data).check()
    return count / DATA_SETS


def silence() -> None:
    print("| rows | predictors | silent |\n|---|---|---|")
    for n, predictors in [(30, 3), (100, 3), (100, 10), (1000, 10)]:
        print(f"| {n:,} | {predictors} | {silent(n, predictors):.1%} |")


if __name__ == "__main__":
    nist()
    print()
    silence()
