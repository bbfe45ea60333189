"""Randomness as a hash of where it is used, so that no thread or pause can change a draw."""

from typing import Any

from numba.core import types

from nanoprop.kernels.compiler import Emitter, part, primitive
from nanoprop.kernels.types import Indices
from nanoprop.kernels.vector import INT32, repeated


def _scramble(builder: Any, x: Any, rounds: list[tuple[int, int]]) -> Any:
    for shift, factor in rounds:
        x = builder.mul(builder.xor(x, builder.lshr(x, x.type(shift))), x.type(factor))
    return x


@primitive(lambda *_: types.int64)
def derive(emit: Emitter, key: Any, index: Any) -> Any:
    """The index-th number of the stream `key` (SplitMix64), fit to be a key itself."""
    builder = emit.builder
    state = builder.add(key, builder.mul(index, key.type(0x9E3779B97F4A7C15)))
    return _scramble(builder, state, [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)])


@primitive(lambda pointer, *_: pointer.vector)
def uniform(emit: Emitter, pointer: Any, key: Any, first: Any) -> Any:
    """A vector like the pointer's, of draws from [0, 1) numbered from `first` on."""
    builder, lanes = emit.builder, emit.result_type.lanes
    x = repeated(builder, builder.trunc(builder.add(key, first), INT32), lanes)
    x = builder.add(x, x.type(list(range(lanes))))
    x = _scramble(builder, x, [(16, 0x85EBCA6B), (13, 0xC2B2AE35)])  # MurmurHash3's finaliser
    vector = emit.context.get_value_type(emit.result_type)
    return builder.fmul(builder.sitofp(builder.lshr(x, x.type(8)), vector), vector(2.0**-24))


@part
def shuffle(order: Indices, rows: Indices, count: int, key: int) -> None:
    """Fill `order` with a random permutation of `rows` (Fisher and Yates, inside out)."""
    for index in range(count):
        draw = derive(key, index) & 0xFFFFFFFF
        other = (draw * (index + 1) >> 32) & 0xFFFFFFFF
        order[index] = order[other]
        order[other] = rows[index]
