"""From a file's table and the roles of its columns to what a search trains on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace
from numpy.typing import NDArray

from nanoprop.tables.categories import GAP, UNSEEN, Lookup, count_levels
from nanoprop.tables.columns import Column, Schema, describe_notes
from nanoprop.tables.frames import Frame
from nanoprop.tables.inference import Typist
from nanoprop.tables.leaks import find_leaks
from nanoprop.tables.targets import Target, Task
from nanoprop.tables.tasks import infer_target
from nanoprop.tables.words import counted, listed


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user said about columns, each given by name or by 1-based number."""

    targets: Sequence[str] = ()  # none: the last column
    task: Task | None = None
    identifiers: Sequence[str] = ()
    dropped: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()
    group: str | None = None
    order_by: str | None = None


@dataclass(frozen=True, kw_only=True)
class Training:
    """The rows that have a target, parsed."""

    schema: Schema
    columns: Sequence[NDArray[Any]]
    target: Target
    y: NDArray[Any]
    groups: NDArray[Any] | None
    order: NDArray[Any] | None
    labelling: dict[
        str, pl.Series
    ]  # what tells the rows apart, and their targets, as they were read
    notes: list[str]


def prepare(frame: Frame, roles: Roles) -> Training:
    """Type and parse a training table, with a note on each thing that was decided for the user."""
    notes: list[str] = []
    targets = list(dict.fromkeys(map(frame.position, roles.targets))) or [len(frame.names) - 1]
    if not roles.targets:
        notes.append(f"the target is the last column, {frame.names[-1]!r}; --target names another")
    categorical = set(map(frame.position, roles.categorical))
    numeric = set(map(frame.position, roles.numeric))
    given = _set_aside(frame, roles, kept=categorical | numeric)
    if clash := (given.keys() & {*targets, *categorical, *numeric}) | (categorical & numeric):
        raise ValueError(f"column {frame.names[min(clash)]!r} is given two roles; choose one")

    task = roles.task or ("classification" if categorical.intersection(targets) else None)
    task = task or ("regression" if numeric.intersection(targets) else None)
    target, why = infer_target(Typist(frame, given=given, remarks=notes), targets, task)
    if why and len(targets) == 1:
        notes.append(f"{target.names[0]!r} is taken for {target.task}: {why}; --task overrides")
    y = target.take(frame)
    known = np.flatnonzero(y >= 0 if target.task == "classification" else target.known(y))
    labelling = {}
    if len(known) < frame.rows:
        labelling["row"] = pl.Series(known + 1)
        notes.append(f"left out {counted(frame.rows - len(known), 'row')} with no target")
        frame, y = frame.keep_rows(known), y[known]

    typist = Typist(frame, categorical, numeric, given, targets, remarks=notes)
    schema = replace(typist.schema(), header=frame.names)
    frame = schema.name_columns(frame)
    columns = list(schema.parse(frame).columns)
    for name in (*(column.name for column in schema.columns if column.identifier), *target.names):
        labelling[name] = frame.native(frame.position(name))
    return Training(
        labelling=labelling,
        schema=schema,
        columns=columns,
        target=target,
        y=y,
        groups=None if roles.group is None else _groups(frame, roles.group),
        order=None if roles.order_by is None else _order(frame, roles.order_by),
        notes=notes + find_leaks(schema.inputs, columns, target, y),
    )


def parse_labelled(
    frame: Frame, schema: Schema, target: Target
) -> tuple[list[NDArray[Any]], NDArray[Any], list[str]]:
    """The inputs and the target of a table to score a model on, with notes."""
    parsed, y = schema.parse(frame), target.take(frame)
    notes = describe_notes(parsed.notes)
    if unknown := int(np.count_nonzero(~target.known(y))):
        notes.append(f"left out {counted(unknown, 'row')} with no target")
    if target.task == "classification" and (unseen := int(np.count_nonzero(y == UNSEEN))):
        notes.append(f"{counted(unseen, 'row')} with a label unseen in training, counted as wrong")
    return list(parsed.columns), y, notes


def _set_aside(frame: Frame, roles: Roles, *, kept: set[int]) -> dict[int, Column]:
    """The columns that the user said are not inputs."""
    reasons = {frame.position(name): "dropped" for name in roles.dropped}
    for name, reason in ((roles.group, "groups the rows"), (roles.order_by, "orders the rows")):
        if name is not None and frame.position(name) not in kept:
            reasons[frame.position(name)] = reason
    reasons |= {frame.position(name): "identifier" for name in roles.identifiers}
    return {
        at: Column(frame.names[at], "ignored", identifier=reason == "identifier", reason=reason)
        for at, reason in reasons.items()
    }


def _groups(frame: Frame, name: str) -> NDArray[Any]:
    """A code for each row. A row with a gap is a group of its own."""
    cells = frame.cells(frame.position(name))
    codes = Lookup(list(count_levels(cells))).codes(cells)
    return np.where(codes == GAP, -1 - np.arange(len(codes)), codes)


def _order(frame: Frame, name: str) -> NDArray[Any]:
    position = frame.position(name)
    found = Typist(frame).measurement(position, forced=True)
    if found is None or found[0].gaps:
        strays = found[0].strays if found else ()
        raise ValueError(
            f"--order-by needs a number or a date in every row, but {frame.names[position]!r} "
            f"has {listed(strays, 3) or 'gaps'}"
        )
    return found[1]
