"""The rows that a picture draws: all of them, or a random sample and the extreme ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats, Ints
from lmpick.passes.sampling import uniform
from lmpick.show.plots.marks import largest

Extremes = Callable[[pl.DataFrame], Iterable[Ints]]  # the places of the rows that must stay


@dataclass(frozen=True)
class Kept:
    """Each row has a lot by its number, and the smallest lots are the sample. Parts add up."""

    frame: pl.DataFrame
    lots: Floats
    total: int  # the rows seen
    size: int  # of the sample
    extremes: Extremes

    @classmethod
    def of(cls, frame: pl.DataFrame, numbers: Ints, size: int, extremes: Extremes) -> Self:
        return cls(frame, uniform(numbers), len(frame), size, extremes).thinned()

    def __add__(self, later: "Kept") -> Self:
        frame, lots = pl.concat([self.frame, later.frame]), np.append(self.lots, later.lots)
        return replace(self, frame=frame, lots=lots, total=self.total + later.total).thinned()

    def thinned(self) -> Self:
        if self.total <= self.size:
            return self
        keep = self.random.copy()
        for places in self.extremes(self.frame):
            keep[places] = True
        return replace(self, frame=self.frame.filter(keep), lots=self.lots[keep])

    @cached_property
    def random(self) -> Bools:
        chosen = np.zeros(len(self.lots), dtype=np.bool_)
        chosen[largest(-self.lots, self.size)] = True
        return chosen

    @property
    def note(self) -> str:
        if self.total <= self.size:
            return ""
        return (
            f"Drawn from a random {self.size:,} of the {self.total:,} rows, plus "
            f"{len(self.lots) - self.size:,} extreme ones (grey)."
        )


def both_ends(values: Floats, count: int) -> Ints:
    return np.append(largest(values, count), largest(-values, count))
