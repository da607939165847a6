import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from textbook import three_predictors

import lmpick as lp


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, dict])
def test_a_pickle_holds_no_unused_column(kind):
    columns = three_predictors().to_dict(as_series=False) | {"secret": ["hidden-text"] * 60}
    columns["c"][0], columns["b"][1] = None, 123456.789
    data = kind(columns)
    fit, chosen = lp.fit("y ~ a", data), lp.select("y ~ a + c", data)
    for result in (fit, chosen, chosen.fit, chosen.validate(), chosen.infer(), chosen.average()):
        raw = pickle.dumps(result)
        assert b"hidden-text" not in raw and b"secret" not in raw
        assert np.float64(123456.789).tobytes() not in raw
        assert repr(pickle.loads(raw)) == repr(result)
    assert np.float64(columns["c"][1]).tobytes() not in pickle.dumps(chosen.fit)
    again = pickle.loads(pickle.dumps(chosen.fit))
    assert_allclose(again.influence()["leverage"], chosen.fit.influence()["leverage"])
    assert list(again.influence()["label"]) == list(chosen.fit.influence()["label"])


@pytest.mark.parametrize("options", [{}, {"criterion": "cv"}])
def test_a_pickled_validation_keeps_its_details(options):
    found = lp.select("y ~ .", three_predictors(), **options).validate(4)
    again = pickle.loads(pickle.dumps(found))
    assert again.by_fold.equals(found.by_fold) and again.held_out().equals(found.held_out())
    assert_allclose(again.by_size["rmse"], found.by_size["rmse"])
