"""Marked values are planted where a model has no use for them. No output may hold one.

A new call, family or method joins with a line in MODELS, a result that follows from a model with
a line in FOLLOWERS, and a new kind of input with a line in SOURCES.
"""

import pickle
import re
import struct
from itertools import product

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from numpy.testing import assert_allclose

import lmpick as lp

pytestmark = pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")

N = 160
NUMBERS = {"unused": 731_597.0, "excluded": 918_273.0, "pooled": 864_213.0, "index": 645_319.0}


def planted(seed=0):
    """Text is marked ZQ and its place. `event` and `count` are responses for other families."""
    rng, row = np.random.default_rng(seed), np.arange(N)
    x, z = rng.normal(size=(2, N))
    job = rng.choice(["clerk", "sales", "chief"], N).astype(object)
    frame = pd.DataFrame({"email": [f"ZQunused{i}@x" for i in row], "x": x, "z": z, "job": job})
    frame["y"] = 20 + 2 * x + z + 3 * (job == "chief") + rng.normal(size=N)
    frame["event"] = (rng.random(N) < 1 / (1 + np.exp(-x))).astype(int)
    frame["count"] = rng.poisson(np.exp(1 + x / 2))
    frame["site"], frame["wing"] = rng.integers(1, 4, N).astype(float), rng.choice(["e", "w"], N)
    frame["team"], frame["day"] = row % 20, rng.permutation(N)
    frame["ward"] = np.where(row == 7, "ZQpooled", rng.choice(["p", "q"], N))
    frame["income"] = NUMBERS["unused"] + row % 3
    frame["clinic"] = rng.choice(["ZQunusedA", "ZQunusedB"], N)
    frame["consent"] = row % 8 > 0
    frame.loc[1:15, "job"] = [f"ZQpooled{i // 2}" for i in range(15)]
    frame.loc[17:31, "site"] = NUMBERS["pooled"] + np.arange(15) % 5
    frame.loc[[3, 20], ["x", "y"]] = [[6.0, -20.0], [-5.0, 60.0]]  # rows that a check will name
    frame.loc[~frame["consent"], ["job", "wing"]] = "ZQexcluded"
    frame.loc[~frame["consent"], ["y", "z", "day"]] = NUMBERS["excluded"]
    return frame


def as_categories(frame):
    text = frame.select_dtypes(exclude=["number", "bool"]).astype("category")
    return frame.assign(**{n: text[n].cat.add_categories("ZQunusedcategory") for n in text})


def indexed(frame):
    return frame.set_axis([f"ZQindex{i}" for i in range(N)])


def written(path, write):
    write(path)
    return path


