"""The LD of one segment of a panel, in the three roles that self-training needs kept apart.

A small panel is held as genotypes, and its LD computed on demand. A large or imported one is held as a band and some
held-out rows, so that fitting never costs more for more people.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..compiler.jit import kernel
from ..genotypes.on_disk import GenotypeRows
from ..genotypes.packed import Genotypes
from .band import Band, Correlations
from .frequencies import HOP, reweight_people
from .many_people import accumulate
from .packed_band import factor_block, lengthen, pack, row_starts, shorten, simulate_people, unpack
from .privacy import model_factor
from .regions import MANY_PEOPLE, SEGMENT_VARIANTS, block_coordinate, short_taper_length, taper_length
from .rounded import RoundedPeople
from .split import NOISE_ROWS, Group, Split, rotation

MAX_PEOPLE_AS_GENOTYPES, MAX_RELATIVES_AS_GENOTYPES = 1200, MANY_PEOPLE

_CACHED_VALUES = 1 << 18


def n_set_aside(n_people: int) -> int:
    """People kept out of the fits: the noise, and a fifth of the panel, 400 at most, to judge scores' variances."""
    return NOISE_ROWS + min(n_people // 5, 400)


@dataclass(frozen=True, eq=False)
class Segment(ABC):
    coordinate: np.ndarray
    n_ref: int

    @property
    def n_variants(self) -> int:
        return len(self.coordinate)

    @property
    @abstractmethod
    def individual_level(self) -> bool:
        """Whether the segment could show who was in the panel."""

    @property
    def has_genotypes(self) -> bool:
        """Whether `correlations` are known at any distance, and not only within the taper's reach."""
        return False

    @abstractmethod
    def correlations(self, rows: np.ndarray, frequency_gap: np.ndarray | None = None) -> Correlations:
        """The whole panel's untapered LD among `rows`.

        `frequency_gap` is the GWAS's mean genotype less the panel's, in SDs; genotypes are weighted to close it.
        """

    def band(self, rows: np.ndarray, frequency_gap: np.ndarray | None = None) -> Band:
        return Band.tapered(self.correlations(rows, frequency_gap), self.coordinate[rows])

    @abstractmethod
    def split(self, rows: np.ndarray, seed: int) -> Split:
        """The panel split three ways among `rows`. Every segment and seed sets the same people aside."""

    def unsplit(self, rows: np.ndarray, seed: int) -> Split:
        """Every role from the same people, which suits a GWAS of those very people: its noise has exactly their LD."""
        people = self.people(rows)
        mixing = np.linalg.qr(np.random.default_rng(seed).standard_normal((people.shape[1], NOISE_ROWS)))[0]
        return Split(self.band(rows), self.n_ref, people @ mixing.astype(np.float32), [Group.of(people)])

    @abstractmethod
    def people(self, rows: np.ndarray) -> np.ndarray:
        """As many columns like those of `Split.held_out` as there are, for a score that was not fitted here."""


@dataclass(frozen=True, eq=False)
class StoredSegment(Segment):
    """The LD of one population."""

    @property
    def taper_length(self) -> float:
        """The distance in ρ that is 1 on `coordinate`."""
        return short_taper_length(self.n_ref)

    @staticmethod
    def from_rows(
        rows: GenotypeRows, coordinate: np.ndarray, basis: np.ndarray | None, related: bool = False
    ) -> "StoredSegment":
        """Of any number of people."""
        if (n := rows.n_people) <= MANY_PEOPLE:
            return StoredSegment.from_genotypes(rows.read(), coordinate, basis, related)
        coordinate, basis = coordinate - coordinate[0], np.empty((n, 0), np.float32) if basis is None else basis
        upper, aside = accumulate(rows, coordinate, basis, _choose_people(n)[0])
        return _LargeSegment(coordinate, n, upper, aside, True, taper_length(n))

    @staticmethod
    def from_genotypes(
        genotypes: Genotypes, coordinate: np.ndarray, basis: np.ndarray | None, related: bool = False
    ) -> "StoredSegment":
        """`related` people have LD beyond any band, so more of them are kept as genotypes."""
        basis = np.empty((genotypes.n_people, 0)) if basis is None else basis
        segment = _GenotypeSegment(coordinate - coordinate[0], genotypes.n_people, genotypes, basis.astype(np.float32))
        most = MAX_RELATIVES_AS_GENOTYPES if related else MAX_PEOPLE_AS_GENOTYPES
        return segment if genotypes.n_people <= most else segment.banded()

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray]) -> "StoredSegment":
        coordinate, n_ref = arrays["coordinate"], int(arrays["n_ref"])
        if "aside" in arrays:
            others = arrays["aside"], bool(arrays["real_people"]), float(arrays.get("length", 0))
            if "upper" in arrays:
                return _BandSegment(coordinate, n_ref, arrays["upper"], *others)
            return _LargeSegment(coordinate, n_ref, lengthen(arrays["short"], arrays["large"]), *others)
        return _GenotypeSegment(coordinate, n_ref, Genotypes.from_arrays(arrays), arrays["basis"])

    @abstractmethod
    def to_arrays(self) -> dict[str, np.ndarray]: ...

    @abstractmethod
    def divide(self, rows: np.ndarray) -> tuple[Correlations, int, np.ndarray]:
        """The LD of the people who are left for fitting, their number, and the genotypes of those set aside."""

    def split(self, rows: np.ndarray, seed: int) -> Split:
        correlations, n_ref, aside = self.divide(rows)
        noise, mixing = rotation(aside.shape[1], seed)
        group = Group.of(aside, mixing, correlations if isinstance(correlations, RoundedPeople) else None)
        return Split(Band.tapered(correlations, self.coordinate[rows]), n_ref, aside @ noise, [group])

    def shareable(self, key: int) -> "StoredSegment":
        """A copy with no individual-level data: a sparse model of its LD, and people simulated from that alone."""
        rng = np.random.default_rng(key)
        factor = model_factor(self._untapered(), self.coordinate, self.n_ref, rng)
        aside = simulate_people(factor, self.n_ref, n_set_aside(self.n_ref), rng).astype(np.float16)
        upper = pack(_correlations_of(factor), self.coordinate)
        return _BandSegment(self.coordinate, self.n_ref, upper, aside, False, self.taper_length)

    @abstractmethod
    def _untapered(self) -> Correlations:
        """The correlations of all the variants, which are known at least within the taper's reach."""


