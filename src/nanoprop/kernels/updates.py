"""Applying a batch's gradient to the weights, the biases and the input scales."""

from nanoprop.kernels.backward import weight_shape
from nanoprop.kernels.compiler import part, shared_part
from nanoprop.kernels.learner import Learner, Pace, bias_step, weight_step
from nanoprop.kernels.matrix import dot
from nanoprop.kernels.muon import orthogonal_update
from nanoprop.kernels.records import Layer, Net, Workspace
from nanoprop.kernels.rules import ADAM, Slots, Step, make_step, slots_from, update
from nanoprop.kernels.tiles import Matrix
from nanoprop.kernels.types import Reals
from nanoprop.kernels.vector import given, lanes, load, store, where

_SMALLEST_SCALE = 1e-6


@part
def _sweep(code: int, step: Step, slots: Slots, sums: Matrix, shape: tuple[int, int]) -> None:
    for row in range(shape[0]):
        for at in range(row * sums.stride, row * sums.stride + shape[1], lanes(sums.data)):
            update(code, step, slots, at, load(sums.data, at))


@shared_part
def _apply(code: int, step: Step, slots: Slots, sums: Matrix, shape: tuple[int, int]) -> None:
    """Update a matrix of parameters by their gradients."""
    if code == ADAM:  # the commonest rule gets a loop without the switch
        _sweep(ADAM, step, slots, sums, shape)
    else:
        _sweep(code, step, slots, sums, shape)


@part
def _scale_row(row: Reals, factor: Reals, length: int) -> None:
    for at in range(0, length, lanes(row)):
        store(row, at, factor * load(row, at))


@part
def _unfold_scales(net: Net, learner: Learner, band: tuple[int, int]) -> None:
    """The first layer keeps scale × weight. Take the two apart, with a gradient for each."""
    layer = net.layers[0]
    for row in range(band[0], band[1]):
        at, start = learner.scales + row * lanes(net.parameters), row * layer.weight_stride
        weights, sums = (
            net.parameters + (layer.weights + start),
            learner.gradient + (layer.weights + start),
        )
        scale = load(net.parameters, at)
        inverse = 1 / scale
        store(learner.gradient, at, inverse * dot(weights, sums, layer.outputs))
        _scale_row(weights, inverse, layer.outputs)
        _scale_row(sums, scale, layer.outputs)


@part
def _update_and_fold_scales(net: Net, learner: Learner, band: tuple[int, int], pace: Pace) -> None:
    layer, width = net.layers[0], lanes(net.parameters)
    first = learner.scales + band[0] * width
    step = make_step(net.parameters, learner.rule, pace.rate * learner.scale_rate, 0.0, pace.decay)
    slots = slots_from(Slots(net.parameters, learner.first, learner.second), first)
    sums, shape = Matrix(learner.gradient + first, 0, 1), (1, (band[1] - band[0]) * width)
    _apply(learner.rule.code, step, slots, sums, shape)
    for row in range(band[0], band[1]):
        scale = load(net.parameters, learner.scales + row * width)
        scale = where(abs(scale) < _SMALLEST_SCALE, _SMALLEST_SCALE, scale)
        store(net.parameters, learner.scales + row * width, scale)
        _scale_row(
            net.parameters + (layer.weights + row * layer.weight_stride), scale, layer.outputs
        )


@part
def moves_whole(net: Net, learner: Learner, index: int) -> bool:
    """Whether the layer's update needs all its gradient at once, as Muon's does."""
    return given(learner.squares) and index < net.depth - 1


@shared_part
def update_weights(
    net: Net, learner: Learner, work: Workspace, index: int, band: tuple[int, int], pace: Pace
) -> None:
    """Update a band of a layer's weight rows."""
    layer: Layer = net.layers[index]
    offset = layer.weights + band[0] * layer.weight_stride
    slots = slots_from(Slots(net.parameters, learner.first, learner.second), offset)
    sums = Matrix(learner.gradient + offset, layer.weight_stride, 1)
    shape = (band[1] - band[0], weight_shape(layer)[1])
    is_scaled = index == 0 and learner.scale_rate > 0
    if is_scaled:
        _unfold_scales(net, learner, band)
    if moves_whole(net, learner, index):
        step = weight_step(learner, Pace(pace.plain_rate, 0.0, pace.decay, pace.l2), layer)
        room = Matrix(learner.squares + layer.squares, min(layer.input_stride, layer.stride), 1)
        orthogonal_update(step, slots, sums, shape, room, Matrix(work.zeros, 0, 1))
    else:
        _apply(learner.rule.code, weight_step(learner, pace, layer), slots, sums, shape)
    if is_scaled:
        _update_and_fold_scales(net, learner, band, pace)


@part
def update_biases(net: Net, learner: Learner, layer: Layer, pace: Pace) -> None:
    slots = slots_from(Slots(net.parameters, learner.first, learner.second), layer.biases)
    sums, shape = Matrix(learner.gradient + layer.biases, 0, 1), (1, layer.outputs)
    _apply(learner.rule.code, bias_step(learner, pace, layer), slots, sums, shape)
