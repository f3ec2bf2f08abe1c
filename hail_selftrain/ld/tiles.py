"""The kernels of `Band`, on its arrays: filling, multiplying and copying its tiles."""

from typing import Any

import numpy as np

from ..compiler.jit import inline, kernel
from ..compiler.simd import (
    LANES,
    if_less,
    lane_sum,
    lines,
    load,
    load_integers,
    pair_integers,
    prefetch,
    splat,
    store,
    store_integers,
    transpose,
)
from ..compiler.squares import SIDE

TILE = 64
ROUNDING = np.float32(1 / 32767)  # the unit of `Band.rounded`
_ONE = np.float32(32767)

Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def taper_of_nearness(near: Any) -> Any:
    return near * near * near * (4.0 - 3.0 * near)


_taper = inline(taper_of_nearness)


@inline
def row_start(offset: np.ndarray, first: np.ndarray, last: np.ndarray, row: int) -> int:
    """Where column 0 of a row would be in the band's values."""
    t = row // TILE
    return offset[t] + (row - t * TILE) * (last[t] - first[t]) - first[t]


@inline
def tapered(r: Any, distance: Any) -> Any:
    """Correlations as the band holds them."""
    near = 1.0 - distance
    return if_less(r, 1.0, if_less(-1.0, r, r, -1.0), 1.0) * _ONE * _taper(if_less(0.0, near, near, 0.0))


@inline
def place_half(band: Any, words: Any, r: Any, source: Any, coordinate: Any, row: int, column: int, room: Any) -> None:
    """Taper and store 32 rows × 16 columns, and their mirror image, wherever the band has room for them.

    ``r(source, i)`` gives a row. `words` is the band's values as float32, in which two rows are transposed at once.
    """
    (values, offset, first, last), (pairs, mirror), t, u = band, room, row // TILE, column // TILE
    at, width, there = row_start(offset, first, last, row) + column, last[t] - first[t], load(coordinate, column)
    is_diagonal, has_room = column < row + SIDE, column < last[t]
    for i in range(0, SIDE, 2):
        a, b = there - coordinate[np.uint64(row + i)], there - coordinate[np.uint64(row + i + 1)]
        if is_diagonal:
            a, b = if_less(a, 0.0, 0.0 - a, a), if_less(b, 0.0, 0.0 - b, b)
        upper, lower = tapered(r(source, i), a), tapered(r(source, i + 1), b)
        store(pairs, i // 2 * LANES, pair_integers(upper, lower))
        if has_room:
            store_integers(values, at + i * width, upper)
            store_integers(values, at + (i + 1) * width, lower)
    if not is_diagonal and first[u] <= row:
        transpose(pairs, 0, LANES, mirror)
        at, width = (row_start(offset, first, last, column) + row) // 2, (last[u] - first[u]) // 2
        for i in range(LANES):
            store(words, at + i * width, load(mirror, i * LANES))


@inline
def _row_of_block(source: Any, i: int) -> Any:
    block, at = source
    return load(block, at + i * block.shape[1])


@kernel
def place_block(band: Arrays, block: np.ndarray, top: int, coordinate: np.ndarray) -> None:
    """Fill the rows and columns from `top` on, from a block of whole tiles that starts on the diagonal."""
    (height, width), words, room = block.shape, band[0].view(np.float32), (lines(LANES), lines(LANES))
    for column in range(0, width, LANES):
        for row in range(0, min(height, column + LANES), SIDE):
            source = block, row * width + column
            place_half(band, words, _row_of_block, source, coordinate, top + row, top + column, room)


@kernel
def set_diagonal(band: Arrays, size: int) -> None:
    values, offset, first, last = band
    for j in range(size):
        values[row_start(offset, first, last, j) + j] = _ONE


@kernel
def multiply(band: Arrays, x: np.ndarray, product: np.ndarray) -> None:
    """product[k, j] = Σᵢ Rⱼᵢ·x[k, i], for rows of `x` in fours. BLAS would spend its time in copying the band."""
    values, offset, first, last = band
    size = x.shape[1]
    for j in range(0, len(first) * TILE, 2):
        start, stop, row = first[j // TILE], last[j // TILE], row_start(offset, first, last, j)
        for k in range(0, len(x), 4):
            a = b = c = d = e = f = g = h = splat(0.0)
            for column in range(start, stop, LANES):
                prefetch(values, row + start + 4 * (stop - start) + 2 * (column - start))
                upper, lower = load_integers(values, row + column), load_integers(values, row + column + stop - start)
                at = k * size + column
                p, q, r, s = load(x, at), load(x, at + size), load(x, at + 2 * size), load(x, at + 3 * size)
                a, b, c, d = a + upper * p, b + upper * q, c + upper * r, d + upper * s
                e, f, g, h = e + lower * p, f + lower * q, g + lower * r, h + lower * s
            for i, total in enumerate((lane_sum(a), lane_sum(b), lane_sum(c), lane_sum(d))):
                product[k + i, j] = total * ROUNDING
            for i, total in enumerate((lane_sum(e), lane_sum(f), lane_sum(g), lane_sum(h))):
                product[k + i, j + 1] = total * ROUNDING


@kernel
def multiply_sparse(band: Arrays, x: np.ndarray, product: np.ndarray) -> None:
    """The same, from only those rows of the band at which `x` is not 0."""
    values, offset, first, last = band
    for j in range(x.shape[1]):
        for k in range(len(x)):
            if x[k, j]:
                amount, row, at = splat(x[k, j] * ROUNDING), row_start(offset, first, last, j), k * x.shape[1]
                for c in range(first[j // TILE], last[j // TILE], LANES):
                    store(product, at + c, load(product, at + c) + amount * load_integers(values, row + c))


@kernel
def sum_squares(band: Arrays, counted: np.ndarray, sums: np.ndarray) -> None:
    values, offset, first, last = band
    for j in range(len(sums)):
        row, total = row_start(offset, first, last, j), splat(0.0)
        for column in range(first[j // TILE], last[j // TILE], LANES):
            prefetch(values, row + column + 2048)
            ld = load_integers(values, row + column)
            total += ld * ld * load(counted, column)
        sums[j] = lane_sum(total) * ROUNDING * ROUNDING


@kernel
def scale(values: np.ndarray, factor: np.float32, scaled: np.ndarray) -> None:
    for at in range(0, len(values), LANES):
        store_integers(scaled, at, load_integers(values, at) * factor)


@kernel
def copy_part(band: Arrays, part: Arrays, rows: np.ndarray, runs: np.ndarray) -> None:
    """Copy the entries among `rows`, whose unbroken runs start at the positions `runs`."""
    (values, offset, first, last), (new_values, new_offset, new_first, new_last) = band, part
    for i, row in enumerate(rows):
        column = max(new_first[i // TILE], np.searchsorted(rows, first[row // TILE]))
        stop = min(new_last[i // TILE], np.searchsorted(rows, last[row // TILE]))
        old, new = row_start(offset, first, last, row), row_start(new_offset, new_first, new_last, i)
        run = np.searchsorted(runs, column, side="right")
        while column < stop:
            count = min(runs[run], stop) - column
            source, target = np.uint64(old + rows[column]), np.uint64(new + column)
            for c in range(np.uint64(count)):
                new_values[target + c] = values[source + c]
            column += count
            run += 1
