"""PLINK 1 binary files, read in place."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..engine import files
from ..variants.frames import encode, flags, make_frame
from .rows import GenotypeRows
from .text import Words, read_lines

_MAGIC = b"\x6c\x1b\x01"
_BIM_COLUMNS = ("contig", "ID", "cM", "position", "allele1", "allele2")


class Fileset(NamedTuple):
    bed: str
    bim: str
    fam: str

    @classmethod
    def beside(cls, path: str) -> "Fileset":
        """The three files, given one of them or the name that they share."""
        prefix = path[:-4] if path.endswith((".bed", ".bim", ".fam")) else path
        return cls(f"{prefix}.bed", f"{prefix}.bim", f"{prefix}.fam")

    @classmethod
    def of_reader(cls, reader: Any) -> "Fileset":
        """The files behind `hl.import_plink`."""
        return cls(*map(files.as_hail_reads, (reader.bed, reader.bim, reader.fam)))

    def n_people(self) -> int:
        return int(flags(pc.not_equal(read_lines(self.fam), "")).sum())


def read_plink(
    fileset: Fileset, *, use_cm: bool, a2_reference: bool = True, contig_recoding: Mapping[str, str] | None = None
) -> tuple[pd.DataFrame, GenotypeRows]:
    """The variants of the .bim file, and where their calls lie. Allele 1 is alt unless `a2_reference` is off."""
    bim = Words(fileset.bim, _BIM_COLUMNS)
    rows = GenotypeRows(
        (files.resolve(fileset.bed),),
        np.zeros(len(bim), np.int32),
        np.arange(len(bim)),
        fileset.n_people(),
        offset=len(_MAGIC),
        swapped=not a2_reference,
    )
    with files.open_file(fileset.bed) as stream:
        magic = stream.read(len(_MAGIC))
        stream.seek(0, os.SEEK_END)
        size = stream.tell()
    if magic != _MAGIC:
        raise ValueError(f"{fileset.bed} is not a variant-major PLINK 1 .bed file: write one with plink2 --make-bed")
    if size != (expected := len(_MAGIC) + len(rows) * rows.row_bytes):
        raise ValueError(
            f"{fileset.bed} has {size:,} bytes, but {len(rows):,} variants of {rows.n_people:,} people take "
            f"{expected:,}: it is cut short, or does not belong with its .bim and .fam files"
        )
    codes, names = encode(bim.text("contig"))
    ref, alt = ("allele2", "allele1") if a2_reference else ("allele1", "allele2")
    columns = {
        "contig": pa.array([(contig_recoding or {}).get(name, name) for name in names]).take(codes),
        "position": bim.numbers("position", whole=True),
        "ref": _without(bim.text(ref), "0", "."),
        "alt": _without(bim.text(alt), "0", "."),
        "rsid": _without(bim.text("ID"), "."),
    }
    return make_frame(columns | ({"cm": bim.numbers("cM")} if use_cm else {})), rows


def _without(words: pa.Array, *missing: str) -> pa.Array:
    return pc.if_else(pc.is_in(words, pa.array(missing, words.type)), None, words)
