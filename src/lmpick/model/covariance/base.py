"""What a kind of covariance is."""

from collections.abc import Callable
from dataclasses import dataclass

from lmpick.model.estimates import Estimates
from lmpick.model.record import Model


def _named(model: Model) -> str:
    return f"Standard errors and tests are robust ({model.covariance})."


@dataclass(frozen=True)
class Covariance:
    label: str
    qty: Callable[[Model], Estimates]  # the solution's Q'y, with this covariance
    note: Callable[[Model], str] = _named  # the summary's line, from the model that has it
    takes_lags: bool = False
