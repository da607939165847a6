"""Absorbed factors give what their written-out dummies give, in every call."""

import json
import pickle
from concurrent.futures import ProcessPoolExecutor
from itertools import permutations
from multiprocessing import get_context

import duckdb
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from polars.testing import assert_frame_equal

import lmpick as lp
from lmpick.cli import app
from lmpick.linalg import effects

TERMS = "x * z + g + offset(o)"
CLOSE = {"rel_tol": 1e-8, "abs_tol": 1e-10}


@pytest.fixture(scope="module")
def panel():
    rng, n = np.random.default_rng(0), 600
    firm, year = np.arange(n) % 40, 2000 + rng.integers(6, size=n)
    x, z, o, noise, error = rng.normal(size=(5, n)) + np.array([[5], [firm[1]], [0], [0], [0]])
    x, g = x + firm / 9, rng.choice(list("abc"), size=n)
    y = x + z + 0.3 * x * z + (g == "b") + o + 3 * np.sin(firm) + year / 4 + error
    columns = {"y": y, "x": x, "z": z, "o": o, "g": g, "noise": noise, "w": rng.uniform(1, 3, n)}
    return pl.DataFrame(columns | {"firm": [f"firm {own}" for own in firm], "year": year})


@pytest.fixture(scope="module")
def both(panel):
    return (
        lp.fit(f"y ~ {TERMS} | firm + year", panel, weights="w"),
        lp.fit(f"y ~ firm + factor(year) + {TERMS}", panel, weights="w"),
    )


def assert_same(found, expected, columns=None):
    found, expected = pl.DataFrame(found), pl.DataFrame(expected)
    if "term" in found.columns:
        expected = expected.filter(pl.col("term").is_in(found["term"].to_list()))
    assert len(found)
    assert_frame_equal(found[columns or found.columns], expected[columns or found.columns], **CLOSE)


QUESTIONS = {
    "coefficients": lambda fit: fit.coefficients(),
    "HC1": lambda fit: fit.coefficients(robust="HC1"),
    "HC3": lambda fit: fit.coefficients(robust="HC3"),
    "standardised": lambda fit: fit.coefficients(standardised=True),
    "anova": lambda fit: fit.anova(2),
    "drop1": lambda fit: fit.drop1(),
    "add1": lambda fit: fit.add1("noise"),
    "influence": lambda fit: fit.influence(),
    "pairs": lambda fit: fit.pairs("g"),
    "slopes": lambda fit: fit.slopes("x"),
    "fitted": lambda fit: {"fitted": fit.fitted(), "residual": fit.residuals()},
    "statistics": lambda fit: (
        {
            name: getattr(fit.stats, name)
            for name in ("rank", "df_residual", "sigma", "log_lik", "aicc", "bic")
        }
        | {"press": fit.press()}
    ),
    "compare": lambda fit: lp.compare(fit.update(". ~ . - g"), fit).select("df", "f", "p"),
    "validate": lambda fit: fit.validate(5).select("rmse", "mae", "r_squared").head(1),
    "test share": lambda fit: fit.validate(test=0.2).select("rmse", "apparent_rmse").head(1),
}


@pytest.mark.parametrize("name", QUESTIONS)
def test_a_question_has_the_answer_that_dummies_give(both, name):
    assert_same(*map(QUESTIONS[name], both))


@pytest.mark.parametrize("criterion", ["bic", "aicc", "cp", "adj_r2", "press", "cv"])
def test_a_search_has_the_factors_in_every_model(panel, criterion):
    candidates, options = "x * z + g + noise + o", {"criterion": criterion, "method": "forward"}
    absorbed = lp.select(f"y ~ {candidates} | firm + year", panel, **options)
    written = lp.select(
        f"y ~ firm + factor(year) + {candidates}", panel, include="firm + factor(year)", **options
    )
    assert ["firm", "factor(year)", *absorbed.terms] == written.terms
    assert absorbed.fit.formula.endswith("| firm + year")
    assert_same(absorbed.path.drop("term"), written.path, ["f", "cp", "aicc", "adj_r_squared"])
    if criterion == "bic":
        assert_same(absorbed.validate(4)[:2], written.validate(4)[:2], ["rmse", "r_squared"])
        assert_same(absorbed.infer("full").coefficients(), written.infer("full").coefficients())


