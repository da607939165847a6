"""A two-dimensional table of floats as a numba type: only a pointer and a row length.

Indexing a numpy array in numba unpacks nine fields and allows for negative indices. The kernel
needs neither, and without them it compiles and runs markedly faster.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

# In compiled code: `table[row, column]`, and `load` and `store` from `lanes`.
Table = Any

_LAYOUT = ir.LiteralStructType([ir.DoubleType().as_pointer(), ir.IntType(64)])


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


@primitive
def layer(_typing: Any, stack: Any, _depth: Any) -> Any:
    """`stack[depth]` of a C-contiguous array of three dimensions, as a table."""

    def emit(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        array = context.make_array(stack)(context, builder, operands[0])
        rows, row_length = (builder.extract_value(array.shape, axis) for axis in (1, 2))
        start = builder.gep(array.data, [builder.mul(operands[1], builder.mul(rows, row_length))])
        table = builder.insert_value(ir.Constant(_LAYOUT, ir.Undefined), start, 0)
        return builder.insert_value(table, row_length, 1)

    return TABLE(stack, types.int64), emit
