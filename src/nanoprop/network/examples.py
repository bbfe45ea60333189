"""Checks of the arrays that a caller passes. Kernels trust what has come through here."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nanoprop.kernels.inference import extremes
from nanoprop.kernels.records import Data
from nanoprop.network.layout import Array, Layout

_OUTPUT_RANGES = {
    "sigmoid": (0, 1),
    "softmax": (0, 1),
    "tanh": (-1, 1),
    "softsign": (-1, 1),
    "relu": (0, math.inf),
    "exp": (0, math.inf),
    "silu": (-0.2785, math.inf),
    "gelu": (-0.1701, math.inf),
}


class Examples(NamedTuple):
    """Checked rows, with their targets."""

    data: Data
    rows: Array  # those in use
    n_rows: int  # all there are
    weight_unit: float = 1.0  # what the weights were divided by, so that the largest is 1

    @property
    def is_sparse(self) -> bool:
        return self.data.starts is not None

    def weighted_rows(self) -> Array:
        """The rows in use that count for something."""
        weights = self.data.weights
        return self.rows if weights is None else self.rows[weights[self.rows] > 0]

    def total_weight(self) -> float:
        weights = self.data.weights
        return (
            len(self.rows)
            if weights is None
            else self.weight_unit * float(weights[self.rows].sum())
        )


def is_sparse(X: object) -> bool:
    return type(X) is not np.ndarray and hasattr(X, "tocsr")  # asking SciPy would import it


def as_numbers(name: str, values: Any) -> Array:
    """An array of real numbers, not yet converted."""
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}. Encode it first.")
    if type(values) is not np.ndarray and isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, array)
    return array


def contiguous(array: Array, dtype: np.dtype[Any]) -> Array:
    if array.dtype == dtype:
        return np.ascontiguousarray(array)
    with np.errstate(over="ignore"):  # the infinities are reported later
        return np.ascontiguousarray(array, dtype)


def not_finite(name: str, dtype: np.dtype[Any]) -> ValueError:
    return ValueError(
        f"{name} holds NaN, infinity or a number too large for {dtype}. "
        "Fill or drop those rows, or use AutoClassifier or AutoRegressor, which take gaps."
    )


def finite_range(name: str, numbers: Array) -> tuple[float, float]:
    """The least and greatest of a contiguous float array."""
    low, high = extremes[numbers.dtype](numbers, numbers.size) if numbers.size else (0.0, 0.0)
    if math.isnan(low):
        raise not_finite(name, numbers.dtype)
    return low, high


def check_inputs(X: Any, layout: Layout) -> Any:
    """X as a dense or CSR matrix with a column per input, not yet converted or copied."""
    matrix: Any = X if is_sparse(X) else as_numbers("X", X)
    inputs = layout.design.sizes[0]
    if matrix.ndim not in (1, 2) or matrix.shape[-1] != inputs:
        raise ValueError(
            f"X has shape {matrix.shape}, but the net has {inputs} inputs: "
            f"give shape (rows, {inputs}), or ({inputs},) for one row."
        )
    matrix = matrix.reshape(1, inputs) if matrix.ndim == 1 else matrix
    return matrix.tocsr() if is_sparse(matrix) else matrix


def input_data(matrix: Any, dtype: np.dtype[Any]) -> Data:
    """What the kernels read of a checked X."""
    if not is_sparse(matrix):
        return Data(contiguous(matrix, dtype))
    # Private copies, so that no later change to the matrix can send a kernel astray.
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    values = contiguous(as_numbers("X", matrix.data), dtype)
    is_sound = (
        starts.shape == (matrix.shape[0] + 1,)
        and (np.diff(starts, prepend=0, append=min(columns.size, values.size)) >= 0).all()
        and ((columns >= 0) & (columns < matrix.shape[1])).all()
    )
    if not is_sound:
        raise ValueError("X is a damaged sparse matrix: its indices point outside it.")
    finite_range("X", values)
    return Data(values, starts, columns)


def check_rows(name: str, rows: ArrayLike, n_rows: int) -> Array:
    """A private copy of some row indices."""
    indices = np.asarray(rows)
    if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a flat array of row indices.")
    indices = indices.astype(np.int64)
    if indices.size and not 0 <= indices.min() <= indices.max() < n_rows:
        raise ValueError(f"{name} must hold indices from 0 to {n_rows - 1}.")
    return indices


def _check_targets(Y: Any, n_rows: int, layout: Layout) -> Array:
    targets = as_numbers("Y", Y.toarray() if is_sparse(Y) else Y)
    shape = (n_rows, layout.design.sizes[-1])
    is_flat_form = targets.ndim < 2 and 1 in shape and targets.size == shape[0] * shape[1]
    if targets.shape != shape and not is_flat_form:
        raise ValueError(
            f"Y has shape {targets.shape}, but X has {n_rows} rows and the net has {shape[1]} "
            f"outputs: give shape {shape}. Classes need a column each."
        )
    return contiguous(targets, layout.dtype).reshape(shape)


def _check_reach(targets: Array, low: float, high: float, output: str) -> None:
    least, most = _OUTPUT_RANGES.get(output, (-math.inf, math.inf))
    if low < least or high > most:
        raise ValueError(
            f"Y holds {low if low < least else high:g}, but a {output} output only reaches from "
            f"{least} to {most}. Scale the targets, or use output='identity'."
        )
    if output == "softmax":
        low, high = finite_range("Y", np.einsum("ij->i", targets))
        if low < 0.99 or high > 1.01:
            raise ValueError(
                f"A row of Y sums to {low if low < 0.99 else high:g}, but softmax outputs sum to "
                "1. Give one class per row, or use output='sigmoid' for independent labels."
            )


def check_examples(X: Any, Y: Any, layout: Layout, *, for_training: bool) -> Examples:
    matrix = check_inputs(X, layout)
    n_rows = matrix.shape[0]
    if n_rows == 0:
        raise ValueError("X has no rows.")
    values, starts, columns, *_ = input_data(matrix, layout.dtype)
    targets = _check_targets(Y, n_rows, layout)
    (x_low, x_high), (low, high) = finite_range("X", values), finite_range("Y", targets)
    if for_training or layout.design.loss in ("cross_entropy", "poisson"):
        _check_reach(targets, low, high, layout.design.output)
    # Only a net that has run away errs by this much, and it does so long before float64 overflows.
    error_limit = 1e20 * min(1 + max(-x_low, x_high, -low, high), 1e100) ** 2
    data = Data(values, starts, columns, targets, None, error_limit)
    return Examples(data, np.arange(n_rows), n_rows)


def select(examples: Examples, name: str, rows: ArrayLike) -> Examples:
    indices = check_rows(name, rows, examples.n_rows)
    if not indices.size:
        raise ValueError(f"{name} holds no rows.")
    _require_weight(examples.data.weights, indices)
    return examples._replace(rows=indices)


def weigh(examples: Examples, sample_weight: ArrayLike | None) -> Examples:
    if sample_weight is None:
        return examples
    weights = contiguous(as_numbers("sample_weight", sample_weight), np.dtype(np.float64))
    if weights.shape != (examples.n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {examples.n_rows} rows."
        )
    unit = float(weights.max())
    if not (weights.min() >= 0 and unit < math.inf):
        raise ValueError("sample_weight must be finite and not negative.")
    _require_weight(weights, examples.rows)
    return examples._replace(data=examples.data._replace(weights=weights / unit), weight_unit=unit)


def _require_weight(weights: Array | None, rows: Array) -> None:
    if weights is not None and not weights[rows].any():
        raise ValueError("sample_weight is zero for every row. At least one must be positive.")
