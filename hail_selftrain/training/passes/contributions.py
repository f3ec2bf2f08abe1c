"""What each study adds to the others' scores, from fits without it.

A posterior mean's error is uncorrelated with any other score. So a fit without a study keeps the share of R² that is
its squared correlation with the fit to all of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...calibration import PRIOR_WIDENING
from ...compiler.simd import LANES
from ...ld.segment_ref import SegmentRef
from ...models.joint import JointChains, JointProblem
from ..joint_problem import joint_problem
from ..plan import Together
from ..runner import Runner, total
from ..workspace import Work

_SWEEPS, _SAMPLE = 10, 25_000


class Products(NamedTuple):
    """Targets × studies left out × 2 × 2: the covariance of the fits with and without."""

    covariance: np.ndarray


def contributions(runner: Runner, together: Together, sample: Sequence[SegmentRef]) -> np.ndarray:
    """Targets × studies: the share of R² that is lost without the study. It is 0 for a target itself."""
    first, size = together.plans[:1], sum(len(runner.sumstats.rows[runner.variants_in(ref)]) for ref in sample)
    [parts] = runner.gather(_task, "Leaving out each study", first, segments=sample[:: max(size // _SAMPLE, 1)])
    c = total(parts).covariance
    return np.clip(1 - c[..., 0, 1] ** 2 / np.maximum(c[..., 0, 0] * c[..., 1, 1], 1e-300), 0, 1)


def _task(work: Work) -> Products:
    assert work.peers is not None
    problem, n_targets = joint_problem(work.peers, "unfolded"), work.peers.together.n_targets
    count = len(problem.n)
    whole, covariance = _halves(problem), np.zeros((n_targets, count, 2, 2))
    for k in range(n_targets == 1, count):
        others = (np.arange(count) != k)[:, None]
        without = _halves(replace(problem, n=problem.n * others, seed=[*problem.seed, k + 1]))
        for target in set(range(n_targets)) - {k}:
            first, second = np.stack([whole[target], without[target]], axis=2).transpose(1, 0, 2)
            product = problem.ld_product(target, first, second)
            covariance[target, k] = (product + product.T) / 2
    covariance[range(n_targets), range(n_targets)] = 1
    return Products(covariance)


def _halves(problem: JointProblem) -> np.ndarray:
    """The means of two sets of chains, K × variants × 2, whose product has no Monte Carlo error in it on average."""
    chains = JointChains(problem, np.zeros(LANES, int), np.ones(LANES), PRIOR_WIDENING)
    chains.settle(_SWEEPS)
    return chains.run(_SWEEPS).reshape(*problem.n.shape, 2, -1).mean(axis=3)
