"""Training in batches with Adam in float32, beside JAX, PyTorch and scikit-learn."""

import copy
import warnings
from itertools import pairwise
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch
from racing import US, label, race, teacher_data
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from nanoprop import Network


class Case(NamedTuple):
    sizes: tuple[int, ...]
    batch: int
    activation: str = "relu"
    output: str = "identity"

    def __str__(self):
        extras = [name for name in self[2:] if name not in ("relu", "identity")]
        return ", ".join([label(self.sizes), f"batch {self.batch}", *extras])

    @property
    def flops(self):
        """Per row: forward, gradient and, above the first layer, backward."""
        products = [a * b for a, b in pairwise(self.sizes)]
        return 6 * sum(products) - 2 * products[0]


MAIN_CASES = [
    Case((4, 32, 16, 4), 32),
    Case((20, 100, 1), 200),
    Case((32, 64, 64, 1), 32),
    Case((32, 64, 64, 1), 256),
    Case((784, 128, 10), 128),
    Case((54, 256, 256, 256, 7), 256),
]
OTHER_CASES = [
    Case((13, 37, 3), 8, "tanh", "softmax"),
    Case((101, 129, 77, 5), 16, "silu"),
    Case((16, 64, 64, 64, 26), 64, "silu", "softmax"),
    Case((50, 90, 70, 50, 30, 2), 100, "tanh"),
    Case((200, 333, 10), 512, "relu", "softmax"),
    Case((128, 512, 512, 10), 128, "tanh", "softmax"),
]
WIDE_CASES = [
    Case((64, 64, 64, 64), 128),
    Case((128, 128, 128, 128), 64),
    Case((256, 256, 256, 256), 256),
    Case((512, 512, 512, 512), 512),
]


def new_net(case):
    """The start for all but scikit-learn, drawn from the range that it draws from."""
    loss = "cross_entropy" if case.output == "softmax" else "squared"
    net = Network(case.sizes, activation=case.activation, output=case.output, loss=loss, seed=0)
    rng = np.random.default_rng(0)
    for weights in net.weights:
        weights[...] = rng.uniform(-1, 1, weights.shape) * np.sqrt(6 / sum(weights.shape))
    return net


def loss_with(case, weights, biases, X, Y):
    net = new_net(case)
    net.weights, net.biases = weights, biases
    return net.error(X, Y)


def with_nanoprop(case, X, Y, epochs):
    start = new_net(case)

    def job():
        net = copy.copy(start)
        net.train(X, Y, epochs=epochs, batch_size=case.batch)
        return lambda: net.error(X, Y)

    return job


def with_jax(case, X, Y, epochs):
    """A whole epoch under `jit` and `scan`, with its buffers donated."""
    activation = getattr(jax.nn, case.activation)

    def loss(parameters, x, y):
        weights, biases = parameters
        for w, b in zip(weights[:-1], biases[:-1], strict=True):
            x = activation(x @ w + b)
        z = x @ weights[-1] + biases[-1]
        errors = -y * jax.nn.log_softmax(z) if case.output == "softmax" else 0.5 * (z - y) ** 2
        return errors.sum() / len(y)

    def epoch(state, X, Y, batches):
        def step(state, rows):
            parameters, mean, square, t = state
            error, gradient = jax.value_and_grad(loss)(parameters, X[rows], Y[rows])
            mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
            square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradient)
            rate = 1e-3 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
            move = lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8)  # noqa: E731
            return (jax.tree.map(move, parameters, mean, square), mean, square, t + 1), error

        return jax.lax.scan(step, state, batches)

    epoch = jax.jit(epoch, donate_argnums=0)
    start, data = new_net(case), (jnp.array(X), jnp.array(Y))

    def job():
        parameters = jax.tree.map(jnp.array, (list(start.weights), list(start.biases)))
        moments = [jax.tree.map(jnp.zeros_like, parameters) for _ in range(2)]
        state, rng = (parameters, *moments, jnp.float32(1)), np.random.default_rng(0)
        for _ in range(epochs):
            state, _ = epoch(state, *data, rng.permutation(len(X)).reshape(-1, case.batch))
        jax.block_until_ready(state)
        return lambda: loss_with(case, *state[0], X, Y)

    return job


def with_torch(case, X, Y, epochs):
    """The fused optimizer, and batches sliced from one shuffled tensor with no data loader."""
    functional, start = torch.nn.functional, new_net(case)
    activation = getattr(functional, case.activation)
    inputs, targets = torch.from_numpy(X), torch.from_numpy(Y)
    if case.output == "softmax":
        targets = targets.argmax(dim=1)

    def loss(weights, biases, x, y):
        for w, b in zip(weights[:-1], biases[:-1], strict=True):
            x = activation(torch.addmm(b, x, w))
        z = torch.addmm(biases[-1], x, weights[-1])
        return (functional.cross_entropy if case.output == "softmax" else functional.mse_loss)(z, y)

    def job():
        weights, biases = (
            [torch.tensor(array.copy(), requires_grad=True) for array in arrays]
            for arrays in (start.weights, start.biases)
        )
        optimizer = torch.optim.Adam(weights + biases, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(X))
            batches = inputs[order].split(case.batch), targets[order].split(case.batch)
            for x, y in zip(*batches, strict=True):
                optimizer.zero_grad()
                loss(weights, biases, x, y).backward()
                optimizer.step()
        trained = ([tensor.detach().numpy() for tensor in group] for group in (weights, biases))
        return lambda: loss_with(case, *trained, X, Y)

    return job


def with_sklearn(case, X, Y, epochs):
    kind, y = (
        (MLPClassifier, Y.argmax(axis=1))
        if case.output == "softmax"
        else (MLPRegressor, Y.squeeze())
    )
    settings = {"batch_size": case.batch, "max_iter": epochs, "n_iter_no_change": epochs}

    def job():
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mlp = kind(
                hidden_layer_sizes=case.sizes[1:-1],
                activation=case.activation,
                alpha=0,
                random_state=0,
                **settings,
            ).fit(X, y)
        return lambda: loss_with(case, mlp.coefs_, mlp.intercepts_, X, Y)

    return job


def workload(case):
    """About 16,000 rows, and enough epochs to hide start-up costs."""
    X, Y = teacher_data(case.sizes, 16_000 // case.batch * case.batch, case.output)
    return X, Y, int(np.clip(min(case.batch / 2, 1_000_000 / case.flops), 3, 30))


def against_peers(cases):
    for case in cases:
        X, Y, epochs = workload(case)
        peers = {US: with_nanoprop, "JAX": with_jax, "PyTorch": with_torch}
        if case.activation != "silu":
            peers["scikit-learn"] = with_sklearn
        jobs = {name: prepare(case, X, Y, epochs) for name, prepare in peers.items()}
        yield race(str(case), len(X) * epochs, jobs, rounds=4)


def main_cases():
    return against_peers(MAIN_CASES)


def other_cases():
    return against_peers(OTHER_CASES)


def wide_cases():
    """NumPy gets as many operations as training needs, in its best case: one large product."""
    square = np.random.default_rng(0).random((1536, 1536), np.float32)
    for case in WIDE_CASES:
        X, Y, epochs = workload(case)
        jobs = {US: with_nanoprop(case, X, Y, epochs), "NumPy": lambda: square @ square}
        result = race(str(case), len(X) * epochs, jobs)
        result.nanoseconds["NumPy"] *= len(X) * epochs * case.flops / (2 * len(square) ** 3)
        yield result
