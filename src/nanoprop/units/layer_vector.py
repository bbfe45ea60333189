"""One vector of every unit in a layer: wiring it, and looking at it from outside."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nanoprop.units import errors
from nanoprop.units.links import Store, Wiring
from nanoprop.units.relations import Relation, links_of
from nanoprop.units.state import State
from nanoprop.units.vectors import Channels, Inputs

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class LayerVector:
    """What `layer.w` is. `layer.w[j]` is unit j's vector, and `layer.w[...]` is all of them."""

    def __init__(self, state: State, name: str) -> None:
        self._state = state
        self._name = name
        self._label = state.label(name)

    def connect(self, source: NDArray[Any], relation: Relation) -> None:
        """Let each unit see the field `source` of the units related to it, in ascending order."""
        self._require_unwired(Inputs, "connect")
        store = _store_of(source)
        kind = self._state.layout.vectors[self._name].kind
        if store.values.dtype != kind:
            theirs = type(store.values.item(0)).__name__
            raise errors.here(
                f"{self._label} takes {kind.__name__} inputs, but {store.label} is {theirs}. "
                f"Declare `{self._name} = Inputs({theirs})`."
            )
        links = links_of(relation, self._state.shape, store.values.shape)
        wiring = Wiring.into(links, store, links.sources)
        self._state.wire(self._state.with_followers(self._name, wiring))

    def associate(self, other: "LayerVector", relation: Relation) -> None:
        """Give each related pair one number, which both of its units see in their Channels.

        When a vector is associated with itself, (i, j) and (j, i) are the same pair.
        """
        self._require_unwired(Channels, "associate")
        if not isinstance(other, LayerVector):
            raise errors.here("associate takes a layer's Channels, as in hidden.blame.")
        other._require_unwired(Channels, "associate")
        links = links_of(relation, self._state.shape, other._state.shape)
        reverse, numbers = links.reverse()
        wiring = Wiring.in_order(links, self._label)
        theirs = {}
        if other._state is self._state and other._name == self._name:
            same_counts = np.array_equal(links.offsets, reverse.offsets)
            if not (same_counts and np.array_equal(links.sources, reverse.sources)):
                raise errors.here(f"associating {self._label} with itself needs a mutual relation.")
            shared = np.minimum(numbers, np.arange(len(numbers), dtype=np.int32))
            wiring = Wiring.into(links, wiring.store, shared)
        else:
            far_end = Wiring.into(reverse, wiring.store, numbers)
            theirs = other._state.with_followers(other._name, far_end)
        self._state.wire(self._state.with_followers(self._name, wiring))
        other._state.wire(theirs)

    def matrix(self) -> "csr_array[Any]":
        """A copy of the numbers, with a row per receiver and a column per source."""
        from scipy.sparse import csr_array

        wiring = self._state.wiring(self._name)
        links = wiring.links
        values = wiring.store.values.reshape(-1)[wiring.all_positions()]
        shape = (self._state.size, links.n_sources)
        return csr_array((values, links.sources, links.offsets), shape=shape, copy=True)

    def __len__(self) -> int:
        return self._state.size

    def __iter__(self) -> Iterator[Any]:
        return (self[unit] for unit in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        view, rest = self._select(key)
        return view[rest] if rest else view

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        view, rest = self._select(key)
        view[rest or ...] = values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self[...], dtype, copy=copy)

    def __repr__(self) -> str:
        wiring = self._state.wirings.get(self._name)
        content = f"{len(wiring.links.sources):,} entries" if wiring else "not wired"
        return f"<{self._label} of {len(self):,} units: {content}>"

    def _select(self, key: Any) -> tuple[Any, tuple[Any, ...]]:
        """A view of one unit's vector or of all, and what is left of the key to index it with."""
        wiring = self._state.wiring(self._name)
        shape = self._state.shape
        parts = key if isinstance(key, tuple) else (key,)
        if isinstance(key, int | np.integer):
            shape = (self._state.size,)
        index = parts[: len(shape)]
        if len(index) < len(shape) or not all(isinstance(i, int | np.integer) for i in index):
            return self._view_of_all(wiring, key), () if key is ... else parts
        if not all(-length <= i < length for i, length in zip(index, shape, strict=True)):
            raise errors.here(f"no unit {key} in a layer of shape {self._state.shape}", IndexError)
        positions = wiring.positions_of(int(np.ravel_multi_index(index, shape, mode="wrap")))
        values = wiring.store.values.reshape(-1)
        if isinstance(positions, range):
            return values[positions.start : positions.stop : positions.step], parts[len(shape) :]
        return Scattered(values, positions), parts[len(shape) :]

    def _view_of_all(self, wiring: Wiring, key: Any) -> Any:
        counts = wiring.links.counts
        if (counts == counts[0]).all():
            shape = (*self._state.shape, int(counts[0]))
        elif key is ... or (isinstance(key, slice) and key == slice(None)):
            shape = (int(counts.sum()),)
        else:
            raise errors.here(
                f"the units' {self._name} vectors differ in length. Index one unit, or use [...] "
                "for all the entries end to end."
            )
        if self._state.layout.is_private(self._name):
            return wiring.store.values.reshape(shape)
        return Scattered(wiring.store.values.reshape(-1), wiring.all_positions().reshape(shape))

    def _require_unwired(self, kind: type, verb: str) -> None:
        actual = type(self._state.layout.vectors[self._name])
        if not issubclass(actual, kind):
            raise errors.here(
                f"{verb} is for {kind.__name__}, but {self._label} is declared {actual.__name__}. "
                "Inputs connect, Channels associate, and PerLink and Vector need no wiring."
            )
        if self._name in self._state.wirings:
            raise errors.here(
                f"{self._label} is already wired, by {self._state.wired_at[self._name]}. A vector "
                f"takes one {verb}: declare another {kind.__name__} for a second layer."
            )


def _store_of(view: Any) -> Store:
    owner = view
    while isinstance(owner, np.ndarray):
        owner = owner.base
    if not isinstance(owner, Store) or view.__array_interface__ != owner.__array_interface__:
        raise errors.here(
            "connect takes a whole field of a layer, as in sources.y, not a copy, a slice or a "
            "vector. The relation chooses the units."
        )
    return owner


class Scattered(np.lib.mixins.NDArrayOperatorsMixin):
    """A writable view of entries that no strides can describe. Otherwise it acts as an array."""

    def __init__(self, values: NDArray[Any], positions: NDArray[Any]) -> None:
        self._values = values
        self._positions = positions

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        positions = self._positions[key]
        return Scattered(self._values, positions) if positions.ndim else self._values[positions]

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        self._values[self._positions[key]] = values

    def fill(self, value: float) -> None:
        self[...] = value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        entries = np.asarray(self._values[self._positions], dtype)
        entries.flags.writeable = bool(copy)  # a write to a mere look would be lost
        return entries

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        targets = options.pop("out", None)
        plain = [np.asarray(x) if isinstance(x, Scattered) else x for x in inputs]
        result = getattr(ufunc, method)(*plain, **options)
        if targets is None:
            return result
        (target,) = targets
        target[...] = result
        return target

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __repr__(self) -> str:
        return repr(np.asarray(self))
