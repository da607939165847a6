"""Nodes whose columns are dependent, or so nearly that cross-products would be unsafe.

Such a level holds a triangular factor, and has only the classical bounds. Once its free columns are
safe, it takes up the Gram matrix and its inverse instead.
"""

import math

from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    compiled,
    head,
    larger,
    load,
    peak,
    rows_from,
    smaller,
    spread,
    square_root,
    store,
    total,
    where_above,
)
from lmpick.search.exact.kernel.bounds import is_essential, narrow
from lmpick.search.exact.kernel.finds import keep
from lmpick.search.exact.kernel.layout import (
    BASIS,
    COST,
    CUT,
    DIAGONAL,
    FLAT,
    HEIGHT,
    IN_BASIS,
    MATRIX,
    MERIT,
    NOISE,
    NOTES,
    RIGHT,
    SCRATCH,
    SCRATCH_2,
    STAYS,
    TOLERANCE,
    TWO_SIDED,
    UNIT,
    USE,
    Record,
)
from lmpick.search.exact.kernel.sides import copy_rows
from lmpick.search.exact.kernel.stack import inherit_notes, start_child, table_of
from lmpick.search.exact.kernel.staircase import (
    at_least,
    compact,
    fix_unit,
    leftover,
    restore_steps,
)
from lmpick.search.exact.kernel.units import choose, survey

EPSILON = 2.3e-16
FEW_DEPENDENCES = 3.3


@compiled
def visit_factor(
    task: Record,
    node: Record,
    child: Record,
    memory: Table,
    notes: Table,
    shared: Table,
    links: Table,
    _vectors: Table,
    found: Table,
    records: Table,
    needs: Record,
) -> None:
    """Drop what is due, bound what is left, and turn to cross-products or else branch."""
    gram, inverse = table_of(memory, node, 0), table_of(memory, node, 1)
    solved, factor = table_of(memory, node, 2), table_of(memory, node, 3)
    for column in range(node.free):
        gone = node.branch >= 0 and needs[int(notes[UNIT, column]), node.branch]
        shared[STAYS, column] = not gone
    node.branch = -1
    compact(node, factor, notes, shared)
    restore_steps(task, node, factor, notes, shared)
    alive = narrow(node, notes, shared, False)
    if alive:
        _project(node, factor, gram, notes, shared)
        alive = (
            node.wide or node.largest > node.fixed + 1 or _one_can_reach(task, node, gram, shared)
        )
    if alive:
        _solve(task, node, factor, solved, inverse, notes, shared)
        alive = narrow(node, notes, shared, True)
    if not alive:
        task.depth -= 1
        return
    if _mark_redundant(node, solved, gram, notes, shared, needs):
        compact(node, factor, notes, shared)
        return
    if node.rank == node.free and _take_up_sides(task, node, memory, shared):
        return
    choice = 0
    for column in range(node.free):
        if shared[COST, column] > shared[COST, choice]:
            choice = column
    if not is_essential(node, shared, choice):
        survey(node, notes, shared, links)
        _set_merits(node, gram, inverse, solved, shared)
        choice = choose(node, notes, shared, links)
    unit = int(notes[UNIT, choice])
    if is_essential(node, shared, choice):
        child = node
    else:
        start_child(task, node, child)
        inherit_notes(notes, child)
        copy_rows(factor, table_of(memory, child, 3), node.top + node.rank, node.free + 1)
        node.branch, notes = unit, rows_from(notes, NOTES)
        task.depth += 1
    fix_unit(task, child, table_of(memory, child, 3), notes, shared, needs, unit)
    if child.fixed > child.largest and not task.stuck:
        task.depth -= 1
    keep(task, child, shared, found, records)


@compiled
def _project(node: Record, factor: Table, gram: Table, notes: Table, shared: Table) -> None:
    """Set each free column's square, its product with the response, and its coefficients' norm."""
    count = node.free
    for start in range(0, count, WIDTH):
        squares = products = spread(0.0)
        for row in range(node.top, node.top + node.rank):
            values = load(factor, row, start)
            squares = squares + values * values
            products = products + values * spread(factor[row, count])
        store(gram, DIAGONAL, start, squares)
        store(gram, RIGHT, start, products)
        squares = load(notes, TOLERANCE, start) * load(notes, TOLERANCE, start)
        for row in range(node.top):
            squares = squares + load(factor, row, start) * load(factor, row, start)
        store(shared, SCRATCH_2, start, square_root(squares))


