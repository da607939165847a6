"""The SQL runs in four databases here; benchmarks/excel.py runs the same cases in a spreadsheet."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
import sqlglot
from databases import DATABASES, duck, program, sqlite
from export_cases import CASES, NEW, ODD, TRAINING, fitted

import lmpick as lp
from lmpick.design.functions import REGISTRY
from lmpick.show.export.functions import WRITERS

pytestmark = pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")


@pytest.fixture(scope="module", params=DATABASES)
def database(request, need):
    start, server = DATABASES[request.param]
    need(server is None or program(server), server)
    with start() as started:
        yield started


@cache
def case(number):
    formula, options, scale = CASES[number]
    return fitted(formula, options), scale


def dialects_of(database):
    """Those that give every value. MySQL refuses the default."""
    return ["mysql"] if database.dialect == "mysql" else [None, database.dialect]


def assert_predicts(found, fit, frame, scale="model"):
    expected = fit.predict(frame, unseen="null", scale=scale)["fit"]
    assert expected.count() > len(frame) / 5
    assert [value is None for value in found] == expected.is_null().to_list()
    np.testing.assert_allclose(np.array(found, float), expected.to_numpy(), rtol=1e-9)


def check(database, fit, frame, scale="model", dialects=None):
    database.load(frame)
    for dialect in dialects or dialects_of(database):
        found = database.values(fit.equation("sql", scale=scale, dialect=dialect))
        assert_predicts(found, fit, frame, scale)


@pytest.mark.parametrize("number", range(len(CASES)))
def test_the_sql_gives_the_prediction(database, number):
    fit, scale = case(number)
    # To save time, a dialect that only respells the default takes every third case.
    dialects = dialects_of(database)[: 2 if number % 3 == 0 else 1]
    check(database, fit, NEW, scale, dialects)


@pytest.mark.parametrize(
    ("formula", "family"), [("I(y > 20)", "binomial"), ("j", "poisson"), ("log(y)", None)]
)
def test_an_extreme_row_ends_no_query(database, formula, family):
    fit = fitted(f"{formula} ~ x", {"family": family})
    slope = fit.coefficients()["estimate"][1]
    frame = pl.DataFrame({"x": np.array([-1e200, -5000, -720, -600, 0, 600, 720, 1e200]) / slope})
    expected = fit.predict(frame, scale="response")["fit"].to_numpy()
    database.load(frame)
    for dialect in dialects_of(database):
        found = database.values(fit.equation("sql", scale="response", dialect=dialect))
        np.testing.assert_allclose(np.array(found, float), expected, rtol=1e-9, atol=1e-300)


@pytest.mark.parametrize("dialect", ["tsql", "bigquery", "snowflake"])
def test_a_dialect_with_no_server_here_reads_back_as_the_same_model(dialect):
    fit = fitted("y ~ log10(p) + asinh(x) + I(x > 0) + g + flag + day + at + ns(k, 3)", {})
    tree = sqlglot.parse_one(f"SELECT {fit.equation('sql', dialect=dialect)}", dialect)
    for collation in list(tree.find_all(sqlglot.exp.Collate)):
        collation.replace(collation.this)
    with duck() as database:
        database.load(NEW)
        expression = tree.expressions[0].sql("duckdb").replace("AS REAL", "AS DOUBLE")  # of tsql
        assert_predicts(database.values(expression), fit, NEW)


NOON = datetime(2024, 3, 31, 12, tzinfo=UTC)
HOURS = [NOON + timedelta(hours=61 * step) for step in range(-20, 20)]
# Values to fit; texts that every database must get right; and texts that may also give none.
# Each text comes with its meaning, or with ... if it has none.
RAW = {
    "number": (
        np.linspace(1, 50, 40).tolist(),
        {"12.5": 12.5, " 3 ": 3.0, "-1e2": -100.0},
        {"": None, "NA": None, "NaN": None, "1,5": ..., "12 kg": ..., "v": ..., "inf": ...}
        | {"-": ..., "2024-01-01": ..., "1.2.3": ...},
    ),
    "logical": (
        [True, False] * 20,
        {"1.0": True, "0.0": False, "TRUE": True, "false": False, "1": True},
        {"": None, "NA": None, "yes": ..., "2": ...},
    ),
    "text": (
        ["a", "A", "b\\", "é", "7"] * 6 + ["a", "a"] + list("stuvwxyz"),
        {"a": "a", "A": "A", " a ": "a", "b\\": "b\\", "é": "é"},
        {"": None, "e": "e", "a\r": "a", "\ta": "a", "a\xa0": "a", "NA": ..., "7.0": "7"},
    ),
    "date": (
        [hour.date() for hour in HOURS],
        {"2024-03-31": date(2024, 3, 31), "2024-03-31 00:00:00": date(2024, 3, 31)},
        {"": None, "NA": None, "31/03/2024": ..., "2024-31-03": ..., "2024-3-1": ...}
        | {"20240331": ..., "2024-02-30": ..., "0000-00-00": ..., "2024-03-31 12:00": ...},
    ),
    "time": (
        [hour.replace(tzinfo=None) for hour in HOURS],
        {
            text: datetime.fromisoformat(text)
            for text in ["2024-03-31", "2024-03-31T12:30", "2024-03-31 12:30:15.25"]
        },
        {"": None, "2024-03-31 12:00:00+09:00": ..., "2024-03-31 01:00:00 PM": ...}
        | {"2024-03-31 1:00": ..., "1711886400": ...},
    ),
    "zoned": (
        HOURS,
        {
            text: datetime.fromisoformat(text).astimezone(UTC)
            for text in [
                *("2024-04-01 05:00:00+09:00", "2024-03-31T23:00-0330", "2024-03-31T12:00:00Z"),
                "2024-03-31 12:00:00.5+01",
                "2024-02-29 23:00-02:00",
                "2023-03-01 01:00+02:00",
            ]
        },
        {"": None, "2024-03-31 12:00:00 EST": ..., "2024-03-31 12:00:00+9": ...},
    ),
}


def values_or_none(database, expression, count):
    """An error counts as no value, for the rows that cause one."""
    with suppress(database.error):
        return database.values(expression)
    found = [None] * count
    for place in range(count):
        with suppress(database.error):
            found[place] = database.values(expression, place)[0]
    return found


@pytest.mark.parametrize("missing", ["complete", "fill"])
@pytest.mark.parametrize("kind", RAW)
def test_raw_text_gives_the_prediction_or_none_and_never_another_number(database, kind, missing):
    values, plain, awkward = RAW[kind]
    training = pl.DataFrame({"v": values + [None] * 9, "y": np.arange(49.0) ** 1.5})
    formula = "y ~ v + month(v)" if kind == "zoned" else "y ~ v"
    fit = lp.fit(formula, training, missing=missing, rare=5, factors=["v"] * (kind == "text"))
    meanings = plain | awkward
    new = pl.Series("v", [None if v is ... else v for v in meanings.values()], training["v"].dtype)
    predicted = fit.predict(new.to_frame())["fit"]
    database.load(pl.DataFrame({"v": list(meanings)}))
    for dialect in (None, database.dialect):
        results = values_or_none(database, fit.equation("sql", dialect=dialect), len(meanings))
        for text, found, expected in zip(meanings, results, predicted, strict=True):
            if found is not None or (dialect and expected and text in [*plain, ""]):
                assert meanings[text] is not ..., text
                assert found == pytest.approx(expected, rel=1e-9), text


def test_stored_logicals_zones_and_infinities(database):
    frame = pl.DataFrame({"at": HOURS, "flag": [True, False] * 20, "x": np.sin(np.arange(40))})
    fit = lp.fit("y ~ at + flag + I(x > 0)", frame.with_columns(y=np.arange(40.0) ** 2))
    zoned = database.dialect in ("postgres", "duckdb")
    if zoned:
        frame = frame.with_columns(frame["x"].scatter(0, np.nan))
    stored = frame.with_columns(pl.col("flag").cast(float), pl.col("at").cast(pl.String))
    database.load(stored, {"at": "TIMESTAMPTZ"} if zoned else {})
    for dialect in dialects_of(database):
        assert_predicts(database.values(fit.equation("sql", dialect=dialect)), fit, frame)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ few", "y ~ `2019`", "y ~ flag + is.na(x)"])
def test_a_name_is_never_taken_for_text(database, formula):
    training = TRAINING.with_columns(pl.col("p").alias("2019"))
    expression = lp.fit(formula, training, missing="fill", rare=30).equation("sql")
    # MySQL takes every name for text, and SQLite those that it does not know.
    own = database.dialect == "mysql"
    database.load(training.drop_nulls().head(1) if own else pl.DataFrame({"another": [1]}))
    assert values_or_none(database, expression, 1) == [None]


def test_a_dialect_that_cannot_be_written_is_refused(monkeypatch):
    fit = fitted("y ~ x", {})
    with pytest.raises(lp.OptionError, match="bigquery, duckdb, mysql"):
        fit.equation("sql", dialect="oracle")
    monkeypatch.setitem(sys.modules, "sqlglot", None)
    with pytest.raises(lp.OptionError, match=r"lmpick\[sql\]"):
        fit.equation("sql", dialect="mysql")


def test_every_function_is_written_out_and_tried():
    only_in_lists = {"range", "seq"}  # of knots or breaks, which are worked into the numbers
    assert WRITERS.keys() == REGISTRY.keys() - only_in_lists - {"cbind"}  # which is a response
    tried = {name for formula, *_ in CASES for name in re.findall(r"([\w.]+)\(", formula)}
    assert tried >= REGISTRY.keys()


def test_dates_in_a_text_column(database):
    def as_text(frame):
        return frame.with_columns(pl.col("day").cast(pl.String) + "_a")

    check(database, lp.fit("y ~ as.Date(day) + year(day)", as_text(TRAINING)), as_text(NEW))
    fit = lp.fit("y ~ as.Date(day, format = '%Y-%m-%d_a')", as_text(TRAINING))
    with pytest.raises(lp.OptionError, match=r"SQL cannot be written for as\.Date"):
        fit.equation("sql")


def test_more_terms_than_a_database_nests():
    frame = pl.DataFrame(np.random.default_rng(0).normal(5, 1, size=(1020, 1011)), orient="row")
    fit = lp.fit("column_0 ~ .", frame)
    with sqlite() as database:
        check(database, fit, frame.head(3))
    with pytest.raises(lp.OptionError, match="Excel allows 8,192"):
        fit.equation("excel")


def test_a_loaded_model_gives_the_same_sql(tmp_path):
    fit = fitted(*CASES[-1][:2])
    fit.save(tmp_path / "model.json")
    with sqlite() as database:
        check(database, lp.load(tmp_path / "model.json"), NEW, "response")


def test_excel_quotes_names_and_levels_and_takes_no_blank_for_zero():
    formula = fitted(f"y ~ `{ODD}` + g", {}).equation("excel")
    cell = """[@[odd "n''ame" '['#'@']]]"""
    assert formula.startswith(f"=IF(COUNT({cell})<1,NA(),")
    assert 'EXACT(TRIM([@[g]]),{"a*","A*","café","O\'Brien","say ""hi""",' in formula


def test_excel_fills_no_number_that_is_stored_as_text():
    formula = fitted("y ~ x", {"missing": "fill"}).equation("excel")
    assert formula.startswith(
        '=IF(AND(OR(ISNUMBER([@[x]]),IFERROR(TRIM([@[x]]),"")={"","na","nan"})),'
    )


@pytest.mark.parametrize(
    "options", [{"style": "sql", "digits": 3}, {"scale": "response"}, {"dialect": "mysql"}]
)
def test_an_option_of_another_style_is_refused(options):
    with pytest.raises(lp.OptionError, match="is for"):
        fitted("log(y) ~ x", {}).equation(**options)


@pytest.mark.parametrize("verb", ["fit", "select"])
def test_the_dialect_is_a_flag(verb, tmp_path):
    TRAINING.write_parquet(path := tmp_path / "rows.parquet")
    arguments = [verb, path, "y ~ x + offset(p)", "--dialect", "mysql", "--json"]
    done = subprocess.run([sys.executable, "-m", "lmpick", *arguments], capture_output=True)
    assert "CAST(`p` AS DOUBLE)" in json.loads(done.stdout)["equation"]
