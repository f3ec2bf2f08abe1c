"""Products of small whole numbers, a square of 32 × 32 at a time, by the best instructions that an x86 processor has.

BLAS has no such routine. They are 2 to 16 times as quick as those of floats, and exact, so all give the same sums.

People are taken in words of 32 bits. `rows` is variants × people, and `columns` is the same with each 16 variants'
words side by side. Their types choose the instructions.
"""

import ctypes
import sys
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from .jit import IS_TESTED, LANES

SIDE = 2 * LANES
PEOPLE = 64  # their number is a multiple of this
AMX, VNNI, AVX2 = (np.int8, np.int8), (np.int8, np.uint8), (np.int16, np.int16)

_ASK_FOR_TILES = 158, 0x1023, 18  # Linux's arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA)


@cache
def operand_types() -> list[tuple[Any, Any]]:
    """The types of rows and columns that can be multiplied here, the quickest first."""
    if not IS_TESTED:
        return []
    from numba.core.registry import cpu_target

    has = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    has_tiles = "+amx-int8" in has and sys.platform == "linux"
    has_tiles = has_tiles and not ctypes.CDLL(None).syscall(*map(ctypes.c_long, _ASK_FOR_TILES))
    return [types for types, works in ((AMX, has_tiles), (VNNI, "+avx512vnni" in has), (AVX2, "+avx2" in has)) if works]


