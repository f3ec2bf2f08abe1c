"""Each variant's statistic against what its neighbours predict, from the inverse of LD in overlapping windows."""

from typing import Any, NamedTuple

import numpy as np

from ..compiler.jit import inline, kernel
from ..compiler.simd import LANES, aligned_zeros, lines, load, load_four, load_integers, splat, store, transpose
from ..ld.band import Band
from ..ld.tiles import ROUNDING, TILE, Arrays, row_start

_CORE = 6 * LANES
_MARGIN = 32
_WINDOW = _CORE + 2 * _MARGIN
_TAIL = 8.0  # residuals are taken as Student's t with these degrees of freedom: a panel's LD is never exact
_LOG_ODDS_TO_DROP = 6.0
_CONTRADICTION = 12.0  # a squared standardised residual


class Kriged(NamedTuple):
    """With Ω the local inverse of LD plus `extra` on its diagonal, among the variants that pass the check: Ω times the
    statistics, the first statistic's value as its neighbours predict it, and the variants of wrong sign."""

    whitened: np.ndarray
    expected: np.ndarray
    wrong_sign: np.ndarray


def krige(band: Band, z: np.ndarray, extra: np.ndarray, *, check_signs: bool = True) -> Kriged:
    """`z` is variants × columns, and signs are judged on its first column.

    A wrong sign is shared by both halves of every pseudo split, so tuning cannot see it. One wrong variant makes its
    neighbours look wrong too, so they are dropped worst first.
    """
    z = np.ascontiguousarray(z, np.float32)
    result = Kriged(np.zeros_like(z), np.zeros(band.size, np.float32), np.zeros(band.size, bool))
    threshold = _LOG_ODDS_TO_DROP if check_signs else np.inf
    whole, rows = band.in_place()
    _krige(whole.rounded, rows, z, extra.astype(np.float32), threshold, aligned_zeros(_WINDOW, _WINDOW), result)
    return result


@kernel
def _krige(
    band: Arrays, rows: np.ndarray, z: np.ndarray, extra: np.ndarray, threshold: float, inverse: np.ndarray, out: Kriged
) -> None:
    """In each window Ω = (R + diag(extra))⁻¹. `whitened` is Ωz, and `expected` is E[zⱼ | the rest] = zⱼ − (Ωz)ⱼ/Ωⱼⱼ."""
    (whitened, expected, wrong_sign), here, product = out, np.zeros((z.shape[1], _WINDOW), np.float32), lines(_WINDOW)
    for top in range(0, len(z), _CORE):
        start, stop = max(top - _MARGIN, 0), min(top + _CORE + _MARGIN, len(z))
        size = stop - start
        _gather(band, rows[start:stop], extra[start:stop], inverse)
        _invert(inverse)
        for column in range(z.shape[1]):
            for i in range(_WINDOW):
                here[column, i] = z[start + i, column] if i < size else 0
        predicted, dropped = _drop_wrong_signs(inverse, here[0], size, threshold)
        for j in range(top, min(top + _CORE, stop)):
            expected[j], wrong_sign[j] = predicted[j - start], dropped[j - start]
        for column in range(z.shape[1]):
            _multiply(inverse, here[column], top - start, product)
            for j in range(top, min(top + _CORE, stop)):
                whitened[j, column] = product[np.uint64(j - start)]


