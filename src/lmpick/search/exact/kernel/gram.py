"""Nodes that work on cross-products."""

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
    table_at,
    where_above,
)
from lmpick.search.exact.kernel.bounds import drop_costs, find_suspect, is_essential, narrow
from lmpick.search.exact.kernel.finds import keep
from lmpick.search.exact.kernel.layout import (
    COLUMN,
    COLUMN_NOTES,
    COST,
    CUT,
    DIAGONAL,
    DOOMED,
    GRAM_ONLY,
    LONGEST_STRIDE,
    LOWER,
    MATRIX,
    MERIT,
    NOISE,
    RIDGE,
    RIGHT,
    TRAIL,
    TWO_SIDED,
    UNIT,
    UNSAFE,
    WIDEST,
    Record,
)
from lmpick.search.exact.kernel.perspective import probe, raise_bounds, relax
from lmpick.search.exact.kernel.ridge import MOST_DRIFT, rebuild_room, release
from lmpick.search.exact.kernel.rows import UNRESOLVED, adds_nothing
from lmpick.search.exact.kernel.sides import copy_rows, eliminate, swap, swap_columns
from lmpick.search.exact.kernel.stack import extent, inherit_notes, start_child, table_of
from lmpick.search.exact.kernel.units import choose, survey

# The perspective cut costs as much as ten plain nodes. It is tried where the additions left beyond
# two, times the drops left, exceed this.
WORTH_RELAXING = 7
# It pays where it closes this share of the distance from the classical bound to the cut. Each
# time that it does not, it rests for a multiple of what it cost, less any credit earned before.
USEFUL, USEFUL_FOR_EACH_SIZE = 0.15, 0.7
REST, CREDIT, MOST_CREDIT = 8, 3, 20_000_000
TRUSTED = 0.3  # from this share on, the relaxation chooses the column to branch on
LEAN = 0.015  # without it, how much a column's gain counts in the choice of a branch
# What bounding a node can lead to, other than a column to branch on.
DEAD, AGAIN = -2, -1


@compiled
def visit_gram(
    task: Record,
    node: Record,
    child: Record,
    memory: Table,
    notes: Table,
    shared: Table,
    links: Table,
    vectors: Table,
    found: Table,
    records: Table,
    needs: Record,
) -> None:
    """Drop what is due, bound what is left, and hand the models with one more unit to a child."""
    gram, inverse = table_of(memory, node, 0), table_of(memory, node, 1)
    room = table_of(memory, node, 2)
    task.work += 100 + node.free * node.free // 16
    _drop(task, node, gram, inverse, room, notes, shared, needs)
    choice, essential = _bound(task, node, gram, inverse, room, notes, shared, links)
    if choice < 0:
        task.depth -= choice == DEAD
        return
    if _is_spanned(task, node, gram, notes, shared, vectors, choice):
        _move_last(node, gram, inverse, room, notes, choice, node.free - 1)
        node.free -= 1
        return
    unit = int(notes[UNIT, choice])
    width = _gather(node, gram, inverse, room, notes, needs, choice)
    if essential:  # there is nothing to come back to
        child = node
    else:
        node.branch = unit
        if _is_barren(node, gram, shared, width):
            return
        start_child(task, node, child)
    _fix(task, child, gram, room, memory, notes, shared, vectors, width)
    keep(task, child, shared, found, records)
    if not essential and (task.stuck or child.fixed < child.largest):
        task.depth += 1
        inherit_notes(notes, child)
        if child.form == TWO_SIDED:
            copy_rows(inverse, table_of(memory, child, 1), MATRIX + child.free, child.free)


@compiled
def _is_spanned(
    task: Record,
    node: Record,
    gram: Table,
    notes: Table,
    shared: Table,
    vectors: Table,
    column: int,
) -> bool:
    if node.form != GRAM_ONLY or gram[DIAGONAL, column] > UNRESOLVED:
        return False
    return adds_nothing(
        task, shared, vectors, node.fixed, int(notes[COLUMN, column]), notes[NOISE, column]
    )


