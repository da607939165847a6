"""The reference grid: rows of the design along some columns, averaged over the rest.

A term's columns depend on its own variables alone, so each term is averaged over its own small
grid. The grid of all factors, which for forty of them no machine could hold, is never made.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.design.design import Design
from lmpick.design.evaluate import Evaluator
from lmpick.design.supplied import Supplied
from lmpick.design.values import Labels
from lmpick.errors import OptionError, listing
from lmpick.formula.syntax import Node, names_in, spell
from lmpick.inference.dimensions import At, Dimension, dimensions_of, lone_column, spelling
from lmpick.model.record import Model
from lmpick.model.typical import columns_in, derived_factors, has_levels, positions_in

MOST_NUMBERS = 10**8  # in one matrix
CELL, WEIGHT, PARENT = " cell", " weight", " parent"  # no formula spells a name so
WEIGHTINGS = ("equal", "proportional")


@dataclass(frozen=True)
class RowLevels:
    """Gives each row's position among some dimensions' values; null where it is at none."""

    design: Design
    nodes: dict[str, Node]
    usual: dict[str, list[Any]]  # all the values that the rows have
    values: dict[str, list[Any]]

    def __call__(self, block: Block) -> pl.DataFrame:
        columns = {
            WEIGHT: pl.Series(np.ones(len(block)) if block.weights is None else block.weights)
        }
        for label, codes in positions_in(self.design, self.nodes, self.usual, block).items():
            places = {value: place for place, value in enumerate(self.values[label])}
            columns[label] = pl.Series([places.get(v) for v in self.usual[label]], dtype=pl.Int64)[
                codes
            ]
        return pl.DataFrame(columns)


@dataclass(frozen=True)
class ReferenceGrid:
    model: Model
    design: Design
    dimensions: dict[str, Dimension]
    direct: frozenset[str]  # factors and offsets that are set outright, not through their columns
    along: tuple[str, ...]  # the first varies fastest
    by: tuple[str, ...]
    nests: tuple[pl.DataFrame, ...]  # the cells that occur, as positions; the inner factor first
    shares: Mapping[str, Floats] = field(default_factory=dict)  # of values, where not equal
    held: tuple[str, ...] = field(default=(), kw_only=True)  # by `at`
    # For proportional weights: the combinations of positions that rows have, and their weight.
    frequencies: pl.DataFrame | None = field(default=None, kw_only=True)

    def __getstate__(self) -> dict[str, Any]:
        """A pickled table of means shows no rows, so it holds none."""
        return vars(replace(self, model=replace(self.model, design=self.design, training=None)))

    @staticmethod
    def of(
        model: Model, along: Sequence[str], by: Sequence[str], at: At, option: str
    ) -> "ReferenceGrid":
        design = model.design.trimmed()
        usual = dimensions_of(design, model.typical)
        known = _names(design, usual)
        if not isinstance(at, Mapping | None):
            raise OptionError(f'at takes a dict, as in {{"age": [30, 60]}}, not {at!r}.')
        held = {spelling(name, known, "at"): values for name, values in (at or {}).items()}
        dimensions = usual | {label: usual[label].at(values) for label, values in held.items()}
        made = derived_factors(design) | {spell(node): node for node in design.formula.offsets}
        direct = {k for k, node in made.items() if not held.keys() & columns_in(design, node)}

        def varied(name: str, option: str) -> str:
            label = spelling(name, known, option)
            users = [
                k for k, n in design.formula.variables.items() if label in columns_in(design, n)
            ]
            return users[0] if len(users) == 1 and users[0] in direct else label

        first, second = [varied(n, option) for n in along], [varied(n, "by") for n in by]
        if len({*first, *second}) < len(first) + len(second):
            raise OptionError(f"A column is named twice among {listing([*along, *by], 10)}.")
        named = {*first, *second, *held}
        direct |= {
            k for k in named & design.factors if k not in columns_in(design, _nodes_of(design)[k])
        }
        nests = _nests(model, usual, dimensions, made.keys() - direct)
        outer = [label for label in _with_outer(first, nests) if label not in {*first, *second}]
        first += outer
        second += [label for label in _with_outer(second, nests) if label not in {*first, *second}]
        fields = model, design, dimensions, frozenset(direct), tuple(first), tuple(second), nests
        return ReferenceGrid(*fields, held=tuple(held))

    def weighted(self, weights: str) -> "ReferenceGrid":
        """With "proportional", levels that are averaged over count as often as rows have them."""
        if weights not in WEIGHTINGS:
            raise OptionError(f"weights is 'equal' or 'proportional', not {weights!r}.")
        if weights == "equal":
            return self
        rows = self.model.data('weights="proportional"').rows
        levels = self.row_levels([*filter(self.counted, [*self.along, *self.by, *self._others])])
        work = partial(_frequencies, levels)
        found = pl.concat(rows.total(self.model.design.with_terms([]), work, "Counting levels"))
        return replace(self, frequencies=found)

    def counted(self, label: str) -> bool:
        """Whether rows can be counted at this dimension's values, as they can at levels."""
        typical = self.model.typical
        if label in typical.ranges or label not in typical.values:
            return self.dimensions[label].levelled
        return set(self.dimensions[label].values) <= set(typical.values[label])

    @property
    def given(self) -> list[str]:
        """What an average over the rows sets in every row, since it cannot group the rows by it."""
        named = dict.fromkeys([*self.along, *self.by, *self.held])
        return [label for label in named if label in self.held or not self.counted(label)]

    def row_levels(self, labels: Sequence[str]) -> RowLevels:
        values, usual = {k: self.dimensions[k].values for k in labels}, self.model.typical.values
        # A logical that is made of a measurement has no usual values, and is evaluated as 0 or 1.
        logical = {
            k: [float(v == "TRUE") for v in own] for k, own in values.items() if k not in usual
        }
        nodes = {label: self._nodes[label] for label in labels}
        return RowLevels(
            self.design, nodes, {k: usual.get(k, [0.0, 1.0]) for k in labels}, values | logical
        )

    @cached_property
    def cells(self) -> pl.DataFrame:
        """A row for each answer, with the position of each varied value."""
        varied = [*self.along, *self.by]
        frame = self._crossed(pl.DataFrame({CELL: [0]}), varied, self.design.width)
        return frame.sort(varied[::-1]) if varied else frame

    @property
    def labels(self) -> list[pl.Series]:
        varied = [*self.along, *self.by]
        return [self.dimensions[label].shown.gather(self.cells[label]) for label in varied]

    @cached_property
    def others(self) -> list[Dimension]:
        """Those that are held, or averaged over."""
        return [self.dimensions[label] for label in self._others]

    @cached_property
    def _others(self) -> list[str]:
        formula = self.design.formula
        used = self._inputs([*formula.variables.values(), *formula.offsets])
        return [label for label in used if label not in {*self.along, *self.by}]

    @cached_property
    def _nodes(self) -> dict[str, Node]:
        return _nodes_of(self.design)

    def moving(self, moved: str) -> tuple[list[int], list[Node]]:
        """The positions of the terms that hold this expression's column, and such offsets."""
        design, formula = self.design, self.design.formula
        column = lone_column(design, self._nodes[moved])
        holds = {
            label
            for label, node in self._nodes.items()
            if column is not None and column.name in names_in(node)
        }
        terms = [place for place, term in enumerate(formula.terms) if not holds.isdisjoint(term)]
        return terms, [node for node in formula.offsets if spell(node) in holds]

    def rows(self) -> Floats:
        """For each cell, the design's columns, then the offset; NaN where there is no such row."""
        formula = self.design.formula
        return self.some_rows(range(len(formula.terms)), formula.offsets)

    def some_rows(
        self, terms: Iterable[int], offsets: Iterable[Node], moved: str = "", step: float = 0.0
    ) -> Floats:
        """With zero for all other terms. An expression may be moved by a step; factors stay."""
        design, formula = self.design, self.design.formula
        rows = np.zeros((len(self.cells), design.width + 1))
        for position in terms:
            nodes = [formula.variables[k] for k in formula.terms[position]]
            span = design.spans[position]
            rows[:, span.start : span.stop] = self._averaged(nodes, position, moved, step)
        for node in offsets:
            rows[:, -1:] += self._averaged([node], None, moved, step)
        return rows

    def _inputs(self, nodes: Iterable[Node], moved: str = "") -> list[str]:
        found: list[str] = []
        for node in nodes:
            slides = moved and node in self.design.formula.offsets
            outright = spell(node) in self.direct and not slides
            found += [spell(node)] if outright else columns_in(self.design, node)
        return _with_outer(found, self.nests)

    def _averaged(self, nodes: list[Node], term: int | None, moved: str, step: float) -> Floats:
        """The columns of one term, or else of an offset."""
        inputs, design = self._inputs(nodes, moved), self.design
        fixed = [label for label in inputs if label in self.cells.columns]
        keys = self.cells.select(CELL, *fixed).to_numpy()
        distinct, which = np.unique(keys, axis=0, return_inverse=True)
        start = pl.DataFrame(distinct, [CELL, *fixed], orient="row")
        start = start.with_columns(pl.int_range(pl.len()).alias(CELL))
        width = 1 if term is None else len(design.spans[term])
        grid = self._crossed(start, [label for label in inputs if label not in fixed], width)
        grid = self._in_proportion(grid, [label for label in inputs if label not in fixed])

        given = {label: self.dimensions[label].take(grid[label].to_numpy()) for label in inputs}
        still = Supplied(design.schema, grid, given=given)
        moving = replace(still, moved=moved, step=step)
        values = {spell(n): (still if spell(n) in design.factors else moving)(n) for n in nodes}
        if term is None:
            columns = moving.numbers(nodes[0])[:, None]
        else:
            columns = design.term_columns(term, values)
        cell, weight = grid[CELL].to_numpy(), grid[WEIGHT].to_numpy()
        sums = np.zeros((len(distinct), width))
        with np.errstate(all="ignore"):
            np.add.at(sums, cell, columns * weight[:, None])
        # Weight is lost where outer factors cross in a cell that has no inner level.
        sums[np.bincount(cell, weight, len(distinct)) < 1 - 1e-9] = np.nan
        return np.where(np.isfinite(sums), sums, np.nan)[which.reshape(-1)]

    def _in_proportion(self, grid: pl.DataFrame, averaged: list[str]) -> pl.DataFrame:
        """Every cell gets the same weights, except that an inner level's are within its outer."""
        if self.frequencies is None:
            return grid
        counted = [label for label in averaged if label in self.frequencies.columns]
        if not (
            keys := [k for k in _with_outer(counted, self.nests) if k in self.frequencies.columns]
        ):
            return grid
        margin = self.frequencies.group_by(keys).agg(pl.sum(WEIGHT))
        joined = grid.drop(WEIGHT).join(margin, keys, maintain_order="left")
        return joined.with_columns(pl.col(WEIGHT) / pl.sum(WEIGHT).over(CELL))

    def _crossed(self, frame: pl.DataFrame, labels: list[str], width: int) -> pl.DataFrame:
        """Each row's weight of 1, shared among the values of each dimension in turn."""
        frame = frame.with_columns(pl.lit(1.0).alias(WEIGHT))
        for label in (label for label in _with_outer(labels, self.nests) if label in labels):
            nests = [nest for nest in self.nests if nest.columns[0] == label]
            count = len(self.dimensions[label].values)
            if len(frame) * count * (1 if nests else width + 1) > MOST_NUMBERS:
                sizes = [len(self.dimensions[label].values) for label in labels]
                raise OptionError(
                    f"{listing(labels)} have {math.prod(sizes):,} combinations, which is too many. "
                    "Name fewer columns, or choose some of their levels with at."
                )
            if count == 1 and not nests:  # as most numbers are; this saves a join for each
                frame = frame.with_columns(pl.lit(0, pl.Int64).alias(label))
                continue
            positions = pl.DataFrame({label: np.arange(count)})
            frame = frame.with_row_index(PARENT).join(positions, how="cross")
            for nest in nests:
                frame = frame.join(nest, nest.columns, "semi", maintain_order="left")
            share = 1 / pl.len().over(PARENT)
            if label in self.shares:
                own = pl.col(label).replace_strict(range(count), self.shares[label])
                share = own / own.sum().over(PARENT)
            frame = frame.with_columns(pl.col(WEIGHT) * share).drop(PARENT)
        return frame


