"""scikit-learn's rules for stopping and for the learning rate, applied after each epoch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nanoprop.estimators.binding import copy_of_weights
from nanoprop.estimators.settings import optimizer_for
from nanoprop.network import Network
from nanoprop.network.layout import Array

if TYPE_CHECKING:
    from nanoprop.estimators.base import NetEstimator

Scorer = Callable[[Network], float]

_SMALLEST_RATE = 1e-6
_ADAPTIVE_SLOWDOWN = 5


@dataclass
class Pace:
    """What the rules remember. Each `fit` starts afresh, and `partial_fit` carries on."""

    slowdown: float = 1.0
    best: float = -math.inf  # a validation score, or minus a loss
    stalled_epochs: int = 0


class Monitor:
    """Follows one call of `fit` or `partial_fit`, and keeps the estimator's record of it."""

    def __init__(
        self, estimator: "NetEstimator", pace: Pace, n_rows: int, scorer: Scorer | None
    ) -> None:
        self._estimator, self._pace, self._n_rows, self._scorer = estimator, pace, n_rows, scorer
        self._best_weights: tuple[list[Array], list[Array]] | None = None
        self._scores: list[float] = []
        self.has_stopped = False

    def start(self, net: Network, *, is_warm: bool) -> None:
        """Open the record. The weights of a warm start are those to beat on validation."""
        estimator = self._estimator
        estimator.n_iter_ = 0
        estimator.loss_curve_ = getattr(estimator, "loss_curve_", [])
        for name in ("best_loss_", "validation_scores_", "best_validation_score_"):
            setattr(estimator, name, getattr(estimator, name, None))
        if self._scorer and is_warm:
            self._keep_if_best(net, self._scorer(net))

    def after_epoch(self, net: Network, loss: float) -> bool:
        """True to stop."""
        estimator, pace = self._estimator, self._pace
        estimator.n_iter_ += 1
        estimator.t_ += self._n_rows
        estimator.loss_ = loss
        estimator.loss_curve_.append(loss)
        if estimator.verbose:
            print(f"Iteration {estimator.n_iter_}, loss = {loss:.8f}")

        merit = self._validate(net, self._scorer) if self._scorer else -loss
        pace.stalled_epochs = 0 if merit >= pace.best + estimator.tol else pace.stalled_epochs + 1
        self._keep_if_best(net, merit)
        if not self._scorer and (estimator.best_loss_ is None or loss < estimator.best_loss_):
            estimator.best_loss_ = loss

        schedule = estimator.learning_rate if estimator.solver == "sgd" else "constant"
        if schedule == "invscaling":
            self._slow_down(net, (estimator.t_ + 1) ** estimator.power_t)
        if pace.stalled_epochs > estimator.n_iter_no_change:
            self.has_stopped = self._gives_up(net, is_adaptive=schedule == "adaptive")
        return self.has_stopped

    def finish(self, net: Network) -> None:
        """After early stopping, go back to the best weights."""
        if not self._scorer:
            return
        estimator, pace = self._estimator, self._pace
        estimator.validation_scores_ = [*(estimator.validation_scores_ or ()), *self._scores]
        estimator.best_validation_score_, estimator.best_loss_ = pace.best, None
        pace.best, pace.stalled_epochs = -math.inf, 0  # partial_fit goes by the loss
        if self._best_weights:
            net.weights, net.biases = self._best_weights

    def _validate(self, net: Network, scorer: Scorer) -> float:
        score = scorer(net)
        self._scores.append(score)
        if self._estimator.verbose:
            print(f"Validation score: {score:f}")
        return score

    def _keep_if_best(self, net: Network, merit: float) -> None:
        if merit > self._pace.best:
            self._pace.best = merit
            if self._scorer:
                self._best_weights = copy_of_weights(net)

    def _slow_down(self, net: Network, slowdown: float) -> None:
        self._pace.slowdown = float(slowdown)
        net.optimizer = optimizer_for(self._estimator, self._pace.slowdown)

    def _gives_up(self, net: Network, *, is_adaptive: bool) -> bool:
        estimator, pace = self._estimator, self._pace
        rate = estimator.learning_rate_init / pace.slowdown
        goes_on = is_adaptive and rate > _SMALLEST_RATE
        if goes_on:
            self._slow_down(net, pace.slowdown * _ADAPTIVE_SLOWDOWN)
            pace.stalled_epochs = 0
            verdict = f"Setting learning rate to {rate / _ADAPTIVE_SLOWDOWN:f}"
        else:
            verdict = "Learning rate too small. Stopping." if is_adaptive else "Stopping."
        if estimator.verbose:
            print(
                f"{'Validation score' if self._scorer else 'Training loss'} did not improve more "
                f"than tol={estimator.tol:f} for {estimator.n_iter_no_change} consecutive epochs. "
                f"{verdict}"
            )
        return not goes_on
