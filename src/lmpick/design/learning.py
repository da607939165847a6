"""Learning a design: mergeable summaries of batches, and the design that they determine."""

import operator
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from lmpick.design.coding import Coding
from lmpick.design.design import Design
from lmpick.design.evaluate import Evaluator, Schema
from lmpick.design.functions import function_of, learning_calls
from lmpick.design.functions.base import Again, Summary
from lmpick.design.pooling import pooled_coding, without_unused_levels
from lmpick.design.row_counts import RowCounts
from lmpick.design.values import MISSING, Labels, Value, as_labels, check_level_count
from lmpick.errors import DataError, FormulaError, OptionError, listing, suggestion
from lmpick.formula.syntax import Call, Name, Node, children, spell
from lmpick.limits import MAX_COLUMNS
from lmpick.merging import by_key
from lmpick.ranks import Inquiry, Sightings


@dataclass(frozen=True)
class ColumnStatistics:
    row_counts: RowCounts = field(default_factory=RowCounts)
    used_levels: dict[str, Counter[str]] = field(default_factory=dict)
    all_levels: dict[str, set[str]] = field(default_factory=dict)  # where the user named some
    summaries: dict[str, Summary] = field(default_factory=dict)
    medians: dict[str, Sightings] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    def __add__(self, later: "ColumnStatistics") -> "ColumnStatistics":
        used = by_key(self.used_levels, later.used_levels)
        for label, levels in used.items():
            check_level_count(len(levels), label)
        every = by_key(self.all_levels, later.all_levels, operator.or_)
        summaries = by_key(self.summaries, later.summaries)
        medians = by_key(self.medians, later.medians)
        ranges = by_key(self.ranges, later.ranges, lambda a, b: (min(*a, *b), max(*a, *b)))
        return ColumnStatistics(
            self.row_counts + later.row_counts, used, every, summaries, medians, ranges
        )


@dataclass(frozen=True)
class Summariser:
    """One pass's question to every batch."""

    design: Design  # which need have no codings yet
    calls: dict[str, Call] = field(default_factory=dict)  # those that are to learn
    factors: tuple[str, ...] = ()  # the variables whose levels to learn
    asked: dict[str, Any] = field(default_factory=dict)  # by the calls that need another pass
    medians: dict[str, Inquiry] = field(default_factory=dict)  # of columns, in the rows used
    ranged: tuple[str, ...] = ()  # the columns whose least and greatest to find, likewise

    def __call__(self, batch: pl.DataFrame) -> ColumnStatistics:
        evaluate = Evaluator(self.design.schema, batch)
        values, used, row_counts = self.design.examine(batch)
        # As in R, its transforms learn from every value present, even in rows that are dropped.
        summaries = {
            text: summarise(replace(evaluate.use(call), asked=self.asked.get(text), used=used))
            for text, call in self.calls.items()
            if (summarise := function_of(call).summarise)
        }
        levels, named = {}, {}
        for label in self.factors:
            value = values[label]
            assert isinstance(value, Labels)
            counts = value.values.alias("level").filter(used).drop_nulls().value_counts()
            check_level_count(len(counts), label)
            levels[label] = Counter(dict(counts.iter_rows()))
            if value.insisted:
                named[label] = set(value.values.drop_nulls().unique().head(MAX_COLUMNS))
        place = self.design.formula.response.place
        medians = {
            name: inquiry.look(evaluate.numbers(Name(place, name))[used])
            for name, inquiry in self.medians.items()
        }
        present = {name: evaluate.numbers(Name(place, name))[used] for name in self.ranged}
        present = {name: own[np.isfinite(own)] for name, own in present.items()}
        ranges = {k: (float(own.min()), float(own.max())) for k, own in present.items() if len(own)}
        return ColumnStatistics(row_counts, levels, named, summaries, medians, ranges)


Run = Callable[[Summariser], ColumnStatistics]  # makes one pass over the rows


def learn(draft: Design, run: Run, index: Any = None, *, strict: bool = True) -> Design:
    """The draft with its calls and its codings learned. Plain numbers need no pass.

    Unless it is `strict`, a factor may lack levels that it was said to have, or have only one.
    """
    model, nodes, design = draft.formula, draft.nodes, draft
    check_kinds(draft)
    evaluate = draft.schema.shapes()
    shapes = {label: evaluate(node) for label, node in nodes.items()}
    factors = tuple(label for label in model.variables if isinstance(shapes[label], Labels))

    response = spell(model.response)
    if levelled := isinstance(shapes[response], Labels) and draft.outcomes is None:
        factors = tuple(dict.fromkeys([*factors, response]))

    statistics, wanted = ColumnStatistics(), bool(factors)
    asked: dict[str, Any] = {}
    while (calls := _learnable(nodes.values(), design.schema)) or wanted:
        # Rows and levels are settled unless an unlearned call feeds an expression or makes levels.
        settled = not any(
            _unlearned(part, design.schema)
            for label, node in nodes.items()
            for part in ([node] if label in factors or label in model.absorbing else children(node))
        )
        found = run(Summariser(design, calls, factors if settled else (), asked))
        if settled:
            found.row_counts.check(index)
            statistics, wanted = found, False
        design, asked = _taught(design, calls, found)
    evaluate = replace(evaluate, schema=design.schema)
    learners = [label for label, node in model.variables.items() if isinstance(node, Call)]
    shapes |= {label: evaluate(nodes[label]) for label in [*factors, *learners]}
    codings = {
        label: _coding(label, shapes[label], statistics, draft.rare, strict)
        for label in model.variables
    }
    schema = without_unused_levels(design.schema, codings, nodes)
    outcomes = _outcomes(response, shapes[response], statistics) if levelled else design.outcomes
    return checked_width(replace(design, schema=schema, codings=codings, outcomes=outcomes))


