"""Remembers values that were read, and tells whether reading them again would give the same."""

from collections.abc import Callable
from typing import Any

import numpy as np

MISSING = object()

_CHECK = """
def is_stale():
    try:
        return {changes}
    except (AttributeError, ValueError):  # deleted since
        return True
"""


class Watchlist:
    def __init__(self) -> None:
        self._changes: list[str] = []
        self._objects: dict[str, Any] = {"MISSING": MISSING}

    def attribute(self, owner: object, name: str) -> Any:
        """`owner.name`, or MISSING."""
        try:
            value = getattr(owner, name)
        except (AttributeError, ValueError):  # the latter from a closure's empty cell
            return MISSING
        self._changes.append(f"{self._hold(owner)}.{name} is not {self._hold(value)}")
        return value

    def variable(self, namespace: dict[str, Any], name: str) -> Any:
        """`namespace[name]`, or MISSING."""
        value = namespace.get(name, MISSING)
        read = f"{self._hold(namespace)}.get({name!r}, MISSING)"
        self._changes.append(f"{read} is not {self._hold(value)}")
        return value

    def content(self, array: np.ndarray[Any, Any]) -> bytes:
        content = array.tobytes()
        self._changes.append(f"{self._hold(array)}.tobytes() != {self._hold(content)}")
        return content

    def check(self) -> Callable[[], bool]:
        """A function that says if anything has changed.

        It runs before every call of a layer, and one expression is several times faster than a
        loop. Only identifiers from bytecode enter its text.
        """
        namespace = dict(self._objects)
        exec(_CHECK.format(changes=" or ".join(self._changes) or False), namespace)
        is_stale: Callable[[], bool] = namespace["is_stale"]
        return is_stale

    def _hold(self, value: object) -> str:
        name = f"held_{len(self._objects)}"
        self._objects[name] = value
        return name
