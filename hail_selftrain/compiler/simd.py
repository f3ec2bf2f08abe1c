"""A vector of 16 floats for kernels: `llvm` wherever it works, and otherwise `portable`."""

import math
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike

from ..messages import info, warning
from .jit import IS_TESTED, LANES, TESTED_NUMBA, inline

_EXPONENT = 2.0**23  # the unit of a float32's exponent in its bits


def _choose() -> Any:
    untested = f"hail_selftrain is tested with numba {', '.join(TESTED_NUMBA)}, not {numba.__version__}"
    with suppress(*([] if IS_TESTED else [Exception])):
        from . import llvm

        if IS_TESTED:
            return llvm
        if np.isclose(llvm.probe(*np.arange(2 * LANES**2, dtype=np.float32).reshape(2, -1)), llvm.PROBED):
            info(f"{untested}. Reading native MatrixTables may be slower")
            return llvm
    from . import portable

    warning(f"{untested}. Fits will be much slower: install a tested numba, or set NUMBA_SLP_VECTORIZE=1")
    return portable


_ops = _choose()
load, load_integers, store, transpose = _ops.load, _ops.load_integers, _ops.store, _ops.transpose
splat, sqrt, if_less, uniform, lane_sum = _ops.splat, _ops.sqrt, _ops.if_less, _ops.uniform, _ops.lane_sum
store_integers, pair_integers, lane_max, by_code = _ops.store_integers, _ops.pair_integers, _ops.lane_max, _ops.by_code
prefetch, nonzero_lanes, lowest_bit = _ops.prefetch, _ops.nonzero_lanes, _ops.lowest_bit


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
    y, half = _ops.rough_inverse_root(x), 0.5 * x
    y *= 1.5 - half * y * y
    return y * (1.5 - half * y * y)


@inline
def half_power(x: Any, y: Any, times: Any) -> Any:
    """`times` · 2^(−xy) for xy ≥ 0, within 0.2%. It is level past 60, so that no product goes subnormal."""
    bits = (x * -_EXPONENT) * y + 127 * _EXPONENT
    power, factor = _ops.float_of_bits(if_less(67 * _EXPONENT, bits, bits, 67 * _EXPONENT))
    return (power * times) * ((0.33718944 * factor - 0.01674259) * factor + 0.68127791)


@inline
def lines(rows: int) -> np.ndarray:
    """Zeros for `rows` vectors, each on one cache line."""
    raw = np.zeros((rows + 1) * LANES, np.float32)
    skip = (64 - np.int64(raw.ctypes.data) % 64) // 4
    return raw[skip : skip + rows * LANES]


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    return _aligned(np.zeros, shape, dtype)


def aligned_empty(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    return _aligned(np.empty, shape, dtype)


def _aligned(make: Any, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = make(size + 64, np.uint8)
    skip = -raw.ctypes.data % 64
    return raw[skip : skip + size].view(dtype).reshape(shape)
