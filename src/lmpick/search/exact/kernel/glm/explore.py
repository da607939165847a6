"""The branch and bound on a deviance, over one subtree.

A level's bound is the deviance with all its free columns, so only dropping some calls for a new
fit. The child that fixes a unit goes on with its parent's fit, and the parent keeps the
coefficients from which it will start once it has dropped that unit.
"""

import math

from lmpick.arrays import Floats
from lmpick.search.exact.compiled import Table, as_table, compiled, larger, rows_from, smaller
from lmpick.search.exact.kernel.finds import keep
from lmpick.search.exact.kernel.glm.cut import certify, place_of, put_ridge_away, relax_on
from lmpick.search.exact.kernel.glm.fit import SAFE_ROUNDING, allowances, fit_model
from lmpick.search.exact.kernel.glm.layout import (
    BETA,
    DAMPED,
    GRAM,
    NEWTON,
    PRIOR,
    ROOM,
    SQUARE,
    UNIQUE,
    Space,
)
from lmpick.search.exact.kernel.glm.moves import arrange, doom, drop, fix, price
from lmpick.search.exact.kernel.layout import (
    COLUMN_NOTES,
    COST,
    CUT,
    LOWER,
    MATRIX,
    MERIT,
    NOTES,
    RIGHT,
    UNIT,
    WEIGHT,
    WIDEST,
    Record,
)
from lmpick.search.exact.kernel.perspective import raise_bounds, set_merits
from lmpick.search.exact.kernel.sides import copy_rows, swap_columns
from lmpick.search.exact.kernel.stack import inherit_notes, start_child, table_of
from lmpick.search.exact.kernel.units import choose, survey

FEWEST_TO_RELAX = 4  # free columns
MOST_TRIES = 4  # at checking one level's cut on the rows
# How the hope of a check follows a success and a failure, so that three in ten succeed.
ENCOURAGED, DISCOURAGED = 0.007, 0.003
# No bound prices a column in a dependence, so it is branched on as if it cost this much.
ENTANGLED = 30.0
# What bounding a level can lead to, other than a column to branch on.
DEAD, DOOM = -2, -1


def explore(
    tasks: Record,
    levels: Record,
    fits: Record,
    systems: Record,
    design: Floats,
    all_rows: Floats,
    all_squares: Floats,
    all_places: Floats,
    all_shared: Floats,
    all_starts: Floats,
    all_notes: Floats,
    all_links: Floats,
    all_vectors: Floats,
    all_found: Floats,
    all_records: Floats,
    needs: Record,
) -> None:
    """Search for a slice of work, or only fit the model in hand. One entry compiles sooner."""
    task, fit, newton, shared = tasks[0], fits[0], systems[NEWTON], as_table(all_shared)
    space = Space(task, fit, as_table(design), as_table(all_places), shared)
    rows, side, links = as_table(all_rows), as_table(all_squares), as_table(all_links)
    if fit.measuring:
        fit_model(space, newton, rows, side, math.inf)
        return
    while task.depth >= 0 and task.work < task.pause and task.found < all_found.shape[0]:
        node, child = levels[task.depth], levels[task.depth + 1]
        notes = rows_from(as_table(all_notes), task.depth * NOTES)
        starts = rows_from(as_table(all_starts), task.depth)
        task.nodes += 1
        task.work += 300 + 20 * node.free
        drop(space, node, notes, needs)
        reach = _refit(space, node, newton, rows, side, notes, starts)
        choice, essential = DEAD, False
        if reach > -math.inf and not node.free:
            _keep_fixed(space, node, newton, notes, as_table(all_found), as_table(all_records))
        elif reach > -math.inf and node.largest == node.fixed:
            choice = DOOM
            for column in range(node.free):
                doom(space, notes, column)
        elif reach > -math.inf:
            choice = _dearest(space, node, newton, side, notes, links)
            doom(space, notes, choice)
            essential = price(space, node, newton, rows, side, notes, starts, needs, reach) > reach
            task.doomed = 0
            if not essential:
                choice = _cut(space, node, child, systems, choice, rows, side, notes, links)
        if choice == DEAD:
            task.depth, fit.current = task.depth - 1, False
            continue
        bound, unit = -math.inf, int(notes[UNIT, larger(choice, 0)])
        if not essential:
            if choice != DOOM:
                doom(space, notes, choice)
            bound = price(space, node, newton, rows, side, notes, starts, needs, -math.inf)
        if essential:  # there is nothing to come back to
            fix(space, node, unit, as_table(all_vectors), notes, needs)
        elif choice != DOOM:
            task.doomed, task.depth, node.branch = 0, task.depth + 1, unit
            _copy_level(task, node, child)
            inherit_notes(notes, child)
            copy_rows(starts, rows_from(starts, 1), 1, fit.columns)
            fix(space, child, unit, as_table(all_vectors), rows_from(notes, NOTES), needs)
            if child.fixed == node.fixed:  # the unit adds nothing, so the child has every model
                node.largest = -1
        node.full_rss = larger(bound, node.full_rss)
        if task.stuck:
            return


@compiled
def _copy_level(task: Record, node: Record, child: Record) -> None:
    """All levels use the same tables."""
    start_child(task, node, child)
    child.offset, child.stride, child.worth_fitting = 0, node.stride, node.worth_fitting


@compiled
def _narrow(node: Record, notes: Table, shared: Table) -> float:
    """Close in on the sizes that can still reach their cut. Return the highest of those cuts."""
    first, last = larger(node.smallest, node.fixed), smaller(node.largest, node.fixed + node.free)
    node.smallest, node.largest, reach = last + 1, -1, -math.inf
    for size in range(first, last + 1):
        if larger(notes[LOWER, size], node.full_rss) <= shared[CUT, size]:
            node.smallest, node.largest = smaller(node.smallest, size), size
            reach = larger(shared[CUT, size], reach)
    return reach


