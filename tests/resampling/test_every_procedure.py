"""Validation equals a plain loop, for every registered method and family."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from resampling.plain import simulated

import lmpick as lp
from lmpick.model.families import FAMILIES
from lmpick.selection.procedures import PROCEDURES
from lmpick.validation.schedule import Deadline, until_done

FORMULA = "y ~ a + b + d + f"


def data_for(family):
    data = simulated(n=150)
    if "events" in FAMILIES[family].offers:
        return data.with_columns(y=(pl.col("y") > 3).cast(float))
    return (
        data if FAMILIES[family].is_linear else data.with_columns(y=(pl.col("y") / 2).exp().ceil())
    )


def made_by(method, family):
    if method == "fixed terms":
        return lambda rows: lp.fit(FORMULA, rows, family=family)
    return lambda rows: lp.select(FORMULA, rows, method=method, family=family)


@pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("method", ["fixed terms", *PROCEDURES])
def test_held_out_predictions_are_those_of_a_plain_loop(method, family):
    data, make = data_for(family), made_by(method, family)
    result = make(data).validate(3)
    found, expected = result.predictions(), np.zeros(len(data))
    assert found["label"].to_list() == [str(row + 1) for row in range(len(data))]
    for fold in range(3):
        held = (found["fold"] == fold).to_numpy()
        expected[held] = make(data.filter(~held)).predict(data.filter(held))["fit"]
    assert_allclose(found["predicted"], expected, rtol=1e-7)
    assert_allclose(found["observed"], data["y"])
    if "rmse" in result.columns:
        assert_allclose(result["rmse"][0], np.sqrt(np.mean((data["y"] - expected).to_numpy() ** 2)))


def test_a_fit_is_validated_against_the_null_model_alone():
    data = simulated()
    fit = lp.fit(FORMULA, data, weights="w")
    result = fit.validate(len(data))
    assert result["model"].to_list() == ["selected", "null"]
    assert result["rmse"][0] ** 2 * data["w"].sum() == pytest.approx(fit.press())
    assert "search" not in str(result)
    assert "too small" in " ".join(str(lp.select(FORMULA, data).fit.validate()).split())
    assert len(result.plot().axes) == 1


@pytest.mark.parametrize("library", [pl, pd])
def test_a_result_is_of_its_public_type_and_a_frame(library):
    data = simulated() if library is pl else simulated().to_pandas()
    fit = lp.fit(FORMULA, data)
    results = {
        lp.Validation: fit.validate(),
        lp.GroupEstimates: fit.means("f"),
        lp.Correlations: lp.correlations(data, "y"),
    }
    for kind, result in results.items():
        for own in (result, pickle.loads(pickle.dumps(result))):
            assert isinstance(own, kind)
            assert isinstance(own, library.DataFrame)
            assert str(own) == str(result)
        assert type(result.head(1)) is library.DataFrame
        assert type(library.concat([result, result])) is library.DataFrame


def test_a_search_that_its_share_cut_short_runs_again():
    class Search:
        def __init__(self, cut_short):
            self.cut_short = cut_short

    rounds = []

    def run(numbers):
        rounds.append(numbers)
        return [(number, Search(len(rounds) == 1 and number == 0)) for number in numbers]

    assert not any(one.cut_short for one in until_done(run, 5, Deadline.after(1e6)))
    assert rounds == [[0, 1, 2, 3, 4], [0]]
