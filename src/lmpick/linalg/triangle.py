"""The triangular factor of a set of rows: all that a fit or a search needs to know of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats, Ints
from lmpick.linalg.cholesky import cholesky_root
from lmpick.linalg.columns import Columns
from lmpick.linalg.echelon import staircase_root
from lmpick.linalg.lapack import absorb, triangulate

__all__ = ["RowRoot", "Tally", "Triangle", "invert", "lengths", "stacked", "triangulate"]

CHUNK = 2048  # rows per QR call: narrow chunks then stay in cache
CHUNK_CELLS = 50_000  # with very few columns, more rows spread the cost of the call
PRODUCT_CELLS = 2**20  # per call for cross-products
FEWEST_PRODUCT_CELLS = 20_000  # on fewer, their guard costs more than they save
SAMPLED_ROWS = 31  # for a first origin


@dataclass(frozen=True)
class Tally:
    """What a triangle knows of its rows, apart from their sums of squares."""

    columns: int
    n: int
    log_weight: float
    seen: frozenset[int]

    @staticmethod
    def of(x: Columns, response: Floats, weights: Floats | None) -> "Tally":
        """The hashes are usually those of the first few rows alone."""
        seen, plenty, start = set[int](), 2 * (x.width + 1) + 1, 0
        while len(seen) < plenty and start < x.height:
            rows = slice(start, 2 * start + plenty)
            seen.update(np.unique(x.take(rows).fingerprints(response[rows])).tolist())
            start = rows.stop
        log_weight = 0.0 if weights is None else float(np.log(weights).sum())
        return Tally(x.width + 1, x.height, log_weight, frozenset(seen))

    @property
    def has_plenty(self) -> bool:
        """Whether there are known to be more than twice as many distinct rows as columns."""
        return len(self.seen) > 2 * self.columns

    def __add__(self, other: "Tally") -> "Tally":
        seen = self.seen if self.has_plenty else self.seen | other.seen
        return Tally(self.columns, self.n + other.n, self.log_weight + other.log_weight, seen)

    def triangle(self, r: Floats, origin: Floats) -> "Triangle":
        return Triangle(r, origin, self.n, self.log_weight, self.seen)


@dataclass(frozen=True)
class Triangle:
    """R of `sqrt(w) [1, columns - origin]`. The response is the last column.

    The origin lies near the mean, so a large offset costs no digits. The column of ones keeps
    what is left of the mean, which lets two triangles merge without rounding either mean.
    """

    r: Floats  # at most as many rows as columns
    origin: Floats
    n: int = 0
    log_weight: float = 0.0  # the sum of log w, for the likelihood
    seen: frozenset[int] = frozenset()  # hashes of distinct rows, until they are plenty
    absorbed: int = 0  # the degrees of freedom that absorbed factors have taken
    unabsorbed: Floats | None = None  # with such factors, the columns' centred lengths before

    @staticmethod
    def empty(columns: int) -> "Triangle":
        return Triangle(np.zeros((0, columns + 1)), np.zeros(columns))

    def extended(self, matrix: Floats, weights: Floats | None = None) -> "Triangle":
        """The triangle with these rows added. Weights are positive."""
        return self.with_rows(Columns.of(matrix[:, :-1]), matrix[:, -1], weights)

    def with_rows(self, x: Columns, response: Floats, weights: Floats | None) -> "Triangle":
        """By cross-products where their guard allows, and else by Householder QR."""
        if not x.height:
            return self
        rows, upper = _Rows(x, response, weights), np.array(self.r, order="F")
        quick = rows.by_products()
        origin = self.origin if self.n else rows.means() if quick is None else quick.means
        if quick is None:
            for piece in rows.pieces(origin, max(CHUNK, CHUNK_CELLS // (x.width + 2), x.width + 2)):
                upper = stacked(upper, piece)
        else:
            moved = quick.about(origin)
            upper = stacked(upper, moved, triangular=True) if self.n else moved
        return (self.tally + Tally.of(x, response, weights)).triangle(upper, origin)

    def __add__(self, other: "Triangle") -> "Triangle":
        """The triangle of the rows of both."""
        if not (self.n and other.n):
            return self if self.n else other
        triangle = stacked(self.r.copy("F"), other.about(self.origin), triangular=True)
        return (self.tally + other.tally).triangle(triangle, self.origin)

    @property
    def tally(self) -> Tally:
        return Tally(len(self.origin), self.n, self.log_weight, self.seen)

    @property
    def distinct(self) -> int:
        """How many rows differ; once they are plenty, all count."""
        return self.n if self.tally.has_plenty or not self.seen else len(self.seen)

    def df_residual(self, rank: int) -> int:
        return self.n - self.absorbed - rank

    def about(self, origin: Floats) -> Floats:
        """The triangle as it would be for another origin."""
        triangle = self.r.copy("K")
        triangle[0, 1:] += triangle[0, 0] * (self.origin - origin)
        return triangle

    def take(self, columns: Sequence[int]) -> "Triangle":
        """The triangle of these columns and the response."""
        chosen = np.array([*columns, len(self.origin) - 1])
        r = staircase_root(self.r[:, np.append(0, chosen + 1)], overwrite=True)
        before = None if self.unabsorbed is None else self.unabsorbed[chosen]
        return replace(self, r=r, origin=self.origin[chosen], unabsorbed=before)

    def combined(self, mapping: Floats) -> "Triangle":
        """The triangle of `[columns, response] @ mapping`."""
        r = triangulate(np.asfortranarray(np.c_[self.r[:, 0], self.r[:, 1:] @ mapping]))
        before = None if self.unabsorbed is None else self.unabsorbed @ np.abs(mapping)
        return replace(self, r=r, origin=self.origin @ mapping, unabsorbed=before)

    def after_absorbing(self, coefficients: int, before: Floats) -> "Triangle":
        """For rows from which factors' effects were taken out, and the means were not.

        The factors span the ones. So the columns count as centred, with no intercept to fit.
        """
        means = self.means
        return Triangle(
            self.about(means), means, self.n, self.log_weight, frozenset(), coefficients, before
        )

    @property
    def total_unabsorbed(self) -> float | None:
        return None if self.unabsorbed is None else float(self.unabsorbed[-1] ** 2)

    def centre(self, intercept: bool) -> Floats:
        """The point from which a fit measures the columns."""
        return self.origin * (intercept or self.absorbed > 0)

    def system(self, intercept: bool) -> Floats:
        """A matrix with the columns' cross-products, centred if there is an intercept."""
        return self.r[1:, 1:] if intercept or self.absorbed else self.uncentred

    @property
    def uncentred(self) -> Floats:
        return self.about(0 * self.origin)[:, 1:]

    @property
    def means(self) -> Floats:
        means: Floats = self.origin + self.r[0, 1:] / self.r[0, 0]
        return means


