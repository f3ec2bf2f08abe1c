"""Correlations from genotypes that are rounded to a byte, whose products are far quicker than those of floats.

A variant's lowest and highest values become ∓127, so plain calls lose nothing. After covariates or weights, rounding
adds an error of about a hundredth of a correlation's sampling error, and the matrix stays positive semi-definite.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..compiler.jit import kernel
from ..compiler.simd import (
    LANES,
    aligned_empty,
    aligned_zeros,
    if_less,
    lane_max,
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
from ..compiler.squares import PEOPLE, SIDE, finish_squares, multiply_square, operand_types, start_squares

_LEAST_SQUARES = 1e-4  # a variant with less is constant among these people


class RoundedPeople:
    """`Correlations` Σₖ sᵢₖ·sⱼₖ·Σ(qᵢ − q̄ᵢₖ)(qⱼ − q̄ⱼₖ), where the inner sum is over the people of population k.

    The `values` q are variants × people, and each population's are padded with zeros up to its entry of `stops`.
    `mean` and `scale` are populations × variants.
    """

    def __init__(
        self, values: np.ndarray, stops: np.ndarray, sizes: np.ndarray, mean: np.ndarray, scale: np.ndarray
    ) -> None:
        self._values, self._stops, self._sizes, self._mean, self._scale = values, stops, sizes, mean, scale
        self._operands: tuple[np.ndarray, ...] = ()

    @classmethod
    def room(cls, size: int, n_people: int) -> "RoundedPeople":
        """For one population, whose variants are given to `hold`."""
        values, (mean, scale) = _room(size, n_people)
        return cls(values, np.array(values.shape[1:]), np.array([n_people]), mean, scale)

    @classmethod
    def of(cls, people: np.ndarray) -> "RoundedPeople":
        (rounded := cls.room(*people.shape)).hold(
            0, np.ascontiguousarray(people, np.float32), np.arange(people.shape[1])
        )
        return rounded

    def hold(self, top: int, people: np.ndarray, chosen: np.ndarray) -> None:
        """Take the variants from `top` on, in the `chosen` columns, which ascend."""
        _round(people, chosen.astype(np.uint32), self._values[top:], self._mean[0, top:], self._scale[0, top:])

    @classmethod
    def pooled(cls, size: int, parts: Sequence[tuple["RoundedPeople", np.ndarray, np.ndarray]]) -> "RoundedPeople":
        """Σ DRD among `size` variants, from each population's R, its variants' places among those, and its D."""
        stops = np.cumsum([part._stops[0] for part, _, _ in parts])
        values, (mean, scale) = _room(size, stops[-1], len(parts))
        for k, (part, at, factor) in enumerate(parts):
            values[at, stops[k] - part._stops[0] : stops[k]] = part._values[: len(at)]
            mean[k, at], scale[k, at] = part._mean[0, : len(at)], part._scale[0, : len(at)] * factor
        return cls(values, stops, np.concatenate([part._sizes for part, _, _ in parts]), mean, scale)

    def __call__(self, a: slice, b: slice) -> np.ndarray:
        self._operands = self._operands or self._prepared(*operand_types()[:1])
        if len(self._operands) == 1:
            return self._operands[0][a] @ self._operands[0][b].T
        height, left = a.stop - a.start, b.start // SIDE * SIDE
        block = aligned_empty(height + -height % SIDE, b.stop + -b.stop % SIDE - left)
        _multiply(*self._operands, self._stops, self._scale, a.start, left, block)
        return block[:height, b.start - left : b.stop - left]

    def _prepared(self, types: tuple[Any, Any] | None = None) -> tuple[np.ndarray, ...]:
        """For `_multiply`, or where this processor has no such `types`, as floats for BLAS."""
        if types is None:
            own = zip(np.split(self._values, self._stops[:-1], 1), self._sizes, self._mean, self._scale, strict=True)
            return (np.hstack([(q[:, :n] - mean[:, None]) * scale[:, None] for q, n, mean, scale in own]),)
        rows, columns = self._values, aligned_empty(*self._values.shape, dtype=types[1])
        if rows.dtype != types[0]:
            rows = aligned_empty(*rows.shape, dtype=types[0])
            rows[:] = self._values
        _side_by_side(rows.view(np.float32), columns.view(np.float32))
        shift = 128 * (columns.dtype == np.uint8)
        if shift:
            columns ^= shift
        return rows, columns, self._mean * self._sizes[:, None].astype(np.float32), self._mean + np.float32(shift)


def _room(size: int, n_people: int, n_populations: int = 1) -> tuple[np.ndarray, np.ndarray]:
    rows = size + -size % SIDE + SIDE
    return aligned_zeros(rows, n_people + -n_people % PEOPLE, dtype=np.int8), aligned_zeros(2, n_populations, rows)


@kernel
def _round(people: np.ndarray, chosen: np.ndarray, values: np.ndarray, mean: np.ndarray, scale: np.ndarray) -> None:
    n, width = len(chosen), len(chosen) + -len(chosen) % LANES
    row, counted = lines(width // LANES), lines(width // LANES)
    unbroken = n // LANES * LANES if chosen[-1] == n - 1 else 0
    counted[:n] = 1
    for i in range(len(people)):
        for c in range(0, unbroken, LANES):
            store(row, c, load(people, i * people.shape[1] + c))
        for c in range(unbroken, n):
            row[np.uint64(c)] = people[i, chosen[np.uint64(c)]]
        row[n:] = row[0]
        low = high = splat(row[0])
        for c in range(0, width, LANES):
            x = load(row, c)
            low, high = if_less(x, low, x, low), if_less(high, x, x, high)
        top, bottom = lane_max(high), -lane_max(0.0 - low)
        steps, total, squares = np.float32(254 / max(top - bottom, 1e-9)), splat(0.0), splat(0.0)
        for c in range(0, width, LANES):
            at = i * values.shape[1] + c
            store_integers(values, at, ((load(row, c) - bottom) * steps - 127.0) * load(counted, c))
            x = load_integers(values, at)
            total, squares = total + x, squares + x * x
        mean[i] = lane_sum(total) / n
        spread = np.float64(lane_sum(squares)) - np.float64(lane_sum(total)) ** 2 / n
        scale[i] = 1 / np.sqrt(spread) if spread > _LEAST_SQUARES * steps * steps else 0


@kernel
def _side_by_side(rows: np.ndarray, columns: np.ndarray) -> None:
    width, flat = rows.shape[1], columns.reshape(-1)
    for top in range(0, len(rows), LANES):
        for c in range(0, width, LANES):
            transpose(rows, top * width + c, width, flat[top * width + c * LANES :])


@kernel
def _multiply(
    rows: np.ndarray,
    columns: np.ndarray,
    total: np.ndarray,
    mean: np.ndarray,
    stops: np.ndarray,
    scale: np.ndarray,
    top: int,
    left: int,
    block: np.ndarray,
) -> None:
    """`total` is of the rows' values, and `mean` of the columns'."""
    (height, width), sums = block.shape, lines(2 * SIDE).view(np.int32)
    pace = -(-rows.shape[1] * SIDE // (2 * height * len(stops)))
    start_squares(columns)
    for c in range(0, width, SIDE):
        ahead = (left + c + SIDE) * rows.shape[1]  # the next columns are fetched meanwhile
        for k in range(len(stops)):
            for i in range(0, height, SIDE):
                multiply_square(rows, columns, sums, top + i, left + c, stops[k - 1] if k else 0, stops[k])
                for half in range(0, SIDE, LANES):
                    there = k * len(rows) + left + c + half
                    centre, factor = load(mean, there), load(scale, there)
                    for j in range(SIDE):
                        prefetch(columns, ahead := ahead + pace)
                        own, at = np.uint64(top + i + j), (i + j) * width + c + half
                        r = (load_integers(sums, j * SIDE + half) - centre * total[k, own]) * (factor * scale[k, own])
                        store(block, at, r + load(block, at) if k else r)
    finish_squares(columns)
