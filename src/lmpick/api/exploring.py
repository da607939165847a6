"""`describe` and `correlations`."""

from typing import Any

from lmpick.explore.columns import Names
from lmpick.explore.correlation import correlate
from lmpick.explore.description import summarise
from lmpick.passes.dataset import Dataset, Factors
from lmpick.results.exploring import Correlations, Description


def describe(
    data: Any,
    *,
    by: str | None = None,
    columns: Names = None,
    weights: str | None = None,
    factors: Factors = None,
    label: str | None = None,
    executor: Any = None,
    threads: int | None = None,
) -> Description:
    """Summarise each column, with its missing values. Quartiles are R's, and exact at any size.

    Args:
        data: as for `fit`.
        by: a column of groups, which then leads each table. The print sets them side by side.
        columns: the columns to describe; by default all but the label.
        weights: a column that weights the means and standard deviations, and nothing else.
        factors: as for `fit`.
        label: as for `fit`.
        executor: as for `fit`.
        threads: as for `fit`.

    Examples:
        >>> lp.describe("examples/mpg.csv", columns="hwy").numeric["median"][0]
        24.0
    """
    dataset = Dataset.of(
        data, weights=weights, factors=factors, label=label, executor=executor, threads=threads
    )
    return Description(summarise(dataset, columns, by), dataset.pandas)


def correlations(
    data: Any,
    target: str | None = None,
    *,
    level: float = 0.95,
    columns: Names = None,
    weights: str | None = None,
    factors: Factors = None,
    label: str | None = None,
    executor: Any = None,
    threads: int | None = None,
) -> Correlations:
    """Pearson correlations, as R's `cor.test` gives them. Each pair uses the rows that have both.

    Args:
        data: as for `fit`.
        target: the column to correlate the others with; by default every pair is taken.
        level: of the intervals.
        columns: the columns to correlate; by default all numbers, logicals and dates.
        weights: a column of weights. Each test is then that of the weighted regression.
        factors: as for `fit`.
        label: as for `fit`.
        executor: as for `fit`.
        threads: as for `fit`.

    Returns:
        `predictor, r, t, df, p, conf_low, conf_high, n, against`.

    Examples:
        >>> round(lp.correlations("examples/mpg.csv", "hwy", columns="displ")["r"][0], 3)
        -0.766
    """
    dataset = Dataset.of(
        data, weights=weights, factors=factors, label=label, executor=executor, threads=threads
    )
    found = correlate(dataset, target, level, columns)
    return Correlations.of(found.table, found, dataset.pandas)