SOURCES = {
    "dict": lambda d, _: {name: d[name].tolist() for name in d},
    "index": lambda d, _: indexed(d),
    "ids": lambda d, _: as_categories(d).set_axis(
        pd.Index(int(NUMBERS["index"]) + np.arange(N), name="id")
    ),
    "row names": lambda d, folder: written(folder / "d.csv", indexed(d).to_csv),
    "streamed csv": lambda d, folder: lp.scan(written(folder / "s.csv", indexed(d).to_csv)),
    "streamed parquet": lambda d, folder: lp.scan(
        written(folder / "d.parquet", as_categories(d).to_parquet), batch_rows=50
    ),
}
ROWS = {"subset": "consent", "rare": 10}
OTHERS = "email - income - clinic - event - count - site - team - day - consent"
TERMS = "x + z + job + factor(site) + ward"
MODELS = {
    "fit": lambda d: lp.fit(f"y ~ {TERMS}", d, **ROWS),
    "plane": lambda d: lp.fit("y ~ x + z", d, subset="consent"),
    "dot": lambda d: lp.fit(f"y ~ . - {OTHERS}", d, **ROWS),
    "mask": lambda d: lp.fit("y ~ x + z + wing", d, subset=np.arange(N) % 8 > 0),
    "zero weights": lambda d: lp.fit("y ~ x + z + wing", d, weights="as.numeric(consent)"),
    "declared": lambda d: lp.fit("y ~ x + site + job", d, factors=["site", "job"], **ROWS),
    "crossed": lambda d: lp.fit("y ~ x + interaction(job, wing)", d, **ROWS),
    "nested calls": lambda d: lp.fit("y ~ C(addNA(job), sum) + I(job == 'chief'):x", d, **ROWS),
    "filled": lambda d: lp.fit(f"log(y + 30) ~ {TERMS}", d, missing="fill", **ROWS),
    "clustered": lambda d: lp.fit(f"y ~ {TERMS}", d, cluster="team", **ROWS),
    "panel": lambda d: lp.fit("y ~ x + job | team + wing", d, cluster=["team", "wing"], **ROWS),
    "in time": lambda d: lp.fit(f"y ~ {TERMS}", d, robust="HAC", order="day", **ROWS),
    "binomial": lambda d: lp.fit("event ~ x + z + job", d, family="binomial", **ROWS),
    "poisson": lambda d: lp.fit("count ~ x + factor(site)", d, family="poisson", **ROWS),
    "select": lambda d: lp.select(f"y ~ {TERMS}", d, **ROWS),
    "lasso": lambda d: lp.select(f"y ~ {TERMS}", d, method="lasso", cluster="team", **ROWS),
    "panel lasso": lambda d: lp.select("y ~ x + z + job | team", d, method="lasso", **ROWS),
    "blend": lambda d: lp.select(f"y ~ . - {OTHERS}", d, method="blend", **ROWS),
    "stepwise": lambda d: lp.select(f"y ~ . - {OTHERS}", d, method="stepwise", **ROWS),
}
# Each is pickled. Those of a selection are tried only on selections.
FOLLOWERS = {
    "itself": lambda m: m,
    "summary": lambda m: fit_of(m).summary(),
    "coefficients": lambda m: fit_of(m).coefficients(),
    "box_cox": lambda m: fit_of(m).update("I(y + 30) ~ .").box_cox(),
    "table": lambda m: lp.table(fit_of(m)),
    "standardised table": lambda m: lp.table(fit_of(m), standardised=True, intervals=True),
    "compare": lambda m: lp.compare(fit_of(m), fit_of(m)),
    "means": lambda m: fit_of(m).means("job"),
    "proportional": lambda m: fit_of(m).means("job", weights="proportional", scale="response"),
    "marginal effects": lambda m: fit_of(m).slopes("job", scale="response"),
    "profile": lambda m: fit_of(m).summary(intervals="profile"),
    "pairs": lambda m: fit_of(m).pairs("job"),
    "validate": lambda m: m.validate(2),
    "validate in time": lambda m: m.validate(2, order="day"),
    "stability": lambda m: m.stability(3),
    "infer": lambda m: m.infer(),
    "average": lambda m: m.average(),
    "full": lambda m: m.full,
}
# These read every row, so only the columns and the index are to be kept from them.
OF_COLUMNS = {
    "describe": lambda d: lp.describe(d, columns=["x", "ward"], by="consent"),
    "correlations": lambda d: lp.correlations(d, "x", columns=["z"]),
}
# Every model meets a frame and a stream, and every source meets a fit and a search.
PASSED_ON = sorted(
    {*product(MODELS, ["ids", "streamed csv"]), *product(["dot", "select"], SOURCES)}
)
# A report takes seconds, so these stand for the rest.
REPORTED = [("plane", "index"), ("dot", "dict"), ("crossed", "ids"), ("select", "row names")]
REPORTED += [("binomial", "ids"), ("panel", "ids"), ("lasso", "ids")]


def fit_of(model):
    return model.fit if isinstance(model, lp.Selection) else model


def marks_in(output):
    content = output.encode() if isinstance(output, str) else output
    found = {m.decode() for m in re.findall(rb"ZQ(unused|excluded|pooled|index)", content)}
    for place, number in NUMBERS.items():
        digits = f"{number:,.0f}"[:-1].replace(",", ",?")
        stored = [struct.pack("d", number + 1), struct.pack("d", number)]
        stored += [struct.pack("q", int(number) + 1)]
        if re.search(rf"(?<![\d.]){digits}\d(?!\d)".encode(), content) or any(
            one in content for one in stored
        ):
            found.add(f"{place} number")
    return found


def words_in(figure):
    if hasattr(figure, "to_json"):
        return figure.to_json()
    return " ".join(text.get_text() for text in figure.findobj(Text))


def report_of(model, folder):
    options = {"resamples": 2, "folds": 2} if isinstance(model, lp.Selection) else {"folds": 2}
    return model.report(folder / "report.html", **options).read_text()


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    return {name: make(planted(), folder) for name, make in SOURCES.items()}


@pytest.fixture(scope="module")
def leaders(sources):
    return {name: MODELS[name](sources["ids"]) for name in ("fit", "select")}


def leaks(outputs):
    return {name: marks for name, output in outputs.items() if (marks := marks_in(output))}


@pytest.mark.parametrize(("name", "source"), PASSED_ON)
def test_a_model_that_is_passed_on(sources, name, source, tmp_path):
    model = MODELS[name](sources[source])
    model.save(tmp_path / "model.json")
    outputs = {style: fit_of(model).equation(style) for style in ("sql", "excel", "latex")}
    outputs |= {"saved": (tmp_path / "model.json").read_text(), "pickle": pickle.dumps(model)}
    assert not leaks(outputs)


@pytest.mark.parametrize(
    ("name", "follower"),
    [
        (name, follower)
        for name, kind in [("fit", lp.Fit), ("select", lp.Selection)]
        for follower in FOLLOWERS
        if hasattr(kind, follower) or not hasattr(lp.Selection, follower)
    ],
)
def test_a_pickle_of_what_follows_from_a_model(leaders, name, follower):
    assert not marks_in(pickle.dumps(FOLLOWERS[follower](leaders[name])))


