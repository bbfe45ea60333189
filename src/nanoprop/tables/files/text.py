"""Delimited text: from bytes to lines, and from lines to records."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import BinaryIO

import charset_normalizer

from nanoprop.tables.files.options import ReadOptions
from nanoprop.tables.files.records import (
    SAMPLE_ROWS,
    Record,
    is_comment,
    is_value,
    sample_of,
)
from nanoprop.tables.words import fold

_ENCODINGS = ["utf_16", "utf_8", "cp1252"]  # in order of trust: almost any bytes are cp1252
_ENCODING_BYTES = 1 << 23
_WIDE_GAPS = "  "  # aligned columns whose cells hold single spaces
_ONE_COLUMN = "\0"
_SEPARATORS = ("\t", ";", "|", ",", " ", _WIDE_GAPS)  # a tie goes to the earlier one
_NOT_A_TABLE = re.compile(r"\s*(\{\s*\"|\[\s*[{\[]|<!doctype|<html|<\?xml|%PDF)", re.IGNORECASE)
_COMMENT_MARK = re.compile(r'^(#+|%) +[^ "]+')
_SPACE_AFTER_QUOTE = re.compile(r'" +(?=[,;|\t\n]|$)')

csv.field_size_limit(1 << 26)


def text_records(
    file: BinaryIO, options: ReadOptions, *, expected: frozenset[str], notes: list[str]
) -> tuple[Iterator[Record], str]:
    """A text file's records and separator. `expected`: folded names that it should have."""
    skipped = options.skip or 0
    lines = islice(_lines(file, options.encoding, notes), skipped, None)
    sample = sample_of(lines, size=len, filled=str.strip)
    if _NOT_A_TABLE.match("".join(sample[:3])):
        raise ValueError("it holds JSON or markup, not a table; save it as CSV")
    separator = options.separator or _choose_separator(sample[:SAMPLE_ROWS], expected)
    return _split(chain(sample, lines), separator, first_line=skipped + 1), separator


def _lines(file: BinaryIO, encoding: str | None, notes: list[str]) -> Iterator[str]:
    if encoding is None:
        encoding = _encoding_of(file)
        if encoding == "cp1252":
            notes.append("read as Windows-1252 text; if letters look wrong, give --encoding")
    try:
        with io.TextIOWrapper(file, encoding) as text:
            for number, line in enumerate(text, 1):
                if "\0" in line:
                    raise UnicodeError(f"line {number} holds a zero byte")
                yield line.strip("\ufeff\x1a")  # a byte-order mark; the end of a DOS file
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding") from None
    except UnicodeError as error:
        raise ValueError(
            f"it is not {encoding} text ({error}); if it is a table, give its encoding, "
            "as in --encoding cp1252"
        ) from None


def _encoding_of(file: BinaryIO) -> str:
    blocks = iter(lambda: file.read(_ENCODING_BYTES), b"")
    head = next((block for block in blocks if not block.isascii()), b"")  # ASCII tells nothing
    file.seek(0)
    if len(head) == _ENCODING_BYTES:  # end on a whole character, in UTF-16 too
        head = head[: (head.rfind(b"\n") + 2) // 2 * 2]
        head = head if head.startswith((b"\xff\xfe", b"\xfe\xff")) else head.rpartition(b"\n")[0]
    matches = charset_normalizer.from_bytes(
        head, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    possible = [name for match in matches for name in match.could_be_from_charset]
    return min(possible, key=_ENCODINGS.index, default="utf_8")


def _split(lines: Iterable[str], separator: str, *, first_line: int = 1) -> Iterator[Record]:
    """Split strictly. A record whose quotes do not pair up comes out as broken."""
    delimiter = "\t" if separator == _WIDE_GAPS else separator
    prepared = (_prepared(line, separator) for line in lines)
    reader = csv.reader(prepared, delimiter=delimiter, skipinitialspace=True, strict=True)
    while True:
        line = first_line + reader.line_num
        try:
            yield Record(line, next(reader))
        except StopIteration:
            return
        except csv.Error:
            yield Record(line, [], broken=first_line + reader.line_num - line)


def _prepared(line: str, separator: str) -> str:
    if separator == " ":  # a comment's mark is tied to its first word, as with other separators
        return _COMMENT_MARK.sub(r'"\g<0>"', line.strip().replace("\t", " ")) + "\n"
    if separator == _WIDE_GAPS:
        return re.sub(r"\s{2,}", "\t", line.strip()) + "\n"
    return _SPACE_AFTER_QUOTE.sub('"', line) if '" ' in line else line


def _choose_separator(lines: list[str], expected: frozenset[str]) -> str:
    """The one that gives the most lines the same number of fields; then, the most values."""
    if len(expected) == 1 and _has_one_column(lines, expected):
        return _ONE_COLUMN
    text = "".join(lines)
    candidates = [separator for separator in _SEPARATORS if separator in text + " "]
    merits = {_ONE_COLUMN: (0, 0, 0)} | {each: _merit(each, lines) for each in candidates}
    return max(merits, key=merits.__getitem__)


def _merit(separator: str, lines: list[str]) -> tuple[int, int, int]:
    rows = [record.cells for record in _split(lines, separator) if len(record.cells) > 1]
    rows = [cells for cells in rows if not is_comment(cells)]
    width, count = Counter(map(len, reversed(rows))).most_common(1)[0] if rows else (0, 0)
    if count <= 2 and 10 * count < max(1, sum(not line.isspace() for line in lines)):
        return 0, 0, 0  # a stray character on a line or two does not make a separator
    last = next(cells for cells in reversed(rows) if len(cells) == width)
    values = [cell for cell in last if is_value(cell)]
    words = width - len(values) if values else 0
    spaced = separator.startswith(" ")
    has_decimal_comma = any("," in value.strip(", ") for value in values)
    if separator != "," and has_decimal_comma and (len(values) > 2 or not spaced):
        count += 3  # then commas split each row evenly too, and titles could tip the balance
    if separator == " " and any("\t" in line for line in lines):
        return count, len(values) - 1, -words - width  # between tabs, "Type 1" is one cell
    return count, len(values), -words


def _has_one_column(lines: list[str], expected: frozenset[str]) -> bool:
    """Whether the first line is the one name expected, so that 1,5 below it is one cell."""
    filled = [fold(line).strip('"') for line in lines if line.strip()][:3]
    if not filled or filled[0] not in expected:
        return False
    return len(filled) < 2 or not any(fold(c) in expected for c in re.split("[,;|]", filled[1]))
