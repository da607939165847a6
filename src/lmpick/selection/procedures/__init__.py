"""The values of `method`. Each file here adds its own in a dict, `PROCEDURES`.

An entry checks the options before any row is read, and gives the function that runs on the data.
"""

from collections.abc import Callable
from typing import Any

from lmpick.formula.terms import Terms
from lmpick.passes.dataset import Dataset
from lmpick.passes.options import ModelOptions
from lmpick.registry import collected
from lmpick.search.options import SearchOptions
from lmpick.selection.result import SearchResult

Prepare = Callable[[SearchOptions, ModelOptions], Callable[[Dataset, Terms], SearchResult]]

PROCEDURES: dict[str, Prepare] = collected(__name__, "PROCEDURES")
# By method, the values of the model's options where the user gives none.
IMPLIED: dict[str, dict[str, Any]] = collected(__name__, "IMPLIED")
