"""A design as plain JSON values, for saved models and for workers."""

from dataclasses import asdict
from typing import Any

from lmpick.design.coding import Coding
from lmpick.design.design import Design
from lmpick.design.evaluate import Schema
from lmpick.formula.parser import parse
from lmpick.formula.syntax import Node, spell
from lmpick.formula.terms import Terms
from lmpick.sources.base import Column


def to_json(design: Design) -> dict[str, Any]:
    model, schema = design.formula, design.schema
    return {
        "response": spell(model.response),
        "variables": {label: asdict(design.codings[label]) for label in model.variables},
        "terms": model.terms,
        "intercept": model.intercept,
        "offsets": [spell(node) for node in model.offsets],
        "absorbed": [[spell(node) for node in factor] for factor in model.absorbed],
        "weights": design.weights,
        "subset": design.subset,
        "rare": design.rare,
        "outcomes": design.outcomes,
        "columns": {name: asdict(column) for name, column in schema.columns.items()},
        "factors": dict(schema.factors),
        "learned": dict(schema.learned),
        "fills": dict(schema.fills),
        "ranges": dict(schema.ranges),
        "for_search": design.for_search,
        "penalised": design.penalised,
    }


def from_json(data: dict[str, Any]) -> Design:
    model = Terms(
        _expression(data["response"]),
        {label: _expression(label) for label in data["variables"]},
        tuple(tuple(term) for term in data["terms"]),
        data["intercept"],
        tuple(_expression(text) for text in data["offsets"]),
        absorbed=tuple(tuple(map(_expression, factor)) for factor in data["absorbed"]),
    )
    schema = Schema(
        {name: Column(**_frozen(column)) for name, column in data["columns"].items()},
        _frozen(data["factors"]),
        data["learned"],
        data["fills"],
        {name: (float(low), float(high)) for name, (low, high) in data["ranges"].items()},
    )
    codings = {label: Coding(**_frozen(coding)) for label, coding in data["variables"].items()}
    return Design(
        model,
        schema,
        codings,
        data["weights"],
        data["for_search"],
        data["subset"],
        data["rare"],
        penalised=data["penalised"],
        outcomes=data["outcomes"] and tuple(data["outcomes"]),
    )


def _expression(text: str) -> Node:
    return parse(text).predictors


def _frozen(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
