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
from lmpick.search.exact.kernel.glm.layout import BLOCK, RESIDUAL, STRIP, WEIGHTED, WEIGHTS, Space
from lmpick.search.exact.kernel.layout import MATRIX, RIGHT


@compiled
def combine(space: Space, table: Table, row: int, rows: Table, target: int) -> None:
    """Set a row of `rows` to the combination of columns that `table[row]` gives."""
    fit, x = space.fit, space.x
    space.task.work += fit.length * fit.count // 10
    for start in range(0, fit.length, STRIP):
        a = b = c = d = spread(0.0)
        for place in range(fit.count):
            factor = spread(table[row, place])
            a = a + factor * load(x, place, start)
            b = b + factor * load(x, place, start + WIDTH)
            c = c + factor * load(x, place, start + 2 * WIDTH)
            d = d + factor * load(x, place, start + 3 * WIDTH)
        store(rows, target, start, a)
        store(rows, target, start + WIDTH, b)
        store(rows, target, start + 2 * WIDTH, c)
        store(rows, target, start + 3 * WIDTH, d)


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
            for part in range(4):
                sums = spread(0.0)
                for start in range(first, end, WIDTH):
                    values = load(x, row + part, start)
                    store(rows, WEIGHTED + part, start - first, values * load(rows, WEIGHTS, start))
                    sums = sums + values * load(rows, RESIDUAL, start)
                side[RIGHT, row + part] += total(sums)
            for column in range(0, row + 1, 4):
                _add_tile(x, rows, first, end, side, MATRIX + row, column)
    for row in range(count):
        for column in range(row):
            side[MATRIX + column, row] = side[MATRIX + row, column]


@compiled
def _add_tile(
    x: Table, rows: Table, first: int, end: int, side: Table, row: int, column: int
) -> None:
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = c0 = c1 = c2 = c3 = d0 = d1 = d2 = d3 = spread(0.0)
    for start in range(first, end, WIDTH):
        x0, x1 = load(x, column, start), load(x, column + 1, start)
        x2, x3 = load(x, column + 2, start), load(x, column + 3, start)
        w = load(rows, WEIGHTED, start - first)
        a0, a1, a2, a3 = a0 + w * x0, a1 + w * x1, a2 + w * x2, a3 + w * x3
        w = load(rows, WEIGHTED + 1, start - first)
        b0, b1, b2, b3 = b0 + w * x0, b1 + w * x1, b2 + w * x2, b3 + w * x3
        w = load(rows, WEIGHTED + 2, start - first)
        c0, c1, c2, c3 = c0 + w * x0, c1 + w * x1, c2 + w * x2, c3 + w * x3
        w = load(rows, WEIGHTED + 3, start - first)
        d0, d1, d2, d3 = d0 + w * x0, d1 + w * x1, d2 + w * x2, d3 + w * x3
    _add_totals(side, row, column, a0, a1, a2, a3)
    _add_totals(side, row + 1, column, b0, b1, b2, b3)
    _add_totals(side, row + 2, column, c0, c1, c2, c3)
    _add_totals(side, row + 3, column, d0, d1, d2, d3)


@compiled
def _add_totals(side: Table, row: int, column: int, a: Table, b: Table, c: Table, d: Table) -> None:
    side[row, column] += total(a)
    side[row, column + 1] += total(b)
    side[row, column + 2] += total(c)
    side[row, column + 3] += total(d)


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
