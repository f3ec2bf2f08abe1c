"""Scores' covariances in the population, from people who took no part in the fits."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from .. import calibration


class SegmentCovariance(NamedTuple):
    """Σₜ Var(sₜ) + 2·Cov(sₜ, sₜ₊₁) over a segment's stretches t, untapered, and the scores s at its two `edges`.

    Pairs that lie further apart would add only noise.
    """

    inner: np.ndarray
    edges: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray) -> "SegmentCovariance":
        """From stretches × people (× folds) × scores."""
        scores = scores.reshape(len(scores), -1, scores.shape[-1])
        rows, count = scores.reshape(-1, scores.shape[-1]), scores.shape[1]
        adjacent = rows[:-count].T @ rows[count:]
        return cls((rows.T @ rows + adjacent + adjacent.T) / count, scores[[0, -1]])


class Covariance:
    """The sum over segments, in order, with the pairs of stretches that a cut divides, between contigs too."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self.total = self.within_segments = np.zeros(())

    def add(self, part: SegmentCovariance) -> None:
        first, last = part.edges
        self.total, self.within_segments = self.total + part.inner, self.within_segments + part.inner
        if self._last is not None:
            across = self._last.T @ first / len(first)
            self.total += across + across.T
        self._last = last


class FarCovariance:
    """What `Covariance` leaves out: that of distant stretches, as among relatives or between scaffolds.

    It is the covariance of people's whole scores less the near part. No fit links distant stretches, so the people
    who took part in the fits can show it too.
    """

    def __init__(self) -> None:
        self.near, self._scores, self._stretches = Covariance(), np.zeros(()), 0

    def add(self, part: "WholeScores") -> None:
        self.near.add(part.near)
        self._scores, self._stretches = self._scores + part.scores, self._stretches + part.stretches

    def estimate(
        self, n_people: int, in_sample: np.ndarray | float = 0, *, exact: bool = False, possible: bool = True
    ) -> tuple[np.ndarray, float]:
        """Its posterior mean, and the squared relative error that it adds to a variance.

        The log of whole over near variance has a sampling variance of 2 / people, and is usually 0. It is `exact`
        if these are the very people whose variance is wanted. If they were in the GWAS, each score would hold some of
        their own trait, and its variance would be higher by `in_sample`, or by some of that: that is no LD, and
        the share of it that lies in near pairs is taken off. That is all that is done unless far LD is `possible`.
        """
        whole, near = self._scores.T @ self._scores / len(self._scores), self.near.total
        if exact:
            return whole - near, 0.0
        if not (usable := (np.diag(whole) > 0) & (np.diag(near) > 0)).any():
            return 0 * whole, 0.0
        ratio, noise = np.mean(np.log(np.diag(whole)[usable] / np.diag(near)[usable])), 2 / n_people
        slab = calibration.FAR_LD_SD**2 + noise
        afar = max(1 - 3 / self._stretches + 2 / self._stretches**2, 0.5)
        most = np.mean(np.log1p((afar * in_sample / np.maximum(np.diag(near), 1e-300))[usable]))
        shifts, sharing = most * np.append([0, 1], np.linspace(0.05, 0.95, 10)), calibration.CHANCE_OF_OWN_PEOPLE
        spreads, priors = noise + (shifts / 8) ** 2, np.append([1 - sharing, sharing / 2], np.full(10, sharing / 20))
        by_shift = np.log(priors) - ((ratio - shifts) ** 2 / spreads + np.log(spreads)) / 2
        log_bayes = -(ratio**2 / slab + np.log(slab)) / 2 - logsumexp(by_shift)
        chance = expit(logit(calibration.CHANCE_OF_FAR_LD) + log_bayes) * (ratio > 0) * possible
        own = min((1 - chance) * softmax(by_shift) @ np.expm1(shifts) * (1 - afar) / afar, 0.5)
        return chance * (whole - near) - own * near, float(chance * (noise + (1 - chance) * ratio**2) + own**2)


class WholeScores(NamedTuple):
    """People × scores in one segment, and their near covariance."""

    scores: np.ndarray
    near: SegmentCovariance
    stretches: int

    @classmethod
    def of(cls, scores: np.ndarray) -> "WholeScores":
        return cls(scores.sum(axis=0), SegmentCovariance.of(scores), len(scores))


def relative_variance(stretch_variances: np.ndarray, n_held_out: int) -> float:
    """The squared relative error of a score's variance, (2Σvₜ² + 4Σvₜvₜ₊₁) / (people·(Σvₜ)²)."""
    v = np.maximum(stretch_variances, 0)
    return float((2 * v @ v + 4 * v[1:] @ v[:-1]) / (n_held_out * v.sum() ** 2)) if v.any() else 0.0
