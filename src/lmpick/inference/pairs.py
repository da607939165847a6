"""Differences between marginal means, in emmeans' order and with its labels."""

import re
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from lmpick.arguments import Names, names
from lmpick.arrays import Ints
from lmpick.design.response import BackTransform
from lmpick.errors import OptionError, listing, suggestion
from lmpick.inference.dimensions import At, Dimension
from lmpick.inference.marginal import average_effects
from lmpick.inference.means import (
    MarginalMeans,
    acts_as_factor,
    changes,
    marginal_slopes,
    measurement,
    slope_rows,
)
from lmpick.inference.multiplicity import ADJUSTMENTS
from lmpick.inference.reference import CELL, MOST_NUMBERS, ReferenceGrid
from lmpick.inference.scales import undone, way_back, way_back_for_differences
from lmpick.model.estimates import Estimates
from lmpick.model.record import Model
from lmpick.tables import beside

MOST_PAIRS = 20_000


@dataclass(frozen=True, eq=False)
class PairedMeans:
    grid: ReferenceGrid
    table: pl.DataFrame  # `contrast`, a column for each of the grid's `by`, then the estimates
    level: float
    adjust: str  # as applied
    slope: str = ""  # the predictor, if its slopes are compared
    back: BackTransform | None = None  # if they are on the response's scale

    @property
    def are_steps(self) -> bool:
        """Whether they are the average marginal effects of a factor."""
        return self.slope in self.grid.along and self.grid.dimensions[self.slope].levelled

    @property
    def are_ratios(self) -> bool:
        return not self.slope and self.back is not None and self.back.curve is not None


def paired_means(
    model: Model,
    along: Names,
    by: Names | None = None,
    at: At = None,
    against: object = None,
    adjust: str = "tukey",
    level: float = 0.95,
    slope: str | None = None,
    scale: str = "model",
    weights: str = "equal",
) -> PairedMeans:
    """On the response's scale, a difference of logarithms or of log odds becomes a ratio."""
    if not isinstance(adjust, str) or adjust.lower() not in ADJUSTMENTS:
        raise OptionError(f"adjust cannot be {adjust!r}. {suggestion(str(adjust), ADJUSTMENTS)}")
    # Tukey's method is for all pairs; emmeans makes the same change.
    adjust = "sidak" if adjust.lower() == "tukey" and against is not None else adjust.lower()
    grid = ReferenceGrid.of(model, names(along, "pairs"), names(by, "by"), at, "pairs")
    if not grid.along:
        raise OptionError('pairs needs the column whose levels to compare, as in pairs("group").')
    grid, back = grid.weighted(weights), way_back(model, scale)
    compared = _compared(grid, None if against is None else _controls(grid, against))
    slope, for_pairs = "" if slope is None else measurement(grid, slope), None
    if slope and back is not None:
        effects = average_effects(grid, slope, None)
        differences = [effects.less(*pair).estimates for pair in compared]
    else:
        rows = slope_rows(grid, slope, None) if slope else grid.rows()
        differences = [changes(model, rows[one] - rows[other]) for one, other in compared]
        back = for_pairs = back and way_back_for_differences(back)
    found = _table(grid, compared, differences, adjust, level, for_pairs)
    return PairedMeans(grid, found, level, adjust, slope, back)


def slopes_or_steps(
    model: Model,
    predictor: str,
    by: Names | None,
    at: At,
    level: float,
    step: float | None,
    scale: str,
    weights: str,
) -> MarginalMeans | PairedMeans:
    """A factor's average marginal effects are of the steps from its first level to the others."""
    back = way_back(model, scale)
    if back is None or step is not None or not acts_as_factor(model.design.trimmed(), predictor):
        return marginal_slopes(model, predictor, by, at, level, step, scale, weights)
    grid = ReferenceGrid.of(model, [predictor], names(by, "by"), at, "slopes")
    label = grid.along[0]
    grid = replace(grid, held=(*grid.held, label))
    compared = _compared(grid, np.flatnonzero(grid.cells[label].to_numpy() == 0))
    means = average_effects(grid, "", None)
    differences = [means.less(*pair).estimates for pair in compared]
    found = _table(grid, compared, differences, "none", level, None)
    return PairedMeans(grid, found, level, "none", label, back)


