"""From the coefficients of a search's design to those of the full model."""

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import Design
from lmpick.linalg.solve import solve
from lmpick.linalg.triangle import Triangle


def as_in_full(design: Design, everyone: Triangle) -> tuple[Design, Floats]:
    """The full model's design, and the map to its coefficients from `Fitted.coefficients`.

    They differ where a search needs a column for a baseline that the full model does without.
    """
    full, intercept = design.ordinary, design.formula.intercept
    columns = full.columns_in(design)
    mapping = np.eye(design.width + 1)[[0, *(column + 1 for column in columns)]][1 - intercept :]
    for column in sorted(set(range(design.width)) - set(columns)):
        extended = everyone.combined(np.eye(design.width + 1)[:, [*columns, column]])
        solution = solve(extended, intercept)
        weights = np.nan_to_num(solution.padded(solution.estimates, full.width))
        mapping[:, column + 1] = weights * (np.abs(weights) > 1e-9 * np.abs(weights).max())
    return full, mapping
