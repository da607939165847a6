"""Products with the design, in which nearly all the time goes. Their sums stay in registers."""

from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    compiled,
    load,
    smaller,
    spread,
    store,
    total,
)
from lmpick.search.exact.kernel.glm.layout import BLOCK, RESIDUAL, WEIGHTED, WEIGHTS, Space
from lmpick.search.exact.kernel.layout import MATRIX, RIGHT


@compiled
def combine(space: Space, table: Table, row: int, rows: Table, target: int) -> None:
    """Set a row of `rows` to the combination of columns that `table[row]` gives."""
    fit, x, count = space.fit, space.x, space.fit.count
    space.task.work += fit.length * count // 10
    for start in range(0, fit.length, WIDTH):
        store(rows, target, start, spread(0.0))
    # Four columns at a time, from end to end, so that the processor can fetch ahead.
    for place in range(0, count, 4):
        a, b = spread(table[row, place]), spread(_entry(table, row, place + 1, count))
        c, d = (
            spread(_entry(table, row, place + 2, count)),
            spread(_entry(table, row, place + 3, count)),
        )
        for start in range(0, fit.length, WIDTH):
            sums = load(rows, target, start) + a * load(x, place, start)
            sums = sums + b * load(x, place + 1, start) + c * load(x, place + 2, start)
            store(rows, target, start, sums + d * load(x, place + 3, start))


@compiled
def _entry(table: Table, row: int, place: int, count: int) -> float:
    return float(table[row, place]) if place < count else 0.0


@compiled
def cross_products(space: Space, rows: Table, side: Table) -> None:
    """Set X'WX, and X' times the residuals. Both tables have three rows to spare."""
    fit, x, count = space.fit, space.x, space.fit.count
    space.task.work += fit.length * (count + 8) * (count + 4) // 60
    for row in range(MATRIX + count + 3):
        for start in range(0, count + 3, WIDTH):
            store(side, row, start, spread(0.0))
    for first in range(0, fit.length, BLOCK):
        end = smaller(first + BLOCK, fit.length)
        for row in range(0, count, 4):
            _weigh(x, rows, first, end, side, row)
            for column in range(0, smaller(row + 4, count), 3):
                _add_tile(x, rows, first, end, side, MATRIX + row, column)
    for row in range(count):
        for column in range(row):
            side[MATRIX + column, row] = side[MATRIX + row, column]


@compiled
def _weigh(x: Table, rows: Table, first: int, end: int, side: Table, row: int) -> None:
    """Set four columns times the weights, and add their products with the residuals."""
    a = b = c = d = spread(0.0)
    for start in range(first, end, WIDTH):
        weight, residual = load(rows, WEIGHTS, start), load(rows, RESIDUAL, start)
        x0, x1 = load(x, row, start), load(x, row + 1, start)
        x2, x3 = load(x, row + 2, start), load(x, row + 3, start)
        a, b, c, d = a + x0 * residual, b + x1 * residual, c + x2 * residual, d + x3 * residual
        store(rows, WEIGHTED, start - first, x0 * weight)
        store(rows, WEIGHTED + 1, start - first, x1 * weight)
        store(rows, WEIGHTED + 2, start - first, x2 * weight)
        store(rows, WEIGHTED + 3, start - first, x3 * weight)
    _add_totals(side, RIGHT, row, a, b, c)
    side[RIGHT, row + 3] += total(d)


@compiled
def _add_tile(
    x: Table, rows: Table, first: int, end: int, side: Table, row: int, column: int
) -> None:
    """Twelve sums and four operands fill the sixteen registers of AVX2."""
    a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = d0 = d1 = d2 = spread(0.0)
    for start in range(first, end, WIDTH):
        x0, x1 = load(x, column, start), load(x, column + 1, start)
        x2, w = load(x, column + 2, start), load(rows, WEIGHTED, start - first)
        a0, a1, a2 = a0 + w * x0, a1 + w * x1, a2 + w * x2
        w = load(rows, WEIGHTED + 1, start - first)
        b0, b1, b2 = b0 + w * x0, b1 + w * x1, b2 + w * x2
        w = load(rows, WEIGHTED + 2, start - first)
        c0, c1, c2 = c0 + w * x0, c1 + w * x1, c2 + w * x2
        w = load(rows, WEIGHTED + 3, start - first)
        d0, d1, d2 = d0 + w * x0, d1 + w * x1, d2 + w * x2
    _add_totals(side, row, column, a0, a1, a2)
    _add_totals(side, row + 1, column, b0, b1, b2)
    _add_totals(side, row + 2, column, c0, c1, c2)
    _add_totals(side, row + 3, column, d0, d1, d2)


@compiled
def _add_totals(side: Table, row: int, column: int, a: Table, b: Table, c: Table) -> None:
    side[row, column] += total(a)
    side[row, column + 1] += total(b)
    side[row, column + 2] += total(c)


@compiled
def moves_of(space: Space, start: int, directions: Table, count: int, moves: Table) -> None:
    """What each direction adds to eta, in two vectors of rows. Both tables have three to spare."""
    fit, x = space.fit, space.x
    for row in range(0, count, 4):
        a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = spread(0.0)
        for place in range(fit.count):
            x0, x1 = load(x, place, start), load(x, place, start + WIDTH)
            a, b = spread(directions[row, place]), spread(directions[row + 1, place])
            c, d = spread(directions[row + 2, place]), spread(directions[row + 3, place])
            a0, a1, b0, b1 = a0 + a * x0, a1 + a * x1, b0 + b * x0, b1 + b * x1
            c0, c1, d0, d1 = c0 + c * x0, c1 + c * x1, d0 + d * x0, d1 + d * x1
        _store_pair(moves, row, a0, a1)
        _store_pair(moves, row + 1, b0, b1)
        _store_pair(moves, row + 2, c0, c1)
        _store_pair(moves, row + 3, d0, d1)


@compiled
def _store_pair(table: Table, row: int, first: Table, second: Table) -> None:
    store(table, row, 0, first)
    store(table, row, WIDTH, second)
