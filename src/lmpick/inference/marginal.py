"""Average marginal effects: what a predictor does to the mean response, averaged over the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.block import Block
from lmpick.design.design import Design
from lmpick.design.response import BackTransform
from lmpick.design.supplied import Supplied
from lmpick.formula.syntax import Node, spell, walk
from lmpick.inference.derivative import derivative
from lmpick.inference.dimensions import Dimension
from lmpick.inference.limits import wholly_separated
from lmpick.inference.reference import CELL, WEIGHT, ReferenceGrid, RowLevels
from lmpick.linalg.columns import Columns
from lmpick.linalg.solve import Solution
from lmpick.model.aliasing import Dependencies
from lmpick.model.estimates import Estimates
from lmpick.model.predict import Predictor
from lmpick.model.separation import FAR, Separation

Setting = Mapping[str, int]  # for some columns, the position of the value that every row is given


@dataclass(frozen=True)
class AverageEffects:
    """One for each cell of a grid, with its gradient in the solution's shifted coefficients."""

    grid: ReferenceGrid
    values: Floats
    gradients: Floats  # the intercept's and then every column's, less its origin
    unshifted: Floats  # the same for the columns as they are, with exact zeros
    certain: Bools  # it rests on a mean that separation puts at its limit in every row

    def less(self, one: Ints, other: Ints) -> "AverageEffects":
        parts = self.values, self.gradients, self.unshifted
        values, gradients, unshifted = (own[one] - own[other] for own in parts)
        certain = self.certain[one] | self.certain[other]
        return AverageEffects(self.grid, values, gradients, unshifted, certain)

    @property
    def estimates(self) -> Estimates:
        model, gradients = self.grid.model, np.nan_to_num(self.gradients)
        solution, first = model.solution, 1 - model.intercept
        known = Dependencies.of(model).estimable(np.nan_to_num(self.unshifted[:, first:]))
        known &= not wholly_separated(model)
        whitened = gradients[:, first:][:, solution.places] @ solution.inverse
        whitened[self.certain] = np.nan
        return model.qty.linear(whitened, np.where(known, self.values, np.nan))


def average_effects(grid: ReferenceGrid, moved: str, step: float | None) -> AverageEffects:
    """Of `predict`'s mean on the response's scale, with each row at its prior weight.

    A cell of the grid has the rows at its levels. A column that `at` names, or a measurement that
    the cells vary, is instead set to each of its values in every row. With nothing `moved`, it is
    the mean itself that is averaged.
    """
    model = grid.model
    rows = model.data("An average marginal effect").rows
    varied = [*grid.along, *grid.by]
    given = grid.given
    counts = (range(len(grid.dimensions[label].values)) for label in given)
    settings = [dict(zip(given, own, strict=True)) for own in product(*counts)]
    transforms = Predictor(model).transforms("response")
    assert transforms is not None
    work = _Sums(
        grid.design,
        model.solution,
        model.separation,
        transforms[1],
        {label: grid.dimensions[label] for label in given},
        settings,
        grid.row_levels([label for label in varied if label not in given]),
        grid.cells.drop(WEIGHT).with_columns(pl.int_range(pl.len()).alias(CELL)),
        moved,
        grid.moving(moved) if moved else ([], []),
        step or 0.0,
        model.typical.ranges.get(moved) or 1.0,
    )
    sums = rows.total(model.design, work, "Averaging an effect")
    with np.errstate(invalid="ignore"):
        means = sums[:, 1:] / sums[:, :1]
    values, gradients = np.where(np.isfinite(means[:, 0]), means[:, 0], np.nan), means[:, 1:]
    unshifted = gradients + gradients[:, :1] * np.append(0.0, _origin(model.solution, model.design))
    unshifted[np.abs(unshifted) < 1e-11 * np.abs(gradients)] = 0.0
    certain = np.asarray(~gradients.any(axis=1) & (model.separation is not None))
    return AverageEffects(grid, values, gradients, unshifted, certain)


def _origin(solution: Solution, design: Design) -> Floats:
    origin = np.zeros(design.width)
    origin[solution.kept] = solution.origin[:-1]
    return origin


