"""Marginal means and slopes, as emmeans and emtrends give them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lmpick.arguments import Names, names, within
from lmpick.arrays import Floats
from lmpick.errors import OptionError
from lmpick.formula.syntax import spell, walk
from lmpick.inference.derivative import derivative
from lmpick.inference.dimensions import At, lone_column, spelling
from lmpick.inference.reference import ReferenceGrid
from lmpick.linalg.triangle import lengths
from lmpick.model.aliasing import Dependencies
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model
from lmpick.model.typical import columns_in, has_levels
from lmpick.tables import beside, table


@dataclass(frozen=True, eq=False)
class MarginalMeans:
    grid: ReferenceGrid
    table: pl.DataFrame  # a column for each of the grid's `along` and `by`, then the estimates
    level: float
    slope: str = ""  # the predictor, if these are the slopes of the mean


def marginal_means(
    model: Model, along: Names | None, by: Names | None = None, at: At = None, level: float = 0.95
) -> MarginalMeans:
    """The mean response along some columns, averaged over the rest.

    For a curve, name a numeric column in `along` and give its values in `at`.
    """
    grid = ReferenceGrid.of(model, names(along, "means"), names(by, "by"), at, "means")
    rows = grid.rows()
    known = np.nan_to_num(rows)
    means = model.mean_at(known, known[:, -1])
    unknown = np.isnan(rows).any(axis=1) | Dependencies.of(model).broken_by(known)
    means = replace(means, values=np.where(unknown, np.nan, means.values))
    return MarginalMeans(grid, _table(grid, means, level), level)


def marginal_slopes(
    model: Model,
    predictor: str,
    by: Names | None = None,
    at: At = None,
    level: float = 0.95,
    step: float | None = None,
) -> MarginalMeans:
    grid = ReferenceGrid.of(model, (), names(by, "by"), at, "slopes")
    label, rows = slope_rows(grid, predictor, step)
    return MarginalMeans(grid, _table(grid, changes(model, rows), level), level, label)


def slope_rows(grid: ReferenceGrid, predictor: str, step: float | None) -> tuple[str, Floats]:
    """The predictor's spelling, and the change in the grid's rows for each unit of it."""
    label = _measurement(grid, predictor)
    if step is None:
        scale = grid.model.typical.ranges.get(label) or 1.0
        return label, derivative(lambda by: grid.rows(label, by), scale)
    if not within(step, np.finfo(np.float64).tiny, np.finfo(np.float64).max):
        raise OptionError(f"step is a positive number, not {step!r}.")
    return label, (grid.rows(label, step) - grid.rows(label)) / step


def changes(model: Model, rows: Floats) -> Estimates:
    """Of the mean response, for these changes in the design's columns and the offset.

    A change may be identified where the means at its two ends are not.
    """
    solution, triangle, known = model.solution, model.triangle, np.nan_to_num(rows)
    kept, first = known[:, solution.kept], int(solution.intercept)
    values = kept @ solution.shifted[first:] + known[:, -1]
    # It is identified if it leads from the data's centre to an identified row. It is first made
    # as large as the data's own spread, so that the answer does not depend on its units.
    centre = triangle.origin + triangle.r[0, 1:] / triangle.r[0, 0]
    spreads = lengths(triangle.system(intercept=True))[:-1] / abs(triangle.r[0, 0])
    size = (np.abs(known[:, :-1]) / np.where(spreads > 0, spreads, np.inf)).max(axis=1, initial=0)
    reached = centre + known / np.where(size > 0, size, 1.0)[:, None]
    unknown = np.isnan(rows).any(axis=1) | Dependencies.of(model).broken_by(reached)
    return model.qty.linear(kept @ solution.inverse[first:], np.where(unknown, np.nan, values))


def _table(grid: ReferenceGrid, found: Estimates, level: float) -> pl.DataFrame:
    low, high = found.limits(level)
    df = np.where(np.isnan(found.values), np.nan, float(found.df))
    columns = {"estimate": found.values, "std_error": found.std_errors, "df": df}
    return beside(grid.labels, table(columns | {"conf_low": low, "conf_high": high}))


def _measurement(grid: ReferenceGrid, given: str) -> str:
    """A numeric column, or an expression such as `log(x)` through which alone its column acts."""
    design, formula = grid.design, grid.design.formula
    variables = formula.variables
    numeric = [n for k, n in variables.items() if k not in design.factors] + list(formula.offsets)
    known = {c.name: k for n in variables.values() for k, c in columns_in(design, n).items()}
    label = spelling(given, {k: k for k in variables} | known, "slopes")
    users = [node for node in numeric if label in map(spell, walk(node))]
    node = next((part for user in users for part in walk(user) if spell(part) == label), None)
    column = None if node is None else lone_column(design, node)
    if node is None or (column is not None and has_levels(design, column)):
        raise OptionError(f"{given} acts as a factor, so it has no slope. Use means or pairs.")
    inputs = columns_in(design, node)
    others = [n for n in numeric if n not in users and inputs.keys() & columns_in(design, n)]
    if column is None or others or (label in variables and design.codings[label].width > 1):
        raise OptionError(
            f"{given} cannot change by one unit on its own. "
            f"Ask for the slope of {' or '.join(inputs)}."
        )
    return label
