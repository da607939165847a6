"""Checks for a column that the model lacks: a square, or a mark on the values that were filled."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lmpick.design.functions.curves import bent_by
from lmpick.diagnostics.checks.base import ALPHA, Check, Examination, Finding, p_text
from lmpick.distributions import f_log_p, f_test
from lmpick.errors import listing
from lmpick.formula.syntax import quote_name
from lmpick.search.setup import problem_of
from lmpick.search.workspace import Workspace

LEAST_GAIN = 0.01  # of the residual sum of squares, or the deviance


@dataclass(frozen=True)
class _Gain:
    """What one more column would do for the model."""

    place: int  # among those tried
    f: float
    p: float  # adjusted for the number tried
    words: str


def _gains(seen: Examination, added: range) -> list[_Gain]:
    """Of these further columns of the shape's triangle, those that matter, the clearest first.

    On working rows it is the score test, under the larger of the family's dispersion and Pearson's.
    """
    model, shape, own = seen.model, seen.shape, len(seen.model.solution.kept)
    units = [range(own), *([own + index] for index in added)]
    space = Workspace(problem_of(shape.extended, model.intercept, units), [0])
    rss, size = space.after_adding(np.arange(1, len(units)))
    df, df_residual = size - space.size, model.stats.df_residual - 1.0
    f, p = f_test(space.rss - rss, df, rss, df_residual)
    shares, measure, test = 1 - rss / space.rss, "their sum of squares", "F"
    if not model.family.is_linear:
        shares, measure = (space.rss - rss) * shape.unit**2 / model.totals.deviance, "the deviance"
    if model.family.known_dispersion:
        df_residual, test = math.inf, "score χ²"
        f, p = f_test((space.rss - rss) * min(shape.unit**2, 1), df, 1.0, df_residual)
    adjusted = p * np.isfinite(p).sum()

    def gain(i: int) -> _Gain:
        evidence = f"{test} = {f[i]:.1f}, {p_text(adjusted[i])}"
        about = "" if model.family.is_linear else "about "
        words = f"removes {about}{min(shares[i], 1):.0%} of {measure} ({evidence})"
        return _Gain(i, float(f[i]), float(adjusted[i]), words)

    flagged = np.flatnonzero((adjusted < ALPHA) & (shares > LEAST_GAIN))
    return [*map(gain, flagged[np.argsort(f_log_p(f, p, df, df_residual)[flagged])].tolist())]


def _curvature(seen: Examination) -> Iterator[Finding]:
    """Tukey's test of the squared fitted values, and the same for each numeric predictor."""
    shape = seen.shape
    if gains := _gains(seen, range(1 + len(shape.squared))):
        terms = tuple(shape.squared[gain.place - 1] for gain in gains if gain.place)
        powers = bool(terms) and all(term.startswith("I(") for term in terms)
        remedies = f"{'a spline' if powers else 'a squared term'} or an interaction"
        if not terms and any(map(bent_by, seen.model.design.trimmed().formula.variables.values())):
            remedies = "a spline with more knots, as ns(x, 8), or an interaction"
        if len(shape.responses) > 2 and seen.model.family.is_linear:
            remedies = f"a transformation, {remedies}"
        worst = next((gain for gain in gains if gain.place), gains[0])
        yield Finding(
            "curvature",
            f"The residuals curve{f' with {listing(terms)}' if terms else ''}: adding the square "
            f"of {terms[0] if terms else 'the fitted values'} {worst.words}. Try {remedies}.",
            worst.f,
            worst.p,
            terms,
        )


def _informative_missing(seen: Examination) -> Iterator[Finding]:
    first, filled = 1 + len(seen.shape.squared), seen.shape.filled
    if filled and (gains := _gains(seen, range(first, first + len(filled)))):
        names = tuple(filled[gain.place] for gain in gains)
        yield Finding(
            "informative_missing",
            f"The residuals differ in the rows that lack {listing(names)}, so a median is a poor "
            f"stand-in there. Add is.na({quote_name(names[0])}) to the formula, which "
            f"{gains[0].words}.",
            gains[0].f,
            gains[0].p,
            names,
        )


CHECKS = {
    "informative_missing": Check(
        _informative_missing,
        9,
        "Rows that lack {terms} differ from the others, and the model does not allow for that.",
        possible=lambda seen: not seen.model.design.formula.absorbed,
    ),
    "curvature": Check(
        _curvature,
        16,
        "The model misses a curve{in_terms}, so it is too high in places and too low in others.",
        "curvature",
    ),
}
