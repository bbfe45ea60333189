"""The few steps from which all generated code is made."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from nanoprop.units import errors
from nanoprop.units.native.pipeline import mistake


class Typed(NamedTuple):
    """An LLVM value and its Numba type."""

    value: Any
    type: Any


def is_number(numba_type: Any) -> bool:
    return isinstance(numba_type, types.Float | types.Integer | types.Boolean)


def int64(number: int) -> Any:
    return ir.Constant(ir.IntType(64), int(number))


class Emitter:
    def __init__(self, context: Any, builder: Any) -> None:
        self.context = context
        self.builder = builder

    def struct(self, numba_type: Any, value: Any = None) -> Any:
        return self.context.make_helper(self.builder, numba_type, value)

    def require(self, condition: Any, problem: str, kind: type = errors.UnitError) -> None:
        with cgutils.if_unlikely(self.builder, self.builder.not_(condition)):
            self.context.call_conv.return_user_exc(self.builder, kind, (problem,))

    def checked_index(self, index: Typed, length: Any, problem: str) -> Any:
        """An index from 0 to length - 1. A negative one counts from the end."""
        builder = self.builder
        i = self.convert(index, types.int64)
        if index.type.signed:
            i = builder.select(builder.icmp_signed("<", i, int64(0)), builder.add(i, length), i)
        self.require(builder.icmp_unsigned("<", i, length), problem, IndexError)
        return i

    def convert(self, number: Typed, target: Any) -> Any:
        """The number as a float, int or bool. A fraction is never silently dropped."""
        value, source = number
        if isinstance(source, types.Optional):
            value, source = self.context.cast(self.builder, value, source, source.type), source.type
        if not is_number(source):
            raise mistake(f"expected a number, but got {source}.")
        result = self.context.cast(self.builder, value, source, target)
        if isinstance(source, types.Float) and isinstance(target, types.Integer):
            for comparison, bound in ((">=", -(2.0**63)), ("<", 2.0**63)):
                in_range = self.builder.fcmp_ordered(comparison, value, value.type(bound))
                self.require(in_range, errors.NOT_WHOLE)
            back = self.builder.sitofp(result, value.type)
            self.require(self.builder.fcmp_ordered("==", back, value), errors.NOT_WHOLE)
        return result

    def load(self, pointer: Any, dtype: Any) -> Typed:
        return Typed(self.context.unpack_value(self.builder, dtype, pointer), dtype)

    def store(self, pointer: Any, dtype: Any, number: Typed) -> None:
        self.context.pack_value(self.builder, dtype, self.convert(number, dtype), pointer)

    def offset(self, pointer: Any, count: Any) -> Any:
        return self.builder.gep(pointer, [count], inbounds=True)

    @contextmanager
    def loop(self, count: Any) -> Iterator[Any]:
        with cgutils.for_range(self.builder, count) as loop:
            yield loop.index

    def call(self, compiled: Any, arguments: list[Any]) -> Any:
        """Call a result of Numba's compiler."""
        self.context.add_linking_libs([compiled.library])
        return self.context.call_internal(
            self.builder, compiled.fndesc, compiled.signature, arguments
        )

    def call_python(self, function: Any, result_type: Any, *arguments: Typed) -> Any:
        """Compile a plain function for these arguments, and call it."""
        signature = result_type(*(argument.type for argument in arguments))
        values = [argument.value for argument in arguments]
        return self.context.compile_internal(self.builder, function, signature, values)