@dataclass(frozen=True)
class _Sums:
    """For each cell, the weighted sums over its rows of 1, the effect and the effect's gradient."""

    design: Design
    solution: Solution
    separation: Separation | None
    mean: BackTransform
    dimensions: Mapping[str, Dimension]
    settings: list[dict[str, int]]
    groups: RowLevels
    cells: pl.DataFrame
    moved: str
    moving: tuple[list[int], list[Node]]  # the terms and the offsets that hold it
    step: float  # zero for the derivative
    span: float  # of the moved column

    def __call__(self, block: Block) -> Floats:
        sums, levels = np.zeros((len(self.cells), self.design.width + 3)), self.groups(block)
        prior = np.ones(len(block)) if block.weights is None else block.weights
        for setting in self.settings:
            keys = levels.with_columns(pl.lit(v, pl.Int64).alias(k) for k, v in setting.items())
            on = self.cells.drop(CELL).columns
            cell = np.zeros(len(block))
            if on:
                joined = keys.select(on).join(self.cells, on, "left", maintain_order="left")
                cell = joined[CELL].to_numpy()
            with np.errstate(all="ignore"):
                each = prior[:, None] * self._each(block, setting)
            for place in np.unique(cell[~np.isnan(cell)]):
                sums[int(place)] += each[cell == place].sum(axis=0)
        return sums

    def _each(self, block: Block, setting: Setting) -> Floats:
        assert block.batch is not None
        design, formula, count = self.design, self.design.formula, len(block)
        given = {k: self.dimensions[k].take(np.full(count, at)) for k, at in setting.items()}
        still = Supplied(design.schema, block.batch[block.rows - block.read_before], given=given)

        def touched(node: Node) -> bool:
            return any(spell(part) in given for part in walk(node))

        rows = np.c_[block.matrix[:, :-1], np.broadcast_to(block.offset, count)]
        if formula.absorbed:  # their effects are what the fitted values have besides
            rows[:, -1] = block.y - block.residuals(self.solution) - self.solution.fitted(block.x)
        if given:
            terms = [
                i
                for i, t in enumerate(formula.terms)
                if any(touched(formula.variables[k]) for k in t)
            ]
            new, old = (
                self._columns(own, terms, list(formula.offsets), 0.0)
                for own in (still, replace(still, given={}))
            )
            rows[:, self._places(terms)] += new - old

        if not self.moved:
            return np.column_stack([np.ones(count), self._mean(rows)])
        places, change = self._places(self.moving[0]), np.zeros_like(rows)

        def moved_by(step: float) -> Floats:
            return self._columns(still, *self.moving, step)

        if self.step:
            change[:, places] = moved_by(self.step) - moved_by(0.0)
            found = (self._mean(rows + change) - self._mean(rows)) / self.step
            return np.column_stack([np.ones(count), found])
        change[:, places] = derivative(moved_by, self.span)
        eta, x = self._linear(rows)
        first, second = self.mean.derivatives(eta)
        slope = change[:, self.solution.kept] @ self.solution.shifted[self.solution.intercept :]
        slope += change[:, -1]
        gradient = x * (second * slope)[:, None]
        gradient[:, 1:] += change[:, :-1] * first[:, None]
        return np.column_stack([np.ones(count), first * slope, gradient])

    def _mean(self, rows: Floats) -> Floats:
        """With its gradient."""
        eta, x = self._linear(rows)
        return np.column_stack([self.mean(eta), x * self.mean.derivatives(eta)[0][:, None]])

    def _linear(self, rows: Floats) -> tuple[Floats, Floats]:
        """The linear predictor, and its gradient."""
        eta = self.solution.fitted(rows) + rows[:, -1]
        if self.separation is not None:
            eta += FAR * np.sign(self.separation.along(Columns.of(rows[:, :-1])))
        return eta, np.c_[np.ones(len(rows)), rows[:, :-1] - _origin(self.solution, self.design)]

    def _places(self, terms: list[int]) -> list[int]:
        return [*(column for term in terms for column in self.design.spans[term]), -1]

    def _columns(
        self, still: Supplied, terms: list[int], offsets: list[Node], step: float
    ) -> Floats:
        """Of these terms, and then the sum of these offsets. Factors do not move."""
        design, moving = self.design, replace(still, moved=self.moved, step=step)
        columns = []
        for term in terms:
            nodes = {k: design.formula.variables[k] for k in design.formula.terms[term]}
            values = {k: (still if k in design.factors else moving)(n) for k, n in nodes.items()}
            columns.append(design.term_columns(term, values))
        return np.column_stack(
            [*columns, sum(map(moving.numbers, offsets), np.zeros(len(still.batch)))]
        )
