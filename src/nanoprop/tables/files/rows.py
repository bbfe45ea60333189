"""The lines below the header: each is a row, is passed over for a stated reason, or is refused."""

import re
from collections.abc import Iterable, Iterator

from nanoprop.tables.files.layout import Layout
from nanoprop.tables.files.records import (
    Record,
    filled,
    is_comment,
    is_value,
    unpaired,
)
from nanoprop.tables.words import counted, fold

_TOTAL = re.compile(r"((grand |overall )?totals?|sum|summe|gesamt)\s*:?")
_EMPTY = "with no cell filled"


def data_rows(
    records: Iterable[Record], layout: Layout, notes: list[str], *, keep_empty: bool
) -> Iterator[list[str]]:
    """The cells of each row, `layout.width` of them.

    With `keep_empty`, a row of empty cells keeps its place, unless no filled row follows it.
    """
    passed: dict[str, list[int]] = {}  # for each reason, the first line and the count
    header = layout.header.cells if layout.header else None
    last: Record | None = None  # held back, since the last row may be one of totals
    empty: list[int] = []  # the lines of the empty rows since `last`
    totals_seen = 0
    for record in records:
        cells = record.cells
        if record.line < layout.first_line:
            continue
        ordinary = len(cells) == layout.width and cells[0].strip() and cells != header
        if not ordinary or cells[0][0] == "#":
            if reason := _reason_to_pass(record, layout):
                if keep_empty and reason == _EMPTY:
                    empty.append(record.line)
                else:
                    passed.setdefault(reason, [record.line, 0])[1] += 1
                continue
            record = Record(record.line, (cells + [""] * layout.width)[: layout.width])
        if last is not None:
            totals_seen += _names_a_total(last.cells)
            yield last.cells
        while empty:
            empty.pop()
            yield [""] * layout.width
        last = record
    if empty:
        passed[_EMPTY] = [empty[0], len(empty)]
    if last is not None:
        if not totals_seen and last.line > layout.first_line + 2 and _is_totals(last.cells, layout):
            passed["of totals"] = [last.line, 1]
        else:
            yield last.cells
    passed.pop("blank", None)
    for reason, (line, count) in passed.items():
        where = f"line {line}" if count == 1 else f"the first is line {line}"
        notes.append(f"left out {counted(count, 'line')} {reason} ({where})")


def _reason_to_pass(record: Record, layout: Layout) -> str:
    cells, width = record.cells, layout.width
    if record.broken:
        raise ValueError(unpaired(record))
    if not filled(cells):
        if width == 1 and cells == [""]:  # how a gap in a single column is written
            return ""
        return _EMPTY if len(cells) > 1 or width == 1 else "blank"
    if layout.header and cells[:width] == layout.header.cells and not all(map(is_value, cells)):
        return "with the header again"
    if is_comment(cells) and width > 1 and (len(cells) != width or len(filled(cells)) == 1):
        return "of comment"
    if len(cells) < width and (not layout.header or filled(layout.header.cells[len(cells) :])):
        raise ValueError(
            f"line {record.line} has {counted(len(cells), 'field')}, but the table has {width}; "
            "add the separators of its empty cells, or delete the line if it is not data"
        )
    if filled(cells[width:]):
        raise ValueError(
            f"line {record.line} has {len(cells)} fields, but the table has {width}; "
            "put quotes around any cell that holds the separator, or check --separator"
        )
    return ""


def _names_a_total(cells: list[str]) -> bool:
    return _TOTAL.fullmatch(cells[0].strip().lower()) is not None


def _is_totals(cells: list[str], layout: Layout) -> bool:
    label, *rest = filled(cells) or [""]
    if fold(label) in layout.categories:
        return False
    return bool(_TOTAL.fullmatch(fold(label)) and rest) and all(map(is_value, rest))
