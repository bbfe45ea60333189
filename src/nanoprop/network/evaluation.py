"""Running a net forward, in pieces that keep memory flat and Ctrl-C prompt."""

from collections.abc import Callable
from typing import Any

import numpy as np

from nanoprop.kernels.inference import infer
from nanoprop.kernels.records import Data, Net, Workspace
from nanoprop.network.examples import Examples, input_data, is_sparse, not_finite
from nanoprop.network.layout import Array, Layout
from nanoprop.network.threads import for_each

_FIRST_ROWS = np.arange(8192)
_PRODUCTS_PER_PIECE = 200_000_000
_NUMBERS_PER_PIECE = 2**19
_PRODUCTS_WORTH_THREADS = 30_000_000
_PRODUCTS_PER_ROW_OF_OVERHEAD = 500


class Evaluator:
    """The outputs and errors of one net. Safe from many threads at once."""

    def __init__(self, layout: Layout, net: Net) -> None:
        self._layout = layout
        self._net = net
        self._inputs = layout.design.sizes[0]
        self._dtype = layout.dtype
        self._piece = max(1, min(_PRODUCTS_PER_PIECE // layout.size, len(_FIRST_ROWS)))
        self._spare: dict[bool, list[Workspace]] = {False: [], True: []}

    def _infer(self, net: Net, data: Data, rows: Array, count: int, out: Array) -> None:
        sparse = data.starts is not None
        spare = self._spare[sparse]
        try:
            work = spare.pop()
        except IndexError:
            work = self._layout.workspace(min(self._layout.block, self._piece), is_sparse=sparse)
        is_finite = infer[self._dtype](net, work, data, rows, count, out)
        spare.append(work)
        if not is_finite:
            raise not_finite("X", self._dtype)

    def shortcut(self) -> Callable[[Array], Array | None]:
        """A function for a few sound rows that need no converting. It gives None for other arrays.

        Python's own steps take most of a small net's time, so this looks up all it can beforehand.
        """
        dtype, net, spare, empty = self._dtype, self._net, self._spare[False], np.empty
        kernel, inputs, outputs = infer[dtype], self._inputs, self._layout.design.sizes[-1]
        shapes, most_rows = {(inputs,): (outputs,), (1, inputs): (1, outputs)}, self._piece

        def run(X: Array) -> Array | None:
            count, shape = 1, shapes.get(X.shape)
            if shape is None:
                if X.shape[1:] != (inputs,) or len(X) > most_rows:
                    return None
                count, shape = len(X), (len(X), outputs)
            if X.dtype is not dtype:
                return None
            try:
                work = spare.pop()
            except IndexError:
                return None
            out = empty(shape, dtype)
            data = (X.ravel(), None, None, None, None, 0.0)  # a Data, without the cost of a name
            is_finite = kernel(net, work, data, _FIRST_ROWS, count, out)
            spare.append(work)
            return out if is_finite else None

        return run

    def outputs(self, matrix: Any, rows: Array | None, depth: int, n_jobs: int | None) -> Array:
        """The outputs of layer `depth` for a checked X, converting a piece of it at a time."""
        net = self._net._replace(depth=depth)
        count = matrix.shape[0] if rows is None else len(rows)
        out = np.empty((count, self._layout.design.sizes[depth]), self._dtype)
        piece = self._piece
        if not is_sparse(matrix):
            piece = min(piece, max(self._layout.block, _NUMBERS_PER_PIECE // self._inputs))

        def run(start: int, stop: int) -> None:
            taken = matrix[start:stop] if rows is None else matrix[rows[start:stop]]
            data = input_data(taken, self._dtype)
            self._infer(net, data, _FIRST_ROWS, stop - start, out[start:stop])

        self._in_pieces(run, count, piece, n_jobs)
        return out

    def row_errors(self, data: Data, rows: Array, n_jobs: int | None) -> Array:
        errors = np.empty(len(rows), self._dtype)

        def run(start: int, stop: int) -> None:
            self._infer(self._net, data, rows[start:stop], stop - start, errors[start:stop])

        self._in_pieces(run, len(rows), self._piece, n_jobs)
        return errors

    def worst_row(self, examples: Examples, n_jobs: int | None) -> tuple[int, float]:
        """The row with the largest error, and that error."""
        rows = examples.weighted_rows()
        errors = self.row_errors(examples.data, rows, n_jobs)
        return int(rows[errors.argmax()]), float(errors.max())

    def error(self, examples: Examples, n_jobs: int | None) -> float:
        errors = self.row_errors(examples.data, examples.rows, n_jobs)
        if examples.data.weights is None:
            return float(errors.sum(dtype=np.float64)) / len(errors)
        return float(np.average(errors, weights=examples.data.weights[examples.rows]))

    def _in_pieces(
        self, run: Callable[[int, int], None], count: int, piece: int, n_jobs: int | None
    ) -> None:
        products = count * (self._layout.size + _PRODUCTS_PER_ROW_OF_OVERHEAD)
        for_each(
            lambda start: run(start, min(start + piece, count)),
            range(0, count, piece),
            n_jobs if products > _PRODUCTS_WORTH_THREADS else 1,
        )
