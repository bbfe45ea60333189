"""Where a file's table starts, how wide it is, and whether its first row holds names."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from nanoprop.tables.files.body import Body
from nanoprop.tables.files.options import ReadOptions
from nanoprop.tables.files.records import (
    Record,
    filled,
    is_comment,
    is_value,
    unpaired,
)
from nanoprop.tables.limits import check_width
from nanoprop.tables.words import counted, fold, listed, tidy


@dataclass(frozen=True)
class Layout:
    width: int
    header: Record | None
    first_line: int  # of the data
    categories: frozenset[str]  # folded; a row that holds one of these is data

    @cached_property
    def repeated_names(self) -> set[str]:
        counts = Counter(map(tidy, self.header.cells if self.header else ()))
        return {name for name, count in counts.items() if count > 1}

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


def find_layout(
    sample: list[Record],
    options: ReadOptions,
    *,
    expected: frozenset[str],
    categories: frozenset[str],
    notes: list[str],
) -> Layout:
    """`expected` holds the folded names of columns that the file should have."""
    records = [record for record in sample if record.broken or filled(record.cells)]
    rows = [record.cells for record in records if not record.broken]
    if not rows:
        raise ValueError(unpaired(records[0]) if records else "it is empty")
    widths = [len(cells) for cells in reversed(rows) if not is_comment(cells)] or [len(rows[-1])]
    width = Counter([w for w in widths if w > 1] or widths).most_common(1)[0][0]
    check_width(width)
    body = Body([cells for cells in rows if len(cells) == width], expected)

    start, header = (0, None) if options.skip is not None else _find_start(records, body)
    if records[start].broken:
        raise ValueError(unpaired(records[start]))
    if options.header is not None:
        header = options.header
    elif header is None:
        header = body.is_header(records[start])
    while not header and start and body.is_sparse_data(records[start - 1].cells):
        start -= 1
    _account_for_preamble(records[:start], body, notes)
    first = records[start]
    if not header:
        if options.header is None:
            notes.append(f"line {first.line} is read as data, not names; --header says otherwise")
        return Layout(width, None, first.line, categories)

    names = _fit_header(first, body, options.separator)
    second = records[start + 1].cells if start + 1 < len(records) else None
    if (
        second is not None
        and categories.isdisjoint(map(fold, second))
        and body.is_second_header(second)
    ):
        start += 1
        notes.append(
            f"line {records[start].line} is read as part of the header, not as data: "
            f"{listed(filled(records[start].cells), 4)}"
        )
    return Layout(width, Record(first.line, names), records[start].line + 1, categories)


def _find_start(records: list[Record], body: Body) -> tuple[int, bool | None]:
    """The index of the table's first line, and True if that is known to be the header."""
    rows = [record.cells for record in records]
    for i, cells in enumerate(rows):
        if body.names_expected(cells) and not is_comment(cells):
            return i, True
    first_data = next((i for i, cells in enumerate(rows) if body.is_data(cells)), None)
    wordy = [i for i, cells in enumerate(rows[:first_data]) if body.could_be_names(cells)]
    if first_data is None:
        return next((i for i in wordy if len(rows[i]) >= body.width), 0), None

    def merit(i: int) -> tuple[bool, int, int, int]:
        has_words = body.values_and_words(rows[i])[1] > 0
        blank_lines_below = records[first_data].line - records[i].line - (first_data - i)
        names = len(set(filled(rows[i]))) + (not rows[i][0].strip())
        return has_words, -blank_lines_below, min(names, body.width), -i

    if wordy:
        return max(wordy, key=merit), None
    if not first_data or records[first_data - 1].line + 1 < records[first_data].line:
        return first_data, None
    above = rows[first_data - 1]
    if is_comment(above):  # NumPy writes its header as one
        is_names = len(above) == body.width and all(len(cell.split()) <= 3 for cell in above)
    else:  # names that are too few, or badly quoted, must be refused and not taken for a title
        is_names = not above or (body.is_full(above) and not any(map(is_value, above)))
    return (first_data - 1, True) if is_names else (first_data, None)


def _account_for_preamble(lines: list[Record], body: Body, notes: list[str]) -> None:
    for record in lines:
        if record.broken > 1:
            raise ValueError(unpaired(record))
        if body.is_misplaced_data(record.cells):
            raise ValueError(
                f"line {record.line} looks like data, but does not fit the table of "
                f"{counted(body.width, 'column')} below it; correct it, or pass over the lines "
                "above the table with --skip"
            )
    if lines:
        notes.append(
            f"skipped {counted(len(lines), 'line')} above the table, up to line {lines[-1].line}"
        )


def _fit_header(record: Record, body: Body, separator: str | None) -> list[str]:
    """The header's cells, one for each column."""
    cells = list(record.cells)
    if is_comment(cells) and not re.match(r"\s*# of ", cells[0]):
        cells[0] = cells[0].lstrip("#/% ")
    used = max(max((j + 1 for j, c in enumerate(row) if c.strip()), default=0) for row in body.rows)
    firsts = {row[0] for row in body.rows}
    row_names = len(firsts) == len(body.rows) and not any(re.search(r"\d[.,]\d", c) for c in firsts)
    # R gives its row names no heading. Among commas, a decimal comma could be the cause instead.
    if len(cells) == used - 1 and row_names and separator != ",":
        cells.insert(0, "")
    if len(cells) < used or filled(cells[body.width :]):
        raise ValueError(
            f"the header on line {record.line} has {counted(len(cells), 'field')}, but the rows "
            f"have {body.width}; quote any decimal commas, or check --separator and --skip"
        )
    return (cells + [""] * body.width)[: body.width]
