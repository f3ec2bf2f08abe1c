"""Self-training on arrays: judge the candidates on pseudo folds, stack them, and refit the stack on all the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from .. import calibration
from ..ld.score_variance import relative_variance
from ..ld.segment import n_set_aside
from ..ld.split import NOISE_ROWS
from ..models.bayes import BayesMixture
from ..models.joint import Joint
from ..models.joint_prior import JointPrior
from ..models.penalised import Infinitesimal
from ..models.protocol import Estimator
from .heritability import heritability
from .passes.block_edges import variance_across_edges
from .passes.contributions import contributions
from .passes.gblup import gblup
from .passes.learn_joint_prior import learn_joint_prior
from .passes.learn_prior import learn_priors
from .passes.noise_model import fit_noise
from .passes.refit import Refit, refit
from .passes.start_prior import start_priors
from .passes.thin import thin
from .passes.tune import Tuning, tune
from .plan import Features, Plan
from .runner import Runner
from .stack import Moments, Stack, r2_interval, stack_candidates

#: The moments in real people of candidates' effects, variants × candidates.
CohortJudge = Callable[[np.ndarray], Moments]

SAMPLE = 50_000  # variants from which the noise and the prior are learnt, and whose LD stays in memory meanwhile
_OVERGROWN = 20  # a refit this many times as long as the folds' fits has diverged


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float
    low: float
    high: float

    def divided(self, factor: float, lower: float = 1, higher: float = 1) -> "Estimate":
        """Over a factor that may be up to `lower` times as great, or `higher` times as small."""
        return Estimate(self.value / factor, self.low / (factor * lower), self.high * higher / factor)


@dataclass(frozen=True)
class Trained:
    """`effects` are the score's at all the variants of the statistics, and 0 where `tuning.passed_qc` is false.

    `infinitesimal_r2` is that of ridge at the learnt h², where it was asked for. `pip` and `departures` are those of
    `Refit`, and `monte_carlo_error` is the share of the score's variance that other chains would not repeat. A
    `joint` fit has its prior, and the share of R² that each study `added`.
    """

    plan: Plan
    tuning: Tuning
    stack: Stack
    effects: np.ndarray
    r2: Estimate
    h2: Estimate
    polygenicity: float
    pip: np.ndarray
    departures: np.ndarray
    monte_carlo_error: float
    accuracy_given_up: float = 0.0
    infinitesimal_r2: float | None = None
    joint: JointPrior | None = None
    added: np.ndarray | None = None


def train(
    runner: Runner,
    plans: Sequence[Plan],
    estimators: Sequence[Estimator],
    *,
    n_factors: Sequence[float] | None = None,
    mixed_models: Sequence[bool] | None = None,
    cohort: CohortJudge | None = None,
) -> list[Trained]:
    """`cohort` is for a single plan. Studies that are fitted together come with their noise models."""
    together = runner.together
    sample = runner.sample(plans[:1] if together else plans, SAMPLE)
    runner = runner.caching(sample)
    if together is None or runner.own_people:
        plans = fit_noise(runner, plans, sample, n_factors or [1.0] * len(plans))
    candidates: list[Estimator | Joint] = list(estimators)
    if together is None:
        plans = learn_priors(runner, start_priors(runner, plans, sample), sample)
    else:
        together = replace(together, plans=[*plans, *together.plans[len(plans) :]])
        together = learn_joint_prior(replace(runner, together=together), together, sample)
        runner, plans, candidates = (
            replace(runner, together=together),
            together.plans[: len(plans)],
            [Joint(), *estimators],
        )
    plans = [replace(plan, grids=tuple((estimator, estimator.grid()) for estimator in candidates)) for plan in plans]
    pooled = [replace(plan, prior=plan.prior.pooled()) for plan in plans]
    if runner.has_own_genotypes:
        runner = replace(runner, features=[_with_gblup(runner, plan) for plan in plans])
    joint = together.prior.pooled() if together and together.prior else None
    added: Any = contributions(runner, together, sample) if together else [None] * len(plans)
    ridge: list[Any] = [((Infinitesimal(), [{}]),) if wanted else () for wanted in mixed_models or [False] * len(plans)]
    tuned = [a if a.validation is None else b for a, b in zip(plans, pooled, strict=True)]
    tunings, starts = tune(
        runner, [replace(plan, grids=(*first, *plan.grids)) for plan, first in zip(tuned, ridge, strict=True)]
    )
    ridge_r2 = [float(each.moments.signed_r2[0]) if first else None for each, first in zip(tunings, ridge, strict=True)]
    tunings = [each.without_first() if first else each for each, first in zip(tunings, ridge, strict=True)]
    runner = runner.observing(plans, [tuning.passed_qc for tuning in tunings])
    if cohort is None:
        results = _stack_and_refit(runner, pooled, tunings, starts)
    else:
        [found] = refit(runner, pooled, starts=starts)
        exact: dict[str, Any] = {"inflation_error": np.zeros(len(found.diverged)), "far_error": 0.0}
        tuning = tunings[0]._replace(moments=cohort(found.effects), diverged=found.diverged, **exact)
        stack = stack_candidates(tuning.moments, ~tuning.diverged)
        results = [_trained(pooled[0], tuning, stack, found._replace(effects=found.effects @ stack.weights), 0)]
    extras = zip(results, ridge_r2, added, strict=True)
    return [replace(each, infinitesimal_r2=r2, joint=joint, added=own) for each, r2, own in extras]


def _with_gblup(runner: Runner, plan: Plan) -> Features:
    features = runner.features_of(plan)
    return replace(features, outside=np.concatenate([features.outside, gblup(runner, plan)], axis=2))


def allow_for_block_edges(runner: Runner, results: Sequence[Trained]) -> list[Trained]:
    """The fits, with the variance that a panel of blocks cannot show added to their scores'."""
    extras = variance_across_edges(replace(runner, together=None), list(map(_refittable, results)))
    corrected = []
    for each, extra in zip(results, extras, strict=True):
        doubt = calibration.BLOCK_EDGE_UNCERTAINTY * extra / (1 + extra)
        r2, h2 = (value.divided(1 + extra, 1 + doubt, 1 / (1 - doubt)) for value in (each.r2, each.h2))
        corrected.append(replace(each, effects=each.effects / (1 + extra), r2=r2, h2=h2))
    return corrected


