"""Gibbs sweeps over K studies at once, in 16 chains, block by block as in `gibbs`.

At a variant, the studies' residuals are u ~ N(b, E), with Eₖₗ = Cₖₗ / (sₖsₗ) for precisions s². Let b = sd∘x. Under the
shared slab of width w, x ~ N(0, wρ), so with d = s∘sd

    H = (dd')∘C⁻¹ + ρ⁻¹/w,    a = d∘C⁻¹(s∘u),    x | u ~ N(H⁻¹a, H⁻¹),    Bayes factor = exp(½a'H⁻¹a) / √|wρH|

A private slab is the same in one study's dimension alone.
"""

from typing import Any

import numpy as np

from ...compiler.jit import bare_kernel, inline, kernel
from ...compiler.simd import (
    LANES,
    dot,
    half_power,
    if_less,
    inverse_root,
    lines,
    load,
    load_four,
    load_integers,
    nonzero_lanes,
    splat,
    sqrt,
    store,
    transpose,
    uniform,
)
from ...ld.tiles import ROUNDING, TILE, Arrays, row_start
from .gibbs import NORMAL_POOL, SLABS
from .sweeps import add_rows, pass_on

_HALF_LOG2_E = 0.72134752
_REST = 4  # a quiet variant is drawn once in this many sweeps


@inline
def _get(array: np.ndarray, number: int) -> Any:
    return load(array, number * LANES)


@inline
def _put(array: np.ndarray, number: int, value: Any) -> None:
    store(array, number * LANES, value)


@inline
def _add(array: np.ndarray, number: int, value: Any) -> None:
    store(array, number * LANES, load(array, number * LANES) + value)


@inline
def _pair(k: int, l: int) -> int:
    """The place of an entry of a lower triangle."""
    return k * (k + 1) // 2 + l


