"""Absorbed factors: their levels, and their effects on each column of a design.

A column less those effects keeps its mean, and is orthogonal to every factor. Least squares on
such columns gives the slopes and the residuals of the model with all the dummies written out.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations, permutations
from typing import TYPE_CHECKING

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.keys import Keys, combined
from lmpick.design.values import Value
from lmpick.formula.bar import keyed_by
from lmpick.formula.syntax import spell
from lmpick.formula.terms import Terms
from lmpick.linalg.columns import Columns, sums_by
from lmpick.linalg.linked import borrowed
from lmpick.linalg.triangle import Triangle
from lmpick.merging import by_key

if TYPE_CHECKING:  # scipy.sparse is slow to load
    from scipy.sparse import csr_array

    from lmpick.linalg.effects import Links


def factor_values(formula: Terms, values: Mapping[str, Value]) -> list[Value]:
    """Of each absorbed factor, from those of its expressions."""
    return [combined([values[spell(n)] for n in keyed_by(factor)]) for factor in formula.absorbed]


@dataclass(frozen=True, eq=False)
class Effects:
    """Least squares of some columns, the last of which is the response, on the factors."""

    links: "Links"
    tables: Sequence[Floats]  # by factor: a row for each column, and a last level that is UNKNOWN
    lengths: Floats  # of the centred columns

    @property
    def coefficients(self) -> int:
        """As fixest counts them: every level, less one for each factor but the first."""
        return 1 + sum(int(np.count_nonzero(weights)) - 1 for weights in self.links.weights)

    def of_columns(self, places: Sequence[int]) -> "Effects":
        """Of these, and the response."""
        if list(places) == list(range(len(self.lengths) - 1)):
            return self
        own = [*places, -1]
        return Effects(self.links, [table[own] for table in self.tables], self.lengths[own])

    def removed(self, x: Columns, codes: Sequence[Ints]) -> Columns:
        """The columns less their effects."""
        vectors = x.dense().T if x.coded else x.vectors
        rest, effect = np.empty((x.width, x.height)), np.empty(x.height)
        for place, (vector, out) in enumerate(zip(vectors, rest, strict=True)):
            source = vector
            for table, own in zip(self.tables, codes, strict=True):
                source = np.subtract(source, table[place].take(own, out=effect, mode="wrap"), out)
        if self._borrows(codes):
            rest -= np.reshape([self._borrowed(codes, k) for k in range(x.width)], rest.shape)
        return Columns.of(rest.T)

    def on_response(self, codes: Sequence[Ints]) -> Floats:
        each = [table[-1].take(own) for table, own in zip(self.tables, codes, strict=True)]
        each += [self._borrowed(codes, -1)] if self._borrows(codes) else []
        return np.asarray(reduce(np.add, each))

    def unseen(self, codes: Sequence[Ints]) -> list[Bools]:
        """For each factor, the rows whose level had no rows to learn its effect from."""
        pairs = zip(self.links.weights, codes, strict=True)
        return [np.append(weights, 0.0)[own] == 0 for weights, own in pairs]

    def _borrows(self, codes: Sequence[Ints]) -> bool:
        return bool(self.links.parted) and any(rows.any() for rows in self.unseen(codes))

    def _borrowed(self, codes: Sequence[Ints], column: int) -> Floats:
        every = self.links.stand_ins([table[column, :-1] for table in self.tables])
        return borrowed(every, self.unseen(codes), codes)

    def finished(self, triangle: Triangle) -> Triangle:
        """The triangle of the rows from which these effects were removed."""
        return triangle.after_absorbing(self.coefficients, self.lengths)


@dataclass(frozen=True, eq=False)
class Absorption:
    """What a design has learned of its absorbed factors. The levels come before the effects."""

    levels: tuple[Keys, ...]
    drops_others: bool = False  # a row with another level is a singleton, and is not used
    effects: Effects | None = None
    columns: Mapping[Hashable, int] = field(default_factory=dict)  # their rows in the effects

    def codes(self, values: Sequence[Value]) -> list[Ints]:
        return [keys.codes(value) for keys, value in zip(self.levels, values, strict=True)]

    def with_effects(self, effects: Effects | None, columns: Sequence[Hashable]) -> "Absorption":
        return replace(self, effects=effects, columns={key: at for at, key in enumerate(columns)})

    def covers(self, columns: Sequence[Hashable]) -> bool:
        return self.effects is not None and all(key in self.columns for key in columns)

    def effects_on(self, columns: Sequence[Hashable]) -> Effects | None:
        return self.effects and self.effects.of_columns([self.columns[key] for key in columns])


@dataclass(frozen=True)
class Placement:
    """Where a block's rows stand among the absorbed levels."""

    codes: Sequence[Ints]
    sizes: Sequence[int]
    effects: Effects | None = None  # those that were removed

    @staticmethod
    def stacked(parts: "Sequence[Placement | None]") -> "Placement | None":
        codes = zip(*(part.codes for part in parts if part), strict=True)
        return parts[0] and replace(parts[0], codes=list(map(np.concatenate, codes)))

    def take(self, rows: Ints | slice) -> "Placement":
        return replace(self, codes=[own[rows] for own in self.codes])

    @cached_property
    def unseen(self) -> list[Bools]:
        assert self.effects is not None
        return self.effects.unseen(self.codes)

    @property
    def effect(self) -> Floats:
        """On the response, in each row."""
        assert self.effects is not None
        return self.effects.on_response(self.codes)

    def reach(self, factor: int, groups: Ints) -> "Reach":
        """Which groups, such as clusters, the rows of each of a factor's levels lie in."""
        ends = np.full((2, self.sizes[factor]), np.iinfo(np.int64).max)
        np.minimum.at(ends[0], self.codes[factor], groups)
        np.minimum.at(ends[1], self.codes[factor], -groups)
        return Reach(ends)

    def leverage(self) -> Floats:
        """That of each row at weight 1, from the factors alone, or else from the largest."""
        assert self.effects is not None
        largest, weights, tables = self.effects.links.spanning
        found = 1 / weights[self.codes[largest]]
        step = 2**20 // (tables[0].shape[1] + 1)
        for start in range(0, len(found), step):
            rows = slice(start, start + step)
            basis = sum(table[own[rows]] for table, own in zip(tables, self.codes, strict=True))
            found[rows] += np.einsum("ij,ij->i", basis, basis)
        return found


