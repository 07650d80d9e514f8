"""Vectors of 32 floats for Numba kernels. LLVM maps them onto whatever registers a CPU has.

Left to itself, the compiler keeps running maxima in memory behind masked stores, which is
several times slower. Nothing here checks bounds: callers pass rows of whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = Vector()


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array_type, index_type = signature.args[:2]
    parts = zip(cgutils.unpack_tuple(builder, args[1]), index_type, strict=True)
    index = [context.cast(builder, value, kind, types.intp) for value, kind in parts]
    array = context.make_array(array_type)(context, builder, args[0])
    item = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(item, _FLOATS.as_pointer())


def _emit(instructions: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, args: instructions(builder, *args)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a tuple index of a contiguous float32 array."""
    return _VECTOR(array, index), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, index, vector), emit


@intrinsic
def add_to(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(builder.fadd(builder.load(address, align=4), args[2]), address, align=4)

    return types.void(array, index, vector), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def repeat(builder: Any, value: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    return _VECTOR(types.float32), _emit(repeat)


def _lane_choice(comparison: str) -> Any:
    @intrinsic
    def choose(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        emit = _emit(
            lambda make, a, b, x, y: make.select(make.fcmp_ordered(comparison, a, b), x, y)
        )
        return _VECTOR(left, right, then, otherwise), emit

    return choose


if_greater, if_equal = _lane_choice(">"), _lane_choice("==")


def _llvm_call(name: str, result: Any) -> Callable[..., Any]:
    def call(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(result, [_FLOATS] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, vectors, fastmath=("nnan",))

    return _emit(call)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return _VECTOR(left, right), _llvm_call("maxnum", _FLOATS)


@intrinsic
def least(_: Any, vector: Any) -> Any:
    """The smallest lane."""
    return types.float32(vector), _llvm_call("vector.reduce.fmin", ir.FloatType())


@intrinsic
def at_least(_: Any, left: Any, right: Any) -> Any:
    """An integer whose bit i says whether left >= right in lane i."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, right), _emit(emit)


def _define_operator(function: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _VECTOR(left, right), _emit(lambda make, a, b: getattr(make, instruction)(a, b))

    overload(function)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _VECTOR else None)


_define_operator(operator.add, "fadd")
_define_operator(operator.mul, "fmul")
