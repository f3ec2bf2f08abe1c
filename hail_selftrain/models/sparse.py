"""A score on few variants that follows a dense one as closely as it can."""

import numpy as np

from ..compiler.jit import kernel
from ..ld.band import Band
from ..ld.tiles import TILE, row_start
from .penalised import solve_ridge

_RIDGE = 0.02  # keeps near-identical variants from being set against each other on the panel's word


def choose_variants(band: Band, effects: np.ndarray, most: int, least_gain: float) -> tuple[np.ndarray, np.ndarray]:
    """Variants in the order of a greedy search, with the score variance that each adds, which never rises."""
    residual = np.zeros(band.padded_size, np.float32)
    residual[: band.size] = band @ effects + _RIDGE * effects
    order, gains = _pursue(*band.arrays, residual, min(most, band.size), least_gain)
    return order, np.minimum.accumulate(gains)


def project(band: Band, effects: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The effects at ascending `rows` alone that best stand for all of `effects`."""
    sparse = np.zeros_like(effects)
    if len(rows):
        target = (band @ effects + _RIDGE * effects)[rows, None]
        sparse[rows] = solve_ridge(band.take(rows), target, np.array([_RIDGE]))[:, 0, 0]
    return sparse


@kernel
def _pursue(
    values: np.ndarray,
    offset: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    residual: np.ndarray,
    most: int,
    least_gain: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Matching pursuit: move the variant that explains most of what is left. Moving a chosen one again is free."""
    order, gains = np.empty(most, np.int64), np.empty(most)
    chosen, count = np.zeros(len(residual), np.bool_), 0
    peak = np.array([np.abs(residual[t * TILE : (t + 1) * TILE]).max() for t in range(len(first))])
    for _ in range(20 * most):
        t = np.argmax(peak)
        j = int(t * TILE + np.argmax(np.abs(residual[t * TILE : (t + 1) * TILE])))
        step = np.float32(residual[j] / (1 + _RIDGE))
        if step * residual[j] <= least_gain or (count == most and not chosen[j]):
            break
        if not chosen[j]:
            chosen[j], order[count], gains[count] = True, j, step * residual[j]
            count += 1
        near, row = residual[first[t] : last[t]], values[row_start(offset, first, last, j) + first[t] :]
        for c in range(len(near)):
            near[c] -= step * row[c]
        residual[j] = 0
        for u in range(first[t] // TILE, (last[t] - 1) // TILE + 1):
            peak[u] = np.abs(residual[u * TILE : (u + 1) * TILE]).max()
    return order[:count], gains[:count]
