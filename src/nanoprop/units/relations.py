"""Relations between indices. The built-in ones wire in time linear in the links."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress, product, repeat
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.memory import TooLargeError
from nanoprop.units import errors
from nanoprop.units.links import MOST, Links, require_room

Index = tuple[int, ...]
Shape = tuple[int, ...]
Relation = Callable[[Any, Any], object]


def links_of(relation: Relation, receivers: Shape, sources: Shape) -> Links:
    """The links that a relation makes between layers of these shapes."""
    if isinstance(relation, BuiltIn):
        return relation.links(receivers, sources)
    if isinstance(relation, type) and issubclass(relation, BuiltIn):
        raise errors.here(f"call it to make a relation: {relation.__name__}(...).")
    if not callable(relation):
        raise errors.here(
            "a relation is a function f(receiver_index, source_index) -> bool, or a built-in "
            f"such as full, but got {type(relation).__name__}."
        )
    return _ask_every_pair(relation, receivers, sources)


def _ask_every_pair(relation: Relation, receivers: Shape, sources: Shape) -> Links:
    n_sources = math.prod(sources)
    n_pairs = math.prod(receivers) * n_sources
    if n_pairs > MOST:
        raise TooLargeError(
            f"A relation of your own is asked about every pair, and {n_pairs:,} pairs are too "
            "many for time and memory. Use a built-in, such as neighbours or from_pairs."
        )
    source_indices = list(product(*map(range, sources)))
    rows = []
    n_links = n_checked = 0
    for receiver in product(*map(range, receivers)):
        answers = map(relation, repeat(receiver), source_indices)
        rows.append(np.fromiter(compress(range(n_sources), answers), np.int32))
        n_links += len(rows[-1])
        if n_links > 1.25 * n_checked:
            require_room(n_links)
            n_checked = n_links
    return Links.from_counts(np.array([len(row) for row in rows]), np.concatenate(rows), n_sources)


class BuiltIn(ABC):
    """A relation that lists its links without asking about every pair."""

    @abstractmethod
    def links(self, receivers: Shape, sources: Shape) -> Links: ...

    def __call__(self, receiver: Index, source: Index) -> bool:
        raise errors.here(f"{self} depends on the layers' shapes, so it cannot judge one pair.")

    def _require(self, fits: bool, need: str, receivers: Shape, sources: Shape) -> None:
        if not fits:
            raise errors.here(
                f"{self} needs layers with the same {need}, but their shapes are {receivers} and "
                f"{sources}. Write the relation as a function, or use from_pairs."
            )


class _Full(BuiltIn):
    def __repr__(self) -> str:
        return "full"

    def __call__(self, receiver: Index, source: Index) -> bool:
        return True

    def links(self, receivers: Shape, sources: Shape) -> Links:
        return Links.full(math.prod(receivers), math.prod(sources))


class _OneToOne(BuiltIn):
    def __repr__(self) -> str:
        return "one_to_one"

    def __call__(self, receiver: Index, source: Index) -> bool:
        return receiver == source

    def links(self, receivers: Shape, sources: Shape) -> Links:
        self._require(receivers == sources, "shape", receivers, sources)
        size = math.prod(sources)
        require_room(size)
        return Links.from_counts(np.ones(size, np.int64), np.arange(size), size)


class _Others(BuiltIn):
    def __repr__(self) -> str:
        return "others"

    def __call__(self, receiver: Index, source: Index) -> bool:
        return receiver != source

    def links(self, receivers: Shape, sources: Shape) -> Links:
        self._require(len(receivers) == len(sources), "number of axes", receivers, sources)
        return neighbours(radius=max(*receivers, *sources)).links(receivers, sources)


full: BuiltIn = _Full()
"""Every source."""
one_to_one: BuiltIn = _OneToOne()
"""The source with the receiver's own index."""
others: BuiltIn = _Others()
"""Every source but the one with the receiver's own index."""


