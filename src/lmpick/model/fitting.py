"""From a design and its triangle to a fitted model."""

from dataclasses import replace
from functools import partial

from lmpick.design.design import Block
from lmpick.errors import counted
from lmpick.formula.terms import update
from lmpick.linalg.refine import Gradient, Guess, refine
from lmpick.linalg.solve import solve
from lmpick.model.covariance import with_own_covariance
from lmpick.model.record import Model, TrainingData, classical
from lmpick.model.sample import Sample
from lmpick.passes.dataset import Dataset


def estimate(dataset: Dataset, sample: Sample) -> Model:
    with dataset.workers.blas(sample.design.width):
        return with_own_covariance(_estimate(dataset, sample), dataset.options)


def updated(model: Model, change: str) -> Model:
    """A changed formula on the same data. What a search chose stays marked so."""
    dataset, design = model.data("update").dataset, model.design
    formula, own = (
        update(design.formula, dataset.recased(change)[0]),
        design.trimmed().formula.variables,
    )
    # A selected model keeps the rows of its search, which are complete for every candidate.
    others = {label: node for label, node in design.formula.variables.items() if label not in own}
    formula = replace(formula, variables=others | formula.variables)
    return replace(estimate(dataset, Sample.of(dataset, formula)), searched=model.searched)


def _estimate(dataset: Dataset, sample: Sample) -> Model:
    design, triangle, rows = sample.design, sample.triangle, sample.source
    solution = solve(triangle, design.formula.intercept)
    if triangle.df_residual(solution.rank) <= 0:
        raise rows.account.shortage(
            f"The model has {counted(len(design.names), 'coefficient')} for "
            f"{counted(triangle.n, 'row')}, which leaves no residual degrees of freedom.",
            "Use fewer terms, or let a forward search choose.",
        )
    sample.check_response()
    solution = refine(
        solution,
        triangle.n,
        lambda guess: rows.total(design, partial(_gradient, guess), "Refining"),
    )
    return Model(
        design,
        triangle,
        solution,
        classical(solution, triangle),
        rows.account,
        rows.notes + dataset.notes,
        TrainingData(dataset, rows),
        family=sample.family,
    )


def _gradient(guess: Guess, block: Block) -> Gradient:
    return guess.gradient(block.x, block.response, block.weights)
