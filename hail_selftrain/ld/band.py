"""A symmetric band matrix, kept as dense tiles of rows, and the taper that makes LD into one."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ..compiler.simd import aligned_empty, aligned_zeros
from ..compiler.squares import SIDE
from . import tiles
from .rounded import RoundedPeople
from .tiles import ROUNDING, TILE, Arrays

_BLOCK_ROWS = 4 * TILE
_MOST_ROWS = 0.85  # a smaller share of a band is worth a copy of its own

#: Gives the correlations of one run of variants with another.
Correlations = Callable[[slice, slice], np.ndarray]


def taper(distance: np.ndarray) -> np.ndarray:
    """(1 − d)³(1 + 3d) up to d = 1. It is positive semi-definite, so tapered LD is too, unlike LD in a plain window."""
    return tiles.taper_of_nearness(np.maximum(1 - distance, 0))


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
        self.first = np.searchsorted(coordinate, coordinate[top] - 1, "right") // SIDE * SIDE
        self.last = np.maximum(-(-np.searchsorted(coordinate, coordinate[bottom] + 1) // SIDE) * SIDE, top + TILE)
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
        tiles.scale(self.rounded[0], np.float32(1 / (1 + extra)), band.rounded[0])
        tiles.set_diagonal(band.rounded, self.size)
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
        count = math.prod(x.shape[1:])
        given, product = aligned_zeros(2, count + -count % 4, band.padded_size)
        given[:count, own] = x.T
        is_sparse = np.count_nonzero(given != 0) < band.size * len(given) / 8
        (tiles.multiply_sparse if is_sparse else tiles.multiply)(band.rounded, given, product)
        return product[:count].T[own].reshape(x.shape)

    def ld_scores(self) -> np.ndarray:
        """Each row's sum of squares."""
        band, own = self.in_place()
        counted, sums = np.zeros((2, band.padded_size), np.float32)
        counted[own] = 1
        tiles.sum_squares(band.rounded, counted, sums)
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
        values, source = aligned_empty(self.offset[-1], dtype=np.int16), self._correlations
        place = np.pad((self.coordinate - self.coordinate[:1]).astype(np.float32), (0, 2 * TILE))
        band = values, self.offset, self.first, self.last
        if not (isinstance(source, RoundedPeople) and source.fill(band, place)):
            for top in range(0, self.size, _BLOCK_ROWS):
                bottom = min(top + _BLOCK_ROWS, self.size)
                right = -(-int(self.last[(bottom - 1) // TILE]) // TILE) * TILE
                block = source(slice(top, bottom), slice(top, min(right, self.size)))
                if any(padding := [-each % TILE for each in block.shape]):
                    block = np.pad(block, [(0, each) for each in padding])
                tiles.place_block(band, np.ascontiguousarray(block, np.float32), top, place)
        tiles.set_diagonal(band, self.size)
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
        tiles.copy_part(self._whole.rounded, (zeros, self.offset, self.first, self.last), self._rows, runs)
        return zeros
