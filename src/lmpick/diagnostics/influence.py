"""Residuals, leverage and influence of single rows, by closed forms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from lmpick.arguments import check_whole
from lmpick.design.design import Block
from lmpick.linalg.solve import Solution
from lmpick.model.record import Model
from lmpick.model.residuals import Residuals
from lmpick.tables import table


def influence_measurer(model: Model) -> Callable[[Block], pl.DataFrame]:
    """For a pass over the model's working rows."""
    df = model.totals.df_residual
    return partial(_influence, model.solution, model.stats.n - df, df)


def _influence(solution: Solution, rank: int, df: int, block: Block) -> pl.DataFrame:
    """One line for each row; `row` is its position in the source, from 0."""
    rows = Residuals.of(solution, block)
    # The residuals of an exact fit are rounding error, and scaling them up would mean nothing.
    variance = solution.rss / df if solution.rss > solution.exact_rss else np.nan
    standard = rows.scaled / np.sqrt(variance * rows.spare)
    without_row = (df - standard**2) / (df - 1) if df > 1 else np.full(len(standard), np.nan)
    student = standard / np.sqrt(np.where(without_row > 1e-12, without_row, np.nan))
    odds = rows.leverage / rows.spare
    return table(
        {
            "row": block.rows,
            "fitted": solution.fitted(block.x) + block.offset,
            "residual": rows.raw,
            "leverage": rows.leverage,
            "std_residual": standard,
            "student_residual": student,
            "cooks_distance": standard**2 * odds / (rank or np.nan),
            "dffits": student * np.sqrt(odds),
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
    return model.total(work, "influence").frame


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
    model.design.require_leverage("PRESS")
    return model.total(partial(_press, model.solution), "PRESS")


def _press(solution: Solution, block: Block) -> float:
    rows = Residuals.of(solution, block)
    return float(np.sum((rows.scaled / rows.spare) ** 2))
