"""Least squares on the dummies of a few factors, which may have very many levels.

The largest factor's block of the normal equations is diagonal, so it is eliminated exactly. What
is left is sparse and singular. Conjugate gradients solve it quickly where the levels are well
linked, and a sparse factorisation where they are not, since few links make little fill.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, chain, combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from lmpick.arrays import Floats, Ints
from lmpick.linalg.columns import sums_by
from lmpick.linalg.linked import Linked, StandIn, stand_ins

TOLERANCE = 1e-11  # of a column's length, in the residuals of the normal equations
SHIFT = 1e-11  # of the diagonal, so that the singular system can be factorised
REFINEMENTS = 4  # these take the shift's effect out again
FIRST_STEPS = 20
MOST_SPANNING_LEVELS = 2_000  # beyond the largest factor's, for leverage
MOST_SPANNING_CELLS = 2**25


@dataclass(frozen=True, eq=False)
class Links:
    """The weighted cross-products of the dummies."""

    weights: Sequence[Floats]  # of each factor's levels
    tables: Mapping[tuple[int, int], sparse.csr_array]  # of each factor with each later one

    def effects(self, sums: Sequence[Floats], squares: Floats) -> list[Floats]:
        """The effects on some centred columns, from their sums, with a row for each level.

        `squares` are the columns' sums of squares, by which the accuracy is judged. A later
        factor's effects average zero within each of its linked groups, and a level with no rows
        has none.
        """
        means = sums[self._largest] * self._reciprocals[:, None]
        if not self._others:
            return [means]
        right = np.vstack([sums[factor] for factor in self._others]) - self._across.T @ means
        rest = self._solve(right, TOLERANCE**2 * squares)
        found = self._by_factor(means - self._shares @ rest, rest)
        for link in reversed(self.groups):
            weights, own = self.weights[link.later], link.of_later
            shares = weights * _reciprocal(sums_by(own, link.count, weights))[own]
            places = own, np.arange(len(own))
            averaging = sparse.csr_array((shares, places), (link.count, len(own)))
            link.move(found, averaging @ found[link.later])
        return found

    @cached_property
    def groups(self) -> tuple[Linked, ...]:
        """For each factor but the first, by the earlier one that parts it into most groups."""
        return tuple(
            max((k for k in self._pairs if k.later == later), key=lambda link: link.shared)
            for later in range(1, len(self.weights))
        )

    @cached_property
    def parted(self) -> dict[int, list[Linked]]:
        """By factor, the links that part it into several groups.

        Those to factors of few levels come first, since a new row is likelier to know its own.
        """
        several = [link for link in self._pairs if link.shared > 1]
        both, found = [*several, *(link.reversed for link in several)], dict[int, list[Linked]]()
        for link in sorted(both, key=lambda link: len(link.of_later)):
            found.setdefault(link.earlier, []).append(link)
        return found

    def stand_ins(self, effects: Sequence[Floats]) -> list[StandIn]:
        """From each factor's effects on one column."""
        each = (stand_ins(own, effects[k], self.weights[k]) for k, own in self.parted.items())
        return list(chain.from_iterable(each))

    @cached_property
    def _pairs(self) -> list[Linked]:
        return [self._linked(*pair) for pair in combinations(range(len(self.weights)), 2)]

    def _linked(self, one: int, later: int) -> Linked:
        table = self.tables[one, later]
        height, size = table.shape[0], sum(table.shape)
        ends = np.pad(table.indptr, (0, size - height), mode="edge")
        graph = sparse.csr_array((table.data, table.indices + height, ends), (size, size))
        groups = connected_components(graph, connection="weak")[1].astype(np.int64)
        return Linked(one, later, groups[:height], groups[height:])

    @property
    def can_span(self) -> bool:
        count, largest = len(self._diagonal), len(self._reciprocals)
        return count <= MOST_SPANNING_LEVELS and count * largest <= MOST_SPANNING_CELLS

    @cached_property
    def spanning(self) -> tuple[int, Floats, list[Floats]]:
        """The largest factor, its weights, and a table for each factor.

        The sum of a row's entries in the tables is its row of an orthonormal basis of what the
        other factors add to the largest. Unless they `can_span`, the tables are empty.
        """
        own = self.weights[self._largest]
        if not (self._others and self.can_span):
            return self._largest, own, [np.zeros((len(weights), 0)) for weights in self.weights]
        scales = np.sqrt(_reciprocal(self._diagonal))
        values, vectors = np.linalg.eigh(self._complement.toarray() * np.outer(scales, scales))
        real = values > 100 * SHIFT
        root = scales[:, None] * vectors[:, real] / np.sqrt(values[real])
        return self._largest, own, self._by_factor(-(self._shares @ root), root)

    @cached_property
    def _largest(self) -> int:
        return int(np.argmax([len(weights) for weights in self.weights]))

    @cached_property
    def _others(self) -> list[int]:
        return [factor for factor in range(len(self.weights)) if factor != self._largest]

    @cached_property
    def _reciprocals(self) -> Floats:
        return _reciprocal(self.weights[self._largest])

    @cached_property
    def _diagonal(self) -> Floats:
        return np.concatenate([np.zeros(0), *(self.weights[factor] for factor in self._others)])

    def _table(self, one: int, other: int) -> sparse.sparray:
        if one == other:
            return sparse.diags_array(self.weights[one])
        return self.tables[one, other] if one < other else self.tables[other, one].T

    @cached_property
    def _across(self) -> sparse.csr_array:
        tables = [self._table(self._largest, factor).tocsr() for factor in self._others]
        return tables[0] if len(tables) == 1 else sparse.hstack(tables, format="csr")

    @cached_property
    def _shares(self) -> sparse.csr_array:
        """The means of the other factors' dummies, at each level of the largest."""
        across = self._across
        data = across.data * np.repeat(self._reciprocals, np.diff(across.indptr))
        return sparse.csr_array((data, across.indices, across.indptr), across.shape)

    @cached_property
    def _among(self) -> sparse.csr_array:
        tables = [[self._table(one, other) for other in self._others] for one in self._others]
        return sparse.block_array(tables, format="csr")

    @cached_property
    def _complement(self) -> sparse.csr_array:
        return (self._among - self._across.T @ self._shares).tocsr()

    def _by_factor(self, largest: Floats, rest: Floats) -> list[Floats]:
        ends = list(accumulate(len(self.weights[factor]) for factor in self._others))
        found = np.split(rest, ends[:-1])
        found.insert(self._largest, largest)
        return found

    def _solve(self, right: Floats, allowed: Floats) -> Floats:
        """Each way is tried for about as long as the next would take."""
        across, shares, diagonal = self._across, self._shares, self._diagonal
        own = diagonal - np.bincount(across.indices, across.data * shares.data, len(diagonal))
        jacobi = _reciprocal(np.where(own > SHIFT * diagonal, own, 0.0))
        descent = _Descent(right, jacobi, _reciprocal(diagonal), allowed)
        forming = float(np.sum(np.diff(across.indptr) ** 2.0))
        steps = FIRST_STEPS + forming / (across.nnz * right.shape[1])
        if descent.run(lambda x: self._among @ x - across.T @ (shares @ x), steps):
            return descent.solution
        system = self._complement
        step_work = 10 * (system.nnz + 10 * len(diagonal)) * right.shape[1]
        if descent.run(system.dot, _factoring_work(system) / step_work):
            return descent.solution
        shifted = system + sparse.diags_array(np.where(diagonal > 0, SHIFT * diagonal, 1.0))
        factors = splu(
            shifted.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}
        )
        solution = np.zeros_like(right)
        for _ in range(REFINEMENTS):
            solution += factors.solve(right - system @ solution)
        return solution


