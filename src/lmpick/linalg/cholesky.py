"""R from cross-products, where that is as good as Householder QR, which takes twice the work.

With columns of length 1, rounding changes the cross-products C by a few units of 1e-16. So it
changes the sum of squares of any combination of the columns by that much, times the norm of the
inverse of C, relative to itself. That norm is at most the sum of the variance inflation factors.
While the sum is small, every residual sum of squares of every submodel therefore keeps about
twelve digits, and no column can be near a rank tolerance. Sums of squares add, so this holds for
merged blocks too.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from lmpick.arrays import Floats, Ints

MOST_INFLATION = 1e4
MOST_RESPONSE_INFLATION = 1e3
SQUARES_BETWEEN = 1e-250, 1e250  # beyond these, products may have underflowed or overflowed

# Given a combination of the columns, the products of its rows with each column and with itself.
Remeasure = Callable[[Floats], tuple[Floats, float]]


def cholesky_root(
    products: Floats, squares: Floats, are_zero: Callable[[Ints], bool], remeasure: Remeasure
) -> Floats | None:
    """R of columns that end with the response, or None if their conditioning forbids it.

    The rounding of `products` is relative to `squares`, which is their diagonal unless they were
    found by subtraction. A column of zeros, as an absent level gives, is passed over.
    """
    low, high = SQUARES_BETWEEN
    usable = (squares > low) & (squares < high)
    live, unusable = np.flatnonzero(usable[:-1]), np.flatnonzero(~usable)
    if not (usable[-1] and len(live)) or (len(unusable) and not are_zero(unusable)):
        return None
    scales = np.sqrt(squares[live])
    own = np.ix_(live, live) if len(unusable) else np.s_[:-1, :-1]
    upper, failed = lapack.dpotrf(products[own] / np.outer(scales, scales))
    if failed:
        return None
    inverse = lapack.dtrtri(upper)[0]
    if not np.einsum("ij,ij", inverse, inverse) <= MOST_INFLATION:
        return None

    qty = (products[live, -1] / scales) @ inverse
    slopes, rss = inverse @ qty, products[-1, -1] - qty @ qty
    if squares[-1] + slopes @ slopes > MOST_RESPONSE_INFLATION * rss:
        # A close fit. Its residuals are nearly orthogonal to the columns, so they lose nothing.
        combination = np.zeros(len(squares))
        combination[live], combination[-1] = -slopes / scales, 1.0
        cross, square = remeasure(combination)
        step = (cross[live] / scales) @ inverse
        qty, rss = upper @ slopes + step, max(square - step @ step, 0.0)
    root = np.zeros_like(products, order="F")
    root[own] = upper * scales
    root[live, -1], root[-1, -1] = qty, np.sqrt(rss)
    return root
