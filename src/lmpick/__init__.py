"""Regression with R's formulas and numbers, and the proven best subset of predictors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lmpick.errors import (
    DataError,
    ExecutorError,
    FormulaError,
    LmpickError,
    LmpickWarning,
    OptionError,
)
from lmpick.limits import spare_address_space

if TYPE_CHECKING:
    from lmpick.api.averaging import average
    from lmpick.api.comparing import compare
    from lmpick.api.exploring import correlations, describe
    from lmpick.api.fitting import fit, load
    from lmpick.api.selecting import select
    from lmpick.api.tabulating import table
    from lmpick.diagnostics.checks import Finding
    from lmpick.diagnostics.variance import ChiSquaredTest
    from lmpick.results.average import Average
    from lmpick.results.box_cox import BoxCox
    from lmpick.results.exploring import Correlations, Description
    from lmpick.results.fit import Fit, FitSummary, Stats
    from lmpick.results.fit_diagnostics import BreuschPagan, DurbinWatson, Findings
    from lmpick.results.fit_groups import GroupEstimates
    from lmpick.results.inference import Inference
    from lmpick.results.paper import PaperTable
    from lmpick.results.selection import Selection
    from lmpick.results.validation import Stability, Validation
    from lmpick.sources import Source, read, scan

spare_address_space()

__version__ = "0.3.0"

__all__ = [
    "Average",
    "BoxCox",
    "BreuschPagan",
    "ChiSquaredTest",
    "Correlations",
    "DataError",
    "Description",
    "DurbinWatson",
    "ExecutorError",
    "Finding",
    "Findings",
    "Fit",
    "FitSummary",
    "FormulaError",
    "GroupEstimates",
    "Inference",
    "LmpickError",
    "LmpickWarning",
    "OptionError",
    "PaperTable",
    "Selection",
    "Source",
    "Stability",
    "Stats",
    "Validation",
    "average",
    "compare",
    "correlations",
    "describe",
    "fit",
    "load",
    "read",
    "scan",
    "select",
    "table",
]

# Each name is imported on first use, so that a command or a worker loads only what it needs.
_HOMES = {
    "api.averaging": ("average",),
    "api.comparing": ("compare",),
    "api.exploring": ("correlations", "describe"),
    "api.fitting": ("fit", "load"),
    "api.selecting": ("select",),
    "api.tabulating": ("table",),
    "diagnostics.checks": ("Finding",),
    "diagnostics.variance": ("ChiSquaredTest",),
    "results.average": ("Average",),
    "results.box_cox": ("BoxCox",),
    "results.exploring": ("Correlations", "Description"),
    "results.fit": ("Fit", "FitSummary", "Stats"),
    "results.fit_diagnostics": ("BreuschPagan", "DurbinWatson", "Findings"),
    "results.fit_groups": ("GroupEstimates",),
    "results.inference": ("Inference",),
    "results.paper": ("PaperTable",),
    "results.selection": ("Selection",),
    "results.validation": ("Stability", "Validation"),
    "sources": ("Source", "read", "scan"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"lmpick.{home}"), name)
    raise AttributeError(f"module 'lmpick' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
