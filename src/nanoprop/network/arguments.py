"""The arguments of `train`, checked and sorted into what the training loop takes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from nanoprop.network import lbfgs
from nanoprop.network.checks import check_count, check_number
from nanoprop.network.examples import Examples, check_examples, check_rows, select, weigh
from nanoprop.network.optimizers import LBFGS
from nanoprop.network.runner import Course, Schedule
from nanoprop.network.state import State
from nanoprop.network.threads import check_jobs
from nanoprop.network.training import Oversight

BatchSize = int | Literal["auto"] | None
Validation = tuple[Any, Any] | tuple[Any, Any, ArrayLike] | np.ndarray[Any, Any]


@dataclass(kw_only=True)
class TrainArguments:
    epochs: int
    batch_size: BatchSize = "auto"
    shuffle: bool = True
    tolerance: float | None = None
    validation: Validation | None = None
    patience: int | None = None
    sample_weight: ArrayLike | None = None
    schedule: Schedule | None = None
    callback: Callable[[Any, int, float], object] | None = None
    n_jobs: int | None = None
    rows: ArrayLike | None = None

    def __post_init__(self) -> None:
        self.epochs = check_count("epochs", self.epochs, least=0)
        if self.batch_size not in ("auto", None):
            self.batch_size = check_count("batch_size", self.batch_size)
        if self.tolerance is not None:
            self.tolerance = check_number("tolerance", self.tolerance)
        if self.patience is not None:
            check_count("patience", self.patience)
        for name, function in (("schedule", self.schedule), ("callback", self.callback)):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {function!r}.")
        check_jobs(self.n_jobs)
        validation: object = self.validation
        if isinstance(validation, list | range) and all(map(np.isscalar, validation)):
            self.validation = np.array(validation)

    def examples(self, state: State, X: Any, Y: Any) -> Examples:
        examples = weigh(check_examples(X, Y, state.layout, for_training=True), self.sample_weight)
        if self.rows is not None:
            return select(examples, "rows", self.rows)
        if isinstance(self.validation, np.ndarray):
            held_out = check_rows("validation", self.validation, examples.n_rows)
            return select(
                examples, "X without the validation rows", np.delete(examples.rows, held_out)
            )
        return examples

    def course(self, state: State, examples: Examples) -> Course:
        n_rows, optimizer = len(examples.rows), state.optimizer
        size = optimizer.default_batch_size if self.batch_size == "auto" else self.batch_size
        size = n_rows if size is None else min(size, n_rows)
        if isinstance(optimizer, LBFGS):
            lbfgs.check_course(state, is_whole_set=size == n_rows and self.schedule is None)
        shuffle = bool(self.shuffle) and size < n_rows
        return Course(self.epochs, size, shuffle, self.tolerance or 0.0, self.schedule, self.n_jobs)

    def oversight(self, held_out: Examples | None, net: object) -> Oversight:
        callback = self.callback
        return Oversight(
            validation=held_out,
            patience=self.patience,
            callback=None if callback is None else lambda epoch, error: callback(net, epoch, error),
        )

    def held_out(self, state: State, examples: Examples) -> Examples | None:
        if self.validation is None:
            return None
        if isinstance(self.validation, np.ndarray):
            return select(examples, "validation", self.validation)
        if not isinstance(self.validation, tuple | list) or len(self.validation) not in (2, 3):
            raise TypeError(
                "validation must be (X, Y), (X, Y, weights) or an array of row indices."
            )
        X, Y, *weights = self.validation
        try:
            held_out = check_examples(X, Y, state.layout, for_training=False)
            return weigh(held_out, weights[0] if weights else None)
        except ValueError as error:
            raise ValueError(f"In validation: {error}") from None
