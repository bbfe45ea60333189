"""Judging a model on rows whose target is known."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nanoprop.model.intervals import Interval
from nanoprop.model.metrics import Scores, score_classes, score_values
from nanoprop.model.model import Model
from nanoprop.model.record import Curve, Evaluation, Record, Trial
from nanoprop.tables.encoding import Columns, Floats, floats, row_blocks, stack
from nanoprop.tables.frames import as_frame

_IMPORTANCE_WORK = 2e8  # multiplications: about a hundredth of a second
_IMPORTANCE_ROWS = (32, 512)  # fewest and most


def evaluate(model: Model, data: Any) -> Evaluation:
    """Score a table that has the model's inputs and its target. Rows with no target are skipped."""
    frame = as_frame(data)
    return evaluate_parsed(model, model.schema.parse(frame).columns, model.target.take(frame))


def evaluate_parsed(model: Model, columns: Columns, y: NDArray[Any]) -> Evaluation:
    """`evaluate` for parsed columns and an encoded target."""
    known = model.target.known(y)
    if not known.any():
        raise ValueError("No row has a target to compare the predictions with.")
    seen = model.record is not None and model.record.fingerprint == fingerprint(columns, y, known)
    scores = score(model, y[known], model.outputs(columns)[known])
    return Evaluation(rows=int(known.sum()), scores=scores, on_training_rows=seen)


def score(
    model: Model, y: NDArray[Any], outputs: Floats, weights: Floats | None = None
) -> tuple[Scores, ...]:
    """Each target's scores, for an encoded target and the model's `outputs`."""
    names, decided = model.target.names, model.decide(outputs)
    weights = np.ones(len(y)) if weights is None else np.asarray(weights, float)
    if model.target.task == "classification":
        return (score_classes(names[0], y, outputs, chosen=decided, weights=weights),)
    scores = []
    for name, actual, output, chosen in zip(names, y.T, outputs.T, decided.T, strict=True):
        if model.target.task == "regression":
            scores.append(score_values(name, actual, output, weights=weights))
            continue
        if not np.isin(actual, (0, 1)).all():
            raise ValueError(f"The label column {name!r} must hold only 0 and 1.")
        both = np.column_stack([1 - output, output])
        scores.append(score_classes(name, actual.astype(int), both, chosen=chosen, weights=weights))
    return tuple(scores)


def with_record(
    model: Model,
    columns: Columns,
    y: NDArray[Any],
    out_of_fold: Floats,
    *,
    weights: Floats | None = None,
    curves: Iterable[Curve] = (),
    leaderboard: Iterable[Trial] = (),
    on_training_rows: bool = False,
) -> Model:
    """The fitted model with its record and, for regression, its intervals.

    `out_of_fold` holds decoded outputs for the training rows, NaN for a row that has none.
    """
    held_out = ~np.isnan(out_of_fold).any(axis=1)
    if weights is not None:
        held_out &= weights > 0
        weights = weights[held_out]
    actual, outputs = y[held_out], out_of_fold[held_out]
    evaluation = Evaluation(
        rows=len(actual),
        scores=score(model, actual, outputs, weights),
        on_training_rows=on_training_rows,
        held_out=not on_training_rows,
    )
    record = Record(
        rows=len(y),
        evaluation=evaluation,
        fingerprint=fingerprint(columns, y, model.target.known(y)),
        importance=importance(model, columns),
        curves=tuple(curves),
        leaderboard=tuple(leaderboard),
    )
    intervals: tuple[Interval, ...] = ()
    if model.target.task == "regression" and not on_training_rows:
        intervals = tuple(map(Interval.fit, actual.T, outputs.T))
    return replace(model, record=record, intervals=intervals)


def importance(model: Model, columns: Columns) -> tuple[float, ...]:
    """Each input's share of how far predictions move when it is shuffled among the rows.

    The target plays no part, so training rows serve as well as new ones. The answer is empty for
    a model with so many inputs that a few rows for each would be slow.
    """
    fewest, most = _IMPORTANCE_ROWS
    affordable = int(_IMPORTANCE_WORK / (model.n_parameters * len(columns)))
    if affordable == 0:
        return ()
    random = np.random.default_rng(0)
    n_rows = min(max(affordable, fewest), most, len(columns[0]))
    block = stack(columns, random.choice(len(columns[0]), n_rows, replace=False))
    before = model.outputs(block, n_jobs=1)
    spread = before.std(axis=0) if model.target.task == "regression" else np.ones(1)
    moves = np.zeros(len(block))
    for i, original in enumerate(block.copy()):
        block[i] = np.roll(original, 1)  # the rows are in random order already
        after = model.outputs(block, n_jobs=1)
        moves[i] = np.mean(np.abs(after - before) / np.where(spread, spread, 1))
        block[i] = original
    return floats(moves / (moves.sum() or 1))


def fingerprint(columns: Columns, y: NDArray[Any], known: NDArray[np.bool_]) -> str:
    """A digest of the rows that have a target, whatever their order or the file's format."""
    targets = y.reshape(len(y), -1).T
    width = len(columns) + len(targets)
    salts = _scramble(np.arange(1, width + 1, dtype=np.uint64))[:, None]
    total = np.zeros(1, np.uint64)
    for rows in row_blocks(len(y), width):
        block = np.vstack([stack(columns, rows), stack(targets, rows)])
        cells = np.where(np.isnan(block), np.inf, block + 0.0).view(np.uint64)  # one NaN, one zero
        total += _scramble(_scramble(cells + salts).sum(axis=0))[known[rows]].sum()
    return hashlib.sha256(str(total[0]).encode()).hexdigest()[:16]


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's mixing function."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
