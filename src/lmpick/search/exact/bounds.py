"""Compiled lower bounds that look one or two columns ahead."""

import math

from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import (
    WIDTH,
    count_above,
    head,
    larger,
    load,
    peak,
    smaller,
    spread,
    store,
)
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
from lmpick.search.exact.tables import Table


@compiled
def drop_costs(inverse: Table, shared: Table, count: int) -> float:
    """Set what dropping each column alone adds to the RSS, and return the most."""
    dearest = spread(0.0)
    for start in range(0, count, WIDTH):
        right = load(inverse, RIGHT, start)
        cost = head(right * right / load(inverse, DIAGONAL, start), count - start, -1.0)
        store(shared, COST, start, cost)
        dearest = larger(cost, dearest)
    return float(peak(dearest))


@compiled
def narrow(node: Record, notes: Table, shared: Table, priced: int) -> bool:
    """Close in on the sizes that can still reach their cut. Return whether any is left."""
    smallest = larger(node.smallest, node.fixed + 1)
    largest = smaller(node.largest, node.fixed + node.free)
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
def two_can_reach(node: Record, gram: Table, shared: Table) -> bool:
    """Whether adding one column or two can reach the cut, or there is room for more.

    A pair with products g cannot gain `two` if its Gram matrix, less `gg' / two`, is positive
    definite. That test needs no division, and a dependent pair fails it.
    """
    if node.largest - node.fixed > 2:
        return True
    count = node.free
    one = node.fixed_rss - shared[CUT, node.fixed + 1]
    two = math.inf if node.largest == node.fixed + 1 else node.fixed_rss - shared[CUT, node.largest]
    if one <= 0 or two <= 0:
        return True
    reciprocal = 1.0 / two
    either = spread(1.0 / smaller(one, two))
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
    for start in range(0, count, WIDTH):
        scaled = load(gram, RIGHT, start) * spread(reciprocal)
        spare = load(shared, SCRATCH, start)
        worst = spread(-1.0)
        for row in range(start + 1, count):
            across = load(gram, MATRIX + row, start) - scaled * spread(gram[RIGHT, row])
            excess = across * across - spare * spread(shared[SCRATCH, row])
            worst = larger(
                head(excess, row - start, -1.0) if row < start + WIDTH else excess, worst
            )
        if count_above(spread(0.0), worst) < WIDTH:
            return True
    return False
