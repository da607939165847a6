"""The compiled branch and bound over one well-conditioned subtree.

Each level picks a unit, hands the models that hold it to the level below, then drops it and picks
again. All state is in the arguments, so a call can stop when its budget is spent and resume later.
"""

import math
from collections.abc import Callable

from lmpick.arrays import Bools, Floats
from lmpick.search.exact.bounds import narrow, price_columns, two_can_gain
from lmpick.search.exact.jit import compiled
from lmpick.search.exact.layout import (
    BY_UNIT,
    COST,
    CUT,
    DIAGONAL,
    DOOMED,
    FOUND_RSS,
    FOUND_SIZE,
    FOUND_UNITS,
    MATRIX,
    NOTES,
    PENALTY,
    SLOPE,
    TRAIL,
    UNIT,
    WEIGHT,
    WIDTHS,
    Record,
)
from lmpick.search.exact.perspective import enlarge_ridge, raise_bounds, relax
from lmpick.search.exact.sides import copy_rows, eliminate, exchange
from lmpick.search.problem import TIE


@compiled
def average_by_unit(notes: Floats, shared: Floats, row: int, count: int) -> None:
    for column in range(count):
        shared[BY_UNIT, int(notes[UNIT, column])] = 0.0
    for column in range(count):
        shared[BY_UNIT, int(notes[UNIT, column])] += shared[row, column]
    for column in range(count):
        unit = int(notes[UNIT, column])
        shared[row, column] = shared[BY_UNIT, unit] / shared[WIDTHS, unit]


@compiled
def keep(task: Record, node: Record, shared: Floats, found: Floats, records: Floats) -> None:
    """Set the node's fixed model aside, and lower the cut if that completes a list of rivals."""
    size = node.fixed
    found[task.found, FOUND_RSS] = node.fixed_rss
    found[task.found, FOUND_SIZE] = size
    for place in range(size):
        found[task.found, FOUND_UNITS + place] = shared[TRAIL, place]
    task.found += 1
    if not task.tally:
        return
    rss = node.fixed_rss + task.margin
    score = shared[SLOPE, size] * (math.log(rss) if task.logarithmic else rss)
    score += shared[PENALTY, size]
    contest = size if task.each_size else 0
    for place in range(records.shape[1]):
        held = records[contest, place]
        records[contest, place], score = min(held, score), max(held, score)
    worst = records[contest, records.shape[1] - 1]
    for other in range(contest, size + 1 if task.each_size else records.shape[0]):
        penalty = shared[PENALTY, other]
        if penalty < math.inf:
            rounding = 1e-14 * (abs(worst) + abs(penalty))
            level = (worst - penalty + rounding) / shared[SLOPE, other]
            reach = (math.exp(level) if task.logarithmic else level) * (1 + 4 * TIE)
            shared[CUT, other] = min(shared[CUT, other], reach + task.margin)


def explorer(fingerprint: str) -> Callable[..., None]:
    """The kernel's entry point. numba adds what a function closes over to its cache key."""

    def explore(
        tasks: Record,
        levels: Record,
        grams: Floats,
        inverses: Floats,
        all_notes: Floats,
        shared: Floats,
        needs: Bools,
        found: Floats,
        records: Floats,
    ) -> None:
        fingerprint  # noqa: B018
        task = tasks[0]
        while task.depth >= 0 and task.budget > 0 and task.found < found.shape[0]:
            depth = task.depth
            node = levels[depth]
            gram, inverse, notes = grams[depth], inverses[depth], all_notes[depth]
            task.nodes += 1
            task.budget -= 100 + node.free * node.free // 4

            if node.branch >= 0:
                shared[DOOMED, 0], task.doomed, node.branch = node.branch, 1, -1
            for place in range(task.doomed):
                unit = int(shared[DOOMED, place])
                for column in range(node.free - 1, -1, -1):
                    if needs[int(notes[UNIT, column]), unit]:
                        exchange(gram, inverse, notes, node.free, column, node.free - 1)
                        node.free -= 1
                        if task.invertible:
                            node.full_rss += eliminate(inverse, inverse, node.free)
            task.doomed = 0

            if depth + 1 == levels.shape[0]:
                task.stuck = 1
                return
            price_columns(inverse if task.invertible else gram, shared, node.free)
            if not narrow(node, notes, shared, task.invertible != 0):
                task.depth -= 1
                continue

            if node.largest - node.fixed <= 2:
                one = node.fixed_rss - shared[CUT, node.fixed + 1]
                two = math.inf
                if node.largest - node.fixed == 2:
                    two = node.fixed_rss - shared[CUT, node.largest]
                if not two_can_gain(gram, shared, node.free, one, two):
                    task.depth -= 1
                    continue

            if task.invertible and (task.eager or node.largest - node.fixed > 3):
                if task.eager or task.nodes - node.refreshed > 50:
                    enlarge_ridge(inverse, notes, shared, grams[depth + 1], node.free, 3)
                    task.budget -= node.free**3 // 4
                    node.refreshed = task.nodes
                middle = (node.smallest + node.largest + 1) // 2
                price = shared[CUT, middle - 1] - shared[CUT, middle]
                if 0 < price < math.inf:
                    task.budget -= 2 * node.free * node.free
                    base = relax(gram, notes, shared, node.free, price, 4)
                    if task.linked:
                        average_by_unit(notes, shared, WEIGHT, node.free)
                    entry = raise_bounds(node, notes, shared, base)
                    if not narrow(node, notes, shared, False):
                        task.depth -= 1
                        continue
                    for column in range(node.free):
                        if shared[WEIGHT, column] < entry:
                            shared[DOOMED, task.doomed] = notes[UNIT, column]
                            task.doomed += 1
                    if task.doomed:
                        continue

            if task.linked:
                average_by_unit(notes, shared, COST, node.free)
            choice, best = 0, -1.0
            for column in range(node.free):
                merit = shared[COST, column] * shared[WIDTHS, int(notes[UNIT, column])]
                if merit > best:
                    choice, best = column, merit
            node.branch = int(notes[UNIT, choice])

            child = levels[depth + 1]
            child.free, child.fixed = node.free, node.fixed
            for column in range(node.free - 1, -1, -1):
                if needs[node.branch, int(notes[UNIT, column])]:
                    shared[TRAIL, child.fixed] = notes[UNIT, column]
                    child.fixed += 1
                    child.free -= 1
                    exchange(gram, inverse, notes, node.free, column, child.free)
            if task.invertible and child.fixed > node.largest:
                continue
            child.smallest, child.largest = node.smallest, node.largest
            child.fixed_rss, child.full_rss = node.fixed_rss, node.full_rss
            child.branch, child.refreshed = -1, node.refreshed
            copy_rows(notes, all_notes[depth + 1], NOTES, max(child.free, child.largest + 1))
            task.depth += 1
            for last in range(node.free - 1, child.free - 1, -1):
                if gram[DIAGONAL, last] <= 0:
                    task.stuck = 1
                    return
                if node.fixed + node.free - last > node.largest:
                    task.depth -= 1
                    break
                child.fixed_rss -= eliminate(gram, grams[depth + 1], last)
                gram = grams[depth + 1]
            else:
                if child.fixed_rss <= task.resolution:
                    task.stuck = 1
                    return
                if child.fixed_rss <= shared[CUT, child.fixed]:
                    keep(task, child, shared, found, records)
                if task.invertible:
                    copy_rows(inverse, inverses[depth + 1], MATRIX + child.free, child.free)

    return explore
