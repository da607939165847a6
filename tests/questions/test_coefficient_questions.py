"""Names, nulls, invariance and marks of `test`, `estimate`, `anova` and `box_cox`."""

import pickle

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lmpick as lp

CLOSE = {"rel_tol": 1e-8, "abs_tol": 1e-10}


@pytest.fixture(scope="module")
def awkward(study):
    grade = pl.col("a").replace({"lo": "A", "mid": "A+", "top": "A-"})
    data = study.with_columns(grade=grade, **{"lot size": pl.col("z"), "2020": pl.col("w")})
    return lp.fit("y ~ poly(x, 2) + grade * `lot size` + factor(k) + `2020` + I(w > 1)", data)


def test_every_coefficient_is_found_however_it_is_quoted(awkward):
    table = awkward.coefficients()
    for quote in (str, lambda name: f"`{name.replace('`', '')}`"):
        found = awkward.estimate(*map(quote, table["term"]))
        assert_frame_equal(found.drop("term"), table.drop("term"), **CLOSE)


@pytest.mark.parametrize(
    ("text", "multipliers", "constant"),
    [
        ("gradeA+ - gradeA-", {"gradeA+": 1, "gradeA-": -1}, 0),
        ("gradeA-+gradeA+", {"gradeA+": 1, "gradeA-": 1}, 0),
        ("2 poly(x,2)1 - 1e-1", {"poly(x, 2)1": 2}, -0.1),
        (
            "-(lot size + gradeA+:lot size) / 4",
            {"`lot size`": -0.25, "gradeA+:`lot size`": -0.25},
            0,
        ),
        ("2020 * `2020` + 2020", {"`2020`": 2020}, 2020),
        ("((Intercept) + I(w > 1)TRUE) * 3", {"(Intercept)": 3, "I(w > 1)TRUE": 3}, 0),
    ],
)
def test_combinations(awkward, text, multipliers, constant):
    table = awkward.coefficients()
    row = np.array([multipliers.get(name, 0) for name in table["term"]])
    value, error = awkward.estimate(text)["estimate", "std_error"].row(0)
    assert value == pytest.approx(row @ table["estimate"].to_numpy() + constant)
    assert error == pytest.approx(np.sqrt(row @ awkward.vcov().to_numpy() @ row))


def test_a_term_stands_for_all_its_coefficients(awkward):
    dropped = dict(awkward.drop1()["term", "f"].rows())
    for texts, term in [
        (["factor(k)"], "factor(k)"),
        (["factor(k) = 0", "factor(k)6 = factor(k)8"], "factor(k)"),
        (["factor(k)6 = factor(k)8 == 0"], "factor(k)"),
        (["poly(x,2)"], "poly(x, 2)"),
        (["`lot size`:grade"], "grade:`lot size`"),
    ]:
        assert awkward.test(*texts)["df", "f"].row(0) == (2, pytest.approx(dropped[term]))


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["factor(k)7 = 0"], "no coefficient 'factor.k.7'. Did you mean"),
        (["grade = 1"], "grade is a term. Its coefficients are gradeA. and gradeA-"),
        (["gradeA+ * gradeA-"], "only be added"),
        (["gradeA+ = 1", "2 * gradeA+ = 1"], "contradict"),
        (["gradeA+ = gradeA+"], "no coefficient"),
        (["gradeA+ / 0"], "divides by zero"),
        (["gradeA+ > 0"], "Only equations"),
        (["(gradeA+"], "not closed"),
        (["gradeA+ ="], "missing"),
        (["(" * 500 + "1"], "too deeply"),
        ([], "takes equations"),
        ([3], "takes equations"),
    ],
)
def test_a_wrong_hypothesis_is_told_why(awkward, texts, cause):
    with pytest.raises(lp.OptionError, match=cause):
        awkward.test(*texts)


@pytest.mark.parametrize("formula", ["y ~ x + z + total + b", "y ~ total + z + x + b"])
def test_only_what_the_data_identify_has_a_value(study, formula):
    fit, plain = lp.fit(formula, study), lp.fit("y ~ x + z + b", study)
    assert fit.estimate("x", "z", "total", "x + z")["estimate"].is_null().all()
    assert fit.test("x = 0", "bv")["f", "p"].row(0) == (None, None)
    found = fit.estimate("x + total", "z + 2*total", "bv")
    assert_frame_equal(found.drop("term"), plain.estimate("x", "z", "bv").drop("term"), **CLOSE)
    assert_frame_equal(fit.test("x + total = 1"), plain.test("x = 1"), **CLOSE)


