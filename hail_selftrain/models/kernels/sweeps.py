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

ALL = 1 << 40  # columns: more than any band has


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
def add_changes(band: Arrays, top: int, changes: np.ndarray, fitted: np.ndarray, before: int, after: int) -> None:
    """fitted += (RΔ)', where Δ is `changes`: a vector for each variant from `top` on. Of each row, only the columns
    from `before` to `after` count, which are reckoned from the start of its tile.

    A lane's rows are added together, while those of the next tile come from memory.
    """
    (values, offset, first, last), bottom = band, top + len(changes) // LANES
    lists = np.empty((2 * LANES + 1, TILE + 3), np.int64)
    sources, amounts, coming = lists[:LANES], lists[LANES:].view(np.float32), lists[-1]
    for t in range(top // TILE, -(-bottom // TILE)):
        start, stop, count = max(first[t], t * TILE + before), min(last[t], t * TILE + after), 0
        sources[:, -1] = 0
        for row in range(max(t * TILE, top), min((t + 1) * TILE, bottom) if start < stop else 0):
            moved = nonzero_lanes(load(changes, (row - top) * LANES))
            while moved:
                own = np.uint64(lowest_bit(moved))
                moved, end = moved & moved - 1, np.uint64(sources[own, TILE + 2])
                sources[own, end], sources[own, TILE + 2] = row_start(offset, first, last, row), end + 1
                amounts[own, end] = changes[np.uint64((row - top) * LANES) + own] * ROUNDING
        for row in range((t + 1) * TILE, min((t + 2) * TILE, bottom)):
            coming[count] = row_start(offset, first, last, row) + max(first[t + 1], (t + 1) * TILE + before) - start
            count += nonzero_lanes(load(changes, (row - top) * LANES)) != 0
        fetched = coming[count] = coming[count + 1] = 0
        for lane in range(LANES):
            number, target = sources[lane, TILE + 2], lane * fitted.shape[1]
            for k in range(0, number, 2):
                p, q = sources[lane, k], sources[lane, min(k + 1, number - 1)]
                a, b = splat(amounts[lane, k]), splat(amounts[lane, k + 1] if k + 1 < number else 0)
                u, v, fetched = coming[fetched], coming[fetched + 1], min(fetched + 2, count)
                for column in range(start, stop, 2 * LANES):
                    prefetch(values, u + column)
                    prefetch(values, v + column)
                    for c in (column, column + LANES):
                        added = load(fitted, target + c) + a * load_integers(values, p + c)
                        store(fitted, target + c, added + b * load_integers(values, q + c))


@kernel
def pass_on(
    band: Arrays, top: int, net: np.ndarray, fitted: np.ndarray, owed: np.ndarray, reach: int, way: int
) -> None:
    """Add the `net` changes of a block's variants to `fitted`, where that is needed before they change again.

    Passes go forward (`way` 1) and back (−1) in turn. So a change is needed at once within the `reach` of a block, and
    on the way ahead. What lies further behind is `owed` it (a row for each side) until the next pass, which then adds
    two changes as one.
    """
    at, ahead, behind = top * LANES, owed[(1 + way) // 2], owed[(1 - way) // 2]
    for i in range(0, len(net), LANES):
        store(ahead, at + i, load(ahead, at + i) + load(net, i))
        store(behind, at + i, load(behind, at + i) + load(net, i))
    add_changes(band, top, net, fitted, -reach, TILE + reach)
    due = ahead[at : at + len(net)]
    add_changes(band, top, due, fitted, TILE + reach if way > 0 else -ALL, ALL if way > 0 else -reach)
    due[:] = 0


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
            add_changes((values, offset, first, last), group, changes, fitted, -ALL, ALL)
        if not nonzero_lanes(if_less(length * tolerance**2, travelled, 1.0, 0.0)):
            break


def to_lanes(values: np.ndarray, rows: int, at: np.ndarray | None = None) -> np.ndarray:
    """A column for every lane, or up to 16 columns, as the first rows or the ascending `at` of `rows` × 16 zeros."""
    lanes = aligned_zeros(rows, LANES)
    where = slice(len(values)) if at is None or (len(at) and at[-1] < len(at)) else at
    lanes[where, : values.shape[1] if values.shape[1] > 1 else LANES] = values
    return lanes
