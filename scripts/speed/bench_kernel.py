"""How near the Gibbs kernel runs to one core's limits: a plain read of the same band, and BLAS's arithmetic.

Usage: python scripts/speed/bench_kernel.py
"""

import time
from collections.abc import Callable
from functools import partial
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_limits

from hail_selftrain.compiler.simd import LANES
from hail_selftrain.compiler.squares import operand_types
from hail_selftrain.ld import rounded
from hail_selftrain.ld.band import Band
from hail_selftrain.ld.tiles import TILE
from hail_selftrain.models.chains import SWEEPS_PER_PASS, Chains, block_tiles
from hail_selftrain.models.prior import SLAB_VARIANCES, LocalPrior
from hail_selftrain.models.protocol import Problem

VARIANTS, REACH, SWEEPS = 8192, 400, 30
DRAW = 100  # floating-point operations in one chain's draw, counted from the source


def best_time(job: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    rng = np.random.default_rng(0)
    people = rng.standard_normal((VARIANTS, 400), np.float32) / 20
    band = Band.tapered(lambda a, b: people[a] @ people[b].T, np.arange(VARIANTS) / REACH)
    square = rng.standard_normal((1024, 1024), np.float32)
    values = band.arrays[0]
    print(f"reading the band: {values.nbytes / best_time(lambda: values @ values) / 1e9:.0f} GB/s")
    print(f"BLAS matrix product: {2 * 1024**3 / best_time(lambda: square @ square) / 1e9:.0f} GFLOP/s")
    r, width = rng.standard_normal((VARIANTS, 1), np.float32) / 300, values.size / VARIANTS
    for share in (0.003, 0.03, 0.2):
        prior = LocalPrior(np.full_like(r, share / (1 - share)), np.full_like(r, 1e-8), np.ones((1, 1)))
        problem = Problem(band, r, np.full(VARIANTS, 1e5), 400, prior, VARIANTS, [0])
        chains = Chains(problem, np.zeros(LANES, int), np.ones(LANES), rng)
        chains.set_mixture(prior.odds, prior.variance, np.full((len(SLAB_VARIANCES), 1), 1 / 3), VARIANTS)
        seconds = best_time(partial(chains.run, SWEEPS)) / (SWEEPS * VARIANTS)
        moves = 1 - (1 - share) ** 2  # an effect moves if it was or becomes non-zero
        block = block_tiles(band) * TILE
        read = (width / 2 + block) / SWEEPS_PER_PASS  # of a row: the half that lies ahead, and a block behind
        traffic, arithmetic = 2 * read, LANES * (DRAW + 2 * moves * (block + read))
        rates = f"{traffic / seconds / 1e9:.0f} GB/s, {arithmetic / seconds / 1e9:.0f} GFLOP/s"
        print(f"polygenicity {share}: {seconds * 1e9:.0f} ns a variant and sweep for {LANES} chains, {rates}")


def products() -> None:
    """A band from genotypes, by each kind of instructions. NUMBA_CPU_FEATURES can hide some from the compiler."""
    rng = np.random.default_rng(0)
    for n_people, reach in ((378, 480), (1900, 2000)):
        calls = rng.binomial(2, rng.uniform(0.01, 0.5, (8400, 1)), (8400, n_people))
        for types in [*([each] for each in operand_types()), []]:
            with mock.patch.object(rounded, "operand_types", return_value=types):
                people = rounded.RoundedPeople.of(calls)
                seconds = best_time(lambda own=people, reach=reach: Band.tapered(own, np.arange(8400) / reach).rounded)
            name = np.dtype(types[0][1]).name if types else "BLAS"
            print(f"{n_people} people, a reach of {reach}, {name}: {seconds * 1e3:.0f} ms")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
        products()
