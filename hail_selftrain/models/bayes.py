"""Posteriors under sparse and heavy-tailed priors, by Gibbs sampling."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, ClassVar

import numpy as np

from ..calibration import MAX_POLYGENICITY, PRIOR_WIDENING
from ..compiler.simd import LANES
from .batches import Batches
from .chains import SWEEPS_PER_PASS, Chains
from .protocol import Posterior, Problem, Settings, set_numbers

_LEARNING_SWEEPS = 20
_POOL = 1 << 16
_ONE = np.ones((1, 1))


_Lanes = dict[str, np.ndarray]


def n_sweeps(problem: Any) -> tuple[int, int]:
    """Sweeps to discard and to keep. A small fit can afford more, and its tuning needs the precision.

    Chains that start from the folds' draws are as good as burnt in.
    """
    effort = float(np.clip(np.sqrt(500_000 / problem.n_variants), 0.67, 5))
    if problem.start is not None:
        return 0, int(30 * effort) + SWEEPS_PER_PASS
    if effort > 0.75:
        return int(25 * max(effort, 1) ** 0.5), int(30 * effort)
    return (10, 15) if problem.r.shape[-1] > 1 else (15, int(30 * effort))  # the folds are judged by their mean


def burn_in(chains: Any, problem: Any) -> None:
    if problem.start is None:
        chains.settle(n_sweeps(problem)[0])
    else:
        chains.resume(problem.start[:, np.arange(LANES) % problem.start.shape[1]])


def sample_posterior(batches: Batches, settled: Iterable[Any], kept: int, draws: int) -> Posterior:
    """From each batch's chains. A chain's draws lie five sweeps or more apart, and it runs on if they need that."""
    times = max(-(-draws // batches.copies.min()), 1)
    sweeps = max(-(-kept // times), SWEEPS_PER_PASS)
    means, pips, drawn = [], [], []
    for chains in settled:
        mean, pip, last = zip(*((*chains.posterior(sweeps), chains.effects) for _ in range(times)), strict=True)
        means.append(sum(mean[1:], mean[0]) / times)
        pips.append(sum(pip[1:], pip[0]) / times)
        drawn.append(np.stack(last, axis=2))
    chosen = batches.draws(drawn, draws) if draws else None
    return Posterior(batches.mean(means), batches.mean(pips), chosen, batches.contrast(means))


class _Sampler(ABC):
    smooth: ClassVar[bool] = True
    _has_spike: ClassVar[bool] = True

    def fit(self, problem: Problem, grid: Sequence[Settings]) -> np.ndarray:
        """The posterior mean alone, which is a little quicker."""
        return self.mean_and_last_draws(problem, grid)[0]

    def mean_and_last_draws(self, problem: Problem, grid: Sequence[Settings]) -> tuple[np.ndarray, np.ndarray]:
        """The draws are of the first batch's chains."""
        batches, chains = self._started(problem, grid)
        first, kept = next(chains), n_sweeps(problem)[1]
        means = [first.run(kept), *(each.run(kept) for each in chains)]
        return batches.mean(means), first.effects[:, : batches.copies.sum()]

    def posterior(self, problem: Problem, grid: Sequence[Settings], draws: int = 0) -> Posterior:
        found = sample_posterior(*self._started(problem, grid), n_sweeps(problem)[1], draws)
        return found if self._has_spike else replace(found, pip=None)

    def _started(self, problem: Problem, grid: Sequence[Settings]) -> tuple[Batches, Iterator[Chains]]:
        batches = Batches(problem.r.shape, grid, problem.stacking_weights, repeat=True)
        rng = np.random.default_rng(problem.seed)
        return batches, (self._settled(problem, *batch, rng) for batch in batches)

    def _settled(self, problem: Problem, column: np.ndarray, settings: _Lanes, rng: np.random.Generator) -> Chains:
        chains = self._chains(problem, column, settings, rng)
        burn_in(chains, problem)
        return chains

    @abstractmethod
    def _chains(self, problem: Problem, column: np.ndarray, settings: _Lanes, rng: np.random.Generator) -> Chains:
        """Chains under this prior, for each lane's column and settings."""


