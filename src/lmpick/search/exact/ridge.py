"""The diagonal D of the perspective cut. The larger it is, the tighter the cut."""

import math

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats
from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import WIDTH, load, smaller, store
from lmpick.search.exact.layout import DIAGONAL, FLAT, MATRIX, RIDGE, SCRATCH, USE, WEIGHT, Record
from lmpick.search.exact.sides import add_outer, copy_side
from lmpick.search.exact.tables import Table

BARRIER = 0.3
# One choice of D takes the cube of this in operations, and cannot be interrupted.
WIDEST = 600


def first_ridge(inverse: Floats) -> Floats:
    """The largest multiple of what is each column's own that leaves `G - D` positive definite."""
    count, scale = len(inverse), np.sqrt(inverse.diagonal())
    unit_diagonal = inverse / scale / scale[:, None]
    largest = float(np.linalg.norm(unit_diagonal, np.inf))
    if 1 < count <= 2 * WIDEST:
        values, *_, failed = lapack.dsyevr(unit_diagonal, False, "I", il=count, iu=count)
        largest = largest if failed else values[0]
    ridge: Floats = 0.99 / (largest * scale**2)
    return ridge


@compiled
def enlarge_ridge(node: Record, inverse: Table, notes: Table, shared: Table, work: Table) -> None:
    """Improve D by a pass of coordinate ascent on `sum(worth * log D) + BARRIER * log det(G - D)`.

    A column's worth is highest where the relaxation is undecided about it. `work` follows the
    inverse of `G - D`: a first pass builds the old D up from zero, and so each step of the second
    knows how far it may go.
    """
    count = node.free
    copy_side(inverse, work, count)
    growth = 0.0
    for step in range(2 * count):
        column = step if step < count else step - count
        pivot = work[DIAGONAL, column]
        if step < count:
            rise = shared[FLAT, column] = 0.97 * notes[RIDGE, column]
        else:
            use, closeness = shared[USE, column], shared[WEIGHT, column] / node.price
            closeness = smaller(closeness, 1 / closeness)
            worth = 4 * use * (1 - use) + 0.6 * closeness * closeness + 0.12
            rise = (worth / pivot - BARRIER * shared[FLAT, column]) / (worth + BARRIER)
            shared[FLAT, column] += rise
        spare = 1 - rise * pivot
        growth += pivot / spare if spare > 0 else math.inf
        for start in range(0, column, WIDTH):
            store(shared, SCRATCH, start, load(work, MATRIX + column, start))
        shared[SCRATCH, column] = pivot
        for row in range(column + 1, count):
            shared[SCRATCH, row] = work[MATRIX + row, column]
        add_outer(work, work, count, shared, SCRATCH, rise / spare)
    # Taking a thousandth off D covers the rounding in `work`, unless that grew too large.
    if growth * count < 1e12:
        for column in range(count):
            notes[RIDGE, column] = 0.999 * shared[FLAT, column]
