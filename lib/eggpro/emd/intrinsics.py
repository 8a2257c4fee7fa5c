"""Define the SIMD (single instruction, multiple data) operations of sifting, each on `LANES` consecutive elements.

Numba has no vector type, so these are intrinsics that emit LLVM code. None checks array bounds.
"""

from typing import Any

import numba
import numba.extending
from llvmlite import ir

intrinsic: Any = numba.extending.intrinsic  # its type hints do not show that callers omit `typing_context`

LANES = 8
INT8, INT32 = ir.IntType(8), ir.IntType(32)
FLOAT64_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
INT32_VECTOR = ir.VectorType(INT32, LANES)


def _broadcast_scalar(builder: Any, scalar: Any) -> Any:
    """Emit a vector with `scalar` in every lane."""
    vector = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, INT32(0))
    return builder.shuffle_vector(vector, vector, INT32_VECTOR(None))


def _get_vector_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any, vector_type: Any) -> Any:
    """Emit the address of `array[index]`, as a pointer to `vector_type`."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), vector_type.as_pointer())


@intrinsic
def store_cubic(typing_context: Any, out: Any, index: Any, u: Any, c0: Any, c1: Any, c2: Any, c3: Any) -> Any:
    """Set `out[index + k] = c0 + c1 x + c2 x^2 + c3 x^3` with `x = u + k`, for each lane k."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        x, *coefficients, value = (_broadcast_scalar(builder, scalar) for scalar in arguments[2:])
        x = builder.fadd(x, FLOAT64_VECTOR([float(k) for k in range(LANES)]))
        for coefficient in reversed(coefficients):  # Horner's method
            value = builder.fadd(builder.fmul(value, x, flags=["contract"]), coefficient, flags=["contract"])
        pointer = _get_vector_pointer(context, builder, out, arguments[0], arguments[1], FLOAT64_VECTOR)
        builder.store(value, pointer, align=8)

    return numba.void(out, numba.int64, *[numba.float64] * 5), generate_code


@intrinsic
def compute_greater_mask(typing_context: Any, x: Any, index: Any, other_index: Any) -> Any:
    """Return an integer whose bit k is set if `x[index + k] > x[other_index + k]`."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = (
            builder.load(_get_vector_pointer(context, builder, x, arguments[0], start, FLOAT64_VECTOR), align=8)
            for start in arguments[1:]
        )
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">", left, right), INT8), ir.IntType(64))

    return numba.int64(x, numba.int64, numba.int64), generate_code


@intrinsic
def store_offsets(typing_context: Any, out: Any, index: Any, base: Any, packed_offsets: Any) -> Any:
    """Set `out[index + k]` to `base` plus byte k of `packed_offsets`, for each lane k."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        offsets = builder.zext(builder.bitcast(arguments[3], ir.VectorType(INT8, LANES)), INT32_VECTOR)
        pointer = _get_vector_pointer(context, builder, out, arguments[0], arguments[1], INT32_VECTOR)
        builder.store(builder.add(offsets, _broadcast_scalar(builder, arguments[2])), pointer, align=4)

    return numba.void(out, numba.int64, numba.int32, numba.uint64), generate_code
