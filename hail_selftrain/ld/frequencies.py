"""Sharpening a small panel's LD with a large GWAS's allele frequencies.

Close variants' LD is set by the frequencies of a few haplotypes, which the variants' own frequencies reveal. So the
people are weighted, place by place, until the panel's frequencies are the GWAS's.
"""

from typing import Any

import numpy as np

from ..compiler.jit import inline, kernel
from ..compiler.simd import LANES, aligned_zeros, dot, if_less, lane_sum, lines, load, splat, sqrt, store

HOP = 48  # windows are twice this many variants
_RIDGE, _LEAST_WEIGHT = 0.2, 0.1
_ITERATIONS = 10


def frequency_gap(gwas: np.ndarray, panel: np.ndarray, n_ref: int) -> np.ndarray:
    """The GWAS's mean genotype less the panel's, in SDs; NaN unless the panel's sampling error can explain that."""
    gap = (gwas - panel) * np.sqrt(2 / np.maximum(panel * (1 - panel), 1e-6))
    close = np.abs(gap) < 5 / np.sqrt(n_ref)
    if close.mean() < 0.95 or n_ref * np.mean(gap[close] ** 2) > 3:
        return np.full(len(gap), np.nan, np.float32)
    return np.where(close, gap, 0).astype(np.float32)


def reweight_people(people: np.ndarray, n: int, gap: np.ndarray, count: int, start: np.ndarray | None) -> np.ndarray:
    """Centre `count` standardised rows under weights that close `gap`, and scale them by the weights' roots, in place.

    The rows are of `n` people, and padded. The roots change smoothly along them, so the rows' cross-product stays
    positive semi-definite. Given `HOP` further rows, this returns the roots with which the next call can `start`.
    """
    if start is None:
        _weights_roots(people[:HOP], n, gap[:HOP], start := aligned_zeros(people.shape[1]))
    return _reweight(people, n, gap, count, start)


@kernel
def _reweight(people: np.ndarray, n: int, gap: np.ndarray, size: int, after: np.ndarray) -> np.ndarray:
    width = people.shape[1]
    before, roots = lines(width // LANES), lines(width // LANES)
    for top in range(0, size, HOP):
        before, after = after, before
        _weights_roots(people[top : top + 2 * HOP], n, gap[top : top + 2 * HOP], after)
        for j in range(top, min(top + HOP, size)):
            along, mean, total = splat((j - top) / HOP), splat(0.0), splat(0.0)
            for c in range(0, width, LANES):
                root = load(before, c) + along * (load(after, c) - load(before, c))
                store(roots, c, root)
                mean, total = mean + root * root * load(people, j * width + c), total + root * root
            mean = splat(lane_sum(mean) / lane_sum(total))
            for c in range(0, width, LANES):
                store(people, j * width + c, (load(people, j * width + c) - mean) * load(roots, c))
    return after


@kernel
def _weights_roots(rows: np.ndarray, n: int, gap: np.ndarray, roots: np.ndarray) -> None:
    """The weights are 1 + X'(XX'/n + ridge)⁻¹·gap, by a few steps of conjugate gradients.

    With the direction d is kept X'd, which gives the length of a step beforehand. So a step reads the rows once.
    """
    size, width = rows.shape
    residual, direction = np.zeros(size + 3, np.float32), np.zeros(size + 3, np.float32)
    mixed, pulled, step, left = lines(width // LANES), lines(width // LANES), np.float32(0), np.float32(1)
    for j in range(size):
        residual[j] = gap[j]
    roots[:] = 1
    for _ in range(_ITERATIONS):
        pulled[:] = 0
        for j in range(0, size, 4):  # four rows at a time, the last of them again, with no weight, where they run out
            at = j * width, min(j + 1, size - 1) * width, min(j + 2, size - 1) * width, min(j + 3, size - 1) * width
            p = q = r = s = splat(0.0)
            for c in range(0, width, LANES):
                x, y = _four(rows, at, c), load(mixed, c)
                p, q, r, s = p + x[0] * y, q + x[1] * y, r + x[2] * y, s + x[3] * y
            for k, image in enumerate((lane_sum(p), lane_sum(q), lane_sum(r), lane_sum(s))):
                residual[j + k] -= step * (image / n + np.float32(_RIDGE) * direction[j + k]) * (j + k < size)
            amounts = residual[j], residual[j + 1], residual[j + 2], residual[j + 3]
            for c in range(0, width, LANES):
                store(pulled, c, load(pulled, c) + dot(_four(rows, at, c), amounts))
        before, left, length, squares = left, np.float32(0), np.float32(0), splat(0.0)
        for j in range(size):
            left += residual[j] * residual[j]
        if left < 1e-12:
            break
        for j in range(size):
            direction[j] = residual[j] + left / before * direction[j]
            length += direction[j] * direction[j]
        for c in range(0, width, LANES):
            store(mixed, c, load(pulled, c) + load(mixed, c) * (left / before))
            squares += load(mixed, c) * load(mixed, c)
        step = np.float32(left / (lane_sum(squares) / n + _RIDGE * length))
        for c in range(0, width, LANES):
            store(roots, c, load(roots, c) + load(mixed, c) * step)
    for c in range(0, width, LANES):
        store(roots, c, sqrt(if_less(load(roots, c), _LEAST_WEIGHT, _LEAST_WEIGHT, load(roots, c))))
    roots[n:] = 0


@inline
def _four(rows: np.ndarray, at: Any, c: int) -> Any:
    return load(rows, at[0] + c), load(rows, at[1] + c), load(rows, at[2] + c), load(rows, at[3] + c)
