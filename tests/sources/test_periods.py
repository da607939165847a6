"""Periods as text, put in time order."""

import datetime as dt

import numpy as np
import pytest

import lmpick as lp

MONTHS = [dt.date(2016 + at // 12, at % 12 + 1, 1) for at in range(30)]
BY_MONTH = ["%b %Y", "%B %Y", "%b-%Y", "%b. %Y", "%m/%Y", "%Y %b", "%Y-%m", "%YM%m"]
BY_QUARTER = ["Q{1} {0}", "Q{1}{0}", "{1}Q{0}", "{0}:Q{1}", "{0}q{1}"]
SPELLINGS = {form: [month.strftime(form) for month in MONTHS] for form in BY_MONTH}
SPELLINGS |= {f: [f.format(2010 + at // 4, at % 4 + 1) for at in range(30)] for f in BY_QUARTER}
SPELLINGS["halves"] = [f"H{at % 2 + 1} {2000 + at // 2}" for at in range(30)]
SPELLINGS["weeks"] = [f"{2020 + (at + 40) // 53}-W{(at + 40) % 53 + 1}" for at in range(30)]


@pytest.mark.parametrize("form", SPELLINGS)
def test_periods_give_the_order_of_their_times(write, form):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 30)).cumsum(axis=1)
    expected = lp.fit("y ~ x", {"x": x, "y": y}, robust="HAC", lags=3).coefficients()
    rows = [(SPELLINGS[form][at], x[at], y[at]) for at in random.permutation(30)]
    found = lp.fit("y ~ x", write([("t", "x", "y"), *rows]), robust="HAC", lags=3, order="t")
    np.testing.assert_allclose(found.coefficients()["std_error"], expected["std_error"], rtol=1e-10)
