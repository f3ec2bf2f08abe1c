"""Files with a row for each person, such as scores, phenotypes and principal components, joined by their IDs."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import hail as hl
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..hail_io.sample_keys import Keys
from ..hail_io.variant_tables import export_columns
from ..messages import info, warning
from ..text import cells
from ..text.header import key_of
from ..variants.frames import encode, lookup, text
from .inputs import is_table, name_of, read_table
from .sheets import Sheet

# These follow a score's name in the columns of its overlap, its posterior SD, and cross-fitting's variance inflation.
FOUND, SD, INFLATION = "_variance_found", "_sd", "_variance_inflation"
_IDS = ("s", "iid", "sample_id", "sample", "eid", "f_eid", "person_id", "participant_id", "id", "id_2")
_BESIDE_SCORES = ("call_rate", "fam_id", "fid", "fold", "family", "population")
_TRUTHS = [{"false": 0, "true": 1}, {"no": 0, "yes": 1}, {"control": 0, "case": 1}, {"f": 0, "t": 1}, {"n": 0, "y": 1}]
_MOST_LEVELS = 60
_FIELDS = ("s", "score", "y", "group", "family")  # of the commands' Tables


class PeopleFile:
    """Text, or a Table keyed by the people's IDs, whose structs and arrays count as a column for each member."""

    def __init__(self, path: str, id_column: str | None, expected: Sequence[str] = ()) -> None:
        self.name, self.table = name_of(path), read_table(path) if is_table(path) else None
        if self.table is not None:
            if not self.table.key:
                raise ValueError(f"{path} must be keyed by the people's IDs")
            self._rows = self.table.key_by().select_globals()
            self._fields = _members(self._rows)
            self.columns = list(self._fields)
            self.id = "s" if "s" in self.table.key else list(self.table.key)[-1]
            return
        known = {*_IDS, *_BESIDE_SCORES, *map(key_of, [*expected, id_column or "s"])}
        self._sheet = Sheet.open(
            path, lambda key: key in known or any(fnmatchcase(key, each.lower()) for each in expected)
        )
        self.columns, keys = list(self._sheet.header.names), self._sheet.header.keys
        found = [keys.index(key) for key in (key_of(id_column or "s"), *_IDS) if key in keys]
        if not found:
            raise ValueError(
                f"{self.name} needs a header with a column of IDs, such as s or IID, or the one that --id names. Its "
                f"first line is: {' '.join(self.columns)[:200]}"
            )
        self.id = self.columns[found[0]]

    def read(self, columns: Sequence[str]) -> tuple[pa.Array, dict[str, pa.Array]]:
        """The IDs and these columns, as text."""
        names = list(dict.fromkeys([self.id, *columns]))
        if repeated := [name for name in names if self.columns.count(name) > 1]:
            raise ValueError(f"{self.name} has two columns named {repeated[0]}: rename one")
        if self.table is None:
            places = [self.columns.index(name) for name in names]
            found = dict(zip(names, self._sheet.read(places)[0].values(), strict=True))
        else:
            fields = {f"c{i}": _as_text(self._fields[name]) for i, name in enumerate(names)}
            exported = export_columns(self._rows, fields, [])
            found = {name: text(column).cast(pa.string()) for name, column in zip(names, exported.columns, strict=True)}
        if lacking := found[self.id].null_count:
            warning(f"{self.name}: {lacking:,} rows have no ID, and are left out")
            found = {name: column.filter(found[self.id].is_valid()) for name, column in found.items()}
        ids = text(found[self.id])
        if (repeats := lookup(ids, ids) != np.arange(len(ids))).any():
            raise ValueError(f"{self.name} has the ID {ids[int(repeats.argmax())]} twice: give each person one row")
        return ids, {name: found[name] for name in columns}

    def members(self, field: str) -> list[str]:
        """The columns that a field of the Table gives."""
        return list(_members(self._rows.select(field))) if field in self._rows.row else []

    def constants(self, scores: Sequence[str], ending: str) -> dict[str, float]:
        """For those of the scores that have a column of this ending, its first value."""
        names = [name for name in scores if name + ending in self.columns]
        columns = self.read([name + ending for name in names])[1] if names else {}
        return {name: float(numbers(name + ending, columns[name + ending][:1])[0]) for name in names}

    def score_columns(self, wanted: Sequence[str]) -> list[str]:
        """Those asked for, or else all that `score` or `cross-fit` would have written as scores."""
        if wanted:
            return [name for pattern in wanted for _, name in _matching([self], pattern)]
        names = [name for name in self.columns if name != self.id and key_of(name) not in _BESIDE_SCORES]
        names = [name for name in names if name and not name.endswith((FOUND, INFLATION))]
        names = [name for name in names if not fnmatchcase(name, "pcs[0-9]*")]
        names = [name for name in names if not (name.endswith(SD) and name.removesuffix(SD) in names)]
        if not names:
            raise ValueError(f"{self.name} has no column of scores")
        return names


