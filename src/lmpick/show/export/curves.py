"""Polynomials and splines, as short expressions that keep their digits."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.basis import Basis
from lmpick.design.splines import Spline
from lmpick.show.export.expressions import Expression
from lmpick.show.export.values import BasisCurve


def powers(x: Expression) -> BasisCurve:
    return BasisCurve(
        lambda coefficients: _nested(x, [0.0, *coefficients], np.zeros(len(coefficients)))
    )


def orthogonal(x: Expression, basis: Basis) -> BasisCurve:
    """Through the Gauss points of the data, which lie where the rows do."""
    jacobi = np.diag(basis.centres) + np.diag(basis.spreads, -1)
    points = _far_apart(np.linalg.eigvalsh(jacobi) + basis.origin)
    return BasisCurve(lambda coefficients: _through(x, points, basis.columns, coefficients))


def piecewise(
    x: Expression, spline: Spline, limits: tuple[float, float] | None = None
) -> BasisCurve:
    """Past any `limits` it is level, which is far shorter than to clamp x in every piece."""
    low, high = spline.boundary
    inner = sorted({knot for knot in spline.knots if low < knot < high})
    spans, ends = [(a, b, spline.degree) for a, b in pairwise([low, *inner, high])], inner
    if spline.natural:
        spans = [(2 * low - high, low, 1), *spans, (high, 2 * high - low, 1)]
        ends = [low, *inner, high]

    def combined(coefficients: Floats) -> Expression:
        pieces = [_through(x, _chebyshev(*span), spline.columns, coefficients) for span in spans]
        if limits is None:
            return x.language.by_interval(x, ends, pieces, "<")
        first, last = np.searchsorted(ends, limits[0], "right"), np.searchsorted(ends, limits[1])
        below, above = map(x.language.of, spline.columns(np.array(limits)) @ coefficients)
        inside = [limits[0], *ends[first:last], limits[1]]
        return x.language.by_interval(x, inside, [below, *pieces[first : last + 1], above], "<")

    return BasisCurve(combined)


def _chebyshev(low: float, high: float, degree: int) -> Floats:
    angles = np.pi * (np.arange(degree + 1) + 0.5) / (degree + 1)
    return _far_apart((low + high) / 2 + (high - low) / 2 * np.cos(angles))


def _far_apart(points: Floats) -> Floats:
    """Leja's order, in which Newton's form is stable, and with the digits that Excel keeps."""
    rest = [float(f"{point:.15g}") for point in points]
    chosen = [rest.pop(0)]
    while rest:
        distances = np.log(np.abs(np.subtract.outer(rest, chosen))).sum(axis=1)
        chosen.append(rest.pop(int(distances.argmax())))
    return np.array(chosen)


def _through(
    x: Expression, points: Floats, columns: Callable[[Floats], Floats], coefficients: Floats
) -> Expression:
    """The polynomial that equals this sum of columns at the points, by divided differences."""
    values = columns(points) @ coefficients
    for step in range(1, len(points)):
        values[step:] = np.diff(values[step - 1 :]) / (points[step:] - points[:-step])
    return _nested(x, values.tolist(), points[:-1])


def _nested(x: Expression, coefficients: list[float], points: Floats) -> Expression:
    value = x.language.of(coefficients[-1])
    for coefficient, point in zip(coefficients[-2::-1], points[::-1], strict=True):
        value = value * (x - point) + coefficient
    return value
