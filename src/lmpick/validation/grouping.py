"""What `validate` holds out together: as asked, or as the options or the residuals say."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from lmpick.diagnostics.serial import SerialCorrelation, serial_correlation
from lmpick.errors import OptionError
from lmpick.model.record import Model
from lmpick.model.sample import Sample
from lmpick.validation.schemes import Groups, held_together, is_share

# A column; None for the default; False for none, whatever the default.
ColumnOption = str | Literal[False] | None


@dataclass(frozen=True)
class Decision:
    groups: Groups
    correlation: SerialCorrelation | None = None  # found where the user left the choice open


def decide(
    sample: Sample,
    model: Callable[[], Model] | None,
    folds: int | None,
    repeats: int,
    test: Any,
    by: ColumnOption,
    order: ColumnOption,
) -> Decision:
    """`model` gives the model whose residuals to look at, if it has any."""
    if by and order:
        raise OptionError("Give by or order, not both: folds are either clusters or times.")
    if by or order or not (test is None or is_share(test)):
        return Decision(Groups(by or None, order or None))
    if order is None and sample.options.order is not None:
        return Decision(Groups(order=sample.options.order))
    clusters = Groups(by=held_together(sample) if by is None else None)
    if order is False or model is None or (found := serial_correlation(model())) is None:
        return Decision(clusters)
    # A call that asks for what only random folds can give keeps them, with a caution.
    usable = found.test.order and not found.untimed and repeats == 1 and (folds or 2) < found.times
    return Decision(
        Groups(order=found.test.order) if usable and not clusters.by else clusters, found
    )
