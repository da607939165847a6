"""`ns` and `bs`.

Unless the call fixes both, each learns `{"knots": [interior...], "boundary": [low, high]}`.
`spline_of` gives the basis in either case.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.functions.base import Function, Learned, Summary, Use, switch, whole_number
from lmpick.design.functions.quantiles import Extremes, Quantiles
from lmpick.design.splines import Spline
from lmpick.design.values import Numbers
from lmpick.formula.syntax import Call, Node, spell, spell_number
from lmpick.limits import MAX_DEGREE, MAX_KNOTS

BOUNDARY = "Boundary.knots"


def spline_of(use: Use) -> Spline:
    """Knots that are yet to be learned are NaN."""
    natural = use.call.function == "ns"
    degree = whole_number(use.given.get("degree"), 3, "The degree", 1, MAX_DEGREE)
    intercept = switch(use.given.get("intercept"), False)
    fewest = degree + intercept - 2 * natural
    if "knots" in use.given:
        knots = np.sort(use.constants("knots"))
        if np.isinf(knots).any() or len(knots) > MAX_KNOTS:
            raise use.given["knots"].place.error(f"Knots are at most {MAX_KNOTS} finite numbers.")
    else:
        df = whole_number(use.given.get("df"), fewest, "Here df", fewest, fewest + MAX_KNOTS)
        knots = np.full(df - fewest, np.nan)
    boundary = np.sort(use.constants(BOUNDARY)) if BOUNDARY in use.given else np.full(2, np.nan)
    if len(boundary) != 2 or np.isinf(boundary).any() or boundary[0] == boundary[1]:
        raise use.given[BOUNDARY].place.error(f"{BOUNDARY} are two different finite numbers.")
    state = use.learned or {"knots": knots.tolist(), "boundary": boundary.tolist()}
    return Spline(tuple(state["knots"]), tuple(state["boundary"]), degree, intercept, natural)


def _columns(use: Use) -> Numbers:
    values, spline = use.numbers(), spline_of(use)
    if np.isnan([*spline.knots, *spline.boundary]).any():
        return Numbers(np.repeat(values[:, None], spline.width, axis=1))
    _check_inside(spline.knots, spline.boundary, use.call)
    return Numbers(spline.columns(values))


def _check_inside(knots: tuple[float, ...], boundary: tuple[float, float], call: Call) -> None:
    if outside := [knot for knot in knots if not boundary[0] <= knot <= boundary[1]]:
        low, high = map(spell_number, boundary)
        raise call.place.error(
            f"The knot {spell_number(outside[0])} is outside the boundary, {low} to {high}. "
            f"'knots' lists their places, and 'df' gives the number of columns; {BOUNDARY} "
            "moves the boundary."
        )


def _learns(given: Mapping[str, Node]) -> bool:
    return BOUNDARY not in given or ("df" in given and "knots" not in given)


def _summarise(use: Use) -> Summary:
    values, spline = use.numbers(), spline_of(use)
    low, high = spline.boundary
    values = values[np.isfinite(values) & ~(values < low) & ~(values > high)]
    finish = partial(_placed, spline, use.whole)
    if not np.isnan(spline.knots).any():
        return Extremes.of(values, finish)
    shares: Floats = np.linspace(0, 1, len(spline.knots) + 2)
    return Quantiles.of(values, shares.tolist(), use.asked, finish)


def _placed(spline: Spline, whole: Learned, quantiles: list[float], call: Call) -> Learned:
    knots = sorted(quantiles[1:-1]) or list(spline.knots)
    low, high = (quantiles[0], quantiles[-1]) if np.isnan(spline.boundary[0]) else spline.boundary
    if not low < high or np.isnan(knots).any():
        if whole:
            return whole
        raise call.place.error(f"{spell(call)} needs different values within its boundary.")
    if len(quantiles) > 2:
        tied = [end for end in (low, high) if set(knots) == {end}]
        if tied and spline.natural:
            if whole:
                return whole
            raise call.place.error(
                f"So many values are {spell_number(tied[0])} that every knot of {spell(call)} "
                "falls there, on the boundary. Place the knots yourself, with knots = c(...)."
            )
        knots = _off_boundary(_off_boundary(knots, low), high)
    if whole and knots:  # a fold may lack the rows beyond a knot
        low = whole["boundary"][0] if knots[0] < low else low
        high = whole["boundary"][1] if knots[-1] > high else high
    return {"knots": knots, "boundary": [low, high]}


def _off_boundary(knots: list[float], end: float) -> list[float]:
    """As in R, a quantile on the boundary moves an eighth of the way to the next knot."""
    nearest = min((k for k in knots if k != end), key=lambda k: abs(k - end), default=end)
    return [end + (nearest - end) / 8 if knot == end else knot for knot in knots]


_LAST = ("intercept?", f"{BOUNDARY}?")
FUNCTIONS = {
    "ns": Function(("x", "df?", "knots?", *_LAST), _columns, _summarise, _learns),
    "bs": Function(("x", "df?", "knots?", "degree?", *_LAST), _columns, _summarise, _learns),
}
