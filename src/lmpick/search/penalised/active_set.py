"""The elastic net along a grid of penalties, by an active-set method.

On the columns that are in, with their signs, the minimum solves a linear system. So the answer is
exact however collinear they are, where coordinate descent would crawl. The method is that of
Osborne, Presnell and Turlach (2000), with several columns entering at once.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from lmpick.arrays import Floats, Ints
from lmpick.search.exact.compiled import entry_point

# Each point is also drawn this weakly towards the one before. Dependent columns then need no
# special case, and where the minimum is not unique they share their effect.
TETHER = 1e-8
TOLERANCE = 1e-13  # of the gradient, as a share of its largest entry at zero

_part: Any = register_jitable(_nrt=False, error_model="numpy", fastmath={"reassoc", "contract"})


def descend(gram: Floats, cross: Floats, l1: Floats, l2: Floats, start: Floats) -> Floats:
    """For each pair of penalties, the b that minimises b'Gb / 2 - c'b + l1 |b| + l2 b'b / 2."""
    found = np.empty((len(l1), len(cross)))
    unit = float(np.abs(cross).max(initial=0.0)) or 1.0
    own = cross / unit, l1 / unit, np.array(l2), start / unit
    _kernel()(np.ascontiguousarray(gram), *own, found, *_space(len(cross)))
    return found * unit


def _space(width: int) -> tuple[Floats, Ints, Floats]:
    return np.empty((width, width)), np.empty(width, np.int64), np.empty((4, width))


@cache
def _kernel() -> Callable[..., None]:
    vector, matrix = np.empty(2), np.empty((2, 2))
    return entry_point(_descend, (matrix, *[vector] * 4, matrix, *_space(2)), "the lasso")


@_part  # type: ignore[untyped-decorator]
def _subtract(target: Floats, times: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] -= times * source[i]


@_part  # type: ignore[untyped-decorator]
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for i in range(len(one)):
        total += one[i] * other[i]
    return total


@_part  # type: ignore[untyped-decorator]
def _forward(upper: Floats, count: int, values: Floats) -> None:
    for i in range(count):
        values[i] /= upper[i, i]
        _subtract(values[i + 1 : count], values[i], upper[i, i + 1 : count])


@_part  # type: ignore[untyped-decorator]
def _append(upper: Floats, active: Ints, at: int, gram: Floats, ridge: float, new: Floats) -> None:
    """Extend the Cholesky factor of the active columns by the one at this place."""
    column = active[at]
    for i in range(at):
        new[i] = gram[column, active[i]]
    _forward(upper, at, new)
    for i in range(at):
        upper[i, at] = new[i]
    upper[at, at] = np.sqrt(max(gram[column, column] - _dot(new[:at], new[:at]), 0.0) + ridge)


@_part  # type: ignore[untyped-decorator]
def _remove(upper: Floats, active: Ints, count: int, at: int) -> None:
    for i in range(count):
        row = upper[i, max(at, i - 1) : count]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(at, count - 1):
        active[i] = active[i + 1]
        one, other = upper[i, i : count - 1], upper[i + 1, i : count - 1]
        length = np.sqrt(one[0] * one[0] + other[0] * other[0])
        cosine, sine = one[0] / length, other[0] / length
        for j in range(len(one)):
            one[j], other[j] = cosine * one[j] + sine * other[j], cosine * other[j] - sine * one[j]


def _descend(
    gram: Floats,
    cross: Floats,
    l1: Floats,
    l2: Floats,
    b: Floats,
    found: Floats,
    upper: Floats,
    active: Ints,
    work: Floats,
) -> None:
    signs, pull, target, gradient = work[0], work[1], work[2], work[3]
    width, count = len(cross), len(cross) * 0
    for j in range(width):
        signs[j] = np.sign(b[j])
        if b[j] != 0:
            active[count], count = j, count + 1
    for point in range(len(l1)):
        ridge, entered = l2[point] + TETHER, count * 0
        factored = count if point and l2[point] == l2[point - 1] else 0
        for j in range(width):
            pull[j] = cross[j] + TETHER * b[j]
        for turn in range(100 + 10 * width):
            for at in range(factored, count):
                _append(upper, active, at, gram, ridge, target)
            while True:  # towards the minimum for these signs, until a coefficient meets zero
                for i in range(count):
                    target[i] = pull[active[i]] - l1[point] * signs[active[i]]
                _forward(upper, count, target)
                step, leaving = 1.0, -1
                for i in range(count - 1, -1, -1):
                    rest = _dot(upper[i, i + 1 : count], target[i + 1 : count])
                    target[i], j = (target[i] - rest) / upper[i, i], active[i]
                    if target[i] * signs[j] < 0 and b[j] / (b[j] - target[i]) <= step:
                        step, leaving = b[j] / (b[j] - target[i]), i
                if leaving >= 0 and b[active[leaving]] == 0:
                    entered -= 1
                for i in range(count):
                    b[active[i]] = (1 - step) * b[active[i]] + step * target[i]
                if leaving < 0:
                    break
                b[active[leaving]] = signs[active[leaving]] = 0.0
                _remove(upper, active, count, leaving)
                count -= 1
            if turn and entered <= 0:  # they entered by rounding alone
                break
            for j in range(width):
                gradient[j] = pull[j]
            for i in range(count):
                _subtract(gradient, b[active[i]], gram[active[i]])
            worst, factored = 0.0, count
            for j in range(width):
                if signs[j] == 0:
                    worst = max(worst, abs(gradient[j]) - l1[point])
            if worst <= TOLERANCE:
                break
            for j in range(width):
                if signs[j] == 0 and abs(gradient[j]) - l1[point] >= worst / 2:
                    signs[j], active[count], count = np.sign(gradient[j]), j, count + 1
            entered = count - factored
        for j in range(width):
            found[point, j] = b[j]
