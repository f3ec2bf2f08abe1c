"""Variant frames to Hail Tables and back."""

import json
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import hail as hl
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..engine import files
from ..variants.frames import KEY_COLUMNS, encode, flags, floats, make_frame, text
from ..variants.genome import Genome
from . import native
from .genomes import contig_lengths, genome_of, locus_type
from .genomes import resolve_genome as resolve_genome
from .internals import deferred_table, is_tested, writing_to

NUMBER_TYPES = (hl.tint32, hl.tint64, hl.tfloat32, hl.tfloat64)
_PARTITION_ROWS = 100_000
ARROW_TYPES = {
    hl.tstr: pa.large_string(),
    hl.tbool: pa.bool_(),
    hl.tint32: pa.int32(),
    hl.tint64: pa.int64(),
    hl.tfloat32: pa.float32(),
    hl.tfloat64: pa.float64(),
    hl.tarray(hl.tfloat64): pa.list_(pa.float64()),
}
_HAIL_TYPES = {arrow: hail for hail, arrow in ARROW_TYPES.items()}

# The rows and globals of each living Table that `to_table` made, by its identity.
_remembered: dict[int, tuple[pa.Table, dict[str, Any]]] = {}


def to_table(
    frame: pd.DataFrame,
    genome: Genome,
    *,
    globals: Mapping[str, Any] | None = None,
    global_types: Mapping[str, hl.HailType] | None = None,
) -> hl.Table:
    """A Table keyed by locus and alleles, with the frame's other columns as fields. NaN becomes missing.

    No job is run until a query uses the Table. `global_types` is for those `globals`
    whose type Hail could not infer, such as None or an empty dict.
    """
    fields = {name: _field(frame[name]) for name in frame if name not in KEY_COLUMNS}
    position = pa.array(frame["position"], from_pandas=True).cast(pa.int32())
    key = {"contig": text(frame["contig"]), "position": position, "ref": text(frame["ref"]), "alt": text(frame["alt"])}
    rows, order = pa.table(key | fields), key_order(frame, genome)
    if (np.diff(order) < 0).any():
        rows = rows.take(order)
    else:  # text cannot change, so only the numbers need a copy of their own
        own = (each if each.type == pa.large_string() else each.take(order) for each in rows.columns)
        rows = pa.table(list(own), names=rows.column_names)

    types = {name: _HAIL_TYPES[values.type] for name, values in fields.items()}
    row_type = hl.tstruct(locus=locus_type(genome), alleles=hl.tarray(hl.tstr), **types)
    position = pc.fill_null(rows["position"], -1).to_numpy()
    is_new = np.append(True, position[1:] != position[:-1])[: len(rows)]
    table = native_table(row_type, ["locus", "alleles"], partial(_variant_columns, rows), is_new, _PARTITION_ROWS)
    if globals:
        typed = {name: hl.literal(globals[name], dtype) for name, dtype in (global_types or {}).items()}
        table = table.annotate_globals(**{**globals, **typed})
    pa.default_memory_pool().release_unused()
    _remembered[id(table)] = rows, dict(globals or {})
    weakref.finalize(table, _remembered.pop, id(table))
    return table


