"""Predictors that are the response in disguise: its logarithm, or its place in a sorted table."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.design import Block, Design
from lmpick.formula.syntax import names_in, quote_name, spell
from lmpick.inference.products import holds_own_values
from lmpick.linalg.triangle import lengths
from lmpick.model.record import Model
from lmpick.passes.sampling import sampled

R_SQUARED = 0.995  # of the values, or of their ranks
STANDARD_ERRORS = 4.0  # from a chance ordering. It takes 18 rows
RANKED_ROWS, RANKED_CELLS = 50_000, 5_000_000  # beyond these, a sample is ranked
WORTH_A_PASS = 0.5  # a correlation


@dataclass(frozen=True)
class NearCopy:
    name: str  # of a coefficient, or of a column that the terms bend or multiply
    correlation: float
    of_ranks: bool

    def sentence(self, design: Design) -> str:
        how = "rank correlation" if self.of_ranks else "r ="
        return (
            f"{self.name} is nearly a copy of {spell(design.formula.response)} ({how} "
            f"{self.correlation:.4f}). If it is derived from the response, or unknown when you "
            "predict, leave it out."
        )


def near_copies(model: Model, *, sparing: bool = False) -> list[NearCopy]:
    """With `sparing`, a streamed source is read only if some column is well correlated."""
    design, rows = model.design, model.data("check").rows
    names = design.names[design.formula.intercept :]
    places = [
        at for at, key in enumerate(design.keys) if any(k not in design.factors for k, _ in key)
    ]
    centred = model.triangle.system(intercept=True)
    unit = centred / np.maximum(lengths(centred), np.finfo(np.float64).tiny)
    plain = unit[:, -1] @ unit[:, :-1]
    whole = holds_own_values(model) and not design.penalised  # which keeps only an outline
    found = {
        at: NearCopy(names[at], float(plain[at]), False)
        for at in np.flatnonzero(whole & (plain**2 > R_SQUARED)).tolist()
    }
    if not places or (sparing and not rows.source.in_memory and max(abs(plain)) < WORTH_A_PASS):
        return list(found.values())

    hidden = _hidden_columns(design)
    size = min(RANKED_ROWS, max(RANKED_CELLS // (len(places) + len(hidden)), 1000))
    work = partial(_sample, places, hidden, size, model.stats.n)
    sample = np.vstack(rows.total(design, work, "Ranking the rows"))
    labels = [*(names[at] for at in places), *map(quote_name, hidden)]
    order = quote_name(model.data("check").dataset.options.order or " ")  # a trend may be steady
    # Nor are ranks compared for shares of trials, which a dose may well put in order.
    keys = [*places, *range(design.width, design.width + len(hidden))]
    for key, label, agreement in zip(keys, labels, _agreements(sample), strict=True):
        if agreement**2 > R_SQUARED and label != order and not design.has_trials:
            found.setdefault(key, NearCopy(label, float(agreement), True))
    return [found[key] for key in sorted(found)]


def _hidden_columns(design: Design) -> list[str]:
    """The numbers that the terms hold, unless a term of one column holds one alone."""
    own, alone, held = design.trimmed(), set[str](), dict[str, None]()
    for term, span in zip(own.formula.terms, own.spans, strict=True):
        columns = [name for label in term for name in names_in(own.formula.variables[label])]
        held |= dict.fromkeys(columns)
        if len(span) == len(set(columns)) == 1 and own.factors.isdisjoint(term):
            alone.add(columns[0])
    numbers = {name for name, column in own.schema.columns.items() if column.kind == "number"}
    return [name for name in held if name in numbers - alone - own.factor_columns]


def _sample(places: list[int], hidden: list[str], size: int, n: int, block: Block) -> list[Floats]:
    picked = sampled(block.rows, size, n)
    stored = (block.column(name).to_numpy()[picked] for name in hidden)
    return [
        np.column_stack(
            [
                block.subset(np.flatnonzero(picked)).x.select(places).dense(),
                *stored,
                block.y[picked],
            ]
        )
    ]


def _agreements(sample: Floats) -> Floats:
    """Spearman's correlation of each column with the last, where ties in the last cost nothing.

    It is 0 where chance could have given it.
    """
    ranks = pl.DataFrame(sample, orient="row").select(pl.all().rank()).to_numpy()
    ranks = ranks - (len(ranks) + 1) / 2
    products, squares = ranks[:, -1] @ ranks, np.sum(ranks**2, axis=0)
    clear = products**2 * (len(ranks) - 1) > STANDARD_ERRORS**2 * squares * squares[-1]
    return np.where(clear, products / (squares[-1] or 1.0), 0.0)[:-1]
