"""Spreadsheets, turned into the records that the same sheet saved as CSV would give."""

import logging
from collections.abc import Iterator

import fastexcel
import polars as pl

from nanoprop.tables.files.options import ReadOptions
from nanoprop.tables.files.records import (
    Record,
)
from nanoprop.tables.words import fold, listed

logging.getLogger("fastexcel").addHandler(logging.NullHandler())


def sheet_records(content: bytes, options: ReadOptions, *, notes: list[str]) -> Iterator[Record]:
    try:
        book = fastexcel.read_excel(content)
        sheet = _choose_sheet(book, options.sheet, notes)
        cells = _cells(book, sheet)
    except fastexcel.FastExcelError as error:
        cause = str(error).splitlines()[0]
        raise ValueError(
            f"it is not a readable workbook ({cause}); unpack it if it is a zip archive"
        ) from None
    for number, row in enumerate(cells.iter_rows(), 1):
        if number > (options.skip or 0):
            yield Record(number, list(row))


def _choose_sheet(book: fastexcel.ExcelReader, wanted: str | None, notes: list[str]) -> str:
    names = book.sheet_names
    if wanted is not None:
        by_number = {str(number): name for number, name in enumerate(names, 1)}
        known = by_number | {fold(name): name for name in names}
        if fold(wanted) not in known:
            raise ValueError(f"it has no sheet {wanted!r}; its sheets are {listed(names, 30)}")
        return known[fold(wanted)]
    if len(names) == 1:
        return names[0]
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
    sizes = {s.name: s.height * s.width for s in sheets if s.height > 1 and s.visible == "visible"}
    if not sizes:
        return names[0]
    # A cover or a page of notes is far smaller than the data.
    chosen = next(name for name, size in sizes.items() if 5 * size >= max(sizes.values()))
    if len(sizes) > 1:
        notes.append(f"read the sheet {chosen!r} of {listed(sizes)}; --sheet chooses another")
    return chosen


def _cells(book: fastexcel.ExcelReader, sheet: str) -> pl.DataFrame:
    """Every cell as text. The library's own text has nine decimals, so numbers are read again."""

    def load(dtype: fastexcel.DType) -> pl.DataFrame:
        return book.load_sheet(sheet, header_row=None, skip_rows=0, dtypes=dtype).to_polars()

    columns = []
    for text, number, truth in zip(load("string"), load("float"), load("boolean"), strict=True):
        rounded = (text.cast(float, strict=False) != number).fill_null(False)
        exact = number.cast(pl.String).zip_with(rounded, text)
        # A cell of text has no truth value. 1.234 as text may mean 1234, but 1.2340 cannot.
        clear = exact.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
        cells = clear.zip_with(truth.is_not_null(), exact)
        # A time alone comes with the spreadsheet's day 0, and a date alone with midnight.
        columns.append(cells.str.replace(r"^1899-12-3[01] | 00:00:00$", "").fill_null(""))
    return pl.DataFrame(columns)
