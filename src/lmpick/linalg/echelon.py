"""Householder QR that keeps the columns in order and passes over the dependent ones."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats, Ints

# Without pivoting LAPACK cannot skip a column, so work past a dependent one is wasted.
# Panels bound that waste.
PANEL = 64


@dataclass(frozen=True)
class Echelon:
    """`Q' @ matrix`, where the `kept` columns of the first `rank` rows are upper triangular."""

    rotated: Floats
    kept: Ints

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def triangle(self) -> Floats:
        return self.rotated[: self.rank, self.kept]


def echelon(matrix: Floats, floors: Floats) -> Echelon:
    """Triangulate the first `len(floors)` columns and carry the others along.

    A column is kept if the part of it that earlier columns leave is longer than its floor.
    """
    work = np.array(matrix, order="F")
    kept: list[int] = []
    start, count = 0, len(floors)
    while start < count and len(kept) < len(work):
        rank = len(kept)
        stop = min(start + PANEL, count, start + len(work) - rank)
        packed, tau, _, _ = lapack.dgeqrf(work[rank:, start:stop])
        weak = np.flatnonzero(np.abs(packed.diagonal()) <= floors[start:stop])
        good = int(weak[0]) if len(weak) else stop - start
        if good:
            rest = work[rank:, start + good :]
            if rest.size and tau[:good].any():
                space = PANEL * (rest.shape[1] + PANEL + 1)
                rest[:] = lapack.dormqr("L", "T", packed[:, :good], tau[:good], rest, space)[0]
            work[rank:, start : start + good] = np.triu(packed[:, :good])
            kept.extend(range(start, start + good))
        start += good + bool(len(weak))
    return Echelon(work, np.array(kept, dtype=np.int64))
