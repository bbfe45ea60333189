"""How the plain lists `coefs_` and `intercepts_` become a net, and stay in step with it."""

import math
from collections.abc import Sequence
from copy import deepcopy
from itertools import pairwise
from operator import is_
from typing import Any, NamedTuple

import numpy as np

from nanoprop.network import Network
from nanoprop.network.layout import Array


class Layers(NamedTuple):
    """A net as an estimator holds it. Names are the engine's."""

    coefs: Sequence[Array]
    intercepts: Sequence[Array]
    activations: tuple[str, ...]  # the output's last
    loss: str | None = None  # predicting needs none


def sizes_of(coefs: Sequence[Array], intercepts: Sequence[Array]) -> tuple[int, ...]:
    return (len(coefs[0]), *map(len, intercepts))


class Binding(NamedTuple):
    """A net, and the views into it that it has lent out to be `coefs_` and `intercepts_`.

    While the lists hold those views, nothing is copied. Once they hold other arrays, these are
    copied into a second net at each use, so that a view which the user put aside keeps its values.
    """

    net: Network
    activations: tuple[str, ...]
    lent: tuple[Array, ...] = ()

    @classmethod
    def of(cls, layers: Layers, seed: int = 0) -> "Binding":
        is_single = all(np.asarray(coef).dtype == np.float32 for coef in layers.coefs)
        net = Network(
            sizes_of(layers.coefs, layers.intercepts),
            activation=layers.activations[:-1],
            output=layers.activations[-1],
            loss=layers.loss or "squared",
            init=(0, 0),
            dtype=np.float32 if is_single else np.float64,
            seed=seed,
            l2_per_batch=True,
        )
        net.weights, net.biases = layers.coefs, layers.intercepts
        return cls(net, layers.activations)

    def has_lent(self, coefs: Sequence[Array], intercepts: Sequence[Array]) -> bool:
        arrays = (*coefs, *intercepts)
        return len(arrays) == len(self.lent) and all(map(is_, arrays, self.lent))

    def lend(self) -> tuple["Binding", list[Array], list[Array]]:
        coefs, intercepts = list(self.net.weights), list(self.net.biases)
        return self._replace(lent=(*coefs, *intercepts)), coefs, intercepts

    def __reduce__(self) -> tuple[Any, ...]:
        return Binding, (self.net, self.activations)  # a copy of a view is no view


def bind(layers: Layers, binding: Binding | None) -> Binding:
    """A net that holds the layers. It keeps the optimizer's state unless the design changed."""
    if binding is None or layers.activations != binding.activations:
        return Binding.of(layers)
    if layers.loss and layers.loss != binding.net.loss:
        return Binding.of(layers)
    if binding.has_lent(layers.coefs, layers.intercepts):
        return binding
    if binding.net.sizes != sizes_of(layers.coefs, layers.intercepts):
        return Binding.of(layers)
    if binding.lent:
        binding = Binding(deepcopy(binding.net), binding.activations)
    binding.net.weights, binding.net.biases = layers.coefs, layers.intercepts
    return binding


def copy_of_weights(net: Network) -> tuple[list[Array], list[Array]]:
    return [w.copy() for w in net.weights], [b.copy() for b in net.biases]


def starting_weights(
    sizes: Sequence[int], activations: Sequence[str], dtype: Any, rng: np.random.RandomState
) -> tuple[list[Array], list[Array]]:
    """Glorot's uniform weights, in scikit-learn's order of draws and with its bounds."""
    coefs, intercepts = [], []
    for shape, activation in zip(pairwise(sizes), activations, strict=True):
        bound = math.sqrt((2 if activation == "sigmoid" else 6) / sum(shape))
        coefs.append(rng.uniform(-bound, bound, shape).astype(dtype, copy=False))
        intercepts.append(rng.uniform(-bound, bound, shape[1]).astype(dtype, copy=False))
    return coefs, intercepts
