"""Matrix arithmetic for any size, cut into the tiles that fit the registers."""

from nanoprop.kernels.compiler import part, shared_part
from nanoprop.kernels.host import HOST
from nanoprop.kernels.tiles import KEEP, Matrix, Product, product_tile, transpose_block
from nanoprop.kernels.types import Reals, Vector
from nanoprop.kernels.vector import lane_sum, lanes, lanes_below, load, splat, store, where

# A panel of the right-hand matrix this deep stays in the first cache while tiles pass over it.
_PANEL_DEPTH = 256

_TALL = HOST.tile_rows
_tall_by_2 = product_tile(_TALL, 2)
_4_by_2 = product_tile(4, 2, overhangs=True)
_4_by_3 = product_tile(4, 3, overhangs=True)
_8_by_1 = product_tile(8, 1, overhangs=True)
_1_by_8 = product_tile(1, 8)
_1_by_4 = product_tile(1, 4)
_1_by_2 = product_tile(1, 2)
_1_by_1 = product_tile(1, 1)


@part
def _multiply_row(product: Product, row: int) -> None:
    width = lanes(product.slopes)
    column = 0
    while column < product.columns:
        remaining = product.columns - column
        if remaining > 7 * width:
            _1_by_8(product, row, column)
            column += 8 * width
        elif remaining > 3 * width:
            _1_by_4(product, row, column)
            column += 4 * width
        elif remaining > width:
            _1_by_2(product, row, column)
            column += 2 * width
        else:
            _1_by_1(product, row, column)
            column += width


@part
def _multiply_rows(product: Product) -> None:
    width, rows = lanes(product.slopes), product.rows
    vectors = (product.columns + width - 1) // width
    if vectors == 1:
        for top in range(0, rows, 8):
            _8_by_1(product, top, 0)
        return
    paired = vectors - 3 * (vectors % 2)
    for column in range(0, paired * width, 2 * width):
        top = 0
        # Eight rows are better done as 4 + 4 than as 6 + 2.
        while rows - top > 8 or rows - top == _TALL:
            _tall_by_2(product, top, column)
            top += _TALL
        while top < rows:
            _4_by_2(product, top, column)
            top += 4
    if paired < vectors:
        for top in range(0, rows, 4):
            _4_by_3(product, top, paired * width)


@shared_part
def multiply(product: Product) -> None:
    """Work out a Product. Its depth must be at least 1."""
    left, right = product.left, product.right
    for done in range(0, product.depth, _PANEL_DEPTH):
        depth = min(_PANEL_DEPTH, product.depth - done)
        piece = Product(
            out=product.out,
            start=product.out if done else product.start,
            left=Matrix(left.data + done * left.step, left.stride, left.step),
            right=Matrix(right.data + done * right.stride, right.stride, 1),
            rows=product.rows,
            depth=depth,
            columns=product.columns,
            finish=product.finish if done + depth == product.depth else KEEP,
            slopes=product.slopes,
        )
        if product.rows > 2:
            _multiply_rows(piece)
        else:
            for row in range(product.rows):
                _multiply_row(piece, row)


@part
def transpose(out: Matrix, matrix: Matrix, rows: int, columns: int) -> None:
    """Both matrices must have room for whole vectors in both directions."""
    for column in range(0, columns, lanes(out.data)):
        for row in range(0, rows, lanes(out.data)):
            target = out.data + (column * out.stride + row)
            source = matrix.data + (row * matrix.stride + column)
            transpose_block(target, out.stride, source, matrix.stride)


@part
def dot(left: Reals, right: Reals, length: int) -> Vector:
    """The dot product, in every lane, of two rows padded with zeros."""
    sums = splat(left, 0)
    for at in range(0, length, lanes(left)):
        sums += load(left, at) * load(right, at)
    return lane_sum(sums)


@part
def project(matrix: Matrix, rows: int, vector: Reals, length: int) -> Vector:
    """Lane i is the dot product of `vector` with row i, or zero past `rows`."""
    result = splat(vector, 0)
    for row in range(rows - 1, -1, -1):
        product = dot(matrix.data + row * matrix.stride, vector, length)
        result = where(lanes_below(vector, row + 1), product, result)
    return result


@part
def add_scaled(out: Reals, scale: float, row: Reals, length: int) -> None:
    for at in range(0, length, lanes(out)):
        store(out, at, load(out, at) + scale * load(row, at))


@part
def clear(out: Reals, length: int) -> None:
    for at in range(0, length, lanes(out)):
        store(out, at, splat(out, 0))
