"""Studies fitted together, with the defaults: accuracy against the marks, and R² where people are shared.

Usage: python scripts/accuracy/check_joint.py [FOLDER ...] [--parts diverse blend simulated] [--genomes 17]

Each FOLDER is laid out as ../shared/diverse, which is run if none is given.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from check_ancestries import SIZES, labelled, scores_of

import hail_selftrain as hst
from hail_selftrain.simulate import populations

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common.honesty import honesty_table, reported
from common.markdown_tables import print_table
from common.simulated import SHARED, gwas_of, panel_of, session, weights_of

PARTS, VARIANTS, N = ("diverse", "blend", "simulated"), 8000, 40_000
# The companion's n, and the people that it shares with the target.
OVERLAPS = {"none": (2 * N, 0), "partial": (2 * N, N / 2), "full": (N, N)}


def diverse(folder: Path, parts: list[str]) -> None:
    labels = pd.read_csv(folder / "reference.tsv", sep="\t", index_col="s")["population"].str.lower()
    mt = labelled(folder / "reference", labels)
    admixed = hst.ld_panel(mt.filter_cols(mt.population == "adm").GT)
    ld, rows, fits = hst.import_ld_panel(folder / "reference"), [], []
    for trait in pd.read_csv(folder / "traits.tsv", sep="\t")["trait"]:
        names = [*SIZES.index, "eur_subset", "sibling1", "sibling2"]
        gwas = {name: hst.import_gwas(folder / f"gwas/{trait}.{name}.tsv.gz") for name in names}
        together = hst.self_train({name: gwas[name] for name in SIZES.index}, ld, joint=True)
        for name, fit in together.items():
            rows.append(("ancestries", name, trait))
            fits.append(fit)
        if "blend" in parts:
            three = hst.self_train({name: gwas[name] for name in SIZES.index[:3]}, ld, joint=True)
            rows += [
                ("no GWAS of its own: the European fit", "adm", trait),
                ("no GWAS of its own: blend", "adm", trait),
            ]
            fits += [three["eur"], hst.blend(three, admixed)]
        for case, name in (("siblings", "eur"), ("subset_siblings", "eur_subset")):
            rows.append((case, "eur", trait))
            fits.append(hst.self_train(gwas[name], ld, auxiliary={each: gwas[each] for each in names[-2:]}))
    scores, truth = scores_of(fits, folder / "test"), pd.read_csv(folder / "test.truth.tsv.gz", sep="\t", index_col="s")
    frame = pd.DataFrame(rows, columns=["case", "target", "trait"])
    frame["now"] = [
        scores[i].corr(truth.loc[truth["population"] == target, trait]) ** 2
        for i, (_, target, trait) in enumerate(rows)
    ]
    marks = pd.read_csv(SHARED / "diverse/marks.tsv", sep="\t", index_col=["case", "target"])
    table = frame.groupby(["case", "target"], sort=False)[["now"]].mean()
    print_table(folder.name, table.join(marks) if folder == SHARED / "diverse" else table, 3)
    print_table("African, by trait", frame[frame["target"] == "afr"].set_index("trait")[["now"]], 3)


def simulated(genomes: int, folder: Path) -> None:
    rng, rows, costs = np.random.default_rng(1), [], []
    for number in range(genomes):
        seed = int(rng.integers(1 << 30))
        people = populations.simulate_populations(VARIANTS, seed=seed, n_contigs=3)[0]
        ld = panel_of(people, (500, 1000)[number % 2], seed, folder)

        def gwas(effects: np.ndarray, n: float, noise: np.ndarray, people: populations.Population = people) -> object:
            beta = (people.times_ld(effects * people.sd) + noise / np.sqrt(n)) / people.sd
            # Simulated frequencies have no sampling error, and would pass for those of the same people.
            return gwas_of(people, beta, 1 / np.sqrt(n) / people.sd, n, folder, columns={"frequency": None})

        for i, (kind, power) in enumerate((kind, power) for kind in OVERLAPS for power in (600, 4000)):
            options = {"h2": power / N, "polygenicity": np.exp(rng.uniform(np.log(0.005), np.log(0.2)))}
            effects, genetic = populations.simulate_effects(people, seed=seed + i, **options), rng.uniform(0.4, 0.9)
            other = genetic * effects + np.sqrt(1 - genetic**2) * effects * rng.choice([-1, 1], VARIANTS)
            (n, shared), (own, more) = OVERLAPS[kind], (people.ld_noise(seed=seed + 2 * i + k) for k in range(2))
            c, target = shared / np.sqrt(n * N) * genetic * rng.uniform(0.4, 1), gwas(effects, N, own)
            fit = hst.self_train(target, ld, auxiliary={"other": gwas(other, n, c * own + np.sqrt(1 - c * c) * more)})
            truth = populations.true_r2(people, effects, weights_of(fit, people))
            row = {"kind": kind, "n·h²": power, "true_r2": truth, "true_h2": options["h2"]}
            rows.append(row | {"miss": fit.correlations["errors"][0] - c} | reported(fit))
            if i == number % 6:
                useless = gwas(populations.simulate_effects(people, seed=seed + 99, **options), n, more)
                fits = hst.self_train(target, ld, auxiliary={"other": useless}), hst.self_train(target, ld)
                costs.append(
                    1 - np.divide(*(populations.true_r2(people, effects, weights_of(f, people)) for f in fits))
                )
    frame = pd.DataFrame(rows)
    for key in ("kind", "n·h²"):
        print_table(f"By {key}", honesty_table(frame, key), 2)
    print(f"error of the errors' correlation: mean {frame['miss'].mean():.3f}, SD {frame['miss'].std():.3f}")
    print(f"a useless study costs {np.mean(costs):.2%} on average, and {max(costs):.2%} at most")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", type=Path, default=[SHARED / "diverse"])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--genomes", type=int, default=17)
    arguments = parser.parse_args()
    with session() as scratch:
        for each in arguments.folders * ("diverse" in arguments.parts):
            diverse(each, arguments.parts)
        if "simulated" in arguments.parts:
            simulated(arguments.genomes, scratch)
