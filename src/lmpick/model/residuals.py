"""The residuals and leverage of a block of rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.linalg.solve import FULL_LEVERAGE, Solution


@dataclass(frozen=True)
class Residuals:
    """A block's rows as a solution sees them."""

    raw: Floats
    scaled: Floats  # times the root of the weight
    solution: Solution
    block: Block

    @staticmethod
    def of(solution: Solution, block: Block) -> "Residuals":
        root = 1.0 if block.weights is None else np.sqrt(block.weights)
        raw = block.residuals(solution)
        return Residuals(raw, raw * root, solution, block)

    @cached_property
    def basis(self) -> Floats:
        """These rows of an orthonormal basis of the weighted design."""
        return self._weighted(self.solution.whitened(self.block.x))

    def _weighted(self, rows: Floats) -> Floats:
        return rows if self.block.weights is None else rows * np.sqrt(self.block.weights)[:, None]

    @cached_property
    def leverage(self) -> Floats:
        x = self.block.x
        rows = self._weighted(self.solution.condensed(x)) if x.mostly_coded else self.basis
        found = np.einsum("ij,ij->i", rows, rows) + self.block.absorbed_leverage()
        return np.where(found > FULL_LEVERAGE, 1.0, found)

    @cached_property
    def one_minus_leverage(self) -> Floats:
        """One minus the leverage; NaN where the leverage is one."""
        return np.where(self.leverage == 1, np.nan, 1 - self.leverage)
