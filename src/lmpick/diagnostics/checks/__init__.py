"""The usual checks of a regression. Each file here adds its own in a dict, `CHECKS`.

A finding needs both a small p-value and a size that matters, since on many rows every test
rejects. The manual lists the thresholds.
"""

from dataclasses import dataclass

from lmpick.diagnostics.checks.base import Check, Examination, Finding
from lmpick.diagnostics.checks.columns import too_many_columns
from lmpick.model.record import Model
from lmpick.registry import collected

__all__ = ["CHECKS", "Check", "Checks", "Finding", "check"]

CHECKS: dict[str, Check] = collected(__name__, "CHECKS")


@dataclass(frozen=True)
class Checks:
    by_name: dict[str, tuple[Finding, ...]]  # of each check that was made, the gravest first

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for own in self.by_name.values() for finding in own)


def check(model: Model) -> Checks:
    examination = Examination(model)
    model.data("check")
    if model.saturated:  # every other finding would only follow from this
        found = Finding("too_few_rows", too_many_columns(model), 1.0)
        return Checks({"too_few_rows": (found,)})
    return Checks(
        {
            name: tuple(one.test(examination))
            for name, one in sorted(CHECKS.items(), key=lambda pair: pair[1].gravity)
            if not (one.needs_residuals and model.exact)
            and one.needs in (None, *model.family.offers)
            and (one.of_the_data or not model.design.penalised)
            and one.possible(examination)
        }
    )
