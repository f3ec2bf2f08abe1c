"""A symmetric band matrix, kept as dense tiles of rows, and the taper that makes LD into one."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..compiler.jit import inline, kernel
from ..compiler.simd import (
    LANES,
    aligned_empty,
    aligned_zeros,
    if_less,
    lane_sum,
    lines,
    load,
    load_integers,
    prefetch,
    splat,
    store,
    store_integers,
    transpose,
)

TILE = 64
ROUNDING = np.float32(1 / 32767)  # the unit of `Band.rounded`
_ONE = np.float32(32767)
_WIDE = 2000  # a wider band is found in taller blocks, which use each column more often once it is fetched
_MOST_ROWS = 0.85  # a smaller share of a band is worth a copy of its own

#: Gives the correlations of one run of variants with another.
Correlations = Callable[[slice, slice], np.ndarray]
Arrays = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def taper(distance: np.ndarray) -> np.ndarray:
    """(1 − d)³(1 + 3d) up to d = 1. It is positive semi-definite, so tapered LD is too, unlike LD in a plain window."""
    return _of_nearness(np.maximum(1 - distance, 0))


def _of_nearness(near: Any) -> Any:
    return near * near * near * (4.0 - 3.0 * near)


_taper = inline(_of_nearness)


class Band:
    """A correlation matrix that is 0 between variants that are 1 or more apart on the ascending `coordinate`.

    Rows ``TILE*t`` to ``TILE*(t+1)`` are stored densely, for columns ``first[t]`` to ``last[t]``, from
    ``values[offset[t]]`` on. Rows and columns past `size` are padding, and hold 0. A new band is all 0.
    It is kept `rounded`, since moving it through memory is much of a fit's cost.
    """

    def __init__(self, coordinate: np.ndarray) -> None:
        top = np.arange(0, len(coordinate), TILE)
        bottom = np.minimum(top + TILE, len(coordinate)) - 1
        self.coordinate = coordinate
        self.first = np.searchsorted(coordinate, coordinate[top] - 1, "right") // LANES * LANES
        self.last = np.maximum(-(-np.searchsorted(coordinate, coordinate[bottom] + 1) // LANES) * LANES, top + TILE)
        self.offset = np.concatenate([[0], np.cumsum(TILE * (self.last - self.first))])
        self._values: np.ndarray | None = None

    @staticmethod
    def tapered(correlations: Correlations, coordinate: np.ndarray) -> "Band":
        """Correlations times the `taper` of their distance on `coordinate`."""
        return _Tapered(correlations, coordinate)

    def take(self, rows: np.ndarray) -> "Band":
        """The band among ascending `rows`."""
        return self if len(rows) == self.size else _Part(self, rows)

    def in_place(self) -> tuple["Band", np.ndarray]:
        """A band that has this one at some of its rows and is not much larger, and those rows."""
        return self, np.arange(self.size)

    def shrunk(self, extra: float) -> "Band":
        """(The band + `extra`·I) / (1 + `extra`)."""
        if not extra:
            return self
        band = Band(self.coordinate)
        _shrink(self.rounded, np.float32(1 / (1 + extra)), self.size, band.rounded[0])
        return band

    def cut(self, at: np.ndarray) -> "Band":
        """Without the LD across the cuts before these ascending rows."""
        band, part = Band(self.coordinate), np.searchsorted(at, np.arange(self.size), "right")
        band.rounded[0][:] = self.rounded[0]
        for rows, columns, values in band._tiles_of(band.rounded[0]):
            values *= part[rows, None] == part[columns]
        return band

    @property
    def size(self) -> int:
        return len(self.coordinate)

    @property
    def rounded(self) -> Arrays:
        """The band as kernels take it, with its values as whole multiples of `ROUNDING`."""
        if self._values is None:
            self._values = self._filled()
        return self._values, self.offset, self.first, self.last

    @property
    def arrays(self) -> Arrays:
        """`rounded`, with a copy of its values as floats."""
        return self.rounded[0] * ROUNDING, self.offset, self.first, self.last

    def _filled(self) -> np.ndarray:
        return aligned_zeros(self.offset[-1], dtype=np.int16)

    @property
    def padded_size(self) -> int:
        return TILE * len(self.first)

    def tiles(self) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Each tile's rows, its columns and its values, without the padding."""
        return ((rows, columns, values * ROUNDING) for rows, columns, values in self._tiles_of(self.rounded[0]))

    def _tiles_of(self, flat: np.ndarray) -> Iterator[tuple[slice, slice, np.ndarray]]:
        for t, (first, last) in enumerate(zip(self.first.tolist(), self.last.tolist(), strict=True)):
            values = flat[self.offset[t] : self.offset[t + 1]].reshape(TILE, -1)
            top = TILE * t
            yield slice(top, top + TILE), slice(first, last), values[: self.size - top, : self.size - first]

    def __matmul__(self, x: np.ndarray) -> np.ndarray:
        x, (band, own) = np.asarray(x, np.float32), self.in_place()
        if x.shape[:1] != (self.size,) or x.ndim > 2:
            raise ValueError(f"the LD of {self.size:,} variants cannot multiply an array of shape {x.shape}")
        given, product = aligned_zeros(2, math.prod(x.shape[1:]), band.padded_size)
        given[:, own] = x.T
        _multiply(band.rounded, given, product)
        return product.T[own].reshape(x.shape)

    def ld_scores(self) -> np.ndarray:
        """Each row's sum of squares."""
        band, own = self.in_place()
        counted, sums = np.zeros((2, band.padded_size), np.float32)
        counted[own] = 1
        _sum_squares(band.rounded, counted, sums)
        return sums[own]

    def dense(self) -> np.ndarray:
        """The whole matrix, as float32."""
        matrix = np.zeros((self.size, self.size), np.float32)
        for rows, columns, values in self.tiles():
            matrix[rows, columns] = values
        return matrix


