"""Where a net's numbers sit in memory, so that the kernels can take them a vector at a time."""

from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nanoprop.kernels.activations import ACTIVATIONS
from nanoprop.kernels.host import CACHE_LINE
from nanoprop.kernels.losses import LOSSES
from nanoprop.kernels.muon import N_SQUARES
from nanoprop.kernels.records import Layer, Net, Workspace
from nanoprop.kernels.types import lanes_of, record_dtype
from nanoprop.memory import require_memory
from nanoprop.network.design import Design

Array = NDArray[Any]

_LAYER = record_dtype(Layer)
# While the weights fit the second cache, small blocks of rows keep the rest in the first.
_CACHED_WEIGHT_BYTES = 128 * 1024
_SMALL_BLOCK, _LARGE_BLOCK = 48, 192


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def aligned_zeros(count: int, dtype: np.dtype[Any]) -> Array:
    """Zeros that start on a cache line."""
    require_memory(count * dtype.itemsize, "This net")
    room = np.zeros(count + CACHE_LINE // dtype.itemsize, dtype)
    start = -room.ctypes.data % CACHE_LINE // dtype.itemsize
    return room[start : start + count]


class Layout:
    """One flat vector holds each layer's weights and biases, then any input scales."""

    def __init__(self, design: Design) -> None:
        self.design = design
        self.dtype = np.dtype(design.dtype)
        self.lanes = lanes_of(self.dtype)
        self.n_parameters = sum((a + 1) * b for a, b in pairwise(design.sizes))
        require_memory(self.n_parameters * self.dtype.itemsize, "This net")
        self.size = self._transposes_size = self._squares_size = 0
        self.layers = self._place_layers()
        self.scales = self.size
        if design.factors.input_scale_rate:
            self.size += design.sizes[0] * self.lanes
        is_cached = self.size * self.dtype.itemsize <= _CACHED_WEIGHT_BYTES
        self.block = _SMALL_BLOCK if is_cached else _LARGE_BLOCK
        self._table = np.array(self.layers, _LAYER)

    def _stride(self, width: int) -> int:
        """Long rows take an odd number of cache lines, or a column would crowd a few cache sets."""
        line = CACHE_LINE // self.dtype.itemsize
        if round_up(width, self.lanes) < 4 * line:
            return round_up(width, self.lanes)
        return (round_up(width, line) // line | 1) * line

    def _claim(self, count: int) -> int:
        start = self.size
        self.size += round_up(count, CACHE_LINE // self.dtype.itemsize)
        return start

    def _place_layers(self) -> list[Layer]:
        sizes, lanes = self.design.sizes, self.lanes
        names = (*self.design.activation, self.design.output)
        factors = msgspec.structs.astuple(self.design.factors)[:4]
        # The inputs come last in the workspace, so that sparse data needs no room for them.
        input_column, column = sum(map(self._stride, sizes[1:])), 0
        layers = []
        for index, (inputs, outputs) in enumerate(pairwise(sizes)):
            flipped = index > 0 and 2 * outputs <= lanes and inputs >= 2 * lanes * outputs
            rows, columns = (outputs, inputs) if flipped else (round_up(inputs, lanes), outputs)
            place = (inputs, outputs, ACTIVATIONS.index(names[index]), flipped)
            layer = Layer(
                *place,
                weights=self._claim(rows * self._stride(columns)),
                weight_stride=self._stride(columns),
                biases=self._claim(outputs),
                transposed=self._transposes_size,
                squares=self._squares_size,
                input_column=input_column,
                input_stride=self._stride(inputs),
                column=column,
                stride=self._stride(outputs),
                weight_rate=factors[0][index],
                bias_rate=factors[1][index],
                weight_decay=factors[2][index],
                bias_decay=factors[3][index],
            )
            layers.append(layer)
            input_column, column = column, column + layer.stride
            side = min(inputs, outputs)
            self._squares_size += N_SQUARES * side * self._stride(side)
            if index > 0 and not flipped:
                self._transposes_size += round_up(outputs, lanes) * layer.input_stride
        return layers

    def zeros(self) -> Array:
        return aligned_zeros(self.size, self.dtype)

    def squares(self) -> Array:
        return aligned_zeros(self._squares_size, self.dtype)

    def net(self, parameters: Array) -> Net:
        loss = LOSSES.index(self.design.loss)
        return Net(self._table, len(self.layers), loss, parameters, self.size)

    def weights(self, flat: Array) -> list[Array]:
        """Views of shape (inputs, outputs) into a vector laid out like the parameters."""
        views = []
        for layer in self.layers:
            rows, columns = (layer.inputs, layer.outputs)[:: -1 if layer.flipped else 1]
            padded = flat[layer.weights : layer.weights + rows * layer.weight_stride]
            view = padded.reshape(rows, -1)[:, :columns]
            views.append(view.T if layer.flipped else view)
        return views

    def biases(self, flat: Array) -> list[Array]:
        return [flat[layer.biases : layer.biases + layer.outputs] for layer in self.layers]

    def pack(self, flat: Array) -> Array:
        """All weights, all biases and any input scales, free of this processor's padding."""
        pieces = [*self.weights(flat), *self.biases(flat), flat[self.scales :: self.lanes]]
        return np.concatenate([piece.ravel() for piece in pieces])

    def unpack(self, packed: Array, flat: Array) -> None:
        start = 0
        for view in (*self.weights(flat), *self.biases(flat)):
            view[...] = packed[start : start + view.size].reshape(view.shape)
            start += view.size
        scales = flat[self.scales :].reshape(-1, self.lanes)
        scales[...] = packed[start:].reshape(len(scales), 1)

    def workspace(self, capacity: int, *, is_sparse: bool, workers: int = 0) -> Workspace:
        """Room for `capacity` rows; `workers` is how many threads will train in it."""
        first = self.layers[0]
        inner = capacity * first.input_column
        inputs = 0 if is_sparse else capacity * first.input_stride
        return Workspace(
            capacity=capacity,
            block=self.block,
            outputs=aligned_zeros(inner + inputs, self.dtype),
            slopes=aligned_zeros(inner, self.dtype),
            deltas=aligned_zeros(inner, self.dtype),
            errors=np.zeros(capacity),
            zeros=aligned_zeros(max(layer.stride for layer in self.layers), self.dtype),
            one=np.ones(1, self.dtype),
            transposes=aligned_zeros(workers * self._transposes_size, self.dtype),
            transposes_size=self._transposes_size,
        )


layout_of = lru_cache(maxsize=256)(Layout)
