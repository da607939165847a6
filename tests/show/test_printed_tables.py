"""Every result prints as a table of its own, and has `.table()`, whichever frame came in."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lmpick as lp

RESULTS = {
    "Sequential analysis of variance": lambda fit, sel, data: fit.anova(),
    "Dropping one term": lambda fit, sel, data: fit.drop1(),
    "Adding one term": lambda fit, sel, data: fit.add1(["c"]),
    "Block-wise entry": lambda fit, sel, data: fit.blocks(),
    "Models compared": lambda fit, sel, data: lp.compare(fit.update(". ~ a"), fit),
    "90% intervals, with HC3 errors": lambda fit, sel, data: fit.coefficients(0.9, "HC3"),
    "Test of a = b": lambda fit, sel, data: fit.test("a = b"),
    "Combinations of coefficients": lambda fit, sel, data: fit.estimate("a - b"),
    "Variance inflation": lambda fit, sel, data: fit.vif(),
    "The most influential rows": lambda fit, sel, data: fit.influence(3),
    "orrelations": lambda fit, sel, data: lp.correlations(data),
    "Correlations with y": lambda fit, sel, data: lp.correlations(data, "y"),
    "3-fold cross-validation": lambda fit, sel, data: sel.validate(3),
    "repeated on 4 subsamples": lambda fit, sel, data: sel.stability(4),
    "allow for the search": lambda fit, sel, data: sel.infer("full"),
    "weighted by AIC": lambda fit, sel, data: sel.average(),
    "The models kept": lambda fit, sel, data: sel.models,
    "gq": lambda fit, sel, data: sel,
}


@pytest.fixture(scope="module", params=[pl.DataFrame, pd.DataFrame])
def made(request, data):
    data = request.param(data.drop("id", "w").to_dict(as_series=False))
    return lp.fit("y ~ a + b + g", data), lp.select("y ~ a + b + c + g", data), data


@pytest.mark.parametrize("words", RESULTS)
def test_it_prints_and_makes_a_table(made, words):
    result = RESULTS[words](*made)
    for text in (str(result), result._repr_html_(), result.table().to_markdown()):
        assert words in " ".join(text.split())
        assert not [mark for mark in ("NaN", "null │", "shape:", "…", "...") if mark in text]
    assert isinstance(result.table().to_frame(), type(made[2]))
    assert result.table().to_latex().startswith(r"\begin{tabular}")


def test_a_printed_table_is_still_a_frame(made):
    fit, _, data = made
    blocks = fit.blocks()
    assert isinstance(blocks, type(data))
    assert type(blocks.head(2)) is type(data)
    assert str(pickle.loads(pickle.dumps(blocks))) == str(blocks)
    assert "y ~ a + b + g" in str(lp.compare(fit.update(". ~ a"), fit))
    cells = np.array(blocks.table().to_frame()["ΔR²"])[1:].astype(float)
    assert cells.sum() == pytest.approx(fit.stats.r_squared, abs=2e-4)


def test_a_table_that_was_changed_prints_as_it_now_is(data):
    found = lp.fit("y ~ a", pd.DataFrame(data.to_dict(as_series=False))).coefficients()
    found["twice"] = 2 * found["estimate"]
    assert "twice" in str(found)


def test_a_long_table_prints_its_start():
    rows = lp.fit("y ~ x", {"x": np.arange(234), "y": np.sin(np.arange(234))}).influence()
    assert "These are the first 20 of 234 rows." in str(rows)
    assert len(rows.table().to_frame()) == 234


def test_the_table_of_correlations_is_the_lower_triangle(data):
    cells = lp.correlations(data["y", "a", "c"]).table().to_frame().rows()
    r = np.corrcoef(data["y", "a", "c"].to_numpy().T)
    assert cells[:2] == [("1. y", "", ""), ("2. a", f"{r[0, 1]:.2f}***", "")]
    assert cells[2] == ("3. c", f"{r[0, 2]:.2f}", f"{r[1, 2]:.2f}")


def test_a_selection_prints_one_line_for_a_large_factor():
    random, level = np.random.default_rng(0), np.arange(400) % 40
    x = random.normal(size=400)
    data = {"g": [f"L{k}" for k in level], "x": x, "y": x + level + random.normal(size=400)}
    sel = lp.select("y ~ g + x", data)
    for result in (
        sel,
        sel.infer("full"),
        sel.stability(4),
        sel.average(),
        lp.average(sel.fit, sel.fit.update(". ~ g")),
    ):
        assert "g: 39 coefficients, not shown." in str(result)
        assert "gL7" not in str(result)


def test_a_ratio_stays_with_its_interval_in_a_split_table(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    random, name = np.random.default_rng(0), "a_predictor_with_a_long_name"
    data = {name: random.normal(size=50), "y": random.poisson(3, 50)}
    lines = str(lp.fit(f"y ~ {name}", data, family="poisson")).splitlines()
    assert ["term", "rate_ratio", "conf_low", "conf_high"] in [line.split() for line in lines]


def test_a_centred_column_is_held_at_zero():
    x = np.random.default_rng(0).normal(size=60)
    data = {"x": x - x.mean(), "g": ["a", "b"] * 30, "y": np.sin(np.arange(60))}
    assert "Held at x = 0." in str(lp.fit("y ~ x + g", data).means("g"))


def test_the_picture_of_an_average(data):
    average = lp.select("y ~ a + b + c", data).average()
    weights, _ = average.plot().axes
    drawn = {
        t.get_text(): bar.get_width()
        for t, bar in zip(weights.get_yticklabels(), weights.patches, strict=True)
    }
    assert drawn == pytest.approx(dict(average.weights.rows()))


def test_a_narrow_interval_keeps_the_digits_that_part_its_ends():
    x = np.linspace(0, 4000, 200)
    data = {"x": x, "y": np.random.default_rng(0).poisson(np.exp(7 - x / 1000))}
    printed = str(lp.fit("y ~ x", data, family="poisson"))
    *_, low, high = [line for line in printed.splitlines() if line.startswith("x ")][-1].split()
    assert 0.998 < float(low) < float(high) < 1


def test_a_predictor_may_be_called_a_ratio():
    noise = np.random.default_rng(0).normal(size=60)
    fit = lp.fit("y ~ gear_ratio", {"gear_ratio": [*"ab"] * 30, "y": 1000 + noise})
    assert "\nb " in str(fit.means("gear_ratio"))
