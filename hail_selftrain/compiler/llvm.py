"""A vector of 16 floats as an LLVM type, through numba's extension API.

LLVM's own vectoriser gives up on short loops, and a sampler's step is one. This type states the vectors outright;
LLVM lowers them to whatever the processor has (AVX-512, AVX2, NEON).
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import models, overload, register_model

from .jit import LANES, MULTIPLIER, kernel

PROBED = 699.7326

intrinsic: Callable[[Any], Any] = extending.intrinsic  # what it returns is called without the first argument

_INT32, _INT64, _BYTES = ir.IntType(32), ir.IntType(64), ir.IntType(8).as_pointer()
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(_INT32, LANES)


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="hail_selftrain_vector")


_vector = _Vector()


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(ir.Constant(_FLOATS, None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.Constant(_INTEGERS, None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments as vectors: a number stands for itself in every lane."""
    return [
        value if kind == _vector else _broadcast(builder, context.cast(builder, value, kind, types.float32))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), _FLOATS.as_pointer())


def _holds(array: Any, dtype: Any = types.float32) -> bool:
    return isinstance(array, types.Array) and array.dtype == dtype and array.layout == "C"


def _lanewise(build: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: build(builder, *_operands(context, builder, signature, values))


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """The 16 values from flat index `at` of a C-ordered float32 array. Bounds are not checked."""
    if _holds(array):
        return _vector(array, types.int64), lambda *call: call[1].load(_address(*call), align=4)


def _of_integers(array: Any) -> Any:
    """The vector type of an array of signed integers."""
    is_signed = any(_holds(array, dtype) for dtype in (types.int8, types.int16, types.int32))
    return ir.VectorType(ir.IntType(array.dtype.bitwidth), LANES) if is_signed else None


@intrinsic
def load_integers(typing: Any, array: Any, at: Any) -> Any:
    """`load` from an array of signed integers."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), _of_integers(array).as_pointer())
        return builder.sitofp(builder.load(address, align=1), _FLOATS)

    if _of_integers(array):
        return _vector(array, types.int64), build


def _rounded(builder: Any, x: Any) -> Any:
    """Once 1.5·2²³ is added, a float's lowest bits are the nearest whole number."""
    return builder.bitcast(builder.fadd(x, ir.Constant(_FLOATS, 1.5 * 2**23), flags=("contract",)), _INTEGERS)


@intrinsic
def store_integers(typing: Any, array: Any, at: Any, value: Any) -> Any:
    """The reverse of that, for values that are in range once they are rounded."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), _of_integers(array).as_pointer())
        bits = _rounded(builder, values[2])
        builder.store(builder.trunc(bits, _of_integers(array)), address, align=1)

    if _of_integers(array) and array.dtype != types.int32:
        return types.void(array, types.int64, _vector), build


@intrinsic
def pair_integers(typing: Any, low: Any, high: Any) -> Any:
    """Each lane's bits hold two values, rounded to int16."""

    def build(builder: Any, low: Any, high: Any) -> Any:
        both = builder.or_(
            builder.and_(_rounded(builder, low), ir.Constant(_INTEGERS, 0xFFFF)),
            builder.shl(_rounded(builder, high), ir.Constant(_INTEGERS, 16)),
        )
        return builder.bitcast(both, _FLOATS)

    return _vector(low, high), _lanewise(build)


@intrinsic
def store(typing: Any, array: Any, at: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values), align=4)

    if _holds(array):
        return types.void(array, types.int64, _vector), build


@intrinsic
def transpose(typing: Any, source: Any, at: Any, stride: Any, target: Any) -> Any:
    """Write the 16 vectors at `at`, `at + stride` and so on as the columns of the 16 × 16 `target`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = [context.make_array(signature.args[i])(context, builder, values[i]).data for i in (0, 3)]

        def shuffle(a: Any, b: Any, order: list[int]) -> Any:
            return builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_INT32, len(order)), order))

        def gather(rows: range, column: int) -> Any:
            if len(rows) > 1:
                halves = (gather(rows[: len(rows) // 2], column), gather(rows[len(rows) // 2 :], column))
                return shuffle(*halves, list(range(4 * len(rows))))
            at = builder.add(builder.mul(values[2], _INT64(rows[0])), _INT64(column))
            address = builder.gep(data[0], [builder.add(values[1], at)])
            return builder.load(builder.bitcast(address, ir.VectorType(ir.FloatType(), 4).as_pointer()), align=4)

        # Loads put each 4 × 4 square in its place, since only shuffles within four floats are cheap everywhere.
        zips = [[i // 4 * 4 + top + i % 4 // 2 + i % 2 * LANES for i in range(LANES)] for top in (0, 2)]
        for column in range(0, LANES, 4):
            four = [gather(range(row, LANES, 4), column) for row in range(4)]
            for _ in range(2):
                four = [shuffle(four[i], four[i + 2], order) for i in range(2) for order in zips]
            for row, value in enumerate(four, column):
                address = builder.gep(data[1], [_INT64(row * LANES)])
                builder.store(value, builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    if _holds(source) and _holds(target):
        return types.void(source, types.int64, types.int64, target), build


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for what `load` would read to be brought near. Any `at` is safe."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, values), _BYTES)
        options = [_INT32(value) for value in (0, 2, 1)]  # to read, into the second cache, as data
        kind = ir.FunctionType(ir.VoidType(), [_BYTES, *[_INT32] * 3])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [_BYTES], kind), [address, *options])

    return types.void(array, types.int64), build


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(values[0], ir.IntType(1)(1))


@intrinsic
def splat(typing: Any, x: Any) -> Any:
    return _vector(x), _lanewise(lambda builder, x: x)


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    root = f"llvm.sqrt.v{LANES}f32", (), ir.FunctionType(_FLOATS, [_FLOATS])
    return _vector(x), _lanewise(lambda builder, x: builder.call(builder.module.declare_intrinsic(*root), [x]))


def _across_lanes(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def build(builder: Any, x: Any) -> Any:
        for step in (8, 4, 2, 1):
            order = ir.Constant(_INTEGERS, [i ^ step for i in range(LANES)])
            x = combine(builder, x, builder.shuffle_vector(x, x, order))
        return builder.extract_element(x, _INT32(0))

    return _lanewise(build)


@intrinsic
def lane_sum(typing: Any, x: Any) -> Any:
    return types.float32(x), _across_lanes(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def lane_max(typing: Any, x: Any) -> Any:
    return types.float32(x), _across_lanes(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), b, a))


@intrinsic
def if_less(typing: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`then` in the lanes where a < b, and `otherwise` in the rest."""
    choose = _lanewise(lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered("<", a, b), x, y))
    return _vector(a, b, then, otherwise), choose


