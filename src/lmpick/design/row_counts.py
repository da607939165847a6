"""Which rows a model uses, and which columns cost it the others."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Bools
from lmpick.design.evaluate import Evaluator, Schema
from lmpick.design.values import Labels, Value, as_labels, as_numbers
from lmpick.errors import DataError, counted, listing
from lmpick.formula.syntax import Constant, Name, Node, names_in, quote_name, walk
from lmpick.limits import MAX_MAGNITUDE
from lmpick.tables import rows_at

ROWS_NAMED = 5
FILL_THEM = 'Fill the missing values with missing="fill" (--missing fill)'


@dataclass(frozen=True)
class Fault:
    """Rows whose value no model can use."""

    rows: tuple[int, ...]  # the first few, from 0
    count: int
    example: str


@dataclass(frozen=True)
class RowCounts:
    """Counts of rows. `missing` is by column; `only` counts rows that lack nothing else."""

    read: int = 0
    used: int = 0
    zero_weight: int = 0
    missing: Counter[str] = field(default_factory=Counter)
    only: Counter[str] = field(default_factory=Counter)
    faults: dict[str, Fault] = field(default_factory=dict)
    essential: frozenset[str] = frozenset()  # the columns of the response and the weights
    outside: int = 0  # of the subset; no other count but `read` includes these
    filled: Counter[str] = field(default_factory=Counter)  # missing values in the rows used
    singletons: int = 0  # complete, but alone at a level of an absorbed factor

    @property
    def incomplete(self) -> int:
        return self.offered - self.used - self.zero_weight - self.singletons

    @property
    def offered(self) -> int:
        """The rows in the subset."""
        return self.read - self.outside

    def __add__(self, later: "RowCounts") -> "RowCounts":
        faults = dict(self.faults)
        for cause, fault in later.faults.items():
            before = faults.get(cause, replace(fault, rows=(), count=0))
            rows = (*before.rows, *(row + self.read for row in fault.rows))[:ROWS_NAMED]
            faults[cause] = Fault(rows, before.count + fault.count, before.example)
        return RowCounts(
            self.read + later.read,
            self.used + later.used,
            self.zero_weight + later.zero_weight,
            self.missing + later.missing,
            self.only + later.only,
            faults,
            self.essential | later.essential,
            self.outside + later.outside,
            self.filled + later.filled,
            self.singletons + later.singletons,
        )

    @property
    def on_singletons(self) -> str:
        rows = (
            "1 row is a singleton"
            if self.singletons == 1
            else f"{self.singletons:,} rows are singletons"
        )
        return f"{rows}, alone at an absorbed level, and left out."

    def costs(self, most: int = 6) -> str:
        return listing((f"{name} ({count:,})" for name, count in self.missing.most_common()), most)

    def check(self, index: Any = None) -> None:
        """Refuse rows that hold a fault, and a model with no rows at all. `index` is pandas'."""
        for cause, fault in self.faults.items():
            raise DataError(
                f"{cause} in {rows_at(fault.rows, index, fault.count, 'data ')}{fault.example}. "
                "Correct or remove those values, or change the formula."
            )
        if not self.used:
            raise self.shortage("There are no rows to fit.", "")

    @property
    def costliest(self) -> list[str]:
        """The predictors to give up so that the rest can cost at most half of the rows."""
        costly = [pair for pair in self.missing.most_common() if pair[0] not in self.essential]
        lost, names = sum(count for _, count in costly), []
        for name, count in costly:
            if 2 * lost <= self.offered:
                break
            lost -= count
            names.append(name)
        return names if 2 * self.used < self.offered else []

    def shortage(self, trouble: str, remedy: str) -> DataError:
        """An error about too few rows. If missing values are to blame, it gives their remedy."""
        sentences = [trouble]
        if self.outside:
            sentences.append(f"The subset has {self.offered:,} of {counted(self.read, 'row')}.")
        if self.zero_weight:
            sentences.append(f"A weight of 0 leaves out {counted(self.zero_weight, 'row')}.")
        if self.singletons:
            sentences.append(self.on_singletons)
        if self.incomplete:
            complete = self.offered - self.incomplete
            sentences.append(
                f"{f'Only {complete:,}' if complete else 'None'} of {counted(self.offered, 'row')} "
                f"are complete; the rows lost by column are {self.costs()}."
            )
        if names := self.costliest:
            remedy = (
                f"{FILL_THEM}, or leave the costliest columns "
                f"out by adding '- {' - '.join(map(quote_name, names))}' to the formula."
            )
        return DataError(" ".join([*sentences, remedy]).strip())