@dataclass(frozen=True)
class BayesMixture(_Sampler):
    """A spike and normal slabs, as in SBayesR, under the prior that is learnt from the data.

    The prior's heritability, polygenicity, tail, dependence on allele frequency and enrichments are learnt in each
    fold. The grid varies what cannot be learnt so.

    Parameters
    ----------
    ld_shrinkage : float or sequence of float
        Multiples of the ridge that allows for error in the panel's LD.
    density : float or sequence of float
        Multiples of the learnt polygenicity, at the learnt heritability.

    Examples
    --------
    >>> hst.BayesMixture(ld_shrinkage=[1, 4], density=1).grid()
    [{'ld_shrinkage': 1.0, 'density': 1.0}, {'ld_shrinkage': 4.0, 'density': 1.0}]
    """

    ld_shrinkage: Sequence[float] = (0.25, 1.0, 4.0)
    density: Sequence[float] = (1.0,)

    def __post_init__(self) -> None:
        set_numbers(self, "ld_shrinkage")
        set_numbers(self, "density")

    def grid(self) -> list[Settings]:
        return [{"ld_shrinkage": s, "density": d} for s, d in product(self.ld_shrinkage, self.density)]

    def _chains(self, problem: Problem, column: np.ndarray, settings: _Lanes, rng: np.random.Generator) -> Chains:
        chains, prior = Chains(problem, column, settings["ld_shrinkage"], rng), problem.prior
        odds, variance = prior.odds.take(column, 1), (PRIOR_WIDENING * prior.variance).take(column, 1)
        denser = odds
        if (settings["density"] != 1).any():
            denser = np.minimum(odds * settings["density"], np.maximum(odds, 2 * MAX_POLYGENICITY))
            variance = variance * (odds * (1 + denser)) / (denser * (1 + odds))
        chains.set_mixture(denser, variance, prior.shares[:, column], problem.n_variants)
        return chains


@dataclass(frozen=True)
class SpikeSlab(_Sampler):
    """A spike and one normal slab, the model of LDpred2, over a grid of polygenicities at the learnt heritability.

    Parameters
    ----------
    polygenicity : float or sequence of float
        The share of variants with an effect.
    ld_shrinkage : float or sequence of float
        Multiples of the ridge that allows for error in the panel's LD.

    Examples
    --------
    >>> len(hst.SpikeSlab(polygenicity=[0.001, 0.01, 0.1]).grid())
    3
    """

    polygenicity: Sequence[float] = (3e-4, 1.5e-3, 8e-3, 0.04, 0.2, 1.0)
    ld_shrinkage: Sequence[float] = (1.0,)

    def __post_init__(self) -> None:
        set_numbers(self, "polygenicity", high=1)
        set_numbers(self, "ld_shrinkage")

    def grid(self) -> list[Settings]:
        return [{"polygenicity": p, "ld_shrinkage": s} for p, s in product(self.polygenicity, self.ld_shrinkage)]

    def _chains(self, problem: Problem, column: np.ndarray, settings: _Lanes, rng: np.random.Generator) -> Chains:
        chains, p = Chains(problem, column, settings["ld_shrinkage"], rng), settings["polygenicity"]
        odds = np.broadcast_to(p / np.maximum(1 - p, 1e-6), (problem.ld.size, len(p)))
        chains.set_prior(odds, problem.prior.expected_square[:, column] / p, _ONE, _ONE)
        return chains


@dataclass(frozen=True)
class ContinuousShrinkage(_Sampler):
    r"""The Strawderman-Berger prior of PRS-CS (Ge et al. 2019), sampled one variant at a time.

    Notes
    -----
    :math:`b_j \sim N(0, \psi_j / n)`, :math:`\psi_j \sim \Gamma(1, \delta_j)` and
    :math:`\delta_j \sim \Gamma(1/2, \phi)`, with :math:`\psi_j` capped at 1. Every effect moves in every sweep, so this
    is the slowest estimator.

    Parameters
    ----------
    phi : float or sequence of float
        The global shrinkage.

    Examples
    --------
    >>> hst.ContinuousShrinkage(phi=0.01).grid()
    [{'phi': 0.01}]
    """

    phi: Sequence[float] = (1e-4, 1e-2, 1.0)
    _has_spike: ClassVar[bool] = False

    def __post_init__(self) -> None:
        set_numbers(self, "phi")

    def grid(self) -> list[Settings]:
        return [{"phi": phi} for phi in self.phi]

    def _chains(self, problem: Problem, column: np.ndarray, settings: _Lanes, rng: np.random.Generator) -> Chains:
        return _ShrinkageChains(problem, column, settings["phi"], rng)


