"""A net as plain data, the same on every processor: for files and for pickles."""

import dataclasses
from itertools import pairwise
from typing import Any, get_args

import msgspec
import numpy as np

from nanoprop.kernels.learner import Clock
from nanoprop.network.checks import check_number
from nanoprop.network.design import Design, checked_design
from nanoprop.network.layout import Array
from nanoprop.network.optimizers import Optimizer
from nanoprop.network.state import State

_OPTIMIZERS = {kind.__name__: kind for kind in get_args(Optimizer)}
_MOMENTS = ("first_moment", "second_moment")


class Header(msgspec.Struct, frozen=True):
    design: Design
    optimizer: str
    optimizer_settings: dict[str, Any]
    l2: float
    l2_per_batch: bool
    dropout: float
    seed: int
    clock: Clock


def dump(state: State) -> tuple[Header, dict[str, Array]]:
    header = Header(
        design=state.layout.design,
        optimizer=type(state.optimizer).__name__,
        optimizer_settings=dataclasses.asdict(state.optimizer),
        l2=state.l2,
        l2_per_batch=state.l2_per_batch,
        dropout=state.dropout,
        seed=state.seed,
        clock=Clock(*state.clock.item()),
    )
    vectors = {"parameters": state.parameters}
    if state.has_moments:
        vectors |= {n: m for n, m in zip(_MOMENTS, state.moments, strict=True) if m.any()}
    return header, {name: state.layout.pack(vector) for name, vector in vectors.items()}


def restore(header: Header, arrays: dict[str, Array]) -> State:
    design = checked_design(**msgspec.structs.asdict(header.design))
    if sum(a * b for a, b in pairwise(design.sizes)) > arrays["parameters"].size:
        raise ValueError("it holds too few weights for its layers")
    state = State(design, int(np.int64(header.seed)))
    state.optimizer = _OPTIMIZERS[header.optimizer](**header.optimizer_settings)
    state.l2 = check_number("l2", header.l2)
    state.l2_per_batch = header.l2_per_batch
    state.dropout = check_number("dropout", header.dropout, below=1)
    state.clock[0] = header.clock
    state.layout.unpack(arrays["parameters"], state.parameters)
    for index, name in enumerate(_MOMENTS):
        if name in arrays:
            state.layout.unpack(arrays[name], state.moments[index])
    return state
