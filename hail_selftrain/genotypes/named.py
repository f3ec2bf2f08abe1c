"""Genotypes that are named by paths and patterns: which files those are, on which build, and what opens them."""

import os
from collections.abc import Iterable
from typing import Any

import hail as hl

from ..engine import files
from ..hail_io.genomes import contig_lengths, resolve_genome
from ..hail_io.sample_keys import Keys
from ..hail_io.sources import MAX_FILES, _expand
from ..messages import warning
from ..variants.genome import Genome
from .bgen_files import BgenFile
from .delivered import FileCohort
from .file_formats import GenotypeFile
from .pgen_files import PgenFile
from .plink import BedFile
from .vcf_header import stated_lengths

_FORMATS = {".bed": "PLINK 1", ".pgen": "PLINK 2", ".bgen": "BGEN", ".mt": "MatrixTable", ".vds": "VariantDataset"}
_FORMATS |= dict.fromkeys([".vcf", ".vcf.gz", ".vcf.bgz"], "VCF")
_COMPANIONS = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".pvar.zst": ".pgen", ".psam": ".pgen"}
_BGZIP = b"\x1f\x8b\x08\x04"
_CONTIG_NAMES = [*map(str, range(1, 27)), "X", "Y", "XY", "PAR1", "PAR2", "M", "MT"]


def is_named(genotypes: Any) -> bool:
    return isinstance(genotypes, str | os.PathLike | list | tuple)


def open_named(
    genotypes: Any, reference_genome: Any, sample_file: files.AnyPath | None, presumed: Genome | None
) -> FileCohort | hl.MatrixTable | hl.vds.VariantDataset:
    """`presumed` is the genome of files that state none, if `reference_genome` is left at "default"."""
    paths = genotype_paths(genotypes)
    kind = _format_of(paths[0])
    if sample_file is not None and kind != "BGEN":
        raise ValueError(f"'sample_file' names the people of BGEN files, and {paths[0]} is not one")
    if kind in ("MatrixTable", "VariantDataset"):
        return _read_native(paths, kind)
    if kind == "VCF":
        return _import_vcfs(paths, _genome({path: stated_lengths(path) for path in paths}, reference_genome, presumed))
    sources: list[GenotypeFile] = [
        *(_bgen_files(paths, sample_file) if kind == "BGEN" else map(BedFile if kind == "PLINK 1" else PgenFile, paths))
    ]
    genome = _genome({source.path: source.contig_lengths() for source in sources}, reference_genome, presumed)
    return FileCohort(sources, genome, paths[0] + (f" and {len(paths) - 1} more" if len(paths) > 1 else ""))


def genotype_paths(genotypes: Any) -> list[str]:
    """The files, all of one format, that a path, a prefix, a pattern in the last part or a list of these names."""
    patterns = list(genotypes) if isinstance(genotypes, list | tuple) else [genotypes]
    if not patterns or not all(isinstance(pattern, str | os.PathLike) for pattern in patterns):
        raise ValueError("a list of genotypes must hold one or more paths: join MatrixTables with union_rows")
    paths = list(dict.fromkeys(path for pattern in patterns for path in _matching(files.resolve(pattern))))
    if len(paths) > MAX_FILES:
        raise ValueError(f"{len(paths):,} files were named, more than the limit of {MAX_FILES:,}")
    if other := next((path for path in paths if _format_of(path) != _format_of(paths[0])), None):
        raise ValueError(f"{paths[0]} and {other} are of different formats: name those of one, with their ending")
    return paths


def _format_of(path: str) -> str | None:
    return next((name for ending, name in _FORMATS.items() if path.endswith(ending)), None)


def _matching(pattern: str) -> list[str]:
    for companion, ending in _COMPANIONS.items():
        if pattern.endswith(companion):
            pattern = pattern.removesuffix(companion) + ending
    completed = [] if _format_of(pattern) else [pattern + ending for ending in (".pgen", ".bed", ".bgen")]
    if found := list(filter(files.exists, completed)) or list(filter(_format_of, _expand(pattern))):
        return found
    cure = ": name the files in a folder with a pattern, such as 'chr*.pgen'" if files.is_folder(pattern) else ""
    raise ValueError(f"{pattern} names no genotypes, whose names end in {', '.join(_FORMATS)}{cure}")


