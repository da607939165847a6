"""Fits and selections side by side."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from lmpick.distributions import f_test
from lmpick.errors import OptionError
from lmpick.fitted import Fit
from lmpick.model.nesting import nested
from lmpick.selection.result import Selection
from lmpick.tables import Frame, deliver, table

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


def compare(*models: Fit | Selection) -> Frame:
    """One row a model, with its terms and criteria. All must have the same rows and response.

    A fit that nests with the one before gets their F test; as in R, the error variance is that
    of the largest fit. A selection gets no test, since the search has invalidated it.
    """
    fits = [model.fit if isinstance(model, Selection) else model for model in models]
    if len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits):
        raise OptionError("compare takes two or more fits or selections, as in compare(a, b).")
    return deliver(side_by_side(models, fits), fits[0]._pandas)


def side_by_side(models: Sequence[Fit | Selection], fits: Sequence[Fit]) -> pl.DataFrame:
    nests = [nested(one._model, other._model) for one, other in pairwise(fits)]
    plain = [all(isinstance(model, Fit) for model in pair) for pair in pairwise(models)]
    tested = np.logical_and(nests, plain)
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
    tests = {"df": df, "sum_sq": sum_sq, "f": f, "p": p}
    names = [
        f"{model.method} ({model.criterion})" if isinstance(model, Selection) else f"model {number}"
        for number, model in enumerate(models, 1)
    ]
    return table(
        {
            "model": names,
            "formula": [fit.formula for fit in fits],
            "terms": pl.Series([fit.terms for fit in fits], dtype=pl.List(pl.String)),
            **columns,
            **{name: np.r_[np.nan, np.where(tested, v, np.nan)] for name, v in tests.items()},
        }
    ).with_columns(pl.col("df").cast(pl.Int64))
