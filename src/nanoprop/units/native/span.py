"""Generates unchecked access to the entries of a vector or a 1-D array, singly or in groups."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nanoprop.units import errors
from nanoprop.units.native.emitter import Emitter, Typed, int64
from nanoprop.units.native.numba_types import VectorType
from nanoprop.units.vectors import LANES

GROUP = ir.VectorType(ir.DoubleType(), LANES)


class Span:
    """`contiguous` promises that the code being generated runs only if the stride is 1.

    `groups`, `rest` and `indices` yield LLVM indices: the body of a Python loop over them generates
    the body of the native one.
    """

    def __init__(self, emit: Emitter, operand: Typed, contiguous: bool = False) -> None:
        self.emit = emit
        self.operand = operand
        self._dtype = operand.type.dtype
        self._struct = emit.struct(operand.type, operand.value)
        self._is_vector = isinstance(operand.type, VectorType)
        self._contiguous = self._is_vector and (contiguous or operand.type.is_private)
        self.is_packed = self._contiguous and self._dtype == types.float64
        self.length = self._struct.length if self._is_vector else self._struct.nitems

    def may_be_contiguous(self) -> Any:
        """Whether that promise can be made. An array ignores it: its type says how to step."""
        if self._contiguous or not self._is_vector:
            return cgutils.true_bit
        return self.emit.builder.icmp_signed("==", self._struct.stride, int64(1))

    def get(self, i: Any) -> Typed:
        return self.emit.load(self._pointer(i), self._dtype)

    def get_float(self, i: Any) -> Any:
        return self.emit.convert(self.get(i), types.float64)

    def set(self, i: Any, number: Typed) -> None:
        self.emit.store(self._pointer(i), self._dtype, number)

    def get_group(self, i: Any) -> Any:
        builder = self.emit.builder
        if self.is_packed:
            return builder.load(self._group_pointer(i), align=8)
        return group_of(builder, [self.get_float(builder.add(i, int64(k))) for k in range(LANES)])

    def set_group(self, i: Any, group: Any) -> None:
        self.emit.builder.store(group, self._group_pointer(i), align=8)

    def groups(self) -> Iterator[Any]:
        """Loop over the first index of each whole group."""
        builder, module = self.emit.builder, self.emit.builder.module
        stop = self._end_of_groups()
        with cgutils.for_range_slice(builder, int64(0), stop, int64(LANES)) as (i, _):
            yield i
            last_block = builder.block
        # No unrolling: most vectors are too short to repay its set-up.
        hint = module.add_metadata(["llvm.loop.disable_nonforced"])
        loop_id = ir.MDValue(module, [], name=str(len(module.metadata)))
        loop_id.operands = (loop_id, hint)  # LLVM wants a loop's node to begin with itself
        last_block.terminator.set_metadata("llvm.loop", loop_id)

    def rest(self) -> Iterator[Any]:
        """Step through the indices after the last whole group, without the cost of a loop."""
        builder = self.emit.builder
        n_left = builder.and_(self.length, int64(LANES - 1))
        with ExitStack() as branches:
            for k in range(LANES - 1):
                branches.enter_context(builder.if_then(builder.icmp_signed(">", n_left, int64(k))))
                yield builder.add(self._end_of_groups(), int64(k))

    def indices(self) -> Iterator[Any]:
        """Loop over all the indices."""
        with self.emit.loop(self.length) as i:
            yield i

    def _end_of_groups(self) -> Any:
        return self.emit.builder.and_(self.length, int64(-LANES))

    def _group_pointer(self, i: Any) -> Any:
        return self.emit.builder.bitcast(self._pointer(i), GROUP.as_pointer())

    def _pointer(self, i: Any) -> Any:
        emit, builder, vector = self.emit, self.emit.builder, self._struct
        if not self._is_vector:
            return cgutils.get_item_pointer(emit.context, builder, self.operand.type, vector, [i])
        if self._contiguous:
            return emit.offset(vector.values, i)
        position = cgutils.alloca_once_value(builder, builder.mul(i, vector.stride))
        with builder.if_then(cgutils.is_null(builder, vector.stride)):
            listed = builder.load(emit.offset(vector.positions, i))
            builder.store(builder.zext(listed, i.type), position)
        return emit.offset(vector.values, builder.load(position))


def side_by_side(a: Span, b: Span) -> Iterator[tuple[Span, Span]]:
    """Check the lengths once; then yield the spans for the contiguous case, and for any other."""
    emit, builder = a.emit, a.emit.builder
    emit.require(builder.icmp_signed("==", a.length, b.length), errors.UNEQUAL_LENGTHS)
    both = builder.and_(a.may_be_contiguous(), b.may_be_contiguous())
    with builder.if_else(both, likely=True) as branches:
        for branch, contiguous in zip(branches, (True, False), strict=True):
            with branch:
                yield Span(emit, a.operand, contiguous), Span(emit, b.operand, contiguous)


def group_of(builder: Any, numbers: list[Any]) -> Any:
    group = ir.Constant(GROUP, ir.Undefined)
    for lane, number in enumerate(numbers):
        group = builder.insert_element(group, number, int64(lane))
    return group
