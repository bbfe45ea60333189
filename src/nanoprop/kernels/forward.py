"""The forward pass of a block of rows, from the data to the output layer's deltas."""

from nanoprop.kernels.activations import RELU, SOFTMAX, activate, softmax
from nanoprop.kernels.compiler import part, shared_part
from nanoprop.kernels.losses import OutputRow, score
from nanoprop.kernels.matrix import add_scaled, clear, multiply, project
from nanoprop.kernels.randomness import derive, uniform
from nanoprop.kernels.records import Block, Data, Dropout, Layer, Net, Workspace
from nanoprop.kernels.tiles import KEEP, RECTIFY, Matrix, Product
from nanoprop.kernels.types import Reals, Vector
from nanoprop.kernels.vector import (
    given,
    lanes,
    lanes_below,
    load,
    load_where,
    splat,
    store,
    total,
    where,
)


@part
def at_outputs(buffer: Reals, work: Workspace, layer: Layer, row: int) -> Matrix:
    """The layer's share of one of the workspace's buffers, from `row` on."""
    return Matrix(buffer + (layer.column * work.capacity + row * layer.stride), layer.stride, 1)


@part
def at_inputs(buffer: Reals, work: Workspace, layer: Layer, row: int) -> Matrix:
    """The share of the layer below."""
    offset = layer.input_column * work.capacity + row * layer.input_stride
    return Matrix(buffer + offset, layer.input_stride, 1)


@part
def weights_of(parameters: Reals, layer: Layer) -> Matrix:
    return Matrix(parameters + layer.weights, layer.weight_stride, 1)


@part
def copy_row(out: Reals, row: Reals, width: int) -> Vector:
    """Copy a row that has no padding. Returns zeros, or NaN if a number was not finite."""
    check = splat(out, 0)
    last = (width - 1) & -lanes(out)
    for at in range(0, last, lanes(out)):
        numbers = load(row, at)
        store(out, at, numbers)
        check += numbers - numbers
    numbers = load_where(row, last, lanes_below(row, width - last))
    store(out, last, numbers)
    return check + (numbers - numbers)


@shared_part
def _gather(out: Matrix, table: Reals, width: int, block: Block) -> bool:
    check = splat(table, 0)
    for index in range(block.size):
        check += copy_row(out.data + index * out.stride, table + block.rows[index] * width, width)
    return total(check) == 0


@part
def _sparse_sums(out: Matrix, net: Net, data: Data, block: Block) -> None:
    layer = net.layers[0]
    for index in range(block.size):
        sums, row = out.data + index * out.stride, block.rows[index]
        clear(sums, layer.outputs)
        add_scaled(sums, 1, net.parameters + layer.biases, layer.outputs)
        for entry in range(data.starts[row], data.starts[row + 1]):
            weights = net.parameters + (layer.weights + data.columns[entry] * layer.weight_stride)
            add_scaled(sums, data.values[entry], weights, layer.outputs)


@part
def flipped_sums(out: Reals, parameters: Reals, layer: Layer, inputs: Reals) -> None:
    sums = project(weights_of(parameters, layer), layer.outputs, inputs, layer.inputs)
    store(out, 0, sums + load(parameters, layer.biases))


@part
def fire(layer: Layer, z: Vector, outputs: Reals, slopes: Reals, unit: int) -> None:
    """Store the outputs and slopes for a vector of sums, from `unit` on."""
    y, slope = activate(layer.activation, z, splat(outputs, 1))
    if unit + lanes(outputs) > layer.outputs:
        y = where(lanes_below(outputs, layer.outputs - unit), y, 0)
    store(outputs, unit, y)
    store(slopes, unit, slope)


@shared_part
def activate_block(layer: Layer, outputs: Reals, slopes: Reals, rows: int) -> None:
    for row in range(rows):
        at = row * layer.stride
        if layer.activation == SOFTMAX:
            softmax(outputs + at, outputs + at, layer.outputs, False)
        else:
            for unit in range(0, layer.outputs, lanes(outputs)):
                fire(layer, load(outputs, at + unit), outputs + at, slopes + at, unit)


@part
def _drop(layer: Layer, outputs: Reals, slopes: Reals, block: Block, dropout: Dropout) -> None:
    boost = splat(outputs, 1 / (1 - dropout.rate))
    for row in range(block.size):
        key = derive(dropout.key, dropout.first_row + block.first + row)
        for unit in range(0, layer.outputs, lanes(outputs)):
            factor = where(uniform(outputs, key, unit) < dropout.rate, 0, boost)
            at = row * layer.stride + unit
            store(outputs, at, factor * load(outputs, at))
            store(slopes, at, factor * load(slopes, at))


@part
def is_gated(layer: Layer, dropout: Dropout) -> bool:
    """A plain ReLU layer keeps no slopes: its outputs show where it is open."""
    return layer.activation == RELU and dropout.rate == 0


@shared_part
def forward(net: Net, work: Workspace, data: Data, block: Block, dropout: Dropout) -> bool:
    """Run a block as far as the last layer's sums. False if a dense input was not finite."""
    is_finite = True
    for index in range(net.depth):
        layer = net.layers[index]
        inputs = at_inputs(work.outputs, work, layer, block.first)
        out = at_outputs(work.outputs, work, layer, block.first)
        slopes = at_outputs(work.slopes, work, layer, block.first).data
        is_hidden = index < net.depth - 1
        is_rectified = False
        if index == 0 and given(data.starts):
            _sparse_sums(out, net, data, block)
        elif layer.flipped:
            for row in range(block.size):
                sums = out.data + row * out.stride
                flipped_sums(sums, net.parameters, layer, inputs.data + row * inputs.stride)
        else:
            if index == 0:
                is_finite = _gather(inputs, data.values, layer.inputs, block)
            is_rectified = is_hidden and is_gated(layer, dropout)
            product = Product(
                out=out,
                start=Matrix(net.parameters + layer.biases, 0, 1),
                left=inputs,
                right=weights_of(net.parameters, layer),
                rows=block.size,
                depth=layer.inputs,
                columns=layer.outputs,
                finish=RECTIFY if is_rectified else KEEP,
                slopes=slopes,
            )
            multiply(product)
        if is_hidden and not is_rectified:
            activate_block(layer, out.data, slopes, block.size)
            if dropout.rate > 0:
                layer_dropout = Dropout(dropout.rate, derive(dropout.key, index), dropout.first_row)
                _drop(layer, out.data, slopes, block, layer_dropout)
    return is_finite


@part
def output_row(work: Workspace, layer: Layer, row: int) -> OutputRow:
    return OutputRow(
        sums=at_outputs(work.outputs, work, layer, row).data,
        deltas=at_outputs(work.deltas, work, layer, row).data,
        spare=at_outputs(work.slopes, work, layer, row).data,
        width=layer.outputs,
        activation=layer.activation,
        side_by_side=False,
    )


@part
def weight_of(data: Data, row: int) -> float:
    return data.weights[row] if given(data.weights) else 1.0


@shared_part
def score_block(net: Net, work: Workspace, data: Data, block: Block, divisor: float) -> None:
    """After `forward`: each row's error, and its output deltas times its weight / `divisor`."""
    layer = net.layers[net.depth - 1]
    _gather(at_outputs(work.deltas, work, layer, block.first), data.targets, layer.outputs, block)
    for index in range(block.size):
        row = output_row(work, layer, block.first + index)
        errors = score(net.loss, row, weight_of(data, block.rows[index]) / divisor)
        work.errors[block.first + index] = total(errors)
