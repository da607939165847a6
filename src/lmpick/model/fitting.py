"""From a design and its triangle to a fitted model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from lmpick.design.design import INTERCEPT, Block
from lmpick.errors import counted, listing
from lmpick.formula.terms import Terms, update
from lmpick.linalg.refine import Gradient, Guess, refine
from lmpick.linalg.solve import solve
from lmpick.model.covariance import with_own_covariance
from lmpick.model.dispersion import with_dispersion_tested
from lmpick.model.families import Totals
from lmpick.model.record import Model, TrainingData, classical
from lmpick.model.response import check_response, response_notes
from lmpick.model.sample import Sample
from lmpick.passes.dataset import Dataset


def estimate(dataset: Dataset, sample: Sample) -> Model:
    with dataset.workers.blas(sample.design.width):
        model = with_dispersion_tested(_estimate(dataset, replace(sample, fleeting=True)))
        model = with_own_covariance(model, dataset.options)
    return replace(model, training=TrainingData(dataset, replace(sample.source, at_hand=None)))


def estimate_terms(dataset: Dataset, terms: Terms) -> Model:
    return estimate(dataset, Sample.of(dataset, terms, fleeting=True))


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
    return replace(estimate_terms(dataset, formula), searched=model.searched)


def solved(sample: Sample, *, hold: bool = False) -> Model:
    """A model with the classical covariance and no rows. It may have no residual either.

    With `hold`, the family's own parameters stay as they are.
    """
    design, triangle, family = sample.design, sample.triangle, sample.family
    if family.is_linear:
        solution = solve(triangle, design.formula.intercept)
        return Model(design, triangle, solution, classical(solution, triangle), sample.row_counts)
    firth, intercept = sample.options.firth and not hold, design.formula.intercept
    found = sample.likelihood.maximum(range(design.width), reduce_bias=firth, hold=hold)
    at_best = sample.likelihood.under(found.family)
    totals = Totals(
        n=triangle.n,
        size=found.size,
        intercept=intercept,
        df_residual=triangle.df_residual(found.size + intercept),
        deviance=found.deviance,
        explained=at_best.null.deviance - found.deviance,
        constant=at_best.constant,
        pearson=found.solution.rss,
    )
    if found.separation is not None:
        finite = max(triangle.n - found.separation.rows - found.solution.rank, 0)
        totals = replace(totals, df_separated=totals.df_residual - min(finite, totals.df_residual))
    return Model(
        design,
        found.triangle,
        found.solution,
        classical(found.solution, found.triangle, family),
        sample.row_counts,
        family=found.family,
        likelihood=totals,
        separation=found.separation,
        bias_reduced=firth,
    )


def _estimate(dataset: Dataset, sample: Sample) -> Model:
    design, triangle, rows = sample.design, sample.triangle, sample.source
    too_wide = triangle.df_residual(design.width + design.formula.intercept) <= 0
    if too_wide and triangle.df_residual(solve(triangle, design.formula.intercept).rank) <= 0:
        coefficients = len(design.names) + triangle.absorbed
        raise rows.row_counts.shortage(
            f"The model has {counted(coefficients, 'coefficient')} for "
            f"{counted(triangle.n, 'row')}, which leaves no residual degrees of freedom.",
            "Use fewer terms, or let a forward search choose.",
        )
    check_response(sample)
    model = solved(sample)
    if sample.family.is_linear:
        solution = refine(
            model.solution,
            triangle.n,
            lambda guess: sample.total(partial(_gradient, guess), "Refining"),
        )
        model = replace(model, solution=solution, qty=classical(solution, triangle))
    notes = (*response_notes(sample), *_firth_notes(sample), *rows.notes, *dataset.notes)
    return replace(model, notes=notes, training=TrainingData(dataset, rows))


def _firth_notes(sample: Sample) -> Iterator[str]:
    """Separated rows all miss alike, and a sandwich takes that for precision."""
    options = sample.options
    if options.firth and (options.robust or options.cluster):
        plain = solved(replace(sample, options=replace(options, firth=False)))
        if names := [name for name in plain.separated if name != INTERCEPT]:
            yield (
                f"Only Firth's correction keeps the estimate finite for {listing(names, 8)}. "
                "Robust and clustered errors can then be far too small. Use classical ones."
            )


def _gradient(guess: Guess, block: Block) -> Gradient:
    return guess.gradient(block.x, block.response, block.weights)
