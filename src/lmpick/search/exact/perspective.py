"""The compiled perspective cut.

Split the free columns' Gram matrix as `G = H + D`, with D diagonal and H positive definite. For
any x, with `u = g - Hx`, adding a set S of columns lowers the RSS by at most

    x'Hx + sum over j in S of u_j² / D_j

so k columns gain at most the k largest of these weights. The bound is valid whatever x is, and
tightest where x solves the perspective relaxation.
"""

import math

from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import (
    WIDTH,
    count_above,
    head,
    larger,
    load,
    smaller,
    spread,
    square_root,
    store,
    total,
)
from lmpick.search.exact.layout import (
    BY_UNIT,
    CUT,
    DIAGONAL,
    FLAT,
    LOWER,
    MATRIX,
    POINT,
    RIDGE,
    RIGHT,
    SCRATCH,
    SHARE,
    SLACK,
    STEEP,
    THRESHOLD,
    UNIT,
    USE,
    WEIGHT,
    WIDTHS,
    Record,
)
from lmpick.search.exact.tables import Table

# x is inherited, so a node that stops short still helps its children. The first has further to go,
# and its bound is the one that a search cut short reports.
MOST_SWEEPS, MOST_FIRST_SWEEPS = 12, 200


@compiled
def average_by_unit(notes: Table, shared: Table, row: int, count: int) -> None:
    for column in range(count):
        shared[BY_UNIT, int(notes[UNIT, column])] = 0.0
    for column in range(count):
        shared[BY_UNIT, int(notes[UNIT, column])] += shared[row, column]
    for column in range(count):
        unit = int(notes[UNIT, column])
        shared[row, column] = shared[BY_UNIT, unit] / shared[WIDTHS, unit]


@compiled
def _prepare(gram: Table, notes: Table, shared: Table, count: int) -> None:
    for row in range(count):
        gram[MATRIX + row, row] = gram[DIAGONAL, row]
        for column in range(row):
            gram[MATRIX + column, row] = gram[MATRIX + row, column]
    for start in range(0, count, WIDTH):
        slack = load(gram, RIGHT, start)
        for row in range(count):
            slack = slack - load(gram, MATRIX + row, start) * spread(notes[POINT, row])
        store(shared, SLACK, start, slack)
        diagonal, ridge = load(gram, DIAGONAL, start), load(notes, RIDGE, start)
        store(shared, THRESHOLD, start, square_root(load(notes, SHARE, start) * ridge))
        store(shared, STEEP, start, spread(1.0) / (diagonal - ridge))
        store(shared, FLAT, start, spread(1.0) / diagonal)


@compiled
def _sweep(gram: Table, notes: Table, shared: Table, count: int, price: float) -> None:
    """One pass of coordinate descent. Each step is a firm threshold: zero, steep, then unshrunk."""
    root = math.sqrt(price)
    for column in range(count):
        old = notes[POINT, column]
        pull = shared[SLACK, column] + gram[DIAGONAL, column] * old
        excess = larger(abs(pull) - root * shared[THRESHOLD, column], 0.0)
        if excess > 0 or old != 0:
            length = smaller(excess * shared[STEEP, column], abs(pull) * shared[FLAT, column])
            new = notes[POINT, column] = math.copysign(length, pull)
            for start in range(0, count, WIDTH):
                change = load(gram, MATRIX + column, start) * spread(new - old)
                store(shared, SLACK, start, load(shared, SLACK, start) - change)


@compiled
def _share_prices(notes: Table, shared: Table, count: int, price: float) -> None:
    """Split each unit's price among its columns so that the relaxation uses them all alike."""
    for column in range(count):
        ridge = notes[RIDGE, column]
        pull = shared[SLACK, column] + 2 * ridge * notes[POINT, column]
        shared[SCRATCH, column] = notes[SHARE, column] = pull * pull / ridge + 1e-3 * price
    average_by_unit(notes, shared, SCRATCH, count)
    for column in range(count):
        notes[SHARE, column] /= shared[SCRATCH, column]
        shared[THRESHOLD, column] = math.sqrt(notes[SHARE, column] * notes[RIDGE, column])


