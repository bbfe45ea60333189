"""What a search gives back, while it runs and when it ends."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from nanoprop.model import Model


@dataclass(frozen=True)
class Progress:
    """One report to the progress callback, which is called on the caller's thread."""

    stage: Literal["compiling", "training"]
    fraction: float  # of the whole search, from 0 to 1
    trials: int  # finished so far


@dataclass(frozen=True, kw_only=True)
class Result:
    """The fitted model, whose record holds the scores and the leaderboard."""

    model: Model
    # Each row's class probabilities or real-scale targets, (rows, outputs), from nets that did
    # not train on it. NaN for a row that no fold validates, such as the earliest in an order.
    out_of_fold: NDArray[np.float64]
    best_settings: dict[str, Any]  # keyed like `space`
    smallest_settings: dict[str, Any]  # of the smallest net within noise of the best
    notes: tuple[str, ...] = ()  # sentences for the user


class SearchInterrupted(KeyboardInterrupt):
    """Ctrl-C came after some nets had been trained; `result` is the best so far."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result
