"""One model over several studies, each with its own LD, variants and n, whose errors may correlate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..calibration import PANEL_ERROR, PRIOR_WIDENING, RIDGE, RIDGE_PER_ERROR
from ..compiler.simd import LANES, aligned_zeros
from ..ld.band import Band
from ..ld.tiles import TILE
from .batches import Batches
from .bayes import BayesMixture, burn_in, n_sweeps, sample_posterior
from .chains import LARGE_EFFECT, Route, block_tiles, regions_of, warming, weigh_regions
from .joint_prior import JointPrior, nearest_correlation
from .kernels.gibbs import NORMAL_POOL, SLABS
from .kernels.joint import fixed_layout, joint_sweeps
from .kernels.sweeps import pass_on, to_lanes
from .prior import SLAB_VARIANCES, Evidence, LocalPrior
from .protocol import Posterior, Settings

MOST_STUDIES = 6  # in one model, so that the time for a study stops growing
_LEAST_ERROR_EIGENVALUE = 0.15  # of C, whose smallest directions are the least sure
_SWEEPS_PER_PASS = 10  # at most; more than for one study, since a pass reads K bands
_CACHED_VECTORS = 1 << 15  # what is fixed for a block stays in the processor's cache
_LIVELY = 0.2  # the share of variants, by their χ², that every sweep draws; the others' means hardly move
_EMPTY = np.empty((0, LANES), np.float32)


@dataclass(frozen=True)
class JointProblem:
    """One segment, at every variant that any of K studies has.

    `r` is K × variants × columns, and `n` and `heterozygosity` are K × variants, and 0 where a study lacks the variant.
    Its `ld` is among the variants that it has.
    `errors` is C, the errors' correlation. `base` is the `prior`'s, at the studies' `mean_heterozygosity`.
    `start` is as in `Problem`, with the studies end to end.
    """

    ld: Sequence[Band]
    r: np.ndarray
    n: np.ndarray
    heterozygosity: np.ndarray
    n_ref: Sequence[int]
    errors: np.ndarray
    prior: JointPrior
    base: LocalPrior
    n_variants: int
    seed: list[int]
    start: np.ndarray | None = None

    def ld_product(self, study: int, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """x'Ry on one study's LD."""
        has = self.heterozygosity[study] > 0
        return x[has].T @ (self.ld[study] @ y[has])


def mean_heterozygosity(heterozygosity: np.ndarray) -> np.ndarray:
    """Over the studies that have each variant."""
    return np.maximum(heterozygosity.sum(axis=0) / np.maximum((heterozygosity > 0).sum(axis=0), 1), 1e-9)


def sampled_errors(errors: np.ndarray) -> np.ndarray:
    """C as the chains take it."""
    return nearest_correlation(errors, _LEAST_ERROR_EIGENVALUE)


class Joint:
    """The joint model as a candidate. Its posterior has the studies' variants end to end."""

    smooth: ClassVar[bool] = True

    def grid(self) -> list[Settings]:
        return [{"ld_shrinkage": each} for each in BayesMixture().ld_shrinkage]

    def posterior(self, problem: JointProblem, weights: np.ndarray | None, draws: int) -> Posterior:
        """Of the whole grid, with chains shared out by `weights`. Without `draws`, it has the mean and a last draw."""
        batches = Batches((problem.n.size, problem.r.shape[2]), self.grid(), weights, repeat=True)
        [(column, settings)] = batches
        chains = JointChains(problem, column, settings["ld_shrinkage"], PRIOR_WIDENING)
        burn_in(chains, problem)
        if draws:
            return sample_posterior(batches, [chains], n_sweeps(problem)[1], draws)
        return Posterior(
            batches.mean([chains.run(n_sweeps(problem)[1])]), None, batches.draws([chains.effects[..., None]], 1)
        )


