"""The relaxation's exact solution on the columns that it uses now.

Among collinear columns coordinate descent crawls, and since their D is tiny, so does the bound.
The relaxation is piecewise quadratic: a column is unused, in partial use (curvature G - D) or in
full use (curvature G). Newton's step is followed to the next change of piece, which updates the
inverse of the curvature by rank one, and so on to its end.
"""

import math

from lmpick.search.exact.compiled import WIDTH, Table, compiled, larger, load, spread, store
from lmpick.search.exact.kernel.layout import (
    BASIS,
    MATRIX,
    POINT,
    RIDGE,
    RIGHT,
    SCRATCH,
    SCRATCH_2,
    SLACK,
    STAYS,
    THRESHOLD,
    Record,
)
from lmpick.search.exact.kernel.sides import add_outer

UNUSED, PARTIAL, WHOLE = 0.0, 1.0, 2.0


@compiled
def newton_work(used: int) -> int:
    return 200 + used * (40 + used * (12 + used // 4) // 6)


@compiled
def _pivot(table: Table, shared: Table, count: int, place: int, factor: float) -> None:
    """Add a multiple of one row's outer product to the matrix, and carry the step along."""
    step = spread(factor * table[RIGHT, place])
    for start in range(0, count, WIDTH):
        along = load(table, MATRIX + place, start)
        store(shared, SCRATCH, start, along)
        store(table, RIGHT, start, load(table, RIGHT, start) + along * step)
    add_outer(table, table, count, shared, SCRATCH, factor)


@compiled
def sweep(table: Table, shared: Table, count: int, place: int) -> None:
    """The sweep operator. After every place it leaves the solution, and minus the inverse."""
    reciprocal, right = 1 / table[MATRIX + place, place], table[RIGHT, place]
    _pivot(table, shared, count, place, -reciprocal)
    for other in range(count):
        value = shared[SCRATCH, other] * reciprocal
        table[MATRIX + place, other] = table[MATRIX + other, place] = value
    table[MATRIX + place, place], table[RIGHT, place] = -reciprocal, right * reciprocal


@compiled
def _set_up(node: Record, gram: Table, notes: Table, shared: Table, table: Table) -> int:
    """List the columns in use. Leave the step in `table`, and minus the inverse curvature."""
    count, root = 0, math.sqrt(node.price)
    for column in range(node.free):
        shared[BASIS, count] = column
        count += notes[POINT, column] != 0
    for place in range(count):
        column = int(shared[BASIS, place])
        for other in range(count):
            table[MATRIX + place, other] = gram[MATRIX + column, int(shared[BASIS, other])]
        point, ridge = notes[POINT, column], notes[RIDGE, column]
        edge = shared[SCRATCH_2, place] = root * shared[THRESHOLD, column] / ridge
        table[RIGHT, place], shared[STAYS, place] = shared[SLACK, column], WHOLE
        if abs(point) < edge:
            table[MATRIX + place, place] -= ridge
            table[RIGHT, place] -= ridge * (math.copysign(edge, point) - point)
            shared[STAYS, place] = PARTIAL
    for place in range(count):
        sweep(table, shared, count, place)
    return count


@compiled
def take_newton_step(
    task: Record, node: Record, gram: Table, notes: Table, shared: Table, table: Table
) -> None:
    """Move x. Any x gives a true bound, so rounding here costs only strength."""
    count = _set_up(node, gram, notes, shared, table)
    task.work += newton_work(count)
    for _ in range(2 * count):
        task.work += 30 + count * (5 + count // 20)
        share, first, piece = 1.0, -1, UNUSED
        for place in range(count):
            point, edge = notes[POINT, int(shared[BASIS, place])], shared[SCRATCH_2, place]
            outward, now = table[RIGHT, place] * math.copysign(1.0, point), shared[STAYS, place]
            distance, then = abs(point) - edge, PARTIAL
            if now == PARTIAL:
                distance, then = (-distance, WHOLE) if outward > 0 else (abs(point), UNUSED)
            if (now == PARTIAL or outward < 0) and distance < share * abs(outward):
                share, first, piece = larger(distance / abs(outward), 0.0), place, then
        for place in range(count):
            step = table[RIGHT, place] if shared[STAYS, place] else 0.0
            notes[POINT, int(shared[BASIS, place])] += share * step if abs(step) < math.inf else 0.0
            table[RIGHT, place] = (1 - share) * step
        if first < 0:
            return
        column = int(shared[BASIS, first])
        rise = 0.0 if piece == UNUSED else (1.0 if piece == WHOLE else -1.0) / notes[RIDGE, column]
        _pivot(table, shared, count, first, 1 / (rise - table[MATRIX + first, first]))
        shared[STAYS, first] = piece
        if piece == UNUSED:
            notes[POINT, column] = table[RIGHT, first] = 0.0
            shared[SCRATCH_2, first] = -math.inf
