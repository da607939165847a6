"""Tests of terms within one model: sequential, single deletions and additions, and blocks."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from lmpick.arguments import names
from lmpick.design.design import Design
from lmpick.errors import OptionError
from lmpick.formula.syntax import quote_name
from lmpick.formula.terms import Terms, find_terms, margins, update
from lmpick.linalg.solve import solve_nested
from lmpick.model.covariance import with_own_covariance
from lmpick.model.families import Totals
from lmpick.model.fitting import solved
from lmpick.model.record import Model, TrainingData, classical
from lmpick.model.sample import Sample
from lmpick.model.term_tests import (
    PURPOSE,
    TermTest,
    by_likelihood,
    coefficients_in,
    columns_of,
    gain_of,
    tests_of,
)
from lmpick.model.wald import Hypothesis, submodel_suffices
from lmpick.passes.dataset import Dataset
from lmpick.passes.options import ModelOptions
from lmpick.tables import table

Blocks = Iterable[str | Iterable[str]] | Mapping[str, str | Iterable[str]]


def sequential(model: Model) -> pl.DataFrame:
    solution, stops = model.solution, [span.stop for span in model.design.spans]
    kept = np.flatnonzero(~np.isnan(model.fitted_or_not[model.intercept :]))
    present, df = np.unique(np.searchsorted(stops, kept, "right"), return_counts=True)
    if by_likelihood(model):
        prefixes = [range(0), *(range(stops[term]) for term in present)]
        gains = -np.diff(model.sample(PURPOSE).likelihood.deviances(prefixes))
        tests = [TermTest.of_gain(model, *pair) for pair in zip(gains, df.tolist(), strict=True)]
    else:
        owner, axes = np.searchsorted(stops, solution.kept, "right"), np.eye(solution.rank)
        places = (model.intercept + np.flatnonzero(owner == term) for term in present)
        tests = [TermTest.wald(Hypothesis(model, axes[at], model.qty.values[at])) for at in places]
        infinite = np.flatnonzero(np.isinf(model.fitted_or_not[model.intercept :]))
        last = np.searchsorted(stops, infinite, "right").max(initial=-1)
        for place in np.flatnonzero(present <= last):  # the earlier ones need the separated rows
            tests[place] = TermTest.none(model, int(df[place]))
    labels = model.design.formula.labels
    return anova_table(model, [labels[term] for term in present], tests)


def anova_table(model: Model, terms: list[str], tests: Sequence[TermTest]) -> pl.DataFrame:
    if "sums_of_squares" not in model.family.offers:
        return table({"term": pl.Series(terms, dtype=pl.String), **columns_of(model, tests)})
    totals, figures = model.totals, columns_of(model, [*tests, None])
    df = np.array([*(one.test.df for one in tests), totals.df_residual])
    sum_sq = np.where(df > 0, [*(one.gain for one in tests), totals.deviance], np.nan)
    with np.errstate(invalid="ignore"):
        share = sum_sq[:-1] / (sum_sq[:-1] + totals.deviance)
    squares = {"df": df, "sum_sq": sum_sq, "mean_sq": sum_sq / np.maximum(df, 1)}
    return table(
        {"term": [*terms, "Residuals"], **squares, "f": figures["f"], "p": figures["p"]}
        | {"partial_eta_squared": np.append(share, np.nan)}
    )


def deletions(model: Model) -> pl.DataFrame:
    terms, totals, none = model.design.formula, model.totals, coefficients_in(model, [])
    needed, labels = set().union(*margins(terms.terms)), terms.labels
    leaving = [term for term in range(len(labels)) if term not in needed]
    hypotheses = [(coefficients_in(model, [term]), none) for term in leaving]
    tests = falls = tests_of(model, hypotheses)
    if model.covariance and not model.family.is_linear:  # the deviances take fits of their own
        falls = tests_of(replace(model, covariance=""), hypotheses)
    smaller = [
        replace(
            totals,
            size=totals.size - df,
            df_residual=totals.df_residual + df,
            deviance=totals.deviance + gain,
        )
        for df, gain in ((one.test.df, one.gain) for one in falls)
    ]
    return _single_moves(model, [labels[term] for term in leaving], [totals, *smaller], tests)


def additions(model: Model, scope: str | Iterable[str] | None) -> pl.DataFrame:
    """All models, the present one too, use the rows that are complete for the whole scope."""
    dataset, own = model.data("add1").dataset, model.design.formula
    if scope is None:
        dataset, everything = dataset.expand(replace(own, terms=(), offsets=()).text + " + .")
        scope = everything.labels
    if not isinstance(scope, str):
        columns = set(dataset.source.names)
        texts = names(scope, "scope")
        scope = " + ".join(quote_name(t) if t in columns else t for t in texts) or "1"
    offered = update(own, scope)
    known = {frozenset(term) for term in own.terms}
    fresh = [":".join(term) for term in offered.terms if frozenset(term) not in known]
    union = update(own, " + ".join([".", *fresh]))
    union = replace(union, variables=own.variables | union.variables)
    pool = _fully_coded(model, dataset, union)

    members = {index for index, term in enumerate(union.terms) if frozenset(term) in known}
    needs, labels = margins(union.terms), union.labels
    offers = [i for i, needed in enumerate(needs) if i not in members and needed <= members]
    # Each model is coded as its own formula would be, whatever else the scope holds.
    design = replace(pool.design, formula=union)
    present = _submodel(model, pool, design.with_terms(sorted(members)))
    if present.totals.df_residual <= 0:
        raise pool.row_counts.shortage("Too few rows are left to test these terms.", "")
    totals, tests = [present.totals], []
    for offer in offers:
        larger = _submodel(model, pool, design.with_terms(sorted({*members, offer})))
        totals.append(larger.totals)
        tests.append(_gain(pool, present, larger))
    moves = _single_moves(model, [labels[i] for i in offers], totals, tests)
    return moves.with_columns(n=pl.lit(pool.n, pl.Int64))


def _fully_coded(model: Model, dataset: Dataset, terms: Terms) -> Sample:
    """A pass that keeps every level of every factor, so that it serves any subset of the terms."""
    pool = Sample.of(dataset, replace(terms, intercept=False), for_search=True)
    return replace(pool, family=model.family)


def _submodel(model: Model, pool: Sample, design: Design) -> Model:
    """Some of the pool's columns, with the model's kind of covariance and, as in R, its θ."""
    own = solved(pool.restricted(design), hold=True)
    if not (model.covariance and own.totals.df_residual > 0 and own.solution.rank):
        return own
    dataset = model.data("A robust test").dataset
    return with_own_covariance(
        replace(own, training=TrainingData(dataset, pool.source)), dataset.options
    )


def _gain(pool: Sample, smaller: Model, larger: Model) -> TermTest:
    own, fewer = (fit.design.columns_in(pool.design) for fit in (larger, smaller))
    return gain_of(
        larger,
        smaller,
        lambda: submodel_suffices(larger, pool.triangle, own, fewer, larger.intercept),
    )


def _single_moves(
    model: Model, labels: list[str], totals: Sequence[Totals], tests: Sequence[TermTest]
) -> pl.DataFrame:
    family, figures = model.family, columns_of(model, [None, *tests])
    stats, squares = [*map(family.statistics, totals)], "sums_of_squares" in family.offers
    shown = [family.deviance_name, "extract_aic" if squares else "aic"]
    return table(
        {"term": ["<none>", *labels], "df": figures["df"]}
        | ({"sum_sq": np.array([np.nan, *(one.gain for one in tests)])} if squares else {})
        | {name: [getattr(own, name) for own in stats] for name in shown}
        | figures
    )


def blockwise(model: Model, blocks: Blocks | None) -> pl.DataFrame:
    """The null model, then one row a block. Each test is by its own row's model."""
    terms, family = model.design.formula, model.family
    named = _named_blocks(terms, blocks)
    entered: list[list[int]] = [[], *accumulate((members for _, members in named), operator.add)]
    designs = [model.design.with_terms(positions) for positions in entered]
    if not {key for design in designs for key in design.keys} <= set(model.design.keys):
        # Entering earlier than in the formula, a factor can need the baseline that it dropped.
        pool = _fully_coded(model, model.data("This order of blocks").dataset, terms)
    elif model.training is None and family.is_linear:  # the triangle is enough
        pool = Sample(model.design, model.triangle, family, ModelOptions(), model.row_counts, 1)
    else:
        pool = model.sample("A test of blocks")
    fits, tests = _in_turn(model, pool, designs)
    shown = ["rank", "df_residual", family.deviance_name, *family.compared, "aic", "bic"]
    deviances = np.array([fit.totals.deviance for fit in fits])
    total = model.total_sum_of_squares or deviances[0]
    return table(
        {
            "block": ["<none>", *(name for name, _ in named)],
            "formula": [design.formula.text for design in designs],
            **{name: [getattr(fit.stats, name) for fit in fits] for name in shown},
            "delta_r_squared": np.append(np.nan, -np.diff(deviances) / total),
            **columns_of(model, [None, *tests]),
        }
    )


