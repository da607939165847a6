"""Whether a column names units that are observed again and again, judged from the table alone.

Neither the order of the rows nor the residuals have a part in this.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from lmpick.design.design import Block
from lmpick.model.record import Model
from lmpick.passes.rows import Rows

MOST_CELLS = 10_000_000
YEARS = (1700, 2200)
CYCLES = (4, 5, 7, 12, 24, 31, 48, 52, 53, 60, 96, 365, 366)  # of the calendar and the clock
SPARSEST_PANEL = 8  # pairs of a unit and a period, for each row
REPEATED_PAIRS = 0.005  # of the rows
ERRATIC = 0.2  # the share of levels at which a trait turns from rising to falling, or back


@dataclass(frozen=True)
class Layout:
    model: Model
    rows: Rows

    def is_unit(self, name: str) -> bool:
        return bool(self._periods(name)) or self._has_traits(name)

    def is_panel(self, name: str) -> bool:
        """Whether its rows cannot be one series, as those of days with their hours would be."""
        return any(self._is_time(p) or self._levels[p] not in CYCLES for p in self._periods(name))

    @cached_property
    def _frame(self) -> pl.DataFrame:
        names = list(self.rows.columns)
        if len(names) * self.model.stats.n > MOST_CELLS:
            return pl.DataFrame()
        work = partial(_columns, names)
        return pl.concat(self.rows.total(self.model.design.with_terms([]), work, "Checking"))

    @cached_property
    def _levels(self) -> dict[str, int]:
        return {column.name: column.n_unique() for column in self._frame}

    def _periods(self, name: str) -> list[str]:
        """The columns in whose levels each of its own occurs once at most, as in a panel."""
        frame, levels = self._frame, self._levels
        if name not in levels or self._is_time(name):
            return []
        return [
            period
            for period, count in levels.items()
            if period != name
            and count * levels[name] <= SPARSEST_PANEL * len(frame)
            and (count <= levels[name] or self._is_time(period))
            and frame.n_unique([name, period]) >= (1 - REPEATED_PAIRS) * len(frame)
        ]

    def _has_traits(self, name: str) -> bool:
        """Whether it settles another column, and not by a rule, as an age settles its square."""
        frame, levels = self._frame, self._levels
        if name not in levels or self._is_time(name):
            return False
        for other, count in levels.items():
            if other != name and 1 < count <= levels[name] == frame.n_unique([name, other]):
                trait = frame.select(name, other).unique().sort(name)[other].rank().drop_nulls()
                steps = np.diff(trait.to_numpy())
                turns = np.count_nonzero(np.diff(np.sign(steps[steps != 0])))
                if turns > ERRATIC * levels[name]:
                    return True
        return False

    def _is_time(self, name: str) -> bool:
        column = self._frame[name]
        if name == self.model.data("check").dataset.options.order or column.dtype.is_temporal():
            return True
        years = column.unique().cast(pl.String).cast(pl.Float64, strict=False)
        return bool(years.count() and years.is_between(*YEARS).all())


def _columns(names: list[str], block: Block) -> list[pl.DataFrame]:
    return [pl.DataFrame([block.column(name) for name in names])]
