"""The people whom studies share, from the correlation of their errors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...ld.segment_ref import SegmentRef
from ...sumstats import noise
from ...sumstats.studies import SumStats
from ..runner import Runner
from ..workspace import Work

_SAMPLE = 200_000


class OverlapSums(NamedTuple):
    contrasts: np.ndarray
    real_people: bool


class Known(NamedTuple):
    """A correlation is at `most` this large. `people` is shared people / √(n₁n₂), as their frequencies imply."""

    most: float = 1
    people: float = 0


def error_correlations(
    segments: Sequence[SegmentRef],
    n_ref: int,
    studies: Sequence[SumStats],
    pairs: Mapping[tuple[int, int], Known],
    seed: int,
    inflations: Sequence[float] | None = None,
) -> list[noise.Overlap]:
    """For each of the `pairs` of studies, from one pass over the variants that all the studies have."""
    stacked = SumStats.stack(studies)
    stacked = replace(stacked, n=stacked.n / (inflations or 1))
    z, has, sizes = stacked.z, stacked.observed, [np.median(each.n[:: 1 + len(each) // _SAMPLE]) for each in studies]
    observed, squares = has.astype(np.float32), (z * z).astype(np.float32)
    counts = np.maximum(observed.T @ observed, 1)
    products, levels = z.T @ z / counts, squares.T @ observed / counts
    common, most = stacked.take(np.flatnonzero(has.all(axis=1))), max(each.most for each in pairs.values())
    if not (len(common) and most):
        return [noise.Overlap(0, 0, float(products[pair])) for pair in pairs]
    runner, numbers = Runner(segments, n_ref, common, seed), np.array(list(pairs))
    plans = [runner.plan(0)]
    size = int(_SAMPLE * np.clip(2 * most, 0.25, 1))  # the less room there is for an overlap, the less can be missed
    sample = runner.sample(plans, size)
    [parts] = runner.gather(_task, "Checking overlap", plans, segments=sample, given=lambda *_: numbers)
    by_pair, real = np.concatenate([each.contrasts for each in parts], axis=1), all(each.real_people for each in parts)
    found = []
    for ((k, l), known), contrasts in zip(pairs.items(), by_pair, strict=True):
        # Traits correlate somewhat less than their genetic parts do.
        expected = 0.7 * known.people * products[k, l] / np.sqrt(levels[k, l] * levels[l, k])
        contained = np.sqrt(min(sizes[k], sizes[l]) / max(sizes[k], sizes[l]))
        # Frequencies that imply more shared people than there are were taken from a reference.
        prior = noise.OverlapPrior(known.most, contained, expected if 0 < known.people < 1.15 * contained else None)
        found.append(noise.shared_error(contrasts, float(products[k, l]), prior, real))
    return found


def _task(work: Work) -> OverlapSums:
    z = work.ld.sumstats.z
    contrasts = noise.contrast_moments(work.split, z, work.given, np.zeros(len(z)), noise.RIDGES[1:], work.seed)
    return OverlapSums(contrasts, work.ld.segment.individual_level)
