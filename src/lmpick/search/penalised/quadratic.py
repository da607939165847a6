"""A quadratic in the coefficients, minimised under the elastic net's penalty."""

from dataclasses import dataclass

import numpy as np

from lmpick.arrays import Bools, Floats, Ints
from lmpick.search.penalised.squares import Gram, Squares, spectrum

STRIDE = 8  # penalties that share a working set of columns
SPARE = 200  # columns in a working set, besides those that are in the model


@dataclass(frozen=True)
class Quadratic:
    """b'Gb / 2 - cross'b, in terms of the penalised columns alone.

    Those are scaled, and the free ones are projected out of them.
    """

    squares: Squares
    width: int
    penalised: Ints
    scales: Floats  # a coefficient, over the one that is penalised
    free: Ints
    inverse: Floats  # of the free columns' own cross-products
    mixes: Floats  # the regression of each penalised column on the free ones
    rank: int  # of the free ones

    @staticmethod
    def of(squares: Squares, weight: float, scales: Floats, is_free: Bools) -> "Quadratic":
        """G is `squares / weight`. A column whose scale is zero is left out."""
        penalised, free = (np.flatnonzero((scales > 0) & own) for own in (~is_free, is_free))
        units = scales / np.sqrt(weight)
        lines = np.zeros((len(free), len(scales)))
        lines[np.arange(len(free)), free] = units[free]
        products = squares.times(lines) * units
        sizes, axes = spectrum(products[:, free])
        inverse, shared = (axes / sizes) @ axes.T, products[:, penalised]
        mixes, others = inverse @ shared, squares.taken(free, units[free])
        return Quadratic(
            squares.taken(penalised, units[penalised]).beyond(others, mixes, shared),
            len(scales),
            penalised,
            scales[penalised],
            free,
            inverse * scales[free] * scales[free, None],
            mixes * scales[free, None],
            len(sizes),
        )

    def reduced(self, cross: Floats) -> Floats:
        """What the penalised columns have of it, once the free ones are fitted."""
        return cross[self.penalised] * self.scales - cross[self.free] @ self.mixes

    def restored(self, cross: Floats, lines: Floats) -> Floats:
        """All coefficients in their own units, from the penalised ones."""
        found = np.zeros((len(lines), self.width))
        found[:, self.penalised] = lines * self.scales
        found[:, self.free] = self.inverse @ cross[self.free] - lines @ self.mixes.T
        return found

    def minima(self, cross: Floats, penalties: Floats, mixture: float, start: Floats) -> Floats:
        """A line of coefficients for each penalty. They fall, and `start` is near the first."""
        squares, own = self.squares, self.reduced(cross)
        l1, l2 = penalties * mixture, penalties * (1 - mixture)
        if not l1.any():
            return self.restored(cross, squares.ridge(own, l2))
        start = start[self.penalised] / self.scales
        if isinstance(squares, Gram):
            return self.restored(cross, descend(squares.matrix, own, l1, l2, start))
        return self.restored(cross, _by_working_sets(squares, own, l1, l2, start))


def descend(gram: Floats, cross: Floats, l1: Floats, l2: Floats, start: Floats) -> Floats:
    from lmpick.search.penalised import active_set  # numba loads slowly

    return active_set.descend(gram, cross, l1, l2, start)


def working_set(inside: Bools, pull: Floats, spare: int = SPARE) -> Ints:
    """The columns that are inside, and those that are most strongly pulled in."""
    count = min(int(inside.sum()) + spare, len(pull))
    return np.sort(np.argpartition(np.where(inside, -np.inf, -pull), count - 1)[:count])


def _by_working_sets(squares: Squares, cross: Floats, l1: Floats, l2: Floats, b: Floats) -> Floats:
    """Solve on the likely columns, and go back to any penalty at which another should be in."""
    found, done = np.zeros((len(l1), len(cross))), 0
    inside, pull = b != 0, np.abs(cross - squares.times(b))
    while done < len(l1):
        columns, some = working_set(inside, pull), slice(done, done + STRIDE)
        found[some] = 0.0
        found[some, columns] = descend(
            squares.among(columns), cross[columns], l1[some], l2[some], b[columns]
        )
        pulls = np.abs(cross - squares.times(found[some]))
        missed = pulls > l1[some, None] * (1 + 1e-12)
        missed[:, columns] = False
        sound = int(np.argmax(np.append(missed.any(axis=1), True)))
        last = min(sound, len(pulls) - 1)
        b, pull, done = found[done + last].copy(), pulls[-1], done + sound
        inside = b != 0
        if not sound:  # the set must grow, or it could go round in circles
            inside[columns], pull = True, pulls[0]
    return found