def test_a_pickle_of_what_follows_from_a_logistic_search(sources):
    chosen = lp.select("event ~ x + job", sources["ids"], family="binomial", **ROWS)
    followers = {name: FOLLOWERS[name](chosen) for name in ("stability", "infer", "average")}
    followers["check"] = chosen.fit.check()
    assert not leaks({name: pickle.dumps(found) for name, found in followers.items()})


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("name", OF_COLUMNS)
def test_a_pickle_of_a_summary_of_columns(sources, name, source):
    marks = marks_in(pickle.dumps(OF_COLUMNS[name](sources[source])))
    assert not marks - {"pooled", "excluded number"}


@pytest.mark.parametrize(("name", "source"), REPORTED)
def test_a_report(sources, name, source, tmp_path):
    assert not marks_in(report_of(MODELS[name](sources[source]), tmp_path))


@pytest.mark.parametrize("source", ["dict", "index", "row names"])
def test_pictures_name_rows_by_number(sources, source):
    fit = MODELS["dot"](sources[source])
    assert not leaks({kind: words_in(fit.plot(kind)) for kind in ("cooks", "plane")})


def test_what_the_user_asks_for_is_there_and_is_found(sources):
    fit = lp.fit("y ~ x + z + income + job + factor(site)", sources["dict"], label="email")
    assert marks_in(words_in(fit.plot("cooks"))) == {"unused"}
    assert marks_in(fit.equation("sql")) >= {"pooled", "excluded", "pooled number"}
    assert marks_in(pickle.dumps(fit)) >= {"unused", "unused number", "excluded number"}
    assert marks_in(pickle.dumps(sources["ids"])) >= {"index number"}


@pytest.mark.parametrize("name", MODELS)
def test_a_pickled_model_gives_the_same_answers(sources, name):
    model = MODELS[name](sources["index"])
    copy = pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(model))))
    assert str(copy) == str(model)
    assert_allclose(fit_of(copy).residuals(), fit_of(model).residuals())
    again = [fit_of(one) for one in (copy, model)]
    if not again[0].record.design.penalised:
        again = [one.update(". ~ . + I(x^2)") for one in again]
    assert list(again[0].coefficients()["term"]) == list(again[1].coefficients()["term"])
    assert_allclose(*(one.predict(planted(1).query("consent"))["fit"] for one in again))
    if isinstance(model, lp.Selection):
        assert_allclose(copy.validate(3)["r_squared"], model.validate(3)["r_squared"])


@pytest.mark.parametrize("source", ["index", "streamed csv"])
@pytest.mark.parametrize("options", [{}, {"by": "job"}, {"order": "day"}])
def test_a_pickled_validation_can_still_search_its_folds(sources, source, options):
    found = MODELS["select"](sources[source]).validate(2, **options)
    copy = pickle.loads(pickle.dumps(found))
    assert_allclose(copy.by_size["rmse"], found.by_size["rmse"])


def test_what_a_pickle_left_behind_is_refused_by_name(tmp_path):
    with pytest.raises(lp.DataError, match="pickled without them"):
        pickle.loads(pickle.dumps(lp.describe(planted()))).plot()
    planted().to_csv(path := tmp_path / "rows.csv")
    content = pickle.dumps(lp.fit("y ~ x", lp.scan(path)))
    planted(1).to_csv(path)
    with pytest.raises(lp.DataError, match="has changed"):
        pickle.loads(content).press()


@pytest.mark.parametrize(
    "ask",
    [
        lambda fit: fit.summary(),
        lambda fit: fit.means("g"),
        lambda fit: fit.pairs("g"),
        lambda fit: fit.slopes("x", by="g"),
    ],
)
def test_a_pickled_table_holds_none_of_the_rows_behind_it(ask):
    x, y = np.random.default_rng(0).normal(size=(2, 90))
    result = ask(lp.fit("y ~ x * g", {"x": x, "y": y, "g": [*"abc"] * 30}))
    pickled = pickle.dumps(result)
    assert not any(value.tobytes() in pickled for value in y)
    assert str(pickle.loads(pickled)) == str(result)


def test_a_pickle_names_no_absorbed_level_outside_the_subset():
    person, (x, y) = np.arange(200) // 5, np.random.default_rng(0).normal(size=(2, 200))
    names = [f"{'secret' if k < 10 else 'public'}{k}@example.org" for k in person]
    data = {"person": names, "consent": person >= 10, "x": x, "y": y}
    fit = lp.fit("y ~ x | person", data, subset="consent")
    for result in (fit, fit.slopes("x"), fit.validate()):
        assert b"secret" not in pickle.dumps(result)


def test_the_pickled_summary_of_a_lasso_holds_no_rows():
    x, y = np.random.default_rng(0).normal(size=(2, 90))
    pickled = pickle.dumps(lp.select("y ~ x", {"x": x, "y": y}, method="lasso").fit.summary())
    assert not any(value.tobytes() in pickled for value in y)
