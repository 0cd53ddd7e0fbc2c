"""A vector of 16 floats for Numba kernels.

LLVM's auto-vectoriser gives up on a recurrence, so the kernels name their vectors. LLVM maps one
to a single AVX-512 register, two of AVX2 or four of NEON. Arrays of uint16 are read and written
as bfloat16, which NumPy lacks.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
LOG2_E = math.log2(math.e)

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{LANES}")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _ints(value: int) -> ir.Constant:
    return ir.Constant(_INTS, [value] * LANES)


def _as_vector(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _vector:
        return value
    scalar = context.cast(builder, value, numba_type, types.float32)
    first = builder.insert_element(ir.Constant(_FLOATS, ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _ints(0))


def _lanewise(emit: Callable[..., Any]) -> Any:
    """An operation on two vectors. A number stands for 16 copies of itself."""

    @intrinsic
    def operation(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            operands = (_as_vector(context, builder, *pair) for pair in zip(values, signature.args))
            return emit(builder, *operands)

        return _vector(a, b), generate

    return operation


def _define_operator(python_operator: Any, instruction: str) -> None:
    # "contract" allows fused multiply-adds. Reassociation would undo the rounding in exp2.
    operation = _lanewise(lambda ir_, a, b: getattr(ir_, instruction)(a, b, flags=["contract"]))
    overload(python_operator)(
        lambda a, b: (lambda a, b: operation(a, b)) if _vector in (a, b) else None
    )


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")

# Both pass on a NaN in their second operand.
maximum = _lanewise(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered(">", a, b), a, b))
minimum = _lanewise(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered("<", a, b), a, b))
_times_power_in_low_bits = _lanewise(
    lambda ir_, a, b: ir_.fmul(
        a, ir_.bitcast(ir_.shl(ir_.bitcast(b, _INTS), _ints(23)), _FLOATS), flags=["contract"]
    )
)


def _pointer(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, value, value_type, types.intp)
        for value, value_type in zip(cgutils.unpack_tuple(builder, values[1]), index_type)
    ]
    first = cgutils.get_item_pointer(context, builder, array_type, array, index)
    stored = _SHORTS if array_type.dtype == types.uint16 else _FLOATS
    return builder.bitcast(first, stored.as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The 16 values from `array[index]` on. The last axis must be contiguous."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        loaded = builder.load(_pointer(context, builder, signature, values), align=2)
        if array.dtype != types.uint16:
            return loaded
        return builder.bitcast(builder.shl(builder.zext(loaded, _INTS), _ints(16)), _FLOATS)

    return _vector(array, index), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write 16 values from `array[index]` on."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = _as_vector(context, builder, values[2], value)
        if array.dtype == types.uint16:
            rounded = builder.add(builder.bitcast(stored, _INTS), _ints(0x8000))
            stored = builder.trunc(builder.lshr(rounded, _ints(16)), _SHORTS)
        builder.store(stored, _pointer(context, builder, signature, values), align=2)
        return context.get_dummy_value()

    return types.none(array, index, value), generate


inlined = numba.njit(inline="always", error_model="numpy")

# Adding this to a float32 rounds it and leaves its biased exponent in the low bits.
_ROUNDER = 1.5 * 2**23 + 127


@inlined
def exp2(x: Any) -> Any:
    """2**x for x < 127, to 2e-7."""
    x = maximum(-126.0, x)
    rounded = x + _ROUNDER
    f = x - (rounded - _ROUNDER)
    tail = 0.055507133 + f * (0.009675541 + f * 0.0013276472)
    return _times_power_in_low_bits(1.0 + f * (0.69314697 + f * (0.2402212 + f * tail)), rounded)


@inlined
def sigmoid(x: Any) -> Any:
    return 1.0 / (1.0 + exp2(minimum(126.0, x * -LOG2_E)))


@inlined
def softplus(x: Any) -> Any:
    """max(x, 0) + log(1 + e) for e = exp(-|x|), the logarithm as 2 atanh(e / (2 + e))."""
    e = exp2(minimum(0.0 - x, x) * LOG2_E)
    s = e / (2.0 + e)
    q = s * s
    series = 2.0 + q * (2 / 3 + q * (2 / 5 + q * (2 / 7 + q * (2 / 9 + q * (2 / 11)))))
    return maximum(0.0, x) + s * series
