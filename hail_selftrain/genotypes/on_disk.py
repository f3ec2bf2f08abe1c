"""Packed genotypes left in their files, so that tasks read only the variants that they need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from ..engine import files
from .packed import Genotypes, Rows

RUN_BYTES = 1 << 23  # read or parsed at a time
_SKIP_BYTES = 1 << 16  # a shorter gap is cheaper to read than to seek over
_RUN_UNIT = 32  # lines that scoring takes together


def run_length(line_bytes: int) -> int:
    """How many lines to read at a time."""
    return round(RUN_BYTES / line_bytes / _RUN_UNIT) * _RUN_UNIT or max(1, RUN_BYTES // line_bytes)


@dataclass(frozen=True, eq=False)
class GenotypeRows:
    """Variant i is row ``row[i]`` of the file ``paths[file[i]]``, in which rows start at byte `offset`.

    Files hold `n_stored` people, of whom `people` are used (None for all). `swapped` calls count the other allele.
    """

    paths: tuple[str, ...]
    file: np.ndarray
    row: np.ndarray
    n_stored: int
    dosages: bool = False
    offset: int = 0
    swapped: bool = False
    people: np.ndarray | None = None

    @classmethod
    def concatenate(cls, each: Sequence[GenotypeRows]) -> GenotypeRows:
        """The variants of files that hold the same people in the same way."""
        firsts = np.cumsum([0, *(len(rows.paths) for rows in each)])
        file = np.concatenate([rows.file + first for rows, first in zip(each, firsts, strict=False)]).astype(np.int32)
        paths = tuple(path for rows in each for path in rows.paths)
        return replace(each[0], paths=paths, file=file, row=np.concatenate([rows.row for rows in each]))

    def __len__(self) -> int:
        return len(self.row)

    @property
    def n_people(self) -> int:
        return self.n_stored if self.people is None else len(self.people)

    @property
    def row_bytes(self) -> int:
        return self.n_stored if self.dosages else -(-self.n_stored // 4)

    def take(self, rows: Rows) -> GenotypeRows:
        is_used = np.bincount(file := self.file[rows], minlength=len(self.paths)) > 0
        paths, numbers = tuple(compress(self.paths, is_used)), np.cumsum(is_used, dtype=np.int32) - 1
        return replace(self, paths=paths, file=numbers[file], row=self.row[rows])

    def take_people(self, people: np.ndarray) -> GenotypeRows:
        if len(people) == self.n_people:
            return self
        return replace(self, people=people if self.people is None else self.people[people])

    def runs(self) -> list[GenotypeRows]:
        """These variants, in pieces of bounded size."""
        step = run_length(self.row_bytes)
        return [self.take(slice(start, start + step)) for start in range(0, len(self), step)]

    def read(self) -> Genotypes:
        if self.people is not None and len(self) > run_length(self.row_bytes):  # everyone else may be far more
            return Genotypes.concatenate([run.read() for run in self.runs()])
        packed = np.empty((len(self), self.row_bytes), np.uint8)
        for file, path in enumerate(self.paths):
            with files.open_file(path) as stream:
                for targets in self._spans(file):
                    first, count = int(self.row[targets[0]]), int(np.ptp(self.row[targets])) + 1
                    stream.seek(self.offset + first * self.row_bytes)
                    is_whole = (np.diff(targets) == 1).all() and (np.diff(self.row[targets]) == 1).all()
                    span = packed[targets[0] :][:count] if is_whole else np.empty((count, self.row_bytes), np.uint8)
                    if stream.readinto(span.reshape(-1).data) != span.size:  # type: ignore[attr-defined]
                        raise ValueError(f"{path} is cut short, or was changed while it was being read")
                    if not is_whole:
                        packed[targets] = span[self.row[targets] - first]
        genotypes = Genotypes(packed, self.n_stored, self.dosages)
        genotypes = genotypes if self.people is None else genotypes.take_people(self.people)
        return genotypes.swap_alleles() if self.swapped else genotypes

    def read_lines(self, lines: np.ndarray) -> Iterator[np.ndarray]:
        return (run.read().packed for run in self.take(lines).runs())

    def _spans(self, file: int) -> Iterator[np.ndarray]:
        """The variants in one file, in groups that a single bounded read covers."""
        targets = np.flatnonzero(self.file == file)
        targets = targets[np.argsort(self.row[targets], kind="stable")]
        at = self.row[targets].astype(np.int64) * self.row_bytes
        apart = (np.diff(at) > _SKIP_BYTES + self.row_bytes) | (np.diff(at // RUN_BYTES) > 0)
        yield from np.split(targets, np.flatnonzero(apart) + 1)
