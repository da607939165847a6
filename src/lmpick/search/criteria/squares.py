"""Criteria on the scale of the sums of squares: Cp and R²."""

import numpy as np

from lmpick.search.criteria.base import Criterion, Score, ScoreInputs


def _cp(inputs: ScoreInputs) -> Score:
    return Score("cp", inputs.ones / inputs.variance, 2 * inputs.ranks - inputs.problem.n)


def _total(inputs: ScoreInputs) -> float:
    problem = inputs.problem
    return problem.unabsorbed or max(problem.deviance([])[0], problem.exact_rss)


def _adjusted(inputs: ScoreInputs) -> Score:
    n, rank = inputs.problem.n, inputs.ranks
    slope = (n - bool(inputs.problem.intercept or inputs.problem.absorbed)) / (
        _total(inputs) * np.maximum(n - rank, 1)
    )
    return Score("adj_r2", slope, np.where(rank < n, 0.0, np.inf), maximised=True)


def _plain(inputs: ScoreInputs) -> Score:
    return Score("r2", inputs.ones / _total(inputs), 0 * inputs.ones, maximised=True)


CRITERIA = {
    "cp": Criterion("Cp", _cp, "cp", 3, like_deviance=True, needs_variance=True, needs="cp"),
    "adj_r2": Criterion(
        "adjusted R²", _adjusted, "adj_r_squared", 4, higher_is_better=True, needs="adj_r2"
    ),
    "r2": Criterion("R²", _plain, "r_squared", 4, higher_is_better=True, never_stops=True),
}
