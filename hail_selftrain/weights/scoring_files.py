"""Writing a score's weights for other tools."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..engine.mapping import map_tasks
from ..variants.alignment import DUPLICATE, lose_duplicates
from ..variants.fates import Fates, list_counts
from ..variants.frames import encode, flags, floats, make_frame, text
from ..variants.genome import Genome

# The header of a PGS Catalog scoring file, version 2.0: each section's title and its keys.
_PGS_SECTIONS = {
    "##POLYGENIC SCORE (PGS) INFORMATION": (
        "pgs_id",
        "pgs_name",
        "trait_reported",
        "trait_mapped",
        "trait_efo",
        "genome_build",
        "variants_number",
        "weight_type",
    ),
    "##SOURCE INFORMATION": ("pgp_id", "citation", "license"),
}
_PGS_TITLE = (
    "###PGS CATALOG SCORING FILE - see https://www.pgscatalog.org/downloads/#dl_ftp_scoring for additional information"
)
_COMPUTED = ("genome_build", "variants_number")
# The Catalog's reader splits a header line at every "=", and has no way to escape one.
_WITHOUT_EQUALS = {">=": "≥", "<=": "≤", "!=": "≠", "=": "\N{FULLWIDTH EQUALS SIGN}"}
_CHROMOSOMES = (*map(str, range(1, 23)), "X", "Y", "MT")
_BASES = "^[ACGTN-]+$"
_ROWS = 100_000  # for each task
_MOST_LEFT_OUT = 0.25  # of the squared weights


def pgs_catalog_file(frame: pd.DataFrame, genome: Genome, metadata: Mapping[str, str]) -> tuple[bytes, Fates]:
    """A file that the Catalog's validator and reader accept, and which rows it has room for."""
    allowed = [key for keys in _PGS_SECTIONS.values() for key in keys if key not in _COMPUTED]
    if unknown := [key for key in metadata if key not in allowed]:
        raise ValueError(f"'metadata' may have the keys {', '.join(allowed)}; found {unknown[0]!r}")
    columns, fates = pgs_columns(frame, genome)
    computed = {"genome_build": genome.name if genome.is_human else "", "variants_number": fates.used.sum()}
    values = {"weight_type": "beta", **metadata, **computed}
    lines = [_PGS_TITLE, "#format_version=2.0"]
    for title, keys in _PGS_SECTIONS.items():
        lines += [title, *(f"#{key}={_header_value(values.get(key))}" for key in keys)]
    if genome.name and not genome.is_human:  # the reader refuses any such genome_build
        lines.append(f"#reference_genome={_header_value(genome.name)}")
    return _table(lines, {name: column.filter(fates.used) for name, column in columns.items()}), fates


def plink2_file(frame: pd.DataFrame, genome: Genome, by_position: bool) -> bytes:
    """ID, effect allele and weight come first, where `plink2 --score` looks for them."""
    contig, position = _contigs(frame, genome), text(_positions(frame))
    ref, alt, named = (_matching(frame[name], r"^([^\s.]|\S\S+)$") for name in ("ref", "alt", "rsid"))
    spelt = _join([contig, position, ref, alt], ":")
    ids = pc.coalesce(spelt, named) if by_position else pc.coalesce(named, spelt)
    if ids.null_count:
        raise ValueError("plink2 matches variants by ID, and some have neither an rsID nor a position and two alleles")
    if alt.null_count:
        raise ValueError(f"{alt.null_count:,} effect alleles are missing or have blanks in them: filter them out")
    columns = {"ID": ids, "effect_allele": alt, "weight": pa.array(floats(frame, "weight"))}
    rest = {"other_allele": ref, "chromosome": contig, "position": position}
    return _table([], columns | {name: pc.fill_null(column, "NA") for name, column in rest.items()})


def score_name(text: str) -> str:
    return re.sub(r"[^\w-]+", "_", text)


