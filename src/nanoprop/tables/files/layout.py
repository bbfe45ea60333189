"""Where a file's table starts, how wide it is, and whether its first row holds names."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, TypeVar

from nanoprop.tables import dates, numbers
from nanoprop.tables.files.options import ReadOptions
from nanoprop.tables.limits import check_width
from nanoprop.tables.words import counted, fold, is_gap_among_values, listed, tidy

SAMPLE_ROWS = 1000
_SAMPLE_SIZE = 500_000  # characters or cells, past which a few dozen rows will do
_TYPING_ROWS = 12

T = TypeVar("T")


class Record(NamedTuple):
    line: int  # where it starts, counted from 1
    cells: list[str]
    broken: bool = False  # its quotes do not pair up


@dataclass(frozen=True)
class Layout:
    width: int
    header: Record | None
    first_line: int  # of the data

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Unique names. Blank and repeated ones are filled in as pandas does it."""
        if self.header is None:
            return tuple(f"column_{i + 1}" for i in range(self.width))
        names: dict[str, None] = {}
        for i, cell in enumerate(self.header.cells):
            name = base = tidy(cell) or unnamed(i)
            repeats = 0
            while name in names:
                repeats += 1
                name = f"{base}.{repeats}"
            names[name] = None
        return tuple(names)


def unnamed(position: int) -> str:
    return f"Unnamed: {position}"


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


def find_layout(
    sample: list[Record], options: ReadOptions, *, expected: frozenset[str], notes: list[str]
) -> Layout:
    """`expected` holds the folded names of columns that the file should have."""
    records = [record for record in sample if record.broken or filled(record.cells)]
    rows = [record.cells for record in records if not record.broken]
    if not rows:
        raise ValueError(unpaired(records[0]) if records else "it is empty")
    widths = [len(cells) for cells in reversed(rows) if not is_comment(cells)] or [len(rows[-1])]
    width = Counter([w for w in widths if w > 1] or widths).most_common(1)[0][0]
    check_width(width)
    body = _Body([cells for cells in rows if len(cells) == width], expected)

    start, header = (0, None) if options.skip is not None else _find_start(records, body)
    if records[start].broken:
        raise ValueError(unpaired(records[start]))
    if options.header is not None:
        header = options.header
    elif header is None:
        header = body.is_header(records[start])
    _account_for_preamble(records[:start], body, notes)
    first = records[start]
    if not header:
        if options.header is None:
            notes.append(f"line {first.line} is read as data, not names; --header says otherwise")
        return Layout(width, None, first.line)

    names = _fit_header(first, body)
    if start + 1 < len(records) and body.is_second_header(records[start + 1].cells):
        start += 1
        notes.append(
            f"line {records[start].line} is read as part of the header, not as data: "
            f"{listed(filled(records[start].cells), 4)}"
        )
    return Layout(width, Record(first.line, names), records[start].line + 1)


def unpaired(record: Record) -> str:
    return (
        f"a quote on line {record.line} is not closed, or has text right after it; "
        'inside a quoted cell, write each quote twice ("")'
    )


