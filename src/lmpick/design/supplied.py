"""A formula's expressions at chosen values, where there are no rows of data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from lmpick.design.evaluate import Evaluator
from lmpick.design.values import MISSING, Labels, Numbers, Value
from lmpick.formula.syntax import Name, Node, spell


@dataclass(frozen=True)
class Supplied(Evaluator):
    """Takes columns, or whole expressions, as given. The batch only counts the rows."""

    given: Mapping[str, Value] = field(default_factory=dict)  # by spelling
    moved: str = ""  # an expression to which `step` is added
    step: float = 0.0

    def __call__(self, node: Node) -> Value:
        label = spell(node)
        whole = label in self.given and not isinstance(node, Name)
        value = self.given[label] if whole else super().__call__(node)
        if label == self.moved and isinstance(value, Numbers):
            return replace(value, values=value.values + self.step)
        return value

    def column(self, node: Name) -> Value:
        if (value := self.given.get(spell(node))) is None:
            return super().column(node)
        if isinstance(value, Labels) and self.schema.fills.get(node.name) == MISSING:
            return replace(value, values=value.values.replace(MISSING, None))  # as it was read
        return value


def value_like(shape: Value, values: Sequence[Any]) -> Value:
    """Plain text or numbers, as a value of this kind. None is missing."""
    if isinstance(shape, Labels):
        return replace(shape, values=pl.Series(values, dtype=pl.String))
    return replace(shape, values=np.array(values, dtype=np.float64))
