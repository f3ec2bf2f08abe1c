import base64
import gzip
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bokeh.embed import components
from bokeh.layouts import column
from bokeh.plotting import figure
from cohort_inputs import disease, people_table
from panel_inputs import correlations, described, linked_calls, stored_ld, write_plink, write_prscs
from plot_inputs import MARKUP, browser, example_fit, inputs, with_markup, with_variants, without_signal
from trials import table

import hail_selftrain as hst
from hail_selftrain.report.cohort import write_cohort_report
from hail_selftrain.report.methods import methods
from hail_selftrain.scoring.phenotypes import Phenotyped

STORED = Path(__file__).parent / "stored"
VIEWS = "[...Bokeh.index.all_views()]"
TEX_VIEWS = f"{VIEWS}.filter(view => view.model.type == 'TeX').length"
POINT_OF_A_WEIGHT = f"""() => {{
    const points = {VIEWS}.find(view => view.model.type == "GlyphRenderer" && "weight" in view.model.data_source.data);
    points.plot_view.el.scrollIntoView();
    const box = points.plot_view.el.getBoundingClientRect();
    return [box.left + points.glyph.sx[5], box.top + points.glyph.sy[5]];
}}"""


@pytest.fixture(scope="module")
def fit(hl):
    return example_fit()


@pytest.fixture(scope="module")
def chromium():
    if browser().find_chromium() is None:
        pytest.skip("needs Chromium")
    with browser().open_page() as page:
        yield page


@pytest.fixture
def visit(chromium, tmp_path):
    """Opens a report, and checks that it draws every plot with no error and no request."""

    def open_report(fit=None):
        path, seen = tmp_path / "report.html", []
        listeners = {
            "request": lambda request: request.url.startswith(("data:", "blob:")) or seen.append(request.url),
            "pageerror": lambda error: seen.append(error),
            "console": lambda message: message.type == "error" and seen.append(message.text),
        }
        if fit is not None:
            fit.report(path)
        for event, listener in listeners.items():
            chromium.on(event, listener)
        chromium.goto(path.as_uri())
        browser().wait_for_plots(chromium, chromium.locator(".figure").count())
        for event, listener in listeners.items():
            chromium.remove_listener(event, listener)
        assert seen == [path.as_uri()]
        assert all(figure.locator("canvas").count() for figure in chromium.locator(".figure").all())
        return chromium

    return open_report


def test_the_report_opens_with_no_network(fit, visit):
    page = visit(fit)
    assert page.title() == "Polygenic score for height"
    assert page.locator(".figure").count() == 7
    assert f"{fit.r2:.3g} (95% interval" in page.inner_text("body")
    assert page.inner_text(".methods") == methods(fit)


def test_markup_in_a_report_stays_text(fit, visit):
    page = visit(with_markup(fit))
    assert page.inner_text("h1") == page.title() == f"Polygenic score for {MARKUP}"
    assert page.inner_text(".cautions") == MARKUP
    page.mouse.move(*page.evaluate(POINT_OF_A_WEIGHT), steps=3)
    assert MARKUP[:50] in page.locator(".bk-tooltip-row-value").first.inner_text()
    assert page.locator("img, b, i").count() == 0
    assert page.evaluate(TEX_VIEWS) == 0
    assert page.evaluate("window.ran") is None


def test_markup_in_a_plot_stays_text(hl, chromium):
    table = hl.utils.range_table(20, 1)
    options = {"group": hl.if_else(table.idx < 10, "$$g$$", MARKUP), "title": "$$t$$", "label": "\\(l\\)"}
    plots = (
        hst.plot.score_distribution(table.idx, **options),
        hst.plot.trait_by_quantile(table.idx, table.idx, **options),
    )
    control = figure(title="$$x$$")
    control.scatter([0], [0])
    script, element = components(column(*plots, control))
    browser().picture(chromium, element + script)
    assert chromium.locator("img").count() == 0
    assert chromium.evaluate(TEX_VIEWS) == 1  # the control's title, and nothing else
    assert chromium.evaluate("window.ran") is None


def test_a_fit_with_no_signal_and_no_variants_has_a_report(fit, visit):
    empty = without_signal(fit)
    assert "all weights are zero" in visit(replace(empty, variants=empty.variants[:0])).inner_text(".methods")


