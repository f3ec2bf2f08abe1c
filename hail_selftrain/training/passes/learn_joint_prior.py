"""Each fold's joint prior, from all the studies' training parts, on from the prior of the strongest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...ld.segment_ref import SegmentRef
from ...models.joint import JointChains
from ...models.joint_prior import JointPrior
from ...models.prior import Evidence, expected_log_enrichment, odds_evidence
from ...sumstats.folds import FOLDS
from ..joint_problem import joint_problem
from ..plan import Together
from ..runner import Runner, total
from ..workspace import Work
from .learn_prior import learn_priors, learning_rounds
from .start_prior import start_priors

_SWEEPS = 15
_COLUMN = np.repeat(np.arange(FOLDS), 3)


class Round(NamedTuple):
    joint: Evidence
    annotations: Evidence
    last_draws: np.ndarray


def learn_joint_prior(runner: Runner, together: Together, sample: Sequence[SegmentRef]) -> Together:
    """With that prior, and with each study's plan given its margin of it."""
    first, lead = together.plans[:1], int(np.diag(together.signal)[: together.n_targets].argmax())
    [plan] = learn_priors(runner, start_priors(runner, [together.plans[lead]], sample), sample, briefly=True)
    sd = np.sqrt(np.diag(together.signal))
    correlations = np.clip(together.signal / np.outer(sd, sd), -1, 1)
    prior = JointPrior.start(plan.prior, together.variances / together.variances[lead], correlations)
    expected, draws = expected_log_enrichment(runner.features_of(plan).annotations), dict[SegmentRef, np.ndarray]()
    rounds = learning_rounds(runner, first, sample)
    for count, (segments, rate) in enumerate(rounds, 1):
        name, found = f"Learning the joint prior {count} of {len(rounds)}", []
        own = replace(runner, together=replace(together, prior=prior))
        for _, ref, part in own.run(_task, name, first, segments=segments, given=lambda _, ref: draws.get(ref)):
            found.append(part[:2])
            if ref in sample:
                draws[ref] = part.last_draws
        joint, annotations = (total(each) for each in zip(*found, strict=True))
        prior = (prior.with_annotations(annotations, expected, rate) if len(expected) else prior).updated(joint, rate)
    plans = [replace(plan, prior=prior.marginal(plan.study).levelled()) for plan in together.plans]
    return replace(together, plans=plans, prior=prior)


def _task(work: Work) -> Round:
    assert work.peers is not None
    problem = joint_problem(work.peers, "folds")
    chains = JointChains(problem, _COLUMN, np.ones(len(_COLUMN)), 1)
    if work.given is None:
        chains.settle(_SWEEPS)
    else:
        chains.resume(work.given)
        chains.run(3)
    joint, pip = chains.evidence(_SWEEPS)
    local = replace(problem.base, odds=problem.base.odds * problem.prior.odds.sum(axis=1).astype(np.float32))
    return Round(
        joint, odds_evidence(pip, local, work.segment_features.annotations[work.peers.variants]), chains.effects
    )
