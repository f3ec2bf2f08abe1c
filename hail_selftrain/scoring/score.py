"""Scoring people."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import hail as hl

from ..engine import files
from ..genotypes.reader import Paths, cohort_of
from ..hail_io import samples_table as people
from ..hail_io.sample_keys import Keys
from ..hail_io.variant_tables import variant_genome
from ..messages import info, warning
from ..results.record import FitRecord
from ..weights.weight_files import read_weights
from .overlap import require_overlap
from .placement import stack_weights
from .spread import Draws
from .totals import MAX_SCORES, Totals, total_scores

MIN_OVERLAP = 0.75
MAX_VALUES = 500_000_000  # people times scores
_OVERLAP = hl.tstruct(
    **dict.fromkeys(["n_variants", "n_found", "n_invariant"], hl.tint32),
    **dict.fromkeys(["variants_found", "variance_found", "variance_found_on_contigs"], hl.tfloat64),
    lost=hl.tdict(hl.tstr, hl.tint32),
)


def score(
    genotypes: hl.Expression | hl.vds.VariantDataset | Paths,
    weights: "FitRecord | hl.Table | Sequence[FitRecord | hl.Table] | Mapping[str, FitRecord | hl.Table]",
    *,
    min_overlap: float = MIN_OVERLAP,
    aligned: bool = False,
    reference_genome: Any = "default",
    sample_file: files.AnyPath | None = None,
    field: str | None = None,
) -> hl.Table:
    """Compute polygenic scores.

    Examples
    --------
    >>> example = hst.simulate_example()
    >>> fit = hst.self_train(hst.import_gwas(example.gwas_path), hst.ld_panel(example.reference.GT))
    >>> mt = example.cohort
    >>> scores = hst.score(mt.GT, fit)
    >>> mt = mt.annotate_cols(score=scores[mt.s].score)
    >>> hl.eval(scores.overlap.variance_found)
    1.0

    Many scores take one pass, and any Table of weights will do:

    >>> strongest = fit.weights.filter(hl.abs(fit.weights.weight) > 0.01)
    >>> hst.score(mt.GT, {"all": fit, "strongest": strongest}).score.dtype
    dtype('struct{all: float64, strongest: float64}')

    Files need not be imported:

    >>> scores = hst.score("cohort/chr*.bed", fit)  # doctest: +SKIP

    Notes
    -----
    A score is the sum of each ``weight`` times the person's copies of that variant's ``alleles[1]``. Variants match in
    either allele order and on either strand. Weights with no positions, or on another build, match by rsID.
    Multi-allelic rows give what they would after a split, and a haploid call counts 0 or 2.

    A missing call or an absent variant counts twice the weights' ``frequency``, so a person's score does not depend on
    who else is scored. Without a frequency, a missing call counts the cohort's mean (with a warning), and an absent
    variant nothing. Chromosomes that the cohort lacks altogether add nothing, so their scores can be added up.

    In a VariantDataset, reference blocks are reference calls, gaps between them are missing, and so are calls whose
    ``FT`` is false or names a filter. Where nobody varies, the reference allele is taken from the genome's sequence if
    it has one, and otherwise from the weights, if 20 or more of them match and all have it in the same place.

    This runs at once, reading only the partitions needed. Meanwhile it keeps about 0.6 bytes for each call scored, or 5
    for each dosage, in Hail's temporary directory. Unchanged calls of :func:`hail.import_plink`, or of a native
    MatrixTable on a local disk, are read in place instead, which is several times as fast.

    The result holds its own keys and values, so it stays right whatever becomes of the genotypes' files. It lies in
    Hail's temporary directory until Python exits. People times scores may be up to 500 million.

    Parameters
    ----------
    genotypes : :class:`.Expression`, :class:`.VariantDataset`, :obj:`str` or :obj:`list` of :obj:`str`
        Calls, or dosages from 0 to 2 (a number, or an array with one for each alternate allele), of up to 3 million
        people. Or a path, a pattern or a list of these, of ``.bed``, ``.pgen``, ``.bgen``, VCF, ``.mt`` or ``.vds``
        files that hold the same people.
    weights : :class:`.Fit`, :class:`.Table`, or a :obj:`dict` or :obj:`list` of up to 1,000 of them
        A Table has ``locus``, ``alleles`` and ``weight``, and may have ``frequency`` (of ``alleles[1]``) and ``rsid``.
    min_overlap : :obj:`float`
        Refuse a score if less than this share of its variance, on the cohort's chromosomes, is found.
    aligned : :obj:`bool`
        Declares that the weights' alleles are this genome's reference and alternate, in that order and on the forward
        strand. They are then matched exactly, which small scores need for A/T and C/G variants.
    reference_genome : :obj:`str` or :class:`hail.ReferenceGenome`, optional
        The genome of files' positions, or None for none. By default it is the one that they state, or the weights'.
    sample_file : :obj:`str`, optional
        The people of BGEN files. By default they are in the ``.sample`` file beside each, or else inside it.
    field : :obj:`str`, optional
        The entry field of a VCF or ``.mt`` file, if not ``GT``.

    Returns
    -------
    :class:`.Table`
        Keyed like the columns, or for PLINK and BGEN files by ``s`` (after ``fam_id`` if IDs repeat), with the fields:

        - ``score`` (:py:data:`.tfloat64`): a struct of them for a dict of weights, or an array for a list.
        - ``score_sd``, shaped like ``score``, if a fit kept ``draws``: the SD over those of Σ (copies − 2 ×
          ``frequency``) × weight, at the variants where the person is called. It is missing for other weights.
        - ``call_rate`` (:py:data:`.tfloat64`): the share of the variants found at which the person is called.

        The global ``overlap`` has, for each score: ``n_variants`` (of non-zero weight), ``n_found``, ``n_invariant``
        (found, with nobody varying), the shares ``variants_found``, ``variance_found`` (ignoring LD) and
        ``variance_found_on_contigs``, and ``lost``, the variants not found by cause.
    """
    options = {"reference_genome": reference_genome, "sample_file": sample_file, "field": field}
    return score_people(genotypes, weights, min_overlap, aligned, **options).table()


class Scored(NamedTuple):
    """What `score` finds, before it is a Table."""

    keys: Keys
    shape: people.Shape
    totals: Totals

    def table(self) -> hl.Table:
        keys, shape, totals = self
        fields = {"score": (shape.dtype(), totals.scores)}
        if totals.score_sd is not None:
            fields["score_sd"] = shape.dtype(), totals.score_sd
        fields["call_rate"] = hl.tfloat64, totals.call_rate[:, None]
        overlaps = shape.wrap([asdict(overlap) for overlap in totals.overlaps])
        return keys.table(fields).annotate_globals(overlap=hl.literal(overlaps, shape.dtype(_OVERLAP)))


def score_people(genotypes: Any, weights: Any, min_overlap: float, aligned: bool, **options: Any) -> Scored:
    if not 0 <= min_overlap <= 1:
        raise ValueError(f"score: 'min_overlap' must be from 0 to 1, found {min_overlap}")
    if isinstance(weights, Mapping):
        shape, sources = people.Shape([str(name) for name in weights]), list(weights.values())
    elif isinstance(weights, list | tuple):
        shape, sources = people.Shape(is_array=True), list(weights)
    else:
        shape, sources = people.Shape(), [weights]
    if not 1 <= len(sources) <= MAX_SCORES:
        raise ValueError(f"score: 'weights' must hold from 1 to {MAX_SCORES:,} scores, found {len(sources):,}")
    if shape.names is not None and len(set(shape.names)) < len(sources):
        raise ValueError("score: two of the names in 'weights' are the same as text: rename one")
    genomes = {variant_genome(s) if isinstance(s, hl.Table) else getattr(s, "genome", None) for s in sources}
    presumed = genomes.pop() if len(genomes) == 1 else None
    cohort = cohort_of(genotypes, presumed=presumed, **options)
    if len(cohort.keys) * len(sources) > MAX_VALUES:
        raise ValueError(
            f"score: people times scores may be {MAX_VALUES:,} at most, found {len(cohort.keys):,} times "
            f"{len(sources):,}: give {MAX_VALUES // len(cohort.keys):,} scores at a time"
        )

    posteriors = ((i, None if isinstance(s, hl.Table) else getattr(s, "_draws", None)) for i, s in enumerate(sources))
    draws = [Draws.of(i, each, *read_weights(sources[i])) for i, each in posteriors if each is not None]
    sets = stack_weights(map(read_weights, sources))
    with cohort.unchanged():
        totals = total_scores(cohort, sets, aligned=aligned, draws=draws)
    for name, overlap in zip(shape.labels(len(sources)), totals.overlaps, strict=True):
        require_overlap("score" if shape == people.Shape() else f"score {name!r}", overlap, min_overlap)
    for caution in totals.cautions:
        warning(f"score: {caution}")
    least = min(totals.overlaps, key=lambda overlap: overlap.variance_found)
    info(
        f"score: found {least.n_found:,} of {least.n_variants:,} variants ({least.variance_found:.1%} of the variance)"
        + (f", for the least complete of {len(sources)} scores" if len(sources) > 1 else "")
    )
    return Scored(cohort.keys, shape, totals)
