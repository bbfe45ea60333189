"""The micro-kernels: a tile of a matrix product held in registers, and a transposed block."""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils, types

from nanoprop.kernels.compiler import Emitter, primitive
from nanoprop.kernels.types import Reals
from nanoprop.kernels.vector import CONTRACT, larger, repeated, shuffled, vector_address

_INT64 = ir.IntType(64)

# What becomes of a finished sum: kept, max(sum, 0), sum × slope, or the sum where slope > 0.
KEEP, RECTIFY, SCALE, GATE = range(4)


class Matrix(NamedTuple):
    """Element (i, j) is at data[i × stride + j × step]."""

    data: Reals
    stride: int
    step: int = 1


class Product(NamedTuple):
    """out = finish(start + left × right), where left is rows × depth.

    All but `left` have a step of 1 and rows padded to whole vectors. A `start` with stride 0 is a
    bias; one that is `out` accumulates. `slopes` is laid out like `out`.
    """

    out: Matrix
    start: Matrix
    left: Matrix
    right: Matrix
    rows: int
    depth: int
    columns: int
    finish: int
    slopes: Reals


class _Tile:
    """Builds the code for the sums of a Product in some rows, at some vectors' columns."""

    def __init__(
        self, builder: Any, product: Product, rows: list[Any], columns: list[Any], lanes: int
    ) -> None:
        self.builder, self.product, self.lanes = builder, product, lanes
        self.rows, self.columns = rows, columns
        self.sums = {
            (row, column): cgutils.alloca_once_value(
                builder, self.load(self.product.start, row, column)
            )
            for row in rows
            for column in columns
        }

    def address(self, matrix: Matrix, row: Any, column: Any) -> Any:
        start = self.builder.gep(matrix.data, [self.builder.mul(row, matrix.stride)])
        return vector_address(self.builder, start, column, self.lanes)

    def load(self, matrix: Matrix, row: Any, column: Any) -> Any:
        return self.builder.load(self.address(matrix, row, column), align=1)

    def accumulate(self) -> None:
        builder, left = self.builder, self.product.left
        starts = [builder.gep(left.data, [builder.mul(row, left.stride)]) for row in self.rows]
        with cgutils.for_range(builder, self.product.depth) as loop:
            right = [self.load(self.product.right, loop.index, column) for column in self.columns]
            for row, start in zip(self.rows, starts, strict=True):
                number = builder.load(builder.gep(start, [builder.mul(loop.index, left.step)]))
                factor = repeated(builder, number, self.lanes)
                for column, vector in zip(self.columns, right, strict=True):
                    term = builder.fmul(factor, vector, flags=CONTRACT)
                    cell = self.sums[row, column]
                    builder.store(builder.fadd(builder.load(cell), term, flags=CONTRACT), cell)

    def finish(self) -> None:
        builder = self.builder
        slopes = self.product.out._replace(data=self.product.slopes)
        for code in (RECTIFY, SCALE, GATE):
            with builder.if_then(builder.icmp_signed("==", self.product.finish, _INT64(code))):
                for place, cell in self.sums.items():
                    value = builder.load(cell)
                    zero = value.type(None)
                    if code == RECTIFY:
                        value = larger(builder, value, zero)
                    elif code == SCALE:
                        value = builder.fmul(value, self.load(slopes, *place))
                    else:
                        is_open = builder.fcmp_ordered(">", self.load(slopes, *place), zero)
                        value = builder.select(is_open, value, zero)
                    builder.store(value, cell)
        for place, cell in self.sums.items():
            builder.store(builder.load(cell), self.address(self.product.out, *place), align=1)


def product_tile(rows: int, vectors: int, *, overhangs: bool = False) -> Callable[..., None]:
    """A primitive `tile(product, top, first_column)` for a tile of this shape.

    A tile that `overhangs` may cross the bottom edge: its spare rows repeat the last one. Each sum
    runs through the depth in order, so its bits do not depend on the tile that held it.
    """

    @primitive(lambda *_: types.none)
    def tile(emit: Emitter, product: Any, top: Any, first_column: Any) -> None:
        builder, lanes = emit.builder, emit.argument_types[0][-1].vector.lanes
        fields = [*cgutils.unpack_tuple(builder, product)]
        fields[:4] = (Matrix(*cgutils.unpack_tuple(builder, matrix)) for matrix in fields[:4])
        indices = [builder.add(top, _INT64(row)) for row in range(rows)]
        if overhangs:
            last = builder.sub(Product(*fields).rows, _INT64(1))
            indices = [builder.select(builder.icmp_signed("<", i, last), i, last) for i in indices]
        columns = [builder.add(first_column, _INT64(index * lanes)) for index in range(vectors)]
        code = _Tile(builder, Product(*fields), indices, columns, lanes)
        code.accumulate()
        code.finish()

    return tile


@primitive(lambda *_: types.none)
def transpose_block(emit: Emitter, out: Any, out_stride: Any, block: Any, stride: Any) -> None:
    """Transpose a square one vector wide, by swapping ever smaller quarters of it."""
    builder, lanes = emit.builder, emit.argument_types[0].vector.lanes

    def address(matrix: Any, matrix_stride: Any, row: int) -> Any:
        return vector_address(builder, matrix, builder.mul(matrix_stride, _INT64(row)), lanes)

    rows = [builder.load(address(block, stride, row), align=1) for row in range(lanes)]
    size = lanes
    while size := size // 2:
        upper = [lane + lanes - size if lane & size else lane for lane in range(lanes)]
        lower = [lane + size for lane in upper]
        rows = [
            shuffled(builder, rows[row & ~size], rows[row | size], lower if row & size else upper)
            for row in range(lanes)
        ]
    for row, vector in enumerate(rows):
        builder.store(vector, address(out, out_stride, row), align=1)
