import polars as pl
from numpy.testing import assert_allclose
from textbook import three_predictors

import lmpick as lp


def test_coefficients_that_the_data_cannot_identify_are_named():
    person = pl.int_range(60) // 6
    data = three_predictors().with_columns(person=person, black=(person % 3 == 1).cast(pl.Int64))
    fit = lp.fit("y ~ black + a + factor(person)", data)
    for text in (str(fit), str(fit.check())):
        assert "cannot identify black, factor(person)1 and factor(person)4:" in " ".join(
            text.split()
        )
    assert "cannot identify" not in str(lp.fit("y ~ a + factor(person)", data))


def test_an_aliased_sum_shows_no_reversal_of_sign():
    data = three_predictors().with_columns(total=pl.col("a") + pl.col("b"))
    text = str(lp.select("y ~ total + b + a + c", data, include=["a", "c"]))
    lines = {
        line.split()[0]: line for line in text.split("Chosen estimates")[1].splitlines() if line
    }
    assert "NA" in lines["total"] and "NA" in lines["a"] and "NA" not in lines["c"]


def test_a_tiny_column_overflows_no_standard_error():
    def errors(scale):
        chosen = lp.select("y ~ .", three_predictors(a=scale))
        tables = [
            chosen.infer().coefficients(),
            chosen.fit.coefficients(robust="HC3"),
            chosen.average().coefficients(),
            chosen.stability(4).coefficients,
        ]
        return [table["std_error"][1] * scale for table in tables]

    assert_allclose(errors(1e-160), errors(1), rtol=1e-9)


def test_a_column_too_small_to_scale_is_aliased():
    data = {"y": [1.0, 3, 2, 5, 4], "x": [1.0, 2, 3, 4, 5], "z": [0, 5e-324, 0, 1e-323, 0]}
    fit = lp.fit("y ~ x + z", data)
    assert fit.aliased == ["z"]
    assert_allclose(fit.coefficients()["estimate"][:2], [0.6, 0.8])
