"""Studies fitted together, against exact posteriors and simulated truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from arrays import band_of, population
from scipy.stats import multivariate_normal
from trials import Trial, table

import hail_selftrain as hst
from hail_selftrain.models.joint import JointChains, JointProblem
from hail_selftrain.models.joint_prior import JointPrior
from hail_selftrain.models.prior import SLAB_VARIANCES, LocalPrior, Prior
from hail_selftrain.simulate import populations as simulate
from hail_selftrain.simulate.example import write_plink
from hail_selftrain.sumstats.folds import pseudo_folds, turn
from hail_selftrain.training import overlap
from hail_selftrain.training.auxiliary import Studies
from hail_selftrain.training.inputs import prepare, single_gwas

N = np.array([10_000.0, 40_000, 20_000])
RHO = np.array([[1, 0.8, -0.3], [0.8, 1, 0], [-0.3, 0, 1]])
ERRORS = np.array([[1, 0.3, 0.1], [0.3, 1, -0.2], [0.1, -0.2, 1]])
SD, UNIT = np.array([1, 1.5, 0.7]), 0.01


def chains_for(matrices, r, n, odds, relative_odds, tail):
    """With exact LD, and no room for the safety net."""
    size = r.shape[1]
    own = LocalPrior(np.full((size, 1), odds), np.full((size, 1), UNIT**2), np.ones((3, 1)))
    bands, h = (
        [band_of(each, np.zeros(size)).take(np.flatnonzero(k)) for each, k in zip(matrices, n, strict=True)],
        np.full((3, size), 0.4),
    )
    row = [*np.log(relative_odds), *np.log(SD), tail, *RHO[np.tril_indices(3, -1)]]
    prior, lanes = JointPrior(np.array([row]), 3, Prior(np.zeros((1, 4)))), np.zeros(16, int)
    problem = JointProblem(bands, r[:, :, None], n, h * (n > 0), [10**12] * 3, ERRORS, prior, own, 10**30, [0])
    return JointChains(problem, lanes, 0.0 * lanes, 1)


def test_unlinked_variants_get_the_exact_posterior_with_studies_missing():
    rng, relative = np.random.default_rng(0), np.array([1, 0.5, 0.2, 0.1])
    r, has = rng.standard_t(3, (3, 100)) / np.sqrt(N)[:, None], rng.random((3, 100)) < [[1], [0.7], [0.7]]
    shares, shared = np.exp(-np.arange(3)) / np.exp(-np.arange(3)).sum(), RHO * np.outer(SD, SD) * UNIT**2
    kinds = [shared, *(np.diag(np.diag(shared) * one) for one in np.eye(3))]
    components = [(1, 0 * shared)] + [
        (0.1 * odds * share, width * kind)
        for odds, kind in zip(relative, kinds, strict=True)
        for share, width in zip(shares, SLAB_VARIANCES, strict=True)
    ]
    means, pips = np.zeros((2, 3, 100))
    for j, (u, seen) in enumerate(zip(r.T, has.T, strict=True)):
        own, noise = np.ix_(seen, seen), ERRORS / np.sqrt(np.outer(N, N))
        weights = [odds * multivariate_normal(cov=(noise + each)[own]).pdf(u[seen]) for odds, each in components]
        given = [each[own] @ np.linalg.solve((noise + each)[own], u[seen]) for _, each in components]
        means[seen, j] = np.average(given, axis=0, weights=weights)
        pips[:, j] = np.average([np.diag(each) > 0 for _, each in components], axis=0, weights=weights)
    mean, pip = chains_for([np.eye(100)] * 3, r * has, N[:, None] * has, 0.1, relative, -1).posterior(1)
    np.testing.assert_allclose(mean[:, 0], means.ravel(), rtol=0.01, atol=2e-5)
    np.testing.assert_allclose(pip[:, 0], pips.ravel(), rtol=0.01)


def test_under_a_normal_prior_the_chains_find_generalised_ridge():
    ld = 0.8 * population(150).correlation(slice(None)) + 0.2 * np.eye(150)
    noise, prior = np.kron(ERRORS / np.sqrt(np.outer(N, N)), ld), np.kron(RHO * np.outer(SD, SD) * UNIT**2, np.eye(150))
    blocks, rng = np.kron(np.eye(3), ld), np.random.default_rng(0)
    r = rng.multivariate_normal(np.zeros(450), blocks @ prior @ blocks + noise)
    exact = prior @ blocks @ np.linalg.solve(blocks @ prior @ blocks + noise, r)
    chains = chains_for([ld] * 3, r.reshape(3, -1), np.tile(N[:, None], 150), 1e9, [1, 1e-12, 1e-12, 1e-12], -40)
    chains.settle(50)
    assert np.linalg.norm(chains.run(1000).mean(axis=1) - exact) < 0.04 * np.linalg.norm(exact)
    spread = np.diag(prior - prior @ blocks @ np.linalg.solve(blocks @ prior @ blocks + noise, blocks @ prior))
    assert chains.effects.var(axis=1, ddof=1).mean() == pytest.approx(spread.mean(), rel=0.1)


def test_the_studies_folds_are_alike_and_orthogonal():
    """With orthonormal columns of noise, a product of departures is their covariance."""
    departures = [pseudo_folds(np.zeros(10), turn(k, [3])[:, :5])[1] for k in range(8)]
    for k, first in enumerate(departures):
        np.testing.assert_allclose(first.T @ first, 5 * np.eye(5) - 1, atol=1e-5)
        np.testing.assert_allclose([np.diag(first.T @ second) for second in departures[:k]], 0, atol=1e-5)


@pytest.fixture(scope="module")
def trial(hl, tmp_path_factory):
    people = simulate.simulate_populations(6000, seed=5, n_contigs=2)[0]
    return Trial(tmp_path_factory.mktemp("joint"), people, h2=0.05, n=10_000)


@pytest.fixture(scope="module")
def alone(trial):
    return hst.self_train(trial.gwas(), trial.ld)


def related(trial, errors, n=40_000):
    """A GWAS of a trait with a genetic correlation near 0.8, whose errors correlate so with the trial's."""
    people, rng = trial.population, np.random.default_rng(1)
    other = trial.effects * rng.choice([-1, 1], len(trial.effects))
    effects = simulate.with_heritability(people, 0.8 * trial.effects + 0.6 * other, 0.05)
    noise = errors * people.ld_noise(seed=0) + np.sqrt(1 - errors**2) * people.ld_noise(seed=9)
    beta = (people.times_ld(effects * people.sd) + noise / np.sqrt(n)) / people.sd
    frame = trial.variants.assign(beta=beta, standard_error=1 / np.sqrt(n) / people.sd, n=n)
    return table(frame.drop(columns="frequency"))


