"""The cross-products of some columns: as a matrix, or as rows where those are fewer."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Bools, Floats, Ints
from lmpick.linalg.triangle import invert

NARROW = 200  # up to so many columns, the matrix is the quicker form whatever the rows
DEPENDENT = 1e-13  # an eigenvalue this small, as a share of the largest, is rounding


class Squares(ABC):
    """A symmetric matrix G. Vectors that it multiplies are the lines of an array."""

    @staticmethod
    def of(rows: Floats) -> "Squares":
        return Wide.of(rows) if _is_wide(*rows.shape) else Gram(rows.T @ rows)

    @staticmethod
    def total(parts: Sequence["Squares"]) -> "Squares":
        rows = [part.rows for part in parts if isinstance(part, Wide)]
        grams = [part.matrix for part in parts if isinstance(part, Gram)]
        if not grams:
            return Squares.of(np.vstack(rows))
        return Gram(sum([*grams[1:], *(own.T @ own for own in rows)], grams[0]))

    @staticmethod
    def totals(parts: Sequence["Squares"], which: Iterable[Bools]) -> Iterator["Squares"]:
        """The total of the parts that each mask marks."""
        wide = [part for part in parts if isinstance(part, Wide)]
        heights = [len(part.kept) for part in wide]
        if len(wide) < len(parts) or not _is_wide(sum(heights), len(wide[0].columns)):
            return (Squares.total(list(compress(parts, mask))) for mask in which)
        whole = Wide.of(np.hstack([part.rows.T for part in wide]).T)
        return (replace(whole, kept=np.repeat(mask, heights).astype(float)) for mask in which)

    def __add__(self, later: "Squares") -> "Squares":
        return Squares.total([self, later])

    @abstractmethod
    def times(self, lines: Floats) -> Floats: ...

    @abstractmethod
    def among(self, columns: Ints) -> Floats:
        """The matrix of these columns alone."""

    @abstractmethod
    def taken(self, columns: Ints, scales: Floats) -> "Squares":
        """Of these columns, each times its scale."""

    @abstractmethod
    def beyond(self, others: "Squares", mixes: Floats, shared: Floats) -> "Squares":
        """Of what regression on other columns leaves, given its coefficients and products."""

    @abstractmethod
    def ridge(self, cross: Floats, penalties: Floats) -> Floats:
        """For each penalty, the b for which (G + penalty) b = cross."""

    @abstractmethod
    def posterior(self, variances: Floats, cross: Floats) -> tuple[Floats, Floats]:
        """The b for which (G + 1 / variances) b = cross, and each one's degrees of freedom."""


@dataclass(frozen=True)
class Gram(Squares):
    matrix: Floats

    def times(self, lines: Floats) -> Floats:
        return lines @ self.matrix

    def among(self, columns: Ints) -> Floats:
        return self.matrix.take(columns, axis=0).take(columns, axis=1)

    def taken(self, columns: Ints, scales: Floats) -> "Gram":
        return Gram(self.among(columns) * scales * scales[:, None])

    def beyond(self, others: Squares, mixes: Floats, shared: Floats) -> "Gram":
        return Gram(self.matrix - mixes.T @ shared)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        return spectrum(self.matrix)

    def ridge(self, cross: Floats, penalties: Floats) -> Floats:
        sizes, axes = self._spectrum
        return np.asarray(((cross @ axes) / (sizes + penalties[:, None])) @ axes.T)

    def posterior(self, variances: Floats, cross: Floats) -> tuple[Floats, Floats]:
        spreads = np.sqrt(variances)
        root = _inverse_root(self.matrix * spreads * spreads[:, None])
        return spreads * (root @ ((spreads * cross) @ root)), 1 - np.einsum("ij,ij->i", root, root)


@dataclass(frozen=True)
class Wide(Squares):
    """G is `rows' rows`, and is never formed. Folds share the rows, and seldom write them out."""

    shared: Floats  # a line for each column
    kept: Floats  # 1 for each of its rows that counts, else 0
    columns: Ints
    scales: Floats
    fitted: tuple[Floats, Floats] | None = None  # other columns, and how much of them to take off

    @staticmethod
    def of(rows: Floats) -> "Wide":
        height, width = rows.shape
        return Wide(np.ascontiguousarray(rows.T), np.ones(height), np.arange(width), np.ones(width))

    def _lines(self, columns: Ints | slice) -> Floats:
        lines = self.shared.take(self.columns[columns], axis=0)
        lines *= self.scales[columns, None]
        if self.fitted is not None:
            lines -= self.fitted[1][:, columns].T @ self.fitted[0]
        return np.multiply(lines, self.kept, out=lines)

    @cached_property
    def rows(self) -> Floats:
        return self._lines(slice(None)).T

    def times(self, lines: Floats) -> Floats:
        used = np.flatnonzero(np.atleast_2d(lines).any(axis=0))
        if 4 * len(used) > len(self.columns):
            return (lines @ self.rows.T) @ self.rows
        # The combination is at right angles to what was taken off, so that has no part in this.
        combined = lines[..., used] @ self._lines(used)
        return np.asarray((self.shared @ combined.T)[self.columns].T * self.scales)

    def among(self, columns: Ints) -> Floats:
        own = self._lines(columns)
        return own @ own.T

    def taken(self, columns: Ints, scales: Floats) -> "Wide":
        return replace(self, columns=self.columns[columns], scales=self.scales[columns] * scales)

    def beyond(self, others: Squares, mixes: Floats, shared: Floats) -> "Wide":
        assert isinstance(others, Wide)
        return replace(self, fitted=(others.rows.T, mixes))

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        return spectrum(self.rows @ self.rows.T)

    def ridge(self, cross: Floats, penalties: Floats) -> Floats:
        sizes, axes = self._spectrum
        along = ((self.rows @ cross) @ axes) / sizes
        return np.asarray(((along / (sizes + penalties[:, None])) @ axes.T) @ self.rows)

    def posterior(self, variances: Floats, cross: Floats) -> tuple[Floats, Floats]:
        spreads = np.sqrt(variances)
        rows, cross = self.rows * spreads, spreads * cross
        rows = _inverse_root(rows @ rows.T).T @ rows
        return spreads * (cross - (rows @ cross) @ rows), np.einsum("ij,ij->j", rows, rows)


def _is_wide(height: int, width: int) -> bool:
    return width > max(NARROW, 1.5 * height)


def spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues that are more than rounding, and their vectors."""
    sizes, axes = np.linalg.eigh(matrix)
    kept = sizes > DEPENDENT * sizes.max(initial=0.0)
    return sizes[kept], axes[:, kept]


def _inverse_root(matrix: Floats) -> Floats:
    """The triangle T for which TT' is the inverse of `1 + matrix`, which it overwrites."""
    matrix[np.diag_indices_from(matrix)] += 1.0
    return invert(lapack.dpotrf(matrix.T, overwrite_a=True)[0])
