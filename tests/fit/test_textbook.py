"""Figures that R prints for its best-known data. These need nothing outside the project."""

import pytest
from textbook import textbook

import lmpick as lp


def test_women():
    fit = lp.fit("weight ~ height", textbook("women"))
    assert fit.coefficients()["estimate"].to_list() == pytest.approx([-87.516666666666667, 3.45])
    assert fit.coefficients()["std_error"].to_list() == pytest.approx([5.93694, 0.09114], abs=5e-6)
    assert (round(fit.stats.sigma, 3), round(fit.stats.r_squared, 3)) == (1.525, 0.991)
    at_65 = fit.predict({"height": 65}).row(0, named=True)
    assert [at_65[name] for name in ("fit", "conf_low", "pred_high")] == pytest.approx(
        [136.7333, 135.8827, 140.136], abs=5e-5
    )


def test_mtcars():
    fit = lp.fit("mpg ~ wt + hp", textbook("mtcars"))
    estimates = fit.coefficients()["estimate"].to_list()
    assert estimates == pytest.approx([37.22727, -3.87783, -0.03177], abs=5e-6)
    assert fit.stats.aic == pytest.approx(156.6523, abs=5e-5)
    assert fit.vif()["gvif"].to_list() == pytest.approx([1.766625] * 2, abs=5e-7)
    assert lp.select("mpg ~ .", textbook("mtcars"), method="backward", criterion="aic").formula == (
        "mpg ~ wt + qsec + am"
    )


def test_hitters_forward_rounds():
    path = lp.select("Salary ~ .", textbook("Hitters"), method="forward", criterion="r2").path
    assert path["term"][1:4].to_list() == ["CRBI", "Hits", "PutOuts"]
    assert round(path["r_squared"][2], 3) == 0.425


def test_hitters_best_subsets():
    selection = lp.select("Salary ~ .", textbook("Hitters"), each_size=True)
    assert selection.formula == "Salary ~ AtBat + Hits + Walks + CRBI + Division + PutOuts"
    assert selection.fit.coefficients()["estimate"][0] == pytest.approx(91.5117981, abs=5e-8)
    assert selection.models.sort("cp")["size"][0] == 10
    assert selection.models.sort("adj_r_squared")["size"][-1] == 11
    # At size 7 the best model is not the forward search's.
    assert "CAtBat" in selection.at(7).terms


def test_mpg_has_dependent_candidates():
    selection = lp.select("hwy ~ . - cty", textbook("mpg"))
    assert selection.optimal
    assert len(selection.full.aliased) > 0
    assert selection.fit.stats.bic == pytest.approx(selection.models["bic"][0])
    stepwise = lp.select("hwy ~ . - cty", textbook("mpg"), method="stepwise")
    assert selection.fit.stats.bic <= stepwise.fit.stats.bic
