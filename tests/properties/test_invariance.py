"""An answer depends on the data and the options alone.

Each model answers each of its questions on one seeded study, and again after each of `CHANGES`.
The answers must agree. Only the public API is used. To join, add one line:

- a family, a kind of standard error or another option of `fit`, to `FITS`;
- a method or a criterion of `select`, to `SEARCHES`;
- a call, to `OF_FITS` or `OF_SEARCHES`. It gets the result and the `Study`, and returns a frame,
  numbers, text, or a list of those.

`Case(..., spared=)` names the changes that rightly alter a line's answers, such as `DRAWN` for one
that draws folds. A model's `lacks=` names the calls that it does not offer, which must refuse.
The other families must refuse the calls in `LEAST_SQUARES_ONLY`.
After a change to one column, the lines of a table that name it or the intercept are left out.
"""

import itertools
import math
import re
import time
from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Real

import numpy as np
import polars as pl
import pytest

import lmpick as lp
from lmpick.sklearn import SubsetClassifier

UNITS, PERIODS = 30, 6
TIME_LIMIT = 60


@dataclass(frozen=True)
class Study:
    """The data, and rows to predict. Calls spell the columns x and g as `s.x` and `s.g`."""

    data: object
    new: pl.DataFrame
    x: str = "x"
    g: str = "g"
    moved: str = ""  # a pattern for the lines of a table that the change rightly alters

    def edited(self, edit, **fields):
        return replace(self, data=edit(self.data), new=edit(self.new), **fields)

    def spelt(self, formula):
        return re.sub(r"\b[xg]\b", lambda name: getattr(self, name[0]), formula)


@cache
def study():
    """x, g, z, h and x:g matter. `won` and `count` are responses for other families."""
    rng, n = np.random.default_rng(20), UNITS * PERIODS
    x, z, idle, noise = rng.normal(size=(4, n))
    g, h, unit = rng.integers(3, size=n), rng.integers(3, size=n), np.arange(n) // PERIODS
    mean = x * (1 + g) + g + z + h + rng.normal(0, 0.7, UNITS)[unit]
    columns = {
        "y": 30 + mean + noise,
        "won": rng.binomial(1, 1 / (1 + np.exp(1 - mean / 2))),
        "count": rng.poisson(np.exp(mean / 4)),
        "x": x + 2,
        "g": np.array(["a", "b", "c"])[g],
        "z": z + 5,
        "h": np.array(["p", "q", "r"])[h],
        "idle": idle,
        "partial": pl.Series(np.where(noise > 1, np.nan, idle), nan_to_null=True),
        "w": rng.uniform(0.5, 2, n),
        "unit": rng.permutation(UNITS)[unit] + 1,
        "period": np.arange(n) % PERIODS + 1,
        "t": rng.permutation(n),
        "key": [f"row {row}" for row in range(n)],
    }
    data = pl.DataFrame(columns).sample(fraction=1, shuffle=True, seed=0)
    return Study(data, data[:7])


def renumbered(s, _):
    """In the order of their mean response, so that the numbers look like a trend."""
    place = pl.col("y").mean().over("unit").rank("dense")
    data = s.data.with_columns(unit=place.cast(pl.Int64))
    return replace(s, data=data, new=data[: len(s.new)])


def stored(suffix, write, opened=str):
    def change(s, folder):
        write(s.data, path := folder / f"study.{suffix}")
        return replace(s, data=opened(path))

    return change


CHANGES = {
    "shuffled": lambda s, _: replace(s, data=s.data.sample(fraction=1, shuffle=True, seed=1)),
    "renumbered": renumbered,
    "shifted": lambda s, _: s.edited(
        lambda d: d.with_columns(pl.col("z") + 1000), moved=r"\(Intercept\)"
    ),
    "rescaled": lambda s, _: s.edited(lambda d: d.with_columns(pl.col("z") * 1e4), moved=r"\bz\b"),
    "baseline": lambda s, _: s.edited(
        lambda d: d.with_columns(pl.col("h").cast(pl.Enum(["r", "p", "q"]))),
        moved=r"\(Intercept\)|\bh[pqr]\b",
    ),
    # Level b of the factor q then prints as the number qb does.
    "renamed": lambda s, _: s.edited(lambda d: d.rename({"x": "qb", "g": "q"}), x="qb", g="q"),
    "csv": stored("csv", pl.DataFrame.write_csv),
    "workbook": stored("xlsx", pl.DataFrame.write_excel),
    "pandas": lambda s, _: replace(s, data=s.data.to_pandas()),
    "streamed": stored("parquet", pl.DataFrame.write_parquet, lambda p: lp.scan(p, batch_rows=70)),
    "slow clock": lambda s, _: s,
}
DRAWN = ("shuffled",)  # folds and resamples are drawn by a row's position
IN_MEMORY = ("streamed",)
READING = ("csv", "workbook", "pandas")  # ends before any model begins, so few lines need it


@dataclass(frozen=True)
class Case:
    does: object  # a model's formula, or a call
    options: dict = field(default_factory=dict)
    spared: tuple = ()
    lacks: tuple = ()


