import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import hail_selftrain as hst
from hail_selftrain.cross_fitting import folds, regression
from hail_selftrain.cross_fitting.ancestry import find_ancestry
from hail_selftrain.cross_fitting.relatives import SECOND_DEGREE, find_relatives
from hail_selftrain.genotypes.on_disk import GenotypeRows
from hail_selftrain.genotypes.packed import Genotypes
from hail_selftrain.hail_io.variant_tables import to_frame, to_table
from hail_selftrain.simulate.example import write_plink
from hail_selftrain.variants.genome import Genome


def on_disk(genotypes, folder):
    (folder / "rows").write_bytes(genotypes.packed.tobytes())
    count = genotypes.n_variants
    paths = (str(folder / "rows"),)
    return GenotypeRows(paths, np.zeros(count, np.int32), np.arange(count), genotypes.n_people, genotypes.dosages)


@pytest.mark.parametrize("dosages", [False, True])
def test_each_study_is_a_regression_in_its_own_people(tmp_path, dosages):
    rng = np.random.default_rng(0)
    covariates = rng.standard_normal((3001, 2)) + np.array([50, 0])
    calls = rng.binomial(2, 0.3 + 0.1 * (covariates[:, 1] > 0), (6, 3001))
    y = 100 + covariates @ [2, -1] + 0.2 * calls[0] + rng.standard_normal(3001)
    case = (rng.logistic(size=3001) + 0.3 * calls[0] + 0.5 * covariates[:, 1] > 1.5).astype(float)
    calls[rng.random(calls.shape) < 0.03] = -1
    known = np.where(calls < 0, np.nan, calls)
    frequency, part = np.nanmean(known, axis=1) / 2, rng.random(3001) < 0.7
    covariates[:20, 0], everyone = np.nan, np.arange(3001) >= 20
    given = [(y, everyone, False), (y, part & everyone, False), (case, part & everyone, True)]
    rows = on_disk(Genotypes.from_dosages(known) if dosages else Genotypes.from_calls(calls), tmp_path)
    studies = [regression.null_model(trait, covariates, people, binary) for trait, people, binary in given]
    found = regression.associate(rows, frequency, covariates, studies)

    filled = np.where(calls < 0, 2 * frequency[:, None], calls)
    for k, ((trait, people, binary), tolerance) in enumerate(zip(given, (1e-3, 0.01, 0.08), strict=True)):
        designs = [sm.add_constant(np.column_stack([covariates, g]))[people] for g in filled]
        fits = [sm.Logit(trait[people], x).fit(disp=0) if binary else sm.OLS(trait[people], x).fit() for x in designs]
        beta, error = np.array([(fit.params[-1], fit.bse[-1]) for fit in fits]).T
        assert found.beta[:, k] / error == pytest.approx(beta / error, abs=2 * tolerance)
        assert found.standard_error[:, k] == pytest.approx(error, rel=tolerance / 2)
        assert found.frequency[:, k] == pytest.approx(np.average(filled, 1, studies[k].weights) / 2, abs=1e-5)


