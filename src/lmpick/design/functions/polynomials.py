"""`poly` and `scale`. Each learns the fields of a `Basis`."""

from collections.abc import Mapping

import numpy as np

from lmpick.design.basis import Basis, Quadrature
from lmpick.design.functions.base import Function, Learned, Use, switch, whole_number
from lmpick.design.values import Numbers
from lmpick.formula.syntax import Name, Node, spell
from lmpick.limits import MAX_DEGREE


def _degree(given: Mapping[str, Node]) -> int:
    if (
        "degree" in given
        and isinstance(other := given.get("raw"), Name)
        and spell(other) not in ("T", "F")
    ):
        raise other.place.error(
            "poly takes one column. For a surface, write poly(a, 2) + poly(b, 2) + a:b."
        )
    return whole_number(given.get("degree"), 1, "The degree", 1, MAX_DEGREE)


def _orthogonal(given: Mapping[str, Node]) -> bool:
    _degree(given)  # which knows the likeliest mistake
    return not switch(given.get("raw"), False)


def _moments(use: Use) -> Quadrature:
    return Quadrature.of(use.numbers(), _degree(use.given))


def _poly(use: Use) -> Numbers:
    values, powers = use.numbers(), range(1, _degree(use.given) + 1)
    if use.learned:
        return Numbers(Basis(**use.learned).columns(values))
    return Numbers(
        np.column_stack([values if _orthogonal(use.given) else values**p for p in powers])
    )


def scaling(given: Mapping[str, Node], learned: Learned) -> tuple[float, float, float]:
    """`scale(x)` is `(x - origin - centre) / size`."""
    centred, scaled = switch(given.get("center"), True), switch(given.get("scale"), True)
    if not learned:
        return 0.0, 0.0, 1.0
    basis = Basis(**learned)
    mean, spread = basis.origin + basis.centres[0], basis.spreads[0]
    size = np.hypot(spread, 0 if centred else mean) * (basis.count / (basis.count - 1)) ** 0.5
    origin, centre = (basis.origin, basis.centres[0]) if centred else (0.0, 0.0)
    return origin, centre, float(size) if scaled else 1.0


def _scale(use: Use) -> Numbers:
    origin, centre, size = scaling(use.given, use.learned)
    return Numbers(((use.numbers() - origin) - centre) / size)


FUNCTIONS = {
    "poly": Function(("x", "degree?", "raw?"), _poly, _moments, _orthogonal, keeps_span=True),
    "scale": Function(("x", "center?", "scale?"), _scale, _moments, keeps_span=True),
}
