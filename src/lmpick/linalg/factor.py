"""The triangular factor of a set of rows: all that a fit or a search needs to know of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats

CHUNK = 2048  # rows per QR call: narrow chunks then stay in cache


@dataclass(frozen=True)
class Factor:
    """R of `sqrt(w) [1, columns - origin]`. The response is the last column.

    The origin lies near the mean, so a large offset costs no digits. The column of ones keeps
    what is left of the mean, which lets two factors merge without rounding either mean.
    """

    triangle: Floats  # at most as many rows as columns
    origin: Floats
    n: int = 0
    log_weight: float = 0.0  # the sum of log w, for the likelihood

    @staticmethod
    def empty(columns: int) -> "Factor":
        return Factor(np.zeros((0, columns + 1)), np.zeros(columns))

    def extended(self, matrix: Floats, weights: Floats | None = None) -> "Factor":
        """The factor with these rows added. Weights are positive."""
        if not len(matrix):
            return self
        origin = self.origin if self.n else np.average(matrix, axis=0, weights=weights)
        triangle, width = self.triangle, len(origin) + 1
        step = max(CHUNK, 8 * width)
        for start in range(0, len(matrix), step):
            chunk = matrix[start : start + step]
            stack = np.empty((len(triangle) + len(chunk), width), order="F")
            stack[: len(triangle)] = triangle
            fresh = stack[len(triangle) :]
            fresh[:, 0] = 1.0
            np.subtract(chunk, origin, out=fresh[:, 1:])
            if weights is not None:
                fresh *= np.sqrt(weights[start : start + step, None])
            triangle = triangulate(stack)
        log_weight = 0.0 if weights is None else float(np.log(weights).sum())
        return Factor(triangle, origin, self.n + len(matrix), self.log_weight + log_weight)

    def __add__(self, other: "Factor") -> "Factor":
        """The factor of the rows of both."""
        if not (self.n and other.n):
            return self if self.n else other
        stack = np.asfortranarray(np.vstack([self.triangle, other.about(self.origin)]))
        return Factor(
            triangulate(stack), self.origin, self.n + other.n, self.log_weight + other.log_weight
        )

    def about(self, origin: Floats) -> Floats:
        """The triangle as it would be for another origin."""
        triangle = self.triangle.copy()
        triangle[0, 1:] += triangle[0, 0] * (self.origin - origin)
        return triangle

    def take(self, columns: Sequence[int]) -> "Factor":
        """The factor of these columns and the response."""
        chosen = np.array([*columns, len(self.origin) - 1])
        stack = np.asfortranarray(self.triangle[:, [0, *(chosen + 1)]])
        return Factor(triangulate(stack), self.origin[chosen], self.n, self.log_weight)

    def system(self, intercept: bool) -> Floats:
        """A matrix with the columns' cross-products, centred if there is an intercept."""
        return self.triangle[1:, 1:] if intercept else self.about(0 * self.origin)[:, 1:]

    @property
    def means(self) -> Floats:
        means: Floats = self.origin + self.triangle[0, 1:] / self.triangle[0, 0]
        return means


def triangulate(stack: Floats) -> Floats:
    """R of a Fortran-ordered matrix, which is overwritten."""
    rank = min(stack.shape)
    packed, _, _ = lapack.dgeqrt(min(rank, 16 if rank < 256 else 96), stack, overwrite_a=True)
    triangle: Floats = np.triu(packed[:rank])
    return triangle


def lengths(matrix: Floats) -> Floats:
    """Euclidean lengths of the columns, safe from underflow."""
    scale = np.abs(matrix).max(axis=0, initial=np.finfo(np.float64).tiny)
    result: Floats = scale * np.linalg.norm(matrix / scale, axis=0)
    return result


def invert(triangle: Floats) -> Floats:
    inverse: Floats = lapack.dtrtri(triangle)[0] if len(triangle) else triangle
    return inverse
