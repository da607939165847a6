"""The values at which a model's columns stand when nobody asks for others, as in emmeans.

A factor stands at each of its levels, a number with only two values at both, and any other number
at its unweighted mean over the rows used. Everything is keyed by its spelling in the formula.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Ints
from lmpick.design.design import Block, Design
from lmpick.design.evaluate import Evaluator
from lmpick.design.supplied import Supplied, value_like
from lmpick.design.values import OTHER, Labels, Value
from lmpick.formula.syntax import Name, Node, names_in, spell, walk
from lmpick.merging import ByKey
from lmpick.passes.rows import Rows

CENTRED = 1e-14  # a mean below this share of its column's range is the rounding error of zero


@dataclass(frozen=True)
class Nest:
    """Levels that have a meaning only within those of other factors, as pupils within schools."""

    inner: str
    outer: list[str]
    cells: list[list[int]]  # that occur: positions among the inner's values, then the outers'


@dataclass(frozen=True)
class TypicalValues:
    """Plain JSON values, so that a saved model can carry them."""

    values: dict[str, list[Any]]  # text, or numbers; a date counts days, and a time seconds
    ranges: dict[str, float]  # of those that are held at their mean
    pools: list[str]  # the columns whose last value stands for all their rare levels
    nests: list[Nest]

    @staticmethod
    def from_json(content: dict[str, Any]) -> "TypicalValues":
        nests = [Nest(**nest) for nest in content["nests"]]
        return TypicalValues(
            dict(content["values"]), dict(content["ranges"]), list(content["pools"]), nests
        )


def columns_in(design: Design, node: Node) -> dict[str, Name]:
    parts = (part for part in walk(node) if isinstance(part, Name))
    return {spell(part): part for part in parts if part.name in design.schema.columns}


def has_levels(design: Design, column: Name) -> bool:
    kind = design.schema.columns[column.name].kind
    return kind in ("text", "logical") or column.name in design.factor_columns


def derived_factors(design: Design) -> dict[str, Node]:
    """Factors made from measurements, as `cut(x, 3)` is. Each counts as a column of its own."""
    shape = Evaluator(design.schema, design.schema.no_rows())
    return {
        label: node
        for label, node in design.formula.variables.items()
        if isinstance(shape(node), Labels)
        and not all(has_levels(design, column) for column in columns_in(design, node).values())
    }


def typical_values(design: Design, rows: Rows, aliased: bool) -> TypicalValues:
    """One pass over the rows, and another if factors may be nested."""
    own = design.trimmed()
    formula, derived = own.formula, derived_factors(own)
    columns = {
        label: column
        for node in [*formula.variables.values(), *formula.offsets]
        for label, column in columns_in(own, node).items()
    }
    offsets = {spell(node): node for node in formula.offsets}
    nodes: dict[str, Node] = {**columns, **offsets}
    levelled = {label for label, column in columns.items() if has_levels(own, column)}
    bare, no_rows = design.with_terms([]), own.schema.no_rows()
    found = rows.total(bare, partial(_look, own, nodes, levelled), "Finding means").items
    values, ranges = {}, {}
    for label, node in nodes.items():
        seen, kind = found[label], own.pooled_value(node, no_rows)
        if isinstance(kind, Labels):
            values[label] = [*kind.in_order(seen.distinct - {None}), *(seen.distinct & {None})]
        elif label in levelled or (len(seen.distinct - {None}) == 2 and label not in offsets):
            missing = seen.distinct & {None} if label in levelled else ()
            values[label] = [*sorted(seen.distinct - {None}), *missing]
        else:
            mean = 0.0 if abs(seen.mean) < CENTRED * seen.range else seen.mean
            values[label], ranges[label] = [mean if seen.count else None], seen.range
    pools = []
    for label in (label for label in columns if label in levelled):
        if rare := _rare(own, columns[label], values[label]):
            values[label] = [*(value for value in values[label] if value not in rare), rare[0]]
            pools.append(label)
    values |= {label: list(own.codings[label].levels or ()) for label in derived}

    nodes |= derived
    terms = [
        {
            part
            for label in term
            for part in ([label] if label in derived else columns_in(own, formula.variables[label]))
            if len(values[part]) > 1
        }
        for term in formula.terms
    ]
    varied = set[str]().union(*terms)
    factors = [label for label in values if label in varied]
    written = _written_nests(factors, terms)
    # Factors that the data nest have dependent columns, so a model of full rank has none.
    by_size = sorted(factors, key=lambda label: len(values[label]))
    pairs = [(inner, outer) for outer, inner in combinations(by_size, 2)] if aliased else []
    outers = {outer for nest in written for outer in nest[1:]}
    pairs = [pair for pair in pairs if pair[0] not in outers and pair not in written]
    if not (crossings := [*written, *pairs]):
        return TypicalValues(values, ranges, pools, [])
    work = partial(_cells, own, {label: nodes[label] for label in factors}, values, crossings)
    cells = rows.total(bare, work, "Finding nested factors").items
    nested = [*written, *(pair for pair in pairs if cells[pair].sum(axis=1).max() == 1)]
    nests = [Nest(key[0], list(key[1:]), np.argwhere(cells[key]).tolist()) for key in nested]
    return TypicalValues(values, ranges, pools, nests)


def _rare(design: Design, column: Name, values: list[Any]) -> list[Any]:
    """The values that every variable made from the column pools as "(other)"."""
    users = {k: n for k, n in design.formula.variables.items() if column.name in names_in(n)}
    pooling = (
        design.codings[k].pooled and len(columns_in(design, n)) == 1 for k, n in users.items()
    )
    if not users or not all(pooling):
        return []
    shape = Evaluator(design.schema, design.schema.no_rows())(column)
    given = {spell(column): value_like(shape, values)}
    evaluate = Supplied(design.schema, pl.DataFrame({"": range(len(values))}), given)
    pooled = [design.labels_of(k, evaluate(n)).values.eq_missing(OTHER) for k, n in users.items()]
    return [value for value, *verdicts in zip(values, *pooled, strict=True) if all(verdicts)]


def _written_nests(factors: list[str], terms: list[set[str]]) -> list[tuple[str, ...]]:
    """As in `a / b`: each factor, then those that it never stands without, though they do."""
    found = []
    for inner in factors:
        always = set.intersection(*(term for term in terms if inner in term))
        alone = {label for term in terms if inner not in term for label in term}
        if outer := [label for label in factors if label in always & alone]:
            found.append((inner, *outer))
    return found


@dataclass(frozen=True)
class _ValuesMet:
    distinct: set[Any]  # of a measurement, only enough to tell two values from more
    count: int = 0
    mean: float = 0.0
    low: float = np.inf
    high: float = -np.inf

    @property
    def range(self) -> float:
        return max(self.high - self.low, 0.0)

    def __add__(self, later: "_ValuesMet") -> "_ValuesMet":
        count = self.count + later.count
        distinct = self.distinct | later.distinct
        return _ValuesMet(
            set(list(distinct)[:3]) if count else distinct,
            count,
            self.mean + (later.mean - self.mean) * (later.count / max(count, 1)),
            min(self.low, later.low),
            max(self.high, later.high),
        )


def _on_used_rows(design: Design, nodes: dict[str, Node], block: Block) -> dict[str, pl.Series]:
    assert block.batch is not None
    batch = block.batch[block.rows - block.read_before]
    return {label: _series(design.pooled_value(node, batch)) for label, node in nodes.items()}


def _series(value: Value) -> pl.Series:
    return value.values if isinstance(value, Labels) else pl.Series(value.values, nan_to_null=True)


def _look(
    design: Design, nodes: dict[str, Node], levelled: set[str], block: Block
) -> ByKey[str, _ValuesMet]:
    found = {}
    for label, series in _on_used_rows(design, nodes, block).items():
        if label in levelled:
            found[label] = _ValuesMet(set(series.unique()))
        elif len(numbers := series.filter(series.is_finite()).to_numpy()):
            low, high = float(numbers.min()), float(numbers.max())
            distinct = {low, high, *numbers[(numbers > low) & (numbers < high)][:1].tolist()}
            mean = low + float(np.mean(numbers - low))
            found[label] = _ValuesMet(distinct, len(numbers), mean, low, high)
        else:
            found[label] = _ValuesMet(set())
    return ByKey(found)


def positions_in(
    design: Design, nodes: dict[str, Node], values: dict[str, list[Any]], block: Block
) -> dict[str, Ints]:
    """Of each row's value. One that is not listed is a rare one, for which the last stands."""
    return {
        label: series.replace_strict(
            values[label],
            range(len(values[label])),
            default=len(values[label]) - 1,
            return_dtype=pl.Int64,
        ).to_numpy()
        for label, series in _on_used_rows(design, nodes, block).items()
    }


def _cells(
    design: Design,
    nodes: dict[str, Node],
    values: dict[str, list[Any]],
    crossings: list[tuple[str, ...]],
    block: Block,
) -> ByKey[tuple[str, ...], Any]:
    """For each set of factors, an array that says which of their cells have rows."""
    codes = positions_in(design, nodes, values, block)
    found = {}
    for labels in crossings:
        found[labels] = np.zeros([len(values[label]) for label in labels], dtype=np.bool_)
        found[labels][tuple(codes[label] for label in labels)] = True
    return ByKey(found)
