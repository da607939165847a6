"""Variance inflation, generalised to terms of several columns (Fox and Monette, 1992)."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.linalg.echelon import staircase_root
from lmpick.linalg.solve import solve
from lmpick.model.record import Model
from lmpick.tables import table


def vif(model: Model, among: Sequence[int] | None = None) -> pl.DataFrame:
    """Always centred, and among the columns that are not aliased: of all terms, or of these."""
    design, labels = model.design, model.design.formula.labels
    positions = range(len(labels)) if among is None else among
    columns, centred = [c for term in positions for c in design.spans[term]], model.solution
    if among is not None or not (model.intercept and len(centred.triangle)):
        centred = solve(model.triangle.take(columns), intercept=True)
    upper, inverse = centred.triangle[1:, 1:], centred.inverse[1:, 1:]
    ends = np.cumsum([0, *(len(design.spans[term]) for term in positions)])
    owned = [slice(*pair) for pair in pairwise(np.searchsorted(centred.kept, ends))]
    df = np.array([own.stop - own.start for own in owned], dtype=np.int64)
    # det(X'X) on a term's columns, times the same block of its inverse.
    # Backwards, the inverse is upper triangular too.
    logs = np.array(
        [_log_volume(upper[:, own]) + _log_volume(inverse[own].T[::-1, ::-1]) for own in owned]
    )
    logs = np.where(df > 0, logs, np.nan)
    return table(
        {
            "term": pl.Series([labels[term] for term in positions], dtype=pl.String),
            "gvif": np.exp(2 * logs),
            "df": df,
            "gvif_scaled": np.exp(logs / df),
        }
    )


def _log_volume(columns: Floats) -> float:
    if not columns.size:
        return 0.0
    return float(np.log(np.abs(staircase_root(columns).diagonal())).sum())
