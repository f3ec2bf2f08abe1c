"""Correlations from genotypes that are rounded to a byte, whose products are far quicker than those of floats.

A variant's lowest and highest values become ∓127, so one population's plain calls lose nothing. After covariates,
weights or pooling, rounding adds about a hundredth of a correlation's sampling error, and the matrix stays positive
semi-definite.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..compiler.jit import bare_kernel, inline, kernel
from ..compiler.simd import (
    LANES,
    aligned_empty,
    aligned_zeros,
    dot,
    if_less,
    lane_max,
    lines,
    load,
    load_integers,
    prefetch,
    store,
    store_integers,
    transpose,
)
from ..compiler.squares import PEOPLE, SIDE, finish_squares, multiply_square, operand_types, start_squares
from .tiles import TILE, Arrays, place_half, row_start

_LEAST_SQUARES = 1e-4  # a variant with less is constant among these people
_CACHED_BYTES = 1 << 19  # of rows that are multiplied by each column once it is fetched


class RoundedPeople:
    """`Correlations` sᵢ·sⱼ·Σ(qᵢ − q̄ᵢ)(qⱼ − q̄ⱼ) among `size` variants, which are given to `hold`.

    The values q are variants × people, padded with zeros.
    """

    def __init__(self, size: int, n_people: int) -> None:
        rows, self._n_people = size + -size % TILE + SIDE, n_people
        self._values = aligned_empty(rows, n_people + -n_people % PEOPLE, dtype=np.int8)
        self._values[size:] = 0
        self._mean, self._scale, self._unit, self._zero = self._by_variant = aligned_zeros(4, rows)
        self._operands: tuple[np.ndarray, ...] = ()

    @classmethod
    def of(cls, people: np.ndarray) -> "RoundedPeople":
        rounded = cls(*people.shape)
        rounded.hold(0, np.ascontiguousarray(people, np.float32), np.arange(people.shape[1]))
        return rounded

    def hold(self, top: int, people: np.ndarray, chosen: np.ndarray) -> None:
        """Take the variants from `top` on, in the `chosen` columns. Those that keep their place cost least."""
        moved = np.flatnonzero(chosen != np.arange(len(chosen)))
        moves = np.array([moved, chosen[moved]], np.uint32)
        _round(people, len(chosen), moves, self._values, self._by_variant, top)

    @classmethod
    def pooled(cls, size: int, parts: Sequence[tuple["RoundedPeople", np.ndarray, np.ndarray]]) -> "RoundedPeople":
        """Σ DRD among `size` variants, from each population's R, its variants' places among those, and its D.

        The populations are centred, scaled, laid side by side and rounded again.
        """
        pooled = cls(size, sum(part._n_people for part, _, _ in parts))
        (low, high, squares), factors = np.zeros((3, size), np.float32), []
        for part, at, factor in parts:
            factors.append((part._scale[: len(at)] * factor).astype(np.float32))
            ends = [(end - part._mean[: len(at)]) * factors[-1] for end in (-127, 127)]
            low[at], high[at] = np.minimum(low[at], np.minimum(*ends)), np.maximum(high[at], np.maximum(*ends))
            squares[at] += factor**2 * (factors[-1] != 0)
        steps, start = 254 / np.maximum(high - low, 1e-9), 0
        zero = np.where(squares > 0, -127 - low * steps, 0)
        for (part, at, _), factor in zip(parts, factors, strict=True):
            rows, (slope, shift) = np.zeros(size, np.int64), np.zeros((2, size), np.float32)
            rows[at], slope[at] = np.arange(len(at)), factor * steps[at]
            shift[at] = -slope[at] * part._mean[: len(at)]
            _append(part._values, rows, part._n_people, slope, shift + zero, pooled._values, start)
            start += part._n_people
        pooled._values[:, start:] = 0
        sums = _all_moments(pooled._values[:size])
        pooled._mean[:size] = sums[0] / start
        pooled._scale[:size] = np.sqrt(squares / np.maximum(sums[1] - sums[0] ** 2 / start, 1))
        return pooled

    def scores(self, rows: np.ndarray, effects: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """Runs × people × columns of `effects`, on the values given to `hold`, for the runs of `rows` in `bounds`."""
        sums = aligned_zeros(len(bounds) - 1, effects.shape[1], self._values.shape[1])
        _add_scores(self._values, rows, np.ascontiguousarray(effects * self._unit[rows, None]), bounds, sums)
        shared = np.add.reduceat(effects * self._zero[rows, None], bounds[:-1])
        return sums[:, :, : self._n_people].swapaxes(1, 2) + shared[:, None]

    def __call__(self, a: slice, b: slice) -> np.ndarray:
        if len(operands := self._prepared()) == 1:
            return operands[0][a] @ operands[0][b].T
        height, left = a.stop - a.start, b.start // SIDE * SIDE
        block = aligned_empty(height + -height % SIDE, b.stop + -b.stop % SIDE - left)
        _multiply(operands, a.start, left, block)
        return block[:height, b.start - left : b.stop - left]

    def fill(self, band: Arrays, coordinate: np.ndarray) -> bool:
        """Put the tapered correlations straight into a band, if this processor can."""
        if is_able := len(operands := self._prepared()) > 1:
            _fill(operands, band, coordinate, int(np.clip(_CACHED_BYTES // (TILE * operands[0].strides[0]), 1, 4)))
        return is_able

    def _prepared(self) -> tuple[np.ndarray, ...]:
        self._operands = self._operands or self._as(*operand_types()[:1])
        return self._operands

    def _as(self, types: tuple[Any, Any] | None = None) -> tuple[np.ndarray, ...]:
        """The rows, the columns, the rows' totals, the columns' means and the scales; or without such `types`, floats
        for BLAS."""
        if types is None:
            return ((self._values[:, : self._n_people] - self._mean[:, None]) * self._scale[:, None],)
        rows, columns = self._values, aligned_empty(*self._values.shape, dtype=types[1])
        if rows.dtype != types[0]:
            rows = aligned_empty(*rows.shape, dtype=types[0])
            rows[:] = self._values
        _side_by_side(rows.view(np.float32), columns.view(np.float32))
        shift = 128 * (columns.dtype == np.uint8)
        if shift:
            columns ^= shift
        return rows, columns, self._mean * np.float32(self._n_people), self._mean + np.float32(shift), self._scale


@kernel
def _round(people: np.ndarray, n: int, moves: np.ndarray, values: np.ndarray, found: np.ndarray, start: int) -> None:
    """`found` is given each variant's mean, its scale, and what a step and a 0 stand for."""
    width, whole = values.shape[1], n // LANES * LANES
    row, counted = lines(whole // LANES + 1), lines(1)
    counted[: n - whole] = 1
    for i in range(len(people)):
        for c in range(0, whole, LANES):
            store(row, c, load(people, i * people.shape[1] + c))
        for c in range(whole, n):
            row[np.uint64(c)] = people[i, np.uint64(c)]
        for c in range(moves.shape[1]):
            row[moves[0, c]] = people[i, moves[1, c]]
        low = high = last = if_less(0.0, load(counted, 0), load(row, whole), row[0])
        for c in range(0, whole, LANES):
            x = load(row, c)
            low, high = if_less(x, low, x, low), if_less(high, x, x, high)
        top, bottom = lane_max(high), -lane_max(0.0 - low)
        steps, at = np.float32(254) / max(top - bottom, np.float32(1e-9)), (start + i) * width
        for c in range(whole, width, LANES):
            store_integers(values, at + c, ((last - bottom) * steps - 127.0) * load(counted, 0) * (c == whole))
        for c in range(0, whole, LANES):
            store_integers(values, at + c, (load(row, c) - bottom) * steps - 127.0)
        total, squares = _moments(values, start + i)
        spread = squares - total * total / n
        found[0, start + i] = total / n
        found[1, start + i] = 1 / np.sqrt(spread) if spread > _LEAST_SQUARES * steps * steps else 0
        found[2, start + i], found[3, start + i] = 1 / steps, bottom + 127 / steps


@inline
def _moments(values: np.ndarray, row: int) -> tuple[float, float]:
    total = squares = np.int32(0)
    for c in range(values.shape[1]):
        q = np.int32(values[row, c])
        total, squares = np.int32(total + q), np.int32(squares + q * q)
    return float(total), float(squares)


@kernel
def _add_scores(values: np.ndarray, rows: np.ndarray, effects: np.ndarray, bounds: np.ndarray, sums: Any) -> None:
    """Four variants at a time, the last of them again, with no effect, where they run out."""
    count, width = sums.shape[1:]
    for run in range(len(sums)):
        end = bounds[run + 1] - 1
        for j in range(bounds[run], end + 1, 4):
            a, b, c, d = j, min(j + 1, end), min(j + 2, end), min(j + 3, end)
            p, q, r, s = rows[a] * width, rows[b] * width, rows[c] * width, rows[d] * width
            for k in range(count):
                at = (run * count + k) * width
                amounts = effects[a, k], effects[b, k] * (b > a), effects[c, k] * (c > b), effects[d, k] * (d > c)
                for i in range(0, width, LANES):
                    four = (
                        load_integers(values, p + i),
                        load_integers(values, q + i),
                        load_integers(values, r + i),
                        load_integers(values, s + i),
                    )
                    store(sums, at + i, load(sums, at + i) + dot(four, amounts))


@kernel
def _append(
    source: np.ndarray, rows: np.ndarray, n: int, slope: np.ndarray, shift: np.ndarray, values: np.ndarray, start: int
) -> None:
    """From the column `start` on, values[i] = slope[i]·source[rows[i]] + shift[i]."""
    for i in range(len(rows)):
        old, new, times, plus = rows[i] * source.shape[1], i * values.shape[1] + start, slope[i], shift[i]
        if n < LANES:
            for c in range(n):
                values[i, start + c] = np.rint(source[rows[i], c] * times + plus)
        else:
            for c in range(0, n, LANES):
                at = min(c, n - LANES)
                store_integers(values, new + at, load_integers(source, old + at) * times + plus)


@kernel
def _all_moments(values: np.ndarray) -> np.ndarray:
    sums = np.empty((2, len(values)))
    for i in range(len(values)):
        sums[0, i], sums[1, i] = _moments(values, i)
    return sums


@kernel
def _side_by_side(rows: np.ndarray, columns: np.ndarray) -> None:
    width, flat = rows.shape[1], columns.reshape(-1)
    for top in range(0, len(rows), LANES):
        for c in range(0, width, LANES):
            transpose(rows, top * width + c, width, flat[top * width + c * LANES :])


@inline
def _row_of_square(source: Any, i: int) -> Any:
    """The correlations of row `top` + i with the 16 `columns` from the sums of their products."""
    sums, total, scale, top, column, centre, factor = source
    centred = load_integers(sums, i * SIDE + column % SIDE) - centre * total[np.uint64(top + i)]
    return centred * (factor * scale[np.uint64(top + i)])


@inline
def _half(operands: Any, sums: np.ndarray, top: int, column: int) -> Any:
    _, _, total, mean, scale = operands
    return sums, total, scale, top, column, load(mean, column), load(scale, column)


@kernel
def _multiply(operands: Any, top: int, left: int, block: np.ndarray) -> None:
    (rows, columns), (height, width), sums = operands[:2], block.shape, lines(2 * SIDE).view(np.int32)
    start_squares(columns)
    for c in range(0, width, SIDE):
        for i in range(0, height, SIDE):
            multiply_square(rows, columns, sums, top + i, left + c, 0, rows.shape[1])
            for column in range(c, c + SIDE, LANES):
                half = _half(operands, sums, top + i, left + column)
                for j in range(SIDE):
                    store(block, (i + j) * width + column, _row_of_square(half, j))
    finish_squares(columns)


@bare_kernel
def _place(operands: Any, sums: Any, band: Arrays, words: Any, coordinate: Any, top: int, left: int, room: Any) -> None:
    for column in range(left, left + SIDE, LANES):
        place_half(band, words, _row_of_square, _half(operands, sums, top, column), coordinate, top, column, room)


@kernel
def _fill(operands: Any, band: Arrays, coordinate: np.ndarray, step: int) -> None:
    """`step` tiles at a time. What the next columns will read and write is fetched meanwhile."""
    (rows, columns), (values, offset, first, last), words = operands[:2], band, band[0].view(np.float32)
    sums, room, size = lines(2 * SIDE).view(np.int32), (lines(LANES), lines(LANES)), TILE * len(first)
    start_squares(columns)
    for top in range(0, size, step * TILE):
        bottom = min(top + step * TILE, size)
        share = SIDE * SIDE * rows.shape[1] // (bottom - top)
        for left in range(top, -(-last[(bottom - 1) // TILE] // TILE) * TILE, SIDE):
            later = min(left + SIDE, size - SIDE)
            for row in range(top, min(bottom, left + SIDE), SIDE):
                ahead = later * rows.shape[1] + (row - top) // SIDE * share
                for at in range(ahead, ahead + share, 64 // columns.itemsize):
                    prefetch(columns, at)
                if left // TILE * TILE < last[row // TILE]:
                    multiply_square(rows, columns, sums, row, left, 0, rows.shape[1])
                    for a, b in ((row, later), (later, row)):
                        at, width = row_start(offset, first, last, a) + b, last[a // TILE] - first[a // TILE]
                        for i in range(SIDE):
                            prefetch(values, at + i * width)
                    _place(operands, sums, band, words, coordinate, row, left, room)
    finish_squares(columns)
