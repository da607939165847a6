"""Predictions at chosen values of the data's columns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.design import Block, Design
from lmpick.formula.syntax import names_in
from lmpick.model.record import Model


@dataclass(frozen=True)
class Grid:
    """The data columns behind a model's terms: `x` for `log(x)` and for `poly(x, 2)` alike."""

    model: Model

    @cached_property
    def design(self) -> Design:
        return self.model.design.trimmed()

    @cached_property
    def of_term(self) -> dict[str, list[str]]:
        formula, present = self.design.formula, self.design.schema.columns
        return {
            label: [n for v in term for n in names_in(formula.variables[v]) if n in present]
            for label, term in zip(formula.labels, formula.terms, strict=True)
        }

    @cached_property
    def factors(self) -> set[str]:
        columns = self.design.schema.columns
        worded = {name for name, column in columns.items() if column.kind in ("text", "logical")}
        return worded | self.design.factor_columns

    def partners(self, name: str) -> list[str]:
        """The columns that this one interacts with."""
        shared = (other for names in self.of_term.values() if name in names for other in names)
        return [other for other in dict.fromkeys(shared) if other != name]

    def rows(self, values: Mapping[str, pl.Series]) -> Block:
        """The design's rows at these values, of which single ones hold for every row."""
        count = max(map(len, values.values()))
        columns = {
            n: v if len(v) == count else v.new_from_index(0, count) for n, v in values.items()
        }
        return self.design.encode_new(pl.DataFrame(columns), 0)

    def predict(self, values: Mapping[str, pl.Series]) -> tuple[Floats, Floats]:
        """Fitted values and their standard errors; NaN where a transformation is undefined."""
        block = self.rows(values)
        mean = self.model.mean_at(block.matrix, block.offset)
        fit, error = np.full((2, max(map(len, values.values()))), np.nan)
        fit[block.rows], error[block.rows] = mean.values, mean.std_errors
        return fit, error
