"""The share of a score's variance that LD blocks alone cannot show.

A signal near a block's edge is fitted on both sides, so neighbouring blocks' scores covary. The panel can show the same
thing one level down: cut every block in two at its weakest point, fit again, and see how the halves covary.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...ld.regions import halved_blocks
from ..grid import fit_candidates
from ..plan import Plan
from ..runner import Runner, total
from ..workspace import Work

_SAMPLE = 200_000


class HalfSums(NamedTuple):
    """Over blocks: the halves' variances, twice their covariance, and 1."""

    within: float
    across: float
    blocks: int


def variance_across_edges(runner: Runner, plans: Sequence[Plan]) -> list[float]:
    """For each stacked plan, as a share of the variance within blocks."""
    contigs_per_segment = len({ref.contig for ref in runner.segments}) / len(runner.segments)
    shares = []
    for parts in runner.gather(_task, "Checking block edges", plans, segments=runner.sample(plans, _SAMPLE)):
        within, across, blocks = total(parts)
        edges = blocks - len(parts) * contigs_per_segment
        shares.append(float(max(across * edges / (blocks * within), 0)) if within > 0 else 0.0)
    return shares


def _task(work: Work) -> HalfSums:
    work, folds = work.after_qc()
    split = work.split
    blocks = halved_blocks(split.band.coordinate)
    problem = work.problem(split.band.cut(blocks[:, 1]), split.n_ref, folds.imputed[:, :1], folds.n_full)
    effects = fit_candidates(work, problem, "unfolded")[0][:, 0] @ work.plan.stacking_weights
    people = split.held_out
    left, right = (np.array([effects[a:b] @ people[a:b] for a, b in blocks[:, i : i + 2]]) for i in range(2))
    return HalfSums(np.mean(left**2 + right**2, axis=1).sum(), 2 * np.mean(left * right, axis=1).sum(), len(blocks))
