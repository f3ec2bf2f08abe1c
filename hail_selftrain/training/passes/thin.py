"""A score on at most so many variants: they are ranked, and then the dense score is projected on the best."""

from typing import NamedTuple

import numpy as np

from ...ld.score_variance import Covariance, SegmentCovariance
from ...ld.segment_ref import SegmentRef
from ...models import sparse
from ..plan import Plan
from ..runner import Runner
from ..workspace import Work


class Ranking(NamedTuple):
    order: np.ndarray
    gains: np.ndarray


class Projection(NamedTuple):
    """The sparse effects, and the covariance of the dense score and theirs."""

    effects: np.ndarray
    covariance: SegmentCovariance


def thin(runner: Runner, plan: Plan, effects: np.ndarray, r2: float, max_variants: int) -> tuple[np.ndarray, float]:
    """The sparse effects, and the share of R² that they keep.

    A posterior mean's error is uncorrelated with any other score, so that share is the two scores' squared correlation.
    """
    least_gain = 1e-3 * r2 / max_variants  # variants that each add less add a thousandth between them

    def dense(ref: SegmentRef) -> np.ndarray:
        return effects[runner.variants_in(ref)]

    ranking = runner.run(_rank, "Ranking", [plan], given=lambda _, ref: (dense(ref), max_variants, least_gain))
    ranked = {ref: found for _, ref, found in ranking}
    gains = np.concatenate([found.gains for found in ranked.values()])
    owner = np.repeat(np.arange(len(ranked)), [len(found.gains) for found in ranked.values()])
    counts = np.bincount(owner[np.argsort(-gains, kind="stable")[:max_variants]], minlength=len(ranked))
    chosen = {ref: np.sort(ranked[ref].order[:count]) for ref, count in zip(ranked, counts, strict=True)}

    covariance, pieces = Covariance(), []
    for _, _, found in runner.run(_project, "Thinning", [plan], given=lambda _, ref: (dense(ref), chosen[ref])):
        covariance.add(found.covariance)
        pieces.append(found.effects)
    (whole, both), (_, thinned) = covariance.total
    slope = both / thinned if thinned > 0 else 0
    return runner.join(plan, pieces) * slope, float(min(slope * both / whole, 1))


def _rank(work: Work) -> Ranking:
    effects, most, least_gain = work.given
    return Ranking(*sparse.choose_variants(work.band, effects[work.variants], most, least_gain))


def _project(work: Work) -> Projection:
    effects = work.given[0][work.variants]
    thinned = sparse.project(work.band, effects, work.given[1])
    return Projection(thinned, SegmentCovariance.of(work.split.panel_scores(np.column_stack([effects, thinned]))))
