"""A genome of several ancestries, for timing: copies of ../shared/diverse laid end to end."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

SOURCE = Path(__file__).resolve().parents[3] / "shared" / "diverse"
COPIES_PER_CONTIG, START, SPAN = 4, 20_000_000, 3_000_000


def tiled(frame: pd.DataFrame, copies: int) -> pd.DataFrame:
    parts = []
    for copy in range(copies):
        contig, place = divmod(copy, COPIES_PER_CONTIG)
        position = frame["POS"] + SPAN * (10 * place + frame["CHR"] - 1)
        parts.append(frame.assign(CHR=1 + contig, POS=position, SNP=frame["SNP"] + f"_{copy}"))
    return pd.concat(parts)


def write_genome(folder: Path, copies: int, studies: Sequence[str]) -> None:
    """Each copy shuffles the people of each population. n grows with the copies, which keeps h² as it was."""
    bim = pd.read_csv(SOURCE / "reference.bim", sep=r"\s+", names=["CHR", "SNP", "CM", "POS", "A1", "A2"])
    tiled(bim.assign(CM=0), copies).to_csv(folder / "panel.bim", sep="\t", header=False, index=False)
    (folder / "panel.fam").write_bytes((SOURCE / "reference.fam").read_bytes())
    labels, rng = pd.read_csv(SOURCE / "reference.tsv", sep="\t")["population"], np.random.default_rng(0)
    shifts = np.arange(0, 8, 2, dtype=np.uint8)
    calls = (np.fromfile(SOURCE / "reference.bed", np.uint8)[3:, None] >> shifts & 3).reshape(len(bim), -1)
    with (folder / "panel.bed").open("wb") as bed:
        bed.write(b"\x6c\x1b\x01")
        for _ in range(copies):
            order = labels.index.to_series().groupby(labels).transform(rng.permutation).to_numpy()
            bed.write(np.bitwise_or.reduce(calls[:, order].reshape(-1, 4) << shifts, axis=1).tobytes())
    for name in studies:
        gwas = pd.read_csv(SOURCE / f"gwas/mid_dense.{name}.tsv.gz", sep="\t")
        gwas = gwas.assign(N=gwas["N"] * copies, BETA=gwas["BETA"] / copies**0.5, SE=gwas["SE"] / copies**0.5)
        tiled(gwas, copies).to_csv(folder / f"{name}.tsv", sep="\t", index=False, float_format="%.6g")
