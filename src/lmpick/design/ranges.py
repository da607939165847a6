"""Learning the range that `clamp=` holds each number within, from the rows that the model uses."""

from dataclasses import replace

from lmpick.design.design import Design
from lmpick.design.fills import fillable
from lmpick.design.functions.curves import bent_by
from lmpick.design.learning import Run, Summariser
from lmpick.formula.syntax import Name, names_in


def clampable(design: Design, order: str | None) -> list[str]:
    """Never the column that orders time. A date counts only as a trend: its parts go round."""
    schema, found = design.schema, dict[str, bool]()
    for node in design.formula.variables.values():
        for name, as_levels in fillable(node):
            if name in schema.columns and name not in schema.factors and name != order:
                kind, plain = schema.columns[name].kind, isinstance(bent_by(node) or node, Name)
                measured = kind == "number" or (kind in ("date", "datetime") and plain)
                found[name] = found.get(name, True) and measured and not as_levels
    keys = {name for node in design.formula.absorbing.values() for name in names_in(node)}
    return [name for name, holds in found.items() if holds and name not in keys]


def with_ranges(design: Design, names: list[str], run: Run) -> Design:
    if not names:
        return design
    found = run(Summariser(design, ranged=tuple(names))).ranges
    return replace(design, schema=replace(design.schema, ranges=found))
