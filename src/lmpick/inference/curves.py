"""Marginal means at any list of points, as a curve or its partial residuals need them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats
from lmpick.formula.syntax import spell
from lmpick.inference.reference import CELL, ReferenceGrid
from lmpick.model.aliasing import Dependencies
from lmpick.model.typical import columns_in

POINT = " point"

# By a column's spelling: numbers for a measurement, and otherwise positions among its values.
Points = Mapping[str, Floats]


@dataclass(frozen=True)
class _ListedGrid(ReferenceGrid):
    """Its cells are listed, and need not be every combination."""

    listed: pl.DataFrame = field(default_factory=pl.DataFrame)

    @cached_property
    def cells(self) -> pl.DataFrame:
        return self.listed

    def rows_from(self, overall: Floats) -> Floats:
        """Only the terms that differ between cells are worked out again."""
        formula, rows = self.design.formula, np.tile(overall, (len(self.cells), 1))
        for position, (term, span) in enumerate(zip(formula.terms, self.design.spans, strict=True)):
            nodes = [formula.variables[label] for label in term]
            if set(self._inputs(nodes)) & set(self.cells.columns):
                rows[:, span.start : span.stop] = self._averaged(nodes, position, "", 0.0)
        rows[:, -1:] = sum(self._averaged([node], None, "", 0.0) for node in formula.offsets)
        return rows


@dataclass(frozen=True)
class Averaging:
    grid: ReferenceGrid  # along nothing
    observed: Mapping[int, float] = field(default_factory=dict)  # means of columns, where known

    @cached_property
    def overall(self) -> Floats:
        """The design's row, then the offset, with every column held or averaged over."""
        row = np.asarray(self.grid.rows()[0])
        row[list(self.observed)] = list(self.observed.values())
        return row

    @cached_property
    def _dependencies(self) -> Dependencies:
        return Dependencies.of(self.grid.model)

    def is_measured(self, label: str) -> bool:
        return label in self.grid.model.typical.ranges

    def along(self, labels: Collection[str]) -> ReferenceGrid:
        """Whatever the formula makes from these columns then follows them."""
        grid, formula = self.grid, self.grid.design.formula
        nodes = [*formula.variables.values(), *formula.offsets]
        made = {spell(n) for n in nodes if columns_in(grid.design, n).keys() & labels} & grid.direct
        nests = tuple(nest for nest in grid.nests if made.isdisjoint(nest.columns))
        return replace(grid, direct=grid.direct - made, along=tuple(labels), nests=nests)

    def rows(self, points: Points) -> Floats:
        """For each point, the design's columns and then the offset; NaN if there is no such row."""
        grid = self.along(points)
        dimensions, places = dict(grid.dimensions), {}
        for label, values in points.items():
            if self.is_measured(label):
                distinct, places[label] = np.unique(values, return_inverse=True)
                dimensions[label] = replace(dimensions[label], values=distinct.tolist())
            else:
                places[label] = values.astype(np.int64)
        cells = pl.DataFrame(places).with_row_index(POINT).with_columns(pl.lit(0).alias(CELL))
        count = len(cells)
        # An inner level brings the outer ones that it occurs in, and is averaged over those.
        for nest in grid.nests * len(grid.nests):
            if nest.columns[0] in cells.columns:
                cells = cells.join(nest, [label for label in nest.columns if label in cells])
        cells = cells.sort(POINT)
        counts = np.bincount(cells[POINT], minlength=count)
        rows = np.full((count, len(self.overall)), np.nan)
        if len(cells):
            fields = grid.model, grid.design, dimensions, grid.direct, grid.along, (), grid.nests
            found = _ListedGrid(*fields, grid.shares, cells).rows_from(self.overall)
            met = counts > 0
            rows[met] = np.add.reduceat(found, (counts.cumsum() - counts)[met]) / counts[met, None]
        return rows

    def values(self, rows: Floats) -> Floats:
        """An aliased column counts for nothing."""
        known = np.nan_to_num(rows)
        fitted = self.grid.model.solution.fitted(known) + known[:, -1]
        return np.where(np.isnan(rows).any(axis=1), np.nan, fitted)

    def std_errors(self, rows: Floats) -> Floats:
        """NaN for a mean that the data do not identify."""
        std_errors = self.grid.model.mean_at(np.nan_to_num(rows)).std_errors
        return np.where(np.isnan(rows).any(axis=1) | self.unidentified(rows), np.nan, std_errors)

    def unidentified(self, rows: Floats) -> Bools:
        return self._dependencies.broken_by(np.nan_to_num(rows)) & ~np.isnan(rows).any(axis=1)
