"""The one-row loop. It needs no gradient in memory: each weight's is an input times a delta."""

from nanoprop.kernels.backward import weight_shape
from nanoprop.kernels.compiler import part
from nanoprop.kernels.forward import (
    activate_row,
    at_inputs,
    at_outputs,
    copy_row,
    flipped_sums,
    output_row,
    weight_of,
    weights_of,
)
from nanoprop.kernels.learner import (
    Clock,
    Job,
    Learner,
    Pace,
    Progress,
    bias_step,
    squared_weights,
    tick,
    weight_step,
)
from nanoprop.kernels.losses import score
from nanoprop.kernels.matrix import multiply, project
from nanoprop.kernels.records import Data, Layer, Net, Workspace
from nanoprop.kernels.rules import DELTA_RULE, DESCENT, Slots, update
from nanoprop.kernels.tiles import KEEP, Matrix, Product
from nanoprop.kernels.types import Indices, Reals
from nanoprop.kernels.vector import given, lanes, load, store, total

# Below this many weights, a plain loop is done before a tile has been set up.
_FEW_WEIGHTS = 256


@part
def _combine(
    out: Reals, start: Reals, factors: Reals, matrix: Matrix, shape: tuple[int, int]
) -> None:
    """out = start + factors × matrix."""
    rows, columns = shape
    if rows * columns > _FEW_WEIGHTS:
        product = Product(
            out=Matrix(out, 0, 1),
            start=Matrix(start, 0, 1),
            left=Matrix(factors, 0, 1),
            right=matrix,
            rows=1,
            depth=rows,
            columns=columns,
            finish=KEEP,
            slopes=out,
        )
        multiply(product)
        return
    for column in range(0, columns, lanes(out)):
        sums = load(start, column)
        for row in range(rows):
            sums += factors[row] * load(matrix.data, row * matrix.stride + column)
        store(out, column, sums)


@part
def _forward(net: Net, work: Workspace, data: Data, row: int) -> float:
    """Returns the row's error, and leaves its deltas in the output layer."""
    inputs = data.values + row * net.layers[0].inputs
    for index in range(net.depth):
        layer = net.layers[index]
        out = at_outputs(work.outputs, work, layer, 0).data
        if layer.flipped:
            flipped_sums(out, net.parameters, layer, inputs)
        else:
            weights = weights_of(net.parameters, layer)
            _combine(out, net.parameters + layer.biases, inputs, weights, weight_shape(layer))
        if index < net.depth - 1:
            slopes = at_outputs(work.slopes, work, layer, 0).data
            activate_row(layer.activation, out, slopes, layer.outputs)
        inputs = out
    last = output_row(work, net.layers[net.depth - 1], 0)
    copy_row(last.deltas, data.targets + row * last.width, last.width)
    return total(score(net.loss, last, 1.0))


@part
def _pass_back(net: Net, work: Workspace, layer: Layer) -> None:
    weights = weights_of(net.parameters, layer)
    deltas = at_outputs(work.deltas, work, layer, 0).data
    below = at_inputs(work.deltas, work, layer, 0).data
    slopes = at_inputs(work.slopes, work, layer, 0).data
    if layer.flipped:
        _combine(below, work.zeros, deltas, weights, weight_shape(layer))
    for unit in range(0, layer.inputs, lanes(below)):
        if layer.flipped:
            blame = load(below, unit)
        else:
            rows = Matrix(weights.data + unit * weights.stride, weights.stride, 1)
            blame = project(rows, min(lanes(below), layer.inputs - unit), deltas, layer.outputs)
        store(below, unit, blame * load(slopes, unit))


@part
def _backward(code: int, net: Net, learner: Learner, work: Workspace, x: Reals, pace: Pace) -> None:
    slots = Slots(net.parameters, learner.first, learner.second)
    for index in range(net.depth - 1, -1, -1):
        layer = net.layers[index]
        inputs = x
        if index > 0:
            inputs = at_inputs(work.outputs, work, layer, 0).data
            _pass_back(net, work, layer)
        deltas = at_outputs(work.deltas, work, layer, 0).data
        per_row, per_column = (deltas, inputs) if layer.flipped else (inputs, deltas)
        rows, columns = weight_shape(layer)
        step = weight_step(learner, pace, layer)
        for row in range(rows):
            factor, start = per_row[row], layer.weights + row * layer.weight_stride
            for column in range(0, columns, lanes(x)):
                update(code, step, slots, start + column, factor * load(per_column, column))
        step = bias_step(learner, pace, layer)
        for unit in range(0, layer.outputs, lanes(x)):
            update(code, step, slots, layer.biases + unit, load(deltas, unit))


@part
def learn_row(
    net: Net,
    learner: Learner,
    work: Workspace,
    data: Data,
    job: Job,
    worker: int,
    state: tuple[Clock, Progress],
    first_step: int,
) -> tuple[Clock, Progress]:
    """Learn from the next row."""
    clock, progress = state
    row = job.order[progress.position]
    weight = weight_of(data, row)
    error = penalty = 0.0
    if weight > 0:
        error = _forward(net, work, data, row)
        factor = job.factors[progress.step - first_step] if given(job.factors) else 1.0
        clock, pace = tick(learner, clock, factor, weight)
        if learner.l2 > 0:
            penalty = 0.5 * pace.l2 * squared_weights(net)
        x = data.values + row * net.layers[0].inputs
        # The classic rules are so cheap that the switch would show, so they get loops without it.
        if learner.rule.code == DELTA_RULE:
            _backward(DELTA_RULE, net, learner, work, x, pace)
        elif learner.rule.code == DESCENT:
            _backward(DESCENT, net, learner, work, x, pace)
        else:
            _backward(learner.rule.code, net, learner, work, x, pace)
    return clock, Progress(
        epoch=progress.epoch,
        position=progress.position + 1,
        step=progress.step + 1,
        error=progress.error + weight * error,
        penalty=progress.penalty + weight * penalty,
        weight=progress.weight + weight,
        batch_weight=0.0,
    )


@part
def row_error(net: Net, work: Workspace, data: Data, row: Indices, worker: int) -> float:
    return _forward(net, work, data, row[0])
