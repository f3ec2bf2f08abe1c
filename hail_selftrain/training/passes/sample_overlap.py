"""The people whom two studies share, from the correlation of their errors."""

from collections.abc import Sequence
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


def error_correlation(
    segments: Sequence[SegmentRef],
    n_ref: int,
    *pair: SumStats,
    seed: int,
    most: float = 1,
    people: float = 0,
    inflations: Sequence[float] = (1, 1),
) -> noise.Overlap:
    """It is at `most` this large. `people` is shared people / √(n₁n₂), as their frequencies imply."""
    if not len(shared := np.intersect1d(pair[0].rows, pair[1].rows, assume_unique=True)):
        return noise.Overlap(0, 0, 0)
    both = SumStats.stack(pair, shared)
    both = replace(both, n=both.n / inflations)
    product = float(both.z.prod(axis=1).mean())
    if not most:
        return noise.Overlap(0, 0, product)
    runner = Runner(segments, n_ref, both, seed)
    plans = [runner.plan(0, validation=1)]
    size = int(_SAMPLE * np.clip(2 * most, 0.25, 1))  # the less room there is for an overlap, the less can be missed
    [parts] = runner.gather(_task, "Checking overlap", plans, segments=runner.sample(plans, size))
    # Traits correlate somewhat less than their genetic parts do.
    expected = 0.7 * people * product / np.sqrt(np.mean(both.z**2, axis=0).prod())
    sizes = [np.median(each.n) for each in pair]
    contained = np.sqrt(min(sizes) / max(sizes))
    # Frequencies that imply more shared people than there are were taken from a reference.
    prior = noise.OverlapPrior(most, contained, expected if 0 < people < 1.15 * contained else None)
    contrasts, real = zip(*parts, strict=True)
    return noise.shared_error(np.concatenate(contrasts), product, prior, all(real))


def _task(work: Work) -> OverlapSums:
    z = work.ld.sumstats.z
    contrasts = noise.contrast_moments(work.split, z, np.zeros(len(z)), noise.RIDGES[1:], work.seed)
    return OverlapSums(contrasts, work.ld.segment.individual_level)