@kernel
def _gather(band: Arrays, rows: np.ndarray, extra: np.ndarray, window: np.ndarray) -> None:
    """The lower triangle of R + diag(extra) among these rows, and after them that of I."""
    values, offset, first, last = band
    is_unbroken = rows[-1] - rows[0] == len(rows) - 1
    for i in range(_WINDOW):
        for c in range(0, i + 1, LANES):
            store(window, i * _WINDOW + c, splat(0.0))
        if i < len(rows):
            source, least = row_start(offset, first, last, rows[i]), first[rows[i] // TILE]
            whole = i // LANES * LANES if is_unbroken and least <= rows[0] else 0
            for c in range(0, whole, LANES):
                store(window, i * _WINDOW + c, load_integers(values, source + rows[0] + c) * ROUNDING)
            for c in range(whole, i):
                column = rows[np.uint64(c)]
                if column >= least:
                    window[i, np.uint64(c)] = values[np.uint64(source + column)] * ROUNDING
        window[i, i] = 1 + extra[i] if i < len(rows) else 1


@kernel
def _multiply(matrix: np.ndarray, z: np.ndarray, top: int, product: np.ndarray) -> None:
    """A core's worth of a symmetric matrix times z, from the row `top` on."""
    a = b = c = d = e = f = splat(0.0)
    for i in range(_WINDOW):
        p, q, r, s = load_four(matrix, i * _WINDOW + top, LANES)
        a, b, c, d = a + p * z[i], b + q * z[i], c + r * z[i], d + s * z[i]
        e += load(matrix, i * _WINDOW + top + 4 * LANES) * z[i]
        f += load(matrix, i * _WINDOW + top + 5 * LANES) * z[i]
    for k, total in enumerate((a, b, c, d, e, f)):
        store(product, top + k * LANES, total)


@kernel
def _invert(matrix: np.ndarray) -> None:
    """The inverse of a positive definite window, in place, from its lower triangle.

    This is the sweep operator on 16 pivots at a time: [[A, B], [B', D]] becomes [[−A⁻¹, A⁻¹B], [B'A⁻¹, D − B'A⁻¹B]],
    and in the end minus the inverse. It keeps the matrix symmetric, so only half is updated.
    """
    before, pivots, square = lines(_WINDOW), lines(_WINDOW), lines(_WINDOW)
    for top in range(0, _WINDOW, LANES):
        _mirror(matrix, top)
        for c in range(0, LANES * _WINDOW, LANES):
            store(before, c, load(matrix, top * _WINDOW + c))
            store(pivots, c, splat(0.0))
        _sweep_pivots(before, top, square, pivots)
        for i in range(top, _WINDOW):
            store(matrix, i * _WINDOW + top, splat(0.0))
        for c in range(0, _WINDOW, LANES):
            for i in range(c, _WINDOW, 8):
                if not top <= i < top + LANES:
                    _eliminate(matrix, i, c, before, pivots)
        for c in range(0, LANES * _WINDOW, LANES):
            store(matrix, top * _WINDOW + c, load(pivots, c))
    for top in range(0, _WINDOW, LANES):
        _mirror(matrix, top)
    for c in range(0, _WINDOW**2, LANES):
        store(matrix, c, 0.0 - load(matrix, c))


@inline
def _eliminate(matrix: np.ndarray, row: int, column: int, before: np.ndarray, pivots: np.ndarray) -> None:
    """Subtract the transpose of `before` times `pivots` from eight rows and 16 columns, which stay in registers."""
    at = row * _WINDOW + column
    (a, b, c, d), (e, f, g, h) = load_four(matrix, at, _WINDOW), load_four(matrix, at + 4 * _WINDOW, _WINDOW)
    for k in range(0, LANES * _WINDOW, _WINDOW):
        pivot = load(pivots, k + column)
        a, b = a - pivot * before[np.uint64(k + row)], b - pivot * before[np.uint64(k + row + 1)]
        c, d = c - pivot * before[np.uint64(k + row + 2)], d - pivot * before[np.uint64(k + row + 3)]
        e, f = e - pivot * before[np.uint64(k + row + 4)], f - pivot * before[np.uint64(k + row + 5)]
        g, h = g - pivot * before[np.uint64(k + row + 6)], h - pivot * before[np.uint64(k + row + 7)]
    _store_four(matrix, at, (a, b, c, d))
    _store_four(matrix, at + 4 * _WINDOW, (e, f, g, h))


@inline
def _store_four(matrix: np.ndarray, at: int, four: Any) -> None:
    store(matrix, at, four[0])
    store(matrix, at + _WINDOW, four[1])
    store(matrix, at + 2 * _WINDOW, four[2])
    store(matrix, at + 3 * _WINDOW, four[3])


@kernel
def _sweep_pivots(rows: np.ndarray, top: int, square: np.ndarray, swept: np.ndarray) -> None:
    """Put [−A⁻¹, A⁻¹B] into the zeros of `swept`, for 16 `rows` [A, B] whose A is in the columns from `top` on."""
    for own in range(0, LANES * _WINDOW, _WINDOW):
        store(square, own, load(rows, own + top))
    for k in range(LANES):
        own = k * _WINDOW
        scale = np.float32(1) / square[own + k]
        square[own + k] -= 1  # so that one subtraction gives the other rows' pivot column too
        pivot = load(square, own) * scale
        for other in range(0, LANES * _WINDOW, _WINDOW):
            store(square, other, load(square, other) - pivot * square[np.uint64(other + k)])
        store(square, own, pivot)
        square[own + k] = -scale
    for c in range(0, _WINDOW, LANES):
        for i in range(0, LANES, 8):
            _eliminate(swept, i, c, square, rows)
    for own in range(0, LANES * _WINDOW, _WINDOW):
        store(swept, own + top, load(square, own))


@kernel
def _mirror(matrix: np.ndarray, top: int) -> None:
    """Complete the 16 rows from `top` on from the lower triangle."""
    square = lines(LANES)
    for c in range(top + LANES, _WINDOW, LANES):
        transpose(matrix, c * _WINDOW + top, _WINDOW, square)
        for i in range(LANES):
            store(matrix, (top + i) * _WINDOW + c, load(square, i * LANES))
    for i in range(top, top + LANES):
        for c in range(top, i):
            matrix[c, i] = matrix[i, c]


@kernel
def _drop_wrong_signs(inverse: np.ndarray, z: np.ndarray, size: int, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Remove wrong variants from `inverse`, and return the predictions and who was removed."""
    predicted, dropped = np.zeros(size, np.float32), np.zeros(size, np.bool_)
    squares, whitened = np.zeros(size, np.float32), np.zeros(_WINDOW, np.float32)
    ceiling = 0.6 + 0.02 * float(np.sum(z * z)) / _WINDOW
    while True:
        _multiply(inverse, z, 0, whitened)
        _multiply(inverse, z, _WINDOW - _CORE, whitened)
        for j in range(size):
            if not dropped[j]:
                predicted[j] = z[j] - whitened[j] / inverse[j, j]
                squares[j] = whitened[j] ** 2 / inverse[j, j]
        worst, highest, spread = -1, threshold, 0.0
        for j in range(size):
            if not dropped[j] and z[j] * predicted[j] < 0 and squares[j] > 4:
                # Strong signals magnify the panel's error, which the window's own residuals show.
                # So do many wrong signs, hence the ceiling.
                spread = spread or _TAIL * min(max(_median(squares) / 0.455, 0.4), ceiling)
                flipped = (z[j] + predicted[j]) ** 2 * inverse[j, j]
                log_odds = (_TAIL + 1) / 2 * np.log((spread + squares[j]) / (spread + flipped))
                if log_odds > highest:
                    worst, highest = j, log_odds
        if worst < 0 and threshold < np.inf:
            worst = _most_contradicted(whitened, squares, z, dropped)
        if worst < 0:
            return predicted, dropped
        dropped[worst] = True
        column = inverse[worst].copy()
        for i in range(size):
            amount = column[i] / column[worst]
            for c in range(size):
                inverse[i, c] -= amount * column[c]
        for i in range(size):
            inverse[worst, i] = inverse[i, worst] = 0


@kernel
def _median(squares: np.ndarray) -> float:
    low = high = 0.0
    for value in squares:
        below = 0
        for i in range(len(squares)):
            below += squares[i] < value
        if 2 * below < len(squares):
            low = max(low, value)
        if 2 * below <= len(squares):
            high = max(high, value)
    return (low + high) / 2


@kernel
def _most_contradicted(whitened: np.ndarray, squares: np.ndarray, z: np.ndarray, dropped: np.ndarray) -> int:
    """The worst variant whose joint effect would have to exceed every marginal one around it, or -1.

    Two wrong signs side by side vouch for each other. To fit them takes huge effects that cancel, which the pseudo
    folds would reward, since both halves share the error.
    """
    worst, highest, largest = -1, _CONTRADICTION, 0.0
    for value in z:
        largest = max(largest, abs(value))
    for j in range(len(dropped)):
        if not dropped[j] and squares[j] > highest and abs(whitened[j]) > 1.2 * largest:
            worst, highest = j, squares[j]
    return worst
