"""`average`: the kept models, weighted by their Akaike weights."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from lmpick.arrays import Floats
from lmpick.errors import DataError, OptionError
from lmpick.linalg.solve import solve
from lmpick.resampling.lines import as_in_full
from lmpick.resampling.sample import Sample
from lmpick.search.criteria import criterion_for
from lmpick.selection.result import Selection
from lmpick.shown import Shown
from lmpick.tables import Frame, deliver, table

CRITERIA = ("aic", "aicc", "bic")


@dataclass(frozen=True, repr=False, eq=False)
class Average(Shown):
    """The result of `Selection.average`."""

    criterion: str
    _models: pl.DataFrame
    _weights: pl.DataFrame
    _coefficients: pl.DataFrame
    _selection: Selection
    _units: list[tuple[int, ...]]  # of each row of `_models`

    @property
    def models(self) -> Frame:
        """Each model's distance from the best in the criterion, and its weight."""
        return self._selection._deliver(self._models)

    @property
    def weights(self) -> Frame:
        """For each term, the total weight of the models that hold it."""
        return self._selection._deliver(self._weights)

    def coefficients(self) -> Frame:
        """`estimate` counts an absent coefficient as 0; `conditional` leaves such models out."""
        return self._selection._deliver(self._coefficients)

    def predict(self, data: Any) -> Frame:
        """The weighted mean of the models' predictions, in the column `fit`."""
        total: Any = 0.0
        for units, weight in zip(self._units, self._models["weight"], strict=True):
            predicted = self._selection._fit_of(units).predict(data)
            total = total + weight * predicted["fit"].to_numpy()
        pandas = not isinstance(predicted, pl.DataFrame)
        return deliver(table({"fit": total}), pandas, predicted.index if pandas else None)


def average(selection: Selection, criterion: str | None) -> Average:
    if criterion is None:
        criterion = "aicc" if selection.criterion == "aicc" else "aic"
    if criterion not in CRITERIA:
        raise OptionError(f"Weights come from 'aic', 'aicc' or 'bic', not {criterion!r}.")
    sample, outcome = Sample.of(selection), selection._outcome
    # With regained rows, the outcome's problem has the right rows but only the last columns.
    problem = replace(sample.plan.problem(sample.factor), n=outcome.problem.n)
    scores = criterion_for(criterion, problem)
    scored = [(float(scores.score(m.rss, m.size)), m) for m in outcome.models]
    scored.sort(key=lambda pair: pair[0])
    if not np.isfinite(scored[0][0]):
        raise DataError(f"No kept model has a defined {criterion} on so few rows.")
    models = [model for score, model in scored if np.isfinite(score)]
    deltas = np.array([score for score, _ in scored[: len(models)]]) - scored[0][0]
    weights = np.exp(-deltas / 2) / np.exp(-deltas / 2).sum()

    labels = sample.design.model.labels
    positions = [sorted(sample.plan.units.positions(model.units)) for model in models]
    holds = np.array([np.isin(np.arange(len(labels)), own) for own in positions])
    term_weights = np.minimum(weights @ holds, 1.0)
    terms = [[labels[position] for position in own] for own in positions]
    return Average(
        criterion,
        table(
            {
                "terms": pl.Series(terms, dtype=pl.List(pl.String)),
                "size": [model.size for model in models],
                "delta": deltas,
                "weight": weights,
            }
        ),
        table({"term": pl.Series(labels, dtype=pl.String), "weight": term_weights}).sort(
            "weight", descending=True, maintain_order=True
        ),
        _coefficients(sample, positions, weights, term_weights),
        selection,
        [model.units for model in models],
    )


def _coefficients(
    sample: Sample, models: list[list[int]], weights: Floats, term_weights: Floats
) -> pl.DataFrame:
    design, mapping = as_in_full(sample.design, sample.factor)
    intercept = design.model.intercept
    estimates, variances = np.zeros((2, len(models), len(design.names)))
    for index, positions in enumerate(models):
        factor = sample.factor_of(positions)
        solution = solve(factor, intercept)
        kept = np.array(sample.columns(positions), dtype=np.int64)[solution.kept]
        own = mapping[:, np.r_[: int(intercept), kept + 1]]
        estimates[index] = own @ solution.estimates
        variances[index] = np.sum((own @ solution.root) ** 2, axis=1)
        variances[index] *= solution.rss / (factor.n - solution.rank)
    mean = weights @ estimates
    shares = np.r_[[1.0] * intercept, np.repeat(term_weights, [*map(len, design.spans)])]
    return table(
        {
            "term": pl.Series(design.names, dtype=pl.String),
            "estimate": mean,
            "std_error": np.sqrt(weights @ (variances + (estimates - mean) ** 2)),
            "conditional": mean / np.where(shares > 0, shares, np.nan),
            "weight": shares,
        }
    )