@pytest.mark.parametrize("errors", [0, 0.4, -0.4])
def test_shared_people_are_estimated_and_the_r2_stays_honest(trial, alone, errors):
    fit = hst.self_train(trial.gwas(), trial.ld, auxiliary={"<b>": related(trial, errors)})
    [pair] = fit.correlations.itertuples()
    assert (pair.other, pair.errors, pair.effects) == (
        "<b>",
        pytest.approx(errors, abs=0.1),
        pytest.approx(0.8, abs=0.25),
    )
    assert trial.true_r2(fit) > 1.08 * trial.true_r2(alone)
    assert fit.r2_interval[0] < trial.true_r2(fit) < fit.r2_interval[1]
    assert "&lt;b&gt;" in fit._repr_html_()


def test_a_joint_fit_works_with_a_shareable_panel_a_size_limit_and_a_validation_gwas(trial, alone, tmp_path):
    trial.ld.write(tmp_path / "shared", shareable=True)
    options = {"auxiliary": {"other": (related(trial, 0.4), hst.read_ld_panel(tmp_path / "shared"))}}
    small = hst.self_train(trial.gwas(), hst.read_ld_panel(tmp_path / "shared"), max_variants=300, **options)
    tuned = hst.self_train(trial.gwas(), trial.ld, validation=trial.gwas(seed=5), **options)
    assert small.correlations["errors"][0] == pytest.approx(0.4, abs=0.1)
    for fit in (small, tuned):
        assert fit.r2_interval[0] < trial.true_r2(fit) < fit.r2_interval[1]
        assert trial.true_r2(fit) > 1.05 * trial.true_r2(alone)