def examine(
    nodes: dict[str, Node],
    weights: str | None,
    subset: str | None,
    schema: Schema,
    batch: pl.DataFrame,
    alone: Callable[[dict[str, Value]], Bools] | None = None,
) -> tuple[dict[str, Value], Bools, RowCounts]:
    """Each expression's value on all rows of the batch, the rows to use, and their counts.

    The first expression is the response. `weights` and `subset` are the labels of others.
    `alone` finds the singletons.
    """
    evaluate, response = Evaluator(schema, batch), next(iter(nodes))
    stored = evaluate.unfilled
    by = {label: stored if label in (response, weights, subset) else evaluate for label in nodes}
    values = {label: by[label](node) for label, node in nodes.items()}
    inside = np.ones(len(batch), dtype=np.bool_)
    if subset is not None:
        inside = as_numbers(values[subset], nodes[subset]) == 1  # as in R, NA is not in it
    with np.errstate(all="ignore"):
        flawed = [label for label, value in values.items() if not _flawless(value)]

    lacking: dict[str, Bools] = {}
    for label in flawed:
        for name, absent in _blame(label, nodes[label], values[label], by[label]).items():
            lacking[name] = lacking.get(name, False) | (absent & inside)
    missing_in_row = sum(lacking.values(), np.zeros(len(batch), dtype=np.int32))
    complete = inside & (missing_in_row == 0)

    used, suspects = complete, []
    if weights is not None:
        weight = as_numbers(values[weights], nodes[weights])
        used = complete & (weight != 0)
        suspects.append((f"The weight {weights} is negative", weights, weight < 0))
    if not isinstance(counts := values[response], Labels) and counts.values.ndim == 2:
        used = used & counts.values.any(axis=1)  # with no trials, as with a weight of 0
        suspects.append((f"{response} is negative", response, counts.values.min(axis=1) < 0))
    for label in flawed:
        value = values[label]
        suspects.append((f"{label} is undefined", label, value.is_missing()))
        if not isinstance(value, Labels):
            size = np.abs(value.values).reshape(len(batch), -1).max(axis=1)
            suspects.append((f"{label} is infinite", label, np.isinf(size)))
            suspects.append((f"{label} is beyond {MAX_MAGNITUDE:g}", label, size > MAX_MAGNITUDE))
    faults = {
        cause: _fault(rows & used, nodes[label], by[label])
        for cause, label, rows in suspects
        if (rows & used).any()
    }
    weighted = int(used.sum())
    if alone is not None:
        used = used & ~alone(values)
    row_counts = RowCounts(
        read=len(batch),
        used=int(used.sum()),
        zero_weight=int(complete.sum()) - weighted,
        missing=+Counter({name: int(absent.sum()) for name, absent in lacking.items()}),
        only=+Counter(
            {name: int((absent & (missing_in_row == 1)).sum()) for name, absent in lacking.items()}
        ),
        faults=faults,
        essential=frozenset(n for k in (response, weights) if k for n in names_in(nodes[k])),
        outside=len(batch) - int(inside.sum()),
        filled=+Counter({name: _missing_in(batch[name], used) for name in schema.fills}),
        singletons=weighted - int(used.sum()),
    )
    return values, used, row_counts


def _missing_in(column: pl.Series, rows: Bools) -> int:
    if column.dtype == pl.Float64:
        return int(np.count_nonzero(np.isnan(column.to_numpy()) & rows))
    return column.filter(rows).null_count() if column.has_nulls() else 0


def _flawless(value: Value) -> bool:
    if isinstance(value, Labels):
        return not value.values.has_nulls()
    return bool(np.vdot(value.values, value.values) < MAX_MAGNITUDE**2)


def _blame(label: str, node: Node, value: Value, evaluate: Evaluator) -> dict[str, Bools]:
    """The missing values of an expression, by the column that causes them."""
    absent = value.is_missing()
    blamed = {
        name: absent & evaluate(Name(node.place, name)).is_missing() for name in names_in(node)
    }
    if any(isinstance(part, Constant) and part.word == "NA" for part in walk(node)):
        blamed[label] = absent & ~np.logical_or.reduce([np.zeros_like(absent), *blamed.values()])
    return blamed


def _fault(rows: Bools, node: Node, evaluate: Evaluator) -> Fault:
    numbers = np.flatnonzero(rows)
    first = replace(evaluate, batch=evaluate.batch.slice(int(numbers[0]), 1))
    inputs = [
        f"{name} is {as_labels(first(Name(node.place, name)), name).values[0]}"
        for name in ([] if isinstance(node, Name) else names_in(node))
    ]
    example = f", where {listing(inputs)}" if inputs else ""
    return Fault(tuple(numbers[:ROWS_NAMED].tolist()), len(numbers), example)
