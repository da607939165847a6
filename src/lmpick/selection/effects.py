"""The full model's coefficients, made comparable with those of the models of a search."""

from lmpick.arrays import Floats
from lmpick.formula.terms import Term
from lmpick.inference.averaged import averaging
from lmpick.selection.search import Search


def forced_terms(search: Search) -> list[Term]:
    """Those that every model has."""
    return [
        search.sample.design.formula.terms[at] for at in search.units.positions(search.units.forced)
    ]


def averaging_in(search: Search) -> Floats | None:
    """The matrix that averages them over each product that a model can lack; None if none can."""
    full = search.sample.design.ordinary
    triangle = search.sample.triangle.take(full.columns_in(search.sample.design))
    return averaging(full, triangle, search.sample.rows, forced_terms(search))
