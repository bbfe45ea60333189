"""The n-m-n encoder, written one unit at a time.

Each of n patterns has one input on. The net learns to repeat it at the output, through m hidden
units, whose values become the pattern's code.
"""

import math

import numpy as np
from numpy.typing import NDArray

from nanoprop.units import Channels, Each, Inputs, Layer, PerLink, Unit, dot, full, program, sigmoid

Array = NDArray[np.float64]


class Input(Unit):
    y: float

    def show(self, value: Each[float]) -> None:
        self.y = value


class Neuron(Unit):
    y: float
    bias: float
    x = Inputs()
    w = PerLink(x)
    blame = Channels()  # one number for each pair of a hidden and an output unit

    def fire(self) -> None:
        self.y = sigmoid(dot(self.w, self.x) + self.bias)

    def delta(self, error: float) -> float:
        return self.y * (1 - self.y) * error

    def move(self, step: float) -> None:
        self.bias += step
        self.w.add(step, self.x)


class Hidden(Neuron):
    def learn(self, rate: float) -> None:
        self.move(rate * self.delta(sum(self.blame)))


class Output(Neuron):
    error: float

    def learn(self, target: Each[float], rate: float) -> None:
        self.error = target - self.y
        delta = self.delta(self.error)
        self.blame.assign(delta, self.w)  # before the weights change
        self.move(rate * delta)


def build(
    n_patterns: int,
    code_size: int,
    seed: int | None,
    hidden_class: type[Neuron] = Hidden,
    output_class: type[Neuron] = Output,
) -> tuple[Layer, Layer, Layer]:
    """The three layers, wired, with weights and biases uniform in (0, 1)."""
    inputs = Layer(Input, n_patterns)
    hidden = Layer(hidden_class, code_size)
    outputs = Layer(output_class, n_patterns)
    hidden.x.connect(inputs.y, full)
    outputs.x.connect(hidden.y, full)
    outputs.blame.associate(hidden.blame, full)

    rng = np.random.default_rng(seed)
    for layer in (hidden, outputs):
        layer.w[...] = rng.random(layer.w[...].shape)
        layer.bias[...] = rng.random(layer.shape)
    return inputs, hidden, outputs


@program
def train(
    inputs: Layer, hidden: Layer, outputs: Layer, patterns: Array, rate: float, errors: Array
) -> None:
    """Run an epoch for each entry of `errors`, and put there its mean distance from the targets."""
    misses = outputs.error  # a view: always the current values
    for epoch in range(len(errors)):
        total = 0.0
        for pattern in patterns:
            inputs.show(pattern)
            hidden.fire()
            outputs.fire()
            outputs.learn(pattern, rate)
            hidden.learn(rate)
            total += math.sqrt(dot(misses, misses))
        errors[epoch] = total / len(patterns)


def train_encoder(
    n_patterns: int, code_size: int, learning_rate: float, epochs: int, seed: int | None
) -> tuple[Array, Array, Array]:
    """Each epoch's error, then each pattern's code and output under the final weights."""
    inputs, hidden, outputs = build(n_patterns, code_size, seed)
    patterns = np.eye(n_patterns)
    errors = np.empty(epochs)
    train(inputs, hidden, outputs, patterns, learning_rate, errors)

    codes, answers = np.empty((n_patterns, code_size)), np.empty_like(patterns)
    for i, pattern in enumerate(patterns):
        inputs.show(pattern)
        hidden.fire()
        outputs.fire()
        codes[i], answers[i] = hidden.y, outputs.y
    return errors, codes, answers