@compiled
def _move_last(
    node: Record, gram: Table, inverse: Table, room: Table, notes: Table, column: int, last: int
) -> None:
    if column == last:
        return
    swap(gram, node.free, column, last)
    if node.form == TWO_SIDED:
        swap(inverse, node.free, column, last)
    if node.drift <= MOST_DRIFT:
        swap(room, node.free, column, last)
    swap_columns(notes, COLUMN_NOTES, column, last)


@compiled
def _drop(
    task: Record,
    node: Record,
    gram: Table,
    inverse: Table,
    room: Table,
    notes: Table,
    shared: Table,
    needs: Record,
) -> None:
    """Drop the unit last branched on or the doomed units, and all that need them."""
    if node.branch >= 0:
        shared[DOOMED, 0], task.doomed, node.branch = node.branch, 1, -1
    while task.doomed:
        task.doomed -= 1
        unit = int(shared[DOOMED, task.doomed])
        for column in range(node.free - 1, -1, -1):
            if needs[int(notes[UNIT, column]), unit]:
                _move_last(node, gram, inverse, room, notes, column, node.free - 1)
                node.free -= 1
                if node.form == TWO_SIDED:
                    node.full_rss += eliminate(inverse, inverse, node.free)
                    task.work += 50 + node.free * node.free // 10
                if node.drift <= MOST_DRIFT:
                    eliminate(room, room, node.free)
                if not (node.wide or node.links):
                    break
        if task.work > task.pause and node.free > WIDEST:
            task.doomed = 0  # the clock is due, and the rest will be doomed again


@compiled
def _bound(
    task: Record,
    node: Record,
    gram: Table,
    inverse: Table,
    room: Table,
    notes: Table,
    shared: Table,
    links: Table,
) -> tuple[int, bool]:
    """Try the bounds, cheapest first. Return the column to branch on, and whether it must stay."""
    two_sided = node.form == TWO_SIDED
    dearest = drop_costs(inverse if two_sided else gram, shared, node.free)
    if not narrow(node, notes, shared, two_sided):
        return DEAD, False
    additions = node.largest - node.fixed
    if additions <= 2:
        suspect = find_suspect(node, gram, shared, 0)
        if suspect < 0:
            return DEAD, False
        if not two_sided:
            return suspect, False
    if node.wide or node.links:
        task.work += 10 * (node.free + node.links)
        survey(node, notes, shared, links)

    middle = (node.smallest + node.largest + 1) // 2
    drops = (shared[CUT, middle] - node.full_rss) / dearest
    drops = larger(smaller(drops, node.free + node.fixed - middle + 0.0), 0.0)
    due = task.eager or ((additions - 2) * drops > WORTH_RELAXING and task.work >= task.resting)
    due = due and two_sided and shared[CUT, node.smallest] + shared[CUT, node.largest] < math.inf
    closed, before = 0.0, task.work
    if due and _has_ridge(task, node, gram, inverse, room, notes, shared):
        scratch = table_at(gram, extent(node.form, node.stride, 0), node.stride)  # a child's place
        base = relax(task, node, gram, room, notes, shared, links, scratch)
        entry, leave = raise_bounds(node, notes, shared, base)
        alive = narrow(node, notes, shared, True)
        closed = _share_closed(node, notes, shared) if alive else 1.0
        _pace(task, closed, task.work - before)
        if not alive:
            return DEAD, False
        essential = probe(task, node, gram, room, notes, shared, entry, leave)
        if task.doomed or essential >= 0:
            return AGAIN if task.doomed else essential, True
    else:
        node.drift = math.inf
        _pace(task, 0.0, task.work - before)
    if closed < TRUSTED:
        _plain_merits(node, gram, shared, drops / additions)
    choice = choose(node, notes, shared, links)
    return choice, two_sided and is_essential(node, shared, choice)


@compiled
def _has_ridge(
    task: Record,
    node: Record,
    gram: Table,
    inverse: Table,
    room: Table,
    notes: Table,
    shared: Table,
) -> bool:
    """Rebuild `room` if it is stale. The widest nodes do without, and keep the root's D."""
    if node.drift <= MOST_DRIFT / 2 or node.stride > LONGEST_STRIDE:
        return True
    rebuild_room(task, node, gram, inverse, room, notes, shared)
    return bool(node.drift <= MOST_DRIFT)


