"""Columns within whose levels the residuals are alike, so that errors should be clustered."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.diagnostics.shape import residual_scale
from lmpick.diagnostics.units import CYCLES, Layout
from lmpick.distributions import f_test, t_p
from lmpick.errors import DataError
from lmpick.formula.syntax import names_in
from lmpick.linalg.solve import Solution
from lmpick.merging import ByKey
from lmpick.model.record import Model
from lmpick.passes.dot import names_an_identifier
from lmpick.passes.rows import Rows

ALPHA = 0.001  # a finding changes every test of the model, so it must be rare on clean data
FEWEST_LEVELS, MOST_LEVELS = 10, 200_000
UNUSED_CELLS, UNUSED_COLUMNS = 5_000_000, 100  # beyond these, only the model's columns are tried
DESIGN_EFFECT = 1.25  # the factor by which the variance of a mean grows
LEVEL_CORRELATION, NEIGHBOUR_CORRELATION = 0.01, 0.15
CARRIED_OVER = 0.25  # a correlation between levels, which makes them no clusters
TREND_ALPHA = 0.01  # the share of numbered clusters that are taken for a trend
JUMP = 2.0  # how many times a squared step between levels may be of one within, in a series
ABSORBED = 1e-10  # the share of the RSS between levels that the model fits


@dataclass(frozen=True)
class AlikeResiduals:
    column: str
    levels: int
    correlation: float
    p: float
    absorbed: bool  # the model fits each level's mean, so the correlation is of successive rows
    unit: bool = False  # of a panel


@dataclass(frozen=True)
class _LevelSums:
    """Of each level's residuals, in the order of the rows. `keys` is None for no kind of group."""

    keys: pl.Series | None
    # Rows, weights, weighted residuals, their squares, and the products of successive ones.
    sums: Floats
    first: Floats
    last: Floats
    ends: pl.Series  # the keys of the first and the last row
    end_residuals: Floats
    crossings: Floats  # where the key changes from row to row: a count, products and squares

    @staticmethod
    def of(keys: pl.Series, residuals: Floats, weights: Floats) -> "_LevelSums":
        scaled, ends = residuals * np.sqrt(weights), keys.gather([0, len(keys) - 1])
        nothing = _LevelSums(
            None, scaled[:0], scaled[:0], scaled[:0], ends, scaled[:0], np.zeros(3)
        )
        if keys.dtype.is_float() and not (keys == keys.floor()).all():
            return nothing
        sums = np.array([np.ones(len(keys)), weights, weights * residuals, scaled**2, 0 * scaled])
        rows = _LevelSums(
            keys, sums, scaled, scaled, ends, scaled[[0, -1]], _crossings(keys, scaled)
        )
        return rows.pooled()

    def pooled(self) -> "_LevelSums":
        """With one entry for each key, in their sorted order. Rows without a key are left out."""
        assert self.keys is not None
        known = self.keys.fill_nan(None) if self.keys.dtype.is_float() else self.keys
        codes = known.rank("dense").fill_null(0).to_numpy()
        order = np.argsort(codes, kind="stable")[known.null_count() :]
        starts = np.flatnonzero(np.diff(codes[order], prepend=0))
        first, last, sums = self.first[order], self.last[order], self.sums[:, order]
        sums[-1, 1:] += first[1:] * last[:-1] * (np.diff(codes[order]) == 0)
        if len(starts) > MOST_LEVELS:
            return replace(self, keys=None, sums=first[:0], first=first[:0], last=first[:0])
        return replace(
            self,
            keys=self.keys.gather(order[starts]),
            sums=np.add.reduceat(sums, starts, axis=1),
            first=first[starts],
            last=last[np.roll(starts, -1) - 1],
        )

    def __add__(self, later: "_LevelSums") -> "_LevelSums":
        if self.keys is None or later.keys is None:
            return self if self.keys is None else later
        ends = pl.concat([self.ends, later.ends])
        residuals = np.append(self.end_residuals, later.end_residuals)
        return _LevelSums(
            pl.concat([self.keys, later.keys]),
            np.hstack([self.sums, later.sums]),
            np.append(self.first, later.first),
            np.append(self.last, later.last),
            ends.gather([0, 3]),
            residuals[[0, 3]],
            self.crossings + later.crossings + _crossings(ends[1:3], residuals[1:3]),
        ).pooled()


def grouping(model: Model) -> AlikeResiduals | None:
    """The column with the strongest evidence, among the model's factors and unused columns."""
    rows, names = _candidates(model)
    if not names:
        return None
    work = partial(_summaries, model.solution, residual_scale(model), names)
    summaries = rows.total(model.design, model.on_working_rows(work), "Looking for clusters").items
    layout = Layout(model, rows)
    tried = [one for name in names for one in _tested(name, summaries[name], layout)]
    found = [replace(one, p=one.p * len(tried)) for one, matters in tried if matters]
    clear = (one for one in found if one.p < ALPHA)
    return min(clear, key=lambda one: (not one.unit, one.p, -one.levels), default=None)


