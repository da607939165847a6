"""The residuals and leverage of a block of rows."""

from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.linalg.solve import FULL_LEVERAGE, Solution


@dataclass(frozen=True)
class Residuals:
    """A block's rows as a solution sees them."""

    raw: Floats
    scaled: Floats  # times the root of the weight
    basis: Floats  # these rows of an orthonormal basis of the weighted design
    leverage: Floats
    spare: Floats  # one minus the leverage; NaN where the leverage is one

    @staticmethod
    def of(solution: Solution, block: Block) -> "Residuals":
        root = 1.0 if block.weights is None else np.sqrt(block.weights)
        raw = block.residuals(solution)
        basis = (solution.whitened(block.x).T * root).T
        leverage = np.einsum("ij,ij->i", basis, basis)
        full = leverage > FULL_LEVERAGE
        return Residuals(
            raw,
            raw * root,
            basis,
            np.where(full, 1.0, leverage),
            np.where(full, np.nan, 1 - leverage),
        )
