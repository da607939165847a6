"""Linear regression with R's formulas and numbers, and the proven best subset of predictors."""

from lmpick.api import fit, load, select
from lmpick.comparison import compare
from lmpick.errors import DataError, FormulaError, LmpickError, LmpickWarning, OptionError
from lmpick.fitted import Fit
from lmpick.selection.result import Selection
from lmpick.sources import read, scan

__version__ = "0.1.0"

__all__ = [
    "DataError",
    "Fit",
    "FormulaError",
    "LmpickError",
    "LmpickWarning",
    "OptionError",
    "Selection",
    "compare",
    "fit",
    "load",
    "read",
    "scan",
    "select",
]
