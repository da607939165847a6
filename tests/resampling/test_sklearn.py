import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from resampling.plain import simulated
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator
from textbook import textbook

import lmpick as lp
from lmpick.sklearn import SubsetRegressor, SubsetSelector


@pytest.fixture(scope="module")
def cars():
    frame = textbook("mtcars").drop("name").to_pandas()
    return frame.drop(columns="mpg"), frame["mpg"]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [SubsetRegressor, SubsetSelector])
def test_scikit_learns_own_checks(estimator):
    check_estimator(estimator())


def test_it_finds_the_known_best_subset(cars):
    model = SubsetRegressor().fit(*cars)
    chosen = ["wt", "qsec", "am"]
    assert model.feature_names_in_[model.support_].tolist() == chosen
    plain = LinearRegression().fit(cars[0][chosen], cars[1])
    assert_allclose(model.predict(cars[0]), plain.predict(cars[0][chosen]))
    assert model.selection_.infer().terms == chosen
    assert not hasattr(pickle.loads(pickle.dumps(model)), "selection_")


def test_constraints_by_name_or_position_and_awkward_names(cars):
    frame = cars[0].rename(columns={"cyl": "y", "disp": "cubic `inches`", "hp": "a:b"})
    options = {"include": ["y", 1], "groups": {"g": [2, "y"]}, "max_size": 3}
    selector = SubsetSelector(fit_intercept=False, **options).fit(frame, cars[1])
    assert selector.get_feature_names_out().tolist() == ["y", "cubic `inches`", "a:b"]
    assert_allclose(selector.coef_[:3], np.linalg.lstsq(frame.iloc[:, :3], cars[1])[0])
    with pytest.raises(ValueError, match="no feature 10"):
        SubsetSelector(include=10).fit(*cars)


def test_in_a_pipeline_and_a_grid_search(cars):
    pipeline = make_pipeline(StandardScaler(), SubsetSelector(criterion="r2"), LinearRegression())
    grid = GridSearchCV(pipeline, {"subsetselector__max_size": [1, 2]}, cv=3).fit(*cars)
    assert grid.best_estimator_[1].support_.sum() == grid.best_params_["subsetselector__max_size"]


def test_validate_agrees_with_scikit_learns_loop():
    data = simulated()
    result = lp.select("y ~ a + b + c + d", data).validate(5)
    folds, y = PredefinedSplit(result.held_out()["fold"].to_numpy()), data["y"].to_numpy()
    predicted = cross_val_predict(SubsetRegressor(), data["a":"d"].to_numpy(), y, cv=folds)
    assert result["mae"][0] == pytest.approx(np.abs(y - predicted).mean(), rel=1e-10)


@pytest.mark.filterwarnings("ignore::lmpick.LmpickWarning")
@pytest.mark.parametrize("kind", ["polars", "text", "category", "numbered category"])
def test_a_raw_frame_gives_the_model_of_select(kind):
    data = (
        simulated(gaps=True).drop_nulls("y").with_columns(y=pl.col("y") + 3 * (pl.col("f") == "q"))
    )
    data = data.with_columns(
        f=pl.col("f").replace({"p": "1", "q": "2", "r": "3"}), same=pl.lit("k")
    )
    new = data.head(4).with_columns(f=pl.Series(["1", "2", "9", None]))
    options = {"missing": "fill", "rare": 3}
    expected = lp.select("y ~ .", data, **options).predict(new, unseen="average")["fit"]

    def features(frame):
        frame = frame.drop("y")
        if kind == "numbered category":
            frame = frame.cast({"f": pl.Int64})
        if kind == "polars":
            return frame
        return frame.to_pandas() if kind == "text" else frame.to_pandas().astype({"f": "category"})

    model = SubsetRegressor(unseen="average", **options).fit(features(data), data["y"])
    assert model.feature_names_in_[np.isnan(model.coef_)].tolist() == ["f"]
    saved = pickle.dumps(model)
    assert data["a"].to_numpy()[:2].tobytes() not in saved
    assert pickle.loads(saved).model_.record.training is None
    assert_allclose(pickle.loads(saved).predict(features(new)), expected)
    with pytest.raises(ValueError, match="unseen"):
        model.set_params(unseen="error").predict(features(new))
    with pytest.raises(ValueError, match="X has missing values in"):
        SubsetRegressor().fit(features(data), data["y"])
    selector = SubsetSelector(**options).fit(features(data), data["y"])
    assert selector.transform(features(new)).shape == (4, model.support_.sum())


def test_gaps_in_an_array_take_the_training_medians():
    data = simulated(gaps=True).drop_nulls("y")
    X, y = data["a":"d"].to_numpy(), data["y"].to_numpy()
    filled = np.where(np.isnan(X), np.nanmedian(X, axis=0), X)
    model = SubsetRegressor(missing="fill", include=3, needs={3: 2}).fit(X, y)
    plain = LinearRegression().fit(filled[:, model.support_], y)
    assert model.support_[2:].all()
    assert_allclose(model.predict(X), plain.predict(filled[:, model.support_]))


def test_a_frame_with_text_is_treated_as_one_of_numbers_would_be():
    random = np.random.default_rng(0)
    index, flag = random.normal(size=80), random.random(80) < 0.5
    frame = pl.DataFrame({"Unnamed: 0": index, "flag": flag, "g": ["a", "b"] * 40})
    y = 2 * index + 3 * flag + 5 * (frame["g"] == "b").to_numpy() + random.normal(0, 0.01, 80)
    assert_allclose(SubsetRegressor().fit(frame, y).coef_, [2, 3, np.nan], atol=0.01)
    assert SubsetSelector().fit(frame, y).transform(frame).equals(frame)


@pytest.mark.parametrize("name", ["index", "store_id"])
def test_a_column_of_text_costs_no_feature_that_is_named_like_an_identifier(name):
    values = np.random.default_rng(0).permutation(60)
    X = pl.DataFrame({name: values, "g": ["a", "b"] * 30})
    model = SubsetRegressor().fit(X, 2.0 * values + np.sin(np.arange(60)))
    assert model.coef_[0] == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("name", ["Unnamed: 0", "row.names", "__index_level_0__"])
def test_a_feature_named_like_an_index_is_used(rows, name):
    features = rows["b", "a", "c"].rename({"a": name}).to_pandas()
    model = SubsetRegressor("forward").fit(features, rows["y"].to_numpy())
    _, b, a = lp.fit("y ~ b + a", rows).coefficients()["estimate"]
    assert model.coef_ == pytest.approx([b, a, 0])
