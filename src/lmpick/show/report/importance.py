"""How much each column of the data matters to a model.

A column counts once, with all its terms: its powers, its spline and its interactions.
"""

from dataclasses import dataclass, replace

import numpy as np

from lmpick.inference.grid import Grid
from lmpick.model.aliasing import Dependencies
from lmpick.model.record import Model
from lmpick.model.term_tests import coefficients_in, tests_of
from lmpick.model.wald import Hypothesis
from lmpick.show.plots.rows import DrawnRows
from lmpick.show.report.directions import Comparer

MOST_DESCRIBED = 60  # predictors; the rest get their share alone
LEAST_SHOWN = 0.0005  # a share


@dataclass(frozen=True)
class Importance:
    name: str
    share: float
    arrow: str = ""
    direction: str = ""

    @property
    def slight(self) -> bool:
        return self.share < LEAST_SHOWN

    @property
    def percent(self) -> str:
        return "<0.1%" if self.slight else f"{self.share:.1%}"


def importances(sample: DrawnRows) -> list[Importance]:
    """The most important first. Without rows there are no directions."""
    model, comparer = sample.model, Comparer(sample)
    positions: dict[str, list[int]] = {}
    for position, names in enumerate(Grid(model).of_term.values()):
        for name in names:
            positions.setdefault(name, []).append(position)
    terms = list(positions.values())
    found = _movements(sample, terms) if model.design.penalised else _losses(model, terms)
    shares = dict(zip(positions, found, strict=True))
    described = 0 if model.training is None else MOST_DESCRIBED
    return [
        Importance(name, shares[name], *(comparer.direction(name) if rank < described else ()))
        for rank, name in enumerate(sorted(shares, key=lambda name: -shares[name]))
    ]


def _losses(model: Model, terms: list[list[int]]) -> list[float]:
    """The R² that is lost without each set of terms; for a saved GLM, Wald's approximation."""
    total, rows = model.totals.deviance + model.totals.explained, coefficients_in
    if model.family.is_linear or model.training is None:
        part = Dependencies.of(model).estimable_part
        gains = [Hypothesis.of(model, part(rows(model, own))).sum_sq for own in terms]
    else:
        pairs = [(rows(model, own), rows(model, [])) for own in terms]
        gains = [test.gain for test in tests_of(replace(model, covariance=""), pairs)]
    return [gain / total if total else 0.0 for gain in gains]


def _movements(sample: DrawnRows, terms: list[list[int]]) -> list[float]:
    """A penalty shares an effect among like columns, so that dropping any one would cost nothing.

    These are the variances of their parts of the linear predictor, as shares of their sum.
    """
    model = sample.model
    slopes, spans = model.fitted.slopes, model.design.spans
    columns = [[column for term in own for column in spans[term]] for own in terms]
    if model.training is None:  # the columns' correlations are not saved
        variances = [float(np.sum(model.strengths[own] ** 2)) for own in columns]
    else:
        matrix = sample.matrix[sample.random]
        variances = [float(np.var(matrix[:, own] @ slopes[own])) for own in columns]
    total = sum(variances) or 1.0
    return [variance / total for variance in variances]
