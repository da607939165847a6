"""Updates of a level's factor: a column for each free one, and then the response.

Its `top` rows are their coefficients on the fixed columns, each times that column's tolerance.
The rows below are what the fixed columns leave, as a staircase that steps down at each column that
adds to the ones before it. Rotations keep it so.
"""

import math

from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    compiled,
    larger,
    load,
    smaller,
    spread,
    store,
)
from lmpick.search.exact.kernel.layout import (
    BASIS,
    COLUMN,
    COLUMN_NOTES,
    HEIGHT,
    IN_BASIS,
    NOISE,
    SCRATCH,
    STAYS,
    TOLERANCE,
    TRAIL,
    UNIT,
    UNSAFE,
    Record,
)


@compiled
def _shift(table: Table, rows: int, source: int, target: int, count: int) -> None:
    """Move a run of columns to the left."""
    for row in range(rows):
        done = 0
        while done + WIDTH <= count:
            store(table, row, target + done, load(table, row, source + done))
            done += WIDTH
        for place in range(done, count):
            table[row, target + place] = table[row, source + place]


@compiled
def compact(node: Record, factor: Table, notes: Table, shared: Table) -> None:
    """Close up the columns that stay, and the response, in their order."""
    shared[STAYS, node.free], shared[STAYS, node.free + 1] = 1.0, 0.0
    kept = first = 0
    for column in range(node.free + 2):
        if not shared[STAYS, column]:
            if kept < first < column:
                _shift(factor, node.top + node.rank, first, kept, column - first)
                _shift(notes, COLUMN_NOTES, first, kept, column - first)
            kept, first = kept + column - first, column + 1
    node.free = kept - 1


@compiled
def _clear(
    task: Record, factor: Table, column: int, row: int, end: int, first: int, count: int
) -> None:
    """Rotate the column's part in rows `row` to `end` into the first. Earlier columns are zero."""
    carried = factor[end - 1, column]
    square = carried * carried
    for upper in range(end - 2, row - 1, -1):
        own = factor[upper, column]
        if square > 0:
            square += own * own
            length = math.sqrt(square)
            cosine, sine = spread(own / length), spread(carried / length)
            for start in range(first // WIDTH * WIDTH, count + 1, WIDTH):
                above, below = load(factor, upper, start), load(factor, upper + 1, start)
                store(factor, upper, start, cosine * above + sine * below)
                store(factor, upper + 1, start, cosine * below - sine * above)
            carried = length
        else:
            carried, square = own, own * own
    for lower in range(row + 1, end):
        factor[lower, column] = 0.0
    task.work += (end - row) * (8 + (count - first) // 8)


@compiled
def leftover(factor: Table, column: int, row: int, end: int) -> float:
    square = 0.0
    for lower in range(row, end):
        square += factor[lower, column] * factor[lower, column]
    return math.sqrt(square)


@compiled
def at_least(task: Record, rss: float) -> float:
    length = larger(math.sqrt(rss) - task.length_error, 0.0)
    return float(length * length)


@compiled
def restore_steps(task: Record, node: Record, factor: Table, notes: Table, shared: Table) -> None:
    """Make the staircase whole again, and bound the RSS with the fixed columns and with all."""
    top, count, rank = node.top, node.free, 0
    for column in range(count):
        row, end = top + rank, top + int(notes[HEIGHT, column])
        adds = leftover(factor, column, row, end) > notes[NOISE, column]
        if adds:
            _clear(task, factor, column, row, end, column, count)
            shared[BASIS, rank] = column
            rank += 1
        for lower in range(top + rank, end):
            factor[lower, column] = 0.0
        notes[HEIGHT, column], shared[IN_BASIS, column] = rank, adds
    node.beyond += leftover(factor, count, top + rank, top + node.rank) ** 2
    node.rank, node.largest = rank, smaller(node.largest, node.fixed + rank)
    node.full_rss = at_least(task, node.beyond)
    task.work += 200 + 10 * count + count * (top + rank) // 8


@compiled
def fix_unit(
    task: Record, node: Record, factor: Table, notes: Table, shared: Table, needs: Record, unit: int
) -> None:
    """Fix the unit and those that it needs, unless they prove too many for the live sizes."""
    count = node.free
    for column in range(count):
        shared[STAYS, column] = not needs[unit, int(notes[UNIT, column])]
    for column in range(count):
        row, height = node.top, int(notes[HEIGHT, column])
        tolerance = notes[TOLERANCE, column]
        if (
            shared[STAYS, column]
            or leftover(factor, column, row, row + height) <= notes[NOISE, column]
        ):
            continue
        if node.fixed > node.largest and node.condition < 1:
            return
        _clear(task, factor, column, row, row + height, 0, count)
        reach = math.hypot(tolerance, leftover(factor, column, 0, row)) / factor[row, column]
        node.condition = math.sqrt(node.condition * node.condition + reach * reach)
        scale = spread(1 / factor[row, column])
        for above in range(row):
            shared[SCRATCH, above] = factor[above, column]
        for start in range(0, count + 1, WIDTH):
            slopes = load(factor, row, start) * scale
            store(factor, row, start, slopes * spread(tolerance))
            for above in range(row):
                change = slopes * spread(shared[SCRATCH, above])
                store(factor, above, start, load(factor, above, start) - change)
        task.work += row * (2 + count // 16)
        for other in range(count):
            notes[HEIGHT, other] -= notes[HEIGHT, other] >= height
        shared[TRAIL, node.fixed] = notes[COLUMN, column]
        node.fixed, node.top, node.rank = node.fixed + 1, row + 1, node.rank - 1
    compact(node, factor, notes, shared)
    rss = node.beyond + leftover(factor, node.free, node.top, node.top + node.rank) ** 2
    node.fixed_rss = at_least(task, rss)
    too_fine = node.fixed_rss <= node.resolution and node.fixed <= node.largest
    if too_fine or not node.condition < 1:
        task.stuck = UNSAFE
