"""Residuals, leverage and influence of single rows, by closed forms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from lmpick.arguments import check_whole
from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.linalg.solve import FULL_LEVERAGE, Solution
from lmpick.linalg.triangle import RowRoot, invert
from lmpick.model.families import Family, Totals
from lmpick.model.families.generalised import Generalised
from lmpick.model.record import Model
from lmpick.model.residuals import Residuals
from lmpick.model.working import RowFit
from lmpick.search.press import RawRows
from lmpick.tables import table

STD_PEARSON = "std_pearson"  # for pictures alone

NEARLY_DEPENDENT = 1e5  # a condition number past which rounding shows in one less the leverage


def influence_measurer(model: Model) -> Callable[[Block], pl.DataFrame]:
    """For a pass over the model's working rows."""
    return partial(_influence, model.family, model.solution, model.totals, model.exact)


def _influence(
    family: Family, solution: Solution, totals: Totals, exact: bool, block: Block
) -> pl.DataFrame:
    """One line for each row, by R's definitions; `row` is its position in the source, from 0."""
    rows = Residuals.of(solution, block)
    own = RowFit.of(family, solution, block)
    df = totals.df_residual
    # The residuals of an exact fit are rounding error, and scaling them up would mean nothing.
    dispersion = np.nan if exact else 1.0 if family.known_dispersion else solution.rss / df
    unit, odds = (
        np.sqrt(dispersion * rows.one_minus_leverage),
        rows.leverage / rows.one_minus_leverage,
    )
    # The share of the deviance that the other rows have, and the spread that it gives.
    left = 1 - own.deviance**2 / rows.one_minus_leverage / (
        np.nan if exact or df < 2 else totals.deviance
    )
    sigma = np.sqrt(np.where(left > 1e-12, left, np.nan) * totals.deviance / max(df - 1, 1))
    student = np.sign(own.deviance) * np.sqrt(own.deviance**2 + odds * own.pearson**2)
    one_parameter = isinstance(family, Generalised) and not family.parameters
    return table(
        {
            "row": block.rows,
            "fitted": own.mean,
            "residual": rows.raw if family.is_linear else own.deviance,
            "leverage": rows.leverage,
            "std_residual": own.deviance / unit,
            "student_residual": student / (dispersion if one_parameter else sigma),
            "cooks_distance": (own.pearson / unit) ** 2 * odds / (totals.n - df or np.nan),
            "dffits": own.deviance * np.sqrt(odds / rows.one_minus_leverage) / sigma,
            STD_PEARSON: own.pearson / unit,
        }
    )


def influence(model: Model, top: int | None = None) -> pl.DataFrame:
    """All rows in order, or the `top` by Cook's distance; `row` gives way to a label later."""
    model.design.require_leverage("influence")
    if top is None:
        model.data("influence").rows.require_memory("influence() without top=")
        return leading_rows(model, None)
    return leading_rows(model, check_whole("top", top, 1)).head(top)


def leading_rows(model: Model, top: int | None) -> pl.DataFrame:
    """The `top` rows by Cook's distance, then as many of leverage one, which have none."""
    work = partial(_Leading.of, influence_measurer(model), top)
    return model.total(work, "influence").frame.drop(STD_PEARSON)


@dataclass(frozen=True)
class _Leading:
    frame: pl.DataFrame
    top: int | None

    @staticmethod
    def of(measure: Callable[[Block], pl.DataFrame], top: int | None, block: Block) -> "_Leading":
        return _Leading(measure(block), top).thinned()

    def __add__(self, later: "_Leading") -> "_Leading":
        return _Leading(pl.concat([self.frame, later.frame]), self.top).thinned()

    def thinned(self) -> "_Leading":
        if self.top is None:
            return self
        alone, distance = pl.col("leverage") == 1, pl.col("cooks_distance").fill_null(0)
        kinds = self.frame.filter(~alone), self.frame.filter(alone)
        best = pl.concat(kind.top_k(self.top, by=[distance, -pl.col("row")]) for kind in kinds)
        return _Leading(
            best.sort([alone, distance, "row"], descending=[False, True, False]), self.top
        )


def press(model: Model) -> float:
    """NaN if a row has leverage one."""
    model.family.require("press", "PRESS")
    model.design.require_leverage("PRESS")
    solution = model.solution
    if model.design.formula.absorbed or solution.condition < NEARLY_DEPENDENT:
        return model.total(partial(_press, solution), "PRESS")
    root = model.total(partial(_root_of_basis, solution), "PRESS")
    return model.total(partial(_press_in_basis, solution, root.r), "PRESS")


def _press(solution: Solution, block: Block) -> float:
    rows = Residuals.of(solution, block)
    return float(np.sum((rows.scaled / rows.one_minus_leverage) ** 2))


def _nearly_orthonormal(solution: Solution, block: Block) -> Floats:
    """The weighted basis and then the residuals, in extra precision, from the rows as stored."""
    first, columns = int(solution.intercept), np.append(solution.kept, -1)
    weights, centre = np.eye(len(columns)), np.zeros(block.x.width + 1)
    weights[:-1] = np.column_stack([solution.inverse[first:, first:], -solution.shifted[first:]])
    centre[columns] = solution.origin
    roots = np.ones(len(block)) if block.weights is None else np.sqrt(block.weights)
    raw = RawRows(block.matrix, roots, centre, np.ones(len(centre)))
    return np.column_stack([*[roots] * first, raw.combined(columns, weights)])


def _root_of_basis(solution: Solution, block: Block) -> RowRoot:
    return RowRoot.of(_nearly_orthonormal(solution, block))


def _press_in_basis(solution: Solution, root: Floats, block: Block) -> float:
    rows = _nearly_orthonormal(solution, block)
    basis = rows[:, :-1] @ invert(root[:-1, :-1])
    residuals, leverage = rows[:, -1] - basis @ root[:-1, -1], np.einsum("ij,ij->i", basis, basis)
    return float(
        np.sum((residuals / np.where(leverage > FULL_LEVERAGE, np.nan, 1 - leverage)) ** 2)
    )
