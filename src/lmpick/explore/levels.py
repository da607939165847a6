"""Counting a column's levels in bounded memory, however many there are."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lmpick.limits import MAX_COLUMNS

MOST_COUNTED = MAX_COLUMNS  # a column with more levels could not be a factor
MOST_HASHES = 100_000  # more levels are estimated, with a standard error of 0.3%


@dataclass(frozen=True)
class Levels:
    counts: pl.DataFrame | None  # `level` and `count`; None once there are too many
    hashes: NDArray[np.uint64]  # the smallest, whose spacing tells how many there are in all

    @staticmethod
    def of(column: pl.Series) -> "Levels":
        present = column.drop_nulls().alias("level")
        present = present.drop_nans() + 0.0 if present.dtype.is_float() else present  # no -0
        counts = present.value_counts().cast({"count": pl.Int64})
        return _bounded(counts, np.sort(counts["level"].hash().to_numpy()))

    def __add__(self, other: "Levels") -> "Levels":
        hashes = np.sort(np.concatenate([self.hashes, other.hashes]), kind="stable")
        hashes = hashes[np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]]
        if self.counts is None or other.counts is None:
            return _bounded(None, hashes)
        return _bounded(pl.concat([self.counts, other.counts]).group_by("level").sum(), hashes)

    @property
    def estimated(self) -> bool:
        return len(self.hashes) > MOST_HASHES

    @property
    def number(self) -> int:
        if not self.estimated:
            return len(self.hashes)
        return round(MOST_HASHES * 2.0**64 / float(self.hashes[-1]))


def _bounded(counts: pl.DataFrame | None, hashes: NDArray[np.uint64]) -> Levels:
    return Levels(None if len(hashes) > MOST_COUNTED else counts, hashes[: MOST_HASHES + 1].copy())
