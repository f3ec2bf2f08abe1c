import gzip
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from public_inputs import write_mirror
from scoring_inputs import Study, table

import hail_selftrain as hst
from hail_selftrain.cli import main
from hail_selftrain.simulate.example import write_plink


def run(*arguments):
    main([str(argument) for argument in arguments])


def read_scores(path, name):
    return pd.read_csv(path, sep="\t", index_col="s")[name].to_dict()


@pytest.fixture(scope="module")
def people(hl, tmp_path_factory):
    """A GWAS, and 400 people with their panel."""
    example, folder = hst.simulate_example(1, n_variants=600), tmp_path_factory.mktemp("people")
    calls, names = example.population.genotypes(400, seed=9), [f"p{i}" for i in range(400)]
    write_plink(str(folder / "people"), example.population, calls, names)
    run("panel", folder / "people.bed", "--out", folder / "ld")
    return SimpleNamespace(example=example, calls=calls, names=names, bed=folder / "people.bed", ld=folder / "ld")


def test_panel_fit_and_score(people, tmp_path, capsys):
    example, calls, bed, ld = people.example, people.calls, people.bed, people.ld
    fit, weights = tmp_path / "trait.fit", tmp_path / "weights.txt"
    run("fit", example.gwas_path, "--ld", ld, "--out", fit, "--weights", weights, "--seed", 3, "--name", "BMI")
    assert "#trait_reported=BMI\n" in weights.read_text()
    run("score", bed, fit, weights, "--out", tmp_path / "scores.tsv")

    kept = hst.read_fit(fit)
    direct = hst.self_train(hst.import_gwas(example.gwas_path), hst.read_ld_panel(ld), seed=3)
    assert kept.variants.weight.tolist() == direct.variants.weight.tolist()
    rows = kept.variants.rsid.str.removeprefix("rs").astype(int) - 1
    expected = dict(zip(people.names, kept.variants.weight.to_numpy() @ calls[rows], strict=True))
    for name in ("trait.fit", "weights.txt"):
        assert read_scores(tmp_path / "scores.tsv", name) == pytest.approx(expected)
    assert "100.0% of variance" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="--overwrite"):
        run("fit", "never read", "--ld", ld, "--out", fit)


@pytest.fixture
def two_traits(people, tmp_path):
    """The second has the opposite effects, no n, and a column of its own naming."""
    frame = pd.read_csv(people.example.gwas_path, sep="\t")
    frame.to_csv(tmp_path / "up.tsv", sep="\t", index=False)
    down = frame.assign(BETA=-frame["BETA"]).drop(columns="N").rename(columns={"BETA": "slope"})
    down.to_csv(tmp_path / "down.tsv", sep="\t", index=False)
    return frame


def test_a_sheet_as_a_spreadsheet_saves_it(people, two_traits, tmp_path):
    for number, part in two_traits.groupby("CHR"):
        part.to_csv(tmp_path / f"chr{number}.tsv", sep="\t", index=False)
    rows = [
        "My traits;;;;",
        "Trait;GWAS;N;Columns;Notes",
        "up;chr*.tsv;;;",
        ";;;;",
        "down;down.tsv;10 000;beta=slope;x",
    ]
    (tmp_path / "sheet.csv").write_text("\ufeff" + "\r\n".join(rows))
    run("fit", "--sheet", tmp_path / "sheet.csv", "--ld", people.ld, "--out", tmp_path, "--weights", tmp_path / "w")
    up, down = (hst.read_fit(tmp_path / f"{name}.fit") for name in ("up", "down"))
    assert np.corrcoef(up.variants["weight"], down.variants["weight"])[0, 1] < -0.95
    assert pd.read_csv(tmp_path / "fits.tsv", sep="\t", index_col=0)["r2"].to_dict() == pytest.approx(
        {"up": up.r2, "down": down.r2}
    )
    assert b"#trait_reported=down\n" in gzip.decompress((tmp_path / "w/down.txt.gz").read_bytes())


def test_draws_give_each_person_an_sd(people, tmp_path):
    run("fit", people.example.gwas_path, "--ld", people.ld, "--out", tmp_path / "fit", "--draws", 64)
    run("score", people.bed, tmp_path / "fit", "--out", tmp_path / "scores.gz")
    found = pd.read_csv(tmp_path / "scores.gz", sep="\t", index_col="s").loc[people.names]
    errors = found["fit"] - people.example.effects @ people.calls
    assert 0.5 < errors.std() / found["fit_sd"].mean() < 2