def _genome(lengths: dict[str, dict[str, int]], reference_genome: Any, presumed: Genome | None) -> Genome:
    """From the lengths of contigs that each file states."""
    stated = {build: path for path, own in lengths.items() for build in _builds(own)}
    if isinstance(reference_genome, str) and reference_genome == "default":
        if len(stated) > 1:
            raise ValueError(
                f"{' and '.join(f'{path} is on {build}' for build, path in stated.items())}, by their headers: "
                "use files of one build, or pass reference_genome if a header is wrong"
            )
        return resolve_genome(next(iter(stated), presumed or reference_genome))
    genome = resolve_genome(reference_genome)
    for build, path in stated.items():
        if genome.is_human and build != genome.name:
            warning(f"{path} says {build}, but it was read as {genome}, as asked. That does not convert positions.")
    return genome


def _builds(lengths: dict[str, int]) -> Iterable[str]:
    for genome in map(Genome, ("GRCh37", "GRCh38") if lengths else ()):
        known = {genome.plain_contig(name): length for name, length in genome.chromosomes.items()}
        own = {genome.plain_contig(name): length for name, length in lengths.items()}
        if any(own.get(name) == known[name] for name in [*map(str, range(1, 23)), "X", "Y"]):
            yield str(genome)


def _bgen_files(paths: list[str], sample_file: files.AnyPath | None) -> list[BgenFile]:
    sources = [BgenFile(path, None if sample_file is None else files.resolve(sample_file)) for path in paths]
    named = [source for source in sources if source.own_ids is not None] if sample_file is not None else []
    if other := next((source for source in named if source.own_ids != named[0].own_ids), None):
        raise ValueError(
            f"{named[0].path} and {other.path} list different people, or list them in another order, so one "
            "sample_file cannot serve both: leave it out, and put each file's own .sample beside it"
        )
    return sources


def _read_native(paths: list[str], kind: str) -> hl.MatrixTable | hl.vds.VariantDataset:
    if kind == "VariantDataset":
        datasets = [hl.vds.read_vds(path) for path in paths]
        _require_same_people(paths, [each.variant_data for each in datasets])
        return hl.vds.VariantDataset.union_rows(*datasets) if len(paths) > 1 else datasets[0]
    return _united(paths, [hl.read_matrix_table(path) for path in paths])


def _import_vcfs(paths: list[str], genome: Genome) -> hl.MatrixTable:
    contigs = list(contig_lengths(genome))
    spellings = [prefix + name for prefix in ("", "0", "chr") for name in _CONTIG_NAMES]
    found = zip(spellings, genome.find_contigs(spellings, contigs), strict=True)
    options = {"reference_genome": genome.name, "contig_recoding": {name: contigs[at] for name, at in found if at >= 0}}

    def imported(path: str) -> hl.MatrixTable:
        with files.open_file(path) as stream:
            bgzip = stream.read(len(_BGZIP)) == _BGZIP
        return hl.import_vcf(path, force_bgz=bgzip, force=not bgzip, array_elements_required=False, **options)

    return _united(paths, list(map(imported, paths)))


def _united(paths: list[str], datasets: list[hl.MatrixTable]) -> hl.MatrixTable:
    """With the rows' names and the entry fields that all have."""
    if len(datasets) == 1:
        return datasets[0]
    _require_same_people(paths, datasets)
    rows = set.intersection(*({("rsid", hl.tstr)} & set(mt.row.dtype.items()) for mt in datasets))
    entries = set.intersection(*(set(mt.entry.dtype.items()) for mt in datasets))
    alike = (mt.select_rows(*dict(rows)).select_entries(*sorted(dict(entries))).select_cols() for mt in datasets)
    return hl.MatrixTable.union_rows(*alike)


def _require_same_people(paths: list[str], datasets: list[hl.MatrixTable]) -> None:
    first = Keys.of(datasets[0]) if len(paths) > 1 else None
    for path, mt in zip(paths[1:], datasets[1:], strict=True):
        if Keys.of(mt) != first:
            raise ValueError(
                f"{paths[0]} and {path} must hold the same people in the same order: put them so with choose_cols, "
                "or score the files apart, since chromosomes' scores add up"
            )
