"""Four ancestries fitted jointly, against one by one, on copies of ../shared/diverse laid end to end.

Usage: python scripts/speed/bench_joint.py [--copies 73] [--traits 5 10 20]

73 copies are 1.1M variants. With --traits, so many European GWAS of related traits are fitted jointly instead.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import hail_selftrain as hst

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common.measure import measured
from common.simulated import session
from common.tiled import SPAN, START, write_genome

STUDIES = ("eur", "afr", "eas", "adm")


def ancestries(folder: Path, ld: hst.LDPanel) -> None:
    tables = {name: hst.import_gwas(folder / f"{name}.tsv", reference_genome=None) for name in STUDIES}
    with measured(f"{ld.n_variants:,} variants, one by one") as apart:
        hst.self_train(tables, ld)
    with measured("jointly") as together:
        hst.self_train(tables, ld, joint=True)
    print(f"ratio (target 1.25): {together.wall / apart.wall:.2f}, and {together.cpu / apart.cpu:.2f} in CPU time")


def traits(folder: Path, ld: hst.LDPanel, counts: list[int]) -> None:
    """Each is the European GWAS with the signs of some chromosomes turned, so they correlate at about a half."""
    gwas, rng, tables = pd.read_csv(folder / "eur.tsv", sep="\t"), np.random.default_rng(0), []
    chromosome = pd.factorize(gwas["CHR"] * 1000 + (gwas["POS"] - START) // SPAN)[0]
    for _ in range(max(counts)):
        signs = rng.choice([-1, 1], chromosome.max() + 1, p=[0.15, 0.85])[chromosome]
        gwas.assign(BETA=gwas["BETA"] * signs).to_csv(folder / "trait.tsv", sep="\t", index=False)
        tables.append(hst.import_gwas(folder / "trait.tsv", reference_genome=None))
    for count in counts:
        with measured(f"{ld.n_variants:,} variants, {count} traits jointly"):
            hst.self_train(tables[:count], ld, joint=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=73)
    parser.add_argument("--traits", type=int, nargs="+")
    arguments = parser.parse_args()
    with session() as scratch:
        write_genome(scratch, arguments.copies, STUDIES)
        panel = hst.import_ld_panel(scratch / "panel", reference_genome=None)
        traits(scratch, panel, arguments.traits) if arguments.traits else ancestries(scratch, panel)
