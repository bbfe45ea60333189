"""A file's lines as lists of cells, and what can be told of one by itself."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from nanoprop.tables import dates, numbers

SAMPLE_ROWS = 1000
_SAMPLE_SIZE = 500_000  # characters or cells, past which a few dozen rows will do

T = TypeVar("T")


class Record(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]
    broken: int = 0  # if its quotes do not pair up, how many lines it took in


def kind_of(cell: str) -> str:
    """Whether a cell spells a "number", a "date" or neither."""
    if not any(character.isdigit() for character in cell):
        return ""
    return "number" if numbers.is_number(cell) else "date" if dates.is_date(cell) else ""


def is_value(cell: str) -> bool:
    return bool(kind_of(cell))


def is_comment(cells: list[str]) -> bool:
    """Whether a line starts like a comment. "#", "#N/A" and "#12" are cells."""
    return bool(cells) and re.match(r"\s*(#+\s|##|//|% )", cells[0]) is not None


def filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def sample_of(
    items: Iterator[T], *, size: Callable[[T], int], filled: Callable[[T], object]
) -> list[T]:
    """The first lines or records: enough to show the layout, and few if they are long."""
    sample, count, total = [], 0, 0
    for item in items:
        sample.append(item)
        count += bool(filled(item))
        total += size(item)
        if count >= (50 if total > _SAMPLE_SIZE else SAMPLE_ROWS):
            break
    return sample


def unpaired(record: Record) -> str:
    return (
        f"a quote on line {record.line} is not closed, or has text right after it; "
        'inside a quoted cell, write each quote twice ("")'
    )
