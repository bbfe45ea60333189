"""What a model predicts: its names, its task, and its labels as the user gave them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from nanoprop.tables.categories import GAP, Lookup
from nanoprop.tables.columns import Column
from nanoprop.tables.frames import Frame, as_array, as_cells, as_frame, spell
from nanoprop.tables.limits import MAX_CLASSES
from nanoprop.tables.words import listed

Task = Literal["classification", "regression", "multilabel"]
Label = str | bool | int | float


class Target(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """The predicted column, or columns.

    Encoded, a classification target is int32 of shape (rows,): an index into `labels`, or GAP, or
    UNSEEN. The others are float64 of shape (rows, len(names)), with NaN for a gap; for
    "multilabel" they hold 0 or 1.
    """

    names: tuple[str, ...]
    task: Task
    labels: tuple[Label, ...] = ()  # sorted
    columns: tuple[Column, ...] = ()  # how a file spelt each regression target

    @classmethod
    def infer(cls, y: Any, task: Task) -> Target:
        """The target of an array, series or frame. Its labels are taken exactly as they are."""
        frame = _as_columns(y)
        if task != "classification":
            return cls(frame.names, task)
        if len(frame.names) != 1:
            raise ValueError(f"classification takes one target column, not {len(frame.names)}")
        values = set(as_array(frame.native(0)).tolist())
        labels = [v.item() if isinstance(v, np.generic) else v for v in values if spell(v)]
        if not all(isinstance(label, Label) for label in labels):
            labels = [spell(label) for label in labels]
        if len({isinstance(label, str) for label in labels}) > 1:
            raise ValueError(f"the labels mix text and numbers: {listed(labels)}; use one type")
        return cls.of_labels(frame.names[0], sorted(labels))

    @classmethod
    def of_labels(cls, name: str, labels: Sequence[Label]) -> Target:
        if len(labels) > MAX_CLASSES:
            raise ValueError(
                f"the target {name!r} has {len(labels):,} classes and the limit is "
                f"{MAX_CLASSES:,}; choose another target, or regression"
            )
        return cls((name,), "classification", tuple(labels))

    @property
    def n_outputs(self) -> int:
        """How many classes, or else how many columns."""
        return len(self.labels) if self.task == "classification" else len(self.names)

    @property
    def classes(self) -> NDArray[Any]:
        return np.array(self.labels)

    def encode(self, y: Any) -> NDArray[Any]:
        """Codes or numbers for an array, a series, or a frame of just the target columns."""
        frame = _as_columns(y)
        if len(frame.names) != len(self.names):
            raise ValueError(
                f"y has {len(frame.names)} columns, but the model predicts {len(self.names)}"
            )
        if self.task == "classification":
            return self._lookup.codes(as_cells(frame.native(0)))
        encoded = np.empty((frame.rows, len(self.names)))
        for i, name in enumerate(self.names):
            column = self.columns[i] if self.columns else Column(name, "number")
            encoded[:, i] = column.parse(frame.cells(i), frame.spelling)[0]
        return encoded

    def take(self, data: Any) -> NDArray[Any]:
        """Find the target columns in a whole table, by name, and encode them."""
        frame = as_frame(data)
        found = {name: frame.find(name) for name in self.names}
        if missing := [name for name, position in found.items() if position is None]:
            raise ValueError(
                f"the table has no column {listed(missing)} to compare predictions with"
            )
        columns = {name: frame.native(at) for name, at in found.items() if at is not None}
        return self.encode(replace(as_frame(columns), spelling=frame.spelling))

    def known(self, encoded: NDArray[Any]) -> NDArray[np.bool_]:
        """Which rows have a target."""
        if self.task == "classification":
            return np.asarray(encoded != GAP)
        return np.asarray(~np.isnan(encoded).any(axis=1))

    def decode(self, codes: NDArray[Any]) -> NDArray[Any]:
        """The labels of these class indices."""
        return np.asarray(self.classes[codes])

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup([spell(label) for label in self.labels])


def _as_columns(y: Any) -> Frame:
    if isinstance(y, Frame | dict) or hasattr(y, "columns"):
        return as_frame(y)
    array = as_array(y)
    if array.ndim == 2 and array.shape[1] > 1:
        return as_frame({f"y{i}": column for i, column in enumerate(array.T)})
    if array.ndim not in (1, 2):
        raise ValueError(
            f"y should be a 1d array, or 2d for several targets, not of shape {array.shape}"
        )
    return as_frame({getattr(y, "name", None) or "y": array.ravel()})
