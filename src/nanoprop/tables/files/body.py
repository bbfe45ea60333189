"""Telling titles, names and data apart, by what the rows further down look like."""

import re
from itertools import pairwise

from nanoprop.tables.files.records import (
    Record,
    filled,
    is_comment,
    is_value,
    kind_of,
)
from nanoprop.tables.words import fold, is_gap_among_values, listed

_TYPING_ROWS = 12


class Body:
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

    def is_sparse_data(self, cells: list[str]) -> bool:
        """Whether a line could be a row with gaps where the numbers and dates are."""
        fits = len(cells) == self.width and not self.values_and_words(cells)[1]
        return fits and not is_comment(cells) and (self.is_full(cells) or _mostly_values(cells))

    def is_misplaced_data(self, cells: list[str]) -> bool:
        """Whether a line above the table has too much in common with it to be a title."""
        if is_comment(cells) or len(filled(cells)) < 2:
            return False
        fits = len(cells) == self.width and self.is_full(cells)
        return _mostly_values(cells) or (fits and self._familiar_and_novel(cells)[0] > 0)

    def could_be_names(self, cells: list[str]) -> bool:
        values, words = self.values_and_words(cells)
        wide_enough = len(cells) >= min(self.width - 1, 0.75 * self.width) and self.is_full(cells)
        return values <= words and wide_enough and not is_comment(cells)

    def is_second_header(self, cells: list[str]) -> bool:
        """A line of units, or of dashes."""
        values, words = self.values_and_words(cells)
        is_rule = all(re.fullmatch(r"\s*:?[-=+]{3,}:?\s*", cell) for cell in filled(cells))
        return is_rule or (not values and words >= 2 and not self._familiar_and_novel(cells)[0])

    def is_header(self, record: Record) -> bool:
        cells = record.cells
        values, words = self.values_and_words(cells)
        familiar, novel = self._familiar_and_novel(cells)
        if self._has_numbers_for_names(cells, beside_words=words + novel > 0):
            return True
        like_data = (words < 2 * values and not familiar) if values else (words + novel < familiar)
        if words and like_data:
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
        rising_rows = sum(bool(_rising(row)) for row in others)
        if len(run) < 2 or 2 * rising_rows >= len(others):
            return False
        years = all(number.is_integer() and 1800 <= number <= 2200 for number in run)
        counts = run == list(range(int(run[0]), int(run[0]) + len(run))) and run[0] in (0, 1)
        if beside_words:
            return years or counts or len(run) >= 8
        return len(run) >= 3 and (years or (counts and run[0] == 0) or len(run) >= 12)


def _mostly_values(cells: list[str]) -> bool:
    return 2 * sum(map(is_value, cells)) > len(filled(cells))


def _rising(cells: list[str]) -> list[float]:
    """A line's numbers, if each is larger than the one before."""
    run = [float(cell) for cell in cells if re.fullmatch(r"\s*-?\d+(\.\d+)?\s*", cell)]
    return run if all(before < after for before, after in pairwise(run)) else []
