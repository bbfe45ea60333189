"""One way in for every table file: text, gzip, workbook or Parquet, whole or in parts."""

import gzip
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO, cast

import polars as pl

from nanoprop.memory import require_memory
from nanoprop.storage import StrPath
from nanoprop.tables.columns import Column, Schema
from nanoprop.tables.files.layout import find_layout, unnamed
from nanoprop.tables.files.options import STANDARD_INPUT, ReadOptions
from nanoprop.tables.files.records import (
    Record,
    filled,
    sample_of,
)
from nanoprop.tables.files.rows import data_rows
from nanoprop.tables.files.text import text_records
from nanoprop.tables.frames import Frame, Spelling
from nanoprop.tables.limits import check_width
from nanoprop.tables.numbers import doubtful_numbers, likely_mark, proven_mark
from nanoprop.tables.words import fold, listed

_PART_CELLS = 400_000
_OTHER_MARK = {".": ",", ",": "."}
_AT_ODDS = {".": ";", ",": ","}  # for each decimal mark, the separator that speaks for the other
_GZIP, _PARQUET = b"\x1f\x8b", b"PAR1"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")

Part = list[pl.Series]


class TableFile:
    """A file to be read once. Its kind is told by its content, whatever its name.

    Reading fills `notes` with sentences on what was passed over or decided.
    """

    def __init__(self, path: StrPath, options: ReadOptions | None = None) -> None:
        self.path = path
        self.options = options or ReadOptions()
        self.notes: list[str] = []
        self._names: tuple[str, ...] = ()
        self._named = True
        self._keep_empty = False
        self._categories: frozenset[str] = frozenset()
        self._repeated_names: set[str] = set()
        self._spelling = Spelling(self.options.decimal, self.options.date_format or "")

    def read(self, expected: Iterable[str] = ()) -> Frame:
        """The whole table. The names of columns that it should have help to find its header."""
        parts = self._parts(expected)
        first = next(parts)
        columns = [_Growing(series) for series in first]
        for part in parts:
            size = sum(column.add(series) for column, series in zip(columns, part, strict=True))
            # Parsing the columns will take about as much again as they take now.
            require_memory(size, f"Reading {self.path}")
        return self._frame([column.whole() for column in columns], trim=True)

    def read_for(self, schema: Schema) -> Frame:
        """The whole table, matched to a model's schema."""
        return self._matched(self.read(self._expect(schema)), schema)

    def parts_for(self, schema: Schema) -> Iterator[Frame]:
        """The same, a part at a time, in flat memory. Empty rows stay, so that results line up."""
        self._keep_empty = True
        parts = self._parts(self._expect(schema))
        part = next(parts)
        widths = (len(schema.header), len(schema.columns), len(schema.inputs))
        trim = not self._named and len(part) not in widths
        untrimmed = self._frame(part, trim=False)
        trimmed = self._frame(part, trim=trim)
        positions = [untrimmed.names.index(name) for name in trimmed.names]
        frame = self._matched(trimmed, schema)
        yield frame
        for part in parts:
            kept = [part[position] for position in positions]
            frame = replace(frame, rows=len(part[0]), native=kept.__getitem__)
            frame = _with_changed_mark(frame, schema)
            yield frame

    def _expect(self, schema: Schema) -> list[str]:
        """Note the schema's categories, and give the names of its inputs."""
        self._categories = frozenset(fold(str(level)) for c in schema.inputs for level in c.levels)
        return [column.name for column in schema.inputs]

    def _matched(self, frame: Frame, schema: Schema) -> Frame:
        for column in schema.inputs:
            if column.name in self._repeated_names and f"{column.name}.1" not in schema.header:
                raise ValueError(
                    f"more than one column is named {column.name!r}; rename the others"
                )
        named = schema.name_columns(frame)
        if named.names != frame.names:
            self.notes.append(f"the columns are taken by position, as {listed(named.names)}")
        return _with_changed_mark(named, schema)

    def _frame(self, columns: Part, *, trim: bool) -> Frame:
        """`trim` drops the columns at either edge that have neither a name nor a cell."""
        kept = list(range(len(columns)))
        for edge in (-1, 0):
            while trim and len(kept) > 1 and self._is_margin(kept[edge], columns[kept[edge]]):
                del kept[edge]
        names = tuple(self._names[i] for i in kept)
        native = [columns[i] for i in kept].__getitem__
        return Frame(names, len(columns[0]), native, named=self._named, spelling=self._spelling)

    def _is_margin(self, position: int, column: pl.Series) -> bool:
        if self._named and self._names[position] != unnamed(position):
            return False
        return column.dtype == pl.String and not column.str.contains(r"\S").any()

    def _parts(self, expected: Iterable[str]) -> Iterator[Part]:
        names = frozenset(fold(name) for name in expected if not name.isdecimal())
        try:
            with ExitStack() as stack:
                parts = self._parts_of(_open(self.path, stack), names)
                first = next(parts, None)
                if first is None or not first or not len(first[0]):
                    raise ValueError("it has no rows of data")
                yield first
                yield from parts
        except (
            ValueError,
            EOFError,
            zlib.error,
            gzip.BadGzipFile,
            pl.exceptions.PolarsError,
            pl.exceptions.PanicException,
        ) as error:
            name = "standard input" if self.path == STANDARD_INPUT else self.path
            raise ValueError(f"cannot read {name}: {error}") from None

    def _parts_of(self, file: BinaryIO, expected: frozenset[str]) -> Iterator[Part]:
        magic = _magic(file)
        if magic.startswith(_WORKBOOKS):
            from nanoprop.tables.files.workbook import sheet_records

            records = sheet_records(file.read(), self.options, notes=self.notes)
        elif self.options.sheet is not None:
            raise ValueError("--sheet is for workbooks, and this is not one")
        elif magic == _PARQUET:
            return self._parquet_parts(file)
        else:
            records, separator = text_records(
                file, self.options, expected=expected, notes=self.notes
            )
            self._spelling = self._spelling._replace(separator=separator)
        return self._record_parts(records, expected)

    def _parquet_parts(self, file: BinaryIO) -> Iterator[Part]:
        scan = pl.scan_parquet(file.read() if isinstance(file, gzip.GzipFile) else file)
        self._names = tuple(scan.collect_schema())
        check_width(len(self._names))
        for batch in scan.collect_batches(chunk_size=_part_rows(len(self._names))):
            yield batch.get_columns()

    def _record_parts(self, records: Iterator[Record], expected: frozenset[str]) -> Iterator[Part]:
        sample = sample_of(records, size=lambda r: len(r.cells), filled=lambda r: filled(r.cells))
        options = replace(self.options, separator=self._spelling.separator[:1] or None)
        layout = find_layout(
            sample, options, expected=expected, categories=self._categories, notes=self.notes
        )
        self._repeated_names = layout.repeated_names
        self._names, self._named = layout.names, layout.header is not None
        rows = data_rows(chain(sample, records), layout, self.notes, keep_empty=self._keep_empty)
        while batch := list(islice(rows, _part_rows(layout.width))):
            yield [pl.Series(cells, dtype=pl.String) for cells in zip(*batch, strict=True)]


