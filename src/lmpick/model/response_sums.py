"""All that a likelihood needs to know of the response alone, from one pass."""

from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats
from lmpick.design.block import Block
from lmpick.model.families.generalised import Generalised


@dataclass(frozen=True)
class ResponseSums:
    """If any row is `outside` the family's range, the figures mean nothing."""

    family: Generalised
    weight: float
    mean: float
    offset: float  # its weighted sum
    has_offset: bool
    deviance: float  # about the mean, with no offset
    constant: float  # the saturated model's log-likelihood
    outside: list[tuple[int, float]]  # the first such rows, and their values
    count_outside: int
    whole: bool  # every value is a whole number

    @staticmethod
    def of(family: Generalised, block: Block) -> "ResponseSums":
        y, weights = block.y, np.ones(len(block)) if block.weights is None else block.weights
        weight, (places,) = float(weights.sum()), family.outside(y).nonzero()
        mean = float(weights @ y) / weight
        with np.errstate(all="ignore"):
            return ResponseSums(
                family,
                weight,
                mean,
                float(np.sum(weights * block.offset)),
                bool(np.any(block.offset)),
                _deviance_about(family, mean, y, weights),
                family.constant(block),
                [(int(block.rows[at]), float(y[at])) for at in places[:5]],
                len(places),
                bool((y == np.rint(y)).all()),
            )

    def __add__(self, later: "ResponseSums") -> "ResponseSums":
        """Deviances about a mean split into those within and between groups, as squares do."""
        weights, means = np.array([[self.weight, later.weight], [self.mean, later.mean]])
        mean = float(weights @ means / weights.sum())
        with np.errstate(all="ignore"):
            between = _deviance_about(self.family, mean, means, weights)
        return ResponseSums(
            self.family,
            self.weight + later.weight,
            mean,
            self.offset + later.offset,
            self.has_offset or later.has_offset,
            self.deviance + later.deviance + between,
            self.constant + later.constant,
            [*self.outside, *later.outside][:5],
            self.count_outside + later.count_outside,
            self.whole and later.whole,
        )


def _deviance_about(family: Generalised, mean: float, y: Floats, weights: Floats) -> float:
    return float(weights @ family.derivatives(y, np.full(len(y), family.link(mean))).deviance)
