"""Whether a cohort's people were in a GWAS, from the errors that the two share. This runs in tasks, without Hail.

In a window of variants, take an eigenvector v of the cohort's own LD, with eigenvalue λ. The GWAS's z-scores and the
cohort's have the components a = v'z/√λ and b = v'z'/√λ, and

    E[ab] = c + signal,    c = (shared people / √(Nn)) × the correlation of the two phenotypes.

c is the same in every direction, while signal falls with λ. So if the minor directions keep a part κ of the signal of
the major ones, c = (minor − κ·major) / (1 − κ). κ depends on the causal variants that are not typed, and is bounded
from above in three ways. Each bound is tight somewhere, and none makes independent people look shared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from ..compiler.jit import kernel
from ..genotypes.lines import Coding, Part
from .sums import allele_counts

WINDOW = 128
FALSE_REFUSALS, FALSE_WARNINGS = 1e-3, 1e-2  # the most that chance gives, over all of a cohort's tests

_EDGES = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 2.5, np.inf])  # of λ, for bins
_MINOR, _MAJOR = slice(0, 5), -1
_COUNT, _AB, _AA, _BB, _LAMBDA, _SPREAD = range(6)  # sums over a bin; the last is of (v'z)²
_LEAST_WINDOWS, _MOST_BLOCKS = 5, 200
_LEAST_SHARE = 0.01  # of the directions, that the minor and the major ones must each have
_UNTYPED = 3.0  # causal variants that are not typed add at most this to every λ
_FOREIGN_LD, _FOREIGN_NOISE = 1.5, 0.5  # past this minor a², the major directions may have this little noise
_MOST_KEPT = 0.9
_NOISE_DOUBT = 0.03  # the standard error of the variance of a GWAS's noise
_HARMLESS = 0.03  # a c under this part of the mean ab changes R² by a few percent


@dataclass(frozen=True)
class Sample:
    """The columns of some `people`, an orthonormal `basis` of their covariates, and their phenotype's residuals."""

    people: np.ndarray
    basis: np.ndarray
    residuals: np.ndarray


class Stretch(NamedTuple):
    """Ascending lines of a `part`, and the studies' z of the allele that each counts: [lines x studies]."""

    part: Part
    line: np.ndarray
    z: np.ndarray


class SharedError(NamedTuple):
    """A lower bound of |c|, its standard `error`, and the `chance` of so high a ratio in any of the cohort's tests.

    |c| is at `most` this, with 97.5% confidence. It is `contained` if the whole cohort is in the GWAS, and does
    little to R² under `harmless`. Genomic control shrinks the GWAS's z, and so c, to at most `scale` of their size.
    """

    correlation: float
    error: float
    chance: float
    most: float
    contained: float
    harmless: float
    scale: float

    @property
    def matters(self) -> bool:
        return self.chance < FALSE_REFUSALS and self.correlation > self.harmless

    @property
    def is_suspect(self) -> bool:
        return self.chance < FALSE_WARNINGS and self.correlation > self.harmless

    @property
    def can_tell(self) -> bool:
        """Whether a cohort that was wholly in the GWAS is ruled out, or would do no harm."""
        whole = self.scale * min(self.contained, 1 / self.contained)
        return self.most < whole or whole < self.harmless


