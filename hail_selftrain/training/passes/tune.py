"""Fit every candidate to every fold, and sum what judges them."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from ... import calibration
from ...ld.score_variance import Covariance, FarCovariance, SegmentCovariance, WholeScores
from ...models.joint import Joint
from ...sumstats.folds import FOLDS, local_maximum
from ..grid import fit_candidates
from ..joint_problem import overlap_sensitivity
from ..plan import Plan
from ..runner import Runner, total
from ..stack import Moments
from ..workspace import Work

_TRAINING = (FOLDS - 1) / FOLDS


class _Sums(NamedTuple):
    """For the folds' effects bₖ and their mean b: mean bₖ'r_va,k; b'Eb for the excess error E; mismatch × b'b;
    and mean bₖ'(r_tr,k − r_va,k), which is what the noise adds to a fit's covariance with its own data. Then the
    `overlap_sensitivity` of a joint fit."""

    with_trait: np.ndarray
    excess_error: np.ndarray
    mismatch: np.ndarray
    optimism: np.ndarray
    sensitivity: np.ndarray


class _Checks(NamedTuple):
    diverged: np.ndarray
    length: np.ndarray
    passed_qc: np.ndarray
    expected_r: np.ndarray


class TuningPart(NamedTuple):
    """`mean` is of the folds' mean scores, and `spread` of the folds' departures from them."""

    mean: SegmentCovariance
    spread: SegmentCovariance
    whole: WholeScores
    sums: _Sums
    checks: _Checks
    last_draws: np.ndarray


class Tuning(NamedTuple):
    """By candidate: `moments`, `diverged`, and the greatest `length` in a segment. Then by variant.

    `inflation_error` is the noise model's error in each covariance with the trait. LD between segments or afar
    multiplies variances by `far_factor`, with the squared relative error `far_error`.
    `with_gwas` is b'r, with the whole GWAS.
    """

    moments: Moments
    diverged: np.ndarray
    length: np.ndarray
    inflation_error: np.ndarray
    with_gwas: np.ndarray
    passed_qc: np.ndarray
    expected_r: np.ndarray
    far_factor: float
    far_error: float

    def without_first(self) -> "Tuning":
        c, covariance, error = astuple(self.moments)
        rest = {name: getattr(self, name)[1:] for name in ("diverged", "length", "inflation_error", "with_gwas")}
        return self._replace(moments=Moments(c[1:], covariance[1:, 1:], error[1:, 1:]), **rest)


def tune(runner: Runner, plans: Sequence[Plan]) -> tuple[list[Tuning], list[dict[int, np.ndarray]]]:
    """Also each plan's last draws by segment, from which the refit starts."""
    starts: list[dict[int, np.ndarray]] = [{} for _ in plans]
    covariances = [(Covariance(), Covariance(), FarCovariance()) for _ in plans]
    sums: dict[int, _Sums] = {}
    checks: list[list[_Checks]] = [[] for _ in plans]
    other = runner.validation_ld
    for number, ref, part in runner.run(
        _task, "Tuning", plans, given=lambda _, ref: other[ref.index] if other else None
    ):
        covariances[number][0].add(part.mean)
        covariances[number][1].add(part.spread)
        covariances[number][2].add(part.whole)
        sums[number] = total([sums[number], part.sums]) if number in sums else part.sums
        checks[number].append(part.checks)
        if part.last_draws.size:
            starts[number][ref.index] = part.last_draws
    tunings = []
    for number, (plan, (mean, spread, whole)) in enumerate(zip(plans, covariances, strict=True)):
        diverged, lengths, *by_variant = zip(*checks[number], strict=True)
        n_people, in_sample = min(len(part.whole.scores), runner.n_ref_of(plan)), _in_sample(sums[number])
        far, far_error = whole.estimate(n_people, in_sample, exact=runner.own_people, possible=runner.far_ld)
        moments = _moments(runner, plan, sums[number], mean.total + far + sums[number].mismatch, spread.total)
        far_factor = max(float(np.trace(whole.near.total + far) / max(np.trace(whole.near.within_segments), 1e-300)), 1)
        by_candidate = (
            np.any(diverged, axis=0),
            np.max(lengths, axis=0),
            np.hypot(
                plan.noise.inflation_error * sums[number].optimism * (plan.validation is None),
                _overlap_error(runner, plan, sums[number]),
            ),
        )
        passed_qc, expected_r = (runner.join(plan, pieces) for pieces in by_variant)
        with_gwas = sums[number].with_trait + _TRAINING * sums[number].optimism
        tunings.append(Tuning(moments, *by_candidate, with_gwas, passed_qc, expected_r, far_factor, far_error))
    return tunings, starts


