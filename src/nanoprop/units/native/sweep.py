"""Generates the loop that runs one method on every unit of a layer."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.np.arrayobj import _empty_nd_impl

from nanoprop.units import errors
from nanoprop.units.methods import Call, Parameter
from nanoprop.units.native.emitter import Emitter, Typed, int64, is_number
from nanoprop.units.native.numba_types import NUMBER_TYPES, Kind, UnitType
from nanoprop.units.native.pipeline import mistake, placed_mistake
from nanoprop.units.native.table import Table
from nanoprop.units.state import Header, Slot, shuffle

_WORK_BETWEEN_SIGNALS = 2**23  # units and links: some tens of milliseconds


def compile_for(dispatcher: Any, argument_types: Sequence[Any]) -> Any:
    dispatcher.compile(tuple(argument_types))
    return dispatcher.overloads[tuple(argument_types)]


class Sweep:
    """A layer's method, compiled for arguments of these types."""

    def __init__(self, kind: Kind, name: str, argument_types: Sequence[Any]) -> None:
        member = kind.member(name)
        assert member is not None
        self._kind = kind
        self._call = Call(member.original, is_method=True)
        self._unit_type = UnitType(kind, synchronous=self._call.order == "synchronous")
        self._own_types = list(map(self._own_type, self._call.parameters, argument_types))
        self._method = compile_for(member.value, [self._unit_type, *self._own_types])
        self.result_type = self._result_type(self._method.signature.return_type)

    def _own_type(self, parameter: Parameter, given: Any) -> Any:
        """What one unit receives of an argument."""
        name, each, kind = parameter
        if not each:
            if kind is float and isinstance(given, types.Array):
                raise mistake(f"{self._call.place}: {errors.not_a_number(name, 'an array')}")
            return types.float64 if kind is float and is_number(given) else given
        array = _as_array_type(given)
        spare_axes = array.ndim - self._kind.ndim if array else -1
        if spare_axes < 0 or (kind and spare_axes) or not is_number(array.dtype):
            got = f"{array.ndim} axes of {array.dtype}" if array else str(given)
            raise mistake(f"{self._call.place}: {errors.wrong_each(name, got)}")
        if spare_axes:
            return array.copy(ndim=spare_axes, layout="C" if array.layout == "C" else "A")
        return NUMBER_TYPES[kind] if kind else array.dtype

    def _result_type(self, returned: Any) -> Any:
        if returned == types.none:
            return types.none
        is_tuple = isinstance(returned, types.BaseTuple)
        parts = [types.unliteral(part) for part in (returned if is_tuple else [returned])]
        if not parts or not all(map(is_number, parts)):
            raise placed_mistake(f"{self._call.place}: {errors.BAD_RESULT}")
        dtype = self._method.typing_context.unify_types(*parts)
        dtype = types.float64 if self._call.gives_floats else dtype
        return types.Array(dtype, self._kind.ndim + is_tuple, "C")

    def generate(self, emit: Emitter, layer: Any, arguments: Sequence[Typed]) -> Any:
        table = Table(emit, self._kind, layer)
        _answer_signals(table)
        parameters = self._call.parameters
        shared = [self._checked(table, *pair) for pair in zip(parameters, arguments, strict=True)]
        if self._call.order == "synchronous":
            _keep_inputs(table)
        order = _random_order(table) if self._call.order == "random" else None
        results = self._new_results(table)

        with emit.loop(table.size) as turn:
            number = turn if order is None else emit.builder.load(emit.offset(order, turn))
            own = [
                _element(table, argument, number, own_type)
                if parameter.each
                else emit.context.cast(emit.builder, *argument, own_type)
                for parameter, argument, own_type in zip(
                    parameters, shared, self._own_types, strict=True
                )
            ]
            returned = emit.call(self._method, [table.unit(self._unit_type, number), *own])
            if results is not None:
                self._keep_result(emit, results, number, returned)

        for argument, given in zip(shared, arguments, strict=True):
            if argument is not given:
                emit.context.nrt.decref(emit.builder, argument.type, argument.value)
        return emit.context.get_dummy_value() if results is None else results._getvalue()

    def _checked(self, table: Table, parameter: Parameter, argument: Typed) -> Typed:
        """Checks the shape of an Each argument, and makes a new array of a list or tuple."""
        if not parameter.each:
            return argument
        emit, array_type = table.emit, _as_array_type(argument.type)
        if not isinstance(argument.type, types.Array):
            array = emit.call_python(lambda items: np.array(items), array_type, argument)
            argument = Typed(array, array_type)
        lengths = cgutils.unpack_tuple(emit.builder, emit.struct(array_type, argument.value).shape)
        problem = f"{self._call.place}: {errors.wrong_each(parameter.name, 'another shape')}"
        for length, wanted in zip(lengths, table.shape, strict=False):
            emit.require(emit.builder.icmp_signed("==", length, wanted), problem)
        return argument

    def _new_results(self, table: Table) -> Any:
        if self.result_type == types.none:
            return None
        returned = self._method.signature.return_type
        last_axis = [int64(len(returned))] if isinstance(returned, types.BaseTuple) else []
        emit = table.emit
        return _empty_nd_impl(emit.context, emit.builder, self.result_type, table.shape + last_axis)

    def _keep_result(self, emit: Emitter, results: Any, number: Any, value: Any) -> None:
        returned = self._method.signature.return_type
        parts = [Typed(value, returned)]
        if isinstance(returned, types.BaseTuple):
            parts = list(map(Typed, cgutils.unpack_tuple(emit.builder, value), returned))
        row = emit.offset(results.data, emit.builder.mul(number, int64(len(parts))))
        for i, part in enumerate(parts):
            emit.store(emit.offset(row, int64(i)), self.result_type.dtype, part)