class _Tapered(Band):
    """The correlations are found when they are first needed, and what gives them is then let go."""

    def __init__(self, correlations: Correlations, coordinate: np.ndarray) -> None:
        super().__init__(coordinate)
        self._correlations = correlations

    def _filled(self) -> np.ndarray:
        values = aligned_empty(self.offset[-1], dtype=np.int16)
        place = np.pad((self.coordinate - self.coordinate[:1]).astype(np.float32), (0, 2 * TILE))
        step = TILE * (4 if self.offset[-1] > _WIDE * self.size else 2)
        for top in range(0, self.size, step):
            bottom = min(top + step, self.size)
            right = int(self.last[(bottom - 1) // TILE])
            block = self._correlations(slice(top, bottom), slice(top, min(right + -right % (2 * LANES), self.size)))
            if any(padding := [-each % LANES for each in block.shape]):
                block = np.pad(block, [(0, each) for each in padding])
            band = values, self.offset, self.first, self.last
            _place(band, np.ascontiguousarray(block, np.float32), top, place, self.size)
        del self._correlations
        return values


class _Part(Band):
    """Some rows and columns of another band. The values are copied only if they are asked for."""

    def __init__(self, whole: Band, rows: np.ndarray) -> None:
        super().__init__(whole.coordinate[rows])
        self._whole, self._rows = whole, rows

    def take(self, rows: np.ndarray) -> Band:
        return self if len(rows) == self.size else _Part(self._whole, self._rows[rows])

    def in_place(self) -> tuple[Band, np.ndarray]:
        return (self._whole, self._rows) if self.size > _MOST_ROWS * self._whole.size else super().in_place()

    def _filled(self) -> np.ndarray:
        zeros, runs = super()._filled(), np.flatnonzero(np.diff(self._rows, prepend=-2, append=-2) != 1)
        _copy(self._whole.rounded, (zeros, self.offset, self.first, self.last), self._rows, runs)
        return zeros


@inline
def row_start(offset: np.ndarray, first: np.ndarray, last: np.ndarray, row: int) -> int:
    """Where column 0 of a row would be in the band's values."""
    t = row // TILE
    return offset[t] + (row - t * TILE) * (last[t] - first[t]) - first[t]


@kernel
def _place(band: Arrays, block: np.ndarray, top: int, coordinate: np.ndarray, size: int) -> None:
    """Fill the rows from `top` on: from the diagonal with a tapered block of whole squares, and before it with the
    mirror image of the rows above. Memory is written in order, which is several times as quick."""
    (values, offset, first, last), (height, width) = band, block.shape
    square, mirror = lines(LANES), lines(LANES)
    for t in range(top // TILE, -(-(top + height) // TILE)):
        values[offset[t] : offset[t + 1]] = 0
        bottom = min((t + 1) * TILE, top + height)
        for row in range(t * TILE, bottom):
            here, target = splat(coordinate[row]), row_start(offset, first, last, row)
            for column in range(row // LANES * LANES, min(last[t], top + width), LANES):
                there = load(coordinate, column)
                near = 1.0 - if_less(there, here, here - there, there - here)
                r = load(block, (row - top) * width + column - top) * _taper(if_less(0.0, near, near, 0.0))
                store_integers(values, target + column, if_less(r, 1.0, if_less(r, -1.0, -1.0, r), 1.0) * _ONE)
            values[target + row] = _ONE * (row < size)
        for column in range(first[t], bottom, LANES):
            u, source = column // TILE, row_start(offset, first, last, column)
            stride = last[u] - first[u]
            for row in range(max(t * TILE, column + LANES), min(bottom, last[u]), LANES):
                for i in range(LANES):
                    prefetch(values, source + (i + LANES) * stride + row)
                    store(square, i * LANES, load_integers(values, source + i * stride + row))
                transpose(square, 0, LANES, mirror)
                target = row_start(offset, first, last, row) + column
                for i in range(LANES):
                    store_integers(values, target + i * (last[t] - first[t]), load(mirror, i * LANES))


@kernel
def _multiply(band: Arrays, x: np.ndarray, product: np.ndarray) -> None:
    """product[k, j] = Σᵢ Rⱼᵢ·x[k, i]. `x` has few rows, so BLAS would spend most of its time in copying the band."""
    values, offset, first, last = band
    for j in range(0, len(first) * TILE, 4):
        start, stop, row = first[j // TILE], last[j // TILE], row_start(offset, first, last, j)
        for k in range(len(x)):
            a, b, c, d, width = splat(0.0), splat(0.0), splat(0.0), splat(0.0), stop - start
            for at in range(row + start, row + stop, LANES):
                here = load(x, k * x.shape[1] + at - row)
                a, b = a + load_integers(values, at) * here, b + load_integers(values, at + width) * here
                c += load_integers(values, at + 2 * width) * here
                d += load_integers(values, at + 3 * width) * here
            for i, total in enumerate((lane_sum(a), lane_sum(b), lane_sum(c), lane_sum(d))):
                product[k, j + i] = total * ROUNDING


@kernel
def _sum_squares(band: Arrays, counted: np.ndarray, sums: np.ndarray) -> None:
    values, offset, first, last = band
    for j in range(len(sums)):
        row, total = row_start(offset, first, last, j), splat(0.0)
        for column in range(first[j // TILE], last[j // TILE], LANES):
            ld = load_integers(values, row + column)
            total += ld * ld * load(counted, column)
        sums[j] = lane_sum(total) * ROUNDING * ROUNDING


@kernel
def _shrink(band: Arrays, factor: np.float32, size: int, shrunk: np.ndarray) -> None:
    values, offset, first, last = band
    for at in range(0, len(values), LANES):
        store_integers(shrunk, at, load_integers(values, at) * factor)
    for j in range(size):
        shrunk[row_start(offset, first, last, j) + j] = _ONE


@kernel
def _copy(band: Arrays, part: Arrays, rows: np.ndarray, runs: np.ndarray) -> None:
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
