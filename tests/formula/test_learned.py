"""What a formula's calls learn: kept for new rows, the same anywhere, and new in each fold."""

import json
import shutil
import subprocess
from datetime import date

import numpy as np
import polars as pl
import pytest

import lmpick as lp
from lmpick import ranks

LEARNING = (
    "y ~ ns(x, 4) + bs(z, df = 5) + cut(u, quantile(u), include.lowest = TRUE) + cut(v, 3)"
    " + I(u - mean(u)):I(v/sd(v)) + I(v > median(v)) + log(x - min(x) + 1) + interaction(g, k)"
    " + factor(m, labels = c('no', 'yes')) + cut(z, c(-Inf, median(z), Inf))"
)


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 900
    x, z, u, v, error = rng.normal(size=(5, n))
    g, k, m = rng.choice(list("abc"), n), rng.choice([2, 10], n), rng.integers(2, size=n)
    y = np.sin(2 * x) + (u > 0) + (g == "b") + error / 2
    return pl.DataFrame({"y": y, "x": x, "z": z, "u": u, "v": v, "g": g, "k": k, "m": m}).sort("u")


def test_new_rows_get_what_the_fit_learned(data, tmp_path):
    fit = lp.fit(LEARNING, data)
    fit.save(tmp_path / "m.json")
    json.loads((tmp_path / "m.json").read_text(), parse_constant=pytest.fail)
    expected = fit.model_matrix().to_numpy()[:3] @ fit.coefficients()["estimate"].to_numpy()
    for model in (fit, lp.load(tmp_path / "m.json")):
        np.testing.assert_allclose(model.predict(data[:3])["fit"], expected, 1e-10)


def test_streamed_and_on_dask_as_in_memory(data, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    expected = lp.fit(LEARNING, data).coefficients()
    for number, part in enumerate(data.iter_slices(300)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    # Sketches this small leave every quantile to further passes.
    for name in ["SKETCH_POINTS", "FEWEST_POINTS", "KEPT_VALUES"]:
        monkeypatch.setattr(ranks, name, 64)
    scan = lp.scan(tmp_path / "*.parquet", batch_rows=150)
    local = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with distributed.Client(**local) as client:
        for where in [{}, {"executor": client}]:
            found = lp.fit(LEARNING, scan, **where).coefficients()
            assert found["term"].equals(expected["term"])
            np.testing.assert_allclose(found["estimate"], expected["estimate"], 1e-8)


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_splines_extrapolate_as_in_r(need, data, tmp_path):
    need(shutil.which("Rscript"), "R")
    terms = ["ns(x, 4)", "bs(x, 6)", "bs(x, knots = 0, degree = 1)", "ns(x, 3, Bound = c(-1, 1))"]
    data.write_csv(tmp_path / "d.csv")
    script = "library(splines); d <- read.csv('d.csv'); new <- data.frame(x = c(-9, 0.1, 7));"
    for term in terms:
        script += f"cat(sprintf('%.17g', predict(lm(y ~ {term}, d), new)), '');"
    said = subprocess.run(["Rscript", "-e", script], cwd=tmp_path, capture_output=True, check=True)
    found = [lp.fit(f"y ~ {t}", data).predict({"x": [-9, 0.1, 7]})["fit"] for t in terms]
    np.testing.assert_allclose(np.ravel(found), np.array(said.stdout.split(), float), 1e-9)


@pytest.mark.parametrize(
    ("term", "low", "high", "knots"),
    [
        ("ns(x, 4)", 30, 70, "c(32.4375, 49.5, 67.4375)"),
        ("ns(x, 5)", 45, 99, "c(46.8, 46.8, 59.4, 79.2)"),
        ("bs(x, 5)", 0, 60, "c(33, 56.625)"),
        ("bs(x, 5)", 80, 99, "c(80, 80)"),
    ],
)
def test_a_quantile_on_the_boundary_moves_inside(term, low, high, knots):
    """The knots are those of R 4.6.1."""
    data = {"x": np.arange(100.0).clip(low, high), "y": np.sin(np.arange(100) / 9)}
    fits = [lp.fit(f"y ~ {t}", data) for t in (term, f"{term[:2]}(x, knots = {knots})")]
    np.testing.assert_allclose(*(fit.model_matrix().to_numpy() for fit in fits), atol=1e-12)


def test_a_natural_spline_with_every_knot_on_the_boundary_is_refused():
    with pytest.raises(lp.FormulaError, match="So many values are 80"):
        lp.fit("y ~ ns(x, 3)", {"x": np.arange(100.0).clip(80), "y": np.arange(100.0)})


def test_a_spline_is_one_term_in_a_search(data):
    chosen = lp.select("y ~ ns(x, 5) + bs(z, 4) + cut(u, c(-9, 0, 9)) + cut(v, 3)", data)
    assert chosen.terms == ["ns(x, 5)", "cut(u, c(-9, 0, 9))"]


def _thirds(train, x):
    inner = np.linspace(train.min(), train.max(), 4)[1:-1]
    return np.eye(3)[np.searchsorted(inner, x)]


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        ("I(x > median(x))", lambda train, x: x > np.median(train)),
        ("I((x - mean(x))^2)", lambda train, x: (x - train.mean()) ** 2),
        ("cut(x, 3)", _thirds),
        (
            "cut(x, quantile(x, 0:2/2), include.lowest = TRUE)",
            lambda train, x: x > np.median(train),
        ),
        (
            "bs(x, df = 2, degree = 1)",
            lambda train, x: np.c_[x, np.maximum(x - np.median(train), 0)],
        ),
    ],
)
def test_each_fold_learns_from_its_own_rows(data, term, columns):
    rows = data[::60]
    x, y, errors = rows["x"].to_numpy(), rows["y"].to_numpy(), []
    for left_out, others in enumerate(~np.eye(len(rows), dtype=bool)):
        matrix = np.c_[np.ones(len(x)), columns(x[others], x)]
        errors.append(
            y[left_out] - matrix[left_out] @ np.linalg.lstsq(matrix[others], y[others])[0]
        )
    found = lp.select(f"y ~ {term}", rows, include=[term]).validate(folds=len(rows))
    assert found["rmse"][0] == pytest.approx(np.sqrt(np.mean(np.square(errors))), 1e-9)


