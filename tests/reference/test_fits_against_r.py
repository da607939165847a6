import numpy as np
import pytest
from reference_cases import assert_fit, assert_record, assert_rows, cases, close, inputs
from scipy import stats

import lmpick as lp

PER_ROW = {
    "fitted": "fitted",
    "residual": "residual",
    "hat": "leverage",
    "standardized": "std_residual",
    "studentized": "student_residual",
    "cooks": "cooks_distance",
}


@cases("fit")
def test_summary(shared, case):
    fit, expected = lp.fit(case["formula"], **inputs(case)), case["results"]
    assert_fit(fit, expected)
    assert fit.aliased == expected["aliased"]
    assert fit.n_dropped == expected["n_dropped"]
    assert fit.residual_quantiles == pytest.approx(expected["residual_quantiles"], rel=1e-8)
    assert fit.terms == lp.fit(expected["expanded_formula"], **inputs(case)).terms


@cases("fit")
def test_tests_of_terms(shared, case):
    fit, expected = lp.fit(case["formula"], **inputs(case)), case["results"]
    assert_rows(fit.anova(), expected["anova"])
    # R subtracts two residual sums of squares, so its difference has only their absolute accuracy.
    drops = expected.get("drop1", [])
    for actual, record in zip(fit.drop1().to_dicts(), drops, strict=bool(drops)):
        assert_record(actual, record, ["sum_sq", "f"])
        assert close(actual["sum_sq"], record["sum_sq"], scale=fit.stats.rss)
        assert close(actual["f"], record["f"], scale=fit.stats.df_residual)


@cases("fit")
def test_diagnostics(shared, case):
    fit, expected = lp.fit(case["formula"], **inputs(case)), case["results"]
    for form, test in expected.get("breusch_pagan", {}).items():
        assert_record(vars(getattr(fit.breusch_pagan(), form)), test)
    for kind, rows in expected.get("robust", {}).items():
        if rows is None:
            assert fit.coefficients(robust=kind)["std_error"].is_null().all()
        else:
            # A far tail magnifies the rounding in R's t, so p is checked against our own t.
            table = fit.coefficients(robust=kind)
            assert_rows(table, rows, ignore=["p"])
            tails = 2 * stats.t.sf(table["t"].abs(), fit.stats.df_residual)
            assert table["p"].to_numpy() == pytest.approx(tails, rel=1e-10, abs=1e-300)
    if "vif" in expected:
        assert_rows(fit.vif(), expected["vif"])
    if "vcov" in expected:
        variances = np.diag(expected["vcov"])
        unit = np.sqrt(np.outer(variances, variances))
        assert fit.vcov().to_numpy() / unit == pytest.approx(expected["vcov"] / unit, rel=1e-8)
    if "model_matrix" in expected:
        assert fit.model_matrix().columns == expected["model_matrix"]["columns"]
        assert fit.model_matrix().to_numpy() == pytest.approx(
            np.array(expected["model_matrix"]["values"])
        )
    influence = fit.influence()
    assert len(influence) == expected["stats"]["n"]
    for theirs, ours in PER_ROW.items() if "per_row" in expected else []:
        scale = fit.stats.sigma if ours == "residual" else 0
        pairs = zip(influence[ours], expected["per_row"][theirs], strict=True)
        assert [pair for pair in pairs if not close(*pair, scale)] == []
    if "per_row" in expected and case["row_label"] is None:
        assert influence["label"].to_list() == [str(row) for row in expected["per_row"]["row"]]


@cases("predict")
def test_predict(shared, case):
    fit, options = lp.fit(case["formula"], **inputs(case)), case["options"]
    assert_rows(fit.predict(options["new_data"], options["level"]), case["results"]["predictions"])


@cases("nested_anova")
def test_compare(shared, case):
    fits = [lp.fit(formula, **inputs(case)) for formula in case["options"]["models"]]
    assert_rows(lp.compare(*fits), case["results"]["table"], ignore=["formula"])


@cases("add1")
def test_add1(shared, case):
    fit = lp.fit(case["options"]["start"], **inputs(case))
    assert_rows(fit.add1(case["formula"]), case["results"]["table"])


@cases("blocks")
def test_blocks(shared, case):
    blocks = lp.fit(case["formula"], **inputs(case)).blocks(case["options"]["blocks"])
    expected = case["results"]["table"]
    assert blocks["formula"].to_list() == [row["formula"] for row in expected]
    for actual, row in zip(blocks.to_dicts(), expected, strict=True):
        names = ["rank", "df_residual", "rss", "sigma", "r_squared", "adj_r_squared", "aic", "bic"]
        assert_record(actual, {name: row["stats"][name] for name in names})
        assert close(actual["delta_r_squared"], row.get("delta_r_squared"))
        assert_record(actual, row.get("change_test") or {"f": None})


@cases("scripted_drops")
def test_update(shared, case):
    fit = lp.fit(case["formula"], **inputs(case))
    for step in case["results"]["path"]:
        assert fit.terms == step["terms"]
        assert_fit(fit, step)
        assert_rows(fit.drop1(), step["drop1"], ignore=["sum_sq", "f"])
        if drop := step["then_drop"]:
            fit, larger = fit.update(". ~ . - " + " - ".join(drop["terms"])), fit
            if fit.stats.n == larger.stats.n:
                test = lp.compare(fit, larger).row(1, named=True)
                assert_record(test, drop, ["terms"], scale=larger.stats.df_residual)
    assert_fit(fit, case["results"]["final"])


@cases("moments")
def test_slope_from_moments(shared, case):
    estimates = lp.fit(case["formula"], **inputs(case)).coefficients()["estimate"]
    assert list(estimates) == pytest.approx(
        [case["results"][name] for name in ("intercept", "slope")]
    )


@cases("degenerate")
def test_a_model_that_the_gaps_leave_no_rows_for_is_refused(shared, case):
    with pytest.raises(lp.DataError) as error:
        lp.fit(case["formula"], **inputs(case))
    message = str(error.value)
    gaps = lp.read(inputs(case)["data"]).null_count().row(0, named=True)
    worst = sorted(gaps, key=gaps.get, reverse=True)[:5]
    assert f"Only {case['results']['n']} of 256 rows are complete" in message
    assert all(f"{name} ({gaps[name]})" in message for name in worst)
    advice = "".join(f" - {name}" for name in worst)
    assert advice.strip() in message
    assert lp.fit(case["formula"] + advice, **inputs(case)).stats.n >= 128
    for method in ("best", "forward", "backward"):
        with pytest.raises(lp.DataError, match=advice.strip()):
            lp.select(case["formula"], method=method, **inputs(case))