@compiled
def _one_can_reach(task: Record, node: Record, gram: Table, shared: Table) -> bool:
    gains = spread(0.0)
    for start in range(0, node.free, WIDTH):
        right = load(gram, RIGHT, start)
        gain = head(right * right / load(gram, DIAGONAL, start), node.free - start, 0.0)
        gains = larger(gain, gains)
    # The fixed RSS has lost its allowance for QR's rounding, and this one is for the subtraction.
    rss = node.fixed_rss * (1 - 4 * EPSILON * (node.rank + 2)) - peak(gains)
    return bool(at_least(task, larger(rss, 0.0)) <= shared[CUT, node.largest])


@compiled
def _solve(
    task: Record,
    node: Record,
    factor: Table,
    solved: Table,
    inverse: Table,
    notes: Table,
    shared: Table,
) -> None:
    """Invert the steps' triangle, and regress the other columns on theirs, all in one table.

    A column costs nothing to drop if one of those others can take its place.
    """
    count, rank, zero = node.free, node.rank, spread(0.0)
    for start in range(0, count + 1, WIDTH):
        store(shared, COST, start, head(zero, count - start, -1.0))
        store(inverse, DIAGONAL, start, spread(math.inf))
        store(shared, IN_BASIS, start, head(load(shared, IN_BASIS, start), count - start, 0.0))
        noise, in_basis = load(notes, NOISE, start), load(shared, IN_BASIS, start)
        store(shared, FLAT, start, (spread(1.0) - in_basis) / (noise * noise))
    for row in range(rank - 1, -1, -1):
        column, source = int(shared[BASIS, row]), node.top + row
        for later in range(row + 1, rank):
            shared[SCRATCH, later] = factor[source, int(shared[BASIS, later])]
        scale, squares, reach = 1 / factor[source, column], zero, zero
        for start in range(0, count + 1, WIDTH):
            in_basis, values, more = load(shared, IN_BASIS, start), zero, zero
            if start + WIDTH > column:
                values = where_above(in_basis, zero, zero, load(factor, source, start))
                end = int(notes[HEIGHT, start + WIDTH - 1]) if start + WIDTH <= count else rank
                for later in range(row + 1, end - 1, 2):
                    values = values - spread(shared[SCRATCH, later]) * load(solved, later, start)
                    more = more - spread(shared[SCRATCH, later + 1]) * load(
                        solved, later + 1, start
                    )
                if (end - row) % 2 == 0:
                    more = more - spread(shared[SCRATCH, end - 1]) * load(solved, end - 1, start)
                values = (values + more) * spread(scale)
                squares = squares + where_above(in_basis, zero, values * values, zero)
                reach = larger(
                    head(values * values * load(shared, FLAT, start), count - start, 0.0), reach
                )
            store(solved, row, start, values)
        solved[row, column] = scale
        inflation = total(squares) + scale * scale
        inverse[RIGHT, column] = solved[row, count]
        if peak(reach) <= inflation:
            inverse[DIAGONAL, column] = inflation
            # A column that has to stay counts towards the size only if it surely adds to the rank.
            condition = node.condition + shared[SCRATCH_2, column] * math.sqrt(count * inflation)
            if condition < 1:
                rss = node.beyond + solved[row, count] * solved[row, count] / inflation
                shared[COST, column] = at_least(task, rss) - node.full_rss
    task.work += rank * (40 + count // 4 + rank * count // 80)


@compiled
def _mark_redundant(
    node: Record, solved: Table, gram: Table, notes: Table, shared: Table, needs: Record
) -> bool:
    """Mark the columns that add nothing to the fixed ones, their own unit and those it needs."""
    for row in range(node.rank):
        shared[SCRATCH, row] = math.sqrt(gram[DIAGONAL, int(shared[BASIS, row])])
    any_redundant = False
    for column in range(node.free):
        shared[STAYS, column] = 1.0
        if not shared[IN_BASIS, column]:
            noise = notes[NOISE, column]
            unit, foreign, row = int(notes[UNIT, column]), 0.0, int(notes[HEIGHT, column])
            while row > 0 and foreign <= 10 * noise:
                row -= 1
                if not needs[unit, int(notes[UNIT, int(shared[BASIS, row])])]:
                    foreign += abs(solved[row, column]) * shared[SCRATCH, row]
            if foreign <= 10 * noise or gram[DIAGONAL, column] <= noise * noise:
                shared[STAYS, column], any_redundant = 0.0, True
    return any_redundant


@compiled
def _cross(table: Table, first: int, side: Table, count: int) -> None:
    """The cross-products of the columns of `count` rows."""
    for start in range(0, count, WIDTH):
        for column in range(count):
            sums = more = spread(0.0)
            for row in range(first, first + count - 1, 2):
                sums = sums + load(table, row, start) * spread(table[row, column])
                more = more + load(table, row + 1, start) * spread(table[row + 1, column])
            if count % 2:
                row = first + count - 1
                more = more + load(table, row, start) * spread(table[row, column])
            store(side, MATRIX + column, start, sums + more)


@compiled
def _take_up_sides(task: Record, node: Record, memory: Table, shared: Table) -> bool:
    """Turn to the Gram matrix and its inverse, if their rounding would be small enough."""
    gram, inverse = table_of(memory, node, 0), table_of(memory, node, 1)
    solved, factor, count = table_of(memory, node, 2), table_of(memory, node, 3), node.free
    spread_out, condition = count + 0.0, node.condition
    for column in range(count):
        spread_out += math.sqrt(gram[DIAGONAL, column] * inverse[DIAGONAL, column])
    rounding = 8 * EPSILON * spread_out * spread_out
    if not rounding < task.safe_rounding:
        return False
    for column in range(count):
        condition += shared[SCRATCH_2, column] * math.sqrt(inverse[DIAGONAL, column])
    if not condition < 1:
        return False
    for row in range(count):
        for column in range(row):
            solved[row, column], solved[column, row] = solved[column, row], 0.0
    _cross(factor, node.top, gram, count)
    _cross(solved, 0, inverse, count)
    task.work += count * count * (16 + count) // 16
    rss = node.beyond + leftover(factor, count, node.top, node.top + count) ** 2
    node.margin = rss - at_least(task, rss) + rounding * rss
    node.fixed_rss, node.full_rss = rss - node.margin, node.beyond - node.margin
    node.resolution = larger(smaller(100 * task.n * node.margin, 1e-3 * rss), task.exact_rss)
    node.form = TWO_SIDED
    return True


@compiled
def _weigh_dependences(node: Record, gram: Table, solved: Table, shared: Table) -> None:
    """Set each column's share of the dependences. A large one breaks them best when dropped."""
    count, zero = node.free, spread(0.0)
    for start in range(0, count, WIDTH):
        squares = own = load(gram, DIAGONAL, start)
        for row in range(node.rank):
            weights = load(solved, row, start)
            squares = squares + weights * weights * spread(gram[DIAGONAL, int(shared[BASIS, row])])
        scales = where_above(load(shared, IN_BASIS, start), zero, zero, spread(1.0) / squares)
        store(shared, FLAT, start, scales)
        store(shared, USE, start, own * scales)
    for row in range(node.rank):
        column, shares = int(shared[BASIS, row]), zero
        for start in range(column // WIDTH * WIDTH, count, WIDTH):
            weights = load(solved, row, start)
            shares = shares + head(
                weights * weights * load(shared, FLAT, start), count - start, 0.0
            )
        shared[USE, column] = total(shares) * gram[DIAGONAL, column]


@compiled
def _set_merits(node: Record, gram: Table, inverse: Table, solved: Table, shared: Table) -> None:
    """Prefer the columns dearest to drop, and those that stand in the way of cross-products.

    The last few dependences are settled at once, since the perspective cut comes after them. While
    there are many, that would only multiply the subtrees.
    """
    count, middle = node.free, (node.smallest + node.largest + 1) // 2
    room = smaller(shared[CUT, middle], node.fixed_rss) - node.full_rss
    price = larger(room, 0.0) / (middle - node.fixed)
    if count == node.rank:
        inflations = 0.0
        for column in range(count):
            inflations += gram[DIAGONAL, column] * inverse[DIAGONAL, column]
        # Only a dependence that is all but exact is worth settling for its own sake.
        urgency = 10 * price * smaller(1 / inflations, 10 * EPSILON)
        for column in range(count):
            inflation = gram[DIAGONAL, column] * inverse[DIAGONAL, column]
            shared[MERIT, column] = shared[COST, column] + urgency * inflation
        return
    _weigh_dependences(node, gram, solved, shared)
    # Among wide units one choice settles many dependences.
    ratio = FEW_DEPENDENCES / smaller(count - node.rank, 6 if node.wide else count)
    urgency = math.exp(8 * math.log(ratio))
    for column in range(count):
        merit = shared[COST, column]
        if inverse[DIAGONAL, column] == math.inf:
            gain = gram[RIGHT, column] * gram[RIGHT, column] / gram[DIAGONAL, column]
            merit = 0.1 * gain + urgency * 30 * price * shared[USE, column]
        shared[MERIT, column] = merit