def test_predictions_survive_saving_pickling_and_export(panel, both, tmp_path):
    (fit, written), new = both, panel.sample(50, seed=1).with_columns(x=pl.col("x").reverse())
    expected = written.predict(new)["fit"]
    fit.save(tmp_path / "model.json")
    loaded = lp.load(tmp_path / "model.json")
    assert str(loaded) == str(fit)
    assert "firm 7" not in str(fit)
    assert_frame_equal(loaded.fixed_effects(), fit.fixed_effects())
    for model in (fit, loaded, pickle.loads(pickle.dumps(fit))):
        np.testing.assert_allclose(model.predict(new)["fit"], expected, rtol=1e-11)
    assert fit.predict(new.row(0, named=True))["fit"].item() == pytest.approx(expected[0])
    as_text = new.with_columns(pl.col("year").cast(pl.String))
    np.testing.assert_allclose(fit.predict(as_text)["fit"], expected, rtol=1e-11)
    assert fit.model_matrix()["x"].equals(panel["x"])

    crossed = lp.fit("y ~ x | firm + g^year", panel)
    for model in (loaded, crossed):
        found = duckdb.sql(f"SELECT {model.equation('sql', dialect='duckdb')} FROM new").fetchall()
        np.testing.assert_allclose(np.ravel(found), model.predict(new)["fit"], rtol=1e-11)


def test_the_effects_and_the_slopes_add_up_to_the_fit(panel):
    fit = lp.fit("y ~ x | year + firm", panel)
    effects = dict(fit.fixed_effects().select("level", "estimate").rows())
    assert effects["firm 0"] == 0
    looked_up = sum(panel[name].cast(str).replace_strict(effects) for name in ("firm", "year"))
    slope = fit.coefficients()["estimate"].item()
    np.testing.assert_allclose(looked_up + slope * panel["x"], fit.fitted(), rtol=1e-12)


def test_a_new_level_is_refused_or_gets_the_average_effect(panel):
    fit, new = lp.fit("y ~ x | firm", panel), {"x": [panel["x"].mean()], "firm": ["new"]}
    with pytest.raises(lp.DataError, match="'new' of firm"):
        fit.predict(new)
    assert fit.predict(new, unseen="average")["fit"].item() == pytest.approx(panel["y"].mean())
    with pytest.warns(lp.LmpickWarning, match="a level of firm"):
        assert fit.predict(new, unseen="null")["fit"].item() is None
    held_out = fit.validate(test=panel.head(9).with_columns(firm=pl.lit("new")))
    expected = fit.predict(panel.head(9).with_columns(firm=pl.lit("new")), unseen="average")["fit"]
    np.testing.assert_allclose(held_out.predictions()["predicted"], expected)


def test_clusters_that_hold_whole_levels_are_not_held_out_whole(panel):
    data = panel.with_columns(region=pl.col("firm").str.slice(-1))
    by_row = lp.fit("y ~ x | firm", data).validate(order=False)
    for cluster in ("firm", "region"):
        fit = lp.fit("y ~ x | firm", data, cluster=cluster)
        assert_same(fit.validate(), by_row)
        assert f'by="{cluster}"' in str(fit.validate())
        assert fit.validate(by=cluster)["rmse"][0] > by_row["rmse"][0]
    assert_same(lp.fit("y ~ x | firm", data, cluster="g").validate(), fit.validate(by="g"))


def test_levels_may_come_from_a_call_that_learns(panel):
    absorbed = lp.fit("y ~ x | cut(z, 3) + interaction(g, year)", panel)
    written = lp.fit("y ~ x + cut(z, 3) + interaction(g, year)", panel)
    assert_same(absorbed.coefficients(), written.coefficients())


def test_levels_that_no_rows_connect_are_named(panel):
    early = pl.col("firm").str.len_chars() == 6
    fit = lp.fit("y ~ x | firm + year", panel.filter(early == (pl.col("year") < 2003)))
    assert "fall into 2 groups" in " ".join(str(fit).split())
    with pytest.warns(lp.LmpickWarning, match="that no rows of the fit connect"):
        fit.predict({"x": 1.0, "firm": "firm 3", "year": 2005})


