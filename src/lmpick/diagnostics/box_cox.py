"""The Box-Cox power of the response, by profile likelihood, in three passes over the rows.

The transformed response is smooth in the power. So the residuals at a few Chebyshev nodes give
them at every power between, to rounding error, and the search itself needs no rows.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from lmpick.arrays import Floats, Ints
from lmpick.design.design import Block
from lmpick.distributions import checked_level
from lmpick.errors import DataError, counted
from lmpick.formula.syntax import spell
from lmpick.linalg.echelon import staircase_root
from lmpick.linalg.root import Root
from lmpick.linalg.triangle import Triangle, lengths
from lmpick.model.record import Model

# Of the power times the largest |log y|, about the geometric mean: close near 0, and far-reaching.
SCOUTED = 3 * np.sinh(np.linspace(-4.5, 4.5, 61))
NODES = 41
DRAWN = 41  # powers from -2 to 2, or further if the interval is


@dataclass(frozen=True)
class PowerProfile:
    """A limit is NaN where the likelihood never falls far enough."""

    response: str
    power: float
    conf_low: float
    conf_high: float
    level: float
    powers: Floats
    drops: Floats  # of the log-likelihood at those powers, from its greatest
    errors: str
    searched: bool

    @property
    def cut(self) -> float:
        return _cut(self.level)


@dataclass(frozen=True)
class _Logs:
    total: float
    low: float
    high: float
    undefined: int

    @staticmethod
    def of(block: Block) -> "_Logs":
        response = block.response
        logs = np.log(response[response > 0])
        low, high = logs.min(initial=np.inf), logs.max(initial=-np.inf)
        return _Logs(logs.sum(), low, high, len(response) - len(logs))

    def __add__(self, other: "_Logs") -> "_Logs":
        low, high = min(self.low, other.low), max(self.high, other.high)
        return _Logs(self.total + other.total, low, high, self.undefined + other.undefined)


def box_cox(model: Model, level: float) -> PowerProfile:
    from scipy import optimize  # it loads slowly

    model.family.require("box_cox", "Box-Cox")
    cut, n = _cut(checked_level(level)), model.stats.n
    response = spell(model.design.formula.response)
    centre, reach = _spread_of_logs(model, response)
    scouted = SCOUTED / reach
    heights = _heights(_residuals(model, centre, scouted), n)
    if not 0 < heights.argmax() < len(scouted) - 1:
        raise DataError(f"No power of {response} fits best: the likelihood rises without end.")
    inside = np.flatnonzero(heights >= heights.max() - cut)
    low, high = scouted[max(inside[0] - 1, 0)], scouted[min(inside[-1] + 1, len(scouted) - 1)]

    nodes = chebyshev.chebpts1(NODES)
    drawn = np.linspace(max(min(low, -2), scouted[0]), min(max(high, 2), scouted[-1]), DRAWN)
    found = _residuals(model, centre, np.append(low + (high - low) * (nodes + 1) / 2, drawn))
    series = np.linalg.solve(chebyshev.chebvander(nodes, NODES - 1), found[:, :NODES].T)

    def height(powers: Floats | float) -> Floats:
        places = 2 * (np.atleast_1d(powers) - low) / (high - low) - 1
        return _heights(chebyshev.chebval(places, series), n)

    fine = np.linspace(low, high, 201)
    best = int(height(fine)[1:-1].argmax())
    power = optimize.minimize_scalar(
        lambda at: -height(at)[0], bounds=fine[[best, best + 2]], options={"xatol": 1e-12}
    ).x
    top = height(power)[0]

    def excess(at: float) -> float:
        return float(height(at)[0] - top + cut)

    limits = [
        optimize.brentq(excess, power, end) if excess(end) < 0 else np.nan for end in (low, high)
    ]
    powers = np.concatenate([fine, [power], drawn])
    drops = top - np.concatenate([height(fine), [top], _heights(found[:, NODES:], n)])
    order = np.argsort(powers)
    return PowerProfile(
        response,
        float(power),
        limits[0],
        limits[1],
        level,
        powers[order],
        drops[order],
        model.covariance,
        model.searched,
    )


def _cut(level: float) -> float:
    return float(special.chdtri(1, 1 - level)) / 2


def _spread_of_logs(model: Model, response: str) -> tuple[float, float]:
    """The mean of the response's logarithm, and its greatest distance from that."""
    rows = model.data("box_cox").rows
    if model.design.formula.absorbed:
        raise DataError(
            "Box-Cox is not available with absorbed factors. Write them as terms, with factor()."
        )
    if model.design.formula.offsets:
        raise DataError(
            "An offset is in the response's present units, so box_cox cannot change those. "
            "Make it an ordinary term."
        )
    logs = rows.total(model.design.with_terms([]), _Logs.of, "Box-Cox")
    if logs.undefined:
        raise DataError(
            f"box_cox needs a positive response, and {response} is zero or negative in "
            f"{counted(logs.undefined, 'row')}. For counts, try I({response} + 1)."
        )
    if logs.low == logs.high:
        raise DataError(f"{response} is the same in every row used, so no power changes it.")
    centre = logs.total / model.stats.n
    return centre, max(logs.high - centre, centre - logs.low)


def _residuals(model: Model, centre: float, powers: Floats) -> Floats:
    """For each power, a short column that stands for the residuals of the transformed response."""
    kept = model.solution.kept
    work = partial(_transformed, kept, centre, powers)
    triangle = model.total(work, "box_cox").triangle
    return staircase_root(triangle.system(model.intercept))[len(kept) :, len(kept) :]


def _transformed(kept: Ints, centre: float, powers: Floats, block: Block) -> Root:
    """Relative to the geometric mean, the transformation has a Jacobian of one."""
    root, step = Root(Triangle.empty(len(kept) + len(powers))), 8192
    for start in range(0, len(block), step):
        some = block.subset(slice(start, start + step))
        logs = np.log(some.response) - centre
        *others, last = (np.expm1(power * logs) / power if power else logs for power in powers)
        root += Root.of(some.x.select(kept).between([], others), last, some.weights)
    return root


def _heights(residuals: Floats, n: int) -> Floats:
    """The log-likelihood, but for a constant."""
    return np.asarray(-n * np.log(lengths(residuals).clip(np.finfo(np.float64).tiny)))