def test_a_companion_cut_to_its_best_variants_is_used_only_if_it_is_of_other_people(trial):
    frame = trial.frame(seed=3, n=40_000)
    auxiliary = {"cut": table(frame[(frame["beta"] / frame["standard_error"]).abs().rank() > 5000])}
    for stated, left_out in ((None, True), ({"cut": 0}, False)):
        fit = hst.self_train(trial.gwas(), trial.ld, auxiliary=auxiliary, overlap=stated)
        assert fit.correlations["effects"].isna().item() == left_out


def test_an_unrelated_trait_is_left_out(trial, alone):
    other = trial.gwas(effects=trial.other_effects(0.05, 77), n=40_000, seed=6)
    fit = hst.self_train(trial.gwas(), trial.ld, auxiliary={"other": other})
    assert fit.correlations["effects"].isna().all()
    np.testing.assert_array_equal(trial.weights(fit), trial.weights(alone))


def test_the_same_gwas_twice_is_left_out(trial, alone):
    fit = hst.self_train(trial.gwas(), trial.ld, auxiliary={"again": trial.gwas()})
    assert fit.correlations["errors"][0] > 0.9 and fit.correlations["effects"].isna().all()
    np.testing.assert_array_equal(trial.weights(fit), trial.weights(alone))


def test_every_study_gets_its_fit_with_its_own_options_and_a_stated_overlap(trial, tmp_path):
    studies = {"a": trial.gwas(), "b": related(trial, 0.4)}
    options = {"overlap": {("a", "b"): 0.4}, "trait_sd": {"b": 1}, "checkpoint": tmp_path / "checkpoint"}
    fits = hst.self_train(studies, trial.ld, joint=True, **options)
    assert [fit.provenance["settings"]["trait_sd"] for fit in fits.values()] == [None, 1]
    assert [fit.correlations["errors"].tolist() for fit in fits.values()] == [[0.4], [0.4]]
    one = hst.self_train(studies["a"], trial.ld, name="a", auxiliary={"b": studies["b"]}, overlap={"b": 0.4})
    assert trial.agreement(one, fits["a"]) > 0.98
    assert fits["a"].correlations["added"][0] > fits["b"].correlations["added"][0] > 0
    one.write(tmp_path / "fit")
    assert hst.read_fit(tmp_path / "fit").correlations.equals(one.correlations)


def test_many_studies_share_one_pass_for_their_overlaps_and_share_runs(trial, monkeypatch):
    passes, measure = [], overlap.error_correlations
    monkeypatch.setattr(overlap, "error_correlations", lambda *given: passes.append(given) or measure(*given))
    tables = [trial.gwas(), related(trial, 0.4), *(trial.gwas(seed=20 + k) for k in range(10))]
    traits = [prepare(single_gwas(each, "it"), trial.ld, name=str(k)) for k, each in enumerate(tables)]
    runs = Studies(traits, None, 0).runs(len(traits))
    targets = [trait.name for run in runs for trait in run.traits[: run.n_targets]]
    assert sorted(targets) == sorted(map(str, range(12)))
    assert len(passes) == 1 and len(runs) <= 4 and max(len(run.traits) for run in runs) == 6
    found = dict(zip(targets, (each for run in runs for each in run.overlaps), strict=True))["0"]
    assert found.pop("1") == pytest.approx(overlap.overlap_of(*traits[:2], 0).correlation, abs=0.03)
    assert np.abs(list(found.values())).max() < 0.15


