"""Models side by side."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.design.coding import Coding
from lmpick.errors import OptionError, listing
from lmpick.model.nesting import nesting
from lmpick.model.record import Model, classical
from lmpick.model.stats import akaike_weights
from lmpick.model.term_tests import TermTest, columns_of, gain_of
from lmpick.model.wald import Hypothesis
from lmpick.tables import table

WEIGHING = ("aic", "aicc", "bic")  # the criteria that give weights to fits
UNSAID = "aic"


def scores_of(models: Sequence[Model], criterion: str) -> Floats:
    if criterion not in WEIGHING:
        raise OptionError(f"Weights come from one of {listing(WEIGHING)}, not {criterion!r}.")
    return np.array([getattr(model.stats, criterion) for model in models], dtype=np.float64)


def side_by_side(
    fits: Sequence[Model], names: Sequence[str], testable: Sequence[bool], criterion: str = UNSAID
) -> pl.DataFrame:
    """One row a model. One that nests with the one before is tested, if both are `testable`."""
    steps = [nesting(one, other) for one, other in pairwise(fits)]
    tested = [
        step is not None and all(own) for step, own in zip(steps, pairwise(testable), strict=True)
    ]
    family, families = fits[0].family, [fit.family.name for fit in fits]
    shown = ["n", "rank", "df_residual", family.deviance_name, *family.compared, "aic", "bic"]
    columns = {name: [getattr(fit.stats, name) for fit in fits] for name in shown}
    # Only fits in one unbroken chain of nested ones lend each other their error variance.
    chain, tests = np.cumsum([False, *np.logical_not(tested)]), list[TermTest | None]([None])
    for place, (step, pair) in enumerate(zip(steps, pairwise(fits), strict=True)):
        linked = (fit for fit, own in zip(fits, chain, strict=True) if own == chain[place + 1])
        largest = max(linked, key=lambda fit: fit.stats.rank)
        tests.append(_test(step, pair, largest) if step and tested[place] else None)
    signed = {"df": np.diff(columns["rank"])}
    if "sums_of_squares" in family.offers:
        signed["sum_sq"] = -np.diff(columns[family.deviance_name])
    figures = columns_of(fits[0], tests)
    del figures["df"]
    delta, weight = akaike_weights(scores_of(fits, criterion))
    return table(
        {
            "model": names,
            "formula": [fit.design.formula.text for fit in fits],
            "terms": pl.Series(
                [fit.design.formula.labels for fit in fits], dtype=pl.List(pl.String)
            ),
            **({"family": families} if len(set(families)) > 1 else {}),
            **columns,
            **{name: np.r_[np.nan, np.where(tested, v, np.nan)] for name, v in signed.items()},
            **figures,
            "aicc": scores_of(fits, "aicc"),
            "delta": delta,
            "weight": weight,
        }
    ).with_columns(pl.col("df").cast(pl.Int64))


def _test(step: Hypothesis, pair: tuple[Model, Model], largest: Model) -> TermTest | None:
    larger, smaller = pair if pair[0] is step.model else pair[::-1]
    if smaller.covariance and not larger.covariance:  # it has no covariance to test the other by
        return None
    found = gain_of(larger, smaller, lambda: step)
    if larger.covariance:
        return found
    usual = classical(largest.solution, largest.triangle, largest.family)
    return TermTest.of_gain(replace(largest, qty=usual), found.gain, found.test.df)


def unlike_codings(models: Sequence[Model]) -> dict[str, dict[int, str]]:
    """Factors whose coefficients share names but not meanings: what they are, by model."""
    found: dict[tuple[frozenset[str], str], dict[int, str]] = {}
    for place, design in enumerate(model.design for model in models):
        for term, span in zip(design.formula.terms, design.spans, strict=True):
            for factor, first in design.keys[span.start] if span else ():
                if factor in design.factors:
                    meaning = _meaning(design.codings[factor], first)
                    found.setdefault((frozenset(term), factor), {})[place] = meaning
    unlike = [(factor, own) for (_, factor), own in found.items() if len({*own.values()}) > 1]
    return dict(reversed(unlike))  # a factor's first term speaks for it


def _meaning(coding: Coding, first_column: int) -> str:
    levels = coding.levels or ()
    if first_column == 0:
        return "without a baseline"
    if first_column < len(levels):
        return f"against {coding.suffixes()[0]}"
    return f"contrasts of {', '.join(levels)}"


def check_coded_alike(models: Sequence[Model]) -> None:
    """A factor's coefficients can be averaged only if they mean the same in every model."""
    for factor, meanings in unlike_codings(models).items():
        raise OptionError(
            f"The coefficients of {factor} cannot be averaged: they are "
            f"{listing(dict.fromkeys(meanings.values()))} in different models. "
            "Give it the same levels and coding in each."
        )
