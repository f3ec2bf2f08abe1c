"""Writing Hail's native table format, version 1.7, straight from Arrow columns.

Hail reads such a table as fast as one of its own, already keyed and partitioned, so nothing is parsed, sorted or
shuffled in the JVM. Later versions of Hail keep reading the formats of earlier ones.

A partition is a series of length-prefixed blocks that hold whole rows. A row is the byte 1, a bit for each field that
is missing, and the other fields in order; the byte 0 ends the partition.

A table that is to be kept is compressed, and has an index for each partition, as Hail's own have. Its leaves are the
byte 0, the number of their first row, and each row's key and place: 2¹⁶ × its block's start, plus its start in that.
Its root is the byte 1, and each leaf's start with its first row's number, key and place.
"""

import gzip
import json
import math
import struct
from collections.abc import Callable, Sequence
from itertools import pairwise
from string import Template
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..engine import files
from ..engine.mapping import map_tasks

_FORMAT_VERSION = (1 << 16) + (7 << 8)
_INDEX_VERSION = (1 << 16) + (2 << 8)
_BLOCK_BYTES, _LEAF_ROWS = 1 << 15, 1024
_NODES = {
    "_leafCodec": Template("$S{first_idx:$N,keys:$A[$S{key:$K,offset:$N,annotation:$S{}}]}"),
    "_internalNodeCodec": Template(
        "$S{children:$A[$S{index_file_offset:$N,first_idx:$N,first_key:$K,first_record_offset:$N,first_annotation:$S{}}]}"
    ),
}
_NOTHING = pa.scalar(b"", pa.large_binary())

_ENCODINGS = {
    pa.large_string(): "EBinary",
    pa.bool_(): "EBoolean",
    pa.int32(): "EInt32",
    pa.int64(): "EInt64",
    pa.float32(): "EFloat32",
    pa.float64(): "EFloat64",
    pa.list_(pa.float64()): "EArray[+EFloat64]",
    pa.struct({"contig": pa.large_string(), "position": pa.int32()}): "EBaseStruct{contig:+EBinary,position:+EInt32}",
}

#: A field of some rows. A dict of columns is a struct and a list is an array; only their members can be missing.
Column: TypeAlias = "pa.Array | dict[str, Column] | list[pa.Array]"


class Layout(NamedTuple):
    """A table's `rows`, which are in the order of the fields in `key`, and the bounds of its partitions.

    The `cuts` part no equal keys. Types are spelt as Hail's parser wants them, and `escape` spells a name so.
    """

    rows: Callable[[slice], dict[str, Column]]
    cuts: Sequence[int]
    key: list[str]
    row_type: str
    key_type: str
    escape: Callable[[str], str]


