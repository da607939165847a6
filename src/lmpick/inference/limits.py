"""What becomes of combinations of the coefficients when some of those are infinite."""

from dataclasses import replace
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.model.aliasing import BROKEN, Dependencies
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model
from lmpick.model.separation import Separation


def wholly_separated(model: Model) -> bool:
    return model.separation is not None and model.separation.rows == model.stats.n


def with_limits(model: Model, rows: Floats, found: Estimates) -> Estimates:
    """`rows` combine the coefficients, and `found` is NaN for any that the finite rows leave open.

    Such a combination is infinite if it grows along every separating direction. By Farkas' lemma it
    then is a sum, with positive weights, of what those directions do to the separated rows.
    """
    if model.separation is None:
        return found
    from scipy.optimize import nnls  # slow to load, and seldom needed

    whole = wholly_separated(model)
    axes = np.eye(len(model.design.names)) if whole else Dependencies.of(model).null_vectors
    (places,) = ((np.isnan(found.values) | whole) & np.isfinite(rows).all(axis=1)).nonzero()
    if not len(places):
        return found
    values, cone = found.values.copy(), _moves(model, model.separation, axes)
    values[places], sizes = np.nan, np.abs(cone).max(axis=0, initial=0.0)
    sizes[sizes == 0] = 1.0
    for place, move in zip(places, _along(rows[places], axes) / sizes, strict=True):
        for sign in (1, -1) if move.any() and len(cone) else ():
            if nnls((cone / sizes).T, sign * move)[1] <= BROKEN * np.linalg.norm(move):
                values[place] = sign * np.inf
    assert found.root is not None
    return replace(
        found, values=values, root=np.where(np.isfinite(values)[:, None], found.root, np.nan)
    )


def _along(rows: Floats, axes: Floats) -> Floats:
    moves = rows @ axes
    return np.where(np.abs(moves) > 1e-9 * (np.abs(rows) @ np.abs(axes)), moves, 0.0)


def _moves(model: Model, separation: Separation, axes: Floats) -> Floats:
    """How far each axis takes each kind of separated row toward its exact fit."""
    if model.training is not None:
        work = partial(_distinct_moves, separation, model.intercept, axes)
        return np.unique(np.vstack(model.total(work, "Finding limits")), axis=0)
    if axes.shape[1] > 1:  # a saved model knows one direction, and there are others
        return np.zeros((0, axes.shape[1]))
    limits = np.sign(separation.limits[1 - model.intercept :])
    return np.sign(limits @ axes)[None]


def _distinct_moves(
    separation: Separation, intercept: bool, axes: Floats, block: Block
) -> list[Floats]:
    signs = np.sign(separation.along(block.x))
    x = block.subset(np.flatnonzero(signs)).matrix[:, :-1]
    rows = np.c_[np.ones((len(x), int(intercept))), x] * signs[signs != 0, None]
    return [np.unique(_along(rows, axes), axis=0)]
