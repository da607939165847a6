"""A two-dimensional table of floats as a numba type: only a pointer and a row length.

Indexing a numpy array in numba unpacks nine fields and allows for negative indices. The kernel
needs neither, and without them it compiles and runs markedly faster.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.registry import cpu_target
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from lmpick.arrays import Floats

# Floats in a vector. One that is wider than a register would leave too few for the loops' sums.
WIDTH = 8 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 4

# In compiled code: `table[row, column]`, and `load` and `store` from `lanes`.
Table = Any

_LAYOUT = ir.LiteralStructType([ir.DoubleType().as_pointer(), ir.IntType(64)])


def padded(length: int) -> int:
    """An odd number of whole vectors, so that successive rows fall in different cache sets."""
    return WIDTH * (-(-length // WIDTH) | 1)


def aligned(*shape: int) -> Floats:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    raw = np.zeros(size + 8)
    skip = -raw.ctypes.data % 64 // 8
    return raw[skip : skip + size].reshape(shape)


def define_type(name: str, layout: Any) -> Any:
    """A new numba type whose values have this LLVM type."""
    kind = type(name, (types.Type,), {})
    register_model(kind)(
        type(
            name,
            (models.PrimitiveModel,),
            {"__init__": functools.partialmethod(models.PrimitiveModel.__init__, be_type=layout)},
        )
    )
    return kind(name)


def define_operator(symbol: Any, signature: Any, emit: Callable[..., Any]) -> None:
    infer_global(symbol)(type("Typing", (ConcreteTemplate,), {"cases": [signature]}))
    lower_builtin(symbol, *signature.args)(emit)


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A function that writes its own LLVM instructions."""
    compiled: Callable[..., Any] = intrinsic(definition)
    return compiled


TABLE = define_type("Table", _LAYOUT)
_PLACE = types.UniTuple(types.int64, 2)


def address(builder: Any, table: Any, row: Any, column: Any) -> Any:
    start, row_length = builder.extract_value(table, 0), builder.extract_value(table, 1)
    offset = builder.add(builder.mul(row, row_length, flags=["nsw"]), column, flags=["nsw"])
    return builder.gep(start, [offset], inbounds=True)


def _cell(builder: Any, table: Any, place: Any) -> Any:
    return address(builder, table, builder.extract_value(place, 0), builder.extract_value(place, 1))


def _get(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
    return builder.load(_cell(builder, *operands))


def _set(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
    builder.store(operands[2], _cell(builder, *operands[:2]))
    return context.get_dummy_value()


define_operator(operator.getitem, types.float64(TABLE, _PLACE), _get)
define_operator(operator.setitem, types.none(TABLE, _PLACE, types.float64), _set)


def _make(builder: Any, start: Any, row_length: Any) -> Any:
    table = builder.insert_value(ir.Constant(_LAYOUT, ir.Undefined), start, 0)
    return builder.insert_value(table, row_length, 1)


@primitive
def table_at(_typing: Any, _table: Any, _offset: Any, _row_length: Any) -> Any:
    """The table that starts this many floats into another, with rows of this length."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        start = builder.gep(builder.extract_value(operands[0], 0), [operands[1]])
        return _make(builder, start, operands[2])

    return TABLE(TABLE, types.int64, types.int64), emit


@primitive
def as_table(_typing: Any, matrix: Any) -> Any:
    """A C-contiguous array of two dimensions, as a table."""

    def emit(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        array = context.make_array(matrix)(context, builder, operands[0])
        return _make(builder, array.data, builder.extract_value(array.shape, 1))

    return TABLE(matrix), emit


@primitive
def rows_from(_typing: Any, _table: Any, _row: Any) -> Any:
    """`table[row:]`."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        start = address(builder, operands[0], operands[1], ir.IntType(64)(0))
        return _make(builder, start, builder.extract_value(operands[0], 1))

    return TABLE(TABLE, types.int64), emit
