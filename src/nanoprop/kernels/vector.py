"""The vocabulary that kernels are written in: pointers, and arithmetic on whole vectors."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from nanoprop.kernels.compiler import Emitter, part, primitive
from nanoprop.kernels.types import PointerType, Vector, VectorType

INT32 = ir.IntType(32)
CONTRACT = ("contract",)


# Helpers that build LLVM code.


def shuffled(builder: Any, left: Any, right: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(INT32, len(lanes))(list(lanes)))


def repeated(builder: Any, number: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, INT32(0))
    return shuffled(builder, first, first, [0] * lanes)


def vector_address(builder: Any, pointer: Any, offset: Any, lanes: int) -> Any:
    vector = ir.VectorType(pointer.type.pointee, lanes)
    return builder.bitcast(builder.gep(pointer, [offset]), vector.as_pointer())


def call_function(builder: Any, name: str, result: Any, *values: Any) -> Any:
    function_type = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), values)


def _suffix(vector: Any) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"


def _vector_among(*arguments: Any) -> Any:
    vectors = (a for a in arguments if isinstance(a, VectorType) and a.dtype != types.boolean)
    return next(vectors, None)


def _mask_for(*arguments: Any) -> Any:
    return VectorType(types.boolean, _vector_among(*arguments).lanes)


def _as_vectors(emit: Emitter, values: Sequence[Any]) -> list[Any]:
    """The arguments, with each plain number repeated across the lanes."""
    like = _vector_among(*emit.argument_types)

    def convert(value: Any, kind: Any) -> Any:
        if isinstance(kind, VectorType):
            return value
        number = emit.context.cast(emit.builder, value, kind, like.dtype)
        return repeated(emit.builder, number, like.lanes)

    return [convert(*pair) for pair in zip(values, emit.argument_types, strict=True)]


# Pointers.


@primitive(lambda pointer, _: pointer, implements=operator.add, on=(PointerType, types.Integer))
def _advance(emit: Emitter, pointer: Any, offset: Any) -> Any:
    return emit.builder.gep(pointer, [offset])


@primitive(lambda p, _: p.dtype, implements=operator.getitem, on=(PointerType, types.Integer))
def _read(emit: Emitter, pointer: Any, index: Any) -> Any:
    address = emit.builder.gep(pointer, [index])
    return emit.context.unpack_value(emit.builder, emit.result_type, address)


@primitive(
    lambda *_: types.none, implements=operator.setitem, on=(PointerType, types.Integer, types.Type)
)
def _write(emit: Emitter, pointer: Any, index: Any, value: Any) -> None:
    element = emit.argument_types[0].dtype
    value = emit.context.cast(emit.builder, value, emit.argument_types[2], element)
    emit.context.pack_value(emit.builder, element, value, emit.builder.gep(pointer, [index]))


@primitive(lambda _: types.boolean)
def given(emit: Emitter, pointer: Any) -> Any:
    """False where Python passed None for the array."""
    return cgutils.is_not_null(emit.builder, pointer)


@primitive(lambda _: types.int64)
def lanes(emit: Emitter, pointer: Any) -> Any:
    """How many elements one `load` takes."""
    return ir.IntType(64)(emit.argument_types[0].vector.lanes)


@primitive(lambda pointer: PointerType(pointer.dtype, 2 * pointer.vector.lanes))
def doubled(emit: Emitter, pointer: Any) -> Any:
    """The same address, from which `load` takes two registers at a time."""
    return pointer


@primitive(lambda pointer, _: pointer.vector)
def load(emit: Emitter, pointer: Any, offset: Any) -> Any:
    address = vector_address(emit.builder, pointer, offset, emit.result_type.lanes)
    return emit.builder.load(address, align=1)


@primitive(lambda pointer, *_: pointer.vector)
def load_where(emit: Emitter, pointer: Any, offset: Any, mask: Any) -> Any:
    """Like `load`, but lanes outside the mask are zero and their memory is not touched."""
    address = vector_address(emit.builder, pointer, offset, emit.result_type.lanes)
    vector = address.type.pointee
    name = f"llvm.masked.load.{_suffix(vector)}.p0"
    return call_function(emit.builder, name, vector, address, INT32(1), mask, vector(None))


@primitive(lambda *_: types.none)
def store(emit: Emitter, pointer: Any, offset: Any, vector: Any) -> None:
    address = vector_address(emit.builder, pointer, offset, vector.type.count)
    emit.builder.store(vector, address, align=1)


@primitive(lambda pointer, _: pointer.vector)
def splat(emit: Emitter, pointer: Any, number: Any) -> Any:
    """A vector like the pointer's, with `number` in every lane."""
    vector = emit.result_type
    number = emit.context.cast(emit.builder, number, emit.argument_types[1], vector.dtype)
    return repeated(emit.builder, number, vector.lanes)


