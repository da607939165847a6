"""The perspective cut.

Split the free columns' Gram matrix as `G = H + D`, with D diagonal and H positive definite. For
any x, with `u = g - Hx`, adding a set S of columns lowers the RSS by at most

    x'Hx + sum over j in S of u_j² / D_j

so k columns gain at most the k largest of these weights. The bound is valid whatever x is, and
tightest where x solves the perspective relaxation.
"""

import math

from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    compiled,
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
from lmpick.search.exact.kernel.layout import (
    COST,
    CUT,
    DIAGONAL,
    DOOMED,
    FLAT,
    LAST_WEIGHT,
    LEEWAY,
    LOWER,
    MATRIX,
    MERIT,
    POINT,
    RIDGE,
    RIGHT,
    SCRATCH,
    SCRATCH_2,
    SHARE,
    SLACK,
    STEEP,
    SUMS,
    THRESHOLD,
    UNIT,
    USE,
    WEIGHT,
    WIDEST,
    WIDTHS,
    Record,
)
from lmpick.search.exact.kernel.newton import newton_work, take_newton_step
from lmpick.search.exact.kernel.ridge import INFLATED, MOST_DRIFT, enlarge_ridge
from lmpick.search.exact.kernel.units import share_prices, sum_by_unit

# x is inherited, so a node that stops short still helps its children. The first has further to go.
MOST_SWEEPS, MOST_FIRST_SWEEPS = 20, 200
PATIENCE = 1.0
PASSES, FIRST_PASSES = 1, 3  # over D


@compiled
def _set_slack(gram: Table, notes: Table, shared: Table, count: int) -> None:
    for start in range(0, count, WIDTH):
        store(shared, SLACK, start, load(gram, RIGHT, start))
    for row in range(count):
        if notes[POINT, row] != 0:
            point = spread(notes[POINT, row])
            for start in range(0, count, WIDTH):
                change = load(gram, MATRIX + row, start) * point
                store(shared, SLACK, start, load(shared, SLACK, start) - change)


@compiled
def _set_thresholds(gram: Table, notes: Table, shared: Table, count: int) -> None:
    for start in range(0, count, WIDTH):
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
def _reprice(node: Record, notes: Table, shared: Table, links: Table) -> None:
    """Share out the prices so that the relaxation uses no column more than those that it needs."""
    for start in range(0, node.free, WIDTH):
        ridge = load(notes, RIDGE, start)
        pull = load(shared, SLACK, start) + spread(2.0) * ridge * load(notes, POINT, start)
        store(shared, SCRATCH, start, pull * pull / ridge + spread(1e-3 * node.price))
    share_prices(node, notes, shared, links, SCRATCH)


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
        store(shared, WEIGHT, start, weight)
        store(shared, USE, start, use)
        bases = bases + head(point * (load(gram, RIGHT, start) - left), inside, 0.0)
        gains, gaps = gains + head(gain, inside, 0.0), gaps + head(gap, inside, 0.0)
        uses, rates = uses + use, rates + head(rate, inside, 0.0)
    return total(bases), total(gains), total(gaps), total(uses), total(rates) / 2