@dataclass(frozen=True, eq=False)
class _GenotypeSegment(StoredSegment):
    genotypes: Genotypes
    basis: np.ndarray

    @property
    def individual_level(self) -> bool:
        return True

    def to_arrays(self) -> dict[str, np.ndarray]:
        own = {"coordinate": self.coordinate, "n_ref": np.array(self.n_ref), "basis": self.basis}
        return own | self.genotypes.to_arrays()

    @property
    def has_genotypes(self) -> bool:
        return True

    def correlations(self, rows: np.ndarray, frequency_gap: np.ndarray | None = None) -> Correlations:
        rounded, roots = RoundedPeople(len(rows), self.n_ref), None
        for run in _runs(len(rows), self.n_ref):
            ahead = slice(run.start, run.stop + HOP * (frequency_gap is not None))
            people = self.genotypes.padded(rows[ahead], self.basis)
            if frequency_gap is not None:
                roots = reweight_people(people, self.n_ref, frequency_gap[ahead], run.stop - run.start, roots)
            rounded.hold(run.start, people[: run.stop - run.start], np.arange(self.n_ref))
        return rounded

    def divide(self, rows: np.ndarray) -> tuple[Correlations, int, np.ndarray]:
        (aside, rest), kept = _choose_people(self.n_ref), np.empty((len(rows), n_set_aside(self.n_ref)), np.float32)
        rounded, chosen = RoundedPeople(len(rows), len(rest)), np.arange(len(rest))
        chosen[aside[aside < len(rest)]] = rest[rest >= len(rest)]  # the last people fill the gaps
        for run in _runs(len(rows), self.n_ref):
            people = self.genotypes.padded(rows[run], self.basis)
            rounded.hold(run.start, people, chosen)
            _take_columns(people, aside.astype(np.uint32), kept[run])
        return rounded, len(rest), kept

    def people(self, rows: np.ndarray) -> np.ndarray:
        return self.genotypes.standardised(rows, self.basis)

    def banded(self) -> "_BandSegment":
        rows = np.arange(self.n_variants)
        upper, aside = pack(self.correlations(rows), self.coordinate), self.divide(rows)[2].astype(np.float16)
        return _BandSegment(self.coordinate, self.n_ref, upper, aside, real_people=True)

    def _untapered(self) -> Correlations:
        return _correlations_of(self.genotypes.standardised(None, self.basis))


