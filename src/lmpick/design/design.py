"""A learned design, and the matrix that it makes of a batch of rows."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, product

import numpy as np
import polars as pl

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.absorption import Absorption, Effects, Placement, factor_values
from lmpick.design.block import Block as Block
from lmpick.design.coding import Coding, always_contrasted, contrasted
from lmpick.design.evaluate import Evaluator, Schema
from lmpick.design.fills import fillable
from lmpick.design.functions import made_factors
from lmpick.design.keys import UNKNOWN
from lmpick.design.pooling import stood_in
from lmpick.design.products import term_pieces
from lmpick.design.row_counts import RowCounts, examine
from lmpick.design.values import Labels, Numbers, Value, as_labels
from lmpick.errors import DataError, listing, rows_named
from lmpick.formula.parser import parse
from lmpick.formula.syntax import Call, Name, Node, names_in, spell, walk
from lmpick.formula.terms import Terms
from lmpick.linalg.columns import Coded, Columns

MOST_PRINTED = 30  # coefficients of one factor; more print as one line
INTERCEPT = "(Intercept)"
FEW_ROWS = 200  # up to here, Python looks levels up faster than a call to polars
WEIGHT_ARRAY, MASK = "(weights)", "(subset)"  # the columns for values that came beside the data

# A design column: for each variable of its term, which of that variable's columns.
Key = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class NewRows:
    """Rows to predict. In the block, the first level stands in for one that the design lacks."""

    block: Block
    unseen: dict[str, pl.Series]  # such levels by variable, and null in the block's other rows
    incomplete: tuple[str, ...]  # the variables that cost rows
    values: dict[str, Value]  # of the inputs, in all rows of the batch
    clamped: dict[str, Bools]  # by column, the rows of the block whose values were out of range


def required(model: Terms, *others: str | None) -> dict[str, Node]:
    """Every expression that a row must supply, by its label."""
    nodes = {spell(node): node for node in [model.response, *model.offsets]} | model.variables
    nodes |= model.absorbing
    return nodes | {text: parse(text).predictors for text in others if text is not None}


@dataclass(frozen=True)
class Design:
    """A row is used if it supplies all of `formula.variables`, even those that no term holds."""

    formula: Terms
    schema: Schema
    codings: dict[str, Coding]
    weights: str | None = None  # an expression, as `spell` gives it
    for_search: bool = False  # code factors so that every submodel's columns are among these
    subset: str | None = None  # likewise an expression; it has no bearing on predictions
    rare: int | None = None  # levels with fewer rows were pooled
    outcomes: tuple[str, ...] | None = None  # the two levels of a response; the second is the event
    absorption: Absorption | None = None  # a saved model has none
    penalised: bool = False  # every level has a column, so that no baseline matters

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return required(self.formula, self.weights, self.subset)

    @property
    def has_trials(self) -> bool:
        return isinstance(self.formula.response, Call) and self.formula.response.function == "cbind"

    @cached_property
    def text_levels(self) -> dict[str, set[str]]:
        """Each text column, with the levels of the variables that are made from it."""
        found: dict[str, set[str]] = {
            name: set() for name, column in self.schema.columns.items() if column.kind == "text"
        }
        for label, node in self.formula.variables.items():
            for name in found.keys() & names_in(node):
                found[name].update(self.codings[label].levels or (), self.codings[label].pooled)
        return found

    @cached_property
    def factors(self) -> frozenset[str]:
        """The variables that have levels."""
        return frozenset(k for k, coding in self.codings.items() if coding.levels is not None)

    @cached_property
    def factor_columns(self) -> frozenset[str]:
        """The columns of the data that are read as levels, whatever they hold."""
        named = self.schema.factors.keys() | made_factors(self.formula.nodes)
        named |= self.formula.keys_only
        return frozenset(named & self.schema.columns.keys())

    @cached_property
    def _ranges(self) -> list[dict[str, range]]:
        """For each term and each of its variables, which of the variable's columns it uses."""
        if self.penalised:
            codings, constant = self.codings, self.formula.has_constant
            return [
                {label: codings[label].every(constant and len(term) == 1) for label in term}
                for term in self.formula.terms
            ]
        dropped = (always_contrasted if self.for_search else contrasted)(self.formula, self.factors)
        return [
            {
                label: self.codings[label].columns(
                    with_baseline=label not in own, without_baseline=label in own or self.for_search
                )
                for label in term
            }
            for term, own in zip(self.formula.terms, dropped, strict=True)
        ]

    @cached_property
    def spans(self) -> list[range]:
        """The columns of each term. Here and in `keys`, the intercept is not counted."""
        ends = [0, *accumulate(math.prod(map(len, term.values())) for term in self._ranges)]
        return [range(start, stop) for start, stop in pairwise(ends)]

    @property
    def width(self) -> int:
        return self.spans[-1].stop if self.spans else 0

    @cached_property
    def stored_width(self) -> int:
        """How many vectors a block holds, with one for the codes of a factor."""
        if self.formula.absorbed:
            return self.width + len(self.formula.absorbed)
        return sum(
            math.prod(
                len(own) for label, own in term.items() if not self.codings[label].dummies(own)
            )
            for term in self._ranges
        )

    @cached_property
    def ordinary(self) -> "Design":
        """The same model as R codes it, whether or not this one is coded for a search."""
        return replace(self, for_search=False)

    @cached_property
    def keys(self) -> list[Key]:
        return [
            tuple(zip(term, choice[::-1], strict=True))
            for term in self._ranges
            for choice in product(*reversed(term.values()))  # the first variable varies fastest
        ]

    @property
    def all_keys(self) -> list[Key]:
        """One for each coefficient; the intercept's is empty."""
        return [(), *self.keys] if self.formula.intercept else self.keys

    @cached_property
    def names(self) -> list[str]:
        """R's coefficient names, the intercept included."""
        suffixes = {label: coding.suffixes() for label, coding in self.codings.items()}
        names = [":".join(label + suffixes[label][i] for label, i in key) for key in self.keys]
        return [INTERCEPT, *names] if self.formula.intercept else names

    def many_levelled(self, most: int) -> list[int]:
        """The terms to which their factors' levels give more than so many columns."""
        return [
            position
            for position, term in enumerate(self._ranges)
            if math.prod(len(own) for label, own in term.items() if label in self.factors) > most
        ]

    def long_factors(self) -> dict[str, list[str]]:
        """The names of the coefficients of each term that a print gives one line."""
        first, names = self.formula.intercept, self.names
        return {
            self.formula.labels[position]: [names[first + at] for at in self.spans[position]]
            for position in self.many_levelled(MOST_PRINTED)
        }

    def with_terms(self, positions: Iterable[int]) -> "Design":
        """The submodel of these terms, on the same rows. Main effects come first, as in R."""
        terms = sorted((self.formula.terms[position] for position in positions), key=len)
        return replace(self, formula=replace(self.formula, terms=tuple(terms)), for_search=False)

    def with_levels(self, found: Mapping[str, set[str]]) -> "Design":
        """With columns for these levels too. They come last, so each baseline stays."""
        codings = dict(self.codings)
        for label, levels in found.items():
            known = codings[label].levels or ()
            codings[label] = replace(codings[label], levels=(*known, *sorted(levels - set(known))))
        return replace(self, codings=codings)

    def with_effects(self, effects: Effects | None) -> "Design":
        """With those of the absorbed factors on its columns. With None, blocks keep them in."""
        if self.absorption is None:
            return self
        return replace(self, absorption=self.absorption.with_effects(effects, self.keys))

    @cached_property
    def effects(self) -> Effects | None:
        return self.absorption.effects_on(self.keys) if self.absorption else None

    def require_leverage(self, purpose: str) -> None:
        """Checks and pictures make do with that of the largest absorbed factor. Results do not."""
        if self.effects and not self.effects.links.can_span:
            raise DataError(
                f"{purpose} needs each row's leverage, which is out of reach when several absorbed "
                "factors have so many levels."
            )

    def columns_in(self, larger: "Design") -> list[int]:
        """Where this design's columns stand among those of a larger one."""
        place = {key: index for index, key in enumerate(larger.keys)}
        return [place[key] for key in self.keys]

    def trimmed(self) -> "Design":
        """The same columns, asking of a row only what the terms hold."""
        held = {label for term in self.formula.terms for label in term}
        variables = {label: node for label, node in self.formula.variables.items() if label in held}
        model = replace(self.formula, variables=variables)
        nodes = required(model, self.weights, self.subset).values()
        names = {name for node in nodes for name in names_in(node)}
        calls = {spell(part) for node in nodes for part in walk(node)}
        to_fill = {name for node in variables.values() for name, _ in fillable(node)}
        schema = Schema(
            {name: column for name, column in self.schema.columns.items() if name in names},
            {name: levels for name, levels in self.schema.factors.items() if name in names},
            {call: state for call, state in self.schema.learned.items() if call in calls},
            {name: fill for name, fill in self.schema.fills.items() if name in to_fill},
            {name: limits for name, limits in self.schema.ranges.items() if name in to_fill},
        )
        codings = {label: self.codings[label] for label in variables}
        own = replace(self, formula=model, schema=schema, codings=codings)
        return own.with_effects(self.effects)

    def examine(self, batch: pl.DataFrame) -> tuple[dict[str, Value], Bools, RowCounts]:
        """Every expression's value, the rows to use, and their counts. It needs no codings."""
        alone = self._singletons if self.absorption and self.absorption.drops_others else None
        found = examine(self.nodes, self.weights, self.subset, self.schema, batch, alone)
        if not self.formula.absorbed:
            return found
        essential = found[2].essential | self.formula.keys_only  # no fill or `-` wins these back
        return *found[:2], replace(found[2], essential=essential)

    def _singletons(self, values: dict[str, Value]) -> Bools:
        return np.asarray(np.min(self._absorbed_codes(values), axis=0) == UNKNOWN)

    def _absorbed_codes(self, values: dict[str, Value]) -> list[Ints]:
        assert self.absorption is not None
        return self.absorption.codes(factor_values(self.formula, values))

    def weights_in(self, batch: pl.DataFrame) -> Floats:
        """Of all rows of the batch, used or not."""
        if self.weights is None:
            return np.ones(len(batch))
        return Evaluator(self.schema, batch).unfilled.numbers(self.nodes[self.weights])

    def labels_of(self, label: str, value: Value) -> Labels:
        """A factor's value, with its pool for the levels that it takes."""
        return self.codings[label].pooling(as_labels(value, label))

    def pooled_value(self, node: Node, batch: pl.DataFrame) -> Value:
        """An expression's value. In a column, one value stands for all that were pooled."""
        evaluate, variables = Evaluator(self.schema, batch), self.formula.variables
        if self.rare is None or not isinstance(node, Name):
            return evaluate(node)
        return stood_in(evaluate, self.codings, variables, node)

    def encode(self, batch: pl.DataFrame) -> tuple[Block, RowCounts]:
        values, used, row_counts = self.examine(batch)
        keep = slice(None) if row_counts.used == len(batch) else used
        block, unseen = self._block(values, used, keep)
        _refuse_unseen(self, unseen, block.rows)
        y, trials = self._response(values[spell(self.formula.response)], block.rows, keep)
        response = y - block.offset if self.formula.offsets else y
        weights = None if self.weights is None else _numbers(values[self.weights])[keep]
        if trials is not None:
            weights = trials if weights is None else weights * trials
        block = replace(block, y=y, response=response, weights=weights, trials=trials)
        if self.absorption is not None:
            codes = [own[keep] for own in self._absorbed_codes(values)]
            block = replace(block, placement=Placement(codes, [*map(len, self.absorption.levels)]))
        with np.errstate(all="ignore"):  # faults are reported from the row counts
            return block.without(self.effects) if self.effects else block, row_counts

    def _response(
        self, value: Value, rows: Ints, keep: Bools | slice
    ) -> tuple[Floats, Floats | None]:
        """With the number of trials, if it is their share of successes."""
        if self.outcomes is not None:
            name = spell(self.formula.response)
            present = as_labels(value, name).values.gather(rows)
            codes, unknown = _codes(present, Coding(self.outcomes))
            if unknown is not None:
                raise DataError(
                    f"The response {name} is '{present.filter(unknown)[0]}' in some rows, and the "
                    f"model knows only {listing(self.outcomes)}."
                )
            return codes.astype(np.float64), None
        y = _numbers(value)[keep]
        if not self.has_trials:
            return y, None
        with np.errstate(all="ignore"):  # faults are reported from the row counts
            return y[:, 0] / y.sum(axis=1), y.sum(axis=1)

    def encode_new(self, batch: pl.DataFrame, rows_before: int = 0) -> Block:
        """The rows that can be predicted. A level that the design lacks is refused."""
        new = self.encode_open(batch)
        _refuse_unseen(self, new.unseen, new.block.rows + rows_before)
        return new.block

    def encode_open(
        self,
        batch: pl.DataFrame,
        ready: Mapping[str, Value] | None = None,
        also: Mapping[str, Node] | None = None,
    ) -> NewRows:
        """The rows that have every input, and any that are `also` needed.

        The response is neither needed nor filled in, and nothing is absorbed.
        """
        evaluate = Evaluator(self.schema, batch, ready or {})
        inputs = {**self._inputs, **also} if also else self._inputs
        values = {label: evaluate(node) for label, node in inputs.items()}
        lacking = {label: rows for label, v in values.items() if (rows := _lacking(v)) is not None}
        used = np.ones(len(batch), dtype=np.bool_)
        for rows in lacking.values():
            used &= ~rows
        block, unseen = self._block(values, used, used if lacking else slice(None))
        outside = evaluate.outside(self.formula.response.place)
        clamped = {name: rows[block.rows] for name, rows in outside.items()}
        return NewRows(block, unseen, tuple(lacking), values, clamped)

    @cached_property
    def _inputs(self) -> dict[str, Node]:
        return self.formula.variables | {spell(node): node for node in self.formula.offsets}

    def term_columns(self, position: int, values: dict[str, Value]) -> Floats:
        """One term's columns, from its variables' values. A level that it lacks gives NaN."""
        term, coded, known = self._ranges[position], dict[str, Floats | Ints](), np.True_
        for label in term:
            if (levels := self.codings[label].levels) is None:
                coded[label] = _numbers(values[label])
            else:
                codes = self.labels_of(label, values[label]).values.cast(
                    pl.Enum(levels), strict=False
                )
                coded[label] = codes.to_physical().cast(pl.Int64).fill_null(0).to_numpy()
                known = known & codes.is_not_null().to_numpy()
        height, own = len(next(iter(coded.values()))), range(len(self.spans[position]))
        columns = self._columns(height, [(term, own)], coded).dense()
        return np.where(np.reshape(known, (-1, 1)), columns, np.nan)

    def _block(
        self, values: dict[str, Value], used: Bools, keep: Bools | slice
    ) -> tuple[Block, dict[str, pl.Series]]:
        unseen = {}
        (rows,) = used.nonzero()
        coded: dict[str, Floats | Ints] = {}
        for label in dict.fromkeys(label for term in self._ranges for label in term):
            if (coding := self.codings[label]).levels is None:
                coded[label] = _numbers(values[label])[keep]
                continue
            present = as_labels(values[label], label).values
            present = present if len(rows) == len(used) else present.gather(rows)
            coded[label], unknown = _codes(present, coding)
            if unknown is not None:
                unseen[label] = present.set(pl.Series(~unknown), None)
        x = self._columns(len(rows), list(zip(self._ranges, self.spans, strict=True)), coded)
        offset = sum((_numbers(values[spell(node)])[keep] for node in self.formula.offsets), 0.0)
        blank = np.zeros(len(rows))
        return Block(x, blank, blank, None, offset, rows), unseen

    def _columns(
        self,
        height: int,
        terms: list[tuple[dict[str, range], range]],
        values: dict[str, Floats | Ints],
    ) -> Columns:
        vectors: dict[int, Floats] = {}
        coded: list[Coded] = []
        with np.errstate(all="ignore"):  # faults are reported from the row counts
            for term, span in terms:
                own, others = term_pieces(term, span, values, self.codings)
                vectors |= own
                coded += others
        places, width = np.array(list(vectors), dtype=np.int64), terms[-1][1].stop if terms else 0
        return Columns(height, width, places, list(vectors.values()), tuple(coded))


