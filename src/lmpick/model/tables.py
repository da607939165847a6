"""Plain tables of a model."""

import numpy as np
import polars as pl

from lmpick.arrays import Floats, Ints
from lmpick.design.naming import distinct_names
from lmpick.model.record import Model
from lmpick.tables import table


def gaps(model: Model) -> pl.DataFrame:
    account = model.account
    rows = [(name, count, account.only[name]) for name, count in account.missing.most_common()]
    schema = {"column": pl.String, "missing": pl.Int64, "regained": pl.Int64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def by_coefficient(model: Model, matrix: Floats) -> pl.DataFrame:
    return table(dict(zip(distinct_names(model.design), matrix.T, strict=True)))


def model_matrix(model: Model) -> tuple[pl.DataFrame, Ints]:
    """With the position of each row in the data."""
    block = model.data("model_matrix").rows.whole(model.design, "model_matrix")
    ones = np.ones((len(block), int(model.intercept)))
    return by_coefficient(model, np.hstack([ones, block.matrix[:, :-1]])), block.rows


def fitted_values(model: Model) -> pl.DataFrame:
    """`row, fitted, residual`."""
    solution, purpose = model.solution, "A value for each row"
    model.data(purpose).rows.require_memory(purpose)
    return pl.concat(
        table(
            {
                "row": block.rows,
                "fitted": solution.fitted(block.x) + block.offset,
                "residual": block.residuals(solution),
            }
        )
        for block in model.blocks(purpose)
    )
