"""A feed-forward net."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, Self

import numpy as np
from numpy import ndarray
from numpy.typing import ArrayLike, DTypeLike

from nanoprop import storage
from nanoprop.kernels.epochs import train_batches
from nanoprop.kernels.inference import extremes, infer
from nanoprop.network import saving, training
from nanoprop.network.arguments import BatchSize, TrainArguments, Validation
from nanoprop.network.checks import check_number
from nanoprop.network.design import Factors, checked_design
from nanoprop.network.examples import check_examples, check_inputs, check_rows, weigh
from nanoprop.network.history import History
from nanoprop.network.layout import Array
from nanoprop.network.optimizers import Adam, Optimizer
from nanoprop.network.runner import Schedule, mean_gradient
from nanoprop.network.state import State
from nanoprop.network.threads import check_jobs
from nanoprop.network.weights import Views, assign, initialize

_FILE_KIND = "network"


class Network:
    """A feed-forward net of any depth, trained by back-propagation.

    Args:
        sizes: Two or more layer widths, input first.
        activation: One name, or one per hidden layer: sigmoid, tanh, softsign, relu, leaky_relu,
            silu, gelu or identity.
        output: Any of those, softmax or exp.
        loss: A row's error, summed over the outputs: squared, absolute, huber, cross_entropy
            (for softmax or sigmoid outputs) or poisson (for exp).
        optimizer: DeltaRule, SGD, Adam, Muon, Rprop or LBFGS.
        init: "auto" scales the weights by fan-in; (low, high) draws weights and biases from there.
        l2: Training adds l2 × weight to each weight's gradient.
        dropout: The share of hidden units left out for each training row.
        dtype: float32 or float64.
        seed: Fixes the starting weights, the shuffling and the dropout.
        l2_per_batch: Divide l2 by each batch's size, as scikit-learn does with its alpha.
        factors: Rates and decays that differ between layers, and learned input scales.
    """

    def __init__(
        self,
        sizes: Iterable[int],
        *,
        activation: str | Iterable[str] = "sigmoid",
        output: str = "sigmoid",
        loss: str = "squared",
        optimizer: Optimizer = Adam(),  # noqa: B008 (immutable)
        init: Literal["auto"] | tuple[float, float] = "auto",
        l2: float = 0.0,
        dropout: float = 0.0,
        dtype: DTypeLike = "float32",
        seed: int | np.random.Generator | np.random.SeedSequence | None = None,
        l2_per_batch: bool = False,
        factors: Factors | None = None,
    ) -> None:
        design = checked_design(
            sizes=sizes,
            activation=activation,
            output=output,
            loss=loss,
            dtype=dtype,
            factors=factors,
        )
        rng = np.random.default_rng(seed)
        self._state = State(design, seed=int(rng.integers(2**63)))
        self._state.l2_per_batch = bool(l2_per_batch)
        self.optimizer, self.l2, self.dropout = optimizer, l2, dropout
        initialize(self._state.layout, self._state.parameters, init, rng)

    @property
    def sizes(self) -> tuple[int, ...]:
        return self._state.layout.design.sizes

    @property
    def activation(self) -> tuple[str, ...]:
        """A name per hidden layer."""
        return self._state.layout.design.activation

    @property
    def output(self) -> str:
        return self._state.layout.design.output

    @property
    def loss(self) -> str:
        return self._state.layout.design.loss

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._state.layout.dtype

    @property
    def n_parameters(self) -> int:
        return self._state.layout.n_parameters

    @property
    def penalty(self) -> float:
        """½ l2 Σ weight², averaged over the latest epoch. No reported error includes it."""
        return self._state.penalty

    @property
    def weights(self) -> list[Array]:
        """A writable (inputs, outputs) view per layer."""
        return Views(self._state.layout.weights(self._state.parameters))

    @weights.setter
    def weights(self, values: Iterable[ArrayLike]) -> None:
        assign(self.weights, values)

    @property
    def biases(self) -> list[Array]:
        """A writable (outputs,) view per layer."""
        return Views(self._state.layout.biases(self._state.parameters))

    @biases.setter
    def biases(self, values: Iterable[ArrayLike]) -> None:
        assign(self.biases, values)

    @property
    def optimizer(self) -> Optimizer:
        """Assign to it to change the settings. The running state lasts while the rule does."""
        return self._state.optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Optimizer) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(
                "optimizer must be a DeltaRule, SGD, Adam, Muon, Rprop or LBFGS, "
                f"not {optimizer!r}."
            )
        former = self._state.optimizer
        if type(optimizer) is not type(former) or optimizer.rule().code != former.rule().code:
            self._state.forget_moments()
        self._state.optimizer = optimizer

    @property
    def l2(self) -> float:
        return self._state.l2

    @l2.setter
    def l2(self, value: float) -> None:
        self._state.l2 = check_number("l2", value)

    @property
    def dropout(self) -> float:
        return self._state.dropout

    @dropout.setter
    def dropout(self, value: float) -> None:
        self._state.dropout = check_number("dropout", value, below=1)

    def predict(self, X: Any, *, rows: ArrayLike | None = None, n_jobs: int | None = None) -> Array:
        """The outputs for X, or for those `rows` of it. Safe from many threads at once."""
        shortcut = self._state.shortcut
        if shortcut is None:
            self._state.shortcut = self._state.evaluator.shortcut()
        elif type(X) is ndarray and rows is None and (outputs := shortcut(X)) is not None:
            return outputs
        check_jobs(n_jobs)
        return self._outputs(X, rows, len(self.sizes) - 1, n_jobs)

    def activations(self, X: Any) -> list[Array]:
        """Every layer's outputs, the input excluded."""
        return [self._outputs(X, None, depth, None) for depth in range(1, len(self.sizes))]

    def _outputs(self, X: Any, rows: ArrayLike | None, depth: int, n_jobs: int | None) -> Array:
        matrix = check_inputs(X, self._state.layout)
        indices = None if rows is None else check_rows("rows", rows, matrix.shape[0])
        outputs = self._state.evaluator.outputs(matrix, indices, depth, n_jobs)
        return outputs[0] if len(outputs) == 1 and np.ndim(X) == 1 else outputs

    def error(self, X: Any, Y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The mean of the rows' errors."""
        examples = check_examples(X, Y, self._state.layout, for_training=False)
        return self._state.evaluator.error(weigh(examples, sample_weight), None)

    def gradients(
        self, X: Any, Y: Any, sample_weight: ArrayLike | None = None
    ) -> tuple[list[Array], list[Array]]:
        """The gradients of `error` for the weights and for the biases, with no update."""
        layout = self._state.layout
        examples = weigh(check_examples(X, Y, layout, for_training=False), sample_weight)
        _, gradient = mean_gradient(self._state, examples, None)
        return [view.copy() for view in layout.weights(gradient)], layout.biases(gradient)

    def step(self, x: Any, y: Any) -> float:
        """One update on one row or one batch. Returns the error from before the update."""
        examples = check_examples(x, y, self._state.layout, for_training=True)
        return training.step(self._state, examples)

    def train(
        self,
        X: Any,
        Y: Any,
        *,
        epochs: int,
        batch_size: BatchSize = "auto",
        shuffle: bool = True,
        tolerance: float | None = None,
        validation: Validation | None = None,
        patience: int | None = None,
        sample_weight: ArrayLike | None = None,
        schedule: Schedule | None = None,
        callback: Callable[[Self, int, float], object] | None = None,
        n_jobs: int | None = None,
        rows: ArrayLike | None = None,
    ) -> History:
        """Train on from where the net is.

        Args:
            X: A row per example; dense or SciPy sparse.
            Y: A row of targets per example.
            epochs: The most passes over the rows.
            batch_size: Rows per update; None for all. "auto" is 1 for DeltaRule, 256 for Muon,
                None for Rprop and LBFGS, else 32.
            shuffle: Take the rows in a new order each epoch.
            tolerance: Stop when every row's error is below this.
            validation: (X, Y), (X, Y, weights), or an array of indices into X. The net ends with
                the weights of its best epoch on those rows.
            patience: Stop after this many epochs without a better validation error or, without
                validation, training error.
            sample_weight: A weight per row of X.
            schedule: Maps the fraction of the steps done to a factor on the learning rate.
            callback: Called as callback(net, epoch, error) after each epoch, counting from 0.
                It stops training by returning True.
            n_jobs: The most threads to use. The result is the same for any number.
            rows: Train only on these rows of X. By default, all that `validation` does not name.

        Raises:
            DivergenceError: The error grew without bound. The weights are then as before the
                call, and the optimizer starts afresh.
        """
        arguments = TrainArguments(
            epochs=epochs,
            batch_size=batch_size,
            shuffle=shuffle,
            tolerance=tolerance,
            validation=validation,
            patience=patience,
            sample_weight=sample_weight,
            schedule=schedule,
            callback=callback,
            n_jobs=n_jobs,
            rows=rows,
        )
        state = self._state
        examples = arguments.examples(state, X, Y)
        course = arguments.course(state, examples)
        oversight = arguments.oversight(arguments.held_out(state, examples), self)
        return training.train(state, examples, course, oversight)

    def save(self, path: storage.StrPath) -> None:
        """Save everything, so that training can go on as if it had never stopped."""
        storage.write_container(path, _FILE_KIND, *saving.dump(self._state))

    @classmethod
    def load(cls, path: storage.StrPath) -> Self:
        contents = storage.read_container(path, _FILE_KIND, saving.Header)
        net = cls.__new__(cls)
        with storage.refusing_damage(path, _FILE_KIND):
            net._state = saving.restore(*contents)
        return net

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_state": saving.dump(self._state)}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _state=saving.restore(*attributes["_state"]))

    def __repr__(self) -> str:
        return (
            f"Network({list(self.sizes)}, activation={list(self.activation)}, "
            f"output={self.output!r}, loss={self.loss!r}, optimizer={self.optimizer}, "
            f"dtype={self.dtype.name!r})"
        )


def prepare(dtype: DTypeLike = "float32", on_compile: Callable[[], object] | None = None) -> None:
    """Load the code for training in batches. `on_compile` is called once if it must be compiled."""
    pending = [on_compile] if on_compile else []
    for kernel in (extremes, infer, train_batches):
        kernel.load(np.dtype(dtype), lambda: pending and pending.pop()())
