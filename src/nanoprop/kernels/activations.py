"""Activation functions, each with its slope beside it."""

import math

from nanoprop.kernels.compiler import part
from nanoprop.kernels.elementary import exp
from nanoprop.kernels.types import Reals, Vector
from nanoprop.kernels.vector import (
    at_least,
    lane_max,
    lane_sum,
    lanes,
    lanes_below,
    load,
    splat,
    store,
    where,
)

HIDDEN_ACTIVATIONS = (
    "identity",
    "relu",
    "leaky_relu",
    "softsign",
    "sigmoid",
    "tanh",
    "silu",
    "gelu",
)
ACTIVATIONS = (*HIDDEN_ACTIVATIONS, "exp", "softmax")
IDENTITY, RELU, LEAKY_RELU, SOFTSIGN, SIGMOID, TANH, SILU, GELU, EXP, SOFTMAX = range(10)

LEAK = 0.01
_GELU_SCALE = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_SCALE


@part
def _sigmoid(z: Vector) -> Vector:
    return 1 / (1 + exp(-z))


@part
def activate(activation: int, z: Vector, one: Vector) -> tuple[Vector, Vector]:
    """The outputs for the weighted sums z, and the slopes there."""
    if activation == SIGMOID:
        y = _sigmoid(z)
        return y, y * (1 - y)
    if activation == IDENTITY:
        return z, one
    if activation == RELU:
        return at_least(z, 0), where(z > 0, one, 0)
    if activation == LEAKY_RELU:
        slope = where(z > 0, one, LEAK)
        return z * slope, slope
    if activation == SOFTSIGN:
        shrink = 1 / (1 + abs(z))
        return z * shrink, shrink * shrink
    if activation == TANH:
        y = 2 * _sigmoid(2 * z) - 1
        return y, 1 - y * y
    if activation == SILU:
        gate = _sigmoid(z)
        y = z * gate
        return y, gate + y * (1 - gate)
    if activation == GELU:
        gate = _sigmoid(z * (_GELU_SCALE + _GELU_CUBIC * z * z))
        y = z * gate
        return y, gate + y * (1 - gate) * (_GELU_SCALE + 3 * _GELU_CUBIC * z * z)
    y = exp(z)
    return y, y


@part
def over_outputs(sums: Vector, side_by_side: bool) -> Vector:
    """Finish a sum over a row's outputs. They lie along the lanes, unless each lane is a net."""
    return sums if side_by_side else lane_sum(sums)


@part
def softmax(sums: Reals, outputs: Reals, width: int, side_by_side: bool) -> tuple[Vector, Vector]:
    """Write exp(z - peak) / mass to `outputs`, which may be `sums`. Returns peak and mass."""
    peak = splat(sums, -math.inf)
    for unit in range(0, width, lanes(sums)):
        peak = where(lanes_below(sums, width - unit), at_least(load(sums, unit), peak), peak)
    if not side_by_side:
        peak = lane_max(peak)
    mass = splat(sums, 0)
    for unit in range(0, width, lanes(sums)):
        share = where(lanes_below(sums, width - unit), exp(load(sums, unit) - peak), 0)
        store(outputs, unit, share)
        mass += share
    mass = over_outputs(mass, side_by_side)
    for unit in range(0, width, lanes(sums)):
        store(outputs, unit, load(outputs, unit) / mass)
    return peak, mass
