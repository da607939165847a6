"""`correlations`: Pearson's r for pairs of columns, with R's tests and intervals."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from lmpick.arrays import Floats
from lmpick.distributions import checked_level, t_p
from lmpick.errors import DataError, listing
from lmpick.explore.columns import Names, chosen_names, readable
from lmpick.explore.pairs import Pairs, pairs_of
from lmpick.passes.dataset import Dataset, check_column
from lmpick.passes.discreet import without_rows
from lmpick.tables import table

COLLINEAR = 0.8
FEW_COLUMNS = 100
MOST_PAIRED = 3_000  # columns; their 4.5 million pairs take about 1 GB


@dataclass(frozen=True, eq=False)
class PairCorrelations:
    table: pl.DataFrame
    target: str | None
    level: float
    notes: tuple[str, ...]  # the columns left out, and why
    names: tuple[str, ...]  # the target first
    r: Floats  # with a target, its row alone
    dataset: Dataset

    @cached_property
    def matrix(self) -> pl.DataFrame:
        names = self.names
        r = self.r if self.target is None else _pairs(self.dataset, names, len(names)).r
        r = np.where(np.tri(len(r), dtype=np.bool_), r.T, r)
        np.fill_diagonal(r, np.round(r.diagonal()))
        return table(dict(zip(names, r, strict=True)))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle may go to others, so it takes no rows. It takes the matrix, if that is small."""
        state = vars(replace(self, dataset=without_rows(self.dataset, self.names)))
        if self.target is not None and (len(self.names) <= FEW_COLUMNS or "matrix" in vars(self)):
            state["matrix"] = self.matrix
        return state

    @property
    def collinear(self) -> pl.DataFrame:
        clear = pl.col("conf_low") * pl.col("conf_high") > 0
        return self.strongest.filter(pl.col("r").abs() >= COLLINEAR, clear)

    @cached_property
    def strongest(self) -> pl.DataFrame:
        # Two or three rows often lie on a line by chance, so a pair without an interval goes last.
        strength = [pl.col("conf_low").is_not_null(), pl.col("r").abs()]
        return self.table.sort(strength, descending=True, nulls_last=True, maintain_order=True)


def correlate(
    dataset: Dataset, target: str | None, level: float, columns: Names
) -> PairCorrelations:
    level = checked_level(level)
    names, notes = _numeric_names(dataset, target, columns)
    pairs = _pairs(dataset, names, len(names) if target is None else 1)
    r = pairs.r
    against, predictor = np.triu_indices(len(r), 1, len(names))
    n = np.broadcast_to(pairs.n, r.shape)[against, predictor]
    named = pl.Series(names, dtype=pl.String)
    tests = table(
        {
            "predictor": named.gather(predictor),
            **_tests(r[against, predictor], n, level),
            "against": named.gather(against),
        }
    ).cast({"df": pl.Int64, "n": pl.Int64})
    if infinite := named.filter(pairs.infinite).to_list():
        notes.append(f"Infinite values leave r undefined for {listing(infinite, 10)}.")
    return PairCorrelations(tests, target, level, tuple(notes), names, r, dataset)


def _numeric_names(
    dataset: Dataset, target: str | None, columns: Names
) -> tuple[tuple[str, ...], list[str]]:
    asked = [
        n
        for n in chosen_names(dataset, columns)
        if columns is not None or n != dataset.options.weights
    ]
    if target is not None:
        check_column(dataset.source, target, "target")
        asked = list(dict.fromkeys([target, *asked]))
    found = readable(dataset, asked)
    kinds = found.table.columns
    levelled = [n for n in found.names if kinds[n].kind == "text" or n in dataset.factors]
    if target in found.troubles:
        raise DataError(found.troubles[target])
    if target in levelled:
        raise DataError(f"The target must be a number, but {target} holds levels or text.")
    names = tuple(name for name in found.names if name not in levelled)
    notes = [f"Left out, as they hold levels or text: {listing(levelled, 10)}."] if levelled else []
    notes += [f"Left out: {cause}" for cause in found.troubles.values()]
    if len(names) < 2:
        there = f"only {names[0]}" if names else "none"
        lack = f"A correlation needs two numeric columns, and {dataset.source.name} has {there}."
        raise DataError(" ".join([lack, *notes[:2]]))
    return names, notes


def _pairs(dataset: Dataset, names: tuple[str, ...], leading: int) -> Pairs:
    if leading > MOST_PAIRED:
        raise DataError(
            f"Every pair of {leading:,} columns is too many; the limit is {MOST_PAIRED:,} columns. "
            "Correlate them with a target, or name fewer in columns."
        )
    parts = dataset.source.select([*names, *filter(None, [dataset.options.weights])]).parts
    work = partial(pairs_of, names, leading, dataset.options.weights)
    pairs = dataset.workers.total(work, parts, "Correlating, parts")
    if pairs is None:
        raise DataError(f"There are no rows in {dataset.source.name}.")
    return pairs


def _tests(r: Floats, n: Floats, level: float) -> dict[str, Floats]:
    df = np.where((n > 2) & ~np.isnan(r), n - 2, np.nan)
    reach = -special.ndtri((1 - level) / 2) / np.sqrt(np.where(n > 3, n - 3, np.nan))
    with np.errstate(divide="ignore"):  # a perfect correlation has an infinite t
        t, fisher = r * np.sqrt(df / ((1 - r) * (1 + r))), np.arctanh(r)
    return {
        "r": r,
        "t": t,
        "df": df,
        "p": t_p(t, df),
        "conf_low": np.tanh(fisher - reach),
        "conf_high": np.tanh(fisher + reach),
        "n": n,
    }
