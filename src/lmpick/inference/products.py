"""Design columns as products of their variables' columns, for moving those variables' zeros."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.coding import Coding
from lmpick.design.design import Block, Design, Key
from lmpick.errors import DataError
from lmpick.formula.syntax import Bracket, Call, Chain, Node, Number, spell
from lmpick.linalg.triangle import Triangle, lengths
from lmpick.model.record import Model
from lmpick.model.sample import Sample

HIGHEST_POWER = 8  # that is multiplied out

# Multipliers by the place of a coefficient.
Combination = dict[int, float]


@dataclass(frozen=True)
class Products:
    """A product is a sorted `Key`. In it `I(x^2)` is x twice, if a term holds x itself."""

    design: Design

    @cached_property
    def keys(self) -> list[Key]:
        """One for each coefficient."""
        held = {label for term in self.design.formula.terms for label in term}
        numbers = {label for label in held if self.design.codings[label] == Coding()}
        parts = {}
        for label in held:
            own = [spell(node) for node in _multiplicands(self.design.formula.variables[label])]
            parts[label] = own if numbers.issuperset([label, *own]) else [label]
        return [
            tuple(sorted((part, index) for label, index in key for part in parts[label]))
            for key in self.design.all_keys
        ]

    @cached_property
    def _places(self) -> dict[Key, int]:
        return {key: place for place, key in reversed(list(enumerate(self.keys)))}

    @cached_property
    def _columns(self) -> dict[tuple[str, ...], dict[str, set[int]]]:
        """For the variables of each term, the columns of each that the term has."""
        found: dict[tuple[str, ...], dict[str, set[int]]] = {}
        for key in self.keys:
            own = found.setdefault(variables_of(key), {})
            for label, index in key:
                own.setdefault(label, set()).add(index)
        return found

    def combination(self, key: Key, *, own_term: bool = False) -> Combination | None:
        """The design's columns that add up to this product; None if there are none.

        A term may code a factor otherwise than the product does. What that leaves to lower terms
        is left out with `own_term`.
        """
        if key in self._places:
            return {self._places[key]: 1.0}
        if not key and self.design.formula.absorbed:  # they take up any constant
            return {}
        columns = self._columns.get(variables_of(key))
        if columns is None:
            return {} if own_term else None
        at = next(at for at, (label, index) in enumerate(key) if index not in columns[label])
        (label, index), total = key[at], Combination()
        for column, weight in _recoded(self.design.codings[label], index, sorted(columns[label])):
            if column is None and own_term:
                continue
            other = () if column is None else ((label, column),)
            part = self.combination((*key[:at], *other, *key[at + 1 :]), own_term=own_term)
            if part is None:
                return None
            for place, share in part.items():
                total[place] = total.get(place, 0.0) + weight * share
        return total

    def moments(
        self, keys: Sequence[Key], of: Model | Sample, purpose: str
    ) -> dict[Key, tuple[float, float]]:
        """The weighted mean and standard deviation of each. Some may take a pass."""
        first = int(self.design.formula.intercept)
        found: dict[Key, tuple[float, float]] = {(): (1.0, 0.0)}
        if holds_own_values(of):
            columns = list(zip(*moments_of(of.triangle), strict=True))
            found |= {k: columns[self._places[k] - first] for k in keys if k and k in self._places}
        if not (others := sorted(set(keys) - found.keys())):
            return found
        rows = of.rows if isinstance(of, Sample) else of.training.rows if of.training else None
        if rows is None:
            raise DataError(
                f"{purpose} needs the rows for this model, and a saved one has none. Fit it again."
            )
        # With no intercept, a design for a search has every column of every variable.
        terms = tuple((label,) for label in sorted({label for key in others for label, _ in key}))
        formula = replace(self.design.formula, terms=terms, intercept=False)
        alone = replace(self.design, formula=formula, for_search=True).with_effects(None)
        places = {key[0]: place for place, key in enumerate(alone.keys)}
        work = partial(_triangle_of, [[places[part] for part in key] for key in others])
        means, deviations = moments_of(rows.total(alone, work, "Averaging the columns"))
        return found | dict(zip(others, zip(means, deviations, strict=True), strict=True))


def splits(key: Key) -> Iterator[tuple[Key, Key]]:
    """Each smaller product within this one, and the rest. A repeated variable counts each time."""
    for size in range(len(key)):
        for places in combinations(range(len(key)), size):
            rest = (part for place, part in enumerate(key) if place not in places)
            yield tuple(key[place] for place in places), tuple(rest)


def variables_of(key: Key) -> tuple[str, ...]:
    return tuple(label for label, _ in key)


def holds_own_values(of: Model | Sample) -> bool:
    """Whether the triangle is of the design, with no working weights."""
    return of.family.is_linear


def moments_of(triangle: Triangle) -> tuple[Floats, Floats]:
    """The weighted means and standard deviations of a triangle's columns."""
    scale = np.sqrt(triangle.n / max(triangle.n - 1, 1)) / abs(triangle.r[0, 0])
    before = triangle.unabsorbed
    return triangle.means, (lengths(triangle.system(True)) if before is None else before) * scale


def _triangle_of(products: list[list[int]], block: Block) -> Triangle:
    columns = np.column_stack([block.matrix[:, own].prod(axis=1) for own in products])
    return Triangle.empty(len(products)).extended(columns, block.weights)


def _multiplicands(node: Node) -> list[Node]:
    match node:
        case Call(function="I", arguments=((_, inner),)) | Bracket(inner=inner):
            return _multiplicands(inner)
        case Chain(first=base, rest=(("^", Number(value=power)),)) if power in range(
            1, HIGHEST_POWER + 1
        ):
            return _multiplicands(base) * int(power)
        case Chain(first=first, rest=rest) if all(sign == "*" for sign, _ in rest):
            return [
                part for own in (first, *(own for _, own in rest)) for part in _multiplicands(own)
            ]
    return [node]


def _recoded(coding: Coding, index: int, columns: list[int]) -> list[tuple[int | None, float]]:
    """One of a factor's columns in terms of others, and of a constant (None) if they need one."""
    count = len(coding.levels or ())
    every = coding.matrix if max(index, *columns) >= count else np.eye(count)
    basis: list[int | None] = [*columns, None][:count]
    weights = np.linalg.solve(np.c_[every[:, columns], np.ones(count)][:, :count], every[:, index])
    return [(own, w) for own, w in zip(basis, weights.tolist(), strict=True) if abs(w) > 1e-12]
