"""The columns of a file of predictions."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nanoprop.model import Model
from nanoprop.storage import atomic_write
from nanoprop.tables.frames import Frame
from nanoprop.tables.writing import write_csv

if TYPE_CHECKING:
    from nanoprop.search import Result
    from nanoprop.tables.training import Training

Columns = dict[str, pl.Series]


def copied_columns(model: Model, frame: Frame, keep: Sequence[str]) -> Columns:
    """The identifiers that the table has, then the columns asked for, as they were read."""
    found = [frame.find(column.name) for column in model.schema.columns if column.identifier]
    positions = [at for at in found if at is not None] + [frame.position(name) for name in keep]
    return {frame.names[at]: frame.native(at) for at in positions}


def predicted_columns(
    model: Model, outputs: NDArray[Any], *, probabilities: bool, interval: float | None = None
) -> Columns:
    """The columns for a model's outputs. A row of NaN outputs gets empty cells."""
    target = model.target
    decided = model.decide(outputs)
    suffixes = [f"_{name}" if len(target.names) > 1 else "" for name in target.names]
    if target.task == "classification":
        labels = pl.Series([str(label) for label in target.labels])
        codes = np.where(np.isnan(outputs[:, 0]), np.nan, decided)
        columns = {"prediction": labels.gather(pl.Series(codes, nan_to_null=True).cast(int))}
    else:
        columns = _named("prediction", suffixes, decided)
    if probabilities:
        if target.task == "regression":
            raise ValueError("--probabilities is for classification; for regression use --interval")
        columns |= _named("probability_", target.labels or target.names, outputs)
    if interval is not None:
        lower, upper = model.bounds(outputs, interval)
        columns |= _named("lower", suffixes, lower) | _named("upper", suffixes, upper)
    return columns


def side_by_side(copied: Columns, predicted: Columns) -> Columns:
    """Both sets of columns. A copied one gives way if its name is taken."""
    renamed = {f"input_{name}" if name in predicted else name: v for name, v in copied.items()}
    return renamed | predicted


def write_out_of_fold(path: Path, result: Result, training: Training) -> None:
    model = result.model
    classifies = model.target.task == "classification"
    predicted = predicted_columns(model, result.out_of_fold, probabilities=classifies)
    with atomic_write(path) as file:
        write_csv(file, side_by_side(training.labelling, predicted))


def _named(prefix: str, suffixes: Sequence[object], values: NDArray[Any]) -> Columns:
    return {
        f"{prefix}{suffix}": pl.Series(column, nan_to_null=True)
        for suffix, column in zip(suffixes, values.T, strict=True)
    }
