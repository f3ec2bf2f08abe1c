"""One study on one segment, made ready for the estimators: LD, sign check and pseudo folds."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from .. import calibration
from ..ld.band import Band
from ..ld.segment_ref import SegmentRef
from ..ld.split import NOISE_ROWS, Split
from ..models.joint_prior import nearest_correlation
from ..models.protocol import Problem
from ..sumstats.folds import FOLDS, NoiseModel, draw_error, local_maximum, pseudo_folds, turn
from ..sumstats.kriging import krige
from ..sumstats.studies import SumStats
from .plan import Features, Plan, Together

Value = TypeVar("Value")

_NOTABLE_EXCESS = 0.1
_LEAST_EIGENVALUE = 1e-3


class _cached(Generic[Value]):
    """`functools.cached_property` without the lock that, before Python 3.12, lets only one thread compute at a time."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))


class Folds(NamedTuple):
    """A segment's statistics after the sign check. All but `passed_qc` and `expected_r` are at the variants that pass.

    `imputed` has the whole GWAS and then each fold's training part, with what a variant lacks in people made up from
    its neighbours, so that all can be taken to have `n_full`. `training` and `validation` are the folds without that.
    """

    passed_qc: np.ndarray
    expected_r: np.ndarray
    n_full: np.ndarray
    imputed: np.ndarray
    training: np.ndarray
    validation: np.ndarray

    def statistics(self, *, folded: bool) -> tuple[np.ndarray, np.ndarray]:
        """r and n of the training parts, or of the whole GWAS."""
        if folded:
            return self.imputed[:, 1:], self.n_full * (FOLDS - 1) / FOLDS
        return self.imputed[:, :1], self.n_full