class People:
    """Columns of the `sources`, or else of a `fallback`, for the people of `ids` or else of the first file."""

    def __init__(
        self,
        sources: Sequence[PeopleFile],
        patterns: Sequence[str | None],
        ids: pa.Array | None = None,
        fallback: PeopleFile | None = None,
    ) -> None:
        everywhere = [*sources, fallback] if fallback else sources
        self._matches = {
            each: _matching(sources, each, required=False) or _matching(everywhere, each) for each in patterns if each
        }
        self._texts: dict[str, pa.Array] = {}
        self._is_plink: dict[str, bool] = {}
        for source in everywhere:
            wanted = [name for found in self._matches.values() for own, name in found if own is source]
            own_ids, columns = source.read(wanted)
            ids = own_ids if ids is None else ids
            rows = lookup(ids, own_ids)
            if not (rows >= 0).any():
                raise ValueError(
                    f"no ID of {source.name}, such as {own_ids[:1].to_pylist()} in its column {source.id}, is among "
                    f"the others, such as {ids[:1].to_pylist()}: check --id"
                )
            if (rows < 0).any():
                info(f"{source.name} lacks {(rows < 0).sum():,} of the {len(ids):,} people")
            self._texts |= {name: column.take(pa.array(rows, mask=rows < 0)) for name, column in columns.items()}
            self._is_plink |= dict.fromkeys(columns, key_of(source.id) == "iid")
        self.ids = text(ids)
        self.keys = Keys.of_text({"s": self.ids})

    def names(self, patterns: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for pattern in patterns for _, name in self._matches[pattern]))

    def one(self, pattern: str) -> str:
        if len(names := self.names([pattern])) > 1:
            raise ValueError(f"{pattern} must name one column, and names {', '.join(names)}")
        return names[0]

    def phenotype(self, name: str) -> np.ndarray:
        """With PLINK's codes for a missing value made missing: -9, and in its files 0 beside 1 and 2."""
        values = numbers(name, self._texts[name])
        levels = set(np.unique(values[~np.isnan(values)]).tolist())
        codes = levels & {-9} if min(levels - {-9}, default=0) >= 0 else set()
        codes |= {0} if self._is_plink[name] and levels - {-9} == {0, 1, 2} else set()
        if codes:
            missing = np.isin(values, list(codes))
            warning(
                f"{name}: {missing.sum():,} values of {' or '.join(f'{c:g}' for c in codes)} are missing, as in PLINK"
            )
            values[missing] = np.nan
        return values

    def covariates(self, patterns: Sequence[str]) -> dict[str, np.ndarray]:
        """Each as people × columns, by a name fit for `table`. Text gives a column for each value but the first."""
        columns = {}
        for name in self.names(patterns):
            field = f"{name} (covariate)" if name in _FIELDS else name
            codes, levels = encode(self._texts[name])
            if cells.numbers(_with_points(pa.array(levels, pa.string())))[1].sum() * 2 < max(len(levels), 1):
                columns[field] = numbers(name, self._texts[name])[:, None]
            elif len(levels) > _MOST_LEVELS:
                raise ValueError(
                    f"the covariate {name} is text with {len(levels):,} values, and may have {_MOST_LEVELS}"
                )
            else:
                dummies = codes[:, None] == np.arange(len(levels) > 1, len(levels))
                columns[field] = np.where(codes[:, None] < 0, np.nan, dummies)
        return columns

    def numbers(self, patterns: Sequence[str]) -> np.ndarray:
        columns = [numbers(name, self._texts[name]) for name in self.names(patterns)]
        return np.column_stack([np.empty((len(self.ids), 0)), *columns])

    def labels(self, pattern: str) -> np.ndarray:
        return self._texts[self.one(pattern)].to_numpy(zero_copy_only=False)

    def table(self, values: Mapping[str, Any], **labels: str | None) -> hl.Table:
        """Keyed by `s`. A dict of columns becomes a struct, a matrix an array, and `labels` name columns of text."""
        fields, levels = {}, {}
        for name, given in values.items():
            if isinstance(given, Mapping):
                fields[name] = hl.tstruct(**dict.fromkeys(given, hl.tfloat64)), np.column_stack(list(given.values()))
            elif given.size:
                fields[name] = hl.tarray(hl.tfloat64) if given.ndim > 1 else hl.tfloat64, given.reshape(len(given), -1)
        for name, pattern in labels.items():
            if pattern:
                codes, levels[name] = encode(self._texts[self.one(pattern)])
                fields[name] = hl.tfloat64, np.where(codes < 0, np.nan, codes)[:, None]
        table = self.keys.table(fields)
        if "group" in levels:  # the only labels that are shown
            table = table.annotate(group=hl.literal(levels["group"], hl.tarray(hl.tstr))[hl.int32(table["group"])])
        return table


