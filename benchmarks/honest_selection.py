"""How honest validate and infer are.

    python benchmarks/honest_selection.py [coverage] [noise] [families]

With no name, all run.
"""

import argparse
from collections import defaultdict

import numpy as np
import polars as pl
from scipy.special import expit

import lmpick as lp

SLOPES = np.array([3.0, 2.0, 1.0, 0.0, 0.0, 0.0])  # in units of 1 / sqrt(n): hard calls at any n
PARTS = ["coverage", "noise", "families"]
RESPONSES = {  # from the linear predictor
    "binomial": lambda rng, eta: rng.binomial(1, expit(eta)),
    "poisson": lambda rng, eta: rng.poisson(np.exp(eta)),
    "negative_binomial": lambda rng, eta: rng.negative_binomial(2, 2 / (2 + np.exp(eta))),
}
NOISE_TERMS = ("x3", "x4", "x5", "g")


def correlated(rng, n):
    correlation = 0.6 ** np.abs(np.subtract.outer(range(6), range(6)))
    return rng.multivariate_normal(np.zeros(6), correlation, n, method="cholesky")


def with_factors(rng, n):
    """Six correlated numbers and two factors, and the true mean of each row."""
    numbers = correlated(rng, n)
    f, g = (rng.permutation(n) % levels for levels in (3, 4))
    mean = 1 + (numbers @ SLOPES + np.array([0.0, 3.0, 5.0])[f]) / np.sqrt(n)
    columns = {f"x{j}": numbers[:, j] for j in range(6)}
    columns |= {"f": f, "g": g}
    return pl.DataFrame(columns | {"y": mean + rng.standard_normal(n)}), mean


def projection(data, mean, names):
    """The coefficients of the best linear approximation to the true mean by these columns."""
    columns = [np.ones(len(data))] + [
        data[name] if name in data.columns else data[name[0]] == int(name[1:]) for name in names[1:]
    ]
    return np.linalg.lstsq(np.column_stack(columns).astype(float), mean)[0]


def coverage(n, runs, methods=("simultaneous", "full", "randomise"), seed=1):
    """After exact AIC selection, how often 95% intervals hold their targets."""
    rng, found = np.random.default_rng([seed, n]), defaultdict(lambda: defaultdict(list))
    for run in range(runs):
        data, mean = with_factors(rng, n)
        selection = lp.select("y ~ .", data, criterion="aic", top=1, factors=["f", "g"])
        results = {"naive": selection.fit} | {m: selection.infer(m, seed=run) for m in methods}
        for method, result in results.items():
            names, low, high = result.coefficients()["term", "conf_low", "conf_high"]
            target = projection(data, mean, names.to_list())
            if method == "full":
                every = selection.full.coefficients()["term"].to_list()
                target = projection(data, mean, every)[[every.index(name) for name in names]]
            covered = ((low.to_numpy() <= target) & (target <= high.to_numpy()))[1:]
            noise = [name.startswith(NOISE_TERMS) for name in names[1:]]
            found[method]["coverage"] += covered.tolist()
            found[method]["noise_terms"] += covered[noise].tolist()
            found[method]["all_at_once"].append(covered.all())
            found[method]["width"] += ((high - low)[1:] * np.sqrt(n)).to_list()
    return {m: {k: float(np.mean(v)) for k, v in own.items()} for m, own in found.items()}


def pure_noise(runs, n=100, seed=1, **search):
    """The apparent and the validated R² of a search among 50 candidates that explain nothing."""
    rng, found = np.random.default_rng(seed), []
    for run in range(runs):
        data = pl.DataFrame(rng.standard_normal((n, 51)), [*(f"x{j}" for j in range(50)), "y"])
        row = lp.select("y ~ .", data, top=1, **search).validate(seed=run).row(0, named=True)
        found.append((row["apparent_r_squared"], row["r_squared"]))
    apparent, validated = np.mean(found, axis=0)
    error = np.std(found, axis=0, ddof=1)[1] / np.sqrt(runs)
    return {"apparent": float(apparent), "validated": float(validated), "se": float(error)}


def family_coverage(family, n, runs, level=0.0, seed=1):
    """After forward AIC selection, how often all the 95% intervals hold the true slopes."""
    rng, found = np.random.default_rng([seed, n]), defaultdict(list)
    names, slopes = [f"x{j}" for j in range(6)], 2 * SLOPES / np.sqrt(n)
    for run in range(runs):
        numbers = correlated(rng, n)
        y = RESPONSES[family](rng, level + numbers @ slopes)
        data = pl.DataFrame(numbers, names).with_columns(y=y)
        selection = lp.select("y ~ .", data, family=family, method="forward", criterion="aic")
        for method, result in {"naive": selection.fit, "full": selection.infer(seed=run)}.items():
            lines = result.coefficients()["term", "conf_low", "conf_high"].rows()[1:]
            covered = (low <= slopes[names.index(name)] <= high for name, low, high in lines)
            found[method].append(all(covered))
    return {method: float(np.mean(own)) for method, own in found.items()}


def noise_auc(runs, n=200, level=0.0, seed=1):
    """The apparent and the validated AUC of a search among 20 candidates that explain nothing."""
    rng, found = np.random.default_rng(seed), []
    for run in range(runs):
        data = pl.DataFrame(rng.standard_normal((n, 20)), [f"x{j}" for j in range(20)])
        data = data.with_columns(y=RESPONSES["binomial"](rng, np.full(n, level)))
        selection = lp.select("y ~ .", data, family="binomial", method="forward", criterion="aic")
        found.append(selection.validate(5, seed=run)["apparent_auc", "auc"].row(0))
    apparent, validated = np.mean(found, axis=0)
    error = np.std(found, axis=0, ddof=1)[1] / np.sqrt(runs)
    return {"apparent": float(apparent), "validated": float(validated), "se": float(error)}


def families(runs):
    for family, n, level in [
        *((family, 300, 0.0) for family in RESPONSES),
        ("binomial", 200, -2.5),
    ]:
        name = f"{family}, n = {n}, intercept {level:g}"
        yield name, family_coverage(family, n, runs * 2 // 5, level)
    for level in (0.0, -2.0):
        yield f"AUC on noise, intercept {level:g}", noise_auc(max(2, runs // 25), level=level)


def report(name, figures):
    print(f"{name:<40}", "  ".join(f"{k} {v:.4g}" for k, v in figures.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", default=PARTS)
    parser.add_argument("--runs", type=int, default=1000, help="data sets for each coverage figure")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    for n in (40, 200) if "coverage" in options.parts else ():
        for method, figures in coverage(n, options.runs).items():
            report(f"n = {n}, {method}", figures)
    if "noise" in options.parts:
        runs = max(2, options.runs // 10)
        report("noise, forward by AIC", pure_noise(runs, method="forward", criterion="aic"))
        report("noise, exact by AIC up to size 5", pure_noise(runs, criterion="aic", max_size=5))
    for name, figures in families(options.runs) if "families" in options.parts else ():
        report(name, figures)


if __name__ == "__main__":
    main()
