"""What Python hands to the kernels: a net, its data and room to work.

Every row of numbers in a net or a workspace is padded to whole vectors, and the padding is zero.
"""

import math
from typing import Annotated, Any, NamedTuple

from nanoprop.kernels.types import Doubles, Indices, Reals


class Layer(NamedTuple):
    """Where a layer's numbers are. Offsets and strides count elements."""

    inputs: int
    outputs: int
    activation: int
    # A layer with very few outputs keeps a row of weights per output instead of one per input,
    # so that its vectors are full.
    flipped: int
    weights: int  # offset among the parameters
    weight_stride: int
    biases: int
    transposed: int  # offset of the transposed weights in the workspace
    squares: int  # offset of its share of the learner's `squares`
    input_column: int  # times the workspace's capacity, the offset of the layer's inputs in it
    input_stride: int
    column: int  # the same for its outputs, slopes and deltas
    stride: int
    weight_rate: float
    bias_rate: float
    weight_decay: float
    bias_decay: float


class Net(NamedTuple):
    layers: Annotated[Any, Layer]
    depth: int
    loss: int
    parameters: Reals
    size: int  # of `parameters`


class Data(NamedTuple):
    values: Reals  # row after row, or the nonzeros of a CSR matrix
    starts: Indices = None  # None unless sparse
    columns: Indices = None
    targets: Reals = None
    weights: Doubles = None  # None for equal weights
    error_limit: float = math.inf  # a mean error past this means divergence


class Workspace(NamedTuple):
    """Room for `capacity` rows in every layer."""

    capacity: int
    block: int  # this many rows pass through all layers before the next ones start
    outputs: Reals
    slopes: Reals
    deltas: Reals
    errors: Doubles
    zeros: Reals  # a row of them, as wide as any layer
    one: Reals
    transposes: Reals  # a copy per worker
    transposes_size: int


class Dropout(NamedTuple):
    rate: float
    key: int  # differs from step to step
    first_row: int  # the place in the batch of the workspace's first row


class Block(NamedTuple):
    """Some rows of the data, and where they sit in the workspace."""

    rows: Indices
    first: int
    size: int
