"""The quadratic on which the cut is made, and how far that cut can move each row."""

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
    total,
    where_above,
)
from lmpick.search.exact.kernel.glm.fit import solve
from lmpick.search.exact.kernel.glm.layout import (
    DAMPING,
    DIRECTION,
    ETA,
    FALL,
    OFFSET,
    PER_MEAN,
    PER_REST,
    RESIDUAL,
    RISE,
    STEP,
    WEIGHTS,
    Space,
)
from lmpick.search.exact.kernel.glm.products import combine, moves_of
from lmpick.search.exact.kernel.glm.rows import TINY, evaluate
from lmpick.search.exact.kernel.layout import THRESHOLD, Record

# By free column, once the relaxation is solved. It is negative for one that the relaxation keeps.
BRAKE = THRESHOLD
# In the cut's table by row of data:
SHIFT = OFFSET  # of the quadratic's centre from the fit
APART = ETA  # the step's move, less the anchor's
LONGEST_SHIFT = 1.0
RECOVERY = 0.4  # how fast a weight grows back. The rows that moved far are likely to do so again


@compiled
def centre(
    space: Space, system: Record, newton: Record, rows: Table, fitted: Table, side: Table
) -> tuple[float, float]:
    """Make and solve the quadratic that touches the deviance half way along DIRECTION.

    STEP is left as the move to the anchor, which is where Newton's last step takes the means.
    Return the quadratic's least value, and its squared distance from the anchor.
    """
    fit, zero, limit = space.fit, spread(0.0), spread(LONGEST_SHIFT)
    space.task.work += 2 * fit.length
    combine(space, space.places, DIRECTION, rows, STEP)
    for start in range(0, fit.length, WIDTH):
        for row in range(SHIFT):  # the same rows are set aside
            kept = where_above(load(fitted, WEIGHTS, start), zero, load(fitted, row, start), zero)
            store(rows, row, start, kept)
        shift = smaller(larger(spread(0.5) * load(rows, STEP, start), zero - limit), limit)
        store(rows, SHIFT, start, shift)
        store(rows, ETA, start, load(fitted, ETA, start) + shift)
    negligible, fit.negligible = fit.negligible, 0.0
    evaluate(space, system, rows, 0.0)
    fit.negligible, rise, squares, distance = negligible, zero, zero, zero
    for start in range(0, fit.length, WIDTH):
        weight = load(rows, WEIGHTS, start) * load(rows, DAMPING, start)
        shift, residual = load(rows, SHIFT, start), load(rows, RESIDUAL, start)
        anchor = load(fitted, WEIGHTS, start) * load(fitted, STEP, start)
        anchor = anchor + residual - load(fitted, RESIDUAL, start)
        at_fit = residual + weight * shift  # the step is reckoned from the fit
        store(rows, WEIGHTS, start, weight)
        store(rows, APART, start, anchor / (weight + spread(TINY)))
        store(rows, RESIDUAL, start, at_fit)
        rise, squares = rise + shift * (residual + at_fit), squares + at_fit * at_fit
    system.residual_length += math.sqrt(total(squares)) + newton.residual_length
    solve(space, system, rows, side, False)
    system.residual_length += newton.step_length  # the anchor brings its own rounding
    for start in range(0, fit.length, WIDTH):
        anchor = load(rows, APART, start)
        apart = load(rows, STEP, start) - load(rows, SHIFT, start) - anchor
        store(rows, STEP, start, anchor)
        store(rows, APART, start, apart)
        distance = distance + load(rows, WEIGHTS, start) * apart * apart
    return system.kept_deviance + total(rise) - system.decrement, total(distance)


@compiled
def set_ranges(space: Space, directions: Table, count: int, scratch: Table, rows: Table) -> None:
    """Set the least and the most by which any model moves a row from the anchor.

    A model's move is `(m + sum of its t) / (1 + sum of its brakes)`. For any guess r, that is at
    most the larger of r and `m + sum of (t - r * brake)`, over the terms that are positive.
    Two steps of Dinkelbach's method give the guess.
    """
    fit, shared, moves = space.fit, space.shared, table_at(scratch, 0, 2 * WIDTH)
    space.task.work += fit.length * (fit.count + 30) * (count + 3) // 30
    zero, one = spread(0.0), spread(1.0)
    for first in range(0, fit.length, 2 * WIDTH):
        moves_of(space, first, directions, count + 1, moves)
        for part in range(0, 2 * WIDTH, WIDTH):
            chosen = load(moves, count, part) + load(rows, APART, first + part)
            rise, fall = larger(chosen, zero), larger(zero - chosen, zero)
            for left in range(2, -1, -1):
                up, down, up_slope, down_slope = chosen, zero - chosen, zero, zero
                for column in range(count):
                    move, brake = load(moves, column, part), spread(abs(shared[BRAKE, column]))
                    over, under = move - brake * rise, zero - move - brake * fall
                    up, down = up + larger(over, zero), down + larger(under, zero)
                    up_slope = where_above(over, zero, up_slope + brake, up_slope)
                    down_slope = where_above(under, zero, down_slope + brake, down_slope)
                if left:
                    up = (up + rise * up_slope) / (one + up_slope)
                    down = (down + fall * down_slope) / (one + down_slope)
                rise, fall = larger(up, rise), larger(down, fall)
            store(rows, RISE, first + part, rise)
            store(rows, FALL, first + part, zero - fall)


@compiled
def damp(space: Space, rows: Table) -> None:
    """Choose weights under which moves a little larger than the last have next to no excess.

    Any weights up to Newton's give a true bound, so the figures here are only what works best.
    """
    space.task.work += space.fit.length // 2
    zero, one = spread(0.0), spread(1.0)
    for start in range(0, space.fit.length, WIDTH):
        old, step = load(rows, DAMPING, start), load(rows, STEP, start)
        weight = load(rows, WEIGHTS, start) / old
        # The parts of their room that the means use for each unit of eta. A row that is set
        # aside may return at either end.
        down = where_above(weight, zero, weight * load(rows, PER_MEAN, start), one)
        up = where_above(weight, zero, weight * load(rows, PER_REST, start), one)
        fall, rise = zero - step - load(rows, FALL, start), step + load(rows, RISE, start)
        strain = spread(1.15) * larger(larger(down * fall, up * rise), zero)
        skew = larger(larger((down - up) * fall, (up - down) * rise), zero)
        mild = smaller(strain, spread(1.6))
        wanted = one / larger(one + spread(0.32) * skew + spread(0.125) * mild * mild, strain)
        # A row whose weight falls moves further still, so one that was out of range gets less.
        wanted = wanted * (spread(0.7) + spread(0.3) / larger(strain * old, one))
        wanted = smaller(wanted, old + spread(RECOVERY) * (wanted - old))
        store(rows, DAMPING, start, larger(wanted, spread(1e-8)))


@compiled
def loosen(space: Space, rows: Table) -> None:
    for start in range(0, space.fit.length, WIDTH):
        store(rows, DAMPING, start, smaller(load(rows, DAMPING, start) * spread(1.1), spread(1.0)))
