"""Newey and West's covariance, for errors that are correlated with those of nearby rows.

Bartlett's weights, 1 - lag / (lags + 1), count the windows of lags + 1 rows that two rows share. So
the meat is the cross-product of the scores' moving sums, and no rounding can make it indefinite.

Unless the lags are given, the method is that of Newey and West (1994). A first-order
autoregression takes most of the correlation out of the scores, the lags are chosen for what is
left, and the autoregression is then put back.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.errors import DataError, OptionError, counted
from lmpick.linalg.solve import Solution
from lmpick.linalg.triangle import RowRoot
from lmpick.merging import merged
from lmpick.model.covariance.base import Covariance
from lmpick.model.estimates import DEPENDENT, Estimates
from lmpick.model.record import Model
from lmpick.model.residuals import Residuals
from lmpick.passes.ordering import OrderedRows

Summary = TypeVar("Summary")
Scores = Callable[[Block], Floats]

PURPOSE = "A Newey-West error"
BARTLETT = 1.1447  # the constant of the best bandwidth for these weights


@dataclass(frozen=True)
class _OverLags(Estimates):
    lags: int = 0


@dataclass(frozen=True)
class _Innovations:
    """What an autoregression leaves of the scores, for every row but the earliest."""

    rows: OrderedRows
    solution: Solution
    scores: Scores
    slopes: Floats  # of a row's scores on those of the row before
    newest_first: bool

    @staticmethod
    def of(rows: OrderedRows, solution: Solution, scores: Scores) -> "_Innovations":
        rank, newest_first = solution.rank, rows.timeline is not None and rows.statistics.falling
        pairs = rows.windows(scores, rank, partial(_pairs, newest_first), 1)
        assert pairs.total is not None
        r = pairs.total.r
        slopes = np.linalg.lstsq(r[:, :rank], r[:, rank:], rcond=DEPENDENT)[0].astype(float)
        return _Innovations(rows, solution, scores, slopes, newest_first)

    def total(self, measure: Callable[[Floats], Summary], reach: int) -> Summary:
        """Of every window of `reach + 1` rows, with zeros beyond both ends."""
        rank, left = self.solution.rank, partial(_left, self.slopes, self.newest_first)
        found = self.rows.windows(self.scores, rank, partial(_after, left, measure), reach + 1)
        zeros, head, tail = np.zeros((reach, rank)), left(found.head), left(found.tail)
        if found.total is None:  # the head is all the rows
            return measure(np.vstack([zeros, head, zeros]))
        ends = [measure(np.vstack(end)) for end in [(zeros, head), (tail, zeros)] if reach]
        total = merged([found.total, *ends])
        assert total is not None
        return total


def _sandwich(model: Model) -> Estimates:
    solution, stats, rows = model.solution, model.stats, model.in_order(PURPOSE)
    scores = model.on_working_rows(partial(_scores, solution))
    if (lags := model.data(PURPOSE).dataset.options.lags) is None:
        return _prewhitened(model, rows, scores)
    if lags >= stats.n:
        used = counted(stats.n, "row")
        raise OptionError(f"lags is {lags:,}, and must be less than the {used} used.")
    windows = rows.windows(scores, solution.rank, partial(_moving_sums, lags + 1), lags)
    nothing = np.zeros((lags, solution.rank))
    meat = windows.between(nothing, nothing)
    scale = (stats.n / stats.df_residual / (lags + 1)) ** 0.5
    return _OverLags(
        solution.qty, meat.r.T, model.family.test_df(stats.df_residual), scale, lags=lags
    )


def _prewhitened(model: Model, rows: OrderedRows, scores: Scores) -> Estimates:
    solution, stats = model.solution, model.stats
    innovations = _Innovations.of(rows, solution, scores)
    undone = np.eye(solution.rank) - innovations.slopes.T
    if stats.n - 1 <= solution.rank or np.linalg.matrix_rank(undone) < solution.rank:
        raise DataError(
            f"{counted(stats.n, 'row')} are too few to choose the lags of Newey-West errors for "
            f"{counted(solution.rank, 'coefficient')}. Give the number, as in lags=1 (--lags 1)."
        )
    lags = _automatic_lags(innovations, stats.n)
    meat = innovations.total(partial(_moving_sums, lags + 1), lags)
    root = np.linalg.solve(undone, meat.r.T).astype(float)
    return _OverLags(
        solution.qty,
        root,
        model.family.test_df(stats.df_residual),
        (lags + 1) ** -0.5,
        lags=lags,
    )


def _automatic_lags(innovations: _Innovations, n: int) -> int:
    """From the sum of the slopes' scores, in the units of the columns as given."""
    solution, reach = innovations.solution, int(3 * (n / 100) ** (2 / 9))
    summed = np.ones(solution.rank)
    if solution.intercept and solution.rank > 1:
        summed[0] = solution.origin[:-1].sum()  # undoes the shift, and leaves the intercept out
    direction = solution.triangle @ summed
    direction /= np.abs(direction).max(initial=np.finfo(np.float64).tiny)
    products = innovations.total(partial(_lagged_products, direction, reach), reach)
    level, slope = 2 * products.sum() - products[0], 2 * np.arange(reach + 1) @ products
    return int(BARTLETT * ((slope / level) ** 2 * n) ** (1 / 3)) if level else 0


def _scores(solution: Solution, block: Block) -> Floats:
    rows = Residuals.of(solution, block)
    return rows.basis * rows.scaled[:, None]


def _neighbours(newest_first: bool, scores: Floats) -> tuple[Floats, Floats]:
    """The earlier and the later of each pair of rows."""
    return (scores[1:], scores[:-1]) if newest_first else (scores[:-1], scores[1:])


def _pairs(newest_first: bool, scores: Floats) -> RowRoot:
    return RowRoot.of(np.hstack(_neighbours(newest_first, scores)))


def _left(slopes: Floats, newest_first: bool, scores: Floats) -> Floats:
    earlier, later = _neighbours(newest_first, scores)
    left: Floats = later - earlier @ slopes
    return left


def _after(
    first: Callable[[Floats], Floats], measure: Callable[[Floats], Summary], rows: Floats
) -> Summary:
    return measure(first(rows))


def _lagged_products(direction: Floats, reach: int, scores: Floats) -> Floats:
    sums = scores @ direction
    return np.array([sums[reach:] @ sums[reach - k : len(sums) - k] for k in range(reach + 1)])


def _moving_sums(length: int, scores: Floats) -> RowRoot:
    running = np.cumsum(scores, axis=0)
    sums = running[length - 1 :].copy("K")
    sums[1:] -= running[:-length]
    return RowRoot.of(sums)


def _note(model: Model) -> str:
    assert isinstance(model.qty, _OverLags)
    rows, lags = model.in_order(PURPOSE), counted(model.qty.lags, "lag")
    order = "the rows" if rows.timeline is None else rows.timeline.name
    how = "prewhitened, " if model.data(PURPOSE).dataset.options.lags is None else ""
    note = f"Standard errors are Newey-West (HAC), {how}over {lags} in the order of {order}."
    if rows.timeline is not None and rows.statistics.repeats:
        note += (
            f" Lags count rows, and about {rows.statistics.counts.mean():,.0f} share each time: "
            "give lags that span several times or, for units observed again and again, use "
            "cluster= with robust=None."
        )
    return note


COVARIANCES = {"HAC": Covariance("HAC", _sandwich, _note, takes_lags=True)}
