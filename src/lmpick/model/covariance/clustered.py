"""The sandwich covariance for errors that are correlated within clusters, and not between.

With two kinds of cluster, the meat is that of the first, plus that of the second, less that of
their intersections. The corrections for few clusters are those of `sandwich::vcovCL`, or with
absorbed factors those of fixest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from lmpick.arrays import Floats, Ints
from lmpick.design.absorption import Reach
from lmpick.design.design import Block
from lmpick.design.keys import UNKNOWN, Keys
from lmpick.design.values import Numbers, Value, from_series
from lmpick.errors import DataError, counted, listing
from lmpick.formula.bar import keyed_by
from lmpick.formula.syntax import Name, names_in, quote_name
from lmpick.linalg.columns import sums_by
from lmpick.linalg.lapack import divide
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import RowRoot, lengths
from lmpick.merging import ByKey
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model

FEW_CLUSTERS = 30  # below this, tests reject too often even with t on clusters - 1
NEGLIGIBLE = 1e-13  # of the largest eigenvalue of a meat
ROUNDING = 1e-12  # of what a column's sums would be with independent errors


@dataclass(frozen=True)
class _Clusters:
    """The values of the cluster columns. Some may be in no row that the model uses."""

    names: Sequence[str]
    keys: Sequence[Keys]
    absorbed: Sequence[int | None]  # the absorbed factor that each is
    repeated: Keys | None = None  # the intersections that have several rows

    def codes(self, columns: Sequence[pl.Series]) -> list[Ints]:
        return [keys.codes(_value(own)) for keys, own in zip(self.keys, columns, strict=True)]

    def codes_in(self, block: Block) -> list[Ints]:
        placed = block.placement.codes if block.placement else []
        return [
            keys.codes(_value(block.column(name))) if factor is None else placed[factor]
            for name, keys, factor in zip(self.names, self.keys, self.absorbed, strict=True)
        ]

    def intersections(self, codes: Sequence[Ints]) -> Floats:
        return (codes[0] * len(self.keys[1]) + codes[1]).astype(np.float64)


@dataclass(frozen=True)
class _Seen:
    """The values that occur, and those that occur again."""

    once: Floats
    again: Floats

    @staticmethod
    def of(values: Floats, again: Sequence[Floats] = ()) -> "_Seen":
        values.sort()
        same = np.append(False, values[1:] == values[:-1])
        return _Seen(values[~same], np.unique(np.concatenate([values[same], *again])))

    def __add__(self, later: "_Seen") -> "_Seen":
        return _Seen.of(np.concatenate([self.once, later.once]), [self.again, later.again])


@dataclass(frozen=True)
class _Scores:
    """For each kind of cluster, the sums of the scores and the counts of rows."""

    sums: Sequence[Floats]
    counts: Sequence[Floats]
    # Of the rows that have an intersection to themselves, so that those need no sums.
    lone_products: Floats
    lone_rows: int
    reach: ByKey[tuple[int, int], Reach]  # by absorbed factor and kind of cluster

    def __add__(self, later: "_Scores") -> "_Scores":
        return _Scores(
            list(map(np.add, self.sums, later.sums)),
            list(map(np.add, self.counts, later.counts)),
            self.lone_products + later.lone_products,
            self.lone_rows + later.lone_rows,
            self.reach + later.reach,
        )


def _value(column: pl.Series) -> Value:
    return from_series(column, None)


def _names(model: Model) -> tuple[str, ...]:
    return model.data("A clustered error").dataset.options.clusters


def _absorbed_as(model: Model, name: str) -> int | None:
    """The absorbed factor that is this very column."""
    for place, factor in enumerate(model.design.formula.absorbed):
        if [node.name if isinstance(node, Name) else None for node in keyed_by(factor)] == [name]:
            return place
    return None


def _clusters(model: Model) -> _Clusters:
    names, rows = _names(model), model.data("A clustered error").rows
    absorbed, absorption = [_absorbed_as(model, name) for name in names], model.design.absorption
    known = {
        name: absorption.levels[factor]
        for name, factor in zip(names, absorbed, strict=True)
        if absorption and factor is not None
    }
    parts = rows.source.select(list(names), factors=set(names)).parts
    if others := [name for name in names if name not in known]:
        found = rows.workers.total(partial(_keys, others), parts, "Finding clusters")
        assert found is not None  # a model has rows
        known |= {name: keys.in_order() for name, keys in found.items.items()}
    clusters = _Clusters(names, [known[name] for name in names], absorbed)
    if len(names) == 1:
        return clusters
    seen = rows.workers.total(partial(_seen, clusters), parts, "Crossing clusters")
    assert seen is not None
    return replace(clusters, repeated=Keys.of(Numbers(seen.again)))


def _keys(names: Sequence[str], batch: pl.DataFrame) -> ByKey[str, Keys]:
    return ByKey({name: Keys.of(_value(batch[name])) for name in names})


def _seen(clusters: _Clusters, batch: pl.DataFrame) -> _Seen:
    return _Seen.of(clusters.intersections(clusters.codes(batch.get_columns())))


def _scores(
    solution: Solution, clusters: _Clusters, unsettled: Sequence[int], block: Block
) -> _Scores:
    """Rows with no cluster, or with an intersection of their own, are summed in a last group."""
    residuals, x = block.residuals(solution), block.x.select(solution.kept)
    weighted = residuals if block.weights is None else residuals * block.weights
    codes = clusters.codes_in(block)
    placed, kinds = block.placement, list(enumerate(codes))
    reach = ByKey({(f, k): placed.reach(f, own) for f in unsettled for k, own in kinds if placed})
    sizes, products, lone = [len(keys) for keys in clusters.keys], np.zeros(()), codes[0][:0]
    if clusters.repeated is not None:
        codes.append(clusters.repeated.codes(Numbers(clusters.intersections(codes))))
        sizes.append(len(clusters.repeated))
        lone = np.flatnonzero(codes[-1] == UNKNOWN)
        rows = slice(None) if len(lone) == len(block) else lone
        scores = solution.whitened(block.x.take(rows))
        scores *= weighted[rows, None]
        products = scores.T @ scores
    sums, counts = [], []
    for own, size in zip(codes, sizes, strict=True):
        groups = np.where(own == UNKNOWN, size, own) if own.min() == UNKNOWN else own
        table = np.empty((size + 1, solution.rank), order="F")
        table[:, solution.intercept :] = x.cross_within(
            groups, size + 1, weighted, solution.origin[:-1]
        )
        if solution.intercept:
            table[:, 0] = sums_by(groups, size + 1, weighted)
        sums.append(table)
        counts.append(sums_by(groups, size + 1, None))
    return _Scores(sums, counts, products, len(lone), reach)


def clustered(model: Model) -> tuple[Estimates, str]:
    """The solution's Q'y with this covariance, and the summary's line."""
    clusters, solution, n = _clusters(model), model.solution, model.triangle.n
    names, factors = clusters.names, range(len(model.design.formula.absorbed))
    unsettled = [factor for factor in factors if factor not in clusters.absorbed]
    work = partial(_scores, solution, clusters, unsettled)
    found = model.total(work, "A clustered error", dense=len(names) > 1)
    counts = [int(np.count_nonzero(own[:-1])) for own in found.counts]
    for name, own, count in zip(names, found.counts, counts, strict=False):
        if own[-1]:
            raise DataError(
                f"{name} has missing values in {counted(int(own[-1]), 'row')} that the model "
                "uses, so they are in no cluster. Fill them, or leave them out with "
                f'subset="!is.na({quote_name(name)})".'
            )
        if count < 2:
            raise DataError(
                f"{name} is the same in every row used, and errors need several clusters."
            )
    counts[-1] += found.lone_rows
    df_residual, fewest = model.triangle.df_residual(solution.rank), min(counts)
    if (absorption := model.design.absorption) is not None:
        # A factor that is nested in a cluster costs nothing, as the clusters are what is counted.
        nested = set(factors) - set(unsettled)
        nested |= {factor for (factor, _), own in found.reach.items.items() if own.is_nested}
        df_residual += sum(len(absorption.levels[factor]) - 1 for factor in nested)
    ratios = [g / (g - 1) for g in (counts if absorption is None else [fewest] * len(counts))]
    scale = ((n - 1) / df_residual) ** 0.5 if model.family.is_linear else 1.0
    df, note = model.family.test_df(fewest - 1), _note(model, counts)
    if len(names) == 1:
        root = divide(_root(found.sums[0][:-1], model), solution.triangle)
        return Estimates(solution.qty, root.T, df, scale * ratios[0] ** 0.5), note
    whitened = [divide(sums[:-1], solution.triangle) for sums in found.sums]
    first, second, both = (own.T @ own for own in whitened)
    meat = ratios[0] * first + ratios[1] * second - ratios[2] * (both + found.lone_products)
    values, vectors = np.linalg.eigh(meat)
    roots = vectors * np.sqrt(np.abs(values))
    negative = values < -NEGLIGIBLE * np.abs(values).max(initial=0.0)
    estimates = Estimates(solution.qty, roots * (values > 0), df, scale)
    return replace(estimates, negative=roots[:, negative] if negative.any() else None), note


