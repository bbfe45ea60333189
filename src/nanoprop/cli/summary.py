"""What fit prints when it is done."""

from __future__ import annotations

import json
import shlex
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from nanoprop.cli.terminal import printable
from nanoprop.model import Model
from nanoprop.model.record import Evaluation, Record
from nanoprop.model.summary import describe_rows, describe_scores
from nanoprop.tables.columns import Column
from nanoprop.tables.files.options import STANDARD_INPUT
from nanoprop.tables.words import counted, listed

if TYPE_CHECKING:
    from nanoprop.search import Result

_MOST_COLUMNS = 32  # with more, a line for each kind of column will do


def as_json(result: Result, path: Path) -> str:
    model, record = result.model, _record(result.model)
    names = model.target.names
    facts = {
        "task": model.target.task,
        "target": names[0] if len(names) == 1 else names,
        "rows": record.rows,
        "columns": {column.name: column.kind for column in model.schema.columns},
        "hidden": result.best_settings["hidden_layer_sizes"],
        "nets": len(model.members),
        "parameters": model.n_parameters,
        **record.evaluation.figures(),
        "on_training_rows": record.evaluation.on_training_rows,
        "model": str(path),
    }
    return json.dumps(facts)


def as_text(result: Result, path: Path, data: str) -> str:
    model, record = result.model, _record(result.model)
    target = model.target
    classes = f", {len(target.labels):,} classes" if target.labels else ""
    hidden = ",".join(map(str, result.best_settings["hidden_layer_sizes"])) or "none"
    nets = f"{counted(len(model.members), 'net')}, {counted(model.n_parameters, 'parameter')}"
    rows = counted(record.rows, "row")
    source = "DATA" if data == STANDARD_INPUT else shlex.quote(data)
    lines = [
        f"Learnt {listed(target.names)} ({target.task}{classes}) from {rows}",
        *_column_lines(model.schema.columns),
        "",
        *score_lines(record.evaluation),
        "",
        f"{nets}; best hidden layers: {hidden}",
        f"Saved {path}. Next:",
        f"  nanoprop predict {shlex.quote(str(path))} {source}",
    ]
    return printable("\n".join(lines))


def score_lines(evaluation: Evaluation) -> list[str]:
    several = len(evaluation.scores) > 1
    lines = [f"Scored on {describe_rows(evaluation)}"]
    for scores in evaluation.scores:
        name = f"{scores.target}: " if several else ""
        lines.append(f"  {name}{describe_scores(scores)}")
    return lines


def _column_lines(columns: tuple[Column, ...]) -> list[str]:
    if len(columns) <= _MOST_COLUMNS:
        width = min(max(len(column.name) for column in columns), 32)
        return [f"  {c.name:{width}}  {c.kind:8}  {c.describe()}" for c in columns]
    kinds = [f"{c.kind} ({c.reason})" if c.reason else c.kind for c in columns]
    lines = []
    for kind, count in Counter(kinds).items():
        names = (column.name for column, other in zip(columns, kinds, strict=True) if other == kind)
        lines.append(f"  {count:,} × {kind}: {listed(names, 6)}")
    return lines


def _record(model: Model) -> Record:
    assert model.record is not None, "a search always leaves a record"
    return model.record
