"""One model of how a GWAS's statistics depart from the panel, which the pseudo folds depend on.

    Var z = λ·Σ + signal + ε·I

This is LD score regression, sharpened. Neighbours share signal more than they share noise Σ, and white error ε not at
all. So z itself, and z contrasted with its neighbours as (R + ridge)⁻¹z at two ridges, tell the three apart.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from .. import calibration
from ..ld.band import Band
from ..ld.split import Split
from .folds import NoiseModel, size_class
from .kriging import krige

# Mean products: of two columns of z with each other and themselves, and what LD noise, signal and white noise give.
_FOUND, _FIRST, _SECOND, _NOISE, _SIGNAL, _WHITE = range(6)

RIDGES = (1.0, 0.15)
_DRAWS = 8
_NULL_COLUMNS = 96
_WINDOW = 256
_STRONG, _POWER = 1.3, 6  # past this multiple of the median contrast, a window's weight falls as this power
_LEAST_WINDOWS = 12
_TOLERATED_OVERLAP = 0.05
_MISREAD_SIGNAL = 0.025  # the least error of what a contrast keeps of the signal that two studies share
_USUAL_OVERLAP = 0.5  # the prior SD of the errors' correlation, if people are shared
_HIGH_LD = 0.95
_INFLATIONS, _MISMATCHES = np.geomspace(0.1, 10, 231), np.geomspace(5e-4, 5, 60)


def contrast_moments(
    split: Split, z: np.ndarray, pairs: np.ndarray, excess: np.ndarray, ridges: Sequence[float], seed: list[int]
) -> np.ndarray:
    """Pairs × windows × (z itself, then each contrast) × sums of products, for `pairs` of the columns of z.

    What noise would give comes from held-out people, and so owes nothing to the band's errors.
    """
    rng, people = np.random.default_rng(seed), split.held_out
    # A rotation keeps the mean square of all the people in fewer columns, whatever their populations.
    mixing = np.linalg.qr(np.random.default_rng(seed[0]).standard_normal((people.shape[1], _NULL_COLUMNS)))[0]
    people = people @ mixing.astype(np.float32)
    noise = people + np.sqrt(excess, dtype=np.float32)[:, None] * rng.standard_normal(people.shape, np.float32)
    white = rng.standard_normal((len(z), _DRAWS), np.float32)
    plain = np.hstack([z, split.band @ white, white, noise], dtype=np.float32)
    products, starts, (a, b) = [], np.arange(0, len(z), _WINDOW), pairs.T
    for values in (plain, *(krige(split.band, plain, ridge + excess, check_signs=False).whitened for ridge in ridges)):
        own, signal, alone, null = np.split(values, np.cumsum([z.shape[1], _DRAWS, _DRAWS]), axis=1)
        found = np.array([each.T @ each for each in np.split(own.astype(float), starts[1:])])
        squares = (np.einsum("ij,ij->i", x, x).astype(float) / x.shape[1] for x in (null, signal, alone))
        expected = (np.add.reduceat(each, starts)[:, None] for each in squares)
        products.append(np.broadcast_arrays(found[:, a, b], found[:, a, a], found[:, b, b], *expected))
    return np.array(products).transpose(3, 2, 0, 1)


def _jackknife_sums(moments: np.ndarray) -> np.ndarray | None:
    """(z itself, contrasts) × products × (all windows, then all but each group); None if too few.

    Strong loci say least about noise, and are weighted down.
    """
    moments = moments[moments[:, 0, _NOISE] > 0]
    if moments[:, 0, _WHITE].sum() < _LEAST_WINDOWS * _WINDOW / 2 or len(moments) < _LEAST_WINDOWS:
        return None
    levels = moments[:, 1, _FIRST : _SECOND + 1] / np.maximum(moments[:, 1, _NOISE, None], 1e-9)
    strength = (levels / np.maximum(np.median(levels, axis=0), 1e-9)).max(axis=1) / _STRONG
    moments = moments / np.maximum(strength, 1)[:, None, None] ** _POWER
    groups = np.array([group.sum(axis=0) for group in np.array_split(moments, min(len(moments) // 2, 100))])
    return (groups.sum(axis=0) - np.concatenate([0 * groups[:1], groups])).transpose(1, 2, 0)


def noise_model(contrasts: np.ndarray, pairs: np.ndarray, n_factor: float, real_people: bool = True) -> NoiseModel:
    """The posterior medians of λ and ε, which are exactly 1 and 0 while the moments leave that likely.

    If n was changed by `n_factor` to fit standard errors that were themselves rescaled, that is the exact λ. People
    who were simulated from smoothed LD are noisier than `real_people`, so they cannot show deflation.
    """
    other, same = np.clip(pairs[:, 0] / np.maximum(pairs[:, 1], 1e-9), 0, 1) * pairs[:, 2] / (pairs[:, 2] + 30)
    shared = {"shared_by_all": float(other), "shared_by_equals": float(max(same - other, 0))}
    if (sums := _jackknife_sums(contrasts)) is None or not sums[:, _FOUND].all():
        return NoiseModel(**shared)
    chance, slab = calibration.CHANCE_OF_INFLATION, np.exp(-0.5 * (np.log(_INFLATIONS) / calibration.INFLATION_SD) ** 2)
    slab *= real_people | (_INFLATIONS > 1)
    inflations = np.append([1, n_factor], _INFLATIONS)
    by_inflation = np.append([(1 - chance) / 2] * 2, chance * slab / slab.sum())
    chance, mismatches = calibration.CHANCE_OF_MISMATCH, np.append(0, _MISMATCHES)
    prior = np.outer(by_inflation, np.append(1 - chance, np.full(len(_MISMATCHES), chance / len(_MISMATCHES))))
    log_likelihood = _log_likelihood(sums, *np.meshgrid(inflations, mismatches, indexing="ij"))
    posterior = prior * np.exp(log_likelihood - log_likelihood.max())
    posterior /= posterior.sum()
    inflation, white = _median(inflations, posterior.sum(axis=1)), _median(mismatches, posterior.sum(axis=0))
    error = np.sqrt(posterior.sum(axis=1) @ np.log(inflations / inflation) ** 2)
    return NoiseModel(inflation, float(error), mismatch=white / inflation, **shared)


def _log_likelihood(sums: np.ndarray, inflation: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Of the mean squares f over their null values, f = λ + s·σ + ε·ω, with a flat prior on the signal s ≥ 0.

    Their errors are the jackknife's, those of the signal's shape σ, and that of taking a mismatch to be white.
    """
    found, (shape, omega) = sums[:, _FOUND] / sums[:, _NOISE], (sums[:, [_SIGNAL, _WHITE], 0] / sums[:, [_NOISE], 0]).T
    f, errors = (
        found[:, 0],
        np.cov(found[:, 1:], bias=True) * (found.shape[1] - 2) + np.diag(calibration.NULL_ERROR) ** 2,
    )
    typed = min(shape[1] / shape[0], 1)
    kept, fine = typed + calibration.SIGNAL_EXCESS * (1 - typed), 1 - calibration.SIGNAL_TILT * (1 - typed)
    shape = np.array([1, kept, kept * fine])
    signal = f[0] - inflation - white * omega[0]
    s = np.maximum(signal, 0)[..., None]
    residuals = f - inflation[..., None] - signal[..., None] * shape - white[..., None] * omega
    departures = (
        s * calibration.SIGNAL_DOUBT * np.array([0, 1, fine]),
        s * calibration.SIGNAL_TILT / 2 * np.array([0, 0, kept]),
        white[..., None] * omega * calibration.MISMATCH_DOUBT,
    )
    covariance = errors + 1e3 * errors[0, 0] * np.outer(shape, shape)
    covariance = covariance + sum(each[..., :, None] * each[..., None, :] for each in departures)
    squares = np.einsum("...i,...i", residuals, np.linalg.solve(covariance, residuals[..., None])[..., 0])
    return log_ndtr(signal / np.sqrt(errors[0, 0])) - (squares + np.linalg.slogdet(covariance)[1]) / 2