def scores_and_people(
    arguments: Namespace, patterns: Sequence[str | None]
) -> tuple[PeopleFile, dict[str, np.ndarray], People]:
    """The file of scores, its scores by name, and these columns of --people, or else of that file."""
    source = PeopleFile(arguments.scores, arguments.id, arguments.score)
    ids, columns = source.read(source.score_columns(arguments.score))
    sources = open_people(arguments, patterns)
    own = [each for each in patterns if each and not _matching(sources, each, required=False)]
    people = People(sources, patterns, ids, source if own else None)
    used = [] if arguments.score else people.names(own)
    return source, {name: numbers(name, column) for name, column in columns.items() if name not in used}, people


def open_people(arguments: Namespace, patterns: Sequence[str | None]) -> list[PeopleFile]:
    return [PeopleFile(path, arguments.id, [each for each in patterns if each]) for path in arguments.people]


def field_of(table: hl.Table, name: str) -> hl.Expression | None:
    return table[name] if name in table.row else None


def numbers(name: str, column: pa.Array) -> np.ndarray:
    """Words such as yes and no, or case and control, count 1 and 0."""
    values, unreadable = cells.numbers(_with_points(column))
    if not unreadable.any():
        return values
    words = pd.Series(pc.utf8_lower(column).to_pylist(), dtype=object)
    for truths in _TRUTHS:
        if words.dropna().isin(list(truths)).all():
            return words.map(truths).to_numpy(float)
    raise ValueError(f"the column {name} must hold numbers, found {column[int(unreadable.argmax())].as_py()[:40]!r}")


def _with_points(column: pa.Array) -> pa.Array:
    return cells.with_decimal_points(column, is_count=False) if cells.has_decimal_commas(column) else column


def _matching(sources: Sequence[PeopleFile], pattern: str, required: bool = True) -> list[tuple[PeopleFile, str]]:
    """The columns of this name, or else in another case, or else that match it as a pattern."""
    columns = [(source, name) for source in sources for name in source.columns if name != source.id]
    for matches in (str.__eq__, lambda a, b: a.casefold() == b.casefold(), fnmatchcase):
        if found := [(source, name) for source, name in columns if matches(name, pattern)]:
            if len({name for _, name in found}) < len(found):
                raise ValueError(
                    f"{pattern} names a column that {' and '.join({s.name: 0 for s, _ in found})} have twice"
                )
            return found
    if not required:
        return []
    listed = ", ".join(name for _, name in columns)[:500]
    raise ValueError(f"no column is named {pattern} in {' or '.join(each.name for each in sources)}, among {listed}")


def _members(table: hl.Table) -> dict[str, hl.Expression]:
    fields: dict[str, hl.Expression] = {}
    for name, value in table.row.items():
        if isinstance(value.dtype, hl.tstruct):
            form = {"score": "{1}", "score_sd": "{1}" + SD}.get(name, "{0}.{1}")
            fields |= {form.format(name, member): each for member, each in value.items()}
        elif isinstance(value.dtype, hl.tarray):
            width = table.aggregate(hl.agg.max(hl.len(value))) or 0
            fields |= {f"{name}{i + 1}": hl.or_missing(hl.len(value) > i, value[i]) for i in range(width)}
        else:
            fields[name] = value
    return fields


def _as_text(value: hl.Expression) -> hl.Expression:
    is_float = value.dtype in (hl.tfloat32, hl.tfloat64)
    return hl.or_missing(hl.is_defined(value), hl.format("%.17g", value) if is_float else hl.str(value))