class _Body:
    """The sample's rows of full width, which show what a row of data looks like."""

    def __init__(self, rows: list[list[str]], expected: frozenset[str]) -> None:
        self.rows = rows
        self.expected = expected
        self.width = len(rows[0])
        self.late = rows[len(rows) // 2 :][:: len(rows) // (2 * _TYPING_ROWS) + 1]
        self.usual_filled = sorted(len(filled(cells)) for cells in self.late)[len(self.late) // 2]
        self.valued = {j: kind for j in range(self.width) if (kind := self._usual_kind(j))}

    def is_full(self, cells: list[str]) -> bool:
        """Whether a line is about as wide as the table, unlike a title padded with separators."""
        enough = max(self.usual_filled / 2, min(2, self.usual_filled))
        lone_name = len(cells) == 2 and not cells[0].strip() and self.width == 2
        return len(filled(cells)) >= enough or lone_name

    def names_expected(self, cells: list[str]) -> bool:
        found = len({fold(cell) for cell in cells} & self.expected)
        return 2 * found > len(self.expected) and self.is_full(cells)

    def values_and_words(self, cells: list[str]) -> tuple[int, int]:
        """What a line holds in the columns of numbers and dates."""
        fitting = [
            kind_of(cell) == self.valued[j]
            for j, cell in enumerate(cells)
            if j in self.valued and not is_gap_among_values(cell)
        ]
        return fitting.count(True), fitting.count(False)

    def is_data(self, cells: list[str]) -> bool:
        values, words = self.values_and_words(cells)
        wide_enough = len(cells) >= self.width and self.is_full(cells)
        return values > words and wide_enough and not is_comment(cells)

    def could_be_names(self, cells: list[str]) -> bool:
        values, words = self.values_and_words(cells)
        wide_enough = len(cells) >= min(self.width - 1, 0.75 * self.width) and self.is_full(cells)
        return values <= words and wide_enough and not is_comment(cells)

    def is_second_header(self, cells: list[str]) -> bool:
        """A line of units, or of dashes."""
        values, words = self.values_and_words(cells)
        is_rule = all(re.fullmatch(r"\s*:?[-=+]{3,}:?\s*", cell) for cell in filled(cells))
        return is_rule or (values == 0 and words >= 2)

    def is_header(self, record: Record) -> bool:
        cells = record.cells
        values, words = self.values_and_words(cells)
        familiar, novel = self._familiar_and_novel(cells)
        if self._has_numbers_for_names(cells, beside_words=words + novel > 0):
            return True
        mixed = words < 2 * values and not familiar if values else words + novel < familiar
        if words and mixed:
            raise ValueError(
                f"line {record.line} could hold names or data ({listed(cells, 5)}); "
                "settle it with --header or --no-header"
            )
        if values:
            return words > familiar + values / 2
        if not words and any(is_gap_among_values(cell) for cell in filled(cells)) and self.valued:
            return False
        return words + novel >= familiar

    def _usual_kind(self, position: int) -> str:
        kinds = [kind_of(c[position]) for c in self.late if not is_gap_among_values(c[position])]
        return next((kind for kind in set(kinds) if 2 * kinds.count(kind) > len(kinds)), "")

    def _familiar_and_novel(self, cells: list[str]) -> tuple[int, int]:
        """In the columns of repeated words, how many of a line's cells occur below, and not."""
        others = [row for row in self.rows if row != cells]
        familiar = novel = 0
        for j, cell in enumerate(cells[: self.width]):
            if j in self.valued or not cell.strip():
                continue
            seen = {fold(row[j]) for row in others}
            familiar += fold(cell) in seen
            novel += fold(cell) not in seen and 2 * len(seen) <= len(others)
        return familiar, novel

    def _has_numbers_for_names(self, cells: list[str], *, beside_words: bool) -> bool:
        """Names such as 0, 1, 2, or years, or wavelengths, rise as no row of data does."""
        run = _rising(cells)
        others = [row for row in self.late if row is not cells]
        if (
            len(run) < 2
            or not others
            or 2 * sum(bool(_rising(row)) for row in others) > len(others)
        ):
            return False
        years = all(number.is_integer() and 1800 <= number <= 2200 for number in run)
        counts = run == list(range(int(run[0]), int(run[0]) + len(run))) and run[0] in (0, 1)
        if beside_words:
            return years or counts or len(run) >= 8
        return len(run) >= 3 and (years or (counts and run[0] == 0) or len(run) >= 12)


def _rising(cells: list[str]) -> list[float]:
    """A line's numbers, if each is larger than the one before."""
    run = [float(cell) for cell in cells if re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", cell)]
    return run if all(before < after for before, after in pairwise(run)) else []


def _find_start(records: list[Record], body: _Body) -> tuple[int, bool | None]:
    """The index of the table's first line, and True if that is known to be the header."""
    rows = [record.cells for record in records]
    for i, cells in enumerate(rows):
        if body.names_expected(cells) and not is_comment(cells):
            return i, True
    first_data = next((i for i, cells in enumerate(rows) if body.is_data(cells)), None)
    wordy = [i for i, cells in enumerate(rows[:first_data]) if body.could_be_names(cells)]
    if first_data is None:
        return next((i for i in wordy if len(rows[i]) >= body.width), 0), None

    def merit(i: int) -> tuple[int, int, int]:
        blank_lines_below = records[first_data].line - records[i].line - (first_data - i)
        names = len(set(filled(rows[i]))) + (not rows[i][0].strip())
        return -blank_lines_below, min(names, body.width), -i

    if wordy:
        return max(wordy, key=merit), None
    start = first_data
    while (
        start and len(rows[start - 1]) == body.width and all(map(is_value, filled(rows[start - 1])))
    ):
        start -= 1  # a first row that is mostly gaps
    if not start or records[start - 1].line + 1 < records[start].line:
        return start, None
    above = rows[start - 1]
    if is_comment(above):  # NumPy writes its header as one
        is_names = len(above) == body.width and all(len(cell.split()) <= 3 for cell in above)
    else:  # too few names are more likely than a title, and must be refused
        is_names = body.is_full(above) and not any(map(is_value, above))
    return (start - 1, True) if is_names else (start, None)


def _account_for_preamble(lines: list[Record], body: _Body, notes: list[str]) -> None:
    for record in lines:
        cells = filled(record.cells)
        if len(cells) > 1 and 2 * sum(map(is_value, cells)) > len(cells) and not is_comment(cells):
            raise ValueError(
                f"line {record.line} looks like data, but does not fit the table of "
                f"{counted(body.width, 'column')} below it; correct it, or pass over the lines "
                "above the table with --skip"
            )
    if lines:
        notes.append(
            f"skipped {counted(len(lines), 'line')} above the table, "
            f"from {listed([' '.join(filled(lines[0].cells))])}"
        )


def _fit_header(record: Record, body: _Body) -> list[str]:
    """The header's cells, one for each column."""
    cells = list(record.cells)
    if is_comment(cells) and not re.match(r"\s*# of ", cells[0]):
        cells[0] = cells[0].lstrip("#/% ")
    used = max(max((j + 1 for j, c in enumerate(row) if c.strip()), default=0) for row in body.rows)
    if len(cells) == used - 1 and len({row[0] for row in body.rows}) == len(body.rows):
        cells.insert(0, "")  # R gives its row names no heading
    if len(cells) < used or filled(cells[body.width :]):
        raise ValueError(
            f"the header on line {record.line} has {counted(len(cells), 'field')}, but the rows "
            f"have {body.width}; quote any decimal commas, or check --separator and --skip"
        )
    return (cells + [""] * body.width)[: body.width]