@pytest.mark.parametrize(
    "term", ["cut(x, 5)", "ns(x, knots = c(5, 50))", "factor(k, labels = 'L')"]
)
def test_a_fold_may_lack_the_one_far_row(term):
    x = np.r_[np.linspace(0, 10, 19), 100]
    rows = {"x": x, "k": [*[1, 2] * 9, 1, 3], "y": np.sqrt(x) + np.sin(9 * x) / 10}
    assert np.isfinite(lp.select(f"y ~ {term}", rows, include=[term]).validate(folds=4)["rmse"][0])


@pytest.mark.parametrize("top", [5, 11, 99])
def test_a_value_at_the_mean_is_on_neither_side(top):
    x = np.tile(np.arange(1.0, top + 1), 3)
    fit = lp.fit("y ~ 0 + sign(x - mean(x))", {"x": x, "y": np.sin(x)})
    assert fit.model_matrix().to_series().to_list() == np.sign(2 * x - top - 1).tolist()


def test_a_new_value_is_not_taken_for_a_label(data):
    fit = lp.fit("y ~ factor(m, labels = 1:2)", data)
    with pytest.raises(lp.DataError, match="did not occur"):
        fit.predict({"m": [2]})


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("ns(x, knots = 40)", "knot 40 is outside"),
        ("bs(x, df = 2)", "df is a whole number from 3"),
        ("ns(x, knots = z)", "not a column"),
        ("cut(m, quantile(m))", "breaks repeat"),
        ("cut(x, median(x))", "c(-Inf, median(x), Inf)"),
        ("cut(k, c(2, 5, 10))", "where k is 2"),
        ("cut(x, 3, labels = c('a', 'b'))", "3, not 2"),
        ("factor(g, labels = c('a', 'b'))", "3, not 2"),
        ("max(x, 0)", "pmax(x, y)"),
        ("I(x - quantile(x))", "gives 5 numbers"),
        ("I(x > mean(log(m)))", "no finite value"),
        ("as.numeric(factor(k))", "as.numeric(ordered(factor(k)))"),
        ("as.integer(g)", "as.integer(ordered(g))"),
        ("C(g, Sum)", "treatment, sum, helmert, poly"),
        ("C(g, contr.treatment(3, base = 2))", "relevel"),
        ("relevel(ordered(g), 'b')", "no baseline"),
        ("interaction(ifelse(m, 1, 1.5), ifelse(m, 5.2, 2))", "separator"),
        ("year(x)", "holds numbers"),
        ("as.Date(k)", "origin"),
        ("as.Date(g)", "where g is"),
    ],
)
def test_a_mistake_names_its_cause(data, term, words):
    with pytest.raises(lp.LmpickError) as error:
        lp.fit(f"y ~ {term}", data)
    assert words in str(error.value)


@pytest.mark.parametrize("layout", ["%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d.%m.%y", "%d %b %Y"])
def test_a_format_settles_how_a_file_s_dates_are_read(layout, tmp_path):
    days = pl.Series([date(2020, 1 + row % 12, 1 + row % 5) for row in range(30)])
    pl.DataFrame({"d": days.dt.strftime(layout), "y": range(30)}).write_csv(tmp_path / "d.csv")
    fit = lp.fit(f"y ~ 0 + as.Date(d, '{layout}')", tmp_path / "d.csv")
    assert fit.model_matrix().to_series().to_list() == days.to_physical().to_list()
    expected = days.to_physical() * fit.coefficients()["estimate"][0]
    np.testing.assert_allclose(fit.predict(tmp_path / "d.csv")["fit"], expected)