def write_table(path: str, layout: Layout, *, kept: bool) -> None:
    """Only a few partitions' rows are asked for at a time."""
    spans, nothing = list(pairwise(layout.cuts)), layout.rows(slice(0, 0))

    def write_partition(number: int, _: None) -> tuple[int, list[Any]]:
        part = layout.rows(slice(*spans[number]))
        content, offsets = _end_to_end([pa.scalar(b"\1", pa.large_binary()), *_encode(part)])
        firsts, block = np.unique(offsets[:-1] // _BLOCK_BYTES, return_index=True, return_inverse=True)[1:]
        blocks = [*(content[a:b] for a, b in pairwise([*offsets[firsts], offsets[-1]])), b"\0"]
        starts = _write_blocks(f"{path}/rows/parts/part-{number}", blocks, kept)
        if kept:
            places = (starts[block] << 16) + offsets[:-1] - offsets[firsts][block]
            blocks += _write_index(f"{path}/index/part-{number}.idx", part, places, layout)
        return max(map(len, blocks)), [{name: _value(part[name], end) for name in layout.key} for end in (0, -1)]

    parts = list(map_tasks(write_partition, range(len(spans)), label="Writing a Table", on_driver=True))
    buffers = _buffers(max((longest for longest, _ in parts), default=1), kept)
    codec = _codec(_encoding(nothing, layout.escape), layout.row_type, buffers)
    spec = _parts_spec(layout.key, codec, [bounds for _, bounds in parts])
    if kept:
        spec |= {"name": "IndexedRVDSpec2", "_indexSpec": _index_spec(nothing, layout, buffers)}
    _write_json(f"{path}/rows", spec)
    _write_blocks(f"{path}/globals/parts/part-0", [b"\1", b"\0"], False)
    _write_json(
        f"{path}/globals", _parts_spec([], _codec("+EBaseStruct{}", "Struct{}", _buffers(1, False)), [[{}, {}]])
    )
    components: dict[str, Any] = {part: {"name": "RVDComponentSpec", "rel_path": part} for part in ("globals", "rows")}
    components["partition_counts"] = {"name": "PartitionCountsComponentSpec", "counts": [b - a for a, b in spans]}
    key = ",".join(map(layout.escape, layout.key))
    spec = {
        "name": "TableSpec",
        "file_version": _FORMAT_VERSION,
        "hail_version": "hail_selftrain",
        "references_rel_path": "references",
        "table_type": f"Table{{global:Struct{{}},key:[{key}],row:{layout.row_type}}}",
        "components": components,
    }
    _write_json(path, spec)
    files.write_bytes(f"{path}/_SUCCESS", b"")


def _write_index(path: str, part: dict[str, Column], places: np.ndarray, layout: Layout) -> list[Any]:
    """Returns its nodes, which are a block each."""
    content, offsets = _end_to_end([*_encode({name: part[name] for name in layout.key}), _fixed(places)])
    size = max(_LEAF_ROWS, math.isqrt(len(places)) + 1)
    spans = list(pairwise([*range(0, len(places), size), len(places)]))
    leaves = [struct.pack("<bqi", 0, a, b - a) + content[offsets[a] : offsets[b]] for a, b in spans]
    stored = [_stored(leaf, True) for leaf in leaves]
    starts = np.cumsum([0, *map(len, stored)]).tolist()
    children = (
        struct.pack("<qq", starts[i], a) + content[offsets[a] : offsets[a + 1]] for i, (a, _) in enumerate(spans)
    )
    root = struct.pack("<bi", 1, len(spans)) + b"".join(children)
    files.write_bytes(f"{path}/index", b"".join([*stored, _stored(root, True)]))
    shape = {"branchingFactor": size, "height": 2, "nKeys": len(places), "rootOffset": starts[-1]}
    types = {"keyType": layout.key_type, "annotationType": "Struct{}"}
    _write_json(path, {"fileVersion": _INDEX_VERSION, "indexPath": "index", "attributes": {}} | shape | types)
    return [*leaves, root]


def _index_spec(columns: dict[str, Column], layout: Layout, buffers: dict[str, Any]) -> dict[str, Any]:
    key = _encoding({name: columns[name] for name in layout.key}, layout.escape)
    encodings = {"S": "+EBaseStruct", "A": "+EArray", "N": "+EInt64", "K": key}
    types = {"S": "Struct", "A": "Array", "N": "Int64", "K": layout.key_type}
    codecs = {
        name: _codec(node.substitute(encodings), node.substitute(types), buffers) for name, node in _NODES.items()
    }
    return {
        "name": "IndexSpec2",
        "_relPath": "../index",
        "_keyType": layout.key_type,
        "_annotationType": "Struct{}",
    } | codecs


def _encoding(column: Column, escape: Callable[[str], str]) -> str:
    if isinstance(column, dict):
        return f"+EBaseStruct{{{','.join(f'{escape(name)}:{_encoding(c, escape)}' for name, c in column.items())}}}"
    return f"+EArray[{_encoding(column[0], escape)}]" if isinstance(column, list) else _ENCODINGS[column.type]


def _encode(column: Column) -> list[pa.Array | pa.Scalar]:
    """The bytes of each value, in pieces that are null where the value is."""
    if isinstance(column, dict | list):
        members = list(column.values()) if isinstance(column, dict) else column
        optional = [member for member in members if isinstance(member, pa.Array)]
        length = len(members).to_bytes(4, "little") if isinstance(column, list) else b""
        head = [pa.scalar(length, pa.large_binary()), *([_missing_bits(optional)] if optional else [])]
        return [*head, *(piece for member in members for piece in _encode(member))]
    if pa.types.is_struct(column.type):
        return [_join([piece for member in column.flatten() for piece in _encode(member)], "emit_null")]
    if pa.types.is_large_string(column.type):
        return [*_encode(pc.binary_length(column).cast(pa.int32())), column.cast(pa.large_binary())]
    if pa.types.is_list(column.type):
        offsets = pa.py_buffer(8 * column.offsets.to_numpy().astype(np.int64))
        values = pa.py_buffer(column.values.to_numpy(zero_copy_only=False))
        content = pa.Array.from_buffers(pa.large_binary(), len(column), [None, offsets, values])
        return [_join([*_encode(pc.list_value_length(column)), content], "emit_null")]
    if not column.null_count:
        return [_fixed(column.to_numpy(zero_copy_only=False))]
    values = _fixed(pc.fill_null(column, pa.scalar(0).cast(column.type)).to_numpy(zero_copy_only=False))
    return [pc.if_else(column.is_valid(), values, None)]


def _fixed(values: np.ndarray) -> pa.Array:
    offsets = np.arange(len(values) + 1, dtype=np.int64) * (values.nbytes // len(values))
    content = np.ascontiguousarray(values).view(np.uint8)
    return pa.Array.from_buffers(pa.large_binary(), len(values), [None, pa.py_buffer(offsets), pa.py_buffer(content)])


def _missing_bits(columns: list[pa.Array]) -> pa.Array:
    missing = np.column_stack([column.is_null().to_numpy(zero_copy_only=False) for column in columns])
    return _fixed(np.packbits(missing, axis=1, bitorder="little"))


def _join(pieces: list[pa.Array], null_handling: str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, _NOTHING, null_handling=null_handling)


def _end_to_end(pieces: list[pa.Array]) -> tuple[memoryview, np.ndarray]:
    """The rows' bytes, and their bounds."""
    joined = _join(pieces, "replace")
    return memoryview(joined.buffers()[2]), np.frombuffer(joined.buffers()[1], np.int64, len(joined) + 1)


def _stored(block: Any, compressed: bool) -> bytes:
    if compressed:
        block = struct.pack("<i", len(block)) + pa.compress(block, "zstd", asbytes=True)
    return struct.pack("<i", len(block)) + block


def _write_blocks(path: str, blocks: Sequence[Any], compressed: bool) -> np.ndarray:
    """Returns their starts."""
    stored = [_stored(block, compressed) for block in blocks]
    files.write_bytes(path, b"".join(stored))
    return np.cumsum([0, *map(len, stored)])


def _write_json(folder: str, spec: dict[str, Any]) -> None:
    files.write_bytes(f"{folder}/metadata.json.gz", gzip.compress(json.dumps(spec).encode()))


def _value(column: Any, index: int) -> Any:
    return [member[index].as_py() for member in column] if isinstance(column, list) else column[index].as_py()


def _buffers(block_size: int, compressed: bool) -> dict[str, Any]:
    spec: dict[str, Any] = {"name": "StreamBlockBufferSpec"}
    for name in ["ZstdBlockBufferSpec"] * compressed + ["BlockingBufferSpec"]:
        spec = {"name": name, "blockSize": block_size, "child": spec}
    return spec


def _codec(encoding: str, kind: str, buffers: dict[str, Any]) -> dict[str, Any]:
    return {"name": "TypedCodecSpec", "_eType": encoding, "_vType": kind, "_bufferSpec": buffers}


def _parts_spec(key: list[str], codec: dict[str, Any], bounds: list[list[Any]]) -> dict[str, Any]:
    return {
        "name": "OrderedRVDSpec2",
        "_key": key,
        "_codecSpec": codec,
        "_partFiles": [f"part-{i}" for i in range(len(bounds))],
        "_jRangeBounds": [{"start": a, "end": b, "includeStart": True, "includeEnd": True} for a, b in bounds],
        "_attrs": {},
    }
