"""The variance of a score that was not fitted on this panel."""

from typing import NamedTuple

import numpy as np

from ...ld.score_variance import (
    FarCovariance,
    WholeScores,
    relative_variance,
)
from ..plan import Plan
from ..runner import Runner
from ..workspace import Work


class VariancePart(NamedTuple):
    scores: WholeScores
    stretch_variances: np.ndarray


def score_variance(runner: Runner, plan: Plan, effects: np.ndarray, in_sample: float) -> tuple[float, float]:
    """b'Σb, and its squared relative error. It is higher by the share `in_sample` in its GWAS's own people."""
    covariance, by_stretch = FarCovariance(), []
    for _, _, part in runner.run(_task, "Evaluating", [plan], given=lambda _, ref: effects[runner.variants_in(ref)]):
        covariance.add(part.scores)
        by_stretch.append(part.stretch_variances)
    n_people = min(len(part.scores.scores), runner.n_ref)
    far, error = covariance.estimate(n_people, in_sample * covariance.near.total.item())
    return (covariance.near.total + far).item(), error + relative_variance(np.concatenate(by_stretch), n_people)


def _task(work: Work) -> VariancePart:
    scores = work.split.panel_scores(work.given[work.variants, None])
    return VariancePart(WholeScores.of(scores), (scores**2).mean(axis=(1, 2)))
