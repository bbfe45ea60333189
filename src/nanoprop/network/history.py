"""How training ends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Stop = Literal["epochs", "tolerance", "patience", "callback", "minimum", "evaluations"]


@dataclass(frozen=True, eq=False)
class History:
    """The record of one call of `train`."""

    errors: NDArray[np.float64] = field(repr=False)
    """Per epoch, the mean of the rows' errors, each taken before its update."""
    validation_errors: NDArray[np.float64] = field(repr=False)
    """Per epoch, taken after it. Empty without validation."""
    epochs: int
    stop: Stop
    """What ended training. The last two reasons belong to LBFGS."""
    converged: bool
    """Whether every row's error is under the tolerance, with the weights that the net now has."""


class DivergenceError(ValueError):
    """The error or the weights grew without bound."""

    histories: Sequence[History | None] = ()
    """From `train_many`: each net's history, or None where it diverged."""

    @classmethod
    def in_epoch(cls, epoch: int) -> "DivergenceError":
        return cls(
            f"Training diverged in epoch {epoch + 1}: the error grew without bound. "
            "Lower the learning rate, or scale the inputs and targets to about 1."
        )
