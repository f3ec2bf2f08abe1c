"""A vector of 16 floats for numba kernels.

LLVM's own vectoriser gives up on short loops, and a sampler's step is one. This type states the vectors outright;
LLVM lowers them to whatever the processor has (AVX-512, AVX2, NEON).
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

from .jit import inline

LANES = 16

intrinsic: Callable[[Any], Any] = extending.intrinsic  # what it returns is called without the first argument

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_SHORTS = ir.VectorType(ir.IntType(16), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="hail_selftrain_vector")


_vector = _Vector()


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _broadcast(builder: Any, scalar: Any, kind: Any) -> Any:
    first = builder.insert_element(ir.Constant(kind, None), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors: a number stands for itself in every lane."""
    return [
        value if kind == _vector else _broadcast(builder, context.cast(builder, value, kind, types.float32), _FLOATS)
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def _call(builder: Any, name: str, *arguments: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(arguments))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32"), arguments)


def _lanewise(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: build(builder, *_operands(context, builder, signature, values))


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """The 16 values from flat index `at` of a C-ordered float32 array. Bounds are not checked."""
    if _is_floats(array):
        return _vector(array, types.int64), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic
def load_integers(typing: Any, array: Any, at: Any) -> Any:
    """`load` from an int16 array."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), _SHORTS.as_pointer())
        return builder.sitofp(builder.load(address, align=2), _FLOATS)

    if isinstance(array, types.Array) and array.dtype == types.int16 and array.layout == "C":
        return _vector(array, types.int64), build


@intrinsic
def store(typing: Any, array: Any, at: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    if _is_floats(array):
        return types.void(array, types.int64, _vector), build


@intrinsic
def transpose(typing: Any, source: Any, at: Any, stride: Any, target: Any) -> Any:
    """Write the 16 vectors at `at`, `at + stride` and so on as the columns of the 16 × 16 `target`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = [context.make_array(signature.args[i])(context, builder, values[i]).data for i in (0, 3)]

        def address(array: int, start: Any, step: Any, row: int) -> Any:
            at = builder.add(start, builder.mul(step, cgutils.intp_t(row)))
            return builder.bitcast(builder.gep(data[array], [at]), _FLOATS.as_pointer())

        rows = [builder.load(address(0, values[1], values[2], row), align=4) for row in range(LANES)]
        half = LANES // 2
        zips = [ir.Constant(_INTEGERS, [top + i // 2 + i % 2 * LANES for i in range(LANES)]) for top in (0, half)]
        for _ in range(4):
            rows = [builder.shuffle_vector(rows[i], rows[i + half], order) for i in range(half) for order in zips]
        for row, value in enumerate(rows):
            builder.store(value, address(1, cgutils.intp_t(0), cgutils.intp_t(LANES), row), align=4)

    if _is_floats(source) and _is_floats(target):
        return types.void(source, types.int64, types.int64, target), build


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for what `load` would read to be brought near. Any `at` is safe."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        options = [cgutils.int32_t(value) for value in (0, 2, 1)]  # to read, into the second cache, as data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [cgutils.voidptr_t], kind), [address, *options])

    return types.void(array, types.int64), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], cgutils.true_bit)


@intrinsic
def splat(typing: Any, x: Any) -> Any:
    return _vector(x), _lanewise(lambda builder, x: x)


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return _vector(x), _lanewise(lambda builder, x: _call(builder, "sqrt", x))


@intrinsic
def lane_sum(typing: Any, x: Any) -> Any:
    def build(builder: Any, x: Any) -> Any:
        for step in (8, 4, 2, 1):
            x = builder.fadd(x, builder.shuffle_vector(x, x, ir.Constant(_INTEGERS, [i ^ step for i in range(LANES)])))
        return builder.extract_element(x, cgutils.int32_t(0))

    return types.float32(x), _lanewise(build)


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""
    choose = _lanewise(lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered("<", a, b), x, y))
    return _vector(a, b, then, otherwise), choose


@intrinsic
def nonzero_lanes(typing: Any, x: Any) -> Any:
    """An integer whose bit i is set if lane i is not 0."""

    def build(builder: Any, x: Any) -> Any:
        flags = builder.fcmp_unordered("!=", x, ir.Constant(_FLOATS, None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(x), _lanewise(build)


@intrinsic
def _whole_power_of_two(typing: Any, exponent: Any) -> Any:
    def build(builder: Any, x: Any) -> Any:
        biased = builder.add(builder.fptosi(x, _INTEGERS), ir.Constant(_INTEGERS, 127))
        return builder.bitcast(builder.shl(biased, ir.Constant(_INTEGERS, 23)), _FLOATS)

    return _vector(exponent), _lanewise(build)


@intrinsic
def _rough_inverse_root(typing: Any, x: Any) -> Any:
    """Within 4%: halving and negating a float's bits does the same to its logarithm."""

    def build(builder: Any, x: Any) -> Any:
        half = builder.lshr(builder.bitcast(x, _INTEGERS), ir.Constant(_INTEGERS, 1))
        return builder.bitcast(builder.sub(ir.Constant(_INTEGERS, 0x5F375A86), half), _FLOATS)

    return _vector(x), _lanewise(build)


@intrinsic
def _nearest(typing: Any, x: Any) -> Any:
    return _vector(x), _lanewise(lambda builder, x: _call(builder, "rint", x))


@intrinsic
def uniform(typing: Any, counter: Any) -> Any:
    """16 uniform draws from (0, 1): a hash of the counter and the lane, so that there is no state to carry."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x = _broadcast(builder, builder.trunc(values[0], ir.IntType(32)), _INTEGERS)
        x = builder.add(builder.mul(x, ir.Constant(_INTEGERS, LANES)), ir.Constant(_INTEGERS, list(range(LANES))))
        for shift, odd in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
            x = builder.xor(x, builder.lshr(x, ir.Constant(_INTEGERS, shift)))
            x = builder.mul(x, ir.Constant(_INTEGERS, int(np.uint32(odd).astype(np.int32))))
        top = builder.or_(builder.lshr(x, ir.Constant(_INTEGERS, 8)), ir.Constant(_INTEGERS, 1))
        return builder.fmul(builder.sitofp(top, _FLOATS), ir.Constant(_FLOATS, 2.0**-24))

    return _vector(types.int64), build


def _define(symbols: tuple[Any, Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _vector(a, b), _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    def choose(a, b):  # type: ignore[no-untyped-def]  # numba compares this signature with the lambda's
        if _vector in (a, b):
            return lambda a, b: apply(a, b)

    for symbol in symbols:
        overload(symbol)(choose)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv, operator.itruediv), "fdiv")


@inline
def load_four(array: np.ndarray, at: int, stride: int) -> Any:
    """Four vectors as a tuple, which stays in registers."""
    return load(array, at), load(array, at + stride), load(array, at + 2 * stride), load(array, at + 3 * stride)


@inline
def dot(a: Any, b: Any) -> Any:
    """Of two tuples of four."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]


@inline
def inverse_root(x: Any) -> Any:
    """1 / √x to five digits, by two of Newton's steps, which cost less than a root and a division."""
    y, half = _rough_inverse_root(x), 0.5 * x
    y *= 1.5 - half * y * y
    return y * (1.5 - half * y * y)


@inline
def half_power(x: Any) -> Any:
    """2 to the power -x, for x ≥ 0, to four digits. It is level past 60, so that no product goes subnormal."""
    x = if_less(x, 60.0, x, 60.0)
    whole = _nearest(x)
    f = whole - x
    series = (1.0 + f * 0.69314718) + f * f * ((0.24022651 + f * 0.05583828) + f * f * 0.00966637)
    return series * _whole_power_of_two(0.0 - whole)
