"""Means, pairs and slopes against emmeans in a real R."""

import json
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import lmpick as lp

PRELUDE = """
suppressMessages({library(emmeans); library(sandwich); library(splines)})
emm_options(msg.interaction = FALSE, msg.nesting = FALSE)
d <- read.csv(commandArgs(TRUE)[1], na.strings = ""); d$day <- as.Date(d$day)
holed <- subset(d, !(g == "a" & h == "u"))
out <- function(x, adjust) {
  s <- suppressMessages(as.data.frame(summary(x, infer = TRUE, adjust = adjust)))
  names(s) <- sub("emmean|.*[.]trend", "estimate", names(s))
  names(s) <- sub("asymp.LCL", "lower.CL", sub("asymp.UCL", "upper.CL", names(s)))
  names(s) <- sub("z.ratio", "t.ratio", names(s))
  cat(jsonlite::toJSON(s, "columns", digits = NA, na = "null"), "\\n")
}
"""
NAMES = {"estimate": "estimate", "std_error": "SE", "t": "t.ratio", "p": "p.value", "df": "df"}
NAMES |= {"conf_low": "lower.CL", "conf_high": "upper.CL"}
WIDE = "y ~ g * h + log(x) + poly(z, 2) + two + flag + factor(k) + day + gappy + offset(log(o))"


def case(formula, in_r, ask, adjust="none", data="d", **options):
    return formula, in_r, ask, adjust, data, options


def exact(var, spec, extra=""):
    """emtrends steps forward. Half of each way is a central difference, good to 1e-10."""
    steps = [f'emtrends(m, {spec}, var = "{var}", delta.var = {s}{extra})' for s in (1e-5, -1e-5)]
    return f"{{a <- {steps[0]}; b <- {steps[1]}; a@linfct <- (a@linfct + b@linfct) / 2; a}}"


CASES = [
    case(WIDE, "emmeans(m, ~ g)", lambda f: f.means("g")),
    case(WIDE, "emmeans(m, ~ g * k | h)", lambda f: f.means(["g", "k"], by="h"), weights="w"),
    case(WIDE, "emmeans(m, ~ flag * two)", lambda f: f.means(["flag", "two"])),
    case(
        WIDE,
        'emmeans(m, ~ x | g, at = list(x = c(3, 1), z = c(0, 2), g = c("d e", "a"), two = 0.3))',
        lambda f: f.means(
            "x", by="g", at={"x": [3, 1], "z": [0, 2], "g": ["d e", "a"], "two": 0.3}
        ),
    ),
    case("y ~ 0 + g:x + I(x^2) + I(z > 0)", "emmeans(m, ~ g)", lambda f: f.means("g")),
    case(WIDE, "pairs(emmeans(m, ~ g * h))", lambda f: f.pairs(["g", "h"]), "tukey", weights="w"),
    case(WIDE, "pairs(emmeans(m, ~ k | flag))", lambda f: f.pairs("factor(k)", by="flag"), "tukey"),
    case(WIDE, "pairs(emmeans(m, ~ two * flag))", lambda f: f.pairs(["two", "flag"]), "tukey"),
    *(
        case(
            "y ~ g * h * x",
            f"pairs(emmeans(m, ~ {spec}))",
            lambda f, a=adjust, terms=terms, by=by: f.pairs(terms, by=by, adjust=a),
            adjust,
            data,
        )
        for adjust in ["tukey", "holm", "bonferroni", "sidak", "none"]
        for data, spec, terms, by in [
            ("d", "g | h", "g", "h"),
            ("holed", "g | h", "g", "h"),
            ("holed", "g * h", ["g", "h"], None),
        ]
    ),
    *(
        case(
            "y ~ g * h + x",
            'contrast(emmeans(m, ~ g | h), "trt.vs.ctrl", ref = 2)',
            lambda f, a=adjust: f.pairs("g", by="h", against="b-c", adjust=a),
            adjust,
        )
        for adjust in ["tukey", "holm"]
    ),
    case("y ~ g * h + x", "emmeans(m, ~ g)", lambda f: f.means("g"), data="holed"),
    case("y ~ g * h + factor(k)", "emmeans(m, ~ k)", lambda f: f.means("k"), data="holed"),
    case(
        "y ~ g * h + factor(k)",
        "pairs(emmeans(m, ~ k))",
        lambda f: f.pairs("k"),
        "tukey",
        data="holed",
    ),
    case("y ~ g + x + z + both", "emmeans(m, ~ g)", lambda f: f.means("g")),
    case(
        "y ~ g + x + z + both",
        "emmeans(m, ~ g, at = list(x = 1))",
        lambda f: f.means("g", at={"x": 1}),
    ),
    case("y ~ g + x + z + both", 'emtrends(m, ~ g, var = "x")', lambda f: f.slopes("x", by="g")),
    *(
        case(formula, f"emmeans(m, ~ {name})", lambda f, name=name: f.means(name))
        for formula, names in [
            ("y ~ h + site + g", ["h", "site", "g"]),
            ("y ~ h / plot + g", ["h", "plot", "g"]),
            ("y ~ site + north + g", ["north", "g"]),
        ]
        for name in names
    ),
    case("y ~ h + site + g", "pairs(emmeans(m, ~ site))", lambda f: f.pairs("site"), "tukey"),
    case(
        "y ~ C(factor(g), sum) * ns(x, 3) + bs(z, df = 4) + ordered(k)",
        "emmeans(lm(y ~ g * ns(x, 3) + bs(z, df = 4) + factor(k), d), ~ g | k)",
        lambda f: f.means("g", by="k"),
    ),
    case(
        "y ~ g * ns(x, 4) + h:bs(x, df = 5, degree = 1)",
        exact("x", "~ x * g", ", at = list(x = c(1.2, 3.3))"),
        lambda f: f.slopes("x", by=["x", "g"], at={"x": [1.2, 3.3]}),
    ),
    case("y ~ g * x + h", 'emtrends(m, ~ g, var = "x")', lambda f: f.slopes("x", by="g")),
    case(
        "y ~ g * log(x) * h",
        'emtrends(m, ~ g, var = "log(x)")',
        lambda f: f.slopes("log(x)", by="g"),
        data="holed",
    ),
    case(
        "y ~ g * poly(x, 3) + log(x):h + z:x",
        exact("x", "~ x * g", ", at = list(x = c(1.5, 4))"),
        lambda f: f.slopes("x", by=["x", "g"], at={"x": [1.5, 4]}),
        weights="w",
    ),
    case(
        "y ~ g * log(x)",
        'emtrends(m, ~ g, var = "x", delta.var = 0.004)',
        lambda f: f.slopes("x", by="g", step=0.004),
    ),
    case(
        "y ~ g * x",
        'pairs(emtrends(m, ~ g, var = "x"))',
        lambda f: f.pairs("g", slope="x"),
        "tukey",
    ),
    case(
        "y ~ g * h + x",
        'pairs(emmeans(m, ~ g, vcov. = vcovHC(m, "HC3")))',
        lambda f: f.pairs("g"),
        "tukey",
        robust="HC3",
        weights="w",
    ),
    case(
        "y ~ g * h + x",
        'emmeans(m, ~ g, vcov. = vcovCL(m, d$team, type = "HC1"), df = 11)',
        lambda f: f.means("g"),
        cluster="team",
    ),
    case(
        "y ~ g * x",
        'emtrends(m, ~ g, var = "x", vcov. = vcovCL(m, d$team, type = "HC1"), df = 11)',
        lambda f: f.slopes("x", by="g"),
        cluster="team",
    ),
]


