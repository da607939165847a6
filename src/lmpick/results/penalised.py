"""The `Fit` of a penalised model, which refuses every call that is not known to hold for it."""

from collections.abc import Callable
from typing import Any

from lmpick.model.penalised import PenalisedModel, refuse
from lmpick.model.record import Model
from lmpick.results.fit import Fit, FitSummary
from lmpick.tables import Frame

OFFERED = {
    *("predict", "predict_batches", "fitted", "residuals", "equation", "save", "plot"),
    *("gaps", "model_matrix", "summary", "coefficients"),
}


class PenalisedFit(Fit):
    """A model from the lasso, ridge regression, the elastic net or the blend."""

    def summary(self, level: float = 0.95, robust: str | None = None) -> FitSummary:
        if robust is not None:
            refuse("robust")
        return FitSummary(self.record)  # type: ignore[arg-type]

    def coefficients(self, level: float = 0.95, robust: str | None = None, **options: Any) -> Frame:
        """`term, estimate`. With `exponentiate`, the estimates are ratios."""
        ratios = options.pop("exponentiate", False)
        for name in (name for name, value in (options | {"robust": robust}).items() if value):
            refuse(name)
        found = self.record.coefficients(level)
        return self._deliver(found.with_columns(found["estimate"].exp()) if ratios else found)


def _refusal(name: str) -> Callable[..., Any]:
    def refused(self: Fit, *arguments: Any, **options: Any) -> None:
        refuse(f"{name}()")

    return refused


for _name in dir(Fit):
    if callable(getattr(Fit, _name)) and not _name.startswith("_") and _name not in OFFERED:
        setattr(PenalisedFit, _name, _refusal(_name))


def fit_of(model: Model) -> Fit:
    return PenalisedFit(model) if isinstance(model, PenalisedModel) else Fit(model)
