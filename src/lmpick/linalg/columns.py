"""The columns of some rows, with factors held as codes and not as dummies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmpick.arrays import Floats, Ints

Selector = Ints | slice  # of rows
NOWHERE = -1  # the column of a code that has none, such as a baseline
FEWEST_CODED = 16
CACHED_CELLS = 2**20
FEW_ROWS = 2048  # on fewer, one call for all vectors is quicker than one for each


@dataclass(frozen=True)
class Coded:
    """Columns of which each row touches at most one: a factor, or a number within a factor."""

    columns: Ints  # for each code, its column or NOWHERE
    codes: Ints  # for each row
    heights: Floats | None = None  # each row's value in its column, if that is not 1

    @cached_property
    def live(self) -> Ints:
        """The codes that have a column."""
        return np.flatnonzero(self.columns != NOWHERE)

    def scaled(self, values: Floats) -> Floats:
        return values if self.heights is None else (values.T * self.heights).T

    def sums(self, values: Floats) -> Floats:
        """For each code, its column's product with a vector."""
        return sums_by(self.codes, len(self.columns), self.scaled(values))

    def sums_within(self, groups: Ints, count: int, values: Floats) -> Floats:
        """The same within each group of rows, which gives a row of the result."""
        size = len(self.columns)
        cells = sums_by(groups * size + self.codes, count * size, self.scaled(values))
        return cells.reshape(count, size)

    def take(self, rows: Selector) -> "Coded":
        heights = None if self.heights is None else self.heights[rows]
        return Coded(self.columns, self.codes[rows], heights)


