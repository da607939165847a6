"""The full model's coefficients, made comparable with those of the models of a search."""

from collections.abc import Iterable

from lmpick.arrays import Floats
from lmpick.inference.averaged import averaging
from lmpick.model.sample import Sample


def averaging_in(sample: Sample, kept: Iterable[int]) -> Floats | None:
    """The matrix that averages them over every product but the terms at these positions."""
    terms = [sample.design.formula.terms[position] for position in kept]
    return averaging(sample.restricted(sample.design.ordinary), terms)