@dataclass(frozen=True)
class _Rows:
    """Rows on their way into a triangle."""

    x: Columns
    response: Floats
    weights: Floats | None

    def means(self) -> Floats:
        weights = np.ones(self.x.height) if self.weights is None else self.weights
        means: Floats = np.append(self.x.cross(weights), weights @ self.response) / weights.sum()
        return means

    def pieces(self, origin: Floats, step: int) -> Iterator[Floats]:
        """`sqrt(w) [1, columns - origin]`, some rows at a time. Each overwrites the last."""
        height, width = self.x.height, self.x.width + 2
        step = -(-height // max(1, round(height / step)))
        space = np.empty(step * width)
        for start in range(0, height, step):
            rows = slice(start, start + step)
            x = self.x if step == height else self.x.take(rows)
            piece = space[: x.height * width].reshape(width, -1).T
            piece[:, 0] = 1.0
            x.write(piece[:, 1:-1], origin[:-1])
            np.subtract(self.response[rows], origin[-1], out=piece[:, -1])
            if self.weights is not None:
                piece *= np.sqrt(self.weights[rows, None])
            yield piece

    def by_products(self) -> Triangle | None:
        height, width = self.x.height, self.x.width + 2
        if height < 2 * width or height * width < FEWEST_PRODUCT_CELLS:
            return None
        # A median is near enough to the mean, and turns a constant column into exact zeros.
        sample = slice(0, None, max(1, height // SAMPLED_ROWS))
        values = np.vstack([self.x.take(sample).dense().T, self.response[sample]])
        origin = np.sort(values)[:, values.shape[1] // 2]
        step = max(PRODUCT_CELLS // width, CHUNK)

        def are_zero(places: Ints) -> bool:
            if not places[0]:  # the weights underflowed
                return False
            constant, shift = self.x.select(places - 1), origin[places - 1]
            return not any(
                (constant.take(slice(start, start + step)).dense() != shift).any()
                for start in range(0, height, step)
            )

        def remeasure(combination: Floats) -> tuple[Floats, float]:
            cross, square = np.zeros(width), 0.0
            for piece in self.pieces(origin, step):
                combined = piece @ combination
                cross, square = cross + combined @ piece, square + float(combined @ combined)
            return cross, square

        with np.errstate(all="ignore"):  # the guard sees what overflowed
            products = reduce(np.add, (piece.T @ piece for piece in self.pieces(origin, step)))
            root = cholesky_root(products, products.diagonal(), are_zero, remeasure)
        return None if root is None else Triangle(root, origin)


@dataclass(frozen=True)
class RowRoot:
    """R of some rows as they are, with no centring: a mergeable root of their cross-products."""

    r: Floats

    @staticmethod
    def of(rows: Floats) -> "RowRoot":
        r = rows[:0]
        for start in range(0, len(rows) if rows.shape[1] else 0, CHUNK):
            r = stacked(r, np.array(rows[start : start + CHUNK], order="F"))
        return RowRoot(r)

    @staticmethod
    def of_scores(rows: Floats) -> "RowRoot":
        """Twice as fast where the columns are nearly orthogonal, so that squaring costs little."""
        with np.errstate(all="ignore"):
            products = rows.T @ rows
        if products.size and np.isfinite(products).all():
            sizes = np.linalg.eigvalsh(products)
            if sizes[0] > max(1e-3 * sizes[-1], 1e-280):
                return RowRoot(np.linalg.cholesky(products).T.astype(np.float64))
        return RowRoot.of(rows)

    def __add__(self, other: "RowRoot") -> "RowRoot":
        return RowRoot.of(np.vstack([self.r, other.r]))


def stacked(triangle: Floats, rows: Floats, *, triangular: bool = False) -> Floats:
    """R of a triangle above more rows. Both may be overwritten."""
    if len(triangle) == rows.shape[1]:
        return absorb(triangle, rows, triangular=triangular)
    return triangulate(np.vstack([triangle, rows]) if len(triangle) else rows)


def lengths(matrix: Floats) -> Floats:
    """Euclidean lengths of the columns, safe from underflow and overflow."""
    with np.errstate(over="ignore", under="ignore"):
        result: Floats = np.sqrt(np.einsum("i...,i...->...", matrix, matrix))
    unsafe = (result < 1e-140) | (result > 1e140)
    if unsafe.any() and matrix[..., unsafe].any():
        scale = np.abs(matrix).max(axis=0, initial=np.finfo(np.float64).tiny)
        return np.where(unsafe, scale * np.linalg.norm(matrix / scale, axis=0), result)
    return result


def invert(triangle: Floats) -> Floats:
    inverse: Floats = lapack.dtrtri(triangle)[0] if len(triangle) else triangle
    return inverse
