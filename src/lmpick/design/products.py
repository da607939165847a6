"""A term's columns: products of its numbers, placed by the levels of its factors."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from lmpick.arrays import Floats, Ints
from lmpick.design.coding import Coding
from lmpick.linalg.columns import NOWHERE, Coded


def term_pieces(
    term: dict[str, range],
    span: range,
    values: Mapping[str, Floats | Ints],
    codings: Mapping[str, Coding],
) -> tuple[dict[int, Floats], list[Coded]]:
    """Vectors by their columns, or else codes. A factor's value is each row's level by number."""
    if not span:  # in a fold, a factor may be left with one level
        return {}, []
    products: list[tuple[int, Floats | None]] = [(span.start, None)]
    codes: Ints | None = None
    factors: list[tuple[range, int]] = []
    stride = 1
    for label, columns in term.items():
        own, coding = values[label], codings[label]
        if coding.dummies(columns):
            levels = own.astype(np.int64, copy=False)
            codes = levels if codes is None else codes * columns.stop + levels
            factors.append((columns, stride))
        else:
            if coding.levels is not None:
                own = coding.matrix[:, columns.start :][own.astype(np.int64, copy=False)]
            numbers = own.astype(np.float64, copy=False)
            products = [
                (start + index * stride, column if so_far is None else so_far * column)
                for index, column in enumerate([numbers] if numbers.ndim == 1 else numbers.T)
                for start, so_far in products
            ]
        stride *= len(columns)
    if codes is None:
        return {start: vector for start, vector in products if vector is not None}, []
    return {}, [Coded(_places(start, *factors), codes, heights) for start, heights in products]


@lru_cache(maxsize=1024)
def _places(start: int, *factors: tuple[range, int]) -> Ints:
    """The column of each combination of levels, given each factor's columns and their stride."""
    places = np.array([float(start)])
    for columns, stride in factors:
        steps = np.r_[np.full(columns.start, np.nan), np.arange(len(columns)) * stride]
        places = np.add.outer(places, steps).ravel()  # a dropped baseline leaves no column
    return np.where(np.isnan(places), NOWHERE, places).astype(np.int64)
