"""Correct digits on NIST's data sets, and how often `check` is silent on clean data.

python benchmarks/accuracy.py
"""

import json
import math
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
from honest_selection import RESPONSES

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


def family_silence(runs: int = DATA_SETS // 4) -> None:
    """Three predictors, each with a slope of 0.4, and an unused column of 20 groups."""
    print("| family | rows | intercept | silent | false alarms |\n|---|---|---|---|---|")
    for family, n, level in [
        ("binomial", 200, 0),
        ("binomial", 1000, -3),
        ("poisson", 100, 1),
        ("poisson", 1000, -3),
        ("negative_binomial", 300, 1),
    ]:
        rng, found = np.random.default_rng(n), []
        for _ in range(runs):
            a, b, c = rng.normal(size=(3, n))
            y = RESPONSES[family](rng, level + 0.4 * (a + b + c))
            data = {"y": y, "a": a, "b": b, "c": c, "group_id": rng.integers(20, size=n)}
            found.append({one.kind for one in lp.fit("y ~ a + b + c", data, family=family).check()})
        counts = Counter(kind for kinds in found for kind in kinds).most_common()
        alarms = ", ".join(f"`{kind}` {count / runs:.1%}" for kind, count in counts)
        print(f"| {family} | {n:,} | {level} | {found.count(set()) / runs:.1%} | {alarms} |")


if __name__ == "__main__":
    nist()
    print()
    silence()
    print()
    family_silence()
