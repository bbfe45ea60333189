"""What a search is given: the training table and the user's options."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from nanoprop.storage import StrPath
    from nanoprop.tables.columns import Schema
    from nanoprop.tables.targets import Target


@dataclass(frozen=True, kw_only=True)
class TrainingTable:
    """A parsed table. Every array has an entry per row, and every row has its target."""

    schema: Schema
    columns: Sequence[NDArray[Any]]  # as `schema.parse` gives them
    target: Target
    y: NDArray[Any]  # class codes, (rows,); or real values, (rows, targets)
    sample_weight: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None  # rows with equal values stay in one fold
    order: NDArray[Any] | None = None  # rows are validated only by nets of earlier rows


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
