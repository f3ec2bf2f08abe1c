"""Every use of Hail's undocumented parts. The fast paths run only on `TESTED_VERSIONS`; others take the public route.

Hail has no public route to an expression's dataset (`source_of`), nor to whether it has been started, which
`engine.session` asks because it must not import Hail. Nor will it write to a URL of Hadoop's (`writing_to`).
Those three are used on every version.
"""

import json
import os
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from importlib import resources
from typing import Any, NamedTuple

import hail as hl

from ..engine import files
from . import native

TESTED_VERSIONS = ("0.2.130", "0.2.139")
BUILT_IN = ("GRCh37", "GRCh38", "GRCm38", "CanFam3")
ORDER = "__hail_selftrain_order"
_FEW_PEOPLE = 4_000  # fewer fit in the heap with any number of scores, and are quicker there
_being_written: list[str] = []

# Nodes of a query's plan, by name, since another version may lack them.
_COLUMN_ANNOTATIONS = {"MatrixMapCols", "MatrixAnnotateColsTable", "MatrixMapGlobals"}
_ROW_ANNOTATIONS = {"MatrixMapRows", "MatrixAnnotateRowsTable"}
_ROW_FILTERS = {"MatrixFilterRows", "MatrixFilterIntervals"}
_ROW_STEPS = {*_ROW_ANNOTATIONS, *_ROW_FILTERS, "MatrixMapEntries", "MatrixFilterEntries", "MatrixKeyRowsBy"}


def is_tested() -> bool:
    return hl.version().partition("-")[0].partition(".post")[0] in TESTED_VERSIONS


def source_of(expr: hl.Expression) -> tuple[hl.Table | hl.MatrixTable | None, set[str]]:
    """The dataset that an expression belongs to, and which of "row" and "column" index it."""
    return expr._indices.source, expr._indices.axes


@cache
def built_in_lengths(name: str) -> dict[str, int] | None:
    """A built-in genome's contigs, from the file in Hail's jar from which it would read them once it was started."""
    if not is_tested():
        return None
    with zipfile.ZipFile(str(resources.files("hail.backend") / "hail-all-spark.jar")) as jar:
        contigs = json.loads(jar.read(f"reference/{name.lower()}.json"))["contigs"]
    return {contig["name"]: contig["length"] for contig in contigs}


def element(array: hl.ArrayExpression, index: hl.Int32Expression) -> hl.Expression:
    """`array[index]` for an index that is never negative, which Hail then need not test for each genotype."""
    if not is_tested():
        return array[index]
    indices = hl.expr.expressions.unify_all(array, index)
    return hl.expr.construct_expr(hl.ir.ArrayRef(array._ir, index._ir), array.dtype.element_type, *indices)


def latest_entries(n_people: hl.Int32Expression, entries: hl.ArrayExpression) -> hl.ArrayExpression:
    """A scan that gives each person's last defined entry in the rows before this one."""
    if is_tested():
        return hl.scan._densify(n_people, entries)

    def latest(entry: hl.Expression) -> hl.Expression:
        return hl.scan.fold(hl.missing(entry.dtype), lambda a: hl.or_else(entry, a), lambda a, b: hl.or_else(b, a))

    return hl.scan.array_agg(latest, entries)


def annotate_both(mt: hl.MatrixTable, rows: dict[str, Any], entries: dict[str, Any]) -> hl.MatrixTable:
    """Add row fields and entry fields whose expressions all come from `mt` itself."""
    if is_tested():
        return mt._annotate_all(row_exprs=rows, entry_exprs=entries)
    if not (rows and entries):
        return mt.annotate_rows(**rows) if rows else mt.annotate_entries(**entries)
    by_number = mt.annotate_rows(**rows).add_row_index(ORDER).rows().key_by(ORDER).select(*rows)
    numbered = mt.annotate_entries(**entries).add_row_index(ORDER)
    return numbered.annotate_rows(**by_number[numbered[ORDER]])


