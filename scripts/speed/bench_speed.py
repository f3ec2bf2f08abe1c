"""Time and memory beside LDAK's MegaPRS on the same files. LDAK gets one thread, and its CPU time is halved.

Usage: python scripts/speed/bench_speed.py [--genome DIR] [--ldak PROGRAM] [--traits 10] [--meta]

DIR holds the output of ../shared/bench/make_genome.py and ../shared/peers/ldak_inputs.py; without it the real
chromosome 22 is used, and LDAK is not run. Kernels are compiled first, off the clock.
"""

import argparse
import gzip
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parents[1]))
from common.measure import Cost, measured
from common.tiled import write_genome

SHARED = Path(__file__).resolve().parents[3] / "shared"
CHR22 = SHARED / "real" / "1000G_eur_chr22", SHARED / "real" / "ukb_height_chr22.fastGWA.gz"
COMMAND = Path(sys.executable).with_name("hail-selftrain")
WARM_UP = """
import sys, hail as hl, hail_selftrain as hst
hl.init(backend="spark", master="local[2]", quiet=True, log=sys.argv[1] + "/warm.log")
mt = hl.import_plink(*(sys.argv[2] + end for end in (".bed", ".bim", ".fam")))
hst.score(mt.GT, hst.self_train(hst.import_gwas(sys.argv[3]), hst.ld_panel(mt.GT))).count()
"""


def run(*command: object, **options: object) -> None:
    subprocess.run([str(part) for part in command], check=True, capture_output=True, **options)


def ldak(program: Path, genome: Path, folder: Path) -> tuple[float, float]:
    """Half its CPU time for the LD, and for the fit."""
    options = {"cwd": folder, "env": os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}}
    with measured("LDAK: LD") as ld:
        inputs = "--bfile", genome / "panel", "--break-points", genome / "breaks"
        run(program, "--calc-cors", "c", *inputs, "--max-cor", 1, **options)
    with measured("LDAK: fit") as fit:
        settings = "--model", "bayesr", "--allow-ambiguous", "YES"
        run(program, "--mega-prs", "m", "--cors", "c", "--summary", genome / "sums", *settings, **options)
    return ld.cpu / 2, fit.cpu / 2


def command(label: str, panel: Path, gwas: Path, folder: Path) -> tuple[Cost, Cost]:
    """From files to weights, and a further trait on the kept panel."""
    with measured(f"{label}: panel and fit") as whole:
        run(COMMAND, "panel", f"{panel}.bed", "--out", folder / f"{label}.ld")
        with measured("  fit, on the kept panel") as further:
            outputs = "--out", folder / f"{label}.fit", "--weights", folder / f"{label}.tsv"
            run(COMMAND, "fit", gwas, "--ld", folder / f"{label}.ld", *outputs)
    return whole, further


def thinned_copies(gwas: Path, folder: Path, count: int) -> Iterator[Path]:
    """Files that each lack their own 2% of the variants, since real GWAS never have quite the same ones."""
    with gzip.open(gwas) as stream:
        header, *rows = stream
    for seed in range(count):
        kept = np.random.default_rng(seed).random(len(rows)) > 0.02
        (folder / "trait.tsv").write_bytes(b"".join([header, *compress(rows, kept)]))
        yield folder / "trait.tsv"


def product(panel: Path, gwas: Path, folder: Path, n_traits: int) -> Cost:
    with measured("all: import, hl.init, LD, fit, weights"):
        with measured("  import hail, hl.init"):
            import hail as hl

            import hail_selftrain as hst

            hl.init(backend="spark", master="local[2]", quiet=True, log=f"{folder}/hail.log", tmp_dir=str(folder))
        with measured("  hl.import_plink, ld_panel"):
            mt = hl.import_plink(*(f"{panel}.{end}" for end in ("bed", "bim", "fam")))
            ld = hst.ld_panel(mt.GT, path=folder / "kept.ld")
        with measured("  import_gwas"):
            table = hst.import_gwas(gwas)
        with measured("  self_train"):
            fit = hst.self_train(table, ld)
        with measured("  fit.weights.write"):
            fit.weights.write(f"{folder}/weights.ht")
    with measured("a further trait: open, import, fit, write") as further:
        hst.self_train(hst.import_gwas(gwas), hst.read_ld_panel(folder / "kept.ld")).weights.write(
            f"{folder}/further.ht"
        )
    with measured("score the panel's people"):
        hst.score(mt.GT, fit).collect()
    if n_traits > 1:
        tables = [hst.import_gwas(path) for path in thinned_copies(gwas, folder, n_traits)]
        with measured("self_train, one of the traits") as alone:
            hst.self_train(tables[0], ld)
        with measured(f"self_train, {n_traits} traits together") as together:
            hst.self_train(tables, ld)
        print(f"{n_traits} traits take {together.wall / alone.wall:.2f} times as long as one")
    print(f"{len(fit.variants):,} variants, R2 {fit.r2:.4f}")
    hl.stop()
    return further


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--genome", type=Path)
    parser.add_argument("--ldak", type=Path)
    parser.add_argument("--meta", action="store_true", help="also 1.1M variants of a mixed reference of 1,900 people")
    parser.add_argument("--traits", type=int, default=10)
    arguments = parser.parse_args()
    panel, gwas = CHR22 if arguments.genome is None else (arguments.genome / "panel", arguments.genome / "gwas.tsv.gz")
    with tempfile.TemporaryDirectory() as name:
        run(sys.executable, "-c", WARM_UP, name, *CHR22)
        folder, has_peer = Path(name), arguments.ldak and arguments.genome
        peer = has_peer and ldak(arguments.ldak.resolve(), arguments.genome.resolve(), folder)
        whole, further = command("command", panel, gwas, folder)
        if arguments.meta:
            write_genome(folder, 73, ["meta"])
            mixed, _ = command("meta-analysis", folder / "panel", folder / "meta.tsv", folder)
            print(f"a meta-analysis takes {mixed.wall / whole.wall:.1f} times as long (target 2)")
        in_python = product(panel, gwas, folder, arguments.traits)
    if peer:
        print(f"the command, from files to weights: {sum(peer) / whole.wall:.2f} times as fast as LDAK (target 2)")
        print(f"the command, a further trait: {peer[1] / further.wall:.2f} (target 2)")
        print(f"Python, a further trait: {peer[1] / in_python.wall:.2f} (target 3)")


if __name__ == "__main__":
    main()
