"""Fitted coefficients alone: what a procedure returns, and all that scoring needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmpick.arrays import Bools, Floats
from lmpick.design.design import Block
from lmpick.linalg.solve import Solution
from lmpick.model.separation import FAR, Separation
from lmpick.model.unseen import Term, Unseen


@dataclass(frozen=True)
class Fitted:
    """The linear predictor `base + level + (x - origin) @ slopes + offset` of a sample's design."""

    terms: tuple[int, ...]  # their positions in the formula
    size: int  # the coefficients that were estimated, without the intercept
    origin: Floats  # the same for all models of one sample
    slopes: Floats  # zero for a column that the model lacks
    level: float
    base: float = 0.0  # near the response's mean, and apart so that a large one costs no digits
    unseen: Unseen | None = None  # None if no row needs more than the slopes
    limits: Floats | None = None  # under separation: ±∞ or 0 for each of the `coefficients`

    @staticmethod
    def of(
        terms: tuple[int, ...],
        columns: Sequence[int],
        solution: Solution,
        origin: Floats,
        unseen: Unseen | None = None,
    ) -> "Fitted":
        """From a solution on these columns of the design."""
        kept, slopes = np.array(columns, dtype=np.int64)[solution.kept], np.zeros(len(origin))
        slopes[kept] = solution.shifted[solution.intercept :]
        level = solution.shifted[: solution.intercept].sum()
        level += (origin[kept] - solution.origin[:-1]) @ slopes[kept]
        return Fitted(
            terms, len(kept), origin, slopes, float(level), float(solution.origin[-1]), unseen
        )

    @property
    def coefficients(self) -> Floats:
        """With an intercept first, which is zero if the model has none."""
        values = np.append(self.base + self.level - self.origin @ self.slopes, self.slopes)
        return values if self.limits is None else values + self.limits

    def separated(self, separation: Separation | None, columns: Sequence[int]) -> "Fitted":
        """So far along the direction, of these columns, that every mean is at its limit."""
        if separation is None:
            return self
        (slopes, limits), far = np.zeros((2, len(self.slopes) + 1)), FAR * separation.direction
        places = [0, *(column + 1 for column in columns)]
        slopes[places], limits[places] = far, separation.limits
        level = self.level + far[0] + (self.origin[list(columns)] - separation.origin) @ far[1:]
        return replace(self, slopes=self.slopes + slopes[1:], level=float(level), limits=limits)


def linear_predictors(fits: Sequence[Fitted], block: Block, less: float = 0.0) -> Floats:
    """A line for each model. An unseen level is predicted as `predict(unseen="average")` does."""
    slopes = np.array([fit.slopes for fit in fits])
    levels = np.array([(fit.base - less) + fit.level for fit in fits])
    eta: Floats = block.x.times(slopes.T, fits[0].origin).T + levels[:, None]
    lost: dict[Unseen, dict[Term, Bools]] = {}
    for line, fit in zip(eta, fits, strict=True):
        if (unseen := fit.unseen) is None:
            continue
        if (finder := unseen.seen or unseen) not in lost:
            lost[finder] = finder.empty_cells(block.matrix)
        for rows, fallback in unseen.fallbacks(lost[finder], fit.terms):
            line[rows] = fallback.linear_predictor(block.matrix[rows]) - less
    return eta + block.offset
