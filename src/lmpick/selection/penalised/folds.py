"""The folds that choose a penalty, from one pass. They share the design of all the rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.design.block import Block
from lmpick.linalg.root import Root
from lmpick.linalg.triangle import Triangle
from lmpick.merging import ByKey, merged
from lmpick.model.families import Family
from lmpick.model.measures import Tally
from lmpick.model.sample import HELD_CELLS, Sample
from lmpick.passes.sampling import sampled
from lmpick.selection.penalised.problem import Layout, Moments, Spread, Standard
from lmpick.validation.schemes import split_in_folds
from lmpick.validation.splits import Split, by_fold, grouped

Result = TypeVar("Result")

# Of the held-out rows whose residuals give prediction intervals.
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 50_000, 5_000, 2_000_000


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

    def held_out(self, lines: Floats) -> Iterator[tuple[int, Ints, Floats]]:
        """Each fold, its rows, and their linear predictors by that fold's `lines`."""
        for fold, rows in grouped(self.folds):
            if fold >= 0:
                yield fold, rows, lines[fold] @ self.x.take(rows, axis=1) + self.offset[rows]


@dataclass(frozen=True, eq=False)
class InnerFolds:
    sample: Sample
    split: Split
    layout: Layout
    triangles: dict[int, Triangle]  # of each fold's own rows, and of those that only train
    drawn: list[Piece]  # all the rows, or a random sample of them

    @staticmethod
    def of(sample: Sample, layout: Layout, folds: int | None, seed: int) -> "InnerFolds":
        sample, split = split_in_folds(sample, folds, 1, seed)
        size = min(MOST_ROWS, max(FEWEST_ROWS, MOST_CELLS // len(layout.costs)))
        work = partial(_dealt, split, layout, size, sample.n)
        found = sample.source.total(sample.design, work, "Making folds, parts")
        triangles = {fold: root.triangle for fold, root in sorted(found.roots.items.items())}
        return InnerFolds(sample, split, layout, triangles, found.drawn)

    def __len__(self) -> int:
        return self.split.folds

    @cached_property
    def standards(self) -> list[Standard]:
        """Each fold scales the columns by its own training rows."""
        spreads = {key: Spread.of(triangle) for key, triangle in self.triangles.items()}
        pooled = (Spread.pooled(self._training(spreads, fold)) for fold in range(len(self)))
        return [Standard.of(self.layout, spread) for spread in pooled]

    def moments(self) -> Iterator[Moments]:
        """Of each fold's training rows, for least squares."""
        own = {key: Moments.of(triangle, self.layout) for key, triangle in self.triangles.items()}
        return (Moments.sum(self._training(own, fold)) for fold in range(len(self)))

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
                for piece in self.drawn
                for _, rows, eta in piece.held_out(lines)
            ]
        )

    def _training(self, parts: dict[int, Any], fold: int) -> list[Any]:
        trains = self.split.trains(np.array(list(parts)), fold)
        return [part for part, inside in zip(parts.values(), trains, strict=True) if inside]

    @cached_property
    def _held(self) -> list[Piece] | None:
        sample = self.sample
        if sum(len(piece.y) for piece in self.drawn) == sample.n:
            return self.drawn
        if not sample.source.source.in_memory or sample.n * sample.design.width > HELD_CELLS:
            return None
        blocks = sample.source.blocks(sample.design)
        return [Piece.of(self.layout, b, self.split.assign(b, 0)[0]) for b in blocks]


@dataclass(frozen=True)
class _Dealt:
    roots: ByKey[int, Root]
    drawn: list[Piece]

    def __add__(self, later: "_Dealt") -> "_Dealt":
        return _Dealt(self.roots + later.roots, self.drawn + later.drawn)


def _dealt(split: Split, layout: Layout, size: int, n: int, block: Block) -> _Dealt:
    folds, (some,) = split.assign(block, 0)[0], sampled(block.rows, size, n).nonzero()
    roots = {fold: own.root() for fold, _, own in by_fold(block, folds)}
    return _Dealt(ByKey(roots), [Piece.of(layout, block.subset(some), folds[some])])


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
