"""A model's file: what its header holds, and where its weights are.

Every record reachable from `_Header` is part of the format. A field may be added with a default;
none may be renamed or change its meaning. The tests keep a file of each version.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec
from numpy.typing import NDArray

from nanoprop.model.decoding import Decoding
from nanoprop.model.intervals import Interval
from nanoprop.model.member import Dense, Member
from nanoprop.model.record import Record
from nanoprop.storage import StrPath, read_container, refusing_damage, write_container
from nanoprop.tables.columns import Schema
from nanoprop.tables.encoding import Encoding
from nanoprop.tables.targets import Target

if TYPE_CHECKING:
    from nanoprop.model.model import Model

KIND = "model"


class _Net(msgspec.Struct, frozen=True):
    encoding: int  # members share encodings
    activations: tuple[str, ...]  # one per layer
    weight: float


class _Header(msgspec.Struct, frozen=True, kw_only=True):
    schema: Schema
    target: Target
    encodings: tuple[Encoding, ...]
    nets: tuple[_Net, ...]
    decoding: Decoding
    decision_weights: tuple[float, ...] | None
    intervals: tuple[Interval, ...]
    record: Record | None
    squeeze: bool


_AS_IN_MODEL = [name for name in _Header.__struct_fields__ if name not in ("encodings", "nets")]


def write(model: Model, path: StrPath) -> None:
    encodings: dict[Encoding, int] = {}
    nets, arrays = [], {}
    for i, member in enumerate(model.members):
        encoding = encodings.setdefault(member.encoding, len(encodings))
        activations = tuple(layer.activation for layer in member.layers)
        nets.append(_Net(encoding, activations, member.weight))
        for j, layer in enumerate(member.layers):
            arrays[f"{i}/{j}/weights"], arrays[f"{i}/{j}/biases"] = layer.weights, layer.biases
    shared = {name: getattr(model, name) for name in _AS_IN_MODEL}
    header = _Header(encodings=tuple(encodings), nets=tuple(nets), **shared)
    write_container(path, KIND, header, arrays)


def read_parts(path: StrPath) -> dict[str, Any]:
    """The arguments that rebuild the saved Model."""
    header, arrays = read_container(path, KIND, _Header)
    with refusing_damage(path, KIND):
        members = [_member(header, arrays, i) for i in range(len(header.nets))]
    return {"members": members} | {name: getattr(header, name) for name in _AS_IN_MODEL}


def _member(header: _Header, arrays: dict[str, NDArray[Any]], i: int) -> Member:
    net = header.nets[i]
    try:
        layers = [
            Dense(arrays[f"{i}/{j}/weights"], arrays[f"{i}/{j}/biases"], activation)
            for j, activation in enumerate(net.activations)
        ]
        return Member(header.encodings[net.encoding], layers, net.weight)
    except LookupError:
        raise ValueError(f"a part of net {i} is missing") from None
