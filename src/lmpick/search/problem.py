"""What a search is given, and how the models that it finds are ordered."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import invert
from lmpick.search.loss import Loss

Size = TypeVar("Size", int, Ints)

# Two residual sums of squares this close, relatively, differ by rounding alone.
TIE = 1e-11
ONE_CALL_COLUMNS = 256  # wider, it pays to skip the panels that are already triangular


class Deviances(Protocol):
    """The deviances of a family that iterates. They take the place of sums of squares."""

    def __call__(
        self, models: Iterable[Iterable[int]], near: Sequence[int] | None = None
    ) -> Floats:
        """Of models given by their units. One that is `near` them all makes their fits quicker."""

    def working(self, units: Sequence[int]) -> "Problem":
        """The least-squares problem whose RSS changes as the deviance does near this model."""

    @property
    def obstacle(self) -> str:
        """Why no model can be proven best, as a clause; empty if one can."""

    def rows(self) -> tuple[Floats, Loss]:
        """The columns on all the rows, and their deviance. There must be no `obstacle`."""

    @property
    def constant(self) -> float:
        """The log-likelihood at a deviance of zero."""

    @property
    def parameters(self) -> int:
        """How many the family estimates besides the coefficients."""

    @property
    def known_dispersion(self) -> bool: ...

    @property
    def dispersion(self) -> float:
        """If it is not known to be 1, that of the largest model."""


@dataclass(frozen=True)
class Problem:
    """A least squares problem whose columns come in units: terms, or groups of terms.

    `matrix` is any matrix with the cross-products of the candidate columns and, last, the
    response, after the intercept has been projected out. Candidates have length 1 or 0.
    """

    matrix: Floats
    tolerances: Floats  # a column adds to the rank if more than this is left of it after projection
    n: int
    intercept: bool
    exact_rss: float  # a fit this close is exact; smaller sums are reported as this one
    units: tuple[tuple[int, ...], ...]  # the columns of each unit, in the order written
    needs: tuple[frozenset[int], ...]  # every unit that each one requires; transitive, no cycles
    forced: frozenset[int]  # closed under `needs`
    max_size: int  # at least the size of the forced units
    log_weight: float = 0.0  # the sum of log w: it shifts a reported likelihood, never a choice
    absorbed: int = 0  # coefficients that were projected out besides the intercept
    unabsorbed: float | None = None  # the total sum of squares before they were
    likelihood: Deviances | None = None  # with it, the matrix gives the ranks alone

    def df_residual(self, size: Size) -> Size:
        return self.n - self.absorbed - self.intercept - size

    def test_df(self, size: Size) -> Size | float:
        """The residual degrees of freedom of a test. Infinite ones give χ²."""
        return (
            np.inf
            if self.likelihood and self.likelihood.known_dispersion
            else self.df_residual(size)
        )

    def deviance(self, units: Iterable[int]) -> tuple[float, int]:
        """As `measure`, with the deviance in place of the RSS where there is a likelihood."""
        rss, size = self.measure(units := list(units))
        return (float(self.likelihood([units])[0]) if self.likelihood else rss), size

    def columns(self, units: Iterable[int]) -> list[int]:
        return [column for unit in units for column in self.units[unit]]

    def measure(self, units: Iterable[int]) -> tuple[float, int]:
        """The RSS and the size (rank without the intercept) of a model, by QR."""
        columns = self.columns(units)
        block, tolerances = self.matrix[:, [*columns, -1]], self.tolerances[columns]
        if len(columns) < min(len(block), ONE_CALL_COLUMNS):
            # Searches measure many models, and most have independent columns: one call does.
            diagonal = np.abs(lapack.dgeqrf(block, lwork=64 * block.shape[1])[0].diagonal())
            if (diagonal[:-1] > tolerances).all():
                return max(float(diagonal[-1]) ** 2, self.exact_rss), len(columns)
        reduced = echelon(block, tolerances)
        left = reduced.rotated[reduced.rank :, -1]
        return max(float(np.dot(left, left)), self.exact_rss), reduced.rank

    def idle_unit(self, units: Sequence[int], size: int) -> int | None:
        """The last unit that a model of this size is free to drop and that adds nothing to it."""
        columns = np.array(self.columns(units), dtype=np.int64)
        if len(columns) == size:
            return None
        reduced = echelon(self.matrix[:, columns], self.tolerances[columns])
        aliased = np.setdiff1d(np.arange(len(columns)), reduced.kept)
        inverse = invert(reduced.triangle)
        # What dropping a kept column would leave of each aliased one, which then takes its place.
        left = inverse @ reduced.rotated[: reduced.rank, aliased]
        left /= np.linalg.norm(inverse, axis=1, keepdims=True)
        replaceable = (np.abs(left) > 1e-2 * self.tolerances[columns[aliased]]).any(axis=1)
        unique = set(columns[reduced.kept[~replaceable]].tolist())
        bound = self.forced.union(*(self.needs[unit] for unit in units))
        for unit in reversed(units):
            suspect = unit not in bound and unique.isdisjoint(self.units[unit])
            if suspect and self.measure(u for u in units if u != unit)[1] >= size:
                return unit
        return None


@dataclass(frozen=True)
class Subset:
    """One model: its units, forced ones included, and its score (lower is better)."""

    units: tuple[int, ...]
    size: int
    rss: float  # or the deviance
    score: float
    tie_width: float = field(default=0.0, compare=False)  # see `tie_width`


def tie_width(slope: float, fit: float, logarithmic: bool) -> float:
    """How far rounding can move a score of `slope * g(fit) + penalty`.

    The score itself cannot tell: Cp is a small difference of large numbers.
    """
    return TIE * float(slope) * (1.0 if logarithmic else fit)


def best_first(subsets: Iterable[Subset]) -> list[Subset]:
    """Order by score. Ties go to the smaller model, then to the one with the earlier units."""
    runs: list[list[Subset]] = []
    for subset in sorted(subsets, key=lambda subset: subset.score):
        if runs and _tied(runs[-1][0], subset):
            runs[-1].append(subset)
        else:
            runs.append([subset])
    return [
        subset
        for run in runs
        for subset in sorted(run, key=lambda s: (s.size, len(s.units), sorted(s.units)))
    ]


def _tied(one: Subset, other: Subset) -> bool:
    width = max(one.tie_width, other.tie_width)
    if width == 0 and one.size == other.size:  # they have no criterion, and their RSS ranks them
        return abs(one.rss - other.rss) <= TIE * one.rss
    return one.score == other.score or abs(one.score - other.score) <= width
