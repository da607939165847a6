"""The families. Each file here adds its own in a dict, `FAMILIES`.

Nothing outside this package tests a family's name. It asks the family instead.
"""

from lmpick.design.design import Design
from lmpick.errors import OptionError, listing
from lmpick.formula.syntax import spell
from lmpick.model.families.base import Family, Statistics, Totals
from lmpick.model.families.binomial import BINOMIAL
from lmpick.model.families.gaussian import GAUSSIAN
from lmpick.passes.options import ModelOptions
from lmpick.registry import collected

__all__ = ["FAMILIES", "FOR_EVENTS", "USUAL", "Family", "Statistics", "Totals", "family_of"]

FAMILIES: dict[str, Family] = collected(__name__, "FAMILIES")
USUAL, FOR_EVENTS = GAUSSIAN, BINOMIAL  # where the user names none


def named_family(options: ModelOptions) -> Family | None:
    if options.family is None:
        return None
    if not isinstance(options.family, str) or options.family not in FAMILIES:
        choices = listing(sorted(FAMILIES), 10)
        hint = ' For a quasi-likelihood, name its family with robust="HC0" (--robust HC0).'
        hint *= str(options.family).startswith("quasi")
        raise OptionError(f"family cannot be {options.family!r}. The choices are {choices}.{hint}")
    return FAMILIES[options.family]


def family_of(options: ModelOptions, design: Design) -> Family:
    events = design.outcomes is not None or design.has_trials
    family = named_family(options) or (FOR_EVENTS if events else USUAL)
    if events:
        kind = "of successes and failures" if design.has_trials else "of two levels"
        family.require("events", f"A response {kind}, as {spell(design.formula.response)} is,")
    if design.formula.absorbed and "absorbing" not in family.offers:
        written = " + ".join(f"factor({label})" for label in design.formula.absorbing)
        raise OptionError(
            f"Factors after '|' are absorbed in least squares only, and this model is "
            f"{family.name}. Write them as terms: {written}."
        )
    if options.firth:
        family.require("firth", "firth")
    return family
