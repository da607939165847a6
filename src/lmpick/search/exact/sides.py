"""Compiled updates of a Gram matrix or its inverse.

The two mirror each other. Fixing a column is a Schur complement of the Gram matrix and only
deletes from the inverse; dropping one is a Schur complement of the inverse and only deletes from
the Gram matrix. Either way the column is first moved to the last place.
"""

from lmpick.arrays import Floats
from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import WIDTH, load, spread, store
from lmpick.search.exact.layout import COLUMN_NOTES, DIAGONAL, MATRIX, RIGHT


@compiled
def exchange(
    gram: Floats, inverse: Floats, notes: Floats, count: int, one: int, other: int
) -> None:
    """Let two free columns change places."""
    if one == other:
        return
    for side in (gram, inverse):
        for start in range(0, count, WIDTH):
            moved = load(side, MATRIX + one, start)
            store(side, MATRIX + one, start, load(side, MATRIX + other, start))
            store(side, MATRIX + other, start, moved)
        for row in range(MATRIX + count):
            side[row, one], side[row, other] = side[row, other], side[row, one]
    for row in range(COLUMN_NOTES):
        notes[row, one], notes[row, other] = notes[row, other], notes[row, one]


@compiled
def copy_rows(source: Floats, target: Floats, rows: int, count: int) -> None:
    for start in range(0, count, WIDTH):
        for row in range(rows):
            store(target, row, start, load(source, row, start))


@compiled
def eliminate(source: Floats, target: Floats, last: int) -> float:
    """Pivot on the last column. Return the change in the RSS."""
    reciprocal = 1.0 / source[DIAGONAL, last]
    right = source[RIGHT, last]
    for start in range(0, last, WIDTH):
        pivot = load(source, MATRIX + last, start)
        scaled = pivot * spread(reciprocal)
        store(target, RIGHT, start, load(source, RIGHT, start) - scaled * spread(right))
        store(target, DIAGONAL, start, load(source, DIAGONAL, start) - scaled * pivot)
        for row in range(last):
            change = scaled * spread(source[MATRIX + last, row])
            store(target, MATRIX + row, start, load(source, MATRIX + row, start) - change)
    return float(right * right * reciprocal)
