"""An estimate of PRESS from the rows, for the models that the branch and bound proposes.

They come in the order of the tree, and each shares most of its columns with the one before.
Keeping the orthogonal basis of that shared part makes an estimate cost about one projection.

How far rounding can move an estimate depends on the inverse of the columns' triangular factor.
Each column is given a tail, past the rows of data, with one entry too small to change any sum.
Gram-Schmidt then leaves that inverse in the tails of the basis.
"""

import math

from lmpick.arrays import Floats, Ints
from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    as_table,
    compiled,
    larger,
    load,
    peak,
    spread,
    store,
    total,
)
from lmpick.search.exact.kernel.layout import FOUND_COLUMNS, FOUND_RSS, FOUND_SIZE
from lmpick.search.exact.kernel.rows import dot, orthonormalise

TAIL = 1e-60
ROUNDING = 8 * 2.3e-16
WEAK_PIVOT = 1e-5  # past a column that keeps less of its length, the estimate is not trusted


def screen(
    found: Floats,
    columns: Floats,
    basis: Floats,
    residuals: Floats,
    leverages: Floats,
    path: Ints,
    surcharges: Floats,
    fixed: int,
    full_leverage: float,
    rows: int,
    response_length: float,
    steps: int,
) -> int:
    """Raise the RSS of each find to a lower bound on its PRESS, less the surcharge for its size.

    `path` lists the columns that `basis` holds, up to a -1. Row k of `residuals` and `leverages`
    belongs to the first k. The call ends once it has made about `steps` projections, and
    returns how many finds it has done. The tails start at `rows`.
    """
    length, left, heights = columns.shape[1], as_table(residuals), as_table(leverages)
    for model in range(found.shape[0]):
        size = fixed + int(found[model, FOUND_SIZE])
        for depth in range(size):
            column = depth
            if depth >= fixed:
                column = fixed + int(found[model, FOUND_COLUMNS + depth - fixed])
            if path[depth] != column:
                if steps < 0:
                    return model
                steps -= depth + 4
                path[depth] = path[depth + 1] = -1
                columns[column, rows + depth] = TAIL
                pivot = orthonormalise(as_table(columns), column, as_table(basis), depth, length)
                columns[column, rows + depth] = 0.0
                if not pivot > WEAK_PIVOT:
                    break
                _extend(as_table(basis), left, heights, depth, length)
                path[depth] = column
        else:
            estimate = _press(left, heights, size, rows, length, full_leverage, response_length)
            estimate -= surcharges[size - fixed]
            found[model, FOUND_RSS] = larger(estimate, found[model, FOUND_RSS])
    return len(found)


@compiled
def _extend(basis: Table, residuals: Table, leverages: Table, depth: int, length: int) -> None:
    part = spread(dot(basis, depth, residuals, depth, length))
    for start in range(0, length, WIDTH):
        direction = load(basis, depth, start)
        store(residuals, depth + 1, start, load(residuals, depth, start) - part * direction)
        store(leverages, depth + 1, start, load(leverages, depth, start) + direction * direction)


@compiled
def _press(
    residuals: Table, leverages: Table, size: int, rows: int, length: int, full: float, y: float
) -> float:
    """A lower bound, for a response of length `y`."""
    sums = highest = tails = spread(0.0)
    for start in range(rows, length, WIDTH):
        tails = tails + load(leverages, size, start)
    rounding = ROUNDING * (math.sqrt(total(tails)) / TAIL + size + 1)
    for start in range(0, rows, WIDTH):
        leverage = load(leverages, size, start)
        error = load(residuals, size, start) / (spread(1 + 4 * rounding) - leverage)
        sums, highest = sums + error * error, larger(leverage, highest)
    least = peak(highest) - 4 * rounding
    root = larger(math.sqrt(total(sums)) - rounding * y / (1 - least), 0.0)
    return math.inf if least > full else float(root * root * (1 - 1e-9))
