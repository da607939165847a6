"""Listing every model that the constraints allow, and measuring many models at once."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.search.problem import Problem

MOST_MODELS = 2**16
CELLS = 2**19  # numbers in one batch of models


def is_dependent(problem: Problem) -> bool:
    units = range(len(problem.units))
    return problem.measure(units)[1] < len(problem.columns(units))


def admissible(
    problem: Problem, limit: float, cost: Callable[[int], float]
) -> list[tuple[int, ...]] | None:
    """Every model, by its units; None once their costs, by their columns, pass the limit."""
    dependent = is_dependent(problem)

    def size(units: tuple[int, ...], columns: int) -> int:
        return problem.measure(units)[1] if dependent and columns > problem.max_size else columns

    start = tuple(sorted(problem.forced))
    models, work = [(start, len(problem.columns(start)))], 1.0
    for unit in sorted(range(len(problem.units)), key=lambda unit: len(problem.needs[unit])):
        needs, width = problem.needs[unit], len(problem.units[unit])
        for units, columns in [] if unit in problem.forced else models.copy():
            larger = (*units, unit), columns + width
            if (not needs or needs.issubset(units)) and size(*larger) <= problem.max_size:
                models.append(larger)
                work += cost(larger[1])
                if work > limit:
                    return None
    return [tuple(sorted(units)) for units, _ in models]


def independent(problem: Problem, columns: list[int]) -> list[int]:
    """Those that are not aliased."""
    return [
        columns[i] for i in echelon(problem.matrix[:, columns], problem.tolerances[columns]).kept
    ]


def triangles(
    problem: Problem, models: Sequence[Sequence[int]]
) -> Iterator[tuple[list[int], Ints, Floats]]:
    """Batches of one size: their places in `models`, columns, and R of those and the response."""
    by_size: dict[int, dict[int, list[int]]] = defaultdict(dict)
    dependent = is_dependent(problem)
    for place, units in enumerate(models):
        columns = sorted(problem.columns(units))
        columns = independent(problem, columns) if dependent else columns
        by_size[len(columns)][place] = columns
    for size, alike in by_size.items():
        every, step = list(alike), max(1, CELLS // ((size + 1) * len(problem.matrix)))
        for places in (every[start : start + step] for start in range(0, len(every), step)):
            chosen = np.array([[*alike[place], -1] for place in places])
            stack = np.swapaxes(problem.matrix.T[chosen], 1, 2)
            yield places, chosen[:, :-1], np.asarray(np.linalg.qr(stack, mode="r"))