def test_annotations_are_learnt_from_a_companion_too(trial):
    marked = np.random.default_rng(0).random(6000) < 0.1
    effects = trial.other_effects(0.1, 3, enrichment=1 + 29.0 * marked)
    options = {
        "annotations": table(trial.variants.assign(marked=marked)[["contig", "position", "ref", "alt", "marked"]])
    }
    weak, strong = trial.gwas(effects=effects, n=1000), trial.gwas(effects=effects, n=100_000, seed=4)
    fits = hst.self_train(weak, trial.ld, **options), hst.self_train(weak, trial.ld, auxiliary={"b": strong}, **options)
    alone, together = (fit.enrichments["enrichment"].item() for fit in fits)
    assert abs(np.log(together / 30)) < min(abs(np.log(alone / 30)), np.log(2.5))


def test_one_score_serves_an_admixed_cohort_that_has_no_gwas(hl, tmp_path):
    first, second = (
        Trial(tmp_path, each, seed=i) for i, each in enumerate(simulate.simulate_populations(3000, seed=8))
    )
    studies = {"a": first.gwas(), "b": second.gwas(effects=first.effects, seed=1)}
    fits = hst.self_train(studies, {"a": first.ld, "b": second.ld}, joint=True)
    calls = np.hstack([first.population.genotypes(150, seed=9), second.population.genotypes(450, seed=9)])
    write_plink(str(tmp_path / "cohort"), first.population, calls, [str(i) for i in range(600)])
    weights = hst.blend(fits, hst.ld_panel(tmp_path / "cohort.bed"))
    shares = hl.eval(weights.shares)
    assert shares == pytest.approx({"a": 0.25, "b": 0.75}, abs=0.03)
    found = pd.Series({row.rsid: row.weight for row in weights.collect()}).reindex(first.variants["rsid"], fill_value=0)
    np.testing.assert_allclose(found, sum(shares[name] * first.weights(fit) for name, fit in fits.items()), atol=1e-9)
    assert hl.eval(hst.blend(fits, {"a": 3, "b": 1}).shares) == {"a": 0.75, "b": 0.25}
    opposed = replace(fits["a"], correlations=fits["a"].correlations.assign(effects=-0.9))
    for given, people, cause in ((fits, {"c": 1}, "among"), (fits | {"a": opposed}, {"a": 1}, "wrong effect allele")):
        with pytest.raises(ValueError, match=cause):
            hst.blend(given, people)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"overlap": {("a", "b"): 0.1}}, "fitted together"),
        ({"joint": True, "overlap": {("a", "c"): 0.1}}, "among"),
        ({"joint": True, "overlap": {("a", "b"): 5000}}, "from -1 to 1"),
        ({"trait_sd": 1}, "a dict of them by name"),
        ({"trait_sd": {"c": 1}}, "not among"),
    ],
)
def test_bad_options_of_a_batch_are_refused(trial, options, cause):
    with pytest.raises(ValueError, match=cause):
        hst.self_train({"a": trial.gwas(), "b": trial.gwas(seed=1)}, trial.ld, **options)


def test_real_gwas_of_the_same_people_are_told_from_those_of_others(hl, shared):
    own, same, others = (
        hst.import_gwas(shared / f"real/pairs/Head_BMD_{name}.txt.gz") for name in ("y_lab", "yhat_lab", "yhat_unlab")
    )
    ld = hst.import_ld_panel(shared / "real/1000G_eur_chr22")
    fit = hst.self_train(own, ld, name="y", auxiliary={"same": same, "others": others})
    errors = fit.correlations.query("study == 'y'").set_index("other")["errors"]
    assert errors["same"] > 0.2 and abs(errors["others"]) < 0.03
