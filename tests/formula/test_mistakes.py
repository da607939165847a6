import random
import subprocess
import sys
import warnings

import numpy as np
import polars as pl
import pytest

import lmpick as lp


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    return pl.DataFrame(
        {
            "y": rng.normal(size=40),
            "x": rng.uniform(1, 2, 40),
            "weight": rng.normal(size=40),
            "f": ["a", "b"] * 20,
            "l": [True, True, False, None] * 10,
            "day": pl.Series(range(40)).cast(pl.Date),
        }
    )


@pytest.mark.parametrize(
    ("formula", "pointed_at", "words"),
    [
        ("y ~ x + wieght", "wieght", "Did you mean 'weight'?"),
        ("y ~ x - wieght", "wieght", "Did you mean 'weight'?"),
        ("y ~ lg(x)", "lg(x)", "Did you mean 'log'?"),
        ("y ~ x + * f", "*", "A term should stand here"),
        ("y ~ (x + f", "(", "never closed"),
        ("y ~ x + f)", ")", "never opened"),
        ("y ~ x weight", "weight", "back-ticks"),
        ("y ~ `x", "`", "never closed"),
        ("y ~ x ~ f", "~", "one '~'"),
        ("y = x", "=", "Write 'y ~ x'"),
        ("x + f", "x + f", "needs a response"),
        ("y ~ 2 * x", "2", "inside I()"),
        ("y ~ x^0.5", "x^0.5", "I(x^0.5)"),
        ("y ~ log(f)", "f", "f holds levels"),
        ("y ~ log(x, 2, 3)", "log(x, 2, 3)", "log(x, base)"),
        ("y ~ poly(x, 0)", "0", "whole number"),
        ("y ~ poly(x, l, degree = 2)", "l", "poly takes one column"),
        ("y ~ poly(l, 2)", "poly(l, 2)", "at least 3 different values"),
        ("y ~ x:offset(weight)", "offset(weight)", "interaction"),
        ("y ~ __import__('os')", "__import__('os')", "no function"),
        ("y ~ data$x", "$", "names a data frame"),
    ],
)
def test_a_mistake_is_pointed_at(data, formula, pointed_at, words):
    with pytest.raises(lp.FormulaError) as error:
        lp.fit(formula, data)
    message, line, marks = str(error.value).split("\n")
    assert words in message
    assert line[marks.index("^") : len(marks)] == pointed_at


def test_a_long_sum_needs_no_recursion():
    values = np.random.default_rng(0).normal(size=(3001, 30))
    data = {f"x{index}": column for index, column in enumerate(values)}
    data["y"] = data["x2999"] + 0.01 * data.pop("x3000")
    formula = "y ~ " + " + ".join(f"x{index}" for index in range(3000))
    assert lp.select(formula, data, method="forward", max_size=1).terms == ["x2999"]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ .^8", "too many terms"),
        ("y ~ " + " * ".join(f"x{index}" for index in range(40)), "too many terms"),
        ("y ~ " + "(" * 5000 + "x1" + ")" * 5000, "nests more than"),
        ("y ~ " + "-" * 5000 + "x1", "nests more than"),
        ("y ~ I(" + "x1^" * 5000 + "2)", "nests more than"),
        ("y ~ " + "x1 + " * 200_000 + "x1", "characters"),
        ("y ~ " + ":".join(f"factor(x{index})" for index in range(20)), "columns; the limit"),
    ],
    ids=range(7),
)
def test_limits(formula, words):
    values = np.random.default_rng(0).normal(size=(101, 50))
    data = {f"x{index}" if index < 100 else "y": column for index, column in enumerate(values)}
    with pytest.raises(lp.LmpickError, match=words):
        lp.fit(formula, data)


@pytest.mark.parametrize("term", ["id", "factor(number)"])
def test_an_identifier_is_refused_as_a_factor_and_left_out_of_a_dot(term):
    number = pl.int_range(200_000, eager=True)
    data = pl.DataFrame({"y": number % 7, "number": number, "id": "id" + number.cast(pl.String)})
    with pytest.raises(lp.DataError, match="more than 10,000 levels"):
        lp.fit(f"y ~ {term}", data)
    assert lp.fit("y ~ .", data).terms == ["number"]


ATOMS = ["y", "x", "weight", "f", "l", "day", ".", "0", "1", "2", "1e308", "-1", "NA", "TRUE", "T"]
ATOMS += ["Inf", "'a'", "'2020-01-01'", "``", "`f`", "pi", "c(1, 2)", "c()", "1e999"]
OPERATORS = ["+", "+", "-", "*", ":", "/", "^", "%in%", "%%", "==", "<", "&", "|"]
FUNCTIONS = ["I", "I", "log", "exp", "sqrt", "factor", "C", "relevel", "addNA", "poly", "scale"]
FUNCTIONS += ["offset", "ifelse", "is.na", "pmin", "as.numeric", "", "-", "!"]
FUNCTIONS += ["ns", "bs", "cut", "interaction", "ordered", "mean", "sd", "max", "quantile", "round"]
FUNCTIONS += ["as.integer", "as.Date", "month", "weekdays", "seq", "c"]
NOISE = [*"~()`'\",=\\$[] \n\0é\ud800", "raw=", "levels=", "labels=", "knots=", "%", "L"]


def expression(rng, depth):
    roll = rng.random()
    if depth == 0 or roll < 0.3:
        return rng.choice(ATOMS[:6] if rng.random() < 0.7 else ATOMS)
    if roll < 0.6:
        return f"{expression(rng, depth - 1)} {rng.choice(OPERATORS)} {expression(rng, depth - 1)}"
    arguments = [expression(rng, depth - 1) for _ in range(rng.choice([1, 1, 1, 1, 2, 2, 3]))]
    return f"{rng.choice(FUNCTIONS)}({', '.join(arguments)})"


def any_text(rng):
    text = f"{'y' if rng.random() < 0.7 else expression(rng, 2)} ~ {expression(rng, 3)}"
    if rng.random() < 0.15:
        cut = rng.randrange(len(text))
        text = text[:cut] + rng.choice(NOISE) + text[cut + rng.randrange(2) :]
    return text


def test_any_text_gives_a_model_or_a_clear_error(data):
    rng, fitted = random.Random(0), 0
    for text in (any_text(rng) for _ in range(2500)):
        try:
            with warnings.catch_warnings(category=lp.LmpickWarning, action="ignore"):
                fit = lp.fit(text, data)
                assert fit.formula.split()[0] in str(fit)
                assert len(fit.predict(data)) == len(data)
                assert len(lp.fit(fit.formula, data).terms) == len(fit.terms)
            fitted += 1
        except lp.LmpickError:
            pass
        except Exception as error:
            error.add_note(repr(text))
            raise
    assert 500 < fitted < 2000


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_million_levels_are_refused_under_a_cap_of_2_gb(tmp_path):
    number = pl.int_range(1_000_000, eager=True)
    rows = {"id": "id" + number.cast(pl.String), "x": number.sin(), "y": number.cos()}
    pl.DataFrame(rows).write_csv(tmp_path / "rows.csv")
    # Each thread has a stack and buffers of its own, so their number is fixed.
    capped = 'ulimit -v 2000000; POLARS_MAX_THREADS=2 OPENBLAS_NUM_THREADS=2 exec "$@"'
    command = [sys.executable, "-m", "lmpick", "fit", "rows.csv", "y ~ id + x", "--threads", "2"]
    done = subprocess.run(["sh", "-c", capped, "sh", *command], cwd=tmp_path, capture_output=True)
    assert done.returncode == 2
    assert b"more than 10,000 levels" in done.stderr
