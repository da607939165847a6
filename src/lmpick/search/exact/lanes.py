"""A short vector of floats as a numba type, held in one SIMD register.

The search works on rows of a few dozen numbers. LLVM's automatic vectoriser leaves most of so
short a row to its scalar remainder loop and is slow to compile, so the loops say it themselves.
Rows are padded to a multiple of `WIDTH`; what the padding holds is arbitrary.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 4

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)
_BITS = ir.IntType(WIDTH)
_FUSED = ("contract",)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


_LANES = _LanesType()


def _primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    compiled: Callable[..., Any] = intrinsic(definition)
    return compiled


def _define_operator(symbol: Any, instruction: str) -> None:
    class Typing(ConcreteTemplate):  # type: ignore[misc]
        cases = (_LANES(_LANES, _LANES),)

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return getattr(builder, instruction)(*operands, flags=_FUSED)

    infer_global(symbol)(Typing)
    lower_builtin(symbol, _LANES, _LANES)(emit)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, operands[0])
    row_length = builder.extract_value(table.shape, 1)
    offset = builder.add(builder.mul(operands[1], row_length), operands[2])
    return builder.bitcast(builder.gep(table.data, [offset]), _VECTOR.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for lane in range(WIDTH):
        vector = builder.insert_element(vector, value, _INDEX(lane))
    return vector


@_primitive
def load(_typing: Any, table: Any, _row: Any, _column: Any) -> Any:
    """`table[row, column : column + WIDTH]` of a C-contiguous table."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        return builder.load(_address(context, builder, signature, operands), align=8)

    return _LANES(table, types.intp, types.intp), emit


@_primitive
def store(_typing: Any, table: Any, _row: Any, _column: Any, _values: Any) -> Any:
    """`table[row, column : column + WIDTH] = values`."""

    def emit(context: Any, builder: Any, signature: Any, operands: Any) -> Any:
        builder.store(operands[3], _address(context, builder, signature, operands), align=8)
        return context.get_dummy_value()

    return types.none(table, types.intp, types.intp, _LANES), emit


@_primitive
def spread(_typing: Any, _value: Any) -> Any:
    """One number in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return _spread(builder, operands[0])

    return _LANES(types.float64), emit


@_primitive
def head(_typing: Any, _values: Any, _count: Any, _filler: Any) -> Any:
    """The first `count` lanes of `values`, then `filler`."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        values, count, filler = operands
        positions = ir.Constant(_VECTOR, [float(lane) for lane in range(WIDTH)])
        limit = _spread(builder, builder.sitofp(count, ir.DoubleType()))
        inside = builder.fcmp_ordered("<", positions, limit)
        return builder.select(inside, values, _spread(builder, filler))

    return _LANES(_LANES, types.intp, types.float64), emit


@_primitive
def larger(_typing: Any, _one: Any, _other: Any) -> Any:
    """The larger of each pair of lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *operands), *operands)

    return _LANES(_LANES, _LANES), emit


@_primitive
def count_above(_typing: Any, _values: Any, _limits: Any) -> Any:
    """How many lanes exceed their limit."""

    def emit(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">", *operands), _BITS)
        return builder.ctpop(builder.zext(bits, context.get_value_type(types.intp)))

    return types.intp(_LANES, _LANES), emit


@_primitive
def total(_typing: Any, _values: Any) -> Any:
    """The sum of the lanes."""

    def emit(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        result = builder.extract_element(operands[0], _INDEX(0))
        for lane in range(1, WIDTH):
            result = builder.fadd(result, builder.extract_element(operands[0], _INDEX(lane)))
        return result

    return types.float64(_LANES), emit
