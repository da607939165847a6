"""Effects averaged over the rows, which can be compared between models.

Beside `a:b`, the coefficient of `a` is its effect where b is zero. Without `a:b` it is an effect
over all the rows. Wherever the two are put side by side, the first is averaged over b.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from lmpick.arrays import Floats
from lmpick.formula.terms import Term
from lmpick.inference.products import Products, splits
from lmpick.linalg.solve import Solution
from lmpick.model.aliasing import Dependencies
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model
from lmpick.model.sample import Sample


def averaging(of: Model | Sample, kept: Collection[Term]) -> Floats | None:
    """The matrix that averages the coefficients over every product but the `kept` terms.

    The results are the coefficients of a model without those products that has the same average
    effects. None stands for the identity.
    """
    design = of.design
    products, shown = Products(design), {frozenset(term) for term in kept}
    averaged = np.array(
        [
            len(product) > 1 and frozenset(label for label, _ in key) not in shown
            for product, key in zip(products.keys, design.all_keys, strict=True)
        ]
    )
    if not averaged.any():
        return None
    links = [
        (place, lower, rest)
        for place, key in enumerate(products.keys)
        for part, rest in splits(key)
        if (lower := products.combination(part, own_term=True))
    ]
    moments = products.moments([rest for *_, rest in links], of, "Averaging an effect")
    # What each product adds to the average effect of each column within it.
    adds = np.zeros((len(averaged), len(averaged)))
    for place, lower, rest in links:
        for row, weight in lower.items():
            adds[row, place] += weight * moments[rest][0]
    # Solving (I + staying) b = (I + adds) beta by degrees leaves exact zeros where they belong.
    staying, change = adds * ~averaged, adds * averaged
    matrix: Floats = np.eye(len(averaged)) + change
    for _ in range(max(map(len, products.keys))):
        change = -(staying @ change)
        matrix += change
    return matrix


def combined(solution: Solution, qty: Estimates, matrix: Floats) -> Estimates:
    """The coefficients under such a matrix. An aliased one is NaN, and counts as 0 in the rest."""
    own, width = matrix[np.ix_(solution.places, solution.places)], len(matrix) - solution.intercept
    root, values = own @ solution.root, own @ solution.estimates
    return qty.linear(solution.padded(root, width), solution.padded(values, width))


def mapped(matrix: Floats, values: Floats) -> Floats:
    """`matrix @ values`, where an infinite value counts only in the rows that use it."""
    infinite = np.isinf(values)
    with np.errstate(invalid="ignore"):  # opposite infinities leave nothing known
        limits = np.where(matrix[:, infinite] == 0, 0.0, matrix[:, infinite] * values[infinite])
        return np.asarray(matrix @ np.where(infinite, 0.0, values) + limits.sum(axis=1))


def effects_of(model: Model, matrix: Floats | None) -> Estimates:
    """One that rests on a separated coefficient is infinite, and has no error."""
    if matrix is None:
        return model.estimates
    found, marks = combined(model.solution, model.qty, matrix), model.fitted_or_not
    if model.separation is None or found.root is None:
        return found
    limits = mapped(matrix, np.where(np.isinf(marks), marks, 0.0))
    root = np.where(limits[:, None] == 0, found.root, np.nan)
    return replace(found, values=np.where(limits == 0, found.values, limits), root=root)


def identified_effects(model: Model, matrix: Floats | None) -> Estimates:
    """NaN for any that the data do not determine, and so would change with the coding."""
    found = effects_of(model, matrix)
    rows = np.eye(len(found.values)) if matrix is None else matrix
    known = Dependencies.of(model).estimable(rows) | np.isinf(found.values)
    return replace(found, values=np.where(known, found.values, np.nan))