@compiled
def _assess(
    gram: Table, notes: Table, shared: Table, count: int, price: float
) -> tuple[float, float, float, float, float]:
    """Set the weights and the uses at x.

    Return `x'Hx`, the sum of the weights' excess over the price, the duality gap, the total use,
    and how fast that falls with the logarithm of the price.
    """
    zero, one, two = spread(0.0), spread(1.0), spread(2.0)
    bases = gains = gaps = uses = rates = zero
    for start in range(0, count, WIDTH):
        point, ridge = load(notes, POINT, start), load(notes, RIDGE, start)
        charge = load(notes, SHARE, start) * spread(price)
        left = load(shared, SLACK, start) + ridge * point
        weight, held = left * left / ridge, ridge * point * point
        inside = count - start
        use = head(smaller(square_root(held / charge), one), inside, 0.0)
        gain = larger(weight - charge, zero)
        gap = gain - two * point * left + held + charge * use * (two - use)
        # Only a column in partial use responds to the price.
        rate = smaller(use * (one - use) * spread(1e9), use + ridge * load(shared, STEEP, start))
        store(shared, WEIGHT, start, head(weight, inside, -1.0))
        store(shared, USE, start, use)
        bases = bases + head(point * (load(gram, RIGHT, start) - left), inside, 0.0)
        gains, gaps = gains + head(gain, inside, 0.0), gaps + head(gap, inside, 0.0)
        uses, rates = uses + use, rates + head(rate, inside, 0.0)
    return total(bases), total(gains), total(gaps), total(uses), total(rates) / 2


@compiled
def relax(task: Record, node: Record, gram: Table, notes: Table, shared: Table) -> float:
    """Move x towards the relaxation's solution, set the weights, and return `x'Hx`.

    The price of a column follows the slope of the cut, unless that would take the relaxation
    outside the live sizes. With a contest for each size it aims at the middle one.
    """
    count, low, high, price = node.free, node.smallest, node.largest, node.price
    if price <= 0:
        price = (shared[CUT, low] - shared[CUT, high]) / larger(high - low, 1)
        price = larger(price, larger(node.fixed_rss - node.full_rss, task.margin) * 1e-4)
    if task.each_size:
        low = high = (low + high + 1) // 2
    _prepare(gram, notes, shared, count)
    task.work += count * count
    base = 0.0
    for _ in range(MOST_SWEEPS if node.price > 0 else MOST_FIRST_SWEEPS):
        task.work += (20 + count // 8) * count
        _sweep(gram, notes, shared, count, price)
        if task.linked:
            _share_prices(notes, shared, count, price)
        base, gain, gap, use, rate = _assess(gram, notes, shared, count, price)
        size = task.size = smaller(larger(node.fixed + use, low + 0.0), high + 0.0)
        near = int(size + 0.5)
        lead = node.fixed_rss - base - gain - price * (near - node.fixed) - shared[CUT, near]
        if lead > 0:
            break
        wanted = price
        if low < high:
            below, above = larger(near - 1, low), smaller(near + 1, high)
            wanted = (shared[CUT, below] - shared[CUT, above]) / (above - below)
        stray = node.fixed + use - size
        steered = price * (1 + 0.6 * stray / (rate + 1))
        if stray * (steered - wanted) > 0:
            wanted = steered
        wanted = smaller(larger(wanted, price / 2), price * 2)
        to_come = gap + abs(wanted - price) + 0.2 * abs(stray) * price
        price = wanted
        if to_come < 0.3 * larger(abs(lead + gap), 0.1 * price):
            break
    node.price = larger(price, 1e-4 * task.margin)
    return base


@compiled
def raise_bounds(node: Record, notes: Table, shared: Table, base: float) -> float:
    """Apply the cut to every live size. Return the weight below which a column cannot enter."""
    count = node.free
    for start in range(0, count, WIDTH):
        store(shared, SCRATCH, start, spread(math.inf))
    for column in range(count):
        weight = shared[WEIGHT, column]
        rank = 0
        for start in range(0, count, WIDTH):
            rank += count_above(load(shared, WEIGHT, start), spread(weight))
        shared[SCRATCH, rank] = weight
    bound = node.fixed_rss - base
    weight = entry = math.inf
    for size in range(node.fixed + 1, node.largest + 1):
        weight = smaller(weight, shared[SCRATCH, size - node.fixed - 1])  # ties share a rank
        bound -= weight
        notes[LOWER, size] = larger(bound, notes[LOWER, size])
        if size >= node.smallest and notes[LOWER, size] <= shared[CUT, size]:
            entry = smaller(entry, weight - (shared[CUT, size] - bound))
    return entry
