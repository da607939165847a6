"""The memory that the compiled branch and bound works in.

The kernel counts sizes from its root: size k is the root's fixed columns and k more. Each level
of its stack is a node with some columns fixed in and some still free. Every RSS that it holds is
a lower bound, with the allowance for rounding already taken off.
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
        ("stuck", np.int64),  # why the level in hand cannot go on, or 0
        ("resting", np.int64),  # the work until which the perspective cut is left untried
        ("eager", np.int64),  # try every bound at every node
        ("tally", np.int64),  # whether the kernel's own finds may lower the cut
        ("each_size", np.int64),
        ("logarithmic", np.int64),
        ("top", np.int64),  # how many rivals each contest keeps
        ("largest", np.int64),  # of the root's live sizes
        ("columns", np.int64),  # free at the root
        ("rows", np.int64),  # of the root's factor
        ("n", np.float64),  # rows of data
        ("exact_rss", np.float64),  # a fit this close may be exact
        ("length_error", np.float64),  # how far QR can err in the length of a residual
        ("safe_rounding", np.float64),  # the relative error that cross-products may bring
    ]
)
UNSAFE, FULL = 1, 2  # stuck: the node needs a fresh QR, or the stack has no room left

LEVEL = np.dtype(
    [
        ("form", np.int64),
        ("offset", np.int64),  # where its tables start
        ("stride", np.int64),  # the length of their rows
        ("free", np.int64),
        ("fixed", np.int64),
        ("smallest", np.int64),  # the sizes still worth searching
        ("largest", np.int64),
        ("links", np.int64),  # how many of the links may still join two free units
        ("wide", np.int64),  # whether a free unit may still have several columns
        ("branch", np.int64),  # the unit fixed by the level below, to be dropped next; or -1
        ("top", np.int64),  # of a factor: the rows of coefficients on the fixed columns
        ("rank", np.int64),  # and the rows below them
        ("worth_fitting", np.int64),  # on a deviance: with more free columns a fit bounds nothing
        ("fixed_rss", np.float64),  # of the fixed columns alone
        ("full_rss", np.float64),  # of the fixed and the free
        ("beyond", np.float64),  # of a factor: the response's square outside its rows
        ("condition", np.float64),  # and how near the fixed columns are to their tolerances, at 1
        ("margin", np.float64),  # what was taken off each RSS for rounding
        ("resolution", np.float64),  # an RSS below this is too near the margin
        ("price", np.float64),  # what the relaxation charges for a column; 0 before its first use
        ("drift", np.float64),  # the relative rounding in the `room` table; infinite if it is stale
    ]
)
# The forms of a level.
GRAM_ONLY = 0  # no inverse exists, and the few additions that are left are all tried
TWO_SIDED = 1  # the Gram matrix G, its inverse, and `room`, the inverse of G - D
FACTOR = 2  # cross-products are unsafe: the rows of a triangular factor follow those three

# A side is one of the three symmetric matrices. Its rows:
RIGHT = 0  # the columns' products with the response, or their coefficients
DIAGONAL = 1
MATRIX = 2  # the matrix from here on

# Loops run down a band of this many rows for each few columns, which keeps them in the cache.
BAND = 64
# A pass over a node's columns takes the cube of this in operations, and cannot be interrupted.
WIDEST = 640
LONGEST_STRIDE = 648  # of so many columns and the response

# A level's notes. The first rows follow the free columns about, and children inherit them.
UNIT = 0
COLUMN = 1  # its place among the root's
RIDGE = 2  # a diagonal D that leaves the Gram matrix positive definite when subtracted
POINT = 3  # the relaxation's solution
SHARE = 4  # the multiple of the price that it pays
HEIGHT = 5  # in a factor, the rows that it reaches
NOISE = 6  # less than this of it is rounding
TOLERANCE = 7  # and more than this surely adds to the rank
COLUMN_NOTES = 8
LOWER = 8  # by size, a lower bound on the RSS
NOTES = 9

# Rows of the table that all levels share. By size:
CUT = 0  # the RSS that a model must not exceed
SLOPE = 1
PENALTY = 2
LAST_WEIGHT = 3  # in the perspective cut, the least of the weights that a model of this size takes
LEEWAY = 4  # and the distance from its bound to the cut
# By unit:
WIDTHS = 5  # its number of free columns
SUMS = 6
PAID = 7  # of its own price and of others', in columns
RETAINED = 8  # of its own
RATES = 9
OWN_PART = 10
ALL_PARTS = 11
# By free column of the level in hand:
COST = 12  # what dropping it adds to the RSS
MERIT = 13  # as the column to branch on
WEIGHT = 14  # the most that it can gain in the perspective cut
USE = 15  # how far, from 0 to 1, the relaxation includes it
SLACK = 16  # its product with the relaxation's residual
THRESHOLD = 17
STEEP = 18
FLAT = 19
SCRATCH = 20
SCRATCH_2 = 21
STAYS = 22  # in a factor, whether it is to be kept
IN_BASIS = 23  # and whether it adds to the columns before it
# Lists:
BASIS = 24  # the column that each row of a factor begins with
TRAIL = 25  # the fixed columns, by their place among the root's
DOOMED = 26  # the units about to be dropped
# Four changes of rank one that wait to be made, and each times its factor:
UPDATES = 27
SCALED_UPDATES = 31
SHARED = 35

# A link is a column of its own table: one unit needs another, and pays a part of its price.
NEEDING, NEEDED, PART = range(3)

# A found model is a row of these, then its part of the trail.
FOUND_RSS = 0
FOUND_SIZE = 1
FOUND_COLUMNS = 2
