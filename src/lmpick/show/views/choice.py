"""What the print of any selection warns of, whatever its method."""

from lmpick.diagnostics.copies import near_copies
from lmpick.diagnostics.serial import dated_correlation
from lmpick.errors import quoted
from lmpick.model.record import Model
from lmpick.show.document import Element, paragraph


def copies(model: Model) -> list[Element]:
    return [paragraph(copy.sentence(model.design)) for copy in near_copies(model, sparing=True)]


def flattering_folds(model: Model) -> str:
    """For a model that cross-validation chose. Empty unless its rows are a series in time."""
    options = model.data("print").dataset.options
    found = None if options.order or options.cluster else dated_correlation(model)
    if found is None or found.untimed or (date := found.test.order) is None:
        return ""
    return (
        f"The residuals are correlated in the order of {date} (r = {found.test.correlation:.2f}), "
        "so the random folds that chose this model flatter a forecast. To hold out the future, "
        f"pass order={quoted(date)} (--order)."
    )
