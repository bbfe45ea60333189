"""Finding the columns that give the target away."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.columns import Column
from nanoprop.tables.targets import Target
from nanoprop.tables.words import listed

_FEWEST_ROWS = 30
_SAMPLE_ROWS = 3000
_MOST_SUMMED = 300


def find_leaks(
    inputs: Sequence[Column], columns: Sequence[NDArray[Any]], target: Target, y: NDArray[Any]
) -> list[str]:
    """A sentence for each column, or weighted sum of columns, that all but equals a target."""
    if len(y) < _FEWEST_ROWS or len(inputs) < 2:
        return []
    # Shuffled, so that rows which tie in a column are not ordered as the file was.
    rows = np.random.default_rng(0).permutation(len(y))[:_SAMPLE_ROWS]
    sample = {column: values[rows] for column, values in zip(inputs, columns, strict=True)}
    leaks = []
    for name, truth in zip(target.names, y[rows].reshape(len(rows), -1).T, strict=True):
        predicts = _predicts_class if target.task == "classification" else _predicts_value
        alone = [column.name for column, values in sample.items() if predicts(values, truth)]
        if alone:
            subject = (
                f"column {listed(alone)} gives"
                if len(alone) == 1
                else f"columns {listed(alone)} each give"
            )
        elif target.task == "regression" and (terms := _exact_sum(sample, truth)):
            subject = f"a weighted sum of {listed(terms)} gives"
        else:
            continue
        leaks.append(
            f"{subject} the target {name!r} away; if that will not be known when you predict, "
            "it is a leak: leave it out with --drop"
        )
    return leaks


def _predicts_class(values: NDArray[Any], classes: NDArray[Any]) -> bool:
    """Whether rows that are neighbours in this column nearly always share their class."""
    changes = np.count_nonzero(np.diff(classes[np.argsort(values, kind="stable")]))
    by_chance = np.count_nonzero(np.diff(classes))
    unavoidable = len(np.unique(classes)) - 1
    return bool(by_chance - unavoidable >= 12 and changes - unavoidable <= 0.02 * by_chance)


def _predicts_value(values: NDArray[Any], truth: NDArray[Any]) -> bool:
    """Whether the target only rises, or only falls, with this column, or is fixed by its level."""
    ranks = np.unique(truth, return_inverse=True)[1]
    steps = np.diff(ranks[np.argsort(values, kind="stable")])
    return bool(np.abs(steps).sum() <= max(ranks.max(), 0.01 * np.abs(np.diff(ranks)).sum()))


def _exact_sum(sample: dict[Column, NDArray[Any]], truth: NDArray[Any]) -> list[str]:
    numeric = [column for column in sample if column.kind == "number" and not column.gaps]
    if not 2 <= len(numeric) <= min(_MOST_SUMMED, len(truth) // 3):
        return []
    matrix = np.column_stack([*(sample[column] for column in numeric), truth]).astype(np.float64)
    matrix /= np.maximum(np.abs(matrix).max(axis=0), np.finfo(float).tiny)  # squares stay finite
    matrix -= matrix.mean(axis=0)
    spread = matrix.std(axis=0)
    matrix /= np.where(spread, spread, 1)
    weights = np.linalg.lstsq(matrix[:, :-1], matrix[:, -1])[0]
    if np.std(matrix[:, :-1] @ weights - matrix[:, -1]) > 1e-3:
        return []
    return [column.name for column, w in zip(numeric, weights, strict=True) if abs(w) > 1e-2]
