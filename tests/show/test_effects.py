"""Effects against averages of plain predictions."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from show.drawn import note, points

import lmpick as lp


@pytest.fixture(scope="module")
def rows(data):
    place = pl.int_range(pl.len())
    return data.with_columns(
        on=(place % 3 == 0).cast(pl.Int64),
        h=pl.Series(list("uuuv" * 15)),
        k=pl.Series([1] * 30 + [2] * 24 + [3, 3, 3, 4, 4, 5]),
        gappy=pl.when(place % 7 > 0).then("c"),
        inner=pl.col("g") + (place % 2).cast(pl.String),
    )


def averaged(fit, name, values, **others):
    """The mean prediction over every combination of the others."""
    cells = list(product(values, *others.values()))
    new = pl.DataFrame(cells, [name, *others], orient="row")
    return fit.predict(new)["fit"].to_numpy().reshape(len(values), -1).mean(axis=1)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + b + g + h", {}),
        ("y ~ ns(a, 3) * g + b + on + offset(a / 9)", {"cluster": "k"}),
        ("y ~ cut(a, 3) + poly(b, 2) + g * h", {}),
        ("y ~ log(a) + b + factor(k)", {"rare": 5}),
        ("y ~ a * h + b", {"subset": "w > 1"}),
    ],
)
def test_a_line_is_the_mean_over_the_other_factors(rows, formula, options):
    fit = lp.fit(formula, rows, **options)
    figure = fit.plot("effects", terms="a", by=False)
    ((a, heights),) = (line.get_xydata().T for line in figure.axes[0].lines)
    b = (rows.filter(pl.col("w") > 1) if "subset" in options else rows)["b"].mean()
    others = {"b": [b], "g": "pqr", "h": "uv", "on": [0, 1], "k": [1, 2, 3]}
    assert_allclose(heights, averaged(fit, "a", a, **others))
    band = figure.axes[0].collections[-1].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(fit.means("a", at={"a": a})["conf_high"].max())


def test_only_partners_split_and_two_values_are_two_points(rows):
    fit = lp.fit("y ~ a + b * h + g + on", rows)
    panels = {axes.get_xlabel(): axes for axes in fit.plot("effects").axes}
    assert [name for name, axes in panels.items() if axes.get_legend()] == ["b"]
    assert [label.get_text() for label in panels["on"].get_xticklabels()] == ["0", "1"]
    (dots,) = panels["on"].lines
    assert dots.get_linestyle() == "None"
    held = {name: [rows[name].mean()] for name in "ab"}
    assert_allclose(dots.get_ydata(), averaged(fit, "on", [0, 1], g="pqr", h="uv", **held))


def test_the_note_gives_the_mean_that_describe_gives(rows):
    (mean,) = lp.describe(rows).numeric.filter(name="a")["mean"]
    assert f"a = {mean:.3f}" in note(lp.fit("y ~ a + b", rows).plot("effects", terms="b"))


def test_partial_residuals_and_both_planes_average_alike(rows):
    fit = lp.fit("y ~ a * b + g", rows)
    at_rows = sum(fit.predict(rows.with_columns(g=pl.lit(g)))["fit"] for g in "pqr") / 3
    expected = at_rows + rows["y"] - fit.predict(rows)["fit"]
    surface, dots, _ = fit.plot("plane", adjusted=True).data
    assert_allclose(dots.z, expected)
    assert_allclose(surface.z[0], averaged(fit, "a", surface.x, b=surface.y[:1], g="pqr"))
    (still,) = fit.plot("still_plane", adjusted=True).axes
    assert_allclose(still.lines[0].get_data_3d()[2][::3], expected)


def test_filled_gaps_are_drawn_at_their_fill(rows):
    figure = lp.fit("y ~ gappy + a", rows, missing="fill").plot("effects", terms="gappy")
    assert_allclose(points(figure.axes[0])[:, 0], rows["gappy"].fill_null(rows["gappy"].median()))
    assert "Missing values in gappy are drawn as they were filled" in note(figure)


def test_nested_levels_keep_to_their_own_outer_level(rows):
    outer, inner = lp.fit("y ~ g + inner", rows).plot("effects").axes
    cells = rows.group_by("inner").agg(pl.mean("y")).sort("inner")["y"].to_numpy()
    assert_allclose(inner.lines[0].get_ydata(), cells)
    assert_allclose(outer.lines[0].get_ydata(), cells.reshape(3, 2).mean(axis=1))


def test_with_an_empty_cell_the_rows_own_weights_are_used(rows):
    rows = rows.filter((pl.col("g") != "p") | (pl.col("h") != "v"))
    figure = lp.fit("y ~ a + g * h", rows).plot("effects", terms="a")
    (line,) = figure.axes[0].lines
    assert np.interp(rows["a"].mean(), *line.get_xydata().T) == pytest.approx(rows["y"].mean())
    assert line.get_linestyle() == "-"
    assert "as the rows have them, since the data do not identify" in note(figure)


def test_rare_levels_far_away_do_not_lift_the_line_off_the_data(rows):
    rows = rows.with_columns(pl.col("y") + 50 * (pl.col("k") > 3))
    fit, a = lp.fit("y ~ a + factor(k)", rows), rows["a"].mean()

    def height(**options):
        (line,) = fit.plot("effects", terms="a", **options).axes[0].lines
        return np.interp(a, *line.get_xydata().T)

    assert height() == pytest.approx(rows["y"].mean())
    assert height(average="equal") == pytest.approx(averaged(fit, "a", [a], k=range(1, 6))[0])


def test_a_line_that_is_not_identified_says_so_and_has_no_band(rows):
    figure = lp.fit("y ~ a + b + c + total", rows.with_columns(total=pl.col("a") + pl.col("b")))
    figure = figure.plot("effects")
    assert [axes.lines[0].get_linestyle() for axes in figure.axes] == ["--", "--", "-"]
    bands = [sum(len(p.vertices) for p in axes.collections[1].get_paths()) for axes in figure.axes]
    assert bands[0] == bands[1] == 0 < bands[2]
    assert "aliased coefficients (total) count as zero" in note(figure)


def test_a_sample_of_large_data_is_spread_evenly_about_its_level():
    random = np.random.default_rng(3)
    fit = lp.fit("y ~ on", {"on": np.arange(40_000) % 2, "y": random.normal(size=40_000)})
    across = points(fit.plot("effects").axes[0], slice(1))[:, 0]
    assert np.mean(across > np.round(across)) == pytest.approx(0.5, abs=0.03)
