"""Rows in groups of about one size, by what was predicted for them."""

from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats, Ints

Z = 1.96  # for 95%


@dataclass(frozen=True)
class Bins:
    of_row: Ints
    weights: Floats

    @staticmethod
    def by(predicted: Floats, weights: Floats, count: int) -> "Bins":
        """Rows with one prediction stay together, although it may differ in its last digits."""
        places = np.round(predicted / (np.abs(predicted).max() or 1), 12)
        edges = np.unique(np.quantile(places, np.linspace(0, 1, count + 1)[1:-1]))
        return Bins(np.unique(np.searchsorted(edges, places), return_inverse=True)[1], weights)

    def sums(self, values: Floats | float = 1.0) -> Floats:
        return np.asarray(np.bincount(self.of_row, self.weights * values), dtype=np.float64)

    def means(self, values: Floats) -> Floats:
        return self.sums(values) / self.sums()
