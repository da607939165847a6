from collections import Counter

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from resampling.plain import numbers, simulated

import lmpick as lp
from lmpick.resampling.stability import drawn_rows

FORMULA = "y ~ a + b + c + d + f"


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "aic", "weights": "w"},
        {"criterion": "press", "include": "c"},
        {"criterion": "cv", "folds": 3, "method": "forward"},
        {"method": "backward", "criterion": "p", "missing": "regain"},
    ],
    ids=lambda options: options["criterion"],
)
def test_it_equals_a_loop_over_the_same_draws(options):
    data, count = simulated(gaps=True), 8
    selection, complete = lp.select(FORMULA, data, **options), data.drop_nulls()
    result, urn = selection.stability(count, seed=4), data if "missing" in options else complete
    full = selection.full.coefficients()

    def r_squared(fit, rows):
        weights = rows["w"].to_numpy() if "weights" in options else np.ones(len(rows))
        y = rows["y"].to_numpy()
        total = weights @ (y - np.average(y, weights=weights)) ** 2
        return 1 - weights @ (y - fit.predict(rows)["fit"].to_numpy()) ** 2 / total

    chosen, values, optimism = [], [], []
    for number in range(count):
        few, many = drawn_rows(len(urn), len(urn) // 2, 4, number)
        assert len(set(few)) == len(urn) // 2
        chosen.append(lp.select(FORMULA, urn[few], **options).terms)
        fit = lp.select(FORMULA, urn[many], **options).fit
        estimates = dict(fit.coefficients()["term", "estimate"].iter_rows())
        values.append([estimates.get(term, 0.0) for term in full["term"]])
        optimism.append(r_squared(fit, urn[many].drop_nulls()) - r_squared(fit, complete))

    shares = {term: np.mean([term in own for own in chosen]) for term in "abcdf"}
    assert dict(result.inclusion["term", "frequency"].iter_rows()) == pytest.approx(shares)
    models = {tuple(terms): round(share * count) for terms, share, *_ in result.models.iter_rows()}
    assert models == Counter(map(tuple, chosen))
    b, g, se = np.array(values), full["estimate"].to_numpy(), full["std_error"].to_numpy()
    selected = np.where(b.any(axis=0), np.mean(b != 0, axis=0), np.nan)
    expected = {
        "full": g,
        "median": np.median(b, axis=0),
        "lower": np.percentile(b, 2.5, axis=0),
        "upper": np.percentile(b, 97.5, axis=0),
        "rmsd_ratio": np.sqrt(np.mean((b - g) ** 2, axis=0)) / se,
        "relative_conditional_bias": b.mean(axis=0) / (g * selected) - 1,
    }
    found = numbers(result.coefficients.select(*expected)).T
    assert_allclose(found, list(expected.values()), rtol=1e-9, atol=1e-12)
    corrected = r_squared(selection.fit, complete) - np.mean(optimism)
    assert result.corrected_r_squared == pytest.approx(corrected, rel=1e-10)


def test_near_copies_stand_in_for_each_other():
    data = simulated(n=120).with_columns(twin=pl.col("a") + 0.05 * pl.col("d"))
    result = lp.select("y ~ a + twin + c", data).stability(60)
    pair = result.pairs.row(0, named=True)
    assert (pair["term"], pair["other"]) == ("a", "twin")
    assert pair["either"] == 1
    assert pair["both"] < 0.1 < pair["expected"]
    assert "stand in for each other, chosen together" in str(result)


def test_a_missing_baseline_does_not_throw_the_coefficients():
    data = simulated().with_columns(
        f=pl.when(pl.int_range(pl.len()) == 0).then(pl.lit("alone")).otherwise("f")
    )
    results = [
        lp.select("y ~ a + f", data, include="f", factors={"f": first}).stability(20)
        for first in ("alone", "p")
    ]
    assert results[0].optimism == pytest.approx(results[1].optimism, rel=1e-9)
    one, other = (result.coefficients.row(-1, named=True) for result in results)
    assert one["frequency"] == other["frequency"] == 1


def test_without_an_intercept_coefficients_are_in_the_full_models_coding():
    selection = lp.select("y ~ 0 + f + factor(site %% 2) + a", simulated(), criterion="r2")
    table = selection.stability(5).coefficients
    assert table["term"].equals(selection.full.coefficients()["term"])
    assert_allclose(table["chosen"], selection.full.coefficients()["estimate"], rtol=1e-9)


def test_more_columns_than_rows_leave_out_what_needs_the_full_model():
    rng = np.random.default_rng(0)
    data = pl.DataFrame(rng.standard_normal((20, 31)), [*(f"x{j}" for j in range(30)), "y"])
    result = lp.select("y ~ .", data, method="forward", max_size=2).stability(5)
    assert result.coefficients["rmsd_ratio"].is_null().all()
    assert result.coefficients["median"].is_not_null().all()
    assert "RMSD" not in str(result)


def test_the_time_limit_ends_the_resampling_and_says_so():
    selection = lp.select("y ~ (a + b + c + d)^2", simulated(), criterion="aic")
    with pytest.warns(lp.LmpickWarning, match="allowed 2 of 1,000"):
        result = selection.stability(time_limit=0)
    assert (result.resamples, result.unproven) == (2, 4)


def test_small_subsamples_are_explained():
    selection = lp.select(FORMULA, simulated(n=14), criterion="cp")
    with pytest.raises(lp.DataError, match=r"subsample of 7 rows.*larger share"):
        selection.stability(20)
    assert selection.stability(20, share=0.8).subsample_rows == 11


@pytest.mark.parametrize("options", [{"resamples": 1}, {"share": 1}, {"seed": 0.5}])
def test_bad_options_are_named(options):
    with pytest.raises(lp.OptionError, match=next(iter(options))):
        lp.select(FORMULA, simulated()).stability(**options)


def test_the_distance_from_the_full_model_is_in_its_clustered_errors():
    """With nothing to choose it is then near 1, where classical errors would make it about 3."""
    rng, unit = np.random.default_rng(0), np.arange(600) // 10
    x, effect = rng.normal(size=(2, 60))[:, unit]
    data = {"unit": unit, "x": x, "y": x + effect + 0.1 * rng.normal(size=600)}
    found = lp.select("y ~ x", data, include="x", cluster="unit").stability(200).coefficients
    assert_allclose(found["rmsd_ratio"], 1, atol=0.2)
