"""The equation that a reader sees gives the predictions."""

import re

import numpy as np
import pytest
from scipy.special import expit

import lmpick as lp


@pytest.mark.parametrize(
    ("formula", "family", "text", "latex"),
    [
        ("status", None, "logit(P(status = yes))", r"\widehat{P}(\text{status} = \text{yes})"),
        ("I(z > 0)", "binomial", "logit(P(z > 0))", r"\mathrm{logit}\,\widehat{P}(\text{z} > 0)"),
        ("cbind(won, lost)", "binomial", "logit(P(won))", r"\widehat{P}(\text{won})"),
        ("count", "poisson", "log(E(count))", r"\mathrm{log}\,\widehat{E}(\text{count})"),
    ],
)
def test_the_link_is_on_the_left(formula, family, text, latex, data):
    fit = lp.fit(f"{formula} ~ x", data, family=family)
    assert fit.equation().startswith(f"{text} = ")
    assert f"{latex} = " in fit.equation("latex")


@pytest.mark.parametrize("response", ["event", "I(event * (a != 'lo'))", "I(x + z > 3)"])
def test_working_it_out_gives_the_probabilities_also_under_separation(response, data):
    fit = lp.fit(f"{response} ~ x + z + a", data, family="binomial")
    right = re.sub(r"\[a = (\w+)\]", r"(a == '\1')", fit.equation().partition(")) = ")[2])
    columns = {name: data[name].to_numpy() for name in "xza"}
    found = expit(eval(right, {"Inf": 1e200}, columns))
    np.testing.assert_allclose(found, fit.predict(data)["fit"], atol=1e-3)
