import numpy as np
from reference_cases import assert_rows, cases, inputs

import lmpick as lp


@cases("describe")
def test_describe(shared, case):
    found, expected = lp.describe(**inputs(case)), case["results"]
    assert (found.n_rows, found.n_complete) == (expected["n_rows"], expected["n_complete"])
    assert_rows(found.numeric, expected["numeric"])
    assert_rows(found.categorical, expected["categorical"], ignore=["counts"])
    counts = [list(counts.items()) for counts in found.categorical["counts"].to_list()]
    assert counts == [list(column["counts"].items()) for column in expected["categorical"]]


@cases("correlation")
def test_correlations(shared, case):
    expected = case["results"]
    target, *predictors = names = expected["matrix"]["columns"]
    against = lp.correlations(target=target, columns=predictors, **inputs(case))
    assert_rows(against, expected["tests"])
    every = lp.correlations(columns=names, **inputs(case))
    assert_rows(every.filter(against=target), expected["tests"])
    for found in (against, every):
        assert found.matrix.columns == names
        np.testing.assert_allclose(found.matrix, expected["matrix"]["values"], rtol=1e-8)