@dataclass(frozen=True)
class neighbours(BuiltIn):
    """The sources within `radius` along every axis: with diagonals, without the same index.

    With `wrap`, opposite edges touch. A source is linked once, even if it is near both ways round.
    """

    radius: int = 1
    wrap: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.radius, int | np.integer) or self.radius < 0:
            raise errors.here(f"radius must be a whole number, 0 or more, not {self.radius!r}.")

    def __call__(self, receiver: Index, source: Index) -> bool:
        if self.wrap:
            return super().__call__(receiver, source)
        return 0 < max(abs(r - s) for r, s in zip(receiver, source, strict=True)) <= self.radius

    def links(self, receivers: Shape, sources: Shape) -> Links:
        self._require(len(receivers) == len(sources), "number of axes", receivers, sources)
        self._require(not self.wrap or receivers == sources, "shape", receivers, sources)
        widths = [min(2 * int(self.radius) + 1, length) for length in sources]
        require_room(math.prod(receivers) * math.prod(widths))

        # These grow to (*receivers, *widths): each receiver's window, one axis at a time.
        numbers, near, same = np.zeros((), np.int32), np.array(True), np.array(True)
        for axis, width in enumerate(widths):
            shape = [1] * (2 * len(widths))
            shape[axis], shape[len(widths) + axis] = receivers[axis], width
            own = np.arange(receivers[axis])[:, np.newaxis]
            window = self._window(own, width, sources[axis])
            numbers = numbers * sources[axis] + window.astype(np.int32).reshape(shape)
            near = near & (self.wrap | (abs(window - own) <= self.radius)).reshape(shape)
            same = same & (window == own).reshape(shape)
        linked = near & ~same
        counts = linked.reshape(math.prod(receivers), -1).sum(axis=1)
        return Links.from_counts(counts, numbers[linked], math.prod(sources))

    def _window(self, own: NDArray[Any], width: int, length: int) -> NDArray[Any]:
        """For each coordinate, `width` ascending ones that include all those near it."""
        first = own - self.radius
        if self.wrap:
            return np.sort((first + np.arange(width)) % length)
        window: NDArray[Any] = np.clip(first, 0, length - width) + np.arange(width)
        return window


@dataclass(frozen=True)
class at_random(BuiltIn):
    """Each pair independently, with this probability. The same seed gives the same links."""

    probability: float
    seed: int | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.probability <= 1:
            raise errors.here(f"probability must be from 0 to 1, not {self.probability!r}.")

    def links(self, receivers: Shape, sources: Shape) -> Links:
        n_receivers, n_sources = math.prod(receivers), math.prod(sources)
        n_pairs = n_receivers * n_sources
        expected = round(n_pairs * self.probability)
        require_room(expected)
        rng = np.random.default_rng(self.seed)
        chosen = [np.empty(0, np.int64)]
        last = -1
        # The gaps between chosen pairs are geometric, so the pairs in between cost nothing.
        batch = max(1, min(expected + 16, 2**20, 2**62 // (n_pairs + 1)))
        while self.probability > 0 and last < n_pairs:
            gaps = np.clip(rng.geometric(self.probability, batch), 1, n_pairs + 1)
            pairs = last + np.cumsum(gaps)
            chosen.append(pairs[pairs < n_pairs])
            last = int(pairs[-1])
        return Links.from_pair_numbers(np.concatenate(chosen), n_receivers, n_sources)


class from_pairs(BuiltIn):
    """Exactly these (receiver, source) pairs, in any order; a repeated pair is linked once.

    An index is a tuple of coordinates, or one int that counts the units in row-major order.
    """

    def __init__(self, pairs: Iterable[Any]) -> None:
        try:
            listed = pairs if isinstance(pairs, np.ndarray) else list(pairs)
            self._receivers = np.array([receiver for receiver, _ in listed])
            self._sources = np.array([source for _, source in listed])
        except (TypeError, ValueError):
            raise errors.here(
                "from_pairs takes (receiver, source) pairs, as in from_pairs([(0, 1), (1, 2)])."
            ) from None

    def __repr__(self) -> str:
        return "from_pairs(...)"

    def links(self, receivers: Shape, sources: Shape) -> Links:
        require_room(len(self._sources))
        n_sources = math.prod(sources)
        rows = _unit_numbers(self._receivers, receivers, "receiver")
        pairs = np.unique(rows * n_sources + _unit_numbers(self._sources, sources, "source"))
        return Links.from_pair_numbers(pairs, math.prod(receivers), n_sources)


def _unit_numbers(indices: NDArray[Any], shape: Shape, role: str) -> NDArray[np.int64]:
    if not len(indices):
        return np.empty(0, np.int64)
    coordinates = indices.reshape(len(indices), -1)
    bounds = (math.prod(shape),) if indices.ndim == 1 else shape
    if not issubclass(indices.dtype.type, Integral) or coordinates.shape[1] != len(bounds):
        raise errors.here(f"a {role} must be an int or a tuple of {len(shape)} ints.")
    outside = ((coordinates < 0) | (coordinates >= bounds)).any(axis=1)
    if outside.any():
        index = indices[outside.argmax()].tolist()
        raise errors.here(f"{role} {index} is outside its layer, whose shape is {shape}.")
    return np.asarray(np.ravel_multi_index(tuple(coordinates.T), bounds), np.int64)
