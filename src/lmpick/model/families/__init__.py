"""The families. Each file here adds its own in a dict, `FAMILIES`.

Nothing outside this package tests a family's name. It asks the family instead.
"""

from lmpick.model.families.base import Family, Statistics, Totals
from lmpick.model.families.gaussian import GAUSSIAN
from lmpick.registry import collected

__all__ = ["FAMILIES", "USUAL", "Family", "Statistics", "Totals"]

FAMILIES: dict[str, Family] = collected(__name__, "FAMILIES")
USUAL = GAUSSIAN
