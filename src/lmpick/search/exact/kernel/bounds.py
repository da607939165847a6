"""Lower bounds that look one or two columns ahead."""

import math

from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    compiled,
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
from lmpick.search.exact.kernel.layout import (
    BAND,
    COST,
    CUT,
    DIAGONAL,
    LOWER,
    MATRIX,
    RIGHT,
    SCRATCH,
    SCRATCH_2,
    Record,
)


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
def is_essential(node: Record, shared: Table, column: int) -> bool:
    """Whether no live size can do without this column."""
    size = node.smallest
    while size <= node.largest and node.full_rss + shared[COST, column] > shared[CUT, size]:
        size += 1
    return bool(size > node.largest)


@compiled
def find_suspect(node: Record, gram: Table, shared: Table, given: int) -> int:
    """A column that may reach the cut alone or in a pair, or -1. There is room for two at most.

    With `given` = 1 the last column is fixed first, though `gram` is left as it is.

    A pair with products g cannot gain `two` if its Gram matrix, less `gg' / two`, is positive
    definite. That test needs no division, and a dependent pair fails it.
    """
    count, fixed = node.free - given, node.fixed + given
    pivot = MATRIX + count if given else RIGHT
    weight = 1.0 / gram[DIAGONAL, count] if given else 0.0
    effect = gram[RIGHT, count] if given else 0.0
    rss = node.fixed_rss - effect * effect * weight
    one = rss - shared[CUT, fixed + 1]
    two = math.inf if node.largest == fixed + 1 else rss - shared[CUT, node.largest]
    if one <= 0 or two <= 0:
        return 0
    reciprocal, either = spread(1.0 / two), spread(1.0 / smaller(one, two))
    for start in range(0, count, WIDTH):
        along = load(gram, pivot, start)
        right = load(gram, RIGHT, start) - along * spread(effect * weight)
        diagonal = load(gram, DIAGONAL, start) - along * along * spread(weight)
        store(shared, SCRATCH_2, start, right)
        store(shared, SCRATCH, start, diagonal - right * right * reciprocal)
        lane = first_not_negative(head(right * right * either - diagonal, count - start, -1.0))
        if lane < WIDTH:
            return int(start + lane)
    for band in range(0, count if two < math.inf else 0, BAND):
        end = smaller(band + BAND, count)
        for start in range(0, end, WIDTH):
            scaled = load(shared, SCRATCH_2, start) * reciprocal
            pivots = load(shared, SCRATCH, start)
            along, worst = load(gram, pivot, start) * spread(weight), spread(-1.0)
            for row in range(larger(start + 1, band), end):
                across = load(gram, MATRIX + row, start) - along * spread(gram[pivot, row])
                across = across - scaled * spread(shared[SCRATCH_2, row])
                excess = across * across - pivots * spread(shared[SCRATCH, row])
                if row < start + WIDTH:
                    excess = head(excess, row - start, -1.0)
                worst = larger(excess, worst)
            lane = first_not_negative(worst)
            if lane < WIDTH:
                return int(start + lane)
    return -1