def test_what_the_factors_determine_is_aliased(panel):
    born = pl.col("firm").str.slice(5).cast(float) / 7 + 1.7e9
    data = panel.with_columns(born=born, age=pl.col("year") - born, later=pl.col("x") + born)
    fit = lp.fit("y ~ born + x + age + later + z | firm + year", data)
    assert fit.aliased == ["born", "age", "later"]
    plain = lp.fit("y ~ x + z | firm + year", data).coefficients()
    assert_same(plain, fit.coefficients())
    assert lp.select("y ~ born + x + age + z | firm + year", data, method="backward").terms == [
        "x",
        "z",
    ]


def test_a_level_that_only_singletons_have_is_no_baseline(panel):
    alone = panel.head(1).with_columns(firm=pl.lit("a lone firm"), g=pl.lit("_first"))
    fit = lp.fit("y ~ g | firm", pl.concat([alone, panel]))
    assert_same(fit.coefficients(), lp.fit("y ~ g | firm", panel).coefficients())
    assert "1 row is a singleton" in str(fit)
    assert b"a lone firm" not in pickle.dumps(fit)


@pytest.mark.parametrize("reach", [2, 400])
def test_sparsely_linked_factors_are_solved_by_either_route(monkeypatch, reach):
    """Workers move to a plant nearby, which makes a long chain, or to any."""
    rng, workers = np.random.default_rng(1), 1_200
    first = np.arange(workers) % 400
    later = (first + rng.integers(reach, size=workers)) % 400
    worker, plant = np.repeat(np.arange(workers), 3), np.c_[first, first, later].ravel()
    x = rng.normal(size=len(plant)) + np.cos(plant / 60)
    y = x + 10 * np.sin(plant / 60) + rng.normal(size=workers)[worker] + rng.normal(size=len(x))
    data = {"y": y, "x": x, "size": plant**0.5, "worker": worker, "plant": plant}
    factored, splu = [], effects.splu
    monkeypatch.setattr(effects, "splu", lambda *a, **k: factored.append(a) or splu(*a, **k))
    fit = lp.fit("y ~ x + size | worker + plant", data)
    assert (fit.aliased, bool(factored)) == (["size"], reach == 2)

    columns = np.c_[y, x, np.eye(400)[plant]].reshape(workers, 3, -1)
    within = (columns - columns.mean(axis=1, keepdims=True)).reshape(len(y), -1)
    solution = np.linalg.lstsq(within[:, 1:], within[:, 0], rcond=1e-10)[0]
    assert fit.coefficients()["estimate"][0] == pytest.approx(solution[0], rel=1e-10)
    np.testing.assert_allclose(fit.residuals(), within @ np.r_[1, -solution], atol=1e-8)


def test_leverage_is_refused_where_it_is_out_of_reach(panel, monkeypatch):
    monkeypatch.setattr(effects, "MOST_SPANNING_LEVELS", 3)
    fit = lp.fit("y ~ x | firm + year", panel, robust="HC1")
    for call in (fit.press, fit.influence, lambda: fit.coefficients(robust="HC3")):
        with pytest.raises(lp.DataError, match="leverage"):
            call()
    assert "leverage" not in [finding.kind for finding in fit.check()]