@compiled
def _descend(
    task: Record,
    node: Record,
    gram: Table,
    notes: Table,
    shared: Table,
    links: Table,
    scratch: Table,
    sweeps: int,
) -> tuple[float, float]:
    """Move x towards the relaxation's solution. Return `x'Hx` and the bound's lead over the cut.

    The price of a column follows the slope of the cut, unless that would take the relaxation
    outside the live sizes. With a contest for each size it aims at the middle one.
    """
    count, low, high = node.free, node.smallest, node.largest
    if task.each_size:
        low = high = (low + high + 1) // 2
    base = lead = 0.0
    _set_thresholds(gram, notes, shared, count)
    since = task.work
    for _ in range(sweeps):
        price = node.price
        # Newton's step is taken once the sweeps have cost a good part of what it will.
        if task.work > since and count <= WIDEST:
            used = 0
            for column in range(count):
                used += notes[POINT, column] != 0
            if task.work - since > PATIENCE * newton_work(used) or task.eager:
                take_newton_step(task, node, gram, notes, shared, scratch)
                _set_slack(gram, notes, shared, count)
                since = task.work
        task.work += 60 + (8 + count // 24) * count
        _sweep(gram, notes, shared, count, price)
        if node.wide or node.links:
            task.work += 8 * (count + node.links)
            _reprice(node, notes, shared, links)
            _set_thresholds(gram, notes, shared, count)
        base, gain, gap, use, rate = _assess(gram, notes, shared, count, price)
        size = smaller(larger(node.fixed + use, low + 0.0), high + 0.0)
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
        node.price = larger(wanted, 1e-4 * node.margin)
        to_come = gap + abs(wanted - price) + 0.2 * abs(stray) * price
        if to_come < 0.7 * larger(abs(lead + gap), 0.1 * price):
            break
    return base, lead


@compiled
def relax(
    task: Record,
    node: Record,
    gram: Table,
    room: Table,
    notes: Table,
    shared: Table,
    links: Table,
    scratch: Table,
) -> float:
    """Improve x and D in turn, set the weights, and return `x'Hx`."""
    count, first = node.free, node.price <= 0
    if first:
        fall = shared[CUT, node.smallest] - shared[CUT, node.largest]
        least = larger(node.fixed_rss - node.full_rss, node.margin) * 1e-4
        node.price = larger(fall / larger(node.largest - node.smallest, 1), least)
    if not (node.wide or node.links):
        for start in range(0, count, WIDTH):
            store(notes, SHARE, start, spread(1.0))
    _set_slack(gram, notes, shared, count)
    task.work += 100 + count * count // 8
    sweeps = MOST_FIRST_SWEEPS if first and task.depth == 0 else MOST_SWEEPS
    base = 0.0
    for passes_left in range(FIRST_PASSES if first else PASSES, -1, -1):
        base, lead = _descend(task, node, gram, notes, shared, links, scratch, sweeps)
        if lead > 0 or not passes_left or node.drift > MOST_DRIFT:
            break
        if not enlarge_ridge(task, node, gram, room, notes, shared):
            break
    if node.wide or node.links:
        pool_weights(node, notes, shared)
    return base


@compiled
def pool_weights(node: Record, notes: Table, shared: Table) -> None:
    """Take off the weights what each unit pays for others, and level them within each unit."""
    for column in range(node.free):
        shared[WEIGHT, column] -= (notes[SHARE, column] - 1) * node.price
    sum_by_unit(notes, shared, WEIGHT, node.free)
    for column in range(node.free):
        unit = int(notes[UNIT, column])
        shared[WEIGHT, column] = shared[SUMS, unit] / shared[WIDTHS, unit]


@compiled
def raise_bounds(node: Record, notes: Table, shared: Table, base: float) -> tuple[float, float]:
    """Apply the cut to every live size.

    Return the weight below which a column cannot enter, and that above which it cannot leave.
    """
    count = node.free
    for start in range(0, count, WIDTH):
        store(shared, SCRATCH, start, spread(math.inf))
        store(shared, WEIGHT, start, head(load(shared, WEIGHT, start), count - start, -math.inf))
    for column in range(count):
        weight = shared[WEIGHT, column]
        rank = 0
        for start in range(0, count, WIDTH):
            rank += count_above(load(shared, WEIGHT, start), spread(weight))
        shared[SCRATCH, rank] = weight
    bound = node.fixed_rss - base
    weight = entry = math.inf
    leave = -math.inf
    for size in range(node.fixed + 1, node.largest + 1):
        weight = smaller(weight, shared[SCRATCH, size - node.fixed - 1])  # ties share a rank
        bound -= weight
        notes[LOWER, size] = larger(bound, notes[LOWER, size])
        shared[LAST_WEIGHT, size], shared[LEEWAY, size] = weight, -math.inf
        if size >= node.smallest and notes[LOWER, size] <= shared[CUT, size]:
            leeway = shared[LEEWAY, size] = shared[CUT, size] - bound
            entry, leave = smaller(entry, weight - leeway), larger(leave, weight + leeway)
    return entry, leave


@compiled
def _loses_at_every_size(
    node: Record, shared: Table, width: float, weight: float, extra: float
) -> bool:
    """Whether it costs too much to leave out so many columns of this weight, or to take them in."""
    for size in range(node.smallest, node.largest + 1):
        if not width * (weight - shared[LAST_WEIGHT, size]) + extra > shared[LEEWAY, size]:
            return False
    return True


@compiled
def set_merits(node: Record, gram: Table, room: Table, notes: Table, shared: Table) -> None:
    """Favour a column that carries much of the fit and is much like others.

    Once it is fixed or gone, their part of D can grow.
    """
    for start in range(0, node.free, WIDTH):
        point, most = load(notes, POINT, start), load(notes, RIDGE, start)
        if node.drift <= MOST_DRIFT:
            most = most + spread(1 / INFLATED) / load(room, DIAGONAL, start)
        square, right = load(gram, DIAGONAL, start), load(gram, RIGHT, start)
        likeness = square / (most * (load(shared, USE, start) + spread(1e-3)))
        merit = point * point * square * square_root(likeness) + right * right / square
        merit = merit + spread(2.0) * load(shared, COST, start)
        store(shared, MERIT, start, merit)


@compiled
def probe(
    task: Record,
    node: Record,
    gram: Table,
    room: Table,
    notes: Table,
    shared: Table,
    entry: float,
    leave: float,
) -> int:
    """Doom the units that cannot enter, and set the merits. Return one that cannot leave, or -1.

    The cut leaves out `(b - x)'H(b - x)` for a model with coefficients b, and that is at least
    `(b_j - x_j)² / room_jj`. A column left out has b_j = 0. One taken in gains its whole weight
    only at `b_j = u_j / D_j`.
    """
    count = node.free
    for start in range(0, count, WIDTH):
        point, ridge = load(notes, POINT, start), load(notes, RIDGE, start)
        weight, slack = load(shared, WEIGHT, start), load(shared, SLACK, start)
        own = spread(0.0)
        if node.drift <= MOST_DRIFT:
            own = spread(1 / INFLATED) / load(room, DIAGONAL, start)
        up = slack * slack * own / (ridge * (own + ridge))
        store(shared, SCRATCH, start, weight - up)
        store(shared, SCRATCH_2, start, weight + point * point * own)
    set_merits(node, gram, room, notes, shared)
    essential = -1
    for column in range(count):
        weight, width = shared[WEIGHT, column], shared[WIDTHS, int(notes[UNIT, column])]
        lower, higher = shared[SCRATCH, column], shared[SCRATCH_2, column]
        barred, needed = lower < entry, higher > leave
        if node.wide and width > 1:
            barred = _loses_at_every_size(node, shared, -width, weight, weight - lower)
            needed = _loses_at_every_size(node, shared, width, weight, higher - weight)
        if barred:
            shared[DOOMED, task.doomed] = notes[UNIT, column]
            task.doomed += 1
        elif needed:
            essential = column
    return essential