def fixed_layout(K: int) -> tuple[int, int, int, int]:
    """The vectors that stay fixed for a variant while its block is swept: s/(1 + ridge) and d, and then, from these
    places on, L⁻¹ of each shared H = LL', each private 1/H, and the weights at u = 0. The last is their number."""
    private = 2 * K + SLABS * (K * (K + 1) // 2)
    return 2 * K, private, private + SLABS * K, private + SLABS * (2 * K + 1)


_layout = inline(fixed_layout)


@kernel
def joint_sweeps(bands: Any, route: Any, sweeps: int, data: Any, prior: Any, chains: Any) -> None:
    """`bands` is a tuple of the studies' `Band.rounded`. So K is known to the compiler, which unrolls the loops.

    A study's values are at the rows of its own band, and its last row is spare, with zeros, for the variants that it
    lacks. `data` is each variant's row (K × variants), r (K × rows × 16), n (K × rows), error and ridge (K × tiles ×
    16), each variant's pattern of missing studies, C⁻¹ by pattern, and whether each variant is lively or quiet.
    `prior` is the odds (variants × 16), sd (like r), each component's share of the odds ((1 + K) × slabs × 16:
    shared, then private), the widths w, ρ⁻¹ (K × K × 16) and 1/√|ρ|.

    Each study's conditional mean is added to `total` (like r), and the chances of a shared and of each private effect
    to `pips` ((1 + K) × variants × 16). `evidence` is tiles × (K² + K + 2) × 16: Σp·E[xx']/w and Σp over the shared
    slabs; Σp·(E[x²]/w − 1) for each study's private ones; and Σp·slab. The last slab is a safety net, and counts only
    in that last sum. Any of the three may be empty.
    """
    K, (blocks, reach, way), (effects, fitted, owed) = len(bands), route, chains[2:5]
    width, rows, spans = _layout(K)[3], effects.shape[1], _spans(data[0], blocks, effects.shape[1] - 1)
    most = tiles = 0
    for block, span in enumerate(spans):
        tiles = max(tiles, blocks[block + 1] - blocks[block])
        for start, stop in span:
            most = max(most, stop - start)
    fixed = lines(tiles * TILE * width)
    near, net, opened = lines(K * most).reshape(K, -1), lines(K * most).reshape(K, -1), np.empty(K, np.int64)
    squares = lines(3 * K * LANES).reshape(3, K, -1)
    groups = squares[0], squares[1], squares[2]
    scratch = lines(K), lines(K), lines(K), lines(SLABS * K), lines(SLABS * (1 + K))
    for step in range(len(spans)):
        block = step if way > 0 else len(spans) - 1 - step
        top, bottom, span = blocks[block] * TILE, blocks[block + 1] * TILE, spans[block]
        _set_fixed(bands, fixed, top, bottom, data, prior)
        for k in range(K):
            start, size, opened[k] = span[k, 0], span[k, 1] - span[k, 0], -1
            for i in range(size):
                _put(net, k * most + i, _get(effects, k * rows + start + i))
            for lane in range(LANES):
                for c in range(0, size, LANES):
                    store(near, k * LANES * most + lane * size + c, load(fitted, (k * LANES + lane) * rows + start + c))
        count, everyone, lively = 0, np.arange(top, bottom), np.empty(bottom - top, np.int64)
        for j in everyone:
            lively[count], count = j, count + data[-1][j]
        for sweep in range(sweeps):
            visits = lively[:count] if sweep % _REST else everyone, np.float32(sweeps / -(-sweeps // _REST))
            _sweep(bands, top, visits, span, data, prior, chains, (fixed, near, opened, groups, scratch))
        for k in range(K):
            start, size = span[k, 0], span[k, 1] - span[k, 0]
            for i in range(size):
                _put(net, k * most + i, _get(effects, k * rows + start + i) - _get(net, k * most + i))
            pass_on(bands[k], start, net[k, : size * LANES], fitted[k], owed[k], reach, way)


@bare_kernel
def _sweep(bands: Any, top: int, visits: Any, span: np.ndarray, data: Any, prior: Any, chains: Any, room: Any) -> None:
    """`visits` are some of a block's variants, and the number of sweeps for which a visit to a quiet one stands.

    Each study has `opened` a group of its own rows, whose `local` fit follows every draw.
    """
    K, (row_of, r, _, _, _, pattern, inverse_c, is_lively), (_, sd, _, widths, _, _) = len(bands), data, prior
    normals, state, effects, _, _, total, pips, evidence = chains
    fixed, near, opened, (local, changes, ld), (z, a, new, y, chances) = room
    width, rows = _layout(K)[3], effects.shape[1]
    for j in visits[0]:
        own = (j - top) * width
        for k in range(K):
            row = row_of[np.uint64(k), np.uint64(j)]
            if row // LANES != opened[k] and row < rows - 1:
                _turn_to(bands[k], opened[k], row // LANES, span[k], near[k], local[k], changes[k], ld[k])
                opened[k] = row // LANES
            u = _get(r, k * rows + row) + _get(effects, k * rows + row) - _get(local, k * LANES + row % LANES)
            _put(z, k, u * _get(fixed, own + k))
        _whiten(K, z, inverse_c, np.uint64(pattern[j]), fixed, own, a, y, chances)
        spike, mass = _weigh(K, fixed, own, a, chances)
        left, window = uniform(state) * mass - spike, (np.int64(state[0]) >> 8) % NORMAL_POOL
        for k in range(K):
            _put(new, k, splat(0.0))
        if nonzero_lanes(if_less(left, 0.0, 0.0, 1.0)):
            _draw(K, fixed, own, a, y, chances, left, normals, window, new)
        for k in range(K):
            at = k * rows + row_of[np.uint64(k), np.uint64(j)]
            drawn, i = _get(new, k) * _get(sd, at), at % LANES
            change = drawn - _get(effects, at)
            if nonzero_lanes(change):
                _put(effects, at, drawn)
                _add(changes, k * LANES + i, change)
                for other in range(LANES):
                    _add(local, k * LANES + other, change * ld[np.uint64(k), np.uint64(i * LANES + other)])
        inverse = (1.0 if is_lively[np.uint64(j)] else visits[1]) / mass
        if len(total):
            _mean(K, fixed, own, a, y, chances, new)
            for k in range(K):
                at = k * rows + row_of[np.uint64(k), np.uint64(j)]
                _add(total, at, _get(new, k) * (_get(sd, at) * inverse))
        for k in range(1 + K if len(pips) else 0):
            p = load_four(chances, k * SLABS * LANES, LANES)
            _add(pips, k * len(pattern) + j, ((p[0] + p[1]) + (p[2] + p[3])) * inverse)
        if len(evidence):
            _add_evidence(K, fixed, own, a, y, chances, inverse, widths, z, evidence, j // TILE * (K * K + K + 2))


@kernel
def _spans(row_of: np.ndarray, blocks: np.ndarray, spare: int) -> np.ndarray:
    """Blocks × K × 2: the bounds of the whole groups of rows that hold each study's part of a block."""
    spans = np.zeros((len(blocks) - 1, len(row_of), 2), np.int64)
    for block, span in enumerate(spans):
        for k in range(len(row_of)):
            for row in row_of[k, blocks[block] * TILE : blocks[block + 1] * TILE]:
                if row < spare:
                    span[k, 0] = span[k, 0] if span[k, 1] else row // LANES * LANES
                    span[k, 1] = (row // LANES + 1) * LANES
    return spans


@bare_kernel
def _turn_to(band: Arrays, old: int, new: int, span: Any, near: Any, local: Any, changes: Any, ld: Any) -> None:
    """Add the `changes` of any `old` group of rows to `near`, and fill `local` and `ld` for the `new` one."""
    (values, offset, first, last), (top, bottom) = band, span
    if old >= 0:
        t, row = old * LANES // TILE, row_start(offset, first, last, old * LANES)
        start, stop = max(first[t], top), min(last[t], bottom)
        add_rows(values, row, last[t] - first[t], changes, near, -top, bottom - top, start, stop)
    t, row = new * LANES // TILE, row_start(offset, first, last, new * LANES) + new * LANES
    transpose(near, new * LANES - top, bottom - top, local)
    for i in range(LANES):
        _put(changes, i, splat(0.0))
        _put(ld, i, load_integers(values, row + i * (last[t] - first[t])) * ROUNDING)


@inline
def _whiten(K: int, z: Any, inverse_c: Any, pattern: Any, fixed: Any, own: int, a: Any, y: Any, squares: Any) -> None:
    """From z = s∘u: a, and for each shared slab y = L⁻¹a and y'y."""
    for k in range(K):
        total = splat(0.0)
        for l in range(K):
            total += _get(z, l) * inverse_c[pattern, np.uint64(k), np.uint64(l)]
        _put(a, k, total * _get(fixed, own + K + k))
    for m in range(SLABS):
        square = splat(0.0)
        for k in range(K):
            total = splat(0.0)
            for l in range(k + 1):
                total += _get(fixed, own + 2 * K + m * _pair(K, 0) + _pair(k, l)) * _get(a, l)
            _put(y, m * K + k, total)
            square += total * total
        _put(squares, m, square)


@inline
def _weigh(K: int, fixed: Any, own: int, a: Any, chances: Any) -> Any:
    """Turn the shared slabs' y'y into every component's weight. Returns the spike's, and the sum with that."""
    (_, private, weight, _), most = _layout(K), _get(chances, SLABS - 1)
    for k in range(K):  # the widest slabs have the greatest exponents
        square = _get(a, k) * _get(a, k) * _get(fixed, own + private + (k + 1) * SLABS - 1)
        most = if_less(most, square, square, most)
    spike = mass = half_power(most, _HALF_LOG2_E, 1.0)
    for k in range(1 + K):
        total, square = splat(0.0), _get(a, max(k - 1, 0)) * _get(a, max(k - 1, 0))
        for c in range(k * SLABS, (k + 1) * SLABS):
            exponent = most - square * _get(fixed, own + private + c - SLABS) if k else most - _get(chances, c)
            chance = half_power(exponent, _HALF_LOG2_E, _get(fixed, own + weight + c))
            _put(chances, c, chance)
            total += chance
        mass += total
    return spike, mass


@inline
def _draw(K: int, fixed: Any, own: int, a: Any, y: Any, chances: Any, left: Any, normals: Any, at: int, x: Any) -> None:
    """Add to x a draw from the component in which `left` falls, with their weights laid end to end."""
    for c in range(SLABS * (1 + K)):
        chosen, left = if_less(left, 0.0, 0.0, if_less(left, _get(chances, c), 1.0, 0.0)), left - _get(chances, c)
        if c < SLABS:
            for k in range(K):
                total = splat(0.0)
                for l in range(k, K):
                    factor = _get(fixed, own + 2 * K + c * _pair(K, 0) + _pair(l, k))
                    total += factor * (_get(y, c * K + l) + load(normals, at + l * LANES))
                _add(x, k, chosen * total)
        elif nonzero_lanes(chosen):
            k, variance = c // SLABS - 1, chosen * _get(fixed, own + _layout(K)[1] + c - SLABS)
            _add(x, k, variance * _get(a, k) + sqrt(variance) * load(normals, at))
        if not nonzero_lanes(if_less(left, 0.0, 0.0, 1.0)):
            break


@inline
def _mean(K: int, fixed: Any, own: int, a: Any, y: Any, chances: Any, x: Any) -> None:
    """Σ weight × E[x] over the components."""
    for k in range(K):
        variances = load_four(fixed, (own + _layout(K)[1] + k * SLABS) * LANES, LANES)
        _put(x, k, _get(a, k) * dot(load_four(chances, (1 + k) * SLABS * LANES, LANES), variances))
    for k in range(K):
        mean = _get(x, k)
        for m in range(SLABS):
            mean += _get(chances, m) * _shared_mean(K, fixed, own, y, m, k)
        _put(x, k, mean)


@inline
def _shared_mean(K: int, fixed: Any, own: int, y: Any, m: int, k: int) -> Any:
    total = splat(0.0)
    for l in range(k, K):
        total += _get(fixed, own + 2 * K + m * _pair(K, 0) + _pair(l, k)) * _get(y, m * K + l)
    return total


@inline
def _add_evidence(
    K: int, fixed: Any, own: int, a: Any, y: Any, chances: Any, inverse: Any, widths: Any, x: Any, sums: Any, at: int
) -> None:
    number = splat(0.0)
    for k in range(1 + K):
        number += dot(load_four(chances, k * SLABS * LANES, LANES), (0.0, 1.0, 2.0, 3.0))
    _add(sums, at + K * K + K + 1, number * inverse)
    for m in range(SLABS - 1):
        p, narrow = _get(chances, m) * inverse, 1.0 / _get(widths, m)
        factor = own + 2 * K + m * _pair(K, 0)
        _add(sums, at + K * K, p)
        for k in range(K):
            _put(x, k, _shared_mean(K, fixed, own, y, m, k))
            for l in range(k + 1):
                moment = _get(x, k) * _get(x, l)
                for h in range(k, K):
                    moment += _get(fixed, factor + _pair(h, k)) * _get(fixed, factor + _pair(h, l))
                _add(sums, at + k * K + l, moment * (p * narrow))
            v = _get(fixed, own + _layout(K)[1] + k * SLABS + m)
            excess = v * (v * _get(a, k) * _get(a, k) + 1.0) * narrow - 1.0
            _add(sums, at + K * K + 1 + k, _get(chances, (1 + k) * SLABS + m) * inverse * excess)


@kernel
def _set_fixed(bands: Any, fixed: np.ndarray, top: int, bottom: int, data: Any, prior: Any) -> None:
    row_of, _, n, error, ridge, pattern, inverse_c, _ = data
    odds, sd, shares, widths, inverse_rho, normaliser = prior
    K, rows = len(bands), n.shape[1]
    factors, private, weight, width = _layout(K)
    # The slabs are factorised side by side, since each step waits for the last.
    low, precisions, scales = lines(SLABS * K * K), lines(SLABS * K * K), lines(SLABS)
    for m in range(SLABS):
        _put(scales, m, _get(shares, m) * _get(normaliser, 0))
        for k in range(K):
            _put(scales, m, _get(scales, m) / sqrt(_get(widths, m)))
            for l in range(K):
                _put(precisions, (k * K + l) * SLABS + m, _get(inverse_rho, k * K + l) / _get(widths, m))
    for j in range(top, bottom):
        own, seen = (j - top) * width, np.uint64(pattern[j])
        for k in range(K):
            row = row_of[k, j]
            tile = (k * rows + row) // TILE
            diagonal = 1.0 + _get(ridge, tile)
            s = inverse_root(diagonal * (1.0 + _get(error, tile) * n[k, row])) * np.sqrt(n[k, row])
            d = s * diagonal * _get(sd, k * rows + row)
            _put(fixed, own + k, s)
            _put(fixed, own + K + k, d)
            for m in range(SLABS):
                root, c = inverse_root(1.0 + d * d * inverse_c[seen, k, k] * _get(widths, m)), (1 + k) * SLABS + m
                _put(fixed, own + private + k * SLABS + m, root * root * _get(widths, m))
                _put(fixed, own + weight + c, _get(odds, j) * _get(shares, c) * root)
        for m in range(SLABS):
            _put(fixed, own + weight + m, _get(odds, j) * _get(scales, m))
        for k in range(K):
            for l in range(k + 1):
                seen_by_both = _get(fixed, own + K + k) * _get(fixed, own + K + l) * inverse_c[seen, k, l]
                for m in range(SLABS):
                    h, at = seen_by_both + _get(precisions, (k * K + l) * SLABS + m), own + factors + m * _pair(K, 0)
                    for i in range(l):
                        h -= _get(low, (k * K + i) * SLABS + m) * _get(low, (l * K + i) * SLABS + m)
                    if l < k:
                        _put(low, (k * K + l) * SLABS + m, h * _get(fixed, at + _pair(l, l)))
                    else:
                        root = 1.0 / sqrt(h)
                        _put(fixed, at + _pair(k, k), root)
                        _put(fixed, own + weight + m, _get(fixed, own + weight + m) * root)
            for l in range(k):
                for m in range(SLABS):
                    h, at = splat(0.0), own + factors + m * _pair(K, 0)
                    for i in range(l, k):
                        h -= _get(low, (k * K + i) * SLABS + m) * _get(fixed, at + _pair(i, l))
                    _put(fixed, at + _pair(k, l), h * _get(fixed, at + _pair(k, k)))