class _ShrinkageChains(Chains):
    """Each sweep of the effects is followed by a draw of δ and then ψ."""

    def __init__(self, problem: Problem, column: np.ndarray, phi: np.ndarray, rng: np.random.Generator) -> None:
        super().__init__(problem, column, np.full(len(column), 0.2), rng)
        self._phi, self._people = phi, problem.n[:, None].astype(np.float32)
        self._psi = np.broadcast_to(np.minimum(100 * phi, 1), (problem.ld.size, len(column)))
        self._noise = _scale_noise(self._psi.shape, rng)

    def settle(self, sweeps: int) -> None:
        self.run(sweeps)

    def _sweep(self, sweeps: int, total: np.ndarray, evidence: np.ndarray) -> None:
        for _ in range(sweeps):
            self.set_prior(np.full((len(self._psi), 1), 1e9), self._psi / self._people, _ONE, _ONE)
            super()._sweep(1, total, evidence)
            gamma, chi2, uniform = next(self._noise)
            squares = np.maximum(self._people * self.effects[:, : len(self._phi)] ** 2, 1e-12)
            delta = np.maximum(gamma, 1e-6) / (self._psi + self._phi)
            self._psi = np.minimum(draw_scale(delta, squares, chi2, uniform), 1)


def _scale_noise(shape: tuple[int, ...], rng: np.random.Generator) -> Iterator[list[np.ndarray]]:
    """Endless Γ(3/2), χ² and uniform arrays. They are windows on pools, as fresh draws cost more than a sweep."""
    size = shape[0] * shape[1]
    count = size + _POOL
    pools = (
        rng.standard_gamma(1.5, count, np.float32),
        rng.standard_normal(count, np.float32) ** 2,
        rng.random(count, np.float32),
    )
    while True:
        yield [
            pool[start : start + size].reshape(shape)
            for pool, start in zip(pools, rng.integers(_POOL, size=3), strict=True)
        ]


def draw_scale(delta: np.ndarray, square: np.ndarray, chi2: np.ndarray, uniform: np.ndarray) -> np.ndarray:
    """ψ with the density ψ^(−½)·exp(−δψ − square / 2ψ). Its reciprocal is inverse Gaussian (Michael et al. 1976)."""
    t = chi2 / np.sqrt(8 * delta * square)
    root = 1 + t + np.sqrt(t * (t + 2))
    return np.sqrt(square / (2 * delta)) * np.where(uniform * (1 + root) < root, root, 1 / root)


def sample_evidence(problem: Problem, draws: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Run chains under the current prior, on from any earlier `draws`.

    Returns the means that a prior is learnt from (variants × 3 × columns), and the last draws.
    """
    (size, columns), prior = problem.r.shape, problem.prior
    copies, sweeps = LANES // columns, min(n_sweeps(problem)[1], _LEARNING_SWEEPS)
    column = np.repeat(np.arange(columns), copies)
    chains = Chains(problem, column, np.ones(len(column)), np.random.default_rng(problem.seed))
    chains.set_mixture(prior.odds[:, column], prior.variance[:, column], prior.shares[:, column], problem.n_variants)
    if draws is None:
        chains.settle(min(n_sweeps(problem)[0], 15))
    else:
        chains.resume(draws)
        chains.run(3)
    sums = chains.evidence(sweeps)
    average = np.eye(columns, dtype=np.float32)[column] / (copies * sweeps)
    return (sums.reshape(-1, LANES)[:, : len(column)] @ average).reshape(size, 3, -1), chains.effects