@primitive(lambda pointer, _: _mask_for(pointer.vector))
def lanes_below(emit: Emitter, pointer: Any, count: Any) -> Any:
    """A mask of the first `count` lanes."""
    size = emit.result_type.lanes
    limit = repeated(emit.builder, emit.builder.trunc(count, INT32), size)
    return emit.builder.icmp_signed("<", limit.type(list(range(size))), limit)


# Arithmetic.


def _define_operator(symbols: Sequence[Any], result: Any, build: Callable[..., Any]) -> None:
    def body(emit: Emitter, *values: Any) -> Any:
        return build(emit.builder, *_as_vectors(emit, values))

    pairs = [(VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)]
    for symbol in symbols:
        for pair in pairs:
            primitive(result, implements=symbol, on=pair)(body)


def _arithmetic(instruction: str, *symbols: Any) -> None:
    build = getattr(ir.IRBuilder, instruction)
    _define_operator(symbols, _vector_among, lambda *values: build(*values, flags=CONTRACT))


def _comparison(relation: str, symbol: Any) -> None:
    _define_operator([symbol], _mask_for, lambda b, *values: b.fcmp_ordered(relation, *values))


_arithmetic("fadd", operator.add, operator.iadd)
_arithmetic("fsub", operator.sub, operator.isub)
_arithmetic("fmul", operator.mul, operator.imul)
_arithmetic("fdiv", operator.truediv)
_comparison("<", operator.lt)
_comparison(">", operator.gt)


@primitive(_vector_among, implements=operator.neg, on=(VectorType,))
def _negative(emit: Emitter, x: Any) -> Any:
    return emit.builder.fneg(x)


@primitive(_vector_among, implements=abs, on=(VectorType,))
def _absolute(emit: Emitter, x: Any) -> Any:
    return call_function(emit.builder, f"llvm.fabs.{_suffix(x.type)}", x.type, x)


@primitive(lambda x: x)
def sqrt(emit: Emitter, x: Any) -> Any:
    suffix = _suffix(x.type) if isinstance(x.type, ir.VectorType) else x.type.intrinsic_name
    return call_function(emit.builder, f"llvm.sqrt.{suffix}", x.type, x)


@primitive(_vector_among)
def where(emit: Emitter, *mask_yes_no: Any) -> Any:
    return emit.builder.select(*_as_vectors(emit, mask_yes_no))


def larger(builder: Any, x: Any, bound: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, bound), bound, x)


@primitive(_vector_among)
def at_least(emit: Emitter, x: Any, bound: Any) -> Any:
    """The maximum of the two; NaN where x is NaN."""
    return larger(emit.builder, *_as_vectors(emit, (x, bound)))


@primitive(_vector_among)
def at_most(emit: Emitter, x: Any, bound: Any) -> Any:
    """The minimum of the two; NaN where x is NaN."""
    x, bound = _as_vectors(emit, (x, bound))
    return emit.builder.select(emit.builder.fcmp_ordered(">", x, bound), bound, x)


# Across the lanes.


def _fold(builder: Any, x: Any, combine: Callable[[Any, Any, Any], Any]) -> Any:
    distance = x.type.count
    while distance := distance // 2:
        partners = [lane ^ distance for lane in range(x.type.count)]
        x = combine(builder, x, shuffled(builder, x, x, partners))
    return x


@primitive(_vector_among)
def lane_sum(emit: Emitter, x: Any) -> Any:
    """The sum of the lanes, in every lane."""
    return _fold(emit.builder, x, ir.IRBuilder.fadd)


@primitive(_vector_among)
def lane_max(emit: Emitter, x: Any) -> Any:
    """The largest lane, in every lane."""
    return _fold(emit.builder, x, larger)


@primitive(lambda _: types.float64)
def first_lane(emit: Emitter, x: Any) -> Any:
    first = emit.builder.extract_element(x, INT32(0))
    return emit.context.cast(emit.builder, first, emit.argument_types[0].dtype, types.float64)


@part
def total(x: Vector) -> float:
    """The sum of the lanes, as a plain number."""
    return float(first_lane(lane_sum(x)))
