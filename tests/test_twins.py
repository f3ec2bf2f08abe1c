"""The SIMD kernels against their twins."""

from itertools import pairwise

import numpy as np
import pytest
import twins
from arrays import N, band_of, population, trait

from hail_selftrain.ld.tiles import ROUNDING, TILE
from hail_selftrain.models.chains import Route, weigh_regions
from hail_selftrain.models.kernels.gibbs import NORMAL_POOL, mixture_sweeps
from hail_selftrain.models.kernels.sweeps import elastic_net_sweeps, pass_on
from hail_selftrain.sumstats.kriging import krige

SIZE, TILES = 4 * TILE, 4


def floats(*arrays):
    return [np.array(each, np.float32, order="C") for each in arrays]


@pytest.fixture(scope="module")
def case():
    """A band narrower than the matrix, its rounded values, and 16 columns of statistics."""
    people = population(SIZE)
    band = band_of(people.correlation(slice(None)), np.arange(SIZE) / 90)
    return band, np.rint(band.dense() / ROUNDING) * float(ROUNDING), *floats(trait(people, 16, h2=0.02)[1])


@pytest.mark.parametrize(("sweeps", "way"), [(1, 1), (3, 1), (3, -1)])
def test_gibbs_sweeps_agree_draw_for_draw(case, sweeps, way):
    (band, ld, r), rng = case, np.random.default_rng(0)
    n, error, ridge, odds, spread, shares, widths, normals, start = floats(
        rng.uniform(N / 2, N, SIZE),
        *rng.uniform(0, 1, (2, TILES, 16)) * np.array([1 / N, 0.3])[:, None, None],
        rng.uniform(0.01, 0.3, r.shape),
        rng.uniform(0.002, 0.006, r.shape),
        rng.dirichlet([4, 3, 2, 1], 16).T,
        np.outer([1, 2, 4, 9], rng.uniform(0.5, 2, 16)),
        rng.standard_normal(NORMAL_POOL + 256),
        rng.normal(0, 0.005, r.shape) * (rng.random(r.shape) < 0.1),
    )
    state, blocks = rng.integers(1 << 32, size=16, dtype=np.uint32), np.array([0, 1, 3, 4])
    order = np.concatenate([np.tile(block, sweeps) for block in np.split(np.arange(SIZE), TILE * blocks[1:-1])[::way]])
    effects, fitted, total, evidence = floats(start, (ld @ start).T, np.zeros(r.shape), np.zeros((SIZE, 3, 16)))
    owed, prior = np.zeros((2, effects.size), np.float32), (odds, spread, shares, widths)
    chains = (normals, state.copy(), effects, fitted, owed, total, evidence)
    mixture_sweeps(band.rounded, (blocks, TILE, way), sweeps, (r, n, error, ridge), prior, chains)
    pass_on(band.rounded, 0, 0 * effects.ravel(), fitted, owed, TILE, -way)

    data = (ld, r, n, error.repeat(TILE, 0), ridge.repeat(TILE, 0), odds[:, None] * shares, spread[:, None] * widths)
    b, terms, closest = twins.gibbs(*data, start, order, twins.random_numbers(state, normals))
    # The kernel's exponential is within 0.2%, which moves a border by 0.001 at most. A chain may part ways only there.
    same = np.abs(effects - b).max(axis=0) < 1e-5
    assert same.sum() >= 12 and (closest[~same] < 1e-3).all()
    assert (b != start).mean() > 0.1
    np.testing.assert_allclose(fitted.T, ld @ effects, atol=1e-6)
    terms = terms[np.argsort(order)].reshape(SIZE, sweeps, 4, 16)
    miss = np.abs(np.hstack([total[:, None], evidence]) - terms.sum(axis=1))
    assert (miss < 0.004 * np.abs(terms).sum(axis=1) + [[1e-7], [0], [2e-4], [0]])[:, :, same].all()


def test_what_is_owed_afar_arrives_before_it_is_needed():
    band, rng = band_of(population(640).correlation(slice(None)), np.arange(640) / 400), np.random.default_rng(0)
    effects, fitted, owed = floats(np.zeros((640, 16)), np.zeros((16, 640)), np.zeros((2, 640 * 16)))
    ld, route = band.dense(), Route(10, 2)
    for blocks, reach, way in (next(route) for _ in range(5)):
        for top, bottom in list(pairwise(TILE * blocks))[::way]:
            np.testing.assert_allclose(fitted.T[top:bottom], ld[top:bottom] @ effects, atol=1e-4)
            [net] = floats(rng.normal(size=(bottom - top, 16)) * (rng.random((bottom - top, 16)) < 0.1))
            effects[top:bottom] += net
            pass_on(band.rounded, top, net.ravel(), fitted, owed, reach, way)
    assert np.abs(fitted.T - ld @ effects).max() > 0.01


def test_the_band_s_product_is_numpy_s(case):
    band, _, r = case
    np.testing.assert_allclose(band @ r, band.dense() @ r, atol=1e-6)
    few = r * (np.abs(r) > np.quantile(np.abs(r), 0.97))
    np.testing.assert_allclose(band @ few, band.dense() @ few, atol=1e-6)


def test_elastic_net_sweeps_agree_step_for_step(case):
    band, ld, r = case
    lasso, ridge = np.linspace(0, 4, 16) / np.sqrt(N), np.linspace(2, 0.1, 16)
    effects, fitted = floats(np.zeros(r.shape), np.zeros(r.T.shape))
    elastic_net_sweeps(*band.rounded, r, *floats(lasso + 0 * r, ridge + 0 * r), 0.0, 3, effects, fitted)
    np.testing.assert_allclose(effects, twins.elastic_net(ld, r, lasso, ridge, 3), atol=1e-6)
    np.testing.assert_allclose(fitted.T, ld @ effects, atol=1e-6)


def test_regions_are_weighed_by_their_heritability(case):
    (_, ld, b), rng = case, np.random.default_rng(0)
    n, allowance = floats(rng.uniform(1, N, SIZE), rng.random((3, 16)))
    regions, found = np.array([[0, 0, 1, 3], [2, 3, 4, 4]]), np.zeros((2, TILES, 16), np.float32)
    weigh_regions(b, *floats((ld @ b).T), regions, n, allowance, *found)
    np.testing.assert_allclose(found, twins.weigh_regions(ld, b, regions, n, allowance), rtol=1e-3)


def test_kriging_part_of_a_band_is_the_inverse_in_each_window(case):
    band, rng = case[0], np.random.default_rng(0)
    rows = np.flatnonzero(rng.random(SIZE) < 0.95)
    z, extra = rng.standard_normal((len(rows), 2)), rng.choice([0.05, 0.3, 50], len(rows))
    found = krige(band.take(rows), z, extra, check_signs=False)
    whitened, expected = twins.krige(band.dense()[np.ix_(rows, rows)], z, extra)
    np.testing.assert_allclose(found.whitened, whitened, atol=5e-3)
    np.testing.assert_allclose(found.expected, expected, atol=5e-3)
