"""The sandwich covariance for errors that are correlated within clusters, and not between."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.errors import DataError, counted
from lmpick.formula.syntax import names_in, quote_name
from lmpick.linalg.lapack import divide
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import RowRoot
from lmpick.model.covariance.base import Covariance
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model

FEW_CLUSTERS = 30  # below this, tests reject too often even with t on clusters - 1


@dataclass(frozen=True)
class GroupSums:
    """The sums of some columns within each value of a key. Rows with no key are only counted."""

    keys: pl.Series
    sums: Floats
    missing: int = 0

    @staticmethod
    def of(keys: pl.Series, columns: Floats, missing: int = 0) -> "GroupSums":
        keys = keys.fill_nan(None) if keys.dtype.is_float() else keys
        if lacking := keys.null_count():
            keys, columns = keys.drop_nulls(), columns[keys.is_not_null().to_numpy()]
        numbers = keys
        if not keys.dtype.is_float():  # the row in which each first occurs; sorting text is slow
            first = pl.col("index").first().over("key")
            numbers = keys.to_frame("key").with_row_index().select(first).to_series()
        distinct, codes = np.unique(numbers.to_numpy(), return_inverse=True)
        examples = np.empty(len(distinct), dtype=np.intp)
        examples[codes] = np.arange(len(codes))
        sums = np.empty((len(examples), columns.shape[1]), order="F")
        for place, column in enumerate(columns.T):
            sums[:, place] = np.bincount(codes, column)
        return GroupSums(keys.gather(examples), sums, missing + lacking)

    def __add__(self, other: "GroupSums") -> "GroupSums":
        if self.keys.equals(other.keys):
            return GroupSums(self.keys, self.sums + other.sums, self.missing + other.missing)
        columns = np.hstack([self.sums.T, other.sums.T]).T
        return GroupSums.of(
            pl.concat([self.keys, other.keys]), columns, self.missing + other.missing
        )


def _column(model: Model) -> str:
    name = model.data("A clustered error").dataset.options.cluster
    assert name is not None
    return name


def _sandwich(model: Model) -> Estimates:
    name, solution, stats = _column(model), model.solution, model.stats
    found = model.total(partial(_scores, solution, name), "A clustered error")
    if found.missing:
        raise DataError(
            f"{name} has missing values in {counted(found.missing, 'row')} that the model uses, "
            "so they are in no cluster. Fill them, or leave them out with "
            f'subset="!is.na({quote_name(name)})".'
        )
    count = len(found.keys)
    if count < 2:
        raise DataError(f"{name} is the same in every row used, and errors need several clusters.")
    meat = RowRoot.of(divide(found.sums, solution.triangle))
    scale = (count / (count - 1) * (stats.n - 1) / stats.df_residual) ** 0.5
    return Estimates(solution.effects, meat.r.T, count - 1, scale)


def _scores(solution: Solution, name: str, block: Block) -> GroupSums:
    scores, residuals = solution.regressors(block.x), block.residuals(solution)
    scores *= (residuals if block.weights is None else residuals * block.weights)[:, None]
    return GroupSums.of(block.column(name), scores)


def _note(model: Model) -> str:
    df = int(model.qty.df)
    note = (
        f"Errors are clustered by {_column(model)} ({df + 1:,} clusters), "
        f"with t and F on {counted(df, 'degree')} of freedom."
    )
    if df + 1 < FEW_CLUSTERS:
        note += f" With fewer than {FEW_CLUSTERS} clusters they tend to be too small."
    design = model.design
    for label in sorted(design.factors & set(design.formula.labels)):
        if list(names_in(design.formula.variables[label])) == [_column(model)] and (
            len(design.codings[label].levels or ()) == df + 1
        ):
            note += (
                f" Each level of {label} is one cluster, so the standard errors of its "
                "coefficients are not valid."
            )
    return note


CLUSTERED = Covariance("clustered", _sandwich, _note)
