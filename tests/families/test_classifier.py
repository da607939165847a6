"""The scikit-learn estimators with a family."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

import lmpick as lp
from lmpick.sklearn import SubsetClassifier, SubsetRegressor


@pytest.mark.filterwarnings("ignore")
def test_it_passes_the_checks_of_scikit_learn():
    check_estimator(SubsetClassifier("forward"))


def test_the_chosen_features_get_scikit_learns_own_fit(data):
    x, exact = data["x", "z", "u"].to_numpy(), {"solver": "newton-cholesky", "tol": 1e-12}
    ours = SubsetClassifier(include=[1]).fit(x, data["status"].to_numpy())
    assert ours.support_.tolist() == [True, True, False]
    theirs = LogisticRegression(C=1e15, **exact).fit(x[:, :2], data["status"].to_numpy())
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x[:, :2]), rtol=1e-6)
    assert (ours.predict(x) == theirs.predict(x[:, :2])).all()
    counts = SubsetRegressor(family="poisson", include=[0, 1, 2]).fit(x, data["count"])
    theirs = PoissonRegressor(alpha=0, **exact).fit(x, data["count"])
    assert_allclose(counts.predict(x), theirs.predict(x), rtol=1e-6)


@pytest.mark.parametrize("columns", [["x", "z"], ["x", "a"]])
def test_separated_classes_are_warned_of_and_can_be_scored(columns, data):
    x, y = data[columns], data.select(pl.col("x") > 3).to_series()
    with pytest.warns(lp.LmpickWarning, match="firth=True"):
        model = SubsetClassifier().fit(x, y)
    assert roc_auc_score(y, model.decision_function(x)) == 1
    assert np.isfinite(SubsetClassifier(firth=True).fit(x, y).model_.record.estimates.values).all()
