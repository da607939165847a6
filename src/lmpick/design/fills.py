"""What takes the place of a missing value.

`Schema.fills` maps a predictor's column to its fill. A number, in the column's own unit, replaces
its missing values before any transform, and `MISSING` makes them a level. The functions in
`SEE_GAPS` read their arguments unfilled, as do the response, the weights and the subset.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lmpick.design.functions import arguments, function_of
from lmpick.design.values import MISSING, Labels, Value, as_labels
from lmpick.formula.syntax import Call, Name, Node, children

Fill = float | str

SEE_MISSING = ("is.na", "addNA", "offset", "as.Date")


def filled(value: Value, fill: Fill | None, name: str) -> Value:
    if fill is None:
        return value
    if isinstance(fill, str) or isinstance(value, Labels):
        labels = as_labels(value, name)
        if not labels.values.has_nulls():
            return labels
        return replace(labels, values=labels.values.fill_null(MISSING))
    lacking = value.is_missing()
    return replace(value, values=np.where(lacking, fill, value.values)) if lacking.any() else value


def levelled_column(call: Call) -> Name | None:
    """The column that a call such as `factor(x)` reads as levels."""
    if call.function in SEE_MISSING or not function_of(call).makes_factor:
        return None
    return column if isinstance(column := arguments(call).get("x"), Name) else None


def fillable(node: Node) -> Iterator[tuple[str, bool]]:
    """The columns that an expression needs complete, and whether it reads each as levels."""
    if isinstance(node, Name):
        yield node.name, False
    elif isinstance(node, Call) and node.function != "c" and (column := levelled_column(node)):
        yield column.name, True
    elif not (isinstance(node, Call) and node.function in SEE_MISSING):
        for child in children(node):
            yield from fillable(child)
