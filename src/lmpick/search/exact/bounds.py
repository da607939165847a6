"""Compiled lower bounds that look one or two columns ahead."""

import math

from lmpick.arrays import Floats
from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import WIDTH, count_above, head, larger, load, spread, store
from lmpick.search.exact.layout import (
    COST,
    CUT,
    DIAGONAL,
    LOWER,
    MATRIX,
    RIGHT,
    SCRATCH,
    Record,
)


@compiled
def price_columns(side: Floats, shared: Floats, count: int) -> None:
    """How much each column alone changes the RSS."""
    for start in range(0, count, WIDTH):
        right = load(side, RIGHT, start)
        change = right * right / load(side, DIAGONAL, start)
        store(shared, COST, start, head(change, count - start, -1.0))


@compiled
def narrow(node: Record, notes: Floats, shared: Floats, priced: bool) -> bool:
    """Close in on the sizes that can still reach their cut. Return whether any is left."""
    smallest = max(node.smallest, node.fixed + 1)
    largest = min(node.largest, node.fixed + node.free)
    size = largest
    while smallest <= largest:
        room = shared[CUT, size] - node.full_rss
        alive = room >= 0 and notes[LOWER, size] <= shared[CUT, size]
        if alive and priced:
            # A column that costs more than the room cannot be dropped, and must fit in the size.
            kept = 0
            for start in range(0, node.free, WIDTH):
                kept += count_above(load(shared, COST, start), spread(room))
            alive = kept <= size - node.fixed
        if alive and size == smallest:
            break
        if alive:
            size = smallest
        elif size == largest:
            largest -= 1
            size = largest
        else:
            smallest += 1
            size = smallest
    node.smallest, node.largest = smallest, largest
    return bool(smallest <= largest)


@compiled
def two_can_gain(gram: Floats, shared: Floats, count: int, one: float, two: float) -> bool:
    """Whether one column can lower the RSS by `one`, or a pair by `two`.

    A pair falls short if its Gram matrix, less `gg' / two`, is positive definite. That test needs
    no division, and a dependent pair fails it.
    """
    if one <= 0 or two <= 0:
        return True
    reciprocal = 1.0 / two
    either = spread(1.0 / min(one, two))
    short = 0
    for start in range(0, count, WIDTH):
        right, diagonal = load(gram, RIGHT, start), load(gram, DIAGONAL, start)
        square = right * right
        store(shared, SCRATCH, start, diagonal - square * spread(reciprocal))
        short += count_above(head(diagonal - square * either, count - start, 0.0), spread(0.0))
    if short < count:
        return True
    if two == math.inf:
        return False
    worst = spread(-1.0)
    for start in range(0, count, WIDTH):
        scaled = load(gram, RIGHT, start) * spread(reciprocal)
        spare = load(shared, SCRATCH, start)
        for row in range(start + 1, count):
            across = load(gram, MATRIX + row, start) - scaled * spread(gram[RIGHT, row])
            excess = across * across - spare * spread(shared[SCRATCH, row])
            worst = larger(head(excess, row - start, -1.0), worst)
    return bool(count_above(spread(0.0), worst) < WIDTH)
