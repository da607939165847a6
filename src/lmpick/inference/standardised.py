"""Coefficients in standard deviations."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.design import Key
from lmpick.errors import DataError
from lmpick.inference.limits import with_limits
from lmpick.inference.products import Products, moments_of, splits
from lmpick.model.aliasing import Dependencies
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model

# The mean and the standard deviation of each column of each numeric variable.
Scalings = dict[tuple[str, int], tuple[float, float]]


def spreads(model: Model) -> Floats:
    """For each design column, the product of its numbers' standard deviations."""
    products = Products(model.design)
    return _spreads(products, _scalings(model, products))[model.design.formula.intercept :]


def in_deviations(model: Model, level: float) -> pl.DataFrame:
    return _in_deviations(model).table(model.design.names, level)


def _in_deviations(model: Model) -> Estimates:
    """Those of a fit to the scaled response and numbers, whose products are formed afterwards.

    A number is also centred, unless that would change the model, as it does without an intercept.
    Under a link the response is left as it is, so a coefficient is still the logarithm of a ratio.
    """
    means, deviations = moments_of(model.triangle)
    linear, solution = model.family.is_linear, model.solution
    if not linear:
        deviations[-1] = 1.0
    elif deviations[-1] ** 2 * model.triangle.r[0, 0] ** 2 <= model.solution.exact_rss:
        raise DataError("The response is constant, so it has no standard deviation.")
    products = Products(model.design)
    scalings = _scalings(model, products)
    fixed = {
        part
        for key in products.keys
        for at, part in enumerate(key)
        if part in scalings and products.combination(key[:at] + key[at + 1 :]) is None
    }
    centres = {part: mean for part, (mean, _) in scalings.items() if part not in fixed}
    matrix = np.zeros((len(products.keys), len(products.keys)))
    for place, key in enumerate(products.keys):
        matrix[place, place] = 1.0
        for lower, weight in _lower_parts(key, centres):
            for row, share in (products.combination(lower) or {}).items():
                matrix[row, place] += weight * share
    zero = matrix[:1, 1:].copy()  # the design's row where every centred number and contrast is 0
    matrix *= _spreads(products, scalings)[:, None] / deviations[-1]
    own = matrix[np.ix_(solution.places, solution.places)]
    root, values = own @ solution.root, own @ solution.estimates
    if solution.intercept:
        # The fit at the new zero, reached from the means so that a far origin costs no digits.
        root[0] = solution.whitened(zero)[0] / deviations[-1]
        values[0] = (zero[0] - means[:-1])[solution.kept] @ solution.estimates[1:] / deviations[-1]
        values[0] += 0.0 if linear else means[-1]
    found = model.qty.linear(*(solution.padded(own, model.design.width) for own in (root, values)))
    if model.separation is None:
        return found
    open_ended = ~Dependencies.of(model).estimable(matrix)
    found = with_limits(
        model, matrix, replace(found, values=np.where(open_ended, np.nan, found.values))
    )
    # Where only the separating direction that was chosen fixes the sign, it is the coefficient's.
    marks = model.fitted_or_not
    return replace(
        found, values=np.where(np.isnan(found.values) & np.isinf(marks), marks, found.values)
    )


def _scalings(model: Model, products: Products) -> Scalings:
    parts = {part for key in products.keys for part in key if part[0] not in model.design.factors}
    found = products.moments([(part,) for part in parts], model, "Standardising")
    return {part: found[part,] for part in parts}


def _spreads(products: Products, scalings: Scalings) -> Floats:
    return np.array(
        [math.prod(scalings[p][1] for p in key if p in scalings) for key in products.keys], float
    )


def _lower_parts(key: Key, centres: dict[tuple[str, int], float]) -> Iterator[tuple[Key, float]]:
    """What a product has besides itself, once its numbers are written as centre plus deviation."""
    for lower, rest in splits(key):
        if all(part in centres for part in rest):
            yield lower, math.prod(centres[part] for part in rest)
