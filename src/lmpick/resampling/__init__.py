"""The same search repeated on folds, resamples or a noisier response, and what that shows."""

from lmpick.resampling.averaging import Average, average
from lmpick.resampling.curve import choose_by_cv
from lmpick.resampling.inference import Inference, infer
from lmpick.resampling.resamples import Stability, stability
from lmpick.resampling.validation import Validation, validate

__all__ = [
    "Average",
    "Inference",
    "Stability",
    "Validation",
    "average",
    "choose_by_cv",
    "infer",
    "stability",
    "validate",
]