def deferred_table(
    path: str, row_type: hl.tstruct, key: list[str], rows: Callable[[slice], dict[str, native.Column]], cuts: list[int]
) -> hl.Table:
    """A Table whose rows are written to `path` when a query first needs them. For tested versions only.

    Until then its own `write` needs no query either, if it is to this machine and names no genome that Hail lacks.
    """
    types = row_type._parsable_string(), row_type._select_fields(key)._parsable_string()
    pending = [native.Layout(rows, cuts, key, *types, hl.utils.misc.escape_id)]  # dropped with the rows that it holds
    genomes = {kind.reference_genome.name for kind in row_type.types if isinstance(kind, hl.tlocus)}
    is_plain = len(cuts) > 1 and genomes <= set(BUILT_IN)

    class Reader(hl.ir.TableNativeReader):
        def render(self) -> str:
            if pending:
                native.write_table(path, pending[0], kept=False)
                pending.clear()
            return super().render()

    class Table(hl.Table):
        __qualname__ = "Table"

        @wraps(hl.Table.write)
        def write(self, output: str, overwrite: bool = False, *others: Any, **options: Any) -> None:
            is_usual = isinstance(output, str) and output and not (any(others) or any(options.values()))
            local = pending and is_plain and is_usual and files.local_path(files.as_hail_reads(output))
            if not local or os.path.islink(local) or (files.exists(local) and not overwrite):
                return super().write(output, overwrite, *others, **options)
            files.remove(local)
            return native.write_table(local, pending[0], kept=True)

    return Table(hl.ir.TableRead(Reader(path, None, False), _assert_type=hl.ttable(hl.tstruct(), row_type, key)))


@contextmanager
def writing_to(path: str) -> Iterator[None]:
    """Let a Table be written or exported to any URL that Hail's JVM can reach.

    Hail's Python first looks for a cold Google bucket, and in doing so fails on hdfs://, s3a:// and the like.
    """
    backend = hl.current_backend()
    validate = getattr(type(backend), "validate_file", None)
    if validate is None or "://" not in path or path.startswith(("file://", "gs://", "s3://", "https://")):
        yield
        return
    backend.validate_file = lambda uri: None if uri in _being_written else validate(backend, uri)
    _being_written.append(path)
    try:
        yield
    finally:
        _being_written.remove(path)


class Stored(NamedTuple):
    """What `hl.read_matrix_table` gave for `path`, and whether a dataset made from it may lack rows or people."""

    dataset: hl.MatrixTable
    path: str
    lacks_rows: bool
    lacks_people: bool

    def rows_of(self, partitions: list[int]) -> hl.Table:
        return self.dataset.rows()._filter_partitions(partitions)


def as_stored(mt: hl.MatrixTable) -> Stored | None:
    """The dataset on disk that `mt` comes from, if only by annotating and filtering its rows and columns."""
    allowed = {*_COLUMN_ANNOTATIONS, *_ROW_ANNOTATIONS, *_ROW_FILTERS, "MatrixFilterCols"}
    read, steps = _read_under(mt, "MatrixNativeReader", allowed)
    kinds = set(map(_kind, steps))
    rekeyed = any(_kind(step) == "MatrixMapCols" and step.new_key is not None for step in steps)
    if read is None or read.reader.intervals is not None or ("MatrixFilterCols" in kinds and rekeyed):
        return None
    return Stored(hl.MatrixTable(read), read.reader.path, bool(kinds & _ROW_FILTERS), "MatrixFilterCols" in kinds)


def plink_reader(mt: hl.MatrixTable, call_expr: hl.Expression) -> Any | None:
    """The arguments of `hl.import_plink`, if `call_expr` is the GT of its result, with the same rows and people."""
    read, _ = _read_under(mt, "MatrixPLINKReader", _COLUMN_ANNOTATIONS)
    return read.reader if read is not None and call_expr is mt.GT else None


