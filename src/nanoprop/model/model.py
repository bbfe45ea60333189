"""Everything that a prediction needs, in one object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.memory import require_memory
from nanoprop.model import adopt, file
from nanoprop.model.decoding import Decoding
from nanoprop.model.intervals import Interval
from nanoprop.model.member import Member
from nanoprop.model.record import Record
from nanoprop.storage import StrPath, refusing_damage
from nanoprop.tables.columns import Schema
from nanoprop.tables.encoding import Columns, Encoding, Floats, row_blocks, stack
from nanoprop.tables.targets import Label, Target

if TYPE_CHECKING:
    from nanoprop.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Column encoding, nets and target decoding.

    Wherever a method takes `X`, it may be a pandas or Polars frame, a 2-D array or a dict of
    columns. A model never changes, and is safe to use from many threads at once.
    """

    schema: Schema
    target: Target
    members: Sequence[Member]
    decoding: Decoding
    decision_weights: tuple[float, ...] | None = None  # the label is the largest weight × chance
    _: KW_ONLY
    intervals: tuple[Interval, ...] = ()  # one per target
    record: Record | None = None
    squeeze: bool = True  # a single target's values have the shape (rows,), not (rows, 1)

    def __post_init__(self) -> None:
        if faults := self._faults():
            raise ValueError(f"The model's parts do not fit together: {'; '.join(faults)}.")

    @classmethod
    def from_network(cls, net: Network, classes: Sequence[Label] | None = None) -> Model:
        """A model that predicts what `net` does now; given `classes`, a classifier over them."""
        return cls(**adopt.network_parts(net, classes))

    @classmethod
    def from_sklearn(cls, fitted: Any) -> Model:
        """A model of nanoprop's or scikit-learn's MLP, alone or in a Pipeline after scalers."""
        return cls(**adopt.estimator_parts(fitted))

    @classmethod
    def load(cls, path: StrPath) -> Model:
        """Read a file that this or an earlier release saved. Loading runs no code from it."""
        parts = file.read_parts(path)
        with refusing_damage(path, file.KIND):
            return cls(**parts)

    def save(self, path: StrPath) -> None:
        """Write the model. An older file at `path` stays whole until the new one is."""
        file.write(self, path)

    def export(self, path: StrPath, *, prefix: str | None = None) -> None:
        """Write an .onnx file, or a .c file and its header, whose names start with `prefix`."""
        from nanoprop.export import export

        export(self, path, prefix=prefix)

    def report(self, path: StrPath, data: Any = None) -> None:
        """Write an HTML page. Its scores are those of `data`, if given: a table with the target."""
        from nanoprop.report import write_report

        write_report(self, path, data)

    @property
    def classes(self) -> NDArray[Any] | None:
        """The labels, in the order of `predict_proba`'s columns; None for regression."""
        if self.target.task == "regression":
            return None
        if self.target.task == "multilabel":
            return np.arange(self.target.n_outputs)
        return self.target.classes

    @property
    def n_parameters(self) -> int:
        """The weights and biases of all the nets."""
        return sum(member.n_parameters for member in self.members)

    def predict(self, X: Any) -> NDArray[Any]:
        """A label or a value for each row; with several targets, a column for each."""
        columns = self.schema.parse(X).columns
        if self.target.task == "classification":
            return self.target.decode(self._by_blocks(columns, decided=True))
        return self._shaped(self._by_blocks(columns, decided=True))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes`, for each row."""
        if self.target.task == "regression":
            raise ValueError(
                "A regression model gives no probabilities. Use predict, or an interval."
            )
        return self.outputs(self.schema.parse(X).columns)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Floats, Floats]:
        """Lower and upper bounds that hold the true value for the share `coverage` of rows."""
        lower, upper = self.bounds(self.outputs(self.schema.parse(X).columns), coverage)
        return self._shaped(lower), self._shaped(upper)

    def outputs(self, columns: Columns) -> Floats:
        """Probabilities or real-scale values, (rows, outputs), for the schema's parsed columns."""
        return self._by_blocks(columns, decided=False)

    def decide(self, outputs: Floats) -> NDArray[Any]:
        """Turn `outputs` into class indices, 0 or 1 per label, or leave them as values."""
        if self.target.task == "regression":
            return outputs
        if self.target.task == "multilabel":
            return (outputs > 0.5).astype(np.int64)
        if self.decision_weights is not None:
            outputs = outputs * self.decision_weights
        return np.asarray(outputs.argmax(axis=1))

    def bounds(self, outputs: Floats, coverage: float) -> tuple[Floats, Floats]:
        """The intervals around `outputs`, each bound of the shape (rows, targets)."""
        if self.target.task != "regression":
            raise ValueError("Intervals are for regression. A classifier gives probabilities.")
        if not self.intervals:
            raise ValueError(
                "This model has no held-out residuals to make intervals from. They come with "
                "`nanoprop fit` and AutoRegressor, on a table large enough to hold rows out."
            )
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"Coverage lies between 0 and 1, such as 0.9, not {coverage!r}.")
        lower, upper = np.empty_like(outputs), np.empty_like(outputs)
        for i, interval in enumerate(self.intervals):
            lower[:, i], upper[:, i] = interval.around(outputs[:, i], coverage)
        return lower, upper

    @cached_property
    def members_by_encoding(self) -> list[tuple[Encoding, list[Member]]]:
        """The members, grouped so that each encoding is computed once."""
        groups: dict[tuple[Encoding, np.dtype[Any]], list[Member]] = {}
        for member in self.members:
            groups.setdefault((member.encoding, member.dtype), []).append(member)
        return [(encoding, members) for (encoding, _), members in groups.items()]

    def __repr__(self) -> str:
        return (
            f"<Model: {self.target.task} of {', '.join(self.target.names)}, "
            f"inputs={len(self.schema.inputs)}, nets={len(self.members)}, "
            f"parameters={self.n_parameters}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[:, 0] if self.squeeze and values.shape[1] == 1 else values

    @cached_property
    def _widest(self) -> int:
        widths = [encoding.width for encoding, _ in self.members_by_encoding]
        return max(*widths, len(self.schema.inputs), self.decoding.width)

    def _by_blocks(self, columns: Columns, *, decided: bool) -> NDArray[Any]:
        """Run the rows a block at a time, so that only the answer grows with their number."""
        n_rows = len(columns[0])
        like = np.zeros((1, self.decoding.width))
        like = self.decide(like) if decided else like
        require_memory(n_rows * like.nbytes, f"The answer for {n_rows:,} rows")
        answer = np.empty((n_rows, *like.shape[1:]), like.dtype)
        for rows in row_blocks(n_rows, self._widest):
            outputs = self._block_outputs(stack(columns, rows))
            answer[rows] = self.decide(outputs) if decided else outputs
        return answer

    def _block_outputs(self, block: Floats) -> Floats:
        total = np.zeros((block.shape[1], self.members[0].sizes[-1]))
        with np.errstate(all="ignore"):  # what overflows is caught below, with a better message
            for encoding, members in self.members_by_encoding:
                matrix = encoding.encode(block, members[0].dtype)
                self._require_finite(matrix, block)
                for member in members:
                    total += np.float64(member.weight) * member.net.predict(matrix)
            outputs = self.decoding.apply(total)
        self._require_finite(outputs, block)
        return outputs

    def _require_finite(self, values: NDArray[Any], block: Floats) -> None:
        if np.isfinite(values).all():
            return
        row = block[:, np.isfinite(values).all(axis=1).argmin()]
        if np.isnan(values).any() and np.isnan(row).any():
            name = self.schema.inputs[np.isnan(row).argmax()].name
            raise ValueError(
                f"Column {name!r} has a gap (NaN), which this model cannot take. Fill it first."
            )
        largest = np.nanargmax(np.abs(row))
        raise ValueError(
            f"The prediction overflows for a row in which {self.schema.inputs[largest].name!r} is "
            f"{row[largest]:g}. Check that the row is in the units of the training data."
        )

    def _faults(self) -> list[str]:
        if not (self.members and self.schema.inputs and self.target.names and self.decoding.width):
            return ["it needs a net, an input and a target"]
        n_inputs, n_outputs = len(self.schema.inputs), self.target.n_outputs
        groups = [group for encoding, _ in self.members_by_encoding for group in encoding.groups]
        net_outputs = {member.sizes[-1] for member in self.members}
        weights = self.decision_weights
        metric = "rmse" if self.target.task == "regression" else "accuracy"
        checks = {
            "an encoding reads a column that is not there": any(
                column >= n_inputs for group in groups for column in group.columns
            ),
            "the nets differ in their outputs": len(net_outputs) > 1,
            "the decoding does not match the nets and the target": (
                self.decoding.width != n_outputs
                or max(self.decoding.features.columns) >= min(net_outputs)
            ),
            "there must be a finite decision weight per class": weights is not None
            and (len(weights) != n_outputs or not np.isfinite(weights).all()),
            "there must be an interval per target": len(self.intervals) not in (0, n_outputs),
            "the record must score each target": self.record is not None
            and [s.metric for s in self.record.evaluation.scores]
            != [metric] * len(self.target.names),
        }
        return [fault for fault, found in checks.items() if found]
