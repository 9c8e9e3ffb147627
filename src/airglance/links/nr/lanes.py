"""A vector of 16-bit integers for Numba, which LLVM maps to the machine's SIMD registers.

Left to itself the compiler widens small integers, and ends each short loop with scalar steps. With
this type the decoder's state stays in registers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 32

_VECTOR = ir.VectorType(ir.IntType(16), WIDTH)
_ZERO = ir.Constant(_VECTOR, None)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType()


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VECTOR.as_pointer())


@intrinsic
def load(typing: Any, array: Any, start: Any) -> Any:
    """Read `WIDTH` values of a contiguous int16 array, from flat place `start`, unchecked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values), align=2, typ=_VECTOR)

    return _LANES(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write as `load` reads."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=2)

    return types.void(array, types.intp, _LANES), emit


@intrinsic
def filled(typing: Any, value: Any) -> Any:
    """Put `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.insert_element(_ZERO, values[0], ir.Constant(ir.IntType(32), 0))
        places = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), None)
        return builder.shuffle_vector(first, _ZERO, places)

    return _LANES(types.int16), emit


@intrinsic
def negatives(typing: Any, lanes: Any) -> Any:
    """Return a number whose bit `n` is set where lane `n` is negative."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.icmp_signed("<", values[0], _ZERO), ir.IntType(WIDTH))

    return types.uint32(_LANES), emit


@intrinsic
def if_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Take `then` in the lanes where `left` is less than `right`, and `otherwise` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.icmp_signed("<", *values[:2]), *values[2:])

    return _LANES(_LANES, _LANES, _LANES, _LANES), emit


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values)

        return _LANES(_LANES, _LANES), emit

    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define(operator.add, "add")
_define(operator.sub, "sub")
_define(operator.xor, "xor")
_define(operator.rshift, "ashr")