def test_the_report_of_a_million_variants_is_small(fit, tmp_path):
    with_variants(fit, 1_000_000, ["1", "2"]).report(tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 3_000_000


def test_a_report_replaces_nothing_unasked(fit, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("mine")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        fit.report(path)
    with pytest.raises(FileExistsError, match="is a folder"):
        fit.report(tmp_path, overwrite=True)
    assert path.read_text() == "mine"
    fit.report(path, overwrite=True)
    assert path.read_text(encoding="utf-8").startswith("<!DOCTYPE html>")


def test_methods_give_the_fits_own_numbers(fit, tmp_path):
    text = methods(fit)
    used, members = fit.qc["variants"].iloc[-1], (fit.candidates["share"] > 0).sum()
    for words in (f"Of 1,000 variants, {used:,} were left", "panel of 300 people", "3 annotations", f"kept {members} "):
        assert words in text
    assert "self-training" in text and "ridge regression (8)" in text
    assert not any(word in text for word in ("auxiliary", "prevalence", "at most", "relative"))
    fit.write(tmp_path / "fit")
    assert methods(hst.read_fit(tmp_path / "fit")) == text


def test_methods_claim_no_prior_that_went_unused(hl):
    _, gwas, ld = inputs()
    text = methods(hst.self_train(gwas, ld, estimators=hst.Ridge(), max_variants=20))
    assert "at most 20 variants" in text
    assert "prior" not in text and "annotation" not in text


def test_methods_claim_no_self_training_when_a_cohort_tuned(hl):
    example, gwas, ld = inputs()
    text = methods(hst.self_train(gwas, ld, validation=(example.cohort.GT, example.cohort.phenotype)))
    assert "in a cohort with genotypes" in text
    assert "self-training" not in text and "pseudo" not in text


def test_methods_describe_a_binary_trait(hl):
    example, _, ld = inputs()
    fit = hst.self_train(hst.import_gwas(example.gwas_path, n_cases=4_000, n_controls=6_000), ld, prevalence=0.05)
    text = methods(fit)
    assert "4,000 cases and 6,000 controls" in text and "prevalence of 5%" in text and f"AUC of {fit.auc:.3f}" in text


def ridge_methods(ld, calls):
    """Of a GWAS in these very people."""
    rng, people = np.random.default_rng(0), calls.shape[1]
    trait = rng.standard_normal(len(calls)) @ calls
    r = np.array([np.corrcoef(row, trait)[0, 1] for row in calls])
    variants = described(calls, tuple(ld.frame["contig"].unique()))[["contig", "position", "ref", "alt", "frequency"]]
    error = np.sqrt((1 - r * r) / people) / calls.std(axis=1)
    gwas = table(variants.assign(beta=r / calls.std(axis=1), standard_error=error, n=people))
    return methods(hst.self_train(gwas, ld, estimators=hst.Ridge(penalty=2)))


def test_no_heritability_is_stated(fit):
    assert "The panel was split" in methods(fit) and "LD was tapered" in methods(fit)
    assert not any("heritability" in text for text in (methods(fit), repr(fit), fit._repr_html_()))


def test_methods_claim_no_split_for_a_gwas_of_the_panels_own_families(hl, tmp_path):
    rng = np.random.default_rng(0)
    founders, parents = rng.binomial(2, 0.4, (2000, 80)), np.repeat(np.arange(40), 6)
    calls = rng.binomial(1, founders[:, parents] / 2) + rng.binomial(1, founders[:, parents + 40] / 2)
    variants = described(calls, ("1", "2", "3", "4")).drop(columns="frequency")
    text = ridge_methods(hst.import_ld_panel(write_plink(tmp_path / "mice", calls, variants)), calls)
    assert "panel was not split" in text and "the LD of the whole genome" in text
    assert "was split" not in text


def test_methods_tell_of_blocks_and_simulated_people(hl, tmp_path):
    calls = linked_calls(60, 200)
    source = write_prscs(tmp_path / "prscs", correlations(calls), described(calls), [0, 30, 60])
    imported = hst.import_ld_panel(source, n_people=200)
    imported.write(tmp_path / "shared", shareable=True)
    plain, shared = (ridge_methods(ld, calls) for ld in (imported, hst.read_ld_panel(tmp_path / "shared")))
    for text in (plain, shared):
        assert all(words in text for words in ("matrices (PRS-CS)", "People simulated", "LD that the panel lacks"))
        assert ("taper" in text) == (stored_ld(imported)[1][[0, 30], [29, 59]].min() < 0.98)
        assert "split" not in text
    assert "shareable" not in plain and "sparse regressions" in shared


def test_methods_are_silent_on_what_a_stored_fit_did_not_record(hl):
    text = methods(hst.read_fit(STORED / "trait-1.fit"))
    assert "panel of 200 people" in text and "five pseudo training" in text
    assert not any(word in text for word in ("taper", "split", "separate parts", "simulated", "shareable"))


def test_a_joint_fit_s_report_tells_the_studies_used_from_those_left_out(fit, visit):
    pairs = [("", MARKUP, 0.781, 0.3, 0.21), ("", "b", -0.3, 0, 0.02), (MARKUP, "b", 0.1, 0, np.nan)]
    pairs = pd.DataFrame([*pairs, ("", "again", np.nan, 0.98, 0)], columns=list(fit.correlations))
    joint = replace(fit, name="", correlations=pairs, candidates=fit.candidates[:3].assign(estimator="Joint"))
    page = visit(joint)
    assert page.locator("h2:text('Other studies') + table tr").all_inner_texts()[1:] == [
        f"This GWAS\t{MARKUP}\t0.78\t0.30\t21%",
        "This GWAS\tb\t-0.30\t0.00\t2%",
        "This GWAS\tagain\tleft out\t0.98\t–",
        f"{MARKUP}\tb\t0.10\t0.00\t–",
    ]
    text = methods(joint)
    for words in ("jointly with 2 auxiliary", "0.78 and -0.30 for effects", "left 1 auxiliary", "3 annotations"):
        assert words in text
    assert not any(word in methods(replace(fit, name="", correlations=pairs[3:])) for word in ("joint", "borrowed"))


def test_a_cohort_report_shows_its_measures_and_keeps_text_as_text(hl, visit, tmp_path):
    score, case = disease(1500, r2=0.2, prevalence=0.1, case_share=0.3, seed=0)
    ht = people_table(hl, score=score, case=case)
    group = hl.if_else(ht.idx < 1000, MARKUP, hl.if_else(ht.idx < 1497, "south", "three people"))
    scores = hl.struct(right=ht.score, wrong=-ht.score)
    accuracy = hst.cohort_report(scores, ht.case, tmp_path / "report.html", group=group, prevalence=0.1, name=MARKUP)
    page = visit()
    text, south = page.inner_text("body"), accuracy.iloc[1]
    assert f"{south.odds_ratio:.2f} ({south.odds_ratio_low:.2f} to {south.odds_ratio_high:.2f})" in text
    assert "The trait falls as wrong rises in the group south" in text
    assert "not checked for people of the GWAS" in text
    assert MARKUP in text
    assert (page.evaluate("window.ran"), page.evaluate(TEX_VIEWS), page.locator(".figure").count()) == (None, 0, 8)
    assert "three people" not in page.content()
    assert np.isnan(south.odds_ratio_top_1)  # four people


def test_a_report_on_cross_fitted_scores_has_wider_intervals(hl, tmp_path):
    score, case = disease(600, r2=0.2, prevalence=0.3, case_share=0.3, seed=0)
    ht = people_table(hl, score=score, case=case)
    cohort, check = Phenotyped.of("test", ht.score, ht.case, None, None), lambda _: {"score": ("Held out.", True)}
    one, four = (
        write_cohort_report(replace(cohort, inflation={"score": k}), tmp_path / f"{k}.html", check=check)
        for k in (1, 4)
    )
    assert four.slope_se[0] == pytest.approx(2 * one.slope_se[0])
    assert all(words in (tmp_path / "4.html").read_text() for words in ("multiplied by 4.00", "No cautions"))


def test_a_cohort_report_s_densities_show_nobody_s_own_score(hl, tmp_path):
    """Cases 0 to 2 have the highest scores. Other values with their sum and sum of squares leave no mark."""
    score, case = disease(600, r2=0.2, prevalence=0.3, case_share=0.3, seed=0)
    drawn = []
    for number, highest in enumerate(([5, 9, 10], [6, 7, 11])):
        score[:3], case[:3] = highest, True
        ht = people_table(hl, score=score, case=case)
        hst.cohort_report(ht.score, ht.case, tmp_path / f"{number}.html")
        arrays = re.findall(r'"data":"([^"]+)"},"shape":\[256\]', (tmp_path / f"{number}.html").read_text())
        drawn.append(np.array([np.frombuffer(gzip_or_plain(base64.b64decode(each))) for each in arrays]))
    assert len(drawn[0]) >= 6
    np.testing.assert_allclose(*drawn, atol=1e-9)
    with pytest.raises(ValueError, match="no group has the 10 cases and 10 controls"):
        hst.cohort_report(ht.score, ht.case, tmp_path / "people.html", group=ht.idx)


def gzip_or_plain(content):
    return gzip.decompress(content) if content.startswith(b"\x1f\x8b") else content