def test_streamed_and_in_other_processes_it_is_the_same(panel, tmp_path):
    alone = panel.head(2).with_columns(firm=pl.Series(["one", "other"]))
    data, formula = pl.concat([panel.sort("year"), alone]), f"y ~ {TERMS} | firm + year"
    data.write_parquet(tmp_path / "panel.parquet")
    options = {"weights": "w", "cluster": ["firm", "g"]}
    fit = lp.fit(formula, data, **options)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        source = lp.scan(tmp_path / "panel.parquet", batch_rows=70)
        streamed = lp.fit(formula, source, executor=pool, **options)
        for call in ("coefficients", "fixed_effects", "validate"):
            assert_same(getattr(streamed, call)(), getattr(fit, call)())


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x | z", "ivreg would take it for an instrument"),
        ("y ~ x + year | firm + year", "stands before '|' as a number"),
        ("y ~ x | firm^z", "z has values such as"),
        ("y ~ x | firm | z ~ o", "no instrumental variables"),
        ("y ~ x + (1 | firm)", "end the formula with '| firm'"),
        ("y ~ x | firm * year", "write firm^year"),
        ("factor(g == 'a') ~ x | firm", "Write them as terms: factor(firm)."),
        ("y ~ x | factor(z)", "Every row is alone"),
        ("year ~ x | firm + factor(year)", "fit the response year exactly"),
    ],
)
def test_mistakes_are_named(panel, formula, words):
    with pytest.raises(lp.LmpickError) as caught:
        lp.fit(formula, panel)
    assert words in str(caught.value)


def test_the_formula_keeps_its_bar(panel):
    fit = lp.fit("y ~ . | firm + year", panel["y", "x", "firm", "year"])
    assert fit.formula == "y ~ x | firm + year"
    assert fit.update(". ~ . + I(x^2)").formula == "y ~ x + I(x^2) | firm + year"
    assert fit.update(". ~ . | . - year").formula == "y ~ x | firm"
    assert fit.update(". ~ . | 0").coefficients()["term"].to_list() == ["(Intercept)", "x"]
    assert fit.equation().endswith("* x + effect[firm] + effect[year]")
    table = " ".join(str(lp.table(fit.update(". ~ . | firm"), fit)).split())
    assert "firm fixed effects Yes Yes year fixed effects No Yes" in table
    assert "Within R²" in table


def test_the_command_line(panel, tmp_path):
    panel.write_csv(path := tmp_path / "panel.csv")
    formula = "y ~ x | firm + year"
    for flags in (["--cluster=firm,year"], ["--cluster=firm", "--cluster=year"]):
        printed = CliRunner().invoke(app, ["fit", str(path), formula, *flags]).stdout
        assert printed.split() == str(lp.fit(formula, path, cluster=["firm", "year"])).split()
    printed = (
        CliRunner().invoke(app, ["fit", str(path), formula, "--fixed-effects", "--json"]).stdout
    )
    assert json.loads(printed)["fixed_effects"] == lp.fit(formula, path).fixed_effects().to_dicts()


@pytest.mark.parametrize("call", ["box_cox", "durbin_watson"])
def test_a_call_that_would_ignore_the_effects_is_refused(call):
    data = {"y": [1, 3, 2, 5, 4, 8], "x": [1, 2, 4, 3, 6, 5], "g": list("aaabbb")}
    with pytest.raises(lp.LmpickError, match="Write them as terms"):
        getattr(lp.fit("y ~ x | g", data), call)()
    assert str(getattr(lp.fit("y ~ x + factor(g)", data), call)())


@pytest.mark.parametrize("method", ["lasso", "ridge", "elastic_net"])
def test_a_penalty_spares_the_effects_as_it_would_their_dummies(panel, method, tmp_path):
    data = panel.with_columns(size=pl.col("firm").str.len_chars() / 3)
    options = {"method": method, "penalty": 0.05, "weights": "w"}
    lone = pl.concat([data, data[:1].with_columns(firm=pl.lit("alone"))])
    absorbed = lp.select(f"y ~ {TERMS} + noise + size | firm + year", lone, **options)
    dummies = {"factors": "year", "include": ["firm", "year"]}
    written = lp.select(f"y ~ {TERMS} + noise + firm + year", data, **options, **dummies)
    assert_same(absorbed.fit.coefficients(), written.fit.coefficients())
    assert_same(absorbed.predict(data), written.predict(data), ["fit"])
    assert absorbed.fit.stats.r_squared == pytest.approx(written.fit.stats.r_squared)
    assert "absorbed factors determine them: size" in " ".join(str(absorbed).split())
    absorbed.save(tmp_path / "model.json")
    assert lp.load(tmp_path / "model.json").predict(data).equals(absorbed.predict(data))