def pgs_columns(frame: pd.DataFrame, genome: Genome) -> tuple[dict[str, pa.Array], Fates]:
    """The validator wants a position in every row or in none. Positions are preferred, since pgsc_calc needs them."""
    rsid = _matching(frame["rsid"], r"^rs[0-9]+$")
    contig, position = _contigs(frame, genome), _positions(frame)
    if genome.is_human:
        contig = pc.if_else(pc.is_in(contig, pa.array(_CHROMOSOMES)), contig, None)
    elif all(genome.plain_contig(name) in _CHROMOSOMES for name in encode(contig)[1]):
        contig = _contigs(frame, Genome("GRCh38"))
    placed = flags(contig.is_valid()) & (floats(frame, "position") >= 1)
    alts, refs = (text(frame[name]).dictionary_encode() for name in ("alt", "ref"))  # few are distinct
    alt, ref = pc.ascii_upper(alts.dictionary), pc.ascii_upper(_matching(refs.dictionary, r"^([^.0]|..+)$"))
    odd = ~flags(pc.match_substring_regex(alt, _BASES).take(alts.indices))
    odd |= flags(pc.invert(pc.match_substring_regex(ref, _BASES)).take(refs.indices))
    alt, ref = alt.take(alts.indices), ref.take(refs.indices)
    spelt = Fates.all_used(len(frame)).lose(odd, "alleles that are not bases")
    by_position = spelt.lose(~placed, "no position on a chromosome that the Catalog knows")
    weight, complaints = floats(frame, "weight"), []
    for places, fates in (
        ({"chr_name": contig, "chr_position": position}, by_position),
        ({}, spelt.lose(flags(rsid.is_null()), "no rsID")),
    ):
        keys = {"rsID": pc.fill_null(rsid, "."), **places, "effect_allele": alt, "other_allele": ref}
        alike = np.flatnonzero(frame["position"].duplicated(keep=False) | (not places))
        rows = alike[make_frame(keys).iloc[alike].duplicated(keep=False) & fates.used[alike]]
        variant = make_frame(keys).iloc[rows].groupby(list(keys), dropna=False).ngroup().to_numpy()
        fates = lose_duplicates(fates, rows, variant, weight[rows])
        squares = np.where(fates.labels() == DUPLICATE, 0, weight**2)
        if squares[~fates.used].sum() <= _MOST_LEFT_OUT * squares.sum():
            columns = keys | {"effect_weight": pa.array(weight)}
            if np.isfinite(frequency := floats(frame, "frequency")).any():
                columns["allelefrequency_effect"] = pa.array(frequency, from_pandas=True)
            return columns, fates
        complaints.append(list_counts(fates.lost()))
    raise ValueError(
        f"a PGS Catalog file has no room for much of this score ({complaints[0]}): mend or filter out those variants, "
        "or use format='plink2'"
    )


def _header_value(value: object) -> str:
    line = "".join(letter if letter.isprintable() else " " for letter in ("" if value is None else str(value)))
    return re.sub("[<>!]?=", lambda found: _WITHOUT_EQUALS[found[0]], " ".join(line.split())) or "NR"


def _matching(column: pd.Series | pa.Array, pattern: str) -> pa.Array:
    values = text(column)
    return pc.if_else(pc.match_substring_regex(values, pattern), values, None)


def _contigs(frame: pd.DataFrame, genome: Genome) -> pa.Array:
    """Missing where the name would not stay in its cell."""
    codes, names = encode(frame["contig"])
    if genome.is_human:
        names = [plain if (plain := genome.plain_contig(name)) in _CHROMOSOMES else name for name in names]
    return _matching(pa.array(names, pa.large_string()), r'^[^\s#"]+$').take(pa.array(codes, mask=codes < 0))


def _positions(frame: pd.DataFrame) -> pa.Array:
    return pa.array(frame["position"], from_pandas=True).cast(pa.int64())


def _join(parts: list[pa.Array], separator: str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, pa.scalar(separator, pa.large_string()))


def _table(comments: list[str], columns: dict[str, pa.Array]) -> bytes:
    """Cells are written as they are, since the readers of these files know no quoting."""

    def lines(top: int, _: None) -> pa.Buffer:
        rows = _join([pc.fill_null(text(column[top : top + _ROWS]), "") for column in columns.values()], "\t")
        ended = _join([rows, pa.scalar("", pa.large_string())], "\n")
        return ended.buffers()[2][: pc.sum(pc.binary_length(ended)).as_py()]

    tops = range(0, len(columns["effect_allele"]), _ROWS)
    head = "\n".join([*comments, "\t".join(columns), ""]).encode()
    return b"".join([head, *map_tasks(lines, tops, label="Writing weights", on_driver=True)])