def _in_turn(
    model: Model, pool: Sample, designs: list[Design]
) -> tuple[list[Model], list[TermTest]]:
    """Each model, with enough for its statistics, and the test of what each adds to the last."""
    nested = None
    if model.family.is_linear and not model.covariance:
        columns = [design.columns_in(pool.design) for design in designs]
        nested = solve_nested(pool.triangle, model.intercept, columns)
    if nested is None:
        fits = [_submodel(model, pool, design) for design in designs]
        return fits, [_gain(pool, *two) for two in pairwise(fits)]
    fits = [
        Model(design, pool.triangle, own, classical(own, pool.triangle), pool.row_counts)
        for design, own in zip(designs, nested[1], strict=True)
    ]
    added = [larger.solution.qty[smaller.solution.rank :] for smaller, larger in pairwise(fits)]
    pairs = zip(fits[1:], added, strict=True)
    return fits, [TermTest.of_gain(fit, float(qty @ qty), len(qty)) for fit, qty in pairs]


def _named_blocks(terms: Terms, blocks: Blocks | None) -> list[tuple[str, list[int]]]:
    labels = terms.labels
    if blocks is None:
        return [(label, [index]) for index, label in enumerate(labels)]
    given = blocks if isinstance(blocks, Iterable) and not isinstance(blocks, str) else [blocks]
    pairs = given.items() if isinstance(given, Mapping) else [("", block) for block in given]
    named: list[tuple[str, list[int]]] = []
    entered: set[int] = set()
    needs = margins(terms.terms)
    for name, block in pairs:
        members = find_terms(terms, names(block, "blocks"), "blocks")
        for index in members:
            if index in entered:
                raise OptionError(f"{labels[index]} is in two blocks.")
            if late := needs[index] - entered - set(members):
                raise OptionError(
                    f"{labels[index]} cannot enter before its margin {labels[min(late)]}."
                )
        entered.update(members)
        named.append((name or " + ".join(labels[index] for index in members), members))
    return named
