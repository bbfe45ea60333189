"""The batch loop. Workers split the rows, then the weights; no sum is ever split."""

from typing import NamedTuple

from nanoprop.kernels.backward import (
    backward,
    bias_gradient,
    sparse_gradient,
    transpose_weights,
    weight_gradient,
    weight_shape,
)
from nanoprop.kernels.compiler import part
from nanoprop.kernels.forward import at_outputs, forward, score_block, weight_of
from nanoprop.kernels.learner import (
    Clock,
    Job,
    Learner,
    Pace,
    Progress,
    divisor,
    squared_weights,
    tick,
)
from nanoprop.kernels.machine import meet
from nanoprop.kernels.randomness import derive
from nanoprop.kernels.records import Block, Data, Dropout, Layer, Net, Workspace
from nanoprop.kernels.rules import NO_UPDATE
from nanoprop.kernels.tiles import Matrix
from nanoprop.kernels.types import Indices
from nanoprop.kernels.updates import moves_whole, update_biases, update_weights
from nanoprop.kernels.vector import given

# A band of this many weight rows is updated while its gradient is still in the cache.
_BAND = 48


class Chunk(NamedTuple):
    """As much of a batch as fits in the workspace."""

    block: Block
    continues: bool  # earlier chunks have begun the gradient
    completes: bool  # the gradient is whole after this one, and is to be applied
    pace: Pace


@part
def _share(count: int, worker: int, workers: int) -> tuple[int, int]:
    """A worker's part of range(count), in pairs so that it fills whole tiles."""
    pairs = (count + 1) // 2
    return 2 * (pairs * worker // workers), min(count, 2 * (pairs * (worker + 1) // workers))


@part
def _learn_weights(
    net: Net,
    learner: Learner,
    work: Workspace,
    data: Data,
    chunk: Chunk,
    index: int,
    own: tuple[int, int],
) -> None:
    layer: Layer = net.layers[index]
    is_sparse = index == 0 and given(data.starts)
    height = max(1, own[1] - own[0]) if is_sparse else _BAND
    for top in range(own[0], own[1], height):
        band = (top, min(top + height, own[1]))
        offset = layer.weights + top * layer.weight_stride
        sums = Matrix(learner.gradient + offset, layer.weight_stride, 1)
        if is_sparse:
            deltas = at_outputs(work.deltas, work, layer, 0)
            sparse_gradient(sums, deltas, data, band, chunk.block, chunk.continues)
        else:
            weight_gradient(sums, work, layer, band, chunk.block.size, chunk.continues)
        if chunk.completes and not moves_whole(net, learner, index):
            update_weights(net, learner, work, index, band, chunk.pace)


@part
def _learn_biases(net: Net, learner: Learner, work: Workspace, chunk: Chunk, layer: Layer) -> None:
    bias_gradient(learner.gradient + layer.biases, work, layer, chunk.block.size, chunk.continues)
    if chunk.completes:
        update_biases(net, learner, layer, chunk.pace)


@part
def _total_weight(data: Data, rows: Indices, count: int) -> float:
    if not given(data.weights):
        return float(count)
    weight = 0.0
    for index in range(count):
        weight += data.weights[rows[index]]
    return weight


@part
def learn_batch(
    net: Net,
    learner: Learner,
    work: Workspace,
    data: Data,
    job: Job,
    worker: int,
    state: tuple[Clock, Progress],
    first_step: int,
) -> tuple[Clock, Progress]:
    """Learn from the next chunk of the current batch."""
    clock, progress = state
    done = progress.position % job.batch_size
    remaining = min(job.batch_size - done, job.n_rows - progress.position)
    whole = Block(job.order + progress.position, 0, min(remaining, work.capacity))
    dropout = Dropout(learner.dropout, derive(~learner.seed, clock.steps), done)
    weight = progress.batch_weight if done else _total_weight(data, whole.rows, remaining)

    transposes = work.transposes + worker * work.transposes_size
    transpose_weights(net, transposes)
    top, bottom = _share(whole.size, worker, job.workers)
    for first in range(top, bottom, work.block):
        block = Block(whole.rows + first, first, min(work.block, bottom - first))
        forward(net, work, data, block, dropout)
        score_block(net, work, data, block, divisor(learner, weight))
        backward(net, work, transposes, block, dropout)
    is_last = whole.size == remaining
    squares = squared_weights(net) if is_last and learner.l2 > 0 and worker == 0 else 0.0
    meet(job.signals, worker, job.workers)

    error = progress.error
    for index in range(whole.size):
        error += weight_of(data, whole.rows[index]) * work.errors[index]
    pace = Pace(0.0, 0.0, 0.0, 0.0)
    completes = is_last and weight > 0
    if completes:
        factor = job.factors[progress.step - first_step] if given(job.factors) else 1.0
        clock, pace = tick(learner, clock, factor, weight)
    chunk = Chunk(whole, done > 0, completes and learner.rule.code != NO_UPDATE, pace)
    for index in range(net.depth):
        layer = net.layers[index]
        own = _share(weight_shape(layer)[0], worker, job.workers)
        _learn_weights(net, learner, work, data, chunk, index, own)
        if index % job.workers == worker:
            _learn_biases(net, learner, work, chunk, layer)
    meet(job.signals, worker, job.workers)
    if chunk.completes and moves_whole(net, learner, 0):
        for index in range(worker, net.depth - 1, job.workers):
            all_rows = (0, weight_shape(net.layers[index])[0])
            update_weights(net, learner, work, index, all_rows, pace)
        meet(job.signals, worker, job.workers)

    return clock, Progress(
        epoch=progress.epoch,
        position=progress.position + whole.size,
        step=progress.step + is_last,
        error=error,
        penalty=progress.penalty + 0.5 * pace.l2 * squares * weight,
        weight=progress.weight + (weight if is_last else 0.0),
        batch_weight=weight,
    )


@part
def batch_error(net: Net, work: Workspace, data: Data, row: Indices, worker: int) -> float:
    """The error of one row, worked out in the worker's own place in the workspace."""
    block = Block(row, worker, 1)
    forward(net, work, data, block, Dropout(0.0, 0, 0))
    score_block(net, work, data, block, 1.0)
    return float(work.errors[worker])
