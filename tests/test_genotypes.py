import numpy as np
import pytest
from panel_inputs import linked_calls, residuals

from hail_selftrain.genotypes.packed import Genotypes
from hail_selftrain.ld.structure import orthonormal_basis


def with_missing(n_people):
    calls = linked_calls(40, n_people)
    calls[np.random.default_rng(1).random(calls.shape) < 0.1] = -1
    return calls


def plain(calls, covariates=None):
    values = residuals(calls, covariates)
    return values / values.std(axis=1, keepdims=True)


@pytest.mark.parametrize("n_people", [100, 101, 102, 103])
def test_calls_are_standardised_as_plain_numpy_does(n_people):
    calls = with_missing(n_people)
    genotypes = Genotypes.from_arrays(Genotypes.from_calls(calls).to_arrays())
    np.testing.assert_allclose(genotypes.standardised(), plain(calls), atol=1e-5)
    np.testing.assert_allclose(genotypes.standardised(np.array([7, 3])), plain(calls)[[7, 3]], atol=1e-5)
    np.testing.assert_allclose(genotypes.swap_alleles().standardised(), -plain(calls), atol=1e-5)


def test_dosages_keep_their_value_to_half_a_step():
    dosages = np.random.default_rng(0).uniform(0, 2, (30, 150))
    dosages[:, 4] = np.nan
    expected = plain(np.nan_to_num(dosages, nan=-1))
    np.testing.assert_allclose(Genotypes.from_dosages(dosages).standardised(), expected, atol=0.01)


def test_covariates_are_projected_out_whatever_their_scale_and_redundancy():
    calls = with_missing(120)
    covariates = np.random.default_rng(2).standard_normal((120, 2)) * [1e-4, 1e5] + 7
    basis = orthonormal_basis(np.column_stack([covariates, covariates[:, 0] * 2, np.full(120, 0.1)]))
    assert basis.shape == (120, 2)
    np.testing.assert_allclose(
        Genotypes.from_calls(calls).standardised(None, basis), plain(calls, covariates), atol=1e-4
    )


def test_rows_with_nothing_left_are_zero():
    calls = np.array([[1] * 8, [-1] * 8, [2, -1] * 4, [0, 2] * 4])
    genotypes = Genotypes.from_calls(calls)
    assert genotypes.allele_counts().varies.tolist() == [False, False, False, True]
    assert not genotypes.standardised(None, orthonormal_basis(calls[3:].T)).any()


@pytest.mark.parametrize("seed", range(12))
def test_any_people_are_taken_in_any_order(seed):
    rng = np.random.default_rng(seed)
    calls = rng.integers(-1, 3, (rng.integers(1, 40), size := rng.choice([3, 32, 64, 127, 203])))
    people = [np.flatnonzero(rng.random(size) < 0.9), rng.integers(size, size=96), np.arange(size // 2, size)][seed % 3]
    taken = Genotypes.from_calls(calls).take_people(people)
    np.testing.assert_array_equal(taken.alleles(), np.where(calls < 0, np.nan, calls)[:, people])
    np.testing.assert_array_equal(taken.allele_counts().called, (calls[:, people] >= 0).sum(axis=1))


@pytest.mark.parametrize("dosages", [False, True])
def test_counts_among_chosen_people(dosages):
    calls, people = with_missing(103), np.arange(102, 0, -3)
    pack = Genotypes.from_dosages(np.where(calls < 0, np.nan, calls)) if dosages else Genotypes.from_calls(calls)
    counts = pack.take_people(people).allele_counts()
    np.testing.assert_array_equal(counts.called, (calls[:, people] >= 0).sum(axis=1))
    np.testing.assert_array_equal(counts.alt, np.maximum(calls[:, people], 0).sum(axis=1))
