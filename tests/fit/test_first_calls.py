import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import lmpick as lp

DATA = pd.DataFrame(
    {"x": [1.0, 2, None, 4, 5, 7], "w": [1.0, 2, 1, 4, 1, 2], "y": [2.0, 1, 9, 5, 4, 8]},
    index=[10, 11, 12, 13, 14, 15],
)


def test_the_values_of_the_rows_used_keep_their_index():
    fit, used = lp.fit("y ~ x", DATA, weights="w"), DATA.dropna()
    line = np.polyval(np.polyfit(used.x, used.y, 1, w=np.sqrt(used.w)), used.x)
    assert list(fit.fitted().index) == list(fit.predict().index) == list(used.index)
    assert_allclose(fit.fitted(), line)
    assert_allclose(fit.residuals(), used.y - line)
    assert_allclose(fit.predict(), fit.predict(used, weights="w"))
    assert str(fit.summary()) == str(fit)


def test_single_values_fill_their_column():
    fit = lp.fit("y ~ x + w", DATA)
    assert_allclose(fit.predict({"x": [1, 2], "w": 3}), fit.predict({"x": [1, 2], "w": [3, 3]}))


@pytest.mark.parametrize("verb", [lp.fit, lp.select])
@pytest.mark.parametrize("data", [DATA, "~/cars.csv"])
def test_swapped_arguments_are_called_so(verb, data):
    with pytest.raises(lp.OptionError, match="swapped"):
        verb(data, "y ~ x")


def test_a_name_may_differ_in_case():
    fit = lp.fit("Y ~ . - W", DATA)
    assert fit.formula == "y ~ x" and "Y is taken to be the column y" in str(fit)
    assert_allclose(fit.predict({"X": 1.0}), fit.predict({"x": 1.0}))


def test_a_selection_points_to_its_fit():
    chosen = lp.select("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [1.0, 2.2, 2.9, 4.1, 5.0]})
    with pytest.raises(AttributeError, match=r"use \.fit\.equation"):
        chosen.equation("sql")


@pytest.mark.parametrize(
    ("formula", "remedy"), [("y ~ x | g[t]", "factor(g):t"), ("y ~ i(t, x) | g", "factor(x):z")]
)
def test_the_words_of_fixest_get_their_translation(formula, remedy):
    with pytest.raises(lp.FormulaError) as refusal:
        lp.fit(formula, {name: [1, 2, 3] for name in "yxgt"})
    assert remedy in str(refusal.value)