def _frequencies(levels: RowLevels, block: Block) -> list[pl.DataFrame]:
    found = levels(block).drop_nulls()
    return [
        found.group_by(*levels.nodes, maintain_order=True).sum() if levels.nodes else found.sum()
    ]


def _nodes_of(design: Design) -> dict[str, Node]:
    """Every column, variable and offset, by its spelling."""
    formula = design.formula
    whole = {spell(node): node for node in formula.offsets} | formula.variables
    return {k: c for node in whole.values() for k, c in columns_in(design, node).items()} | whole


def _names(design: Design, dimensions: dict[str, Dimension]) -> dict[str, str]:
    """`factor(k)` and the like stand for their column."""
    known = {dimension.name: label for label, dimension in dimensions.items()}
    shape = Evaluator(design.schema, design.schema.no_rows())
    for label, node in design.formula.variables.items():
        column = lone_column(design, node)
        if column and has_levels(design, column) and isinstance(shape(node), Labels):
            known[label] = spell(column)
    return known


def _with_outer(labels: Iterable[str], nests: Sequence[pl.DataFrame]) -> list[str]:
    """These and the factors that they are nested in, outer ones first."""
    outer: dict[str, list[str]] = {}
    waiting = list(labels)
    for label in waiting:
        if label not in outer:
            outer[label] = [
                k for nest in nests if nest.columns[0] == label for k in nest.columns[1:]
            ]
            waiting += outer[label]
    return list(TopologicalSorter(outer).static_order())