def columns_of(mt: hl.MatrixTable) -> hl.Table:
    """An unkeyed Table of the columns. Its field `ORDER` sorts them as the entries are.

    Hail holds all columns in one array, so `scores[mt.s]` would put every score in the JVM's heap several times over.
    Joins, and the steps after them, are therefore replayed on Tables, which go a partition at a time.
    """
    steps, _ = _steps(mt, lambda node: _kind(node) in {*_ROW_STEPS, "MatrixAnnotateColsTable"} or _is_by_person(node))
    while steps and _kind(steps[-1]) != "MatrixAnnotateColsTable":
        steps.pop()
    if not steps or (first := hl.MatrixTable(steps[-1].child)).count_cols() < _FEW_PEOPLE:
        return _gathered(mt)
    table = _gathered(first)
    for step in reversed(steps):
        if _kind(step) == "MatrixAnnotateColsTable":
            key = list(step.child.typ.col_key)
            if table.any(hl.any([hl.is_missing(table[name]) for name in key])):
                return _gathered(mt)  # a missing key has a match among columns, and none in a join of Tables
            table = table if list(table.key) == key else table.key_by(*key)
            table = table.annotate(**{step.root: hl.Table(step.table)[table.key]})
        elif _kind(step) not in _ROW_STEPS:
            table = _apply(step, table)
    return table.key_by()


def origins_with_global(expr: hl.Expression, name: str) -> list[hl.Table]:
    """The first Tables with this global field that an expression's dataset was made from, joins included.

    An untested version shows only the dataset itself.
    """
    source = source_of(expr)[0]
    if source is None or not is_tested():
        return [source] if isinstance(source, hl.Table) and name in source.globals else []

    def has(node: Any) -> bool:
        return isinstance(node, hl.ir.TableIR) and name in node.typ.global_type

    is_table = isinstance(source, hl.Table)
    nodes = [source.annotate(**{ORDER: expr})._tir if is_table else source.annotate_cols(**{ORDER: expr})._mir]
    seen = {id(nodes[0])}
    for node in nodes:
        new = {id(each): each for each in node.children if isinstance(each, hl.ir.BaseIR) and id(each) not in seen}
        nodes += new.values()
        seen |= set(new)
    return [hl.Table(node) for node in nodes if has(node) and not any(map(has, node.children))]


def _kind(node: Any) -> str:
    return type(node).__name__


def _steps(mt: hl.MatrixTable, passes: Callable[[Any], bool]) -> tuple[list[Any], Any]:
    """The plan's nodes from the last back, while each `passes`, and the next. An untested version shows no plan."""
    nodes: list[Any] = [mt._mir if is_tested() else None]
    while passes(nodes[-1]):
        nodes.append(nodes[-1].child)
    return nodes[:-1], nodes[-1]


def _read_under(mt: hl.MatrixTable, reader: str, allowed: set[str]) -> tuple[Any | None, list[Any]]:
    """The node that reads a whole dataset with this `reader`, if only `allowed` steps follow it; and those steps."""
    steps, node = _steps(mt, lambda node: _kind(node) in allowed)
    is_whole = _kind(node) == "MatrixRead" and _kind(node.reader) == reader and not (node.drop_rows or node.drop_cols)
    return node if is_whole else None, steps


def _gathered(mt: hl.MatrixTable) -> hl.Table:
    return mt.key_cols_by().cols().add_index(ORDER)


def _is_by_person(node: Any) -> bool:
    """Whether this changes or filters each column by that column's fields alone."""
    if _kind(node) not in ("MatrixMapCols", "MatrixFilterCols"):
        return False
    value, aggregation = node.children[1], hl.ir.BaseApplyAggOp | hl.ir.AggFold
    return not (value.uses_randomness or value.search(lambda part: isinstance(part, aggregation)))


def _apply(step: Any, table: hl.Table) -> hl.Table:
    value = hl.ir.Let("sa", table.row.select(*step.child.typ.col_type)._ir, step.children[1])
    if _kind(step) == "MatrixFilterCols":
        return hl.Table(hl.ir.TableFilter(table._tir, value))
    child = table if step.new_key is None else table.key_by()
    return hl.Table(hl.ir.TableMapRows(child._tir, hl.ir.InsertFields(value, [(ORDER, table[ORDER]._ir)], None)))
