"""Weighted sums of packed calls by table look-up (the method of the four Russians). This runs in tasks, without Hail.

One person's calls at four variants fill a byte, which indexes a table of what those add to eight scores. So a call
costs a quarter of an addition, and is never unpacked.
"""

from collections.abc import Iterable

import numpy as np

from ..compiler.cache_lines import ENTRIES, LINE_BYTES, TABLES, look_up, tabulate
from ..compiler.jit import kernel
from ..compiler.simd import aligned_zeros
from ..genotypes.packed import count_calls

_LANES = LINE_BYTES // 8  # scores in an entry of a table
_PEOPLE = 2048  # whose sums stay in the second cache
_LINES = 512  # whose tables are made at a time


def sum_calls(
    runs: Iterable[np.ndarray], n_people: int, blank: np.ndarray, slope: np.ndarray, fill: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`sum_terms`, for calls. Missing calls are counted as one more score."""
    k = slope.shape[1]
    n_chunks = k // _LANES + 1
    sums = aligned_zeros(n_chunks, n_people * _LANES, dtype=np.float64)
    tables = aligned_zeros(_LINES // 4 * ENTRIES * _LANES, dtype=np.float64)
    n_called, at = np.zeros(len(blank), np.int64), slice(0, 0)
    for run in runs:
        for start in range(0, len(run), _LINES):
            packed = np.require(run[start : start + _LINES], requirements=["C", "W"])
            at = slice(at.stop, at.stop + len(packed))
            worth = np.zeros((-(-len(packed) // (4 * TABLES)) * 4 * TABLES, 4, n_chunks * _LANES))
            _worth(packed, n_people, blank[at], *map(np.ascontiguousarray, (slope[at], fill[at])), worth, n_called[at])
            index = _by_person(packed, len(worth) // 4).view(np.uint8)
            for chunk, own in enumerate(sums):
                _tabulate(worth, chunk * _LANES, tables)
                _add(index, tables, own)
    sums = sums.reshape(n_chunks, n_people, _LANES).transpose(1, 0, 2).reshape(n_people, -1)
    return sums[:, :k], sums[:, k].astype(np.int64), n_called


@kernel
def _worth(
    packed: np.ndarray,
    n_people: int,
    blank: np.ndarray,
    slope: np.ndarray,
    fill: np.ndarray,
    worth: np.ndarray,
    n_called: np.ndarray,
) -> None:
    """worth[line, code, score]. The codes are PLINK's: two copies, missing, one and none."""
    k = slope.shape[1]
    for line in range(len(packed)):
        n_called[line], alleles, _ = count_calls(packed[line], n_people)
        if not n_called[line]:
            continue
        for score in range(k):
            each = 0.0 if blank[line] else slope[line, score]
            worth[line, 0, score], worth[line, 2, score] = 2 * each, each
            worth[line, 1, score] = (
                each * alleles / n_called[line] if np.isnan(fill[line, score]) else fill[line, score]
            )
        worth[line, 1, k] = 1


@kernel
def _by_person(packed: np.ndarray, n_groups: int) -> np.ndarray:
    """Transpose each square of four lines by four people. The last line stands in for any past it."""
    index, last = np.empty((n_groups, packed.shape[1]), np.uint32), len(packed) - 1
    for group in range(n_groups):
        a, b = packed[min(4 * group, last)], packed[min(4 * group + 1, last)]
        c, d = packed[min(4 * group + 2, last)], packed[min(4 * group + 3, last)]
        target = index[group]
        for j in range(len(target)):
            square = np.uint32(a[j] | b[j] << 8 | c[j] << 16 | d[j] << 24)
            moved = np.uint32((square ^ square >> 6) & 0x00CC00CC)
            square = np.uint32(square ^ moved ^ moved << 6)
            moved = np.uint32((square ^ square >> 12) & 0x0000F0F0)
            target[j] = square ^ moved ^ moved << 12
    return index


@kernel
def _tabulate(worth: np.ndarray, first: int, tables: np.ndarray) -> None:
    """For the eight scores from `first`."""
    lines = np.empty(48 * _LANES)
    for group in range(len(worth) // 4):
        for entry in range(16):
            for lane in range(_LANES):
                lines[entry * _LANES + lane] = worth[4 * group + entry // 4, entry % 4, first + lane]
        tabulate(lines, tables, group)


@kernel
def _add(index: np.ndarray, tables: np.ndarray, sums: np.ndarray) -> None:
    """`sums` has a line for each person."""
    n_people, width, flat = len(sums) // _LANES, index.shape[1], index.reshape(-1)
    for top in range(0, n_people, _PEOPLE):
        for group in range(0, len(index), TABLES):
            own = tables[group * ENTRIES * _LANES :]
            for person in range(top, min(top + _PEOPLE, n_people)):
                look_up(sums, person * _LANES, own, flat, group * width + person, width)
