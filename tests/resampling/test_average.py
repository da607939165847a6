import numpy as np
import pytest
from numpy.testing import assert_allclose
from resampling.plain import simulated

import lmpick as lp


@pytest.mark.parametrize(
    ("options", "criterion"),
    [({"top": 12, "weights": "w"}, None), ({"top": 6}, "bic"), ({"method": "backward"}, "aic")],
)
def test_it_equals_the_weighted_mean_of_separate_fits(options, criterion):
    data = simulated()
    selection = lp.select("y ~ a * f + b + c + d", data, **options)
    result = selection.average(criterion)
    models = selection.models["terms"].to_list()
    fits = [lp.fit(f"y ~ {' + '.join(m)}", data, weights=options.get("weights")) for m in models]
    scores = np.array([getattr(fit.stats, criterion or "aic") for fit in fits])
    weights = np.exp((scores.min() - scores) / 2)
    weights /= weights.sum()
    assert_allclose(result.models["weight"], sorted(weights, reverse=True), rtol=1e-9)
    for term, weight in result.weights.iter_rows():
        assert weight == pytest.approx(weights @ [term in model for model in models])

    tables = [{row[0]: row[1:3] for row in fit.coefficients().iter_rows()} for fit in fits]
    for term, estimate, error, conditional, _ in result.coefficients().iter_rows():
        b, se = np.array([table.get(term, (0, 0)) for table in tables]).T
        assert estimate == pytest.approx(weights @ b)
        assert error == pytest.approx(np.sqrt(weights @ (se**2 + (b - weights @ b) ** 2)))
        assert conditional == (
            pytest.approx(weights @ b / (weights @ (b != 0))) if b.any() else None
        )
    predicted = weights @ [fit.predict(data[:5])["fit"] for fit in fits]
    assert_allclose(result.predict(data[:5])["fit"], predicted, rtol=1e-9)


def test_regained_rows_average_the_models_that_share_the_last_rows():
    data = simulated(gaps=True)
    options = {"method": "backward", "criterion": "p", "missing": "regain", "p_remove": 1e-4}
    result = lp.select("y ~ a + w + site + d", data, **options).average()
    assert len(result.models) > 1
    fits = [lp.fit(f"y ~ {' + '.join(terms)}", data) for terms in result.models["terms"]]
    scores = np.array([fit.stats.aic for fit in fits])
    assert_allclose(result.models["delta"], scores - scores[0], atol=1e-9)
    slopes = [fit.coefficients()["estimate"][1] for fit in fits]
    assert result.coefficients()["estimate"][1] == pytest.approx(result.models["weight"] @ slopes)


def test_it_says_when_too_few_models_were_kept():
    few, every = (lp.select("y ~ a + c + d", simulated(), top=top).average() for top in (2, 99))
    assert "not kept" in str(few)
    assert "not kept" not in str(every)


def test_weights_need_an_information_criterion():
    with pytest.raises(lp.OptionError, match="not 'cp'"):
        lp.select("y ~ a + b", simulated()).average("cp")
