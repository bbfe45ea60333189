"""A net that learns to reproduce its input through a narrow layer."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_array, gen_batches
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.metaestimators import available_if

from nanoprop.estimators.base import NetEstimator
from nanoprop.estimators.binding import Binding, Layers, bind, copy_of_weights
from nanoprop.estimators.inputs import Rows, checked_training_X, checked_weights, checked_X
from nanoprop.estimators.monitor import Monitor, Scorer
from nanoprop.estimators.settings import ACTIVATIONS, COUNT, Settings, engine_name, takes_steps
from nanoprop.network import DivergenceError, Network
from nanoprop.network.examples import is_sparse
from nanoprop.network.layout import Array

_NUMBERS_PER_BLOCK = 2**20
_ROUNDING = 1e-6  # by which a scaler may miss 0 or 1


@dataclass(eq=False, repr=False)
class Autoencoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, NetEstimator):  # type: ignore[misc]
    """Compresses each row to a short code, from which it can rebuild the row.

    The layers are: inputs, `hidden_layer_sizes`, the code, `hidden_layer_sizes` reversed, outputs.
    Parameters not listed here mean what they do in `MLPRegressor`.

    Args:
        code_size: The number of code units.
        hidden_layer_sizes: The layers between the inputs and the code.
        activation: Of those layers: one name, or one for each.
        code_activation: Of the code. "logistic" gives the classic encoder's codes, from 0 to 1.
        output_activation: "identity" or "logistic". "auto" is logistic for data from 0 to 1.
        loss: squared_error, absolute_error, huber, or log_loss for data from 0 to 1.
    """

    code_size: int
    hidden_layer_sizes: int | Sequence[int] = ()
    activation: str | Sequence[str] = "relu"
    _: KW_ONLY
    code_activation: str = "identity"
    output_activation: str = "auto"
    loss: str = "squared_error"
    learning_rate_init: float = 0.01
    max_iter: int = 2000
    tol: float = 1e-5

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = Settings._parameter_constraints | {
        "code_size": [COUNT],
        "code_activation": [StrOptions(ACTIVATIONS)],
        "output_activation": [StrOptions({"auto", "identity", "logistic", "sigmoid"})],
    }

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, X_val: Any = None) -> Self:
        """Learn to reproduce X, which may be sparse. `X_val` turns early stopping on."""
        if is_sparse(X) and self.solver == "lbfgs":
            raise ValueError(
                "lbfgs needs all of X at once as dense targets. Use solver='adam' for sparse X."
            )
        return self._fit(Rows(X, None, sample_weight), None if X_val is None else Rows(X_val, None))

    @available_if(takes_steps)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows."""
        return self._partial_fit(Rows(X, None, sample_weight))

    def transform(self, X: Any) -> Array:
        """The code of each row."""
        return self._half("encoder").predict(checked_X(self, X), n_jobs=self.n_jobs)

    def inverse_transform(self, X: Any) -> Array:
        """The rows that these codes stand for."""
        decoder, codes = self._half("decoder"), check_array(X, accept_sparse="csr")
        if codes.shape[1] != decoder.sizes[0]:
            raise ValueError(
                f"X has {codes.shape[1]} features, but a code has {decoder.sizes[0]}. "
                "inverse_transform takes what transform gives."
            )
        return decoder.predict(codes, n_jobs=self.n_jobs)

    def reconstruction_error(self, X: Any) -> Array:
        """For each row, the mean squared difference between it and its reconstruction."""
        return self._errors(self._network(), checked_X(self, X))

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the mean reconstruction error, so that more is better."""
        net, X = self._network(), checked_X(self, X)
        return self._scorer(Rows(X, None, checked_weights(sample_weight, X)))(net)

    @property
    def _n_features_out(self) -> int:
        return len(self.intercepts_[len(self.intercepts_) // 2 - 1])

    def _half(self, name: str) -> Network:
        coefs, intercepts, activations, _ = self._layers()
        middle = len(coefs) // 2
        part = slice(middle) if name == "encoder" else slice(middle, None)
        layers = Layers(coefs[part], intercepts[part], activations[part])
        self._halves[name] = binding = bind(layers, self._halves.get(name))
        return binding.net

    def _errors(self, net: Network, X: Any) -> Array:
        errors = np.empty(X.shape[0])
        for block in gen_batches(X.shape[0], _rows_per_block(X)):
            gaps = net.predict(X[block], n_jobs=self.n_jobs) - _dense(X[block])
            errors[block] = np.square(gaps, dtype=np.float64).mean(axis=1)
        return errors

    def _scorer(self, rows: Rows) -> Scorer:
        return lambda net: -float(np.average(self._errors(net, rows.X), weights=rows.weights))

    def _hidden_sizes(self) -> tuple[int, ...]:
        outer = super()._hidden_sizes()
        return (*outer, self.code_size, *reversed(outer))

    def _hidden_names(self, n_hidden: int) -> tuple[str, ...]:
        outer = super()._hidden_names(n_hidden // 2)
        return (*outer, engine_name(self.code_activation), *reversed(outer))

    def _checked_validation(self, given: Rows) -> Rows:
        return Rows(checked_X(self, given.X), None)  # only scored, so it may lie out of reach

    def _checked(self, given: Rows) -> Rows:
        X = checked_training_X(self, given.X)
        low, high = X.min(), X.max()
        holds_shares = low >= -_ROUNDING and high <= 1 + _ROUNDING
        if not hasattr(self, "out_activation_"):
            self._halves: dict[str, Binding] = {}
        self.out_activation_ = self._output(holds_shares)
        if self.out_activation_ == "logistic" and not holds_shares:
            raise ValueError(
                f"X runs from {low:g} to {high:g}, but logistic outputs only reach from 0 to 1. "
                "Scale X to that range, or fit with output_activation='identity' and a loss other "
                "than log_loss."
            )
        is_rounded_out = self.out_activation_ == "logistic" and (low < 0 or high > 1)
        Y = _clipped(X) if is_rounded_out else X
        return Rows(X, Y, checked_weights(given.weights, X))

    def _output(self, holds_shares: bool) -> str:
        if engine_name(self.loss) == "cross_entropy":
            if self.output_activation == "identity":
                raise ValueError(
                    f"loss={self.loss!r} needs logistic outputs. "
                    "Use output_activation='auto', or loss='squared_error'."
                )
            return "logistic"
        if self.output_activation != "auto":
            return self.output_activation.replace("sigmoid", "logistic")
        return getattr(self, "out_activation_", "logistic" if holds_shares else "identity")

    def _run_epochs(self, net: Network, rows: Rows, monitor: Monitor, plan: dict[str, Any]) -> None:
        if not is_sparse(rows.X):
            super()._run_epochs(net, rows, monitor, plan)
            return
        start = copy_of_weights(net)
        try:
            self._run_in_blocks(net, rows, monitor, plan)
        except DivergenceError:
            net.weights, net.biases = start  # the net itself undoes only the last block
            raise

    def _run_in_blocks(
        self, net: Network, rows: Rows, monitor: Monitor, plan: dict[str, Any]
    ) -> None:
        """Targets must be dense, so sparse rows go to the net in blocks of whole batches."""
        order = np.arange(rows.X.shape[0]) if plan["rows"] is None else plan["rows"].copy()
        batch_size, rng = plan["batch_size"], np.random.default_rng(self._seed + self.t_)
        block_size = batch_size * max(1, _rows_per_block(rows.X) // batch_size)
        for _ in range(plan["epochs"]):
            if self.shuffle:
                rng.shuffle(order)
            blocks = (rows.take(order[part]) for part in gen_batches(len(order), block_size))
            passes = [self._learn(net, block, batch_size) for block in blocks]
            losses, weights = np.transpose(passes)
            if monitor.after_epoch(net, float(np.average(losses, weights=weights))):
                return

    def _learn(self, net: Network, block: Rows, batch_size: int) -> tuple[float, float]:
        """One pass over a block. Returns its loss and its weight."""
        X, Y, weights = block
        total = X.shape[0] if weights is None else weights.sum()
        if not total:
            return 0.0, 0.0
        options = {"batch_size": batch_size, "sample_weight": weights, "n_jobs": self.n_jobs}
        history = net.train(X, Y.toarray(), epochs=1, shuffle=False, **options)
        return history.errors[0] + net.penalty, total

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if "_halves" in state:
            state["_halves"] = {}  # they only hold copies of the weights
        return state


def _rows_per_block(X: Any) -> int:
    return max(1, _NUMBERS_PER_BLOCK // int(X.shape[1]))


def _dense(X: Any) -> Any:
    return X.toarray() if is_sparse(X) else X


def _clipped(X: Any) -> Any:
    return X.maximum(0).minimum(1) if is_sparse(X) else X.clip(0, 1)
