"""Formulas, written and random, against `model.matrix` in a real R."""

import random
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import lmpick as lp

SCRIPT = """
library(splines)
year <- function(x) as.integer(format(as.Date(x), "%Y"))
month <- function(x) as.integer(format(as.Date(x), "%m"))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[1], check.names = FALSE, na.strings = "")
values <- file("values.bin", "wb")
for (text in readLines(arguments[2], encoding = "UTF-8")) {
  frame <- model.frame(as.formula(text), data, drop.unused.levels = TRUE)
  x <- model.matrix(attr(frame, "terms"), frame)
  cat(colnames(x), sep = "\\t"); cat("\\n")
  writeBin(as.vector(x), values)
}
close(values)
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
    "y ~ ns(x) + ns(z, 2) + splines::ns(gappy, df = 5) + ns(lot.size, 4, intercept = TRUE)",
    "y ~ ns(x, knots = c(2.5, 1.5)) + ns(z, df = 4, Boundary.knots = c(-0.5, 1)) * g",
    "y ~ ns(x, knots = 2, Boundary.knots = c(1.2, 2.7)) + ns(z, knots = c(0, 0, 0.5))",
    "y ~ ns(x, knots = quantile(x, 1:3/4), Boundary.knots = quantile(x, c(0.05, 0.95)))",
    "y ~ ns(z, knots = median(z), Bound = range(z) + c(-1, 1)) + ns(x, knots = seq(1.5, 2.5, 0.5))",
    "y ~ ns(pmax(z, 0), knots = c(0, 0.5)) + bs(pmin(z, 0), knots = c(-0.5, 0)) + ns(k, 2)",
    "y ~ bs(x) + bs(z, df = 6) + bs(gappy, degree = 1) + bs(lot.size, 5, deg = 2, intercept = T)",
    "y ~ bs(x, knots = c(2, 2), degree = 2) + bs(z, df = 5, Boundary.knots = c(-0.5, 1))",
    "y ~ bs(z, knots = 0, degree = 1, Boundary.knots = c(-1, 1)) + bs(log(x), 7, degree = 5)",
    "y ~ 0 + cut(x, 3) + cut(z, 4, right = FALSE) + cut(gappy, 2, dig.lab = 5) + cut(big, 2)",
    "y ~ 0 + cut(k, c(2, 10, 33), include.lowest = TRUE) + cut(z, c(-Inf, 0, 1, Inf))",
    "y ~ cut(k, c(33, 2, 10), right = F, include.lowest = T) + cut(big, c(0, 1e5, Inf))",
    "y ~ cut(x, 1:3, labels = c('low', 'high')) + cut(z, 3, FALSE) + cut(x, 4, ordered_result = T)",
    "y ~ 0 + cut(x, quantile(x, seq(0, 1, 0.1)), include.lowest = TRUE) + cut(1000 + z / 100, 3)",
    "y ~ cut(z, c(-Inf, median(z), Inf)) + cut(x, seq(1, 3, length = 5), labels = c(1, 2, 2, 3))",
    "y ~ cut(x, c(1, 1.5, 1.6, 1.60001, 3)) + as.integer(cut(z, c(-9, -8, 0, 9)))",
    "y ~ interaction(f, g) + interaction(k, l, sep = '_', drop = TRUE) + interaction(h)",
    "y ~ x:interaction(g, cut(z, 2), relevel(factor(f), 'c'))",
    "y ~ C(factor(f), sum) * C(factor(k), helmert) + C(factor(g), contr = contr.poly)",
    "y ~ C(factor(f), treatment) + C(factor(k), contr.treatment) + C(factor(g), 'contr.sum')",
    "y ~ ordered(k) * x + as.ordered(f) + factor(g, ordered = TRUE) + C(ordered(round(z)), sum)",
    "y ~ ordered(f, levels = c('c', 'a', 'b')) + ordered(round(3 * x)) + factor(ordered(k))",
    "y ~ factor(k, labels = c('few', 'some', 'many')) + factor(h, labels = 'L') + gappy",
    "y ~ factor(f, c('c', 'b', 'a'), c('one', 'two', 'one')) + factor(round(x), levels = 3:1)",
    "y ~ I(x - mean(x)) * I(z/sd(z)) + I(gappy > median(gappy, na.rm = TRUE)) + I(l - mean(l))",
    "y ~ I((x - min(x))/(max(x) - min(x))) + pmin(z, quantile(z, 0.9)) + I(k %in% 1:10)",
    "y ~ round(z) + round(z, 1) + round(k/20, 1) + round(k/4 + 2) + round(100 * z, -1)",
    "y ~ round(round(x, 3), 2) + asin(x/3) + acos(x/3) + atan(z) + asinh(z)",
    "y ~ qlogis(x/4) + plogis(z)",
    "y ~ as.integer(3 * z) + as.integer(l) + as.numeric(factor(f)) + as.integer(ordered(k))",
    "y ~ as.numeric(factor(f, levels = c('z', 'c', 'b', 'a')))",
    "y ~ as.numeric(relevel(factor(f), 'b'))",
    "y ~ as.Date(day) + year(day) + factor(month(day)) + weekdays(as.Date(day))",
    "y ~ as.Date(written, '%d %b, %Y') + I(as.Date(day) > as.Date('2020/6/1'))",
    "y ~ weekdays(as.Date(k, origin = '2020-01-01'), abbreviate = TRUE)",
    "y ~ ifelse(gappy > 0, 'up', 'down') + ifelse(l, f, ifelse(z > 0, 'z', 0))",
    "y ~ ifelse(z > 1, NA, ifelse(l, 'yes', 'no'))",
]
VARIABLES = ["x", "z", "f", "g", "l", "factor(k)", "log(x)", "I(z^2)", "poly(z, 2)", "`a b`"]
CODED = ["ns(x, 2)", "bs(z, 3, degree = 2)", "cut(z, 2)", "C(factor(f), sum)", "ordered(k)"]
CODED += ["C(factor(g), helmert)", "interaction(g, l)", "I(x - mean(x))", "ifelse(z > 0, 'p', 'n')"]
VARIABLES += CODED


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
            "day": (days := pl.Series(rng.integers(18_000, 19_000, n)).cast(pl.Date)),
            "written": days.dt.strftime("%d %b, %Y"),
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
    values = np.fromfile(folder / "values.bin")
    for formula, names in zip(formulas, lines, strict=True):
        matrix = lp.fit(formula, data).model_matrix()
        assert matrix.columns == names.split("\t"), formula
        own, values = np.split(values, [matrix.height * matrix.width])
        expected = own.reshape(matrix.shape, order="F")
        np.testing.assert_allclose(matrix.to_numpy(), expected, 1e-11, 1e-13, err_msg=formula)


def test_written_formulas(need, data, tmp_path):
    need(shutil.which("Rscript"), "R")
    dotted = [formula for formula in WRITTEN if " ." in formula]
    assert_as_in_r(dotted, data.drop("day", "written"), tmp_path)
    assert_as_in_r([formula for formula in WRITTEN if formula not in dotted], data, tmp_path)


def test_random_formulas(need, data, tmp_path):
    need(shutil.which("Rscript"), "R")
    rng = random.Random(3)
    assert_as_in_r([random_formula(rng) for _ in range(120)], data, tmp_path)
