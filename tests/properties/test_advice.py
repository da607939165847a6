"""Advice has been tried: a call takes each option that it names, and then the cause is gone.

A case is a few words that state the cause, and a call that passes `**options` on. All that the call
says is gathered: its error, its warnings, and its printed result. From the paragraph with those
words the suite reads every `name=value`, and calls again with each. Only the public API is used.

To join, add one line to `CASES`: `Case("words of the cause", lambda **o: ...)`. Where the advice
gives no value, as in "use cluster=" or "set max_size", the case gives one: `{"cluster": "unit"}`.
With `together=True` the options are one remedy, and not several to choose from. Each flag that the
paragraph names must exist on the command line.
"""

import ast
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import lmpick as lp
from lmpick.cli import COMMANDS, app

UNTRIED = object()  # for an option that is offered in case the cause is another


@dataclass(frozen=True)
class Case:
    cause: str
    call: object
    values: dict = field(default_factory=dict)
    together: bool = False


@cache
def study(n=120):
    rng, row = np.random.default_rng(20), np.arange(n)
    x, z, noise = rng.normal(size=(3, n))
    y = x + noise
    columns = {
        "y": y,
        "burst": np.random.default_rng(2).negative_binomial(0.5, 0.1, n),
        "x": x,
        "z": z,
        "g": np.array(["a", "b", "c"])[row % 3],
        "unit": row // 6 + 1,
        "by_unit": y + 2 * rng.normal(size=n)[row // 6],
        "fanned": x + noise * np.exp(x),
        "won": 1 * (y > 0),
        "drifting": x + noise.cumsum(),
        "bent": x**2 + noise / 2,
        "lone": np.where(row == 0, "once", np.array(["p", "q"])[row % 2]),
    }
    return pl.DataFrame(columns)


def only(*names, **added):
    return study().with_columns(**added).select(*names, *added)


def gappy(name, every=4):
    return pl.when(pl.int_range(pl.len()) % every == 0).then(name)


def dated():
    """A series whose rows are out of order."""
    return only("drifting", "x", "z", day=pl.int_range(pl.len()).cast(pl.Date)).sort("z")


def indexed():
    return dated().to_pandas().set_index("day")


def wide(rows=12, columns=20):
    values = np.random.default_rng(1).normal(size=(rows, columns + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{i}" for i in range(columns))])


def file(text):
    Path("data.csv").write_text(text)
    return "data.csv"


def table(*odd_lines, header="y,x"):
    lines = [f"{y:.3f},{x:.3f}" for y, x in study().select("y", "x")[:40].rows()]
    return "\n".join([header, *lines[:20], *odd_lines, *lines[20:], ""])


def fit_file(text, formula="y ~ x", factors=None, **reading):
    return lp.fit(formula, lp.scan(file(text), **reading), factors=factors)


def checked(formula, data, **given):
    return lambda **o: lp.fit(formula, data(), **(given | o)).check()


def chosen(formula, data, **given):
    return lambda **o: lp.select(formula, data(), **(given | o))


def separated(**options):
    return lp.select("won ~ x + lone", study(), family="binomial", include="lone", **options)


def fitted(formula, data, **given):
    return lambda **o: lp.fit(formula, data(), **(given | o))


CASES = {
    # Findings.
    "clustered": Case("are alike within", checked("by_unit ~ x", study)),
    "odd name": Case(
        "are alike within", checked("by_unit ~ x", lambda: study().rename({"unit": 'a "b" c'}))
    ),
    "unequal variance": Case(
        "standard errors mislead", checked("fanned ~ x", study), {"robust": "HC3"}
    ),
    "binary": Case("Use robust", checked("won ~ x", study), {"robust": "HC3"}),
    "binary, in probabilities": Case("is binary", checked("won ~ x", study)),
    "overdispersed": Case("are overdispersed", checked("burst ~ x", study, family="poisson")),
    "overdispersed shares": Case(
        "The shares vary", checked("cbind(burst, 3) ~ x", study, family="binomial")
    ),
    "zeros": Case("too many zeros", checked("burst ~ x", study, family="poisson")),
    "separation": Case("Separation:", checked("won ~ y", study, family="binomial")),
    "dates": Case("for errors that allow", checked("drifting ~ x", dated), together=True),
    "date index": Case("for errors that allow", checked("drifting ~ x", indexed), together=True),
    "row number": Case(
        "merely numbers", checked("y ~ n", lambda: only("y", n=pl.int_range(1, pl.len() + 1)))
    ),
    "missing code": Case("If that is a code", lambda **o: fit_file(table("1,-99"), **o).check()),
    # Choices by cross-validation.
    "lasso on a series": Case(
        "flatter a forecast", chosen("drifting ~ x + day", dated, method="lasso")
    ),
    "cv on a series": Case("flatter a forecast", chosen("drifting ~ x + z", dated, criterion="cv")),
    # Fits.
    "fractions": Case("is no count", fitted("abs(y) ~ x", study, family="poisson")),
    "lags": Case("lags is for", fitted("y ~ x", study, lags=2)),
    "no lags": Case("too few to choose", fitted("y ~ x", lambda: study()[:3], robust="HAC")),
    "panel under HAC": Case(
        "share each time",
        fitted("y ~ x", study, robust="HAC", order="unit"),
        {"cluster": "unit"},
        together=True,
    ),
    "regained panel": Case(
        "cannot regain rows",
        chosen("y ~ x + z | unit", study, method="backward", criterion="p", missing="regain"),
    ),
    "new absorbed level": Case(
        "with its average effect",
        lambda **o: lp.fit("y ~ x | unit", study()).predict({"x": 1.0, "unit": 99}, **o),
    ),
    "no cluster": Case(
        "in no cluster",
        fitted("y ~ x", lambda: only("y", "x", **{"a unit": gappy("unit")}), cluster="a unit"),
    ),
    "no cluster in a subset": Case(
        "in no cluster",
        fitted("y ~ x", lambda: only("y", "x", u=gappy("unit")), cluster="u", subset="x > 0"),
    ),
    "few complete rows": Case(
        "are complete", fitted("y ~ x + z", lambda: only("y", "x", z=gappy("z", 60)))
    ),
    "new level": Case(
        "did not occur", lambda **o: lp.fit("y ~ g", study()).predict({"g": ["d"]}, **o)
    ),
    "pairs of a number": Case(
        "give its values", lambda **o: lp.fit("y ~ x + g", study()).pairs("x", **o)
    ),
    "means on the link": Case(
        "scale of the link",
        lambda **o: lp.fit("won ~ g", study(), family="binomial").means("g", **o),
    ),
    "robust profile": Case(
        "trust the family's variance",
        lambda **o: str(
            lp.fit("won ~ z", study(), family="binomial", robust="HC0").summary(
                **({"intervals": "profile"} | o)
            )
        ),
    ),
    # Searches.
    "power alone": Case("was chosen without", chosen("bent ~ x + I(x^2)", study)),
    "saturated": Case(
        "fits perfectly",
        chosen("y ~ .", wide, criterion="aic"),
        {"max_size": 2, "criterion": "ebic"},
    ),
    "ran on": Case(
        "is no finding",
        chosen("y ~ .", wide, criterion="aic", method="forward"),
        {"max_size": 2, "criterion": "ebic"},
    ),
    "no variance": Case(
        "no estimate of the error", chosen("y ~ .", wide, criterion="cp"), {"criterion": "ebic"}
    ),
    "few rows for each": Case(
        "under 3 rows",
        chosen("y ~ .", lambda: wide(20, 8), criterion=0),
        {"method": "blend"},
        together=True,
    ),
    "no start": Case("cannot start", chosen("y ~ .", wide, method="backward"), {"method": "best"}),
    "tests": Case("single moves", chosen("y ~ x + z", study, criterion="p"), {"method": "forward"}),
    # After a search.
    "folds of a series": Case(
        "the future was held out", lambda **o: lp.select("drifting ~ x + z", dated()).validate(**o)
    ),
    "repeats": Case(
        "fixes the folds",
        lambda **o: lp.select("y ~ x + z", study(), order="unit").validate(repeats=2, **o),
    ),
    "repeats of a series": Case(
        "may flatter a forecast",
        lambda **o: lp.select("drifting ~ x + z", dated()).validate(**({"repeats": 2} | o)),
        together=True,
    ),
    "neighbours": Case(
        "random folds may flatter",
        lambda **o: lp.select("by_unit ~ x + z", study()).validate(**o),
        {"order": "unit", "by": "unit"},
    ),
    "level of one row": Case(
        "training rows lack",
        lambda **o: lp.select("y ~ x + lone", study(), include="lone").validate(
            **({"unseen": "error"} | o)
        ),
    ),
    "robust inference": Case(
        "errors deny",
        lambda method="randomise": lp.select("y ~ x + z", study(), robust="HC3").infer(method),
    ),
    "intervals on a series": Case(
        "take the rows as independent",
        lambda method="simultaneous": lp.select("drifting ~ x + z", dated()).infer(method),
    ),
    "intervals on neighbours": Case(
        "take the rows as independent",
        lambda **o: lp.select("by_unit ~ x + z", study(), **o).infer(),
        {"cluster": "unit"},
    ),
    "separated full model": Case("Separation in the full", lambda **o: separated(**o).infer()),
    "separated average": Case("Separation in some", lambda **o: separated(**o).average()),
    "separated resamples": Case("Separation made", lambda **o: separated(**o).stability(3)),
    "overdispersed intervals": Case(
        "are overdispersed",
        lambda family="poisson": lp.select("burst ~ x", study(), family=family).infer(),
    ),
    "robust average": Case(
        "a pass for each model",
        lambda **o: lp.select("y ~ .", wide(40, 9), robust="HC1", **o).average(),
        {"top": 5},
    ),
    # Files.
    "ragged": Case("is ragged", lambda **o: fit_file(table("1,2,3"), **o), {"sep": UNTRIED}),
    "stray word": Case("absent", lambda **o: fit_file(table("1,absent"), **o)),
    "repeated name": Case(
        "is repeated", lambda **o: fit_file("y,x,x\n1,2,3\n2,1,5\n4,4,4\n3,7,1\n", "y ~ .", **o)
    ),
}


def said(case, options):
    """The paragraphs of the error, the warnings and the result, and whether it was an error."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = case.call(**options)
        except lp.LmpickError as error:
            return [" ".join(str(error).split())], True
        findings = isinstance(result, lp.Findings)
        texts = [found.message for found in result] if findings else str(result).split("\n\n")
    return [" ".join(text.split()) for text in [*texts, *(str(w.message) for w in caught)]], False


def named_options(text):
    """Each `name=value`, with the longest Python literal that follows; `...` if there is none."""
    found = {}
    for match in re.finditer(r"(?<![-\w])([a-z_]+)=", text):
        rest, found[match[1]] = text[match.end() :], ...
        for end in range(len(rest) if rest[:1].strip() else 0, 0, -1):
            with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
                if not rest[:end].endswith((",", ".", " ")):
                    found[match[1]] = ast.literal_eval(rest[:end])
                    break
    return found


@pytest.fixture(scope="module")
def flags():
    pages = [CliRunner().invoke(app, [command, "--help"]).output for command in COMMANDS]
    return set(re.findall(r"--[a-z-]+", "".join(pages)))


@pytest.mark.parametrize("name", CASES)
def test_the_advice_cures_the_cause(name, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = CASES[name]
    texts = said(case, {})[0]
    advice = " ".join(text for text in texts if case.cause in text)
    assert advice, texts
    assert set(re.findall(r"--[a-z][a-z-]+", advice)) <= flags
    assert all(option in advice for option in case.values), advice
    options = named_options(advice) | case.values
    assert options and ... not in options.values(), advice
    options = {option: value for option, value in options.items() if value is not UNTRIED}
    for remedy in [options] if case.together else [dict([item]) for item in options.items()]:
        texts, failed = said(case, remedy)
        assert not failed and not any(case.cause in text for text in texts), (advice, remedy, texts)
