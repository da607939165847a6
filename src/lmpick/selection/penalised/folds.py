"""The folds that choose a penalty, from one pass. They share the design of all the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import compress
from operator import add
from typing import TypeVar

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.block import Block
from lmpick.formula.syntax import names_in
from lmpick.linalg.root import Root
from lmpick.linalg.triangle import Triangle, triangulate
from lmpick.merging import ByKey, merged
from lmpick.model.families import Family
from lmpick.model.measures import Tally
from lmpick.model.sample import HELD_CELLS, Sample
from lmpick.passes.rows import check_squares
from lmpick.passes.sampling import sampled
from lmpick.selection.penalised.problem import Layout, Moments, Spread, Standard
from lmpick.validation.schemes import Groups, split_in_folds
from lmpick.validation.splits import Split, by_fold, grouped

Result = TypeVar("Result")

# Of the held-out rows whose residuals give prediction intervals.
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 50_000, 5_000, 2_000_000
FEWEST_LEVELS = 20


def groups_of(sample: Sample) -> Groups:
    """The folds share the absorbed effects, so a held-out row would echo those of its level.

    Whole levels are therefore held out, unless they are too few to make folds of.
    """
    absorption, options = sample.design.absorption, sample.options
    if absorption is None or options.order:
        return Groups.of(sample)
    sizes = [len(keys.values) for keys in absorption.levels]
    largest = sample.design.formula.absorbed[sizes.index(max(sizes))]
    own = names_in(largest[0])[0] if max(sizes) >= FEWEST_LEVELS else None
    return Groups(by=options.first_cluster or own)


@dataclass(frozen=True)
class Piece:
    """Some rows, written out for products with many lines of coefficients."""

    x: Floats  # a line for the ones, and for each column less its origin
    y: Floats
    offset: Floats
    weights: Floats
    folds: Ints

    @staticmethod
    def of(layout: Layout, block: Block, folds: Ints) -> "Piece":
        x = np.ones((block.x.width + 1, len(block)))
        block.x.write(x[1:].T, layout.origin[:-1])
        weights = np.ones(len(block)) if block.weights is None else block.weights
        return Piece(x, block.y, np.broadcast_to(block.offset, len(block)), weights, folds)

    def linear_predictors(self, lines: Floats) -> Floats:
        used = np.flatnonzero(lines.any(axis=0))
        few = 3 * len(used) < len(self.x)  # as in a lasso on wide data
        return np.asarray((lines[:, used] @ self.x[used] if few else lines @ self.x) + self.offset)

    def held_out(self, lines: Floats) -> Iterator[tuple[int, Ints, Floats]]:
        """Each fold, its rows, and their linear predictors by that fold's `lines`."""
        for fold, rows in grouped(self.folds):
            if fold >= 0:
                yield fold, rows, lines[fold] @ self.x.take(rows, axis=1) + self.offset[rows]


