"""The triangular factor of a set of rows: all that a fit or a search needs to know of them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats
from lmpick.linalg.lapack import absorb, triangulate

__all__ = ["RowRoot", "Triangle", "invert", "lengths", "stacked", "triangulate"]

CHUNK = 2048  # rows per QR call: narrow chunks then stay in cache
CHUNK_CELLS = 50_000  # with very few columns, more rows spread the cost of the call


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

    @staticmethod
    def empty(columns: int) -> "Triangle":
        return Triangle(np.zeros((0, columns + 1)), np.zeros(columns))

    def extended(self, matrix: Floats, weights: Floats | None = None) -> "Triangle":
        """The triangle with these rows added. Weights are positive."""
        if not len(matrix):
            return self
        origin = self.origin if self.n else np.average(matrix, axis=0, weights=weights)
        triangle, width = np.array(self.r, order="F"), len(origin) + 1
        step = max(CHUNK, CHUNK_CELLS // width, width)
        for start in range(0, len(matrix), step):
            chunk = matrix[start : start + step]
            fresh = np.empty((len(chunk), width), order="F")
            fresh[:, 0] = 1.0
            np.subtract(chunk, origin, out=fresh[:, 1:])
            if weights is not None:
                fresh *= np.sqrt(weights[start : start + step, None])
            triangle = stacked(triangle, fresh)
        log_weight = 0.0 if weights is None else float(np.log(weights).sum())
        return Triangle(
            triangle,
            origin,
            self.n + len(matrix),
            self.log_weight + log_weight,
            self.seen_with(matrix),
        )

    def __add__(self, other: "Triangle") -> "Triangle":
        """The triangle of the rows of both."""
        if not (self.n and other.n):
            return self if self.n else other
        triangle = stacked(self.r.copy("F"), other.about(self.origin), triangular=True)
        return Triangle(
            triangle,
            self.origin,
            self.n + other.n,
            self.log_weight + other.log_weight,
            self.seen if self.has_plenty else self.seen | other.seen,
        )

    @property
    def has_plenty(self) -> bool:
        """Whether there are known to be more than twice as many distinct rows as columns."""
        return len(self.seen) > 2 * len(self.origin)

    @property
    def distinct(self) -> int:
        """How many rows differ; once they are plenty, all count."""
        return self.n if self.has_plenty or not self.seen else len(self.seen)

    def df_residual(self, rank: int) -> int:
        return self.n - self.absorbed - rank

    def seen_with(self, matrix: Floats) -> frozenset[int]:
        """The hashes with those of these rows, which usually need only their first few."""
        seen, plenty, start = self.seen, 2 * len(self.origin) + 1, 0
        while len(seen) < plenty and start < len(matrix):
            stop = 2 * start + plenty
            rows = np.add(matrix[start:stop], 0.0, order="C")  # no negative zero
            # Not `hash`, which differs between processes.
            texts = set(rows.view(f"V{rows[0].nbytes}").ravel().tolist())
            seen |= set(map(zlib.crc32, texts))
            start = stop
        return seen

    def about(self, origin: Floats) -> Floats:
        """The triangle as it would be for another origin."""
        triangle = self.r.copy()
        triangle[0, 1:] += triangle[0, 0] * (self.origin - origin)
        return triangle

    def take(self, columns: Sequence[int]) -> "Triangle":
        """The triangle of these columns and the response."""
        chosen = np.array([*columns, len(self.origin) - 1])
        stack = np.asfortranarray(self.r[:, [0, *(chosen + 1)]])
        return replace(self, r=triangulate(stack), origin=self.origin[chosen])

    def system(self, intercept: bool) -> Floats:
        """A matrix with the columns' cross-products, centred if there is an intercept."""
        return self.r[1:, 1:] if intercept else self.about(0 * self.origin)[:, 1:]

    @property
    def means(self) -> Floats:
        means: Floats = self.origin + self.r[0, 1:] / self.r[0, 0]
        return means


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
        result: Floats = np.linalg.norm(matrix, axis=0)
    if (unsafe := (result < 1e-140) | (result > 1e140)).any():
        scale = np.abs(matrix).max(axis=0, initial=np.finfo(np.float64).tiny)
        return np.where(unsafe, scale * np.linalg.norm(matrix / scale, axis=0), result)
    return result


def invert(triangle: Floats) -> Floats:
    inverse: Floats = lapack.dtrtri(triangle)[0] if len(triangle) else triangle
    return inverse
