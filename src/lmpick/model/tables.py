"""Plain tables of a model."""

import numpy as np
import polars as pl

from lmpick.arrays import Floats, Ints
from lmpick.design.naming import distinct_names
from lmpick.errors import OptionError
from lmpick.model.record import Model
from lmpick.model.working import RowFit
from lmpick.tables import table


def gaps(model: Model) -> pl.DataFrame:
    row_counts = model.row_counts
    rows = [
        (name, count, row_counts.only[name]) for name, count in row_counts.missing.most_common()
    ]
    schema = {"column": pl.String, "missing": pl.Int64, "regained": pl.Int64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def fixed_effects(model: Model) -> pl.DataFrame:
    if (effects := model.fixed_effects) is None:
        raise OptionError(
            "This model absorbs no factors. Put them after a bar, as in 'y ~ x | firm + year'."
        )
    return effects.table(model.design.formula.absorbed_labels, model.fitted.coefficients[0])


def by_coefficient(model: Model, matrix: Floats) -> pl.DataFrame:
    return table(dict(zip(distinct_names(model.design), matrix.T, strict=True)))


def model_matrix(model: Model) -> tuple[pl.DataFrame, Ints]:
    """With the position of each row in the data."""
    block = model.data("model_matrix").rows.whole(model.design.with_effects(None), "model_matrix")
    ones = np.ones((len(block), int(model.intercept)))
    return by_coefficient(model, np.hstack([ones, block.matrix[:, :-1]])), block.rows


def fitted_values(model: Model, kind: str = "response") -> pl.DataFrame:
    """`row, fitted, residual`."""
    if kind not in ("response", "deviance", "pearson"):
        raise OptionError(f"type is 'response', 'deviance' or 'pearson', not {kind!r}.")
    purpose = "A value for each row"
    model.data(purpose).rows.require_memory(purpose)
    fits = ((b.rows, RowFit.of(model.family, model.solution, b)) for b in model.blocks(purpose))
    return pl.concat(
        table({"row": rows, "fitted": fit.mean, "residual": getattr(fit, kind)})
        for rows, fit in fits
    )
