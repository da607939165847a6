"""Learning a design: mergeable summaries of batches, and the design that they determine."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl

from lmpick.design.account import Account, examine
from lmpick.design.basis import Basis, Quadrature
from lmpick.design.coding import Coding
from lmpick.design.design import Design, required
from lmpick.design.evaluate import Evaluator, Schema, arguments, degree_to_learn
from lmpick.design.values import Labels, Value, check_level_count
from lmpick.errors import DataError, listing, suggestion
from lmpick.formula.syntax import Call, Node, children, quote_name, spell, walk
from lmpick.formula.terms import Terms
from lmpick.limits import MAX_COLUMNS

DTYPES: dict[str, pl.DataType] = {
    "number": pl.Float64(),
    "logical": pl.Boolean(),
    "text": pl.String(),
    "date": pl.Date(),
    "datetime": pl.Datetime("us"),
}


@dataclass(frozen=True)
class Survey:
    account: Account = field(default_factory=Account)
    used_levels: dict[str, set[str]] = field(default_factory=dict)
    named_levels: dict[str, set[str]] = field(default_factory=dict)  # seen in any row
    quadratures: dict[str, Quadrature] = field(default_factory=dict)

    def __add__(self, later: "Survey") -> "Survey":
        used = _united(self.used_levels, later.used_levels)
        for label, levels in used.items():
            check_level_count(len(levels), label)
        quadratures = self.quadratures | {
            call: self.quadratures[call].merge(summary) if call in self.quadratures else summary
            for call, summary in later.quadratures.items()
        }
        named = _united(self.named_levels, later.named_levels)
        return Survey(self.account + later.account, used, named, quadratures)


def _united(one: dict[str, set[str]], other: dict[str, set[str]]) -> dict[str, set[str]]:
    return one | {label: one.get(label, set()) | levels for label, levels in other.items()}


@dataclass(frozen=True)
class Surveyor:
    """One pass's question to every batch."""

    model: Terms
    schema: Schema
    weights: str | None
    calls: dict[str, Call]  # the poly() and scale() calls to learn
    factors: tuple[str, ...]  # the variables whose levels to learn

    def __call__(self, batch: pl.DataFrame) -> Survey:
        evaluate = Evaluator(self.schema, batch)
        # As in R, transforms learn from every value present, even in rows that are dropped.
        quadratures = {
            text: Quadrature.of(evaluate.numbers(arguments(call)["x"]), degree_to_learn(call))
            for text, call in self.calls.items()
        }
        nodes = required(self.model, self.weights)
        values, used, account = examine(nodes, self.weights, self.schema, batch)
        levels, named = {}, {}
        for label in self.factors:
            value = values[label]
            assert isinstance(value, Labels)
            distinct = value.values.filter(used).drop_nulls().unique()
            check_level_count(len(distinct), label)
            levels[label] = set(distinct)
            if value.insisted:
                named[label] = set(value.values.filter(value.values.is_in(value.insisted)).unique())
        return Survey(account, levels, named, quadratures)


def learn(
    model: Terms, schema: Schema, weights: str | None, run: Callable[[Surveyor], Survey]
) -> Design:
    """The design of a model. `run` makes one pass over the rows; plain numbers need none."""
    nodes = required(model, weights)
    empty = pl.DataFrame(schema={name: DTYPES[c.kind] for name, c in schema.columns.items()})
    evaluate = Evaluator(schema, empty)
    shapes = {label: evaluate(node) for label, node in nodes.items()}
    for node in [model.response, *([nodes[quote_name(weights)]] if weights else [])]:
        _check_numeric(node, evaluate, "The response" if node is model.response else "A weight")
    factors = tuple(label for label in model.variables if isinstance(shapes[label], Labels))

    survey, wanted = Survey(), bool(factors)
    while (calls := _learnable(nodes, schema)) or wanted:
        # Which rows are complete is settled unless an unlearned call feeds another expression.
        settled = not any(
            _unlearned(child, schema) for n in nodes.values() for child in children(n)
        )
        found = run(Surveyor(model, schema, weights, calls, factors if settled else ()))
        if settled:
            found.account.check()
            survey, wanted = found, False
        schema = replace(schema, bases={**schema.bases, **_bases(calls, found)})
    codings = {label: _coding(label, shapes[label], survey) for label in model.variables}
    return checked_width(Design(model, schema, codings, weights))


def checked_width(design: Design) -> Design:
    if design.width > MAX_COLUMNS:
        widths = [span.stop - span.start for span in design.spans]
        most = max(widths)
        raise DataError(
            f"The model has {design.width:,} columns; the limit is {MAX_COLUMNS:,}. "
            f"Its widest term, {design.model.labels[widths.index(most)]}, has {most:,}."
        )
    return design


def _check_numeric(node: Node, evaluate: Evaluator, role: str) -> None:
    if isinstance(evaluate(node), Labels):
        raise DataError(f"{role} must be a number, but {spell(node)} holds levels or text.")
    evaluate.numbers(node)


def _unlearned(node: Node, schema: Schema) -> list[Call]:
    return [
        part
        for part in walk(node)
        if isinstance(part, Call) and degree_to_learn(part) and spell(part) not in schema.bases
    ]


def _learnable(nodes: dict[str, Node], schema: Schema) -> dict[str, Call]:
    return {
        spell(call): call
        for node in nodes.values()
        for call in _unlearned(node, schema)
        if len(_unlearned(call, schema)) == 1
    }


def _bases(calls: dict[str, Call], survey: Survey) -> dict[str, Basis]:
    bases = {}
    for text, call in calls.items():
        basis = survey.quadratures[text].basis() if text in survey.quadratures else None
        if basis is None:
            raise call.place.error(
                f"{text} needs at least {degree_to_learn(call) + 1} different values."
            )
        bases[text] = basis
    return bases


def _coding(label: str, shape: Value, survey: Survey) -> Coding:
    if not isinstance(shape, Labels):
        if shape.kind == "logical":
            return Coding(("FALSE", "TRUE"))
        return Coding(width=shape.values.shape[1] if shape.values.ndim == 2 else 1)
    levels = shape.in_order(survey.used_levels[label])
    absent = [level for level in shape.insisted if level not in survey.named_levels[label]]
    # A complete list may name levels that these rows lack; with a partial one, that is a slip.
    if absent and not set(levels) <= set(shape.insisted):
        raise DataError(
            f"{label} has no level {listing(map(repr, absent))}. {suggestion(absent[0], levels)}"
        )
    if len(levels) < 2:
        raise survey.account.shortage(
            f"{label} is '{levels[0]}' in every row used, and a factor needs two levels.",
            f"To go on without it, add '- {label}' to the formula.",
        )
    return Coding(levels)
