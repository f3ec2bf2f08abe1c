"""A cohort in PLINK or BGEN files, as biobanks deliver it: the same people, and some of the variants in each file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import hail as hl
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..hail_io.genomes import place
from ..hail_io.sample_keys import Keys
from ..messages import warning
from ..variants.frames import KEY_COLUMNS, encode, flags, lookup, text
from ..variants.genome import Genome
from .cohorts import Cohort, finder
from .file_formats import FileLines, GenotypeFile
from .lines import CALLS, DOSAGES, MAX_PEOPLE, PANEL_DOSAGES, Coding, Lines, Part, Reordered, task_lines
from .on_disk import GenotypeRows
from .plink import stamps_of, unchanged_files
from .sample_files import Ids

Listing = tuple[pd.DataFrame, FileLines]


class FileCohort(Cohort):
    """People are in the order of the first file."""

    has_rsids = True

    def __init__(self, sources: Sequence[GenotypeFile], genome: Genome, name: str) -> None:
        self.name, self.genome, self._sources = name, genome, sources
        self._paths = [path for source in sources for path in source.paths]
        self._stamps = stamps_of(self._paths)
        self._contigs: dict[str, list[str]] = {}
        self._people = sources[0].people()
        if len(self._people.own) > MAX_PEOPLE:
            raise ValueError(f"at most {MAX_PEOPLE:,} people can be read at once: take them in batches")
        self._has_families = _repeats(self._people.own) and len(pc.unique(self._people.family)) > 1
        self._orders = [None, *(self._order_in(source.people()) for source in sources[1:])]
        self.n_people = len(self._people.own)

    @cached_property
    def keys(self) -> Keys:
        return Keys.of_text(({"fam_id": self._people.family} if self._has_families else {}) | {"s": self._people.own})

    @property
    def field(self) -> str:
        """What Hail would call the entries that are read."""
        return "GT" if self._coding(DOSAGES) == CALLS else "dosage"

    def unchanged(self) -> AbstractContextManager[None]:
        return unchanged_files(self._paths, self._stamps)

    @cached_property
    def dataset(self) -> hl.MatrixTable:
        mt = hl.utils.range_matrix_table(0, self.n_people, 1)
        people = hl.literal("\n".join(self.keys.lines.to_pylist())).split("\n")
        mt = mt.annotate_globals(people=people)
        return mt.key_cols_by(**hl.parse_json(mt.people[mt.col_idx], self.keys.dtype)).select_cols().select_globals()

    def variants(self) -> pd.DataFrame:
        """Those that lie on the genome."""
        listings = self._listings(self._coding(DOSAGES), lambda frame: frame["contig"].notna().to_numpy())
        return pd.concat([frame for frame, _ in listings], ignore_index=True)

    def lines(self, sites: pd.DataFrame, rsids: set[str], folder: str) -> Lines:
        is_at_site, names, coding = finder(sites, self.genome), text(list(rsids)), self._coding(DOSAGES)

        def is_wanted(frame: pd.DataFrame) -> np.ndarray:
            is_named = flags(pc.is_in(text(frame["rsid"]), names)) if rsids else False
            return (is_at_site(frame) | is_named) & frame["contig"].notna().to_numpy()

        lines = self._joined(self._without_repeats(list(self._listings(coding, is_wanted))), coding)
        frame = lines.frame.astype({"position": np.int32})
        return replace(lines, frame=frame if rsids else frame.drop(columns="rsid"))

    def panel_rows(
        self, cm: hl.Expression | None, folder: str, sites: pd.DataFrame | None = None
    ) -> tuple[pd.DataFrame, GenotypeRows]:
        coding = self._coding(PANEL_DOSAGES)
        listings = list(self._listings(coding, None if sites is None else finder(sites, self.genome)))
        in_place = [rows for _, rows in listings if isinstance(rows, GenotypeRows)]
        if in_place and all(order is None for order in self._orders):
            return pd.concat([frame for frame, _ in listings], ignore_index=True), GenotypeRows.concatenate(in_place)
        lines = self._joined(listings, coding)
        return lines.frame, lines.on_disk(folder)

    def contigs_among(self, contigs: list[str]) -> set[str]:
        if len(self._contigs) < len(self._sources):
            list(self._listings(self._coding(DOSAGES), lambda frame: np.zeros(len(frame), bool)))
        return {name for names in self._contigs.values() for name in names}

    def _coding(self, of_dosages: Coding) -> Coding:
        return of_dosages if any(source.has_dosages for source in self._sources) else CALLS

    def _listings(self, coding: Coding, is_wanted: Callable[[pd.DataFrame], np.ndarray] | None) -> Iterator[Listing]:
        """The wanted lines of each file, placed on the genome; or else all of them, as they are written."""
        for source in self._sources:
            frame, rows = source.read(coding)
            placed, outside = place(frame, self.genome, source.path)
            if outside.all():
                raise ValueError(
                    f"no variant of {source.path} lies on {self.genome}; its first is at {frame['contig'].iloc[0]}:"
                    f"{frame['position'].iloc[0]}. Pass its reference_genome, or None, or leave the file out"
                )
            self._contigs[source.path] = encode(placed["contig"])[1]
            if is_wanted is not None:
                kept = np.flatnonzero(is_wanted(placed))
                frame, rows = placed.take(kept), rows.take(kept)
            yield frame, rows

    def _without_repeats(self, listings: list[Listing]) -> list[Listing]:
        """A variant that several files have, as overlapping chunks do, is read from the first."""
        contigs = [name for frame, _ in listings for name in encode(frame["contig"])[1]]
        if len(set(contigs)) == len(contigs):
            return listings
        keys = pd.concat([frame[list(KEY_COLUMNS)].assign(file=i) for i, (frame, _) in enumerate(listings)])
        file, first = keys["file"].to_numpy(), keys.groupby(list(KEY_COLUMNS))["file"].transform("first").to_numpy()
        if (is_repeat := file != first).any():
            one, other = (self._sources[numbers[is_repeat.argmax()]].path for numbers in (first, file))
            warning(
                f"{is_repeat.sum():,} variants are in more than one file, such as {one} and {other}. "
                "Each is read from the first file that has it."
            )
        kept = (np.flatnonzero(~is_repeat[file == i]) for i in range(len(listings)))
        return [(frame.take(own), rows.take(own)) for (frame, rows), own in zip(listings, kept, strict=True)]

    def _joined(self, listings: list[Listing], coding: Coding) -> Lines:
        step = task_lines(sum(len(frame) for frame, _ in listings), self.n_people)
        parts, sizes = list[Part](), [0]
        for (frame, rows), source, order in zip(listings, self._sources, self._orders, strict=True):
            n_parts = min(len(frame), 1 if source.is_read_whole else -(-len(frame) // step))
            for start, stop in pairwise(np.linspace(0, len(frame), n_parts + 1).astype(int)):
                part = rows.take(slice(start, stop))
                parts.append(part if order is None else Reordered(part, order, coding))
                sizes.append(stop - start)
        frame = pd.concat([frame for frame, _ in listings], ignore_index=True)
        return Lines(frame, self.n_people, coding, parts, np.cumsum(sizes))

    def _order_in(self, other: Ids) -> np.ndarray | None:
        """Where each of the cohort's people stands in another file. None if that is where they stand in the first."""
        ours, theirs = (
            pc.binary_join_element_wise(ids.family, ids.own, pa.scalar(" ", ids.own.type))
            if self._has_families
            else ids.own
            for ids in (self._people, other)
        )
        if ours == theirs:
            return None
        order, first = lookup(ours, theirs), self._people.source
        if len(strangers := [*ours.filter(order < 0), *theirs.filter(lookup(theirs, ours) < 0)]):
            raise ValueError(
                f"the files must hold the same people, but {first} has {len(ours):,} and {other.source} has "
                f"{len(theirs):,}, and {len(strangers):,} are in only one, such as {strangers[0].as_py()!r}. Keep "
                "those whom all have, with plink2 --keep; or score the files apart, since chromosomes' scores add up"
            )
        if _repeats(ours) or _repeats(theirs):
            raise ValueError(
                f"{first} and {other.source} list their people differently, and some IDs are repeated, so they cannot "
                "be matched: give each person an ID of their own"
            )
        return order


def _repeats(ids: pa.Array) -> bool:
    return len(pc.unique(ids)) < len(ids)
