"""Which columns each term has: R's rule for when a factor drops its baseline."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.contrasts import CONTRASTS
from lmpick.design.values import GAP_LEVEL, OTHER, Labels
from lmpick.errors import FormulaError
from lmpick.formula.terms import Terms


@dataclass(frozen=True)
class Coding:
    """A variable's possible columns: `width` numeric ones, or an indicator for each level.

    A contrast other than "treatment" has columns of its own, which follow the indicators.
    """

    levels: tuple[str, ...] | None = None
    width: int = 1
    contrast: str = "treatment"
    # One entry for each rare level. It is blank, so that a model names none of them, except
    # that a reader of new rows must know whether NA is a level.
    pooled: tuple[str, ...] = ()
    pool: str = OTHER  # where levels were pooled, the one that takes all that `levels` lacks

    def pooling(self, labels: Labels) -> Labels:
        """With the pool in place of the levels that it takes."""
        if not self.pooled:
            return labels
        known = labels.values.is_in(self.levels or ()).fill_null(True)
        return replace(labels, values=labels.values.set(~known, self.pool))

    def columns(self, *, with_baseline: bool, without_baseline: bool) -> range:
        """Those that a term needs. In a search it may need both kinds, in different models."""
        if self.levels is None:
            return range(self.width)
        count = len(self.levels)
        if self.contrast not in CONTRASTS:
            return range(0 if with_baseline else 1, count)
        return range(0 if with_baseline else count, 2 * count - 1 if without_baseline else count)

    def dummies(self, columns: range) -> bool:
        """Whether these columns are indicators of levels."""
        return self.levels is not None and columns.stop <= len(self.levels)

    def every(self, alone: bool) -> range:
        """One for each level. A logical that is `alone` beside an intercept is one number."""
        if self.levels is None:
            return range(self.width)
        return range(alone and self.levels == ("FALSE", "TRUE"), len(self.levels))

    @cached_property
    def places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels or ())}

    @cached_property
    def matrix(self) -> Floats:
        """Every possible column's value at each level."""
        count = len(self.levels or ())
        return np.hstack([np.eye(count), CONTRASTS[self.contrast].matrix(count)])

    def suffixes(self) -> list[str]:
        if self.levels is None:
            return [""] if self.width == 1 else [str(number + 1) for number in range(self.width)]
        names = ["NA" if level == GAP_LEVEL else level for level in self.levels]
        if self.contrast in CONTRASTS:
            names += map(CONTRASTS[self.contrast].suffix, range(1, len(self.levels)))
        return names


def contrasted(model: Terms, factors: Collection[str]) -> list[set[str]]:
    """For each term, the factors that drop their baseline because an earlier term covers it."""
    holding: dict[str, set[int]] = {}
    result: list[set[str]] = []
    baseline_covered = model.has_constant
    for index, term in enumerate(model.terms):
        dropped = set()
        for factor in (variable for variable in term if variable in factors):
            others = [holding.get(variable, set()) for variable in term if variable != factor]
            if baseline_covered and (not others or set.intersection(*others)):
                dropped.add(factor)
            baseline_covered = True
        result.append(dropped)
        for variable in term:
            holding.setdefault(variable, set()).add(index)
    return result


def always_contrasted(model: Terms, factors: Collection[str]) -> list[set[str]]:
    """The factors that drop their baseline in every submodel that keeps its margins.

    With the others coded in full, each submodel's columns are among the largest model's.
    """
    present = {frozenset(term) for term in [(), *model.terms]}
    result = []
    for index, dropped in enumerate(contrasted(model, factors)):
        margin = {factor: frozenset(model.terms[index]) - {factor} for factor in dropped}
        for factor in sorted(factor for factor in dropped if margin[factor] not in present):
            _check_spanned(model, index, margin[factor], factors)
        result.append({f for f in dropped if model.has_constant and margin[f] in present})
    return result


def _check_spanned(
    model: Terms, index: int, margin: frozenset[str], factors: Collection[str]
) -> None:
    """R takes `x:z` to cover `x`, though it does not; `x:f` then changes meaning as `x:z` moves."""
    for other in model.terms[:index]:
        if margin <= set(other) and not all(v in factors for v in set(other) - margin):
            absent = ":".join(v for v in model.terms[index] if v in margin)
            raise FormulaError(
                f"The columns of {model.labels[index]} depend on whether {':'.join(other)} is in "
                f"the model, so they cannot move separately. Add their margin {absent} to the "
                "formula."
            )