@pytest.mark.parametrize("errors", [{}, {"robust": "HC1"}, {"cluster": "firm"}])
@pytest.mark.parametrize("formula", ["y ~ A * B + x * A", "y ~ A * E + B", "y ~ 0 + A + B * x"])
def test_no_coding_changes_a_type_two_or_three_test(study, formula, errors):
    codings = [
        ("a", "b", "e"),
        ("relevel(factor(a), 'top')", "C(b, sum)", "relevel(factor(e), 'r')"),
        ("C(a, helmert)", "relevel(factor(b), 'v')", "C(e, poly)"),
    ]
    texts = (formula.translate(dict(zip(map(ord, "ABE"), own, strict=True))) for own in codings)
    first, *others = (lp.fit(text, study, weights="w", **errors) for text in texts)
    for kind in (2, 3):
        assert first.anova(kind)["f"].count() >= 3
        for other in others:
            assert_frame_equal(*(f.anova(kind).drop("term") for f in (first, other)), **CLOSE)


def test_a_large_origin_costs_no_digits(study):
    near = study.with_columns(pl.col("x", "y").mul(64).round())
    far = near.with_columns(pl.col("x", "y") + 2.0**40)
    fits = [lp.fit("y ~ x + a * b", data, cluster="firm") for data in (near, far)]
    assert_frame_equal(*(fit.anova(2) for fit in fits), **CLOSE)
    assert_frame_equal(*(fit.test("x = 1", "a") for fit in fits), **CLOSE)


def test_tables_of_a_chosen_model_say_so(study):
    for data in (study, study.to_pandas()):
        chosen = lp.select("y ~ x + z + a", data, method="backward").fit
        tables = [chosen.anova(2), chosen.drop1(), chosen.add1("b"), chosen.blocks()]
        tables += [chosen.test("x"), chosen.estimate("x"), chosen.coefficients(), chosen.stats]
        for table in [*tables, lp.compare(chosen.update(". ~ 1"), chosen)]:
            assert "A search chose" in repr(table)
            assert "A search chose" in table._repr_html_()
        assert isinstance(pickle.loads(pickle.dumps(tables[0])), type(data))
    assert "search" not in repr(lp.fit("y ~ x", study).anova())


def test_box_cox_finds_an_exact_power_and_draws_it():
    x = np.linspace(1, 5, 40)
    found = lp.fit("y ~ x", {"x": x, "y": (2 * x + 1) ** (1 / 3)}).box_cox()
    assert found.power == pytest.approx(3, abs=1e-6)
    powers, heights = found.plot().axes[0].lines[0].get_data()
    assert powers[heights.argmax()] == pytest.approx(found.power)
    assert powers.min() < 0


@pytest.mark.parametrize(
    ("formula", "cause"), [("z ~ x", "zero or negative"), ("y ~ x + offset(z)", "offset")]
)
def test_box_cox_refuses(study, formula, cause):
    with pytest.raises(lp.DataError, match=cause):
        lp.fit(formula, study).box_cox()


def test_a_name_that_a_level_shares_means_the_column():
    rng = np.random.default_rng(11)
    data = {"y": rng.normal(size=70), "q1": rng.choice(["1", "2", "3"], 70)}
    data |= {"q12": rng.normal(size=70), "q": rng.choice(["0", "13"], 70)}
    fit = lp.fit("y ~ q1 + q12 + q", data)
    table = fit.coefficients()
    assert table["term"].to_list() == ["(Intercept)", "q12", "q13", "q12", "q13"]
    assert fit.vcov().columns == ["(Intercept)", "q1[2]", "q1[3]", "q12", "q[13]"]
    assert fit.test("q12")["f"][0] == pytest.approx(table["t"][3] ** 2)
    found = fit.estimate("q1[2]", "q1[3]", "q12", "q[13]")["estimate"]
    assert found.to_list() == pytest.approx(table["estimate"][1:].to_list())
    with pytest.raises(lp.OptionError, match=r"Write q1\[3\] or q\[13\]"):
        fit.test("q13")