def _refittable(trained: Trained) -> Plan:
    """The stacked plan, or for a joint fit, the study's own mixture in its place."""
    if trained.joint is None:
        return trained.plan.stacked(trained.stack.weights)[0]
    own, others = (
        BayesMixture(ld_shrinkage=[1]),
        len(trained.stack.weights) - sum(len(grid) for _, grid in trained.plan.grids),
    )
    return replace(trained.plan, grids=((own, own.grid()),), stacking_weights=np.append(1, np.zeros(others)))


def thinned(runner: Runner, trained: Trained, max_variants: int) -> Trained:
    if np.count_nonzero(trained.effects) <= max_variants:
        return trained
    runner = replace(runner, checkpoint=None, own_people=False, together=None)
    runner = runner.observing([trained.plan], [trained.tuning.passed_qc])
    effects, kept = thin(runner, trained.plan, trained.effects, trained.r2.value, max_variants)
    r2 = Estimate(*(kept * value for value in trained.r2))
    return replace(trained, effects=effects, r2=r2, accuracy_given_up=1 - kept)


def _stack_and_refit(
    runner: Runner, plans: Sequence[Plan], tunings: Sequence[Tuning], starts: list[dict[int, np.ndarray]]
) -> list[Trained]:
    """Candidates that diverge in the refit are marked, and the stacks are chosen again."""
    for attempt in count(1):
        stacks = [stack_candidates(tuning.moments, ~tuning.diverged) for tuning in tunings]
        stacked = [plan.stacked(stack.weights) for plan, stack in zip(plans, stacks, strict=True)]
        refits = refit(runner, [plan for plan, _ in stacked], "Refitting" + f", try {attempt}" * (attempt > 1), starts)
        failed = False
        for tuning, (_, members), found in zip(tunings, stacked, refits, strict=True):
            lost = members[found.diverged | (found.length > _OVERGROWN * tuning.length[members] + 0.05)]
            failed |= not tuning.diverged[lost].all()
            tuning.diverged[lost] = True
        if not failed:
            break
    refits = [_rescaled(runner, *each) for each in zip(plans, tunings, stacks, refits, strict=True)]
    held_out = [n_set_aside(runner.n_ref_of(plan)) - NOISE_ROWS for plan in plans]
    errors = map(relative_variance, (found.stretch_variances for found in refits), held_out)
    return list(map(_trained, plans, tunings, stacks, refits, errors))


def _rescaled(runner: Runner, plan: Plan, tuning: Tuning, stack: Stack, found: Refit) -> Refit:
    """A fit to all the data shrinks less than the folds' fits, for which the stacking weights were chosen.

    So it is scaled down to their b'r, unless the stack has already been shrunk as much.
    """
    if plan.validation is not None:  # it was tuned on the whole GWAS
        return found
    whole, folded = found.effects @ runner.sumstats.r[:, plan.study], stack.weights @ tuning.with_gwas
    factor = np.clip(folded / whole / stack.shrinkage, 0.5, 1) if whole > 0 else 1
    return found._replace(effects=found.effects * np.float32(factor))


def _trained(plan: Plan, tuning: Tuning, stack: Stack, found: Refit, relative_error: float) -> Trained:
    variance = max(stack.weights @ tuning.moments.covariance @ stack.weights, 1e-300)
    error = stack.variance + (stack.weights @ tuning.inflation_error) ** 2 / variance
    interval = r2_interval(stack.correlation, error, relative_error + tuning.far_error)
    h2, h2_error = heritability(found.h2, plan.noise.inflation_error)
    spread = 1.96 * np.hypot(h2_error, h2 * np.sqrt(tuning.far_error))
    return Trained(
        plan,
        tuning,
        stack,
        found.effects,
        Estimate(stack.correlation**2, *interval),
        Estimate(h2, h2 - spread, h2 + spread).divided(tuning.far_factor, higher=tuning.far_factor**0.5),
        float(found.n_causal / tuning.passed_qc.sum()),
        found.pip,
        found.departures,
        float(found.monte_carlo[0] / max(found.monte_carlo[1], 1e-300)),
    )
