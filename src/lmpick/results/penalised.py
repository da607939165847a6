"""The `Fit` of a penalised model, which refuses every call that is not known to hold for it."""

from collections.abc import Callable
from typing import Any

import polars as pl

from lmpick.model.penalised import PenalisedModel, refuse
from lmpick.model.record import Model
from lmpick.results.fit import Fit, FitSummary
from lmpick.results.frames import PrintedFrame, printed
from lmpick.results.paper import PaperTable
from lmpick.show.printed import PrintedTable
from lmpick.show.views.model_penalised import SHRUNK
from lmpick.tables import Frame

OFFERED = {
    *("predict", "predict_batches", "fitted", "residuals", "equation", "save", "plot"),
    *("gaps", "model_matrix", "summary", "coefficients", "table", "report", "fixed_effects"),
}


class PenalisedFit(Fit):
    """A model from the lasso, ridge regression, the elastic net or the blend."""

    def summary(self, level: float = 0.95, robust: str | None = None, **options: Any) -> FitSummary:
        for name in (name for name, value in (options | {"robust": robust}).items() if value):
            refuse(name)
        return FitSummary(self.record)  # type: ignore[arg-type]

    def coefficients(self, level: float = 0.95, robust: str | None = None, **options: Any) -> Frame:
        """`term, estimate`. With `exponentiate`, the estimates are ratios."""
        ratios = options.pop("exponentiate", False)
        for name in (name for name, value in (options | {"robust": robust}).items() if value):
            refuse(name)
        found = self.record.coefficients(level)
        found = found.with_columns(found["estimate"].exp()) if ratios else found
        caption = f"{self.record.family.ratio.capitalize()}s" if ratios else "Coefficients"
        return printed(PrintedTable(found, caption, [SHRUNK]), self._pandas)

    def table(self) -> PaperTable:
        """The coefficients that are not zero."""
        found = self.record.coefficients(0.95).filter(pl.col("estimate") != 0)
        table = PrintedTable(found, "Coefficients that are not zero", [SHRUNK])
        return PrintedFrame.of(found, table, self._pandas).table()


def _refusal(name: str) -> Callable[..., Any]:
    def refused(self: Fit, *arguments: Any, **options: Any) -> None:
        refuse(f"{name}()")

    return refused


for _name in dir(Fit):
    if callable(getattr(Fit, _name)) and not _name.startswith("_") and _name not in OFFERED:
        setattr(PenalisedFit, _name, _refusal(_name))


def fit_of(model: Model) -> Fit:
    return PenalisedFit(model) if isinstance(model, PenalisedModel) else Fit(model)
