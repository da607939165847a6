"""How well a model predicts, in plain words, for whichever measures its family has."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from lmpick.errors import listing
from lmpick.show.report.evidence import Evidence
from lmpick.show.report.outcome import Outcome
from lmpick.show.report.wording import stable
from lmpick.validation.held_out import HeldOut

UNTESTED = "The predictions could not be tested on held-out rows, so their error is unknown."


@dataclass(frozen=True)
class _Measured:
    """One measure of the model, and of the model with no predictors."""

    own: float
    null: float
    std_error: float | None

    def texts(self) -> tuple[str, str]:
        """With one more digit, if that tells them apart."""
        for std_error in (self.std_error, None):
            own, null = (stable(one, std_error, like=self.own) for one in (self.own, self.null))
            if own != null or self.own == self.null:
                break
        return own, null


@dataclass(frozen=True)
class _Setting:
    outcome: Outcome
    rows: str  # those held out, as "new rows"
    weighted: bool
    baseline: str  # as "with no predictors"; empty if that is the model itself


Said = tuple[list[str], str]  # the first screen's sentences, and where their figures come from


def _mean_absolute(found: _Measured, setting: _Setting) -> Said:
    own, null = found.texts()
    average = "average (weighted)" if setting.weighted else "average"
    lines = [
        f"For {setting.rows}, predictions of {setting.outcome.name} are off by {own} on {average}.",
        setting.baseline and f"{setting.baseline.capitalize()} they would be off by {null}.",
    ]
    return lines, "Its average miss is the held-out mae."


def _root_mean_square(found: _Measured, setting: _Setting) -> Said:
    own, null = found.texts()
    beside = setting.baseline and f", against {null} {setting.baseline}"
    return [f"The root mean square error, which stresses large misses, is {own}{beside}."], ""


def _ranking(found: _Measured, setting: _Setting) -> Said:
    if not setting.baseline:
        return [f"For {setting.rows}, the model cannot tell one case from another."], ""
    lines = [
        f"For {setting.rows}, the model ranks cases rightly {found.own:.0%} of the time.",
        f"That is how often {setting.outcome.case} gets a higher chance than a case of the other "
        "kind. Guessing would score 50%.",
    ]
    return lines, f"Its {found.own:.0%} is the held-out auc, for which guessing scores 50%."


def _likelihood(found: _Measured, setting: _Setting) -> Said:
    digits = 1 if found.own < 0.1 or abs(found.own - found.null) < 0.02 else 0
    own, null = (f"{math.exp(-loss):.{digits}%}" for loss in (found.own, found.null))
    beside = setting.baseline and f", against {null} {setting.baseline}"
    line = f"It typically gives a chance of {own} to what then happens{beside}."
    return [line], f"Its typical chance, {own}{beside}, is exp(-log_loss)."


# In the order in which they are said.
SENTENCES: dict[str, Callable[[_Measured, _Setting], Said]] = {
    "mae": _mean_absolute,
    "rmse": _root_mean_square,
    "auc": _ranking,
    "log_loss": _likelihood,
}


def accuracy(evidence: Evidence) -> Said:
    found, model = evidence.held_out, evidence.model
    if not isinstance(found, HeldOut):
        return [UNTESTED], ""
    rows = "later times" if found.order else f"a new {found.by}" if found.by else "new rows"
    baseline = "with the offset alone" if model.design.formula.offsets else "with no predictors"
    if absorbed := model.design.formula.absorbed_labels:
        baseline = "with the fixed effects alone"
        rows += f" of a known {listing(absorbed)}" * (rows == "new rows")
    weighted = model.design.weights is not None
    setting = _Setting(evidence.outcome, rows, weighted, baseline * bool(evidence.predictors))
    own, *_, null = found.table.to_dicts()
    own = own if evidence.predictors else null  # the folds' searches may have chosen more
    said = [
        say(_Measured(own[name], null[name], own[f"{name}_se"]), setting)
        for name, say in SENTENCES.items()
        if _known(own.get(name), null.get(name))
    ]
    if not said:
        return [UNTESTED], ""
    key = [
        "The first screen gives only the digits that the standard errors support.",
        *(source for _, source in said),
        f"The null model is the one {baseline}."
        if evidence.predictors
        else "Its figures are the null model's.",
    ]
    return [line for lines, _ in said for line in lines if line], " ".join(filter(None, key))


def _known(*values: Any) -> bool:
    return all(value is not None and math.isfinite(value) for value in values)
