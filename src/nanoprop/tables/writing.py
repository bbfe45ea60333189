"""Writing results as CSV that is safe to open in a spreadsheet, and never over an input."""

import os
import sys
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from nanoprop.storage import StrPath
from nanoprop.tables.files.options import STANDARD_INPUT

_FORMULA = r"^\s*[-+=@]"
_HARMLESS = r"^\s*([-+=/ ]*|@|[-+][$€£]?[\d.,]+([eE][-+]?\d+)?%?)\s*$"  # signs alone, or a number


def write_csv(file: BinaryIO, columns: Mapping[str, pl.Series], *, header: bool = True) -> None:
    table = pl.DataFrame({str(i): _as_text(column) for i, column in enumerate(columns.values())})
    if header:
        titles = _as_text(pl.Series(list(columns))).to_frame().transpose()
        file.write(titles.write_csv(include_header=False).encode())
    file.write(table.write_csv(include_header=False).encode())


def _as_text(column: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Boolean, pl.Duration):
        cells = ["" if cell is None else str(cell) for cell in column.to_list()]
        column = pl.Series(cells, dtype=pl.String)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    runs = text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)
    return ("'" + text).zip_with(runs, text).replace("", None)


def check_csv_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz", ".json"):
        raise ValueError(f"predictions are written as CSV; name the file {path.stem}.csv")


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before any work, an output that cannot be written or would replace an input."""
    sources = [source for source in inputs if source is not None]
    taken: set[Path] = set()
    for output in (Path(output) for output in outputs if output is not None):
        path = output.resolve()
        if path in taken:
            raise ValueError(f"{output} is named for two outputs; give each its own file")
        taken.add(path)
        if any(_is_same_file(path, source) for source in sources):
            raise ValueError(f"{output} is an input, and would be overwritten; name another file")
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise ValueError(f"cannot write {output}: it is a folder, a device or read-only")
        try:
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise ValueError(f"cannot write {output}: {error.strerror}") from None


def _is_same_file(path: Path, source: StrPath) -> bool:
    with suppress(OSError):  # one of the two does not exist
        status = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else Path(source).stat()
        return os.path.samestat(path.stat(), status)
    return False
