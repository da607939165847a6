"""Models side by side."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.coding import Coding
from lmpick.distributions import f_test
from lmpick.errors import OptionError, listing
from lmpick.model.nesting import nesting
from lmpick.model.record import Model
from lmpick.model.stats import akaike_weights
from lmpick.tables import table

WEIGHING = ("aic", "aicc", "bic")  # the criteria that give weights to fits
UNSAID = "aic"
STATISTICS = (
    "n",
    "rank",
    "df_residual",
    "rss",
    "sigma",
    "r_squared",
    "adj_r_squared",
    "aic",
    "bic",
)


def scores_of(models: Sequence[Model], criterion: str) -> Floats:
    if criterion not in WEIGHING:
        raise OptionError(f"Weights come from one of {listing(WEIGHING)}, not {criterion!r}.")
    return np.array([getattr(model.stats, criterion) for model in models], dtype=np.float64)


def side_by_side(
    fits: Sequence[Model], names: Sequence[str], testable: Sequence[bool], criterion: str = UNSAID
) -> pl.DataFrame:
    """One row a model. One that nests with the one before is tested, if both are `testable`."""
    steps = [nesting(one, other) for one, other in pairwise(fits)]
    nests = [step is not None for step in steps]
    tested = np.logical_and(nests, [all(pair) for pair in pairwise(testable)])
    columns = {name: [getattr(fit.stats, name) for fit in fits] for name in STATISTICS}
    df, sum_sq = np.diff(columns["rank"]), -np.diff(columns["rss"])
    # Only fits in one unbroken chain of nested ones lend each other their error variance.
    chain = np.cumsum([False, *~tested])
    largest = [
        max(
            (fit.stats for fit, own in zip(fits, chain, strict=True) if own == link),
            key=lambda s: s.rank,
        )
        for link in chain[1:]
    ]
    f, p = f_test(
        np.abs(sum_sq), np.abs(df), [s.rss for s in largest], [s.df_residual for s in largest]
    )
    for place, (step, pair) in enumerate(zip(steps, pairwise(fits), strict=True)):
        if step is not None and any(fit.covariance for fit in pair):
            # A classical larger model has no errors with which to test a robust smaller one.
            test = step.test()
            f[place], p[place] = (test.f, test.p) if step.model.covariance else (np.nan, np.nan)
    delta, weight = akaike_weights(scores_of(fits, criterion))
    tests = {"df": df, "sum_sq": sum_sq, "f": f, "p": p}
    return table(
        {
            "model": names,
            "formula": [fit.design.formula.text for fit in fits],
            "terms": pl.Series(
                [fit.design.formula.labels for fit in fits], dtype=pl.List(pl.String)
            ),
            **columns,
            **{name: np.r_[np.nan, np.where(tested, v, np.nan)] for name, v in tests.items()},
            "aicc": scores_of(fits, "aicc"),
            "delta": delta,
            "weight": weight,
        }
    ).with_columns(pl.col("df").cast(pl.Int64))


def unlike_codings(models: Sequence[Model]) -> dict[str, dict[int, str]]:
    """Factors whose coefficients share names but not meanings: what they are, by model."""
    found: dict[tuple[frozenset[str], str], dict[int, str]] = {}
    for place, design in enumerate(model.design for model in models):
        for term, span in zip(design.formula.terms, design.spans, strict=True):
            for factor, first in design.keys[span.start] if span else ():
                if factor in design.factors:
                    meaning = _meaning(design.codings[factor], first)
                    found.setdefault((frozenset(term), factor), {})[place] = meaning
    unlike = [(factor, own) for (_, factor), own in found.items() if len({*own.values()}) > 1]
    return dict(reversed(unlike))  # a factor's first term speaks for it


def _meaning(coding: Coding, first_column: int) -> str:
    levels = coding.levels or ()
    if first_column == 0:
        return "without a baseline"
    if first_column < len(levels):
        return f"against {coding.suffixes()[0]}"
    return f"contrasts of {', '.join(levels)}"


def check_coded_alike(models: Sequence[Model]) -> None:
    """A factor's coefficients can be averaged only if they mean the same in every model."""
    for factor, meanings in unlike_codings(models).items():
        raise OptionError(
            f"The coefficients of {factor} cannot be averaged: they are "
            f"{listing(dict.fromkeys(meanings.values()))} in different models. "
            "Give it the same levels and coding in each."
        )
