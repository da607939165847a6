"""The usual checks of a regression. Each file here adds its own in a dict, `CHECKS`.

A finding needs both a small p-value and a size that matters, since on many rows every test
rejects. The manual lists the thresholds.
"""

from dataclasses import dataclass

from lmpick.diagnostics.checks.base import Check, Examination, Finding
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
    return Checks(
        {
            name: tuple(one.test(examination))
            for name, one in sorted(CHECKS.items(), key=lambda pair: pair[1].gravity)
            if not (one.needs_residuals and model.exact)
            and one.needs in (None, *model.family.offers)
        }
    )
