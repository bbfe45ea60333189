"""The base class of units, and what a subclass declares."""

import inspect
import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, ClassVar, Final, get_args, get_origin

from nanoprop.units import errors
from nanoprop.units.methods import evaluate
from nanoprop.units.vectors import KINDS, Channels, Inputs, Numbers, PerLink

_RESERVED = {"index": "the unit's coordinates", "shape": "the layer's shape", "_state": "the layer"}


class Unit:
    """What one unit holds and does.

    Annotated `float`, `int` and `bool` attributes are its fields. `Inputs`, `PerLink`, `Channels`
    and `Vector` attributes are its vectors. Any other class attribute is a constant.
    """

    index: tuple[int, ...]
    """The unit's coordinates in its layer."""


def sigmoid(x: float) -> float:
    """1 / (1 + exp(-x))."""
    try:
        return 1.0 / (1.0 + math.exp(-float(x)))
    except OverflowError:
        return 0.0


class Layout:
    """The fields and vectors of a unit class, inherited ones included."""

    def __init__(self, unit_class: type[Unit]) -> None:
        self.unit_class = unit_class
        self.name = unit_class.__name__
        self.vectors: dict[str, Numbers[Any]] = dict(
            inspect.getmembers(unit_class, lambda member: isinstance(member, Numbers))
        )
        self.inputs = {name for name, v in self.vectors.items() if isinstance(v, Inputs)}
        self.fields: dict[str, type] = {}
        for base in reversed(unit_class.__mro__):
            if base is not Unit:
                self._read_fields(base)
        self.leaders = {name: self._leader(name) for name in self.vectors}
        self._check_names()

    def describe(self) -> tuple[object, ...]:
        """Plain values that are equal for classes whose state is laid out alike."""
        fields = [(name, kind.__name__) for name, kind in self.fields.items()]
        vectors = [
            (name, type(vector).__name__, vector.kind.__name__, self.leaders[name])
            for name, vector in self.vectors.items()
        ]
        return (*fields, *vectors)

    def members(self) -> list[str]:
        """Every name that a unit may use."""
        names = {*self.fields, *dir(self.unit_class), "index"}
        return sorted(name for name in names if not name.startswith("__"))

    def unknown(self, name: str) -> str:
        return errors.unknown_member(self.name, name, self.members())

    def unassignable(self, name: str) -> str:
        if name in self.members():
            return errors.not_a_field(f"{self.name}.{name}")
        return self.unknown(name)

    def unwired(self, name: str) -> str:
        leader = self.leaders[name]
        verb = "associate" if isinstance(self.vectors[leader], Channels) else "connect"
        return errors.unwired(f"{self.name}.{name}", f"layer.{leader}.{verb}(...)")

    def is_private(self, name: str) -> bool:
        return not isinstance(self.vectors[name], Inputs | Channels)

    def _read_fields(self, base: type) -> None:
        module = sys.modules.get(base.__module__)
        namespace = vars(module) if module else {}
        for name, written in inspect.get_annotations(base).items():
            annotation = evaluate(written, namespace)
            if get_origin(annotation) is Annotated:
                annotation = get_args(annotation)[0]
            is_constant = (get_origin(annotation) or annotation) in (ClassVar, Final)
            if is_constant or name in self.vectors:
                continue
            if annotation not in KINDS:
                raise errors.UnitError(
                    f"{self.name}.{name} is annotated {inspect.formatannotation(written)}, but a "
                    "field is a float, int or bool. Use Vector(n) for several numbers, and "
                    "ClassVar for a constant."
                )
            self.fields[name] = KINDS[annotation]

    def _leader(self, name: str) -> str:
        """The vector whose wiring gives this one its length."""
        vector = self.vectors[name]
        if not isinstance(vector, PerLink):
            return name
        for base in self.unit_class.__mro__:
            for other, member in vars(base).items():
                if member is vector.of and other in self.vectors and other != name:
                    return self._leader(other)
        raise errors.UnitError(
            f"{self.name}.{name} is a PerLink of a vector that {self.name} does not have. Name one "
            "of its own, as in PerLink(x), or an inherited one, as in PerLink(Base.x)."
        )

    def _check_names(self) -> None:
        for name, meaning in _RESERVED.items():
            if name in self.fields or hasattr(self.unit_class, name):
                raise errors.UnitError(f"Rename {self.name}.{name}: that name is for {meaning}.")
        if self.unit_class.__init__ is not object.__init__:
            raise errors.UnitError(
                f"{self.name}.__init__ would never run. Give fields a default in the class, or "
                "set them in an ordinary method and call that on the layer."
            )


layout_of: Callable[..., Layout] = cache(Layout)
