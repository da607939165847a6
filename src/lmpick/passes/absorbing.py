"""The passes that learn absorbed factors: their levels, and then their effects."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from lmpick.design.absorption import Absorption, LevelSums, factor_values
from lmpick.design.design import Design
from lmpick.design.evaluate import Evaluator
from lmpick.design.keys import Keys
from lmpick.design.row_counts import RowCounts
from lmpick.design.values import Numbers
from lmpick.errors import DataError, listing
from lmpick.formula.bar import NO_INSTRUMENTS, keyed_by
from lmpick.formula.syntax import Name, spell
from lmpick.merging import ByKey, merged
from lmpick.passes.rows import Portable, slices
from lmpick.passes.workers import Workers
from lmpick.sources.base import Part


def with_levels(
    design: Design, parts: Sequence[Part], workers: Workers, declared: Collection[str]
) -> Design:
    """With every level in parts that need hold no other columns."""
    found = workers.total(partial(_keys, Portable(design)), parts, "Finding absorbed levels")
    if found is None:
        raise RowCounts().shortage("There are no rows to fit.", "")
    _refuse_measurements(design, found.items, declared)
    levels = (found.items[place].in_order() for place in range(len(design.formula.absorbed)))
    return replace(design, absorption=Absorption(tuple(levels)))


def without_singletons(
    design: Design, parts: Sequence[Part], workers: Workers, index: object
) -> Design:
    """With only the levels that keep rows. If there were no singletons, the effects come too."""
    assert design.absorption is not None
    sums = _summed(design, parts, workers, index)
    counts = sums.without_singletons()
    if not counts[0].any():
        raise DataError(
            f"Every row is alone at its level of {listing(design.formula.absorbed_labels)}, or is "
            "once such rows are left out, so the effects would fit all rows exactly. Absorb only "
            "factors whose levels have several rows."
        )
    if all(own.all() for own in counts):
        return design.with_effects(sums.effects())
    kept = [np.flatnonzero(own) for own in counts]
    levels = tuple(keys.only(own) for keys, own in zip(design.absorption.levels, kept, strict=True))
    return replace(design, absorption=Absorption(levels, drops_others=True))


def with_effects(
    design: Design, parts: Sequence[Part], workers: Workers, index: object = None
) -> Design:
    """With the effects learned from these rows, among the levels that the design has."""
    if design.absorption is None:
        return design
    return design.with_effects(_summed(design, parts, workers, index).effects())


@dataclass(frozen=True)
class _Found:
    sums: LevelSums | None
    row_counts: RowCounts

    def __add__(self, later: "_Found") -> "_Found":
        return _Found(merged([self.sums, later.sums]), self.row_counts + later.row_counts)


def _summed(design: Design, parts: Sequence[Part], workers: Workers, index: object) -> LevelSums:
    job = partial(_part_sums, Portable(design.with_effects(None)))
    with np.errstate(all="ignore"):
        found = merged(workers.map(job, parts, "Absorbing factors")) or _Found(None, RowCounts())
    found.row_counts.check(index)
    assert found.sums is not None  # there are rows, and no faults
    if not np.isfinite(found.sums.squares).all():
        raise DataError("A term's values are too large to square. Rescale its columns.")
    return found.sums


def _part_sums(portable: Portable, part: Part) -> _Found | None:
    def each(design: Design) -> Iterator[_Found]:
        for block, row_counts in map(design.encode, slices(part, design, dense=False)):
            yield _Found(
                block.level_sums() if len(block) and not row_counts.faults else None, row_counts
            )

    with np.errstate(all="ignore"):  # overflow is reported from the merged sums
        return merged(each(portable.design))


def _keys(portable: Portable, batch: pl.DataFrame) -> ByKey[int | str, Keys]:
    """Of each factor by its place, and by its label of each number within a combination."""
    formula, evaluate = portable.design.formula, Evaluator(portable.design.schema, batch)
    values = {label: evaluate.single(node) for label, node in formula.absorbing.items()}
    found: dict[int | str, Keys] = dict(enumerate(map(Keys.of, factor_values(formula, values))))
    parts = (spell(n) for factor in formula.absorbed if len(factor) > 1 for n in keyed_by(factor))
    return ByKey(found | {k: Keys.of(values[k]) for k in parts if isinstance(values[k], Numbers)})


def _refuse_measurements(
    design: Design, found: dict[int | str, Keys], declared: Collection[str]
) -> None:
    """`ivreg` lists instruments after the bar, and repeats the exogenous predictors among them."""
    formula = design.formula
    for place, factor in enumerate(formula.absorbed):
        for node, key in zip(factor, keyed_by(factor), strict=True):
            label = spell(node)
            keys = found.get(place if len(factor) == 1 else label)
            said = node != key or (isinstance(node, Name) and node.name in declared)
            if said or keys is None or keys.kind != "number":
                continue
            numbers = keys.values.to_numpy()
            if len(fractions := numbers[numbers != np.floor(numbers)]):
                cause = f"{label} has values such as {fractions[0]:.6g}, so it is a measurement."
            elif len(factor) == 1 and (label,) in formula.terms and label not in design.factors:
                cause = f"{label} stands before '|' as a number, so it is a measurement."
            else:
                continue
            raise node.place.error(
                f"{cause} ivreg would take it for an instrument. {NO_INSTRUMENTS} "
                f"For an effect of each of its values, write factor({label}) there."
            )