@intrinsic
def by_code(typing: Any, word: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """a, b, c or d in each lane, as that lane's two bits of a 32-bit word are 0, 1, 2 or 3."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.bitcast(_broadcast(builder, builder.bitcast(values[0], ir.FloatType())), _INTEGERS)
        masks = (ir.Constant(_INTEGERS, [1 << 2 * lane + bit for lane in range(LANES)]) for bit in (0, 1))
        low, high = (builder.icmp_unsigned("!=", builder.and_(bits, mask), _INTEGERS(None)) for mask in masks)
        a, b, c, d = values[1:]
        return builder.select(high, builder.select(low, d, c), builder.select(low, b, a))

    return _vector(types.uint32, *[_vector] * 4), build


@intrinsic
def nonzero_lanes(typing: Any, x: Any) -> Any:
    """An integer whose bit i is set if lane i is not 0."""

    def build(builder: Any, x: Any) -> Any:
        flags = builder.fcmp_unordered("!=", x, ir.Constant(_FLOATS, None))
        return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _INT64)

    return types.int64(x), _lanewise(build)


@intrinsic
def float_of_bits(typing: Any, bits: Any) -> Any:
    """The float whose bits are this whole number, as a power of 2 and a factor from 1 to 2."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = builder.fptosi(values[0], _INTEGERS)
        power = builder.and_(bits, ir.Constant(_INTEGERS, 0x7F800000))
        factor = builder.or_(builder.xor(bits, power), ir.Constant(_INTEGERS, 0x3F800000))
        parts = [builder.bitcast(part, _FLOATS) for part in (power, factor)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_vector, 2)(_vector), build


@intrinsic
def rough_inverse_root(typing: Any, x: Any) -> Any:
    """Within 4%: halving and negating a float's bits does the same to its logarithm."""

    def build(builder: Any, x: Any) -> Any:
        half = builder.lshr(builder.bitcast(x, _INTEGERS), ir.Constant(_INTEGERS, 1))
        return builder.bitcast(builder.sub(ir.Constant(_INTEGERS, 0x5F375A86), half), _FLOATS)

    return _vector(x), _lanewise(build)


@intrinsic
def uniform(typing: Any, state: Any) -> Any:
    """16 uniform draws from (0, 1), from a congruential generator for each of the 16 uint32 in `state`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = _address(context, builder, signature, (values[0], _INT64(0)))
        address = builder.bitcast(start, _INTEGERS.as_pointer())
        x = builder.mul(builder.load(address, align=4), ir.Constant(_INTEGERS, MULTIPLIER))
        x = builder.add(x, ir.Constant(_INTEGERS, 1))
        builder.store(x, address, align=4)
        top = builder.or_(builder.lshr(x, ir.Constant(_INTEGERS, 8)), ir.Constant(_INTEGERS, 1))
        return builder.fmul(builder.sitofp(top, _FLOATS), ir.Constant(_FLOATS, 2.0**-24))

    if _holds(state, types.uint32):
        return _vector(state), build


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


@kernel
def probe(values: np.ndarray, square: np.ndarray) -> float:
    """A number that depends on every operation. It is `PROBED` for the values 0 to 255."""
    prefetch(values, 0)
    transpose(values, 0, LANES, square)
    whole = np.zeros(2 * LANES, np.int16)
    store_integers(whole, 3, load(values, 3) - 0.3)
    x = sqrt(load(square, LANES)) * load_integers(whole, 3) - uniform(values.view(np.uint32))
    power, factor = float_of_bits(x * 1e3 + 1.1e9)
    store(square, 0, if_less(x, 50, 0, power / factor + rough_inverse_root(splat(2) + x)))
    x = by_code(np.uint32(0x9C1B72E4), x, splat(1), splat(2), pair_integers(x, 0x4040))
    return lane_sum(load(square, 0) + x) + lowest_bit(nonzero_lanes(load(square, 0))) + lane_max(load(values, 20))