def stretch_sums(stretch: Stretch, shared: tuple[Coding, Sequence[Sample]]) -> np.ndarray:
    """`window_sums` of each window of the stretch."""
    coding, samples = shared
    n_lines, table = len(stretch.line), allele_counts(coding).astype(np.float32)
    windows, runs = np.array_split(stretch.z, -(-n_lines // WINDOW)), stretch.part.read_lines(stretch.line)
    lines = (line for run in runs for line in run.view(f"u{-(-coding.bits // 8)}"))
    sums, counts = [], np.empty(0, np.float32)
    for z in windows:
        for row, line in zip(range(len(z)), lines, strict=False):
            counts = counts if len(counts) else np.empty((WINDOW, len(line), table.shape[1]), np.float32)
            table.take(line, axis=0, out=counts[row], mode="clip")
        sums.append(window_sums(counts[: len(z)].reshape(len(z), -1), z, samples))
    return np.array(sums)


def window_sums(counts: np.ndarray, z: np.ndarray, samples: Sequence[Sample]) -> np.ndarray:
    """Samples × studies × bins × sums, from allele counts [variants x people] and z [variants x studies].

    A missing count is −1, and a missing z is NaN.
    """
    sums = np.zeros((len(samples), z.shape[1], len(_EDGES) - 1, 6))
    for sample, out in zip(samples, sums, strict=True):
        _centre(counts, sample.people, x := np.empty((len(counts), len(sample.people)), np.float32))
        explained = (x @ sample.basis).astype(float)
        products = (x @ x.T).astype(float)
        covariance = products - explained @ explained.T
        varies = np.diag(covariance) > np.maximum(0.05 * np.diag(products), 0.5)
        sd = np.sqrt(np.where(varies, np.diag(covariance), 1))
        freedom = len(sample.people) - sample.basis.shape[1]
        own = x @ sample.residuals / sd * np.sqrt(freedom) / np.linalg.norm(sample.residuals)
        spectra: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}
        for study, column in enumerate(z.T):
            rows = np.flatnonzero(varies & np.isfinite(column))
            if (key := rows.tobytes()) not in spectra:
                spectra[key] = np.linalg.eigh(covariance[np.ix_(rows, rows)] / np.outer(sd[rows], sd[rows]))
            values, vectors = spectra[key]
            kept = values >= _EDGES[0]
            values = values[kept]
            a, b = np.array([column[rows], own[rows]]) @ vectors[:, kept] / np.sqrt(values)
            terms = np.column_stack([np.ones(len(a)), a * b, a * a, b * b, values, values * a * a])
            np.add.at(out[study], np.digitize(values, _EDGES) - 1, terms)
    return sums


@kernel
def _centre(counts: np.ndarray, people: np.ndarray, x: np.ndarray) -> None:
    """These people's counts less their mean, and 0 where one is missing."""
    for i in range(len(x)):
        row, total, called = x[i], 0.0, 0
        for j in range(len(row)):
            row[j] = counts[i, np.uint64(people[j])]
        for j in range(len(row)):
            total, called = total + max(row[j], 0.0), called + (row[j] >= 0)
        mean = np.float32(total / max(called, 1))
        for j in range(len(row)):
            row[j] = row[j] - mean if row[j] >= 0 else np.float32(0)


def shared_error(sums: np.ndarray, size_ratio: float, n_tests: int = 1) -> SharedError | None:
    """The clearest evidence in windows × bins × sums, for a `size_ratio` n/N; None if they cannot tell.

    Errors are a jackknife's, over blocks of windows.
    """
    sums = sums[sums[:, :, _COUNT].sum(axis=1) > 0]
    if len(sums) < _LEAST_WINDOWS:
        return None
    blocks = np.array([block.sum(axis=0) for block in np.array_split(_tempered(sums), min(len(sums), _MOST_BLOCKS))])
    totals = blocks.sum(axis=0) - np.concatenate([0 * blocks[:1], blocks])  # all the blocks, then all but each
    counts, everywhere = totals[0, :, _COUNT], _means(totals.sum(axis=1))
    contained = np.sqrt(size_ratio)
    has_ld = min(counts[_MINOR].sum(), counts[_MAJOR]) >= _LEAST_SHARE * counts.sum()
    highest, *lows = _with_ld(totals, contained) if has_ld else _without_ld(everywhere, contained)
    if not lows:
        return None
    chance = n_tests * stdtr(len(blocks) - 1, -max(low / error for low, error in lows))
    low, error = max(lows, key=lambda each: each[0] - 2 * each[1])
    harmless = _HARMLESS * abs(everywhere[_AB, 0])
    scale = np.sqrt(np.clip(_most_noise(totals[:1]) if has_ld else everywhere[_AA, 0], 1e-9, 1))
    return SharedError(max(low, 0), error, chance, highest[0] + 2 * highest[1], contained, harmless, scale)


def _most_noise(totals: np.ndarray) -> float:
    """a² at λ = 0, on the line through the major and the minor directions."""
    minor, major = _means(totals[:, _MINOR].sum(axis=1))[:, 0], _means(totals[:, _MAJOR])[:, 0]
    kept = minor[_LAMBDA] / major[_LAMBDA]
    return float((minor[_AA] - kept * major[_AA]) / (1 - kept))


def _tempered(sums: np.ndarray) -> np.ndarray:
    """Windows with strong loci say least about errors, and are weighted down."""
    level = np.maximum(sums[:, _MAJOR, _AA] / np.maximum(sums[:, _MAJOR, _COUNT], 1), 1)
    return sums / np.maximum(level / (1.5 * np.median(level)), 1)[:, None, None] ** 2


def _means(sums: np.ndarray) -> np.ndarray:
    return (sums / np.maximum(sums[:, [_COUNT]], 1e-9)).T


def _error(values: np.ndarray) -> float:
    return max(float(values[1:].std() * np.sqrt(len(values) - 2)), 1e-9)


def _with_ld(totals: np.ndarray, t: float) -> Iterator[tuple[float, float]]:
    """|c| and its error for t = √(n/N): first at the least κ, then at each of its bounds."""
    # Where the GWAS's LD is not the cohort's, a is noisy in the least directions.
    precision = 1 / np.maximum(_means(totals[0, _MINOR])[_AA], 1)
    minor, major = _means(np.einsum("jbs,b->js", totals[:, _MINOR], precision)), _means(totals[:, _MAJOR])
    low, high = np.sign(major[_AB, 0]) * np.array([minor[_AB], major[_AB]])

    def estimate(kept: np.ndarray, signal: np.ndarray = 0 * low, doubt: float = 0) -> Iterator[tuple[float, float]]:
        """The minor directions are taken to have at least this `signal`."""
        left = low - max(kept * high, signal, key=lambda each: each[0])
        if kept[0] < _MOST_KEPT:
            yield left[0] / (1 - kept[0]), np.hypot(_error(left), doubt) / (1 - kept[0])

    least = minor[_LAMBDA] / major[_LAMBDA]  # as it is if every causal variant is typed, and in the window
    yield from estimate(least)

    # From the eigenvalues. A GWAS of other ancestries has signal in directions in which the cohort hardly varies, and
    # agrees with it less in the major ones than its own signal there would suggest.
    foreign = 2 * minor[_SPREAD] / np.maximum(major[_SPREAD], 1e-9)
    kept = (minor[_LAMBDA] + _UNTYPED) / (major[_LAMBDA] + _UNTYPED) + foreign
    yield from estimate(kept, kept * t * (major[_AA] - _FOREIGN_NOISE) * (minor[_AA, 0] > _FOREIGN_LD))

    # From the GWAS's own signal, unless its z were shrunk, as by genomic control.
    if (signal := major[_AA] - 1)[0] > 4 * _error(signal) and minor[_AA, 0] > 1 - _error(minor[_AA]):
        kept = (minor[_AA] - 1) / signal
        yield from estimate(kept + max(least[0] - kept[0], 0), doubt=_NOISE_DOUBT * t)

    # From the cohort's own. Stratification adds to that in the major directions, but not to what the GWAS explains.
    signal = min(major[_BB] - 1, high**2 / np.maximum(major[_AA], 1e-9), key=lambda each: each[0])
    if signal[0] > 3 * _error(signal):
        kept = (minor[_BB] - 1) / signal
        yield from estimate(kept + max(least[0] - kept[0], 0) + foreign, (minor[_BB] - 1) / t)


def _without_ld(means: np.ndarray, t: float) -> Iterator[tuple[float, float]]:
    """Only the size of the signal is left to go by. It is at most (t·(a² − 1) + (b² − 1)/t) / 2, for any t.

    It is taken to be at least half of that.
    """
    most = (t * (means[_AA] - 1) + (means[_BB] - 1) / t) / 2
    for signal in (most / 2, most):
        left = np.sign(means[_AB, 0]) * means[_AB] - signal
        yield left[0] + min(signal[0], 0), np.hypot(_error(left), _NOISE_DOUBT * t)
