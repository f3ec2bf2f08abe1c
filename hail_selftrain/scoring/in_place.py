"""Cohorts whose calls are read where they lie, with no Hail pass over the entries, and the choice among all kinds."""

from itertools import pairwise
from typing import Any

import hail as hl
import numpy as np
import pandas as pd

from ..edge.genomes import place
from ..edge.tables import key_order
from ..engine import files
from ..formats.entries import Partition, partitions_of
from ..panel.internals import plink_reader
from ..panel.plink import Fileset, read_plink
from ..variants.frames import KEY_COLUMNS, encode
from ..variants.sites import Sites
from .genotypes import MAX_TASKS, TOO_MANY_PEOPLE, Cohort, DenseCohort, Lines, SparseCohort, export_lines, read_lines
from .internals import Stored, as_stored, some_partitions, source_of
from .lines import MAX_PEOPLE, InBed, InPartition

_TASK_LINES = 20_000
# Hail's index can skip rows within a partition, which pays for a few sites among very many rows.
_FEW_SITES, _ROWS_PER_SITE = 10_000, 100
_WORTH_A_JOIN = 2  # rows for each site; fewer are all listed


class PlinkCohort(DenseCohort):
    """The calls of `hl.import_plink` with the same rows and people, which are read in place."""

    def __init__(self, call_expr: hl.Expression, reader: Any) -> None:
        super().__init__(call_expr)
        frame, self._bed = read_plink(
            Fileset.of_reader(reader),
            use_cm=False,
            a2_reference=reader.a2_reference,
            contig_recoding=reader.contig_recoding,
        )
        self._frame = place(frame.fillna({"ref": "", "alt": ""}), self.genome, reader.bim)[0]

    def lines(self, sites: pd.DataFrame, rsids: set[str], folder: str) -> Lines:
        frame, bed = self._frame, self._bed
        if not rsids:
            wanted = Sites.of(sites, self.genome)
            rows = np.flatnonzero(wanted.by_position(frame, wanted.contig_codes(frame, self.genome)) >= 0)
            frame, bed = frame.drop(columns="rsid").iloc[rows], bed.take(rows)
        starts = np.linspace(0, len(bed), min(-(-len(bed) // _TASK_LINES), MAX_TASKS) + 1).astype(int)
        sources = [InBed(bed.take(slice(start, stop))) for start, stop in pairwise(starts)]
        return Lines(frame, bed.n_people, sources, starts)

    def contigs_among(self, contigs: list[str]) -> set[str]:
        return set(encode(self._frame["contig"])[1])


class NativeCohort(DenseCohort):
    """Calls as `hl.read_matrix_table` gave them, for some or all rows and people. Hail reads only the keys."""

    def __init__(self, call_expr: hl.Expression, stored: Stored) -> None:
        super().__init__(call_expr)
        self._stored = stored

    def lines(self, sites: pd.DataFrame, rsids: set[str], folder: str) -> Lines:
        return self._in_place(sites, rsids, f"{folder}/keys") or super().lines(sites, rsids, folder)

    def _in_place(self, sites: pd.DataFrame, rsids: set[str], folder: str) -> Lines | None:
        path = files.local_path(
            files.as_hail_reads(self._stored.path)
        )  # elsewhere, only Hail is sure to have the access
        if path is None or self._with_field is not self.dataset or not (partitions := partitions_of(path, self._field)):
            return None
        numbers = list(range(len(partitions))) if rsids else self._holding(partitions, sites)
        starts = np.cumsum([0, *(partitions[number].n_rows for number in numbers)])
        if not starts[-1] or (not rsids and len(sites) < min(_FEW_SITES, starts[-1] / _ROWS_PER_SITE)):
            return None
        if (kept := self._people()) is None:
            return None
        if (n_people := int(kept.sum())) > MAX_PEOPLE:
            raise ValueError(TOO_MANY_PEOPLE)

        rows = (
            some_partitions(self._stored.dataset.rows(), numbers).select_globals().select(rsid="").add_index("number")
        )
        if joined := self._stored.lacks_rows or bool(rsids):
            own = (self.dataset if rsids else self._near(self.dataset, sites)).rows()
            rows = rows.annotate(rsid=own.select(rsid=hl.or_else(own.rsid, "") if rsids else "")[rows.key].rsid)
            rows = rows.filter(hl.is_defined(rows.rsid))
        rows = (rows if starts[-1] < _WORTH_A_JOIN * len(sites) else self._wanted(rows, sites, rsids)).key_by()
        exported = export_lines(rows, folder, lambda allele: {"row": rows.number, "allele": allele})
        frame = read_lines(exported, "row", "allele")[0]
        if joined and frame.duplicated(list(KEY_COLUMNS)).any():  # their keys cannot tell which of them is meant
            return None
        row, allele = frame["row"].to_numpy(), frame["allele"].to_numpy()
        bounds = np.searchsorted(row, starts)
        sources = [
            InPartition(partitions[number], row[start:stop] - first, allele[start:stop], kept)
            for number, first, (start, stop) in zip(numbers, starts[:-1], pairwise(bounds), strict=True)
        ]
        return Lines(frame, n_people, sources, bounds)

    def _people(self) -> np.ndarray | None:
        """Which of the stored people the dataset has, or None if their keys cannot tell."""
        if not self._stored.lacks_people:
            return np.ones(self._stored.dataset.count_cols(), bool)
        tables = (
            mt.select_cols(_key=hl.json(mt.col_key)).key_cols_by().cols() for mt in (self._stored.dataset, self.dataset)
        )
        stored, own = (table["_key"].collect() for table in tables)
        kept = pd.Index(stored).isin(own)
        return kept if kept.sum() == len(own) else None

    def _holding(self, partitions: list[Partition], sites: pd.DataFrame) -> list[int]:
        """The partitions whose bounds take in any of the sites."""
        first, last = (pd.DataFrame([partition.bounds[end] for partition in partitions]) for end in range(2))
        loci = pd.concat([first, sites[["contig", "position"]], last], ignore_index=True).assign(ref="", alt="")
        order, count = key_order(loci, self.genome), len(partitions)
        seen = np.empty(len(order), int)
        seen[order] = np.cumsum((order >= count) & (order < count + len(sites)))
        return np.flatnonzero(seen[-count:] > seen[:count]).tolist()


def cohort_of(genotypes: hl.Expression | hl.vds.VariantDataset) -> Cohort:
    if isinstance(genotypes, hl.vds.VariantDataset):
        return SparseCohort(genotypes)
    if not isinstance(genotypes, hl.Expression):
        raise ValueError(
            "genotypes must be an entry expression, such as mt.GT or mt.DS, or a VariantDataset, "
            f"found {type(genotypes).__name__}"
        )
    dataset = source_of(genotypes)[0]
    if isinstance(dataset, hl.MatrixTable) and genotypes.dtype == hl.tcall:
        if (reader := plink_reader(dataset, genotypes)) is not None:
            return PlinkCohort(genotypes, reader)
        if (stored := as_stored(dataset)) is not None:
            return NativeCohort(genotypes, stored)
    return DenseCohort(genotypes)
