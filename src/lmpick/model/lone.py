"""Levels with one row. Their sums of products with the other columns are that row's values."""

from collections import Counter
from functools import partial

import polars as pl

from lmpick.design.design import Block, Design
from lmpick.design.evaluate import Evaluator
from lmpick.errors import listing, warn
from lmpick.model.record import Model

Cell = tuple[tuple[str, str], ...]  # a level of each of a term's factors


def warn_of_lone_rows(model: Model) -> None:
    design = model.design.trimmed()
    if model.training is None or not design.factors:
        return
    bare = model.design.with_terms([])
    counts = model.training.rows.total(bare, partial(_cells, design), "Counting levels")
    lone = [cell for cell, count in counts.items() if count == 1]
    levels = {cell[0] for cell in lone if len(cell) == 1}
    lone = sorted(cell for cell in lone if len(cell) == 1 or levels.isdisjoint(cell))
    if not lone:
        return
    names = listing([" with ".join(f"{k} = {level}" for k, level in cell) for cell in lone], 8)
    # Logicals and combinations of levels are never pooled.
    poolable = [design.codings[k].levels != ("FALSE", "TRUE") for k, _ in levels]
    remedies = ["Fit with rare=2 or more (--rare 2) to pool such levels."] * any(poolable)
    if sum(poolable) < len(lone):
        remedies.append("Leave out any logical or interaction that is named here.")
    warn(
        f"Only one row has {'each of ' * (len(lone) > 1)}{names}. All of such a row can be worked "
        f"out from the saved model. {' '.join(remedies)}"
    )


def _cells(design: Design, block: Block) -> Counter[Cell]:
    evaluate = Evaluator(design.schema, pl.DataFrame(map(block.column, design.schema.columns)))
    variables = design.formula.variables
    levels = {k: design.labels_of(k, evaluate(variables[k])).values for k in design.factors}
    found = Counter[Cell]()
    for labels in {tuple(k for k in term if k in design.factors) for term in design.formula.terms}:
        if labels:
            own = pl.DataFrame({str(axis): levels[label] for axis, label in enumerate(labels)})
            for *cell, count in own.group_by(own.columns).len().iter_rows():
                found[tuple(zip(labels, cell, strict=True))] = count
    return found
