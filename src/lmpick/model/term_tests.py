"""The test of what some coefficients add to a model, by the rule that suits the model.

That is the likelihood ratio for a family that iterates and has its classical covariance. Otherwise
it is Wald's test, which for classical least squares is the F test.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.distributions import f_p
from lmpick.linalg.solve import solve
from lmpick.model.aliasing import Dependencies
from lmpick.model.estimates import WaldTest, test_columns
from lmpick.model.record import Model
from lmpick.model.wald import Hypothesis

PURPOSE = "A likelihood-ratio test"


@dataclass(frozen=True)
class TermTest:
    gain: float  # the fall in the deviance, or for Wald's test in the working sum of squares
    test: WaldTest

    @staticmethod
    def wald(hypothesis: Hypothesis) -> "TermTest":
        return TermTest(hypothesis.sum_sq, hypothesis.test())

    @staticmethod
    def none(model: Model, df: int) -> "TermTest":
        """Wald's test of the finite estimates alone would pass over the clearest effect."""
        return TermTest(np.nan, WaldTest(df, model.qty.df, np.nan, np.nan))

    @staticmethod
    def of_gain(model: Model, gain: float, df: int) -> "TermTest":
        """Against the dispersion of this model."""
        qty, gain = model.qty, max(gain, 0.0) if df else 0.0
        with np.errstate(all="ignore"):
            f = np.float64(gain) / qty.scale**2 / (df or np.nan)
        return TermTest(gain, WaldTest(df, qty.df, float(f), float(f_p(f, df, qty.df))))


def by_likelihood(model: Model) -> bool:
    return not (model.family.is_linear or model.covariance)


def columns_of(model: Model, tests: Sequence[TermTest | None]) -> dict[str, pl.Series | Floats]:
    """`df`, the statistic and `p`, with nulls for None."""
    df = pl.Series([one and one.test.df for one in tests], dtype=pl.Int64)
    f, p = (
        np.array([(one.test.f, one.test.p) if one else (np.nan,) * 2 for one in tests])
        .reshape(-1, 2)
        .T
    )
    return {"df": df, **test_columns(f, df.to_numpy(), model.qty.df), "p": p}


def coefficients_in(model: Model, terms: Iterable[int]) -> Floats:
    """A row for each coefficient of the terms at these positions, which picks it out."""
    design = model.design
    places = [design.formula.intercept + c for term in sorted({*terms}) for c in design.spans[term]]
    rows = np.zeros((len(places), len(design.names)))
    rows[np.arange(len(places)), places] = 1.0
    return rows


def identifying(model: Model) -> Dependencies:
    """What limits the tests. A likelihood ratio takes infinite combinations too."""
    if model.separation is None or not by_likelihood(model):
        return Dependencies.of(model)
    triangle = model.sample(PURPOSE).triangle
    return Dependencies.among(triangle, solve(triangle, model.intercept))


def tests_of(model: Model, hypotheses: Sequence[tuple[Floats, Floats]]) -> list[TermTest]:
    """That combinations of the coefficients are zero, each given that some among them are."""
    part = identifying(model).estimable_part
    pairs = [(part(rows), part(given)) for rows, given in hypotheses]
    if not by_likelihood(model):
        both = ((Hypothesis.of(model, rows), given) for rows, given in pairs)
        walds = (TermTest.wald(h.after(Hypothesis.of(model, g)) if len(g) else h) for h, g in both)
        infinite = np.isinf(model.fitted_or_not)
        return [
            TermTest.none(model, len(rows) - len(given)) if rows[:, infinite].any() else test
            for (rows, given), test in zip(hypotheses, walds, strict=True)
        ]
    likelihood = model.sample(PURPOSE).likelihood
    distinct = {rows.tobytes(): rows for pair in pairs for rows in pair}
    found = likelihood.constrained([(rows, np.zeros(len(rows))) for rows in distinct.values()])
    deviance = dict(zip(distinct, found.tolist(), strict=True))
    return [
        TermTest.of_gain(
            model, deviance[rows.tobytes()] - deviance[given.tobytes()], len(rows) - len(given)
        )
        for rows, given in pairs
    ]


def gain_of(larger: Model, smaller: Model, hypothesis: Callable[[], Hypothesis]) -> TermTest:
    """Of two nested fits. The hypothesis is that the smaller is enough."""
    (one, other), df = (larger.totals, smaller.totals), larger.stats.rank - smaller.stats.rank
    if not by_likelihood(larger):
        more, fewer = (m.separation.rows if m.separation else 0 for m in (larger, smaller))
        return TermTest.none(larger, df) if more > fewer else TermTest.wald(hypothesis())
    gain = other.deviance - one.deviance + 2 * (one.constant - other.constant)
    return TermTest.of_gain(larger, gain, df)
