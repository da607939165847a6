"""A binomial response that is given as two columns of counts."""

import numpy as np

from lmpick.design.functions.base import Function, Use
from lmpick.design.values import Numbers


def _cbind(use: Use) -> Numbers:
    return Numbers(np.column_stack([use.numbers("successes"), use.numbers("failures")]))


FUNCTIONS = {"cbind": Function(("successes", "failures"), _cbind)}
