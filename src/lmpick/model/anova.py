"""Tests of terms within one model: sequential, single deletions and additions, and blocks."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
import polars as pl

from lmpick.arguments import names
from lmpick.arrays import Floats, Ints
from lmpick.design.design import Design
from lmpick.distributions import f_test
from lmpick.errors import OptionError
from lmpick.formula.syntax import quote_name
from lmpick.formula.terms import Terms, find_terms, margins, update
from lmpick.linalg.solve import solve
from lmpick.model.aliasing import Dependencies
from lmpick.model.estimates import WaldTest
from lmpick.model.families import Totals
from lmpick.model.fitting import estimate
from lmpick.model.record import Model
from lmpick.model.sample import Sample
from lmpick.model.wald import Hypothesis, submodel_suffices
from lmpick.passes.dataset import Dataset
from lmpick.search.setup import problem_of
from lmpick.search.workspace import Workspace
from lmpick.tables import table

Blocks = Iterable[str | Iterable[str]] | Mapping[str, str | Iterable[str]]


def sequential(model: Model) -> pl.DataFrame:
    solution, first = model.solution, int(model.intercept)
    owner = np.searchsorted([span.stop for span in model.design.spans], solution.kept, "right")
    present, axes = np.unique(owner), np.eye(solution.rank)
    places = (first + np.flatnonzero(owner == term) for term in present)
    tested = [Hypothesis(model, axes[own], solution.effects[own]) for own in places]
    labels = model.design.formula.labels
    return anova_table(model, [labels[term] for term in present], tested)


def anova_table(model: Model, terms: list[str], tested: Sequence[Hypothesis]) -> pl.DataFrame:
    stats, tests = model.stats, [hypothesis.test() for hypothesis in tested]
    df = np.array([*(test.df for test in tests), stats.df_residual])
    sum_sq = np.where(df > 0, [*(hypothesis.sum_sq for hypothesis in tested), stats.rss], np.nan)
    with np.errstate(invalid="ignore"):
        share = sum_sq[:-1] / (sum_sq[:-1] + stats.rss)
    return table(
        {
            "term": [*terms, "Residuals"],
            "df": df,
            "sum_sq": sum_sq,
            "mean_sq": sum_sq / np.maximum(df, 1),
            "f": np.append([test.f for test in tests], np.nan),
            "p": np.append([test.p for test in tests], np.nan),
            "partial_eta_squared": np.append(share, np.nan),
        }
    )


def coefficients_in(model: Model, terms: Iterable[int]) -> Floats:
    """A row for each coefficient of the terms at these positions, which picks it out."""
    design = model.design
    places = [design.formula.intercept + c for term in sorted({*terms}) for c in design.spans[term]]
    rows = np.zeros((len(places), len(design.names)))
    rows[np.arange(len(places)), places] = 1.0
    return rows


def term_tests(model: Model, terms: Iterable[int]) -> list[WaldTest]:
    """For each term, the test of all that the data can identify of its coefficients."""
    dependencies = Dependencies.of(model)
    rows = (dependencies.estimable_part(coefficients_in(model, [term])) for term in terms)
    return [Hypothesis.of(model, own).test() for own in rows]


def deletions(model: Model) -> pl.DataFrame:
    design, terms = model.design, model.design.formula
    needed = set().union(*margins(terms.terms))
    units = np.array([i for i in range(len(terms.terms)) if i not in needed], dtype=np.int64)
    problem = problem_of(model.triangle, terms.intercept, design.spans)
    space = Workspace(problem, range(len(terms.terms)))
    labels = terms.labels
    moves = _single_moves(space, [labels[unit] for unit in units], *space.after_dropping(units))
    return _retested(moves, term_tests(model, units)) if model.covariance else moves


def _retested(frame: pl.DataFrame, tests: Sequence[WaldTest | None]) -> pl.DataFrame:
    """With these tests in the place of the classical ones, after the first row."""
    columns = {
        name: [np.nan, *(np.nan if test is None else getattr(test, name) for test in tests)]
        for name in ("f", "p")
    }
    return frame.with_columns(table(columns))


def _robust_gain(dataset: Dataset, pool: Sample, before: Design, after: Design) -> WaldTest | None:
    """The test of what a larger model adds, with its own errors. They take a pass."""
    reduced, intercept = pool.restricted(after), after.formula.intercept
    if not 0 < solve(reduced.triangle, intercept).rank < pool.triangle.n:
        return None
    own, smaller = (design.columns_in(pool.design) for design in (after, before))
    model = estimate(dataset, reduced)
    return submodel_suffices(model, pool.triangle, own, smaller, intercept).test()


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
    pool = _fully_coded(dataset, union)

    members = {index for index, term in enumerate(union.terms) if frozenset(term) in known}
    needs = margins(union.terms)
    offers = [i for i, needed in enumerate(needs) if i not in members and needed <= members]
    # Each model is coded as its own formula would be, whatever else the scope holds.
    design = replace(pool.design, formula=union)
    present = design.with_terms(sorted(members))
    larger = [design.with_terms(sorted({*members, i})) for i in offers]
    base = present.columns_in(pool.design)
    units = [base, *(sorted(set(own.columns_in(pool.design)) - set(base)) for own in larger)]
    space = Workspace(problem_of(pool.triangle, own.intercept, units), [0])
    if space.size + own.intercept >= pool.triangle.n:
        raise pool.account.shortage("Too few rows are left to test these terms.", "")
    labels = union.labels
    after = space.after_adding(np.arange(1, len(units)))
    moves = _single_moves(space, [labels[i] for i in offers], *after)
    if model.covariance:
        moves = _retested(moves, [_robust_gain(dataset, pool, present, own) for own in larger])
    return moves.with_columns(n=pl.lit(pool.triangle.n, pl.Int64))


def _fully_coded(dataset: Dataset, terms: Terms) -> Sample:
    """A pass that keeps every level of every factor, so that it serves any subset of the terms."""
    return Sample.of(dataset, replace(terms, intercept=False), for_search=True)


def _single_moves(space: Workspace, labels: list[str], rss: Floats, size: Ints) -> pl.DataFrame:
    n, intercept = space.problem.n, space.problem.intercept
    df = np.abs(size - space.size)
    sum_sq = np.abs(rss - space.rss) * (df > 0)
    df_residual = n - intercept - np.maximum(size, space.size)
    f, p = f_test(sum_sq, df, np.minimum(rss, space.rss), df_residual)
    all_rss, rank = np.append(space.rss, rss), np.append(space.size, size) + intercept
    return table(
        {
            "term": ["<none>", *labels],
            "df": pl.Series([None, *df.tolist()], dtype=pl.Int64),
            "sum_sq": np.append(np.nan, sum_sq),
            "rss": all_rss,
            "extract_aic": n * np.log(all_rss / n) + 2 * rank,
            "f": np.append(np.nan, f),
            "p": np.append(np.nan, p),
        }
    )


def blockwise(model: Model, blocks: Blocks | None) -> pl.DataFrame:
    """The null model, then one row a block. Each F test is against its own row's residuals."""
    terms, pool, triangle = model.design.formula, model.design, model.triangle
    named = _named_blocks(terms, blocks)
    entered: list[list[int]] = [[], *accumulate((members for _, members in named), operator.add)]
    designs = [pool.with_terms(positions) for positions in entered]
    recoded = None
    if not {key for design in designs for key in design.keys} <= set(pool.keys):
        # Entering earlier than in the formula, a factor can need the baseline that it dropped.
        recoded = _fully_coded(model.data("This order of blocks").dataset, terms)
        pool, triangle = recoded.design, recoded.triangle
    spans = list(accumulate((set(design.columns_in(pool)) for design in designs), operator.or_))
    units = [[], *(sorted(later - earlier) for earlier, later in pairwise(spans))]
    space = Workspace(problem_of(triangle, terms.intercept, units), [])
    total, fits = space.rss, []
    for unit in range(len(units)):
        space.add(unit)
        fits.append(
            model.family.statistics(
                Totals(
                    triangle.n,
                    space.size,
                    terms.intercept,
                    space.problem.df_residual(space.size),
                    space.rss,
                    total - space.rss,
                    triangle.log_weight,
                )
            )
        )
    shown = ["rank", "df_residual", "rss", "sigma", "r_squared", "adj_r_squared", "aic", "bic"]
    columns = {name: np.array([getattr(fit, name) for fit in fits]) for name in shown}
    df, sum_sq = np.diff(columns["rank"]), -np.diff(columns["rss"])
    f, p = f_test(sum_sq, df, columns["rss"][1:], columns["df_residual"][1:])
    frame = table(
        {
            "block": ["<none>", *(name for name, _ in named)],
            "formula": [design.formula.text for design in designs],
            **columns,
            "delta_r_squared": np.append(np.nan, sum_sq / total),
            "df": pl.Series([None, *df.tolist()], dtype=pl.Int64),
            "f": np.append(np.nan, f),
            "p": np.append(np.nan, p),
        }
    )
    if not model.covariance:
        return frame
    data = model.data("A robust test of blocks")
    reduced = recoded or model.sample("A robust test of blocks")
    return _retested(
        frame, [_robust_gain(data.dataset, reduced, *two) for two in pairwise(designs)]
    )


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
