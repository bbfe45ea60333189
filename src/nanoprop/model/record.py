"""What a model remembers of its training, for `show` and the report."""

from typing import Any, Literal

import msgspec

from nanoprop.model.metrics import Scores

Setting = bool | int | float | str | tuple[int | float | str, ...] | None


class Trial(msgspec.Struct, frozen=True, kw_only=True):
    """A row of the leaderboard."""

    settings: dict[str, Setting]
    parameters: int  # of one net
    score: float  # accuracy or RMSE; NaN if the trial diverged
    loss: float  # what the search ranks by
    seconds: float
    status: Literal["finished", "dropped early", "diverged"] = "finished"
    weight: float = 0.0  # its share of the ensemble


class Curve(msgspec.Struct, frozen=True, kw_only=True):
    """One net's error after each epoch."""

    errors: tuple[float, ...]
    validation_errors: tuple[float, ...] = ()


class Evaluation(msgspec.Struct, frozen=True, kw_only=True):
    """A model's scores on some rows."""

    rows: int
    scores: tuple[Scores, ...]  # one per target
    on_training_rows: bool = False  # the nets learnt from these rows, so the scores flatter them
    held_out: bool = False  # known to be new to the nets; of a user's table, neither may be known

    def figures(self) -> dict[str, Any]:
        """What `--json` prints. With several targets, each figure is keyed by target."""
        figures: dict[str, Any] = {"metric": self.scores[0].metric}
        for name in ("score", "baseline", "metrics"):
            by_target = {scores.target: getattr(scores, name) for scores in self.scores}
            figures[name] = by_target if len(by_target) > 1 else getattr(self.scores[0], name)
        return figures


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """The story of a fit. It holds no training rows."""

    rows: int  # in the training table
    evaluation: Evaluation
    fingerprint: str  # of the training table, to know it again
    importance: tuple[float, ...] = ()  # each input's share
    curves: tuple[Curve, ...] = ()
    leaderboard: tuple[Trial, ...] = ()  # best first