def _candidates(model: Model) -> tuple[Rows, list[str]]:
    design, data = model.design, model.data("check")
    factors = [
        name
        for label, node in design.formula.variables.items()
        if len(design.codings[label].levels or ()) >= FEWEST_LEVELS
        for name in names_in(node)
        if name in design.factor_columns or design.text_levels.get(name)
    ]
    factors += sorted(design.formula.keys_only)
    used = {name for node in design.trimmed().nodes.values() for name in names_in(node)}
    unused = [name for name in data.rows.source.names if name not in used]
    if len(unused) > UNUSED_COLUMNS or len(unused) * model.row_counts.read > UNUSED_CELLS:
        unused = []
    try:
        return data.rows.carrying(design, *unused), list(dict.fromkeys(factors + unused))
    except DataError:  # nobody asked for those columns, so their faults stop nothing
        return data.rows, list(dict.fromkeys(factors))


def _summaries(
    solution: Solution, sigma: float, names: list[str], block: Block
) -> ByKey[str, _LevelSums]:
    residuals = block.residuals(solution) / sigma
    weights = np.ones(len(block)) if block.weights is None else block.weights
    if block.eta is not None:  # by working weights, one surprising row would pass for a level
        residuals, weights = residuals * np.sqrt(weights), np.ones(len(block))
    return ByKey({name: _LevelSums.of(block.column(name), residuals, weights) for name in names})


def _crossings(keys: pl.Series, residuals: Floats) -> Floats:
    changes = (keys[1:] != keys[:-1]).fill_null(False).to_numpy()
    before, after = residuals[:-1][changes], residuals[1:][changes]
    return np.array([len(before), before @ after, (before @ before + after @ after) / 2])


def _tested(name: str, levels: _LevelSums, layout: Layout) -> Iterator[tuple[AlikeResiduals, bool]]:
    """A test, if the column could be a cluster, and whether its size matters."""
    if levels.keys is None or len(levels.keys) < FEWEST_LEVELS:
        return
    counts, weights, totals, squares, products = levels.sums
    count, n, (changes, across, spread) = len(counts), counts.sum(), levels.crossings
    if n < 2 * count or counts.max() > n / 2:  # the latter as an area that is nearly always zero
        return
    between = np.sum(totals**2 / weights)
    within = max(squares.sum() - between, ABSORBED)
    in_runs = changes < 2 * count
    # In a time series the correlation runs on from one year or month into the next.
    if across > _beyond_chance(changes) * spread:
        # So it does in a panel sorted by time, or one in which like units are neighbours.
        steps = 2 * (squares.sum() - products.sum()) - np.sum(levels.first**2 + levels.last**2)
        jumps = 2 * (spread - across) / changes > JUMP * steps / (n - count)
        flat = steps > 2 * (1 - NEIGHBOUR_CORRELATION) * within
        distinct = (jumps or flat) if in_runs else count not in CYCLES
        named = names_an_identifier(name)
        if not (distinct and (named or layout.is_unit(name))) and not (
            (in_runs or named) and layout.is_panel(name)
        ):
            return
    if between <= ABSORBED * squares.sum():
        long = (counts > 2) & (squares > ABSORBED)
        if long.sum() >= FEWEST_LEVELS:
            # In a random order, residuals that sum to zero have the correlation -1 / count.
            excess = products[long] / squares[long] + 1 / counts[long]
            error = max(excess.std(ddof=1) / len(excess) ** 0.5, ABSORBED)
            p, size = float(t_p(excess.mean() / error, len(excess) - 1)) / 2, float(excess.mean())
            matters = size > NEIGHBOUR_CORRELATION
            yield (
                AlikeResiduals(name, count, size, p, True, matters and layout.is_unit(name)),
                matters,
            )
        return
    between -= totals.sum() ** 2 / weights.sum()
    f, p = map(float, f_test(between, count - 1, within, n - count))
    if not layout.model.family.is_linear:  # two rare events in one level must not be enough
        rest = max(between - np.max(totals**2 / weights), 0.0)
        p = max(p, float(f_test(rest, count - 2, within, n - count)[1]))
    correlation = (f - 1) / (f - 1 + (n - counts @ counts / n) / (count - 1))
    effect = 1 + (counts @ counts / n - 1) * correlation
    matters = correlation > LEVEL_CORRELATION and effect > DESIGN_EFFECT
    unit = matters and p < ALPHA and layout.is_unit(name)
    if levels.keys.dtype.is_float() and not (unit or names_an_identifier(name)):
        numbered = levels.keys[0] >= 0 and levels.keys[-1] <= count
        even = counts.std() < counts.mean() / 4
        if not (numbered or in_runs or even) or _smooth(totals / np.sqrt(weights)):
            return  # a quantity belongs among the predictors
    yield AlikeResiduals(name, count, correlation, p, False, unit), matters


def _smooth(means: Floats) -> bool:
    """Whether the means, in the order of their levels, run on or follow a cubic."""
    count = len(means)
    if means[1:] @ means[:-1] > _beyond_chance(count) * (means @ means):
        return True
    cubic = np.vander(np.linspace(-1, 1, count), 4)
    left, spread = np.linalg.lstsq(cubic, means)[1].sum(), count * means.var()
    return bool(f_test(spread - left, 3, max(left, ABSORBED), count - 4)[1] < TREND_ALPHA)


def _beyond_chance(pairs: float) -> float:
    """A correlation that is large, and that so many independent pairs seldom reach."""
    return max(CARRIED_OVER, min(0.6, 2.5 / max(pairs, 1) ** 0.5))
