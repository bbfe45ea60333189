"""Muon's update, which moves a whole matrix of weights along its orthogonalised momentum M.

Newton and Schulz's iteration M ← M P, with P a polynomial of MᵀM, takes every singular value near
to 1. Here it runs on the small square MᵀM (or MMᵀ) alone, and M meets only the product of the Ps.
"""

import math

from nanoprop.kernels.compiler import part, shared_part
from nanoprop.kernels.matrix import dot, multiply
from nanoprop.kernels.rules import Slots, Step
from nanoprop.kernels.tiles import KEEP, Matrix, Product
from nanoprop.kernels.types import Reals
from nanoprop.kernels.vector import first_lane, lanes, load, store

N_SQUARES = 4
# P = a + b MᵀM + c (MᵀM)², each as flat as can be over what the one before leaves (Amsel et al.,
# 2025). Singular values from 0.002 to 1 times the norm end between 0.67 and 1.33.
POLYNOMIALS = (
    (8.3442, -24.20606, 17.59754),
    (4.09342, -3.0155, 0.56107),
    (3.70568, -2.74463, 0.53074),
    (2.78865, -2.06288, 0.45516),
)
ITERATIONS = len(POLYNOMIALS)
ADAMS_PACE = 0.2  # the root mean square of a typical step of Adam, at a rate of 1
_SMALLEST_NORM = 1e-15  # its square is a normal float32


def products_per_step(shape: tuple[int, int]) -> int:
    """The multiplications that one update of such a matrix takes."""
    return min(shape) ** 2 * ((4 * ITERATIONS - 3) * min(shape) + 2 * max(shape))


@part
def _product(
    out: Matrix, start: Matrix, left: Matrix, right: Matrix, shape: tuple[int, int, int]
) -> None:
    multiply(Product(out, start, left, right, shape[0], shape[1], shape[2], KEEP, out.data))


@shared_part
def _affine(out: Matrix, square: Matrix, size: int, factor: float, diagonal: float) -> None:
    """out = factor × square + diagonal × the identity."""
    for at in range(0, size * out.stride, lanes(out.data)):
        store(out.data, at, factor * load(square.data, at))
    for at in range(0, size * out.stride, out.stride + 1):
        out.data[at] += diagonal


@part
def _look_ahead(step: Step, slots: Slots, gradient: Reals, length: int) -> None:
    """Replace the gradient by Nesterov's momentum, and let the weights decay."""
    for at in range(0, length, lanes(gradient)):
        weight = load(slots.parameters, at)
        news = step.momentum_rest * (load(gradient, at) + step.l2 * weight)
        mean = step.momentum * load(slots.first, at) + news
        store(slots.first, at, mean)
        store(gradient, at, step.momentum * mean + news)
        store(slots.parameters, at, step.keep * weight)


@part
def _gram(out: Matrix, matrix: Matrix, rows: int, columns: int, zeros: Matrix) -> float:
    """The smaller of MᵀM and MMᵀ. Returns its trace."""
    if rows >= columns:
        transposed = Matrix(matrix.data, 1, matrix.stride)
        _product(out, zeros, transposed, matrix, (columns, rows, columns))
    else:
        for i in range(rows):
            for j in range(i + 1):
                pair = matrix.data + i * matrix.stride, matrix.data + j * matrix.stride
                product = first_lane(dot(pair[0], pair[1], columns))
                out.data[i * out.stride + j] = out.data[j * out.stride + i] = product
    trace = 0.0
    for index in range(min(rows, columns)):
        trace += out.data[index * (out.stride + 1)]
    return trace


@shared_part
def orthogonal_update(
    step: Step, slots: Slots, sums: Matrix, shape: tuple[int, int], room: Matrix, zeros: Matrix
) -> None:
    """Update a layer's weights from their gradients, `sums`. `room` holds N_SQUARES squares."""
    rows, columns = shape
    size = min(rows, columns)
    cube, area = (size, size, size), size * room.stride
    gram, factor = room, Matrix(room.data + area, room.stride, 1)
    whole = Matrix(room.data + 2 * area, room.stride, 1)
    spare = Matrix(room.data + 3 * area, room.stride, 1)

    _look_ahead(step, slots, sums.data, rows * sums.stride)
    norm = math.sqrt(_gram(gram, sums, rows, columns, zeros))
    norm = max(norm + first_lane(step.epsilon), _SMALLEST_NORM)
    _affine(gram, gram, size, 1 / (norm * norm), 0.0)
    for iteration in range(ITERATIONS):
        a, b, c = POLYNOMIALS[iteration]
        _affine(spare, gram, size, c, b)
        _product(factor, zeros, gram, spare, cube)
        _affine(factor, factor, size, 1.0, a)
        if iteration < ITERATIONS - 1:
            _product(spare, zeros, factor, gram, cube)
            _product(gram, zeros, spare, factor, cube)
        if iteration == 0:
            whole, factor = factor, whole
        else:
            _product(spare, zeros, whole, factor, cube)
            whole, spare = spare, whole

    reach = first_lane(step.rate) * ADAMS_PACE * math.sqrt(max(rows, columns))
    _affine(whole, whole, size, -reach / norm, 0.0)
    weights = Matrix(slots.parameters, sums.stride, 1)
    left, right = (sums, whole) if rows >= columns else (whole, sums)
    _product(weights, weights, left, right, (rows, size, columns))
