"""Linear regression with R's formulas and numbers, and the proven best subset of predictors."""

from lmpick.api import fit, load, select
from lmpick.comparison import compare
from lmpick.errors import (
    DataError,
    ExecutorError,
    FormulaError,
    LmpickError,
    LmpickWarning,
    OptionError,
)
from lmpick.explore import Correlations, Description, correlations, describe
from lmpick.fitted import Fit
from lmpick.selection.result import Selection
from lmpick.sources import read, scan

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