def _compared(grid: ReferenceGrid, base: Ints | None) -> list[tuple[Ints, Ints]]:
    """For each family of comparisons, the cells on the two sides."""
    cells = grid.cells.with_columns(pl.int_range(pl.len()).alias(CELL))
    families = cells.partition_by(grid.by, maintain_order=True) if grid.by else [cells]
    sizes = [len(family) for family in families]
    count = sum(size * (size - 1) // 2 if base is None else size - 1 for size in sizes)
    if count > min(MOST_PAIRS, MOST_NUMBERS // (grid.design.width + 1)):
        raise OptionError(
            f"That makes {count:,} pairs, which is too many. Compare with one level by against, "
            "or choose some levels with at."
        )
    compared = [_pairs(family[CELL].to_numpy(), base) for family in families]
    if not (compared := [pair for pair in compared if len(pair[0])]):
        first = grid.dimensions[grid.along[0]].name
        raise OptionError(
            f"{first} is held at one value, so there is no pair to compare. If it is a number, "
            f'give its values, as in at={{"{first}": [1, 2]}} (--at), or use slopes. If its '
            "numbers stand for groups, fit with it in factors (--factor)."
        )
    return compared


def _table(
    grid: ReferenceGrid,
    compared: list[tuple[Ints, Ints]],
    differences: list[Estimates],
    adjust: str,
    level: float,
    back: BackTransform | None,
) -> pl.DataFrame:
    texts, labels, tables = _cell_names(grid), grid.labels[len(grid.along) :], []
    sign = "/" if back and back.curve else "-"
    for (one, other), found in zip(compared, differences, strict=True):
        null = ADJUSTMENTS[adjust](len(one), found.df)
        contrasts = [f"{texts[i]} {sign} {texts[j]}" for i, j in zip(one, other, strict=True)]
        own = undone(found.table(contrasts, level, null), back).rename({"term": "contrast"})
        joined = beside([label.gather(one) for label in labels], own)
        tables.append(joined.drop("contrast").insert_column(0, own["contrast"]))
    return pl.concat(tables)


def _pairs(members: Ints, controls: Ints | None) -> tuple[Ints, Ints]:
    if controls is None:
        one, other = np.triu_indices(len(members), 1)
        return members[one], members[other]
    is_control = np.isin(members, controls)
    treated = members[~is_control] if is_control.any() else members[:0]
    return treated, np.resize(members[is_control], len(treated))


def _controls(grid: ReferenceGrid, against: object) -> Ints:
    """The cells at this level; with several factors, one level for each."""
    levels = list(against) if isinstance(against, list | tuple) else [against]
    if len(levels) != len(grid.along):
        raise OptionError(f"against takes one level for each of {listing(grid.along)}.")
    matches = np.ones(len(grid.cells), dtype=np.bool_)
    for label, level in zip(grid.along, levels, strict=True):
        dimension = grid.dimensions[label]
        (value,) = dimension.at([level], "against").values
        if value not in dimension.values:
            raise OptionError(f"against is {level}, but {label} is at {listing(dimension.texts)}.")
        matches &= grid.cells[label].to_numpy() == dimension.values.index(value)
    if not matches.any():
        raise OptionError(f"against names levels that never meet: {listing(levels)}.")
    return np.flatnonzero(matches)


def _cell_names(grid: ReferenceGrid) -> list[str]:
    parts = [
        np.array(_level_names(grid.dimensions[label]))[grid.cells[label]] for label in grid.along
    ]
    joined = (" ".join(cell) for cell in zip(*parts, strict=True))
    return [f"({text})" if re.search(r"[-+*/]", text) else text for text in joined]


def _level_names(dimension: Dimension) -> list[str]:
    """Numbers follow their column's name, so that `cyl4 - cyl6` does not read as arithmetic."""
    texts = dimension.texts
    if pl.Series(texts).cast(pl.Float64, strict=False).has_nulls():
        return texts
    return [dimension.name + text for text in texts]