@pytest.fixture(scope="module")
def answers(need, trial, tmp_path_factory):
    need(shutil.which("Rscript"), "R")
    folder = tmp_path_factory.mktemp("emmeans")
    trial.write_csv(folder / "trial.csv")
    lines = [
        f"m <- lm({formula}, {data}, weights = {options.get('weights', 'NULL')})\n"
        f'out({in_r}, "{adjust}")'
        for formula, in_r, _, adjust, data, options in CASES
    ]
    (folder / "ask.R").write_text(PRELUDE + "\n".join(lines))
    command = ["Rscript", folder / "ask.R", folder / "trial.csv"]
    ran = subprocess.run(command, capture_output=True, text=True)
    need("there is no package" not in ran.stderr, "emmeans, sandwich and jsonlite")
    assert not ran.returncode, ran.stderr
    return list(map(json.loads, ran.stdout.splitlines()))


@pytest.mark.parametrize("number", range(len(CASES)))
def test_it_is_what_emmeans_gives(number, answers, trial):
    formula, _, ask, adjust, data, options = CASES[number]
    rows = trial if data == "d" else trial.filter((pl.col("g") != "a") | (pl.col("h") != "u"))
    found, expected = ask(lp.fit(formula, rows, **options)), answers[number]
    for column in found:
        if column.name not in NAMES:
            labels = pl.Series(expected[column.name])
            labels = labels.cast(column.dtype)
            assert [str(v).upper() for v in column] == [str(v).upper() for v in labels]
            continue
        values = np.array(expected[NAMES[column.name]], dtype=float)
        # R's ptukey is good to 1e-8, and its qtukey to four decimals.
        slack = {"p": 1e-8, "conf_low": 1e-4, "conf_high": 1e-4} if adjust == "tukey" else {}
        np.testing.assert_allclose(column, values, rtol=1e-8, atol=slack.get(column.name, 1e-10))
