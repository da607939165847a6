"""The methods that shrink: the lasso, ridge regression, the elastic net and the blend."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial

from lmpick.design.design import Design
from lmpick.errors import OptionError, counted
from lmpick.formula.terms import Terms, find_terms
from lmpick.linalg.triangle import Triangle
from lmpick.model.families import family_of
from lmpick.model.penalised import Penalty, reaches_of
from lmpick.model.response import check_response
from lmpick.model.sample import Sample, can_hold
from lmpick.passes.dataset import Dataset
from lmpick.passes.options import ModelOptions
from lmpick.passes.rows import encode_rows, reduce_rows
from lmpick.search.options import SearchOptions
from lmpick.selection import curves
from lmpick.selection.penalised.blend import Blend
from lmpick.selection.penalised.folds import InnerFolds
from lmpick.selection.penalised.net import ElasticNet, Shrinkage
from lmpick.selection.penalised.problem import Problem
from lmpick.selection.penalised.result import PenalisedResult
from lmpick.sources.base import Table

BLEND = "blend"
MIXTURES = {"lasso": 1.0, "ridge": 0.0, "elastic_net": 0.5}
TAKEN = {"method", "include", "curves", "time_limit", "folds", "seed"}  # by every method here
KNOTS = 5  # of a curve; a penalty can afford one more than a search can
MOST_BENT = 1000  # numbers; of more, the blend bends none unless it is asked to


def _prepare(
    options: SearchOptions, model: ModelOptions
) -> Callable[[Dataset, Terms], PenalisedResult]:
    method, usual = options.method, SearchOptions()
    taken = TAKEN | (set() if method == BLEND else {"criterion", "penalty", "mixture"})
    for name in (field.name for field in fields(options) if field.name not in taken):
        if getattr(options, name) != getattr(usual, name):
            raise OptionError(f"The method '{method}' does not take {name}. Leave it out.")
    if options.criterion not in (None, "cv"):
        raise OptionError(
            f"The method '{method}' chooses its penalty by cross-validation, so its one criterion "
            "is 'cv', the one-standard-error rule. Leave the criterion out."
        )
    if options.criterion is not None and options.penalty is not None:
        raise OptionError("The criterion 'cv' chooses the penalty, so give only one of them.")
    if method != "elastic_net" and options.mixture not in (None, MIXTURES.get(method)):
        raise OptionError(f"mixture is for the method 'elastic_net', and not for '{method}'.")
    if model.robust or model.lags is not None:
        raise OptionError("A penalised model has no standard errors, so leave out robust and lags.")
    if model.firth or model.regains:
        asked = "firth" if model.firth else 'missing="regain"'
        raise OptionError(f"The method '{method}' does not take {asked}. Leave it out.")
    return partial(_select, options)


def _select(options: SearchOptions, dataset: Dataset, terms: Terms) -> PenalisedResult:
    dataset, terms = _widened(options, dataset, terms)
    design, table = dataset.learn(terms, penalised=True)
    design, mixture = curves.without_empty_curves(design), MIXTURES.get(options.method)
    forced = tuple(find_terms(design.formula, options.include, "include"))
    shared = forced, options.folds, options.seed or 0
    procedure: Shrinkage = Blend(*shared)
    if mixture is not None:
        mixture = float(mixture if options.mixture is None else options.mixture)
        procedure = ElasticNet(*shared, mixture, options.penalty, options.criterion is not None)
    intervals = "prediction_intervals" in family_of(dataset.options, design).offers
    intervals &= design.absorption is None  # the error of an absorbed effect is not worked out
    sample, folds = _reduced(dataset, design, table, procedure, procedure.needs_rows or intervals)
    check_response(sample)
    with sample.blas():
        found = procedure.shrunk(Problem.of(sample, forced), folds, by_fold=intervals)
    penalty = Penalty(options.method, found.penalty, mixture)
    if intervals and folds is not None and found.by_fold is not None:
        penalty = replace(penalty, reaches=reaches_of(folds.misses(found.by_fold)))
    learned = penalty, found.problem.family, found.tuning, folds.split.folds if folds else None
    return PenalisedResult(dataset, sample, options, procedure, found.chosen(), *learned)


def _reduced(
    dataset: Dataset, design: Design, table: Table, procedure: Shrinkage, folded: bool
) -> tuple[Sample, InnerFolds | None]:
    """Rows in memory are encoded once, and their triangle is joined from those of the folds."""
    read, blocks = (design, dataset.source, table, dataset.workers, dataset.label), None
    if folded and can_hold(dataset, design, table):
        blocks, rows = encode_rows(*read)
        triangle = replace(Triangle.empty(design.width + 1), n=rows.row_counts.used)
    else:
        triangle, rows = reduce_rows(*read)
    if triangle.n < 3:
        raise rows.row_counts.shortage(
            f"A penalty cannot be set on {counted(triangle.n, 'row')}.", ""
        )
    sample = Sample.of_rows(dataset, design, triangle, rows)
    folds = procedure.inner_folds(sample, blocks) if folded else None
    return sample if folds is None else folds.sample, folds


def _widened(options: SearchOptions, dataset: Dataset, terms: Terms) -> tuple[Dataset, Terms]:
    """With the terms that the method adds."""
    blend = options.method == BLEND
    numbers = curves.numbers_of(dataset, terms) if blend or options.curves else {}
    if blend and dataset.options.missing == "fill":
        terms = curves.with_indicators(dataset, terms, numbers)
    if options.curves is None and len(numbers) > MOST_BENT:
        note = f"No number is curved, since there are more than {MOST_BENT:,}."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    elif options.curves is not False:
        terms = curves.with_curves(terms, numbers, KNOTS)
    return dataset, terms


PROCEDURES = dict.fromkeys([*MIXTURES, BLEND], _prepare)
IMPLIED = {BLEND: {"missing": "fill", "clamp": True}}