class SegmentLD:
    """One segment's `sumstats`, and its LD on the `variants` that any of the `studies` has, computed once.

    Their frequencies sharpen it.
    """

    def __init__(self, ref: SegmentRef, sumstats: SumStats, studies: list[int], seed: int, own_people: bool) -> None:
        self.ref, self.sumstats, self.seed, self.segment = ref, sumstats, seed, ref.load()
        self.folds: dict[tuple[int, NoiseModel], Folds] = {}
        self._divide = self.segment.unsplit if own_people else self.segment.split
        wanted, gaps = sumstats.observed[:, studies].any(axis=1), sumstats.frequency_gap[:, studies]
        known = sumstats.observed[:, studies] & ~np.isnan(gaps)
        self.variants = np.flatnonzero(wanted)
        self._rows, self._place = sumstats.rows[wanted] - ref.start, np.cumsum(wanted) - 1
        mean_gap = np.where(known, gaps, 0).sum(axis=1) / np.maximum(known.sum(axis=1, dtype=np.float32), 1)
        self._gap = mean_gap[wanted] if known.any() else None
        self._split: Split | None = None
        self._band: Band | None = None

    def noise(self, variants: np.ndarray) -> np.ndarray:
        """At any variants of the segment."""
        own, noise = np.isin(variants, self.variants), np.empty((len(variants), NOISE_ROWS), np.float32)
        if own.any():
            noise[own] = self.split(self.variants).noise[self._place[variants[own]]]
        if not own.all():
            noise[~own] = self._divide(self.sumstats.rows[variants[~own]] - self.ref.start, self.seed).noise
        return noise

    def split(self, variants: np.ndarray) -> Split:
        self._split = self._split or self._divide(self._rows, self.seed)
        return self._split.take(self._place[variants])

    def band(self, variants: np.ndarray) -> Band:
        self._band = self._band or self.segment.band(self._rows, self._gap)
        return self._band.take(self._place[variants])

    def spread(self, variants: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Studies × `variants` × chains, kept small, at all the segment's variants, which QC does not change."""
        spread = np.zeros((len(draws), len(self.sumstats), draws.shape[2]), np.float16)
        spread[:, variants] = np.clip(draws, -1, 1)
        return spread


@dataclass
class Peers:
    """The works of the studies that are fitted `together` on one segment, the `variants` that any has, and what has
    been `found` of them all."""

    together: Together
    variants: np.ndarray
    works: list["Work"] = field(default_factory=list)
    found: dict[Any, Any] = field(default_factory=dict)

    def clear(self) -> None:
        self.works.clear()
        self.found.clear()

    def noise(self, work: "Work") -> np.ndarray:
        """Columns of N(0, LD) whose folds correlate with the other studies' as their errors do.

        With C = LL', study k has Σₗ Lₖₗ·ξₗTₗ, where ξₗ is drawn from the LD of study l, and Tₗ is its `turn`.
        """
        loadings = np.linalg.cholesky(nearest_correlation(self.together.errors, _LEAST_EIGENVALUE))[work.plan.study]
        h, total = work.ld.sumstats.heterozygosity[work.variants], np.zeros((len(work.variants), NOISE_ROWS))
        for other in np.flatnonzero(np.abs(loadings) > 1e-6).tolist():
            ld, own = self.works[other].ld, h[:, work.plan.study]
            scale = np.where((h[:, other] > 0) & (ld is not work.ld), np.sqrt(h[:, other] / own), 1)[:, None]
            total += loadings[other] * scale * (ld.noise(work.variants) @ turn(other, [ld.seed, ld.ref.index]))
        return total


@dataclass(frozen=True)
class Work:
    """One plan's part in a task, at some of the segment's `variants`. `given` is the task's own argument."""

    ld: SegmentLD
    plan: Plan
    variants: np.ndarray
    segment_features: Features
    given: Any
    seed: list[int]
    peers: Peers | None = None

    @_cached
    def study(self) -> SumStats:
        return self.ld.sumstats.study(self.plan.study, self.variants)

    @_cached
    def validation(self) -> SumStats | None:
        return None if self.plan.validation is None else self.ld.sumstats.study(self.plan.validation, self.variants)

    @_cached
    def features(self) -> Features:
        return self.segment_features.take(self.variants)

    @_cached
    def split(self) -> Split:
        return self.ld.split(self.variants)

    @_cached
    def band(self) -> Band:
        """Of the whole panel."""
        return self.ld.band(self.variants)

    def after_qc(self) -> tuple["Work", Folds]:
        """This work at the variants that pass the sign check, and their folds."""
        key = self.plan.study, self.plan.noise
        if key not in self.ld.folds:
            study, n_full = self.study, local_maximum(self.study.n)
            people, seed = self.split.noise, [self.ld.seed, self.ld.ref.index]
            if self.peers:
                people, seed = self.peers.noise(self), [*seed, self.plan.study]
            error = draw_error(study.n, n_full, self.plan.noise, people, seed)
            training, validation = pseudo_folds(study.r, error)
            columns = np.column_stack([study.r, training])
            imputed, expected, wrong = self._impute(self.split.band, self.split.n_ref, columns, n_full, True)
            kept = (values[~wrong] for values in (n_full, imputed, training, validation))
            self.ld.folds[key] = Folds(~wrong, expected, *kept)
        folds = self.ld.folds[key]
        return self if folds.passed_qc.all() else replace(self, variants=self.variants[folds.passed_qc]), folds

    def after_qc_on_everyone(self) -> "Work":
        """The same check on the whole panel, for a pass that does not split it."""
        r, n_full = self.study.r[:, None], local_maximum(self.study.n)
        return replace(
            self, variants=self.variants[~self._impute(self.band, self.ld.segment.n_ref, r, n_full, True)[2]]
        )

    def fold_problem(self, folds: Folds) -> Problem:
        """Each fold's training part, on the people that are left for fitting."""
        return self.problem(self.split.band, self.split.n_ref, *folds.statistics(folded=True))

    def unfolded_problem(self, folds: Folds) -> Problem:
        """The whole GWAS, on those people."""
        return self.problem(self.split.band, self.split.n_ref, *folds.statistics(folded=False))

    def whole_problem(self) -> Problem:
        """The whole GWAS on the whole panel."""
        return self.problem(self.band, self.ld.segment.n_ref, *self.whole_statistics)

    @_cached
    def whole_statistics(self) -> tuple[np.ndarray, np.ndarray]:
        """r, imputed to the local n, and that n."""
        n_full, r = local_maximum(self.study.n), self.study.r[:, None]
        if np.mean(self.plan.noise.excess(self.study.n, n_full) > _NOTABLE_EXCESS) > 0.01:
            r = self._impute(self.band, self.ld.segment.n_ref, r, n_full, False)[0]
        return r, n_full

    def problem(self, band: Band, n_ref: int, r: np.ndarray, n: np.ndarray) -> Problem:
        return Problem(
            ld=band.shrunk(self.plan.ld_shrinkage),
            r=np.ascontiguousarray(r, np.float32),
            n=n / self.plan.noise.inflation,
            n_ref=n_ref,
            prior=self.plan.prior.at(self.study.heterozygosity, self.features.annotations),
            n_variants=self.plan.n_variants,
            seed=self.seed,
        )

    def _impute(
        self, band: Band, n_ref: int, r: np.ndarray, n_full: np.ndarray, check_signs: bool
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """r − E(R + E)⁻¹r, with E the excess error from missing people; its first column as predicted; wrong signs."""
        noise = self.plan.noise
        unit, excess = np.sqrt(noise.inflation / n_full), noise.excess(self.study.n, n_full)
        ridge = calibration.KRIGING_RIDGE + calibration.KRIGING_PEOPLE / n_ref
        kriged = krige(band, r / unit[:, None], excess + ridge, check_signs=check_signs)
        imputed = r - ((excess - noise.mismatch) * unit)[:, None] * kriged.whitened
        return imputed, kriged.expected * unit, kriged.wrong_sign
