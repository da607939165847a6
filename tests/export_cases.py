"""Models that use every formula function, and awkward rows to try their expressions on."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

import lmpick as lp

LEVELS = ["O'Brien", 'say "hi"', "a*", "A*", "x'); DROP TABLE t; --", "café"]
ODD = 'odd "n\'ame" [#@]'


def rows(n, seed, new=False):
    rng = np.random.default_rng(seed)
    reach = 1.3 if new else 1.0
    days = rng.integers(-26_000 if new else 10_000, 48_000 if new else 20_000, n).clip(-25_000)
    frame = pl.DataFrame(
        {
            "y": np.exp(rng.normal(3, 0.3, n)),
            "x": (rng.uniform(-3, 3, n) * reach).round(2),
            "p": rng.uniform(-0.1 if new else 0.05, 0.95 * reach, n),
            "i": rng.integers(1, 6 + new, n),
            "j": rng.integers(1 - new, 8, n),
            "k": rng.integers(-3 * new, 40 + 4 * new, n),
            "stamp": 1.7e9 + rng.integers(0, 50, n),
            "g": rng.choice(LEVELS + ["never"] * new, n),
            "h": rng.choice(["u", "v", "w.x"], n),
            "h2": rng.choice(["u", "v"], n),
            "few": rng.choice(["a", "b", "c", "z" if new else "d"], n, p=[0.5, 0.44, 0.03, 0.03]),
            "flag": rng.random(n) < 0.5,
            "day": [date(1970, 1, 1) + timedelta(int(d)) for d in days],
            "at": [
                datetime(2020, 2, 25) + timedelta(seconds=int(s)) for s in rng.integers(0, 10**6, n)
            ],
            ODD: rng.normal(size=n),
        }
    )
    holed = [name for name in frame.columns if name != "y"]
    return frame.with_columns(pl.when(pl.Series(rng.random(n) > 0.04)).then(name) for name in holed)


TRAINING, NEW = rows(600, 1), rows(120, 2, new=True)
TERMS = [
    "x + i + g + flag + stamp + `" + ODD + "`",
    "x * g + h:i + flag:h + offset(p / 2)",
    "0 + g:h + x",
    "x + I(2 * x) + I(x - i) + i",
    "I(i / j) + I(i %/% 2) + I(-x %% 2) + I(-x^2) + I(2^-x) + I(i - (j - x) * -2) + I(p^0.5)",
    "I(p^i) + I(j^-1) + I(x / j / i) + I(sign(x) / sign(i) / 2) + I(pi * x^3)",
    "log(p) + log2(j) + log10(i) + log1p(x + 3.1) + log(k + 1, base = 3) + log(j, i + 1) + sqrt(p)",
    "exp(x) + expm1(p) + abs(x) + floor(x) + ceiling(p * 3) + sin(x) + cos(x) + tan(p) + sign(x)",
    "asin(p) + acos(p / 2) + atan(x) + asinh(x) + qlogis(p) + plogis(x)",
    "pmin(x, p) + pmax(i, j) + round(x) + round(k / 4, 1) + round(k, -1) + as.integer(x * 2)",
    "I(x > 0 & i > 2) + I(p < 0.5 | flag) + I(!flag) + I(i %in% 2:4) + I(h %in% c('u', 'z'))",
    "I(g == \"O'Brien\") + I('u' != h) + I(h == h2) + I(x * (i == 2)) + is.na(p) + is.na(few)",
    "ifelse(p > 0.5, log(p), x) + ifelse(flag, 'yes', h) + addNA(ifelse(x > 1, 'a', 'b'))",
    "scale(x) + scale(p, center = FALSE) + I(scale(stamp)^2) + I((k - mean(k)) / sd(k))",
    "I(x > median(x)) + I(p / max(p) - min(p)) + I(k < quantile(k, 0.3))",
    "poly(x, 9) + poly(p, 3, raw = TRUE) + poly(stamp, 3) + poly(k, 2):h2",
    "poly(x, 2):poly(p, 2) + poly(i, 1)",
    "ns(x, df = 4) + bs(p, df = 6) + bs(k, knots = seq(10, 30, 10), degree = 1)",
    "ns(x, knots = c(-1, 1), Boundary.knots = range(x)) * h2",
    "cut(x, 4) + cut(k, c(0, 10, 20, 39), include.lowest = TRUE) + cut(p, c(-Inf, 0.5, Inf))",
    "cut(k, c(0, 10, 39), right = F, include.lowest = T) + cut(x, 3, labels = FALSE)",
    "addNA(cut(k, c(5, 10, 20), right = FALSE, labels = c('lo', 'hi'))) + addNA(h) + addNA(i)",
    "factor(i) + as.factor(j / 10) + relevel(h, 'v') + factor(flag)"
    " + factor(few, c('b', 'a', 'd', 'c'))",
    "C(g, sum) * C(h, helmert) + ordered(i) + as.ordered(j) + C(few, contr.treatment)",
    "factor(i, labels = 'L') + factor(h2, levels = c('u', 'v'), labels = c('v', 'u'))",
    "interaction(h, i) + interaction(flag, h2, few, sep = '')",
    "as.numeric(ordered(h)) + as.integer(cut(x, 3)) + as.numeric(flag) + as.numeric(day)",
    "day + at + I(day > '2010-06-01') + I(at >= '2020-03-01 12:00') + factor(as.Date(at))",
    "year(day) + month(day) + weekdays(at, abbreviate = TRUE) + I(day - as.Date('2001-01-01'))",
    "as.Date(20000000 + i * 10100 + j * 3 + 1, format = '%Y%m%d') + I(k / 7)",
    "month(day, label = TRUE) + weekdays(day) + month(at)",
    "year(as.Date(k * 997, origin = '1899-12-30')) + month(as.Date(k * 31, origin = '2000-02-29'))",
]
CASES = [(f"y ~ {terms}", {}, "model") for terms in TERMS] + [
    (f"{response} ~ x + h + offset(p)", {"weights": "i"}, "response")
    for response in ["log(y)", "log10(y + 2)", "sqrt(y)", "scale(log1p(y))", "scale(y)", "y"]
]
CASES += [
    (f"log(y) ~ {terms}", {"missing": "fill", "rare": 30}, "response")
    for terms in [
        "x + g + few + flag + factor(i) + log(p + 1) + is.na(p) + day + year(day) + month(at)",
        "x * few + factor(j, levels = 7:1) + cut(k, 3) + I(h == 'u') + ns(p, 3) + addNA(h2)",
        "interaction(h, few) + C(g, sum) + ordered(i) + weekdays(day)",
    ]
]
CASES += [
    ("y ~ x + flag | g + k + h^i", {}, "model"),
    ("log(y) ~ x * h | month(day) + flag + i", {"missing": "fill"}, "response"),
]
# The second, third and fourth are separated.
CASES += [
    (formula, {"family": family}, scale)
    for formula, family, scale in [
        ("I(y > 20) ~ x * h + log(p)", "binomial", "model"),
        ("I(y > 20 & h != 'u' | i == 5 & h == 'v') ~ x + h * factor(i)", "binomial", "model"),
        ("I(x > 0.5) ~ x + p", "binomial", "response"),
        ("I(j * (h != 'v')) ~ x + h + offset(log(i))", "poisson", "model"),
        ("k ~ ns(x, 3) + g + offset(log(i))", "negative_binomial", "response"),
        ("cbind(i, j) ~ x + flag", "binomial", "link"),
    ]
]
CASES += [
    ("y ~ x + curve(x) + log(p) + curve(k, 5) + day + curve(day, 3)", options, "model")
    for options in [{}, {"clamp": True, "subset": "abs(x) < 1", "missing": "fill"}]
]


def fitted(formula, options):
    return lp.fit(formula, TRAINING, factors=["g"], **options)
