"""The one-row loop. It needs no gradient in memory: each weight's is an input times a delta."""

from nanoprop.kernels.backward import weight_shape
from nanoprop.kernels.compiler import part
from nanoprop.kernels.forward import (
    at_inputs,
    at_outputs,
    copy_row,
    fire,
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
    divisor,
    squared_weights,
    tick,
    weight_step,
)
from nanoprop.kernels.losses import score
from nanoprop.kernels.matrix import multiply
from nanoprop.kernels.records import Data, Layer, Net, Workspace
from nanoprop.kernels.rules import DELTA_RULE, DESCENT, Slots, Step, update
from nanoprop.kernels.tiles import KEEP, Matrix, Product
from nanoprop.kernels.types import Indices, Reals, Vector
from nanoprop.kernels.vector import (
    given,
    lane_sum,
    lanes,
    lanes_below,
    load,
    splat,
    store,
    total,
    where,
)

# Below this many weights, a plain loop is done before a tile has been set up.
_FEW_WEIGHTS = 256


@part
def _column_sums(sums: Vector, factors: Reals, matrix: Matrix, rows: int, column: int) -> Vector:
    weights, stride, done = matrix.data + column, matrix.stride, rows & -4
    if done:
        second = third = fourth = splat(factors, 0)  # four chains, so that none waits for another
        for row in range(0, done, 4):
            sums += factors[row] * load(weights, row * stride)
            second += factors[row + 1] * load(weights, (row + 1) * stride)
            third += factors[row + 2] * load(weights, (row + 2) * stride)
            fourth += factors[row + 3] * load(weights, (row + 3) * stride)
        sums = (sums + second) + (third + fourth)
    for row in range(done, rows):
        sums += factors[row] * load(weights, row * stride)
    return sums


@part
def _sums_in_memory(out: Reals, parameters: Reals, layer: Layer, inputs: Reals) -> None:
    if layer.flipped:
        flipped_sums(out, parameters, layer, inputs)
        return
    product = Product(
        out=Matrix(out, 0, 1),
        start=Matrix(parameters + layer.biases, 0, 1),
        left=Matrix(inputs, 0, 1),
        right=weights_of(parameters, layer),
        rows=1,
        depth=layer.inputs,
        columns=layer.outputs,
        finish=KEEP,
        slopes=out,
    )
    multiply(product)


@part
def _forward(net: Net, work: Workspace, data: Data, row: int, scale: float) -> float:
    """Returns the row's error, and leaves its deltas times `scale` in the output layer."""
    inputs = data.values + row * net.layers[0].inputs
    for index in range(net.depth):
        layer = net.layers[index]
        out = at_outputs(work.outputs, work, layer, 0).data
        slopes = at_outputs(work.slopes, work, layer, 0).data
        is_tiled = layer.inputs * layer.outputs > _FEW_WEIGHTS and layer.outputs > 2 * lanes(out)
        is_plain = not (is_tiled or layer.flipped)
        if not is_plain:
            _sums_in_memory(out, net.parameters, layer, inputs)
        for unit in range(0, layer.outputs, lanes(out)):
            if is_plain:
                biases, weights = (
                    load(net.parameters, layer.biases + unit),
                    weights_of(net.parameters, layer),
                )
                z = _column_sums(biases, inputs, weights, layer.inputs, unit)
            else:
                z = load(out, unit)
            if index < net.depth - 1:
                fire(layer, z, out, slopes, unit)
            else:
                store(out, unit, z)
        inputs = out
    last = output_row(work, net.layers[net.depth - 1], 0)
    copy_row(last.deltas, data.targets + row * last.width, last.width)
    return total(score(net.loss, last, scale))


@part
def _learn_weights(
    code: int, step: Step, slots: Slots, layer: Layer, x: Reals, deltas: Reals
) -> None:
    """For a layer that passes nothing back, or a flipped one."""
    per_row, per_column = (deltas, x) if layer.flipped else (x, deltas)
    rows, columns = weight_shape(layer)
    for row in range(rows):
        factor, start = per_row[row], layer.weights + row * layer.weight_stride
        for column in range(0, columns, lanes(x)):
            update(code, step, slots, start + column, factor * load(per_column, column))


@part
def _learn_and_pass_back(
    code: int, step: Step, slots: Slots, layer: Layer, work: Workspace
) -> None:
    """One pass over the weights does both, reading each just before it changes."""
    x, deltas = (
        at_inputs(work.outputs, work, layer, 0).data,
        at_outputs(work.deltas, work, layer, 0).data,
    )
    below, slopes = (
        at_inputs(work.deltas, work, layer, 0).data,
        at_inputs(work.slopes, work, layer, 0).data,
    )
    for first in range(0, layer.inputs, lanes(x)):
        blames = splat(x, 0)
        for lane in range(min(lanes(x), layer.inputs - first) - 1, -1, -1):
            factor, start = x[first + lane], layer.weights + (first + lane) * layer.weight_stride
            blame = splat(x, 0)
            for unit in range(0, layer.outputs, lanes(x)):
                delta = load(deltas, unit)
                blame += delta * load(slots.parameters, start + unit)
                update(code, step, slots, start + unit, factor * delta)
            blames = where(lanes_below(x, lane + 1), lane_sum(blame), blames)
        store(below, first, blames * load(slopes, first))


@part
def _pass_back_flipped(net: Net, work: Workspace, layer: Layer, deltas: Reals) -> None:
    below, slopes = (
        at_inputs(work.deltas, work, layer, 0).data,
        at_inputs(work.slopes, work, layer, 0).data,
    )
    for unit in range(0, layer.inputs, lanes(below)):
        blame = _column_sums(
            splat(below, 0), deltas, weights_of(net.parameters, layer), layer.outputs, unit
        )
        store(below, unit, blame * load(slopes, unit))


@part
def _backward(code: int, net: Net, learner: Learner, work: Workspace, x: Reals, pace: Pace) -> None:
    slots = Slots(net.parameters, learner.first, learner.second)
    for index in range(net.depth - 1, -1, -1):
        layer = net.layers[index]
        deltas = at_outputs(work.deltas, work, layer, 0).data
        step = weight_step(learner, pace, layer)
        if index > 0 and not layer.flipped:
            _learn_and_pass_back(code, step, slots, layer, work)
        else:
            if layer.flipped:
                _pass_back_flipped(net, work, layer, deltas)
            inputs = at_inputs(work.outputs, work, layer, 0).data if index else x
            _learn_weights(code, step, slots, layer, inputs, deltas)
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
        error = _forward(net, work, data, row, weight / divisor(learner, weight))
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
    return _forward(net, work, data, row[0], 1.0)
