"""Parity and the encoder: sigmoid units that learn one row at a time by the delta rule."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nanoprop.memory import require_memory
from nanoprop.network import DeltaRule, Network
from nanoprop.network.layout import Array

PARITY_TOLERANCE = 1e-5
ENCODER_TOLERANCE = 0.01
_MOST_PARITY_BITS = 16


class Lesson(NamedTuple):
    sizes: Sequence[int]
    learning_rate: float
    momentum: float
    epochs: int
    seed: int


class Result(NamedTuple):
    inputs: Array
    targets: Array
    outputs: Array
    codes: Array | None  # the encoder's narrowest layer
    errors: Array  # per epoch
    tolerance: float
    measure: str = "error"  # what `errors` holds

    @property
    def worst_error(self) -> float:
        return float(0.5 * ((self.targets - self.outputs) ** 2).sum(axis=1).max())


def parity_table(bits: int) -> tuple[Array, Array]:
    """Every row of bits, and whether it holds an odd number of ones."""
    inputs = np.arange(2**bits)[:, None] >> np.arange(bits)[::-1] & 1
    return inputs, inputs.sum(axis=1, keepdims=True) % 2


def parity(lesson: Lesson) -> Result:
    if lesson.sizes[-1] != 1 or not 1 <= lesson.sizes[0] <= _MOST_PARITY_BITS:
        raise ValueError(
            f"Parity needs 1 to {_MOST_PARITY_BITS} inputs and one output, as in --sizes 3,3,3,1."
        )
    inputs, targets = parity_table(lesson.sizes[0])
    net, errors = _learn(lesson, inputs, targets, init=(-1, 1), tolerance=PARITY_TOLERANCE)
    return Result(inputs, targets, net.predict(inputs), None, errors, PARITY_TOLERANCE)


def encoder(lesson: Lesson) -> Result:
    patterns = _patterns(lesson.sizes)
    net, errors = _learn(lesson, patterns, patterns, init=(0, 1), tolerance=ENCODER_TOLERANCE)
    *hidden, outputs = net.activations(patterns)
    codes = min(hidden, key=lambda layer: layer.shape[1])
    return Result(patterns, patterns, outputs, codes, errors, ENCODER_TOLERANCE)


def unit_encoder(lesson: Lesson) -> Result:
    """The same encoder, written unit by unit. It runs all its epochs."""
    from nanoprop.demos.unit_encoder import train_encoder

    patterns = _patterns(lesson.sizes)
    if len(lesson.sizes) != 3 or lesson.momentum:
        raise ValueError("The encoder made of unit layers has one hidden layer and no momentum.")
    rate = DeltaRule(lesson.learning_rate).learning_rate
    n_patterns, code_size, _ = lesson.sizes
    errors, codes, outputs = train_encoder(n_patterns, code_size, rate, lesson.epochs, lesson.seed)
    return Result(patterns, patterns, outputs, codes, errors, ENCODER_TOLERANCE, "mean distance")


def _patterns(sizes: Sequence[int]) -> Array:
    if len(sizes) < 3 or sizes[0] != sizes[-1] or min(sizes) < 1:
        raise ValueError(
            "The encoder needs as many outputs as inputs and a layer between, as in --sizes 8,3,8."
        )
    require_memory(3 * 8 * sizes[0] ** 2, "This encoder")
    return np.eye(sizes[0])


def _learn(
    lesson: Lesson, X: Array, Y: Array, *, init: tuple[float, float], tolerance: float
) -> tuple[Network, Array]:
    rule = DeltaRule(lesson.learning_rate, lesson.momentum)
    net = Network(lesson.sizes, optimizer=rule, init=init, dtype="float64", seed=lesson.seed)
    return net, net.train(X, Y, epochs=lesson.epochs, shuffle=False, tolerance=tolerance).errors
