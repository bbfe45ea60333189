"""One net of a model, with the encoding that feeds it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.encoding import Encoding

if TYPE_CHECKING:
    from nanoprop.network import Network

# What a model file may name. Each exporter has a rule for every one.
HIDDEN_ACTIVATIONS = (
    "sigmoid", "tanh", "softsign", "relu", "leaky_relu", "silu", "gelu", "identity",
)  # fmt: skip
ACTIVATIONS = (*HIDDEN_ACTIVATIONS, "softmax", "exp")
LEAKY_SLOPE = 0.01
GELU_SCALE, GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715


@dataclass(frozen=True, eq=False)
class Dense:
    """A layer: activation(x @ weights + biases)."""

    weights: NDArray[Any]
    biases: NDArray[Any]
    activation: str

    def __post_init__(self) -> None:
        weights, biases = self.weights, self.biases
        if weights.ndim != 2 or not weights.size or biases.shape != weights.shape[1:]:
            raise ValueError(f"Weights {weights.shape} and biases {biases.shape} make no layer.")
        if weights.dtype not in (np.float32, np.float64) or biases.dtype != weights.dtype:
            raise ValueError("A layer's weights and biases must both be float32 or float64.")
        if not (np.isfinite(weights).all() and np.isfinite(biases).all()):
            raise ValueError("A layer holds NaN or infinite weights. Train the net again.")
        if self.activation not in ACTIVATIONS:
            raise ValueError(f"The activation {self.activation!r} is not one of {ACTIVATIONS}.")


@dataclass(frozen=True, eq=False)
class Member:
    """A trained net as plain arrays. A model adds up its members' outputs, each times `weight`."""

    encoding: Encoding
    layers: Sequence[Dense]
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not self.layers or not np.isfinite(self.weight):
            raise ValueError("A member needs a layer and a finite weight.")
        for width, layer in zip(self.sizes, self.layers, strict=False):
            if len(layer.weights) != width or layer.weights.dtype != self.dtype:
                raise ValueError(
                    f"{width} {self.dtype} values reach a layer that takes "
                    f"{len(layer.weights)} of {layer.weights.dtype}."
                )
        if any(layer.activation not in HIDDEN_ACTIVATIONS for layer in self.layers[:-1]):
            raise ValueError(f"A hidden layer's activation must be one of {HIDDEN_ACTIVATIONS}.")

    @classmethod
    def of(cls, encoding: Encoding, net: Network, weight: float = 1.0) -> Member:
        """A copy of `net` as it is now: training it further leaves the member as it was."""
        parts = zip(net.weights, net.biases, (*net.activation, net.output), strict=True)
        layers = [Dense(weights.copy(), biases.copy(), name) for weights, biases, name in parts]
        return cls(encoding, layers, float(weight))

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.encoding.width, *(len(layer.biases) for layer in self.layers))

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.layers[0].weights.dtype

    @property
    def n_parameters(self) -> int:
        return sum(layer.weights.size + layer.biases.size for layer in self.layers)
