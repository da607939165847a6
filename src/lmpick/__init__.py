"""Linear regression with R's formulas and numbers, and the proven best subset of predictors."""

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
    from lmpick.api import fit, load, select
    from lmpick.comparison import compare
    from lmpick.explore import Correlations, Description, correlations, describe
    from lmpick.fitted import Fit
    from lmpick.selection.result import Selection
    from lmpick.sources import read, scan

spare_address_space()

__version__ = "0.1.0"

__all__ = [
    "Correlations",
    "DataError",
    "Description",
    "ExecutorError",
    "Fit",
    "FormulaError",
    "LmpickError",
    "LmpickWarning",
    "OptionError",
    "Selection",
    "compare",
    "correlations",
    "describe",
    "fit",
    "load",
    "read",
    "scan",
    "select",
]

# Each name is imported on first use, so that a command or a worker loads only what it needs.
_HOMES = {
    "api": ("fit", "load", "select"),
    "comparison": ("compare",),
    "explore": ("Correlations", "Description", "correlations", "describe"),
    "fitted": ("Fit",),
    "selection.result": ("Selection",),
    "sources": ("read", "scan"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"lmpick.{home}"), name)
    raise AttributeError(f"module 'lmpick' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
