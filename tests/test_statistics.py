import numpy as np
import pytest
from arrays import population
from scipy.stats import norm, rankdata

from hail_selftrain.ld.band import Band
from hail_selftrain.ld.score_variance import Covariance, SegmentCovariance
from hail_selftrain.ld.split import Group, Split
from hail_selftrain.results.liability import auc, liability_r2
from hail_selftrain.sumstats.folds import FOLDS, NoiseModel, draw_error, local_maximum, pseudo_folds
from hail_selftrain.training.stack import Moments, stack_candidates


def test_pseudo_folds_have_the_covariance_of_real_ones_when_n_is_uneven():
    rng, n, ld = np.random.default_rng(0), np.array([30_000.0, 5_000.0]), np.array([[1, 0.95], [0.95, 1]])
    truth = ld / n[0]
    np.fill_diagonal(truth, 1 / n)
    draws = []
    for i in range(6000):
        people = rng.multivariate_normal([0, 0], ld, 2 * FOLDS).T
        r = rng.multivariate_normal([0, 0], truth)
        training, validation = pseudo_folds(r, draw_error(n, np.full(2, n[0]), NoiseModel(), people, [i]))
        draws.append([*training[:, 0], *validation[:, 0], *validation[:, 1]])
    np.testing.assert_allclose(validation.mean(axis=1), r)
    found = np.cov(np.transpose(draws))
    np.testing.assert_allclose(found[:2, :2], truth / 0.8, rtol=0.1)
    np.testing.assert_allclose(found[2:4, 2:4], truth / 0.2, rtol=0.1)
    correlations = np.corrcoef(np.transpose(draws))
    assert max(np.abs(correlations[:2, 2:4]).max(), np.abs(correlations[2:4, 4:]).max()) < 0.05


def test_the_local_sample_size_ignores_a_slip_and_follows_regions():
    n = np.repeat([1000.0, 5000.0], 1000)
    n[::3] /= 2
    n[400] = 9000
    assert local_maximum(n)[[400, 1600]].tolist() == [1000, 5000]


def test_a_score_s_variance_counts_neighbouring_stretches_across_a_cut():
    people, effects = population(3000), np.random.default_rng(0).standard_normal((3000, 1))
    effects[:, 0] = people.times_ld(people.times_ld(effects[:, 0]))
    held_out = (people.genotypes(4000, seed=0) - 2 * people.frequency[:, None]) / people.sd[:, None]
    covariance = Covariance()
    for rows in np.array_split(np.arange(3000), 12):
        split = Split(Band(people.cm[rows]), 0, held_out[rows], [Group.of(held_out[rows])])
        covariance.add(SegmentCovariance.of(split.held_out_scores(effects[rows])))
    assert covariance.total.item() == pytest.approx(effects[:, 0] @ people.times_ld(effects[:, 0]), rel=0.06)


def test_the_stack_is_the_regression_and_gives_nothing_to_a_wrong_sign():
    covariance = np.array([[4.0, 1, 0], [1, 1, 0], [0, 0, 1]])
    with_trait = np.append(covariance[:2, :2] @ [0.1, 0.2], -0.9)
    stack = stack_candidates(Moments(with_trait, covariance, covariance * 1e-9), np.ones(3, bool))
    np.testing.assert_allclose(stack.weights, [0.1, 0.2, 0], atol=1e-3)
    assert stack.correlation**2 == pytest.approx(0.12, rel=1e-3)


def test_choosing_among_many_candidates_does_not_flatter_the_r2():
    rng, n = np.random.default_rng(0), 4000
    covariance, with_trait = 0.5 + 0.5 * np.eye(30), np.full(30, 0.1)
    reported, true, naive = [], [], []
    for seen in rng.multivariate_normal(with_trait, covariance / n, 300):
        stack = stack_candidates(Moments(seen, covariance, covariance / n), np.ones(30, bool))
        variance = stack.weights @ covariance @ stack.weights
        reported.append(stack.correlation**2)
        true.append((stack.weights @ with_trait) ** 2 / variance)
        naive.append((stack.weights @ seen) ** 2 / variance)
    assert np.mean(naive) > 1.15 * np.mean(true)
    assert np.mean(reported) == pytest.approx(np.mean(true), rel=0.06)


def test_liability_r2_and_auc_match_a_simulated_case_control_sample():
    rng = np.random.default_rng(0)
    score = rng.standard_normal(2_000_000)
    ill = np.sqrt(0.1) * score + np.sqrt(0.9) * rng.standard_normal(len(score)) > norm.isf(0.05)
    count = ill.sum()
    sample, status = np.append(score[ill], score[~ill][:count]), np.repeat([1, 0], count)
    assert liability_r2(np.corrcoef(sample, status)[0, 1] ** 2, 0.05) == pytest.approx(0.1, rel=0.03)
    assert auc(0.1, 0.05) == pytest.approx((rankdata(sample)[:count].mean() - (count + 1) / 2) / count, abs=0.004)
