"""The rule for a level, or a combination of levels, that the rows of a fit did not have.

Such a row is predicted by the model without the terms that hold it, fitted to the same rows.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.design.design import Design, Key
from lmpick.linalg.solve import Solution, solve
from lmpick.linalg.triangle import Triangle
from lmpick.model.aliasing import Dependencies

Term = tuple[str, ...]
# By the positions of the terms that a model keeps: its level, its columns' origins, their slopes.
Smaller = Mapping[tuple[int, ...], Floats]

KEPT_FALLBACKS = 32


def other_terms(terms: Sequence[Term], lost: Iterable[Term]) -> list[int]:
    """The positions of the terms that contain no lost one."""
    sets = [set(term) for term in lost]
    return [at for at, term in enumerate(terms) if not any(own <= set(term) for own in sets)]


def margins_of(terms: Sequence[Term], position: int) -> list[int]:
    """A term and those within it, which together decide what levels it has seen."""
    return [at for at in range(position + 1) if set(terms[at]) <= set(terms[position])]


@dataclass(frozen=True)
class Fallback:
    """A model without some terms, as a function of the whole design's columns."""

    mapping: Floats  # from those columns and the response to its own
    solution: Solution  # for a family that iterates, one step from the whole model's fit
    line: Floats | None = None  # of its own fit, as in `Smaller`

    def linear_predictor(self, matrix: Floats) -> Floats:
        """Without the offset."""
        if self.line is None:
            return self.solution.fitted(matrix @ self.mapping)
        origin, slopes = self.line[1:].reshape(2, -1)
        return np.asarray(self.line[0] + (matrix @ self.mapping[:, :-1] - origin) @ slopes)


@dataclass(frozen=True, eq=False)
class Unseen:
    """Finds the rows whose levels a triangle's rows lack, and the models that predict them."""

    design: Design
    triangle: Triangle
    terms: tuple[int, ...] | None = None  # whose columns the triangle has; by default all
    seen: "Unseen | None" = None  # finds the rows instead, where the triangle lacks some
    smaller: Smaller = field(default_factory=dict)
    _kept: dict[Any, Fallback] = field(default_factory=dict)

    @property
    def has_empty_cells(self) -> bool:
        return bool(self._relations)

    @property
    def incomplete_terms(self) -> list[Term]:
        return list(self._relations)

    def empty_cells(self, matrix: Floats) -> dict[Term, Bools]:
        """The rows whose combination of levels a term cannot estimate."""
        found = {t: own.broken_by(matrix[:, at]) for t, (at, own) in self._relations.items()}
        return {term: rows for term, rows in found.items() if rows.any()}

    def fallbacks(
        self, lost: Mapping[Term, Bools], own: Sequence[int] | None = None
    ) -> Iterator[tuple[Ints, Fallback]]:
        """The rows that have lost the same terms, and the smaller model for them.

        `own` gives the positions of the model's terms, if it has only some of the triangle's.
        """
        own = self._positions if own is None else tuple(own)
        held = [set(self.design.formula.terms[at]) for at in own] if lost else []
        if not (lost := {t: rows for t, rows in lost.items() if any(h >= {*t} for h in held)}):
            return
        marks = np.column_stack(list(lost.values()))
        rows = np.flatnonzero(marks.any(axis=1))
        patterns, which = np.unique(marks[rows], axis=0, return_inverse=True)
        for number, pattern in enumerate(patterns):
            gone = [term for term, hit in zip(lost, pattern, strict=True) if hit]
            kept = tuple(at for at in other_terms(self.design.formula.terms, gone) if at in own)
            fallback = self._kept.get((kept, own)) or self._fallback(kept, own)
            if len(self._kept) < KEPT_FALLBACKS:
                self._kept[kept, own] = fallback
            yield rows[which.reshape(-1) == number], fallback

    @property
    def _positions(self) -> tuple[int, ...]:
        return tuple(range(len(self.design.spans))) if self.terms is None else self.terms

    @cached_property
    def _columns(self) -> list[int]:
        """The triangle's, among the design's."""
        return [column for at in self._positions for column in self.design.spans[at]]

    @cached_property
    def _relations(self) -> dict[Term, tuple[list[int], Dependencies]]:
        """For each term with factors, the relations that every row kept."""
        design, terms, found = self.design, self.design.formula.terms, {}
        if not (levelled := [at for at in self._positions if design.factors & {*terms[at]}]):
            return {}
        intercept = design.formula.intercept
        kept = {self._columns[at] for at in solve(self.triangle, intercept).kept}
        for position in (at for at in levelled if not kept.issuperset(design.spans[at])):
            within = (at for at in margins_of(terms, position) if at in self._positions)
            columns = [column for at in within for column in design.spans[at]]
            triangle = self.triangle.take(np.searchsorted(self._columns, columns).tolist())
            if len((solution := solve(triangle, intercept)).kept) < len(columns):
                found[terms[position]] = columns, Dependencies.among(triangle, solution)
        return found

    def _fallback(self, kept: tuple[int, ...], own: tuple[int, ...]) -> Fallback:
        mapping = mapping_to(self.design, kept, own)
        triangle = self.triangle.combined(mapping[[*self._columns, -1]])
        solution = solve(triangle, self.design.formula.intercept)
        return Fallback(mapping, solution, self.smaller.get(kept))


def mapping_to(design: Design, kept: Sequence[int], own: Collection[int]) -> Floats:
    """From the design's columns and the response, to those of the `kept` among a model's terms."""
    sums = [[column] for position in kept for column in design.spans[position]]
    sums += [*_needed_margins(design, kept, own), [design.width]]
    mapping = np.zeros((design.width + 1, len(sums)))
    for place, columns in enumerate(sums):
        mapping[columns, place] = 1.0
    return mapping


def _needed_margins(design: Design, kept: Sequence[int], own: Collection[int]) -> list[list[int]]:
    """In `0 + g + h`, h has no baseline because g's columns add up to one. That sum must stay."""
    terms = design.formula.terms
    needed = {frozenset(terms[at]) - {f} for at in kept for f in design.factors & {*terms[at]}}
    found: list[list[int]] = []
    for position in sorted(set(own) - set(kept)):
        span = design.spans[position]
        # The factors with a column for each level, which therefore add up to one.
        whole = {label for label, index in design.keys[span.start] if index == 0} & design.factors
        for margin in sorted(needed, key=sorted):
            if set(terms[position]) - whole <= margin < set(terms[position]):
                groups: dict[Key, list[int]] = {}
                for column in span:
                    key = tuple(part for part in design.keys[column] if part[0] in margin)
                    groups.setdefault(key, []).append(column)
                found += groups.values()
    return found