def test_a_sheet_is_fitted_jointly(people, two_traits, tmp_path):
    shutil.copy(replace(people.example, _seed=7, _folder=str(tmp_path / "other")).gwas_path, tmp_path / "again.gz")
    (tmp_path / "sheet").write_text("name gwas\nup up.tsv\nagain again.gz\n")
    run("fit", "--sheet", tmp_path / "sheet", "--joint", "--ld", people.ld, "--out", tmp_path)
    [pair] = hst.read_fit(tmp_path / "up.fit").correlations.itertuples()
    assert (pair.other, pair.effects > 0.5) == ("again", True)


def test_bad_sheets_and_two_traits_as_one_are_refused(people, two_traits, tmp_path):
    options = ["--ld", people.ld, "--out", tmp_path / "out"]
    with pytest.raises(SystemExit, match=r"the same variants.*--sheet"):
        run("fit", tmp_path / "up.tsv", people.example.gwas_path, *options)
    for content, message in [
        ("trait,where\na,up.tsv", "must have the columns name and gwas"),
        ("name,gwas\n../a,up.tsv", "have no slash"),
        ("name,gwas\na,up.tsv\nA,up.tsv", "the same name"),
        ("name,gwas\na,up.tsv\nb,absent.tsv", "no file matches .*absent.tsv"),
        ("name,gwas,n\na,up.tsv,\nb,up.tsv,many", "line 3 of .* n must be a number"),
        ("name,gwas,prevalence\na,up.tsv,5", "line 2 of .*between 0 and 1"),
        ("name,gwas\nb,down.tsv", "(?s)b: .*--column beta=slope"),
        ("name,gwas,columns\na,up.tsv,\nb,down.tsv,beta=slope", "b: .*sample size"),
    ]:
        (tmp_path / "sheet").write_text(content)
        with pytest.raises(SystemExit, match=message):
            run("fit", "--sheet", tmp_path / "sheet", *options)
    assert not (tmp_path / "out").exists()


@pytest.fixture
def chain(two_traits, tmp_path):
    """From GRCh38, on which the GWAS is written as 38.csv."""
    lengths = [(1, 248956422, 249250621), (2, 242193529, 243199373)]
    blocks = [f"chain 1 chr{c} {a} + 500 9000500 chr{c} {b} + 0 9000000 {c}\n9000000\n" for c, a, b in lengths]
    (tmp_path / "38to37.chain").write_text("\n".join(blocks))
    two_traits.assign(POS=two_traits["POS"] + 500).assign(SNP=".").to_csv(tmp_path / "38.csv", index=False)
    return tmp_path / "38to37.chain"


