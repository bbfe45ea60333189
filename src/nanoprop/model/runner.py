"""Running a model on the engine, a block of rows at a time, so that only the answer grows."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.memory import require_memory
from nanoprop.model.member import Member
from nanoprop.network import Network
from nanoprop.network.threads import check_jobs, for_each
from nanoprop.tables.encoding import Columns, Floats, row_blocks, stack

if TYPE_CHECKING:
    from nanoprop.model.model import Model

_PARAMETERS_PER_VALUE = 2000  # large nets get short blocks, which keeps Ctrl-C prompt
_BLOCKS_WORTH_THREADS = 4


class Runner:
    def __init__(self, model: Model) -> None:
        self._names = [column.name for column in model.schema.inputs]
        self._decoding = model.decoding
        self._groups = [
            (encoding, members[0].dtype, [(np.float64(m.weight), _network(m)) for m in members])
            for encoding, members in model.members_by_encoding
        ]
        self._net_outputs = model.members[0].sizes[-1]
        self._values_per_row = max(
            *(member.encoding.width for member in model.members),
            len(self._names),
            self._net_outputs,
            model.n_parameters // _PARAMETERS_PER_VALUE,
        )

    def run(
        self, columns: Columns, finish: Callable[[Floats], NDArray[Any]], n_jobs: int | None
    ) -> NDArray[Any]:
        """What `finish` makes of each row's decoded outputs."""
        check_jobs(n_jobs)
        n_rows = len(columns[0])
        one_row = finish(np.zeros((1, self._decoding.width)))
        require_memory(n_rows * one_row.nbytes, f"The answer for {n_rows:,} rows")
        answer = np.empty((n_rows, *one_row.shape[1:]), one_row.dtype)

        def fill(rows: slice) -> None:
            answer[rows] = finish(self._outputs(stack(columns, rows)))

        blocks = list(row_blocks(n_rows, self._values_per_row))
        for_each(fill, blocks, n_jobs if len(blocks) >= _BLOCKS_WORTH_THREADS else 1)
        return answer

    def _outputs(self, block: Floats) -> Floats:
        total = np.zeros((block.shape[1], self._net_outputs))
        with np.errstate(all="ignore"):  # what overflows is refused, with a better message
            for encoding, dtype, nets in self._groups:
                matrix = encoding.encode(block, dtype)
                if not np.isfinite(matrix).all():
                    raise self._refusal(matrix, block, encoded=True)
                for weight, net in nets:
                    total += weight * net.predict(matrix, n_jobs=1)
            outputs = self._decoding.apply(total)
        if not np.isfinite(outputs).all():
            raise self._refusal(outputs, block, encoded=False)
        return outputs

    def _refusal(self, values: NDArray[Any], block: Floats, *, encoded: bool) -> ValueError:
        """Why the first row of `values` that is not finite is so."""
        position = np.isfinite(values).all(axis=1).argmin()
        row = block[:, position]
        if encoded and np.isnan(values[position]).any():
            return ValueError(
                f"Column {self._names[np.isnan(row).argmax()]!r} has a gap (NaN), which this "
                "model cannot take. Fill it first."
            )
        largest = np.nan_to_num(np.abs(row)).argmax()
        return ValueError(
            f"The prediction overflows for a row in which {self._names[largest]!r} is "
            f"{row[largest]:g}. Check that the row is in the units of the training data."
        )


def _network(member: Member) -> Network:
    *hidden, output = (layer.activation for layer in member.layers)
    net = Network(member.sizes, activation=hidden, output=output, dtype=member.dtype, seed=0)
    net.weights = [layer.weights for layer in member.layers]
    net.biases = [layer.biases for layer in member.layers]
    return net
