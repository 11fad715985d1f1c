"""A vector of LANES floats as a Numba type.

Numba's own vectoriser will not keep accumulators in registers across an inner loop, which every
kernel here depends on. LLVM lowers these vectors to whatever the CPU has: AVX-512, AVX2, SSE or NEON.
Nothing checks bounds, and an array's last axis must be contiguous.

Numba renews a cached kernel only when the kernel's own file changes: after editing this one, delete
the `__pycache__` beside it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
TILE = 8  # the side of the square that transpose_tile moves

_INT32 = ir.IntType(32)

# Numba's annotation counts the typing context among the arguments, which callers do not pass.
intrinsic: Any = numba.extending.intrinsic


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, and cache beside the package or else in the user's cache folder."""
    try:
        return numba.njit(function, cache=True, error_model="numpy")
    except RuntimeError:  # Neither folder is writable, so each process compiles for itself.
        return numba.njit(function, error_model="numpy")


class Vector(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), LANES))


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column:column + LANES]"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _load(builder, _address(context, builder, array, *args), array, LANES)

    return Vector(array.dtype)(array, types.intp, types.intp), generate


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """array[row, column:column + LANES] = vector"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _store(builder, _address(context, builder, array, *args[:3]), args[3])

    return types.void(array, types.intp, types.intp, Vector(array.dtype)), generate


@intrinsic
def broadcast(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """array[row, column] in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = _load(builder, _address(context, builder, array, *args), array, 1)
        return _shuffle(builder, element, element, [0] * LANES)

    return Vector(array.dtype)(array, types.intp, types.intp), generate


@intrinsic
def splat(typing: Any, like: Any, number: Any) -> Any:
    """The number in every lane, in the precision of the array `like`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        element = builder.bitcast(args[1], ir.VectorType(args[1].type, 1))
        return _shuffle(builder, element, element, [0] * LANES)

    return Vector(like.dtype)(like, like.dtype), generate


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c"""
    return a(a, a, a), _llvm_function("fmuladd", a)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return a(a), _llvm_function("sqrt", a)


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b. A NaN is not less than anything."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return a(a, a, a, a), generate


@intrinsic
def transpose_tile(
    typing: Any, source: Any, row: Any, column: Any, target: Any, target_row: Any, target_column: Any
) -> Any:
    """Copy the TILE by TILE square at source[row, column], transposed, to a place in target."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def line(kind: Any, array: Any, first_row: Any, first_column: Any, step: int) -> Any:
            at = builder.add(first_row, first_row.type(step))
            return _address(context, builder, kind, array, at, first_column)

        lines = [_load(builder, line(source, args[0], args[1], args[2], i), source, TILE) for i in range(TILE)]
        # Swap the off-diagonal blocks of squares of side 2, then 4, then 8.
        for block in (1, 2, 4):
            upper = [TILE + lane - block if lane & block else lane for lane in range(TILE)]
            lower = [TILE + lane if lane & block else lane + block for lane in range(TILE)]
            for i in range(TILE):
                if not i & block:
                    a, b = lines[i], lines[i + block]
                    lines[i], lines[i + block] = (
                        _shuffle(builder, a, b, upper),
                        _shuffle(builder, a, b, lower),
                    )
        for i in range(TILE):
            _store(builder, line(target, args[3], args[4], args[5], i), lines[i])

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), generate


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def result_type(typing: Any) -> Any:
        return lambda a, b: a if isinstance(a, Vector) and a == b else None

    @lower_builtin(symbol, Vector, Vector)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _llvm_function(name: str, vector: Vector) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        prototype = ir.FunctionType(args[0].type, [arg.type for arg in args])
        full_name = f"llvm.{name}.v{LANES}f{vector.dtype.bitwidth}"
        return builder.call(cgutils.get_or_insert_function(builder.module, prototype, full_name), args)

    return generate


def _address(context: Any, builder: Any, kind: Any, array: Any, row: Any, column: Any) -> Any:
    fields = context.make_array(kind)(context, builder, array)
    row_offset = builder.mul(row, builder.extract_value(fields.strides, 0))
    row_start = builder.gep(builder.bitcast(fields.data, cgutils.voidptr_t), [row_offset])
    return builder.gep(builder.bitcast(row_start, fields.data.type), [column])


def _load(builder: Any, address: Any, kind: Any, lanes: int) -> Any:
    element = ir.FloatType() if kind.dtype == types.float32 else ir.DoubleType()
    return builder.load(builder.bitcast(address, ir.VectorType(element, lanes).as_pointer()), align=4)


def _store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)


def _shuffle(builder: Any, a: Any, b: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))
