"""Losses, each with its derivative beside it, and the output layer's deltas that follow."""

from typing import NamedTuple

from nanoprop.kernels.activations import SOFTMAX, activate, over_outputs, softmax
from nanoprop.kernels.compiler import part
from nanoprop.kernels.elementary import log
from nanoprop.kernels.types import Reals, Vector
from nanoprop.kernels.vector import at_least, at_most, lanes, lanes_below, load, splat, store, where

LOSSES = ("squared", "absolute", "huber", "cross_entropy", "poisson")
SQUARED, ABSOLUTE, HUBER, CROSS_ENTROPY, POISSON = range(5)


class OutputRow(NamedTuple):
    """The output layer's view of one row, or of one row per lane."""

    sums: Reals
    deltas: Reals  # holds the targets until `score` replaces them
    spare: Reals
    width: int
    activation: int
    side_by_side: bool


@part
def _distance(loss: int, gap: Vector, one: Vector) -> tuple[Vector, Vector]:
    """The error for gap = output - target, and its derivative by the output."""
    if loss == SQUARED:
        return 0.5 * gap * gap, gap
    if loss == ABSOLUTE:
        return abs(gap), where(gap > 0, one, where(gap < 0, -one, 0))
    pull = at_most(at_least(gap, -1), 1)
    return pull * (gap - 0.5 * pull), pull


@part
def _compare(
    loss: int, activation: int, z: Vector, t: Vector, one: Vector
) -> tuple[Vector, Vector]:
    """The error of outputs with sums z and targets t, and its derivative by z."""
    y, slope = activate(activation, z, one)
    if loss == CROSS_ENTROPY:  # of a sigmoid, in a form that never takes the log of a small number
        return at_least(z, 0) - z * t - log(at_least(y, 1 - y)), y - t
    if loss == POISSON:  # half the deviance, with y = exp(z)
        return t * (log(t) - z) + y - t, y - t
    error, pull = _distance(loss, y - t, one)
    return error, pull * slope


@part
def _score_softmax(loss: int, row: OutputRow, weight: float) -> Vector:
    """Each output depends on every sum: delta = push - y * (the sum of the pushes)."""
    peak, mass = softmax(row.sums, row.spare, row.width, row.side_by_side)
    errors = pushes = splat(row.sums, 0)
    log_mass = log(mass)
    for unit in range(0, row.width, lanes(row.sums)):
        y, t = load(row.spare, unit), load(row.deltas, unit)  # both zero past the width
        if loss == CROSS_ENTROPY:
            error, push = t * (peak - load(row.sums, unit) + log_mass), -t
        else:
            error, pull = _distance(loss, y - t, splat(row.sums, 1))
            push = pull * y
        store(row.deltas, unit, push)
        errors += error
        pushes += push
    pushes = over_outputs(pushes, row.side_by_side)
    for unit in range(0, row.width, lanes(row.sums)):
        store(row.deltas, unit, weight * (load(row.deltas, unit) - load(row.spare, unit) * pushes))
    return errors


@part
def score(loss: int, row: OutputRow, weight: float) -> Vector:
    """Replace the row's targets by its deltas times `weight`. Returns its errors, lane by lane."""
    if row.activation == SOFTMAX:
        return _score_softmax(loss, row, weight)
    errors = splat(row.sums, 0)
    for unit in range(0, row.width, lanes(row.sums)):
        z, t = load(row.sums, unit), load(row.deltas, unit)
        error, delta = _compare(loss, row.activation, z, t, splat(row.sums, 1))
        live = lanes_below(row.sums, row.width - unit)
        store(row.deltas, unit, where(live, weight * delta, 0))
        errors += where(live, error, 0)
    return errors
