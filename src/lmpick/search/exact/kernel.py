"""The compiled branch and bound over one well-conditioned subtree.

Each level picks a unit, hands the models that hold it to the level below, then drops it and picks
again. All state is in the arguments, so a call can stop when its budget is spent and resume later.
"""

import math
from collections.abc import Callable

from lmpick.arrays import Floats
from lmpick.search.exact.bounds import drop_costs, narrow, two_can_reach
from lmpick.search.exact.jit import compiled
from lmpick.search.exact.lanes import WIDTH, larger, load, smaller, spread, store
from lmpick.search.exact.layout import (
    COST,
    CUT,
    DIAGONAL,
    DOOMED,
    FOUND_RSS,
    FOUND_SIZE,
    FOUND_UNITS,
    LOWER,
    MERIT,
    NOTES,
    PENALTY,
    POINT,
    RIDGE,
    RIGHT,
    SLOPE,
    TRAIL,
    UNIT,
    WEIGHT,
    WIDTHS,
    Record,
)
from lmpick.search.exact.perspective import average_by_unit, raise_bounds, relax
from lmpick.search.exact.ridge import WIDEST, enlarge_ridge
from lmpick.search.exact.sides import copy_side, eliminate, exchange
from lmpick.search.exact.tables import Table, layer
from lmpick.search.problem import TIE

# The perspective cut costs as much as ten plain nodes. It is tried where the additions left beyond
# two, times the drops left, exceed this.
WORTH_RELAXING = 9
# It pays where it closes this share of the distance from the classical bound to the cut. Each
# time that it does not, it rests for a multiple of what it cost, less any credit earned before.
USEFUL = 0.75
REST, CREDIT, MOST_CREDIT = 8, 3, 2_000_000


def explorer(fingerprint: str) -> Callable[..., None]:
    """The kernel's entry point. numba adds what a function closes over to its cache key."""

    def explore(
        tasks: Record,
        levels: Record,
        grams: Floats,
        inverses: Floats,
        all_notes: Floats,
        all_shared: Floats,
        needs: Record,
        found: Floats,
        records: Floats,
    ) -> None:
        fingerprint  # noqa: B018
        task, shared = tasks[0], layer(all_shared, 0)
        while task.depth >= 0 and task.work < task.pause and task.found < found.shape[0]:
            depth = task.depth
            node, notes = levels[depth], layer(all_notes, depth)
            gram, inverse = layer(grams, depth), layer(inverses, depth)
            task.nodes += 1
            task.work += 200 + node.free * node.free // 3
            _drop(task, node, gram, inverse, notes, shared, needs)
            if depth + 1 == levels.shape[0]:
                task.stuck = 1
                return

            dearest = drop_costs(inverse if task.invertible else gram, shared, node.free)
            alive = narrow(node, notes, shared, task.invertible)
            if not alive or not two_can_reach(node, gram, shared):
                task.depth -= 1
                continue
            room, middle = node.largest - node.fixed, (node.smallest + node.largest + 1) // 2
            drops = (shared[CUT, middle] - node.full_rss) / dearest
            drops = larger(smaller(drops, node.free + node.fixed - middle + 0.0), 0.0)

            guided = False
            due = task.eager or ((room - 2) * drops > WORTH_RELAXING and task.work >= task.resting)
            bounded = shared[CUT, node.smallest] + shared[CUT, node.largest] < math.inf
            if due and bounded and task.invertible:
                before = task.work
                base = relax(task, node, gram, notes, shared)
                if task.linked:
                    average_by_unit(notes, shared, WEIGHT, node.free)
                entry = raise_bounds(node, notes, shared, base)
                size = int(task.size + 0.5)
                closed = (notes[LOWER, size] - node.full_rss) / (shared[CUT, size] - node.full_rss)
                guided = closed > 0.2
                alive = narrow(node, notes, shared, task.invertible)
                stale = task.eager or task.work - node.refreshed > 2 * node.free**3
                if alive and stale and node.free <= WIDEST:
                    enlarge_ridge(node, inverse, notes, shared, layer(grams, depth + 1))
                    task.work += node.free**3 // 6
                    node.refreshed = task.work
                task.resting = larger(task.resting, task.work - MOST_CREDIT)
                task.resting += (task.work - before) * (REST if closed < USEFUL else -CREDIT)
                if not alive:
                    task.depth -= 1
                    continue
                for column in range(node.free):
                    if shared[WEIGHT, column] < entry:
                        shared[DOOMED, task.doomed] = notes[UNIT, column]
                        task.doomed += 1
                if task.doomed:
                    continue

            choice = _choose(task, node, gram, notes, shared, guided, drops / room)
            if node.suspect >= 0 and not task.invertible:
                choice = node.suspect
            # If no good model can do without the choice, this level has nothing to come back to.
            below = depth + (0 if task.invertible and _essential(node, shared, choice) else 1)
            child, child_gram = levels[below], layer(grams, below)
            free = node.free
            _gather(task, node, child, gram, inverse, notes, shared, needs, choice)
            for last in range(free - 1, child.free - 1, -1):
                task.stuck = gram[DIAGONAL, last] <= 0
                if task.stuck or child.fixed + child.free - last > child.largest:
                    break
                child.fixed_rss -= eliminate(gram, child_gram, last)
                gram = child_gram
            task.stuck |= child.fixed_rss <= task.resolution
            if not task.stuck:
                if child.fixed <= child.largest and child.fixed_rss <= shared[CUT, child.fixed]:
                    _keep(task, child, shared, found, records)
                if child.fixed >= child.largest or not two_can_reach(child, gram, shared):
                    continue
            if below > depth:
                task.depth = below
                inherited = layer(all_notes, below)
                for start in range(0, larger(child.free, child.largest + 1), WIDTH):
                    for row in range(NOTES):
                        store(inherited, row, start, load(notes, row, start))
                if task.invertible:
                    copy_side(inverse, layer(inverses, below), child.free)
            if task.stuck:
                return

    return explore


