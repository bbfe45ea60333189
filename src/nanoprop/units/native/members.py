"""Types and generates `self.name` in a method and `layer.name` in a program."""

import inspect
import operator
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer,
    infer_getattr,
    signature,
)
from numba.extending import (
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from nanoprop.units import errors
from nanoprop.units.native.emitter import Emitter, Typed
from nanoprop.units.native.numba_types import LayerType, LayerVectorType, UnitType
from nanoprop.units.native.pipeline import mistake
from nanoprop.units.native.sweep import Sweep, compile_for
from nanoprop.units.native.table import Table


class MethodType(types.Callable):
    """A method bound to a unit or to a layer. Its value is that of its owner."""

    def __init__(self, owner: UnitType | LayerType, method: str) -> None:
        self.owner = owner
        self.method = method
        super().__init__(f"{owner}.{method}")

    @property
    def dispatcher(self) -> Any:
        member = self.owner.kind.member(self.method)
        assert member is not None
        return member.value

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        declared = _parameters_after_self(self.dispatcher.py_func)
        try:
            bound = declared.bind(*args, **kws).arguments
        except TypeError as error:
            raise mistake(f"{self.owner.kind.layout.name}.{self.method}: {error}.") from None
        given = [
            types.unliteral(bound[name]) if name in bound else _constant_type(context, p.default)
            for name, p in declared.parameters.items()
        ]
        if isinstance(self.owner, LayerType):
            result = Sweep(self.owner.kind, self.method, given).result_type
        else:
            result = compile_for(self.dispatcher, [self.owner, *given]).signature.return_type
        return signature(result, *given, recvr=self).replace(pysig=declared)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, sig: Any) -> type:
        return MethodType


@register_model(MethodType)
class _MethodModel(models.ProxyModel):
    def __init__(self, manager: Any, method: MethodType) -> None:
        super().__init__(manager, method)
        self._proxied_model = manager.lookup(method.owner)


def _parameters_after_self(function: Any) -> inspect.Signature:
    declared = list(inspect.signature(function).parameters.values())[1:]
    if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in declared):
        raise mistake(f"name each parameter of {errors.place(function.__code__)}, without * or **.")
    return inspect.Signature(declared, __validate_parameters__=False)


def _constant_type(context: Any, value: Any) -> Any:
    try:
        numba_type = context.resolve_value_type(value)
    except ValueError:
        raise mistake("a constant must be a number, a tuple, an array or a function.") from None
    return numba_type.copy(readonly=True) if isinstance(numba_type, types.Array) else numba_type


