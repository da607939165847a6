"""Pictures of the families that iterate: their scales and their labels."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from show.drawn import lines, note, points, ranges

import lmpick as lp


@pytest.fixture(scope="module")
def fit(data):
    return lp.fit("status ~ x + z", data)


def test_effects_and_the_plane_are_probabilities(fit, data):
    (axes,) = fit.plot("effects", terms="x").axes
    x, y = axes.lines[0].get_xydata().T
    expected = fit.predict({"x": x, "z": data["z"].mean()})
    assert_allclose(y, expected["fit"])
    band = axes.collections[-1].get_paths()[0].vertices[:, 1]
    assert_allclose(band.max(), expected["conf_high"].max())
    assert axes.get_ylabel() == "Probability of status = yes"
    surface = fit.plot("plane").data[0]
    corner = fit.predict({"x": surface.x[0], "z": surface.y[0]})["fit"]
    assert_allclose(surface.z[0][0], corner[0])


def test_coefficients_are_ratios(fit):
    axes = fit.plot("coefficients").axes[0]
    assert_allclose(ranges(axes), np.exp(fit.coefficients()[1:, -2:].to_numpy()))
    assert (axes.get_xscale(), axes.get_xlabel()) == ("log", "Odds ratio per unit")


def test_a_zero_cell_is_at_its_limit_and_spoils_no_other_curve(data):
    cell = data.with_columns(pl.col("count") * (pl.col("a") != "top"))
    fit = lp.fit("count ~ x + a", cell, family="poisson")
    rest = lp.fit("count ~ x + a", cell.filter(pl.col("a") != "top"), family="poisson")
    one, other = (f.plot("effects", average="rows").axes[1] for f in (fit, rest))
    means = [np.concatenate([line.get_ydata() for line in axes.lines]) for axes in (one, other)]
    assert_allclose(means[0], [*means[1], 0], rtol=1e-6, atol=1e-12)
    assert fit.plot("effects").axes[0].lines[0].get_linestyle() == "-"  # and so it has a band
    assert "no finite estimate: atop" in note(fit.plot("coefficients"))
    whole = lp.fit("I(x > 3) ~ x + z", data, family="binomial")
    for kind in ("diagnostics", "effects", "coefficients", "plane"):
        with pytest.raises(lp.DataError, match="Separation"):
            whole.plot(kind)


@pytest.mark.parametrize(
    ("y", "family", "normal"),
    [
        ("event", "binomial", True),
        ("cbind(won, lost)", "binomial", True),
        ("count", "poisson", True),
        ("spread", "negative_binomial", True),
        ("spread", "poisson", False),
    ],
)
def test_quantile_residuals_are_normal_if_the_family_is_right(data, y, family, normal):
    offset = "" if family == "binomial" else " + offset(log(years))"
    fit = lp.fit(f"{y} ~ x + a + b * z{offset}", data, family=family)
    binned, quantiles, *_ = fit.plot("diagnostics").axes
    assert quantiles.get_ylabel() == "Quantile residual"
    assert (stats.kstest(points(quantiles)[:, 1], "norm").pvalue > 0.01) == normal
    reach = np.array([segment[1, 1] for segment in binned.collections[0].get_segments()])
    if normal:
        assert 0.5 < np.mean((lines(binned, "binned")[0][:, 1] * 1.96 / reach) ** 2) < 1.8


def test_the_area_under_the_roc_curve_is_the_auc(data):
    found = lp.fit("cbind(won, lost) ~ x + z", data).validate()
    x, y = lines(found.plot("roc").axes[0], "roc")[0].T
    assert np.diff(x) @ (y[1:] + y[:-1]) / 2 == pytest.approx(found["auc"][0])
    with pytest.raises(lp.OptionError, match="is for the binomial family"):
        lp.fit("count ~ x", data, family="poisson").plot("roc")


def test_a_group_without_events_has_wilsons_interval(data):
    found = lp.fit(
        "y ~ x", data.with_columns(y=pl.col("x") + pl.col("z") / 2 > 4), family="binomial"
    )
    axes = found.validate().plot("calibration").axes[0]
    lowest = axes.collections[0].get_segments()[0][:, 1]
    expected = stats.binomtest(0, 40).proportion_ci(method="wilson")
    assert_allclose(lowest, expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["path", "models", "candidates", "coefficients", "inference"])
def test_a_search_is_drawn_without_the_words_of_least_squares(data, kind):
    chosen = lp.select("spread ~ x + z + u", data, family="negative_binomial", method="forward")
    figure = chosen.plot(kind)
    labels = [text for axes in figure.axes for text in (axes.get_xlabel(), axes.get_ylabel())]
    words = " ".join([note(figure), *labels])
    assert "Cp" not in words and any(word in words for word in ("BIC", "Rate ratio"))