class _Growing:
    """A column of a long file. Plain numbers are kept as such, in a third of the memory of text."""

    def __init__(self, first: pl.Series) -> None:
        self._parts = [first]
        self._size = 0
        self._compact: pl.DataType | None = None

    def add(self, part: pl.Series) -> int:
        """Append a part, and give the column's size in bytes."""
        first = self._parts[0]
        if len(self._parts) == 1 and first.dtype == pl.String:
            # With many values and a clear decimal point, the spelling no longer matters.
            measured = first.n_unique() > 100 and proven_mark(first) == "."
            self._compact = pl.Float64() if measured else pl.Int64()
            self._parts[0] = self._compacted(first)
        self._parts.append(self._compacted(part))
        self._size += len(part) * (16 if self._parts[-1].dtype == pl.String else 8)
        return self._size

    def whole(self) -> pl.Series:
        parts, self._parts = self._parts, []
        if len({part.dtype for part in parts}) > 1:
            parts = [part.cast(pl.String) for part in parts]
        return pl.concat(parts, rechunk=False)

    def _compacted(self, text: pl.Series) -> pl.Series:
        if self._compact is not None:
            values = text.cast(self._compact, strict=False)
            if self._compact == pl.Float64:
                lossless = values.null_count() == (text == "").sum()
            else:
                lossless = not values.has_nulls() and (values.cast(pl.String) == text).all()
            if lossless:
                return values
            self._compact = None
        return text


def _open(path: StrPath, stack: ExitStack) -> BinaryIO:
    """A seekable file, unzipped. A pipe goes through a temporary file."""
    file = sys.stdin.buffer if path == STANDARD_INPUT else Path(path).open("rb")  # noqa: SIM115
    stack.enter_context(file)
    if path == STANDARD_INPUT or not file.seekable():
        copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        file = copy
    if _magic(file).startswith(_GZIP):
        return cast(BinaryIO, stack.enter_context(gzip.GzipFile(fileobj=file, mode="rb")))
    return file


def _magic(file: BinaryIO) -> bytes:
    magic = file.read(4)
    file.seek(0)
    return magic


def _part_rows(width: int) -> int:
    return max(200, min(_PART_CELLS // max(width, 1), 50_000))


def _with_changed_mark(frame: Frame, schema: Schema) -> Frame:
    """If one column shows that the decimal mark is not that of training, it holds for all."""
    found = ((column, frame.find(column.name)) for column in schema.inputs)
    numeric = [(c, frame.cells(at)) for c, at in found if c.kind == "number" and at is not None]
    texts = [(column, cells) for column, cells in numeric if isinstance(cells, pl.Series)]
    changed = any(
        cells.str.contains(f"[{_OTHER_MARK[column.decimal]}]").any()
        and proven_mark(cells, column.unit) == _OTHER_MARK[column.decimal]
        for column, cells in texts
    )
    suspect = [(c, cells) for c, cells in texts if frame.spelling.separator == _AT_ODDS[c.decimal]]
    if frame.spelling.decimal or not (changed or suspect):
        return frame
    marks = {mark for column, cells in texts if (mark := proven_mark(cells, column.unit))}
    if not marks:
        for column, cells in suspect:
            _refuse_doubtful_mark(column, cells)
    holds_for_all = len(marks) == 1 and (changed or len(suspect) == len(texts))
    decimal = marks.pop() if holds_for_all else None
    return replace(frame, spelling=frame.spelling._replace(decimal=decimal))


def _refuse_doubtful_mark(column: Column, cells: pl.Series) -> None:
    other = _OTHER_MARK[column.decimal]
    doubtful = doubtful_numbers(cells.filter(cells.str.contains(other, literal=True)), column.unit)
    if doubtful and likely_mark(cells, doubtful, _AT_ODDS[column.decimal]) == other:
        raise ValueError(
            f"column {column.name!r} had {column.decimal!r} as its decimal mark in training, but "
            f"in {doubtful[0]!r} it could be {other!r}; give it with --decimal . or --decimal ,"
        )
