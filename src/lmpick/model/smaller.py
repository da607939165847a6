"""The models that predict unseen levels, in a family that iterates.

Least squares has them all in its triangle. Here each takes a fit of its own, so they are fitted
while the rows are at hand.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.design.design import Design
from lmpick.errors import DataError
from lmpick.linalg.columns import Columns
from lmpick.model.fitted import Fitted
from lmpick.model.likelihood import Likelihood
from lmpick.model.unseen import Smaller, Term, mapping_to, other_terms

MOST_COMBINED = 3  # of more terms that can be lost, only the loss of each alone gets a fit


def smaller_models(
    likelihood: Likelihood, design: Design, own: Sequence[int], losable: Sequence[Term], firth: bool
) -> Smaller:
    """Of the model with the terms at these positions. The likelihood has all columns, or theirs."""
    terms, columns = design.formula.terms, list(range(design.width))
    if len(likelihood.origin) < design.width:
        columns = [column for at in own for column in design.spans[at]]
    losable = [lost for lost in losable if any({*lost} <= {*terms[at]} for at in own)]
    sizes = range(1, len(losable) + 1) if len(losable) <= MOST_COMBINED else [1]
    losses = (lost for size in sizes for lost in combinations(losable, size))
    every = {tuple(at for at in other_terms(terms, lost) if at in own) for lost in losses}
    found = {}
    for kept in sorted(every):
        with suppress(DataError):  # one that does not converge must not stop a model being saved
            found[kept] = _line(likelihood, mapping_to(design, kept, own)[[*columns, -1]], firth)
    return found


def _line(whole: Likelihood, mapping: Floats, firth: bool) -> Floats:
    sums, likelihood = mapping[:-1, :-1], whole
    columns: Sequence[int] = sums.argmax(axis=0).tolist()
    if (sums.sum(axis=0) > 1).any():  # without an intercept, some are sums of dummies

        def total(work: Callable[[Block], Any], doing: str) -> Any:
            return whole.total(partial(_on_sums, mapping, work), doing)

        triangle, columns = whole.triangle.combined(mapping), range(sums.shape[1])
        likelihood = Likelihood(total, triangle, whole.intercept, whole.family)
    found = likelihood.maximum(columns, reduce_bias=firth)
    origin, places = likelihood.origin[list(columns)], range(len(columns))
    fit = Fitted.of((), places, found.solution, origin).separated(found.separation, places)
    return np.concatenate([[fit.base + fit.level], origin, fit.slopes])


def _on_sums(mapping: Floats, work: Callable[[Block], Any], block: Block) -> Any:
    return work(replace(block, x=Columns.of(block.matrix @ mapping[:, :-1])))
