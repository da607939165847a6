"""Checks of a yes/no response and of counts."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

from lmpick.arrays import Floats
from lmpick.design.design import Block
from lmpick.diagnostics.checks.base import ALPHA, Check, Examination, Finding, p_text
from lmpick.diagnostics.events import EVENTS_PER_COEFFICIENT, rarer_outcomes, separation_note
from lmpick.distributions import chi_squared_p
from lmpick.errors import counted
from lmpick.formula.syntax import spell
from lmpick.linalg.solve import Solution
from lmpick.model.families.generalised import Generalised

EXCESS_ZEROS = 0.02  # of the rows


def _separation(seen: Examination) -> Iterator[Finding]:
    if (separation := (model := seen.model).separation) is not None:
        rows, terms = float(separation.rows), tuple(model.separated)
        yield Finding("separation", separation_note(model), rows, terms=terms)


def _too_few_events(seen: Examination) -> Iterator[Finding]:
    model = seen.model
    events, size = rarer_outcomes(model), max(model.candidates, model.totals.size)
    if events < EVENTS_PER_COEFFICIENT * size:
        what = "candidate coefficient" if model.candidates else "coefficient"
        yield Finding(
            "too_few_events",
            f"The rarer outcome occurs only {events / size:.1f} times per {what} ({events:,.0f} "
            f"times, {counted(size, what)}). Below about {EVENTS_PER_COEFFICIENT} the effects come "
            "out too large, and the fit looks better than it predicts. Use fewer predictors, "
            "chosen without looking at the response, and trust only errors on held-out rows.",
            events / size,
        )


def _tests_dispersion(seen: Examination) -> bool:
    model = seen.model
    assert isinstance(model.family, Generalised)
    return model.family.tests_dispersion(model.totals, bool(model.covariance))


def _overdispersion(seen: Examination) -> Iterator[Finding]:
    model = seen.model
    assert isinstance(model.family, Generalised)
    if message := model.family.overdispersion(model.totals, bool(model.covariance)):
        p = chi_squared_p(model.totals.pearson, model.totals.df_pearson)
        yield Finding("overdispersion", message, model.stats.dispersion, p)


def _excess_zeros(seen: Examination) -> Iterator[Finding]:
    """The zeros against their expected number, whose variance allows for the fitted means."""
    model, family = seen.model, seen.model.family
    assert isinstance(family, Generalised)
    sums = model.total(partial(_zeros, family, model.solution), "Counting zeros")
    fractions, rows, zeros, expected, variance = sums[:5]
    variance -= sums[5:] @ sums[5:]
    if fractions or variance <= 0 or zeros - expected <= EXCESS_ZEROS * rows:
        return
    if (p := float(special.ndtr((expected - zeros) / variance**0.5))) < ALPHA:
        y = spell(model.design.formula.response)
        wider = (
            'Overdispersion alone can do that, so try family="negative_binomial" '
            "(--family negative_binomial). "
        )
        yield Finding(
            "excess_zeros",
            f"{y} has too many zeros: {zeros:,.0f}, where the model expects {expected:,.0f} "
            f"({p_text(p)}). {wider * ('overdispersion' in family.offers)}If some rows cannot have "
            f"a count at all, model that apart, by logistic regression of factor({y} > 0).",
            zeros / max(expected, np.finfo(np.float64).eps),
            p,
        )


def _zeros(family: Generalised, solution: Solution, block: Block) -> Floats:
    """Five sums, and then the gradient of the expected zeros in whitened coefficients."""
    assert block.eta is not None
    weights = np.ones(len(block)) if block.prior_weights is None else block.prior_weights
    at_zero = family.derivatives(np.zeros(len(block)), block.eta)
    chance = np.exp(-at_zero.deviance / 2)
    each = np.array([block.y % 1, block.y >= 0, block.y == 0, chance, chance * (1 - chance)])
    return np.append(
        each @ weights, (weights * chance * at_zero.score) @ solution.whitened(block.x)
    )


CHECKS = {
    "separation": Check(
        _separation,
        6,
        "Some rows are predicted with certainty, so some effects of {terms} cannot be measured.",
        needs_residuals=False,
    ),
    "overdispersion": Check(
        _overdispersion,
        7,
        "{y} varies more than this model allows, so weak predictors can seem to matter.",
        "overdispersion",
        needs="overdispersion",
        possible=_tests_dispersion,
    ),
    "too_few_events": Check(
        _too_few_events,
        10,
        "The rarer outcome has too few cases for all the terms tried, so effects look too strong.",
        needs_residuals=False,
        needs="events",
    ),
    "excess_zeros": Check(
        _excess_zeros,
        15,
        "{y} is zero more often than this model expects.",
        "excess zeros",
        needs="counts",
    ),
}
