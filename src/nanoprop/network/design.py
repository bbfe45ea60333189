"""What a net is, apart from its numbers."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
import numpy as np
from numpy.typing import DTypeLike

from nanoprop.kernels.activations import ACTIVATIONS, HIDDEN_ACTIVATIONS
from nanoprop.kernels.losses import LOSSES
from nanoprop.network.checks import check_choice, check_count, check_number

_OUTPUTS_FOR_LOSS = {"cross_entropy": ("softmax", "sigmoid"), "poisson": ("exp",)}


class Factors(msgspec.Struct, frozen=True):
    """Factors on the optimizer's rate and on Adam's weight decay, one per layer.

    None stands for 1 in every layer, except that biases do not decay. With an `input_scale_rate`
    the net learns a scale per input, at that factor on the rate; `weights[0]` includes the scales.
    """

    weight_rates: Sequence[float] | None = None
    bias_rates: Sequence[float] | None = None
    weight_decays: Sequence[float] | None = None
    bias_decays: Sequence[float] | None = None
    input_scale_rate: float = 0.0


class Design(msgspec.Struct, frozen=True):
    sizes: tuple[int, ...]
    activation: tuple[str, ...]
    output: str
    loss: str
    dtype: str
    factors: Factors


def checked_design(
    *,
    sizes: Iterable[int],
    activation: str | Iterable[str],
    output: str,
    loss: str,
    dtype: DTypeLike,
    factors: Factors | None,
) -> Design:
    if not isinstance(sizes, Iterable):
        raise TypeError(f"sizes must be a list of layer widths, such as [3, 8, 1], not {sizes!r}.")
    widths = tuple(check_count("each layer's size", size) for size in sizes)
    if len(widths) < 2:
        raise ValueError(f"sizes needs at least the inputs and the outputs, not {list(widths)}.")
    check_choice("output", output, ACTIVATIONS)
    check_choice("loss", loss, LOSSES)
    if output not in (outputs := _OUTPUTS_FOR_LOSS.get(loss, ACTIVATIONS)):
        raise ValueError(f"The {loss} loss needs the output {' or '.join(outputs)}, not {output}.")
    return Design(
        sizes=widths,
        activation=_checked_activation(activation, hidden_layers=len(widths) - 2),
        output=output,
        loss=loss,
        dtype=check_choice("dtype", np.dtype(dtype).name, ("float32", "float64")),
        factors=_checked_factors(factors or Factors(), depth=len(widths) - 1),
    )


def _checked_activation(activation: Any, hidden_layers: int) -> tuple[str, ...]:
    if isinstance(activation, str) or not isinstance(activation, Iterable):
        return (check_choice("activation", activation, HIDDEN_ACTIVATIONS),) * hidden_layers
    names = tuple(check_choice("activation", name, HIDDEN_ACTIVATIONS) for name in activation)
    if len(names) != hidden_layers:
        raise ValueError(
            f"activation has {len(names)} names, but the net has {hidden_layers} hidden layers. "
            "Give one name for all, or one for each."
        )
    return names


def _checked_factors(factors: Factors, depth: int) -> Factors:
    def per_layer(name: str, default: float) -> tuple[float, ...]:
        values = getattr(factors, name)
        if values is None:
            return (default,) * depth
        if len(values) != depth:
            raise ValueError(f"{name} needs one factor per layer: {depth}, not {len(values)}.")
        return tuple(check_number(name, value) for value in values)

    return Factors(
        per_layer("weight_rates", 1.0),
        per_layer("bias_rates", 1.0),
        per_layer("weight_decays", 1.0),
        per_layer("bias_decays", 0.0),
        check_number("input_scale_rate", factors.input_scale_rate),
    )
