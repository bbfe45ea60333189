"""Deciding from a file's target column whether it holds classes or quantities."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.categories import count_levels
from nanoprop.tables.frames import Cells, distinct
from nanoprop.tables.identifiers import words_of
from nanoprop.tables.inference import Typist
from nanoprop.tables.targets import Label, Target, Task
from nanoprop.tables.words import listed

_CLASS_NAME = re.compile(r"\b(class\w*|labels?|category|type|kind|digit|species|cluster|code)\b")
_QUANTITY_NAME = re.compile(
    r"\b(count|cnt|number of|num \w+|n \w+|total|amount|quantity|price|score|quality|age"
    r"|years|days|hours|visits|goals|sales)\b"
)


def infer_target(typist: Typist, positions: list[int], task: Task | None) -> tuple[Target, str]:
    """The target at these positions, and why it has its task, if `task` did not say."""
    frame = typist.frame
    names = tuple(frame.names[position] for position in positions)
    cells = frame.cells(positions[0])
    if task == "classification":
        if len(positions) > 1:
            raise ValueError("several targets can only be for regression; fit a model for each")
        return _classes(names[0], cells), ""

    columns, why = [], ""
    for name, position in zip(names, positions, strict=True):
        found = typist.measurement(position, forced=task == "regression")
        if found is None and len(positions) == 1:
            return _word_classes(name, cells), "its values are labels"
        if found is None or found[0].kind == "date" or found[0].low is None:
            raise ValueError(
                f"the target {name!r} holds no numbers to predict, but "
                f"{listed(count_levels(frame.cells(position)), 3) or 'only gaps'}; "
                "choose another with --target, or check --task"
            )
        column, values = found
        if task is None and len(positions) == 1:
            is_classes, why = _holds_classes(name, values[~np.isnan(values)])
            if is_classes:
                return _classes(name, cells, values), why
        if column.low == column.high:
            raise ValueError(f"the target {name!r} is {column.low:g} in every row; choose another")
        columns.append(column)
    return Target(names, "regression", columns=tuple(columns)), why


def _holds_classes(name: str, values: NDArray[Any]) -> tuple[bool, str]:
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) == 2:
        return True, "it has two values"
    if np.any(levels != np.round(levels)):
        return False, "its values are measurements"
    why = f"it has {len(levels):,} different whole numbers"
    if 2 * len(levels) > len(values) or _QUANTITY_NAME.search(words_of(name)):
        return False, why
    if _CLASS_NAME.search(words_of(name)):
        return True, f"{why}, and is named like a class"
    numbered = levels[0] in (-1, 0, 1) and levels[-1] <= len(levels) + 1
    even = counts.min() >= max(5, counts.mean() / 2)
    # A count has a thin tail; classes are few, or else about equally common.
    thin_tail = len(levels) > 5 and counts[-1] < counts.max() / 20 and counts[-2] < counts.max() / 5
    few = len(levels) <= 10 and not thin_tail
    return bool(numbered and (few or (even and len(levels) <= 30))), why


def _word_classes(name: str, cells: Cells) -> Target:
    counts = count_levels(cells)
    if len(counts) > 20 and 2 * len(counts) > sum(counts.values()):
        raise ValueError(
            f"the target {name!r} has a different label in most rows ({listed(counts, 3)}); "
            "choose another with --target, or insist with --task"
        )
    return _classes(name, cells)


def _classes(name: str, cells: Cells, values: NDArray[Any] | None = None) -> Target:
    """Given the cells' `values` as numbers, 1 and 1.0 are one class, and a stray word is none."""
    words = list(count_levels(cells))
    if values is not None:
        spellings, index = distinct(cells)
        value_of = np.empty(len(spellings))
        value_of[index] = values
        by_word = dict(zip(map(str.strip, spellings), value_of.tolist(), strict=True))
        pairs = ((by_word.get(word, np.nan), word) for word in reversed(words))
        words = list({value: word for value, word in pairs if not np.isnan(value)}.values())
    if len(words) < 2:
        found = f"only {words[0]!r}" if words else "no values"
        raise ValueError(f"the target {name!r} has {found}; choose another with --target")
    return Target.of_labels(name, _typed(words))


def _typed(words: list[str]) -> list[Label]:
    """Sorted labels: numbers if they will be spelt the same when written, or else text."""
    for kind in (int, float):
        try:
            labels = [kind(word) for word in words]
        except ValueError:
            continue
        if list(map(str, labels)) == words and all(abs(label) < 2**63 for label in labels):
            return [*sorted(labels)]
    return [*sorted(words)]
