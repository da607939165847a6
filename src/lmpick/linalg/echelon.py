"""Householder QR that keeps the columns in order and passes over the dependent ones."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats, Ints
from lmpick.linalg.lapack import triangulate

# Without pivoting LAPACK cannot skip a column, so work past a dependent one is wasted.
# Panels bound that waste.
PANEL = 64
STEP = 16  # columns whose zeros are looked for together


@dataclass(frozen=True)
class Echelon:
    """`Q' @ matrix`, where the `kept` columns of the first `rank` rows are upper triangular."""

    rotated: Floats
    kept: Ints

    @property
    def rank(self) -> int:
        return len(self.kept)

    @property
    def is_leading(self) -> bool:
        """Whether no column was passed over before the last that was kept."""
        return not self.rank or self.kept[-1] == self.rank - 1

    @property
    def triangle(self) -> Floats:
        return self.rotated[: self.rank, slice(self.rank) if self.is_leading else self.kept]


def echelon(matrix: Floats, tolerances: Floats, *, overwrite: bool = False) -> Echelon:
    """Triangulate the first `len(tolerances)` columns and carry the others along.

    A column is kept if the part of it that earlier columns leave is longer than its floor.
    """
    work = np.asfortranarray(matrix) if overwrite else np.array(matrix, order="F")
    kept: list[int] = []
    start, count = 0, len(tolerances)
    depths = _depths(work[:, :count])
    while start < count and len(kept) < len(work):
        rank = len(kept)
        stop = min(start + PANEL, count, start + len(work) - rank)
        rows = slice(rank, max(depths[stop - 1], rank + stop - start))
        packed, tau, _, _ = lapack.dgeqrf(work[rows, start:stop])
        weak = np.flatnonzero(np.abs(packed.diagonal()) <= tolerances[start:stop])
        good = int(weak[0]) if len(weak) else stop - start
        if good:
            rest = work[rows, start + good :]
            if rest.size and tau[:good].any():
                space = PANEL * (rest.shape[1] + PANEL + 1)
                rest[:] = lapack.dormqr("L", "T", packed[:, :good], tau[:good], rest, space)[0]
            work[rows, start : start + good] = np.triu(packed[:, :good])
            kept.extend(range(start, start + good))
        start += good + bool(len(weak))
    return Echelon(work, np.array(kept, dtype=np.int64))


def staircase_root(matrix: Floats, *, overwrite: bool = False) -> Floats:
    """R of a matrix that is nearly triangular, as a triangle is without a few of its columns.

    It costs as the square of the width, where plain QR costs as the cube.
    """
    height, width = matrix.shape
    if width < 4 * PANEL or np.mean(_depths(matrix)) - width / 2 > height / 4:
        return triangulate(np.array(matrix, order="F"))
    return echelon(matrix, np.full(width, -1.0), overwrite=overwrite).rotated[:width]


def _depths(matrix: Floats) -> list[int]:
    """For each column, a row from which it and all earlier columns are zero."""
    height, width = matrix.shape
    if width <= PANEL or not height or matrix[-1, :PANEL].any():
        return [height] * width
    depths, depth = [], 0
    for start in range(0, width, STEP):
        filled = np.flatnonzero(matrix[depth:, start : start + STEP].any(axis=1))
        depth += int(filled[-1]) + 1 if len(filled) else 0
        depths += [depth] * STEP
    return depths[:width]
