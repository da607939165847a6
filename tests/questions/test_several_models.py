"""Coefficients of several models meet only where they mean the same."""

import json
import sys
from pathlib import Path

import polars as pl
import pytest

import lmpick as lp
from lmpick.cli import main

MPG = Path(__file__).parents[2] / "examples" / "mpg.csv"


def words(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def cars():
    return pl.read_csv(MPG).with_columns(total=pl.col("displ") + pl.col("cyl"))


def test_a_table_says_where_a_subset_moved_the_baseline(cars):
    every = lp.fit("hwy ~ displ + drv", cars)
    some = lp.fit("hwy ~ displ + drv", cars, subset='drv != "4"')
    bare = lp.fit("hwy ~ 0 + displ + drv", cars)
    note = "drv are against 4 in (1), against f in (2) and without a baseline in (3)."
    assert note in words(lp.table(every, some, bare))
    assert "against" not in words(lp.table(every, some, keep="displ"))
    assert "against" not in words(lp.table(every, every.update(". ~ . + drv:displ")))


def test_a_table_names_an_array_of_weights_plainly(cars):
    fit = lp.fit("hwy ~ displ", cars, weights=cars["cyl"].to_numpy())
    assert ("Weights", "as given") in lp.table(fit).to_frame().rows()


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        ("drv", "drv + displ", "against 4 and against r"),
        ("C(drv, sum)", "C(drv, sum) + displ", "contrasts of 4, f, r and contrasts of r, 4, f"),
    ],
)
def test_an_average_refuses_coefficients_that_do_not_match(cars, one, other, cause):
    fits = lp.fit(f"hwy ~ {one}", cars), lp.fit(f"hwy ~ {other}", cars, factors={"drv": ["r"]})
    with pytest.raises(lp.OptionError, match=cause):
        lp.average(*fits)


def test_an_average_names_a_coefficient_that_it_only_counts_as_zero(cars):
    small = lp.fit("hwy ~ displ + cyl", cars)
    assert "can estimate total" in words(lp.average(small, small.update(". ~ . + total")))
    assert "can estimate" not in words(lp.average(small, small.update(". ~ . + year")))


def test_the_command_averages_by_the_criterion_asked_for(capsys, monkeypatch):
    flags = ["--compare", "hwy ~ cyl", "--criterion", "bic", "--json"]
    monkeypatch.setattr(sys, "argv", ["lmpick", "fit", str(MPG), "hwy ~ displ", *flags])
    with pytest.raises(SystemExit):
        main()
    assert json.loads(capsys.readouterr().out)["average"]["criterion"] == "bic"


def test_means_say_what_is_wrong_with_their_clusters(cars):
    means = lp.fit("hwy ~ displ + drv", cars, cluster="drv").means("drv")
    assert "3 clusters" in words(means)
    assert "are not valid" in words(means.table())


def test_inference_names_what_the_full_model_cannot_identify(cars):
    chosen = lp.select("hwy ~ displ + cyl + total + drv", cars, method="forward", include="displ")
    assert "The full model cannot identify displ" in words(chosen.infer("full"))
