import datetime as dt
import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lmpick as lp
from lmpick.model import migrations

MPG = Path(__file__).parents[2] / "examples" / "mpg.csv"
VERSION_1 = Path(__file__).parents[1] / "fixtures" / "model_v1.json"
FORMULA = "log(hwy) ~ poly(displ, 2) * drv + scale(year) + factor(cyl) + offset(0.1 * log(cty))"


@pytest.fixture
def saved(tmp_path):
    fit = lp.fit(FORMULA, MPG, weights="cyl", factors={"drv": ["f"]})
    fit.save(tmp_path / "model.json")
    return fit, tmp_path / "model.json"


def test_a_loaded_model_predicts_and_prints_identically(saved, tmp_path):
    fit, path = saved
    loaded = lp.load(path)
    assert loaded.predict(MPG).equals(fit.predict(MPG))
    assert str(loaded) == str(fit)
    for table in ("coefficients", "anova", "drop1", "vif", "vcov", "blocks"):
        assert getattr(loaded, table)().equals(getattr(fit, table)())
    loaded.save(tmp_path / "again.json")
    assert (tmp_path / "again.json").read_bytes() == path.read_bytes()


def test_a_selected_model_asks_new_rows_for_its_own_columns_only(tmp_path):
    selection = lp.select("hwy ~ displ + drv + trans", MPG, max_size=1)
    selection.fit.save(tmp_path / "model.json")
    loaded, direct = lp.load(tmp_path / "model.json"), lp.fit("hwy ~ displ", MPG)
    assert loaded.predict({"displ": 2}).row(0) == pytest.approx(direct.predict({"displ": 2}).row(0))


def test_version_1_still_opens():
    """The expected values are R's, from `lm` and `predict` on the same formula and rows."""
    fit = lp.load(VERSION_1)
    predicted = fit.predict(lp.read(MPG)[[0, 19, 99]])
    assert predicted["fit"].to_list() == pytest.approx(
        [3.28849705830209, 2.88127647877038, 3.56457120452588], rel=1e-12
    )
    assert predicted["conf_low"].to_list() == pytest.approx(
        [3.24120291527501, 2.84798006897740, 3.52344477672643], rel=1e-12
    )
    assert fit.stats.sigma == pytest.approx(0.180517701644016, rel=1e-12)
    assert fit.aliased == ["I(2 * (cyl == 8))"]
    assert "weighted by cyl" in str(fit)


def test_version_1_may_set_days_against_seconds():
    """New formulas may not. The expected values are those of the release that saved it."""
    rows = {
        "x": [1.0, -2.0],
        "t": [dt.datetime(2020, 1, 5, 12), dt.datetime(2020, 2, 1, 6)],
        "day": [dt.date(2020, 1, 3), dt.date(2020, 3, 1)],
    }
    predicted = lp.load(VERSION_1.with_name("model_v1_times.json")).predict(rows)
    assert predicted["fit"].to_list() == pytest.approx(
        [2.4560341412870046, 13.012203483030873], rel=1e-12
    )


@pytest.mark.parametrize("label", ["I(t/86400 - day)", "I(day > (t/86400))"])
def test_a_version_1_term_that_converts_its_times_keeps_its_name(label):
    design = json.loads(VERSION_1.with_name("model_v1_times.json").read_text())["model"]["design"]
    design |= {"terms": [[label]], "learned": {}}
    assert migrations._with_plain_times(design)["terms"] == [[label]]


@pytest.mark.parametrize(
    ("kind", "expected", "said"),
    [
        ("logistic", [0.9028061208528, 0.0162224630889], "clustered by manufacturer"),
        ("panel", [29.8177477454, 21.2253027684], "drv (3 levels)"),
        ("lasso", [28.6336364091, 17.6748865647], "Lasso with penalty 0.3"),
    ],
)
def test_a_version_3_model_opens_whole(kind, expected, said):
    """The figures are R's, from glm, lm and glmnet."""
    fit = lp.load(VERSION_1.with_name(f"model_v3_{kind}.json"))
    assert fit.predict(lp.read(MPG)[[0, 19]])["fit"].to_list() == pytest.approx(expected, rel=1e-9)
    assert said in " ".join(str(fit).split())


