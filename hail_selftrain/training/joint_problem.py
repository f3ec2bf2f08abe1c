"""The joint model on one segment: one problem from all the studies' works, solved once for all of them."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from ..ld.band import Band
from ..models.joint import Joint, JointProblem, mean_heterozygosity, sampled_errors
from ..models.protocol import Posterior, Settings
from ..sumstats.folds import FOLDS
from .workspace import Peers, Work

#: The folds' training parts, or the whole GWAS, on the people left for fitting; or the whole GWAS and panel.
Data = Literal["folds", "unfolded", "whole"]


class _Solved(NamedTuple):
    problem: JointProblem
    posterior: Posterior


def joint_problem(peers: Peers, data: Data) -> JointProblem:
    together, first = peers.together, peers.works[0]
    variants, count, prior = peers.variants, len(peers.works), together.prior
    assert prior is not None
    r = np.zeros((count, len(variants), FOLDS if data == "folds" else 1), np.float32)
    (n, heterozygosity), bands, n_ref = np.zeros((2, count, len(variants))), [], []
    for k, work in enumerate(peers.works):
        if not len(work.variants):
            bands.append(Band(np.zeros(0)))
            n_ref.append(work.ld.segment.n_ref)
            continue
        if data == "whole":
            work = work if k < together.n_targets else work.after_qc_on_everyone()
            own_r, own_n = work.whole_statistics
        else:
            work, folds = work.after_qc()
            own_r, own_n = folds.statistics(folded=data == "folds")
        bands.append((work.band if data == "whole" else work.split.band).shrunk(work.plan.ld_shrinkage))
        n_ref.append((work.ld.segment if data == "whole" else work.split).n_ref)
        at = np.searchsorted(variants, work.variants)
        r[k, at], n[k, at], heterozygosity[k, at] = (
            own_r,
            own_n / work.plan.noise.inflation,
            np.maximum(work.study.heterozygosity, 1e-9),
        )
    prior = prior if data == "folds" else prior.pooled()
    base = prior.base.at(mean_heterozygosity(heterozygosity), first.segment_features.annotations[variants])
    size = max(plan.n_variants for plan in together.plans)
    return JointProblem(bands, r, n, heterozygosity, n_ref, together.errors, prior, base, size, first.seed)


def joint_posterior(work: Work, data: Data, grid: list[Settings], draws: int) -> Posterior:
    """This study's part, for these settings."""
    peers, everything = work.peers, Joint().grid()
    assert peers is not None
    if data not in peers.found:
        problem, weights = joint_problem(peers, data), np.zeros(len(everything))
        for plan in (each.plan for each in peers.works if each.plan.stacking_weights is not None):
            kinds = [(type(estimator), settings) for estimator, own in plan.grids for settings in own]
            for (kind, settings), weight in zip(kinds, np.asarray(plan.stacking_weights), strict=False):
                if kind is Joint:
                    weights[everything.index(settings)] += weight
        if data == "whole" and (given := [each.given for each in peers.works if each.given is not None]):
            problem = replace(problem, start=np.concatenate(given[0][:, peers.variants]))
        posterior = Joint().posterior(problem, weights if weights.any() else None, draws)
        peers.found[data] = _Solved(problem, posterior)
    rows = work.plan.study * len(peers.variants) + np.searchsorted(peers.variants, work.variants)
    posterior, chosen = peers.found[data].posterior, [everything.index(settings) for settings in grid]
    parts = [posterior.mean, posterior.pip, posterior.draws, posterior.error] if draws else [posterior.mean]
    return Posterior(*(values[rows][:, :, chosen] for values in parts))


def joint_last_draws(work: Work, data: Data) -> np.ndarray | None:
    """K × the segment's variants × chains, for the first of the works that asks."""
    assert work.peers is not None
    if work.peers.found.setdefault("first", work.plan.study) != work.plan.study:
        return None
    problem, posterior = work.peers.found[data]
    return work.ld.spread(work.peers.variants, posterior.draws[..., 0].reshape(*problem.n.shape, -1))


def overlap_sensitivity(work: Work) -> np.ndarray:
    """The derivative of the folds' covariance with the trait by the errors' correlation with each study.

    ∂b/∂r = Cov(b)·E⁻¹, so for the study t and the other k it is Σₗ tr(R·Cov(bₜ, bₗ))·√(nₗ/nₜ)·C⁻¹ₗₖ.
    """
    if work.peers is None or "folds" not in work.peers.found:
        return np.zeros(0)
    (problem, posterior), own = work.peers.found["folds"], work.plan.study
    if not work.peers.together.doubts[own].any():
        return np.zeros(len(problem.n))
    draws = posterior.draws[..., 0].reshape(*problem.n.shape, FOLDS, -1)
    steps = (draws[..., 1] - draws[..., 0]) / np.sqrt(2)
    products = problem.ld_product(own, np.hstack(steps), steps[own]).reshape(-1, FOLDS, FOLDS)
    traces, n = np.einsum("kii->k", products) / FOLDS, problem.n.max(axis=1)
    return np.linalg.solve(sampled_errors(problem.errors), traces * np.sqrt(n / n[own]))
