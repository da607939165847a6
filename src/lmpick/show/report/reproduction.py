"""The code and the versions that reproduce a report."""

import platform
from collections.abc import Mapping
from dataclasses import fields
from importlib.metadata import version
from typing import Any

from lmpick.design.design import MASK, WEIGHT_ARRAY
from lmpick.formula.syntax import quote_name
from lmpick.formula.terms import Terms
from lmpick.passes.dataset import Dataset
from lmpick.passes.supplied import unsupplemented
from lmpick.sources.base import STANDARD_INPUT

LIBRARIES = ("lmpick", "numpy", "scipy", "polars", "pyarrow", "numba", "matplotlib")


def versions() -> str:
    libraries = ", ".join(f"{name} {version(name)}" for name in LIBRARIES)
    return f"{libraries}; Python {platform.python_version()} on {platform.system()}."


def changed(options: Any) -> dict[str, Any]:
    """The fields of a dataclass that differ from their defaults."""
    usual = type(options)()
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    return {name: value for name, value in values.items() if value != getattr(usual, name)}


def call(verb: str, model: Terms, dataset: Dataset, options: Mapping[str, Any]) -> list[str]:
    """Python that makes the result again, as `fit` or `sel`."""
    source, held = unsupplemented(dataset.source), {name for term in model.terms for name in term}
    # A column that the formula takes out again still decides which rows are complete.
    formula = model.text + "".join(f" - {name}" for name in model.variables if name not in held)
    reading = changed(source.options) if hasattr(source, "options") else {}
    if source.files in ((), (STANDARD_INPUT,)):
        data = f"# data is {source.name}"
    elif reading or not source.in_memory:
        opener = "read" if source.in_memory else "scan"
        data = f"data = lp.{opener}({', '.join([repr(source.name), *keywords(reading)])})"
    else:
        data = f"data = {source.name!r}"
    label = dataset.label if dataset.label_given else None
    columns = {"factors": dataset.factors, "label": label}
    given = {**options, **changed(dataset.options), **{k: v for k, v in columns.items() if v}}
    supplied = {"weights": WEIGHT_ARRAY, "subset": quote_name(MASK)}
    arrays = [name for name, column in supplied.items() if given.get(name) == column]
    data += "".join(f"\n# {name} has the values that were given, one a row" for name in arrays)
    texts = [repr(formula), "data", *keywords({k: given[k] for k in given if k not in arrays})]
    arguments = "".join(f"    {text},\n" for text in [*texts, *(f"{k}={k}" for k in arrays)])
    return ["import lmpick as lp", "", data, f"{verb[:3]} = lp.{verb}(\n{arguments})"]


def keywords(options: Mapping[str, Any]) -> list[str]:
    return [f"{name}={_plain(value)!r}" for name, value in options.items()]


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(value)
    return value.item() if hasattr(value, "item") else value  # numpy's numbers
