"""Numbers as people write them: 1,234.5 and 1.234,5, −3, (3), $3, 3%, 3K and 3 kg."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.frames import Cells, Mark, distinct
from nanoprop.tables.words import is_gap_among_values, narrow, tidy

if TYPE_CHECKING:
    import polars as pl

MARKS: tuple[Mark, ...] = (".", ",")

_CURRENCY = re.compile(r" ?(?:(?:US|R|A|C)?\$|[€£¥₹₩₽₺₪]|\b(?:USD|EUR|GBP|CHF)\b) ?")
_UNIT = re.compile(r"[-+−]?[\d.,]*\d ?([^\W\d][^\d]{0,11}|°[CF]?)")


def _grammar(decimal: str, thousands: str) -> re.Pattern[str]:
    group = f"[{thousands} '\u2019]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:e[-+]?\d+)?")


_EXPONENTS = {"%": "e-2", "k": "e3", "K": "e3", "M": "e6", "B": "e9"}
_PLAIN = {mark: re.compile(rf"-?\d+(?:[{mark}]\d+)?") for mark in MARKS}
_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}
_TO_PYTHON = {".": str.maketrans("", "", ", '\u2019"), ",": str.maketrans(",", ".", ". '\u2019")}


class Reading(NamedTuple):
    """A column's values, with NaN for each gap and each word that could not be read."""

    values: NDArray[np.float64]
    strays: Counter[str]


def read_number(text: str, decimal: Mark, unit: str = "") -> float | None:
    """The number that a cell spells, NaN for a gap, or None."""
    if _PLAIN[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    word = narrow(text).removesuffix(unit)
    if is_gap_among_values(word):
        return math.nan
    word = _CURRENCY.sub("", word).strip()
    word = word.replace("−", "-").replace("–", "-").strip("'")
    if word.startswith("(") and word.endswith(")"):
        word = f"-{word[1:-1]}"
    elif word.endswith("-") and decimal in word:  # without the mark it is a grade, like 2-
        word = f"-{word[:-1]}"
    if word[-1:] in _EXPONENTS and not unit:
        word = word[:-1].rstrip() + _EXPONENTS[word[-1]]
    word = word.lower()
    if not _GRAMMARS[decimal].fullmatch(word):
        return None
    return float(word.translate(_TO_PYTHON[decimal]))


def is_number(text: str, unit: str = "") -> bool:
    return any(read_number(text, mark, unit) is not None for mark in MARKS)


def read_numbers(text: pl.Series, decimal: Mark, unit: str = "") -> Reading:
    """`read_number` for a column. Polars takes the plain cells, and leaves few for Python."""
    plain = text
    if decimal == ",":
        plain = text.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    cast = plain.cast(float, strict=False)
    values = cast.to_numpy()
    strays: Counter[str] = Counter()
    if cast.null_count() > text.null_count():
        rest = np.flatnonzero(np.isnan(values))
        words, index = distinct(text.gather(rest))
        others, strays = spread([read_number(w, decimal, unit) for w in words], words, index)
        values = values.copy()
        values[rest] = others
    return Reading(values, strays)


def spread(values: list[float | None], words: list[str], index: NDArray[np.intp]) -> Reading:
    """Give each row the value of its word, and count the words that have none."""
    strays: Counter[str] = Counter()
    if None in values:
        for word, value, count in zip(words, values, np.bincount(index), strict=True):
            if value is None:
                strays[tidy(word)] += int(count)
    return Reading(np.array(values, dtype=np.float64)[index], strays)


def finite(reading: Reading) -> Reading:
    """Infinities turned into gaps, and counted like stray words."""
    infinite = np.isinf(reading.values)
    if not infinite.any():
        return reading
    strays = reading.strays + Counter(inf=int(infinite.sum()))
    return Reading(np.where(infinite, np.nan, reading.values), strays)


def sample(text: pl.Series, size: int = 120) -> list[str]:
    """Some filled cells from all along a column."""
    filled = text.drop_nulls()
    words = filled.gather_every(len(filled) // size + 1).to_list()
    found = [tidy(word) for word in words if not is_gap_among_values(word)]
    if len(found) < 20 and len(words) < len(filled):  # mostly gaps: look at each different cell
        words = filled.unique(maintain_order=True).head(size).to_list()
        found = [tidy(word) for word in words if not is_gap_among_values(word)]
    return found


def common_unit(words: list[str]) -> str:
    """The unit that follows most of these numbers, or ""."""
    units = Counter(match[1] for word in words if (match := _UNIT.fullmatch(word)))
    if not units:
        return ""
    unit, count = units.most_common(1)[0]
    if unit in _EXPONENTS:  # 300 K is a temperature, but among 950 and 1.2M it is 300,000
        alone = len(units) == 1 and not any(word[-1].isdigit() for word in words)
        return unit if alone and unit != "%" else ""
    return unit if count >= 0.8 * units.total() and 2 * count > len(words) else ""


def proven_mark(cells: Cells, unit: str = "") -> Mark | None:
    """The decimal mark, if some cells are numbers with it and not with the other one."""
    if isinstance(cells, np.ndarray) or not (marks := cells.str.contains("[.,]")).any():
        return None
    votes: Counter[Mark] = Counter()
    for word in sample(cells.filter(marks), 60):
        dot, comma = (read_number(word, mark, unit) is not None for mark in MARKS)
        if dot != comma:
            votes["." if dot else ","] += 1
        elif dot and re.search(r"(?<!R)\$|£", word):
            votes["."] += 1
    return votes.most_common(1)[0][0] if votes else None


def doubtful_numbers(text: pl.Series, unit: str) -> list[str]:
    """Of a column that proves no mark, some cells such as 1,234 whose value depends on it."""
    marks = text.str.contains(r"\d[.,]\d")
    marked = sample(text.filter(marks)) if marks.any() else []
    return [word for word in marked if read_number(word, ".", unit) is not None]


def likely_mark(text: pl.Series, doubtful: list[str], separator: str) -> Mark | None:
    """The decimal mark when no cell of the table proves one, or None if it could be either."""
    # Beside 950, the mark in 1,250 most likely separates thousands.
    has_hundreds = text.str.contains(r"^\D*[1-9]\d\d\D*$").any() and len(set(doubtful)) >= 3
    if "," not in doubtful[0]:
        return None if has_hundreds else "."
    if has_hundreds or separator == ",":
        return "."
    return "," if separator == ";" else None
