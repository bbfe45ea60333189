"""The two types that kernels add to Numba, vectors and pointers, and how annotations name them."""

from typing import Annotated, Any, TypeAlias, get_origin, get_type_hints

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import NativeValue, models, register_model, unbox

from nanoprop.kernels.host import HOST

# One register of numbers. Arithmetic works lane by lane, and plain numbers mix in.
Vector: TypeAlias = Any

# A contiguous array, or None, in Python; a pointer to its first element in compiled code.
Reals: TypeAlias = Annotated[Any, "the dtype of the net"]
Doubles: TypeAlias = Annotated[Any, float]
Indices: TypeAlias = Annotated[Any, int]


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"{dtype}x{lanes}")


class PointerType(types.Type):  # type: ignore[misc]
    """Points at elements of `dtype`, which `load` takes `lanes` at a time."""

    def __init__(self, dtype: Any, lanes: int = 1) -> None:
        self.dtype = dtype
        self.vector = VectorType(dtype, lanes)
        super().__init__(f"{self.vector}*")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


@register_model(PointerType)
class _PointerModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, pointer: PointerType) -> None:
        element = manager.lookup(pointer.dtype).get_data_type()
        super().__init__(manager, pointer, element.as_pointer())


@unbox(PointerType)  # type: ignore[untyped-decorator]
def _array_data(pointer: PointerType, array: Any, c: Any) -> Any:
    """NumPy's PyArray_DATA: the first field after the object's header."""
    value_type = c.context.get_value_type(pointer)
    result = cgutils.alloca_once_value(c.builder, value_type(None))
    with c.builder.if_then(c.builder.icmp_unsigned("!=", array, c.pyapi.borrow_none())):
        field = cgutils.pointer_add(c.builder, array, object.__basicsize__, value_type.as_pointer())
        c.builder.store(c.builder.load(field), result)
    return NativeValue(c.builder.load(result))


def lanes_of(dtype: np.dtype[Any]) -> int:
    """How many numbers of this type fill a vector."""
    return HOST.vector_bytes // dtype.itemsize


def numba_type(annotation: Any, real: Any) -> Any:
    """The type that an annotation stands for, in a kernel whose numbers are `real`."""
    if annotation == Reals:
        return PointerType(real, lanes_of(np.dtype(real.name)))
    if get_origin(annotation) is Annotated:
        return PointerType(numba_type(annotation.__metadata__[0], real))
    if issubclass(annotation, tuple):
        fields = get_type_hints(annotation, include_extras=True).values()
        return types.BaseTuple.from_types([numba_type(f, real) for f in fields], annotation)
    return {int: types.int64, float: types.float64, bool: types.boolean}[annotation]


def record_dtype(record: type) -> np.dtype[Any]:
    """The dtype of an array that kernels can index for named tuples of ints and floats."""
    formats = {int: np.int64, float: np.float64}
    return np.dtype([(name, formats[kind]) for name, kind in get_type_hints(record).items()])
