import numpy as np
import pytest
from arrays import band_of, genotypes, population, taper
from hypothesis import given, settings
from hypothesis import strategies as st

from hail_selftrain.ld.frequencies import frequency_gap
from hail_selftrain.ld.regions import plan_contig, stretch_bounds
from hail_selftrain.ld.segment import StoredSegment, segments_from_blocks
from hail_selftrain.ld.split import NOISE_ROWS
from hail_selftrain.ld.tiles import ROUNDING
from hail_selftrain.sumstats.kriging import krige


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 400), st.floats(0.001, 0.5), st.integers(0, 99))
def test_a_band_is_the_tapered_matrix_and_stays_semidefinite(size, step, seed):
    rng = np.random.default_rng(seed)
    matrix = np.atleast_2d(np.corrcoef(rng.standard_normal((size, 20))))
    coordinate = np.cumsum(rng.exponential(step, size) * (rng.random(size) < 0.7))
    band, truth = band_of(matrix, coordinate), matrix * taper(coordinate)
    x, rows = rng.standard_normal((size, 3)), np.flatnonzero(rng.random(size) < 0.8)
    np.testing.assert_allclose(band.dense(), truth, atol=1e-4)
    np.testing.assert_allclose(band @ x, truth @ x, atol=1e-3)
    np.testing.assert_allclose(band.take(rows).dense(), truth[np.ix_(rows, rows)], atol=1e-4)
    assert np.linalg.eigvalsh(band.dense())[0] > -ROUNDING * np.sqrt(size)  # rounding takes up to 0.6 of this off
    rows = np.flatnonzero(rng.random(size) < 0.9)
    part = band.take(rows)
    np.testing.assert_allclose(part @ x[rows], truth[np.ix_(rows, rows)] @ x[rows], atol=1e-3)
    np.testing.assert_allclose(part.ld_scores(), (truth[np.ix_(rows, rows)] ** 2).sum(axis=1), rtol=1e-3)
    np.testing.assert_allclose(part.shrunk(3).dense(), (part.dense() + 3 * np.eye(len(rows))) / 4, atol=ROUNDING)


@pytest.mark.parametrize("n_people", [400, 1500], ids=["as genotypes", "as a band"])
def test_a_split_keeps_the_people_set_aside_out_of_the_band(n_people):
    calls, coordinate = genotypes(population(300), n_people), np.arange(300) / 120
    segment = StoredSegment.from_arrays(StoredSegment.from_genotypes(calls, coordinate, None).to_arrays())
    rows = np.flatnonzero((calls.allele_counts().minor > 40) & (np.arange(300) % 7 > 0))
    people, split = calls.standardised(rows).astype(float), segment.split(rows, seed=3)
    np.testing.assert_allclose(segment.band(rows).dense(), np.corrcoef(people) * taper(coordinate[rows]), atol=2e-4)

    aside = np.hstack([split.noise, split.held_out])
    rest = people @ people.T - aside @ aside.T
    rest /= np.sqrt(np.outer(np.diag(rest), np.diag(rest)))
    np.testing.assert_allclose(split.band.dense(), rest * taper(coordinate[rows]), atol=0.012)
    assert (split.noise.shape[1], split.n_ref + aside.shape[1]) == (NOISE_ROWS, n_people)


def test_people_simulated_from_blocks_are_independent_of_the_band_that_is_left():
    """A score that exploits the band's errors has far more variance than the band shows, and they must see that."""
    people = population(500)
    matrix = np.corrcoef(genotypes(people, 300).standardised() + 1e-6 * np.eye(500, 300))
    split = next(segments_from_blocks([matrix], 300, key=1)).split(np.arange(500), seed=0)
    band = split.band.dense()
    effects = np.linalg.solve(band + 0.02 * np.eye(500), split.noise)
    truth = np.trace(effects.T @ people.correlation(slice(None)) @ effects)
    assert np.linalg.eigvalsh(band)[0] > -2e-3
    assert np.mean((split.held_out.T @ effects) ** 2, axis=0).sum() == pytest.approx(truth, rel=0.2)
    assert np.trace(effects.T @ band @ effects) < 0.8 * truth


def test_a_gwas_s_frequencies_bring_close_ld_nearer_the_truth():
    people = population(3000)
    calls = genotypes(people)
    counts, coordinate = calls.allele_counts(), np.arange(3000) / 30
    rows, segment = np.flatnonzero(counts.minor >= 5), StoredSegment.from_genotypes(calls, coordinate, None)
    gap = frequency_gap(people.frequency[rows], counts.frequency[rows], 400)
    truth = people.correlation(rows) * taper(coordinate[rows])
    before, after = (np.linalg.norm(segment.band(rows, each).dense() - truth) for each in (None, gap))
    assert after < 0.95 * before
    assert np.isnan(frequency_gap(1 - people.frequency[rows], counts.frequency[rows], 400)).all()


def layout_of(people):
    calls = genotypes(people, 500)
    return plan_contig(calls.standardised, people.n_variants, 500, frequency=calls.allele_counts().frequency)


@pytest.mark.parametrize("density", [100, 300, 1200])
def test_the_taper_follows_genetic_distance_at_any_density(density):
    people = population(12_000, variants_per_cm=density)
    layout = layout_of(people)
    assert np.corrcoef(layout.coordinate, people.cm)[0, 1] > 0.99
    assert 0.7 < people.cm[-1] / layout.coordinate[-1] < 4
    assert layout.long_range == []


def test_long_range_ld_is_neither_cut_nor_tapered():
    layout = layout_of(population(14_000, long_range=slice(5500, 8000)))
    assert layout.coordinate[7900] - layout.coordinate[5600] < 0.25
    assert not ((layout.cuts > 5600) & (layout.cuts < 7900)).any()
    assert np.count_nonzero(np.abs(stretch_bounds(layout.coordinate) - 6750) < 1150) <= 1


def test_kriging_is_the_inverse_among_variants_of_sound_sign():
    people, rng = population(90), np.random.default_rng(0)
    matrix, extra = people.correlation(slice(None)), rng.uniform(0.05, 0.3, 90)
    wrong = np.argmax((matrix**2).sum(axis=0))
    z = np.column_stack([people.ld_noise(seed=0) + 6 * matrix[wrong], rng.standard_normal(90)])
    z[wrong, 0] *= -1
    found, sound = krige(band_of(matrix, np.zeros(90)), z, extra), np.arange(90) != wrong
    inverse = np.linalg.inv((band_of(matrix, np.zeros(90)).dense() + np.diag(extra))[np.ix_(sound, sound)])
    assert np.flatnonzero(found.wrong_sign).tolist() == [wrong]
    np.testing.assert_allclose(found.whitened[sound], inverse @ z[sound], atol=5e-3)
    np.testing.assert_allclose(found.expected[sound], z[sound, 0] - inverse @ z[sound, 0] / np.diag(inverse), atol=5e-3)