@pytest.mark.filterwarnings("ignore:.*clamped")
@pytest.mark.parametrize("method", ["lasso", "blend"])
def test_a_penalised_panel_is_validated_as_a_plain_loop_would(panel, method):
    formula = "y ~ x + z + g + noise | firm"
    found = lp.select(formula, panel, method=method).validate(3).predictions()
    for fold in range(3):
        held = found["fold"] == fold
        expected = lp.select(formula, panel.filter(~held), method=method).predict(
            panel.filter(held)
        )
        np.testing.assert_allclose(found["predicted"].filter(held), expected["fit"], rtol=1e-7)


def test_two_periods_do_not_fool_the_choice_of_penalty():
    """A row's deviation from its unit's mean is minus that of the unit's other row."""
    names, sizes = ["y", *(f"x{j}" for j in range(30))], []
    for noise in np.random.default_rng(0).normal(size=(9, 31, 120)):
        data = dict(zip(names, noise, strict=True)) | {"unit": np.arange(120) // 2}
        sizes.append(len(lp.select("y ~ . | unit", data, method="lasso").terms))
    assert np.median(sizes) < 10  # folds of single rows would keep over 20


@pytest.mark.parametrize("other", ["sector", "sector^year"])
@pytest.mark.parametrize("first", [True, False])
def test_a_new_firm_gets_the_average_of_its_own_sector(other, first, tmp_path):
    rng, (firm, year) = np.random.default_rng(0), np.divmod(np.arange(320), 8)
    x, sector = rng.normal(size=320), np.where(firm < 20, "a", "b")
    y = x + 20 * (firm >= 20) + rng.normal(size=40)[firm] + 0.3 * rng.normal(size=320)
    data = {"firm": firm, "year": year, "sector": sector, "x": x, "y": y}
    fit = lp.fit(f"y ~ x | {f'{other} + firm' if first else f'firm + {other}'}", data)
    slope, new = fit.coefficients()["estimate"][0], {"firm": 99, "year": 3, "x": 0}
    cell = (year == 3) | (other == "sector")
    expected = [np.mean((y - slope * x)[cell & (sector == own)]) for own in "ab"]
    fit.save(tmp_path / "model.json")
    for model in (fit, lp.load(tmp_path / "model.json")):
        found = model.predict(new | {"sector": ["a", "b"]}, unseen="average")["fit"]
        assert found.to_list() == pytest.approx(expected)
    assert fit.validate(by="firm")["rmse"][0] < 1.5  # the firms' effects have a spread of 1


def test_small_matters_of_a_panel():
    rng, (firm, year) = np.random.default_rng(0), np.divmod(np.arange(240), 6)
    x, z, noise = rng.normal(size=(3, 240))
    data = {"firm": firm, "year": year, "x": x, "z": z, "y": firm + x + z + noise}
    blocks = lp.fit("y ~ x + z | firm", data).blocks()
    assert blocks["delta_r_squared"][1:].to_list() == pytest.approx(np.diff(blocks["r_squared"]))
    clamped = lp.fit("y ~ x + x:year | firm + year", data, clamp=True)
    with pytest.raises(lp.DataError, match="'9' of year"):
        clamped.predict({"x": 0, "firm": 1, "year": 9})
    assert "family=" not in str(lp.fit("I(x > z) ~ x | firm", data, family="gaussian").check())
    assert lp.select("y ~ 1 | firm", data).stability(3).coefficients.is_empty()


@pytest.mark.parametrize("factors", [*permutations(["firm", "sector^year", "region^year"])])
def test_new_levels_of_three_factors_in_any_order(factors):
    rng, (firm, year) = np.random.default_rng(0), np.divmod(np.arange(144), 6)
    data = {"firm": firm, "year": year, "sector": firm // 8, "region": firm % 2}
    data |= {"x": rng.normal(size=144), "y": 100 * (firm // 8) + 30 * (firm % 2)}
    fit = lp.fit(f"I(y + 0.01 * cos(x)) ~ x | {' + '.join(factors)}", data)
    new = {"firm": [99, 17], "sector": 2, "region": 1, "year": [2, 99], "x": 0}
    assert fit.predict(new, unseen="average")["fit"].to_list() == pytest.approx(
        [230, 230], abs=0.03
    )
