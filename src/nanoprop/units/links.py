"""Which units are linked, and where the number on each link is kept."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nanoprop.memory import TooLargeError, require_memory

MOST = 2**31 - 1  # of units in a layer and of links in a wiring: their numbers are int32
_PEAK_BYTES_PER_LINK = 40  # while wiring: index tables, their sorting, and the numbers themselves


def require_room(n_links: int) -> None:
    """Refuse a wiring of this many links if it cannot be made."""
    what = f"A wiring of {n_links:,} links"
    require_memory(n_links * _PEAK_BYTES_PER_LINK, what)
    if n_links > MOST:
        raise TooLargeError(f"{what} is over the limit of {MOST:,}. Use a sparser relation.")


@dataclass(frozen=True)
class Links:
    """Receiver j is linked to `sources[offsets[j] : offsets[j + 1]]`, in ascending order."""

    offsets: NDArray[np.int64]
    sources: NDArray[np.int32]
    n_sources: int

    @classmethod
    def from_counts(cls, counts: NDArray[Any], sources: NDArray[Any], n_sources: int) -> Self:
        offsets = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=offsets[1:])
        return cls(offsets, np.ascontiguousarray(sources, np.int32), n_sources)

    @classmethod
    def from_pair_numbers(cls, pairs: NDArray[Any], n_receivers: int, n_sources: int) -> Self:
        """From ascending values of receiver * n_sources + source."""
        receivers, sources = np.divmod(pairs, n_sources)
        return cls.from_counts(np.bincount(receivers, minlength=n_receivers), sources, n_sources)

    @classmethod
    def full(cls, n_receivers: int, n_sources: int) -> Self:
        require_room(n_receivers * n_sources)
        sources = np.tile(np.arange(n_sources, dtype=np.int32), n_receivers)
        return cls.from_counts(np.full(n_receivers, n_sources), sources, n_sources)

    @property
    def counts(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def reverse(self) -> tuple["Links", NDArray[np.int32]]:
        """The same links as their sources see them, and the number that each has here."""
        numbers = np.argsort(self.sources, kind="stable").astype(np.int32)
        n_receivers = len(self.offsets) - 1
        receivers = np.repeat(np.arange(n_receivers, dtype=np.int32), self.counts)
        counts = np.bincount(self.sources, minlength=self.n_sources)
        return Links.from_counts(counts, receivers[numbers], n_receivers), numbers


class Store:
    """Numbers that several layers may hold. Pickled together, those layers still share them.

    A view made by `np.asarray(store)` leads back to the store through its `base`.
    """

    def __init__(self, label: str, values: NDArray[Any]) -> None:
        self.label = label
        self.values = np.require(values, requirements=["C", "A", "W", "E"])

    @property
    def __array_interface__(self) -> dict[str, Any]:
        return self.values.__array_interface__

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.label, self.values)


@dataclass(frozen=True)
class Wiring:
    """Where in a store each unit's vector lies.

    Entry i of unit j is at `starts[j] + i * stride`, or, when no such rule holds and the stride
    is 0, at `positions[offsets[j] + i]`.
    """

    links: Links
    store: Store
    starts: NDArray[np.int64]
    stride: int
    positions: NDArray[np.int32] | None

    @classmethod
    def in_order(cls, links: Links, label: str) -> Self:
        """New zeros, one per link, each unit's lying side by side."""
        require_memory(8 * len(links.sources), label)
        return cls(links, Store(label, np.zeros(len(links.sources))), links.offsets, 1, None)

    @classmethod
    def into(cls, links: Links, store: Store, positions: NDArray[np.int32]) -> Self:
        """Existing numbers: link k has the one at `positions[k]`."""
        starts = np.zeros(len(links.offsets) - 1, np.int64)
        linked = links.counts > 0
        first_links = links.offsets[:-1][linked]
        steps = np.delete(np.diff(positions), first_links[1:] - 1)
        stride = int(steps[0]) if len(steps) else 1
        if stride < 1 or (steps != stride).any():
            return cls(links, store, starts, 0, positions)
        starts[linked] = positions[first_links]
        return cls(links, store, starts, stride, None)

    def positions_of(self, unit: int) -> range | NDArray[np.int32]:
        begin, end = self.links.offsets[unit : unit + 2].tolist()
        if self.positions is not None:
            return self.positions[begin:end]
        start = int(self.starts[unit])
        return range(start, start + (end - begin) * self.stride, self.stride)

    def all_positions(self) -> NDArray[Any]:
        if self.positions is not None:
            return self.positions
        offsets, counts = self.links.offsets, self.links.counts
        origins = self.starts[: len(counts)] - offsets[:-1] * self.stride
        return np.repeat(origins, counts) + np.arange(len(self.links.sources)) * self.stride
