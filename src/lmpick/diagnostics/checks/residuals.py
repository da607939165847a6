"""Checks of the residuals: their shape, and the rows that stand out."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lmpick.diagnostics.checks.base import ALPHA, Check, Examination, Finding, p_text
from lmpick.diagnostics.shape import (
    ROWS_NAMED,
    kurtosis_p,
    skewness_p,
)
from lmpick.distributions import chi_squared_p, t_p
from lmpick.errors import listing
from lmpick.formula.syntax import Name, spell, spell_number
from lmpick.linalg.solve import solve
from lmpick.model.families import FOR_EVENTS

VARIANCE_SHARE = 0.005  # of the variance of the squared residuals
SKEWNESS, EXCESS_KURTOSIS = 0.5, 1.0
COOKS_DISTANCE = 0.5


def _binary_response(seen: Examination) -> Iterator[Finding]:
    if len(values := seen.shape.responses) != 2:
        return
    response, errors = spell(seen.model.design.formula.response), seen.covariance
    remedy = f"Use robust errors ({seen.robust}), or"
    if errors:
        remedy = f"Its unequal variance does no harm to {errors} errors. For probabilities, use"
    how = f'family="{FOR_EVENTS.name}" (--family {FOR_EVENTS.name})'
    if values != (0, 1):
        how = f"write the response as factor({response})"
    advice = f"{remedy} logistic regression: {how}."
    if seen.model.design.formula.absorbed:  # which only least squares can do
        advice = "" if errors else f"Use robust errors ({seen.robust})."
    yield Finding(
        "binary_response",
        f"The response {response} is binary: it is always {spell_number(values[0])} or "
        f"{spell_number(values[1])}. So this is a linear probability model, whose predictions can "
        f"fall outside that range and whose prediction intervals mean nothing. {advice}".strip(),
        2.0,
    )


def _is_plain(seen: Examination) -> bool:
    """Whether the response is a column as it stands."""
    return isinstance(seen.model.design.formula.response, Name)


def _unequal_variance(seen: Examination) -> Iterator[Finding]:
    """Studentized Breusch-Pagan tests, against the fitted values and against all predictors."""
    shape, errors = seen.shape, seen.covariance
    if len(shape.responses) == 2:  # it follows from a binary response
        return
    tests, n = [], shape.variance.n
    for against, triangle in [
        ("the fitted value", shape.variance.take([0])),
        ("the predictors", shape.variance),
    ]:
        fit = solve(triangle, intercept=True)
        if len(fit.kept) and fit.rss > fit.exact_rss:
            share = fit.explained / (fit.explained + fit.rss)
            if share > VARIANCE_SHARE:
                tests.append((2 * chi_squared_p(n * share, len(fit.kept)), n * share, against))
    if tests and min(tests)[0] < ALPHA:
        p, statistic, against = min(tests)
        remedies = ["weights"] * (seen.model.design.weights is None)
        remedies += ["a transformed response"] * _is_plain(seen)
        if errors and seen.model.design.formula.absorbed:  # which has no prediction intervals
            advice = f". {errors[0].upper()}{errors[1:]} errors make the tests allow for that."
        elif errors:
            advice = (
                f". {errors[0].upper()}{errors[1:]} errors make the tests allow for that, but not "
                "the prediction intervals."
            ) + f" For those, use {' or '.join(remedies)}." * bool(remedies)
        else:
            *first, last = [f"robust errors ({seen.robust})", *remedies]
            either = f"{', '.join(first)} or {last}" if first else last
            advice = f", so the usual standard errors mislead. Use {either}."
        if seen.model.design.weights is not None:
            advice += " The residuals are weighted, so the weights themselves may be the cause."
        yield Finding(
            "unequal_variance",
            f"The variance of the residuals changes with {against} (Breusch-Pagan "
            f"{statistic:.1f}, {p_text(p)}){advice}",
            statistic,
            p,
        )


def _non_normal(seen: Examination) -> Iterator[Finding]:
    if len((shape := seen.shape).responses) == 2:
        return
    n, skewness, excess = shape.variance.n, shape.skewness, shape.excess_kurtosis
    p_skew, p_tails = 2 * skewness_p(skewness, n), 2 * kurtosis_p(excess, n)
    skewed = p_skew < ALPHA and abs(skewness) > SKEWNESS
    heavy = p_tails < ALPHA and excess > EXCESS_KURTOSIS
    if skewed or heavy:
        side = "right" if skewness > 0 else "left"
        what = f"a heavy {side} tail" if skewed else "heavy tails"
        p = p_tails if heavy else p_skew
        wild = [row for size, row in shape.wildest if n * t_p(size, n) < ALPHA]
        labels = tuple(seen.rows.labels(np.array(wild))) if wild else ()
        outliers = f" Far out: {seen.rows.in_words(labels)}." if wild else ""
        harm = "" if seen.model.design.formula.absorbed else " Prediction intervals will be off."
        yield Finding(
            "non_normal",
            f"The residuals are not normal: they have {what} (skewness {skewness:.2f}, excess "
            f"kurtosis {excess:.2f}, {p_text(p)}).{harm}{outliers}",
            excess if heavy else skewness,
            p,
            rows=labels,
        )


def _leverage(seen: Examination) -> Iterator[Finding]:
    rows, alone = seen.rows, seen.leading.filter(pl.col("leverage") == 1)
    if len(alone):
        labels = tuple(rows.labels(alone["row"].to_numpy()))
        which = rows.in_words(labels)
        if len(labels) == ROWS_NAMED:  # the rest were not counted
            which = f"at least {ROWS_NAMED} rows, among them {rows.in_words(labels[:5])}"
        yield Finding(
            "influential_rows",
            f"Leverage is one for {which}: the fit passes through each such row whatever "
            "its response, as happens when a level has a single row.",
            1.0,
            rows=labels,
        )


def _influential(seen: Examination) -> Iterator[Finding]:
    rows, strong = seen.rows, seen.leading.filter(pl.col("cooks_distance") > COOKS_DISTANCE)
    if len(strong):
        labels, distances = tuple(rows.labels(strong["row"].to_numpy())), strong["cooks_distance"]
        yield Finding(
            "influential_rows",
            f"The estimates lean on {rows.in_words(labels)} (Cook's distance "
            f"{listing(f'{d:.2f}' for d in distances)}). Check the values, and see whether the "
            "conclusions hold without them.",
            distances[0],
            rows=labels,
        )


CHECKS = {
    "influential_rows": Check(
        _influential,
        14,
        "The model leans heavily on {rows}. Check the values there.",
        "influential rows",
    ),
    "binary_response": Check(
        _binary_response,
        15,
        "{y} has only two values, and predictions can fall outside them.",
        needs="normal_errors",
    ),
    "unequal_variance": Check(
        _unequal_variance,
        17,
        "Predictions are less precise for some kinds of row than for others.",
        "unequal variance",
        needs="normal_errors",
    ),
    "non_normal": Check(
        _non_normal,
        18,
        "A few predictions miss by far more than the rest.",
        "non-normal residuals",
        needs="normal_errors",
    ),
    "leverage": Check(
        _leverage, 19, "Part of the model rests on {rows}, with nothing to check it against."
    ),
}
