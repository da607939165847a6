"""From a triangle to the problem that a search works on."""

from collections.abc import Iterable, Sequence

import numpy as np

from lmpick.arrays import Floats
from lmpick.linalg.rank import scaled
from lmpick.linalg.triangle import Triangle
from lmpick.search.press import Press, RawRows
from lmpick.search.problem import Problem


def problem_of(
    triangle: Triangle,
    intercept: bool,
    units: Iterable[Iterable[int]],
    needs: Sequence[frozenset[int]] | None = None,
    forced: frozenset[int] = frozenset(),
    max_size: int | None = None,
) -> Problem:
    """No admissible model uses up the last residual degree of freedom."""
    system = scaled(triangle, intercept)
    system.matrix[:, -1] *= system.scales[-1]
    columns = tuple(tuple(unit) for unit in units)
    room = min(len(triangle.origin) - 1, triangle.df_residual(intercept) - 1)
    return Problem(
        matrix=system.matrix,
        tolerances=system.tolerances[:-1],
        n=triangle.n,
        intercept=intercept,
        exact_rss=system.exact_rss,
        units=columns,
        needs=(frozenset(),) * len(columns) if needs is None else tuple(needs),
        forced=forced,
        max_size=room if max_size is None else min(room, max_size),
        log_weight=triangle.log_weight,
        absorbed=triangle.absorbed,
        unabsorbed=triangle.total_unabsorbed,
    )


def press_of(
    problem: Problem,
    triangle: Triangle,
    matrix: Floats,
    weights: Floats | None,
    absorbed: Floats | float = 0.0,
) -> Press:
    """`matrix` holds the rows of `triangle`, and `absorbed` adds to their leverage."""
    weights = np.ones(len(matrix)) if weights is None else weights
    scales = np.append(scaled(triangle, problem.intercept).scales[:-1], 1.0)
    centred, centre = matrix, None
    if problem.intercept or problem.absorbed:
        shift = triangle.r[0, 1:] / triangle.r[0, 0]
        centred, centre = (matrix - triangle.origin) - shift, triangle.origin + shift
    rows = np.asfortranarray(centred * np.sqrt(weights)[:, None] / scales)
    leverage = weights / weights.sum() * problem.intercept + absorbed
    return Press(problem, rows, leverage, RawRows(matrix, np.sqrt(weights), centre, scales))
