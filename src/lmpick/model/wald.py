"""Hypotheses as directions among a model's Q'y, tested with whichever errors it has."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from lmpick.arrays import Floats
from lmpick.linalg.solve import back_substitute, solve
from lmpick.linalg.triangle import Triangle
from lmpick.model.estimates import WaldTest
from lmpick.model.record import Model

FEW_ROWS = 50


@dataclass(frozen=True)
class Hypothesis:
    """Orthonormal rows that combine Q'y, and how far each is from its supposed value.

    The first `given` rows are not tested, but taken to hold.
    """

    model: Model
    basis: Floats
    departures: Floats
    given: int = 0

    @staticmethod
    def of(model: Model, rows: Floats, constants: Floats | None = None) -> "Hypothesis":
        """That independent, estimable combinations of the coefficients have these values, or 0."""
        solution = model.solution
        touched = np.asarray(rows.any(axis=0))[solution.places]
        plain = not (
            (constants is not None and constants.any()) or touched[: model.intercept].any()
        )
        if plain and touched.sum() == len(rows) > max(solution.rank / 2, FEW_ROWS):
            # These coefficients are all zero, and the few other columns span what is not tested.
            others = solution.triangle[:, ~touched]
            basis = qr(others)[0].T[others.shape[1] :] if others.size else np.eye(len(rows))
            return Hypothesis(model, basis, _along(model, basis, with_mean=False))
        directions = rows[:, solution.places[touched]] @ solution.root[touched]
        axes, triangle = np.linalg.qr(directions.T)
        departures = _along(model, axes.T, with_mean=bool(directions[:, :1].any()))
        if constants is not None and len(rows):
            departures -= back_substitute(triangle, constants, transposed=True)
        return Hypothesis(model, axes.T, departures)

    def after(self, other: "Hypothesis") -> "Hypothesis":
        """What this says beyond a hypothesis that it implies."""
        turn = np.linalg.qr(self.basis @ other.basis.T, mode="complete")[0].T
        return Hypothesis(self.model, turn @ self.basis, turn @ self.departures, len(other.basis))

    @property
    def sum_sq(self) -> float:
        return float(np.sum(self.departures[self.given :] ** 2))

    def test(self) -> WaldTest:
        return self.model.qty.joint(self.basis, self.departures, self.given)


def submodel_suffices(
    model: Model,
    pool: Triangle,
    own: Sequence[int],
    smaller: Sequence[int],
    intercept: bool,
    shift: int | None = None,
) -> Hypothesis:
    """That the mean lies in a smaller span. `own` and `smaller` are columns of `pool`.

    The smaller model may have an `intercept`, and an offset larger by the column `shift`.
    """
    solution = model.solution
    kept, origin = np.array(own, dtype=np.int64)[solution.kept], 0 * pool.origin
    origin[kept] = solution.origin[:-1]
    axes, upper = np.linalg.qr(pool.about(origin)[:, [*range(model.intercept), *(kept + 1)]])
    # Every column as a combination of the model's own, and so in the coordinates of its Q'y.
    columns = solution.triangle @ back_substitute(
        upper, axes.T @ pool.about(pool.centre(intercept))
    )
    independent = np.array(smaller, dtype=np.int64)[solve(pool.take(smaller), intercept).kept]
    inside = columns[:, [*range(intercept), *(independent + 1)]]
    basis = np.linalg.qr(inside, mode="complete")[0].T[inside.shape[1] :]
    departures = _along(model, basis, with_mean=not intercept)
    if shift is not None:
        departures -= basis @ columns[:, shift + 1]
    return Hypothesis(model, basis, departures)


def _along(model: Model, basis: Floats, with_mean: bool) -> Floats:
    """Q'y lacks the response's origin, which only a test of the mean's level needs."""
    solution = model.solution
    values: Floats = basis @ solution.qty
    if with_mean and solution.intercept:
        values += basis[:, 0] * solution.triangle[0, 0] * solution.origin[-1]
    return values
