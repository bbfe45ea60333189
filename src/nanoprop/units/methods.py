"""What a method's annotations and decorator say about calling it on a whole layer."""

import functools
import inspect
import re
from collections.abc import Callable
from numbers import Real
from types import FunctionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, TypeVar, get_args, get_origin

import numpy as np

from nanoprop.units import errors
from nanoprop.units.vectors import KINDS

_T = TypeVar("_T")
_F = TypeVar("_F", bound=Callable[..., Any])
_EACH = "an element per unit"

Each: TypeAlias = Annotated[_T, _EACH]
"""Marks a parameter of which unit i gets element i. To a type checker, `Each[float]` is `float`."""

Order = Literal["ascending", "synchronous", "random"]


def order(name: Order) -> Callable[[_F], _F]:
    """Say in which order a layer runs the decorated method.

    `"synchronous"`: Inputs show the values from before the call, read-only.
    `"random"`: a new order at each call, from the layer's seed.
    """
    if name not in get_args(Order):
        raise errors.here(f'order takes one of {get_args(Order)}, as in @order("random").')

    def mark(method: Any) -> Any:
        # A copy, so that one function can serve under several orders.
        marked = FunctionType(method.__code__, method.__globals__, closure=method.__closure__)
        marked.__defaults__, marked.__kwdefaults__ = method.__defaults__, method.__kwdefaults__
        vars(functools.update_wrapper(marked, method))["unit_order"] = name
        return marked

    return mark


def evaluate(annotation: Any, namespace: dict[str, Any]) -> Any:
    """The meaning of an annotation that may be a string; the string itself if it has none here."""
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, namespace)
    except (NameError, AttributeError):  # imported inside a function, or for type checkers only
        each = re.fullmatch(r"(?:\w+\.)*Each\[(.*)\]", annotation)
        return Annotated[evaluate(each[1], namespace), _EACH] if each else annotation


class Parameter(NamedTuple):
    name: str
    each: bool
    kind: type | None  # float, int or bool, if the annotation is one of those


class Call:
    """How to call a method or a program: its parameters, its order, and whether it gives floats."""

    def __init__(self, function: FunctionType, *, is_method: bool) -> None:
        self.place = errors.place(function.__code__)
        self.order: Order = getattr(function, "unit_order", "ascending")
        signature = inspect.signature(function)
        declared = list(signature.parameters.values())
        if is_method and not declared:
            raise errors.UnitError(f"{self.place}: a method's first parameter must be self.")
        if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in declared):
            raise errors.UnitError(f"{self.place}: name each parameter, without * or **.")
        self.signature = signature.replace(parameters=declared[is_method:])
        namespace = function.__globals__
        self.parameters = tuple(_parameter(p, namespace) for p in declared[is_method:])
        self.gives_floats = evaluate(signature.return_annotation, namespace) is float

    def prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], shape: tuple[int, ...]
    ) -> list[Any]:
        """The arguments in order, checked, and in types that do not depend on their values."""
        if kwargs or len(args) != len(self.parameters):
            args = self._bind(args, kwargs)
        prepared = list(args)
        for i, (name, each, kind) in enumerate(self.parameters):
            value = args[i]
            if each:
                prepared[i] = self._each(name, kind, value, shape)
            elif kind is float:
                if type(value) is not float:
                    prepared[i] = self._float(name, value)
            elif type(value) is list:
                prepared[i] = _from_list(value)
        return prepared

    def split(self, arguments: list[Any]) -> tuple[list[Any], dict[str, Any]]:
        """Prepared arguments as Python takes them: by position, or by name where it must."""
        named = [p.name for p in self.signature.parameters.values() if p.kind is p.KEYWORD_ONLY]
        n_positional = len(arguments) - len(named)
        return arguments[:n_positional], dict(zip(named, arguments[n_positional:], strict=True))

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self.signature.bind(*args, **kwargs)
        except TypeError as error:
            raise errors.UnitError(f"{self.place}: {error}.") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _each(self, name: str, kind: type | None, value: Any, shape: tuple[int, ...]) -> Any:
        array = np.asarray(value)
        if (array.shape if kind else array.shape[: len(shape)]) != shape:
            got = f"shape {array.shape} for a layer of shape {shape}"
        elif array.dtype.kind not in "fiub":
            got = f"elements of type {array.dtype}"
        else:
            return array
        raise errors.UnitError(f"{self.place}: {errors.wrong_each(name, got)}")

    def _float(self, name: str, value: Any) -> float | None:
        if value is None:
            return None
        if not isinstance(value, int | Real | np.bool_):
            problem = errors.not_a_number(name, type(value).__name__)
            raise errors.UnitError(f"{self.place}: {problem}")
        return float(value)


def _parameter(declared: inspect.Parameter, namespace: dict[str, Any]) -> Parameter:
    annotation = evaluate(declared.annotation, namespace)
    each = False
    if get_origin(annotation) is Annotated:
        annotation, *marks = get_args(annotation)
        each = _EACH in marks
    return Parameter(declared.name, each, KINDS.get(annotation))


def _from_list(items: list[Any]) -> Any:
    """Numbers become an array, read-only because a write would never reach the caller's list."""
    if items and not isinstance(items[0], Real | np.bool_ | list):
        return tuple(items)
    array = np.array(items)
    array.flags.writeable = False
    return array
