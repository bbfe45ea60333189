"""A training table in the form that nets learn from. A worker is sent it once."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.memory import require_memory
from nanoprop.search.features import centre_and_spread
from nanoprop.search.folds import Fold, Rows
from nanoprop.search.options import TrainingTable
from nanoprop.search.settings import Settings
from nanoprop.tables.encoding import Columns, Encoding, Floats

Matrix = NDArray[np.float32]

_SMOOTHING = 0.1
_WILD = 4  # times the 95th percentile of a target's distances from its median


@dataclass(frozen=True)
class Targets:
    """What the nets are taught: smoothed one-hot classes, or standardised values."""

    values: Matrix  # (rows, outputs)
    centres: Floats  # the classes' shares, or each target's mean
    spreads: Floats | None = None  # None for classes
    smoothing: float = 0.0  # the share of each label that is spread over the classes
    wild: float = 1.0  # an error beyond this is an outlier's, and pulls no harder for being larger

    @classmethod
    def of_classes(cls, table: TrainingTable, smoothing: float) -> Targets:
        n_rows, n_classes = len(table.y), table.target.n_outputs
        require_memory(4 * n_rows * n_classes, f"A target of {n_classes:,} classes")
        totals = np.bincount(table.y, table.sample_weight, n_classes)
        shares = totals / totals.sum()
        values = np.tile((smoothing * shares).astype(np.float32), (n_rows, 1))
        values[np.arange(n_rows), table.y] += 1 - smoothing
        return cls(values, shares, smoothing=smoothing)

    @classmethod
    def of_values(cls, table: TrainingTable) -> Targets:
        centres, spreads, limits = np.array([_measure(y) for y in table.y[table.rows].T]).T
        values = np.zeros(table.y.shape, np.float32)
        values[table.rows] = ((table.y[table.rows] - centres) / spreads).clip(-1e12, 1e12)
        return cls(values, centres, spreads, wild=float(np.max(limits / spreads)))


def _measure(values: Floats) -> tuple[float, float, float]:
    """A target's centre and spread, which outliers do not sway, and where outliers begin."""
    median = np.median(values)
    distances = np.abs(values[values != median] - median)
    limit = _WILD * float(np.quantile(distances, 0.95, method="lower")) if len(distances) else 1.0
    centre, spread = centre_and_spread(values.clip(median - limit, median + limit))
    return centre, spread, limit


@dataclass(eq=False, kw_only=True)
class Problem:
    columns: Columns
    targets: Targets
    weights: Matrix | None  # of the rows, with a mean of 1
    rows: Rows
    folds: Sequence[Fold]
    exact: bool  # there is one fold, which trains and validates on every row
    encodings: Mapping[str, Encoding]

    @classmethod
    def of(
        cls,
        table: TrainingTable,
        folds: Sequence[Fold],
        encodings: Mapping[str, Encoding],
        *,
        smooth_labels: bool,
    ) -> Problem:
        if table.classification:
            targets = Targets.of_classes(table, _SMOOTHING if smooth_labels and folds else 0.0)
        else:
            targets = Targets.of_values(table)
        weights = table.sample_weight
        if weights is not None:
            weights = (weights / weights[table.rows].mean()).astype(np.float32)
        return cls(
            columns=table.columns,
            targets=targets,
            weights=weights,
            rows=table.rows,
            folds=folds or [Fold(table.rows, table.rows)],
            exact=not folds,
            encodings=encodings,
        )

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._encode = lru_cache(maxsize=2)(partial(Encoding.apply, columns=self.columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Problem, **{f.name: getattr(self, f.name) for f in fields(self)}), ()

    @property
    def classification(self) -> bool:
        return self.targets.spreads is None

    @property
    def n_outputs(self) -> int:
        return len(self.targets.centres)

    def matrix(self, encoding: str) -> Matrix:
        """The encoded table, which all threads share."""
        with self._lock:
            return self._encode(self.encodings[encoding])

    def free_matrices(self) -> None:
        self._encode.cache_clear()

    def parameters(self, settings: Settings) -> int:
        return settings.parameters(self.encodings[settings.encoding].width, self.n_outputs)

    def work(self, settings: Settings) -> int:
        """What a net costs to train, in proportion to any other for this table."""
        return settings.epochs * self.parameters(settings)

    def fold(self, number: int | None) -> Fold:
        """That fold, or for None one that trains on every row and is checked on the first's."""
        return Fold(self.rows, self.folds[0].validation) if number is None else self.folds[number]

    @cached_property
    def _is_learnt(self) -> NDArray[np.bool_]:
        is_learnt = np.zeros(len(self.targets.values), bool)
        for fold in self.folds:
            is_learnt[fold.training] = True
        return is_learnt

    @property
    def has_unlearnt_rows(self) -> bool:
        """Whether some rows, such as the latest, are in no fold's training."""
        return not self._is_learnt[self.rows].all()

    @cached_property
    def taught(self) -> Matrix:
        """The targets, with any outliers clipped that no fold trains on.

        No trial has shown that it can bear those, so they must not reach the final nets.
        """
        values, wild = self.targets.values, self.targets.wild
        if self.classification or not self.has_unlearnt_rows:
            return values
        learnt = values[self._is_learnt]
        return values.clip(learnt.min(axis=0, initial=-wild), learnt.max(axis=0, initial=wild))

    def validation_rows(self, folds: Sequence[int]) -> Rows:
        return np.concatenate([self.folds[fold].validation for fold in folds])

    def residuals(self, outputs: Matrix, rows: Rows) -> Matrix:
        """Errors whose squares add up to the loss that ranks trials: Huber's, or Brier's."""
        errors = outputs - self.targets.values[rows]
        excess = np.maximum(np.abs(errors) / self.targets.wild, 1)
        errors *= np.sqrt(2 * excess - 1) / excess
        return errors if self.weights is None else errors * np.sqrt(self.weights[rows, None])

    def measure(self, outputs: Matrix, rows: Rows) -> tuple[float, float]:
        """The accuracy or the RMSE, and the loss."""
        wanted, spreads = self.targets.values[rows], self.targets.spreads
        weights = None if self.weights is None else self.weights[rows]
        if spreads is None:
            score = np.average(outputs.argmax(axis=1) == wanted.argmax(axis=1), weights=weights)
        else:
            squares = np.square((outputs - wanted) * (spreads / spreads.max())).mean(axis=1)
            score = np.sqrt(np.average(squares, weights=weights)) * spreads.max()
        loss = np.square(self.residuals(outputs, rows), dtype=float).sum() / len(rows)
        return float(score), float(loss)