class JointChains:
    """Lane i samples for column ``column[i]``, with the allowance of `Chains` for each panel's error.

    What they give is (K · variants) × 16, a study at a time.
    """

    def __init__(self, problem: JointProblem, column: np.ndarray, shrinkage: np.ndarray, widening: float) -> None:
        self._problem, self._column, rng = problem, column, np.random.default_rng(problem.seed)
        (count, self._size), (bands, own) = problem.n.shape, zip(*(each.in_place() for each in problem.ld), strict=True)
        lanes = np.resize(np.arange(len(column)), LANES)  # spare lanes repeat the first ones
        column, shrinkage = column[lanes], shrinkage[lanes]
        self._bands, self._rows = bands, max(band.padded_size for band in bands) + TILE
        self._row_of = np.full((count, self._size + -self._size % TILE), self._rows - 1)
        for row_of, rows, h, n in zip(self._row_of, own, problem.heterozygosity, problem.n, strict=True):
            row_of[np.flatnonzero(h > 0)] = np.where(n[h > 0] > 0, rows, self._rows - 1)
        self._places = (self._row_of[:, : self._size] + self._rows * np.arange(count)[:, None]).ravel()

        self._n = self._by_row(problem.n)
        masks, pattern = np.unique((1 << np.arange(count)) @ (self._row_of < self._rows - 1), return_inverse=True)
        has = (masks[:, None] >> np.arange(count)) % 2
        errors = sampled_errors(problem.errors)
        inverses = np.linalg.inv(np.where(np.eye(count), 1, errors * has[:, None] * has[:, :, None]))
        self._r, self._patterns = self._by_row(problem.r.take(column, axis=2)), (pattern, inverses.astype(np.float32))
        chi2 = np.einsum("kjc,kjc,kj->j", problem.r, problem.r, problem.n.astype(np.float32))
        self._is_lively = np.pad(chi2 > np.quantile(chi2, 1 - _LIVELY), (0, -self._size % TILE))
        self._allowances = [
            to_lanes(np.array([0 * shrinkage + PANEL_ERROR / n_ref, shrinkage * RIDGE, shrinkage * RIDGE_PER_ERROR]), 3)
            for n_ref in problem.n_ref
        ]
        self._regions = [regions_of(band) for band in bands]
        self._typical_n = np.broadcast_to(self._n.max(axis=1, keepdims=True), self._n.shape).copy()
        self._error, self._ridge = aligned_zeros(2, count, self._rows // TILE, LANES)
        self._prior = self._lane_prior(column, widening)
        self._normals = rng.standard_normal(NORMAL_POOL + LANES**2, np.float32)
        self._random = aligned_zeros(LANES, dtype=np.uint32)
        self._random[:] = rng.integers(1 << 32, size=LANES)
        self._effects, self._fitted = aligned_zeros(count, self._rows, LANES), aligned_zeros(count, LANES, self._rows)
        self._owed = aligned_zeros(count, 2, self._rows * LANES)
        most = min(_CACHED_VECTORS // (TILE * fixed_layout(count)[3]), max(map(block_tiles, bands)))
        self._route = Route(self._row_of.shape[1] // TILE, most, aligned=False)

    def _lane_prior(self, column: np.ndarray, widening: float) -> tuple[np.ndarray, ...]:
        prior, base, h = self._problem.prior, self._problem.base, self._problem.heterozygosity
        relative = np.sqrt(h / mean_heterozygosity(h)).astype(np.float32)
        spread = np.sqrt(widening * base.variance)[:, column]
        sd = spread * relative[:, :, None] * prior.sd[column].T[:, None].astype(np.float32)
        odds, shares, rho = base.odds[:, column], prior.shares[:, column], prior.rho[column]
        net = np.maximum(
            LARGE_EFFECT / (np.mean(spread[::TILE] ** 2, axis=0) * np.mean(prior.sd[column] ** 2, axis=1)),
            2 * SLAB_VARIANCES[-1],
        )
        rarely = np.minimum(1 / (self._problem.n_variants * odds[::TILE].mean(axis=0)), shares[-1] / 4)
        by_component = prior.odds[column].T[:, None] * np.vstack([shares, rarely])
        widths = np.vstack([np.outer(SLAB_VARIANCES, np.ones(LANES)), net])
        by_lane = by_component, widths, np.linalg.inv(rho).transpose(1, 2, 0), np.linalg.det(rho) ** -0.5
        flat = (to_lanes(each.reshape(-1, LANES), each.size // LANES) for each in by_lane)
        return to_lanes(odds, self._row_of.shape[1]), self._by_row(sd), *flat

    @property
    def effects(self) -> np.ndarray:
        """The latest draws."""
        return self._end_to_end(self._effects)

    def resume(self, effects: np.ndarray) -> None:
        self._effects = self._by_row(effects.reshape(len(self._n), self._size, LANES))
        for band, own, *state in zip(self._bands, self._effects, self._fitted, self._owed, strict=True):
            pass_on(band.rounded, 0, own[: band.padded_size].ravel(), *state, self._route.reach, -1)

    def settle(self, sweeps: int) -> None:
        for trust in (steps := warming(min(-(-sweeps // _SWEEPS_PER_PASS), 3))):
            self._sweep(sweeps // len(steps), trust=trust)

    def run(self, sweeps: int, pips: np.ndarray = _EMPTY) -> np.ndarray:
        """The posterior mean over these sweeps."""
        total = aligned_zeros(self._n.size, LANES)
        self._sweep(sweeps, total, pips)
        return self._end_to_end(total) / sweeps

    def posterior(self, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
        """That mean, and the PIP: the chance of a shared effect, or of the study's own."""
        pips = aligned_zeros(1 + len(self._n), self._row_of.shape[1], LANES)
        mean = self.run(sweeps, pips.reshape(-1, LANES))
        return mean, (pips[1:, : self._size] + pips[0, : self._size]).reshape(-1, LANES) / sweeps

    def evidence(self, sweeps: int) -> tuple[Evidence, np.ndarray]:
        """The score of each column's coefficients, and its covariance over tiles as their information; and the chance
        of an effect in any study, variants × columns."""
        (count, rows), prior, columns = self._row_of.shape, self._problem.prior, self._problem.r.shape[2]
        sums = aligned_zeros(rows // TILE * (count**2 + count + 2), LANES)
        pips = aligned_zeros((1 + count) * rows, LANES)
        self._sweep(sweeps, _EMPTY, pips, sums)
        average = (np.eye(columns)[self._column] / (sweeps * np.bincount(self._column))).astype(np.float32)
        sums = (sums[:, : len(self._column)] @ average).reshape(rows // TILE, -1, columns).transpose(2, 0, 1)
        by_variant = (pips[:, : len(self._column)] @ average).reshape(1 + count, rows, columns)
        pips = by_variant.reshape(1 + count, -1, TILE, columns).sum(axis=2).T
        moments, slabs, wider, number = np.split(sums, np.cumsum([count**2, 1, count]), 2)
        moments = moments.reshape(columns, -1, count, count)
        moments = moments + np.tril(moments, -1).swapaxes(2, 3)
        inverse = np.linalg.inv(prior.rho)[:, None]
        excess = inverse @ moments - slabs[..., None] * np.eye(count)
        odds = self._problem.base.odds
        expected = np.add.reduceat(odds / (1 + odds * prior.odds.sum(axis=1)), np.arange(0, self._size, TILE))
        scores = (
            pips - expected.T[:, :, None] * prior.odds[:, None],
            np.einsum("ctkk->ctk", excess) + wider,
            number - pips.sum(axis=2, keepdims=True) * (np.arange(SLABS - 1) @ prior.shares)[:, None, None],
            (excess @ inverse)[(..., *np.tril_indices(count, -1))],
        )
        tiles = np.concatenate(scores, axis=2)
        centred = tiles - tiles.mean(axis=1, keepdims=True)
        return Evidence(tiles.sum(axis=1), centred.transpose(0, 2, 1) @ centred), by_variant.sum(axis=0)[: self._size]

    def _end_to_end(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(-1, LANES).take(self._places, axis=0)

    def _by_row(self, values: np.ndarray) -> np.ndarray:
        """From K × variants, with zeros in the spare rows."""
        spread = aligned_zeros(len(values), self._rows, *values.shape[2:])
        spread.reshape(-1, *values.shape[2:])[self._places] = values.reshape(-1, *values.shape[2:])
        spread[:, -1] = 0
        return spread

    def _sweep(
        self,
        sweeps: int,
        total: np.ndarray = _EMPTY,
        pips: np.ndarray = _EMPTY,
        evidence: np.ndarray = _EMPTY,
        trust: float = 1,
    ) -> None:
        n, typical = self._n * np.float32(trust), self._typical_n * np.float32(trust)
        state, passes = (self._effects, self._fitted, self._owed), -(-sweeps // _SWEEPS_PER_PASS)
        bands = tuple(band.rounded for band in self._bands)
        for number in range(passes):
            for k, regions in enumerate(self._regions):
                found = (each[k, : regions.shape[1]] for each in (self._error, self._ridge))
                weigh_regions(self._effects[k], self._fitted[k], regions, typical[k], self._allowances[k], *found)
            data = self._row_of, self._r, n, self._error, self._ridge, *self._patterns, self._is_lively
            chains = self._normals, self._random, *state, total, pips, evidence
            joint_sweeps(bands, next(self._route), (sweeps + number) // passes, data, self._prior, chains)
