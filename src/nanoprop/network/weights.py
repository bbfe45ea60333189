"""A net's weights as users see them, and their starting values."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nanoprop.network.checks import check_number
from nanoprop.network.examples import as_numbers
from nanoprop.network.layout import Array, Layout

_RECTIFIERS = ("relu", "leaky_relu", "silu", "gelu")


class Views(list[Array]):
    """An array per layer. Assigning to an item writes into the net, as writing into it does."""

    def __setitem__(self, index: Any, value: Any) -> None:
        if isinstance(index, slice):
            assign(self[index], value)
        else:
            assign([self[index]], [value])


def assign(views: Sequence[Array], values: Iterable[Any]) -> None:
    """Copy into the views: all of the values or, if one does not fit, none."""
    arrays = [as_numbers("A layer's array", value).copy() for value in values]
    given, needed = [array.shape for array in arrays], [view.shape for view in views]
    if given != needed:
        raise ValueError(f"The arrays have the shapes {given}, but the net needs {needed}.")
    if not all(
        (abs(a) <= np.finfo(view.dtype).max).all() for a, view in zip(arrays, views, strict=True)
    ):
        raise ValueError("Weights and biases must be finite in the net's dtype.")
    for view, array in zip(views, arrays, strict=True):
        view[...] = array


def initialize(layout: Layout, parameters: Array, init: object, rng: np.random.Generator) -> None:
    weights, biases = layout.weights(parameters), layout.biases(parameters)
    if isinstance(init, str) and init == "auto":
        # A variance of 1 / fan-in keeps the sums' spread; a rectifier needs twice that.
        for view, name in zip(
            weights, (*layout.design.activation, layout.design.output), strict=True
        ):
            bound = math.sqrt((6 if name in _RECTIFIERS else 3) / len(view))
            view[...] = rng.uniform(-bound, bound, view.shape)
        return
    if isinstance(init, str) or not isinstance(init, Iterable) or len(ends := list(init)) != 2:
        raise ValueError(f"init must be 'auto' or a range (low, high), not {init!r}.")
    low = check_number("The low end of init", ends[0], least=-1e30)
    high = check_number("The high end of init", ends[1], least=low, below=1e30)
    for view in (*weights, *biases):
        view[...] = low if low == high else rng.uniform(low, high, view.shape)