FIT, SEARCH = "y ~ x * g + z + h", "y ~ x * g + (x + z + h)^2 + idle"
UNTIMED = (*READING, "slow clock")
FITS = {
    "least squares": Case(FIT, spared=UNTIMED),
    "weighted HC3": Case(FIT, {"weights": "w", "robust": "HC3"}, UNTIMED),
    "clustered": Case(FIT, {"cluster": "unit"}),
    "one cluster dominates": Case(f"{FIT} + I((idle - 1)^12)", {"cluster": "unit"}, UNTIMED),
    "filled": Case(f"{FIT} + partial", {"missing": "fill"}, UNTIMED),
    "two-way clustered": Case(FIT, {"cluster": ["unit", "period"]}),
    "panel": Case(f"{FIT} | unit + period", {"cluster": "unit"}, lacks=("box_cox",)),
    # Without `lags`, R's rule for them depends on the columns' units.
    "Newey-West": Case(FIT, {"robust": "HAC", "lags": 3, "order": "t"}, UNTIMED),
    "binomial": Case("won ~ x * g + z + h", {"family": "binomial"}, UNTIMED),
    "negative binomial": Case("count ~ x * g + z + h", {"family": "negative_binomial"}, UNTIMED),
}
SHRUNK = ("at", "infer", "infer, full", "average")
SEARCHES = {
    "best": Case(SEARCH),
    "stepwise, clustered": Case(SEARCH, {"method": "stepwise", "cluster": "unit"}, READING),
    "cv": Case(SEARCH, {"criterion": "cv", "folds": 3}, DRAWN + READING),
    "curves": Case("y ~ x + g + z + h", {"curves": True}, READING),
    "lasso": Case(FIT, {"method": "lasso", "folds": 3}, DRAWN + READING, SHRUNK),
    "logistic net": Case(
        "won ~ x * g + z + h",
        {"method": "elastic_net", "penalty": 0.02, "family": "binomial"},
        UNTIMED,
        SHRUNK,
    ),
    "blend": Case("y ~ x + g + z + h", {"method": "blend", "folds": 3}, DRAWN + UNTIMED, SHRUNK),
    "panel search": Case(f"{SEARCH} | unit + period", {"cluster": "unit"}, READING),
    "panel lasso": Case(f"{FIT} | unit", {"method": "lasso", "folds": 3}, DRAWN + UNTIMED, SHRUNK),
    "Poisson search": Case("count ~ x + g + z * h", {"family": "poisson"}, READING),
}


def smaller(fit):
    return fit.update(". ~ . - h")


def profiled(fit, s):
    intervals = "wald" if fit.record.covariance else "profile"
    return fit.coefficients(intervals=intervals)["conf_low"].to_numpy()[1]


def in_full_model(sel, s):
    return sel.infer("full").coefficients(exponentiate=not sel.fit.record.family.is_linear)


def entry(fit, s):
    return fit.vcov()[s.x].to_numpy()[1]


def standardised_cell(fit, s):
    found = lp.table(fit, keep=s.x, standardised=True, digits=6).to_frame()
    return float(found.to_numpy()[0, 1].rstrip("*"))


OF_FITS = {
    "coefficients": Case(lambda fit, s: fit.coefficients()),
    "standardised": Case(lambda fit, s: fit.coefficients(standardised=True)),
    "stats": Case(lambda fit, s: [fit.stats.aic, fit.stats.r_squared, fit.stats.df_residual]),
    "vcov": Case(entry),
    "predict": Case(lambda fit, s: fit.predict(s.new)),
    "test": Case(lambda fit, s: [fit.test(s.x), fit.test(s.g, "z"), fit.test("h")]),
    "estimate": Case(lambda fit, s: fit.estimate(f"2 * {s.x}")),
    "anova": Case(lambda fit, s: [fit.anova(), fit.anova(2)]),
    "drop1": Case(lambda fit, s: fit.drop1()),
    "add1": Case(lambda fit, s: fit.add1("idle")),
    "blocks": Case(lambda fit, s: fit.blocks()),
    "means": Case(lambda fit, s: fit.means(s.g)),
    "pairs": Case(lambda fit, s: fit.pairs(s.g)),
    "slopes": Case(lambda fit, s: fit.slopes(s.x, by=s.g)),
    "profile": Case(profiled),
    "proportional": Case(lambda fit, s: fit.means(s.g, scale="response", weights="proportional")),
    "ratios": Case(lambda fit, s: fit.pairs(s.g, scale="response")),
    "marginal effects": Case(lambda fit, s: [fit.slopes(v, scale="response") for v in (s.x, s.g)]),
    "vif": Case(lambda fit, s: fit.vif()),
    "influence": Case(lambda fit, s: fit.influence(top=5)),
    "check": Case(lambda fit, s: [[f.kind, f.statistic, f.p, f.rows] for f in fit.check()]),
    "breusch_pagan": Case(lambda fit, s: fit.breusch_pagan().studentized.p),
    "box_cox": Case(lambda fit, s: round(fit.box_cox().power, 4)),
    "press": Case(lambda fit, s: fit.press()),
    "compare": Case(lambda fit, s: lp.compare(smaller(fit), fit)),
    "average": Case(lambda fit, s: lp.average(fit, fit.update(". ~ . + z:h")).coefficients()),
    "table": Case(lambda fit, s: len(lp.table(smaller(fit), fit).to_frame())),
    "standardised table": Case(standardised_cell),
}
OF_SEARCHES = {
    "choice": Case(lambda sel, s: [sel.terms, sel.fit.coefficients()]),
    "proof": Case(lambda sel, s: sel.optimal),
    "predict": Case(lambda sel, s: sel.predict(s.new)),
    "at": Case(lambda sel, s: sel.at(2).stats.aic),
    "infer": Case(lambda sel, s: sel.infer().coefficients()[["term", "estimate", "std_error"]]),
    # The constant covers every coefficient, and a new baseline makes other coefficients.
    "infer, full": Case(in_full_model, spared=("baseline",)),
    "average": Case(lambda sel, s: [(a := sel.average()).coefficients(), a.predict(s.new)]),
    "validate": Case(lambda sel, s: sel.validate(folds=3), spared=DRAWN),
    "validate by": Case(lambda sel, s: sel.validate(folds=3, by="unit"), spared=DRAWN),
    "stability": Case(
        lambda sel, s: [(r := sel.stability(4)).inclusion, r.coefficients, r.optimism],
        spared=DRAWN + IN_MEMORY,
    ),
}
LEAST_SQUARES_ONLY = ("breusch_pagan", "box_cox", "press")
GRID = {name: (lp.fit, case, OF_FITS) for name, case in FITS.items()} | {
    name: (lp.select, case, OF_SEARCHES) for name, case in SEARCHES.items()
}


