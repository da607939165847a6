import json

import pytest
from conftest import SHARED
from reference_cases import close

import lmpick as lp

LISTING = SHARED / "cases" / "cases.json"
LOADED = json.loads(LISTING.read_text()) if LISTING.exists() else [None]
CASES = LOADED["cases"] if isinstance(LOADED, dict) else LOADED
CAUSES = {
    "stray_text_in_numbers": ["power", "'?'", "7 and 18"],
    "log_of_zero": ["log(y) is infinite", "rows 4 and 12", "y is 0"],
    "unseen_level": ["'west'", "region", "new row 2"],
    "backward_too_few_rows": ["13 coefficients for 10 rows", "backward selection cannot start"],
}
SPELLINGS = {"best_subset": "best", "p_value": "p"}


def run(case):
    path, options = SHARED / "cases" / case["file"], dict(case["options"])
    new_rows = options.pop("newdata", None)
    if case["action"] == "select":
        options |= {
            name: SPELLINGS.get(options[name], options[name]) for name in ("method", "criterion")
        }
        return lp.select(case["formula"], path, **options).fit, None
    fit = lp.fit(case["formula"], path, **options)
    return fit, None if new_rows is None else fit.predict(new_rows)["fit"]


def agree(actual, expected):
    return len(actual) == len(expected) and all(map(close, actual, expected))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case and case["name"])
def test_hard_case(shared, case):
    expect = case["expect"]
    if "error" in expect:
        with pytest.raises(lp.LmpickError) as error:
            run(case)
        assert [words for words in CAUSES[case["name"]] if words not in str(error.value)] == []
        return
    fit, predictions = run(case)
    table = fit.coefficients()
    assert fit.stats.n == expect["n"]
    assert close(fit.stats.r_squared, expect["r_squared"])
    assert table["term"].to_list() == list(expect["coefficients"])
    assert agree(table["estimate"], expect["coefficients"].values())
    if case["action"] == "fit":
        assert agree(table["std_error"], expect["std_errors"].values())
        assert fit.stats.df_residual == expect["df_residual"]
    if case["action"] == "select":
        assert set(fit.terms) == set(expect["terms"])
    if case["action"] == "predict":
        assert agree(predictions, expect["predictions"])
    if "vif" in expect:
        assert agree(fit.vif()["gvif"], expect["vif"].values())
    for name in {"leverage", "cooks_distance"} & expect.keys():
        assert agree(fit.influence()[name], expect[name])
