"""Generates what vectors do, and `sigmoid`. Each has a twin in plain Python."""

import inspect
import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    signature,
)
from numba.extending import lower_builtin, lower_cast, type_callable

from nanoprop.units import errors
from nanoprop.units.native.emitter import Emitter, Typed, int64, is_number
from nanoprop.units.native.numba_types import VectorIteratorType, VectorType
from nanoprop.units.native.pipeline import mistake
from nanoprop.units.native.span import GROUP, Span, group_of, side_by_side
from nanoprop.units.unit import sigmoid
from nanoprop.units.vectors import LANES, Numbers, dot


def _lowers(key: Any, *patterns: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Register a generator of code, which takes an Emitter and the arguments with their types."""

    def register(generate: Callable[..., Any]) -> Callable[..., Any]:
        @lower_builtin(key, *patterns)
        def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            result = generate(Emitter(context, builder), *map(Typed, args, sig.args))
            return context.get_dummy_value() if result is None else result

        return generate

    return register


@_lowers(len, VectorType)
def _length(emit: Emitter, vector: Typed) -> Any:
    return Span(emit, vector).length


@_lowers(bool, VectorType)
def _is_not_empty(emit: Emitter, vector: Typed) -> Any:
    return cgutils.is_not_null(emit.builder, Span(emit, vector).length)


@_lowers(operator.getitem, VectorType, types.Integer)
def _get(emit: Emitter, vector: Typed, index: Typed) -> Any:
    span = Span(emit, vector)
    return span.get(emit.checked_index(index, span.length, errors.OUT_OF_RANGE)).value


@_lowers(operator.setitem, VectorType, types.Integer, types.Any)
def _set(emit: Emitter, vector: Typed, index: Typed, number: Typed) -> None:
    span = Span(emit, vector)
    span.set(emit.checked_index(index, span.length, errors.OUT_OF_RANGE), number)


@_lowers(dot, types.Any, types.Any)
@_lowers(Numbers.dot, VectorType, types.Any)
def _dot(emit: Emitter, left: Typed, right: Typed) -> Any:
    builder = emit.builder
    total = cgutils.alloca_once_value(builder, ir.Constant(ir.DoubleType(), 0.0))
    for a, b in side_by_side(Span(emit, left), Span(emit, right)):
        sums = cgutils.alloca_once_value(builder, ir.Constant(GROUP, [0.0] * LANES))
        for i in a.groups():
            products = builder.fmul(a.get_group(i), b.get_group(i))
            builder.store(builder.fadd(builder.load(sums), products), sums)
        with builder.if_then(builder.icmp_signed(">=", a.length, int64(LANES))):
            s = [builder.extract_element(builder.load(sums), int64(k)) for k in range(LANES)]
            builder.store(builder.fadd(builder.fadd(s[0], s[2]), builder.fadd(s[1], s[3])), total)
        for i in a.rest():
            product = builder.fmul(a.get_float(i), b.get_float(i))
            builder.store(builder.fadd(builder.load(total), product), total)
    return builder.load(total)


def _update(emit: Emitter, target: Typed, scale: Typed, other: Typed, *, adds: bool) -> None:
    builder = emit.builder
    factor = emit.convert(scale, types.float64)
    # A private vector is either the same as another vector or apart from it. An array may overlap.
    is_apart = isinstance(other.type, VectorType) and (
        target.type.is_private or other.type.is_private
    )
    for a, b in side_by_side(Span(emit, target), Span(emit, other)):
        in_groups = is_apart and a.is_packed
        if in_groups:
            for i in a.groups():
                group = builder.fmul(group_of(builder, [factor] * LANES), b.get_group(i))
                a.set_group(i, builder.fadd(a.get_group(i), group) if adds else group)
        for i in a.rest() if in_groups else a.indices():
            value = builder.fmul(factor, b.get_float(i))
            a.set(i, Typed(builder.fadd(a.get_float(i), value) if adds else value, types.float64))


@_lowers(Numbers.add, VectorType, types.Any, types.Any)
def _add(emit: Emitter, target: Typed, scale: Typed, other: Typed) -> None:
    _update(emit, target, scale, other, adds=True)


@_lowers(Numbers.assign, VectorType, types.Any, types.Any)
def _assign(emit: Emitter, target: Typed, scale: Typed, other: Typed) -> None:
    _update(emit, target, scale, other, adds=False)


@_lowers(Numbers.fill, VectorType, types.Any)
def _fill(emit: Emitter, vector: Typed, number: Typed) -> None:
    span = Span(emit, vector)
    for i in span.indices():
        span.set(i, number)


@_lowers(sum, VectorType)
@_lowers(Numbers.sum, VectorType)
def _sum(emit: Emitter, vector: Typed) -> Any:
    builder, span, sum_type = emit.builder, Span(emit, vector), _sum_type(vector.type)
    add = builder.fadd if sum_type == types.float64 else builder.add
    total = cgutils.alloca_once_value(builder, emit.context.get_constant(sum_type, 0))
    for i in span.indices():
        builder.store(add(builder.load(total), emit.convert(span.get(i), sum_type)), total)
    return builder.load(total)


@_lowers(sigmoid, types.Any)
def _sigmoid(emit: Emitter, x: Typed) -> Any:
    """Without the checks that Python needs: an overflow gives 1 / infinity."""
    builder, one = emit.builder, ir.Constant(ir.DoubleType(), 1.0)
    exp = emit.context.get_function(math.exp, types.float64(types.float64))
    power = exp(builder, [builder.fneg(emit.convert(x, types.float64))])
    return builder.fdiv(one, builder.fadd(one, power))


@_lowers("getiter", VectorType)
def _iterate(emit: Emitter, vector: Typed) -> Any:
    iterator = emit.struct(vector.type.iterator_type)
    iterator.vector = vector.value
    iterator.next = cgutils.alloca_once_value(emit.builder, int64(0))
    return iterator._getvalue()


@lower_builtin("iternext", VectorIteratorType)
@iternext_impl(RefType.UNTRACKED)
def _next(context: Any, builder: Any, sig: Any, args: Any, result: Any) -> None:
    emit = Emitter(context, builder)
    iterator = emit.struct(sig.args[0], args[0])
    span = Span(emit, Typed(iterator.vector, sig.args[0].vector))
    i = builder.load(iterator.next)
    has_more = builder.icmp_signed("<", i, span.length)
    result.set_valid(has_more)
    with builder.if_then(has_more):
        result.yield_(span.get(i).value)
        builder.store(cgutils.increment_index(builder, i), iterator.next)


@lower_cast(VectorType, VectorType)
def _widen(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return value


# Typing: each rule refuses what its generator above cannot take, and gives the result's type.


def _sum_type(vector: Any) -> Any:
    if not isinstance(vector, VectorType):
        return None
    return types.float64 if vector.dtype == types.float64 else types.int64


def _dot_type(a: Any, b: Any) -> Any:
    for operand in (a, b):
        is_row = isinstance(operand, types.Array) and operand.ndim == 1 and is_number(operand.dtype)
        if not (is_row or isinstance(operand, VectorType)):
            raise mistake(f"expected a vector or a 1-D array of numbers, but got {operand}.")
    return types.float64


def _write_type(vector: VectorType, value: Any) -> Any:
    if vector.is_read_only:
        raise mistake(errors.READ_ONLY)
    return types.none


def _update_type(vector: VectorType, scale: Any, other: Any) -> Any:
    _dot_type(vector, other)
    return _write_type(vector, scale)


def _item_type(vector: Any, index: Any) -> Any:
    if not isinstance(vector, VectorType):
        return None
    if not isinstance(index, types.Integer):
        raise mistake(f"a vector's index must be an int, not {index}.")
    return vector.dtype


def _set_item_type(vector: Any, index: Any, value: Any) -> Any:
    return None if _item_type(vector, index) is None else _write_type(vector, value)


def _truth_type(vector: Any) -> Any:
    return types.boolean if isinstance(vector, VectorType) else None


def _length_type(vector: Any) -> Any:
    return types.int64 if isinstance(vector, VectorType) else None


type_callable(len)(lambda context: _length_type)
type_callable(bool)(lambda context: _truth_type)
type_callable(sum)(lambda context: _sum_type)
type_callable(operator.getitem)(lambda context: _item_type)
type_callable(operator.setitem)(lambda context: _set_item_type)
type_callable(sigmoid)(lambda context: lambda x: types.float64)
type_callable(dot)(lambda context: _dot_type)

_METHOD_TYPES: dict[str, Callable[..., Any]] = {
    "add": _update_type,
    "assign": _update_type,
    "dot": _dot_type,
    "fill": _write_type,
    "sum": _sum_type,
}


def _method_template(name: str) -> type:
    method = getattr(Numbers, name)
    declared = inspect.Signature(list(inspect.signature(method).parameters.values())[1:])

    class Template(AbstractTemplate):
        key = method

        def generic(self, args: Any, kws: Any) -> Any:
            try:
                given = declared.bind(*args, **kws).args
            except TypeError as error:
                raise mistake(f"{name}({', '.join(declared.parameters)}): {error}.") from None
            result = _METHOD_TYPES[name](self.this, *given)
            return signature(result, *given, recvr=self.this).replace(pysig=declared)

    return Template


_TEMPLATES = {name: _method_template(name) for name in _METHOD_TYPES}


@infer_getattr
class _VectorAttributes(AttributeTemplate):
    key = VectorType

    def generic_resolve(self, vector: VectorType, name: str) -> Any:
        if name not in _TEMPLATES:
            raise mistake(f"a vector has no {name!r}. Its methods are {', '.join(_TEMPLATES)}.")
        return types.BoundFunction(_TEMPLATES[name], vector)
