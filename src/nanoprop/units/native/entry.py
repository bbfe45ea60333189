"""The way in from Python: finds or makes the compiled code of a layer's method or of a program."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaError
from numba.extending import intrinsic

from nanoprop.kernels.cache import ContentCache
from nanoprop.units import errors
from nanoprop.units.layer import Layer
from nanoprop.units.methods import Call
from nanoprop.units.native import members, pipeline, vectors  # noqa: F401 - they register
from nanoprop.units.native.emitter import Emitter, Typed
from nanoprop.units.native.numba_types import (
    SNAPSHOTS,
    Kind,
    LayerArgument,
    LayerType,
    borrow_layer,
)
from nanoprop.units.native.snapshot import Snapshot
from nanoprop.units.native.sweep import Sweep
from nanoprop.units.state import State
from nanoprop.units.unit import Layout

_DISPATCHERS: dict[str, Any] = {}


def layer_method(state: State, name: str) -> Callable[..., Any]:
    """A function that runs the method on every unit. It is lean: its own cost counts."""
    shape = state.shape
    is_stale: Callable[[], bool] = _always
    are_ready: Callable[[tuple[Any, ...]], bool]
    call: Call
    sweep: Callable[..., Any]

    def run(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_stale, are_ready, call, sweep
        if is_stale():
            snapshot = Snapshot(name, [state.layout])
            call = Call(snapshot.members[state.layout, name].original, is_method=True)
            dispatcher = _method_dispatcher(snapshot, name, len(shape), len(call.parameters))
            sweep = partial(dispatcher, state.table)
            is_stale, are_ready = snapshot.is_stale, _readiness_test(call)
        if kwargs or not are_ready(args):
            args = tuple(call.prepare(args, kwargs, shape))
        try:
            return sweep(*args)
        except errors.UnitError:
            call.prepare(args, {}, shape)  # has better words for a wrong shape
            raise
        except NumbaError as error:
            is_stale = _always  # the mend may be a member that the snapshot does not watch
            code = getattr(state.layout.unit_class, name).__code__
            raise errors.UnitError(pipeline.explain(error, code)) from None

    return run


def _always() -> bool:
    return True


def _readiness_test(call: Call) -> Any:
    """A function that tells, several times faster than a loop, if `call.prepare` can be skipped."""
    tests = [f"len(args) == {len(call.parameters)}"]
    for i, (_, each, kind) in enumerate(call.parameters):
        wanted = "ndarray" if each else "float" if kind is float else "not list"
        tests.append(f"type(args[{i}]) is {wanted}")
    return eval("lambda args: " + " and ".join(tests), {"ndarray": np.ndarray})


def _method_dispatcher(snapshot: Snapshot, name: str, ndim: int, n_arguments: int) -> Any:
    kind = Kind(snapshot.key, 0, ndim)

    @intrinsic
    def sweep_layer(typing_context: Any, table: Any, arguments: Any) -> Any:
        sweep = Sweep(kind, name, list(arguments))

        def generate(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            values = cgutils.unpack_tuple(builder, args[1], len(arguments))
            typed = list(map(Typed, values, arguments))
            layer = borrow_layer(context, builder, LayerType(kind), args[0])
            return sweep.generate(Emitter(context, builder), layer, typed)

        return sweep.result_type(table, arguments), generate

    # Spelt out, because Numba takes much longer to dispatch on *arguments.
    names = "".join(f"argument_{i}, " for i in range(n_arguments))
    namespace = {"__name__": __name__, "sweep_layer": sweep_layer}
    enter = eval(f"lambda table, {names}: sweep_layer(table, ({names}))", namespace)
    enter.__qualname__ = f"{name}_{snapshot.key}_{ndim}"
    return _kept(snapshot, enter, lambda f: numba.njit(f, no_cfunc_wrapper=True))


def _kept(snapshot: Snapshot, function: Any, jit: Callable[[Any], Any]) -> Any:
    """The one dispatcher for a function of this name, which holds the snapshot's hash."""
    SNAPSHOTS.setdefault(snapshot.key, snapshot)
    key = function.__qualname__
    if key not in _DISPATCHERS:
        dispatcher = jit(function)
        if snapshot.is_portable:
            dispatcher._cache = _Cache(key)
        _DISPATCHERS[key] = dispatcher
    return _DISPATCHERS[key]


class _Cache(ContentCache):
    """Leaves out the code that another process could not use safely."""

    def save_overload(self, sig: Any, result: Any) -> None:
        # Numba links a recursive call only when it compiles: loaded, it would jump to null.
        is_recursive = ".numba.unresolved$" in result.library.get_llvm_str()
        if not is_recursive and all(map(_is_told_by_name, result.signature.args)):
            super().save_overload(sig, result)


def _is_told_by_name(numba_type: Any) -> bool:
    """Not so for a function, say, whose code the hash does not cover."""
    if isinstance(numba_type, types.Tuple | types.UniTuple):
        return all(map(_is_told_by_name, numba_type))
    numbers = types.Number | types.Boolean | types.Array | types.NumPyRandomGeneratorType
    return isinstance(numba_type, numbers | types.NoneType | types.UnicodeType | LayerType)


class _Variant:
    """A program for layers of these classes."""

    def __init__(self, function: FunctionType, layouts: Sequence[Layout]) -> None:
        self.snapshot = Snapshot(function, layouts)
        self.dispatcher = _kept(self.snapshot, self.snapshot.program, pipeline.jit_program)
        self._layer_types = {
            (layout, ndim): LayerType(Kind(self.snapshot.key, number, ndim))
            for number, layout in enumerate(layouts)
            for ndim in (1, 2, 3)
        }

    def wrap(self, argument: Any) -> Any:
        if isinstance(argument, Layer):
            state = argument._state
            return LayerArgument(self._layer_types[state.layout, len(state.shape)], state.table)
        return tuple(map(self.wrap, argument)) if type(argument) is tuple else argument


class CompiledProgram:
    def __init__(self, function: FunctionType) -> None:
        self._function = function
        self._variants: dict[tuple[Layout, ...], _Variant] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledProgram, (self._function,)

    def __call__(self, arguments: list[Any]) -> Any:
        layouts = tuple(dict.fromkeys(_layouts_in(arguments)))
        variant = self._variants.get(layouts)
        if variant is None or variant.snapshot.is_stale():
            variant = self._variants[layouts] = _Variant(self._function, layouts)
        try:
            return variant.dispatcher(*map(variant.wrap, arguments))
        except NumbaError as error:
            self._variants.pop(layouts, None)
            raise errors.UnitError(pipeline.explain(error, self._function.__code__)) from None


def _layouts_in(arguments: Sequence[Any]) -> Iterator[Layout]:
    for argument in arguments:
        if isinstance(argument, Layer):
            yield argument._state.layout
        elif type(argument) is tuple:
            yield from _layouts_in(argument)