@compiled
def _refit(
    space: Space,
    node: Record,
    newton: Record,
    rows: Table,
    side: Table,
    notes: Table,
    starts: Table,
) -> float:
    """Fit the level's largest model, if that is due. Return the highest cut that is left."""
    reach = _narrow(node, notes, space.shared)
    futile = node.free > (node.worth_fitting if node.largest > node.fixed else 0)
    if space.fit.current or futile or not reach > -math.inf:
        return reach
    arrange(space, node, notes, starts)
    node.full_rss = larger(fit_model(space, newton, rows, side, reach), node.full_rss)
    space.fit.current, node.worth_fitting = True, node.free
    if not newton.kept_deviance > 0:  # complete separation outlasts many drops
        node.worth_fitting = larger(node.free - 1 - node.free // 10, 0)
    return _narrow(node, notes, space.shared)


@compiled
def _keep_fixed(
    space: Space, node: Record, newton: Record, notes: Table, found: Table, records: Table
) -> None:
    node.fixed_rss = larger(node.full_rss, notes[LOWER, node.fixed])
    highest = newton.deviance + allowances(space.fit, newton, 0.0)[1]
    node.margin = (highest - node.fixed_rss) / 2 if highest < math.inf else math.inf
    keep(space.task, node, space.shared, found, records)


@compiled
def _dearest(
    space: Space, node: Record, newton: Record, side: Table, notes: Table, links: Table
) -> int:
    """The column that seems dearest to drop. The `rank` that the fit can price are moved first."""
    places, shared, node.rank = space.places, space.shared, 0
    for column in range(node.free if space.fit.current else 0):
        if places[UNIQUE, place_of(space, notes, column)]:
            swap_columns(notes, COLUMN_NOTES, column, node.rank)
            node.rank += 1
    for column in range(node.free):
        cost = ENTANGLED + notes[PRIOR, column]
        if column < node.rank:
            place = place_of(space, notes, column)
            beta, variance = places[BETA, place] + side[RIGHT, place], -side[MATRIX + place, place]
            # Wald's statistic collapses for a column that nearly separates.
            cost = larger(beta * beta / variance, notes[PRIOR, column])
            if not newton.rounding < SAFE_ROUNDING:  # nothing is bounded until these are parted
                cost = abs(variance) * places[SQUARE, place]
        shared[COST, column] = shared[MERIT, column] = cost
    node.links = space.fit.links
    survey(node, notes, shared, links)
    return choose(node, notes, shared, links)


@compiled
def _cut(
    space: Space,
    node: Record,
    trial: Record,
    systems: Record,
    dearest: int,
    rows: Table,
    squares: Table,
    notes: Table,
    links: Table,
) -> int:
    """Try the perspective cut. Return the column to branch on, DEAD, or DOOM.

    It is first made on Newton's quadratic, which proves nothing but takes no pass over the rows.
    """
    task = space.task
    fit = space.fit
    shared = space.shared
    newton = systems[NEWTON]
    count = node.rank
    _copy_level(task, node, trial)
    trial.free, trial.largest = count, smaller(node.largest, node.fixed + count)
    enough = (1 if task.eager else FEWEST_TO_RELAX) <= count <= WIDEST
    safe = enough and fit.checked and newton.rounding < SAFE_ROUNDING
    finite = shared[CUT, trial.smallest] + shared[CUT, trial.largest] < math.inf
    if not (safe and finite and trial.smallest <= trial.largest):
        return dearest
    survey(trial, notes, shared, links)
    trial.full_rss, trial.margin = newton.kept_deviance - newton.decrement, 1e-6
    hope = relax_on(space, trial, squares, squares, notes, links)
    set_merits(trial, table_of(squares, trial, GRAM), table_of(squares, trial, ROOM), notes, shared)
    put_ridge_away(trial, squares, notes)
    if not hope > -math.inf:
        return dearest
    for column in range(node.free):
        merit = shared[MERIT, column] if column < count else 2 * shared[COST, column]
        shared[MERIT, column] = merit + 2 * shared[COST, column]
    node.price, last = trial.price, squares
    distance = shared[CUT, trial.smallest] - trial.full_rss
    for left in range(
        MOST_TRIES if task.eager or hope > (1 - fit.retention) * distance else 0, 0, -1
    ):
        whole, again = certify(space, systems, trial, rows, last, squares, notes, links)
        last, entry = table_of(squares, trial, DAMPED), -math.inf
        if whole > -math.inf:
            # A column in a dependence may add to the size or not, and has no part in the cut.
            for column in range(count, node.free):
                shared[WEIGHT, column] = 0.0
            node.fixed_rss, notes[LOWER, node.fixed] = (
                whole,
                larger(whole, notes[LOWER, node.fixed]),
            )
            entry = raise_bounds(node, notes, shared, 0.0)[0]
            if not _narrow(node, notes, shared) > -math.inf:
                fit.retention = smaller(fit.retention + ENCOURAGED, 1.5)
                return DEAD
        fit.retention = larger(fit.retention - DISCOURAGED, 0.4)
        if not again or left == 1:
            for column in range(count):
                if shared[WEIGHT, column] < entry:
                    doom(space, notes, column)
            break
    if task.doomed:
        return DOOM
    survey(node, notes, shared, links)
    return choose(node, notes, shared, links)
