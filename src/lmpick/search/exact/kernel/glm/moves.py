"""Fixing and dropping units at a level of the tree, and what the fit says that a drop will cost."""

import math

from lmpick.search.exact.compiled import WIDTH, Table, compiled, load, rows_from, spread, store
from lmpick.search.exact.kernel.glm.cut import place_of
from lmpick.search.exact.kernel.glm.fit import bound_after
from lmpick.search.exact.kernel.glm.layout import (
    BASIC,
    BETA,
    COLUMN_AT,
    DIRECTION,
    DIRECTIONS,
    LEAVING,
    PLACE,
    RISE,
    UNIQUE,
    WANTED,
    Space,
)
from lmpick.search.exact.kernel.glm.products import combine
from lmpick.search.exact.kernel.layout import (
    COLUMN,
    COLUMN_NOTES,
    DOOMED,
    MATRIX,
    NOISE,
    RIGHT,
    TOLERANCE,
    TRAIL,
    UNIT,
    UNSAFE,
    Record,
)
from lmpick.search.exact.kernel.rows import orthonormalise
from lmpick.search.exact.kernel.sides import swap_columns
from lmpick.search.exact.kernel.stack import table_of


@compiled
def doom(space: Space, notes: Table, column: int) -> None:
    space.shared[DOOMED, space.task.doomed] = notes[UNIT, column]
    space.task.doomed += 1


@compiled
def _is_doomed(space: Space, notes: Table, needs: Record, column: int) -> bool:
    doomed = False
    for place in range(space.task.doomed):
        doomed |= needs[int(notes[UNIT, column]), int(space.shared[DOOMED, place])]
    return doomed


@compiled
def drop(space: Space, node: Record, notes: Table, needs: Record) -> None:
    """Drop the unit last branched on or the doomed units, and all that need them."""
    task = space.task
    if node.branch >= 0:
        space.shared[DOOMED, 0], task.doomed, node.branch = node.branch, 1, -1
    for column in range(node.free - 1, -1, -1):
        if _is_doomed(space, notes, needs, column):
            node.free, space.fit.current = node.free - 1, False
            swap_columns(notes, COLUMN_NOTES, column, node.free)
    task.doomed = 0


@compiled
def fix(space: Space, node: Record, unit: int, vectors: Table, notes: Table, needs: Record) -> None:
    """Fix a unit and all that it needs. Only what adds to the rank joins the trail."""
    task = space.task
    for column in range(node.free - 1, -1, -1):
        if not needs[unit, int(notes[UNIT, column])]:
            continue
        left, basis = math.inf, rows_from(vectors, task.columns)
        if not task.stuck and node.fixed <= node.largest:
            left = orthonormalise(vectors, int(notes[COLUMN, column]), basis, node.fixed, task.rows)
            task.work += (node.fixed + 1) * (10 + task.rows // 4)
        if left > notes[NOISE, column]:
            space.shared[TRAIL, node.fixed] = notes[COLUMN, column]
            node.fixed += 1
            if left < notes[TOLERANCE, column]:
                task.stuck = UNSAFE
        else:
            space.fit.current = False
        node.free -= 1
        swap_columns(notes, COLUMN_NOTES, column, node.free)


@compiled
def arrange(space: Space, node: Record, notes: Table, starts: Table) -> None:
    """Move the level's columns to the first places of the design, and load its coefficients."""
    fit, x, places = space.fit, space.x, space.places
    fit.count = beyond = fit.base + node.fixed + node.free
    for column in range(fit.columns):
        places[WANTED, column] = column < fit.base
    for column in range(node.fixed):
        places[WANTED, fit.base + int(space.shared[TRAIL, column])] = 1.0
    for column in range(node.free):
        places[WANTED, fit.base + int(notes[COLUMN, column])] = 1.0
    for place in range(fit.count):
        while not places[WANTED, int(places[COLUMN_AT, place])]:
            if places[WANTED, int(places[COLUMN_AT, beyond])]:
                for start in range(0, fit.length, WIDTH):
                    held = load(x, place, start)
                    store(x, place, start, load(x, beyond, start))
                    store(x, beyond, start, held)
                swap_columns(places, COLUMN_AT + 1, place, beyond)
            beyond += 1
        places[PLACE, int(places[COLUMN_AT, place])] = place
        places[BETA, place] = starts[0, int(places[COLUMN_AT, place])]


@compiled
def price(
    space: Space,
    node: Record,
    newton: Record,
    rows: Table,
    side: Table,
    notes: Table,
    starts: Table,
    needs: Record,
    reach: float,
) -> float:
    """Set where a fit without the doomed units should start. Return a bound on its deviance.

    The rows are spared if the bound could not exceed `reach`. A column in a dependence is
    priced as if it stayed.
    """
    if not space.fit.current:
        return -math.inf
    count, places, done = space.fit.count, space.places, table_of(side, node, DIRECTIONS)
    for start in range(0, count, WIDTH):
        store(places, LEAVING, start, spread(0.0))
        store(places, DIRECTION, start, spread(0.0))
    rank, wald = 0, 0.0
    for column in range(node.free):
        if not _is_doomed(space, notes, needs, column):
            continue
        place = place_of(space, notes, column)
        places[LEAVING, place], variance = 1.0, -side[MATRIX + place, place]
        for earlier in range(rank):
            variance -= done[earlier, place] * done[earlier, place]
        if not (places[UNIQUE, place] and variance > 0):
            continue
        scale = 1 / math.sqrt(variance)
        z = (places[BETA, place] + side[RIGHT, place] + places[DIRECTION, place]) * scale
        for start in range(0, count, WIDTH):
            along = load(side, MATRIX + place, start) * load(places, BASIC, start)
            for earlier in range(rank):
                along = along + load(done, earlier, start) * spread(done[earlier, place])
            along = along * spread(scale)
            store(done, rank, start, along)
            store(places, DIRECTION, start, load(places, DIRECTION, start) + along * spread(z))
        rank, wald = rank + 1, wald + z * z
    space.task.work += rank * rank * count // 8
    bound = -math.inf
    if wald > 0 and newton.kept_deviance - newton.decrement + wald > reach:
        combine(space, places, DIRECTION, rows, RISE)
        bound = bound_after(space, newton, rows, wald)
    _set_start(count, side, places, starts)
    return bound


@compiled
def _set_start(count: int, side: Table, places: Table, starts: Table) -> None:
    """Take the step and the DIRECTION. A column that leaves a dependence hands on its part."""
    for place in range(count):
        places[DIRECTION, place] += places[BETA, place] + side[RIGHT, place]
    for aliased in range(count):
        if places[BASIC, aliased]:
            continue
        leaving, slope = aliased, -1.0
        for place in range(0 if places[LEAVING, aliased] else count):
            weight = side[MATRIX + aliased, place] * places[BASIC, place] * places[LEAVING, place]
            if abs(weight) > 1e-3:
                leaving, slope = place, weight
        part = places[LEAVING, leaving] * places[DIRECTION, leaving] / slope
        for place in range(count):
            places[DIRECTION, place] -= part * side[MATRIX + aliased, place] * places[BASIC, place]
        places[DIRECTION, aliased] += part
        places[LEAVING, leaving] = 0.0
    for place in range(count):
        starts[0, int(places[COLUMN_AT, place])] = places[DIRECTION, place]
