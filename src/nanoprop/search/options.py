"""What a search is given: the training table and the user's options."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from nanoprop.storage import StrPath
    from nanoprop.tables.columns import Schema
    from nanoprop.tables.encoding import Columns
    from nanoprop.tables.targets import Target


@dataclass(frozen=True, kw_only=True)
class TrainingTable:
    """A parsed table. Every array has an entry per row, and every row has its target."""

    schema: Schema
    columns: Columns  # as `schema.parse` gives them
    target: Target
    y: NDArray[Any]  # class codes, (rows,); or real values, (rows, targets)
    sample_weight: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None  # rows with equal values stay in one fold
    order: NDArray[Any] | None = None  # rows are validated only by nets of earlier rows

    def __post_init__(self) -> None:
        n_rows = len(self.y)
        per_row = {
            "X": self.columns[0],
            "sample_weight": self.sample_weight,
            "groups": self.groups,
            "order": self.order,
        }
        for name, values in per_row.items():
            if values is not None and values.shape != (n_rows,):
                raise ValueError(
                    f"Found inconsistent numbers of samples: {name} has the shape {values.shape} "
                    f"and the target has {n_rows} rows. Give one entry per row."
                )
        weights = self.sample_weight
        if weights is not None and not (np.isfinite(weights) & (weights >= 0)).all():
            raise ValueError("Every sample weight must be a finite number, zero or more.")
        if weights is not None and not weights.any():
            raise ValueError("All sample weights are zero. Give some row a non-zero weight.")
        if len(self.rows) < 2:
            raise ValueError(f"There is {len(self.rows)} sample to learn from. Give at least 2.")
        if self.target.task == "multilabel":
            raise ValueError("The search takes one class per row. Fit a model for each label.")
        if self.classification and np.ptp(self.y[self.rows]) == 0:
            raise ValueError("The target has only one class. Add rows of another.")

    @property
    def classification(self) -> bool:
        return self.target.task == "classification"

    @cached_property
    def rows(self) -> NDArray[np.int32]:
        """The rows that count: one of weight zero takes no part in the search."""
        every_row = np.arange(len(self.y), dtype=np.int32)
        return every_row if self.sample_weight is None else every_row[self.sample_weight > 0]


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to search. Bad values are refused here, before any work is done."""

    trials: int | None = None  # None: the default effort, or as many as `time_limit` allows
    time_limit: float | None = None  # seconds
    space: Mapping[str, Any] | None = None  # a setting's name to a list or a SciPy distribution
    max_parameters: int | None = None
    ensemble: bool = True
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None  # keyed by label
    cv: int | Sequence[tuple[ArrayLike, ArrayLike]] | None = None  # (training, validation) rows
    checkpoint: StrPath | None = None
    n_jobs: int | None = -1
    scheduler: str | None = None  # the address of a Dask scheduler
    seed: int = 0

    def __post_init__(self) -> None:
        _check_whole("trials", self.trials, least=1)
        _check_whole("max_parameters", self.max_parameters, least=1)
        _check_whole("seed", self.seed, least=0)
        if not isinstance(self.ensemble, bool | np.bool_):
            raise ValueError(f"ensemble must be True or False, not {self.ensemble!r}.")
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and 0 < limit < math.inf):
            raise ValueError(f"The time limit must be a positive number of seconds, not {limit!r}.")
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs == 0):
            raise ValueError(
                f"n_jobs must be a number of threads, or -1 for every core, not {self.n_jobs!r}."
            )


def _check_whole(name: str, value: object, *, least: int) -> None:
    if value is not None and not (isinstance(value, Integral) and int(value) >= least):
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
