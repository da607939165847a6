"""Separation: a direction in which the likelihood rises for ever, so that estimates are infinite.

Along it some rows tend to an exact fit at an end of their range, and the others do not move. The
iterations show which rows these may be. The others then fix, by their rank, the space in which a
direction must lie. Usually the iterations' own direction serves, and else a linear program decides.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lmpick.arrays import Bools, Floats
from lmpick.design.block import Block
from lmpick.linalg.columns import Columns
from lmpick.linalg.solve import solve
from lmpick.linalg.triangle import Triangle
from lmpick.model.aliasing import BROKEN, Dependencies
from lmpick.model.families.generalised import Generalised
from lmpick.model.loop import Job, Total

SUSPECT = 1e-5  # a row's score, below which it may be on its way to zero
FAR = 1000.0  # a linear predictor this large gives a mean that is exactly at its limit


@dataclass(frozen=True)
class Separation:
    """`direction` is a level and slopes. It moves each separated row by 1 or more, and no other."""

    origin: Floats
    direction: Floats
    infinite: Bools  # for the intercept and each slope, whether it has no finite estimate
    rows: int

    def along(self, x: Columns) -> Floats:
        """How far it moves these rows; exactly zero for one that only rounding would move."""
        moves: Floats = x.times(self.direction[1:], self.origin) + self.direction[0]
        return np.where(np.abs(moves) > BROKEN, moves, 0.0)

    def rest(self, block: Block) -> Block:
        return block.subset(np.flatnonzero(np.abs(self.along(block.x)) < 0.5))

    @property
    def limits(self) -> Floats:
        """Of the intercept and each slope: ±∞, or zero where that is finite."""
        signs = np.append(self.direction[0] - self.origin @ self.direction[1:], self.direction[1:])
        return np.where(self.infinite, np.where(signs < 0, -np.inf, np.inf), 0.0)


@dataclass(frozen=True)
class _Suspects:
    """The rows that some coefficients fit almost exactly, or that a direction moves."""

    family: Generalised
    job: Job
    intercept: bool
    coefficients: Floats
    is_direction: bool = False

    def split(self, whole: Block) -> tuple[Floats, Floats]:
        """The rows of `[1, x - origin]`, and for a suspect the sign of its end; else 0."""
        block = self.job.own(whole)
        matrix = np.full((len(block), block.x.width + 1), float(self.intercept))
        ends = self.family.ends(block.y)
        block.x.write(matrix[:, 1:], self.job.origin)
        if self.is_direction:
            return matrix, ends * (ends * (matrix @ self.coefficients) > 0.5)
        with np.errstate(all="ignore"):
            eta = matrix @ self.coefficients + block.offset
            scores = np.abs(self.family.derivatives(block.y, eta).score)
        # Beside huge counts the iterations end sooner. Too many suspects cost only time.
        return matrix, ends * (scores < SUSPECT * max(1.0, block.y.max()) ** 0.5)

    def others(self, block: Block) -> Triangle:
        """With the suspects made zero, which keeps the triangle from being empty."""
        matrix, ends = self.split(block)
        matrix[ends != 0] = 0.0
        return Triangle.empty(matrix.shape[1] + 1).extended(np.c_[matrix, ends])

    def moved(self, space: Dependencies, block: Block) -> Floats:
        """For each suspect that the space can move, how far each of its axes helps the fit."""
        matrix, ends = self.split(block)
        moves = space.departures(matrix[ends != 0]) * ends[ends != 0, None]
        return np.asarray(moves[moves.any(axis=1)])

    def least_move(self, space: Dependencies, block: Block) -> list[tuple[float, int]]:
        moves = self.moved(space, block) @ self.coefficients[space.aliased]
        return [(moves.min(initial=np.inf), len(moves))]

    def distinct_moves(self, space: Dependencies, block: Block) -> list[Floats]:
        return [np.unique(self.moved(space, block), axis=0)]


def separation_of(
    total: Total, family: Generalised, job: Job, intercept: bool, reached: Floats
) -> Separation | None:
    """The job's columns are independent, and `reached` is where its iterations ended."""
    suspects = _Suspects(family, job, intercept, reached)
    while True:
        triangle = total(suspects.others, "Looking for separation")
        space = Dependencies.among(triangle, solve(triangle, intercept=False))
        leasts, counts = zip(*total(partial(suspects.least_move, space), "Separation"), strict=True)
        if not sum(counts):
            return None
        axes = space.null_vectors
        if min(leasts) > BROKEN:
            direction = axes @ suspects.coefficients[space.aliased] / min(leasts)
            direction[0] *= intercept
            raw, reach = axes[0] - job.origin @ axes[1:], np.abs(job.origin) @ np.abs(axes[1:])
            infinite = np.append(
                intercept and (np.abs(raw) > BROKEN * reach).any(), axes[1:].any(axis=1)
            )
            return Separation(job.origin, direction, infinite, sum(counts))
        if suspects.is_direction:  # what the program found was rounding
            return None
        moves = np.vstack(total(partial(suspects.distinct_moves, space), "Separation"))
        suspects = _Suspects(family, job, intercept, axes @ _widest(moves), is_direction=True)


def _widest(moves: Floats) -> Floats:
    """A combination of the columns that is negative in no row, and 1 or more wherever it can be."""
    from scipy import sparse  # slow to load, and seldom needed
    from scipy.optimize import linprog

    count, width = moves.shape
    scales = np.abs(moves).max(axis=0).clip(np.finfo(np.float64).tiny)
    found = linprog(
        np.r_[np.zeros(width), -np.ones(count)],
        A_ub=sparse.hstack([-moves / scales, sparse.eye_array(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * width + [(0, 1)] * count,
    )
    return np.asarray(found.x[:width] / scales) if found.success else np.zeros(width)
