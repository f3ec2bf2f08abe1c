"""Between `Genome` and Hail's reference genomes."""

from collections.abc import Sequence
from typing import Any

import hail as hl
import numpy as np
import pandas as pd
import pyarrow as pa

from ..engine.session import hail_backend
from ..variants.frames import TEXT, encode, floats
from ..variants.genome import Genome
from .internals import BUILT_IN, built_in_lengths

_PLAIN_LOCUS = hl.tstruct(contig=hl.tstr, position=hl.tint32)
_OTHER_BUILD = {"GRCh37": "GRCh38", "GRCh38": "GRCh37"}
MAX_POSITION = 2**31 - 1


def genome_of(locus_dtype: hl.HailType) -> Genome:
    if isinstance(locus_dtype, hl.tlocus):
        return resolve_genome(locus_dtype.reference_genome)
    if locus_dtype == _PLAIN_LOCUS:
        return Genome(None)
    raise ValueError(f"'locus' must have type locus or {_PLAIN_LOCUS}, found {locus_dtype}")


def resolve_genome(reference_genome: Any) -> Genome:
    """What a `reference_genome` argument means: "default", a name, a `ReferenceGenome` or None."""
    if reference_genome is None:
        return Genome(None)
    if isinstance(reference_genome, Genome):
        return reference_genome
    reference = reference_genome
    if hail_backend() is None and isinstance(reference, str) and reference in ("default", *BUILT_IN):
        return Genome(BUILT_IN[0] if reference == "default" else reference)  # as Hail would say, once started
    if isinstance(reference, str):
        reference = _known_reference(reference)
    if not isinstance(reference, hl.ReferenceGenome):
        raise ValueError(
            f"unknown reference genome {reference_genome!r}: give 'GRCh37' (hg19), 'GRCh38' (hg38), "
            "a hail.ReferenceGenome, or None for no genome"
        )
    if reference.name in BUILT_IN:
        return Genome(reference.name)
    return Genome(
        reference.name,
        tuple(reference.lengths),  # the order in which Hail sorts them
        tuple(reference.lengths.values()),
        tuple(reference.x_contigs),
        tuple(reference.y_contigs),
        tuple(reference.mt_contigs),
        tuple((region.start.contig, region.start.position, region.end.position) for region in reference.par),
    )


def locus_type(genome: Genome) -> hl.HailType:
    """The type of the genome's loci. A custom genome that this session lacks is declared to Hail."""
    if genome.name is None:
        return _PLAIN_LOCUS
    reference = _known_reference(genome.name)
    if reference is None:
        sex_contigs = list(genome.x_contigs), list(genome.y_contigs), list(genome.mt_contigs)
        lengths = dict(zip(genome.contigs, genome.lengths, strict=True))
        reference = hl.ReferenceGenome(genome.name, list(genome.contigs), lengths, *sex_contigs, list(genome.par))
    elif resolve_genome(reference) != genome:
        raise ValueError(
            f"this session's reference genome {genome.name!r} differs from the one that the data were made with: "
            "give yours another name"
        )
    return hl.tlocus(reference)


def contig_lengths(genome: Genome, wanted: Sequence[str] | None = None) -> dict[str, int]:
    """The genome's contigs in Hail's order, or at least those `wanted`, however they are spelt. No genome has none."""
    if wanted is not None and genome.is_human and -1 not in genome.find_contigs(wanted, genome.chromosomes):
        return genome.chromosomes  # which spares a search of Hail's jar
    if genome.name in BUILT_IN and hail_backend() is None and (lengths := built_in_lengths(genome.name)):
        return lengths
    return {} if genome.name is None else locus_type(genome).reference_genome.lengths


def place(frame: pd.DataFrame, genome: Genome, source: str) -> tuple[pd.DataFrame, np.ndarray]:
    """The frame with contigs named as the genome names them, and a mask of the rows that lie outside the genome.

    Rows without a position are left so. Positions that belong to the other human build are refused.
    """
    codes, names = encode(frame["contig"])
    position = floats(frame, "position")
    located = (codes >= 0) & ~np.isnan(position)
    outside = located & ~_inside(codes, names, position, genome)
    if genome.name in _OTHER_BUILD and outside.any():
        other = Genome(_OTHER_BUILD[genome.name])
        inside_other = _inside(codes, names, position, other)
        telling = np.flatnonzero(outside & inside_other)
        if len(telling) > np.count_nonzero(located & ~outside & ~inside_other):
            raise ValueError(
                f"{source} has a variant at {names[codes[telling[0]]]}:{position[telling[0]]:.0f}, which exists in "
                f"{other} but not in {genome}: pass reference_genome={other.name!r}"
            )
    if genome.name is not None:
        contigs = list(contig_lengths(genome, names))
        names = [contigs[i] for i in genome.find_contigs(names, contigs)]
    unplaced = ~located | outside
    whole = np.where(unplaced, 0, position).astype(np.int32)
    placed = frame.copy(deep=False)
    placed["contig"] = pd.array(pa.array(names, pa.large_string()).take(pa.array(codes, mask=unplaced)), dtype=TEXT)
    placed["position"] = pd.arrays.IntegerArray(whole, unplaced) if unplaced.any() else whole
    return placed, outside


def _known_reference(name: str) -> hl.ReferenceGenome | None:
    try:
        return hl.get_reference(name)
    except KeyError:
        return None


def _inside(codes: np.ndarray, names: list[str], position: np.ndarray, genome: Genome) -> np.ndarray:
    lengths = contig_lengths(genome, names)
    if genome.name is None:
        return (position >= 0) & (position <= MAX_POSITION)
    limits = np.array([*lengths.values(), 0])[[*genome.find_contigs(names, lengths), -1]]
    return (position >= 1) & (position <= limits[codes])