@compiled
def _share_closed(node: Record, notes: Table, shared: Table) -> float:
    """How much the bounds have cut the widest distance from the classical bound to the cut."""
    classical = left = 0.0
    for size in range(node.smallest, node.largest + 1):
        classical = larger(shared[CUT, size] - node.full_rss, classical)
        left = larger(shared[CUT, size] - larger(notes[LOWER, size], node.full_rss), left)
    return float(1 - left / classical)


@compiled
def _pace(task: Record, closed: float, spent: int) -> None:
    task.resting = larger(task.resting, task.work - MOST_CREDIT)
    useful = USEFUL_FOR_EACH_SIZE if task.each_size else USEFUL
    task.resting += spent * (REST if closed < useful else -CREDIT)


@compiled
def _plain_merits(node: Record, gram: Table, shared: Table, lean: float) -> None:
    """Prefer the column dearest to drop.

    Among collinear columns all are cheap to drop, so where many drops and few additions are left,
    what a column gains when added counts as well.
    """
    for start in range(0, node.free, WIDTH):
        right = load(gram, RIGHT, start)
        gain = right * right / load(gram, DIAGONAL, start)
        merit = load(shared, COST, start) + spread(LEAN * lean) * gain
        if node.form == GRAM_ONLY:  # a column that the fixed ones span is best seen to at once
            merit = where_above(load(gram, DIAGONAL, start), spread(0.0), gain, spread(math.inf))
        store(shared, MERIT, start, merit)


@compiled
def _gather(
    node: Record,
    gram: Table,
    inverse: Table,
    room: Table,
    notes: Table,
    needs: Record,
    choice: int,
) -> int:
    """Move last the columns that this one brings with it, and count them."""
    unit, width = int(notes[UNIT, choice]), 0
    linked = node.wide or node.links
    for column in range(node.free - 1 if linked else choice, -1 if linked else choice - 1, -1):
        if needs[unit, int(notes[UNIT, column])]:
            width += 1
            _move_last(node, gram, inverse, room, notes, column, node.free - width)
    return width


@compiled
def _is_barren(node: Record, gram: Table, shared: Table, width: int) -> bool:
    """Whether the child is surely of no use. Most leaves are, and this spares making them."""
    fixed, last = node.fixed + width, node.free - 1
    if fixed > node.largest:
        return node.form == TWO_SIDED or width == 1
    if width > 1 or node.largest - fixed > 2 or gram[DIAGONAL, last] <= 0:
        return False
    rss = node.fixed_rss - gram[RIGHT, last] * gram[RIGHT, last] / gram[DIAGONAL, last]
    if rss <= larger(shared[CUT, fixed], node.resolution):
        return False
    return fixed == node.largest or find_suspect(node, gram, shared, 1) < 0


@compiled
def _fix(
    task: Record,
    child: Record,
    gram: Table,
    room: Table,
    memory: Table,
    notes: Table,
    shared: Table,
    vectors: Table,
    width: int,
) -> None:
    """Fix the last columns of the parent's tables in the child, which may be the parent itself."""
    for _ in range(width):
        last = child.free = child.free - 1
        if not task.stuck and _is_spanned(task, child, gram, notes, shared, vectors, last):
            continue
        shared[TRAIL, child.fixed] = notes[COLUMN, last]
        child.fixed += 1
        if gram[DIAGONAL, last] <= 0:
            task.stuck = UNSAFE
        if task.stuck:
            continue
        if child.fixed > child.largest:
            return
        child.fixed_rss -= eliminate(gram, table_of(memory, child, 0), last)
        gram = table_of(memory, child, 0)
        if child.drift <= MOST_DRIFT:
            release(room, table_of(memory, child, 2), last, notes[RIDGE, last])
            room = table_of(memory, child, 2)
        task.work += 50 + last * last // 10
    if child.fixed_rss <= child.resolution:
        task.stuck = UNSAFE