def _median(values: np.ndarray, chances: np.ndarray) -> float:
    order = np.argsort(values)
    return float(values[order[np.searchsorted(np.cumsum(chances[order]), 0.5)]])


def is_selected(z: np.ndarray) -> bool:
    """Whether the variants were chosen for their significance.

    Signal only spreads z, so its density is highest at 0, and an eighth or more lie under a quarter of the median |z|.
    """
    size = np.abs(z)
    return bool(np.mean(size <= np.median(size) / 4) < 0.08 - 0.4 / np.sqrt(len(z)))


class Overlap(NamedTuple):
    """The `correlation` of two GWAS's errors and its standard `error`; `signal` is the rest of their mean z₁z₂."""

    correlation: float
    error: float
    signal: float

    @property
    def is_notable(self) -> bool:
        return abs(self.correlation) > max(_TOLERATED_OVERLAP, 2 * self.error)


class OverlapPrior(NamedTuple):
    """|c| is at `most` this, and is `contained` if one GWAS is part of the other. It is probably near `expected` if
    people seem to be shared, and otherwise as likely 0 as not."""

    most: float = 1
    contained: float = 1
    expected: float | None = None


def shared_error(contrasts: np.ndarray, product: float, prior: OverlapPrior, real_people: bool) -> Overlap:
    """From the mean `product` z₁z₂ = c + s, and that of a contrast, c + κs.

    κ is what the contrast keeps of each study's own signal, or of equal effects where there is little. c is exactly 0
    while that is likely, and otherwise its posterior mean.
    """
    level, error = 0.0, 1e3
    if (sums := _jackknife_sums(contrasts)) is not None:
        plain, fine = sums / sums[:, [_NOISE]]
        typed, own = np.minimum(fine[_SIGNAL] / plain[_SIGNAL], 1), slice(_FIRST, _SECOND + 1)
        usual = (typed + calibration.SIGNAL_EXCESS * (1 - typed)) * (1 - calibration.SIGNAL_TILT * (1 - typed))
        if not real_people:  # they overstate the contrast's noise, which the studies themselves then show
            fine = fine / np.clip((fine[own] - usual * plain[own]).mean(axis=0) / np.maximum(1 - usual, 0.1), 0.3, 1)
        kept = np.clip(((fine[own] - 1 + usual) / np.maximum(plain[own], 1)).min(axis=0), usual / 3, 0.999)
        levels = (fine[_FOUND] - kept * plain[_FOUND]) / (1 - kept)
        misread = (_MISREAD_SIGNAL + kept[0] / 10) / (1 - kept[0]) * (plain[_FOUND, 0] - levels[0])
        level, error = levels[0], np.sqrt(levels[1:].var() * (len(levels) - 2) + misread**2 + 1e-4)
    values = np.append([0, min(prior.contained, prior.most)], np.linspace(-prior.most, prior.most, 401))
    slab = np.exp(-0.5 * ((values[2:] - (prior.expected or 0)) / _USUAL_OVERLAP) ** 2)
    log_likelihood = -0.5 * ((values - level) / error) ** 2
    spikes = [2 if prior.expected is None else 0.3, float(error < 1)]
    posterior = np.append(spikes, 2 * slab / slab.sum()) * np.exp(log_likelihood - log_likelihood.max())
    posterior /= posterior.sum()
    found = 0.0 if posterior[0] > 0.7 else float(posterior @ values)
    return Overlap(found, float(np.sqrt(posterior @ (values - found) ** 2)), product - found)


def pair_moments(band: Band, z: np.ndarray, n: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """For pairs in high LD that both miss people: (other n, same n) × (shared excess error, its most, pairs)."""
    moments, sizes = np.zeros((2, 3)), size_class(n)
    if np.mean(excess > 0.1) < 0.02:
        return moments
    for rows, columns, values in band.tiles():
        j, k = np.nonzero(np.abs(values) > _HIGH_LD)
        r, j, k = values[j, k], j + rows.start, k + columns.start
        most = 2 * np.sqrt(excess[j] * excess[k])
        apart = (z[j] - np.sign(r) * z[k]) ** 2 - 2 * (1 - np.abs(r))
        weight = ((j < k) & (np.minimum(excess[j], excess[k]) > 0.1)) / np.maximum(excess[j] + excess[k], 0.2)
        terms = np.column_stack([weight * (excess[j] + excess[k] - apart), weight * most, weight > 0])
        np.add.at(moments, (sizes[j] == sizes[k]).astype(int), terms)
    return moments
