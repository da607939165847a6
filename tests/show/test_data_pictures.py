"""Pictures of columns and correlations, against numpy and scipy."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from show.drawn import labelled, listed, note, points, ranges

import lmpick as lp
from lmpick.show.plots.style import RED


def test_distributions(data):
    numbers, levels = lp.describe(data).plot(columns=["a", "g"]).axes
    edges = [*(bar.get_x() for bar in numbers.patches), data["a"].max()]
    assert [bar.get_height() for bar in numbers.patches] == list(np.histogram(data["a"], edges)[0])
    assert listed(levels) == ["p", "q", "r"]
    assert [bar.get_width() for bar in levels.patches] == [(data["g"] == g).sum() for g in "pqr"]


def test_columns_with_nothing_to_spread_still_draw():
    odd = {"same": [5.5] * 4, "empty": [np.nan] * 4, "wild": [1, np.inf, 2, -np.inf]}
    same, empty, wild = lp.describe(odd).plot().axes
    assert [sum(bar.get_height() for bar in axes.patches) for axes in (same, wild)] == [4, 2]
    assert labelled(empty) == ["no values"]


def test_gaps():
    gappy = {"u": [None, None, None, 1.0, 2.0], "v": [None, 1.0, 2.0, 3.0, 4.0]}
    figure = lp.describe(pl.DataFrame(gappy)).plot("gaps")
    assert listed(figure.axes[0]) == ["u", "v"]
    assert [bar.get_width() for bar in figure.axes[0].patches] == [3, 1, 2, 0]
    assert "2 of 5 rows are complete" in note(figure)


def test_pairs(data):
    cells = np.reshape(lp.describe(data).plot("pairs", columns=["a", "y", "g"]).axes, (3, 3))
    assert_allclose(points(cells[1, 0]), data["a", "y"].to_numpy())
    assert labelled(cells[0, 1]) == [f"{np.corrcoef(data['a'], data['y'])[0, 1]:.2f}"]
    medians = [line.get_xdata()[0] for line in cells[2, 1].lines if line.get_color() == RED]
    assert_allclose(medians, [data.filter(g=g)["y"].median() for g in "pqr"])


def test_heat_map(data):
    numeric = data.drop("g", "id")
    axes = lp.correlations(data.to_pandas()).plot().axes[0]
    assert listed(axes) == numeric.columns
    assert_allclose(axes.images[0].get_array(), np.corrcoef(numeric.to_numpy().T))


def test_correlations_with_a_target(data):
    (axes,) = lp.correlations(data, "y").plot().axes
    tests = {name: stats.pearsonr(data[name], data["y"]) for name in "abcw"}
    ranked = sorted(tests, key=lambda name: -tests[name].statistic)
    assert listed(axes) == ranked
    assert_allclose(ranges(axes), [tests[name].confidence_interval() for name in ranked])
    with pytest.raises(lp.OptionError, match="needs a target"):
        lp.correlations(data).plot("target")


def test_pairs_of_streamed_data_keep_the_extremes_and_correlate_all_rows(tmp_path):
    u, v = np.random.default_rng(4).normal(size=(2, 30_000))
    u[20_001], v[20_001] = 150, 150
    pl.DataFrame({"u": u, "v": v}).write_parquet(tmp_path / "big.parquet")
    figure = lp.describe(lp.scan(tmp_path / "big.parquet", batch_rows=4_000)).plot("pairs")
    assert len(points(figure.axes[2], slice(1))) == 2_000
    assert_allclose(points(figure.axes[2]).max(axis=0), [150, 150])
    assert_allclose(points(figure.axes[2]).min(axis=0), [u.min(), v.min()])
    assert labelled(figure.axes[1]) == [f"{np.corrcoef(u, v)[0, 1]:.2f}"]
    assert "a random 2,000 of the 30,000 rows" in note(figure)