def _intrinsics() -> tuple[Any, Any, Any]:
    from llvmlite import ir
    from numba import extending, types
    from numba.core import cgutils

    byte, word, number = ir.IntType(8), ir.IntType(32), ir.IntType(64)
    words, line = ir.VectorType(word, LANES), 4 * LANES

    def call(builder: Any, name: str, *values: Any, result: Any = None) -> Any:
        kind = ir.FunctionType(result or ir.VoidType(), [value.type for value in values])
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}"), values)

    class Square:
        """Builds one product. Addresses are in bytes."""

        def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
            arrays = [context.make_array(signature.args[i])(context, builder, values[i]) for i in range(3)]
            rows, columns, self.sums = (builder.bitcast(each.data, byte.as_pointer()) for each in arrays)
            self.builder, self.size = builder, signature.args[0].dtype.bitwidth // 8
            self.stride = builder.extract_value(arrays[0].strides, 0)
            top, left, first, stop = values[3:]
            self.rows = self.at(rows, (top, self.stride), (first, self.size))
            self.columns = self.at(columns, (left, self.stride), (first, self.size * LANES))
            self.length = builder.mul(builder.sub(stop, first), number(self.size))

        def at(self, address: Any, *steps: tuple[Any, Any], kind: Any = byte) -> Any:
            for step in steps:
                offset = self.builder.mul(*(number(each) if isinstance(each, int) else each for each in step))
                address = self.builder.gep(address, [offset])
            return self.builder.bitcast(address, kind.as_pointer())

        def along(self, step: int) -> Any:
            return cgutils.for_range_slice(self.builder, number(0), self.length, number(step))

        def by_tiles(self) -> None:
            """Tiles 0 to 3 hold the sums, 4 and 5 the rows, and 6 and 7 the columns."""
            builder, quarters = self.builder, list(enumerate(product((0, 1), repeat=2)))
            for tile, _ in quarters:
                call(builder, "tilezero", byte(tile))
            with self.along(line) as (done, _):
                for half in (0, 1):
                    rows = self.at(self.rows, (half * LANES, self.stride), (done, 1))
                    columns = self.at(self.columns, (half * LANES, self.stride), (done, LANES))
                    call(builder, "tileloaddt164", byte(4 + half), rows, self.stride)
                    call(builder, "tileloadd64", byte(6 + half), columns, number(line))
                for tile, (i, j) in quarters:
                    call(builder, "tdpbssd", byte(tile), byte(4 + i), byte(6 + j))
            for tile, (i, j) in quarters:
                call(builder, "tilestored64", byte(tile), self.at(self.sums, (i * SIDE + j, line)), number(2 * line))

        def by_vectors(self, height: int, width: int) -> None:
            """The sums of `height` rows and `width` vectors stay in registers."""
            builder, cells = self.builder, list(product(range(height), range(width)))
            totals = [cgutils.alloca_once(builder, words) for _ in cells]
            with (
                cgutils.for_range_slice(builder, number(0), number(2), number(width)) as (left, _),
                cgutils.for_range_slice(builder, number(0), number(SIDE), number(height)) as (top, _),
            ):
                rows = self.at(self.rows, (top, self.stride))
                columns = self.at(self.columns, (builder.mul(left, number(LANES)), self.stride))
                for total in totals:
                    builder.store(words(None), total)
                with self.along(4) as (done, _):
                    for total, (i, j) in zip(totals, cells, strict=True):
                        own = builder.load(self.at(rows, (i, self.stride), (done, 1), kind=word))
                        others = builder.load(self.at(columns, (j * LANES, self.stride), (done, LANES), kind=words))
                        own = builder.shuffle_vector(builder.insert_element(others, own, word(0)), others, words(None))
                        builder.store(self.added(builder.load(total), own, others), total)
                for total, (i, j) in zip(totals, cells, strict=True):
                    place = self.at(self.sums, (top, 2 * line), (left, line), (2 * i + j, line), kind=words)
                    builder.store(builder.load(total), place)

        def added(self, total: Any, own: Any, others: Any) -> Any:
            builder = self.builder
            if self.size == 1:
                operands = (builder.bitcast(each, ir.VectorType(byte, line)) for each in (others, own))
                return call(builder, "avx512.vpdpbusd.512", total, *operands, result=words)
            shorts, wide = ir.VectorType(ir.IntType(16), SIDE), ir.VectorType(word, SIDE)
            terms = builder.mul(*(builder.sext(builder.bitcast(each, shorts), wide) for each in (own, others)))
            halves = (builder.shuffle_vector(terms, terms, words(list(range(i, SIDE, 2)))) for i in (0, 1))
            return builder.add(total, builder.add(*halves))  # LLVM knows this for pmaddwd

    def start(typing: Any, columns: Any) -> Any:
        """Before the first square of a kernel."""

        def build(context: Any, builder: Any, *_: Any) -> None:
            if columns.dtype == types.int8:
                shapes = [1, *[0] * 15, *[line, 0] * 8, *[0] * 16, *[LANES] * 8, *[0] * 8]
                place = cgutils.alloca_once_value(builder, ir.ArrayType(byte, line)(shapes))
                call(builder, "ldtilecfg", builder.bitcast(place, byte.as_pointer()))

        return types.void(columns), build

    def finish(typing: Any, columns: Any) -> Any:
        """After the last."""

        def build(context: Any, builder: Any, *_: Any) -> None:
            if columns.dtype == types.int8:
                call(builder, "tilerelease")

        return types.void(columns), build

    def multiply(typing: Any, rows: Any, columns: Any, sums: Any, top: Any, left: Any, first: Any, stop: Any) -> Any:
        """sums[i, j] = Σ row `top` + i × column `left` + j, over the people from `first` to `stop`.

        `left` is a multiple of 16, arrays start on a cache line, and bounds are not checked.
        """

        def build(*arguments: Any) -> None:
            if columns.dtype == types.int8:
                Square(*arguments).by_tiles()
            else:
                Square(*arguments).by_vectors(*((8, 2) if columns.dtype == types.uint8 else (4, 1)))

        return types.void(rows, columns, sums, *[types.int64] * 4), build

    return extending.intrinsic(start), extending.intrinsic(finish), extending.intrinsic(multiply)


_operations: Any = _intrinsics() if IS_TESTED else (None,) * 3
start_squares, finish_squares, multiply_square = _operations
