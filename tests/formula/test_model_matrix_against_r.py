"""Formulas, written and random, against `model.matrix` in a real R."""

import random
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import lmpick as lp

SCRIPT = """
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1], check.names = FALSE, na.strings = "")
for (text in readLines(arguments[2], encoding = "UTF-8")) {
  frame <- model.frame(as.formula(text), data, drop.unused.levels = TRUE)
  x <- model.matrix(attr(frame, "terms"), frame)
  cat(colnames(x), sep = "\\t"); cat("\\n")
  cat(sprintf("%.17g", x)); cat("\\n")
}
"""
WRITTEN = [
    "y ~ .",
    "log(y) ~ . - 1",
    "y ~ (x + z + f + g)^3",
    "y ~ (x + z + f)^2 - x",
    "y ~ f / g / x",
    "y ~ (x + z) / f",
    "y ~ (x + z) %in% (f + g)",
    "y ~ -1 + x:f + g:l",
    "y ~ 0 + l + f",
    "y ~ x - 0",
    "y ~ x - (z - 1)",
    "y ~ -x + z + x",
    "y ~ x:z + x:f",
    "y ~ z:x + x",
    "y ~ x + offset(z) + offset(log(k))",
    "y ~ `a b` * lot.size + größe + class + `if`",
    "y ~ I(x/2) + I(x^2) + I(x**3) + I(-x^2) + I(2^-x) + I((x + 1)^-1) + I(2^x^0.5)",
    "y ~ I(z %% 2) + I(z %/% 0.5) + I(1e5 * x + 1e-4 + 0.001 + 123456.50) + I(k * 2L)",
    "y ~ I(x > 2 & z <= 1) + I(!l) + I(!x > 2 | l) + I(f == 'a') + I(f != 'b') + I(k == 10)",
    "y ~ I(f %in% c('a', 'c')) + I(k %in% c(2, 10)) + I(gappy > 0 | x > 2) + I(l * x)",
    "y ~ log(x) + log2(x) + log10(x) + log1p(x) + exp(z) + sqrt(x) + abs(z) + log(x, 3)",
    "y ~ sin(pi * x) + floor(z) + ceiling(z) + pmax(z, 0) + ifelse(l, x, 0) + is.na(gappy)",
    "y ~ ifelse(z > 0, TRUE, l) + I(T + T - F + x)",
    "y ~ factor(k) + as.factor(x > 2) + C(factor(g)) + factor(k / 1e6) + factor(big)",
    "y ~ relevel(factor(f), ref = 'b') * x + relevel(factor(k), '10')",
    "y ~ factor(f, levels = c('c', 'a', 'b')) + addNA(h)",
    "y ~ poly(x, 3) + poly(z, 1) + poly(k, degree = 2, raw = T) + gappy",
    "y ~ poly(x, 2) * f + poly(x, 2):poly(z, 2, raw = TRUE)",
    "y ~ scale(gappy) + scale(z, center = FALSE) + scale(x, scale = FALSE) + h",
    "y ~ I(scale(x)^2) + poly(log(scale(z) + 9), 2) + factor(scale(x) > 0)",
]
VARIABLES = ["x", "z", "f", "g", "l", "factor(k)", "log(x)", "I(z^2)", "poly(z, 2)", "`a b`"]


def random_terms(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(VARIABLES)
    operator = rng.choice(["+", "+", "+", "*", ":", "/", "%in%", "^"])
    if operator == "^":
        return f"({random_terms(rng, depth - 1)} + {rng.choice(VARIABLES)})^2"
    sides = [random_terms(rng, depth - 1) for _ in range(2)]
    return f" {operator} ".join(f"({side})" if rng.random() < 0.5 else side for side in sides)


def random_formula(rng):
    ending = rng.choice(["", "", "", " - 1", " + 0", f" + z - {rng.choice(VARIABLES[2:])}"])
    return f"y ~ {random_terms(rng, rng.choice([2, 2, 3]))}{ending}"


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(1), 60
    columns = {name: rng.normal(size=n) for name in ["z", "a b", "lot.size", "größe", "if"]}
    return pl.DataFrame(
        {
            "y": rng.uniform(1, 2, n),
            "x": rng.uniform(1, 3, n),
            **columns,
            "f": rng.choice(["a", "b", "c"], n),
            "g": rng.choice(["u", "v"], n),
            "class": rng.choice(["p", "q"], n),
            "l": rng.random(n) < 0.5,
            "k": rng.choice([2, 10, 33], n),
            "big": rng.choice([100_000, 200_000], n),
            "h": [None if i % 7 == 0 else "mn"[i % 2] for i in range(n)],
            "gappy": [None if i % 11 == 0 else rng.normal() for i in range(n)],
        }
    )


def assert_as_in_r(formulas, data, folder):
    # Copies of the rows leave degrees of freedom for the widest models.
    data = pl.concat([data] * 12)
    data.with_columns(pl.col("l").cast(pl.String).str.to_uppercase()).write_csv(folder / "data.csv")
    (folder / "formulas.txt").write_text("\n".join(formulas) + "\n", encoding="utf-8")
    (folder / "matrices.R").write_text(SCRIPT)
    command = ["env", "LC_ALL=C.UTF-8", "Rscript", "matrices.R", "data.csv", "formulas.txt"]
    lines = (
        subprocess.run(command, cwd=folder, capture_output=True, check=True)
        .stdout.decode()
        .splitlines()
    )
    for formula, names, values in zip(formulas, lines[::2], lines[1::2], strict=True):
        matrix = lp.fit(formula, data).model_matrix()
        assert matrix.columns == names.split("\t"), formula
        expected = np.array(values.split(), dtype=float).reshape(matrix.shape, order="F")
        np.testing.assert_allclose(matrix.to_numpy(), expected, 1e-11, 1e-13, err_msg=formula)


def test_written_formulas(need, data, tmp_path):
    need(shutil.which("Rscript"), "R")
    assert_as_in_r(WRITTEN, data, tmp_path)


def test_random_formulas(need, data, tmp_path):
    need(shutil.which("Rscript"), "R")
    rng = random.Random(3)
    assert_as_in_r([random_formula(rng) for _ in range(200)], data, tmp_path)
