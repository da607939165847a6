"""Variance inflation, generalised to terms of several columns (Fox and Monette, 1992)."""

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.linalg.factor import triangulate
from lmpick.linalg.solve import solve
from lmpick.model.estimate import Model
from lmpick.tables import table


def vif(model: Model) -> pl.DataFrame:
    """Among the columns that are not aliased, always centred, with or without an intercept."""
    centred = model.solution if model.solution.intercept else solve(model.factor, intercept=True)
    triangle, inverse = centred.triangle[1:, 1:], centred.inverse[1:, 1:]
    owned = [slice(*np.searchsorted(centred.kept, [s.start, s.stop])) for s in model.design.spans]
    df = np.array([own.stop - own.start for own in owned], dtype=np.int64)
    # det(X'X) on a term's columns, times the same block of its inverse.
    logs = np.array([_log_volume(triangle[:, own]) + _log_volume(inverse[own].T) for own in owned])
    logs = np.where(df > 0, logs, np.nan)
    return table(
        {
            "term": pl.Series(model.design.model.labels, dtype=pl.String),
            "gvif": np.exp(2 * logs),
            "df": df,
            "gvif_scaled": np.exp(logs / df),
        }
    )


def _log_volume(columns: Floats) -> float:
    if not columns.size:
        return 0.0
    return float(np.log(np.abs(triangulate(np.array(columns, order="F")).diagonal())).sum())
