"""Deciding what each column of a training table is."""

from __future__ import annotations

import re
import warnings
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from nanoprop.tables import dates, identifiers, numbers
from nanoprop.tables.categories import count_levels
from nanoprop.tables.columns import Column, Schema, refuse_infinity
from nanoprop.tables.frames import Cells, Frame, Mark, as_frame
from nanoprop.tables.limits import MAX_LEVELS, check_width
from nanoprop.tables.words import counted, listed

if TYPE_CHECKING:
    import polars as pl

_DATE_NAME = re.compile(r"\b(date|datum|fecha|datetime)$|^date\b|^(day|dt)$")
_MODEL_CODE = re.compile(r"\d+[A-Za-z]+")  # such as 4WD
_ONE_HOT_CELLS = 50_000_000  # what one column's levels times its rows may come to


def infer_schema(data: Any, categorical: Collection[str | int] | None = None) -> Schema:
    """Type the columns of a frame, an array or a dict of columns.

    `categorical` gives, by name or 0-based position, columns that are categories whatever they
    hold. A numeric array is taken as it is: each of its other columns is a number.
    """
    frame = as_frame(data)
    categorical = [categorical] if isinstance(categorical, str) else categorical
    chosen = {_position(frame, key) for key in (() if categorical is None else categorical)}
    typist = Typist(frame, categorical=chosen)
    schema = typist.schema()
    for remark in typist.remarks:
        warnings.warn(remark, stacklevel=2)
    return schema


