"""Programs: functions over layers that compile as a whole."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from nanoprop.units import errors, interpreter
from nanoprop.units.methods import Call

_P = ParamSpec("_P")
_R = TypeVar("_R")


def program(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Compile a function that calls layers, so that no Python runs between the calls.

    It takes its layers as arguments, and may use their methods, fields and shapes, other programs,
    plain helper functions, and what Numba knows of NumPy.
    """
    if not inspect.isfunction(function):
        raise errors.here(f"@program goes on a function, not on {function!r}.")
    compiled: Callable[[list[Any]], Any] | None = None
    call = Call(function, is_method=False)
    if any(parameter.each for parameter in call.parameters):
        raise errors.UnitError(f"{call.place}: Each is for a unit's methods, not for a program.")

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        nonlocal compiled
        arguments = call.prepare(args, kwargs, shape=())
        if interpreter.is_wanted():
            positional, named = call.split(arguments)
            return function(*positional, **named)
        if compiled is None:
            from nanoprop.units.native import entry  # imports Numba

            compiled = entry.CompiledProgram(function)
        return compiled(arguments)

    vars(run)["unit_program"] = function
    return run
