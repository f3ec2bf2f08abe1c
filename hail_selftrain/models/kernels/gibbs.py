"""Gibbs sweeps for a spike and four normal slabs, in 16 chains at once.

Reading the band costs more than a draw does. So a block of neighbours is swept several times over, on a copy of its own
part of `fitted`, and only its net change is then added along the whole rows. That is Gibbs sampling in another order,
so the posterior is the same.
"""

from typing import Any

import numpy as np

from ...compiler.jit import inline, kernel
from ...compiler.simd import (
    LANES,
    dot,
    half_power,
    if_less,
    inverse_root,
    lines,
    load,
    load_four,
    load_integers,
    prefetch,
    splat,
    store,
    transpose,
    uniform,
)
from ...ld.tiles import ROUNDING, TILE, Arrays, row_start
from .sweeps import add_rows, fitted_by_group, pass_on

SLABS = 4
NORMAL_POOL = 1 << 13

_HALF_LOG2_E = 0.72134752
_LINE = 32  # values of the band on one cache line
_LINES_AHEAD = 4  # lines to ask for in one draw; more would only queue

# A variant's vectors that stay fixed while its block is swept. For each slab: the share of the marginal effect that it
# keeps, its weight when that effect is 0, and its posterior SD. Then the precision, and the LD with its group.
_KEPT, _WEIGHT, _DEVIATION, _PRECISION = (kind * SLABS * LANES for kind in range(4))
_LD, _FIXED = _PRECISION + LANES, _PRECISION + 2 * LANES


