"""Type II and III analysis of variance, the same whatever the coding of the factors.

A model's mean is a sum of parts, one for each set of variables, that average to zero over the
levels of each factor. They are what sum contrasts estimate, and the hypotheses are about them.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, combinations

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.coding import Coding, contrasted
from lmpick.design.design import INTERCEPT, Design
from lmpick.errors import OptionError
from lmpick.formula.terms import margins
from lmpick.model.anova import anova_table, sequential
from lmpick.model.record import Model
from lmpick.model.term_tests import tests_of

Part = frozenset[str]
TYPES = {"1": 1, "2": 2, "3": 3, "I": 1, "II": 2, "III": 3}


def anova_type(given: object) -> int:
    if str(given).upper() not in TYPES:
        raise OptionError(f"type is 1, 2 or 3, not {given!r}.")
    return TYPES[str(given).upper()]


def anova(model: Model, kind: object) -> pl.DataFrame:
    if (number := anova_type(kind)) == 1:
        return sequential(model)
    design = model.design
    terms, labels, count = design.formula.terms, design.formula.labels, len(design.spans)
    parts, holders = _parts(design), dict[Part, set[int]]()
    for index, (term, dropped) in enumerate(
        zip(terms, contrasted(design.formula, design.factors), strict=True)
    ):
        for left_out in _subsets(design.factors.intersection(term) - dropped):
            holders.setdefault(frozenset(term) - left_out, set()).add(index)
    if design.formula.intercept:
        holders.setdefault(frozenset(), set()).add(count)

    def vanishing(leaving: set[int]) -> Floats:
        lost = [parts[part] for part, own in holders.items() if own <= leaving]
        return np.vstack([np.empty((0, len(design.names))), *lost])

    if number == 3:
        first = [(INTERCEPT, count)] if design.formula.intercept else []
        tested = [
            (label, (vanishing({i}), vanishing(set())))
            for label, i in [*first, *zip(labels, range(count), strict=True)]
        ]
    else:
        inner = margins(terms)
        outer = [{j for j in range(count) if i in inner[j]} for i in range(count)]
        tested = [
            (labels[i], (vanishing({i, *own}), vanishing(own))) for i, own in enumerate(outer)
        ]
    return anova_table(
        model, [label for label, _ in tested], tests_of(model, [own for _, own in tested])
    )


def _parts(design: Design) -> dict[Part, Floats]:
    """Each part's coordinates, as combinations of the coefficients."""
    first, width = int(design.formula.intercept), len(design.names)
    parts: dict[Part, Floats] = {frozenset(): np.eye(1, width) * first}
    for term, span in zip(design.formula.terms, design.spans, strict=True):
        keys = [dict(key) for key in design.keys[span.start : span.stop]]
        values = {v: _values(design.codings[v], sorted({key[v] for key in keys})) for v in term}
        means = {v: _cleaned(values[v].mean(axis=0)[None]) for v in term if v in design.factors}
        for averaged in _subsets(means):
            pieces = [
                means[v]
                if v in averaged
                else _cleaned(values[v] - means[v])[:-1]
                if v in means
                else values[v]
                for v in reversed(term)  # the first variable varies fastest
            ]
            block = np.ones((1, 1))
            for piece in pieces:
                block = np.asarray(np.kron(block, piece))
            part = parts.setdefault(frozenset(term) - averaged, np.zeros((len(block), width)))
            part[:, first + span.start : first + span.stop] = block
    return parts


def _values(coding: Coding, columns: list[int]) -> Floats:
    """What a variable's columns hold at each level; for numbers, the identity."""
    if coding.levels is None:
        return np.eye(len(columns))
    count = len(coding.levels)
    return (np.eye(count) if columns[-1] < count else coding.matrix)[:, columns]


def _cleaned(values: Floats) -> Floats:
    """Polynomial contrasts hold rounding where they should be zero."""
    return np.where(np.abs(values) < 1e-12, 0.0, values)


def _subsets(names: Iterable[str]) -> Iterator[Part]:
    listed = sorted(names)
    sizes = range(len(listed) + 1)
    return map(frozenset, chain.from_iterable(combinations(listed, size) for size in sizes))
