"""Weighted means and sums of squares that merge without losing digits to a large offset."""

from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Floats


@dataclass(frozen=True)
class Moments:
    """Of many sets of values at once: the arrays broadcast against each other."""

    weight: Floats
    origin: Floats  # near the mean; exactly the value, if there is only one
    offset: Floats  # the mean less the origin
    squares: Floats  # about the mean

    @staticmethod
    def of(values: Floats, weights: Floats) -> tuple["Moments", Floats]:
        """Of each column, and the deviations from its mean. A missing value has weight 0."""
        total, present = weights.sum(axis=0), weights > 0
        if not len(values):
            return Moments(total, *np.zeros((3, *values.shape[1:]))), values
        if not present.all():
            # Any value that is present can stand in for a missing one, and keeps the range.
            values = np.broadcast_to(values, np.broadcast_shapes(values.shape, weights.shape))
            first = np.take_along_axis(values, present.argmax(axis=0, keepdims=True), axis=0)
            values = np.where(present, values, np.where(total > 0, first, 0.0))

        def summed(*factors: Floats) -> Floats:
            subscripts = "i...," * len(factors) + "i...->..."
            return np.asarray(np.einsum(subscripts, *factors, weights))

        origin = np.clip(ratio(summed(values), total), values.min(axis=0), values.max(axis=0))
        deviations = values - origin
        offset = ratio(summed(deviations), total)
        deviations -= offset
        return Moments(total, origin, offset, summed(deviations, deviations)), deviations

    @property
    def mean(self) -> Floats:
        return self.origin + self.offset

    def step_to(self, other: "Moments") -> Floats:
        """The other's mean less this one."""
        return (other.origin - self.origin) + (other.offset - self.offset)

    def joint_weight(self, other: "Moments") -> Floats:
        """What the product of two steps between means adds to a merged sum of products."""
        return self.weight * ratio(other.weight, self.weight + other.weight)

    def __add__(self, other: "Moments") -> "Moments":
        weight, step, empty = self.weight + other.weight, self.step_to(other), self.weight == 0
        return Moments(
            weight,
            np.where(empty, other.origin, self.origin),
            np.where(empty, other.offset, self.offset + step * ratio(other.weight, weight)),
            self.squares + other.squares + self.joint_weight(other) * step * step,
        )


def ratio(part: Floats, whole: Floats) -> Floats:
    """Zero where the whole is."""
    return part / np.where(whole > 0, whole, np.inf)