def test_relatives_and_ancestry_are_told_apart(tmp_path):
    rng = np.random.default_rng(1)
    ancestral = rng.uniform(0.2, 0.8, (6000, 1))
    frequency = rng.beta(ancestral * 6, (1 - ancestral) * 6, (6000, 2))[:, np.arange(2400) % 2]
    strands = rng.random((2, *frequency.shape)) < frequency

    def gamete(parent):
        return strands[rng.integers(2, size=6000), np.arange(6000), parent]

    strands[:, :, 2000] = strands[:, :, 0]  # a duplicate
    strands[0, :, 2001] = gamete(1)  # a child
    strands[0, :, 2003] = gamete(2001)  # a grandchild
    calls = strands.sum(axis=0)
    calls[:3000, 0] = calls[:3000, 10] = calls[3000:, 12] = -1
    rows = on_disk(Genotypes.from_calls(calls), tmp_path)
    pairs, threshold = find_relatives(rows)
    assert threshold == SECOND_DEGREE
    assert (pairs[0].tolist(), pairs[-1].tolist()) == ([2000, 0], [2003, 1])
    assert sorted(pairs[1:-1].tolist()) == [[2001, 1], [2003, 2001]]

    ancestry = find_ancestry(rows, np.arange(6000) // 300, np.arange(13, 400))
    assert ancestry.pcs.shape == (2400, 1)
    assert pd.crosstab(ancestry.population[13:], np.arange(13, 2400) % 2).to_numpy().min(axis=1).tolist() == [0, 0]


def test_a_chain_of_relatives_is_cut_at_its_weakest_links():
    close, distant = (np.column_stack([np.arange(start, 999, 2), np.arange(start + 1, 1000, 2)]) for start in range(2))
    family = folds.join_families(np.vstack([close, distant]), 1000, 5)
    fold = folds.deal(family, 5, np.random.default_rng(0))
    assert np.bincount(fold).tolist() == [200] * 5
    assert not np.ptp(fold[close], axis=1).any()


@pytest.fixture(scope="module")
def biobank(hl):
    return hst.simulate_biobank(3, n_people=2000, n_variants=1320, h2=0.5)


def scores_of(result, biobank):
    found = result.scores.flatten().collect()
    return pd.DataFrame(map(dict, found)).set_index("s").loc[biobank.people["s"]].reset_index()


def both_traits(genotypes, people):
    traits = {"height": people.height, "is_case": people.is_case}
    covariates, labels = [people.age, people.is_female], {"group": people.ancestry, "family": people.family}
    return hst.cross_fit(genotypes, traits, covariates=covariates, folds=2, prevalence={"is_case": 0.2}, **labels)


@pytest.fixture(scope="module")
def result(biobank):
    return both_traits(biobank.mt.GT, biobank.mt)


def test_everyone_is_scored_by_their_folds_weights(biobank, result):
    found, people = scores_of(result, biobank), biobank.people
    assert found.groupby(people["family"])["fold"].nunique().max() == 1
    design = sm.add_constant(np.array(found["pcs"].tolist()))
    for fold, table in enumerate(result.fold_weights["height"]):
        frame = to_frame(table, ["rsid", "weight"])[0]
        raw = frame["weight"].to_numpy() @ biobank.calls[frame["rsid"].str[2:].astype(int) - 1]
        own = found["fold"] == fold
        assert found["score.height"][own].to_numpy() == pytest.approx(sm.OLS(raw, design).fit().resid[own], abs=1e-4)

    europeans = people.assign(score=found["score.height"]).query("ancestry == 'EUR'")
    unmeasured = europeans[europeans["height"].isna()]
    assert unmeasured["score"].corr(unmeasured["height_genetic"]) > 0.6
    europeans = europeans.dropna()
    noise = europeans["height"] - europeans["height_genetic"] + 13 * europeans["is_female"] + 0.1 * europeans["age"]
    assert abs(europeans["score"].corr(noise)) < 0.1
    accuracy = result.accuracy.set_index(["score", "group"])
    assert accuracy.loc[("height", "EUR"), "n"] == len(europeans)
    measured = europeans["score"].corr(noise + europeans["height_genetic"]) ** 2
    assert accuracy.loc[("height", "EUR"), "r2"] == pytest.approx(measured, rel=0.03)
    assert accuracy.loc[("is_case", "all"), "auc"] > 0.62
    assert result.gwas["height"].count() == result.ld.n_variants
    assert (result.fit["is_case"].units, result.fit["height"].units) == ("log odds", "trait")


def test_cross_fitted_scores_keep_their_wider_intervals_through_a_join(hl, biobank, result):
    mt = biobank.mt
    score = result.scores[mt.s].score.height
    plain, joined = hst.evaluate_scores(hl.array([score + 1, score]), mt.height)["slope_se"]
    inflation = hl.eval(result.scores.variance_inflation.height)
    assert inflation > 1.01 and joined == pytest.approx(plain * inflation**0.5)


def test_no_path_leads_from_a_phenotype_to_its_own_score(hl, biobank, result):
    """A whole fold's phenotypes are changed or taken away, in a Table with another key's name, beside files."""
    before, table = scores_of(result, biobank), biobank.phenotypes
    changed = result.scores[table.s].fold == 0
    table = table.annotate(
        height=hl.if_else(changed, hl.or_missing(table.age > 45, 1e4 * (table.age % 7)), table.height),
        is_case=hl.if_else(changed, table.age % 2 == 0, table.is_case),
    )
    after = scores_of(both_traits(biobank.genotypes_path, table.rename({"s": "IID"})), biobank)
    own, columns = before["fold"] == 0, ["score.height", "score.is_case"]
    assert after[own][columns].equals(before[own][columns])
    assert (after[~own][columns] != before[~own][columns]).all(axis=None)


def test_a_panel_with_other_alleles_and_an_outside_gwas(hl, biobank, result, tmp_path):
    population, mt = biobank.populations["EUR"], biobank.mt
    write_plink(str(tmp_path / "panel"), population, population.genotypes(400, seed=5), [*map(str, range(400))])
    paths = [str(tmp_path / f"panel.{end}") for end in ("bed", "bim", "fam")]
    ld = hst.ld_panel(hl.import_plink(*paths, a2_reference=False).GT)
    r = population.times_ld(biobank.effects["height"] * population.sd) + population.ld_noise(seed=1) / 300
    frame = pd.DataFrame(population.variants()).assign(beta=r / population.sd, standard_error=1 / 300 / population.sd)
    outside = to_table(frame.assign(n=90_000.0), ld.genome)
    options = {"covariates": [mt.age, mt.is_female], "ld": ld, "folds": 2, "family": mt.family}
    height = hl.or_missing(mt.ancestry == "EUR", mt.height)
    helped = hst.cross_fit(mt.GT, height, auxiliary={"outside": outside}, **options)
    europeans = biobank.people["ancestry"] == "EUR"
    scores = scores_of(helped, biobank)["score"], scores_of(result, biobank)["score.height"]
    with_help, alone = (each[europeans].corr(biobank.people["height_genetic"]) for each in scores)
    assert with_help > alone + 0.03


def test_a_gwas_of_the_cohorts_own_people_is_refused(hl):
    biobank = hst.simulate_biobank(4, n_people=800, n_variants=3300)
    people, table = biobank.people.dropna(), biobank.phenotypes
    design = pd.get_dummies(people[["ancestry", "is_female"]]).to_numpy(float)
    values = np.column_stack([people["height"], biobank.calls[:, people.index].T])
    values -= design @ np.linalg.lstsq(design, values, rcond=None)[0]
    z = values[:, 0] @ values[:, 1:] / values[:, 0].std() / (np.linalg.norm(values[:, 1:], axis=0) + 1e-6)
    frame = pd.DataFrame(biobank.populations["EUR"].variants()).drop(columns="frequency")
    ours = to_table(frame.assign(z=z, n=float(len(people))), Genome("GRCh37"))
    with pytest.raises(ValueError, match="shares people with the cohort"):
        hst.cross_fit(biobank.genotypes_path, table.height, covariates=[table.is_female], auxiliary={"ours": ours})


def test_bad_input_is_refused_before_the_genotypes_are_read(hl, biobank, monkeypatch):
    monkeypatch.setattr("hail_selftrain.cross_fitting.cross_fit.read_sites", None)
    people, strangers = biobank.phenotypes, hl.utils.range_table(300)
    for phenotype, options, message in [
        ("height", {}, "must be an expression"),
        (people.height, {"folds": 1}, "'folds' must be"),
        (people.height, {"family": people.ancestry}, "one family has 1,300"),
        (people.height, {"prevalence": 0.1}, "for a binary trait"),
        (hl.or_else(people.height, -9), {}, "code for missing"),
        (people.s < "person_000010", {}, "10 cases and 1,990 controls"),
        (strangers.idx, {}, "such as 0, is that of a genotyped person, such as person_000000"),
    ]:
        with pytest.raises(ValueError, match=message):
            hst.cross_fit(biobank.genotypes_path, phenotype, **options)