def _nests(
    model: Model, usual: dict[str, Dimension], dimensions: dict[str, Dimension], unused: set[str]
) -> tuple[pl.DataFrame, ...]:
    """Holding an inner factor at some levels narrows the outer ones in `dimensions` to match."""
    kept = []
    for nest in model.typical.nests:
        labels = [nest.inner, *nest.outer]
        if all(
            k not in unused and set(dimensions[k].values) <= set(usual[k].values) for k in labels
        ):
            cells = [
                [usual[label].values[i] for label, i in zip(labels, cell, strict=True)]
                for cell in nest.cells
            ]
            kept.append((labels, cells))
    for labels, cells in kept:
        inner = set(dimensions[labels[0]].values)
        for place, label in enumerate(labels[1:], 1):
            present = {cell[place] for cell in cells if cell[0] in inner}
            values = [value for value in dimensions[label].values if value in present]
            if not values:
                raise OptionError(
                    f"{labels[0]} is nested in {label}, and at asks for levels that never meet."
                )
            dimensions[label] = replace(dimensions[label], values=values)
    frames = []
    for labels, cells in kept:
        places = [{v: i for i, v in enumerate(dimensions[label].values)} for label in labels]
        rows = [[own.get(v) for own, v in zip(places, cell, strict=True)] for cell in cells]
        frames.append(
            pl.DataFrame(rows, dict.fromkeys(labels, pl.Int64), orient="row").drop_nulls()
        )
    return tuple(frames)
