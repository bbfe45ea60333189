"""What the three net estimators share: the course of a fit, and running the fitted net."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nanoprop.estimators.binding import Binding, Layers, bind, sizes_of, starting_weights
from nanoprop.estimators.inputs import Rows, hold_out
from nanoprop.estimators.monitor import Monitor, Pace, Scorer
from nanoprop.estimators.settings import Settings, engine_name, optimizer_for
from nanoprop.network import DivergenceError, Network
from nanoprop.network.checks import check_count
from nanoprop.network.layout import Array

_AUTO_BATCH_SIZE = 200
# What a fit would otherwise go on from. A user's subclass may have more, which is left alone.
_FITTED = {
    "n_features_in_", "feature_names_in_", "classes_", "out_activation_", "coefs_", "intercepts_",
    "t_", "loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_",
}  # fmt: skip


@contextmanager
def _reworded_divergence() -> Iterator[None]:
    """Add the words by which programs written for scikit-learn know this error."""
    try:
        yield
    except DivergenceError as error:
        raise DivergenceError(
            f"{error} Solver produced non-finite parameter weights. The input data may contain "
            "large values and need to be preprocessed."
        ) from None


class NetEstimator(Settings, ABC):
    """A subclass says what its targets are, which output suits them, and how to score it."""

    hidden_layer_sizes: int | Sequence[int]
    activation: str | Sequence[str]
    loss: str

    coefs_: list[Array]
    intercepts_: list[Array]
    out_activation_: str
    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: float | None
    validation_scores_: list[float] | None
    best_validation_score_: float | None

    _binding: Binding | None = None
    _pace: Pace | None = None
    _split_state: np.random.RandomState | None = None

    @abstractmethod
    def _checked(self, given: Rows) -> Rows:
        """The rows with a column of targets per output. The first ones set `out_activation_`."""

    @abstractmethod
    def _scorer(self, rows: Rows) -> Scorer:
        """What `score` would say of these rows, without checking them at every epoch."""

    @abstractmethod
    def _checked_validation(self, given: Rows) -> Rows:
        """The user's own validation set, ready for `_scorer`."""

    def _check_warm_start(self, given: Rows) -> None:
        """Refuse rows that the fitted net cannot go on with."""

    def _check_batch_size(self, size: int) -> None:
        """Warn of settings that batches of this size defeat."""

    def _strata(self, rows: Rows) -> Array | None:
        """The groups that the validation split keeps in proportion."""
        return None

    def _network(self) -> Network:
        self._binding = binding = bind(self._layers(), self._binding)
        return binding.net

    def _layers(self, loss: str | None = None) -> Layers:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        hidden = self._hidden_names(len(self.coefs_) - 1)
        names = (*hidden, engine_name(self.out_activation_))
        return Layers(self.coefs_, self.intercepts_, names, loss and engine_name(loss))

    def _hidden_sizes(self) -> tuple[int, ...]:
        given: Any = self.hidden_layer_sizes
        sizes = tuple(given) if np.iterable(given) else (given,)
        try:
            return tuple(check_count("a layer's size", size) for size in sizes)
        except (TypeError, ValueError):
            raise ValueError(
                f"hidden_layer_sizes must be > 0, got {list(sizes)}. Give a whole number of units "
                "for each hidden layer, or () for none."
            ) from None

    def _hidden_names(self, n_hidden: int) -> tuple[str, ...]:
        if isinstance(self.activation, str):
            return (engine_name(self.activation),) * n_hidden
        if len(self.activation) != n_hidden:
            raise ValueError(
                f"activation has {len(self.activation)} names, but hidden_layer_sizes has "
                f"{n_hidden} layers. Give one name for all, or a list with one for each."
            )
        return tuple(map(engine_name, self.activation))

    def _fit(self, given: Rows, validation: Rows | None) -> Self:
        self._validate_params()
        if self.solver == "lbfgs" and (self.dropout or validation):
            raise ValueError("lbfgs takes neither dropout nor X_val. Use solver='adam' for those.")
        is_warm = self.warm_start and self.__sklearn_is_fitted__()
        with self._all_or_nothing(), _reworded_divergence():
            if is_warm:
                self._check_warm_start(given)
            else:
                self._forget()
            rows, rng = self._checked(given), check_random_state(self.random_state)
            self._start(rows, rng)
            self._require_sizes(rows)
            kept, held_out = None, validation and self._checked_validation(validation)
            if self.early_stopping and not held_out and self.solver != "lbfgs":
                kept, held_out = self._hold_out(rows, rng)
            self._restart(rng)
            if self.solver == "lbfgs":
                complaint = self._minimize(rows)
            else:
                self.loss_curve_ = list(getattr(self, "loss_curve_", ()))  # a failure drops this
                scorer = self._scorer(held_out) if held_out else None
                complaint = self._descend(rows, self.max_iter, kept, scorer, is_warm=is_warm)
        if complaint:
            warnings.warn(complaint, ConvergenceWarning, stacklevel=3)
        return self

    def _partial_fit(self, given: Rows) -> Self:
        self._validate_changed_params()
        if self.early_stopping:
            raise ValueError(
                "partial_fit does not support early_stopping=True. "
                "Call set_params(early_stopping=False) first."
            )
        with self._all_or_nothing(), _reworded_divergence():
            rows = self._checked(given)
            if self._pace is None:
                rng = check_random_state(self.random_state)
                self._start(rows, rng)
                self._restart(rng)
            self._require_sizes(rows)
            self._descend(rows, epochs=1)
        return self

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails leaves the estimator as it was."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _forget(self) -> None:
        for name in _FITTED & vars(self).keys():
            delattr(self, name)
        self._split_state = None

    def _sizes(self, rows: Rows) -> tuple[int, ...]:
        return (rows.X.shape[1], *self._hidden_sizes(), rows.Y.shape[1])

    def _start(self, rows: Rows, rng: np.random.RandomState) -> None:
        """Draw the starting weights, unless there are weights already."""
        sizes = self._sizes(rows)
        self.n_layers_, self.n_outputs_ = len(sizes), sizes[-1]
        if not self.__sklearn_is_fitted__():
            hidden = self._hidden_names(len(sizes) - 2)
            last = hidden[-1] if hidden else engine_name(str(self.activation))
            self.coefs_, self.intercepts_ = starting_weights(
                sizes, (*hidden, last), rows.X.dtype, rng
            )

    def _require_sizes(self, rows: Rows) -> None:
        sizes, fitted = self._sizes(rows), sizes_of(self.coefs_, self.intercepts_)
        if sizes != fitted:
            raise ValueError(
                f"The fitted net has the layers {fitted}, but X, hidden_layer_sizes and y now call "
                f"for {sizes}. To start afresh, call fit with warm_start=False."
            )

    def _hold_out(self, rows: Rows, rng: np.random.RandomState) -> tuple[Array, Rows]:
        # A warm start repeats the first split, so as not to validate on rows it has learnt.
        self._split_state = self._split_state or deepcopy(rng)
        fraction, strata = self.validation_fraction, self._strata(rows)
        return hold_out(rows, fraction, strata, deepcopy(self._split_state))

    def _restart(self, rng: np.random.RandomState) -> None:
        """Put the weights in a new net, whose optimizer remembers nothing."""
        self.t_ = getattr(self, "t_", 0)
        self._seed = int(rng.randint(2**31 - 1))
        # Adding t_ gives each warm start its own shuffles and dropout.
        self._lend(Binding.of(self._layers(self.loss), self._seed + self.t_))
        self._pace = Pace()

    def _lend(self, binding: Binding) -> None:
        self._binding, self.coefs_, self.intercepts_ = binding.lend()

    def _learner(self, slowdown: float) -> Network:
        """The net, set to the present parameters, with `coefs_` following its weights."""
        binding = bind(self._layers(self.loss), self._binding)
        if not binding.lent:
            self._lend(binding)
        net = binding.net
        net.optimizer = optimizer_for(self, slowdown)
        net.l2, net.dropout = self.alpha, self.dropout
        return net

    def _minimize(self, rows: Rows) -> str | None:
        """Run L-BFGS. Returns what to warn of, if it was cut short."""
        net, (X, Y, weights) = self._learner(1.0), rows
        history = net.train(X, Y, epochs=self.max_iter, sample_weight=weights, n_jobs=self.n_jobs)
        self.n_iter_, self.loss_ = history.epochs, net.error(X, Y, weights) + net.penalty
        if history.stop == "minimum":
            return None
        limit = "max_iter" if history.stop == "epochs" else "max_fun"
        return (
            f"lbfgs failed to converge after {history.epochs} iteration(s). "
            f"Increase {limit}={getattr(self, limit)}, or scale the data."
        )

    def _descend(
        self,
        rows: Rows,
        epochs: int,
        kept: Array | None = None,
        scorer: Scorer | None = None,
        *,
        is_warm: bool = False,
    ) -> str | None:
        """Run SGD or Adam on the `kept` rows. Returns what to warn of, if the epochs ran out."""
        pace = self._pace or Pace()
        if self.learning_rate == "constant":  # an earlier call may have had a schedule
            pace.slowdown = 1.0
        net = self._learner(pace.slowdown)
        n_rows = rows.X.shape[0] if kept is None else len(kept)
        monitor = Monitor(self, pace, n_rows, scorer)
        monitor.start(net, is_warm=is_warm)
        plan = {"epochs": epochs, "batch_size": self._batch_size(n_rows), "rows": kept}
        try:
            self._run_epochs(net, rows, monitor, plan)
        except KeyboardInterrupt:
            if not self.n_iter_:  # there is nothing to keep
                raise
            warnings.warn("Training interrupted by user.", stacklevel=4)
        monitor.finish(net)
        if monitor.has_stopped or self.n_iter_ < epochs:
            return None
        return (
            f"Stochastic Optimizer: Maximum iterations ({epochs}) reached and the optimization "
            "hasn't converged yet. Increase max_iter, or scale the data."
        )

    def _run_epochs(self, net: Network, rows: Rows, monitor: Monitor, plan: dict[str, Any]) -> None:
        net.train(
            rows.X,
            rows.Y,
            sample_weight=rows.weights,
            shuffle=self.shuffle,
            n_jobs=self.n_jobs,
            callback=lambda net, _, error: monitor.after_epoch(net, error + net.penalty),
            **plan,
        )

    def _batch_size(self, n_rows: int) -> int:
        size = min(_AUTO_BATCH_SIZE, n_rows) if self.batch_size == "auto" else int(self.batch_size)
        if size > n_rows:
            warnings.warn(
                f"Got `batch_size` {size}, larger than sample size. It is going to be clipped to "
                f"{n_rows}.",
                stacklevel=5,
            )
            size = n_rows
        self._check_batch_size(size)
        return size

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        arrays = state.get("coefs_", ()), state.get("intercepts_", ())
        if self._binding and self._binding.lent and self._binding.has_lent(*arrays):
            del state["coefs_"], state["intercepts_"]  # the net holds them
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self._binding and "coefs_" not in state:
            self._lend(self._binding)