def _numbers(value: Value) -> Floats:
    assert isinstance(value, Numbers)
    return value.values


def _lacking(value: Value) -> Bools | None:
    """The rows with no usable value, if there are any."""
    if isinstance(value, Labels):
        return value.is_missing() if value.values.has_nulls() else None
    if value.values.size == 1 and math.isfinite(value.values.item()):
        return None
    finite = np.isfinite(value.values)
    return None if finite.all() else np.asarray(~np.atleast_2d(finite.T).all(axis=0))


def _codes(present: pl.Series, coding: Coding) -> tuple[Ints, Bools | None]:
    """Each row's place among the levels, and any rows whose level has none, which get the first."""
    if len(present) <= FEW_ROWS:
        places = [coding.places.get(level, -1) for level in present.to_list()]
        codes, complete = np.array(places, np.int64), -1 not in places
    else:
        cast = present.cast(pl.Enum(coding.levels or ()), strict=False).to_physical().cast(pl.Int64)
        complete = not cast.has_nulls()
        codes = (cast if complete else cast.fill_null(-1)).to_numpy()
    if complete:
        return codes, None
    if coding.pooled:
        return np.where(codes < 0, coding.places[coding.pool], codes), None
    return codes.clip(0), codes < 0


def _refuse_unseen(design: Design, unseen: dict[str, pl.Series], rows: Ints) -> None:
    for label, found in unseen.items():
        level = found.drop_nulls()[0]
        where = rows[found.eq_missing(level).to_numpy()] + 1
        raise DataError(
            f"The level '{level}' of {label}, in new {rows_named(where[:5].tolist(), len(where))}, "
            "did not occur in the rows used for fitting. "
            f"They had {listing(design.codings[label].levels or (), 8)}."
        )
