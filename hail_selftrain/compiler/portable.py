"""The operations of `llvm` on a named tuple, which needs only numba's public API and takes one lane at a time."""

import operator
import re
from collections import namedtuple
from typing import Any

import numba
import numpy as np
from numba.extending import overload

from .jit import LANES, MULTIPLIER

Vector = namedtuple("Vector", "a b c d e f g h i j k l m n o p")
_jit: Any = numba.njit(forceinline=True, error_model="numpy")


def _unrolled(arguments: str, body: str) -> Any:
    """A function whose {term} and the mark after it recur for each lane #, as numba makes no tuple in a loop."""
    body = re.sub(r"\{(.*?)\}(.)", lambda m: "".join(m[1].replace("#", str(i)) + m[2] for i in range(LANES)), body)
    exec(f"def lanewise({arguments}): {body}", scope := globals() | {"f4": np.float32, "i4": np.int32})
    return _jit(scope["lanewise"])


def _is_vector(*kinds: Any) -> bool:
    return any(getattr(kind, "instance_class", None) is Vector for kind in kinds)


def _define(name: str, symbol: str) -> None:
    apply = _unrolled("a, b", f"x, y = splat(a), splat(b); return Vector({{x[#] {symbol} y[#]}},)")
    for each in (getattr(operator, name), getattr(operator, f"i{name}")):
        overload(each, {"forceinline": True})(lambda a, b: (lambda a, b: apply(a, b)) if _is_vector(a, b) else None)


def splat(x: Any) -> Any: ...


_repeat = _unrolled("x", "y = f4(x); return Vector({y},)")
overload(splat, {"forceinline": True})(lambda x: (lambda x: x) if _is_vector(x) else lambda x: _repeat(x))
for _name, _symbol in {"add": "+", "sub": "-", "mul": "*", "truediv": "/"}.items():
    _define(_name, _symbol)
load = load_integers = _unrolled("array, at", "flat = array.flat; return Vector({f4(flat[at + #])},)")
store = _unrolled("array, at, value", "flat = array.flat; {flat[at + #] = value[#]};")
store_integers = _unrolled("array, at, value", "flat = array.flat; {flat[at + #] = round(value[#])};")
pair_integers = _unrolled("a, b", "return Vector({i4(round(a[#]) & 0xFFFF | round(b[#]) << 16).view(f4)},)")
lane_max = _unrolled("x", "return max({x[#]},)")
_if = _jit(lambda condition, a, b: a if condition else b)
_if_less = _unrolled("a, b, x, y", "return Vector({_if(a[#] < b[#], x[#], y[#])},)")
if_less = _jit(lambda a, b, x, y: _if_less(splat(a), splat(b), splat(x), splat(y)))
sqrt, lane_sum = _unrolled("x", "return Vector({np.sqrt(x[#])},)"), _unrolled("x", "return {x[#]}+ f4(0)")
by_code = _unrolled("w, a, b, c, d", "return Vector({(a[#], b[#], c[#], d[#])[w >> 2 * # & 3]},)")
nonzero_lanes = _unrolled("x", "return {((x[#] != 0) << #)}| 0")
prefetch, lowest_bit = _jit(lambda array, at: None), _jit(lambda bits: int(np.log2(abs(float(bits & -bits))) + 0.5))
uniform = _unrolled("s", f"{{s[#] = s[#] * {MULTIPLIER} + 1}}; return Vector({{f4((s[#] >> 8 | 1) / 2**24)}},)")
rough_inverse_root = _unrolled("x", "return Vector({i4(0x5F375A86 - (f4(x[#]).view(i4) >> 1)).view(f4)},)")
_masked = _unrolled("bits, keep, add", "return Vector({i4(i4(bits[#]) & keep | add).view(f4)},)")
float_of_bits = _jit(lambda bits: (_masked(bits, 0x7F800000, 0), _masked(bits, 0x007FFFFF, 0x3F800000)))


@numba.njit
def transpose(source: np.ndarray, at: int, stride: int, target: np.ndarray) -> None:
    for i in range(LANES**2):
        target.flat[i] = source.flat[at + i % LANES * stride + i // LANES]
