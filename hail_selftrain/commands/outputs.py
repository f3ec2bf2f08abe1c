"""What the commands write, and the checks that come before it."""

import gzip
import re
from argparse import Namespace
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import hail as hl
import numpy as np
import pandas as pd

from ..engine import files
from ..engine.stored import check_writable
from ..hail_io.internals import writing_to
from ..hail_io.sample_keys import Keys
from .inputs import is_table

FILE, TABLE = "file", "Table"
_TABLE_ENTRY = r"rows|globals|index|references|_SUCCESS|README\.txt|metadata\.json\.gz|\..*\.crc"
_FILE_NAME = r"[^\x00-\x1f/\\.-][^\x00-\x1f/\\]{0,149}"

Outputs = list[tuple[str | None, str]]


def say(text: str) -> None:
    print(text, flush=True)


def file_or_table(path: str) -> tuple[str, str]:
    return path, TABLE if is_table(path) else FILE


def in_folder(folder: str | None, names: Sequence[str], ending: str) -> list[str | None]:
    """A file for each trait, named after it."""
    if folder is None:
        return [None] * len(names)
    for name in names:
        if not re.fullmatch(_FILE_NAME, name) or len(name.encode()) > 240:
            raise ValueError(
                f"{name!r} will name a file, so it must be short, have no slash, and not start with . or -"
            )
    if len({name.casefold() for name in names}) < len(names):
        raise ValueError("two traits have the same name, apart from its case: rename one")
    return [f"{folder.rstrip('/')}/{name}{ending}" for name in names]


def write_frame(path: str, frame: pd.DataFrame) -> None:
    _write_lines(path, list(frame), frame.itertuples(index=False))


def write_table(arguments: Namespace, table: hl.Table) -> None:
    with writing_to(path := files.resolve(arguments.out)):
        table.write(path, overwrite=arguments.overwrite)


def write_people(path: str, keys: Keys, columns: Mapping[str, np.ndarray], constants: Mapping[str, Any]) -> None:
    """As text, in the order of their keys."""
    ids, order = keys.in_order()
    rows = zip(*ids.values(), *(values[order].tolist() for values in columns.values()), strict=True)
    _write_lines(path, [*ids, *columns, *constants], ([*row, *constants.values()] for row in rows))


def check_columns(names: Sequence[str], cure: str) -> None:
    if repeated := [name for i, name in enumerate(names) if name in names[:i]]:
        raise ValueError(f"two columns of the output would have the same name, {repeated[0]}: {cure}")


def _write_lines(path: str, header: list[str], rows: Iterable[Sequence[Any]]) -> None:
    content = b"".join(("\t".join(map(_cell, row)) + "\n").encode() for part in ([header], rows) for row in part)
    files.write_bytes(path, gzip.compress(content, 1, mtime=0) if path.endswith(".gz") else content)


def _cell(value: Any) -> str:
    """Text as it is, so that IDs still match in any tool. It is quoted only where it would break the table."""
    if not isinstance(value, str):
        return "NA" if pd.isna(value) else str(value)
    return '"' + value.replace('"', '""') + '"' if re.search(r'^"|[\t\r\n]', value) else value


def check_outputs(arguments: Namespace, outputs: Outputs, inputs: Iterable[str | None]) -> None:
    """Refuse before the long job what would be refused after it, or would replace something of another kind."""
    wanted = [(files.resolve(path), kind) for path, kind in outputs if path]
    if len(dict(wanted)) < len(wanted):
        raise ValueError("two outputs have the same path")
    sources = {files.resolve(path) for path in inputs if path}
    for path, kind in wanted:
        if not files.exists(path):
            files.check_creatable(path)
        elif path in sources or any(fnmatchcase(path, source) for source in sources):
            raise FileExistsError(f"{path} is also an input: choose another path")
        elif not arguments.overwrite:
            raise FileExistsError(f"{path} exists: choose another path, or pass --overwrite")
        elif kind not in (FILE, TABLE):
            check_writable(path, kind, overwrite=True)
        elif files.is_folder(path) if kind == FILE else not _holds_table(path):
            raise FileExistsError(f"{path} holds something other than a {kind}: choose another path")


def _holds_table(path: str) -> bool:
    """Whether Hail may clear this path: it holds a Table, part of one, or nothing."""
    return files.is_folder(path) and all(re.fullmatch(_TABLE_ENTRY, entry) for entry in files.list_folder(path))