def test_a_version_2_model_opens_whole():
    """The figures are R's, from lm and vcovCL on data filled and pooled by hand."""
    fit, rows = lp.load(VERSION_1.with_name("model_v2.json")), lp.read(MPG)[[0, 2, 19, 99]]
    rows[1, "displ"] = None
    predicted, prices = fit.predict(rows), fit.predict(rows, scale="response")
    assert predicted["fit"].to_list() == pytest.approx(
        [3.40144515485581, 3.31023005159103, 2.90652345503821, 3.74688029399217], rel=1e-11
    )
    assert predicted["se_fit"].to_list() == pytest.approx(
        [0.0348513781615535, 0.0337796911323812, 0.1116375964065096, 0.1271127612167883], rel=1e-9
    )
    assert prices["fit"].to_list() == pytest.approx(
        [30.1443636575749, 27.5164183950922, 18.3765659367515, 42.5820627104956], rel=1e-11
    )
    assert "manufacturer" in str(fit) and len(fit.means("drv")) == 3


def test_the_file_does_not_grow_with_the_rows(saved, tmp_path):
    many = pl.concat([lp.read(MPG)] * 50)
    lp.fit(FORMULA, many, weights="cyl").save(tmp_path / "many.json")
    assert (tmp_path / "many.json").stat().st_size < 1.1 * saved[1].stat().st_size


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[: len(text) // 2], "not JSON"),
        (lambda text: "", "not JSON"),
        (lambda text: "[" * 100_000, "not JSON"),
        (lambda text: "[1, 2]", "not a saved lmpick model"),
        (lambda text: text.replace('"version": ', '"version": 9'), "newer lmpick"),
        (lambda text: text.replace('"n": 234', '"n": 235'), "checksum"),
        (lambda text: text.replace("log(hwy)", "__import__('os')"), "checksum"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(saved, damage, words):
    path = saved[1]
    path.write_text(damage(path.read_text()))
    with pytest.raises(lp.DataError, match=words):
        lp.load(path)


def test_reformatting_is_not_damage(saved):
    fit, path = saved
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True))
    assert lp.load(path).stats == fit.stats


@pytest.mark.parametrize("needs_rows", ["influence", "press", "check", "model_matrix", "add1"])
def test_what_needs_rows_says_so(saved, needs_rows):
    with pytest.raises(lp.DataError, match="a saved model has none"):
        getattr(lp.load(saved[1]), needs_rows)()


def test_a_failed_write_leaves_the_old_file_whole(saved, monkeypatch):
    fit, path = saved
    before = path.read_bytes()

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(lp.LmpickError, match="No space left"):
        fit.update(". ~ displ").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_the_input_is_never_overwritten(tmp_path):
    data = tmp_path / "data.csv"
    data.write_bytes(MPG.read_bytes())
    (tmp_path / "link").symlink_to(data)
    for target in (data, tmp_path / "link"):
        with pytest.raises(lp.LmpickError, match="is an input"):
            lp.fit("hwy ~ displ", data).save(target)
    with pytest.raises(lp.LmpickError, match="holds data"):
        lp.fit("hwy ~ displ", lp.read(data)).save(data)
    assert data.read_bytes() == MPG.read_bytes()


def test_saving_names_the_levels_whose_one_row_it_gives_away(tmp_path, recwarn):
    data = {"g": [*"aabb" * 3, "c", "d"], "h": [*"uv" * 7], "y": np.cos(np.arange(14))}
    with pytest.warns(lp.LmpickWarning, match=r"each of g = c and g = d\. .* rare=2"):
        lp.fit("y ~ g * h", data).save(tmp_path / "model.json")
    with pytest.warns(lp.LmpickWarning, match=r"g = \(other\) with h = u .* interaction"):
        lp.fit("y ~ g * h", data, rare=2).save(tmp_path / "model.json")
    lp.fit("y ~ g + h", data, rare=2).save(tmp_path / "model.json")
    assert not recwarn
