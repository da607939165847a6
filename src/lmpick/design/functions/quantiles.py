"""Exact quantiles and extremes, as summaries that a call can learn. Small data take one pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.functions.base import Again, Learned
from lmpick.formula.syntax import Call
from lmpick.ranks import Inquiry, Sightings


@dataclass(frozen=True)
class Quantiles:
    findings: Sightings
    finish: Callable[[list[float], Call], Learned]  # travels to workers, so not a lambda

    @staticmethod
    def of(
        values: Floats,
        shares: Sequence[float],
        asked: Inquiry | None,
        finish: Callable[[list[float], Call], Learned],
        sharing: int = 1,
    ) -> "Quantiles":
        """`finish` gets R's quantiles of type 7, which are NaN if every value is missing."""
        return Quantiles((asked or Inquiry(tuple(shares), sharing)).look(values), finish)

    def __add__(self, later: "Quantiles") -> "Quantiles":
        return replace(self, findings=self.findings + later.findings)

    def learned(self, call: Call) -> Learned:
        inquiry = self.findings.narrowed()
        return Again(inquiry) if inquiry.windows else self.finish(inquiry.quantiles(), call)


@dataclass(frozen=True)
class Extremes:
    """The quantiles at 0 and 1, in one pass whatever the size."""

    low: float
    high: float
    finish: Callable[[list[float], Call], Learned]

    @staticmethod
    def of(values: Floats, finish: Callable[[list[float], Call], Learned]) -> "Extremes":
        low, high = (pick.reduce(values, initial=np.nan) for pick in (np.fmin, np.fmax))
        return Extremes(float(low), float(high), finish)

    def __add__(self, later: "Extremes") -> "Extremes":
        return Extremes.of(np.array([self.low, self.high, later.low, later.high]), self.finish)

    def learned(self, call: Call) -> Learned:
        return self.finish([self.low, self.high], call)
