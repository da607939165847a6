"""The perspective cut on a deviance.

On a quadratic, the cut gives each free column a multiplier, and dropping a set of columns moves eta
by the sum of their directions. It holds for the deviance if no such sum takes a mean out of its
range, less the excess at the worst of them: see `rows`. Three things keep most of its strength.

- The quadratic touches the deviance half way from the fit to the relaxation's solution, and has
  smaller weights in the rows that can move far.
- The means of the fit, the anchor, are feasible for every model, and so is any mixture of the
  cut's means with them. The cut's share of the mixture is as large as the worst row allows.
- A model that differs from the relaxation's choice pays a reduced cost for each difference, and
  can afford a smaller share. Its share is divided by 1 plus a `brake` for each difference, so
  that the far corners of the subtree, where many directions add up, do not set the range.
"""

import math

from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    compiled,
    larger,
    load,
    rows_from,
    smaller,
    spread,
    store,
)
from lmpick.search.exact.kernel.glm.damping import BRAKE, centre, damp, loosen, set_ranges
from lmpick.search.exact.kernel.glm.fit import SAFE_ROUNDING, allowances
from lmpick.search.exact.kernel.glm.layout import (
    BASIC,
    BETA,
    DAMPED,
    DIRECTION,
    DIRECTIONS,
    FALL,
    GRAM,
    INVERSE,
    NEWTON,
    PLACE,
    RISE,
    ROOM,
    ROWS,
    SCRATCH_SQUARE,
    Space,
)
from lmpick.search.exact.kernel.glm.rows import excess, longest_share
from lmpick.search.exact.kernel.layout import (
    COLUMN,
    CUT,
    DIAGONAL,
    FLAT,
    MATRIX,
    POINT,
    RIDGE,
    RIGHT,
    SCRATCH_2,
    SHARE,
    SLACK,
    STEEP,
    WEIGHT,
    Record,
)
from lmpick.search.exact.kernel.newton import sweep
from lmpick.search.exact.kernel.perspective import pool_weights, relax
from lmpick.search.exact.kernel.ridge import MOST_DRIFT, rebuild_room
from lmpick.search.exact.kernel.sides import copy_rows
from lmpick.search.exact.kernel.stack import table_of

# Once the relaxation is solved, two of its rows hold the parts of what dropping a column costs.
CURVED, STRAIGHT = STEEP, FLAT
RELAXATIONS = 3  # they are cheap beside a pass over the rows
MOST_WORTH = 1.3  # in prices. A column that is worth more needs only a part of its multiplier
BRAKING = 0.5  # the share of each reduced cost that is spent on a brake
HOPELESS = 0.2  # in prices: a cut that misses by more is not checked on the rows


@compiled
def place_of(space: Space, notes: Table, column: int) -> int:
    """Where a level's free column is in the design."""
    return int(space.places[PLACE, space.fit.base + int(notes[COLUMN, column])])


@compiled
def relax_on(
    space: Space, trial: Record, side: Table, squares: Table, notes: Table, links: Table
) -> float:
    """Solve the relaxation of a system's quadratic, whose least value is `trial.full_rss`.

    Return its `lead`, or minus infinity if rounding forbids the cut.
    """
    gram, inverse = table_of(squares, trial, GRAM), table_of(squares, trial, INVERSE)
    room, count, shared = table_of(squares, trial, ROOM), trial.free, space.shared
    space.task.work += 300 + count * count * (count + 60) // 16
    for column in range(count):
        shared[SCRATCH_2, column] = place_of(space, notes, column)
    for column in range(count):
        place = int(shared[SCRATCH_2, column])
        for other in range(count):
            inverse[MATRIX + column, other] = -side[MATRIX + place, int(shared[SCRATCH_2, other])]
        inverse[RIGHT, column] = space.places[BETA, place] + side[RIGHT, place]
        inverse[DIAGONAL, column] = inverse[MATRIX + column, column]
    copy_rows(inverse, gram, MATRIX + count, count)
    for column in range(count):
        sweep(gram, shared, count, column)
    trial.fixed_rss = trial.full_rss
    for column in range(count):
        for start in range(0, count, WIDTH):
            store(gram, MATRIX + column, start, spread(0.0) - load(gram, MATRIX + column, start))
        gram[DIAGONAL, column] = gram[MATRIX + column, column]
        trial.fixed_rss += gram[RIGHT, column] * inverse[RIGHT, column]
        notes[RIDGE, column] *= 0.9 / inverse[DIAGONAL, column]
        if not notes[RIDGE, column] > 0:
            notes[RIDGE, 0] = 0.0  # which makes the first D afresh
    for _ in range(2):
        rebuild_room(space.task, trial, gram, inverse, room, notes, shared)
        if trial.drift <= MOST_DRIFT:
            scratch, base = table_of(squares, trial, SCRATCH_SQUARE), 0.0
            for _ in range(RELAXATIONS):
                base = relax(space.task, trial, gram, room, notes, shared, links, scratch)
            return _lead(trial, shared, trial.fixed_rss - base)
        notes[RIDGE, 0] = 0.0
    return -math.inf


