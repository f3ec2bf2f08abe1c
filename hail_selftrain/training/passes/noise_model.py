"""How each study's error departs from LD / n."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...ld.segment_ref import SegmentRef
from ...sumstats import noise
from ...sumstats.folds import NoiseModel
from ..plan import Plan
from ..runner import Runner
from ..workspace import Work
from .gblup import residual_variance


class NoiseSums(NamedTuple):
    contrasts: np.ndarray
    high_ld_pairs: np.ndarray
    real_people: bool


def fit_noise(
    runner: Runner, plans: Sequence[Plan], sample: Sequence[SegmentRef], n_factors: Sequence[float]
) -> list[Plan]:
    """`n_factors` are those by which the stated n were changed to fit the standard errors."""
    if runner.has_own_genotypes:
        return [replace(plan, noise=NoiseModel(residual_variance(runner, plan))) for plan in plans]
    if runner.own_people:  # nobody is held out to measure the noise against
        return list(plans)
    found, fitted = runner.gather(_task, "Checking noise", plans, segments=sample), []
    for plan, parts, n_factor in zip(plans, found, n_factors, strict=True):
        contrasts, pairs, real = zip(*parts, strict=True)
        if noise.is_selected(runner.sumstats.study(plan.study).z):  # its noise follows no model
            fitted.append(plan)
            continue
        fitted.append(
            replace(plan, noise=noise.noise_model(np.concatenate(contrasts), np.sum(pairs, 0), n_factor, all(real)))
        )
    return fitted


def _task(work: Work) -> NoiseSums:
    work, folds = work.after_qc()
    z, excess = work.study.r * np.sqrt(folds.n_full), work.plan.noise.excess(work.study.n, folds.n_full)
    return NoiseSums(
        noise.contrast_moments(work.split, z[:, None], np.zeros((1, 2), int), excess, noise.RIDGES, work.seed)[0],
        noise.pair_moments(work.split.band, z, work.study.n, excess),
        work.ld.segment.individual_level,
    )
