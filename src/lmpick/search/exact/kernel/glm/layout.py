"""The memory that fits a logistic or Poisson model, beside that of the tree.

Half a row's deviance is `trials * b(eta) - successes * eta + saturated`, where b is
`log(1 + exp(eta))` or `exp(eta)`. The design is a table with a row for each of its columns, all of
length 1. The columns of the model in hand are moved to its first places.
"""

from typing import NamedTuple

import numpy as np

from lmpick.search.exact.compiled import WIDTH, Table
from lmpick.search.exact.kernel.layout import HEIGHT, Record

FIT = np.dtype(
    [
        ("poisson", np.int64),
        ("measuring", np.int64),  # only fit the model in hand, to full precision
        ("length", np.int64),  # the rows of data, padded to a multiple of STRIP
        ("columns", np.int64),  # in the design
        ("base", np.int64),  # the first so many are in every model
        ("count", np.int64),  # the first so many are in the model in hand
        ("links", np.int64),  # pairs of units of which one needs the other
        ("current", np.int64),  # whether the fit is that of the level in hand
        ("checked", np.int64),  # whether the rows have borne out its dependences
        ("intercept", np.float64),  # the first coefficient at a cold start
        ("cold_deviance", np.float64),  # and the deviance there
        ("negligible", np.float64),  # a row with less deviance and weight than this is set aside
        ("epsilon", np.float64),  # the relative rounding of a sum over the rows
        ("column_error", np.float64),  # how far a column may be from what it stands for
        ("travel", np.float64),  # the sum of the sizes of all that was added to the coefficients
        ("retention", np.float64),  # the share of a quadratic's cut that is expected to hold
    ]
)

# A weighted least-squares problem that stands in for the deviance: Newton's, or that of the cut.
SYSTEM = np.dtype(
    [
        ("deviance", np.float64),
        ("kept_deviance", np.float64),  # of the rows that are not set aside
        ("magnitude", np.float64),  # of the terms that were summed for it
        ("residual_length", np.float64),
        ("decrement", np.float64),  # what its step takes off the deviance
        ("step_length", np.float64),  # a bound on the terms in X'WX times that step
        ("rounding", np.float64),  # relative, in its inverse; infinite if it is of no use
        ("spread", np.float64),  # the sum of the coefficients' standard errors
    ]
)
NEWTON, DAMPED = 0, 1


class Space(NamedTuple):
    """What nearly every function works on."""

    task: Record
    fit: Record
    x: Table  # the design
    places: Table
    shared: Table  # as in the tree for least squares


STRIP = 2 * WIDTH  # rows of data that the widest loop takes at a time
BLOCK = 512  # and that stay in the cache while their cross-products are summed

# Rows of a system's table by row of data.
SUCCESSES = 0
TRIALS = 1
SATURATED = 2
OFFSET = 3
ETA = 4
RESIDUAL = 5
PER_MEAN = 6  # 1 / mean
PER_REST = 7  # 1 / (trials - mean); 0 for Poisson
DAMPING = 8  # the cut's weight over Newton's
FALL = 9  # the least and the most that dropping columns adds to eta
RISE = 10
WEIGHTS = 11
STEP = 12  # what the system's step adds to eta
WEIGHTED = 13  # four columns times the weights
ROWS = 17

# Rows of the table by place in the design.
COLUMN_AT = 0
BETA = 1
BASIC = 2  # 1 if it adds to the columns before it, on the rows that are not set aside
UNIQUE = 3  # 1 if it is in no dependence there
SQUARE = 4
DIRECTION = 5
LEAVING = 6
# By column:
PLACE = 7
WANTED = 8
COLUMN_NOISE = 9
# And the coefficients of the series for a logarithm:
SERIES = 10
PLACES = 11
SERIES_TERMS = 16

# The square tables, after those of the two systems.
GRAM, INVERSE, ROOM, SCRATCH_SQUARE, DIRECTIONS = range(2, 7)
SQUARES = 7

PRIOR = HEIGHT  # in a level's notes: what dropping a column is known to cost, at the best model
