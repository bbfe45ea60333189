"""Mistakes in unit code, in words that the compiler and the interpreter share."""

import difflib
import inspect
from collections.abc import Iterable
from pathlib import PurePath
from types import CodeType


class UnitError(TypeError, ValueError):
    """A mistake in how units are written, wired or called."""


class UnknownMemberError(UnitError, AttributeError):
    """A name that the unit class does not have."""


def place(code: CodeType, line: int | None = None) -> str:
    """Such as `Hidden.fire (encoder.py, line 12)`; without a line, where the function starts."""
    name = code.co_qualname.rpartition("<locals>.")[2]
    return f"{name} ({PurePath(code.co_filename).name}, line {line or code.co_firstlineno})"


def caller() -> str:
    """The place of the innermost running line that is outside this package."""
    frame = inspect.currentframe()
    assert frame is not None
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return place(frame.f_code, frame.f_lineno)


def here(problem: str, kind: type[Exception] = UnitError) -> Exception:
    """An error that starts with the user's class, method and line."""
    return kind(f"{caller()}: {problem}")


def unknown_member(owner: str, name: str, known: Iterable[str]) -> str:
    guesses = difflib.get_close_matches(name, known, n=1)
    mend = f"Did you mean {guesses[0]!r}?" if guesses else f"Declare it, as in `{name}: float`."
    return f"{owner} has no field, vector or method {name!r}. {mend}"


def unwired(label: str, mend: str) -> str:
    return f"{label} is not wired yet. Call {mend} first."


def not_a_field(label: str) -> str:
    return (
        f"{label} cannot be assigned, because it is not a field. A field has an annotation, as in "
        "`y: float = 0.0`; a vector changes by index, or by add, assign and fill."
    )


def of_one_unit(name: str) -> str:
    return f"{name!r} belongs to one unit. Return it from a method to get it for the whole layer."


def wrong_each(parameter: str, got: str) -> str:
    return (
        f"{parameter!r} is an Each argument, so it needs an element per unit, in the layer's "
        f"shape, but got {got}."
    )


def not_a_number(parameter: str, got: str) -> str:
    return (
        f"{parameter!r} takes one number, but got {got}. To hand each unit its own element of an "
        "array, annotate the parameter as Each[float]."
    )


OUT_OF_RANGE = "vector index out of range"
UNEQUAL_LENGTHS = "the two vectors differ in length"
NOT_WHOLE = "an int cannot hold this value. Round it, or declare a float."
NEGATIVE_POWER = "an int cannot take a negative power. Make the base a float, as in 2.0 ** -n."
READ_ONLY = "Inputs are read-only in a synchronous method. Write to the unit's own fields."
BAD_RESULT = "a layer's method must return None, or always a number, or always a tuple of numbers."