@dataclass(frozen=True)
class Reach:
    """Each level's least group and, negated, its greatest. It merges by `+`."""

    ends: Ints

    def __add__(self, later: "Reach") -> "Reach":
        return Reach(np.minimum(self.ends, later.ends))

    @property
    def is_nested(self) -> bool:
        """Whether no level has rows in two groups."""
        return bool((self.ends[0] >= -self.ends[1]).all())


@dataclass(frozen=True)
class LevelSums:
    """All that the effects need to know of some rows. It merges by `+`."""

    counts: Sequence[Floats]  # of each factor's levels
    weights: Sequence[Floats]
    partners: Mapping[tuple[int, int], Floats]  # by level, the sum of another factor's codes
    tables: "Mapping[tuple[int, int], csr_array]"
    origin: Floats
    sums: Sequence[Floats]  # by factor: a row for each column less its origin
    squares: Floats

    @staticmethod
    def of(x: Columns, response: Floats, weights: Floats | None, at: Placement) -> "LevelSums":
        from lmpick.linalg.effects import cross_table

        vectors = [*(x.dense().T if x.coded else x.vectors), response]
        origin, factors = np.array([v[0] for v in vectors]), range(len(at.codes))
        sums = [np.empty((len(vectors), size)) for size in at.sizes]
        squares = np.empty(len(vectors))
        for place, vector in enumerate(vectors):
            shifted = vector - origin[place]
            weighted = shifted if weights is None else shifted * weights
            squares[place] = shifted @ weighted
            for table, codes, size in zip(sums, at.codes, at.sizes, strict=True):
                table[place] = sums_by(codes, size, weighted)

        def by_level(factor: int, values: Floats | None) -> Floats:
            return sums_by(at.codes[factor], at.sizes[factor], values)

        counts = [by_level(factor, None) for factor in factors]
        each = np.ones(x.height) if weights is None else weights
        return LevelSums(
            counts,
            counts if weights is None else [by_level(factor, weights) for factor in factors],
            {(f, g): by_level(f, at.codes[g].astype(float)) for f, g in permutations(factors, 2)},
            {
                (f, g): cross_table(at.codes[f], at.codes[g], (at.sizes[f], at.sizes[g]), each)
                for f, g in combinations(factors, 2)
            },
            origin,
            sums,
            squares,
        )

    def __add__(self, later: "LevelSums") -> "LevelSums":
        moved = later.about(self.origin)
        return LevelSums(
            _added(self.counts, later.counts),
            _added(self.weights, later.weights),
            by_key(self.partners, later.partners),
            by_key(self.tables, later.tables),
            self.origin,
            _added(self.sums, moved.sums),
            self.squares + moved.squares,
        )

    def about(self, origin: Floats) -> "LevelSums":
        step, total = self.origin - origin, self.weights[0].sum()
        sums = _added(self.sums, [np.outer(step, weights) for weights in self.weights])
        squares = self.squares + step * (2 * self.sums[0].sum(axis=1) + step * total)
        return replace(self, origin=origin, sums=sums, squares=squares)

    def effects(self) -> Effects:
        from lmpick.linalg.effects import Links

        # Relative to the origin, so that a large one leaves no rounding in the mean.
        mean = self.sums[0].sum(axis=1) / self.weights[0].sum()
        centred = replace(self, origin=0 * mean).about(mean)
        links, squares = Links(self.weights, self.tables), centred.squares.clip(0)
        found = links.effects([np.ascontiguousarray(sums.T) for sums in centred.sums], squares)
        tables = [np.ascontiguousarray(np.pad(table, ((0, 1), (0, 0))).T) for table in found]
        return Effects(links, tables, np.sqrt(squares))

    def without_singletons(self) -> list[Floats]:
        """The counts once no row is alone at a level. Leaving one out may leave another alone.

        At a level with one row, the sums of the other factors' codes are that row's own.
        """
        counts = [own.copy() for own in self.counts]
        partners = {pair: own.copy() for pair, own in self.partners.items()}
        suspects = [np.flatnonzero(own == 1) for own in counts]
        while any(map(len, suspects)):
            for factor, own in enumerate(counts):
                alone = np.unique(suspects[factor][own[suspects[factor]] == 1])
                codes = [
                    alone if other == factor else partners[factor, other][alone].astype(np.int64)
                    for other in range(len(counts))
                ]
                for one, other in partners:
                    np.subtract.at(partners[one, other], codes[one], codes[other])
                for other, hit in enumerate(codes):
                    np.subtract.at(counts[other], hit, 1)
                    suspects[other] = np.append(suspects[other], hit)
                suspects[factor] = alone[:0]
        return counts


def _added(one: Sequence[Floats], other: Sequence[Floats]) -> list[Floats]:
    return [a + b for a, b in zip(one, other, strict=True)]
