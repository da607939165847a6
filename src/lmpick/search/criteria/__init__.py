"""The criteria. Each file here adds its own in a dict, `CRITERIA`."""

from typing import Any

from lmpick.registry import collected
from lmpick.search.criteria.base import Criterion, Score, ScoreInputs
from lmpick.search.criteria.information import with_penalty
from lmpick.search.problem import Problem

__all__ = ["CRITERIA", "Criterion", "Score", "ScoreInputs", "criterion_of", "score_for"]

CRITERIA: dict[str, Criterion] = collected(__name__, "CRITERIA")
USUAL, FOR_WIDE_DATA = "bic", "ebic"  # where the user names none


def criterion_of(name: str | float) -> Criterion:
    """The named criterion, or for a number, AIC with that penalty per coefficient."""
    return CRITERIA[name] if isinstance(name, str) else with_penalty(float(name))


def score_for(name: str | float, problem: Problem, **inputs: Any) -> Score:
    scores = criterion_of(name).scores
    assert scores is not None
    return scores(ScoreInputs(problem, **inputs))
