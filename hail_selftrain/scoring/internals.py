"""The private parts of Hail that scoring relies on."""

from typing import NamedTuple

import hail as hl
from hail import ir

_ANNOTATIONS = (
    ir.MatrixMapRows | ir.MatrixMapCols | ir.MatrixMapGlobals | ir.MatrixAnnotateRowsTable | ir.MatrixAnnotateColsTable
)
_ROW_FILTERS = ir.MatrixFilterRows | ir.MatrixFilterIntervals


def source_of(expr: hl.Expression) -> tuple[hl.Table | hl.MatrixTable | None, set[str]]:
    """The dataset that an expression belongs to, and which of "row" and "column" index it."""
    return expr._indices.source, expr._indices.axes


class Stored(NamedTuple):
    """What `hl.read_matrix_table` gave for `path`, and whether a dataset made from it may lack rows or people."""

    dataset: hl.MatrixTable
    path: str
    lacks_rows: bool
    lacks_people: bool


def as_stored(mt: hl.MatrixTable) -> Stored | None:
    """The dataset on disk that `mt` comes from, if only by annotating and filtering its rows and columns."""
    node, lacks_rows, lacks_people, rekeyed = mt._mir, False, False, False
    while isinstance(node, _ANNOTATIONS | _ROW_FILTERS | ir.MatrixFilterCols):
        lacks_rows |= isinstance(node, _ROW_FILTERS)
        lacks_people |= isinstance(node, ir.MatrixFilterCols)
        rekeyed |= isinstance(node, ir.MatrixMapCols) and node.new_key is not None
        node = node.child
    if not isinstance(node, ir.MatrixRead) or not isinstance(node.reader, ir.MatrixNativeReader):
        return None
    if node.drop_rows or node.drop_cols or node.reader.intervals is not None or (lacks_people and rekeyed):
        return None
    return Stored(hl.MatrixTable(node), node.reader.path, lacks_rows, lacks_people)


def some_partitions(table: hl.Table, numbers: list[int]) -> hl.Table:
    return table._filter_partitions(numbers)


def latest_entries(n_people: hl.Int32Expression, entries: hl.ArrayExpression) -> hl.ArrayExpression:
    """A scan that gives each person's last defined entry in the rows before this one."""
    return hl.scan._densify(n_people, entries)