def cross_table(
    one: Ints, other: Ints, shape: tuple[int, int], weights: Floats
) -> sparse.csr_array:
    """The weight of the rows at each pair of levels."""
    if shape[0] * shape[1] > 2 * len(one):
        return sparse.csr_array((weights, (one.astype(np.int32), other.astype(np.int32))), shape)
    cells = np.bincount(one * shape[1] + other, weights, shape[0] * shape[1])
    (filled,) = (cells > 0).nonzero()
    ends = np.searchsorted(filled, np.arange(shape[0] + 1) * shape[1])
    return sparse.csr_array((cells[filled], filled % shape[1], ends), shape)


class _Descent:
    """Conjugate gradients with a diagonal preconditioner, on several right-hand sides."""

    def __init__(self, right: Floats, jacobi: Floats, metric: Floats, allowed: Floats) -> None:
        self.jacobi, self.metric, self.allowed = jacobi[:, None], metric, allowed
        self.solution, self.residual = np.zeros_like(right), right.copy()
        self.direction, self.size = np.zeros_like(right), np.zeros(right.shape[1])

    def run(self, times: Callable[[Floats], Floats], steps: float) -> bool:
        """Go on for at most so many steps, and say whether all columns have converged."""
        for _ in range(int(steps)):
            unsettled = self.metric @ self.residual**2 > self.allowed
            if not unsettled.any():
                return True
            scaled = self.residual * self.jacobi
            size = np.einsum("ij,ij->j", scaled, self.residual) * unsettled
            self.direction = scaled + self.direction * (size * _reciprocal(self.size))
            self.size, image = size, times(self.direction)
            step = size * _reciprocal(np.einsum("ij,ij->j", self.direction, image))
            self.solution += self.direction * step
            self.residual -= image * step
        return False


def _factoring_work(system: sparse.csr_array) -> float:
    """That of a factorisation within the envelope of a banded order. A sparse one needs less."""
    place = np.argsort(reverse_cuthill_mckee(system, symmetric_mode=True))
    rows, columns = (place[index] for index in system.tocoo().coords)
    widths = np.zeros(len(place), dtype=np.int64)
    np.maximum.at(widths, rows, rows - columns)
    return float(np.sum(widths**2.0))


def _reciprocal(values: Floats) -> Floats:
    """Zero for what is not positive, such as the weight of a level with no rows."""
    found: Floats = np.divide(1.0, values, out=np.zeros(len(values)), where=values > 0)
    return found
