"""People's keys out of Hail, and Tables that hold those keys with their results and depend on nothing else."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import hail as hl
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from ..engine import files
from ..variants.frames import text
from .internals import writing_to
from .native import Column
from .variant_tables import ARROW_TYPES, native_table

_PARTITION_VALUES = 1 << 21
_KEY_VALUES = 16  # what a row's key and handling cost, beside its numbers
_SORTED_HERE = (hl.tstr, hl.tint32, hl.tint64, hl.tbool)


@dataclass(frozen=True)
class Keys:
    """Each person's key as a line of JSON, which holds any type exactly. They are in the order of their data."""

    dtype: hl.tstruct
    lines: pa.LargeStringArray

    @classmethod
    def of(cls, mt: hl.MatrixTable, most: int = 2**31 - 1) -> "Keys":
        """The columns' keys as they are now. More than the `most` are refused before they are fetched."""
        columns = mt.select_globals().select_cols().localize_entries(columns_array_field_name="_people")
        keys = columns.index_globals()["_people"]
        joined = hl.eval(hl.bind(lambda k: hl.or_missing(hl.len(k) <= most, hl.delimit(k.map(hl.json), "\n")), keys))
        if joined is None:
            raise ValueError(f"at most {most:,} people can be read at once: take them in batches")
        return cls(
            mt.col_key.dtype, pc.split_pattern(pa.array([joined] if joined else [], pa.large_string()), "\n").values
        )

    @classmethod
    def of_text(cls, fields: Mapping[str, pa.Array]) -> "Keys":
        """Spelt as `hl.json` spells them."""
        pieces: list[pa.Array | pa.Scalar] = []
        for name, ids in fields.items():
            pieces += [text([f'{"," if pieces else "{"}"{name}":"'])[0], _escaped(ids), text(['"'])[0]]
        lines = pc.binary_join_element_wise(*pieces, *text(["}", ""]))
        return cls(hl.tstruct(**dict.fromkeys(fields, hl.tstr)), lines)

    def __len__(self) -> int:
        return len(self.lines)

    def require_same(self, later: "Keys") -> None:
        """What one query read of some people goes with what another did only if they are the same, in order."""
        if self != later:
            raise ValueError("the dataset's people changed while it was being read: try again once it is written")

    @contextmanager
    def unchanged_in(self, mt: hl.MatrixTable) -> Iterator[None]:
        """Hail opens a dataset's files anew for each query, so the people are read again once the work is done."""
        try:
            yield
        except Exception:
            self.require_same(Keys.of(mt))  # a change is the cause of whatever else failed
            raise
        self.require_same(Keys.of(mt))

    def table(self, fields: Mapping[str, tuple[hl.HailType, np.ndarray]]) -> hl.Table:
        """A Table keyed by these people. Each field is a float, or an array or struct of them: [people x values].

        NaN becomes missing.
        """
        if taken := [name for name in fields if name in self.dtype]:
            raise ValueError(f"the people's key has a field {taken[0]!r}, which the result needs: rename it")
        key = list(self.dtype)
        if all(dtype in _SORTED_HERE for dtype in self.dtype.types):
            return _table(self._parsed(), key, self.dtype, fields)
        # Only Hail knows the order of other types.
        table = _table({"_key": self.lines}, [], hl.tstruct(_key=hl.tstr), fields)
        table = table.select(**hl.parse_json(table["_key"], self.dtype), **table.row.drop("_key"))
        with writing_to(path := f"{files.temporary_folder()}/people.ht"):
            return table.key_by(*key).checkpoint(path)

    def in_order(self) -> tuple[dict[str, list], np.ndarray]:
        """The keys' fields, in the order of a Table, and the people's numbers in that order."""
        if all(dtype in _SORTED_HERE for dtype in self.dtype.types):
            order = _order(ids := self._parsed(), list(ids), len(self))[0]
            return {name: column.take(order).to_pylist() for name, column in ids.items()}, order
        rows = self.table({"_number": (hl.tfloat64, np.arange(len(self), dtype=float)[:, None])}).collect()
        return {name: [row[name] for row in rows] for name in self.dtype}, np.array([row._number for row in rows], int)

    def _parsed(self) -> dict[str, pa.Array]:
        if not self.dtype:
            return {}
        schema = pa.schema({name: ARROW_TYPES[dtype] for name, dtype in self.dtype.items()})
        whole = pc.binary_join(
            pa.LargeListArray.from_arrays([0, len(self)], self.lines), pa.scalar("\n", self.lines.type)
        )
        options = pa.json.ReadOptions(block_size=1 << 24), pa.json.ParseOptions(explicit_schema=schema)
        keys = pa.json.read_json(pa.BufferReader(whole[0].as_buffer()), *options)
        return {name: keys[name].combine_chunks() for name in self.dtype}


def _escaped(ids: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(ids, r'["\\\x00-\x1f]')).as_py():
        return text(ids)
    return text([json.dumps(each, ensure_ascii=False)[1:-1] for each in ids.to_pylist()])


def _order(ids: dict[str, pa.Array], key: list[str], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Also which keys then differ from the one before."""
    order, is_new = np.arange(count), np.ones(count, bool)
    if key:
        # As in Hail, text is in the order of its bytes, and what is missing comes last.
        ranks = [pc.rank(ids[name], tiebreaker="dense").to_numpy() for name in key]
        order = np.lexsort(ranks[::-1])
        is_new[1:] = np.any([np.diff(rank[order]) != 0 for rank in ranks], axis=0)
    return order, is_new


def _table(
    ids: dict[str, pa.Array], key: list[str], id_type: hl.tstruct, fields: Mapping[str, tuple[hl.HailType, np.ndarray]]
) -> hl.Table:
    order, is_new = _order(ids, key, len(next(iter(fields.values()))[1]))

    def rows(span: slice) -> dict[str, Column]:
        people = order[span]
        numbers = {name: _column(dtype, values[people]) for name, (dtype, values) in fields.items()}
        return {name: column.take(people) for name, column in ids.items()} | numbers

    row_type = hl.tstruct(**{**id_type, **{name: dtype for name, (dtype, _) in fields.items()}})
    width = _KEY_VALUES + sum(values.shape[1] for _, values in fields.values())
    return native_table(row_type, key, rows, is_new, max(_PARTITION_VALUES // width, 1))


def _column(dtype: hl.HailType, values: np.ndarray) -> Column:
    members = [pa.array(member, from_pandas=True) for member in np.ascontiguousarray(values.T)]
    if isinstance(dtype, hl.tstruct):
        return dict(zip(dtype, members, strict=True))
    return members if isinstance(dtype, hl.tarray) else members[0]
