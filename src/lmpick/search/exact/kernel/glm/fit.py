"""Newton's method for the model in hand, and the bounds that its last iteration gives."""

import math

from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    compiled,
    head,
    larger,
    load,
    smaller,
    spread,
    store,
    total,
    where_above,
)
from lmpick.search.exact.kernel.glm.layout import (
    BASIC,
    BETA,
    COLUMN_AT,
    COLUMN_NOISE,
    DIRECTION,
    ETA,
    FALL,
    OFFSET,
    RISE,
    SQUARE,
    STEP,
    UNIQUE,
    WEIGHTS,
    Space,
)
from lmpick.search.exact.kernel.glm.products import combine, cross_products
from lmpick.search.exact.kernel.glm.rows import evaluate, excess, longest_share
from lmpick.search.exact.kernel.layout import MATRIX, RIGHT, Record
from lmpick.search.exact.kernel.newton import sweep
from lmpick.search.exact.kernel.rows import dot

SAFE_ROUNDING = 1e-4  # an inverse with more gives no bound
# A pivot under this share of its column's square may be rounding.
WEAK_PIVOT, WEAK_PIVOT_IN_MEASURING = 1e-11, 1e-14
# In a dependence, a weight under the first is rounding, and one over the second is not.
NO_WEIGHT, SOME_WEIGHT = 1e-10, 1e-6
MOST_ITERATIONS, MOST_IN_MEASURING = 40, 500
CONVERGED = 1e-14  # in measuring, the decrement relative to the deviance
NEAR = 1.0  # in the tree, the decrement: a bound allows for the step that is left
STRAINED = 0.3  # a step that moves a mean further towards its limit leaves the bounds no room


@compiled
def solve(space: Space, system: Record, rows: Table, side: Table, newton: bool) -> None:
    """Leave the step in `side`, with minus the inverse of X'WX.

    A column that adds nothing is passed over, and its row holds its slopes on the others. The
    cut's system passes over the same ones as Newton's.
    """
    fit, places, count, largest = space.fit, space.places, space.fit.count, 0.0
    cross_products(space, rows, side)
    space.task.work += 300 + count * count * (count + 40) // 16
    for place in range(count):
        places[SQUARE, place], places[DIRECTION, place] = (
            side[MATRIX + place, place],
            side[RIGHT, place],
        )
        largest = larger(places[SQUARE, place], largest)
    inflation = system.spread = system.decrement = system.step_length = 0.0
    for place in range(count):
        weak = WEAK_PIVOT_IN_MEASURING if fit.measuring else WEAK_PIVOT
        weak = weak * (places[SQUARE, place] + 1e-3 * largest) + 1e-100
        strong = side[MATRIX + place, place] > weak
        if newton:  # a row that is badly fitted has a gradient, but little weight
            steep = abs(side[RIGHT, place]) > 1e-7 * system.residual_length + fit.negligible
            places[BASIC, place] = 1.0 if strong or steep else 0.0
        if places[BASIC, place]:
            if not strong:
                side[MATRIX + place, place], inflation = weak, math.inf
            sweep(side, space.shared, count, place)
    for place in range(count):
        side[RIGHT, place] *= places[BASIC, place]
        variance = abs(side[MATRIX + place, place]) * places[BASIC, place]
        inflation += math.sqrt(variance * places[SQUARE, place])
        system.spread += math.sqrt(variance)
        system.decrement += side[RIGHT, place] * places[DIRECTION, place]
        system.step_length += abs(side[RIGHT, place]) * largest
    system.rounding = fit.epsilon * inflation * inflation
    combine(space, side, RIGHT, rows, STEP)


@compiled
def _confirm_dependences(space: Space, rows: Table, side: Table) -> bool:
    """Whether the rows bear out each dependence, which cross-products cannot tell. Set UNIQUE."""
    fit, places = space.fit, space.places
    count, confirmed, zero = fit.count, True, spread(0.0)
    for place in range(count):
        places[UNIQUE, place] = places[BASIC, place]
    for place in range(count):
        if places[BASIC, place]:
            continue
        for attempt in range(2):
            allowed, doubtful = 0.0, False
            for other in range(count):
                slope = side[MATRIX + place, other] * places[BASIC, other] - (other == place)
                places[DIRECTION, other] = slope
                noise = slope * places[COLUMN_NOISE, int(places[COLUMN_AT, other])]
                allowed += noise * noise
                doubtful |= NO_WEIGHT < abs(slope) < SOME_WEIGHT
            combine(space, places, DIRECTION, rows, FALL)
            squares = zero
            for start in range(0, fit.length, WIDTH):
                left, weight = load(rows, FALL, start), load(rows, WEIGHTS, start)
                squares = squares + where_above(weight, zero, left * left, zero)
                store(rows, FALL, start, left * weight)
            if attempt or (total(squares) <= allowed and not doubtful):
                confirmed &= total(squares) <= allowed
                break
            for other in range(count):  # one step of iterative refinement
                error = spread(dot(space.x, other, rows, FALL, fit.length) * places[BASIC, other])
                for start in range(0, count, WIDTH):
                    change = error * load(side, MATRIX + other, start)
                    store(side, MATRIX + place, start, load(side, MATRIX + place, start) + change)
        for other in range(count):
            if abs(places[DIRECTION, other]) > NO_WEIGHT:
                places[UNIQUE, other] = 0.0
    return confirmed


