"""R's answers in ../shared, as test parameters."""

import json
import math
from functools import cache

import pytest
from conftest import SHARED

import lmpick as lp


@cache
def _all_cases():
    files = sorted((SHARED / "reference").glob("*.json"))
    return [case for file in files for case in json.loads(file.read_text())["cases"]]


def cases(*kinds, without=()):
    """Parametrise a test over the cases of these kinds. It must also take the `shared` fixture."""
    found = [case for case in _all_cases() if case["kind"] in kinds and case["id"] not in without]
    return pytest.mark.parametrize("case", found or [None], ids=lambda case: case and case["id"])


def inputs(case):
    """A case's data and column roles, as keywords for any verb."""
    data = SHARED / "data" / case["data"]
    if case.get("rows"):
        data = lp.read(data)[[row - 1 for row in case["rows"]]]
    return {"data": data, "factors": case["factors"] or None, "label": case["row_label"]}


def close(actual, expected, scale=0.0):
    """Equal to a relative 1e-8. `scale` is the size of the neighbours of a value near zero."""
    if expected is None or expected == "NaN":
        return actual is None
    if isinstance(expected, str | list):
        return actual == expected
    return actual is not None and math.isclose(
        actual, expected, rel_tol=1e-8, abs_tol=1e-12 * scale
    )


def assert_record(actual, expected, ignore=(), scale=0.0):
    wrong = {
        name: (actual[name], value)
        for name, value in expected.items()
        if name not in ignore and not close(actual[name], value, scale)
    }
    assert not wrong


def assert_rows(frame, expected, ignore=(), scale=0.0):
    assert len(frame) == len(expected)
    for actual, record in zip(frame.to_dicts(), expected, strict=True):
        assert_record(actual, record, ignore, scale)


def assert_fit(fit, expected, any_order=False):
    """The statistics and coefficients of a reference model. Cp belongs to a search."""
    assert_record(vars(fit.stats) | {"press": fit.press()}, expected["stats"], ["cp"])
    if "coefficients" in expected:
        table, records = fit.coefficients(), expected["coefficients"]
        if any_order:
            table, records = table.sort("term"), sorted(records, key=lambda record: record["term"])
        assert_rows(table, records)