@compiled
def put_ridge_away(trial: Record, squares: Table, notes: Table) -> None:
    """Make D a share of what is each column's own, which suits the next system too."""
    inverse = table_of(squares, trial, INVERSE)
    for column in range(trial.free):
        notes[RIDGE, column] *= inverse[DIAGONAL, column]


@compiled
def _lead(trial: Record, shared: Table, whole: float) -> float:
    """By how much a cut closes the hardest live size, if the fixed columns alone have `whole`."""
    for column in range(trial.free):
        whole -= larger(shared[WEIGHT, column] - trial.price, 0.0)
    least = math.inf
    for size in range(trial.smallest, trial.largest + 1):
        least = smaller(whole - trial.price * (size - trial.fixed) - shared[CUT, size], least)
    return least


@compiled
def certify(
    space: Space,
    systems: Record,
    trial: Record,
    fitted: Table,
    last: Table,
    squares: Table,
    notes: Table,
    links: Table,
) -> tuple[float, bool]:
    """Make the cut anew with damped weights, check it on the rows, and damp them better.

    `last` is the system that was relaxed last. Return a bound for the fixed columns alone, from
    which each free one takes at most its WEIGHT, and whether another try is worth while.
    """
    places, shared = space.places, space.shared
    rows, system, side = rows_from(fitted, ROWS), systems[DAMPED], table_of(squares, trial, DAMPED)
    for start in range(0, space.fit.count, WIDTH):
        store(places, DIRECTION, start, load(last, RIGHT, start))
    for column in range(trial.free):
        _add_row(
            space, last, place_of(space, notes, column), shared[SLACK, column], places, DIRECTION
        )
    least, distance = centre(space, system, systems[NEWTON], rows, fitted, side)
    if not system.rounding < SAFE_ROUNDING:
        return -math.inf, False
    trial.full_rss = least - 0.05 * (shared[CUT, trial.smallest] - least)  # the check costs a part
    lead = relax_on(space, trial, side, squares, notes, links) + least - trial.full_rss
    hopeful = lead > -HOPELESS * trial.price or (lead > -math.inf and space.task.eager)
    curved = length = 0.0
    if hopeful:
        curved, length = _set_directions(space, trial, side, squares, notes)
    put_ridge_away(trial, squares, notes)
    if not hopeful:
        loosen(space, rows)
        return -math.inf, False

    # With a contest for each size, most sizes need their reduced costs.
    rate = (
        (not space.task.each_size) * BRAKING / _braking_cost(trial, shared, curved, distance, 1.0)
    )
    for column in range(trial.free):
        shared[BRAKE, column] *= rate
    scratch = table_of(squares, trial, SCRATCH_SQUARE)
    set_ranges(space, table_of(squares, trial, DIRECTIONS), trial.free, scratch, rows)
    slack, margin = allowances(space.fit, system, length + math.sqrt(distance))
    strain, share = longest_share(space, rows, FALL, RISE, slack)
    share, best, chosen, charge = smaller(share, 1.0), -math.inf, 0.0, math.inf
    for _ in range(4 if strain < 1 else 0):
        cost = excess(space, rows, FALL, RISE, share, slack) + margin
        whole = least + _weigh(trial, notes, shared, curved, distance, share) - cost
        value = _lead(trial, shared, whole)
        if not value > best:
            break
        best, chosen, charge = value, share, cost
        if cost < 0.05 * trial.price or value > 0:
            break
        share *= 0.9
    damp(space, rows)
    return least + _weigh(trial, notes, shared, curved, distance, chosen) - charge, lead > 0


