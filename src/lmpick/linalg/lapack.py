"""The LAPACK routines that a pass over the rows spends its time in.

scipy's Python wrappers of these hold the GIL, so threads would take turns. The same routines
are called here through the function pointers that scipy publishes for Cython.
"""

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache
from types import ModuleType

import numpy as np
from scipy.linalg import blas, cython_blas, cython_lapack, lapack

from lmpick.arrays import Bools, Floats

BLOCK_BELOW = {12: 4, 64: 8, 256: 16, 1024: 32}  # the fastest block size, by the matrix's width
WIDE_BLOCK = 64
BRIEF_WORK = 50_000  # multiplications; for fewer, scipy's wrapper is quicker and the GIL no matter


def triangulate(stack: Floats) -> Floats:
    """R of a matrix, which is overwritten if it is in Fortran order."""
    height, width = stack.shape
    rank = min(height, width)
    if 0 < stack.size * rank < BRIEF_WORK:
        packed = lapack.dgeqrf(stack)[0]
        return np.where(_upper(rank, width), packed[:rank], 0.0)
    stack = _writable(stack)
    if rank:
        block = _block(rank)
        reflectors, work = np.empty((2, block * width))
        _call(
            cython_lapack, "dgeqrt", height, width, block, stack, height, reflectors, block, work, 0
        )
    triangle: Floats = np.triu(stack[:rank])
    return triangle


def absorb(triangle: Floats, rows: Floats, *, triangular: bool = False) -> Floats:
    """R of a square triangle above more rows. Either is overwritten if it is in Fortran order."""
    triangle, rows = _writable(triangle), _writable(rows)
    height, width = rows.shape
    if triangle.shape != (width, width):
        raise ValueError(f"A triangle of shape {triangle.shape} cannot take rows of {width}.")
    if height:
        block = _block(width)
        reflectors, work = np.empty((2, block * width))
        sizes = height, width, height * triangular, block
        _call(
            cython_lapack,
            "dtpqrt",
            *sizes,
            triangle,
            width,
            rows,
            height,
            reflectors,
            block,
            work,
            0,
        )
    return triangle


def divide(rows: Floats, triangle: Floats) -> Floats:
    """Rows times the inverse of a triangle. They are overwritten if they are in Fortran order."""
    rows, triangle = _writable(rows), np.asfortranarray(triangle, dtype=np.float64)
    height, width = rows.shape
    if triangle.shape != (width, width):
        raise ValueError(f"A triangle of shape {triangle.shape} cannot divide rows of {width}.")
    if 0 < rows.size * width < BRIEF_WORK:
        return np.asarray(blas.dtrsm(1.0, triangle, rows, side=1, overwrite_b=True))
    if rows.size:
        form = b"R", b"U", b"N", b"N"
        _call(cython_blas, "dtrsm", *form, height, width, np.ones(1), triangle, width, rows, height)
    return rows


@lru_cache(maxsize=256)
def _upper(height: int, width: int) -> Bools:
    return ~np.tri(height, width, -1, dtype=np.bool_)


def _writable(matrix: Floats) -> Floats:
    return np.require(matrix, np.float64, ["F", "A", "W"])


def _block(width: int) -> int:
    return min(width, next((b for most, b in BLOCK_BELOW.items() if width < most), WIDE_BLOCK))


def _call(library: ModuleType, name: str, *arguments: int | bytes | Floats) -> None:
    """Fortran takes everything by reference."""
    routine, integer = _routine(library, name)
    routine(
        *(
            ctypes.c_void_p(value.ctypes.data)
            if isinstance(value, np.ndarray)
            else ctypes.byref(ctypes.c_char(value) if isinstance(value, bytes) else integer(value))
            for value in arguments
        )
    )


@cache
def _routine(
    library: ModuleType, name: str
) -> tuple[Callable[..., None], type[ctypes.c_int] | type[ctypes.c_int64]]:
    """The routine, and the type of its integers."""
    capsule, api = library.__pyx_capi__[name], ctypes.pythonapi
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    signature = name_of(capsule)
    integer = ctypes.c_int if b" int *" in signature else ctypes.c_int64
    return ctypes.CFUNCTYPE(None)(pointer_of(capsule, signature)), integer
