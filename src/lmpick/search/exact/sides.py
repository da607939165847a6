"""Compiled updates of a Gram matrix or its inverse.

The two mirror each other. Fixing a column is a Schur complement of the Gram matrix and only
deletes from the inverse; dropping one is a Schur complement of the inverse and only deletes from
the Gram matrix. Either way the column is first moved to the last place.
"""

from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import WIDTH, larger, load, smaller, spread, store
from lmpick.search.exact.layout import BAND, COLUMN_NOTES, DIAGONAL, MATRIX, RIGHT
from lmpick.search.exact.tables import Table


@compiled
def exchange(gram: Table, inverse: Table, notes: Table, count: int, early: int, late: int) -> None:
    """Let two free columns change places."""
    if early == late:
        return
    one, other = MATRIX + early, MATRIX + late
    for side in (gram, inverse):
        for place in range(early):
            side[one, place], side[other, place] = side[other, place], side[one, place]
        for place in range(early + 1, late):
            row = MATRIX + place
            side[row, early], side[other, place] = side[other, place], side[row, early]
        for row in range(other + 1, MATRIX + count):
            side[row, early], side[row, late] = side[row, late], side[row, early]
        for row in range(MATRIX):
            side[row, early], side[row, late] = side[row, late], side[row, early]
    for row in range(COLUMN_NOTES):
        notes[row, early], notes[row, late] = notes[row, late], notes[row, early]


@compiled
def copy_side(source: Table, target: Table, count: int) -> None:
    for row in range(MATRIX + count):
        for start in range(0, count if row < MATRIX else row - MATRIX, WIDTH):
            store(target, row, start, load(source, row, start))


@compiled
def add_outer(
    source: Table, target: Table, count: int, table: Table, row: int, factor: float
) -> None:
    """Add `factor` times the outer product of `table[row]` to the matrix and its diagonal."""
    for band in range(0, count, BAND):
        end = smaller(band + BAND, count)
        for start in range(0, end, WIDTH):
            across = load(table, row, start)
            scaled = across * spread(factor)
            if start >= band:
                store(target, DIAGONAL, start, load(source, DIAGONAL, start) + scaled * across)
            for below in range(larger(start + 1, band), end):
                change = scaled * spread(table[row, below])
                store(target, MATRIX + below, start, load(source, MATRIX + below, start) + change)


@compiled
def eliminate(source: Table, target: Table, last: int) -> float:
    """Pivot on the last column. Return the change in the RSS."""
    reciprocal, right = 1.0 / source[DIAGONAL, last], source[RIGHT, last]
    for start in range(0, last, WIDTH):
        change = load(source, MATRIX + last, start) * spread(right * reciprocal)
        store(target, RIGHT, start, load(source, RIGHT, start) - change)
    add_outer(source, target, last, source, MATRIX + last, -reciprocal)
    return float(right * right * reciprocal)
