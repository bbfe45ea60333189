"""Categories: counting a column's levels, and finding a cell among them."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.frames import Cells, distinct
from nanoprop.tables.words import fold, is_gap

GAP = -1
UNSEEN = -2

_TRUTH = {"true": 1.0, "false": 0.0}


def count_levels(cells: Cells) -> dict[str, int]:
    """Rows per level, commonest first. A level goes by the commonest of its spellings."""
    words, index = distinct(cells)
    spellings: Counter[str] = Counter()
    for word, count in zip(words, np.bincount(index).tolist(), strict=True):
        if not is_gap(word):
            spellings[word.strip()] += count
    names: dict[str, str] = {}
    levels: Counter[str] = Counter()
    for word in sorted(spellings, key=lambda word: (-spellings[word], word)):
        levels[names.setdefault(fold(word), word)] += spellings[word]
    return dict(sorted(levels.items(), key=lambda item: (-item[1], fold(item[0]))))


class Lookup:
    """Finds a level by its spelling, else in any spacing and case, else by value: 7 finds "007"."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._exact = {level: code for code, level in enumerate(levels)}
        self._folded = {fold(level): code for code, level in enumerate(levels)}
        self._by_value: dict[float | None, int] = {}
        for code, level in enumerate(levels):
            value = _value(level)
            self._by_value[value] = UNSEEN if value in self._by_value else code
        self._by_value[None] = UNSEEN

    def codes(self, cells: Cells) -> NDArray[np.int32]:
        words, index = distinct(cells)
        return np.array([self.code(word) for word in words], dtype=np.int32)[index]

    def code(self, word: str) -> int:
        if word in self._exact:
            return self._exact[word]
        if is_gap(word):
            return GAP
        if fold(word) in self._folded:
            return self._folded[fold(word)]
        return self._by_value.get(_value(word), UNSEEN)


def _value(word: str) -> float | None:
    if "_" not in word and len(word) <= 15:  # longer codes differ by less than a float can tell
        with suppress(ValueError):
            return float(word)
    return _TRUTH.get(fold(word))
