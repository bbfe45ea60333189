"""What each column of a training table was, so that later tables are read the same way."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from nanoprop.tables import dates, numbers
from nanoprop.tables.categories import GAP, UNSEEN, Lookup
from nanoprop.tables.frames import Cells, Frame, Mark, Spelling, as_frame, positional_names
from nanoprop.tables.words import counted, listed

__all__ = ["GAP", "UNSEEN", "Column", "Kind", "Notes", "Parsed", "Schema", "describe_notes"]

Kind = Literal["number", "category", "date", "ignored"]

# Cells counted by (column, what was the matter with them). Those of a file's parts add up.
Notes = Counter[tuple[str, str]]


class Column(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """One column of the training table.

    Parsed, a number is in its own units and a date in days since 1970, each with NaN for a gap.
    A category is an int32 index into `levels`, or GAP (-1), or UNSEEN (-2).
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()  # commonest first
    low: float | None = None  # the training range of a number or date; None if not known
    high: float | None = None
    gaps: int = 0  # how many training rows had none
    rare: int = 0  # how many had a level too rare to list, which parses as UNSEEN
    decimal: Mark = "."
    unit: str = ""
    date_order: dates.Order = ""
    date_format: str = ""
    strays: tuple[str, ...] = ()  # words among the numbers or dates, read as gaps
    identifier: bool = False
    reason: str = ""  # why it is ignored

    def describe(self) -> str:
        """How the column is read, in a few words."""
        if self.kind == "ignored":
            return self.reason
        parts = []
        if self.kind == "category":
            parts.append(listed(self.levels, 4))
        elif self.low is not None and self.high is not None:
            parts.append(f"{self._spell(self.low)} to {self._spell(self.high)} {self.unit}".strip())
        if self.date_order:
            parts.append(f"{self.date_order} first")
        if self.rare:
            parts.append(f"{counted(self.rare, 'row')} with rarer levels")
        if self.gaps:
            parts.append(counted(self.gaps, "gap"))
        return "; ".join(parts)

    def parse(self, cells: Cells, spelling: Spelling) -> tuple[NDArray[Any], Counter[str]]:
        """The column's values, and the words in it that had to be read as gaps."""
        if self.kind == "category":
            return self._lookup.codes(cells), Counter()
        if self.kind == "date":
            reading = self._read_dates(cells, spelling.date_format)
        else:
            reading = self._read_numbers(cells, spelling.decimal or self.decimal)
        if reading.strays:
            self._check_strays(reading)
        return numbers.finite(reading)

    def _read_numbers(self, cells: Cells, decimal: Mark) -> numbers.Reading:
        if isinstance(cells, np.ndarray):
            if cells.dtype.kind == "M":
                raise ValueError(f"column {self.name!r} held numbers in training, but now dates")
            return numbers.Reading(cells, Counter())
        reading = numbers.read_numbers(cells, decimal, self.unit)
        if reading.strays and (mark := numbers.proven_mark(cells, self.unit)):
            return numbers.read_numbers(cells, mark, self.unit)
        return reading

    def _read_dates(self, cells: Cells, date_format: str) -> numbers.Reading:
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            return numbers.Reading(dates.from_datetimes(cells), Counter())
        order = dates.order_of(date_format) or self.date_order
        date_format = date_format or self.date_format
        reading = dates.read_dates(cells, order, date_format)
        misfit = next((word for word in reading.strays if dates.is_date(word)), None)
        if misfit is None:
            return reading
        if order:
            raise ValueError(
                f"column {self.name!r} is read with the {order} first, which does not fit "
                f"{misfit!r}; say how it is written now with --date-format"
            )
        return dates.read_dates(cells, dates.choose_order(cells, self.name), date_format)

    def _check_strays(self, reading: numbers.Reading) -> None:
        new = reading.strays.copy()
        for word in self.strays:
            del new[word]
        if new.total() > np.count_nonzero(~np.isnan(reading.values)):
            raise ValueError(
                f"column {self.name!r} held {self.kind}s in training, but now holds "
                f"{listed(new, 3)}; correct these cells, or leave them empty"
            )

    def _spell(self, value: float) -> str:
        if self.kind == "date":
            return str(np.datetime_as_string(np.datetime64(round(value * 86400), "s"), "auto"))
        close = self.low and self.high and abs(self.high / self.low - 1) < 1e-3
        return f"{value:.15g}" if close or value % 1 == 0 else f"{value:.6g}"

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.levels)