@compiled
def _drop(
    task: Record,
    node: Record,
    gram: Table,
    inverse: Table,
    notes: Table,
    shared: Table,
    needs: Record,
) -> None:
    """Drop the unit last branched on or the doomed units, and all that need them."""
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
                    task.work += node.free * node.free // 8
                if not task.linked:
                    break
    task.doomed = 0


@compiled
def _choose(
    task: Record, node: Record, gram: Table, notes: Table, shared: Table, guided: bool, lean: float
) -> int:
    """The column to branch on: the one that the relaxation relies on most, if it can be trusted.

    Otherwise the one dearest to drop. Among collinear columns all are cheap to drop, so where many
    drops and few additions are left, what a column gains when added counts as well.
    """
    for start in range(0, node.free, WIDTH):
        if guided:
            point = load(notes, POINT, start)
            merit = point * point * load(notes, RIDGE, start)
        else:
            right = load(gram, RIGHT, start)
            gain = right * right / load(gram, DIAGONAL, start)
            merit = load(shared, COST, start) + spread(0.1 * lean) * gain
        store(shared, MERIT, start, merit)
    if task.linked:
        average_by_unit(notes, shared, MERIT, node.free)
        for column in range(node.free):
            shared[MERIT, column] *= shared[WIDTHS, int(notes[UNIT, column])]
    choice, best = node.free - 1, -1.0
    for column in range(node.free):
        if shared[MERIT, column] > best:
            choice, best = column, shared[MERIT, column]
    return int(choice)


@compiled
def _essential(node: Record, shared: Table, column: int) -> bool:
    size = node.smallest
    while size <= node.largest and node.full_rss + shared[COST, column] > shared[CUT, size]:
        size += 1
    return bool(size > node.largest)


@compiled
def _gather(
    task: Record,
    node: Record,
    child: Record,
    gram: Table,
    inverse: Table,
    notes: Table,
    shared: Table,
    needs: Record,
    choice: int,
) -> None:
    """Start the child, which may be the node itself, and move the columns that it fixes last."""
    unit, count, free, fixed = int(notes[UNIT, choice]), node.free, node.free, node.fixed
    for column in range(count - 1 if task.linked else choice, -1, -1):
        if needs[unit, int(notes[UNIT, column])]:
            shared[TRAIL, fixed] = notes[UNIT, column]
            free, fixed = free - 1, fixed + 1
            exchange(gram, inverse, notes, count, column, free)
            if not task.linked:
                break
    node.branch = unit
    child.free, child.fixed, child.branch = free, fixed, -1
    child.smallest, child.largest = node.smallest, node.largest
    child.fixed_rss, child.full_rss = node.fixed_rss, node.full_rss
    child.refreshed, child.price = node.refreshed, node.price


@compiled
def _keep(task: Record, node: Record, shared: Table, found: Floats, records: Floats) -> None:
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
        records[contest, place], score = smaller(held, score), larger(held, score)
    worst = records[contest, records.shape[1] - 1]
    for other in range(contest, size + 1 if task.each_size else found.shape[1] - FOUND_UNITS + 1):
        penalty = shared[PENALTY, other]
        if penalty < math.inf:
            rounding = 1e-14 * (abs(worst) + abs(penalty))
            level = (worst - penalty + rounding) / shared[SLOPE, other]
            reach = (math.exp(level) if task.logarithmic else level) * (1 + 4 * TIE)
            shared[CUT, other] = smaller(reach + task.margin, shared[CUT, other])
