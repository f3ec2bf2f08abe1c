"""LD from rounded genotypes, against numpy's, by every route that this processor has."""

import numpy as np
import pytest
from arrays import genotypes, population

from hail_selftrain.compiler.squares import operand_types
from hail_selftrain.ld import rounded, segment
from hail_selftrain.ld.band import Band, taper
from hail_selftrain.ld.rounded import RoundedPeople

ALL = slice(0, 150)


@pytest.fixture(params=[*operand_types(), None], ids=lambda types: np.dtype(types[1]).name if types else "BLAS")
def route(request, monkeypatch):
    monkeypatch.setattr(rounded, "operand_types", lambda: [request.param] if request.param else [])


def calls(n_people, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.binomial(2, rng.uniform(0.01, 0.9, (150, 1)), (150, n_people))
    values[:, :2] = 0, 1
    return values


@pytest.mark.parametrize("n_people", [5, 64, 203])
def test_plain_calls_lose_nothing(route, n_people):
    values, truth = calls(n_people), np.corrcoef(calls(n_people))
    values[9] = 1
    truth[9] = truth[:, 9] = 0
    found = RoundedPeople.of(values * np.linspace(0.5, 3, 150)[:, None] - 0.3)
    for a, b in [(ALL, ALL), (slice(7, 40), slice(45, 149)), (slice(149, 150), slice(3, 4))]:
        np.testing.assert_allclose(found(a, b), truth[a, b], atol=2e-5)


def test_populations_are_pooled_at_their_own_variants(route):
    rng, truth, parts = np.random.default_rng(0), np.zeros((150, 150)), []
    for seed, n_people in enumerate([70, 130, 64]):
        at = np.flatnonzero(rng.random(150) < 1 - seed / 4)
        values, factor = calls(n_people, seed)[at], rng.uniform(-1, 1, len(at))
        truth[np.ix_(at, at)] += np.corrcoef(values) * np.outer(factor, factor)
        parts.append((RoundedPeople.of(values), at, factor))
    found = RoundedPeople.pooled(150, parts)(ALL, ALL)
    np.testing.assert_allclose(np.diag(found), np.diag(truth), atol=2e-5)
    assert np.std(found - truth) < 0.02 * np.std(truth - np.diag(np.diag(truth)))
    assert np.linalg.eigvalsh(found)[0] > -1e-5


def test_scores_are_those_of_the_chosen_people():
    rng, values = np.random.default_rng(0), (calls(100) - 0.7).astype(np.float32)
    chosen, rows, effects = rng.permutation(100)[:70], np.arange(1, 150, 2), rng.normal(size=(75, 3)).astype(np.float32)
    (held := RoundedPeople(150, 70)).hold(0, values, chosen)
    truth = [values[rows[run]][:, chosen].T @ effects[run] for run in (slice(30), slice(30, 75))]
    np.testing.assert_allclose(held.scores(rows, effects, np.array([0, 30, 75])), truth, atol=1e-4)


@pytest.mark.parametrize("reach", [10, 100, 1e4])
def test_a_band_is_filled_whole(route, reach):
    place = np.cumsum(np.random.default_rng(0).exponential(1 / reach, 150))
    truth = np.corrcoef(calls(70)) * taper(np.abs(place - place[:, None]))
    np.testing.assert_allclose(Band.tapered(RoundedPeople.of(calls(70)), place).dense(), truth, atol=5e-5)


def test_other_values_err_by_far_less_than_sampling_does():
    values = calls(400) + np.random.default_rng(0).normal(0, 0.2, (150, 400))
    found = RoundedPeople.of(values)(ALL, ALL)
    assert np.std(found - np.corrcoef(values)) < 0.015 / np.sqrt(400)
    assert np.linalg.eigvalsh(found)[0] > 0


def test_weighted_ld_does_not_depend_on_the_runs_in_which_it_is_found(monkeypatch):
    rows, gap = np.arange(700), np.random.default_rng(0).normal(0, 0.05, 700).astype(np.float32)
    own = segment.StoredSegment.from_genotypes(genotypes(population(700), 200), rows / 100, None)
    at_once = own.band(rows, gap).dense()
    monkeypatch.setattr(segment, "_CACHED_VALUES", 1)
    np.testing.assert_array_equal(own.band(rows, gap).dense(), at_once)
    assert np.abs(at_once - own.band(rows).dense()).max() > 0.02