def answers(name, s, spared=None, before=lambda: None):
    make, model, calls = GRID[name]
    before()
    result, found = make(s.spelt(model.does), s.data, label="key", **model.options), {}
    for called, call in calls.items():
        before()
        if called in model.lacks or ("family" in model.options and called in LEAST_SQUARES_ONLY):
            with pytest.raises(lp.LmpickError):
                call.does(result, s)
        elif spared not in call.spared:
            found[called] = call.does(result, s)
    return found


@cache
def usual(name):
    return answers(name, study())


def cells(answer, moved):
    """Every number and text in an answer, in order."""
    if hasattr(answer, "columns"):
        frame = answer if isinstance(answer, pl.DataFrame) else pl.DataFrame(answer.to_dict("list"))
        answer = [row for row in frame.rows() if not (moved and re.search(moved, str(row[0])))]
    if isinstance(answer, list | tuple | np.ndarray):
        return [cell for part in answer for cell in cells(part, moved)]
    return [None if answer != answer else answer]


def same(one, other, renamed):
    if isinstance(one, Real) and isinstance(other, Real):
        return math.isclose(one, other, rel_tol=1e-6, abs_tol=1e-9)
    return one == other or (renamed and isinstance(one, str) and isinstance(other, str))


def slow_clock(monkeypatch):
    """Each call loses over half its time limit, most of that early. Gives the way to start one."""
    state = {"lost": 0.0, "next": 0.0}

    def slowed(clock):
        def read():
            state["lost"] += state["next"]
            state["next"] *= 0.8
            return clock() + state["lost"]

        return read

    for name in ("time", "monotonic"):
        monkeypatch.setattr(time, name, slowed(getattr(time, name)))
    return lambda: state.update(next=TIME_LIMIT / 8)


@pytest.mark.parametrize(
    ("name", "change"),
    [pair for pair in itertools.product(GRID, CHANGES) if pair[1] not in GRID[pair[0]][1].spared],
)
def test_the_answers_stay(name, change, tmp_path, monkeypatch):
    expected, changed = usual(name), CHANGES[change](study(), tmp_path)
    if change == "streamed" and "family" in GRID[name][1].options:
        expected = expected | {"proof": False}  # the bounds on a deviance need the rows at hand
    start = slow_clock(monkeypatch) if change == "slow clock" else lambda: None
    differences = {}
    for called, answer in answers(name, changed, change, start).items():
        one, other = cells(expected[called], changed.moved), cells(answer, changed.moved)
        assert one or called == "check", f"{called} gives nothing to compare"
        pairs = itertools.zip_longest(one, other, fillvalue=...)
        if unlike := [pair for pair in pairs if not same(*pair, change == "renamed")]:
            differences[called] = unlike[:3]
    assert not differences


@pytest.mark.parametrize("change", ["shuffled", "shifted", "rescaled", "baseline", "pandas"])
def test_a_classifier_gives_the_same_chances(change):
    def chances(s):
        columns = ["x", "z", "h", "idle"]
        found = SubsetClassifier().fit(s.data[columns], s.data["won"])
        return found.predict_proba(s.new[columns])

    np.testing.assert_allclose(chances(CHANGES[change](study(), None)), chances(study()), rtol=1e-6)
