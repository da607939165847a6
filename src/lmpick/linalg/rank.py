"""When a column counts as dependent on others.

R compares what is left of a column with 1e-7 of its uncentred length, and so drops timestamps
and high powers that are well determined. Here a column is dependent when what is left of it
could be rounding: in the arithmetic, or in data that were stored with 15 digits.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats
from lmpick.linalg.echelon import Echelon, echelon
from lmpick.linalg.triangle import Triangle, invert, lengths

ARITHMETIC = 1e-10  # of a column's centred length
STORAGE = 1e-14  # of the uncentred lengths of all the columns in a dependency
ABSORBING = 1e-8  # of their centred lengths before factors were absorbed


@dataclass(frozen=True)
class Scaled:
    """A triangle's system with columns of length 1, or 0 if constant. The response is last.

    A column adds to the rank if more than its floor is left after projection.
    """

    matrix: Floats
    scales: Floats
    tolerances: Floats
    independent: Echelon | None = None  # of all but the response, if it is known that none depends

    @property
    def exact_rss(self) -> float:
        return max(float(self.tolerances[-1] * self.scales[-1]) ** 2, np.finfo(np.float64).tiny)


def scaled(triangle: Triangle, intercept: bool) -> Scaled:
    system = triangle.system(intercept)
    centred = lengths(triangle.system(True))
    size = centred if intercept else lengths(system)
    noise = STORAGE * np.hypot(centred, triangle.r[0, 0] * triangle.origin + triangle.r[0, 1:])
    if triangle.unabsorbed is not None:
        noise += ABSORBING * triangle.unabsorbed
    varies = size > np.maximum(noise, np.finfo(np.float64).tiny)  # or 1 / size overflows
    scales = np.where(varies, size, 1.0)
    matrix = system * (varies / scales)
    rounding = noise * (varies / scales)
    tolerances = np.maximum(ARITHMETIC, rounding)
    if not (intercept or triangle.absorbed):
        # An offset stays in the lengths then, and must not raise the tolerances
        tolerances = np.maximum(ARITHMETIC * centred / scales, 10 * rounding)
    while True:
        reduced = echelon(matrix, tolerances)
        if reduced.rank in (0, triangle.df_residual(intercept)):
            return Scaled(
                matrix, scales, tolerances
            )  # with no rows to spare, everything is related
        count = len(tolerances) - 1
        if np.array_equal(reduced.kept[:count], np.arange(count)) and _clear(reduced, rounding):
            return Scaled(
                matrix, scales, tolerances, Echelon(reduced.rotated, reduced.kept[:count])
            )
        inverse = invert(reduced.triangle)
        # Column j of the inverse combines earlier columns into a vector of length 1.
        hidden = np.flatnonzero(rounding[reduced.kept] @ np.abs(inverse) >= 1)
        if not len(hidden):
            return Scaled(matrix, scales, _shared(tolerances, rounding, reduced, inverse))
        first = hidden[0]
        tolerances[reduced.kept[first]] = 2 * abs(reduced.triangle[first, first])


def _clear(reduced: Echelon, rounding: Floats) -> bool:
    """Whether a bound, far cheaper than the inverse, shows that rounding hides no dependency.

    With every entry off the diagonal made negative, the inverse can only grow in size.
    """
    comparison = np.abs(reduced.triangle)
    np.fill_diagonal(comparison, -comparison.diagonal())
    bound = lapack.dtrtrs(comparison, -rounding[reduced.kept], trans=1)[0]
    return bool(np.all(bound < 1))


def _shared(tolerances: Floats, rounding: Floats, reduced: Echelon, inverse: Floats) -> Floats:
    """Raise the tolerances of all columns in a dependency, so that it is seen in any order."""
    dependent = rounding > 0
    dependent[reduced.kept] = dependent[-1] = False
    aliased = np.flatnonzero(dependent)
    if not len(aliased):
        return tolerances
    weights = np.abs(inverse @ reduced.rotated[: reduced.rank, aliased])
    noise = rounding[aliased] + rounding[reduced.kept] @ weights
    implied = noise / np.maximum(weights, 1e-100)
    # A weight that is itself rounding implies a floor near all that is the column's own.
    own = 1 / lengths(inverse.T)[:, None]
    raised = tolerances.copy()
    raised[aliased] = np.maximum(tolerances[aliased], noise)
    raised[reduced.kept] = np.maximum(
        tolerances[reduced.kept], np.where(implied < 1e-4 * own, implied, 0.0).max(axis=1)
    )
    return raised