def native_table(
    row_type: hl.tstruct,
    key: list[str],
    rows: Callable[[slice], dict[str, native.Column]],
    is_new: np.ndarray,
    partition_rows: int,
) -> hl.Table:
    """A Table of `rows` in key order. A partition has about `partition_rows`, and starts where a key `is_new`.

    They go to a temporary folder when a query first needs them, or on an untested Hail at once, as JSON.
    """
    path = f"{files.temporary_folder()}/table.ht"
    changes = np.append(np.flatnonzero(is_new), len(is_new))
    even = np.linspace(0, len(is_new), -(-len(is_new) // partition_rows) + 1)[1:]
    cuts = [0, *np.unique(changes[np.searchsorted(changes, even)]).tolist()]

    if is_tested():
        return deferred_table(path, row_type, key, rows, cuts)
    shards = {f"{path}/{start}.json": slice(start, stop) for start, stop in list(pairwise(cuts)) or [(0, 0)]}
    for shard, span in shards.items():
        files.write_bytes(shard, "\n".join(["row", *map(json.dumps, _plain(rows(span)))]).encode())
    table = hl.import_table(list(shards))
    return table.select(**hl.parse_json(table["row"], row_type)).key_by(*key)


def to_frame(table: hl.Table, fields: Iterable[str]) -> tuple[pd.DataFrame, Genome]:
    """The key columns and the named fields, in the Table's order: one query, or none if `to_table` made it.

    Fields are strings, booleans, numbers or arrays of float64. Several alternate alleles are joined by commas.
    """
    genome = variant_genome(table)
    names = [*KEY_COLUMNS, *fields]
    rows = _remembered[id(table)][0] if id(table) in _remembered else _export(table, names[len(KEY_COLUMNS) :])
    return make_frame({name: rows[name] for name in names}), genome


def read_globals(table: hl.Table, names: Iterable[str]) -> dict[str, Any]:
    """Those of the named global fields that the Table has."""
    present = [name for name in names if name in table.globals]
    if id(table) in _remembered:
        return {name: _remembered[id(table)][1][name] for name in present}
    return dict(hl.eval(table.globals.select(*present))) if present else {}


def variant_genome(table: hl.Table) -> Genome:
    """The genome of a Table that has `locus` and `alleles`."""
    if "locus" not in table.row or "alleles" not in table.row or table.alleles.dtype != hl.tarray(hl.tstr):
        raise ValueError(
            f"expected a Table keyed by 'locus' and 'alleles' (array<str>), found the fields {list(table.row)}"
        )
    return genome_of(table.locus.dtype)


def is_movable(dtype: hl.HailType) -> bool:
    """Whether a field of this type can pass between Tables and frames."""
    return dtype in ARROW_TYPES


def key_order(frame: pd.DataFrame, genome: Genome) -> np.ndarray:
    """The row numbers of a frame in Hail's key order, in which missing values come last."""
    codes, names = encode(frame["contig"])
    ranks = {name: i for i, name in enumerate(contig_lengths(genome, names) or sorted(names))}
    if unknown := [name for name in names if name not in ranks]:
        raise ValueError(f"{genome} has no contig {unknown[0]!r}")
    rank = np.array([*(ranks[name] for name in names), len(ranks)], np.int64)[codes]
    site = (rank << 32) + np.nan_to_num(floats(frame, "position")).astype(np.int64)
    order = np.argsort(site, kind="stable")
    site = site[order]
    same = site[1:] == site[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    if len(tied):
        alleles = [text(frame[name]).take(order[tied]).dictionary_encode() for name in ("alt", "ref")]
        keys = [pc.fill_null(pc.rank(a.dictionary).take(a.indices), len(a) + 1).to_numpy() for a in alleles]
        order[tied] = order[tied][np.lexsort([*keys, site[tied]])]
    return order


def _field(column: pd.Series) -> pa.Array | pa.ChunkedArray:
    values = pa.array(column, from_pandas=True)
    if values.type in _HAIL_TYPES:
        return values
    if pa.types.is_integer(values.type):
        return values.cast(pa.int32() if values.type.bit_width < 32 else pa.int64())
    if pa.types.is_floating(values.type):
        return values.cast(pa.float32())
    return values.cast(pa.list_(pa.float64())) if pa.types.is_list(values.type) else text(values)


def _variant_columns(rows: pa.Table, span: slice) -> dict[str, native.Column]:
    contig, position, ref, alt, *fields = (column.combine_chunks() for column in rows[span].columns)
    locus = pa.StructArray.from_arrays([contig, position], ["contig", "position"], mask=contig.is_null())
    return {"locus": locus, "alleles": [ref, alt], **dict(zip(rows.column_names[4:], fields, strict=True))}


def _plain(column: native.Column) -> list[Any]:
    """Each row's value as JSON can hold it."""
    if isinstance(column, dict):
        return [dict(zip(column, row, strict=True)) for row in _plain(list(column.values()))]
    if isinstance(column, list):
        return list(zip(*map(_plain, column), strict=True))
    return json.loads(json.dumps(column.to_pylist()), parse_constant=str)  # Hail reads NaN and Infinity as strings


def _export(table: hl.Table, fields: list[str]) -> pa.Table:
    table = table.key_by().select_globals()
    columns = {
        "contig": table.locus.contig,
        "position": table.locus.position,
        "ref": hl.or_missing(hl.len(table.alleles) > 0, table.alleles[0]),
        "alt": hl.if_else(hl.len(table.alleles) == 2, table.alleles[1], hl.delimit(table.alleles[1:], ",")),
        **{name: table[name] for name in fields},
    }
    if odd := [name for name, column in columns.items() if not is_movable(column.dtype)]:
        raise ValueError(f"the field {odd[0]!r} has type {columns[odd[0]].dtype}; expected a number or a string")
    return export_columns(table, columns, KEY_COLUMNS)


def export_columns(table: hl.Table, columns: Mapping[str, hl.Expression], plain: Collection[str]) -> pa.Table:
    """Movable expressions of an unkeyed Table, in one query. `plain` text has no tab or line break, and is not "NA"."""
    kinds = {name: ARROW_TYPES[column.dtype] for name, column in columns.items()}
    folder = files.temporary_folder()
    try:
        as_text = {name: _as_text(column, name in plain) for name, column in columns.items()}
        shards = export_shards(table.select(**as_text), folder)
        batches = (batch for shard in shards for batch in _read_shard(shard, kinds))
        parts = [pa.table({name: _from_text(b[name], kinds[name], name in plain) for name in kinds}) for b in batches]
    finally:
        files.remove(folder)
    return pa.concat_tables([pa.schema(kinds).empty_table(), *parts])


def export_shards(table: hl.Table, folder: str) -> list[str]:
    """Write a text file with a header for each partition, and return them in order."""
    files.write_bytes(f"{folder}/.keep", b"")  # Hail fails on an export of no partitions, unless its folder is there
    with writing_to(folder):
        table.export(folder, parallel="header_per_shard")
    return files.list_shards(folder)


def _as_text(column: hl.Expression, is_plain: bool) -> hl.Expression:
    if column.dtype in (hl.tfloat32, hl.tfloat64, hl.tarray(hl.tfloat64)):
        return hl.or_missing(hl.is_defined(column), hl.json(column))  # a plain export keeps only five digits
    if column.dtype == hl.tstr and not is_plain:
        # The leading mark keeps the string "NA" apart from a missing one.
        return "'" + column.translate({"\t": " ", "\n": " ", "\r": " "})
    return column


def _read_shard(path: str, kinds: Collection[str]) -> list[pa.RecordBatch]:
    as_text = dict.fromkeys(kinds, pa.string())
    return csv.read_csv(
        pa.BufferReader(files.read_bytes(path)),
        csv.ReadOptions(column_names=list(kinds), skip_rows=1, block_size=1 << 24),
        csv.ParseOptions(delimiter="\t", quote_char=False),
        csv.ConvertOptions(column_types=as_text, null_values=["NA"], strings_can_be_null=True),
    ).to_batches()


def _from_text(column: pa.Array, kind: pa.DataType, is_plain: bool) -> pa.Array:
    if pa.types.is_list(kind):
        lists = pc.split_pattern(pc.utf8_trim(column, "[]"), ",")
        items = pc.if_else(pc.is_in(lists.values, pa.array(["null", ""])), "nan", lists.values)
        values = _from_text(items, kind.value_type, is_plain)
        return pa.ListArray.from_arrays(lists.offsets, values, mask=pa.array(~flags(pc.not_equal(column, "[]"))))
    if pa.types.is_floating(kind):
        return pc.ascii_trim(column, '"').cast(kind)  # JSON has "NaN" and "Infinity" as strings
    return (pc.utf8_slice_codeunits(column, 1) if kind == pa.large_string() and not is_plain else column).cast(kind)
