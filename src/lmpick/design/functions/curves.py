"""`curve(x, knots)`: what a natural cubic spline adds to the straight line in x.

It learns `{"knots": [...], "mixes": [[...], ...]}` from quantiles and one more pass over
the rows used. There its columns have variance 1, and are uncorrelated with x and with each other.
A number with few different values gets fewer of them, or none.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.functions.base import Again, Function, Learned, Summary, Use, whole_number
from lmpick.design.functions.quantiles import Quantiles
from lmpick.design.splines import Spline
from lmpick.design.values import Numbers
from lmpick.formula.syntax import Call, Node
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import RowRoot, invert, lengths

NAME = "curve"
USUAL_KNOTS = 4
QUANTILES = {3: (0.1, 0.5, 0.9), 4: (0.05, 0.35, 0.65, 0.95), 5: (0.01, 0.2, 0.5, 0.8, 0.99)}
SHARES = sorted({share for own in QUANTILES.values() for share in own})
FAINT = 1e-6  # of a column; if the earlier ones leave less of it, it is left out
NONE: Learned = {"knots": [], "mixes": []}


@dataclass(frozen=True)
class Curve(Spline):
    mixes: tuple[tuple[float, ...], ...]  # for each column, its share of each of `_powers`

    @property
    def width(self) -> int:
        return len(self.mixes)

    def columns(self, values: Floats) -> Floats:
        knots = [self.boundary[0], *self.knots, self.boundary[1]]
        return np.asarray((self.mixes @ _powers(values, knots)).T)


def curve_of(learned: Learned) -> Curve:
    low, *inner, high = learned["knots"]
    return Curve(tuple(inner), (low, high), 3, False, True, tuple(map(tuple, learned["mixes"])))


def bent_by(node: Node) -> Node | None:
    """x, if this is `curve(x)`."""
    is_curve = isinstance(node, Call) and node.function == NAME
    return FUNCTIONS[NAME].bind(node)["x"] if isinstance(node, Call) and is_curve else None


def _powers(values: Floats, knots: list[float]) -> Floats:
    """Lines for 1, x, and Harrell's restricted cubics, with the outer knots moved to 0 and 1."""
    low, size = knots[0], knots[-1] - knots[0]
    x, places = (values - low) / size, (np.array(knots[:-1])[:, None] - low) / size
    inside = np.maximum(np.minimum(x, 1.0) - places, 0.0)
    cubes = inside * inside * (inside + 3 * np.maximum(x - 1, 0.0)) / (1 - places)
    return np.vstack([np.ones(len(x)), x, cubes[:-1] - cubes[-1]])


def _count(use: Use) -> int:
    return whole_number(use.given.get("knots"), USUAL_KNOTS, "The number of knots", 3, 5)


def _columns(use: Use) -> Numbers:
    values, count = use.numbers(), _count(use)
    if use.learned is None:
        return Numbers(np.repeat(values[:, None], count - 2, axis=1))
    if not use.learned["mixes"]:
        return Numbers(np.zeros((len(values), 0)))
    return Numbers(curve_of(use.learned).columns(values))


def _summarise(use: Use) -> Summary:
    values = use.numbers()[use.used]
    values = values[np.isfinite(values)]
    if isinstance(use.asked, list):
        return _Moments(use.asked, RowRoot.of(_powers(values, use.asked).T))
    return Quantiles.of(values, SHARES, use.asked, partial(_knots, _count(use)), sharing=16)


def _knots(count: int, quantiles: list[float], call: Call) -> Learned:
    """Where the usual quantiles tie, the knots spread over those that differ, the ends apart."""
    knots = sorted({quantiles[SHARES.index(share)] for share in QUANTILES[count]})
    if len(knots) < count:
        every = np.unique(quantiles[1:-1])
        knots = np.unique(every[np.linspace(0, len(every) - 1, count).round().astype(int)]).tolist()
    return Again(knots) if len(knots) > 2 else NONE


@dataclass(frozen=True)
class _Moments:
    knots: list[float]
    root: RowRoot

    def __add__(self, later: "_Moments") -> "_Moments":
        return _Moments(self.knots, self.root + later.root)

    def learned(self, call: Call) -> Learned:
        root = self.root.r
        sizes = np.maximum(lengths(root), np.finfo(np.float64).tiny)
        reduced = echelon(root / sizes, np.full(len(sizes), FAINT))
        triangle = reduced.triangle * np.sign(reduced.triangle.diagonal())[:, None]
        mixes = np.zeros((reduced.rank, len(sizes)))
        mixes[:, reduced.kept] = invert(triangle).T * sizes[0] / sizes[reduced.kept]
        return {"knots": self.knots, "mixes": mixes[2:].tolist()} if reduced.rank > 2 else NONE


FUNCTIONS = {NAME: Function(("x", "knots?"), _columns, _summarise)}
