import polars as pl
import pytest
from reference_cases import assert_fit, assert_record, assert_rows, cases, close, inputs

import lmpick as lp

METHODS = {"forward": "forward", "backward": "backward", "both": "stepwise"}
MEASURES = ["rss", "r_squared", "adj_r_squared", "cp", "aic", "bic"]


def assert_final(selection, expected):
    assert set(selection.terms) == set(terms_of(expected["formula"]))
    assert_fit(selection.fit, expected, any_order=True)
    if "cp" in expected["stats"]:
        assert close(selection.models["cp"][0], expected["stats"]["cp"])


def assert_same_terms(path, expected):
    """R lists terms as they entered, and lmpick as the formula has them."""
    assert [set(terms) for terms in path["terms"]] == [set(step["terms"]) for step in expected]


def terms_of(formula):
    return [term for term in formula.split("~")[1].strip().split(" + ") if term != "1"]


@cases("step")
def test_step(shared, case):
    options, expected = case["options"], case["results"]
    selection = lp.select(
        case["formula"],
        method=METHODS[options["direction"]],
        criterion=options["criterion"],
        start=options["start"],
        include=terms_of(options["lower"]),
        **inputs(case),
    )
    assert_rows(selection.path, expected["path"], ignore=["next_candidates", "terms"])
    assert_same_terms(selection.path, expected["path"])
    for number, step in enumerate(expected["path"], 1):
        assert_rows(selection.candidates(number), step["next_candidates"])
    assert_final(selection, expected["final"])


@cases("step_failure")
def test_where_step_fails_on_gaps_the_complete_rows_are_used(shared, case):
    options = {"method": case["options"]["direction"], "criterion": case["options"]["criterion"]}
    selection = lp.select(case["formula"], **options, **inputs(case))
    assert selection.path["n"].unique().to_list() == [selection.fit.stats.n] == [77]


@cases("forward_r2")
def test_forward_by_r_squared(shared, case):
    selection = lp.select(case["formula"], method="forward", criterion="r2", **inputs(case))
    assert selection.path["term"].to_list() == [None, *case["results"]["order"]]
    for number, expected in enumerate(case["results"]["rounds"], 1):
        rivals = dict(selection.candidates(number).select("term", "r_squared").rows())
        assert rivals.keys() == {rival["term"] for rival in expected["candidates"]}
        assert all(
            close(rivals[rival["term"]], rival["r_squared"]) for rival in expected["candidates"]
        )
        assert_fit(selection.at(number), expected, any_order=True)
        assert close(selection.path["cp"][number], expected["stats"]["cp"])


@cases("forward_p", "backward_p")
def test_partial_f_searches(shared, case):
    options, expected = case["options"], case["results"]
    forward = case["kind"] == "forward_p"
    selection = lp.select(
        case["formula"],
        method="forward" if forward else "backward",
        criterion="p",
        groups=options.get("groups"),
        missing="regain" if "rescued" in case["id"] else "complete",
        **{"p_enter" if forward else "p_remove": options["alpha"]},
        **inputs(case),
    )
    path = selection.path.to_dicts()
    assert_same_terms(selection.path, expected["path"])
    for number, step in enumerate(expected["path"]):
        shown = {name: value for name, value in step["stats"].items() if name in ["n", *MEASURES]}
        assert_record(path[number], shown)
        rivals = {row["term"]: row for row in selection.candidates(number + 1).to_dicts()}
        assert len(rivals) == len(step["tests"])
        for test in step["tests"]:
            # R's F is a difference of sums of squares, accurate only on their scale.
            assert_record(rivals[test["term"]], test, scale=step["stats"]["df_residual"])
        if move := step["then_add" if forward else "then_drop"]:
            assert path[number + 1]["term"] == move["term"]
    assert_final(selection, expected["final"])


@cases("p_ordered")
def test_ranked(shared, case):
    selection = lp.select(case["formula"], method="ranked", **inputs(case))
    order = [entry["term"] for entry in case["results"]["order"]]
    assert selection.path["term"].to_list() == [None, *reversed(order)]
    for size, expected in enumerate(case["results"]["models"], 1):
        assert_fit(selection.at(size), expected, any_order=True)
    best = min(case["results"]["models"], key=lambda model: model["stats"]["bic"])
    assert set(selection.terms) == set(terms_of(best["formula"]))


@cases("leaps")
def test_leaps(shared, case):
    options, expected = case["options"], case["results"]
    search = {"include": options["forced"], "max_size": options["max_size"], "time_limit": None}
    selection = lp.select(
        case["formula"], each_size=True, top=options["n_best"], **search, **inputs(case)
    )
    # leaps names design columns; in these cases each factor has just one.
    column_of = dict(
        zip(selection.full.terms, selection.full.coefficients()["term"][1:], strict=True)
    )

    def assert_models(models, records):
        models = models.filter(pl.col("size") > len(options["forced"])).head(len(records))
        assert_rows(models, records, ignore=["columns", "press", "leaps_bic"])
        for terms, record in zip(models["terms"], records, strict=True):
            assert {column_of[term] for term in terms} == set(record["columns"])

    assert selection.optimal
    assert selection.fit.stats.n == expected["n"]
    assert_models(selection.models, expected["by_size"])
    if "top_by_cp" in expected:
        assert_models(selection.models.sort("cp"), expected["top_by_cp"])


@cases("brute_force")
@pytest.mark.parametrize("criterion", ["cp", "aic", "bic", "adj_r2", "press"])
def test_all_subsets(shared, case, criterion):
    options = case["options"]
    search = {"include": options["forced"], "groups": options["groups"], "top": options["top"]}
    selection = lp.select(case["formula"], criterion=criterion, **search, **inputs(case))
    expected = case["results"]["top"][criterion.replace("r2", "r_squared")]
    models = selection.models.with_columns(rank=pl.col("size") + 1, press="score")
    assert (selection.optimal, selection.gap) == (True, 0)
    assert_rows(models, expected, ignore=[] if criterion == "press" else ["press"], scale=1)


@cases("brute_force")
def test_best_of_each_rank(shared, case):
    search = {"include": case["options"]["forced"], "groups": case["options"]["groups"]}
    models = lp.select(case["formula"], each_size=True, **search, **inputs(case)).models
    ranked = models.with_columns(rank=pl.col("size") + 1)
    assert_rows(ranked, case["results"]["best_by_rank"], ignore=["press"], scale=1)


def test_ozone_by_bic(shared):
    selection = lp.select("O3 ~ .", shared / "data" / "ozone44.csv")
    assert selection.optimal
    assert selection.models["size"][0] == 6
    assert selection.fit.stats.rss == pytest.approx(5039.408687, abs=5e-7)
