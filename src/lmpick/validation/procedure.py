"""A procedure turns a sample into fitted coefficients. Validation knows nothing else of it."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from lmpick.model.fitted import Fitted
from lmpick.model.sample import Sample


@dataclass(frozen=True)
class Chosen:
    fit: Fitted
    cut_short: bool = False  # by the time limit
    details: Any = None  # the procedure's own account of how it chose


@dataclass(frozen=True)
class Path:
    """Models from the simplest to the most complex, such as the best of each size."""

    points: list[float]  # rising; they mean the same in every sample
    fits: list[Fitted]
    labels: pl.Series  # the points as the user sees them
    cut_short: bool = False
    complete: bool = True  # there was time to fit every point
    details: Any = None

    def at(self, point: float) -> Fitted:
        """The model of the last point up to this one, or else the first."""
        return self.fits[max(bisect_right(self.points, point) - 1, 0)]


class Procedure(ABC):
    """A frozen dataclass, since it travels to other processes. `seconds` of None is no limit."""

    @property
    def needs_rows(self) -> bool:
        """Whether it reads a sample's `rows`, as it must to make folds of its own."""
        return False

    @property
    def searches(self) -> bool:
        """Whether it chooses among candidates, so that the full model is a rival."""
        return True

    @abstractmethod
    def choose(self, sample: Sample, seconds: float | None) -> Chosen: ...

    @abstractmethod
    def path(self, sample: Sample, seconds: float | None) -> Path: ...

    def for_folds_of(self, sample: Sample) -> Self:
        """With the points of its path set by this sample, where they depend on the rows."""
        return self

    def recoded(self, chosen: Chosen, sample: Sample) -> Fitted:
        """The same choice on the same rows, now that their design has columns for more levels."""
        return self.choose(sample, None).fit


@dataclass(frozen=True)
class FixedTerms(Procedure):
    """All terms of the design, which were named in advance."""

    @property
    def searches(self) -> bool:
        return False

    def choose(self, sample: Sample, seconds: float | None) -> Chosen:
        return Chosen(sample.fit([range(len(sample.design.spans))])[0])

    def path(self, sample: Sample, seconds: float | None) -> Path:
        """The terms as they enter in the formula's order, which is that of `anova`."""
        counts = range(len(sample.design.spans) + 1)
        sizes = [len(sample.columns(range(count))) for count in counts]
        return Path([*sizes], sample.fit(map(range, counts)), pl.Series("size", sizes))
