"""Compiled lower bounds that look one or two columns ahead."""

import math

from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import (
    WIDTH,
    count_above,
    first_not_negative,
    head,
    larger,
    load,
    peak,
    smaller,
    spread,
    store,
)
from lmpick.search.exact.layout import (
    BAND,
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
    definite. That test needs no division, and a dependent pair fails it. A column that fails
    becomes the node's suspect.
    """
    node.suspect = -1
    if node.largest - node.fixed > 2:
        return True
    count = node.free
    one = node.fixed_rss - shared[CUT, node.fixed + 1]
    two = math.inf if node.largest == node.fixed + 1 else node.fixed_rss - shared[CUT, node.largest]
    if one <= 0 or two <= 0:
        return True
    reciprocal, either = spread(1.0 / two), spread(1.0 / smaller(one, two))
    for start in range(0, count, WIDTH):
        right, diagonal = load(gram, RIGHT, start), load(gram, DIAGONAL, start)
        store(shared, SCRATCH, start, diagonal - right * right * reciprocal)
        lane = first_not_negative(head(right * right * either - diagonal, count - start, -1.0))
        if lane < WIDTH:
            node.suspect = start + lane
            return True
    for band in range(0, count if two < math.inf else 0, BAND):
        end = smaller(band + BAND, count)
        for start in range(0, end, WIDTH):
            scaled, spare = load(gram, RIGHT, start) * reciprocal, load(shared, SCRATCH, start)
            worst = spread(-1.0)
            for row in range(larger(start + 1, band), end):
                across = load(gram, MATRIX + row, start) - scaled * spread(gram[RIGHT, row])
                excess = across * across - spare * spread(shared[SCRATCH, row])
                if row < start + WIDTH:
                    excess = head(excess, row - start, -1.0)
                worst = larger(excess, worst)
            lane = first_not_negative(worst)
            if lane < WIDTH:
                node.suspect = start + lane
                return True
    return False
