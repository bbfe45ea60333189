"""Runs a layer's method as plain Python, so that a debugger can step through it."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.units import errors
from nanoprop.units.methods import Call
from nanoprop.units.state import State, shuffle
from nanoprop.units.unit import Layout
from nanoprop.units.vectors import Numbers, convert


def is_wanted() -> bool:
    switches = ("NANOPROP_INTERPRET", "NUMBA_DISABLE_JIT")
    return any(os.environ.get(name, "") not in ("", "0") for name in switches)


def layer_method(state: State, name: str) -> Callable[..., Any]:
    """A function that runs the method on every unit."""

    def run(*args: Any, **kwargs: Any) -> NDArray[Any] | None:
        method = getattr(state.layout.unit_class, name)
        call = Call(method, is_method=True)
        arguments = call.prepare(args, kwargs, state.shape)
        before = _inputs_now(state) if call.order == "synchronous" else {}
        indices = list(product(*map(range, state.shape)))
        results: list[Any] = [None] * state.size
        for number in _unit_numbers(state, call):
            unit = _live_class(state.layout)()
            vars(unit).update(index=indices[number], _state=(state, number, before))
            positional, named = _arguments_of(indices[number], call, arguments)
            results[number] = method(unit, *positional, **named)
        return _gather(results, call, state.shape)

    return run


def _inputs_now(state: State) -> dict[str, NDArray[Any]]:
    copies = {}
    for name, wiring in state.wirings.items():
        if name in state.layout.inputs:
            copies[name] = wiring.store.values.flatten()
            copies[name].flags.writeable = False
    return copies


def _unit_numbers(state: State, call: Call) -> Iterable[int]:
    if call.order != "random":
        return range(state.size)
    order = np.zeros(state.size, np.int64)
    with np.errstate(over="ignore"):
        shuffle(order, state.random)
    return map(int, order)


def _arguments_of(
    index: tuple[int, ...], call: Call, arguments: list[Any]
) -> tuple[list[Any], dict[str, Any]]:
    own = []
    for (_, each, kind), value in zip(call.parameters, arguments, strict=True):
        element = value[index] if each else value
        own.append(convert(element, kind) if each and kind else element)
    return call.split(own)


def _gather(results: list[Any], call: Call, shape: tuple[int, ...]) -> NDArray[Any] | None:
    if all(result is None for result in results):
        return None
    rows = [result if isinstance(result, tuple) else (result,) for result in results]
    all_numbers = all(isinstance(x, int | float | np.number | np.bool_) for r in rows for x in r)
    if not all_numbers or len(set(map(len, rows))) > 1:
        raise errors.UnitError(f"{call.place}: {errors.BAD_RESULT}")
    array = np.array(results, float if call.gives_floats else None)
    return array.reshape(shape + array.shape[1:])


@cache
def _live_class(layout: Layout) -> type:
    """A subclass of the user's class whose fields and vectors are those of one unit of a layer."""

    def get_unknown(unit: Any, name: str) -> Any:
        if hasattr(type(unit), name):  # a property that failed: let its own error through
            return object.__getattribute__(unit, name)
        raise errors.here(layout.unknown(name), errors.UnknownMemberError)

    def set_field(unit: Any, name: str, value: Any) -> None:
        if name not in layout.fields:
            raise errors.here(layout.unassignable(name))
        state = unit._state[0]
        state.fields[name].values[unit.index] = convert(value, layout.fields[name])

    members: dict[str, Any] = {"__getattr__": get_unknown, "__setattr__": set_field}
    members |= {name: _field(name) for name in layout.fields}
    members |= {name: _vector(name) for name in layout.vectors}
    return type(layout.name, (layout.unit_class,), members)


def _field(name: str) -> property:
    def get(unit: Any) -> Any:
        state, number, _ = unit._state
        return state.fields[name].values.item(number)

    return property(get)


def _vector(name: str) -> property:
    def get(unit: Any) -> Numbers[Any]:
        state, number, before = unit._state
        wiring = state.wiring(name)
        values = before.get(name, wiring.store.values.reshape(-1))
        return Numbers(values, wiring.positions_of(number), state.layout.vectors[name].kind)

    return property(get)