@dataclass(frozen=True)
class Parsed:
    """A table's inputs, one 1-D array each. Numbers keep the real dtype that they came in."""

    inputs: tuple[Column, ...]
    columns: list[NDArray[Any]] | NDArray[Any]  # the latter is a numeric array, transposed
    rows: int
    strays: dict[str, Counter[str]]

    @cached_property
    def notes(self) -> Notes:
        """What differs from training. It is counted only when asked for."""
        notes = Notes()
        for column, values in zip(self.inputs, self.columns, strict=True):
            strays = self.strays.get(column.name, Counter()).total()
            if column.kind == "category":
                gaps = np.count_nonzero(values == GAP)
                unseen = "rare or unseen" if column.rare else "unseen"
                notes[column.name, f"with a category {unseen} in training"] = int(
                    (values == UNSEEN).sum()
                )
            else:
                gaps = np.count_nonzero(np.isnan(values)) - strays
                notes[column.name, f"with no readable {column.kind}, taken as a gap"] = strays
            if column.low is not None and column.high is not None:
                outside = (values < np.float64(column.low)) | (values > np.float64(column.high))
                notes[column.name, "outside the training range"] = int(outside.sum())
            if not column.gaps:
                notes[column.name, "with a gap, where training had none"] = int(gaps)
        return +notes


def describe_notes(notes: Notes) -> list[str]:
    """One sentence for each kind of note."""
    columns: dict[str, list[str]] = {}
    totals: Counter[str] = Counter()
    for (name, matter), count in notes.most_common():
        columns.setdefault(matter, []).append(name)
        totals[matter] += count
    return [f"{counted(totals[m], 'cell')} {m}, in {listed(names)}" for m, names in columns.items()]


class Schema(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """The training table's columns in order, targets left out. `infer_schema` makes one."""

    columns: tuple[Column, ...]
    plain: bool = False  # made from a numeric array: every column is a number, known by position
    named: bool = True  # False if the names were made up, for an array or a file with no header
    header: tuple[str, ...] = ()  # a training file's names, targets included

    @classmethod
    def of_numbers(cls, width: int) -> Schema:
        """The schema of a numeric array of which only the width is known."""
        columns = tuple(Column(name, "number") for name in positional_names(width))
        return cls(columns, plain=True, named=False)

    @cached_property
    def inputs(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.kind != "ignored")

    def parse(self, data: Any) -> Parsed:
        """Read a frame, an array or a dict of columns as the training table was read."""
        frame = as_frame(data)
        if frame.matrix is not None and self.plain and len(frame.names) == len(self.columns):
            refuse_infinity(frame.matrix)
            return Parsed(self.inputs, frame.matrix.T, frame.rows, {})
        frame = self.name_columns(frame)
        columns, strays = [], {}
        for column, position in zip(self.inputs, self._positions(frame), strict=True):
            values, strays[column.name] = column.parse(frame.cells(position), frame.spelling)
            columns.append(values)
        return Parsed(self.inputs, columns, frame.rows, strays)

    def name_columns(self, frame: Frame) -> Frame:
        """The frame with the training table's names, by position, if either had none."""
        if frame.named and (self.named or any(c.name in frame.names for c in self.inputs)):
            return frame
        columns = tuple(column.name for column in self.columns)
        inputs = tuple(column.name for column in self.inputs)
        for names in (columns, self.header, inputs):
            if names and len(names) == len(frame.names):
                return replace(frame, names=names, named=True)
        raise ValueError(
            f"X has {len(frame.names)} features, but the model is expecting {len(columns)} "
            f"features as input; without names they must be, in order, {listed(columns, 30)}"
        )

    def _positions(self, frame: Frame) -> list[int]:
        found = {column.name: frame.find(column.name) for column in self.inputs}
        if missing := [name for name, position in found.items() if position is None]:
            raise ValueError(
                f"the table is missing {counted(len(missing), 'column')} that the model needs: "
                f"{listed(missing)}; it has {listed(frame.names, 30)}"
            )
        return [position for position in found.values() if position is not None]


def refuse_infinity(matrix: NDArray[Any]) -> None:
    if matrix.dtype.kind == "f" and matrix.size:
        extremes = np.fmin.reduce(matrix, axis=None), np.fmax.reduce(matrix, axis=None)
        if np.isinf(extremes).any():
            raise ValueError("X contains infinity; replace it with a number, or with NaN for a gap")
