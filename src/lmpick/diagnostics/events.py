"""What is said of a response with few events, or one that the predictors separate."""

import math

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.design import INTERCEPT, Block
from lmpick.errors import counted, listing
from lmpick.model.families import Family
from lmpick.model.record import Model

EVENTS_PER_COEFFICIENT = 10


def rarer_outcomes(model: Model) -> float:
    """The events, or the non-events if they are fewer. Infinite if the family has no events."""
    if "events" not in model.family.offers:
        return math.inf
    return float(model.total(_outcomes, "Counting events").min())


def _outcomes(block: Block) -> Floats:
    trials = np.ones(len(block)) if block.prior_weights is None else block.prior_weights
    return np.array([trials @ block.y, trials @ (1 - block.y)])


def separation_note(model: Model) -> str:
    if model.separation is None:
        return ""
    names = [name for name in model.separated if name != INTERCEPT] or model.separated
    count = model.separation.rows
    rows = "every row" if count == model.stats.n else counted(count, "row")
    return (
        f"Separation: the predictors fit {rows} exactly, so {listing(names, 8)} "
        f"{'has' if len(names) == 1 else 'have'} no finite estimate. Any other estimates are their "
        f"limits. Separation does no harm to likelihood-ratio tests. {finite_remedy(model.family)}"
    )


def finite_remedy(family: Family) -> str:
    start = (
        "Use firth=True (--firth) for finite estimates, or"
        if "firth" in family.offers
        else "For finite estimates,"
    )
    return f"{start} pool or leave out the levels or terms involved."
