"""Tests and estimates of linear combinations of the coefficients."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.errors import FormulaError, OptionError
from lmpick.formula.terms import find_terms
from lmpick.inference.combinations import Spellings, combination, equations
from lmpick.inference.limits import wholly_separated, with_limits
from lmpick.linalg.echelon import echelon
from lmpick.linalg.triangle import lengths
from lmpick.model.aliasing import Dependencies
from lmpick.model.estimates import DEPENDENT, WaldTest
from lmpick.model.record import Model
from lmpick.model.term_tests import PURPOSE, TermTest, by_likelihood, coefficients_in, identifying
from lmpick.model.wald import Hypothesis
from lmpick.tables import table


def joint_test(model: Model, texts: Sequence[str]) -> WaldTest:
    """Wald's test, or the likelihood ratio where an infinite estimate leaves that undefined.

    F is NaN if the data cannot identify an equation. Of a term, they test what they can.
    """
    spellings = Spellings(model.design)
    terms, stated = [], []
    for text in _checked(texts, 'test takes equations or terms, as in test("a = b", "c").'):
        if (term := _term_named(spellings, text)) is None:
            stated += equations(spellings, text)
        else:
            terms.append(term)
    return _tested(model, coefficients_in(model, terms), stated)


def term_test(model: Model, position: int) -> WaldTest:
    """That all that the data identify of a term's coefficients is zero."""
    return _tested(model, coefficients_in(model, [position]), [])


def _tested(model: Model, picked: Floats, stated: list[Floats]) -> WaldTest:
    asked = np.vstack([picked, *(row[:-1] for row in stated)]) if stated else picked
    dependencies = Dependencies.of(model)
    finite = model.separation is None or (
        dependencies.estimable(asked).all() and not wholly_separated(model)
    )
    if not finite:
        if model.training is None or not by_likelihood(model):
            return WaldTest(len(asked), model.qty.df, np.nan, np.nan)
        dependencies = identifying(model)
    rows = dependencies.estimable_part(picked)
    values = np.zeros(len(rows))
    if stated:
        both = _independent(np.vstack([*stated, np.c_[rows, values]]))
        rows, values = both[:, :-1], -both[:, -1]
        if not dependencies.estimable(asked[len(picked) :]).all():
            return WaldTest(len(rows), model.qty.df, np.nan, np.nan)
    if finite and model.qty.root is not None and model.qty.root.shape[1] < len(rows):
        return WaldTest(len(rows), model.qty.df, np.nan, np.nan)  # their covariance is singular
    if finite:
        return Hypothesis.of(model, rows, values).test()
    (deviance,) = model.sample(PURPOSE).likelihood.constrained([(rows, values)])
    return TermTest.of_gain(model, deviance - model.totals.deviance, len(rows)).test


def test_table(model: Model, texts: Sequence[str]) -> pl.DataFrame:
    found = joint_test(model, texts)
    residual = {"df_residual": int(found.df_residual)} if np.isfinite(found.df_residual) else {}
    return table({name: [v] for name, v in ({"df": found.df} | residual | found.figures).items()})


def estimates_of(model: Model, texts: Sequence[str], level: float) -> pl.DataFrame:
    spellings, solution = Spellings(model.design), model.solution
    texts = _checked(texts, 'estimate takes combinations, as in estimate("a + 2*b").')
    rows = np.array([combination(spellings, text) for text in texts])
    own = rows[:, solution.places]
    values = own @ solution.estimates + rows[:, -1]
    values[~Dependencies.of(model).estimable(rows[:, :-1])] = np.nan
    found = model.qty.linear(own @ solution.root, values)
    return with_limits(model, rows[:, :-1], found).table(texts, level)


def _checked(texts: Sequence[object], usage: str) -> list[str]:
    """A list of texts may stand for them one by one."""
    flat = [t for given in texts for t in (given if isinstance(given, list | tuple) else [given])]
    if not flat or not all(isinstance(text, str) for text in flat):
        raise OptionError(usage)
    return [str(text).replace("\N{MINUS SIGN}", "-").strip() for text in flat]


def _term_named(spellings: Spellings, text: str) -> int | None:
    """The position of the term in `g` or `g = 0`, unless that is also a coefficient's name."""
    name, formula = re.sub(r"\s*==?\s*0$", "", text), spellings.design.formula
    if (named := spellings.match(name, 0)) and named[1] == len(name):
        return None
    # Outside brackets and back-ticks a sign is arithmetic here, and not a formula's operator.
    bare = name
    while bare != (bare := re.sub(r"`[^`]*`|(?<=\w)\([^()]*\)", "x", bare)):
        pass
    for spelling in (name, name.strip("`")):
        if spelling in formula.labels:
            return formula.labels.index(spelling)
    if not re.search(r"[-+*/^%(]", bare):
        with suppress(FormulaError):
            if len(found := find_terms(formula, [name], "test")) == 1:
                return found[0]
    return None


def _independent(rows: Floats) -> Floats:
    """The equations that do not follow from earlier ones."""
    scaled = rows / np.abs(rows).max(axis=0).clip(np.finfo(np.float64).tiny)
    scaled /= lengths(scaled[:, :-1].T)[:, None]
    kept = echelon(scaled[:, :-1].T, np.full(len(rows), DEPENDENT)).kept
    if echelon(scaled.T, DEPENDENT * lengths(scaled.T)).rank > len(kept):
        raise OptionError("These equations contradict each other, so they cannot all hold.")
    independent: Floats = rows[kept]
    return independent
