"""The backward pass: deltas for a block of rows, then gradients for a band of weights."""

from nanoprop.kernels.compiler import part, shared_part
from nanoprop.kernels.forward import at_inputs, at_outputs, is_gated, weights_of
from nanoprop.kernels.matrix import add_scaled, clear, multiply, transpose
from nanoprop.kernels.records import Block, Data, Dropout, Layer, Net, Workspace
from nanoprop.kernels.tiles import GATE, KEEP, SCALE, Matrix, Product
from nanoprop.kernels.types import Reals


@shared_part
def transpose_weights(net: Net, transposes: Reals) -> None:
    """Deltas flow through the transposed weights, which a flipped layer already has."""
    for index in range(1, net.depth):
        layer = net.layers[index]
        if not layer.flipped:
            out = Matrix(transposes + layer.transposed, layer.input_stride, 1)
            transpose(out, weights_of(net.parameters, layer), layer.inputs, layer.outputs)


@part
def backward(net: Net, work: Workspace, transposes: Reals, block: Block, dropout: Dropout) -> None:
    """Pass the output layer's deltas down to every hidden layer."""
    for index in range(net.depth - 1, 0, -1):
        layer = net.layers[index]
        gated = is_gated(net.layers[index - 1], dropout)
        weights = net.parameters + layer.weights if layer.flipped else transposes + layer.transposed
        product = Product(
            out=at_inputs(work.deltas, work, layer, block.first),
            start=Matrix(work.zeros, 0, 1),
            left=at_outputs(work.deltas, work, layer, block.first),
            right=Matrix(weights, layer.input_stride, 1),
            rows=block.size,
            depth=layer.outputs,
            columns=layer.inputs,
            finish=GATE if gated else SCALE,
            slopes=at_inputs(work.outputs if gated else work.slopes, work, layer, block.first).data,
        )
        multiply(product)


@part
def weight_shape(layer: Layer) -> tuple[int, int]:
    """The rows and columns of the weights as they are kept."""
    return (layer.outputs, layer.inputs) if layer.flipped else (layer.inputs, layer.outputs)


@part
def weight_gradient(
    out: Matrix, work: Workspace, layer: Layer, band: tuple[int, int], rows: int, add: bool
) -> None:
    """Sum the gradient of a band of weight rows over the workspace's first `rows` rows."""
    top, bottom = band
    left, right = at_inputs(work.outputs, work, layer, 0), at_outputs(work.deltas, work, layer, 0)
    if layer.flipped:
        left, right = right, left
    product = Product(
        out=out,
        start=out if add else Matrix(work.zeros, 0, 1),
        left=Matrix(left.data + top, 1, left.stride),
        right=right,
        rows=bottom - top,
        depth=rows,
        columns=weight_shape(layer)[1],
        finish=KEEP,
        slopes=work.zeros,
    )
    multiply(product)


@part
def bias_gradient(out: Reals, work: Workspace, layer: Layer, rows: int, add: bool) -> None:
    product = Product(
        out=Matrix(out, 0, 1),
        start=Matrix(out if add else work.zeros, 0, 1),
        left=Matrix(work.one, 0, 0),
        right=at_outputs(work.deltas, work, layer, 0),
        rows=1,
        depth=rows,
        columns=layer.outputs,
        finish=KEEP,
        slopes=work.zeros,
    )
    multiply(product)


@part
def sparse_gradient(
    out: Matrix, deltas: Matrix, data: Data, band: tuple[int, int], block: Block, add: bool
) -> None:
    """`weight_gradient` for a first layer that reads a sparse matrix."""
    top, bottom = band
    if not add:
        clear(out.data, (bottom - top) * out.stride)
    for index in range(block.size):
        row = block.rows[index]
        for entry in range(data.starts[row], data.starts[row + 1]):
            column = data.columns[entry]
            if top <= column < bottom:
                sums = out.data + (column - top) * out.stride
                add_scaled(
                    sums, data.values[entry], deltas.data + index * deltas.stride, out.stride
                )
