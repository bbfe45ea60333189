"""A private copy of the user's functions and of all that they read, with a hash of it.

Numba treats what a function reads as constant. So the hash names the compiled code, on disk and
in this process, and each call first checks that nothing that was read has changed since.
"""

import enum
import hashlib
import inspect
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any, Literal, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted

from nanoprop.kernels.cache import source_hash
from nanoprop.units.layer import Layer
from nanoprop.units.methods import Call
from nanoprop.units.native import bytecode, pipeline
from nanoprop.units.native.watch import MISSING, Watchlist
from nanoprop.units.unit import Layout, sigmoid
from nanoprop.units.vectors import dot

_FOLDER = Path(__file__).parent
_SETTING = (
    source_hash(_FOLDER),
    source_hash(_FOLDER.parent),
    np.__version__,
    numba.config.BOUNDSCHECK,
)
_KNOWN_TO_NUMBA = {"builtins", "cmath", "heapq", "math", "numba", "numpy", "operator", "random"}
_UNREADABLE = object()  # Numba can give it no type, and says so at the line that reads it

Chains = Sequence[Sequence[str]]


class Member(NamedTuple):
    """A class attribute that is no field or vector. `value` is a dispatcher if it is code."""

    role: Literal["method", "property", "constant"]
    value: Any
    original: Any


