"""Marginal means and slopes, as emmeans and emtrends give them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from lmpick.arguments import Names, names, within
from lmpick.arrays import Floats
from lmpick.design.design import Design
from lmpick.design.response import BackTransform
from lmpick.errors import OptionError
from lmpick.formula.syntax import Node, spell, walk
from lmpick.inference.derivative import derivative
from lmpick.inference.dimensions import At, lone_column, spelling
from lmpick.inference.limits import with_limits
from lmpick.inference.marginal import average_effects
from lmpick.inference.reference import ReferenceGrid
from lmpick.inference.scales import undone, way_back
from lmpick.linalg.triangle import lengths
from lmpick.model.aliasing import Dependencies
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model
from lmpick.model.typical import columns_in, has_levels
from lmpick.tables import beside, table

CONSTANT = 1e-13  # a spread this small, beside its mean, is rounding


@dataclass(frozen=True, eq=False)
class MarginalMeans:
    grid: ReferenceGrid
    table: pl.DataFrame  # a column for each of the grid's `along` and `by`, then the estimates
    level: float
    slope: str = ""  # the predictor, if these are the slopes of the mean
    back: BackTransform | None = None  # if they are on the response's scale


def marginal_means(
    model: Model,
    along: Names | None,
    by: Names | None = None,
    at: At = None,
    level: float = 0.95,
    scale: str = "model",
    weights: str = "equal",
) -> MarginalMeans:
    """The mean response along some columns, averaged over the rest.

    For a curve, name a numeric column in `along` and give its values in `at`.
    """
    grid = ReferenceGrid.of(model, names(along, "means"), names(by, "by"), at, "means")
    grid, back = grid.weighted(weights), way_back(model, scale)
    rows = grid.rows()
    known = np.nan_to_num(rows)
    means = model.mean_at(known, known[:, -1])
    unknown = np.isnan(rows).any(axis=1) | Dependencies.of(model).broken_by(known)
    means = replace(means, values=np.where(unknown, np.nan, means.values))
    means = with_limits(model, _combinations(model, rows, 1.0), means)
    found = undone(_table(means, level).drop("t", "z", "p", strict=False), back)
    return MarginalMeans(grid, beside(grid.labels, found), level, back=back)


def marginal_slopes(
    model: Model,
    predictor: str,
    by: Names | None = None,
    at: At = None,
    level: float = 0.95,
    step: float | None = None,
    scale: str = "model",
    weights: str = "equal",
) -> MarginalMeans:
    """On the response's scale a slope differs from row to row, and is averaged over the rows."""
    grid, back = ReferenceGrid.of(model, (), names(by, "by"), at, "slopes"), way_back(model, scale)
    label = measurement(grid := grid.weighted(weights), predictor)
    if step is not None and not within(step, np.finfo(np.float64).tiny, np.finfo(np.float64).max):
        raise OptionError(f"step is a positive number, not {step!r}.")
    if back is None:
        found = changes(model, slope_rows(grid, label, step))
    else:
        found = average_effects(grid, label, step).estimates
    return MarginalMeans(grid, beside(grid.labels, _table(found, level)), level, label, back)


def slope_rows(grid: ReferenceGrid, label: str, step: float | None) -> Floats:
    """The change in the grid's rows for each unit of a measurement."""
    moved_by = partial(grid.some_rows, *grid.moving(label), label)
    if step is None:
        return derivative(moved_by, grid.model.typical.ranges.get(label) or 1.0)
    return (moved_by(step) - moved_by(0.0)) / step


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
    spreads[spreads <= CONSTANT * np.abs(centre[:-1])] = np.inf
    size = (np.abs(known[:, :-1]) / spreads).max(axis=1, initial=0)
    reached = centre + known / np.where(size > 0, size, 1.0)[:, None]
    unknown = np.isnan(rows).any(axis=1) | Dependencies.of(model).broken_by(reached)
    found = model.qty.linear(kept @ solution.inverse[first:], np.where(unknown, np.nan, values))
    return with_limits(model, _combinations(model, rows, 0.0), found)


def _combinations(model: Model, rows: Floats, intercept: float) -> Floats:
    return np.column_stack([np.full((len(rows), int(model.intercept)), intercept), rows[:, :-1]])


def _table(found: Estimates, level: float) -> pl.DataFrame:
    df = table({"df": np.where(np.isnan(found.values), np.nan, float(found.df))})["df"]
    return found.table([""] * len(df), level).drop("term").insert_column(2, df)


def acts_as_factor(design: Design, given: str) -> bool:
    return _measured(design, given)[1] is None


def _numeric(design: Design) -> list[Node]:
    formula = design.formula
    return [*(n for k, n in formula.variables.items() if k not in design.factors), *formula.offsets]


def _measured(design: Design, given: str) -> tuple[str, Node | None]:
    """Its spelling, and its expression unless it acts only as a factor."""
    nodes = [*design.formula.variables.values(), *design.formula.offsets]
    known = {c.name: k for n in nodes for k, c in columns_in(design, n).items()}
    label = spelling(given, {k: k for k in design.formula.variables} | known, "slopes")
    node = next((p for user in _numeric(design) for p in walk(user) if spell(p) == label), None)
    column = None if node is None else lone_column(design, node)
    return label, None if column is not None and has_levels(design, column) else node


def measurement(grid: ReferenceGrid, given: str) -> str:
    """A numeric column, or an expression such as `log(x)` through which alone its column acts."""
    design, variables = grid.design, grid.design.formula.variables
    (label, node), numeric = _measured(design, given), _numeric(design)
    if node is None:
        raise OptionError(f"{given} acts as a factor, so it has no slope. Use means or pairs.")
    users, column = [n for n in numeric if label in map(spell, walk(n))], lone_column(design, node)
    inputs = columns_in(design, node)
    others = [n for n in numeric if n not in users and inputs.keys() & columns_in(design, n)]
    if column is None or others or (label in variables and design.codings[label].width > 1):
        raise OptionError(
            f"{given} cannot change by one unit on its own. "
            f"Ask for the slope of {' or '.join(inputs)}."
        )
    return label
