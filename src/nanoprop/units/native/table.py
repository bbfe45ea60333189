"""Generates the reads of a layer's table: its shape, its views, and one of its units."""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.np.arrayobj import populate_array

from nanoprop.units.native.emitter import Emitter, Typed, int64
from nanoprop.units.native.numba_types import Kind, LayerType, UnitType
from nanoprop.units.state import Header, Slot, field_slot, vector_slot


class Table:
    """Loads every slot that the code may need at once, so that no loop has to load it again."""

    def __init__(self, emit: Emitter, kind: Kind, layer: Any) -> None:
        self.emit = emit
        self.kind = kind
        self._layer = emit.struct(LayerType(kind), layer)
        self.size = self.number(Header.SIZE)
        self.shape = [self.number(Header.SHAPE + axis) for axis in range(kind.ndim)]
        self.fields = {
            name: self.pointer(field_slot(kind.layout, name), kind.field_type(name))
            for name in kind.fields
        }
        self.vectors = {name: self._vector_slots(name) for name in kind.vectors}

    def address(self, slot: int) -> Any:
        return self.emit.offset(self._layer.slots, int64(slot))

    def number(self, slot: int) -> Any:
        return self.emit.builder.load(self.address(slot))

    def pointer(self, slot: int, dtype: Any) -> Any:
        pointer_type = self.emit.context.get_data_type(dtype).as_pointer()
        return self.emit.builder.inttoptr(self.number(slot), pointer_type)

    def view(self, data: Any, dtype: Any, shape: list[Any]) -> Typed:
        """A borrowed array that shares the table's owner, and so may outlive the layer."""
        array_type = types.Array(dtype, len(shape), "C")
        context = self.emit.context
        strides = [int64(context.get_abi_sizeof(context.get_data_type(dtype)))]
        for length in reversed(shape[1:]):
            strides.insert(0, self.emit.builder.mul(strides[0], length))
        array = self.emit.struct(array_type)
        populate_array(array, data, shape, strides, strides[-1], self._layer.owner)
        return Typed(array._getvalue(), array_type)

    def coordinates(self, number: Any) -> list[Any]:
        builder = self.emit.builder
        reversed_index = []
        for length in reversed(self.shape[1:]):
            reversed_index.append(builder.urem(number, length))
            number = builder.udiv(number, length)
        return [number, *reversed(reversed_index)]

    def unit(self, unit_type: UnitType, number: Any) -> Any:
        unit = self.emit.struct(unit_type)
        unit.index = cgutils.pack_array(self.emit.builder, self.coordinates(number))
        for name, values in self.fields.items():
            setattr(unit, f"own_{name}", self.emit.offset(values, number))
        for name in self.vectors:
            setattr(unit, f"own_{name}", self.vector(name, number, unit_type.synchronous).value)
        return unit._getvalue()

    def vector(self, name: str, number: Any, synchronous: bool = False) -> Typed:
        builder, slots = self.emit.builder, self.vectors[name]
        vector_type = self.kind.vector_type(name, synchronous)
        offsets = self.emit.offset(slots[Slot.OFFSETS], number)
        begin, end = builder.load(offsets), builder.load(self.emit.offset(offsets, int64(1)))
        start = begin
        if not vector_type.is_private:
            start = builder.load(self.emit.offset(slots[Slot.STARTS], number))
        values = slots[Slot.BEFORE if vector_type.is_read_only else Slot.VALUES]
        vector = self.emit.struct(vector_type)
        vector.values = builder.gep(values, [start])
        # Never negative, and an optimizer that sees so drops the checks in `range(len(w))` loops.
        vector.length = builder.and_(builder.sub(end, begin), int64(2**31 - 1))
        vector.stride = slots[Slot.STRIDE]
        vector.positions = builder.gep(slots[Slot.POSITIONS], [begin])
        vector.is_wired = cgutils.is_not_null(builder, slots[Slot.VALUES])
        return Typed(vector._getvalue(), vector_type)

    def _vector_slots(self, name: str) -> dict[Slot, Any]:
        first = vector_slot(self.kind.layout, name)
        dtype = self.kind.vector_type(name).dtype
        pointees = {
            Slot.VALUES: dtype,
            Slot.BEFORE: dtype,
            Slot.OFFSETS: types.int64,
            Slot.STARTS: types.int64,
            Slot.POSITIONS: types.int32,
        }
        slots = {slot: self.pointer(first + slot, pointee) for slot, pointee in pointees.items()}
        # From the leader's slot, so that the optimizer sees that `w` is as long as `x`.
        leader = vector_slot(self.kind.layout, self.kind.layout.leaders[name])
        slots[Slot.OFFSETS] = self.pointer(leader + Slot.OFFSETS, types.int64)
        return slots | {slot: self.number(first + slot) for slot in (Slot.STRIDE, Slot.N_BYTES)}