@dataclass
class Typist:
    """Types a frame's columns, and keeps `remarks` on what the user should know about that."""

    frame: Frame
    categorical: Collection[int] = ()
    numeric: Collection[int] = ()
    given: Mapping[int, Column] = field(default_factory=dict)
    targets: Collection[int] = ()
    remarks: list[str] = field(default_factory=list)

    def schema(self) -> Schema:
        frame = self.frame
        check_width(len(frame.names))
        if not frame.rows or not frame.names:
            raise ValueError(
                f"the table has 0 {'feature' if frame.rows else 'sample'}(s) "
                f"(shape=({frame.rows}, {len(frame.names)})) while a minimum of 1 is required."
            )
        if frame.matrix is not None:
            refuse_infinity(frame.matrix)
        positions = [i for i in range(len(frame.names)) if i not in self.targets]
        columns = tuple(self.given.get(i) or self._column(i) for i in positions)
        plain = frame.matrix is not None and not self.categorical
        schema = Schema(columns, plain=plain, named=frame.named)
        if not schema.inputs:
            reasons = "".join(f"; {column.name!r}: {column.reason}" for column in columns[:8])
            raise ValueError(f"no column is left to learn from{reasons}")
        return schema

    def measurement(
        self, position: int, *, forced: bool = False
    ) -> tuple[Column, NDArray[Any]] | None:
        """The column as numbers or dates, or None if it holds categories."""
        name, cells = self.frame.names[position], self.frame.cells(position)
        if isinstance(cells, np.ndarray) and cells.dtype.kind == "M":
            found = Column(name, "date"), numbers.Reading(dates.from_datetimes(cells), Counter())
        elif isinstance(cells, np.ndarray):
            found = Column(name, "number"), numbers.Reading(cells, Counter())
        elif read := self._read_text(name, cells, forced=forced):
            found = read
        else:
            return None
        column, (values, strays) = found[0], numbers.finite(found[1])
        if strays:
            self.remarks.append(
                f"column {name!r} holds {column.kind}s but for {counted(strays.total(), 'cell')}, "
                f"read as gaps: {listed((word for word, _ in strays.most_common()), 5)}"
            )
        return _measured(replace(column, strays=tuple(sorted(strays)[:100])), values), values

    def _column(self, position: int) -> Column:
        frame, name = self.frame, self.frame.names[position]
        if position in self.categorical or frame.is_categorical(position):
            return _categories(name, frame.cells(position), chosen=True)
        found = self.measurement(position, forced=position in self.numeric)
        if found is None:
            return _categories(name, frame.cells(position), chosen=False)
        column, values = found
        if frame.matrix is not None or (position in self.numeric and column.low is not None):
            return column
        if column.low is None:
            return Column(name, "ignored", reason="empty")
        if column.low == column.high and not column.gaps and frame.rows > 1:
            return Column(name, "ignored", reason="constant")
        if column.kind == "date":
            return column
        others = len(frame.names) - len(self.targets) - 1
        leads = position == 0 and others >= 2 and (frame.named or bool(self.targets))
        if others and (reason := identifiers.numbers_identify(name, values, leads=leads)):
            return Column(name, "ignored", identifier=True, reason=reason)
        if identifiers.numbers_are_codes(name, values):
            return _categories(name, frame.cells(position), chosen=True)
        return self._as_numeric_dates(column, values) or column

    def _as_numeric_dates(self, column: Column, values: NDArray[Any]) -> Column | None:
        """20240131, or a spreadsheet's 45322, is a date if the column's name says so."""
        low, high = column.low or 0, column.high or 0
        called_date = _DATE_NAME.search(identifiers.words_of(column.name))
        if called_date and 20_000 < low <= high < 60_000:
            date_format = dates.SERIAL
        elif (called_date or self._date_format == "%Y%m%d") and 1e7 < low <= high < 1e8:
            date_format = self._date_format
        else:
            return None
        days, strays = dates.read_dates(values, "", date_format)
        dated = Column(column.name, "date", date_format=date_format)
        return None if strays else _measured(dated, days)

    def _read_text(
        self, name: str, text: pl.Series, *, forced: bool
    ) -> tuple[Column, numbers.Reading] | None:
        words = numbers.sample(text)
        unit = numbers.common_unit(words)
        others = [word for word in words if not numbers.is_number(word, unit)]
        if 2 * len(others) >= len(words) > 0:
            some = words[:: len(words) // 40 + 1]
            if 2 * sum(dates.is_date(word, self._date_format) for word in some) > len(some):
                return self._read_dates(name, text, forced=forced)
            if not forced and (len(others) == len(words) or len(set(others)) > 3):
                return None
        if not words and len(count_levels(text)) > 1:  # only words such as "none" and "-"
            return None
        if not forced and 0 < len(set(words)) <= 10 and all(map(_MODEL_CODE.fullmatch, words)):
            return None
        if not forced and _are_padded_codes(text):
            if len(set(words)) > 20:
                self.remarks.append(
                    f"column {name!r} is read as codes, because of its leading zeros; "
                    "--numeric (in Python, converting it) makes it numbers"
                )
            return None
        mark = self._decimal_mark(name, text, unit)
        reading = numbers.read_numbers(text, mark, unit)
        misfit = next((word for word in reading.strays if numbers.is_number(word, unit)), None)
        if misfit and not forced:
            raise ValueError(
                f"column {name!r} has {mark!r} as its decimal mark, which does not fit {misfit!r}; "
                "write all its numbers one way, or pass the column to --categorical"
            )
        if forced or self._mostly_read(name, reading):
            return Column(name, "number", decimal=mark, unit=unit), reading
        return None

    def _decimal_mark(self, name: str, text: pl.Series, unit: str) -> Mark:
        """As the column's cells prove, or the user says, or the rest of the table shows."""
        if mark := numbers.proven_mark(text, unit) or self.frame.spelling.decimal:
            return mark
        doubtful = numbers.doubtful_numbers(text, unit)
        if len(self._proven_marks) == 1:
            mark = next(iter(self._proven_marks))
        elif doubtful and not self._proven_marks:
            mark = numbers.likely_mark(text, doubtful, self.frame.spelling.separator)
        if not doubtful:
            return mark or "."
        cell = doubtful[0]
        values = {m: f"{numbers.read_number(cell, m, unit):.15g}" for m in numbers.MARKS}
        if mark is None:
            raise ValueError(
                f"in column {name!r}, {cell!r} could be {values['.']} or {values[',']}; give the "
                "decimal mark with --decimal . or --decimal , (in Python, convert the column)"
            )
        if mark == "," or "," in cell:
            self.remarks.append(
                f"in column {name!r}, {cell!r} is read as {values[mark]}; --decimal says otherwise"
            )
        return mark

    def _read_dates(
        self, name: str, text: pl.Series, *, forced: bool
    ) -> tuple[Column, numbers.Reading] | None:
        order = dates.order_of(self._date_format) or dates.choose_order(text, name)
        reading = dates.read_dates(text, order, self._date_format)
        if misfit := next((word for word in reading.strays if dates.is_date(word)), None):
            raise ValueError(
                f"in column {name!r}, {misfit!r} does not have the {order} first; "
                "check --date-format"
            )
        column = Column(name, "date", date_order=order, date_format=self._date_format)
        return (column, reading) if forced or self._mostly_read(name, reading) else None

    def _mostly_read(self, name: str, reading: numbers.Reading) -> bool:
        """Whether the words among the values are strays, and not levels like the 3+ of 1, 2, 3+."""
        values, strays = reading
        if not strays:
            return True
        read = values[~np.isnan(values)]
        share = strays.total() / (strays.total() + len(read))
        if len(np.unique(read)) > 10:
            measured = share < 0.5 and bool(np.any(read != np.round(read)))
            stray = measured or share <= 0.1 or len(strays) <= 3
        else:
            stray = share <= 0.02 or (strays.total() <= 2 and share < 1 / 3)
        if not stray and share < 0.5:
            self.remarks.append(
                f"column {name!r} is not read as numbers or dates, because it also holds "
                f"{listed(strays, 3)}; --numeric (in Python, converting it) makes those gaps"
            )
        return stray

    @property
    def _date_format(self) -> str:
        return self.frame.spelling.date_format

    @cached_property
    def _proven_marks(self) -> set[Mark]:
        columns = (self.frame.cells(i) for i in range(len(self.frame.names)) if i not in self.given)
        return {mark for cells in columns if (mark := numbers.proven_mark(cells))}


def _are_padded_codes(text: pl.Series) -> bool:
    """Whether these are codes such as 007, and not numbers of which one has a stray zero."""
    padded = text.str.contains(r"^\s*0\d+\s*$").sum()
    if not padded or text.str.contains(r"\d[.,]\d").any():
        return False
    lengths = text.str.extract(r"(\d+)").drop_nulls().str.len_chars()
    return 20 * padded >= len(lengths) or lengths.n_unique() == 1


def _measured(column: Column, values: NDArray[Any]) -> Column:
    gaps = int(np.count_nonzero(np.isnan(values)))
    if gaps == len(values):
        return replace(column, gaps=gaps)
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    return replace(column, low=low, high=high, gaps=gaps)


def _categories(name: str, cells: Cells, *, chosen: bool) -> Column:
    counts = count_levels(cells)
    rows, filled = len(cells), sum(counts.values())
    if not counts:
        return Column(name, "ignored", reason="empty")
    if len(counts) == 1 and filled == rows > 1:
        return Column(name, "ignored", reason="constant")
    if not chosen and identifiers.words_identify(name, levels=len(counts), filled=filled):
        if filled < 0.9 * rows:
            return Column(name, "ignored", reason="free text")
        return Column(name, "ignored", identifier=True, reason="identifier")
    levels = list(counts)
    if len(levels) > 100:  # a net learns little from a level with a handful of rows
        room = min(MAX_LEVELS, max(100, _ONE_HOT_CELLS // rows))
        common = sum(count >= max(3, rows // 2000) for count in counts.values())
        levels = levels[: min(max(common, 20), room)]
    rare = filled - sum(counts[level] for level in levels)
    return Column(name, "category", levels=tuple(levels), gaps=rows - filled, rare=rare)


def _position(frame: Frame, key: str | int) -> int:
    if isinstance(key, str):
        return frame.position(key)
    if isinstance(key, bool | np.bool_) or not 0 <= key < len(frame.names):
        raise ValueError(
            f"categorical takes names, or positions from 0 to {len(frame.names) - 1}, not {key!r}"
        )
    return int(key)