@dataclass(frozen=True, eq=False)
class InnerFolds:
    sample: Sample
    split: Split
    forced: tuple[int, ...]
    triangles: dict[int, Triangle]  # of each fold's own rows, and of those that only train
    drawn: list[tuple[Block, Ints]]  # all the rows or a random sample of them, and their folds

    @staticmethod
    def of(
        sample: Sample,
        forced: tuple[int, ...],
        folds: int | None,
        seed: int,
        blocks: list[Block] | None = None,
    ) -> "InnerFolds":
        """With the `blocks` of its rows, the sample's triangle need only say how many they are."""
        sample, split = split_in_folds(sample, folds, 1, seed, groups_of(sample))
        size = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // (sample.design.width + 1)))
        work, rows = partial(_dealt, split, size, sample.n), sample.source
        with np.errstate(all="ignore"):  # overflow is reported from the merged triangle
            if blocks is None:
                found = rows.total(sample.design, work, "Making folds, parts", dense=False)
            else:
                found = reduce(add, rows.workers.map(work, blocks, "Making folds"))
            triangles = {fold: root.triangle for fold, root in sorted(found.roots.items.items())}
            if blocks is not None:
                sample = replace(sample, triangle=_joined(list(triangles.values()))).keeping(blocks)
        check_squares(sample.triangle)
        return InnerFolds(sample, split, forced, triangles, found.drawn)

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.sample, self.forced)

    @cached_property
    def pieces(self) -> list[Piece]:
        return [Piece.of(self.layout, block, folds) for block, folds in self.drawn]

    def __len__(self) -> int:
        return self.split.folds

    @cached_property
    def standards(self) -> list[Standard]:
        """Each fold scales the columns by its own training rows."""
        spreads = [Spread.of(triangle) for triangle in self.triangles.values()]
        pooled = (Spread.pooled(list(compress(spreads, own))) for own in self._training)
        if self.sample.design.absorption is not None:  # a fold's rows tell only the spread within
            deviations = Spread.of(self.sample.triangle).deviations
            pooled = (replace(spread, deviations=deviations) for spread in pooled)
        return [Standard.of(self.layout, spread) for spread in pooled]

    def moments(self) -> Iterator[Moments]:
        """Of each fold's training rows, for least squares."""
        own = [Moments.of(triangle, self.layout) for triangle in self.triangles.values()]
        return Moments.sums(own, self._training)

    def total(self, work: Callable[[Piece], Result]) -> Result:
        if self._held is not None:
            found: Result | None = merged(map(work, self._held))
            assert found is not None
            return found
        on_block = partial(_on_piece, self.split, self.layout, work)
        return self.sample.source.total(self.sample.design, on_block, "Fitting folds")

    def score(self, family: Family, lines: Floats) -> Tally:
        """`lines` has coefficients for each fold and model. Least squares needs no pass."""
        if not family.is_linear:
            return self.total(partial(_scored, family, lines))
        own = [self.triangles[fold].about(self.layout.origin) for fold in range(len(self))]
        residuals = (b @ r[:, :-1].T - r[:, -1] for b, r in zip(lines, own, strict=True))
        weights = np.array([[r[0, 0] ** 2 for r in own]])
        squared = np.array([np.einsum("ij,ij->i", e, e) for e in residuals]).T
        return Tally({"squared": squared, "weight": weights, "rows": weights})

    def misses(self, lines: Floats) -> Floats:
        """The sizes of held-out residuals at weight 1, from one line for each fold."""
        return np.concatenate(
            [
                np.abs(piece.y[rows] - self.layout.origin[-1] - eta) * np.sqrt(piece.weights[rows])
                for piece in self.pieces
                for _, rows, eta in piece.held_out(lines)
            ]
        )

    @cached_property
    def _training(self) -> Bools:
        """For each fold, which of the triangles train it."""
        parts = np.array(list(self.triangles))
        return np.array([self.split.trains(parts, fold) for fold in range(len(self))])

    @cached_property
    def _held(self) -> list[Piece] | None:
        sample = self.sample
        if sum(len(block) for block, _ in self.drawn) == sample.n:
            return self.pieces
        if not sample.source.source.in_memory or sample.n * sample.design.width > HELD_CELLS:
            return None
        blocks = sample.source.blocks(sample.design)
        return [Piece.of(self.layout, b, self.split.assign(b, 0)[0]) for b in blocks]


@dataclass(frozen=True)
class _Dealt:
    roots: ByKey[int, Root]
    drawn: list[tuple[Block, Ints]]

    def __add__(self, later: "_Dealt") -> "_Dealt":
        return _Dealt(self.roots + later.roots, self.drawn + later.drawn)


def _dealt(split: Split, size: int, n: int, block: Block) -> _Dealt:
    folds, (some,) = split.assign(block, 0)[0], sampled(block.rows, size, n).nonzero()
    # On a copy, which then keeps what it caches to itself.
    block = replace(block, x=replace(block.x), batch=None)
    with np.errstate(all="ignore"):
        roots = {fold: own.root() for fold, _, own in by_fold(block, folds)}
    return _Dealt(ByKey(roots), [(block.subset(some), folds[some])])


def _joined(parts: list[Triangle]) -> Triangle:
    """In one factoring, which for wide data is far quicker than one for each part."""
    origin, tally = parts[0].origin, reduce(add, (part.tally for part in parts))
    rows = np.asfortranarray(np.vstack([part.about(origin) for part in parts]))
    return tally.triangle(triangulate(rows), origin)


def _on_piece(
    split: Split, layout: Layout, work: Callable[[Piece], Result], block: Block
) -> Result:
    return work(Piece.of(layout, block, split.assign(block, 0)[0]))


def _scored(family: Family, lines: Floats, piece: Piece) -> Tally:
    sums: dict[str, Floats] = {}
    for fold, rows, eta in piece.held_out(lines):
        losses = family.losses(piece.y[rows], eta, eta[0])
        for name, own in (losses | dict.fromkeys(["weight", "rows"], np.ones(len(rows)))).items():
            found = np.atleast_2d(own) @ piece.weights[rows]
            sums.setdefault(name, np.zeros((len(found), len(lines))))[:, fold] = found
    return Tally(sums)