@compiled
def allowances(fit: Record, system: Record, length: float) -> tuple[float, float]:
    """First-order bounds on what rounding does to eta and to a bound, for a move of this length.

    The computed means miss the normal equations by a little. The move that would mend that has a
    weighted length of at most `error`, and in no row exceeds it by more than the `spread`.
    """
    length += math.sqrt(abs(system.decrement))
    error = system.rounding * length + fit.epsilon * system.spread * system.residual_length
    in_eta = (fit.epsilon + fit.column_error) * (fit.travel + length * system.spread)
    margin = 1e-12 * system.magnitude + 2 * in_eta * system.residual_length
    return error * system.spread, margin + 8 * error * (length + 1)


@compiled
def bound_after(space: Space, system: Record, rows: Table, wald: float) -> float:
    """A bound on the deviance, if moving eta by RISE costs the quadratic this much."""
    fit = space.fit
    slack, margin = allowances(fit, system, math.sqrt(wald))
    move = RISE if wald else STEP
    strain, share = longest_share(space, rows, move, move, slack)
    if not (fit.checked and system.rounding < SAFE_ROUNDING and strain < 1):
        return -math.inf
    share = smaller(share, 1.0) if wald else 0.0
    least = system.kept_deviance - system.decrement + share * (2 - share) * wald - margin
    return float(least - excess(space, rows, move, move, share, slack))


@compiled
def _start(space: Space, system: Record, rows: Table) -> None:
    """Start from BETA, or from nothing if that is better."""
    fit, places = space.fit, space.places
    for _ in range(2):
        combine(space, places, BETA, rows, ETA)
        for start in range(0, fit.length, WIDTH):
            store(rows, ETA, start, load(rows, ETA, start) + load(rows, OFFSET, start))
            store(rows, STEP, start, spread(0.0))
        fit.travel = 0.0
        for place in range(fit.count):
            fit.travel += abs(places[BETA, place])
        if evaluate(space, system, rows, 0.0) <= fit.cold_deviance:
            return
        for start in range(0, fit.count, WIDTH):
            store(places, BETA, start, head(spread(fit.intercept), 1 - start, 0.0))


@compiled
def _step(space: Space, system: Record, rows: Table, side: Table) -> bool:
    """Go along Newton's step as far as pays. Return whether that was any way at all.

    Where the model separates some rows, the deviance falls by more than the decrement,
    and a step many times as long spares as many iterations.
    """
    fit, before, share = space.fit, system.deviance, 1.0
    allowed = before + 1e-12 * system.magnitude + 4 * fit.negligible
    while not evaluate(space, system, rows, share) <= allowed and share:
        share = share / 4 if share > 1e-30 else 0.0
    if share == 1 and before - system.deviance > 1.15 * system.decrement:
        while before - system.deviance > fit.negligible and share < 100:
            before, share = system.deviance, 2 * share
            if not evaluate(space, system, rows, share) < before:
                share /= 2
                before = evaluate(space, system, rows, share)
    for start in range(0, fit.length, WIDTH):
        store(rows, ETA, start, load(rows, ETA, start) + spread(share) * load(rows, STEP, start))
    for place in range(fit.count):
        space.places[BETA, place] += share * side[RIGHT, place]
        fit.travel += share * abs(side[RIGHT, place])
    return share > 0


@compiled
def fit_model(space: Space, system: Record, rows: Table, side: Table, reach: float) -> float:
    """Return a lower bound on the deviance: a close one, or the first that exceeds `reach`."""
    fit = space.fit
    _start(space, system, rows)
    negligible, bound = fit.negligible, -math.inf
    left = MOST_IN_MEASURING if fit.measuring else MOST_ITERATIONS
    while True:
        solve(space, system, rows, side, True)
        left -= 1
        if fit.measuring:
            if not (left and system.decrement > CONVERGED * (system.deviance + 1)):
                break
        else:
            near = not system.decrement > NEAR
            beyond = system.kept_deviance - system.decrement > reach
            if near or beyond or not left:
                strain = longest_share(space, rows, STEP, STEP, 0.0)[0]
                done = not left or (near and strain < STRAINED)
                if done or (beyond and strain < 1):
                    fit.checked = _confirm_dependences(space, rows, side)
                    bound = bound_after(space, system, rows, 0.0)
                    if done or bound > reach:
                        break
                # Rows on the edge of being set aside may keep trading places.
                if system.decrement < 10 * fit.negligible < 1000 * negligible:
                    fit.negligible *= 4
        if not _step(space, system, rows, side):
            left = smaller(left, 1)
    fit.negligible = negligible
    return bound
