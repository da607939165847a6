"""Predictors that merely number the rows. In a table sorted by its response, one always wins."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import Block, Design
from lmpick.formula.syntax import names_in
from lmpick.model.record import Model

FEWEST_ROWS = 10


@dataclass(frozen=True)
class _Starts:
    """Each column's value less its row's number from 1: the least and the greatest."""

    low: Floats
    high: Floats

    def __add__(self, later: "_Starts") -> "_Starts":
        return _Starts(np.fmin(self.low, later.low), np.fmax(self.high, later.high))


def row_numbers(model: Model) -> list[str]:
    """The predictors' columns that count the rows from 0 or from 1.

    A count from elsewhere, such as a year or a height in whole inches, has a meaning of its own.
    """
    design, training = model.design.trimmed(), model.data("check")
    if training.dataset.options.order is not None:  # in a series, such a count is a trend
        return []
    held = (name for node in design.formula.variables.values() for name in names_in(node))
    names = [name for name in dict.fromkeys(held) if _is_number(design, name)]
    if not names or model.stats.n < FEWEST_ROWS:
        return []
    found = training.rows.total(model.design.with_terms([]), partial(_starts, names), "Checking")
    counting = (found.low == found.high) & np.isin(found.low, (0, -1))
    return [name for name, counts in zip(names, counting, strict=True) if counts]


def _is_number(design: Design, name: str) -> bool:
    return name in design.schema.columns and design.schema.columns[name].kind == "number"


def _starts(names: list[str], block: Block) -> _Starts:
    starts = np.array([block.column(name).to_numpy() - (block.rows + 1) for name in names])
    return _Starts(np.fmin.reduce(starts, axis=1), np.fmax.reduce(starts, axis=1))
