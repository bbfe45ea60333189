"""The Numba types of a layer, a unit, a vector and a bound method."""

from dataclasses import dataclass
from typing import Any

from numba import types
from numba.extending import NativeValue, models, register_model, unbox

from nanoprop.units.native.snapshot import Member, Snapshot
from nanoprop.units.unit import Layout

TABLE = types.int64[::1]
NUMBER_TYPES: dict[type, Any] = {float: types.float64, int: types.int64, bool: types.boolean}

# Types are pickled into the cache, so they hold only a key to the snapshot that they belong to.
SNAPSHOTS: dict[str, Snapshot] = {}


@dataclass(frozen=True)
class Kind:
    """One of a snapshot's unit classes, on a grid of `ndim` axes."""

    key: str
    number: int
    ndim: int

    @property
    def layout(self) -> Layout:
        return SNAPSHOTS[self.key].layouts[self.number]

    @property
    def fields(self) -> list[str]:
        """Those that the code may use; likewise `vectors`."""
        return [name for name in self.layout.fields if name in SNAPSHOTS[self.key].names]

    @property
    def vectors(self) -> list[str]:
        return [name for name in self.layout.vectors if name in SNAPSHOTS[self.key].names]

    def member(self, name: str) -> Member | None:
        return SNAPSHOTS[self.key].members.get((self.layout, name))

    def field_type(self, name: str) -> Any:
        return NUMBER_TYPES[self.layout.fields[name]]

    def vector_type(self, name: str, synchronous: bool = False) -> "VectorType":
        return VectorType(
            NUMBER_TYPES[self.layout.vectors[name].kind],
            is_private=self.layout.is_private(name),
            is_read_only=synchronous and name in self.layout.inputs,
        )

    def __str__(self) -> str:
        return f"{self.layout.name}#{self.key}.{self.number}.{self.ndim}"


class VectorType(types.IterableType):
    """A private vector is known to be contiguous; the others find out at run time."""

    def __init__(self, dtype: Any, *, is_private: bool, is_read_only: bool) -> None:
        self.dtype = dtype
        self.is_private = is_private
        self.is_read_only = is_read_only
        role = "private " * is_private + "read-only " * is_read_only
        super().__init__(f"{role}vector of {dtype}")

    @property
    def iterator_type(self) -> "VectorIteratorType":
        return VectorIteratorType(self)

    def unify(self, context: Any, other: Any) -> "VectorType | None":
        if not isinstance(other, VectorType) or other.dtype != self.dtype:
            return None
        is_read_only = self.is_read_only or other.is_read_only
        return VectorType(self.dtype, is_private=False, is_read_only=is_read_only)


class VectorIteratorType(types.SimpleIteratorType):
    def __init__(self, vector: VectorType) -> None:
        self.vector = vector
        super().__init__(f"iterator over {vector}", vector.dtype)


class UnitType(types.Type):
    has_unit_members = True

    def __init__(self, kind: Kind, synchronous: bool) -> None:
        self.kind = kind
        self.synchronous = synchronous
        super().__init__(f"{'synchronous ' * synchronous}{kind}")


class LayerType(types.Type):
    has_unit_members = True

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        super().__init__(f"Layer({kind})")


class LayerVectorType(types.Type):
    """`layer.w`, which waits for a unit's index."""

    def __init__(self, layer: LayerType, vector: str) -> None:
        self.layer = layer
        self.vector = vector
        super().__init__(f"{layer}.{vector}")


@register_model(VectorType)
class _VectorModel(models.StructModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        members = [
            ("values", types.CPointer(vector.dtype)),
            ("length", types.int64),
            ("stride", types.int64),  # 0 when the positions are listed
            ("positions", types.CPointer(types.int32)),
            ("is_wired", types.boolean),
        ]
        super().__init__(manager, vector, members)


@register_model(VectorIteratorType)
class _VectorIteratorModel(models.StructModel):
    def __init__(self, manager: Any, iterator: VectorIteratorType) -> None:
        members = [("vector", iterator.vector), ("next", types.EphemeralPointer(types.int64))]
        super().__init__(manager, iterator, members)


@register_model(UnitType)
class _UnitModel(models.StructModel):
    """All that a unit can reach, by value: once its methods are inlined, these are registers."""

    def __init__(self, manager: Any, unit: UnitType) -> None:
        kind = unit.kind
        members = [("index", types.UniTuple(types.int64, kind.ndim))]
        members += [(f"own_{name}", types.CPointer(kind.field_type(name))) for name in kind.fields]
        members += [
            (f"own_{name}", kind.vector_type(name, unit.synchronous)) for name in kind.vectors
        ]
        super().__init__(manager, unit, members)


@register_model(LayerType)
@register_model(LayerVectorType)
class _LayerModel(models.StructModel):
    """Borrows its table from the call that came from Python, and so counts no references."""

    def __init__(self, manager: Any, layer: Any) -> None:
        members = [("slots", types.CPointer(types.int64)), ("owner", types.voidptr)]
        super().__init__(manager, layer, members)


class LayerArgument:
    """How a layer enters a program."""

    __slots__ = ("_numba_type_", "table")

    def __init__(self, layer_type: LayerType, table: Any) -> None:
        self._numba_type_ = layer_type
        self.table = table


@unbox(LayerType)
def _unbox_layer(layer_type: LayerType, argument: Any, c: Any) -> Any:
    array = c.pyapi.object_getattr_string(argument, "table")
    table = c.unbox(TABLE, array)
    c.pyapi.decref(array)
    return NativeValue(
        borrow_layer(c.context, c.builder, layer_type, table.value),
        is_error=table.is_error,
        cleanup=lambda: c.context.nrt.decref(c.builder, TABLE, table.value),
    )


def borrow_layer(context: Any, builder: Any, layer_type: LayerType, table: Any) -> Any:
    array = context.make_helper(builder, TABLE, table)
    layer = context.make_helper(builder, layer_type)
    layer.slots, layer.owner = array.data, array.meminfo
    return layer._getvalue()
