"""The compiled perspective cut.

Split the free columns' Gram matrix as `G = H + D`, with D diagonal and H positive definite. For
any x, with `u = g - Hx`, adding a set S of columns lowers the RSS by at most

    x'Hx + sum over j in S of u_j² / D_j

so k columns gain at most the k largest of these weights. The bound is valid whatever x is, and
tightest where x solves the perspective relaxation.
"""

import math

from lmpick.arrays import Floats
from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import WIDTH, count_above, head, load, spread, store, total
from lmpick.search.exact.layout import (
    CUT,
    DIAGONAL,
    LOWER,
    MATRIX,
    POINT,
    RANKED,
    RIDGE,
    RIGHT,
    SCRATCH,
    SHARE,
    SLACK,
    WEIGHT,
    Record,
)
from lmpick.search.exact.sides import copy_rows


@compiled
def enlarge_ridge(
    inverse: Floats, notes: Floats, shared: Floats, work: Floats, count: int, sweeps: int
) -> None:
    """Choose D afresh, by coordinate ascent on `sum(log D) + barrier * log det(G - D)`.

    `work` follows the inverse of `G - D`, so each step knows how far it may go.
    """
    copy_rows(inverse, work, MATRIX + count, count)
    for sweep in range(sweeps):
        for column in range(count):
            pivot = work[MATRIX + column, column]
            old = notes[RIDGE, column] if sweep else 0.0
            new = (old + 1.0 / pivot) * 0.8
            if sweep == 0:
                new = notes[RIDGE, column] * 0.9
            notes[RIDGE, column] = new
            factor = spread((new - old) / (1.0 - (new - old) * pivot))
            for start in range(0, count, WIDTH):
                store(shared, SCRATCH, start, load(work, MATRIX + column, start))
            for start in range(0, count, WIDTH):
                scaled = load(shared, SCRATCH, start) * factor
                for row in range(count):
                    change = scaled * spread(shared[SCRATCH, row])
                    store(work, MATRIX + row, start, load(work, MATRIX + row, start) + change)
    for column in range(count):
        notes[RIDGE, column] *= 0.999


@compiled
def relax(
    gram: Floats, notes: Floats, shared: Floats, count: int, price: float, sweeps: int
) -> float:
    """Move x towards the relaxation's solution, set the weights, and return `x'Hx`."""
    for start in range(0, count, WIDTH):
        slack = load(gram, RIGHT, start)
        for row in range(count):
            slack = slack - load(gram, MATRIX + row, start) * spread(notes[POINT, row])
        store(shared, SLACK, start, slack)
    for _ in range(sweeps):
        for column in range(count):
            old, ridge, diagonal = (
                notes[POINT, column],
                notes[RIDGE, column],
                gram[DIAGONAL, column],
            )
            pull = shared[SLACK, column] + diagonal * old
            excess = max(abs(pull) - math.sqrt(price * notes[SHARE, column] * ridge), 0.0)
            new = math.copysign(min(excess / (diagonal - ridge), abs(pull) / diagonal), pull)
            if new != old:
                notes[POINT, column] = new
                for start in range(0, count, WIDTH):
                    change = load(gram, MATRIX + column, start) * spread(new - old)
                    store(shared, SLACK, start, load(shared, SLACK, start) - change)
    base = spread(0.0)
    for start in range(0, count, WIDTH):
        point, ridge = load(notes, POINT, start), load(notes, RIDGE, start)
        left = load(shared, SLACK, start) + ridge * point
        store(shared, WEIGHT, start, head(left * left / ridge, count - start, -1.0))
        base = base + head(point * (load(gram, RIGHT, start) - left), count - start, 0.0)
    return float(total(base))


@compiled
def raise_bounds(node: Record, notes: Floats, shared: Floats, base: float) -> float:
    """Apply the cut to every live size. Return the weight below which a column cannot enter."""
    count = node.free
    for column in range(count):
        shared[RANKED, column] = math.inf
    for column in range(count):
        weight = shared[WEIGHT, column]
        rank = 0
        for start in range(0, count, WIDTH):
            rank += count_above(load(shared, WEIGHT, start), spread(weight))
        shared[RANKED, rank] = weight
    bound = node.fixed_rss - base
    weight = entry = math.inf
    for size in range(node.fixed + 1, node.largest + 1):
        weight = min(weight, shared[RANKED, size - node.fixed - 1])  # ties share a rank
        bound -= weight
        notes[LOWER, size] = max(notes[LOWER, size], bound)
        if size >= node.smallest and notes[LOWER, size] <= shared[CUT, size]:
            entry = min(entry, weight - (shared[CUT, size] - bound))
    return entry
