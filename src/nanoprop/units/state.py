"""All that a layer holds, and the table of addresses through which compiled code reaches it."""

import math
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.memory import require_memory
from nanoprop.units import errors
from nanoprop.units.links import Links, Store, Wiring
from nanoprop.units.unit import Layout, Unit, layout_of
from nanoprop.units.vectors import Vector, convert


class Header(IntEnum):
    """The table's first slots. A slot per field follows, then the slots of each vector."""

    SIZE = 0
    SHAPE = 1  # and the next two
    ORDER = 4  # the address of room for a random order
    RANDOM = 5  # the address of the random state
    WORK = 6  # units and links: the rough cost of a call
    WORK_DONE = 7  # since the last look for Ctrl-C
    END = 8


class Slot(IntEnum):
    """A vector's slots: addresses of the parts of its Wiring, but for STRIDE and N_BYTES."""

    VALUES = 0  # null until the vector is wired
    OFFSETS = 1
    STARTS = 2
    STRIDE = 3
    POSITIONS = 4
    BEFORE = 5  # room for the values from before a synchronous call
    N_BYTES = 6


def field_slot(layout: Layout, name: str) -> int:
    return Header.END + list(layout.fields).index(name)


def vector_slot(layout: Layout, name: str) -> int:
    return Header.END + len(layout.fields) + len(Slot) * list(layout.vectors).index(name)


class _Table:
    """Lends its slots to an array, and so keeps alive what they point at while the array lives."""

    def __init__(self, layout: Layout) -> None:
        n_slots = Header.END + len(layout.fields) + len(Slot) * len(layout.vectors)
        self.slots = np.zeros(n_slots, np.int64)
        self.__array_interface__ = self.slots.__array_interface__
        self._targets: list[NDArray[Any]] = []

    def point(self, slot: int, target: NDArray[Any]) -> None:
        self._targets.append(target)
        self.slots[slot] = target.ctypes.data


class State:
    """A layer's fields, wirings and random state."""

    def __init__(self, unit_class: type[Unit], shape: tuple[int, ...], seed: Any) -> None:
        self.layout = layout = layout_of(unit_class)
        self.shape = shape
        n_arrays = len(layout.fields) + 2
        require_memory(8 * n_arrays * self.size, f"A layer of {self.size:,} {layout.name} units")
        self.fields = {name: self._new_field(name) for name in layout.fields}
        self.random = np.random.default_rng(seed).integers(2**64, size=1, dtype=np.uint64)
        self.wirings: dict[str, Wiring] = {}
        self.wired_at: dict[str, str] = {}
        self._build_table()
        for name, vector in layout.vectors.items():
            if isinstance(vector, Vector):
                links = Links.full(self.size, vector.length)
                self.wire(self.with_followers(name, Wiring.in_order(links, self.label(name))))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def label(self, name: str) -> str:
        return f"{self.layout.name}.{name}"

    def wiring(self, name: str) -> Wiring:
        if name not in self.wirings:
            raise errors.here(self.layout.unwired(name))
        return self.wirings[name]

    def with_followers(self, name: str, wiring: Wiring) -> dict[str, Wiring]:
        """A vector's wiring, and new ones for its PerLink vectors."""
        return {
            other: wiring if other == name else Wiring.in_order(wiring.links, self.label(other))
            for other, leader in self.layout.leaders.items()
            if leader == name
        }

    def wire(self, wirings: dict[str, Wiring]) -> None:
        for name, wiring in wirings.items():
            self.wirings[name] = wiring
            self.wired_at[name] = errors.caller()
            self._enter(name, wiring)

    def __getstate__(self) -> dict[str, Any]:
        kept = {name: value for name, value in vars(self).items() if not name.endswith("table")}
        return kept | {"layout": (self.layout.unit_class, self.layout.describe())}

    def __setstate__(self, kept: dict[str, Any]) -> None:
        unit_class, description = kept["layout"]
        vars(self).update(kept, layout=layout_of(unit_class), random=np.array(kept["random"]))
        if set(description) != set(self.layout.describe()):
            raise errors.UnitError(
                f"{self.layout.name} has other fields or vectors than when this layer was saved. "
                "Load it with the class as it was."
            )
        self._build_table()

    def _new_field(self, name: str) -> Store:
        kind = self.layout.fields[name]
        default = getattr(self.layout.unit_class, name, 0)
        try:
            start = convert(default, kind)
        except errors.UnitError:
            problem = f"{self.label(name)} is declared {kind.__name__}, so it cannot start at"
            raise errors.UnitError(f"{problem} {default!r}.") from None
        return Store(self.label(name), np.full(self.shape, start, kind))

    def _build_table(self) -> None:
        self._table = table = _Table(self.layout)
        self.table = np.asarray(table)
        table.slots[[Header.SIZE, Header.WORK]] = self.size
        table.slots[Header.SHAPE : Header.SHAPE + len(self.shape)] = self.shape
        table.point(Header.ORDER, np.empty(self.size, np.int64))
        table.point(Header.RANDOM, self.random)
        for name, store in self.fields.items():
            table.point(field_slot(self.layout, name), store.values)
        no_links = np.zeros(self.size + 1, np.int64)
        for name in self.layout.vectors:
            table.point(vector_slot(self.layout, name) + Slot.OFFSETS, no_links)
            table.point(vector_slot(self.layout, name) + Slot.STARTS, no_links)
        for name, wiring in self.wirings.items():
            self._enter(name, wiring)

    def _enter(self, name: str, wiring: Wiring) -> None:
        table, first = self._table, vector_slot(self.layout, name)
        table.point(first + Slot.OFFSETS, wiring.links.offsets)
        table.point(first + Slot.STARTS, wiring.starts)
        table.slots[first + Slot.STRIDE] = wiring.stride
        if wiring.positions is not None:
            table.point(first + Slot.POSITIONS, wiring.positions)
        if name in self.layout.inputs:
            table.point(first + Slot.BEFORE, np.empty_like(wiring.store.values))
            table.slots[first + Slot.N_BYTES] = wiring.store.values.nbytes
        table.point(first + Slot.VALUES, wiring.store.values)
        table.slots[Header.WORK] += len(wiring.links.sources)


def shuffle(order: NDArray[np.int64], random: NDArray[np.uint64]) -> None:
    """Fill `order` with a random permutation: Fisher-Yates, drawing from SplitMix64."""
    for i in range(len(order)):
        random[0] += np.uint64(0x9E3779B97F4A7C15)
        bits = random[0]
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        j = np.int64((bits ^ (bits >> np.uint64(31))) % np.uint64(i + 1))
        order[i] = order[j]
        order[j] = i