def largest_shares(model: Model, places: Sequence[int], kind: int) -> tuple[Floats, int]:
    """For these places in the solution, the most of the information that one cluster has.

    That is its partial leverage. With it comes the number of clusters, which are of this kind.
    """
    work = partial(_information, model.solution, _clusters(model), kind, list(places))
    sums = model.total(work, "Weighing clusters")
    return sums.max(axis=1) / sums.sum(axis=1), int(np.count_nonzero(sums.any(axis=0)))


def _information(
    solution: Solution, clusters: _Clusters, kind: int, places: list[int], block: Block
) -> Floats:
    squares = (solution.inverse[places] @ solution.whitened(block.x).T) ** 2
    squares *= 1.0 if block.weights is None else block.weights
    codes, count = clusters.codes_in(block)[kind], len(clusters.keys[kind])
    return np.array([sums_by(codes, count, line) for line in squares])


def _root(sums: Floats, model: Model) -> Floats:
    """Of the sums' cross-products. The dummies of a factor within the clusters add no row to it,
    since their sums are zero.
    """
    sigma = (model.solution.rss / model.triangle.n) ** 0.5
    live = np.flatnonzero(lengths(sums) > ROUNDING * sigma * lengths(model.solution.triangle))
    own = RowRoot.of(sums[:, live]).r
    root = np.zeros((max(len(own), 1), sums.shape[1]))
    root[: len(own), live] = own
    return root


def _note(model: Model, counts: Sequence[int]) -> str:
    sizes, df = dict(zip(_names(model), counts, strict=False)), min(counts) - 1
    kinds = listing(f"{name} ({count:,} clusters)" for name, count in sizes.items())
    tests = f", with t and F on {counted(df, 'degree')} of freedom" * (
        model.family.test_df(df) == df
    )
    note = f"Standard errors are clustered by {kinds}{tests}."
    if df + 1 < FEW_CLUSTERS:
        note += f" With fewer than {FEW_CLUSTERS} clusters they tend to be too small."
    design = model.design
    for label in sorted(design.factors & set(design.formula.labels)):
        columns, levels = names_in(design.formula.variables[label]), design.codings[label].levels
        if len(columns) == 1 and sizes.get(columns[0]) == len(levels or ()):
            note += (
                f" Each level of {label} is one cluster, so the standard errors of its "
                "coefficients are not valid."
            )
    return note