def _outcomes(label: str, shape: Value, statistics: ColumnStatistics) -> tuple[str, ...]:
    levels = as_labels(shape, label).in_order(statistics.used_levels[label])
    if len(levels) == 1:
        trouble = f"The response {label} is '{levels[0]}' in every row used"
        raise statistics.row_counts.shortage(f"{trouble}, so there is nothing to explain.", "")
    if len(levels) > 2:
        commonest = max(levels, key=statistics.used_levels[label].__getitem__)
        raise DataError(
            f"The response must be a number or have two levels, but {label} has {len(levels):,}: "
            f'{listing(levels)}. For the chance of one of them, write I({label} == "{commonest}") '
            'and use family="binomial" (--family binomial).'
        )
    return levels


def learn_calls(design: Design, nodes: Collection[Node], run: Run) -> Design:
    """With what the calls in these expressions learn."""
    asked: dict[str, Any] = {}
    while calls := _learnable(nodes, design.schema):
        design, asked = _taught(design, calls, run(Summariser(design, calls, asked=asked)))
    return design


def _taught(
    design: Design, calls: dict[str, Call], found: ColumnStatistics
) -> tuple[Design, dict[str, Any]]:
    """With the calls that are done, and the questions of the others."""
    if not found.row_counts.read:
        found.row_counts.check()
    answers = {text: found.summaries[text].learned(call) for text, call in calls.items()}
    asked = {text: one.question for text, one in answers.items() if isinstance(one, Again)}
    learned = {text: one for text, one in answers.items() if text not in asked}
    schema = replace(design.schema, learned={**design.schema.learned, **learned})
    return replace(design, schema=schema), asked


def check_kinds(design: Design) -> None:
    """Refuse a response, weights or a subset of the wrong kind, before any row is read."""
    evaluate = design.schema.shapes().unfilled
    if not (isinstance(evaluate(design.formula.response), Labels) or design.has_trials):
        evaluate.numbers(design.formula.response)
    if design.weights is not None:
        _check_numeric(design.nodes[design.weights], evaluate, "A weight")
    if design.subset is not None:
        value = evaluate(design.nodes[design.subset])
        if isinstance(value, Labels) or value.kind != "logical":
            raise OptionError(
                f'subset is true or false in each row, like "age > 30"; {design.subset} is not.'
            )


def checked_width(design: Design) -> Design:
    if design.width > MAX_COLUMNS:
        widths = [span.stop - span.start for span in design.spans]
        most = max(widths)
        raise DataError(
            f"The model has {design.width:,} columns; the limit is {MAX_COLUMNS:,}. "
            f"Its widest term, {design.formula.labels[widths.index(most)]}, has {most:,}."
        )
    return design


def _check_numeric(node: Node, evaluate: Evaluator, role: str) -> None:
    if isinstance(evaluate(node), Labels):
        raise DataError(f"{role} must be a number, but {spell(node)} holds levels or text.")
    evaluate.numbers(node)


def _unlearned(node: Node, schema: Schema) -> list[Call]:
    return [call for call in learning_calls([node]) if spell(call) not in schema.learned]


def _learnable(nodes: Collection[Node], schema: Schema) -> dict[str, Call]:
    return {
        spell(call): call
        for node in nodes
        for call in _unlearned(node, schema)
        if len(_unlearned(call, schema)) == 1
    }


def _coding(
    label: str, shape: Value, statistics: ColumnStatistics, rare: int | None, strict: bool
) -> Coding:
    if not isinstance(shape, Labels):
        if shape.kind == "logical":
            return Coding(("FALSE", "TRUE"))
        return Coding(width=shape.values.shape[1] if shape.values.ndim == 2 else 1)
    counts = statistics.used_levels[label]
    levels = shape.in_order(counts)
    coding = replace(pooled_coding(levels, counts, rare or 0), contrast=shape.contrast)
    if not strict:
        return coding
    if shape.position is not None:
        _check_position(label, shape, *shape.position, statistics.all_levels[label])
    absent = [level for level in shape.insisted if level not in statistics.all_levels[label]]
    # A complete list may name levels that these rows lack; with a partial one, that is a slip.
    if absent and not set(levels) <= {*shape.insisted, MISSING}:
        raise DataError(
            f"{label} has no level {listing(map(repr, absent))}. {suggestion(absent[0], levels)}"
        )
    if len(levels) < 2:
        raise statistics.row_counts.shortage(
            f"{label} is '{levels[0]}' in every row used, and a factor needs two levels.",
            f"To go on without it, add '- {label}' to the formula.",
        )
    if len(coding.levels or ()) < 2:
        raise DataError(
            f"Every level of {label} has fewer than {rare:,} rows, so rare pools them all. "
            f"Lower rare, or go on without it by adding '- {label}' to the formula."
        )
    return coding


def _check_position(
    label: str, shape: Labels, position: int, first: tuple[str, ...], levels: set[str]
) -> None:
    """A number as `relevel`'s ref is a position to R, and a name to most who write it."""
    ordered, name = replace(shape, first=first).in_order(levels), shape.insisted[0]
    if 1 <= position <= len(ordered) and (in_r := ordered[position - 1]) != name:
        by_name = f', or ref = "{name}" for the level of that name' if name in levels else ""
        raise FormulaError(
            f"In {label}, R reads {position} as a position, which is the level {in_r}. "
            f'Write ref = "{in_r}" for that{by_name}.'
        )
