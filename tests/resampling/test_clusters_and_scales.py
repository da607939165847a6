"""Whole clusters in folds and resamples; errors in the response's units; unseen levels."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from resampling.plain import held_out_errors, numbers, pooled, simulated

import lmpick as lp
from lmpick.resampling.stability import drawn_rows

FORMULA = "y ~ a + b + c + d"


@pytest.mark.parametrize("scheme", [{"folds": 4}, {"test": 0.25}])
def test_the_searchs_clusters_are_held_out_whole(scheme):
    data = simulated()
    plain, clustered = lp.select(FORMULA, data), lp.select(FORMULA, data, cluster="site")
    result = clustered.validate(**scheme)
    assert result.by == "site"
    assert_allclose(numbers(result), numbers(plain.validate(by="site", **scheme)), rtol=1e-12)
    assert (
        clustered.validate(by=False, **scheme)
        .held_out()
        .equals(plain.validate(**scheme).held_out())
    )


def test_the_criterion_cv_takes_whole_clusters_also_when_nested():
    data, options = simulated(), {"criterion": "cv", "folds": 3, "cluster": "site"}
    selection = lp.select(FORMULA, data, **options)
    by_size = lp.select(FORMULA, data).validate(3, by="site").by_size
    assert_allclose(selection.curve["rmse"], by_size["rmse"], rtol=1e-12)
    result = selection.validate(4)
    found = held_out_errors(FORMULA, data, result.held_out(), lambda s, _: [s.fit], **options)
    assert_allclose(result["rmse"][0], pooled(found)[0][0], rtol=1e-10)


@pytest.mark.parametrize("options", [{"criterion": "aic"}, {"criterion": "cv", "folds": 2}])
def test_stability_draws_whole_clusters(options):
    data = simulated(gaps=True)
    found = lp.select(FORMULA, data, cluster="site", **options).stability(6, seed=4)
    counts, complete = [Counter(), Counter()], data.drop_nulls().with_row_index()
    sites = complete.partition_by("site")  # as they first occur
    for number in range(6):
        for count, drawn in zip(counts, drawn_rows(12, 6, 4, number), strict=True):
            sample = pl.concat(sites[site] for site in drawn).sort("index")
            count.update(lp.select(FORMULA, sample, cluster="site", **options).terms)
    for term, *shares in found.inclusion["term", "frequency", "bootstrap_frequency"].rows():
        assert_allclose(shares, [count[term] / 6 for count in counts])
    assert "each site stayed together" in " ".join(str(found).split())


def priced(n=120):
    data = simulated(n, gaps=True).with_columns(price=(pl.col("y") / 2).exp())
    return data.with_columns(t=np.arange(n)[::-1] // 2)


@pytest.mark.parametrize(
    ("formula", "search", "scheme"),
    [
        ("log(price) ~ a + b + f", {}, {"folds": 3, "repeats": 2}),
        ("log10(price) ~ a + b + offset(w / 9)", {"weights": "w"}, {"test": 0.3}),
        ("sqrt(price) ~ a + b", {}, {"order": "t", "folds": 3}),
        ("scale(log1p(price)) ~ a + b", {}, {"folds": 3, "by": "site"}),
        ("price ~ a + b", {}, {"folds": 2}),
    ],
)
def test_errors_in_the_responses_units_equal_a_plain_loop(formula, search, scheme):
    data, found = priced(), []
    selection = lp.select(formula, data, **search)
    result = selection.validate(scale="response", **scheme)
    for _, fold in result.held_out().group_by("repeat", "fold"):
        rows = fold["row"].to_numpy()
        training = data.filter(~np.isin(np.arange(len(data)), rows))
        if "order" in scheme:
            training = data.filter(pl.col("t") < data["t"][rows].min())
        own = lp.select(formula, training, **search)
        fits = [
            m.predict(data[rows], scale="response")["fit"]
            for m in (own.fit, own.full, own.at(0), own.at(1))
        ]
        found.append((rows, data["price"].to_numpy()[rows] - np.array(fits)))
    rmse, mae = pooled(found, data["w"] if search else None)
    assert_allclose(result["rmse", "mae"].to_numpy().T, [rmse[:3], mae[:3]], rtol=1e-10)
    assert_allclose(result.by_size["rmse"][1], rmse[3], rtol=1e-10)


def test_other_data_are_scored_with_the_selections_own_smearing():
    data = priced().drop_nulls()
    selection = lp.select("log(price) ~ a + b", data[:50])
    result = selection.validate(test=data[50:], scale="response")
    for rows, column in [(data[50:], "rmse"), (data[:50], "apparent_rmse")]:
        errors = rows["price"] - selection.predict(rows, scale="response")["fit"]
        assert_allclose(result[column][0], (errors**2).mean() ** 0.5, rtol=1e-10)
    with pytest.raises(lp.OptionError, match="cannot undo"):
        lp.select("I(price / w) ~ a", data).validate(scale="response")


def test_unseen_levels_are_scored_left_out_or_refused():
    data = simulated().with_columns(
        f=pl.when(pl.int_range(90) == 7).then(pl.lit("z")).otherwise("f")
    )
    selection = lp.select("y ~ a + f", data, include="f")
    scored, skipped = selection.validate(3), selection.validate(3, unseen="null")
    assert (scored.tested_rows, skipped.tested_rows, skipped.unseen_rows) == (90, 89, 1)
    errors = []
    for _, fold in skipped.held_out().group_by("fold"):
        own = lp.select("y ~ a + f", data.filter(~np.isin(range(90), fold["row"])), include="f")
        held = data[fold["row"]].filter(pl.col("f") != "z")
        errors += list(held["y"] - own.full.predict(held)["fit"])
    expected = np.sqrt(np.mean(np.square(errors)))
    assert_allclose([skipped["rmse"][1], skipped.by_size["rmse"][-1]], expected, rtol=1e-10)
    with pytest.raises(lp.DataError, match="1 held-out row had a level of f"):
        selection.validate(3, unseen="error")


def test_a_model_that_a_smaller_one_beats_is_not_given_that_ones_loss():
    rng = np.random.default_rng(4)
    x = rng.normal(size=120)
    data = {"y": 3 * x + rng.normal(size=120), "x": x, "g": list("abcd") * 30}
    models = lp.select("y ~ x + g", data, criterion="cv", folds=3, each_size=True).models
    loss = {tuple(terms): cv for terms, cv in models.select("terms", "score").rows()}
    assert loss[("g",)] is None or np.isnan(loss[("g",)])
    assert 0.7 < loss[("x",)] < 1.3
