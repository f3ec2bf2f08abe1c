"""The shares π of a panel's populations in a GWAS, and what the GWAS's variants should look like under them.

With fₖ a variant's frequency in population k and hₖ = 2fₖ(1 − fₖ), a meta-analysis or an adjusted, pooled GWAS has

    f = Σ πₖfₖ        1 / (n·SE²) = Σ πₖhₖ / σ²        so  2f(1 − f) − σ² / (n·SE²) = 2·Σ πₖ(fₖ − f)²

for a trait of variance σ². Admixed people have the frequencies of their sources, and only the last equation tells the
two apart.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize, nnls

from ..compiler.jit import kernel

_LEAST_SHARE = 0.02  # the panel's sampling error alone gives a population about half of this
_COMMON = 0.03  # in every population, so that no cohort left the variant out for being rare
_RARE = 0.02
_MOST_VARIANTS = 50_000
_LEAST_VARIANTS = 50
_OUTLIER_SDS = 5
_WHITE_NOISE = 0.03


class Coverage(NamedTuple):
    """By variant, in the cohorts that have it: its `frequency` by the panel, and its variance within populations as a
    share of 2f(1 − f) (`within`) and as a multiple of the whole sample's (`enrichment`)."""

    frequency: np.ndarray
    within: np.ndarray
    enrichment: np.ndarray


def telling_variants(frequencies: np.ndarray, n: np.ndarray) -> np.ndarray:
    """Those that every cohort is likely to have, given the panel's `frequencies`, variants × populations."""
    known = np.isfinite(frequencies).all(axis=1)
    full = known & (n >= 0.9 * np.quantile(n, 0.9))
    common = full & (np.abs(frequencies - 0.5).max(axis=1) < 0.5 - _COMMON)
    chosen = np.flatnonzero(next((each for each in (common, full) if each.sum() >= _LEAST_VARIANTS), known))
    return chosen[:: 1 + len(chosen) // _MOST_VARIANTS]


def shares_from_frequencies(frequencies: np.ndarray, frequency: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """By least squares on the first and last equations. `precision` is 1 / (n·SE²), or NaN."""
    h = 2 * frequency * (1 - frequency)
    departures = frequencies - frequency[:, None]
    equations = [departures / np.sqrt(h)[:, None]]
    if (known := np.isfinite(precision)).sum() >= _LEAST_VARIANTS:
        # The columns' sum under π is σ² times the precision, for an unknown σ², which is projected out.
        within, u = 1 - 2 * departures[known] ** 2 / h[known, None], precision[known] / h[known]
        usual = np.abs(np.log(u / np.median(u))) < np.log(2)
        within, u = within[usual], u[usual]
        equations.append(within / u[:, None] - (within / u[:, None]).mean(axis=0))
    return _null_mixture(equations)


def shares_from_errors(frequencies: np.ndarray, precision: np.ndarray) -> np.ndarray:
    """By least squares on the second equation, in proportion to each variant's precision."""
    ratios = 2 * frequencies * (1 - frequencies) / precision[:, None]
    return _null_mixture([ratios / np.median(ratios, axis=0) - 1], np.median(ratios, axis=0), centred=True)


def _null_mixture(equations: list[np.ndarray], scales: np.ndarray | float = 1, *, centred: bool = False) -> np.ndarray:
    """The π ≥ 0 with Σπ = 1 that brings each set of equations, Xπ, nearest to 0 in units of its own robust SD."""
    shares = np.full(equations[0].shape[1], 1 / equations[0].shape[1])
    for _ in range(8):
        rows = []
        for x in equations:
            residuals = x @ shares - centred * np.median(x @ shares)
            sd = 1.4826 * np.median(np.abs(residuals)) + 1e-6
            x = x[np.abs(residuals) < _OUTLIER_SDS * sd]
            rows.append((x - centred * x.mean(axis=0)) / sd)
        design = np.linalg.qr(np.vstack(rows), mode="r")
        shares = nnls(np.vstack([design, np.ones(len(shares))]), np.append(np.zeros(len(design)), 1))[0]
        shares /= shares.sum()
    return without_traces(shares / scales)


def shares_from_z(covariances: np.ndarray, z: np.ndarray) -> np.ndarray:
    """By the likelihood of z ~ N(0, c·(R + s·R² + εI)) in windows, each with its own c, where R is the pooled LD.

    `covariances` are populations × windows × variants × variants, and `z` is windows × variants.
    """
    size, signal = z.shape[1], max(float(np.median(np.mean(z * z, axis=1))) - 1, 0)

    def deviance(shares: np.ndarray) -> float:
        pooled = np.tensordot(shares, covariances, 1)
        sd = np.sqrt(np.einsum("wii->wi", pooled) + 1e-9)
        ld = pooled / sd[:, :, None] / sd[:, None]
        square = ld @ ld
        covariance = ld + square * (signal / np.einsum("wii->", square) * z.size) + _WHITE_NOISE * np.eye(size)
        squares = np.einsum("wi,wi->w", z, np.linalg.solve(covariance, z[:, :, None])[:, :, 0])
        return float(np.mean(np.log(squares + 1e-12) + np.linalg.slogdet(covariance)[1] / size))

    return without_traces(_least_on_simplex(deviance, len(covariances)))


def _least_on_simplex(function: Callable[[np.ndarray], float], count: int) -> np.ndarray:
    sums_to_one = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    options = {"eps": 1e-4, "ftol": 1e-5, "maxiter": 30}
    start, bounds = np.full(count, 1 / count), [(1e-4, 1)] * count
    return minimize(function, start, method="SLSQP", bounds=bounds, constraints=sums_to_one, options=options).x


def without_traces(shares: np.ndarray) -> np.ndarray:
    kept = np.where(shares >= min(_LEAST_SHARE * shares.sum(), shares.max()), shares, 0)
    return kept / kept.sum()


def coverage(frequencies: np.ndarray, shares: np.ndarray, sampled: np.ndarray) -> Coverage:
    """For variants that have this share of the whole sample.

    A low n has two causes. The people who are missing are taken first from the populations in which the variant is
    rare, rarest first: those add next to no variance, so the statistic is as good as the whole sample's. Any others
    were not typed, and are missing at random.
    """
    found = np.empty((3, len(sampled)))
    _cover(np.ascontiguousarray(frequencies, float), shares.astype(float), sampled.astype(float), found)
    return Coverage(*found)


@kernel
def _cover(frequencies: np.ndarray, shares: np.ndarray, sampled: np.ndarray, found: np.ndarray) -> None:
    for j in range(len(sampled)):
        commonest = total = frequency = variance = whole = 0.0
        for k in range(len(shares)):
            commonest = max(commonest, min(frequencies[j, k], 1 - frequencies[j, k]))
        for k in range(len(shares)):
            f, present = frequencies[j, k], shares[k]
            if min(f, 1 - f) < min(_RARE, commonest):
                missing = 1 - sampled[j]
                for l in range(len(shares)):
                    missing -= shares[l] * ((min(frequencies[j, l], 1 - frequencies[j, l]), l) < (min(f, 1 - f), k))
                present -= min(max(missing, 0.0), present)
            total, frequency = total + present, frequency + present * f
            variance, whole = variance + present * 2 * f * (1 - f), whole + shares[k] * 2 * f * (1 - f)
        frequency, variance = frequency / total, variance / total + 1e-12
        found[0, j], found[1, j] = frequency, variance / (2 * frequency * (1 - frequency) + 1e-12)
        found[2, j] = variance / (whole + 1e-12)
