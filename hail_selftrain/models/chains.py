"""Sixteen Gibbs chains on one segment, with an allowance for the error in the panel's LD."""

import numpy as np

from ..calibration import PANEL_ERROR, REGION, RIDGE, RIDGE_PER_ERROR
from ..compiler.jit import kernel
from ..compiler.simd import LANES, aligned_zeros, lines, load, splat, sqrt, store, transpose
from ..ld.band import Band
from ..ld.tiles import TILE
from .kernels.gibbs import NORMAL_POOL, SLABS, mixture_sweeps
from .kernels.sweeps import pass_on, to_lanes
from .prior import SLAB_VARIANCES
from .protocol import Problem

SWEEPS_PER_PASS = 5
_BLOCK_SCALE = 0.6
_GOLDEN = 0.618034  # of a block, by which the blocks' edges move between passes
_WARMING = (0.2, 0.35, 0.55, 0.8, 1)
LARGE_EFFECT = 0.002  # least variance of the safety-net slab, which a genome is expected to need once
_NO_TOTAL, _NO_EVIDENCE = np.empty((0, LANES), np.float32), np.empty((0, 3, LANES), np.float32)


class Chains:
    """Lane i samples effects for column ``column[i]`` of the statistics.

    The likelihood is r ~ N((R + λI)b, (1/n + e)(R + λI)). The panel's LD errs, so a strong locus is trusted no further
    than it allows: e = PANEL_ERROR·h²/n_ref, with the region's h², and λ = shrinkage·(RIDGE + RIDGE_PER_ERROR·√(ne)).
    """

    def __init__(self, problem: Problem, column: np.ndarray, shrinkage: np.ndarray, rng: np.random.Generator) -> None:
        # The chains run on the band that this one is part of, if that saves a copy. The other variants never move.
        band, self._own = problem.ld.in_place()
        tiles = len(band.first)
        self._band, self._rows = band, band.padded_size
        self._r = self._by_variant(problem.r[:, column])
        self._n = np.repeat(problem.n.astype(np.float32), np.diff(self._own[1:], prepend=0, append=self._rows))
        noise = np.full(len(shrinkage), PANEL_ERROR / problem.n_ref)
        self._allowance = to_lanes(np.array([noise, shrinkage * RIDGE, shrinkage * RIDGE_PER_ERROR]), 3)
        self._error, self._ridge = aligned_zeros(2, tiles, LANES)
        self._regions, self._route = regions_of(band), Route(tiles, block_tiles(band))
        self._normals = rng.standard_normal(NORMAL_POOL + LANES**2, np.float32)
        self._random = aligned_zeros(LANES, dtype=np.uint32)
        self._random[:] = rng.integers(1 << 32, size=LANES)
        self._effects, self._fitted = aligned_zeros(self._rows, LANES), aligned_zeros(LANES, self._rows)
        self._owed = aligned_zeros(2, self._rows * LANES)

    @property
    def effects(self) -> np.ndarray:
        """The latest draws, variants × 16."""
        return self._effects.take(self._own, axis=0)

    def set_prior(self, odds: np.ndarray, variance: np.ndarray, shares: np.ndarray, widths: np.ndarray) -> None:
        """Slab k has the odds ``odds * shares[k]`` and the variance ``variance * widths[k]``, lane by lane."""
        self._odds, self._spread = self._by_variant(odds), self._by_variant(np.sqrt(variance))
        # Slabs that are not given have no share, and the last width, since the kernel scales by the widest.
        self._shares = to_lanes(shares, SLABS)
        self._widths = to_lanes(np.sqrt(widths[np.minimum(np.arange(SLABS), len(widths) - 1)]), SLABS)

    def set_mixture(self, odds: np.ndarray, variance: np.ndarray, shares: np.ndarray, n_variants: int) -> None:
        """The learnt slabs, and a rare wide one for a major locus that the learning did not see."""
        net = np.maximum(LARGE_EFFECT / variance[::TILE].mean(axis=0), 2 * SLAB_VARIANCES[-1])
        rarely = np.minimum(1 / (n_variants * odds[::TILE].mean(axis=0)), shares[-1] / 4)
        widths = np.vstack([np.outer(SLAB_VARIANCES, np.ones_like(net)), net])
        self.set_prior(odds, variance, np.vstack([shares, rarely]), widths)

    def resume(self, effects: np.ndarray) -> None:
        """Start from earlier `effects`."""
        self._effects = self._by_variant(effects)
        pass_on(self._band.rounded, 0, self._effects.ravel(), self._fitted, self._owed, self._route.reach, -1)

    def settle(self, sweeps: int) -> None:
        n = self._n
        for trust in (steps := warming(sweeps // SWEEPS_PER_PASS)):
            self._n = n * np.float32(trust)
            self._sweep(sweeps // len(steps), _NO_TOTAL, _NO_EVIDENCE)

    def run(self, sweeps: int, evidence: np.ndarray = _NO_EVIDENCE) -> np.ndarray:
        """The posterior mean over these sweeps, variants × 16."""
        total = aligned_zeros(self._rows, LANES)
        self._sweep(sweeps, total, evidence)
        return total.take(self._own, axis=0) / sweeps

    def posterior(self, sweeps: int) -> tuple[np.ndarray, np.ndarray]:
        """That mean, and the PIP."""
        sums = aligned_zeros(self._rows, 1, LANES)
        return self.run(sweeps, sums), sums[:, 0].take(self._own, axis=0) / sweeps

    def evidence(self, sweeps: int) -> np.ndarray:
        """The sums over these sweeps that a prior is learnt from, variants × 3 × 16."""
        sums = aligned_zeros(self._rows, 3, LANES)
        self._sweep(sweeps, _NO_TOTAL, sums)
        return sums.take(self._own, axis=0)

    def _by_variant(self, values: np.ndarray) -> np.ndarray:
        return to_lanes(values, self._rows, self._own)

    def _sweep(self, sweeps: int, total: np.ndarray, evidence: np.ndarray) -> None:
        state = (self._effects, self._fitted)
        for done in range(0, sweeps, SWEEPS_PER_PASS):
            weigh_regions(*state, self._regions, self._n, self._allowance, self._error, self._ridge)
            data = (self._r, self._n, self._error, self._ridge)
            prior = (self._odds, self._spread, self._shares, self._widths)
            chains = (self._normals, self._random, *state, self._owed, total, evidence)
            mixture_sweeps(
                self._band.rounded, next(self._route), min(SWEEPS_PER_PASS, sweeps - done), data, prior, chains
            )


def warming(passes: int) -> tuple[float, ...]:
    """The trust in the data in each step of a burn-in. It is little at first, or each effect sticks to the first proxy
    that it meets."""
    return _WARMING if passes >= len(_WARMING) else _WARMING[::2] if passes > 2 else _WARMING[1::3]


def regions_of(band: Band) -> np.ndarray:
    """Each tile's region, as its first tile and the one after its last."""
    centres = band.coordinate[np.minimum(np.arange(TILE // 2, band.padded_size, TILE), band.size - 1)]
    return np.searchsorted(centres, centres + np.array([[-REGION], [REGION]]))


def block_tiles(band: Band) -> int:
    """Wider blocks mix better and cost more, so they grow as the root of a row's length."""
    return round(np.sqrt(_BLOCK_SCALE * np.sum(band.last - band.first) / max(band.padded_size, 1)))


class Route:
    """Pass after pass over these `tiles`: the bounds of its blocks of this `size`, their reach, and its way."""

    def __init__(self, tiles: int, size: int, *, aligned: bool = True) -> None:
        self._tiles, self._size, self._passes = tiles, max(size, 2), 0
        self.reach = (self._size - aligned) * TILE  # a block that is not `aligned` with a band's tiles meets one more

    def __next__(self) -> tuple[np.ndarray, int, int]:
        self._passes += 1
        inner = range(1 + int(self._passes * _GOLDEN % 1 * self._size), self._tiles, self._size)
        return np.array([0, *inner, self._tiles]), self.reach, self._passes % 2 * 2 - 1


@kernel
def weigh_regions(
    effects: np.ndarray,
    fitted: np.ndarray,
    regions: np.ndarray,
    n: np.ndarray,
    allowance: np.ndarray,
    error: np.ndarray,
    ridge: np.ndarray,
) -> None:
    """With the rows a of `allowance`, set each tile's error = a₀h² and ridge = a₁ + a₂√(n·error).

    h² = |Σ bⱼ(Rb)ⱼ| in the current draw, over the tiles from ``regions[0]`` to before ``regions[1]``.
    """
    tiles = len(error)
    running, local = lines(tiles + 1), lines(LANES)
    for t in range(tiles):
        explained = splat(0.0)
        for group in range(t * TILE, (t + 1) * TILE, LANES):
            transpose(fitted, group, fitted.shape[1], local)
            for i in range(LANES):
                explained += load(effects, (group + i) * LANES) * load(local, i * LANES)
        store(running, (t + 1) * LANES, load(running, t * LANES) + explained)
    for t in range(tiles):
        heritability = load(running, regions[1, t] * LANES) - load(running, regions[0, t] * LANES)
        added = sqrt(heritability * heritability) * load(allowance, 0)
        store(error, t * LANES, added)
        store(ridge, t * LANES, load(allowance, LANES) + sqrt(added * n[t * TILE]) * load(allowance, 2 * LANES))