def _task(work: Work) -> TuningPart:
    """With a validation study there is one "fold": the whole GWAS, judged on the variants and the LD of the other."""
    work, folds = work.after_qc()
    noise, split, other = work.plan.noise, work.split, work.validation
    if other is None:
        effects, diverged, _, last = fit_candidates(work, work.fold_problem(folds), "folds")
        validation, gap = folds.validation, folds.training - folds.validation
        excess, mismatch = noise.excess(work.study.n, folds.n_full) / folds.n_full, noise.mismatch
    else:
        effects, diverged, _, last = fit_candidates(work, work.unfolded_problem(folds), "unfolded")
        validation, gap = other.r[:, None], np.where(other.observed, work.study.r - other.r, 0) / _TRAINING
        excess, mismatch = np.zeros(len(other)), 0
    flat, count = effects.reshape(-1, len(diverged)), effects.shape[1]
    length = np.sqrt(np.einsum("ij,ij->j", flat, flat) / count)
    everyone = np.einsum("ijk->ik", effects) / count
    if other is not None:
        flat = flat * np.sqrt(other.heterozygosity / work.study.heterozygosity)[:, None]
        effects = flat[:, None]
        if work.given is not None:
            split = work.given.load().split(other.rows - work.ld.ref.start, work.ld.seed)
    scores = split.held_out_scores(effects)
    mean = scores.mean(axis=2)
    # What the panel fails to explain in the statistics, it fails to count in a score's variance too.
    noisy, unseen = everyone * np.sqrt(excess)[:, None], everyone * np.float32(np.sqrt(mismatch))
    return TuningPart(
        SegmentCovariance.of(mean),
        SegmentCovariance.of(scores - mean[:, :, None]),
        WholeScores.of(work.split.panel_scores(everyone)),
        _Sums(
            validation.ravel() @ flat / count,
            noisy.T @ noisy,
            unseen.T @ unseen,
            gap.ravel() @ flat / count,
            overlap_sensitivity(work),
        ),
        _Checks(diverged, length, folds.passed_qc, folds.expected_r.astype(np.float32)),
        np.zeros(0) if last is None else last,
    )


def _in_sample(sums: _Sums) -> np.ndarray:
    """In the GWAS's own people a score holds o·y, with o its degrees of freedom over n, which adds o² + 2oc."""
    own = np.maximum(sums.optimism, 0) * _TRAINING
    return own * (own + 2 * np.maximum(sums.with_trait, 0))


def _overlap_error(runner: Runner, plan: Plan, sums: _Sums) -> np.ndarray:
    """What the doubt in C puts on each candidate's covariance with the trait."""
    errors = np.zeros(len(sums.with_trait))
    if runner.together and len(sums.sensitivity):
        joint = [isinstance(estimator, Joint) for estimator, grid in plan.grids for _ in grid]
        errors[np.flatnonzero(joint)] = np.linalg.norm(runner.together.doubts[plan.study] * sums.sensitivity)
    return errors


def _moments(runner: Runner, plan: Plan, sums: _Sums, mean: np.ndarray, spread: np.ndarray) -> Moments:
    """The moments of fits to the whole GWAS.

    The folds' mean fit has their mean covariance c with the trait, and the variance V of a fit to all the data. For a
    fit to n people, Var c ≈ (V + NOISE_VARIANCE_FACTOR·V_noise)/n, where V_noise is the part of V that is fitted noise.
    The folds' spread S gives V_noise = (folds − 1)·S, which is at most V.
    """
    if plan.validation is not None:
        return Moments(sums.with_trait, mean, mean / np.median(runner.sumstats.study(plan.validation).n))
    features, n = runner.features_of(plan), runner.sumstats.study(plan.study).n
    smooth = [getattr(estimator, "smooth", False) for estimator, grid in plan.grids for _ in grid]
    smooth += [False] * features.outside.shape[2]
    rough = np.where(smooth, 0, calibration.ROUGHNESS)
    covariance = mean + np.outer(rough, rough) * spread
    noise = np.sqrt(np.clip(np.diag(mean) / np.maximum(np.diag(spread), 1e-300), 0, FOLDS - 1))
    typical_n = np.median(local_maximum(n[:: 1 + len(n) // 20_000]))
    error = (covariance + calibration.NOISE_VARIANCE_FACTOR * np.outer(noise, noise) * spread) / typical_n
    return Moments(sums.with_trait, covariance, plan.noise.inflation * (error + sums.excess_error))
