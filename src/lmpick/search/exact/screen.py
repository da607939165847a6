"""Bounds on PRESS, which spare most models its exact computation."""

import functools
from collections.abc import Callable

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.linalg.echelon import echelon
from lmpick.linalg.solve import FULL_LEVERAGE
from lmpick.linalg.triangle import invert
from lmpick.search.exact.catalogue import NOISE
from lmpick.search.exact.compiled import WIDTH, aligned, entry_point, padded
from lmpick.search.exact.kernel.press import screen
from lmpick.search.press import Press

SURELY_FULL = (1 + FULL_LEVERAGE) / 2
MOST_PRODUCTS = 2 * 10**8  # for the closer of the two bounds on the cross term
MOST_CELLS = 2**21  # in a subtree's rows, for any surcharge
WORST_CONDITION = 1e6  # likewise


@functools.cache
def screener() -> Callable[..., int]:
    arguments = (*[np.empty((1, 1))] * 5, np.empty(1, np.int64), np.empty(1), 0, 0.0, 0, 0.0, 0)
    return entry_point(screen, arguments, "the search by PRESS")


class Screen:
    """Raises the RSS of the kernel's finds in one subtree as far as their PRESS allows."""

    def __init__(
        self, press: Press, fixed: Ints, free: Ints, largest: int, surcharges: Floats
    ) -> None:
        count, deepest = len(press.rows), len(fixed) + largest + 1
        rows = -(-count // WIDTH) * WIDTH
        self._length = padded(rows + deepest)
        columns = aligned(len(fixed) + len(free), self._length)
        columns[:, :count] = press.rows[:, np.concatenate([fixed, free])].T
        basis, residuals, leverages = aligned(3, deepest, self._length)
        residuals[0, :count], leverages[0, :count] = press.rows[:, -1], press.base_leverage
        path = np.full(deepest, -1, dtype=np.int64)
        tables = columns, basis, residuals, leverages, path, surcharges
        response = float(np.linalg.norm(press.rows[:, -1]))
        self._arguments = *tables, len(fixed), SURELY_FULL, rows, response
        self.work_per_model = self._length * (deepest + 4) // 2

    def apply(self, found: Floats, work: int) -> int:
        """Screen the first finds, for about this much work. Return how many."""
        return screener()(found, *self._arguments, 2 * work // self._length)


def surcharge_work(rows: int, columns: int) -> int:
    return (
        1_000_000
        + rows * columns * (columns + 40) // 4
        + min(rows * columns**3, MOST_PRODUCTS) // 30
    )


def surcharges(press: Press, fixed: Ints, free: Ints, cut: Floats) -> Floats:
    """By the number of free columns added: how much PRESS exceeds the RSS, if it is under the cut.

    Let h be the leverage of the fixed columns, and g that which k free ones add. A row's weight in
    PRESS is convex in g, and so at least `1 + a + b g`. Its residual is e + d, where e is that of
    all the columns and |d|² is the RSS beyond theirs. So the excess is at least

        sum(a e²) + sum(b g e²) + 2 sum((a + b g) e d)

    With Q a basis of the free columns, the second sum is at least the k least eigenvalues of
    `Q' diag(b e²) Q`. The third is a multiple of |d|, which the cut limits.
    """
    problem, columns, none = press.problem, np.concatenate([fixed, free]), np.zeros(len(cut))
    if problem.n * len(columns) > MOST_CELLS:
        return none
    reduced = echelon(problem.matrix[:, columns], NOISE * problem.tolerances[columns])
    inverse, base = invert(reduced.triangle), int(np.sum(reduced.kept < len(fixed)))
    if base < len(fixed) or base == reduced.rank or np.linalg.norm(inverse) > WORST_CONDITION:
        return none
    basis, y = press.rows[:, columns[reduced.kept]] @ inverse, press.rows[:, -1]
    qty, q = y @ basis, basis[:, base:]
    e, leverage = y - basis @ qty, np.einsum("ij,ij->i", basis[:, :base], basis[:, :base])
    weight = 1 / np.maximum(1 + 1e-8 - press.base_leverage - leverage, 1e-3)
    weight = np.maximum(weight, 1.0)
    a, b, count = weight**2 - 1, 2 * weight**3, q.shape[1]
    sizes = np.minimum(np.arange(len(cut)), count)
    values = np.linalg.eigvalsh((q * (b * e * e)[:, None]).T @ q)
    spent = np.append(0.0, np.maximum(values, 0.0).cumsum())[sizes]
    # A model's RSS is at most that of the fixed columns, and at most its PRESS.
    room = cut - e @ e
    longest = np.sqrt(np.clip(room, 0.0, qty[base:] @ qty[base:]))
    # By Cauchy and Schwarz, with g at most that of all the free columns.
    reach = np.sqrt(np.max(b * np.einsum("ij,ij->i", q, q)))
    cross = _cross_norm(q, b * e) * np.sqrt(sizes)
    for _ in range(3):  # each surcharge limits |d| further
        rough = np.maximum(np.sqrt(spent) - reach * longest, 0.0) ** 2
        added = np.fmax(rough, spent - 2 * cross * longest)
        excess = np.maximum(a @ (e * e) - 2 * np.linalg.norm((a * e) @ q) * longest, 0.0) + added
        longest = np.minimum(longest, np.sqrt(np.maximum(room - excess, 0.0)))
    # The residuals err by the condition number times the rounding of the response.
    error = 1e-14 * np.linalg.norm(inverse) * np.linalg.norm(y) * weight.max() ** 3
    safe: Floats = excess * (1 - 1e-4) - error * (error + 8 * np.linalg.norm(e))
    return np.maximum(safe, 0.0)


def _cross_norm(q: Floats, values: Floats) -> float:
    """The norm of the map from a symmetric P to `Q' (values * diag(Q P Q'))`; NaN if too dear."""
    rows, count = q.shape
    if rows * count**3 > MOST_PRODUCTS:
        return np.nan
    weighted, gram = q * values[:, None], np.zeros((count, count))
    for column in range(count):
        # The entries of P from this one on. Those off the diagonal count twice.
        part = (weighted * q[:, column, None]).T @ q[:, column:]
        gram += 2 * part @ part.T - np.outer(part[:, 0], part[:, 0])
    return float(np.sqrt(np.linalg.eigvalsh(gram)[-1]))
