"""The results that are pandas frames. They stand apart, so that pandas is imported only if used."""

from typing import Any, ClassVar

import pandas as pd

from lmpick.results.exploring import Correlations
from lmpick.results.fit_groups import GroupEstimates
from lmpick.results.frames import PrintedFrame
from lmpick.results.validation import Validation


class PandasResult(pd.DataFrame):  # type: ignore[misc]
    _plain: ClassVar[Any] = pd.DataFrame


class PandasCorrelations(Correlations, PandasResult):
    pass


class PandasGroupEstimates(GroupEstimates, PandasResult):
    pass


class PandasPrintedFrame(PrintedFrame, PandasResult):
    pass


class PandasValidation(Validation, PandasResult):
    pass
