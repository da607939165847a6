"""Checks of a sample's response, and what the summary says of it."""

import numpy as np

from lmpick.design.block import Block
from lmpick.errors import DataError, listing
from lmpick.formula.syntax import spell
from lmpick.linalg.rank import scaled
from lmpick.model.families import FOR_EVENTS
from lmpick.model.families.generalised import Generalised
from lmpick.model.sample import Sample
from lmpick.tables import rows_at

LEAST_MEAN_WEIGHT = 0.9


def check_range(sample: Sample) -> None:
    design, family, name = sample.design, sample.family, spell(sample.design.formula.response)
    if isinstance(family, Generalised):
        seen = sample.likelihood.response
        events = "events" in family.offers
        if seen.count_outside:
            index, value = sample.source.source.pandas_index, seen.outside[0][1]
            rows = rows_at([row for row, _ in seen.outside], index, seen.count_outside, "data ")
            spellings = (
                f" For two codes write factor({name}), whose second level is the event. For counts "
                "out of some trials write cbind(successes, failures)."
            )
            raise DataError(
                f"A {family.name} response is {family.allowed}, but {name} lies outside that in "
                f"{rows}; the first is {value:.15g}."
                + spellings
                * (events and not design.has_trials)
            )


def check_response(sample: Sample) -> None:
    design, options, name = sample.design, sample.options, spell(sample.design.formula.response)
    check_range(sample)
    if "events" in sample.family.offers:
        known = design.has_trials or design.weights or options.robust or options.cluster
        if not (sample.likelihood.response.whole or known):
            raise DataError(
                f"{name} holds proportions, whose precision depends on their numbers of trials. "
                "Give those as weights= (--weights). If there are no trials, use "
                'robust="HC0" (--robust HC0).'
            )
    if not scaled(sample.triangle.take([]), design.formula.intercept).matrix.any():
        if absorbed := design.formula.absorbed_labels:
            raise DataError(
                f"The effects of {listing(absorbed)} fit the response {name} exactly, so there is "
                "nothing left to explain."
            )
        raise DataError(
            f"The response {name} is the same in every row used, so there is nothing to explain."
        )


def response_notes(sample: Sample) -> tuple[str, ...]:
    return (*_of_the_response(sample), *_of_the_weights(sample))


def _of_the_weights(sample: Sample) -> tuple[str, ...]:
    """Weights that were scaled to add up to 1 would make any data look like noise."""
    design, family = sample.design, sample.family
    if not (design.weights and family.known_dispersion) or design.has_trials:
        return ()
    if (total := sample.likelihood.response.weight) >= LEAST_MEAN_WEIGHT * sample.n:
        return ()
    return (
        f"In this family a weight counts as that many rows, so these {sample.n:,} count as "
        f"{total:,.{0 if total > 0.95 else 3}f} in likelihoods and criteria. If the weights are "
        "only relative, scale them to average 1.",
    )


def _of_the_response(sample: Sample) -> tuple[str, ...]:
    design, name = sample.design, spell(sample.design.formula.response)
    if design.outcomes is not None:
        other, event = design.outcomes
        return (f"The event is that {name} is {event}, and not {other}.",)
    options = sample.options
    allowed_for = design.weights or design.penalised or options.robust or options.cluster
    if "counts" in sample.family.offers and not (allowed_for or sample.likelihood.response.whole):
        return (
            f"{name} has fractions, so it is no count. The estimates hold, but the likelihood and "
            'its standard errors depend on the units. Use robust="HC0" (--robust HC0).',
        )
    if sample.options.family is None and sample.family.is_linear and _is_binary(sample):
        return (
            f"{name} has only the values 0 and 1, and is fitted by least squares. For logistic "
            f'regression, use family="{FOR_EVENTS.name}" (--family {FOR_EVENTS.name}).',
        )
    return ()


def _is_binary(sample: Sample) -> bool:
    """Then y² is y, which the triangle can rule out without a pass."""
    ones, y = sample.triangle.about(0 * sample.triangle.origin)[:, [0, -1]].T
    if not (sample.design.formula.offsets or np.isclose(y @ y, ones @ y, rtol=1e-9, atol=0)):
        return False
    return not sample.source.total(sample.design.with_terms([]), _count_not_binary, "Checking")


def _count_not_binary(block: Block) -> int:
    return int(np.count_nonzero((block.y != 0) & (block.y != 1)))