class Snapshot:
    """All that can be reached from a program, or from the name of a method, given these classes."""

    def __init__(self, root: FunctionType | str, layouts: Sequence[Layout]) -> None:
        self.layouts = layouts
        self.names: set[str] = set()  # which of the classes' members the code may use
        self.members: dict[tuple[Layout, str], Member] = {}
        self.is_portable = True  # whether the hash means the same to another process
        self._facts: list[object] = [_SETTING, [(x.name, x.describe()) for x in layouts]]
        self._watch = Watchlist()
        self._copies: dict[FunctionType, Any] = {}
        self._parents: dict[str, tuple[type, str]] = {}
        self._foreign: list[object] = []

        if isinstance(root, str):
            self.names.add(root)
            self._facts.append(root)
        else:
            self.program = self._function(root).py_func
        done: set[str] = set()
        while self.names - done:
            name = min(self.names - done)
            done.add(name)
            for layout in layouts:
                self._member(layout, name)

        self.is_stale = self._watch.check()
        self.key = hashlib.sha256(repr(self._facts).encode()).hexdigest()[:32]
        for number, dispatcher in enumerate(self._copies.values()):
            # Symbols are named after this, and those of different code must never collide.
            dispatcher.py_func.__qualname__ += f"_{self.key}_{number}"

    def _member(self, layout: Layout, key: str) -> None:
        owner: Any = layout.unit_class
        name = key
        if key in self._parents:
            child, name = self._parents[key]
            if not issubclass(owner, child):
                return
            owner = super(child, owner)
        if name in layout.fields or name in layout.vectors or not hasattr(owner, name):
            return
        value = self._watch.attribute(owner, name)
        is_static = isinstance(inspect.getattr_static(layout.unit_class, name), staticmethod)
        self._facts.append((self.layouts.index(layout), key, is_static, type(value).__name__))
        if isinstance(value, property):
            member = Member("property", self._freeze(value.fget), value.fget)
        elif inspect.isfunction(value) and not is_static:
            member = Member("method", self._function(value), value)
            with suppress(TypeError):  # reported if the layer is ever asked to run it
                call = Call(value, is_method=True)
                self._facts.append((call.parameters, call.order, call.gives_floats))
        else:
            member = Member("constant", self._freeze(value), value)
        self.members[layout, key] = member

    def _freeze(self, value: Any, chains: Chains = ()) -> Any:
        """What compiled code reads in place of `value`, of which it takes these attributes."""
        if is_jitted(value):  # its own compiled code would keep old constants
            value = value.py_func
        if inspect.isfunction(value):
            value = vars(value).get("unit_program", value)
        if _is_plain(value):
            self._facts.append((type(value), value))
            return value
        if isinstance(value, enum.Enum | enum.EnumMeta):
            members = value if isinstance(value, enum.EnumMeta) else type(value)
            self._facts.append((repr(value), repr(dict(members.__members__))))
            return value
        if isinstance(value, tuple):
            self._facts.append((type(value), len(value), getattr(value, "_fields", ())))
            return tuple.__new__(type(value), [self._freeze(item) for item in value])
        if isinstance(value, np.ndarray):
            return self._array(value)
        if name := _library_name(value):
            self._facts.append(name)
            return value
        if inspect.isfunction(value) and not _numba_reads(value):
            return self._function(value)
        if any(chains) and not isinstance(value, Layer | np.random.Generator):
            return self._namespace(value, chains)
        if not _numba_reads(value):
            self._facts.append("unreadable")
            return _UNREADABLE
        self.is_portable = False
        self._foreign.append(value)  # while it lives, no other object has its id
        self._facts.append(id(value))
        return value

    def _array(self, array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
        content = self._watch.content(array)
        self._facts.append((array.dtype, array.shape, hashlib.sha256(content).digest()))
        return np.array(array, order="C")

    def _namespace(self, owner: Any, chains: Chains) -> ModuleType:
        """A module in place of any module, class or object, with the attributes that are read."""
        module = ModuleType(getattr(owner, "__name__", type(owner).__name__))
        for name in sorted({chain[0] for chain in chains if chain}):
            value = self._watch.attribute(owner, name)
            self._facts.append((name, value is MISSING))
            if value is not MISSING:
                rest = [chain[1:] for chain in chains if chain and chain[0] == name]
                setattr(module, name, self._freeze(value, rest))
        return module

    def _function(self, function: FunctionType) -> Any:
        if function in self._copies:
            self._facts.append(list(self._copies).index(function))
            return self._copies[function]
        code = self._watch.attribute(function, "__code__")
        self._facts.append(bytecode.describe(code))
        self.names.update(name for part in bytecode.nested(code) for name in part.co_names)

        originals = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells = {name: CellType(None) for name in originals}
        code = bytecode.without_super(code, partial(self._parent_key, originals))
        namespace = {"__name__": __name__}
        copy = FunctionType(code, namespace, closure=tuple(cells.values()))
        vars(copy)["__signature__"] = self._signature(function)
        self._copies[function] = pipeline.jit_inner(copy)

        for name, chains in bytecode.reads(code, "LOAD_GLOBAL").items():
            value = self._watch.variable(function.__globals__, name)
            self._facts.append((name, value is MISSING))
            if value is not MISSING:
                namespace[name] = self._freeze(value, chains)
        for name, chains in bytecode.reads(code, "LOAD_DEREF").items():
            if name in cells:
                value = self._watch.attribute(originals[name], "cell_contents")
                cells[name].cell_contents = self._freeze(value, chains)
        return self._copies[function]

    def _signature(self, function: FunctionType) -> inspect.Signature:
        """With frozen defaults, and no keyword-only parameters, which Numba would bind wrongly."""
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self._watch.attribute(function, name)
        parameters = []
        for p in inspect.signature(function, follow_wrapped=False).parameters.values():
            self._facts.append(p.default is p.empty)
            kind = p.POSITIONAL_OR_KEYWORD if p.kind is p.KEYWORD_ONLY else p.kind
            default = p.empty if p.default is p.empty else self._freeze(p.default)
            parameters.append(inspect.Parameter(p.name, kind, default=default))
        return inspect.Signature(parameters, __validate_parameters__=False)

    def _parent_key(self, cells: dict[str, CellType], name: str) -> str:
        key = f"super().{name} #{len(self._parents)}"
        self._parents[key] = (cells["__class__"].cell_contents, name)
        self.names.add(key)
        return key


def _is_plain(value: Any) -> bool:
    """Whether it is an immutable value that its repr describes in full."""
    plain = int | float | complex | str | bytes | np.number | np.bool_ | np.dtype | None
    return isinstance(value, plain) and not isinstance(value, enum.Enum)


def _library_name(value: Any) -> str | None:
    """The name of a module, function or class for which Numba has code of its own."""
    if isinstance(value, ModuleType):
        home, name = value.__name__, ""
    elif value is dot or value is sigmoid:
        return f"nanoprop.{value.__name__}"
    elif isinstance(value, np.ufunc):
        home, name = "numpy", value.__name__
    elif callable(value) and hasattr(value, "__qualname__"):
        home, name = getattr(value, "__module__", None) or "", value.__qualname__
    else:
        return None
    return f"{home}.{name}" if home.lstrip("_").partition(".")[0] in _KNOWN_TO_NUMBA else None


def _numba_reads(value: Any) -> bool:
    """Whether it is one of Numba's extensions, such as a cfunc or a function with an overload."""
    if isinstance(value, list | set | dict | np.random.Generator):
        return False
    context = numba.core.registry.cpu_target.typing_context
    if inspect.isfunction(value):
        context.refresh()
    try:
        context.resolve_value_type(value)
    except (ValueError, numba.core.errors.NumbaError):
        return False
    return True
