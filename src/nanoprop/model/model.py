"""Everything that a prediction needs, in one object."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.model import adopt, file
from nanoprop.model.decoding import Decoding
from nanoprop.model.intervals import Interval
from nanoprop.model.member import Member
from nanoprop.model.record import Record
from nanoprop.storage import StrPath, refusing_damage
from nanoprop.tables.columns import Schema
from nanoprop.tables.encoding import Columns, Encoding, Floats
from nanoprop.tables.targets import Label, Target
from nanoprop.tables.words import listed

if TYPE_CHECKING:
    from nanoprop.model.runner import Runner
    from nanoprop.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Column encoding, nets and target decoding.

    Wherever a method takes `X`, it may be a pandas or Polars frame, a 2-D array or a dict of
    columns. `n_jobs` limits the threads, and never changes a result. A model never changes
    either, so many threads may use it at once.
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

    def predict(self, X: Any, *, n_jobs: int | None = None) -> NDArray[Any]:
        """A label or a value for each row; with several targets, a column for each."""
        decided = self._runner.run(self.schema.parse(X).columns, self.decide, n_jobs)
        if self.target.task == "classification":
            return self.target.decode(decided)
        return self._shaped(decided)

    def predict_proba(self, X: Any, *, n_jobs: int | None = None) -> Floats:
        """The probability of each of `classes`, for each row."""
        if self.target.task == "regression":
            raise ValueError(
                "A regression model gives no probabilities. Use predict, or an interval."
            )
        return self.outputs(self.schema.parse(X).columns, n_jobs=n_jobs)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, n_jobs: int | None = None
    ) -> tuple[Floats, Floats]:
        """Lower and upper bounds that hold the true value for the share `coverage` of rows."""
        outputs = self.outputs(self.schema.parse(X).columns, n_jobs=n_jobs)
        lower, upper = self.bounds(outputs, coverage)
        return self._shaped(lower), self._shaped(upper)

    def outputs(self, columns: Columns, *, n_jobs: int | None = None) -> Floats:
        """Probabilities or real-scale values, (rows, outputs), for the schema's parsed columns."""
        return self._runner.run(columns, np.asarray, n_jobs)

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
            f"<Model: {self.target.task} of {listed(self.target.names, 3)}, "
            f"inputs={len(self.schema.inputs)}, nets={len(self.members)}, "
            f"parameters={self.n_parameters}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _shaped(self, values: NDArray[Any]) -> NDArray[Any]:
        return values[:, 0] if self.squeeze and values.shape[1] == 1 else values

    @cached_property
    def _runner(self) -> Runner:
        from nanoprop.model.runner import Runner  # imports Numba, which only predicting needs

        return Runner(self)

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