@dataclass(frozen=True)
class Columns:
    """A matrix. Its vectors may be views of the caller's data, so nothing here writes to them."""

    height: int
    width: int
    places: Ints  # the column of each vector, in rising order
    vectors: Sequence[Floats] | Floats
    coded: tuple[Coded, ...] = ()

    @staticmethod
    def of(matrix: Floats) -> "Columns":
        height, width = matrix.shape
        return Columns(height, width, np.arange(width), matrix.T)

    @staticmethod
    def stacked(parts: "Sequence[Columns]") -> "Columns":
        """The rows of all, which are coded alike."""
        coded = tuple(
            Coded(
                same[0].columns,
                np.concatenate([term.codes for term in same]),
                joined([term.heights for term in same]),
            )
            for same in zip(*(part.coded for part in parts), strict=True)
        )
        vectors = np.hstack([part.numbers for part in parts])
        return replace(parts[0], height=vectors.shape[1], vectors=vectors, coded=coded)

    def __len__(self) -> int:
        return self.height

    @cached_property
    def numbers(self) -> Floats:
        """The vectors, as the rows of one array."""
        return np.asarray(self.vectors, dtype=np.float64).reshape(len(self.places), self.height)

    @property
    def coded_width(self) -> int:
        return self.width - len(self.places)

    @property
    def mostly_coded(self) -> bool:
        """Whether work on the codes is quicker than BLAS on dummies."""
        return self.coded_width >= FEWEST_CODED + len(self.places) // 2

    def take(self, rows: Selector) -> "Columns":
        vectors: Sequence[Floats] | Floats
        if isinstance(rows, slice):
            height, own = len(range(self.height)[rows]), self.vectors
            vectors = own[:, rows] if isinstance(own, np.ndarray) else [v[rows] for v in own]
        elif isinstance(self.vectors, np.ndarray) or len(rows) < FEW_ROWS:
            height, vectors = len(rows), self.numbers.take(rows, axis=1)
        else:
            height, vectors = len(rows), np.empty((len(self.places), len(rows)))
            for vector, out in zip(self.vectors, vectors, strict=True):
                vector.take(rows, out=out, mode="wrap")  # "raise" would buffer
        coded = tuple(term.take(rows) for term in self.coded)
        return Columns(height, self.width, self.places, vectors, coded)

    def select(self, columns: Sequence[int] | Ints) -> "Columns":
        """These different columns, in this order."""
        new = np.full(self.width + 1, NOWHERE)  # NOWHERE indexes the last, and so stays
        new[np.asarray(columns, dtype=np.int64)] = np.arange(len(columns))
        if np.array_equal(new[:-1], np.arange(self.width)):
            return self
        places = new[self.places]
        order = np.argsort(places)[np.count_nonzero(places == NOWHERE) :]
        coded = (replace(term, columns=new[term.columns]) for term in self.coded)
        kept = tuple(term for term in coded if len(term.live))
        vectors = [self.vectors[index] for index in order]
        return Columns(self.height, len(columns), places[order], vectors, kept)

    def between(self, before: Sequence[Floats], after: Sequence[Floats]) -> "Columns":
        """With more vectors on either side."""
        shift, end = len(before), len(before) + self.width
        places = np.r_[:shift, self.places + shift, end : end + len(after)]
        coded = tuple(
            replace(term, columns=np.where(term.columns == NOWHERE, NOWHERE, term.columns + shift))
            for term in self.coded
        )
        vectors = [*before, *self.vectors, *after]
        return Columns(self.height, end + len(after), places, vectors, coded)

    def dense(self) -> Floats:
        return self.write(np.empty((self.height, self.width), order="F"))

    def write(self, out: Floats, origin: Floats | None = None) -> Floats:
        """Put `X - origin` in `out`, which is quickest in Fortran order."""
        shift = np.zeros(self.width) if origin is None else origin
        if self.coded_width:
            out[:] = 0.0 - shift
        elif isinstance(self.vectors, np.ndarray):
            return np.subtract(self.vectors.T, shift, out=out)
        for place, vector in zip(self.places.tolist(), self.vectors, strict=True):
            np.subtract(vector, shift[place], out=out[:, place])
        for term in self.coded:
            columns = term.columns[term.codes]
            (rows,) = (columns != NOWHERE).nonzero()
            heights, columns = 1.0 if term.heights is None else term.heights[rows], columns[rows]
            out[rows, columns] = heights - shift[columns]
        return out

    def shifted(self, origin: Floats | None) -> Floats:
        """`numbers`, less their origins."""
        if origin is None:
            return self.numbers
        plain = Columns(self.height, len(self.places), np.arange(len(self.places)), self.vectors)
        return plain.write(np.empty((len(self.places), self.height)).T, origin[self.places]).T

    def times(self, coefficients: Floats, origin: Floats | None = None) -> Floats:
        """`(X - origin) @ coefficients`, for a vector or a matrix."""
        # BLAS is quicker with the rows last, and the codes with the rows first.
        own, shape = coefficients[self.places].T.copy(), (self.height, *coefficients.shape[1:])
        product = np.empty(shape, order="C" if self.mostly_coded else "F")
        step = max(FEW_ROWS, CACHED_CELLS // (len(self.places) + 1))
        later = origin is not None and self._lies_near(origin)
        for start in range(0, self.height, step):
            rows = slice(start, start + step)
            some = self if self.height <= step else replace(self, coded=()).take(rows)
            np.matmul(own, some.shifted(None if later else origin), out=product[rows].T)
        if origin is not None and later:
            product -= own @ origin[self.places]
        for term in self.coded:
            places = term.columns[term.live]
            table = np.zeros((len(term.columns), *coefficients.shape[1:]))
            table[term.live] = coefficients[places]
            product += term.scaled(table.take(term.codes, axis=0))
            if origin is not None:
                product -= origin[places] @ coefficients[places]
        return product

    def _lies_near(self, origin: Floats) -> bool:
        """Whether a product can be shifted afterwards, which saves a copy and costs no digit."""
        if not isinstance(self.vectors, np.ndarray) or self.height < FEW_ROWS:
            return False
        own = origin[self.places, None]
        return bool(
            np.all(np.abs(own) <= np.abs(self.vectors[:, :32] - own).mean(1, keepdims=True))
        )

    def cross(self, values: Floats, origin: Floats | None = None) -> Floats:
        """`(X - origin)' @ values`, for a vector."""
        product = np.zeros(self.width) if origin is None else -origin * values.sum()
        product[self.places] = self.shifted(origin) @ values
        for term in self.coded:
            product[term.columns[term.live]] += term.sums(values)[term.live]
        return product

    def cross_within(self, groups: Ints, count: int, values: Floats, origin: Floats) -> Floats:
        """`cross` on the rows of each group, which gives a row of the result."""
        product = np.outer(-origin, sums_by(groups, count, values)).T
        for place, vector in zip(self.places, self.vectors, strict=True):
            product[:, place] = sums_by(groups, count, (vector - origin[place]) * values)
        for term in self.coded:
            sums = term.sums_within(groups, count, values)
            product[:, term.columns[term.live]] += sums[:, term.live]
        return product

    def fingerprints(self, last: Floats) -> NDArray[np.uint64]:
        """A hash of each row with one more value. It is the same however the row is stored."""
        found: NDArray[np.uint64] = _hashed(self.numbers, self.places[:, None]).sum(
            axis=0, dtype=np.uint64
        )
        for term in self.coded:
            columns = term.columns[term.codes]
            found += _hashed(term.scaled((columns != NOWHERE).astype(np.float64)), columns)
        found += _hashed(last, np.array([self.width]))
        return found


def sums_by(groups: Ints, count: int, values: Floats | None) -> Floats:
    """The sum of the values in each group, or else its size."""
    sums = np.zeros(count)
    np.add.at(sums, groups, 1.0 if values is None else values)  # quicker than bincount
    return sums


def joined(pieces: Sequence[Floats | None]) -> Floats | None:
    present = [piece for piece in pieces if piece is not None]
    return np.concatenate(present) if present else None


def _hashed(values: Floats, columns: Ints) -> NDArray[np.uint64]:
    """Zero, of either sign, gives zero."""
    bits = (values + 0.0).view(np.uint64)
    for multiplier in (2 * columns.astype(np.uint64) + np.uint64(1), np.uint64(1)):
        bits ^= bits >> np.uint64(31)
        bits *= multiplier * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))
