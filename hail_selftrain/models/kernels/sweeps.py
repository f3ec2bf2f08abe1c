"""Coordinate sweeps over a band, for 16 fits at once.

A kernel keeps `fitted`, the band times each fit's effects, up to date, with a row for each fit. It takes variants in
groups of 16. Within a group the fits share vector registers. After it, each fit adds the rows whose effects it changed,
so sparse fits cost little. The band is `Band.rounded`, because reading it is the greatest cost.
"""

from typing import Any

import numpy as np

from ...compiler.jit import LANES, inline, kernel
from ...compiler.simd import (
    aligned_zeros,
    if_less,
    lines,
    load,
    load_integers,
    lowest_bit,
    nonzero_lanes,
    prefetch,
    splat,
    store,
    transpose,
)
from ...ld.tiles import ROUNDING, TILE, Arrays, row_start


@inline
def fitted_by_group(ld: np.ndarray, at: int, changes: np.ndarray, count: int) -> Any:
    """What the changes of a group's first `count` variants add at one whose LD with the group is at `at`."""
    total = splat(0.0)
    for k in range(count):
        total += load(changes, k * LANES) * ld[np.uint64(at + k)]
    return total


@inline
def add_rows(
    values: np.ndarray,
    row: int,
    width: int,
    changes: np.ndarray,
    fitted: np.ndarray,
    origin: int,
    stride: int,
    start: int,
    stop: int,
) -> None:
    """Add a group's rows, times its 16 × 16 `changes`, to the columns `start` to `stop` of `fitted`.

    Column 0 is at ``row + i * width`` in the band's row i, and at ``origin + lane * stride`` in `fitted`.
    """
    for top in range(0, LANES, 4):
        moved = 0
        for i in range(4):
            moved |= nonzero_lanes(load(changes, (top + i) * LANES)) << (i * LANES)
        while moved:
            at = top * LANES + lowest_bit(moved)
            moved &= moved - 1
            amount = splat(changes[np.uint64(at)] * ROUNDING)
            source, target = row + (at >> 4) * width, origin + (at & 15) * stride
            for c in range(start, stop, LANES):
                store(fitted, target + c, load(fitted, target + c) + amount * load_integers(values, source + c))


@kernel
def add_changes(band: Arrays, top: int, changes: np.ndarray, fitted: np.ndarray) -> None:
    """fitted += (RΔ)', where Δ is `changes`: a vector for each variant of whole groups from `top` on."""
    values, offset, first, last = band
    rows, count = np.empty(len(changes) // LANES + 1, np.int64), 0
    for i in range(len(changes) // LANES):
        rows[count] = top + i
        count += nonzero_lanes(load(changes, i * LANES)) != 0
    rows[count] = top
    for i in range(count):
        t, source, at = rows[i] // TILE, row_start(offset, first, last, rows[i]), (rows[i] - top) * LANES
        ahead = row_start(offset, first, last, rows[i + 1])  # a row comes from memory while the one before is added
        moved = nonzero_lanes(load(changes, at))
        while moved:
            lane = lowest_bit(moved)
            moved &= moved - 1
            amount, target = splat(changes[np.uint64(at + lane)] * ROUNDING), lane * fitted.shape[1]
            for c in range(first[t], last[t], LANES):
                prefetch(values, ahead + c)
                store(fitted, target + c, load(fitted, target + c) + amount * load_integers(values, source + c))


@kernel
def elastic_net_sweeps(
    values: np.ndarray,
    offset: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    r: np.ndarray,
    lasso: np.ndarray,
    ridge: np.ndarray,
    tolerance: float,
    sweeps: int,
    effects: np.ndarray,
    fitted: np.ndarray,
) -> None:
    """Coordinate descent on ½b'Rb − b'r + Σ(lasso·|b| + ½ridge·b²), until no fit moves by `tolerance` of its length.

    With u = rⱼ − (Rb)ⱼ + bⱼ, a step sets bⱼ = sign(u)·max(|u| − lassoⱼ, 0) / (1 + ridgeⱼ).
    """
    local, changes, ld = lines(LANES), lines(LANES), lines(1)
    for _ in range(sweeps):
        travelled, length = splat(0.0), splat(0.0)
        for group in range(0, len(effects), LANES):
            transpose(fitted, group, fitted.shape[1], local)
            for i in range(LANES):
                at = (group + i) * LANES
                store(ld, 0, load_integers(values, row_start(offset, first, last, group + i) + group) * ROUNDING)
                old, bound = load(effects, at), load(lasso, at)
                u = load(r, at) + old - load(local, i * LANES) - fitted_by_group(ld, 0, changes, i)
                new = if_less(bound, u, u - bound, if_less(u + bound, 0.0, u + bound, 0.0)) / (1.0 + load(ridge, at))
                store(effects, at, new)
                travelled += (new - old) * (new - old)
                length += new * new
                store(changes, i * LANES, new - old)
            add_changes((values, offset, first, last), group, changes, fitted)
        if not nonzero_lanes(if_less(length * tolerance**2, travelled, 1.0, 0.0)):
            break


def to_lanes(values: np.ndarray, rows: int, at: np.ndarray | None = None) -> np.ndarray:
    """A column for every lane, or up to 16 columns, as the first rows or those `at` of `rows` × 16 zeros."""
    lanes = aligned_zeros(rows, LANES)
    lanes[slice(len(values)) if at is None else at, : values.shape[1] if values.shape[1] > 1 else LANES] = values
    return lanes
