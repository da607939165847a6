"""The memory that the compiled kernel works in.

The kernel counts sizes from its root: size k is the root's fixed columns and k more. Each level
of its stack is a node with some columns fixed in and some still free.
"""

from typing import Any

import numpy as np

# numba reads the fields of a numpy record as attributes, which numpy's annotations do not know.
Record = Any

TASK = np.dtype(
    [
        ("depth", np.int64),  # the level in hand; -1 when the subtree is finished
        ("work", np.int64),  # done so far, very roughly in nanoseconds
        ("pause", np.int64),  # the work at which this call returns
        ("nodes", np.int64),
        ("found", np.int64),  # models waiting to be collected
        ("doomed", np.int64),  # units waiting to be dropped
        ("stuck", np.int64),  # the level in hand has to be rebuilt from the QR factor
        ("resting", np.int64),  # the work until which the perspective cut is left untried
        ("size", np.float64),  # of the model that the last relaxation chose
        ("invertible", np.int64),  # otherwise there is only the Gram side
        ("linked", np.int64),  # some columns enter or leave together
        ("eager", np.int64),  # try every bound at every node
        ("tally", np.int64),  # whether the kernel's own finds may lower the cut
        ("each_size", np.int64),
        ("logarithmic", np.int64),
        ("margin", np.float64),  # how far rounding can have moved an RSS
        ("resolution", np.float64),  # an RSS below this is too near the margin
    ]
)

LEVEL = np.dtype(
    [
        ("free", np.int64),
        ("fixed", np.int64),
        ("smallest", np.int64),  # the sizes still worth searching
        ("largest", np.int64),
        ("branch", np.int64),  # the unit fixed by the level below, to be dropped next; or -1
        ("suspect", np.int64),  # a column that may reach the cut, alone or in a pair; or -1
        ("refreshed", np.int64),  # the work done when the ridge was last chosen
        ("fixed_rss", np.float64),  # of the fixed columns alone
        ("full_rss", np.float64),  # of the fixed and the free
        ("price", np.float64),  # what the relaxation charges for a column; 0 before its first use
    ]
)

# A side is the free columns' Gram matrix or its inverse. Its rows:
RIGHT = 0  # the columns' products with the response, or their coefficients
DIAGONAL = 1
MATRIX = 2  # the matrix from here on; only the part below the diagonal is kept up to date

# Loops run down a band of this many rows for each few columns, which keeps them in the cache.
BAND = 32

# A level's notes. The first rows follow the free columns about, and children inherit them.
UNIT = 0
RIDGE = 1  # a diagonal that leaves the Gram matrix positive definite when subtracted
POINT = 2  # the relaxation's solution
SHARE = 3  # the column's share of its unit's price; 1 on average
COLUMN_NOTES = 4
LOWER = 4  # by size, a lower bound on the RSS
NOTES = 5

# Rows of the table that all levels share. By size:
CUT = 0  # the RSS that a model must not exceed, margin included
SLOPE = 1
PENALTY = 2
# By unit:
WIDTHS = 3  # its number of columns
BY_UNIT = 4
# By free column of the level in hand:
COST = 5  # what dropping it adds to the RSS
MERIT = 6  # as the column to branch on
WEIGHT = 7  # the most that it can gain in the perspective cut
USE = 8  # how far, from 0 to 1, the relaxation includes it
SLACK = 9  # its product with the relaxation's residual
THRESHOLD = 10
STEEP = 11
FLAT = 12
SCRATCH = 13
# Lists of units:
TRAIL = 14  # of each fixed column
DOOMED = 15  # about to be dropped
SHARED = 16

# A found model is a row of these, then the unit of each of its columns.
FOUND_RSS = 0
FOUND_SIZE = 1
FOUND_UNITS = 2
