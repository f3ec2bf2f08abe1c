"""Time `score`, from a .bed file to a written Table, beside `plink2 --score` on the same two cores.

Usage: python scripts/speed/bench_large_score.py [--people 100000] [--variants 60000] [--scores 1 100] [--keep FOLDER]

Hail is started, and has run one small job, before the clock is. The weights are in memory, as a fit's are; plink2 reads
them from a file. A run on the first third of the variants shows whether memory grows with them.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

import hail as hl
import numpy as np
import pandas as pd
import psutil
from llvmlite.binding import get_host_cpu_features

import hail_selftrain as hst
from hail_selftrain.hail_io.variant_tables import resolve_genome, to_table

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common.large_cohort import large_population, write_cohort
from common.measure import measured
from common.simulated import session


def ours(prefix: Path, variants: pd.DataFrame, weights: np.ndarray, out: str) -> float:
    tables = [to_table(variants.assign(weight=column), resolve_genome("GRCh37")) for column in weights.T]
    inputs = psutil.Process().memory_info().rss / 1e9
    with measured(f"score, {len(variants):,} variants × {len(tables)}") as cost:
        hst.score(f"{prefix}.bed", tables).write(out, overwrite=True)
    print(f"  {cost.python_gb - inputs:.2f} GB more than Python held with the Tables of weights")
    return cost.wall


def plink2_environment() -> dict[str, str]:
    """An OpenBLAS that is older than the processor falls back to SSE3, which would slow plink2 several times over."""
    probe = subprocess.run(["plink2", "--version"], env=os.environ | {"OPENBLAS_VERBOSE": "2"}, capture_output=True)
    features = get_host_cpu_features()
    if b"Prescott" not in probe.stdout + probe.stderr or not features.get("avx2"):
        return dict(os.environ)
    return os.environ | {"OPENBLAS_CORETYPE": "SkylakeX" if features.get("avx512vl") else "Haswell"}


def plink2(prefix: Path, variants: pd.DataFrame, weights: np.ndarray, out: str) -> float:
    variants[["rsid", "alt"]].join(pd.DataFrame(weights)).to_csv(f"{out}.txt", sep="\t", header=False, index=False)
    columns = f"3-{2 + weights.shape[1]}".removesuffix("-3")
    options = ["--score", f"{out}.txt", "cols=scoresums", "--score-col-nums", columns, "--threads", "2"]
    environment = plink2_environment()
    with measured(f"plink2, {len(variants):,} variants × {weights.shape[1]}") as cost:
        command = ["plink2", "--bfile", prefix, *options, "--memory", "4000", "--out", out]
        subprocess.run(command, env=environment, check=True, capture_output=True)
    return cost.wall


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100_000, help="a multiple of 1,000")
    parser.add_argument("--variants", type=int, default=60_000)
    parser.add_argument("--scores", type=int, nargs="+", default=[1, 100])
    parser.add_argument("--keep", type=Path, help="a folder in which the cohort stays, for another run")
    arguments = parser.parse_args()
    population = large_population(arguments.variants)
    variants, third = pd.DataFrame(population.variants()), arguments.variants // 3
    with session() as folder:
        prefix, out = (arguments.keep or folder) / f"{arguments.people}x{arguments.variants}", f"{folder}/scores"
        write_cohort(prefix, population, arguments.people)
        ours(prefix, variants[:100], np.ones((100, 1)), f"{out}.ht")
        for k in arguments.scores:
            weights = np.random.default_rng(k).standard_normal((len(variants), k)).round(5)
            ours(prefix, variants[:third], weights[:third], f"{out}.ht")
            seconds, theirs = ours(prefix, variants, weights, f"{out}.ht"), plink2(prefix, variants, weights, out)
            found = {row.s: row.score for row in hl.read_table(f"{out}.ht").head(1000).collect()}
            expected = pd.read_csv(f"{out}.sscore", sep="\t", index_col="#IID").loc[list(found)]
            gap = np.abs(expected.to_numpy() - list(found.values())).max()
            print(f"score is {theirs / seconds:.2f} times as fast; they differ by at most {gap:.0e}", flush=True)


if __name__ == "__main__":
    main()