@compiled
def _add_row(space: Space, side: Table, place: int, factor: float, table: Table, row: int) -> None:
    """Add how the coefficients answer a multiplier on one of them."""
    for start in range(0, space.fit.count, WIDTH):
        along = load(side, MATRIX + place, start) * load(space.places, BASIC, start)
        store(table, row, start, load(table, row, start) + along * spread(factor))


@compiled
def _set_directions(
    space: Space, trial: Record, side: Table, squares: Table, notes: Table
) -> tuple[float, float]:
    """Set how the coefficients move when each column differs from the relaxation's choice, and
    after those, how they move for that choice. Set the reduced costs, as BRAKE.

    Return the cut's value with nothing dropped, over the quadratic's least, and a bound on the
    weighted length of any move.
    """
    gram, inverse = table_of(squares, trial, GRAM), table_of(squares, trial, INVERSE)
    directions, count, shared = table_of(squares, trial, DIRECTIONS), trial.free, space.shared
    curved = trial.fixed_rss - trial.full_rss
    length = math.sqrt(curved)
    for row in range(count + 1):
        for start in range(0, space.fit.count, WIDTH):
            store(directions, row, start, spread(0.0))
    for column in range(count):
        pull = shared[SLACK, column] + notes[RIDGE, column] * notes[POINT, column]
        weight = pull * pull / notes[RIDGE, column] + 1e-300
        price = trial.price * notes[SHARE, column]
        worth = smaller(weight, MOST_WORTH * price)
        multiplier = pull * (1 - math.sqrt(1 - worth / weight))
        shared[CURVED, column], shared[BRAKE, column] = worth, price - worth
        shared[STRAIGHT, column] = 2 * multiplier * inverse[RIGHT, column]
        curved -= weight + notes[POINT, column] * (gram[RIGHT, column] - pull)
        length += abs(multiplier) * math.sqrt(inverse[DIAGONAL, column])
        place = place_of(space, notes, column)
        if worth < price:
            _add_row(space, side, place, multiplier, directions, count)
            multiplier = -multiplier
        _add_row(space, side, place, multiplier, directions, column)
    return curved, length


@compiled
def _braking_cost(
    trial: Record, shared: Table, curved: float, distance: float, share: float
) -> float:
    """The most that any model's bound loses for each unit of brake.

    In the share θ, a bound is `B + 2θP - θ²N`. Dividing θ by 1 + s takes off it
    `(2sE + s²C) / (1 + s)²`, where `C = 2θP - θ²N` and `E = θP - θ²N`. Each of those is linear in
    the set of dropped columns, and is taken at its largest.
    """
    c = share * (share * curved + (2 - share) * distance)
    e = share * (share * curved + (1 - share) * distance)
    for column in range(trial.free):
        bend = share * share * (shared[CURVED, column] - shared[STRAIGHT, column])
        c += larger(bend + share * shared[STRAIGHT, column], 0.0)
        e += larger(bend + share * shared[STRAIGHT, column] / 2, 0.0)
    c, e = larger(c, 1e-3 * trial.price), larger(e, 0.0)
    return float(2 * e if c < 4 * e else c * c / (4 * (c - 2 * e)))


@compiled
def _weigh(
    trial: Record, notes: Table, shared: Table, curved: float, distance: float, share: float
) -> float:
    """Set the weights for this share of the cut. Return what dropping all the columns adds."""
    whole = share * share * curved - (1 - share) * (1 - share) * distance
    cost = _braking_cost(trial, shared, curved, distance, share)
    for column in range(trial.free):
        weight = share * (share * shared[CURVED, column] + (1 - share) * shared[STRAIGHT, column])
        shared[WEIGHT, column] = weight + cost * shared[BRAKE, column]
        whole += weight + cost * smaller(shared[BRAKE, column], 0.0)
    if trial.wide or trial.links:
        pool_weights(trial, notes, shared)
    return whole
