"""Which rows train a net, and which rows judge it."""

from __future__ import annotations

import heapq
import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nanoprop.search.options import Options, TrainingTable

Rows = NDArray[np.int32]

DEFAULT_FOLDS = 5
_TINY_ROWS = 16
_MAX_TRUTH_TABLE_ROWS = 256


class Fold(NamedTuple):
    training: Rows
    validation: Rows


def make_folds(table: TrainingTable, options: Options) -> list[Fold]:
    """The folds of a search, or none for a tiny exact problem, which needs every row."""
    cv = options.cv
    if cv is not None and not isinstance(cv, Integral):
        return _given_folds(cv, table)  # type: ignore[arg-type]
    unconstrained = cv is None and table.groups is None and table.order is None
    if unconstrained and _is_exact(table):
        return []
    n_folds = DEFAULT_FOLDS if cv is None else int(cv)
    if n_folds < 2:
        raise ValueError(f"cv must be at least 2, not {n_folds}.")
    rows = table.rows
    if table.order is not None:
        groups = None if table.groups is None else table.groups[rows]
        return _forward_folds(rows, _ranks(table.order[rows], "order"), groups, n_folds)
    random = np.random.default_rng(options.seed)
    strata = table.y[rows] if table.classification else np.zeros(len(rows), np.int32)
    if table.groups is None:
        homes = _deal_rows(strata, n_folds, random)
    else:
        homes = _deal_groups(_ranks(table.groups[rows], "group"), strata, n_folds, random)
    if not homes.any():
        raise ValueError(
            "All rows are in one group, so none can be held out. Group by a finer column."
        )
    return [Fold(rows[homes != home], rows[homes == home]) for home in np.unique(homes)]


def _is_exact(table: TrainingTable) -> bool:
    """Whether no row could be foretold from the others, or none is left to foretell."""
    rows = table.rows
    if len(rows) <= _TINY_ROWS:
        return True
    if not table.classification or len(rows) > _MAX_TRUTH_TABLE_ROWS:
        return False
    if np.bincount(table.y[rows]).max() == 1:
        return True
    inputs = np.array([column[rows] for column in table.columns], float)
    levels = [len(np.unique(values)) for values in inputs]
    distinct_rows = np.unique(inputs, axis=1).shape[1]
    # Only a truth table: a grid with more levels is as likely a noisy experiment.
    return max(levels) <= 2 and math.prod(levels) == distinct_rows == len(rows)


def _ranks(values: NDArray[Any], what: str) -> NDArray[np.intp]:
    """Each value's place among the distinct values."""
    try:
        return np.unique(values, return_inverse=True)[1]
    except TypeError:
        raise ValueError(
            f"The {what} values mix types, or text and gaps. Give every row a value of one type."
        ) from None


def _deal_rows(strata: NDArray[Any], n_folds: int, random: np.random.Generator) -> NDArray[np.intp]:
    """Deal shuffled rows like cards, class by class, so that every fold has its share of each."""
    deck = np.lexsort((random.permutation(len(strata)), strata))
    homes = np.empty(len(deck), np.intp)
    homes[deck] = np.arange(len(deck)) % n_folds
    return homes


def _deal_groups(
    groups: NDArray[np.intp], strata: NDArray[Any], n_folds: int, random: np.random.Generator
) -> NDArray[np.intp]:
    """Give each group to the emptiest fold: class by class, and the large groups first."""
    sizes = np.bincount(groups)
    group_strata = np.empty(len(sizes), strata.dtype)
    group_strata[groups] = strata
    deck = np.lexsort((random.permutation(len(sizes)), -sizes, group_strata))
    loads = [(0, home) for home in range(n_folds)]
    homes = np.empty(len(sizes), np.intp)
    for group in deck:
        load, home = loads[0]
        homes[group] = home
        heapq.heapreplace(loads, (load + int(sizes[group]), home))
    return homes[groups]


def _forward_folds(
    rows: Rows, times: NDArray[np.intp], groups: NDArray[Any] | None, n_folds: int
) -> list[Fold]:
    """Cut the later half into runs, each judged by a net of the rows before it. Latest first."""
    marks = np.linspace(0.5, 1, n_folds, endpoint=False)
    starts = np.unique(np.maximum(np.quantile(times, marks, method="higher"), 1))
    group_ranks = None if groups is None else _ranks(groups, "group")
    folds = []
    for start, stop in zip(starts, [*starts[1:], math.inf], strict=True):
        training, validation = times < start, (start <= times) & (times < stop)
        if group_ranks is not None:
            training &= ~np.isin(group_ranks, group_ranks[validation])
        if training.any() and validation.any():
            folds.append(Fold(rows[training], rows[validation]))
    if not folds:
        raise ValueError(
            "No row comes after another"
            + ("" if groups is None else " group's rows")
            + ", so none can be held out. Order by another column, or leave the order or the "
            "groups out."
        )
    return folds[::-1]


def _given_folds(pairs: Sequence[tuple[ArrayLike, ArrayLike]], table: TrainingTable) -> list[Fold]:
    every_row = np.arange(len(table.y), dtype=np.int32)
    folds = []
    for number, pair in enumerate(pairs, 1):
        try:
            training, validation = (
                np.intersect1d(every_row[np.asarray(part)], table.rows) for part in pair
            )
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(
                f"Split {number} of cv is not a pair of row indices into the table: {error}"
            ) from None
        if not (len(training) and len(validation)):
            raise ValueError(f"Split {number} of cv needs rows both to train and to validate.")
        if np.isin(validation, training).any():
            raise ValueError(f"Split {number} of cv validates on rows that it trains on.")
        groups = table.groups
        if groups is not None and not set(groups[training]).isdisjoint(groups[validation]):
            raise ValueError(
                f"Split {number} of cv has a group on both sides. Use a splitter that keeps groups "
                "whole, such as GroupKFold, or a number of folds."
            )
        folds.append(Fold(training, validation))
    if not folds:
        raise ValueError("cv holds no splits. Give a number of folds, a splitter or index pairs.")
    return folds
