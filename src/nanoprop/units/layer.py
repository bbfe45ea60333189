"""A layer: many units of one class, called as one."""

import copy
import inspect
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, Self

import numpy as np

from nanoprop.units import errors, interpreter
from nanoprop.units.layer_vector import LayerVector
from nanoprop.units.links import MOST
from nanoprop.units.state import State
from nanoprop.units.unit import Unit

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    U = TypeVar("U", bound=Unit, default=Any)
else:
    from typing import TypeVar

    U = TypeVar("U")


class Layer(Generic[U]):
    """Units of one class on a grid of one, two or three axes.

    The class's members are the layer's attributes: a field is a writable array in the layer's
    shape, a vector can be wired and indexed by unit, and a method runs on every unit.
    `seed` decides the orders of `@order("random")` methods.
    """

    _state: State

    def __init__(
        self,
        unit_class: type[U],
        shape: int | Sequence[int],
        seed: int | np.random.Generator | None = None,
    ) -> None:
        if not (isinstance(unit_class, type) and issubclass(unit_class, Unit)):
            raise errors.here(f"a layer is made from a subclass of Unit, not {unit_class!r}.")
        self.__setstate__(State(unit_class, _checked_shape(shape), seed))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._state.shape

    def __len__(self) -> int:
        """The number of units."""
        return self._state.size

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_state":
            raise AttributeError(name)
        layout = self._state.layout
        if is_method(layout.unit_class, name):
            vars(self)[name] = self._method(name)
            return vars(self)[name]
        if name in layout.members():
            member = inspect.getattr_static(layout.unit_class, name, None)
            if member is not None and not isinstance(member, property):
                return getattr(layout.unit_class, name)
            problem = errors.of_one_unit(name)
        elif name == "size":  # not a property, so that units may use the name
            return len(self)
        else:
            problem = layout.unknown(name)
        raise errors.here(problem, errors.UnknownMemberError)

    def __setattr__(self, name: str, values: Any) -> None:
        layout = self._state.layout
        if name not in layout.fields:
            raise errors.here(layout.unassignable(name))
        if layout.fields[name] is int and np.any(np.trunc(values) != values):
            raise errors.here(errors.NOT_WHOLE)
        self._state.fields[name].values[...] = values

    def __dir__(self) -> list[str]:
        return sorted({"shape", "size", *self._state.layout.members()} - {"index"})

    def __repr__(self) -> str:
        return f"Layer({self._state.layout.name}, {self.shape})"

    def __getstate__(self) -> State:
        return self._state

    def __setstate__(self, state: State) -> None:
        members = vars(self)
        members["_state"] = state
        members.update({name: np.asarray(store) for name, store in state.fields.items()})
        members.update({name: LayerVector(state, name) for name in state.layout.vectors})

    def __copy__(self) -> Self:
        """A layer with numbers of its own, whose Inputs still look at the same other layers."""
        state = self._state
        sources = [state.wirings[name].store for name in state.layout.inputs & set(state.wirings)]
        shared = {id(store): store for store in sources if store not in state.fields.values()}
        return copy.deepcopy(self, shared)

    def _method(self, name: str) -> Callable[..., Any]:
        if interpreter.is_wanted():
            run = interpreter.layer_method(self._state, name)
        else:
            from nanoprop.units.native import entry  # imports Numba

            run = entry.layer_method(self._state, name)
        run.__name__ = name
        run.__doc__ = getattr(self._state.layout.unit_class, name).__doc__
        return run


def is_method(unit_class: type, name: str) -> bool:
    return inspect.isfunction(inspect.getattr_static(unit_class, name, None))


def _checked_shape(shape: Any) -> tuple[int, ...]:
    lengths = tuple(shape) if isinstance(shape, Sequence | np.ndarray) else (shape,)
    are_counts = all(isinstance(n, int | np.integer) and n > 0 for n in lengths)
    if not (are_counts and 1 <= len(lengths) <= 3):
        raise errors.here(f"a layer's shape is one to three positive ints, not {shape!r}.")
    lengths = tuple(map(int, lengths))
    if math.prod(lengths) > MOST:
        raise errors.here(f"a layer has memory for at most {MOST:,} units, not {lengths}.")
    return lengths
