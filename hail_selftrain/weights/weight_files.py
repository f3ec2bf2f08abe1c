"""A score's weights: out of a fit or a Table, and to and from other tools' files."""

import gzip
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import hail as hl
import numpy as np
import pandas as pd

from ..engine import files
from ..hail_io.genomes import place
from ..hail_io.sources import find_sources, place_rows, report
from ..hail_io.variant_tables import NUMBER_TYPES, read_globals, to_frame, to_table, variant_genome
from ..messages import info, warning
from ..sumstats.gwas_tables import GLOBAL_TYPES
from ..text.roles import Columns
from ..text.rows import Rows, read_rows
from ..text.stated import read_stated
from ..text.weight_formats import WEIGHTS
from ..variants.fates import Fates, list_counts
from ..variants.frames import KEY_COLUMNS, TEXT, floats
from ..variants.genome import Genome
from ..variants.left_out import leave_out, left_out, set_aside
from .scoring_files import pgs_catalog_file, plink2_file, score_name
from .weight_values import settle_weights, stated_in_comments


def import_weights(
    path: files.AnyPath | Sequence[files.AnyPath],
    *,
    reference_genome: str | hl.ReferenceGenome | None = "default",
    columns: Columns | None = None,
) -> hl.Table:
    """Import a score's weights from the PGS Catalog, LDpred, LDAK, GCTB, or any table that names its effect allele.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import hail_selftrain as hst
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "weights.txt"
    >>> _ = path.write_text("chr_name chr_position effect_allele other_allele effect_weight\\n22 17054720 T C 0.5\\n")
    >>> [(row.alleles, row.weight) for row in hst.import_weights(path).collect()]
    [(['C', 'T'], 0.5)]

    A file with no header, such as one from PRS-CS, needs its columns by number:

    >>> _ = path.write_text("22 rs1 17054720 T C 0.5\\n")
    >>> roles = ["chromosome", "rsid", "position", "effect_allele", "other_allele", "weight"]
    >>> hst.import_weights(path, columns={role: i for i, role in enumerate(roles)}).weight.collect()
    [0.5]

    Notes
    -----
    The Table is keyed by `locus` and `alleles`, and ``alleles[1]`` is the file's effect allele. `locus` is missing
    where the file has only an rsID, and ``alleles[0]`` where it names one allele. The other fields are `rsid`, `weight`
    (per copy of ``alleles[1]``) and `frequency` (of ``alleles[1]``, if the file gives it). Odds and hazard ratios
    become their logarithms.

    A weight that cannot be scored, such as a dominant one or one with no position, stays as a row whose ``alleles[1]``
    is ``<left out: CAUSE>``. It adds nothing to a score, and counts against its overlap. The global field `lost` counts
    such rows by cause.

    Parameters
    ----------
    path : str or list of str
        Text, plain or compressed by gzip or bgzip. The file name may be a pattern, such as ``"weights_chr*.txt"``.
    reference_genome : str or :class:`hail.ReferenceGenome`, optional
        By default the build that the file states, or else Hail's default. None means no genome.
    columns : dict, optional
        A column's name or number (from 0) for each role that is not recognised, or None to ignore a role. The roles:
        chromosome, position, rsid, variant (an ID such as 1:55:A:G), effect_allele, other_allele, weight (summed as
        it is), odds_ratio (its logarithm is summed), frequency.

    Returns
    -------
    :class:`hail.Table`
    """
    frame, genome, facts = read_weight_files(path, reference_genome, columns)
    return to_table(frame, genome, globals=facts, global_types={key: GLOBAL_TYPES[key] for key in facts})


class WeightRows(NamedTuple):
    """What `import_weights` reads, before it is a Table. It serves as weights too, and needs no JVM."""

    variants: pd.DataFrame
    genome: Genome
    facts: dict[str, Any]


def read_weight_files(path: Any, reference_genome: Any, columns: Columns | None = None) -> WeightRows:
    rows = read_rows(find_sources(path), WEIGHTS, columns or {})
    decided = settle_weights(rows)
    genome = place_rows(rows, read_stated(rows.layout), reference_genome)
    name = rows.layout.format.name
    decisions = "Format: {}. Effect allele: {effect_allele}. Weight: {weight}. Genome: {}"
    report("import_weights", rows, decisions.format(name, genome, **decided))
    trait = stated_in_comments(rows.layout, "trait_reported")
    facts = {
        "description": {"source": rows.source, "format": name, **decided, **({"trait": trait} if trait else {})},
        "lost": dict(rows.lost),
    }
    frame = pd.concat([_complete(rows.frame), *_lost_rows(rows, genome)], ignore_index=True)
    return WeightRows(frame, genome, facts)


def _lost_rows(rows: Rows, genome: Genome) -> list[pd.DataFrame]:
    frames = []
    for frame in rows.left_out or []:
        try:
            frame = place(frame, genome, rows.source)[0]
        except ValueError:  # these few rows are no evidence of another build
            frame = place(frame.assign(position=np.nan), genome, rows.source)[0]
        frames.append(leave_out(_complete(frame), frame["cause"]))
    return [frame for frame in frames if len(frame)]