@dataclass(frozen=True, eq=False)
class _BandSegment(StoredSegment):
    """`upper` holds each variant's untapered correlations with the later ones within the taper's reach.

    The taper's `length` is 0 where it is the short one.
    """

    upper: np.ndarray
    aside: np.ndarray
    real_people: bool
    length: float = 0

    @property
    def taper_length(self) -> float:
        return self.length or super().taper_length

    @property
    def individual_level(self) -> bool:
        return self.real_people

    def to_arrays(self) -> dict[str, np.ndarray]:
        fields = ("coordinate", "n_ref", "upper", "aside", "real_people", "length")
        return {name: np.asarray(getattr(self, name)) for name in fields}

    def correlations(self, rows: np.ndarray, frequency_gap: np.ndarray | None = None) -> Correlations:
        starts = row_starts(self.coordinate)
        return lambda a, b: unpack(self.upper, starts, rows[a], rows[b])

    def divide(self, rows: np.ndarray) -> tuple[Correlations, int, np.ndarray]:
        aside, whole = self.aside[rows].astype(np.float32), self.correlations(rows)
        left = 1 - np.einsum("ij,ij->i", aside, aside) / self.n_ref
        # A variant carried only by people set aside is left with rounding error, and counts as unlinked.
        scale = np.where(left > 0.05, np.maximum(left, 0.05) ** -0.5, 0).astype(np.float32)
        scaled = aside * (scale / np.float32(np.sqrt(self.n_ref)))[:, None]

        def correlations(a: slice, b: slice) -> np.ndarray:
            return whole(a, b) * scale[a, None] * scale[b] - scaled[a] @ scaled[b].T

        return correlations, self.n_ref - aside.shape[1], aside

    def people(self, rows: np.ndarray) -> np.ndarray:
        return self.aside[rows].astype(np.float32)

    def _untapered(self) -> Correlations:
        return self.correlations(np.arange(self.n_variants))


@dataclass(frozen=True, eq=False)
class _LargeSegment(_BandSegment):
    """The people set aside are too few to be missed, so the band is that of the others, and serves every fit."""

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = super().to_arrays()
        arrays["short"], arrays["large"] = shorten(arrays.pop("upper"))
        return arrays

    def divide(self, rows: np.ndarray) -> tuple[Correlations, int, np.ndarray]:
        return self.correlations(rows), self.n_ref - self.aside.shape[1], self.people(rows)


def segments_from_blocks(blocks: Iterable[np.ndarray], n_ref: int, key: int) -> Iterator[StoredSegment]:
    """Group one contig's dense LD blocks, in order, into segments. `key` tells contigs' random draws apart."""
    rng = np.random.default_rng(key)
    group: list[tuple[np.ndarray, np.ndarray]] = []
    size = 0
    for block in blocks:
        if group and size + len(block) > SEGMENT_VARIANTS:
            yield _join_blocks(group, n_ref, rng)
            group, size = [], 0
        if len(block):
            group.append((block, block_coordinate(block, n_ref)))
            size += len(block)
    if group:
        yield _join_blocks(group, n_ref, rng)


def _join_blocks(
    blocks: Iterable[tuple[np.ndarray, np.ndarray]], n_ref: int, rng: np.random.Generator
) -> StoredSegment:
    """A segment from blocks of LD and their coordinates, with simulated people to set aside."""
    uppers, asides, coordinates, start = [], [], [], 0.0
    for block, coordinate in blocks:
        factor = factor_block(block, n_ref)
        # Rounding on this grid is exact, so a block's reach is the same wherever in the segment it lies.
        coordinates.append(start + np.round((coordinate - coordinate[0]) * 2**30) / 2**30)
        uppers.append(pack(_correlations_of(factor), coordinates[-1]))
        asides.append(simulate_people(factor, n_ref, n_set_aside(n_ref), rng).astype(np.float16))
        start = coordinates[-1][-1] + 1
    return _BandSegment(np.concatenate(coordinates), n_ref, np.concatenate(uppers), np.concatenate(asides), False)


def _correlations_of(values: np.ndarray) -> Correlations:
    """Cosines between rows, which are rescaled in place."""
    length = np.sqrt(np.einsum("ij,ij->i", values, values))
    values *= np.where(length > 0.01, 1 / np.maximum(length, 0.01), 0)[:, None]
    return lambda a, b: values[a] @ values[b].T


def _runs(size: int, n_people: int) -> list[slice]:
    """Of rows that fit in the processor's cache."""
    step = HOP * max(_CACHED_VALUES // (HOP * n_people), 4)
    return [slice(top, min(top + step, size)) for top in range(0, size, step)]


@kernel
def _take_columns(values: np.ndarray, columns: np.ndarray, taken: np.ndarray) -> None:
    for i in range(len(values)):
        for j in range(len(columns)):
            taken[i, j] = values[i, columns[j]]


@lru_cache(maxsize=32)
def _choose_people(n_people: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole people are set aside: a rotation of all of them would tie a rare variant's noise to its fitted LD."""
    order = np.random.default_rng([0, n_people]).permutation(n_people)
    return np.sort(order[: n_set_aside(n_people)]), np.sort(order[n_set_aside(n_people) :])
