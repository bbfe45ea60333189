"""Kernels that change nothing: a net's outputs and errors, and the range of its data."""

from nanoprop.kernels.activations import IDENTITY
from nanoprop.kernels.compiler import Kernel
from nanoprop.kernels.forward import activate_block, at_outputs, forward, score_block
from nanoprop.kernels.machine import flush_denormals, set_float_mode
from nanoprop.kernels.records import Block, Data, Dropout, Net, Workspace
from nanoprop.kernels.types import Indices, Reals
from nanoprop.kernels.vector import (
    at_least,
    first_lane,
    given,
    lane_max,
    lane_sum,
    lanes,
    lanes_below,
    load,
    load_where,
    splat,
    where,
)


@Kernel
def infer(net: Net, work: Workspace, data: Data, rows: Indices, count: int, out: Reals) -> bool:
    """Write the rows' errors if the data has targets, else their outputs.

    Returns False if a dense input was not finite.
    """
    mode = flush_denormals()
    layer = net.layers[net.depth - 1]
    outputs = at_outputs(work.outputs, work, layer, 0).data
    is_finite = True
    for first in range(0, count, work.capacity):
        block = Block(rows + first, 0, min(work.capacity, count - first))
        is_finite &= forward(net, work, data, block, Dropout(0.0, 0, 0))
        if given(data.targets):
            score_block(net, work, data, block, 1.0)
            for row in range(block.size):
                out[first + row] = work.errors[row]
        else:
            if layer.activation != IDENTITY:
                activate_block(layer, outputs, work.slopes, block.size)
            for row in range(block.size):
                for unit in range(layer.outputs):
                    out[(first + row) * layer.outputs + unit] = outputs[row * layer.stride + unit]
    set_float_mode(mode)
    return is_finite


@Kernel
def extremes(numbers: Reals, count: int) -> tuple[float, float]:
    """The least and the greatest of some numbers; both NaN if any is not finite."""
    width = lanes(numbers)
    check, high = splat(numbers, 0), splat(numbers, numbers[0])
    negated_low = -high
    for at in range(0, count, width):
        if at + width <= count:
            x = load(numbers, at)
        else:
            live = lanes_below(numbers, count - at)
            x = where(live, load_where(numbers, at, live), high)
        check += x - x
        high, negated_low = at_least(high, x), at_least(negated_low, -x)
    return -first_lane(lane_max(negated_low) + lane_sum(check)), first_lane(
        lane_max(high) + lane_sum(check)
    )