def export_weights(
    weights: Any,
    path: files.AnyPath,
    *,
    format: str = "pgs_catalog",
    metadata: Mapping[str, str] | None = None,
    ids: str = "rsid",
    overwrite: bool = False,
) -> None:
    """Export a score's weights as a PGS Catalog scoring file, or for ``plink2 --score``.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import hail as hl
    >>> import hail_selftrain as hst
    >>> row = hl.Struct(locus=hl.Locus("22", 17054720, "GRCh37"), alleles=["C", "T"], rsid="rs1", weight=0.5)
    >>> weights = hl.Table.parallelize([row], key=["locus", "alleles"])
    >>> path = pathlib.Path(tempfile.mkdtemp()) / "weights.txt"
    >>> hst.export_weights(weights, path, format="plink2")
    >>> path.read_text().splitlines()[1].split()
    ['rs1', 'T', '0.5', 'C', '22', '17054720']

    Notes
    -----
    Both formats have a header that names the effect allele. Weights keep their full precision, and those of zero are
    left out. Use the second format as ``plink2 --score FILE 1 2 3 header-read cols=+scoresums``.

    The first keeps to the Catalog's rules: an ID that is no rsID is written as ``.``, and ``>=`` in `metadata` as
    ``≥``. Variants that it has no room for, such as those on unplaced contigs, are counted in a warning, and refused if
    they are a large part of the score.

    Parameters
    ----------
    weights : :class:`Fit` or :class:`hail.Table`
        A Table needs `locus`, `alleles` and `weight`; its `rsid` and `frequency` are used if it has them.
    path : str
        Compressed by gzip if it ends in ``.gz``.
    format : str
        "pgs_catalog" or "plink2".
    metadata : dict, optional
        Header lines of a PGS Catalog file, such as ``{"pgs_name": "height", "trait_reported": "Standing height"}``.
        By default the trait is the fit's `name`, and the score is named after the file.
    ids : str
        What plink2 will match by: "rsid", or "position" for IDs such as 22:17054720:C:T, made of the chromosome,
        position and `alleles`. A variant that has only one of the two is given that one.
    overwrite : bool
        Whether to replace a file that exists.
    """
    for name, value, choices in (("format", format, ("pgs_catalog", "plink2")), ("ids", ids, ("rsid", "position"))):
        if value not in choices:
            raise ValueError(f"'{name}' must be {' or '.join(map(repr, choices))}, found {value!r}")
    if metadata and format != "pgs_catalog":
        raise ValueError("only format='pgs_catalog' has room for 'metadata'")
    target = files.resolve(path)
    if files.is_folder(target):
        raise FileExistsError(f"{target} is a folder: name a file")
    if files.exists(target) and not overwrite:
        raise FileExistsError(f"{target} exists: choose another path, or pass overwrite=True")
    frame, genome = read_weights(weights)
    lost, frame = left_out(frame)["cause"].value_counts().to_dict(), frame[frame["weight"] != 0]
    if not len(frame):
        raise ValueError("every weight is zero, so there is no score to export")
    if format == "plink2":
        content, fates = plink2_file(frame, genome, by_position=ids == "position"), Fates.all_used(len(frame))
    else:
        base = score_name(target.rsplit("/", 1)[1].lstrip(".").split(".")[0])
        defaults = {"pgs_id": base, "pgs_name": base, "trait_reported": trait_of(weights)}
        content, fates = pgs_catalog_file(frame, genome, {**defaults, **(metadata or {})})
    files.write_bytes(target, gzip.compress(content, 1, mtime=0) if target.endswith(".gz") else content)
    info(f"export_weights: wrote {fates.used.sum():,} weights to {target}")
    if lost := lost | fates.lost():
        warning(f"export_weights: the file lacks {sum(lost.values()):,} of the score's weights ({list_counts(lost)})")


def trait_of(weights: Any) -> str:
    """The name of a fit's trait, or of the one that a Table's source reported; "" if there is none."""
    if not isinstance(weights, hl.Table):
        return getattr(weights, "name", "")
    if weights.globals.dtype.get("description") != GLOBAL_TYPES["description"]:
        return ""
    return read_globals(weights, ["description"])["description"].get("trait", "")


def read_weights(weights: Any) -> tuple[pd.DataFrame, Genome]:
    """The variant frame of a fit or a Table, with its `weight`. A missing weight counts as zero.

    So does one that cannot be scored: `variants.left_out` finds those.
    """
    if isinstance(weights, hl.Table):
        variant_genome(weights)
        types = weights.row.dtype
        if types.get("weight") not in NUMBER_TYPES:
            raise ValueError(f"a Table of weights needs a numeric field 'weight', found {weights.row_value.dtype}")
        wanted = {"rsid": (hl.tstr,), "frequency": NUMBER_TYPES, "weight": NUMBER_TYPES}
        frame, genome = to_frame(weights, [name for name, allowed in wanted.items() if types.get(name) in allowed])
    elif hasattr(weights, "genome") and isinstance(getattr(weights, "variants", None), pd.DataFrame):
        frame, genome = weights.variants, weights.genome
    else:
        raise ValueError(
            f"weights must be a Fit or a Table, found {type(weights).__name__}: read a file with import_weights first"
        )
    frame = _complete(frame)
    if np.isinf(frame["weight"]).any():
        raise ValueError("some weights are infinite: filter them out, or fit again")
    return set_aside(frame).fillna({"weight": 0}), genome


def _complete(frame: pd.DataFrame) -> pd.DataFrame:
    frequency = floats(frame, "frequency")
    return frame[list(KEY_COLUMNS)].assign(
        rsid=frame["rsid"] if "rsid" in frame else pd.Series(None, frame.index, TEXT),
        weight=floats(frame, "weight"),
        frequency=np.where((frequency >= 0) & (frequency <= 1), frequency, np.nan),
    )
