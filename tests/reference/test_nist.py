import math
from fractions import Fraction

import polars as pl
from reference_cases import cases, inputs

import lmpick as lp


def digits(actual, certified):
    error = abs(Fraction(actual) - Fraction(certified)) / (abs(Fraction(certified)) or 1)
    return -math.log10(error) if error else 16


def fewest_digits(fit, case, column="estimate"):
    pairs = zip(fit.coefficients()[column], case["results"]["coefficients"], strict=True)
    return min(digits(actual, certified[column]) for actual, certified in pairs)


@cases("certified")
def test_certified_digits(shared, case):
    fit = lp.fit(case["formula"], **inputs(case))
    assert fit.aliased == []
    assert fewest_digits(fit, case) >= (7 if "Filip" in case["id"] else 13)
    assert fewest_digits(fit, case, "std_error") >= (7 if "Filip" in case["id"] else 12)
    assert digits(fit.stats.r_squared, case["results"]["r_squared"]) >= 9


@cases("certified", without=["nist/Filip"])
def test_many_rows_are_refined_when_the_conditioning_calls_for_it(shared, case):
    once = lp.read(inputs(case)["data"])
    fit = lp.fit(case["formula"], pl.concat([once] * (120_000 // len(once)), rechunk=True))
    assert fewest_digits(fit, case) >= 10


@cases("accuracy")
def test_rank_is_full_even_where_r_drops_a_column(shared, case):
    assert lp.fit(case["formula"], **inputs(case)).stats.rank == case["results"]["tight"]["rank"]
