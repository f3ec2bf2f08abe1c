"""A cohort's whole workflow, by the command and by the functions after `hl.init`, on a small and a large cohort.

Usage: python scripts/speed/bench_commands.py [--people 2000 100000] [--variants 20000]
"""

import argparse
import subprocess
import sys
from pathlib import Path

import hail as hl
import numpy as np

import hail_selftrain as hst
from hail_selftrain.simulate import populations

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common.large_cohort import large_population, write_cohort, write_subset
from common.measure import measured
from common.simulated import gwas_of, session

PEOPLE = "--people people.tsv --phenotype y --covariates age PC* --group group"
COMMANDS = {
    "panel": "panel reference.bed --out p.ld",
    "fit, with a report": "fit gwas.tsv --ld p.ld --out f.fit --weights f.txt --report f.html",
    "score": "score cohort.bed f.fit --out scores.tsv",
    "normalize": "normalize scores.tsv --people people.tsv --pcs PC* --out z.tsv",
    "evaluate": f"evaluate scores.tsv {PEOPLE}",
    "checked report": f"evaluate scores.tsv {PEOPLE} --fit f.fit --genotypes cohort.bed --report c.html",
}


def write_people(folder: Path, genetic: hl.Table) -> None:
    frame, rng = genetic.select("score").to_pandas(), np.random.default_rng(0)
    score = frame.pop("score").to_numpy(float)
    frame["y"] = score / score.std() + 2 * rng.standard_normal(len(frame))
    frame["group"] = rng.choice(["north", "south", "east"], len(frame))
    frame[["age", *(f"PC{i}" for i in range(1, 11))]] = rng.standard_normal((len(frame), 11))
    frame.to_csv(folder / "people.tsv", sep="\t", index=False, float_format="%.5f")


def functions(folder: Path) -> None:
    with measured("  panel"):
        ld = hst.ld_panel(str(folder / "reference.bed"))
    with measured("  fit, with a report"):
        fit = hst.self_train(hst.import_gwas(folder / "gwas.tsv"), ld)
        hst.export_weights(fit, folder / "f.txt", overwrite=True)
        fit.report(folder / "f.html", overwrite=True)
    with measured("  score"):
        scores = hst.score(bed := str(folder / "cohort.bed"), fit).checkpoint(f"{folder}/s.ht", overwrite=True)
    write_people(folder, scores)
    table = hl.import_table(f"{folder}/people.tsv", impute=True, key="s")
    table = table.annotate(score=scores[table.s].score).checkpoint(f"{folder}/t.ht", overwrite=True)
    pcs = [table[f"PC{i}"] for i in range(1, 11)]
    options = {"covariates": [table.age, *pcs], "group": table.group}
    with measured("  normalize"):
        hst.normalize_scores(table.score, pcs).write(f"{folder}/z.ht", overwrite=True)
    with measured("  evaluate"):
        hst.evaluate_scores(table.score, table.y, **options)
    with measured("  checked report"):
        hst.cohort_report(table.score, table.y, folder / "c.html", fit=fit, genotypes=bed, overwrite=True, **options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[2000, 100_000], help="multiples of 1,000")
    parser.add_argument("--variants", type=int, default=20_000)
    arguments = parser.parse_args()
    population = large_population(arguments.variants)
    effects = populations.simulate_effects(population, h2=0.2, polygenicity=0.02, seed=0)
    with session() as folder:
        gwas_of(population, *populations.simulate_gwas(population, effects, 100_000, seed=0), 100_000, folder)
        for n_people in arguments.people:
            write_cohort(folder / "cohort", population, n_people)
            write_subset(folder / "reference", folder / "cohort", population, 500)
            print(f"{n_people:,} people, in Python")
            functions(folder)
            print("by the command")
            for label, words in COMMANDS.items():
                with measured(f"  {label}"):
                    command = [Path(sys.executable).with_name("hail-selftrain"), *words.split(), "--overwrite"]
                    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
