"""A unit's vectors: how a class declares them, and what they do as plain Python."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Generic, overload

import numpy as np
from numpy.typing import NDArray

from nanoprop.units import errors

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", bound=float, default=float)
else:
    from typing import TypeVar

    T = TypeVar("T")

LANES = 4  # `dot` keeps this many running sums, on any processor and in the interpreter

KINDS: dict[Any, type] = {
    float: float,
    int: int,
    bool: bool,
    np.float64: float,
    np.int64: int,
    np.bool_: bool,
}


def convert(value: Any, kind: type) -> Any:
    """`value` as a float, int or bool. A fraction is never silently dropped."""
    if type(value) is kind is not int:
        return value
    if not isinstance(value, Real | np.bool_):
        raise errors.here(f"expected a number, but got {type(value).__name__}.")
    number: Any = value
    if kind is int and not (-(2**63) <= float(number) <= 2**63 and number == int(number)):
        raise errors.here(errors.NOT_WHOLE)
    return kind(number)


class _Entry(float):
    """Makes the built-in `sum` add plainly, as compiled code does: it compensates exact floats."""

    __slots__ = ()


class Numbers(Generic[T]):
    """What every vector can do. Annotate with it a helper that takes any kind of vector."""

    kind: type = float

    def __init__(self, values: NDArray[Any], positions: Sequence[int], kind: type) -> None:
        self._values = values
        self._positions = positions
        self.kind = kind

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, i: int) -> T:
        value: T = self._values.item(self._position(i))
        return value

    def __setitem__(self, i: int, value: T) -> None:
        if not self._values.flags.writeable:
            raise errors.here(errors.READ_ONLY)
        self._values[self._position(i)] = convert(value, self.kind)

    def __iter__(self) -> Iterator[T]:
        entry = _Entry if self.kind is float else self.kind
        return (entry(self._values.item(position)) for position in self._positions)

    def __repr__(self) -> str:
        return repr(list(self)) if type(self) is Numbers else f"{type(self).__name__}(...)"

    def sum(self) -> T:
        """The entries added up, first to last."""
        total: Any = sum(self, 0.0 if self.kind is float else 0)
        return total  # type: ignore[no-any-return]

    def dot(self, other: "Operand") -> float:
        """The sum of self[i] * other[i]."""
        return dot(self, other)

    def add(self, scale: float, other: "Operand") -> None:
        """self[i] += scale * other[i], for every i."""
        for i in _common_range(self, other):
            self[i] += float(scale) * float(other[i])  # type: ignore[assignment]

    def assign(self, scale: float, other: "Operand") -> None:
        """self[i] = scale * other[i], for every i."""
        for i in _common_range(self, other):
            self[i] = float(scale) * float(other[i])  # type: ignore[assignment]

    def fill(self, value: T) -> None:
        """self[i] = value, for every i."""
        for i in range(len(self)):
            self[i] = value

    def _position(self, i: int) -> int:
        if not isinstance(i, (int, np.integer)):
            raise errors.here(f"a vector's index must be an int, not {type(i).__name__}.")
        if not -len(self._positions) <= i < len(self._positions):
            raise errors.here(errors.OUT_OF_RANGE, IndexError)
        return self._positions[i]


Operand = Numbers[Any] | NDArray[Any]


def dot(a: Operand, b: Operand) -> float:
    """The sum of a[i] * b[i], for two vectors or 1-D arrays of one length."""
    products = [float(x) * float(y) for _, x, y in zip(_common_range(a, b), a, b, strict=True)]
    n_grouped = len(products) - len(products) % LANES
    sums = [0.0] * LANES
    for i in range(n_grouped):
        sums[i % LANES] += products[i]
    total = (sums[0] + sums[2]) + (sums[1] + sums[3])
    for product in products[n_grouped:]:
        total += product
    return total


def _common_range(a: Operand, b: Operand) -> range:
    if len(a) != len(b):
        raise errors.here(errors.UNEQUAL_LENGTHS)
    return range(len(a))


class Inputs(Numbers[T]):
    """An entry per linked source, always its current value. Wire it with `connect`."""

    @overload
    def __init__(self: "Inputs[float]") -> None: ...
    @overload
    def __init__(self, kind: type[T]) -> None: ...
    def __init__(self, kind: type = float) -> None:
        if kind not in KINDS:
            raise errors.here(f"Inputs hold float, int or bool, not {kind!r}.")
        self.kind = KINDS[kind]


class Channels(Numbers[float]):
    """A number per related pair, shared with the other unit. Wire it with `associate`."""

    def __init__(self) -> None:
        pass


class PerLink(Numbers[float]):
    """A private number per entry of another vector of the same unit."""

    def __init__(self, of: Numbers[Any]) -> None:
        if not isinstance(of, Numbers):
            raise errors.here(f"PerLink takes a vector of the class, as in PerLink(x), not {of!r}.")
        self.of = of


class Vector(Numbers[float]):
    """`length` private numbers."""

    def __init__(self, length: int) -> None:
        if not isinstance(length, int | np.integer) or length < 0:
            raise errors.here(f"a Vector's length must be a whole number, not {length!r}.")
        self.length = int(length)
