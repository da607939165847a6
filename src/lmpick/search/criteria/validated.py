"""Criteria that predict rows left out: one at a time, or in folds."""

from lmpick.search.criteria.base import Criterion, Score, ScoreInputs


def _press(inputs: ScoreInputs) -> Score:
    return Score("press", inputs.ones, 0 * inputs.ones, from_rows=inputs.press)


def _rss(inputs: ScoreInputs) -> Score:
    return Score("cv", inputs.ones, 0 * inputs.ones)


CRITERIA = {
    "press": Criterion(
        "PRESS",
        _press,
        decimals=None,
        needs_rows=True,
        needs="press",
        undefined_with="a row of leverage one",
    ),
    "cv": Criterion(
        "cross-validation", _rss, decimals=None, never_stops=True, cross_validated=True
    ),
}
