"""A genetic map read from LD: the distance over which a panel's r² decays, and where it does not."""

from dataclasses import dataclass

import numpy as np

from ..compiler.jit import kernel
from .band import Correlations

GROUP = 2  # markers are pooled in runs of this many, which steadies r²
MAP_LAGS = 96  # groups on either side that inform the map
SCAN_MARKERS = 1024  # how far long-range LD is looked for

_STEP, _WEAK_RUN = 256, 64
_MAP_ROUNDS = 40
_R2_AT_NO_DISTANCE = 1 / 2.2  # E r² is about 1 / (2.2 + ρ) at a distance of ρ = 4Nc (Hill and Weir 1988)


@dataclass(frozen=True)
class Scan:
    """LD among a contig's markers: `pooled[g, k]` is the mean r² of groups g and g + k + 1, and `farthest[j]` holds
    the last three markers that marker j is strongly correlated with (j itself, for lack of any)."""

    pooled: np.ndarray
    farthest: np.ndarray


def scan_markers(correlations: Correlations, n_markers: int, n_people: int) -> Scan:
    scan = Scan(np.zeros((n_markers // GROUP, MAP_LAGS), np.float32), np.empty((n_markers, 3), np.int64))
    strong = 0.1 + 40 / n_people  # beyond chance even over a genome's worth of pairs
    for top in range(0, n_markers, _STEP):
        block = correlations(slice(top, min(top + _STEP, n_markers)), slice(top, min(top + SCAN_MARKERS, n_markers)))
        _summarise(np.ascontiguousarray(block, np.float32), top, strong, scan.pooled, scan.farthest)
    return scan


@kernel
def _summarise(block: np.ndarray, top: int, strong: float, pooled: np.ndarray, farthest: np.ndarray) -> None:
    height, width = block.shape
    bound = np.float32(np.sqrt(strong))
    for i in range(height):
        row, group = block[i], (top + i) // GROUP
        later = row[(group + 1) * GROUP - top :]
        for lag in range(min(MAP_LAGS, len(pooled) - group - 1)):
            for c in range(GROUP):
                pooled[group, lag] += later[lag * GROUP + c] ** 2 * np.float32(1 / GROUP**2)
        farthest[top + i] = top + i
        found, stop = 0, width
        while stop - _WEAK_RUN > i:  # most of a row is weak, and is passed over in runs
            run, count = row[stop - _WEAK_RUN : stop], 0
            for c in range(_WEAK_RUN):
                count += abs(run[c]) > bound
            if count:
                break
            stop -= _WEAK_RUN
        for c in range(stop - 1, i, -1):
            if abs(row[c]) > bound:
                farthest[top + i, found] = top + c
                found += 1
                if found == 3:
                    break


@kernel
def fit_steps(pooled: np.ndarray, n_people: int) -> np.ndarray:
    """The distance in ρ from each group to the next, by multiplicative updates of a gamma likelihood for r²."""
    groups, lags = pooled.shape
    steps, place, expected, found = np.zeros(groups - 1), np.zeros(groups), np.zeros(groups), np.zeros(groups)
    steps[:] = 8.0
    chance, weight = 1 / n_people, 1 / np.sqrt(np.arange(1.0, lags + 1))
    for _ in range(_MAP_ROUNDS):
        for g in range(groups - 1):
            place[g + 1] = place[g] + steps[g]
        expected[:] = found[:] = 0
        for g in range(groups - 1):
            count = min(lags, groups - 1 - g)
            there, r2, minus_expected, minus_found = place[g + 1 :], pooled[g], expected[g + 1 :], found[g + 1 :]
            here, plus_expected, plus_found = place[g] - 1 / _R2_AT_NO_DISTANCE, 0.0, 0.0
            for k in range(count):
                distance = there[k] - here
                share = np.float32(1) / np.float32(distance * (1 + chance * distance))
                a = weight[k] * share
                b = a * r2[k] * share * distance * distance
                plus_expected += a
                plus_found += b
                minus_expected[k] -= a
                minus_found[k] -= b
            expected[g] += plus_expected
            found[g] += plus_found
        all_expected = all_found = 0.0
        for g in range(groups - 1):
            all_expected += expected[g]
            all_found += found[g]
            ratio = min(max(all_expected / max(all_found, 1e-12), 0.5), 2.0)
            steps[g] = min(max(steps[g] * ratio, 1e-3), 1e4)
    return steps
