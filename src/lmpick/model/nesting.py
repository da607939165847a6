"""Whether two models share their rows, and whether one lies within the other."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.errors import DataError
from lmpick.formula.syntax import spell
from lmpick.linalg.triangle import Triangle
from lmpick.model.record import Model
from lmpick.model.wald import Hypothesis, submodel_suffices
from lmpick.search.setup import problem_of

STEP_CELLS = 2**20


def nesting(one: Model, other: Model) -> Hypothesis | None:
    """If one's span holds the other's, as `factor(x)` holds `x`: that the smaller is enough.

    Refuses models of different rows or responses. Saved models cannot be shown to nest.
    """
    responses = [spell(model.design.formula.response) for model in (one, other)]
    if responses[0] != responses[1]:
        raise DataError(
            f"Models of different responses cannot be compared: {' and '.join(responses)}."
        )
    if not one.family.compares_with(other.family):
        raise DataError(
            f"The likelihoods of a {one.family.name} and a {other.family.name} model are on "
            "different scales, so they cannot be compared. Use validate() on each."
        )
    if one.triangle.n != other.triangle.n:
        lacking = (one.row_counts.missing - other.row_counts.missing) | (
            other.row_counts.missing - one.row_counts.missing
        )
        blame = (
            f" The missing values of {', '.join(lacking)} make the difference." if lacking else ""
        )
        raise DataError(
            f"Models are compared on the same rows, but these use {one.triangle.n:,} and "
            f"{other.triangle.n:,} rows.{blame} Fit both to the rows that are complete for both."
        )
    different = DataError(
        "Models are compared on the same rows, but these differ in their rows, their weights "
        "or the values of the response."
    )
    if one.training is None or other.training is None:
        if one.family.is_linear and not np.allclose(
            _moments(one), _moments(other), rtol=1e-9, atol=0
        ):
            raise different
        return None

    small, large = sorted([one, other], key=lambda model: model.totals.size + model.intercept)
    if (dropped := _dropped(large, small, different)) is not None:
        return Hypothesis.of(large, dropped)
    widths = [model.design.width + model.intercept for model in (large, small)]
    triangle, step = Triangle.empty(sum(widths) + 2), max(STEP_CELLS // (sum(widths) + 2), 2048)
    passes = (_columns(model, partial(_written_out, model.intercept)) for model in (large, small))
    for first, second in _side_by_side(passes, step, different):
        shift = second[:, -3] - first[:, -3]
        triangle = triangle.extended(
            np.column_stack([first[:, :-3], second[:, :-3], shift, first[:, -2]]), first[:, -1]
        )
    if large.triangle.unabsorbed is not None and small.triangle.unabsorbed is not None:
        before = [large.triangle.unabsorbed, small.triangle.unabsorbed]
        lengths = np.r_[before[0][:-1], before[1], before[0][-1]]
        triangle = triangle.after_absorbing(large.triangle.absorbed, lengths)
    if {*one.design.formula.absorbed_labels} != {*other.design.formula.absorbed_labels}:
        return None
    units = [range(widths[0]), range(widths[0], sum(widths) + 1)]
    problem = problem_of(triangle, large.intercept, units)
    if problem.measure([0, 1])[1] != problem.measure([0])[1]:
        return None
    if type(one.family) is not type(other.family):
        return None
    own = range(large.intercept, widths[0])
    smaller = range(widths[0] + small.intercept, sum(widths))
    return submodel_suffices(large, triangle, own, smaller, small.intercept, sum(widths))


def _moments(model: Model) -> Floats:
    """The total weight, and the response's weighted sum of squares."""
    triangle, weight = model.triangle, model.total_weight
    spread = model.total_sum_of_squares or np.sum(triangle.system(True)[:, -1] ** 2)
    return np.array([weight, spread + weight * triangle.means[-1] ** 2])


def _dropped(large: Model, small: Model, different: DataError) -> Floats | None:
    """A row for each coefficient that the smaller lacks, if it is just some of the same columns.

    That is the usual case. Hashes of the rows show it, so no column has to be factored again.
    """
    alike = type(large.family) is type(small.family) and large.intercept == small.intercept
    plain = not any(
        model.aliased or model.separation or model.triangle.absorbed for model in (large, small)
    )
    if not (alike and plain and {*small.design.keys} <= {*large.design.keys}):
        return None
    shared = small.design.columns_in(large.design)
    passes = (
        _columns(model, partial(_hashes, own))
        for model, own in [(large, shared), (small, range(len(shared)))]
    )
    for first, second in _side_by_side(passes, STEP_CELLS // 8, different):
        if not np.array_equal(first[:, :-2], second[:, :-2]):
            return None
    places = large.intercept + np.setdiff1d(np.arange(large.design.width), shared)
    return np.asarray(places[:, None] == np.arange(large.solution.rank), dtype=np.float64)


def _hashes(columns: Sequence[int], block: Block) -> Floats:
    """In halves, which floats hold exactly."""
    found = block.x.select(columns).fingerprints(np.zeros(len(block)))
    return found.view(np.uint32).reshape(-1, 2).astype(np.float64)


def _written_out(intercept: bool, block: Block) -> Floats:
    return np.hstack([np.ones((len(block), int(intercept))), block.matrix[:, :-1]])


def _columns(model: Model, design: Callable[[Block], Floats]) -> Iterator[Floats]:
    """Blocks of what stands for the design, then the offset, the response and the weight."""
    for block in model.data("compare").rows.blocks(model.design):
        ones = np.ones(len(block))
        weights = ones if block.weights is None else block.weights
        yield np.column_stack([design(block), block.offset * ones, block.y, weights])


def _side_by_side(
    passes: Iterable[Iterator[Floats]], step: int, different: DataError
) -> Iterator[tuple[Floats, Floats]]:
    """Pieces of two models' `_columns`, whose responses and weights must agree."""
    for first, second in zip(*(_even(own, step) for own in passes), strict=True):
        scale = np.abs(first[:, -3]) + np.abs(second[:, -3])  # the offsets' rounding
        if np.any(
            np.abs(first[:, -2:] - second[:, -2:])
            > 1e-12 * (np.abs(first[:, -2:]) + scale[:, None])
        ):
            raise different
        yield first, second


def _even(matrices: Iterable[Floats], step: int) -> Iterator[Floats]:
    """The same rows in pieces of `step`, so that two passes can be read side by side."""
    held: Floats | None = None
    for matrix in matrices:
        held = matrix if held is None else np.vstack([held, matrix])
        while len(held) >= step:
            yield held[:step]
            held = held[step:]
    if held is not None and len(held):
        yield held
