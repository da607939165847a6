"""The estimates and predictions of the models in an average, which may be thousands."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import Design
from lmpick.design.naming import identities
from lmpick.formula.terms import Term
from lmpick.inference.averaged import averaging, effects_of
from lmpick.linalg.rank import scaled
from lmpick.linalg.solve import solve
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model, TrainingData, classical
from lmpick.resampling.forms import as_in_full
from lmpick.search.admissible import triangles
from lmpick.search.problem import Subset
from lmpick.selection.effects import averaging_in
from lmpick.selection.search import Search
from lmpick.selection.subsets import SubsetResult

MOST_FITTED = 256  # models that get a pass of their own, for robust errors or for predictions


@dataclass(frozen=True)
class ModelEstimates:
    """A line for each model, and a column for each coefficient: 0 where the model lacks it."""

    names: list[str]
    values: Floats
    std_errors: Floats
    df: Floats
    shares: Floats  # of the weight, in the models that have each coefficient
    averaged: bool  # over the rows, where some models have a product and others lack it


def of_fits(
    models: Sequence[Model], weights: Floats, common: Collection[Term], full: Design | None = None
) -> ModelEstimates:
    """`common` are the terms that no model lacks. A `full` design sets the order."""
    designs = [*([] if full is None else [full]), *(model.design for model in models)]
    columns, names = [identities(design) for design in designs], dict[Hashable, str]()
    # The widest model names the columns that polynomials of several degrees share.
    for own, design in sorted(zip(columns, designs, strict=True), key=lambda pair: -pair[1].width):
        names = dict(zip(own, design.names, strict=True)) | names
    place = {column: index for index, column in enumerate(dict.fromkeys(chain(*columns)))}
    values, std_errors, held = np.zeros((3, len(models), len(place)))
    matrices = [averaging(model, common) for model in models]
    for line, (model, own) in enumerate(zip(models, columns[-len(models) :], strict=True)):
        found, kept = effects_of(model, matrices[line]), ~np.isnan(model.fitted_or_not)
        places = np.array([place[column] for column in own], dtype=np.int64)
        held[line, places] = 1.0
        values[line, places[kept]] = found.values[kept]
        std_errors[line, places[kept]] = found.std_errors[kept]
    df = np.array([model.qty.df for model in models], dtype=np.float64)
    shares, averaged = np.minimum(weights @ held, 1.0), any(m is not None for m in matrices)
    return ModelEstimates(
        [names[column] for column in place], values, std_errors, df, shares, averaged
    )


def of_subsets(
    search: Search, subsets: Sequence[Subset], by_term: dict[str, float]
) -> ModelEstimates:
    """Many small fits at once, in the full model's coding."""
    problem, triangle = search.problem(), search.sample.triangle
    design, mapping = as_in_full(search.sample.design, triangle)
    if (
        over_rows := averaging_in(search.sample, search.units.positions(search.units.forced))
    ) is not None:
        mapping = over_rows @ mapping
    scales, means = scaled(triangle, problem.intercept).scales, triangle.means
    values, std_errors = np.zeros((2, len(subsets), len(design.names)))
    df = problem.df_residual(np.array([m.size for m in subsets])).astype(np.float64)
    for places, columns, uppers in triangles(problem, [model.units for model in subsets]):
        # Each model's coefficients as combinations of its effects: the mean's, then the rest.
        inverses = np.linalg.inv(uppers[:, :-1, :-1]) / scales[columns, None]
        roots = np.zeros((len(places), len(scales), columns.shape[1] + 1))
        roots[np.arange(len(places))[:, None], columns + 1, 1:] = inverses
        roots[:, 0, 0] = 1 / abs(triangle.r[0, 0]) if problem.intercept else 0.0
        roots[:, 0, 1:] = -np.einsum("mj,mjk->mk", means[columns], inverses)
        roots = mapping @ roots
        qty = np.c_[np.full(len(places), means[-1] * abs(triangle.r[0, 0])), uppers[:, :-1, -1]]
        found = Estimates(
            np.einsum("mjk,mk->mj", roots, qty).ravel(),
            roots.reshape(-1, roots.shape[2]),
            np.nan,
        )
        sigmas = np.abs(uppers[:, -1, -1]) / np.sqrt(df[places])
        values[places] = found.values.reshape(len(places), -1)
        std_errors[places] = found.std_errors.reshape(len(places), -1) * sigmas[:, None]
    shares = np.repeat(
        [by_term[label] for label in design.formula.labels], [*map(len, design.spans)]
    )
    shares = np.r_[np.ones(int(problem.intercept)), shares]
    return ModelEstimates(design.names, values, std_errors, df, shares, over_rows is not None)


def members_of(
    choice: SubsetResult, subsets: Sequence[Subset], weights: Floats
) -> tuple[list[Model], list[float]]:
    """The leading models, and where there are many, one model with the mean fit of the rest."""
    count = len(subsets)
    if count > MOST_FITTED and choice.has_full and not choice.sample.regains:
        count = MOST_FITTED // 8
    models = [choice.model_of(model.units) for model in subsets[:count]]
    if count == len(subsets):
        return models, weights.tolist()
    rest = weights[count:].sum()
    return [*models, _blend(choice, subsets[count:], weights[count:] / rest)], [
        *weights[:count],
        rest,
    ]


def _blend(choice: SubsetResult, subsets: Sequence[Subset], weights: Floats) -> Model:
    """Least squares on the models' mean fitted values, which it reproduces."""
    search, problem = choice.search, choice.search.problem()
    slopes = np.zeros(search.sample.design.width)
    for places, columns, uppers in triangles(problem, [model.units for model in subsets]):
        own = np.linalg.solve(uppers[:, :-1, :-1], uppers[:, :-1, -1:])[:, :, 0]
        np.add.at(slopes, columns, weights[places, None] * own)
    slopes /= scaled(search.sample.triangle, problem.intercept).scales[:-1]
    r, origin = search.sample.triangle.r.copy(), search.sample.triangle.origin.copy()
    first = int(search.sample.design.formula.has_constant)  # with it, the mean stays
    r[first:, -1] = r[first:, 1:-1] @ slopes
    if not first:
        origin[-1] = origin[:-1] @ slopes
    design = search.design_of({unit for model in subsets for unit in model.units})
    triangle = replace(search.sample.triangle, r=r, origin=origin).take(
        design.columns_in(search.sample.design)
    )
    solution = solve(triangle, problem.intercept)
    training = TrainingData(choice.dataset, search.sample.source)
    return Model(
        design,
        triangle,
        solution,
        classical(solution, triangle),
        search.sample.row_counts,
        training=training,
    )