def _as_array_type(given: Any) -> Any:
    if isinstance(given, types.List | types.UniTuple) and is_number(given.dtype):
        return types.Array(given.dtype, 1, "C")
    return given if isinstance(given, types.Array) else None


def _element(table: Table, array: Typed, number: Any, own_type: Any) -> Any:
    """One unit's part of an Each argument, whose shape has been checked."""
    emit, coordinates = table.emit, table.coordinates(number)
    if isinstance(own_type, types.Array):
        index_type = types.UniTuple(types.int64, len(coordinates))
        get = emit.context.get_function(operator.getitem, own_type(array.type, index_type))
        row = get(emit.builder, [array.value, cgutils.pack_array(emit.builder, coordinates)])
        emit.context.nrt.decref(emit.builder, own_type, row)  # the whole array outlives the call
        return row
    struct = emit.struct(array.type, array.value)
    if array.type.layout == "C":
        pointer = emit.offset(struct.data, number)
    else:
        pointer = cgutils.get_item_pointer(
            emit.context, emit.builder, array.type, struct, coordinates
        )
    return emit.convert(emit.load(pointer, array.type.dtype), own_type)


def _keep_inputs(table: Table) -> None:
    for name, slots in table.vectors.items():
        if name in table.kind.layout.inputs:
            before, values, n_bytes = slots[Slot.BEFORE], slots[Slot.VALUES], slots[Slot.N_BYTES]
            cgutils.raw_memcpy(table.emit.builder, before, values, n_bytes, 1)


def _random_order(table: Table) -> Any:
    order = table.pointer(Header.ORDER, types.int64)
    random = table.view(table.pointer(Header.RANDOM, types.uint64), types.uint64, [int64(1)])
    table.emit.call_python(
        shuffle, types.none, table.view(order, types.int64, [table.size]), random
    )
    return order


def _answer_signals(table: Table) -> None:
    """Now and then let Python handle its signals, so that Ctrl-C stops a long program."""
    context, builder = table.emit.context, table.emit.builder
    done = builder.add(table.number(Header.WORK_DONE), table.number(Header.WORK))
    builder.store(done, table.address(Header.WORK_DONE))
    with cgutils.if_unlikely(builder, builder.icmp_signed(">", done, int64(_WORK_BETWEEN_SIGNALS))):
        builder.store(int64(0), table.address(Header.WORK_DONE))
        python = context.get_python_api(builder)
        check_type = ir.FunctionType(cgutils.int32_t, [])
        check = cgutils.get_or_insert_function(builder.module, check_type, "PyErr_CheckSignals")
        lock = python.gil_ensure()
        failed = builder.call(check, [])
        python.gil_release(lock)
        with builder.if_then(cgutils.is_not_null(builder, failed)):
            context.call_conv.return_exc(builder)
