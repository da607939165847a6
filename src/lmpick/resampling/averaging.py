"""`average`: models weighted by their Akaike weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import polars as pl
from scipy import special

from lmpick.arrays import Floats
from lmpick.distributions import checked_level, t_critical
from lmpick.errors import DataError, OptionError, listing, warn
from lmpick.linalg.triangle import lengths
from lmpick.model.comparison import UNSAID, check_coded_alike, scores_of
from lmpick.model.families import USUAL, Family
from lmpick.model.nesting import nesting
from lmpick.model.predict import Request, mean_prediction
from lmpick.model.record import Model
from lmpick.model.stats import akaike_weights
from lmpick.passes.workers import one_blas_thread
from lmpick.resampling.averaged_fits import (
    MOST_FITTED,
    ModelEstimates,
    members_of,
    of_fits,
    of_subsets,
)
from lmpick.resampling.pool import Pool, pool_of
from lmpick.search.criteria import CRITERIA
from lmpick.selection.subsets import SubsetResult
from lmpick.sources import Source
from lmpick.tables import table

FOR_FEW_ROWS = ("aicc", "ebic")  # after a search by one of these, it gives the weights
WEIGHTLESS = 1e-16
HELD = "The weights hold θ as the search did. Each model's estimates have its own θ."


@dataclass(frozen=True, eq=False)
class AveragedModels:
    criterion: str
    models: pl.DataFrame
    weights: pl.DataFrame
    estimates: ModelEstimates  # of the leading models; the rest have no weight to speak of
    members: Callable[[], tuple[list[Model], list[float]]]  # whose predictions are averaged
    notes: tuple[str, ...] = ()
    left_out: float | None = 0.0
    family: Family = USUAL
    long_factors: dict[str, list[str]] = field(default_factory=dict)  # each prints as one line

    @np.errstate(invalid="ignore")  # an infinite estimate has no spread
    def coefficients(self, level: float) -> pl.DataFrame:
        """Burnham and Anderson's errors. For an interval, each model's is widened from z to t."""
        own, tail = self.estimates, (1 + checked_level(level)) / 2
        weights = self.models["weight"].to_numpy()[: len(own.df)]
        mean, normal = weights @ own.values, special.ndtri(tail)

        distinct, which = np.unique(own.df, return_inverse=True)

        def spread(std_errors: Floats) -> Floats:
            return lengths(np.sqrt(weights)[:, None] * np.hypot(std_errors, own.values - mean))

        reach = normal * spread(
            own.std_errors * np.array([[t_critical(level, df)] for df in distinct])[which] / normal
        )
        return table(
            {
                "term": pl.Series(own.names, dtype=pl.String),
                "estimate": mean,
                "std_error": spread(own.std_errors),
                "conditional": mean / np.where(own.shares > 0, own.shares, np.nan),
                "weight": own.shares,
                "conf_low": mean - reach,
                "conf_high": mean + reach,
            }
        )

    @cached_property
    def _members(self) -> tuple[list[Model], list[float]]:
        return self.members()

    def predictions(self, source: Source, request: Request) -> pl.DataFrame:
        return mean_prediction(*self._members, source, request)


def average_fits(models: Sequence[Model], criterion: str | None) -> AveragedModels:
    criterion = criterion or UNSAID
    scores = scores_of(models, criterion)
    for pair in pairwise(models):
        nesting(*pair)  # refuses other rows or responses
    check_coded_alike(models)
    order, deltas, weights = _ranked(scores, criterion)
    models = [models[place] for place in order]
    spelt: dict[frozenset[str], str] = {}  # a:b and b:a are one term
    terms = [
        [spelt.setdefault(frozenset(term), ":".join(term)) for term in model.design.formula.terms]
        for model in models
    ]
    common = [tuple(term) for term, label in spelt.items() if all(label in own for own in terms)]
    sizes = [model.totals.size for model in models]
    searched = "A search chose some of these models, and the errors do not allow for that."
    return AveragedModels(
        criterion,
        *_tables(list(spelt.values()), terms, sizes, deltas, weights),
        of_fits(models, weights, common),
        partial(_as_given, models, weights),
        (searched,) if any(model.searched for model in models) else (),
        family=models[0].family,
        long_factors={k: v for model in models for k, v in model.design.long_factors().items()},
    )


@one_blas_thread()
def average(choice: SubsetResult, criterion: str | None) -> AveragedModels:
    own = choice.criterion_name
    criterion = _checked(criterion or (str(own) if own in FOR_FEW_ROWS else UNSAID), _weighing())
    search, pool = choice.search, pool_of(choice, criterion)
    subsets = sorted(pool.models, key=lambda model: (model.size, len(model.units)))
    order, deltas, weights = _ranked(np.array([model.score for model in subsets]), criterion)
    subsets, labels = [subsets[place] for place in order], search.sample.design.formula.labels
    terms = [[labels[p] for p in sorted(search.units.positions(m.units))] for m in subsets]
    models, by_term = _tables(labels, terms, [m.size for m in subsets], deltas, weights)

    leading = subsets[: np.count_nonzero(weights > WEIGHTLESS)]
    weights, errors, notes = weights[: len(leading)], choice.model.covariance, list[str]()
    family, members = search.sample.family, partial(members_of, choice, leading, weights)
    if not family.is_linear or search.sample.regains or (errors and len(leading) <= MOST_FITTED):
        fits = [choice.model_of(model.units) for model in leading]
        full = search.sample.design.ordinary
        forced = [full.formula.terms[position] for position in choice.forced]
        estimates = of_fits(fits, weights, forced, full)
        if not family.is_linear:
            members = partial(_as_given, fits, weights)
            notes += family.remarks(fits[0].totals, bool(errors)) if not vars(family) else [HELD]
    else:
        estimates = of_subsets(search, leading, dict(by_term.rows()))
        if errors:
            estimates = replace(estimates, std_errors=np.nan * estimates.std_errors)
            notes.append(
                f"{errors} errors take a pass for each model. To have them, set top to "
                f"{MOST_FITTED} or fewer."
            )
    if choice.has_full and (aliased := _aliased_terms(choice.full)):
        notes.append(
            f"Other candidates determine {listing(aliased)}, so several models are the same fit, "
            "and it counts once for each. Leave such a candidate out."
        )
    if pool.cut_short:
        warn(_omission(pool))
    if pool.left_out is None or pool.left_out >= 5e-4:
        notes.append(_omission(pool))
    return AveragedModels(
        criterion,
        models,
        by_term,
        estimates,
        members,
        tuple(notes),
        pool.left_out,
        family,
        search.sample.design.long_factors(),
    )


def _aliased_terms(model: Model) -> list[str]:
    lost, design = np.isnan(model.fitted_or_not[model.intercept :]), model.design
    pairs = zip(design.formula.labels, design.spans, strict=True)
    return [label for label, span in pairs if span and lost[span].all()]


def _as_given(models: Sequence[Model], weights: Floats) -> tuple[list[Model], list[float]]:
    return list(models), weights.tolist()


def _weighing() -> list[str]:
    return [name for name, criterion in CRITERIA.items() if criterion.gives_weights]


def _checked(criterion: str, known: list[str]) -> str:
    if criterion not in known:
        raise OptionError(f"Weights come from one of {listing(known)}, not {criterion!r}.")
    return criterion


def _ranked(scores: Floats, criterion: str) -> tuple[list[int], Floats, Floats]:
    """The models that have a score, best first, with their deltas and weights."""
    order = np.argsort(np.nan_to_num(scores, nan=np.inf), kind="stable")[
        : np.isfinite(scores).sum()
    ]
    if not len(order):
        raise DataError(f"No model has a defined {criterion} on so few rows.")
    return order.tolist(), *akaike_weights(scores[order])


def _tables(
    labels: list[str], terms: list[list[str]], sizes: list[int], deltas: Floats, weights: Floats
) -> tuple[pl.DataFrame, pl.DataFrame]:
    totals = dict.fromkeys(labels, 0.0)
    for own, weight in zip(terms, weights.tolist(), strict=True):
        for label in own:
            totals[label] += weight
    # polars makes a list column slowly, and splits text fast. A label spells its line ends out.
    joined = pl.Series(["\n".join(own) or None for own in terms], dtype=pl.String)
    listed = joined.str.split("\n").fill_null([])
    by_term = table(
        {"term": pl.Series(labels, dtype=pl.String), "weight": np.minimum([*totals.values()], 1.0)}
    )
    return (
        table({"terms": listed, "size": sizes, "delta": deltas, "weight": weights}),
        by_term.sort("weight", descending=True, maintain_order=True),
    )


def _omission(pool: Pool) -> str:
    share = pool.left_out
    how_much = (
        "an unknown share" if share is None else "most" if share > 0.9 else f"up to {share:.1%}"
    )
    remedy = (
        "The time limit stopped the search for them. A larger time_limit would let it go on."
        if pool.cut_short
        else "Fewer candidates, or max_size, would let them all be listed."
        if pool.found
        else (
            "Without top or each_size, and with a max_size on wide data, the average finds those "
            "that it needs."
        )
    )
    return f"Models that were not kept could have {how_much} of the weight. {remedy}"