def test_files_become_weights_scores_and_reports_without_a_jvm(people, chain, tmp_path):
    code = f"""
import sys
from hail_selftrain.cli import main
from hail_selftrain.commands.start_up import import_command
import_command("fit")
import hail
assert not {{"bokeh", "plotly", "IPython"}} & set(sys.modules)
hail.backend.spark_backend.SparkBackend.__init__ = hail.utils.java.Env.hc = None
main(["panel", {str(people.bed)!r}, "--out", "ld"])
main(["fit", {people.example.gwas_path!r}, "--ld", "ld", "--out", "fit", "--weights", "w.txt", "--report", "r.html"])
main(["fit", "38.csv", "--reference-genome", "GRCh38", "--chain", "38to37.chain", "--ld", "ld", "--out", "lifted"])
main(["score", {str(people.bed)!r}, "fit", "w.txt", "--out", "scores.tsv"])
main(["normalize", "scores.tsv", "--out", "z.tsv"])
rows = [line.split() for line in open("z.tsv")][1:]
open("y.tsv", "w").write("s\\ty\\n" + "".join(f"{{row[0]}}\\t{{i % 7}}\\n" for i, row in enumerate(rows)))
checked = ["--score", "fit", "--fit", "fit", "--genotypes", {str(people.bed)!r}, "--report", "cohort.html"]
main(["evaluate", "scores.tsv", "--people", "y.tsv", "--phenotype", "y", "--out", "accuracy.tsv", *checked])
"""
    root = {"PYTHONPATH": str(Path(hst.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | root, check=True)
    direct = hst.self_train(hst.import_gwas(people.example.gwas_path), hst.read_ld_panel(people.ld))
    for name in ("fit", "lifted"):
        assert hst.read_fit(tmp_path / name).variants["weight"].tolist() == direct.variants["weight"].tolist()


def test_chains_carry_a_gwas_and_weights_to_another_build(people, chain, tmp_path):
    fit, out = tmp_path / "fit", tmp_path / "scores"
    arguments = ["fit", tmp_path / "38.csv", "--chain", chain, "--ld", people.ld, "--out", fit]
    with pytest.raises(SystemExit, match="read as GRCh37 already: pass --reference-genome GRCh38"):
        run(*arguments)
    run(*arguments, "--reference-genome", "GRCh38")
    weights = hst.read_fit(fit).variants
    assert people.example.true_r2(hst.read_fit(fit)) > 0.15

    columns = {"chr_name": "contig", "chr_position": "position", "effect_allele": "alt", "other_allele": "ref"}
    moved = pd.DataFrame({new: weights[old] for new, old in (columns | {"effect_weight": "weight"}).items()})
    moved["chr_position"] += 500
    (tmp_path / "w38").write_text("#genome_build=GRCh38\n" + moved.to_csv(sep="\t", index=False))
    run("liftover", tmp_path / "w38", "--chain", chain, "--out", tmp_path / "w37")
    run("score", people.bed, fit, tmp_path / "w38", tmp_path / "w37", "--chain", chain, "--out", out)
    for name in ("w38", "w37"):
        assert read_scores(out, name) == pytest.approx(read_scores(out, "fit"))


def test_a_public_panel_from_a_mirror(hl, people, tmp_path):
    options = ["--mirror", write_mirror(hl, tmp_path / "mirror", "1kg"), "--out", tmp_path / "ld"]
    for arguments, message in [
        ([people.bed, "--public"], "either the files of a source, or --public"),
        ([people.bed], "--mirror is for --public, not genotypes"),
        (["--public", "1kg", "--n-people", 500], "--n-people is for LD matrices"),
    ]:
        with pytest.raises(SystemExit, match=message):
            run("panel", *arguments, *options)
    run("panel", "--public", "1kg", "--populations", "eur", *options)
    assert hst.read_ld_panel(tmp_path / "ld").populations["population"].tolist() == ["EUR"]


def test_variants_on_another_build(people, tmp_path):
    bim = pd.read_csv(people.bed.with_suffix(".bim"), sep=r"\s+", header=None)
    for end in (".bed", ".fam"):
        shutil.copy(people.bed.with_suffix(end), tmp_path / f"moved{end}")
    bim.loc[5:, 3] += 7  # a few positions are the same on both builds
    bim.loc[400:, 1] = "."
    fit = ["fit", people.example.gwas_path, "--ld", people.ld, "--out", tmp_path / "fit", "--overwrite"]
    fit += ["--variants", tmp_path / "moved.bed"]
    bim.to_csv(tmp_path / "moved.bim", sep="\t", header=False, index=False)
    for stated in ([], ["--variants-genome", "GRCh38"]):
        run(*fit, *stated)
        used = set(hst.read_fit(tmp_path / "fit").variants.rsid)
        assert used <= set(bim[1][:400])
        assert len(used) > 350

    bim[1] = "."
    bim.to_csv(tmp_path / "moved.bim", sep="\t", header=False, index=False)
    with pytest.raises(SystemExit, match=r"only [45] of the 600 'variants'.*another genome build.*--variants-genome"):
        run(*fit)
    with pytest.raises(SystemExit, match="on GRCh38 and the panel on GRCh37, and rsIDs do not link"):
        run(*fit, "--variants-genome", "GRCh38")


def test_evaluate_counts_weights_lost_on_reading(people, tmp_path):
    ld = hst.read_ld_panel(people.ld)
    common = ld.frame[ld.frame.frequency.between(0.2, 0.8)][:40]
    rows = [f"{row.rsid} {row.alt} {row.ref} 0.1 {i >= 10}" for i, row in enumerate(common.itertuples())]
    (tmp_path / "w").write_text("\n".join(["rsID effect_allele other_allele effect_weight is_recessive", *rows]))
    found = hst.evaluate(hst.import_weights(tmp_path / "w"), hst.import_gwas(people.example.gwas_path), ld)
    assert found.coverage == found.n_variants / 40
    assert 0 < found.n_variants <= 10


def test_auxiliary_gwas_are_named_without_their_folders(people, tmp_path, monkeypatch):
    def self_train(*_, auxiliary, **options):
        raise ValueError(list(auxiliary))

    monkeypatch.setattr(hst, "self_train", self_train)
    arguments = ["fit", people.example.gwas_path, "--ld", people.ld, "--out", tmp_path / "fit"]
    for folder in ("a", "b"):
        (tmp_path / folder).mkdir()
        arguments += ["--auxiliary", shutil.copy(people.example.gwas_path, tmp_path / folder / "g.gz"), people.ld]
    with pytest.raises(SystemExit, match=re.escape("['g.gz', 'g.gz (2)']")):
        run(*arguments)


def test_bad_outputs_are_refused_before_any_input_is_read(people, tmp_path):
    panel, mine = shutil.copytree(people.ld, tmp_path / "panel.ht"), tmp_path / "mine"
    mine.write_text("mine")
    for arguments, message in [
        (["fit", "absent", "--ld", people.ld, "--out", panel], "panel.ht holds"),
        (["fit", "absent", "--ld", people.ld, "--out", tmp_path / "fit", "--weights", panel], "other than a file"),
        (["fit", "absent", "--ld", people.ld, "--out", mine / "fit"], "cannot be written"),
        (["score", "absent", "absent", "--out", panel], "other than a Table"),
        (["score", "absent", mine, "--out", mine], "also an input"),
        (["panel", "absent.bgen", "--out", tmp_path], "holds"),
    ]:
        with pytest.raises(SystemExit, match=message):
            run(*arguments, "--overwrite")
    assert (hst.read_ld_panel(panel).n_people, mine.read_text()) == (400, "mine")


@pytest.fixture(scope="module")
def study(hl, tmp_path_factory):
    study = Study(hl, tmp_path_factory.mktemp("cli"))
    study.weights = f"{study.prefix}.weights"
    hst.export_weights(table(study.frame), study.weights)
    return study


@pytest.mark.skipif(not shutil.which("plink2"), reason="needs plink2")
def test_score_reads_bgen_and_gzipped_vcf(study, tmp_path):
    for layout in (["bgen-1.2", "bits=8", "ref-first", "id-paste=iid"], ["vcf", "id-paste=iid"]):
        command = ["plink2", "--bfile", study.prefix, "--export", *layout, "--output-chr", "chrM"]
        subprocess.run([*command, "--out", tmp_path / "a"], check=True, capture_output=True)
    (tmp_path / "a.vcf.gz").write_bytes(gzip.compress((tmp_path / "a.vcf").read_bytes()))
    for name in ("a.bgen", "a.vcf.gz"):
        run("score", tmp_path / name, study.weights, "--out", tmp_path / "scores", "--overwrite")
        assert read_scores(tmp_path / "scores", "cohort.weights") == pytest.approx(study.truth())


def test_sample_ids_stay_as_they_are(study, tmp_path):
    ids = ["007", "1e5", 'a"b', "NA", *study.people[4:]]
    for end in ("bed", "bim"):
        shutil.copy(f"{study.prefix}.{end}", tmp_path / f"a.{end}")
    (tmp_path / "a.fam").write_text("".join(f"0 {name} 0 0 0 NA\n" for name in ids))
    run("score", tmp_path / "a.bed", study.weights, "--out", tmp_path / "scores")
    rows = [line.split("\t") for line in (tmp_path / "scores").read_text().splitlines()[1:]]
    assert {row[0]: float(row[1]) for row in rows} == pytest.approx(dict(zip(ids, study.truth().values(), strict=True)))
    for _ in range(2):
        run("score", tmp_path / "a.bed", study.weights, "--out", tmp_path / "scores.ht", "--overwrite")


def test_grch38_genotypes_read_as_grch37_are_explained(study, tmp_path):
    (tmp_path / "a.bim").write_text("11\trs1\t0\t135009883\tA\tG\n")
    (tmp_path / "a.fam").write_text("0\tp\t0\t0\t0\tNA\n")
    (tmp_path / "a.bed").write_bytes(b"\x6c\x1b\x01\x00")
    with pytest.raises(SystemExit, match=r"11:135009883.*--reference-genome"):
        run("score", tmp_path / "a.bed", study.weights, "--out", tmp_path / "scores")


def test_bad_input_gets_one_line(study, tmp_path):
    for arguments, message in [
        (["absent.mt", study.weights], "no file matches .*absent.mt"),
        ([study.weights, study.weights], "names no genotypes"),
        ([study.prefix, study.weights, study.weights], "same name"),
        ([study.prefix, study.weights, "--field", "DS"], "--field chooses among"),
    ]:
        with pytest.raises(SystemExit, match=f"^hail-selftrain score: .*{message}[^\n]*$"):
            run("score", *arguments, "--out", tmp_path / "scores")


def test_demo_estimates_the_true_accuracy(hl, capsys):
    run("demo")
    estimated, true = map(float, re.findall(r"(?:Estimated|True) R², .*: +(\S+)", capsys.readouterr().out))
    assert true > 0.1
    assert estimated == pytest.approx(true, rel=0.2)


def test_help_does_not_import_hail():
    code = "import sys; sys.modules['hail'] = None; from hail_selftrain.cli import main; main(['fit', '--help'])"
    assert "--ld PANEL" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
