"""The deviance of each row, and the bound on it that duality gives.

Move a row's fitted mean by δ, within the range that a mean can have. For every other eta,

    deviance >= its value at the fit + 2 (mean + δ - y) (the change in eta) - 2 KL(mean + δ, mean)

If δ = w t, where t is the change in eta that solves a least-squares problem with any weights w,
the middle term sums to the same for all the models of that problem. The deviance is then at least
the quadratic's least value, less the `excess` of 2 KL over w t².

A row that is fitted all but perfectly is set aside: it counts as 0, which is a bound too. Rows that
the model separates end up so, and no limit on eta is assumed.
"""

import math

from lmpick.search.exact.compiled import (
    WIDTH,
    Table,
    compiled,
    larger,
    load,
    peak,
    smaller,
    spread,
    store,
    total,
    where_above,
)
from lmpick.search.exact.kernel.glm.layout import (
    ETA,
    PER_MEAN,
    PER_REST,
    RESIDUAL,
    SATURATED,
    SERIES,
    SERIES_TERMS,
    STEP,
    SUCCESSES,
    TRIALS,
    WEIGHTS,
    Space,
)
from lmpick.search.exact.kernel.layout import Record

LARGEST_ETA = 80.0  # in size, for the exponential, whose relative error is then under 1e-13
TINY = 1e-150


@compiled
def evaluate(space: Space, system: Record, rows: Table, share: float) -> float:
    """Set the residuals and the weights at this share of Newton's step. Return the deviance."""
    fit, places = space.fit, space.places
    space.task.work += 2 * fit.length
    zero, one, limit = spread(0.0), spread(1.0), spread(LARGEST_ETA)
    deviance = kept = magnitude = squares = highest = zero
    for start in range(0, fit.length, WIDTH):
        eta = load(rows, ETA, start) + spread(share) * load(rows, STEP, start)
        y, trials = load(rows, SUCCESSES, start), load(rows, TRIALS, start)
        power = eta if fit.poisson else smaller(eta, zero - eta)
        highest = larger(power, highest)
        # Padé's approximation of exp(power / 128), squared seven times.
        z = smaller(larger(power, zero - limit), limit) * spread(1 / 128)
        zz = z * z
        even = one + zz * (spread(5 / 44) + zz * (spread(1 / 792) + zz * spread(1 / 665280)))
        odd = z * (spread(1 / 2) + zz * (spread(1 / 66) + zz * spread(1 / 15840)))
        e = (even + odd) / (even - odd)
        for _ in range(7):
            e = e * e
        p, q, cumulant = e, one, e
        if not fit.poisson:
            likelier, s, series = one / (one + e), e / (spread(2.0) + e), zero
            for term in range(SERIES_TERMS):
                series = series * (s * s) + spread(places[SERIES, term])
            cumulant = larger(eta, zero) + s * series
            p = where_above(eta, zero, likelier, e * likelier)
            q = where_above(eta, zero, e * likelier, likelier)
        residual = y - trials * p if fit.poisson else y * q - (trials - y) * p
        half, weight = trials * cumulant - y * eta + load(rows, SATURATED, start), trials * p * q
        keep = where_above(larger(half, weight), spread(fit.negligible), one, zero)
        inverse = keep / (weight + spread(TINY))
        store(rows, RESIDUAL, start, keep * residual)
        store(rows, WEIGHTS, start, keep * weight)
        store(rows, PER_MEAN, start, inverse * q)
        store(rows, PER_REST, start, zero if fit.poisson else inverse * p)
        deviance, kept = deviance + half, kept + keep * half
        magnitude = magnitude + half + weight + y * larger(eta, zero - eta)
        squares = squares + keep * residual * residual
    system.deviance, system.kept_deviance = 2 * total(deviance), 2 * total(kept)
    system.magnitude, system.residual_length = total(magnitude), math.sqrt(total(squares))
    if peak(highest) > LARGEST_ETA:
        system.deviance, system.kept_deviance = math.inf, -math.inf
    return float(system.deviance)


@compiled
def longest_share(
    space: Space, rows: Table, low: int, high: int, slack: float
) -> tuple[float, float]:
    """How far the means can move. Eta takes the step, then a share of a move in a range.

    Return the part of its room that the step uses in the worst row, and the share that uses the
    rest. `slack` is the error in eta.
    """
    fit = space.fit
    space.task.work += fit.length // 2
    one, strain, need = spread(1.0), spread(0.0), spread(TINY)
    for start in range(0, fit.length, WIDTH):
        weight, step = load(rows, WEIGHTS, start), load(rows, STEP, start)
        down, up = weight * load(rows, PER_MEAN, start), weight * load(rows, PER_REST, start)
        below, above = down * (spread(slack) - step), up * (spread(slack) + step)
        strain = larger(larger(below, above), strain)
        falling = down * load(rows, low, start) / (below - one)
        need = larger(larger(falling, up * load(rows, high, start) / (one - above)), need)
    return float(peak(strain)), float(0.999 / peak(need))


@compiled
def excess(space: Space, rows: Table, low: int, high: int, share: float, slack: float) -> float:
    """At most what the quadratic overstates, for any move that `longest_share` allows.

    2 KL / δ² is convex in δ, and at 0 no more than 1 / w. So over a range of moves the excess is
    at most that at either end, or 0. With `low` the same as `high` there is one move alone.
    """
    fit = space.fit
    space.task.work += fit.length
    zero, one, sums = spread(0.0), spread(1.0), spread(0.0)
    for start in range(0, fit.length, WIDTH):
        weight, worst = load(rows, WEIGHTS, start), spread(0.0 if low != high else -math.inf)
        for end in range(2):
            move = spread(share) * load(rows, high if end else low, start)
            t = load(rows, STEP, start) + move + spread(slack if end else -slack)
            curvature, shift = zero, weight * t
            for side in range(1 if fit.poisson else 2):
                # With a part r of the mean taken away, 2 KL / δ² is the sum of
                # 2 r^k / ((k + 1) (k + 2)), over the mean. It falls on as r turns negative.
                inverse, shift = load(rows, PER_MEAN + side, start), zero - shift
                r = larger(shift * inverse, zero - one)
                s = larger(r, zero)
                series = one + r * (spread(1 / 3) + r * spread(1 / 6))
                series = series + s * s * s * (spread(0.1) + s * spread(0.4))
                curvature = curvature + inverse * series
            worst = larger(weight * t * t * (weight * curvature - one), worst)
        sums = sums + worst
    return float(total(sums))