@kernel
def mixture_sweeps(band: Arrays, route: Any, sweeps: int, data: Any, prior: Any, chains: Any) -> None:
    """Sweep each block in turn. `route` is their bounds in tiles, and the reach and the way of `pass_on`.

    Given the other effects, u = (rⱼ − (Rb)ⱼ + bⱼ) / (1 + ridge) is N(bⱼ, v), with v = (1/nⱼ + error) / (1 + ridge).
    Slab k has the SD σₖ = spreadⱼ·widthsₖ, the widest last, and keeps κₖ = σₖ² / (σₖ² + v) of u. Its chance pₖ is
    oddsⱼ·sharesₖ·√(1 − κₖ)·exp(κₖu² / 2v) times the spike's, and in it bⱼ is drawn from N(κₖu, κₖv).

    Each draw adds Σpₖκₖu to `total`, and Σpₖ, Σpₖκₖ((1 − κₖ)u²/v − 1)/2 without the widest slab, and Σpₖk to
    `evidence` (variants × 3 × 16). Either may be empty, or `evidence` hold the first sum alone. `error` and `ridge` are
    tiles × 16, and other arrays variants (or slabs) × 16. `state` is that of `uniform`.
    """
    (values, offset, first, last), (r, n, error, ridge), (odds, spread, shares, widths) = band, data, prior
    (blocks, reach, way), (normals, state, effects, fitted, owed, total, evidence) = route, chains
    most = 0
    for block in range(len(blocks) - 1):
        most = max(most, (blocks[block + 1] - blocks[block]) * TILE)
    fixed, near, net = lines(most * _FIXED // LANES), lines(most), lines(most)
    local, changes, chance = lines(LANES), lines(LANES), uniform(state)
    for step in range(len(blocks) - 1):
        block = step if way > 0 else len(blocks) - 2 - step
        top, bottom = blocks[block] * TILE, blocks[block + 1] * TILE
        size = bottom - top
        for j in range(top, bottom):
            at, own, tile = j * LANES, (j - top) * _FIXED, j // TILE * LANES
            precision = (1.0 + load(ridge, tile)) * n[j] / (1.0 + load(error, tile) * n[j])
            _set_slabs(fixed, own, precision, load(odds, at), load(spread, at), shares, widths)
            ld = load_integers(values, row_start(offset, first, last, j) + j // LANES * LANES)
            store(fixed, own + _LD, ld * ROUNDING)
            store(net, at - top * LANES, load(effects, at))
        for lane in range(LANES):
            for c in range(0, size, LANES):
                store(near, lane * size + c, load(fitted, lane * fitted.shape[1] + top + c))

        for sweep in range(sweeps):
            for group in range(top, bottom, LANES):
                # The next block's rows are fetched while the draws wait for each other.
                t, later = group // TILE, min(max(group + way * most, 0), len(effects) - LANES)
                stride = last[later // TILE] - first[later // TILE]
                pace = min((stride // 2 + reach) // (sweeps * _LINE) + 1, _LINES_AHEAD) * _LINE * way
                ahead = row_start(offset, first, last, later) + later - way * (reach + _LINE) + sweep * pace
                scale, change = 1.0 / (1.0 + load(ridge, t * LANES)), splat(0.0)
                window = (np.int64(state[0]) >> 8) % NORMAL_POOL
                transpose(near, group - top, size, local)
                for i in range(LANES):
                    for line in range(_LINES_AHEAD):
                        prefetch(values, ahead + way * line * _LINE)
                    ahead += stride
                    at, own, before = (group + i) * LANES, (group + i - top) * _FIXED, max(i - 1, 0)
                    old = load(effects, at)
                    left = (
                        load(r, at) + old - load(local, i * LANES) - fitted_by_group(fixed, own + _LD, changes, before)
                    )
                    # The latest change comes last, since every draw waits for it.
                    u = left * scale - change * (scale * fixed[np.uint64(own + _LD + before)])
                    kept = load_four(fixed, own + _KEPT, LANES)
                    spike, slabs = _weights(
                        u, load(fixed, own + _PRECISION), kept, load_four(fixed, own + _WEIGHT, LANES)
                    )
                    mass = (spike + slabs[0]) + (slabs[1] + (slabs[2] + slabs[3]))
                    normal = load(normals, window + i * LANES)
                    deviation = load_four(fixed, own + _DEVIATION, LANES)
                    new = _draw(u, kept, deviation, spike, slabs, chance * mass, normal)
                    change, chance = new - old, uniform(state)
                    store(effects, at, new)
                    store(changes, i * LANES, change)
                    inverse = 1.0 / mass
                    if len(total):
                        store(total, at, load(total, at) + u * dot(slabs, kept) * inverse)
                    if evidence.shape[1] == 1:
                        store(evidence, at, load(evidence, at) + (slabs[0] + slabs[1] + slabs[2] + slabs[3]) * inverse)
                    elif len(evidence):
                        _add_evidence(evidence, 3 * at, u * u * load(fixed, own + _PRECISION), kept, slabs, inverse)
                start = max(first[t], top if sweep < sweeps - 1 else group + LANES)
                row, width = row_start(offset, first, last, group), last[t] - first[t]
                add_rows(values, row, width, changes, near, -top, size, start, min(last[t], bottom))

        for at in range(0, size * LANES, LANES):
            store(net, at, load(effects, top * LANES + at) - load(net, at))
        pass_on(band, top, net[: size * LANES], fitted, owed, reach, way)


@inline
def _set_slabs(
    fixed: np.ndarray, at: int, precision: Any, odds: Any, spread: Any, shares: np.ndarray, widths: np.ndarray
) -> None:
    store(fixed, at + _PRECISION, precision)
    for k in range(0, SLABS * LANES, LANES):
        prior = spread * load(widths, k)
        narrowing = inverse_root(1.0 + precision * prior * prior)
        deviation = prior * narrowing
        store(fixed, at + _KEPT + k, deviation * deviation * precision)
        store(fixed, at + _WEIGHT + k, odds * load(shares, k) * narrowing)
        store(fixed, at + _DEVIATION + k, deviation)


@inline
def _weights(u: Any, precision: Any, kept: Any, weight: Any) -> Any:
    """The spike's and the slabs' posterior weights at the marginal effect u, scaled so that none overflows."""
    square = u * (u * (precision * _HALF_LOG2_E))
    return half_power(square, kept[3], 1.0), (
        half_power(square, kept[3] - kept[0], weight[0]),
        half_power(square, kept[3] - kept[1], weight[1]),
        half_power(square, kept[3] - kept[2], weight[2]),
        weight[3],
    )


@inline
def _draw(u: Any, kept: Any, deviation: Any, spike: Any, slabs: Any, chosen: Any, normal: Any) -> Any:
    """An effect from the component in which `chosen` falls, with their weights laid end to end."""
    one = spike + slabs[0]
    two = one + slabs[1]
    low = if_less(spike, chosen, kept[0] * u + deviation[0] * normal, 0.0)
    high = if_less(two + slabs[2], chosen, kept[3] * u + deviation[3] * normal, kept[2] * u + deviation[2] * normal)
    return if_less(two, chosen, high, if_less(one, chosen, kept[1] * u + deviation[1] * normal, low))


@inline
def _add_evidence(sums: np.ndarray, at: int, z2: Any, kept: Any, slabs: Any, inverse: Any) -> None:
    """The chance of a slab, the log likelihood's derivative by the log of the slabs' variance, and the slab's number.

    The widest slab is a safety net, and says nothing of the others' variance.
    """
    slopes = (_slope(z2, kept[0]), _slope(z2, kept[1]), _slope(z2, kept[2]), splat(0.0))
    store(sums, at, load(sums, at) + (slabs[0] + slabs[1] + slabs[2] + slabs[3]) * inverse)
    store(sums, at + LANES, load(sums, at + LANES) + dot(slabs, slopes) * inverse)
    store(sums, at + 2 * LANES, load(sums, at + 2 * LANES) + dot(slabs, (0.0, 1.0, 2.0, 3.0)) * inverse)


@inline
def _slope(z2: Any, kept: Any) -> Any:
    return 0.5 * kept * (z2 * (1.0 - kept) - 1.0)