@lower_builtin(MethodType, MethodType, types.VarArg(types.Any))
def _call_method(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    emit = Emitter(context, builder)
    method, *given = sig.args
    if isinstance(method.owner, UnitType):
        return emit.call(compile_for(method.dispatcher, [method.owner, *given]), args)
    sweep = Sweep(method.owner.kind, method.method, given)
    return sweep.generate(emit, args[0], list(map(Typed, args[1:], given)))


def _member_type(context: Any, owner: UnitType | LayerType, name: str) -> Any:
    """The type of a method, property or constant."""
    member = owner.kind.member(name)
    if member is None:
        raise mistake(owner.kind.layout.unknown(name))
    if member.role == "method":
        return MethodType(owner, name)
    if member.role == "constant":
        return _constant_type(context, member.value)
    if isinstance(owner, LayerType):
        raise mistake(errors.of_one_unit(name))
    return compile_for(member.value, [owner]).signature.return_type


def _get_member(emit: Emitter, owner: Typed, name: str) -> Any:
    context, builder = emit.context, emit.builder
    member = owner.type.kind.member(name)
    if member.role == "property":
        return emit.call(compile_for(member.value, [owner.type]), [owner.value])
    if member.role == "method":
        return owner.value
    constant_type = _constant_type(context.typing_context, member.value)
    constant = context.get_constant_generic(builder, constant_type, member.value)
    return impl_ret_borrowed(context, builder, constant_type, constant)


def _require_wired(emit: Emitter, vector: Typed, owner: Any, name: str) -> None:
    emit.require(emit.struct(vector.type, vector.value).is_wired, owner.kind.layout.unwired(name))


# A unit


@infer_getattr
class _UnitAttributes(AttributeTemplate):
    key = UnitType

    def generic_resolve(self, unit: UnitType, name: str) -> Any:
        if name == "index":
            return types.UniTuple(types.int64, unit.kind.ndim)
        if name in unit.kind.fields:
            return unit.kind.field_type(name)
        if name in unit.kind.vectors:
            return unit.kind.vector_type(name, unit.synchronous)
        return _member_type(self.context, unit, name)


@lower_getattr_generic(UnitType)
def _get_of_unit(context: Any, builder: Any, unit_type: UnitType, value: Any, name: str) -> Any:
    emit, kind = Emitter(context, builder), unit_type.kind
    unit = emit.struct(unit_type, value)
    if name == "index":
        return unit.index
    if name in kind.fields:
        return emit.load(getattr(unit, f"own_{name}"), kind.field_type(name)).value
    if name in kind.vectors:
        vector = Typed(getattr(unit, f"own_{name}"), kind.vector_type(name, unit_type.synchronous))
        _require_wired(emit, vector, unit_type, name)
        return vector.value
    return _get_member(emit, Typed(value, unit_type), name)


@lower_setattr_generic(UnitType)
def _set_of_unit(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    emit, kind = Emitter(context, builder), sig.args[0].kind
    if name not in kind.fields:
        raise mistake(kind.layout.unassignable(name))
    pointer = getattr(emit.struct(sig.args[0], args[0]), f"own_{name}")
    emit.store(pointer, kind.field_type(name), Typed(args[1], sig.args[1]))


@infer
class _ParentMember(AbstractTemplate):
    """`super().name`, which the snapshot has rewritten as `self["super().name #n"]`."""

    key = "static_getitem"

    def generic(self, args: Any, kws: Any) -> Any:
        unit, name = args
        if not (isinstance(unit, UnitType) and isinstance(name, str)):
            return None
        if unit.kind.member(name) is None:
            raise mistake(f"no parent class has {name.partition(' ')[0]}.")
        return signature(_member_type(self.context, unit, name), unit, types.literal(name))


@lower_builtin("static_getitem", UnitType, types.StringLiteral)
def _get_of_parent(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return _get_member(Emitter(context, builder), Typed(args[0], sig.args[0]), args[1])


# A layer


def _means_size(layer: LayerType, name: str) -> bool:
    return name == "size" and name not in layer.kind.layout.members()


@infer_getattr
class _LayerAttributes(AttributeTemplate):
    key = LayerType

    def generic_resolve(self, layer: LayerType, name: str) -> Any:
        if name == "shape":
            return types.UniTuple(types.int64, layer.kind.ndim)
        if _means_size(layer, name):
            return types.int64
        if name in layer.kind.fields:
            return types.Array(layer.kind.field_type(name), layer.kind.ndim, "C")
        if name in layer.kind.vectors:
            return LayerVectorType(layer, name)
        return _member_type(self.context, layer, name)


@lower_getattr_generic(LayerType)
def _get_of_layer(context: Any, builder: Any, layer: LayerType, value: Any, name: str) -> Any:
    emit = Emitter(context, builder)
    if name == "shape":
        return cgutils.pack_array(builder, Table(emit, layer.kind, value).shape)
    if _means_size(layer, name):
        return Table(emit, layer.kind, value).size
    if name in layer.kind.fields:
        view = _field_view(Table(emit, layer.kind, value), name)
        return impl_ret_borrowed(context, builder, view.type, view.value)
    if name in layer.kind.vectors:
        return value
    return _get_member(emit, Typed(value, layer), name)


def _field_view(table: Table, name: str) -> Typed:
    return table.view(table.fields[name], table.kind.field_type(name), table.shape)


def _copy_into(field: Any, values: Any) -> None:
    field[...] = values


@lower_setattr_generic(LayerType)
def _set_of_layer(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    emit, (layer, given) = Emitter(context, builder), sig.args
    if name not in layer.kind.fields:
        raise mistake(layer.kind.layout.unassignable(name))
    if layer.kind.layout.fields[name] is int and isinstance(
        getattr(given, "dtype", given), types.Float
    ):
        raise mistake(errors.NOT_WHOLE)
    field = _field_view(Table(emit, layer.kind, args[0]), name)
    emit.call_python(_copy_into, types.none, field, Typed(args[1], given))


@lower_builtin(operator.getitem, types.Array, types.EllipsisType)
def _whole_array(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    """`layer.y[...]`, which Numba can type but not generate."""
    whole = context.cast(builder, args[0], sig.args[0], sig.return_type)
    return impl_ret_borrowed(context, builder, sig.return_type, whole)


@type_callable(len)
def _type_layer_length(context: Any) -> Any:
    return lambda layer: types.int64 if isinstance(layer, LayerType) else None


@lower_builtin(len, LayerType)
def _layer_length(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return Table(Emitter(context, builder), sig.args[0].kind, args[0]).size


@type_callable(operator.getitem)
def _type_vector_of_unit(context: Any) -> Any:
    def typer(vectors: Any, index: Any) -> Any:
        if not isinstance(vectors, LayerVectorType):
            return None
        kind = vectors.layer.kind
        parts = list(index) if isinstance(index, types.BaseTuple) else [index]
        if len(parts) not in (1, kind.ndim) or not all(isinstance(p, types.Integer) for p in parts):
            raise mistake(f"in a program, layer.{vectors.vector}[...] takes one unit's index.")
        vector = kind.vector_type(vectors.vector)
        return vector.dtype[::1] if vector.is_private else vector

    return typer


@lower_builtin(operator.getitem, LayerVectorType, types.Any)
def _vector_of_unit(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    emit, (vectors, index_type) = Emitter(context, builder), sig.args
    table = Table(emit, vectors.layer.kind, args[0])
    index = [Typed(args[1], index_type)]
    if isinstance(index_type, types.BaseTuple):
        index = list(map(Typed, cgutils.unpack_tuple(builder, args[1]), index_type))
    number = table.size.type(0)
    for part, length in zip(index, table.shape if len(index) > 1 else [table.size], strict=True):
        coordinate = emit.checked_index(part, length, "unit index out of range")
        number = builder.add(builder.mul(number, length), coordinate)
    vector = table.vector(vectors.vector, number)
    _require_wired(emit, vector, vectors.layer, vectors.vector)
    if not vector.type.is_private:
        return vector.value
    entries = emit.struct(vector.type, vector.value)
    view = table.view(entries.values, vector.type.dtype, [entries.length])
    return impl_ret_borrowed(context, builder, view.type, view.value)
